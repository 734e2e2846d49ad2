//! Chooses between a hash table of either side and a shuffle, by what fits and by whether the order of the result shows.

use std::sync::Arc;

use super::JoinKind::{self, Anti, Inner, Left, Right, Semi};
use super::lookup::Lookup;
use super::pairs::{self, Pairs};
use super::semi::{self, Matched};
use super::sides::{LEFT, RIGHT, Sides};
use super::{Unmatched, probe};
use crate::memory::MIB;
use crate::ops::deliver::Destination;
use crate::ops::plan::pipeline::{Feed, Pipeline};
use crate::ops::plan::run::Run;
use crate::ops::sort::Records;
use crate::ops::source::Source;
use crate::{Emitter, Inputs, Job, Result};

pub(super) struct Strategy {
    pub(super) sides: Arc<Sides>,
    pub(super) kind: JoinKind,
    /// Whether the order of the result shows, and whether that is then the left input's.
    pub(super) is_ordered: bool,
    pub(super) input_order: bool,
    pub(super) to: Destination,
}

/// Makes the rows of both `sources` those of inputs. No job with a shuffle runs while another holds a hash table.
pub(in crate::ops) fn start_both(sources: &[Source; 2], run: &Arc<Run>) -> Result<()> {
    if sources[LEFT].step().is_some() {
        sources[RIGHT].store(run)?;
    }
    sources.iter().try_for_each(|source| source.start_as_input(run))
}

impl Strategy {
    pub(super) fn start(self, run: &Arc<Run>) -> Result<Feed> {
        let (sources, config) = (&self.sides.sources, run.config());
        start_both(sources, run)?;
        let has_use = |side| self.looks_up(side) || self.filters_by(side);
        if !config.runs_at_once() || !(has_use(LEFT) || has_use(RIGHT)) {
            return self.shuffled(None, run);
        }
        sources.iter().try_for_each(|source| source.open(&config))?;
        sources.iter().for_each(|source| source.sample(&config));
        let sizes = sources.each_ref().map(|source| source.estimate().unwrap_or(f64::MAX));
        let [small, large] = if sizes[LEFT] < sizes[RIGHT] { [LEFT, RIGHT] } else { [RIGHT, LEFT] };
        // A filter is worth a second read of its side only if that is much the smaller.
        let is_worthwhile = sizes[small] <= sizes[large] / if self.is_ordered { 16.0 } else { 2.0 };
        if let Some(lookup) = self.build(small, None, run)? {
            return self.probed(lookup, run);
        }
        let filter = if self.filters_by(small) && is_worthwhile { self.filter(small, run)? } else { None };
        match self.build(large, filter.clone(), run)? {
            Some(lookup) => self.probed(lookup, run),
            None => self.shuffled(filter, run),
        }
    }

    /// Whether the result can be made by looking up the other side's rows in a table of `side`. The rows of that which have no
    /// match would be known only at the end, and parts are ranges of a shuffle.
    fn looks_up(&self, side: usize) -> bool {
        let is_possible = match (side, self.kind) {
            (RIGHT, Semi | Anti) => true,
            (RIGHT, Inner | Left) => self.input_order || !self.is_ordered,
            (LEFT, Inner | Right) => !self.is_ordered && !self.sides.writes_rows(),
            _ => false,
        };
        is_possible && !self.to.has_parts()
    }

    /// Whether a row of the other side is of no use unless `side` has its key.
    fn filters_by(&self, side: usize) -> bool {
        let is_possible = match side {
            RIGHT => matches!(self.kind, Inner | Right),
            _ => matches!(self.kind, Inner | Left | Semi | Anti),
        };
        // Where parts are cut must not depend on whether a filter fits.
        is_possible && self.to.parts.is_none()
    }

    /// Whether the rest of the job needs most of the budget, for whole rows or for an order.
    fn is_wide(&self) -> bool {
        self.is_ordered || self.sides.writes_rows()
    }

    /// Makes a side ready to be read into memory, unless it cannot be read again or has more than `most` bytes. Gives its
    /// pipeline, and the memory that is left for it.
    fn reading(
        &self,
        side: usize,
        most: impl Fn(u64) -> u64,
        held: usize,
        run: &Arc<Run>,
    ) -> Result<Option<(Pipeline, usize)>> {
        let (source, budget) = (&self.sides.sources[side], run.config().budget());
        let all = if self.is_wide() { budget / 4 } else { (budget / 2).saturating_sub(8 * MIB).max(budget / 4) };
        let all = all.min(1 << 31);
        if source.step().is_none() && source.local_size().is_none_or(|bytes| bytes > most(all as u64)) {
            return Ok(None);
        }
        source.store(run)?;
        let limit = all.checked_sub(held + self.sides.sources[1 - side].reserved());
        limit.map(|limit| Ok((self.pipeline(side, run)?.reserving(all), limit))).transpose()
    }

