//! Aggregates that are the cell of one row: the least, the greatest, the first or the last.
//!
//! A group keeps an entry: bytes that order the rows, and then the packed cell. The least entry wins. An integer rank beside
//! it rules out nearly every row without a look at the entry.

use std::cmp::Ordering;

use crate::base::memory;
use crate::codec::varint;
use crate::frame::{ColumnId, Frame, Key, KeyEncoder};
use crate::value::typed::packed::Cell;
use crate::{Cells, Decoder, Encoder, Result};

#[derive(Clone)]
pub(super) enum Pick {
    /// The cell of `shown` in the first row that sorts first by the key.
    Best { key: Key, shown: ColumnId },
    /// That in the first or the last row that has a value.
    End { key: Key, shown: ColumnId, is_last: bool },
    /// The cells that stand for the group's key in its first row.
    Spelling(Vec<ColumnId>),
}

impl Pick {
    /// The columns whose cells it keeps, and then any other that it looks at.
    pub(super) fn columns(&self) -> Vec<ColumnId> {
        match self {
            Self::Best { key, shown } | Self::End { key, shown, .. } => vec![*shown, key.column],
            Self::Spelling(shown) => shown.clone(),
        }
    }
}

/// The rank of a row that has no value, and of a group that has no entry.
const NONE: u64 = u64::MAX;

/// Whether two ranks differ at most in the lowest bit, which says that equal ranks need not be equal values.
#[inline(always)]
fn are_tied(one: u64, other: u64) -> bool {
    one ^ other < 2
}

/// True for a rank that is lower than the best, and for one that is tied with it, unless both are exact.
#[inline(always)]
fn may_beat(rank: u64, best: u64) -> bool {
    rank ^ 1 <= best
}

/// An entry whose whole order is this byte is compared by its cell, and the least text wins. No other order is this one byte.
const LEAST_TEXT: u8 = 0xfe;
/// The same for an entry whose greatest text wins.
const GREATEST_TEXT: u8 = 0xff;

/// An entry is the length of its order in four bytes, the order, and the cell. Unless texts are compared, the order ends in the row's position.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry<'a> {
    order: &'a [u8],
    pub(super) cell: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline(always)]
    fn of(bytes: &'a [u8]) -> Self {
        let Some((len, rest)) = bytes.split_first_chunk() else { return Self::default() };
        let (order, cell) = rest.split_at(u32::from_le_bytes(*len) as usize);
        Self { order, cell }
    }

    #[inline(always)]
    fn beats(self, other: Entry<'_>) -> bool {
        match (self.order, other.order) {
            ([], _) | (_, []) => !self.order.is_empty(),
            ([LEAST_TEXT], _) => self.text() < other.text(),
            ([GREATEST_TEXT], _) => self.text() > other.text(),
            (own, others) => own < others,
        }
    }

    #[inline(always)]
    fn text(mut self) -> &'a [u8] {
        if let Cell::Text(text) = Cell::take(&mut self.cell) { text } else { &[] }
    }
}

/// The picks of one aggregate, by group.
#[derive(Default)]
pub(super) struct Picks {
    ranks: Vec<u64>,
    /// Where each group's entry starts in `entries`, and its length.
    places: Vec<[u32; 2]>,
    entries: Vec<u8>,
    /// The rest of `entries` is room to put the next one together.
    used: usize,
    /// How many rows it has seen. They come in input order.
    rows: u64,
}

