//! `select`: the records that pass the tests, in input order, with the columns that are asked for.

use std::path::Path;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::deliver::Destination;
use super::plan::Plan;
use super::plan::pipeline::Feed;
use super::plan::run::Run;
use super::plan::step::{Request, Step};
use super::projection::ProjectedRow;
use super::shuffle::{agreed_seed, first_rows, scramble};
use super::sort::Records;
use super::source::{Reader, Source, each_row};
use super::tables::Tables;
use crate::frame::{Frame, Keys, Type};
use crate::table::escapes::split_unescaped;
use crate::{Config, Data, Emitter, Error, Input, InputSize, Job, Place, Report, Result, Split, Tally, TaskResult};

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
}

impl Select {
    /// Writes the rows.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let (to, config, limit) = (request.to.clone(), request.run.config(), self.limit);
        if limit.is_some() && config.is_delegated() {
            return Err(Error::usage("select --limit cannot run on a cluster; drop --cluster"));
        }
        let mut reader = Reader::new(&self.tables, request)?;
        let sampler = self.sampler(&mut reader, &config)?;
        let samples_positions = self.sample.is_some() && self.by.is_none();
        if !request.sees_order() && limit.is_none() && !samples_positions {
            reader.ignores_order();
        }
        let has_parts = to.has_parts() && request.options.is_none();
        if request.options.is_some() {
            reader.pass_on_parts(&to);
        }
        let source = reader.open_for_moving(request, true, self.sample.is_some())?;
        let reads_files = source.step().is_none();
        let step = Step::moving("select".into(), &source, move |source, run| {
            if samples_positions || has_parts {
                source.start_as_input(run)?;
            }
            let choose = move |frame: &Frame<'_>| Ok(sampler.as_ref().map(|sampler| sampler.choose(frame)));
            let quota = Quota { limit, taken: Tally::default() };
            Ok(Feed::Rows(match limit {
                None if !has_parts => return Ok(source.pipeline(run)?.keeping(choose)),
                Some(count) if !reads_files => first_rows(source, (count, &to), run, choose, |position| position)?,
                _ if has_parts => {
                    let placed = rows(source, run, choose, quota, |position, row, out| out.emit(position, row))?;
                    to.divide::<u64, [u8]>(placed).reduce(Records { unique: false })
                }
                _ => rows(source, run, choose, quota, |_, row, out| out.emit(row, ()))?,
            }))
        });
        Ok(Step {
            passes_tests: [limit.is_none() && !samples_positions; 2],
            stops_early: limit.is_some() && reads_files,
            ..step
        })
    }

    fn sampler(&self, reader: &mut Reader, config: &Config) -> Result<Option<Sampler>> {
        let share = match self.sample {
            Some(share) if (0.0..=1.0).contains(&share) => share,
            Some(_) => return Err(Error::usage("--sample is from 0% to 100%")),
            None if self.by.is_some() => return Err(Error::usage("--by needs --sample")),
            None => return Ok(None),
        };
        // As text, a key is in the samples of all the tables that have it, whatever their formats.
        let specs = self.by.iter().flat_map(|specs| split_unescaped(specs, b','));
        let keys = Keys::new(specs.map(|spec| reader.key(spec, Type::Text)).collect::<Result<_>>()?);
        Ok(Some(Sampler { keys, seed: agreed_seed(self.seed, config)?, threshold: (share * 2_f64.powi(64)) as u128 }))
    }
}

/// A job that gives `emit` the position and the text of each row of the result.
fn rows<K: Data + ?Sized, V: Data + ?Sized>(
    source: &Source,
    run: &Arc<Run>,
    choose: impl Fn(&Frame<'_>) -> Result<Option<Vec<bool>>> + Clone + Send + Sync + 'static,
    quota: Quota,
    emit: impl Fn(u64, ProjectedRow<'_, '_>, &mut Emitter<'_, K, V>) -> TaskResult + Clone + Send + Sync + 'static,
) -> Result<Job<'static, K, V>> {
    let (limited, read) = (quota.limit.map(|_| quota.clone()), source.clone());
    let mapper = move |frame: &Frame<'_>, out: &mut Emitter<'_, K, V>| {
        let mut keep = choose(frame)?;
        if let Some(mut left) = quota.left() {
            out.task().forgo_checkpoints();
            for keep in keep.get_or_insert_with(|| vec![true; frame.len()]) {
                *keep &= left > 0;
                left -= u64::from(*keep);
            }
        }
        let kept = keep.filter(|keep| keep.contains(&false)).map(|keep| frame.filter(&keep));
        let frame = kept.as_ref().unwrap_or(frame);
        let rows = read.project(frame)?;
        each_row(
            frame,
            #[inline(always)]
            |row| emit(frame.position(row), ProjectedRow(&rows, row), out),
        )?;
        if quota.limit.is_some() {
            quota.taken.add(frame.len() as u64);
        }
        Ok(())
    };
    match limited {
        Some(quota) => Ok(Job::map(Limited(source.take_scan(), quota), source.mapper(mapper))),
        None => source.job(run, mapper),
    }
}

/// Keeps the rows whose hash is below a threshold: that of their key, or else of their position.
#[derive(Clone)]
struct Sampler {
    keys: Keys,
    seed: u64,
    threshold: u128,
}

impl Sampler {
    fn choose(&self, frame: &Frame<'_>) -> Vec<bool> {
        let is_kept = |word: u64| u128::from(scramble(self.seed, word)) < self.threshold;
        if self.keys.is_whole_record() {
            return (0..frame.len()).map(|row| is_kept(frame.position(row))).collect();
        }
        self.keys.encoder(frame).identities().iter().map(|key| is_kept(XxHash3_64::oneshot(key))).collect()
    }
}

/// How many rows are wanted, and how many have been written.
#[derive(Clone)]
struct Quota {
    limit: Option<u64>,
    taken: Tally,
}

impl Quota {
    fn left(&self) -> Option<u64> {
        self.limit.map(|limit| limit - self.taken.get())
    }

    fn is_met(&self) -> bool {
        self.left() == Some(0)
    }
}

/// An input, or a split of it, that ends once the quota is met. A bad record after that point is no error.
struct Limited<T>(T, Quota);

impl<I: Input> Input for Limited<I> {
    type Record = I::Record;
    type Split = Limited<I::Split>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        // The engine reads ahead in an input that does not tell how many splits it has. Under a limit it must not.
        self.0.open(config).map(|size| InputSize { splits: size.splits.or(Some(1)), ..size })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        if self.1.is_met() {
            Ok(None)
        } else {
            Ok(self.0.next_split(size)?.map(|split| Limited(split, self.1.clone())))
        }
    }

    fn sign(&self, signature: &mut crate::Signature) -> Result<()> {
        self.0.sign(signature)
    }
}

impl<S: Split> Split for Limited<S> {
    type Record = S::Record;

    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, mut each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult {
        let read = self.0.read(|offset, record| {
            each(offset, record)?;
            if self.1.is_met() { Err(Error::cancelled().into()) } else { Ok(()) }
        });
        if self.1.is_met() { Ok(()) } else { read }
    }

    fn file(&self) -> Option<&Path> {
        self.0.file()
    }

    fn base(&self) -> u64 {
        self.0.base()
    }

    fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        self.0.locate(offset)
    }
}
