//! Chooses between a hash table of either side and a shuffle, by what fits and by whether the order of the result shows.

use std::sync::Arc;

use super::JoinKind::{Anti, Inner, Left, Semi};
use super::lookup::{self, Lookup};
use super::pairs::{self, Pairs};
use super::semi::Matched;
use super::{LEFT, Matcher, RIGHT, Unmatched, flags};
use crate::base::memory::MIB;
use crate::frame::{Form, Frame, Keys, Layout};
use crate::plan::{
    Call, EncodeWith, FrameMapper, Next, Pipeline, Records, Rereadable, Stored, each_row, reduce_to_lines,
};
use crate::{Balance, Emitter, Encode, Encoder, Inputs, Job, Report, Result};

pub(super) struct Strategy<'c, 'p> {
    join: &'p Matcher,
    call: &'c Call<'p>,
    sides: [Rereadable<'p>; 2],
    layouts: [Layout; 2],
    /// Whether the order of the result shows, and whether some of its columns are whole rows that are written already.
    is_ordered: bool,
    has_whole_rows: bool,
}

/// Both inputs of `call`, ready to be those of one job. No job with a shuffle runs while another holds a hash table.
pub(in crate::ops) fn both_inputs<'p>(call: &Call<'p>) -> Result<[Rereadable<'p>; 2]> {
    let mut sides = [LEFT, RIGHT].map(|side| Rereadable::new(call.input(side)));
    if !sides.iter().any(Rereadable::is_files) {
        sides[RIGHT].store()?;
    }
    sides.iter_mut().try_for_each(Rereadable::prepare).map(|()| sides)
}

impl<'c, 'p> Strategy<'c, 'p> {
    pub(super) fn new(join: &'p Matcher, call: &'c Call<'p>) -> Result<Self> {
        let layouts = [LEFT, RIGHT].map(|side| call.layout(side));
        let has_whole_rows = layouts
            .iter()
            .flat_map(|layout| &layout.columns)
            .any(|&column| call.columns()[column].form == Form::Written);
        Ok(Self { join, call, sides: both_inputs(call)?, layouts, is_ordered: call.wanted.sees_order, has_whole_rows })
    }

    pub(super) fn start(mut self) -> Result<Pipeline<'p>> {
        let has_use = |side| self.looks_up(side) || self.filters_by(side);
        if self.call.run.config.is_delegated() {
            return self.broadcast();
        } else if !self.call.run.config.runs_at_once() || !(has_use(LEFT) || has_use(RIGHT)) {
            return self.shuffled(None);
        }
        let sizes = self.sides.each_ref().map(|side| side.size().unwrap_or(f64::MAX));
        let [small, large] = if sizes[LEFT] < sizes[RIGHT] { [LEFT, RIGHT] } else { [RIGHT, LEFT] };
        // A filter is worth a second read of its side only if that is much the smaller.
        let is_worthwhile = sizes[small] <= sizes[large] / if self.is_ordered { 16.0 } else { 2.0 };

