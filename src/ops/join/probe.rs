//! Pairs the rows of one side with their matches in a hash table of the other, in the order of the first.

use std::borrow::Cow;
use std::sync::Arc;

use super::cells::{Half, Joiner, SideWriter};
use super::lookup::Lookup;
use super::sides::{Bound, LEFT, RIGHT, Sides};
use crate::frame::Frame;
use crate::ops::plan::handover::Piece;
use crate::ops::plan::pipeline::{BATCH_ROWS, Transform};
use crate::ops::source::{FrameMapper, each_row};
use crate::text::{Span, slice};
use crate::typed::packed;
use crate::{Cells, Emitter, TaskResult, memory};

/// The mapper that emits each left row with each of its matches; and by itself if it has none, if it `keeps_all`.
pub(super) fn by_rows(sides: Arc<Sides>, lookup: Arc<Lookup>, keeps_all: bool) -> impl FrameMapper<[u8], ()> {
    move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
        let (bound, codes) = (sides.bound()?, lookup.probe(&sides, frame)?);
        let (mut left, mut joiner) = (SideWriter::new(bound, LEFT, frame), Joiner::new(bound));
        let firsts = codes.iter().filter_map(|&code| lookup.matches(code).next());
        firsts.for_each(|[start, _]| memory::prefetch(&lookup.rows, start as usize));
        each_row(frame, |row| {
            if let Err(error) = left.write(row, true) {
                return Ok(sides.sources[LEFT].skip(error)?);
            }
            let own = Half { columns: left.columns(row), cells: left.cells() };
            if keeps_all && !lookup.has(codes[row]) {
                return out.emit(joiner.row(left.key(), Some(own), None), ());
            }
            lookup.matches(codes[row]).try_for_each(|place| {
                let (columns, cells) = packed::split_cells(slice(&lookup.rows, place), bound.handed[RIGHT].len());
                out.emit(joiner.row(left.key(), Some(own), Some(Half { columns, cells })), ())
            })
        })
    }
}

/// The same for either side, where the next step wants only columns. Their cells stay where they are.
pub(super) fn by_columns(sides: Arc<Sides>, lookup: Arc<Lookup>, keeps_all: bool) -> Transform {
    Arc::new(move |frame, each| {
        let (bound, mut codes) = (sides.bound()?, lookup.probe(&sides, frame)?);
        let keep: Vec<_> = codes.iter().map(|&code| keeps_all || lookup.has(code)).collect();
        if !keep.contains(&true) {
            return Ok(());
        }
        let kept = keep.contains(&false).then(|| frame.filter(&keep));
        codes.retain(|&code| keeps_all || lookup.has(code));
        let frame = kept.as_ref().unwrap_or(frame);
        let own = bound.handed_cells(1 - lookup.side, frame);
        let (mut rows, mut places) = (Vec::with_capacity(codes.len()), Vec::with_capacity(codes.len()));
        for (row, &code) in codes.iter().enumerate() {
            for place in lookup.matches(code).chain((!lookup.has(code)).then_some([0; 2])) {
                memory::prefetch(&lookup.rows, place[0] as usize);
                rows.push(row);
                places.push(place);
                if rows.len() == BATCH_ROWS {
                    lend(
                        (bound, &lookup),
                        (frame, &own),
                        &std::mem::take(&mut rows),
                        std::mem::take(&mut places),
                        each,
                    )?;
                }
            }
        }
        lend((bound, &lookup), (frame, &own), &rows, places, each)
    })
}

/// Calls `each` with some `rows` of a frame, whose `own` cells are given, each beside the row of the table at its place.
fn lend(
    (bound, lookup): (&Bound, &Lookup),
    (frame, own): (&Frame<'_>, &[Cow<'_, Cells<'_>>]),
    rows: &[usize],
    mut places: Vec<Span>,
    each: &mut dyn FnMut(&Piece<'_>) -> TaskResult,
) -> TaskResult {
    let own = own.iter().map(|cells| cells.gather(rows.iter().copied())).collect();
    let found = bound.handed[lookup.side].iter().map(|_| packed::take_texts(&lookup.rows, &mut places)).collect();
    let [mut cells, mut right]: [Vec<_>; 2] = if lookup.side == LEFT { [found, own] } else { [own, found] };
    // A row with no left side has the key of its right one.
    for (left, right) in cells.iter_mut().zip(right.drain(..bound.right_keys)) {
        let cell = |row| if left.get(row).is_empty() { right.get(row) } else { left.get(row) };
        *left = Cells::written(rows.len(), |row, out| out.extend_from_slice(cell(row)));
    }
    cells.append(&mut right);
    let offsets = rows.iter().map(|&row| frame.rows[row].offset).collect();
    each(&Piece { cells, records: None, offset: frame.batch.offset_of(&Default::default()), offsets })
}
