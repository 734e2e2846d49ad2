//! A side that fits in memory, as a hash table in which the rows of the other are looked up.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::UNMATCHED;
use super::bloom::Bloom;
use crate::base::memory;
use crate::frame::{Data, Frame, Keys, Layout};
use crate::plan::{BATCH_BYTES, BATCH_ROWS, Next, Pipeline, Run};
use crate::value::dictionary::Dictionary;
use crate::value::text::Span;
use crate::value::typed::packed::{self, Cell};
use crate::{Emitter, Encoder, Error, Report, Result, Tally, Task, TaskResult};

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
    /// The rows in their layout, end to end, and where each starts.
    rows: Vec<u8>,
    starts: Vec<u32>,
    matched: Vec<AtomicBool>,
    /// The rows of the left and of the right side that have no match. Its own are counted when it is dropped.
    unmatched: [Tally; 2],
}

impl Lookup {
    /// A filter of the keys of a `side`, which `pipeline` reads, unless it takes more than `limit`. It lets a few others pass.
    pub(super) fn filter<'p>(
        (keys, side): (&'p [Keys; 2], usize),
        pipeline: Pipeline<'p>,
        limit: usize,
        run: &Run,
    ) -> Result<Option<Self>> {
        let (mut lookup, mut hashes) = (Self::default(), Vec::<u32>::new());
        let hasher = lookup.keys.clone();
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let mut hashes = hasher.hashes(&keys[side].encoder(frame).identities());
            hashes.dedup();
            let hashes: &[u8] = bytemuck::cast_slice(&hashes);
            out.emit([&packed::frame(hashes)[..], hashes].concat(), ())
        });
        let mut is_full = false;
        let report = run.collect(job, |block| {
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

    /// Reads a `side` from `pipeline`, but for the rows whose keys are not in `filter`, unless it takes more than `limit`. With no
    /// `layout`, it keeps only their keys.
    pub(super) fn build<'p>(
        (keys, side): (&'p [Keys; 2], usize),
        pipeline: Pipeline<'p>,
        (layout, filter): (Option<Layout>, Option<Arc<Self>>),
        limit: usize,
        run: &Run,
    ) -> Result<Option<(Self, Report)>> {
        let has_rows = layout.is_some();
        // An entry is its key as a packed cell, and then the row.
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let kept = filter.as_ref().map(|filter| filter.sift(keys, frame, out.task()));
            let frame = kept.as_ref().unwrap_or(frame);
            let (encoder, rows) =
                (keys[side].encoder(frame), layout.as_ref().map(|layout| layout.pack(frame)).transpose()?);
            let rows = rows.map(|rows| rows.into_cells(frame.len())).transpose()?;
            let (keys, is_complete) = (encoder.identities(), encoder.completeness());
            out.task().count(
                "join",
                UNMATCHED[side],
                is_complete.iter().filter(|is_complete| !**is_complete).count() as i64,
            );
            let write = |block: &mut Encoder<'_>| {
                for row in (0..frame.len()).filter(|&row| is_complete[row]) {
                    let (key, row) = (keys.get(row), rows.as_ref().map_or(&[][..], |rows| rows.get(row)));
                    block.array(((packed::head(key.len(), false).1 + key.len() + row.len()) as u32).to_le_bytes());
                    Cell::Text(key).encode(block);
                    block.raw(row);
                }
                Ok(())
            };
            out.emit_with(write, ())
        });

        let (mut lookup, mut codes, mut is_full) = (Self::default(), Vec::new(), false);
        (lookup.side, lookup.starts) = (side, vec![0]);
        let report = run.collect(job, |block| {
            let mut rows: Vec<_> = packed::frames(block).collect();
            // Each row may yet take its place in `order`, and each key its entry in `firsts` and its flag.
            let others =
                lookup.memory() - lookup.keys.memory() + 12 * codes.len() + (5 + Bloom::BYTES) * lookup.keys.len();
            is_full = !lookup.keys.has_room(limit.saturating_sub(others + block.len() + 32 * rows.len()));
            if is_full {
                return Err(too_large());
            }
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
            self.rows.extend_from_slice(crate::value::text::slice(block, row));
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

    /// The rows of the other side that may have a match, and the code of the key of each. A key with a missing part has none.
    fn find(&self, keys: &[Keys; 2], frame: &Frame<'_>) -> (Vec<u32>, Vec<u32>) {
        let encoder = keys[1 - self.side].encoder(frame);
        let (keys, mut rows) = (encoder.identities(), (0..frame.len() as u32).collect::<Vec<_>>());
        if !self.is_selective.load(Relaxed) {
            return (rows, self.keys.find(&keys));
        }
        let mut len = 0;
        for (row, may_match) in (0..).zip(self.bloom.may_have(&self.keys.hashes(&keys))) {
            rows[len] = row;
            len += usize::from(may_match);
        }
        rows.truncate(len);
        let codes = self.keys.find(&keys.gather(rows.iter().map(|&row| row as usize)));
        (rows, codes)
    }

    #[inline(always)]
    pub(super) fn has(&self, code: u32) -> bool {
        code != Dictionary::ABSENT
    }

    /// The rows of the other side that may have a match. It counts the others in `task`.
    pub(super) fn sift<'a>(&self, keys: &[Keys; 2], frame: &Frame<'a>, task: &mut Task) -> Frame<'a> {
        let kept =
            frame.filter(&self.bloom.may_have(&self.keys.hashes(&keys[1 - self.side].encoder(frame).identities())));
        task.count("join", UNMATCHED[1 - self.side], (frame.len() - kept.len()) as i64);
        kept
    }

    /// The code of the key of each row of the other side. It notes the rows of both sides that have a match.
    pub(super) fn probe(&self, keys: &[Keys; 2], frame: &Frame<'_>) -> Vec<u32> {
        let ((rows, found), mut codes) = (self.find(keys, frame), vec![Dictionary::ABSENT; frame.len()]);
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
        codes
    }

    /// Whether some key has several rows.
    pub(super) fn has_repeats(&self) -> bool {
        !self.firsts.is_empty()
    }

    /// Calls `next` with each row of `frame` beside each of its own rows, which have `layout`, whose key has that one of `codes`. If
    /// it `keeps_all`, a row that has no match is beside nulls.
    pub(super) fn pair(
        &self,
        frame: &Frame<'_>,
        codes: &[u32],
        (layout, keeps_all): (&Layout, bool),
        next: Next<'_>,
    ) -> TaskResult {
        let mut give = |rows: &[u32], places: Vec<Span>| {
            let batch = layout.unpack(frame.columns, (&self.rows, places), 0)?;
            if rows.is_empty() { Ok(()) } else { next(&frame.joined(rows, Some(Data::Columns(&batch, layout)))) }
        };
        // A row that is repeated takes its bytes each time, once a later step writes it.
        let repeated = if self.has_repeats() { frame.longest_row() } else { 0 };
        let (mut rows, mut places, mut bytes) = (Vec::with_capacity(codes.len()), Vec::with_capacity(codes.len()), 0);
        for (row, &code) in (0..).zip(codes) {
            for place in self.matches(code).chain((keeps_all && !self.has(code)).then_some([0; 2])) {
                memory::prefetch(&self.rows, place[0] as usize);
                rows.push(row);
                places.push(place);
                bytes += repeated + (place[1] - place[0]) as usize;
                if rows.len() == BATCH_ROWS || bytes >= 4 * BATCH_BYTES {
                    give(&rows, places.split_off(0))?;
                    rows.clear();
                    bytes = 0;
                }
            }
        }
        give(&rows, places)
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
    fn matches(&self, code: u32) -> impl Iterator<Item = Span> {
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
