//! A side that fits in memory, as a table in which the rows of the other are looked up.

mod build;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use self::build::too_large;
use super::UNMATCHED;
use super::bitmap::Bitmap;
use super::bloom::Bloom;
use crate::base::memory;
use crate::frame::{Columns, Data, Frame, Keys, Layout, chosen};
use crate::plan::{BATCH_BYTES, BATCH_ROWS, JoinBuilder, Next, Run};
use crate::value::dictionary::Dictionary;
use crate::value::text::Span;
use crate::{Tally, Task, TaskResult};

/// The number of no row. Its cells are all null.
const NOWHERE: u32 = u32::MAX - 1;

/// Some rows of a frame, and the code of the key of each.
pub(super) struct Matches {
    pub(super) rows: Vec<u32>,
    pub(super) codes: Vec<u32>,
}

impl Matches {
    /// The same for all of `len` rows. Those that have no match get [`Dictionary::ABSENT`].
    fn with_others(self, len: usize) -> Self {
        let mut codes = vec![Dictionary::ABSENT; len];
        self.rows.into_iter().zip(self.codes).for_each(|(row, code)| codes[row as usize] = code);
        Self { rows: (0..len as u32).collect(), codes }
    }
}

#[derive(Default)]
pub(super) struct Lookup {
    pub(super) side: usize,
    /// It is empty if this is only a filter, or if the bitmap has taken its place and that of the Bloom filter.
    keys: Dictionary,
    bloom: Bloom,
    bitmap: Option<Bitmap>,
    /// Whether most of the last rows that were looked up had no match, so that it pays to ask the Bloom filter first.
    is_selective: AtomicBool,
    /// Whether it has rows whose keys have a missing part, which match nothing.
    has_incomplete: bool,
    /// For each key and then the end, how many rows have an earlier key. It is empty if each key has one row.
    firsts: Vec<u32>,
    /// Where the rows lie, by their keys, unless they have come in that order and each key has one.
    order: Vec<Span>,
    /// The rows in their layout, end to end, and where each starts.
    rows: Vec<u8>,
    starts: Vec<u32>,
    matched: Vec<AtomicBool>,
    /// The rows of the left and of the right side that have no match. Its own are counted when it is dropped.
    unmatched: [Tally; 2],
}

impl Lookup {
    pub(super) fn memory(&self) -> usize {
        let numbers = [&self.firsts, &self.starts].into_iter().map(memory::footprint);
        self.keys.memory()
            + self.bloom.memory()
            + self.bitmap.as_ref().map_or(0, Bitmap::memory)
            + numbers.sum::<usize>()
            + memory::footprint(&self.order)
            + memory::footprint(&self.rows)
            + self.matched.len()
    }