    fn filter(&self, side: usize, run: &Arc<Run>) -> Result<Option<Arc<Lookup>>> {
        let Some((pipeline, limit)) = self.reading(side, |_| u64::MAX, 0, run)? else { return Ok(None) };
        Ok(Lookup::filter((&self.sides, side), pipeline, limit, run)?.map(Arc::new))
    }

    /// The table of a side's rows whose keys pass `filter`, if that is of use and fits.
    fn build(&self, side: usize, filter: Option<Arc<Lookup>>, run: &Arc<Run>) -> Result<Option<Arc<Lookup>>> {
        // A whole row is written even if it has no match, so that a bad one is an error at any budget.
        let filter = filter.filter(|_| !self.sides.writes_rows());
        // Keys alone, or a few columns, can be a small part of their file.
        let most = |limit| match self.sides.writes_rows() {
            true => limit,
            false if self.is_ordered && filter.is_none() => 4 * limit,
            false => u64::MAX,
        };
        let held = filter.as_ref().map_or(0, |filter| filter.memory());
        let reading = if self.looks_up(side) { self.reading(side, most, held, run)? } else { None };
        let Some((pipeline, limit)) = reading else { return Ok(None) };
        let built = Lookup::build((&self.sides, side), pipeline, (!self.kind.keeps_records(), filter), limit, run)?;
        Ok(built.map(|(lookup, report)| {
            run.add_earlier(report);
            Arc::new(lookup)
        }))
    }

    fn pipeline(&self, side: usize, run: &Arc<Run>) -> Result<Pipeline> {
        self.sides.sources[side].forget_skipped();
        self.sides.sources[side].pipeline(run)
    }

    fn probed(&self, lookup: Arc<Lookup>, run: &Arc<Run>) -> Result<Feed> {
        let pipeline = self.pipeline(1 - lookup.side, run)?.reserving(lookup.memory());
        lookup.count_unmatched(run);
        let (sides, keeps_all) = (self.sides.clone(), matches!(self.kind, Left | Right));
        Ok(match self.kind {
            Semi | Anti => {
                let is_wanted = self.kind == Semi;
                pipeline.keeping(move |frame| {
                    let codes = lookup.probe(&sides, frame)?;
                    Ok(Some(codes.iter().map(|&code| lookup.has(code) == is_wanted).collect()))
                })
            }
            _ if self.is_ordered || sides.writes_rows() => {
                Feed::Rows(pipeline.job(probe::by_rows(sides, lookup, keeps_all)))
            }
            _ => Feed::Fused(Box::new(pipeline), probe::by_columns(sides, lookup, keeps_all)),
        })
    }

    /// A shuffle of both sides, without the rows of one whose keys are not in the `filter` of the other.
    fn shuffled(&self, filter: Option<Arc<Lookup>>, run: &Arc<Run>) -> Result<Feed> {
        let (sides, to, mut inputs) = (&self.sides, &self.to, Inputs::new());
        let pairs = Pairs::new(sides, self.kind, self.input_order);
        for side in [RIGHT, LEFT] {
            let filter = filter.clone().filter(|filter| filter.side != side);
            let pipeline = self.pipeline(side, run)?.reserving(filter.as_ref().map_or(0, |filter| filter.memory()));
            inputs = match self.kind.keeps_records() {
                true => pipeline.add_to(inputs, semi::mapper(sides, side, filter))?,
                false => pipeline.add_to(inputs, pairs.mapper(side, filter))?,
            };
        }
        let job = Job::map_each(inputs);
        Ok(Feed::Rows(match (self.kind.keeps_records(), self.input_order) {
            (true, _) => {
                let kept = job.reduce(Matched { wanted: self.kind == Semi, unmatched: Unmatched::default() });
                let unplaced = |_: u64, (_, row): &(u64, Vec<u8>), out: &mut Emitter<'_, [u8], ()>| out.emit(row, ());
                if self.is_ordered { to.divide(kept).reduce(Records { unique: false }) } else { kept.then(unplaced) }
            }
            (false, true) => to.divide(job.reduce(pairs).then(pairs::by_order)).reduce(Records { unique: false }),
            (false, false) => to.divide_records(job).reduce(pairs),
        }))
    }
}
