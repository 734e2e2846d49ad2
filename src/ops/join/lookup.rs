//! A side that fits in memory, as a hash table in which the rows of the other are looked up.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::UNMATCHED;
use super::cells::SideWriter;
use super::sides::Sides;
use crate::frame::{Dictionary, Frame};
use crate::ops::plan::pipeline::{BATCH_ROWS, Pipeline};
use crate::ops::plan::run::Run;
use crate::ops::source::each_row;
use crate::text::Span;
use crate::typed::packed;
use crate::{Emitter, Encoder, Error, Report, Result, Tally, Task, memory};

#[derive(Default)]
pub(super) struct Lookup {
    pub(super) side: usize,
    keys: Dictionary,
    /// For each key and then the end, how many rows have an earlier key. It is empty if each key has one row.
    firsts: Vec<u32>,
    /// The numbers of the rows by their keys, if a key has several.
    order: Vec<u32>,
    /// What the rows give the result, end to end, and where each starts.
    pub(super) rows: Vec<u8>,
    starts: Vec<u32>,
    matched: Vec<AtomicBool>,
    /// The rows of the left and of the right side that have no match. Its own are counted when it is dropped.
    unmatched: [Tally; 2],
}

impl Lookup {
    /// Reads a `side` from `pipeline`, but for the rows whose keys are not in `filter`, unless it takes more than `limit`.
    pub(super) fn build(
        (sides, side): (&Arc<Sides>, usize),
        pipeline: Pipeline,
        (has_rows, filter): (bool, Option<Arc<Self>>),
        limit: usize,
        run: &Run,
    ) -> Result<Option<(Self, Report)>> {
        let sides = sides.clone();
        // A row is its key as a packed cell, and then what it gives the result.
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let kept = filter.as_ref().map(|filter| filter.sift(&sides, frame, out.task())).transpose()?;
            let (bound, frame) = (sides.bound()?, kept.as_ref().unwrap_or(frame));
            let (encoder, mut writer) =
                (bound.keys[side].encoder(frame), has_rows.then(|| SideWriter::new(bound, side, frame)));
            let (keys, is_complete, mut unmatched) = (encoder.identities(), encoder.completeness(), 0);
            each_row(frame, |row| {
                if let Some(Err(error)) = writer.as_mut().map(|writer| writer.write(row, false)) {
                    return Ok(sides.sources[side].skip(error)?);
                }
                unmatched += i64::from(!is_complete[row]);
                let write = |entry: &mut Encoder<'_>| {
                    let (head, len) = packed::head(keys.get(row).len(), false);
                    entry.prefix(head, len);
                    entry.raw(keys.get(row));
                    writer.iter().for_each(|writer| {
                        [writer.columns(row), writer.cells()].iter().for_each(|part| entry.raw(part))
                    });
                    Ok(())
                };
                if is_complete[row] { out.emit_with(write, ()) } else { Ok(()) }
            })?;
            out.task().count("join", UNMATCHED[side], unmatched);
            Ok(())
        });
        let (mut lookup, mut codes, mut is_full) = (Self::default(), Vec::new(), false);
        (lookup.side, lookup.starts) = (side, vec![0]);
        let report = run.collect((job, run.config()), |block, count| {
            // Each row may yet take its place in `order`, and each key its entry in `firsts` and its flag.
            let others = lookup.memory() - lookup.keys.memory() + 8 * codes.len() + 5 * lookup.keys.len();
            is_full = !lookup.keys.has_room(limit.saturating_sub(others + block.len() + 32 * count));
            if is_full {
                return Err(Error::data("the side of a join does not fit in memory"));
            }
            let mut rows: Vec<_> = packed::frames(block).collect();
            rows.chunks_mut(BATCH_ROWS).for_each(|rows| lookup.add(block, rows, has_rows.then_some(&mut codes)));
            Ok(())
        });
        if is_full {
            return Ok(None);
        }
        lookup.finish(&codes);
        Ok(Some((lookup, report?)))
    }

    /// Adds the keys of `rows`. With `codes`, it keeps the rows too, and notes the key of each. Until it is finished, `firsts` has
    /// the number of rows of each key, or nothing if those are all one.
    fn add(&mut self, block: &[u8], rows: &mut [Span], codes: Option<&mut Vec<u32>>) {
        let (known, own) = (self.keys.len(), self.keys.encode(&packed::take_texts(block, rows)));
        let repeats = !self.firsts.is_empty() || self.keys.len() - known < rows.len();
        if repeats {
            memory::grow(&mut self.firsts, known, 1);
            memory::grow(&mut self.firsts, self.keys.len(), 0);
            own.iter().for_each(|&code| self.firsts[code as usize] = self.firsts[code as usize].saturating_add(1));
        }
        let Some(codes) = codes else { return };
        if repeats {
            let before = codes.len() as u32..self.starts.len() as u32 - 1;
            memory::reserve(codes, before.len() + own.len());
            codes.extend(before.chain(own));
        }
        memory::reserve(&mut self.starts, rows.len());
        memory::reserve(&mut self.rows, rows.iter().map(|[start, end]| (end - start) as usize).sum());
        for &row in &*rows {
            self.rows.extend_from_slice(crate::text::slice(block, row));
            self.starts.push(self.rows.len() as u32);
        }
    }

    /// Sorts the rows by their `codes`.
    fn finish(&mut self, codes: &[u32]) {
        self.matched = (0..self.keys.len()).map(|_| AtomicBool::new(false)).collect();
        if self.firsts.is_empty() {
            return;
        }
        // Each key is given its end, and goes back to its start as its rows are placed.
        let mut total = 0_u32;
        let has_rows = !codes.is_empty();
        for count in &mut self.firsts {
            let start = total;
            total = total.wrapping_add(*count);
            *count = if has_rows { total } else { start };
        }
        self.firsts.push(total);
        self.order = vec![0; codes.len()];
        for (row, &code) in codes.iter().enumerate().rev() {
            self.firsts[code as usize] -= 1;
            self.order[self.firsts[code as usize] as usize] = row as u32;
        }
    }

    pub(super) fn memory(&self) -> usize {
        let numbers = [&self.firsts, &self.order, &self.starts].into_iter().map(memory::footprint);
        self.keys.memory() + numbers.sum::<usize>() + memory::footprint(&self.rows) + self.matched.len()
    }

    /// The code of the key of each row of the other side. A key with a missing part is never in the table.
    pub(super) fn find(&self, sides: &Sides, frame: &Frame<'_>) -> Result<Vec<u32>> {
        Ok(self.keys.find(&sides.bound()?.keys[1 - self.side].encoder(frame).identities()))
    }

    #[inline(always)]
    pub(super) fn has(&self, code: u32) -> bool {
        code != Dictionary::ABSENT
    }

    /// The rows of the other side that have a match. It counts the others in `task`.
    pub(super) fn sift<'a>(&self, sides: &Sides, frame: &Frame<'a>, task: &mut Task) -> Result<Frame<'a>> {
        let kept = frame.filter(&self.find(sides, frame)?.into_iter().map(|code| self.has(code)).collect::<Vec<_>>());
        task.count("join", UNMATCHED[1 - self.side], (frame.len() - kept.len()) as i64);
        Ok(kept)
    }

    /// [`find`](Self::find), which also notes the rows of both sides that have a match.
    pub(super) fn probe(&self, sides: &Sides, frame: &Frame<'_>) -> Result<Vec<u32>> {
        let (codes, mut unmatched) = (self.find(sides, frame)?, 0);
        for &code in &codes {
            memory::prefetch(if self.firsts.is_empty() { &self.starts } else { &self.firsts }, code as usize);
            match self.matched.get(code as usize) {
                // Threads share the flags, so each is written only once.
                Some(flag) if !flag.load(Relaxed) => flag.store(true, Relaxed),
                Some(_) => {}
                None => unmatched += 1,
            }
        }
        self.unmatched[1 - self.side].add(unmatched);
        Ok(codes)
    }

    #[inline(always)]
    fn places(&self, code: u32) -> Range<u32> {
        match self.firsts.get(code as usize..) {
            _ if !self.has(code) => 0..0,
            Some(&[first, end, ..]) => first..end,
            _ => code..code + 1,
        }
    }

    /// Where in `rows` the rows lie that have a key, in input order.
    #[inline(always)]
    pub(super) fn matches(&self, code: u32) -> impl Iterator<Item = Span> {
        let rows = self.places(code).map(|place| self.order.get(place as usize).map_or(place, |&row| row) as usize);
        rows.map(|row| [self.starts[row], self.starts[row + 1]])
    }

    /// Has the report of `run` count the rows that have no match.
    pub(super) fn count_unmatched(&self, run: &Run) {
        let tallies = self.unmatched.clone();
        run.finally(move |report| {
            UNMATCHED
                .iter()
                .zip(tallies)
                .for_each(|(name, tally)| report.counters.add("join", name, tally.get() as i64));
        });
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        let codes = (0..).zip(&self.matched).filter(|(_, flag)| !flag.load(Relaxed));
        let count = |Range { start, end }: Range<u32>| u64::from(end.wrapping_sub(start));
        self.unmatched[self.side].add(codes.map(|(code, _)| count(self.places(code))).sum());
    }
}
