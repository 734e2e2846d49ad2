//! `select`: the records that pass the tests, in input order, with the columns that are asked for.

use std::sync::atomic::Ordering::Relaxed;

use twox_hash::XxHash3_64;

use super::explode::exploded;
use super::plan::Plan;
use super::shuffle::{agreed_seed, scramble};
use super::top::first_rows;
use crate::frame::{Frame, Keys, Type};
use crate::plan::{
    Binder, Bound, Call, Destination, Input, Needs, Operator, Pipeline, Request, Rereadable, Stored, Tables,
};
use crate::{Config, Error, Report, Result, Tally};

/// A filter and a projection of tables. The result gains the tables' computed columns, unless the destination lists
/// its [columns](Destination::columns).
#[derive(Clone, Debug, Default)]
pub struct Select {
    /// The input.
    pub tables: Tables,
    /// Writes only the first so many rows, and reads no further. One thread does the reading.
    pub limit: Option<u64>,
    /// Keeps each record with this chance, from 0 to 1.
    pub sample: Option<f64>,
    /// `COL[:TYPE],...`. The sample has all the records of a key or none, whatever else the input holds.
    pub by: Option<String>,
    /// The same seed gives the same sample.
    pub seed: u64,
    /// A column of lists. There is then a row for each element, in the place of its list, and the tables' tests and computed columns see that.
    pub explode: Option<String>,
}

impl Select {
    /// Writes the rows.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        binder.is_limited = self.limit.is_some() && earlier.is_none() && self.explode.is_none();
        let mut input = match &self.explode {
            Some(lists) => {
                let (rows, lets) = exploded(binder, (&self.tables, earlier), lists, to)?;
                binder.filter(&Tables { lets: lets.into(), ..self.tables.clone() }, rows, "--where")?
            }
            None => binder.input(&self.tables, earlier, to)?,
        };
        let sample = self.sample(&mut input, binder)?;
        input.project(&mut binder.columns, to, true)?;
        let rows = binder.finish(input);
        Ok(if sample.is_some() || self.limit.is_some() {
            binder.then(rows, Choice { sample, limit: self.limit })
        } else {
            rows
        })
    }

    fn sample(&self, input: &mut Input, binder: &mut Binder<'_>) -> Result<Option<Sample>> {
        let share = match self.sample {
            Some(share) if (0.0..=1.0).contains(&share) => share,
            Some(_) => return Err(Error::usage("--sample is from 0% to 100%")),
            None if self.by.is_some() => return Err(Error::usage("--by needs --sample")),
            None => return Ok(None),
        };
        // As text, a key is in the samples of all the tables that have it, whatever their formats.
        let keys = input.scope.keys(&mut binder.columns, self.by.as_deref(), Type::Text)?;
        Ok(Some(Sample {
            keys,
            seed: agreed_seed(self.seed, binder.config)?,
            threshold: (share * 2_f64.powi(64)) as u128,
        }))
    }
}

/// The rows whose hash is below a threshold: that of their key, or else of their position.
struct Sample {
    keys: Keys,
    seed: u64,
    threshold: u128,
}

impl Sample {
    fn choose(&self, frame: &Frame<'_>) -> Vec<bool> {
        let is_kept = |word: u64| u128::from(scramble(self.seed, word)) < self.threshold;
        if self.keys.parts.is_empty() {
            return (0..frame.len()).map(|row| is_kept(frame.position(row))).collect();
        }
        self.keys.encoder(frame).identities().iter().map(|key| is_kept(XxHash3_64::oneshot(key))).collect()
    }
}

/// The step that keeps a sample of the rows, and then the first so many.
struct Choice {
    sample: Option<Sample>,
    limit: Option<u64>,
}

impl Choice {
    fn samples_positions(&self) -> bool {
        self.sample.as_ref().is_some_and(|sample| sample.keys.parts.is_empty())
    }
}

impl Operator for Choice {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        let limit = self.limit.map(|count| format!("the first {count}"));
        limit.into_iter().chain(self.sample.as_ref().map(|_| "a sample".into())).collect()
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        let counts_rows = self.limit.is_some() || self.samples_positions();
        let columns = self.sample.iter().flat_map(|sample| sample.keys.columns()).collect();
        Needs { columns, sees_order: counts_rows || call.wanted.sees_order, passes_tests: !counts_rows }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let input = call.input(0);
        let mut pipeline = if self.samples_positions() { Rereadable::once(input.clone()) } else { input.start() }?;
        if let Some(sample) = &self.sample {
            pipeline = pipeline.then(|frame, next| frame.with_rows(&sample.choose(frame), next));
        }
        let Some(count) = self.limit else { return Ok(pipeline) };
        if input.files().is_none() {
            return first_rows(pipeline, count, |position| position, call);
        }
        let (stop, taken) = (pipeline.stop(), Tally::default());
        stop.store(count == 0 && call.columns().are_found(), Relaxed);
        let first = pipeline.serial().on_submitter_if(true).then(move |frame, next| {
            let len = (count - taken.get()).min(frame.len() as u64);
            frame.with_rows(&(0..frame.len() as u64).map(|row| row < len).collect::<Vec<_>>(), next)?;
            taken.add(len);
            // A name that no record has is an error, which only the end of the input can show.
            stop.store(taken.get() == count && frame.columns.are_found(), Relaxed);
            Ok(())
        });
        if call.wanted.is_last && !call.run.config.is_delegated() {
            return Ok(first);
        }
        // The later steps are not to run on one thread as well.
        Ok(Stored::fill(first, call.layout(0), call.run)?.pipeline(call.columns()))
    }
}
