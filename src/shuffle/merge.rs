//! Merges a key range of several runs with a tree of losers.
//!
//! Each node holds an offset-value code: the first column in which its record differs from the one that
//! beat it, that column's bytes, and the run's number. A lower code is an earlier record, so most matches
//! are one integer comparison, and equal keys come in the order of their runs. A key is never compared
//! before the column at which its run stores it, so only the winner's key is ever put together.

use std::sync::Arc;

use super::ranges::KeyRange;
use super::run::{Header, Run, RunPosition};
use super::runtime::Runtime;
use super::span::{COLUMN, PAD, Span, padded};
use crate::base::error::Result;
use crate::base::memory::{Pages, prefetch};

/// From the top: the inverted offset (32 bits), the column (64), its length (8), the leaf (24).
/// A key equal to the one before has only its leaf.
type Code = u128;

const LEAF_BITS: u32 = 24;
const EXHAUSTED: Code = Code::MAX << LEAF_BITS;

#[inline(always)]
fn code(key: Span<'_>, differs: Option<usize>, leaf: usize) -> Code {
    let Some(at) = differs else { return leaf as Code };
    let (column, len) = key.column(at);
    Code::from(!(at as u32)) << 96 | Code::from(column) << 32 | (len << LEAF_BITS | leaf) as Code
}

#[inline(always)]
fn leaf_of(code: Code) -> usize {
    code as usize & ((1 << LEAF_BITS) - 1)
}

#[inline(always)]
fn offset_of(code: Code) -> Option<usize> {
    let inverted = (code >> 96) as u32;
    (inverted != 0).then_some(!inverted as usize)
}

/// The current record of a run, as offsets into the slab.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// Where the key would start if it were all there.
    key: usize,
    key_len: usize,
    next: usize,
    block_end: usize,
}

impl Cursor {
    #[inline(always)]
    fn key(self, slab: &[u8]) -> Span<'_> {
        Span::new(slab, self.key, self.key_len)
    }

    /// Moves to the next record of the block, and gives the column at which its key is stored.
    #[inline(always)]
    fn step(&mut self, slab: &[u8]) -> Option<usize> {
        let (header, suffix) = Header::read(slab, self.next);
        let from = header.differs.unwrap_or(self.key_len);
        (self.key, self.key_len) = (suffix.wrapping_sub(from), from + header.suffix_len);
        self.next = suffix + header.suffix_len + header.value_len;
        header.differs
    }
}

/// The key of the record last taken from a merger.
pub(crate) struct KeyBuffer {
    bytes: Pages,
    len: usize,
}

impl KeyBuffer {
    #[inline(always)]
    pub(super) fn span(&self) -> Span<'_> {
        Span::new(&self.bytes, 0, self.len)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The key and the bytes after it, for an encoder to copy from.
    #[inline(always)]
    pub(crate) fn window(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn set(&mut self, key: &[u8]) {
        self.bytes[..key.len()].copy_from_slice(key);
        self.len = key.len();
    }
}

pub(crate) struct Merger {
    runtime: Arc<Runtime>,
    /// Run `i` is leaf `i + 1`. Leaf 0 holds the range's upper bound, and the merge ends when it wins.
    runs: Arc<[Run]>,
    /// For each run, where its next block is and where in the slab its blocks go.
    feeds: Vec<(RunPosition, usize)>,
    slab: Pages,
    cursors: Vec<Cursor>,
    /// Node `i` has children `2i` and `2i + 1`; leaf `i` hangs at `losers.len() + i`.
    losers: Vec<Code>,
    winner: Code,
    longest_bound: usize,
    scratch: Vec<u8>,
}

impl Merger {
    /// The memory that a merger needs for `run`.
    pub(super) fn cursor_memory(run: &Run) -> usize {
        run.largest_block + 4 * PAD
    }