        if let Some(lookup) = self.build(small, None)? {
            return self.probed(lookup);
        }
        let filter = if self.filters_by(small) && is_worthwhile { self.filter(small)?.map(Arc::new) } else { None };
        match self.build(large, filter.clone())? {
            Some(lookup) => self.probed(lookup),
            None => self.shuffled(filter),
        }
    }

    /// On a cluster: stores the smaller side, and has every task make a table of it, if that fits. The submitter decides.
    fn broadcast(mut self) -> Result<Pipeline<'p>> {
        let (config, kind) = (&self.call.run.config, self.join.kind);
        let choice = config.agree_on(|| {
            let sizes = self.sides.each_ref().map(|side| side.size().unwrap_or(f64::MAX));
            let side = if sizes[LEFT] < sizes[RIGHT] { LEFT } else { RIGHT };
            // No task knows which rows of its table the others have matched.
            let gives_own_rows = if kind.keeps_records() { side == LEFT } else { kind.keeps_unmatched(side) };
            let pays = self.looks_up(side) && !gives_own_rows && sizes[side] <= config.budget() as f64;
            let (own, most) = (&self.sides[side], config.submitter_share());
            Ok(pays.then(|| (side, own.is_files() && !own.is_too_large(most))))
        })?;
        let (Some((side, is_small)), mut lookup) = (choice, None) else { return self.shuffled(None) };
        self.sides[side].store_from(is_small)?;
        let mut build = |spare| self.table(side, None, spare);
        let fits = config.agree_on(|| {
            lookup = build(0)?;
            Ok(lookup.is_some())
        })?;
        // How much a table takes depends a little on chance, so a task is given more room than the submitter has needed.
        if fits && lookup.is_none() {
            lookup = Some(build(config.budget() / 16)?.ok_or_else(lookup::too_large)?);
        }
        let Some((lookup, report)) = lookup else { return self.shuffled(None) };
        self.call.run.add_earlier(Report { counters: Default::default(), ..report });
        self.probed(lookup)
    }

    /// Whether the result can be made by looking up the other side's rows in a table of `side`. Parts are ranges of a shuffle.
    fn looks_up(&self, side: usize) -> bool {
        let keeps_order = match (side, self.join.kind) {
            (RIGHT, Semi | Anti) => true,
            (RIGHT, Inner | Left) => self.join.input_order,
            _ => false,
        };
        (keeps_order || !self.is_ordered) && !self.call.wanted.parts.are_wanted
    }

    /// Whether the keys of `side` can filter the other. Where parts are cut must not depend on whether a filter fits.
    fn filters_by(&self, side: usize) -> bool {
        self.join.kind.needs_match(1 - side)
            && (self.join.kind, side) != (Semi, RIGHT)
            && self.call.wanted.parts.count.is_none()
    }

    /// Makes a side ready to be read into memory, unless it cannot be read again or has more than `most` times the bytes that all
    /// tables may take. Gives its pipeline, and the memory that is left for it beside what is `held`.
    fn reading(&mut self, side: usize, most: u64, held: usize) -> Result<Option<(Pipeline<'p>, usize)>> {
        // The rest of the job needs most of the budget, for whole rows or for an order.
        let (budget, is_wide) = (self.call.run.config.budget(), self.is_ordered || self.has_whole_rows);
        let all = if is_wide { budget / 4 } else { (budget / 2).saturating_sub(8 * MIB).max(budget / 4) }.min(1 << 31);
        if self.sides[side].is_too_large(most.saturating_mul(all as u64)) {
            return Ok(None);
        } else if !self.sides[side].is_files() {
            self.sides[side].store()?;
        }
        let limit = all.checked_sub(held + self.sides[1 - side].reserved());
        limit.map(|limit| Ok((self.sides[side].read()?.reserving(all), limit))).transpose()
    }

    fn filter(&mut self, side: usize) -> Result<Option<Lookup>> {
        let Some((pipeline, limit)) = self.reading(side, u64::MAX, 0)? else { return Ok(None) };
        Lookup::filter((&self.join.keys, side), pipeline, limit, self.call.run)
    }

    /// The table of a side's rows whose keys pass `filter`, if that is of use and fits.
    fn build(&mut self, side: usize, filter: Option<Arc<Lookup>>) -> Result<Option<Lookup>> {
        Ok(self.table(side, filter, 0)?.map(|(lookup, report)| {
            self.call.run.add_earlier(report);
            lookup
        }))
    }

    /// The same, with the report of the job that has read the rows. It may take `spare` bytes more than usual.
    fn table(&mut self, side: usize, filter: Option<Arc<Lookup>>, spare: usize) -> Result<Option<(Lookup, Report)>> {
        let has_rows = side == LEFT || !self.join.kind.keeps_records();
        // Keys alone, or a few columns, can be a small part of their file.
        let most = match filter {
            None if self.has_whole_rows && has_rows => 1,
            None if self.is_ordered => 4,
            _ => u64::MAX,
        };
        let reading = if self.looks_up(side) {
            self.reading(side, most, filter.as_ref().map_or(0, |filter| filter.memory()))?
        } else {
            None
        };
        let Some((pipeline, limit)) = reading else { return Ok(None) };
        Lookup::build(
            (&self.join.keys, side),
            pipeline,
            (has_rows.then(|| self.layouts[side].clone()), !self.join.kind.needs_match(side), filter),
            limit + spare,
            self.call.run,
        )
    }

    fn probed(mut self, lookup: Lookup) -> Result<Pipeline<'p>> {
        let (call, Matcher { kind, keys, .. }, side) = (self.call, self.join, lookup.side);
        let pipeline = self.sides[1 - side].read()?.reserving(lookup.memory());
        let (columns, pipeline) = (call.columns(), pipeline.counting([lookup.count_unmatched(call.run)]));
        let (lookup, layouts) = (Arc::new(lookup), [side, 1 - side].map(|side| self.layouts[side].clone()));
        let own = lookup.clone();
        let own_rows = move |next: Next<'_>| own.give_own(*kind == Semi, columns, &layouts, next);
        if kind.keeps_records() && side == LEFT {
            let marking = pipeline.then(move |frame, _| {
                lookup.probe(keys, frame);
                Ok(())
            });
            return Ok(marking.ending_with(own_rows));
        } else if kind.keeps_records() {
            return Ok(pipeline.then(move |frame, next| {
                let mut keep = vec![*kind == Anti; frame.len()];
                lookup.probe(keys, frame).rows.into_iter().for_each(|row| keep[row as usize] = *kind == Semi);
                frame.with_rows(&keep, next)
            }));
        }
        // The rows that one row is paired with would share its position.
        let is_stored = lookup.has_repeats() && self.is_ordered && !call.wanted.is_last;
        let (layout, keeps_all) = (self.layouts[side].clone(), kind.keeps_unmatched(1 - side));
        let paired =
            pipeline.then(move |frame, next| lookup.pair(frame, lookup.probe(keys, frame), (&layout, keeps_all), next));
        let paired = if kind.keeps_unmatched(side) { paired.ending_with(own_rows) } else { paired };
        Ok(if is_stored { Stored::fill(paired, self.joined(), call.run)?.pipeline(call.columns()) } else { paired })
    }

    /// The layout of the columns of both sides.
    fn joined(&self) -> Layout {
        Layout::new(self.layouts.iter().flat_map(|layout| layout.columns.clone()).collect())
    }

    /// A shuffle of both sides, without the rows of one whose keys are not in the `filter` of the other.
    fn shuffled(mut self, filter: Option<Arc<Lookup>>) -> Result<Pipeline<'p>> {
        let (call, Matcher { kind, keys, input_order, .. }) = (self.call, self.join);
        let (mut inputs, has_positions) = (Inputs::new(), self.is_ordered && (*input_order || kind.keeps_records()));
        for side in [RIGHT, LEFT] {
            let filter = filter.clone().filter(|filter| filter.side != side);
            let pipeline = self.sides[side].read()?.reserving(filter.as_ref().map_or(0, |filter| filter.memory()));
            let has_positions = has_positions && (side == LEFT || !kind.keeps_records());
            inputs = pipeline.add_to(inputs, mapper((keys, side), self.layouts[side].clone(), has_positions, filter));
        }
        let (job, columns, parts) = (Job::map_each(inputs), call.columns(), call.wanted.parts);
        let (matched, pairs) = (
            Matched { wanted: *kind == Semi, unmatched: Unmatched::default() },
            Pairs::new(self.layouts.clone(), *kind, has_positions),
        );
        Ok(match (kind.keeps_records(), has_positions) {
            (true, true) => call.in_order::<u64>(job.reduce(matched)),
            (true, false) => Pipeline::reduced(columns, job, matched, call.layout(LEFT)),
            (false, true) => {
                let placed = reduce_to_lines(job, pairs).then(pairs::by_order);
                Pipeline::reduced(
                    columns,
                    parts.divide(placed, Balance::Keys),
                    Records { unique: false },
                    self.joined(),
                )
            }
            (false, false) => Pipeline::reduced(columns, parts.divide(job, Balance::Pairs), pairs, self.joined()),
        })
    }
}

/// The mapper of a side. It drops the rows whose keys are not in `filter`.
fn mapper(
    (keys, side): (&[Keys; 2], usize),
    layout: Layout,
    has_positions: bool,
    filter: Option<Arc<Lookup>>,
) -> impl FrameMapper<[u8], [u8]> {
    move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
        let kept = filter.as_ref().map(|lookup| lookup.sift(keys, frame, out.task()));
        let frame = kept.as_ref().unwrap_or(frame);
        let (encoder, rows, is_complete) = (keys[side].encoder(frame), layout.pack(frame)?, std::cell::Cell::new(true));
        each_row(
            frame,
            #[inline(always)]
            |row| {
                let write_key = |key: &mut Encoder<'_>| {
                    is_complete.set(encoder.encode(row, key));
                    Ok(())
                };
                let write_value = |value: &mut Encoder<'_>| {
                    value.byte(flags(side, is_complete.get()));
                    if has_positions {
                        value.array(frame.position(row).to_be_bytes());
                    }
                    rows.row(row).encode(value, true)
                };
                out.emit_with(write_key, EncodeWith(write_value))
            },
        )
    }
}