impl Picks {
    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.ranks) + memory::footprint(&self.places) + memory::footprint(&self.entries)
    }

    /// Forgets all, and starts `groups` new ones.
    #[inline(always)]
    pub(super) fn reset(&mut self, groups: usize) {
        self.ranks.clear();
        self.places.clear();
        self.places.extend(std::iter::repeat_n([0; 2], groups));
        self.used = 0;
    }

    /// Offers each row to its group, of which there are `count`. If the rows are `unordered`, their positions are chance.
    pub(super) fn update(&mut self, pick: &Pick, frame: &Frame<'_>, groups: &[u32], count: usize, is_unordered: bool) {
        let rows = match pick {
            Pick::Spelling(..) => first_rows(groups, self.places.len()..count),
            Pick::Best { key, .. } => {
                let mut ranks = key.ranks(frame);
                ranks.iter_mut().filter(|_| is_unordered).for_each(|rank| *rank |= 1);
                self.contenders(&ranks, groups, count)
            }
            Pick::End { key, is_last, .. } => {
                self.contenders(&self.ranks_in_order(&key.presence(frame), *is_last), groups, count)
            }
        };
        memory::grow(&mut self.places, count, [0; 2]);
        self.rows += frame.len() as u64;
        if rows.is_empty() {
            return;
        }
        rows.iter().for_each(|&row| memory::prefetch(&self.places, groups[row] as usize));
        rows.iter().for_each(|&row| memory::prefetch(&self.entries, self.places[groups[row] as usize][0] as usize));
        let (shown, encoder) = match pick {
            Pick::Best { key, shown } if key.is_text_of(*shown, frame.columns) => {
                let order = [if key.descending { GREATEST_TEXT } else { LEAST_TEXT }];
                return self.offer_texts(&frame.text(key.column).values, order, &rows, groups);
            }
            Pick::Best { key, shown } => (std::slice::from_ref(shown), Some(KeyEncoder::of(key, frame))),
            Pick::End { shown, .. } => (std::slice::from_ref(shown), None),
            Pick::Spelling(shown) => (&shown[..], None),
        };
        let shown: Vec<_> = shown.iter().map(|&column| frame.carried(column)).collect();
        for row in rows {
            let order = |out: &mut Encoder<'_>| {
                encoder.iter().for_each(|encoder| _ = encoder.encode(row, out));
                match pick {
                    Pick::End { is_last: true, .. } => out.array((!frame.position(row)).to_be_bytes()),
                    // The least spelling of equal values wins.
                    _ if is_unordered => shown.iter().for_each(|column| match column.cell(row) {
                        Cell::Text(text) => out.delimited(text),
                        cell => cell.encode(out),
                    }),
                    _ => out.array(frame.position(row).to_be_bytes()),
                }
            };
            self.offer(groups[row] as usize, order, |out| shown.iter().for_each(|column| column.cell(row).encode(out)));
        }
    }

    /// Offers the `texts` of some `rows` to their groups.
    fn offer_texts(&mut self, texts: &Cells<'_>, order: [u8; 1], rows: &[usize], groups: &[u32]) {
        let losing = if order == [LEAST_TEXT] { Ordering::Greater } else { Ordering::Less };
        for &row in rows {
            let (text, group) = (texts.get(row), groups[row] as usize);
            // Texts that start alike have the same rank, and most of them lose.
            if self.len(group) == 0 || text.cmp(self.entry(group).text()) != losing {
                self.offer(group, |out| out.array(order), |out| Cell::Text(text).encode(out));
            }
        }
    }

    /// The ranks by which the first row that has a value wins, or the last.
    fn ranks_in_order(&self, has_values: &[bool], is_last: bool) -> Vec<u64> {
        let rank = |(number, has_value): (u64, &bool)| match (has_value, is_last) {
            (false, _) => NONE,
            (true, false) => number << 1,
            (true, true) => ((1 << 62) - number) << 1,
        };
        (self.rows..).zip(has_values).map(rank).collect()
    }

    /// Lowers the groups' ranks, and gives the rows that may have become their group's best.
    #[inline(never)]
    fn contenders(&mut self, ranks: &[u64], groups: &[u32], count: usize) -> Vec<usize> {
        memory::grow(&mut self.ranks, count, NONE);
        let (mut rows, best) = (Vec::new(), &mut self.ranks[..]);
        for (row, (&rank, &group)) in ranks.iter().zip(groups).enumerate() {
            memory::prefetch_ahead(best, groups, row);
            let best = &mut best[group as usize];
            if may_beat(rank, *best) && rank != NONE {
                *best = rank | u64::from(are_tied(rank, *best));
                rows.push(row);
            }
        }
        rows.retain(|&row| are_tied(ranks[row], best[groups[row] as usize]));
        rows
    }

    /// Makes an entry the group's, if it is less than the one that the group has.
    #[inline(always)]
    fn offer(&mut self, group: usize, order: impl Fn(&mut Encoder<'_>), cell: impl Fn(&mut Encoder<'_>)) {
        let (start, mut len, mut room) = (self.used, 64, 0);
        while len > room {
            room = len;
            if self.entries.len() < start + 4 + room {
                memory::grow(&mut self.entries, start + 4096 + room, 0);
            }
            let (head, rest) = self.entries[start..].split_at_mut(4);
            let mut out = Encoder::over(rest);
            order(&mut out);
            head.copy_from_slice(&(out.written() as u32).to_le_bytes());
            cell(&mut out);
            len = out.written();
        }
        let (new, [at, old_len]) = (start..start + 4 + len, self.places[group]);
        // An exact rank has shown that already, which spares a read of the old entry.
        let is_exact = self.ranks.get(group).is_none_or(|rank| rank & 1 == 0);
        if is_exact || Entry::of(&self.entries[new.clone()]).beats(self.entry(group)) {
            if new.len() <= old_len as usize {
                self.entries.copy_within(new.clone(), at as usize);
                self.places[group] = [at, new.len() as u32];
            } else {
                (self.places[group], self.used) = ([start as u32, new.len() as u32], new.end);
            }
        }
    }

    #[inline(always)]
    pub(super) fn entry(&self, group: usize) -> Entry<'_> {
        let [at, len] = self.places[group];
        Entry::of(&self.entries[at as usize..][..len as usize])
    }

    /// The bytes that a group's entry takes.
    #[inline(always)]
    pub(super) fn len(&self, group: usize) -> usize {
        self.places[group][1] as usize
    }

    #[inline(always)]
    pub(super) fn write(&self, group: usize, out: &mut Encoder<'_>) {
        let entry = self.entry(group);
        varint::write_bytes(entry.order, out);
        varint::write_bytes(entry.cell, out);
    }

    /// Offers the first group an entry that [`write`](Self::write) has written.
    #[inline(always)]
    pub(super) fn merge(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let entry = Entry { order: varint::read_bytes(input)?, cell: varint::read_bytes(input)? };
        if entry.beats(self.entry(0)) {
            self.entries.clear();
            self.entries.extend_from_slice(&(entry.order.len() as u32).to_le_bytes());
            self.entries.extend_from_slice(entry.order);
            self.entries.extend_from_slice(entry.cell);
            self.places[0] = [0, self.entries.len() as u32];
        }
        Ok(())
    }
}

/// The row in which each of the `new` groups is met first. Groups are numbered in that order.
pub(super) fn first_rows(groups: &[u32], mut new: std::ops::Range<usize>) -> Vec<usize> {
    let mut rows = groups.iter().enumerate();
    std::iter::from_fn(|| new.next().and_then(|new| rows.find(|(_, group)| **group as usize == new)))
        .map(|(row, _)| row)
        .collect()
}
