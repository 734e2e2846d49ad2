//! `shuf`: a sort by a hash of each record's position.

use twox_hash::XxHash3_64;

use super::plan::Plan;
use super::top::first_rows;
use crate::frame::Frame;
use crate::plan::{Binder, Bound, Call, Destination, Needs, Operator, Pipeline, Request, Rereadable, Tables, each_row};
use crate::{Config, Emitter, Report, Result};

/// The records in a random order, which is the same for the same seed and input.
#[derive(Clone, Debug, Default)]
pub struct Shuffle {
    /// The input.
    pub tables: Tables,
    /// What the order follows from.
    pub seed: u64,
    /// Writes only the first so many records, without sorting the rest.
    pub limit: Option<u64>,
}

/// Runs a [`Shuffle`] of all the records.
pub fn shuffle(tables: &Tables, seed: u64, to: &Destination, config: &Config) -> Result<Report> {
    Plan::from(Shuffle { tables: tables.clone(), seed, limit: None }).run(to, config)
}

/// Runs a [`Shuffle`] whose limit is `count`.
pub fn shuffle_first(tables: &Tables, seed: u64, count: u64, to: &Destination, config: &Config) -> Result<Report> {
    Plan::from(Shuffle { tables: tables.clone(), seed, limit: Some(count) }).run(to, config)
}

impl Shuffle {
    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        let mut input = binder.input(&self.tables, earlier, to)?;
        input.project(&mut binder.columns, to, false)?;
        input.scope.relation.order.clear();
        let (rows, seed) = (binder.finish(input), agreed_seed(self.seed, binder.config)?);
        Ok(binder.then(rows, RandomOrder { seed, limit: self.limit }))
    }
}

struct RandomOrder {
    seed: u64,
    limit: Option<u64>,
}

impl RandomOrder {
    /// Whether it makes no difference to the later steps.
    fn is_idle(&self, call: &Call<'_>) -> bool {
        self.limit.is_none() && !call.wanted.sees_order
    }
}

impl Operator for RandomOrder {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        let first = self.limit.map_or(String::new(), |count| format!(", the first {count}"));
        vec![if self.is_idle(call) { "shuf, in no order".into() } else { format!("shuf{first}") }]
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        if self.is_idle(call) { Needs::NOTHING } else { Needs::of([]) }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        if self.is_idle(call) {
            return Ok(call.input(0).start()?.unordered_if(true));
        }
        let (pipeline, rank) = (Rereadable::once(call.input(0))?, |position| scramble(self.seed, position));
        if let Some(count) = self.limit {
            return first_rows(pipeline, count, rank, call);
        }
        let layout = call.layout(0);
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, u64, [u8]>| {
            let rows = layout.pack(frame)?;
            each_row(
                frame,
                #[inline(always)]
                |row| out.emit(rank(frame.position(row)), rows.row(row)),
            )
        });
        Ok(call.in_order(job))
    }
}

/// The `seed` of the process that has started the job. Each task of a cluster may have drawn its own.
pub(super) fn agreed_seed(seed: u64, config: &Config) -> Result<u64> {
    Ok(config.agree(|| Ok(seed.to_le_bytes().into()))?.try_into().map_or(seed, u64::from_le_bytes))
}

/// A hash of `word`. The seed is hashed with it: as XXH3's own, small seeds would permute the same few hashes.
#[inline(always)]
pub(super) fn scramble(seed: u64, word: u64) -> u64 {
    XxHash3_64::oneshot([seed, word].map(u64::to_le_bytes).as_flattened())
}
