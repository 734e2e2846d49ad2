//! Some blocks of the sorted right side of an as-of join, in which left rows are looked up.

use std::ops::Range;

use super::{LEFT, RIGHT, Side};
use crate::frame::{Columns, Data, Frame, Layout};
use crate::ops::head::{HEAD, head_of};
use crate::plan::{Observer, Stored};
use crate::value::dictionary::Dictionary;
use crate::value::distance::Point;
use crate::value::text::Span;
use crate::value::typed::packed;
use crate::{Cells, Result, Split, TaskResult};

/// Notes the key of the first row of each block. The rows start with the columns of that layout.
#[derive(Clone)]
pub(super) struct FirstKey<'f>(pub(super) &'f Side, pub(super) &'f Layout, pub(super) &'f Columns);

impl Observer for FirstKey<'_> {
    fn see(&mut self, block: &[u8], _: u64) -> Result<Vec<u8>> {
        let Self(side, layout, columns) = *self;
        let batch = layout.unpack(columns, (block, packed::frames(block).take(1).collect()), 0)?;
        Ok(side.order.encoder(&Frame::new(columns, Data::Columns(&batch, layout), 0)).cells().get(0).into())
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub(super) rows: Vec<u8>,
    places: Vec<Span>,
    groups: Dictionary,
    /// The first row of each group, and then the number of rows.
    starts: Vec<u32>,
    /// The [head] of each row's time, and the whole of those that have more bytes.
    heads: Vec<u128>,
    long: foldhash::HashMap<u32, Box<[u8]>>,
    clock: Vec<Point>,
    /// If it is one block: the keys that are looked up in it are from the first of these on, and before any second.
    bounds: (Vec<u8>, Option<Vec<u8>>),
}

/// The first 15 bytes of a key and the number of those, or 16 if it has more. They order keys as far as they go.
#[inline(always)]
fn head(keys: &Cells<'_>, row: usize) -> u128 {
    let [start, end] = keys.spans[row].map(|at| at as usize);
    head_of(&keys.bytes[start..], end - start) | (end - start).min(HEAD + 1) as u128
}

fn is_long(head: u128) -> bool {
    usize::from(head as u8) > HEAD
}

impl Table {
    /// The most that one of all the `rows` takes. Each may start a group, and a key can be as long as its row.
    pub(super) fn memory_for(rows: &Stored) -> usize {
        let count = rows.block_count().checked_sub(1).map_or(0, |last| rows.rows_of(last).end);
        (2 * rows.size() + 80 * count) as usize
    }

    /// Reads some `blocks` of the `stored` rows of a side, which start with the columns of `layout`.
    pub(super) fn read(
        stored: &Stored,
        blocks: Range<usize>,
        (side, layout): (&Side, &Layout),
        columns: &Columns,
    ) -> Result<Self> {
        let (mut table, mut bytes) = (Self::default(), Vec::new());
        for block in blocks {
            stored.read_block(block, &mut bytes)?;
            let (first, shift) = (table.places.len() as u32, table.rows.len() as u32);
            let places: Vec<_> = packed::frames(&bytes).collect();
            table.places.extend(places.iter().map(|place| place.map(|at| at + shift)));
            let batch = layout.unpack(columns, (&bytes, places), 0)?;
            let frame = Frame::new(columns, Data::Columns(&batch, layout), 0);
            let (groups, times) =
                (table.groups.encode(&side.group.encoder(&frame).cells()), side.time.encoder(&frame).cells());
            for (row, group) in groups.into_iter().enumerate() {
                let (number, head) = (first + row as u32, head(&times, row));
                table.starts.extend((group as usize == table.starts.len()).then_some(number));
                table.long.extend(is_long(head).then(|| (number, times.get(row).into())));
                table.heads.push(head);
            }
            if let Some(clock) = &side.clock {
                table.clock.extend(frame.points(clock)?.into_iter().map(Option::unwrap_or_default));
            }
            crate::base::memory::reserve(&mut table.rows, bytes.len());
            table.rows.extend_from_slice(&bytes);
        }
        table.starts.push(table.places.len() as u32);
        Ok(table)
    }

