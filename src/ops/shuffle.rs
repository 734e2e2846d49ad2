//! `shuf`: a sort by a hash of each record's position.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::deliver::Destination;
use super::plan::Plan;
use super::plan::pipeline::Feed;
use super::plan::run::Run;
use super::plan::step::{Request, Step};
use super::projection::ProjectedRow;
use super::sort::Records;
use super::source::{Reader, Source, each_row};
use super::tables::Tables;
use super::top::{Leading, Limit, Standing, TopRows};
use crate::frame::Frame;
use crate::{Config, Emitter, Job, Report, Result};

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
    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let (to, limit, mut reader) = (request.to.clone(), self.limit, Reader::new(&self.tables, request)?);
        let drops_order = !request.sees_order() && limit.is_none();
        if drops_order {
            reader.ignores_order();
        }
        let source = reader.open_for_moving(request, false, limit.is_some())?;
        let seed = agreed_seed(self.seed, &request.run.config())?;
        let step = Step::moving("shuf".into(), &source, move |source, run| {
            if drops_order {
                return Ok(source.pipeline(run)?.keeping(|_| Ok(None)));
            }
            source.start_as_input(run)?;
            if let Some(count) = limit {
                let rank = move |position| scramble(seed, position);
                return first_rows(source, (count, &to), run, |_| Ok(None), rank).map(Feed::Rows);
            }
            let read = source.clone();
            let job = source.job(run, move |frame: &Frame<'_>, out: &mut Emitter<'_, u64, [u8]>| {
                let rows = read.project(frame)?;
                each_row(
                    frame,
                    #[inline(always)]
                    |row| out.emit(scramble(seed, frame.position(row)), ProjectedRow(&rows, row)),
                )
            })?;
            Ok(Feed::Rows(to.divide(job).reduce(Records { unique: false })))
        });
        Ok(Step { drops_order, passes_tests: [drops_order; 2], ..step })
    }
}

/// The job whose rows are the `count` whose positions have the lowest `rank`, of those that it is to `choose`.
pub(super) fn first_rows(
    source: &Source,
    (count, to): (u64, &Destination),
    run: &Arc<Run>,
    choose: impl Fn(&Frame<'_>) -> Result<Option<Vec<bool>>> + Clone + Send + Sync + 'static,
    rank: impl Fn(u64) -> u64 + Clone + Send + Sync + 'static,
) -> Result<Job<'static, [u8], ()>> {
    let (limit, read) = (Limit { count, unique: false }, source.clone());
    let offer = move |frame: &Frame<'_>, top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
        let (highest, mut keep) = (top_rows.highest_rank(&[]), choose(frame)?.unwrap_or(vec![true; frame.len()]));
        keep.iter_mut().enumerate().for_each(|(row, keep)| *keep &= rank(frame.position(row)) <= highest);
        let kept = frame.filter(&keep);
        let rows = read.project(&kept)?;
        each_row(&kept, |row| {
            let (position, rank) = (kept.position(row), rank(kept.position(row)));
            let standing = Standing { group: &[], rank, order: &rank.to_be_bytes(), position };
            top_rows.offer(standing, ProjectedRow(&rows, row), out)
        })
    };
    limit.of(source.job(run, Leading(TopRows::new(limit), offer))?, to)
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
