//! `shuf`: a sort by a hash of each record's position.

use twox_hash::XxHash3_64;

use super::deliver::Destination;
use super::projection::ProjectedRow;
use super::sort::Records;
use super::source::{Reader, each_row};
use super::tables::Tables;
use super::top::{Leading, Limit, Standing, TopRows};
use crate::frame::Frame;
use crate::{Config, Emitter, Job, Report, Result};

/// Writes the records in a random order, which is the same for the same `seed` and input.
pub fn shuffle(tables: &Tables, seed: u64, to: &Destination, config: &Config) -> Result<Report> {
    let source = Reader::new(tables, to, config)?.open_for_moving(to)?.needing_projected(false);
    let (read, seed) = (source.clone(), agreed_seed(seed, config)?);
    let inputs = source.feed(move |frame: &Frame<'_>, out: &mut Emitter<'_, u64, [u8]>| {
        let rows = read.project(frame)?;
        each_row(
            frame,
            #[inline(always)]
            |row| out.emit(scramble(seed, frame.position(row)), ProjectedRow(&rows, row)),
        )
    });
    to.write_projected(to.divide(Job::map_each(inputs)).reduce(Records { unique: false }), &source, config)
}

/// Writes the first `count` records that [`shuffle`] would, without sorting the rest.
pub fn shuffle_first(tables: &Tables, seed: u64, count: u64, to: &Destination, config: &Config) -> Result<Report> {
    let source = Reader::new(tables, to, config)?.open_for_moving(to)?.needing_projected(true);
    let limit = Limit { count, unique: false };
    let (read, seed) = (source.clone(), agreed_seed(seed, config)?);
    let offer = move |frame: &Frame<'_>, top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
        let highest = top_rows.highest_rank(&[]);
        let kept = frame
            .filter(&(0..frame.len()).map(|row| scramble(seed, frame.position(row)) <= highest).collect::<Vec<_>>());
        let rows = read.project(&kept)?;
        each_row(&kept, |row| {
            let (position, rank) = (kept.position(row), scramble(seed, kept.position(row)));
            top_rows.offer(
                Standing { group: &[], rank, order: &rank.to_be_bytes(), position },
                ProjectedRow(&rows, row),
                out,
            )
        })
    };
    let leading = Job::map_each(source.feed(Leading(TopRows::new(limit), offer)));
    to.write_projected(limit.of(leading, to)?, &source, config)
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