    /// A merger for any of `ranges`.
    pub(crate) fn new<'r>(
        runtime: &Arc<Runtime>,
        runs: &Arc<[Run]>,
        ranges: impl IntoIterator<Item = &'r KeyRange>,
    ) -> Result<Self> {
        let longest_bound = ranges.into_iter().map(KeyRange::longest_bound).max().unwrap_or(0);
        let (mut feeds, mut end) = (Vec::new(), longest_bound);
        for run in &**runs {
            feeds.push((RunPosition::default(), end));
            end += run.largest_block;
        }
        let leaves = (runs.len() + 1).next_power_of_two();
        Ok(Self {
            runtime: runtime.clone(),
            runs: runs.clone(),
            feeds,
            slab: Pages::new(end + PAD)?,
            cursors: vec![Cursor::default(); leaves],
            losers: vec![EXHAUSTED; leaves],
            winner: EXHAUSTED,
            longest_bound,
            scratch: Vec::new(),
        })
    }

    pub(crate) fn key_buffer(&self) -> Result<KeyBuffer> {
        let longest = self.runs.iter().map(|run| run.longest_key).fold(self.longest_bound, usize::max);
        Ok(KeyBuffer { bytes: Pages::new(longest + PAD)?, len: 0 })
    }

    /// Starts on `range`. `key` becomes its lower bound, which the first record is coded against.
    pub(crate) fn seek(&mut self, range: &KeyRange, key: &mut KeyBuffer) -> Result<()> {
        key.set(&range.lower);
        let leaves = self.losers.len();
        let mut winners: Vec<Code> = (0..2 * leaves).map(|node| EXHAUSTED | (node % leaves) as Code).collect();
        if let Some(upper) = &range.upper {
            self.slab[..upper.len()].copy_from_slice(upper);
            self.cursors[0] = Cursor { key: 0, key_len: upper.len(), next: upper.len(), block_end: 0 };
            let padded = padded(upper);
            let upper = Span::new(&padded, 0, upper.len());
            winners[leaves] = code(upper, upper.diverges(key.span(), 0), 0);
        }
        for leaf in 1..=self.runs.len() {
            winners[leaves + leaf] = self.first_from(leaf, key.span())?;
        }
        for node in (1..leaves).rev() {
            (winners[node], self.losers[node]) =
                play(&self.cursors, &self.slab, winners[2 * node], winners[2 * node + 1]);
        }
        self.winner = winners[1];
        Ok(())
    }

    /// Moves a cursor to its first key that is `lower` or more.
    fn first_from(&mut self, leaf: usize, lower: Span<'_>) -> Result<Code> {
        self.feeds[leaf - 1].0 = self.runs[leaf - 1].seek(lower.get());
        while self.read_block(leaf)? {
            let cursor = &mut self.cursors[leaf];
            // The key before fell below `lower` in this column. One that shares that column is below it too.
            let mut below_at = 0;
            while cursor.next < cursor.block_end {
                let Some(stored) = cursor.step(&self.slab).filter(|&stored| stored <= below_at) else { continue };
                let key = cursor.key(&self.slab);
                match key.diverges(lower, stored) {
                    Some(at) if key.column(at) < lower.column(at) => below_at = at,
                    differs => return Ok(code(key, differs, leaf)),
                }
            }
        }
        Ok(EXHAUSTED | leaf as Code)
    }

    fn read_block(&mut self, leaf: usize) -> Result<bool> {
        let (run, (position, start)) = (&self.runs[leaf - 1], &mut self.feeds[leaf - 1]);
        let len = run.read_block(position, &mut self.slab[*start..][..run.largest_block], &mut self.scratch)?;
        (self.cursors[leaf].next, self.cursors[leaf].block_end) = (*start, *start + len);
        self.runtime.advance(len as u64)?;
        Ok(len > 0)
    }