    /// Where the match of each row of `frame` lies in its `rows`, if it has one `within` that distance. `side` has the keys of the frame.
    pub(super) fn find(&self, side: &Side, frame: &Frame<'_>, within: Option<Point>) -> Result<Vec<Option<Span>>> {
        let (groups, encoder) = (self.groups.find(&side.group.encoder(frame).cells()), side.time.encoder(frame));
        let (times, has_time) = (encoder.cells(), encoder.completeness());
        let (clock, mut last) = (side.clock.as_ref().map(|key| frame.points(key)).transpose()?, 0);
        let find = |(row, group): (usize, u32)| {
            let &[start, end, ..] = self.starts.get(group as usize..).filter(|_| has_time[row])? else { return None };
            let (own, rows) = (head(&times, row), start as usize..end as usize);
            let is_before = |other: usize| match self.heads[other] {
                head if head == own && is_long(own) => *self.long[&(other as u32)] <= *times.get(row),
                head => head <= own,
            };
            // Rows that come in order mostly have the match of the one before, or the next.
            let is_match = |&other: &usize| {
                rows.contains(&other) && is_before(other) && (other + 1 == rows.end || !is_before(other + 1))
            };
            last = [last, last + 1].into_iter().find(is_match).or_else(|| last_that(rows.clone(), is_before))?;
            let is_near =
                clock.as_ref().zip(within).is_none_or(|(clock, most)| clock[row] <= Some(self.clock[last] + most));
            is_near.then(|| self.places[last])
        };
        Ok(groups.into_iter().enumerate().map(find).collect())
    }

    /// Calls `each` with the rows of `frame`, which are sorted, and with the block that their matches are in. `kept` is the last such block.
    pub(super) fn for_each_block(
        kept: &mut Option<Self>,
        stored: &Stored,
        (sides, layout): (&[Side; 2], &Layout),
        frame: &Frame<'_>,
        mut each: impl FnMut(&Frame<'_>, &Self) -> TaskResult,
    ) -> TaskResult {
        let (keys, count, mut done) = (sides[LEFT].order.encoder(frame).cells(), stored.block_count(), 0);
        let has = |table: &Self, row: usize| {
            *table.bounds.0 <= *keys.get(row) && table.bounds.1.as_ref().is_none_or(|end| *keys.get(row) < **end)
        };
        while done < frame.len() {
            let table = match kept.take().filter(|table| has(table, done)) {
                Some(table) => kept.insert(table),
                None => {
                    let (mut block, mut end) = (0, count);
                    while end - block > 1 {
                        let middle = block.midpoint(end);
                        *if *stored.note(middle)? <= *keys.get(done) { &mut block } else { &mut end } = middle;
                    }
                    let first = if block > 0 { stored.note(block)? } else { Vec::new() };
                    let bounds = (first, (end < count).then(|| stored.note(end)).transpose()?);
                    kept.insert(Self {
                        bounds,
                        ..Self::read(stored, block..end, (&sides[RIGHT], layout), frame.columns)?
                    })
                }
            };
            let end = last_that(done..frame.len(), |row| has(table, row)).map_or(frame.len(), |last| last + 1);
            match end - done == frame.len() {
                true => each(frame, table)?,
                false => each(&frame.joined(&(done as u32..end as u32).collect::<Vec<_>>(), None), table)?,
            }
            done = end;
        }
        Ok(())
    }
}

/// The last of `numbers` that passes `test`. Those that pass come first.
#[inline(always)]
fn last_that(numbers: Range<usize>, test: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut last, mut len) = (numbers.start, numbers.len());
    while len > 1 {
        last = std::hint::select_unpredictable(test(last + len / 2), last + len / 2, last);
        len -= len / 2;
    }
    (len == 1 && test(last)).then_some(last)
}