    /// The rows of the other side that may have a match. It counts the others in `task`.
    pub(super) fn sift<'a>(&self, keys: &[Keys; 2], frame: &Frame<'a>, task: &mut Task) -> Frame<'a> {
        let own = &keys[1 - self.side];
        let kept = frame.filter(&match self.bitmap.as_ref().zip(own.number()) {
            Some((bitmap, column)) => bitmap.has(&frame.integers(column)),
            None => own.with_tokens(frame, |tokens| self.bloom.may_have(&self.keys.hashes(tokens))),
        });
        task.count("join", UNMATCHED[1 - self.side], (frame.len() - kept.len()) as i64);
        kept
    }

    /// The rows of the other side that have a match, and the code of the key of each. It notes which of its own keys those are.
    pub(super) fn probe(&self, keys: &[Keys; 2], frame: &Frame<'_>) -> Matches {
        let (own, all_rows) = (&keys[1 - self.side], || (0..frame.len() as u32).collect());
        let find_all = |frame: &Frame<'_>| Some(self.find(own, frame).with_others(frame.len()).codes);
        let Matches { mut rows, mut codes } = if let Some((bitmap, column)) = self.bitmap.as_ref().zip(own.number()) {
            bitmap.find(&frame.integers(column))
        } else if let Some(codes) = frame.per_entry(self, || own.columns().collect(), find_all) {
            Matches { rows: all_rows(), codes }
        } else {
            self.find(own, frame)
        };
        let mut len = 0;
        for index in 0..rows.len() {
            let (row, code) = (rows[index], codes[index]);
            match (&self.firsts[..], &self.starts[..]) {
                ([], []) => memory::prefetch(&self.order, code as usize),
                ([], numbers) | (numbers, _) => memory::prefetch(numbers, code as usize),
            }
            (rows[len], codes[len]) = (row, code);
            len += usize::from(code != Dictionary::ABSENT);
        }
        rows.truncate(len);
        codes.truncate(len);
        // Threads share the flags, so each is written only when it changes.
        let flags = codes.iter().map(|&code| &self.matched[code as usize]);
        flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        let is_selective = 3 * (frame.len() - len) > frame.len();
        if self.is_selective.load(Relaxed) != is_selective {
            self.is_selective.store(is_selective, Relaxed);
        }
        self.unmatched[1 - self.side].add((frame.len() - len) as u64);
        Matches { rows, codes }
    }

    /// The rows that may have a match by their `keys`, each with the code of that or else [`Dictionary::ABSENT`].
    fn find(&self, keys: &Keys, frame: &Frame<'_>) -> Matches {
        let (rows, mut codes) = keys.with_tokens(frame, |tokens| {
            if !self.is_selective.load(Relaxed) {
                return ((0..frame.len() as u32).collect(), self.keys.find(tokens));
            }
            let rows = chosen(&self.bloom.may_have(&self.keys.hashes(tokens)));
            let codes = self.keys.find(&tokens.gather(rows.iter().map(|&row| row as usize)));
            (rows, codes)
        });
        if self.has_incomplete {
            let is_complete = keys.encoder(frame).completeness();
            codes
                .iter_mut()
                .zip(&rows)
                .filter(|(_, row)| !is_complete[**row as usize])
                .for_each(|(code, _)| *code = Dictionary::ABSENT);
        }
        Matches { rows, codes }
    }

    /// Whether some key has several rows.
    pub(super) fn has_repeats(&self) -> bool {
        !self.firsts.is_empty()
    }

    /// Calls `next` with each row of `frame` beside each of its own rows, which have `layout`, that it `matches`. If it `keeps_all`, a
    /// row that has no match is beside nulls.
    pub(super) fn pair(
        &self,
        frame: &Frame<'_>,
        matches: Matches,
        (layout, keeps_all): (&Layout, bool),
        next: Next<'_>,
    ) -> TaskResult {
        let Matches { rows: matched, codes } = if keeps_all { matches.with_others(frame.len()) } else { matches };
        let mut pairs = JoinBuilder::new(frame, layout, self.has_repeats());
        for (row, code) in matched.into_iter().zip(codes) {
            for place in if code == Dictionary::ABSENT { NOWHERE..NOWHERE + 1 } else { self.places(code) } {
                pairs.add(row, &self.rows, self.span(place), next)?;
            }
        }
        pairs.flush(&self.rows, next)
    }

    /// Once all the rows of the other side have been looked up: calls `next` with its own rows that have a match, or with those that
    /// have none. They have the first of `layouts`, and are beside nulls in the second.
    pub(super) fn give_own(
        &self,
        are_matched: bool,
        columns: &Columns,
        layouts: &[Layout; 2],
        next: Next<'_>,
    ) -> TaskResult {
        let codes = (0..).zip(&self.matched).filter(|(_, flag)| flag.load(Relaxed) == are_matched);
        let mut spans = codes.flat_map(|(code, _)| self.places(code)).map(|place| self.span(place)).peekable();
        while spans.peek().is_some() {
            let (mut own, mut bytes) = (Vec::new(), 0);
            while let Some(span) = spans.next_if(|_| own.len() < BATCH_ROWS && bytes < BATCH_BYTES) {
                bytes += (span[1] - span[0]) as usize;
                own.push(span);
            }
            let rows: Vec<_> = (0..own.len() as u32).collect();
            let nulls = layouts[1].unpack(columns, (&[], vec![[0; 2]; own.len()]), 0)?;
            let own = layouts[0].unpack(columns, (&self.rows, own), 0)?;
            let frame = Frame::new(columns, Data::Columns(&own, &layouts[0]), 0);
            next(&frame.joined(&rows, Some(Data::Columns(&nulls, &layouts[1]))))?;
        }
        Ok(())
    }

    /// The numbers of the rows of a key, among all the rows in the order of their keys.
    #[inline(always)]
    fn places(&self, code: u32) -> Range<u32> {
        match self.firsts.get(code as usize..) {
            Some(&[first, end, ..]) => first..end,
            _ => code..code + 1,
        }
    }

    /// Where in `rows` the row with one of those numbers lies.
    #[inline(always)]
    fn span(&self, place: u32) -> Span {
        match self.starts.get(place as usize..) {
            Some(&[start, end, ..]) => [start, end],
            _ => self.order.get(place as usize).copied().unwrap_or_default(),
        }
    }

    /// Has the report of `run` count the rows that have no match, and gives the tally of those of the other side. On a cluster, no
    /// process knows those of its own.
    pub(super) fn count_unmatched(&self, run: &Run) -> Tally {
        for side in (0..2).filter(|&side| side != self.side || !run.config.is_delegated()) {
            let tally = self.unmatched[side].clone();
            run.finally(move |report| report.counters.add("join", UNMATCHED[side], tally.get() as i64));
        }
        self.unmatched[1 - self.side].clone()
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        let codes = (0..).zip(&self.matched).filter(|(_, flag)| !flag.load(Relaxed));
        let count = |Range { start, end }: Range<u32>| u64::from(end.wrapping_sub(start));
        self.unmatched[self.side].add(codes.map(|(code, _)| count(self.places(code))).sum());
    }
}