    /// Whether the range has no more records.
    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        leaf_of(self.winner) == 0
    }

    /// Whether the winner has the key of the record before it.
    #[inline(always)]
    pub(crate) fn repeats(&self) -> bool {
        self.winner >> LEAF_BITS == 0 && !self.is_done()
    }

    /// Whether the winner shares the first `len` bytes of `key`, the key before it.
    #[inline(always)]
    pub(crate) fn shares(&self, key: &KeyBuffer, len: usize) -> bool {
        !self.is_done()
            && offset_of(self.winner).is_none_or(|at| {
                let suffix = || self.cursors[leaf_of(self.winner)].key(&self.slab).after(at);
                at >= len || (at + COLUMN > len && suffix().starts_with(&key.get()[at..len]))
            })
    }

    /// Turns `key` from the key before into the winner's, and gives the first column that changed.
    #[inline(always)]
    pub(crate) fn load_key(&self, key: &mut KeyBuffer) -> Option<usize> {
        let at = offset_of(self.winner)?;
        let winner = self.cursors[leaf_of(self.winner)].key(&self.slab);
        debug_assert!(winner.after(at) >= &key.get()[at.min(key.len)..], "a merge gives its keys in order");
        winner.copy_after::<PAD>(at, &mut key.bytes[at..]);
        key.len = winner.len;
        Some(at)
    }

    /// The winner's value.
    #[inline(always)]
    pub(crate) fn value(&self) -> Span<'_> {
        let cursor = self.cursors[leaf_of(self.winner)];
        let start = cursor.key.wrapping_add(cursor.key_len);
        Span::new(&self.slab, start, cursor.next - start)
    }

    /// Drops the winner, whose key is in `key`, and finds the next.
    #[inline(always)]
    pub(crate) fn pop(&mut self, key: &KeyBuffer) -> Result<()> {
        let leaf = leaf_of(self.winner);
        let cursor = &mut self.cursors[leaf];
        let mut winner = if cursor.next < cursor.block_end {
            let differs = cursor.step(&self.slab);
            prefetch(&self.slab, cursor.next + 64);
            prefetch(&self.slab, cursor.next + 128);
            code(cursor.key(&self.slab), differs, leaf)
        } else {
            self.next_block(leaf, key)?
        };
        // The same key again in the same run wins every match that the record before it won.
        if winner >> LEAF_BITS != 0 {
            let (losers, cursors, slab) = (&mut *self.losers, &*self.cursors, &*self.slab);
            let mut node = (losers.len() + leaf) / 2;
            while (1..losers.len()).contains(&node) {
                (winner, losers[node]) = play(cursors, slab, winner, losers[node]);
                node /= 2;
            }
        }
        self.winner = winner;
        Ok(())
    }

    #[cold]
    fn next_block(&mut self, leaf: usize, before: &KeyBuffer) -> Result<Code> {
        if !self.read_block(leaf)? {
            return Ok(EXHAUSTED | leaf as Code);
        }
        self.cursors[leaf].step(&self.slab);
        let key = self.cursors[leaf].key(&self.slab);
        Ok(code(key, key.diverges(before.span(), 0), leaf))
    }
}

/// Gives the winner, and the loser coded against the winner.
#[inline(always)]
fn play(cursors: &[Cursor], slab: &[u8], a: Code, b: Code) -> (Code, Code) {
    if (a ^ b) >> LEAF_BITS == 0 {
        return break_tie(cursors, slab, a, b);
    }
    let swap = b < a;
    (std::hint::select_unpredictable(swap, b, a), std::hint::select_unpredictable(swap, a, b))
}

#[inline(always)]
fn break_tie(cursors: &[Cursor], slab: &[u8], a: Code, b: Code) -> (Code, Code) {
    let (first, second) = (leaf_of(a).min(leaf_of(b)), leaf_of(a).max(leaf_of(b)));
    let shared = a >> LEAF_BITS << LEAF_BITS;
    match (a >> LEAF_BITS) as u8 as usize {
        COLUMN => {}
        _ if shared == EXHAUSTED => return (shared | first as Code, shared | second as Code),
        _ => return (shared | first as Code, second as Code),
    }
    let (one, two) = (cursors[first].key(slab), cursors[second].key(slab));
    let differs = one.diverges(two, !((a >> 96) as u32) as usize + COLUMN);
    let (one, two) = (code(one, differs, first), code(two, differs, second));
    let (winner, loser) = std::hint::select_unpredictable(one < two, (first, two), (second, one));
    (shared | winner as Code, loser)
}
