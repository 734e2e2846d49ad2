//! A side that fits in memory, as a hash table in which the rows of the other are looked up.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::UNMATCHED;
use super::bloom::Bloom;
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
    /// It is empty if this is only a filter.
    keys: Dictionary,
    bloom: Bloom,
    /// Whether most of the last rows that were looked up had no match, so that it pays to ask the Bloom filter first.
    is_selective: AtomicBool,
    /// For each key and then the end, how many rows have an earlier key. It is empty if each key has one row.
    firsts: Vec<u32>,
    /// Where the rows lie, by their keys, if a key has several.
    order: Vec<Span>,
    /// What the rows give the result, end to end, and where each starts.
    pub(super) rows: Vec<u8>,
    starts: Vec<u32>,
    matched: Vec<AtomicBool>,
    /// The rows of the left and of the right side that have no match. Its own are counted when it is dropped.
    unmatched: [Tally; 2],
}

impl Lookup {
    /// A filter of the keys of a `side`, which `pipeline` reads, unless it takes more than `limit`. It lets a few others pass.
    pub(super) fn filter(
        (sides, side): (&Arc<Sides>, usize),
        pipeline: Pipeline,
        limit: usize,
        run: &Run,
    ) -> Result<Option<Self>> {
        let (mut lookup, sides, mut hashes) = (Self::default(), sides.clone(), Vec::<u32>::new());
        let hasher = lookup.keys.clone();
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let mut hashes = hasher.hashes(&sides.bound()?.keys[side].encoder(frame).identities());
            hashes.dedup();
            out.emit(bytemuck::cast_slice::<_, u8>(&hashes), ())
        });
        let mut is_full = false;
        let report = run.collect((job, run.config()), |block, _| {
            is_full = (hashes.len() + block.len() / 4) * (4 + Bloom::BYTES) > limit;
            if is_full {
                return Err(too_large());
            }
            memory::reserve(&mut hashes, block.len() / 4);
            hashes
                .extend(packed::framed(block).flat_map(|own| own.as_chunks().0).map(|&hash| u32::from_ne_bytes(hash)));
            Ok(())
        });
        (lookup.side, lookup.bloom) = (side, Bloom::new(hashes.into_iter()));
        if is_full { Ok(None) } else { report.map(|_| Some(lookup)) }
    }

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
            let others =
                lookup.memory() - lookup.keys.memory() + 12 * codes.len() + (5 + Bloom::BYTES) * lookup.keys.len();
            is_full = !lookup.keys.has_room(limit.saturating_sub(others + block.len() + 32 * count));
            if is_full {
                return Err(too_large());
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
        (self.bloom, self.is_selective) = (Bloom::new(self.keys.own_hashes()), true.into());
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
        memory::grow(&mut self.order, codes.len(), [0; 2]);
        for (row, &code) in codes.iter().enumerate().rev() {
            self.firsts[code as usize] -= 1;
            self.order[self.firsts[code as usize] as usize] = [self.starts[row], self.starts[row + 1]];
        }
        self.starts = Vec::new();
    }

    pub(super) fn memory(&self) -> usize {
        let numbers = [&self.firsts, &self.starts].into_iter().map(memory::footprint);
        self.keys.memory()
            + self.bloom.memory()
            + numbers.sum::<usize>()
            + memory::footprint(&self.order)
            + memory::footprint(&self.rows)
            + self.matched.len()
    }

    /// For each row of the other side, whether it may have a match.
    pub(super) fn may_match(&self, sides: &Sides, frame: &Frame<'_>) -> Result<Vec<bool>> {
        Ok(self.bloom.may_have(&self.keys.hashes(&sides.bound()?.keys[1 - self.side].encoder(frame).identities())))
    }

    /// The rows of the other side that may have a match, and the code of the key of each. A key with a missing part has none.
    fn find(&self, sides: &Sides, frame: &Frame<'_>) -> Result<(Vec<u32>, Vec<u32>)> {
        let encoder = sides.bound()?.keys[1 - self.side].encoder(frame);
        let (keys, mut rows) = (encoder.identities(), (0..frame.len() as u32).collect::<Vec<_>>());
        if !self.is_selective.load(Relaxed) {
            return Ok((rows, self.keys.find(&keys)));
        }
        let mut len = 0;
        for (row, may_match) in (0..).zip(self.bloom.may_have(&self.keys.hashes(&keys))) {
            rows[len] = row;
            len += usize::from(may_match);
        }
        rows.truncate(len);
        let codes = self.keys.find(&keys.gather(rows.iter().map(|&row| row as usize)));
        Ok((rows, codes))
    }

    #[inline(always)]
    pub(super) fn has(&self, code: u32) -> bool {
        code != Dictionary::ABSENT
    }

    /// The rows of the other side that may have a match. It counts the others in `task`.
    pub(super) fn sift<'a>(&self, sides: &Sides, frame: &Frame<'a>, task: &mut Task) -> Result<Frame<'a>> {
        let kept = frame.filter(&self.may_match(sides, frame)?);
        task.count("join", UNMATCHED[1 - self.side], (frame.len() - kept.len()) as i64);
        Ok(kept)
    }

    /// The code of the key of each row of the other side. It notes the rows of both sides that have a match.
    pub(super) fn probe(&self, sides: &Sides, frame: &Frame<'_>) -> Result<Vec<u32>> {
        let ((rows, found), mut codes) = (self.find(sides, frame)?, vec![Dictionary::ABSENT; frame.len()]);
        let mut unmatched = frame.len();
        for (row, code) in rows.into_iter().zip(found) {
            memory::prefetch(if self.firsts.is_empty() { &self.starts } else { &self.firsts }, code as usize);
            let Some(flag) = self.matched.get(code as usize) else { continue };
            // Threads share the flags, so each is written only when it changes.
            if !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
            (codes[row as usize], unmatched) = (code, unmatched - 1);
        }
        let is_selective = 3 * unmatched > frame.len();
        if self.is_selective.load(Relaxed) != is_selective {
            self.is_selective.store(is_selective, Relaxed);
        }
        self.unmatched[1 - self.side].add(unmatched as u64);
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
        let places = self.places(code).map(|place| place as usize);
        places
            .map(|place| self.order.get(place).copied().unwrap_or_else(|| [self.starts[place], self.starts[place + 1]]))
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

/// What stops the job that reads a side.
fn too_large() -> Error {
    Error::data("the side of a join does not fit in memory")
}

impl Drop for Lookup {
    fn drop(&mut self) {
        let codes = (0..).zip(&self.matched).filter(|(_, flag)| !flag.load(Relaxed));
        let count = |Range { start, end }: Range<u32>| u64::from(end.wrapping_sub(start));
        self.unmatched[self.side].add(codes.map(|(code, _)| count(self.places(code))).sum());
    }
}
