//! The bytes that a typed row travels as: its cells, one after the other.
//!
//! Each cell marks its own end, so cells are joined like those of CSV. The types of the columns are kept apart.
//!
//! | First byte | Cell |
//! |---|---|
//! | 0 | Null. |
//! | 1 to 8 | A word, in zigzag form, in so many bytes. |
//! | 9 to 11 | Only as all the items of a list: a run of words that are each a `u32`, an `i32` or an `i64`. |
//! | 14 | A nested value: a length in four bytes, then the cells of its items, members, or keys and values. |
//! | 15 | Text, after its length in four bytes. |
//! | from 16 | Text of that length less 16. |
//!
//! Text may stand in a column of any type, and is parsed when the column is written. That is how the aggregates of a
//! group, and the cells of a CSV file, get into a typed row.

use std::ops::Range;

use crate::Cells;
use crate::base::scan::widest;
use crate::value::text::{Span, append, slice};

pub(crate) const NULL: u8 = 0;
const RUN_OF_U32: u8 = 9;
const RUN_OF_I32: u8 = 10;
const RUN_OF_I64: u8 = 11;
const NESTED: u8 = 14;
const LONG: u8 = 15;
const SHORT: u8 = 16;
const LONGEST_SHORT: usize = (u8::MAX - SHORT) as usize;
/// A list of fewer words is not worth a run.
pub(super) const LEAST_RUN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Word(i64),
    Text(&'a [u8]),
    Nested(&'a [u8]),
}

/// A word's cell, of which only so many bytes count.
#[inline(always)]
pub(crate) fn word(word: i64) -> ([u8; 9], usize) {
    let zigzag = ((word << 1) ^ (word >> 63)) as u64;
    let len = 8 - (zigzag | 1).leading_zeros() as usize / 8;
    let mut cell = [len as u8; 9];
    cell[1..].copy_from_slice(&zigzag.to_le_bytes());
    (cell, 1 + len)
}

/// What comes before `len` bytes of text or of a nested value, and how much of that counts.
#[inline(always)]
pub(crate) fn head(len: usize, is_nested: bool) -> ([u8; 5], usize) {
    let [a, b, c, d] = (len as u32).to_le_bytes();
    match is_nested {
        false if len <= LONGEST_SHORT => ([SHORT + len as u8, 0, 0, 0, 0], 1),
        _ => ([if is_nested { NESTED } else { LONG }, a, b, c, d], 5),
    }
}

impl<'a> Cell<'a> {
    /// The cell of a text format, in which an empty one is null.
    #[inline(always)]
    pub(crate) fn of_text(text: &'a [u8]) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text) }
    }

    #[inline(always)]
    pub(crate) fn push(self, out: &mut Vec<u8>) {
        let start = out.len();
        match self {
            Self::Null => out.push(NULL),
            Self::Word(value) => {
                let (cell, len) = word(value);
                out.extend_from_slice(&cell);
                out.truncate(start + len);
            }
            Self::Text(bytes) | Self::Nested(bytes) => {
                let (head, len) = head(bytes.len(), matches!(self, Self::Nested(_)));
                out.extend_from_slice(&head);
                out.truncate(start + len);
                out.extend_from_slice(bytes);
            }
        }
    }

    /// The same as [`push`](Self::push), for a key or a value.
    #[inline(always)]
    pub(crate) fn encode(self, out: &mut crate::Encoder<'_>) {
        match self {
            Self::Null => out.byte(NULL),
            Self::Word(value) => {
                let (cell, len) = word(value);
                out.prefix(cell, len);
            }
            Self::Text(bytes) | Self::Nested(bytes) => {
                let (head, len) = head(bytes.len(), matches!(self, Self::Nested(_)));
                out.prefix(head, len);
                out.raw(bytes);
            }
        }
    }

    /// Takes the first cell off `row`. Those that a row lacks are null.
    #[inline(always)]
    pub(crate) fn take(row: &mut &'a [u8]) -> Self {
        let Some((&tag, rest)) = row.split_first() else { return Self::Null };
        let (len, rest) = match (tag, rest.split_first_chunk()) {
            (SHORT.., _) => (usize::from(tag - SHORT), rest),
            (NESTED | LONG, Some((len, rest))) => (u32::from_le_bytes(*len) as usize, rest),
            _ => (usize::from(tag), rest),
        };
        let (bytes, after) = rest.split_at(len.min(rest.len()));
        *row = after;
        match tag {
            NULL => Self::Null,
            NESTED => Self::Nested(bytes),
            LONG.. => Self::Text(bytes),
            _ => {
                let zigzag = match rest.first_chunk() {
                    Some(eight) => u64::from_le_bytes(*eight) & u64::MAX >> (64 - 8 * len.min(8)),
                    None => bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
                };
                Self::Word((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            }
        }
    }
}

/// Appends a `span` of `bytes` as a cell of text.
#[inline(always)]
pub(crate) fn push_text(bytes: &[u8], span: Span, out: &mut Vec<u8>) {
    let ((head, len), start) = (head((span[1] - span[0]) as usize, false), out.len());
    out.extend_from_slice(&head);
    out.truncate(start + len);
    append(bytes, span, out);
}

/// The cells of a row, or of a nested value.
#[inline(always)]
pub(crate) fn cells(row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    let (words, mut row) = if let Some(run) = Run::of(row) { (run, &[][..]) } else { (Run(RUN_OF_I64, &[]), row) };
    let words = (0..words.len()).map(move |index| Cell::Word(words.get(index)));
    words.chain(std::iter::from_fn(move || (!row.is_empty()).then(|| Cell::take(&mut row))))
}

/// The items of a list that are all words of one width, such as an embedding. They are packed and unpacked in vectors.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a>(u8, &'a [u8]);

impl<'a> Run<'a> {
    #[inline(always)]
    pub(crate) fn of(items: &'a [u8]) -> Option<Self> {
        if let [tag @ RUN_OF_U32..=RUN_OF_I64, words @ ..] = items { Some(Self(*tag, words)) } else { None }
    }

    pub(crate) fn len(self) -> usize {
        self.1.len() / if self.0 == RUN_OF_I64 { 8 } else { 4 }
    }

    #[inline(always)]
    fn get(self, index: usize) -> i64 {
        match self.0 {
            RUN_OF_U32 => u32::from_le_bytes(self.1.as_chunks().0[index]).into(),
            RUN_OF_I32 => i32::from_le_bytes(self.1.as_chunks().0[index]).into(),
            _ => i64::from_le_bytes(self.1.as_chunks().0[index]),
        }
    }

    /// Appends the words at these `places`.
    pub(crate) fn read(self, places: Range<usize>, out: &mut Vec<i64>) {
        let halves = || self.1.as_chunks().0[places.clone()].iter();
        widest(
            #[inline(always)]
            || match self.0 {
                RUN_OF_U32 => out.extend(halves().map(|own| i64::from(u32::from_le_bytes(*own)))),
                RUN_OF_I32 => out.extend(halves().map(|own| i64::from(i32::from_le_bytes(*own)))),
                _ => out.extend(self.1.as_chunks().0[places.clone()].iter().map(|own| i64::from_le_bytes(*own))),
            },
        );
    }
}

/// Appends the items of a list as a [`Run`].
pub(super) fn push_run(words: &[i64], out: &mut Vec<u8>) {
    widest(
        #[inline(always)]
        || {
            let beyond = |least: i64| words.iter().fold(0, |all, word| all | word.wrapping_sub(least) >> 32) != 0;
            out.push(if !beyond(0) {
                RUN_OF_U32
            } else if !beyond(i32::MIN.into()) {
                RUN_OF_I32
            } else {
                RUN_OF_I64
            });
            match out.last() {
                Some(&RUN_OF_I64) => out.extend(words.iter().flat_map(|word| word.to_le_bytes())),
                _ => out.extend(words.iter().flat_map(|&word| (word as u32).to_le_bytes())),
            }
        },
    );
}

/// Takes the first cell off each of some `rows` that lie in `bytes`, and gives those as they are packed. Where a row has
/// none left, that is empty.
#[inline]
pub(crate) fn take_column<'a>(bytes: &'a [u8], rows: &mut [Span]) -> Cells<'a> {
    let take = |[start, end]: &mut Span| {
        let tag = bytes.get(*start as usize).copied().unwrap_or(NULL);
        let next = if matches!(tag, NESTED | LONG) {
            let mut rest = slice(bytes, [*start, *end]);
            Cell::take(&mut rest);
            *end - rest.len() as u32
        } else {
            (*start + 1 + u32::from(tag.min(tag.wrapping_sub(SHORT)))).min(*end)
        };
        [std::mem::replace(start, next), next]
    };
    Cells::within(bytes, rows.iter_mut().map(take).collect())
}

/// The same for cells that are words or null, if all are: their words, and whether each is null unless none is.
pub(super) fn take_words(bytes: &[u8], rows: &mut [Span]) -> Option<(Vec<i64>, Vec<bool>)> {
    let (mut words, mut lengths, mut highest) = (vec![0; rows.len()], vec![0_u8; rows.len()], 0);
    for ((word, len), &[start, end]) in words.iter_mut().zip(&mut lengths).zip(&*rows) {
        let cell: [u8; 9] = match bytes.get(start as usize..).and_then(<[u8]>::first_chunk) {
            Some(cell) => *cell,
            None => std::array::from_fn(|index| bytes.get(start as usize + index).copied().unwrap_or(NULL)),
        };
        *len = if start < end { cell[0] } else { NULL };
        (*word, highest) = (i64::from_le(bytemuck::pod_read_unaligned(&cell[1..])), highest.max(*len));
    }
    if highest > 8 {
        return None;
    }
    widest(
        #[inline(always)]
        || {
            for (word, &len) in words.iter_mut().zip(&lengths) {
                let zigzag = word.cast_unsigned() & !(u64::MAX << (4 * len) << (4 * len));
                *word = (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed();
            }
            rows.iter_mut()
                .zip(&lengths)
                .for_each(|([start, end], &len)| *start = (*start + 1 + u32::from(len)).min(*end));
        },
    );
    Some((words, if lengths.contains(&NULL) { lengths.iter().map(|&len| len == NULL).collect() } else { Vec::new() }))
}

/// The same for cells that are text or null, which it gives as that text.
pub(crate) fn take_texts<'a>(bytes: &'a [u8], rows: &mut [Span]) -> Cells<'a> {
    let mut cells = take_column(bytes, rows);
    for [start, end] in cells.spans.iter_mut().filter(|[start, end]| start < end) {
        *start = (*start + if bytes[*start as usize] == LONG { 5 } else { 1 }).min(*end);
    }
    cells
}

/// One of the cells that [`take_column`] gives.
#[inline(always)]
pub(crate) fn cell_of<'a>(cells: &'a Cells<'_>, row: usize) -> Cell<'a> {
    let [start, end] = cells.spans[row];
    // With the bytes after it in reach, a word is read in one step.
    if start < end { Cell::take(&mut &cells.bytes[start as usize..]) } else { Cell::Null }
}

/// Adds the text that `write` appends as a cell. No text is null.
#[inline]
pub(crate) fn push_written(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(NULL);
    write(out);
    match out.len() - start - 1 {
        0 => {}
        len @ ..=LONGEST_SHORT => out[start] = SHORT + len as u8,
        len => _ = out.splice(start..=start, head(len, false).0),
    }
}

/// Adds the nested value whose cells `write` appends.
pub(crate) fn push_nested<E>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<(), E> {
    let start = out.len();
    out.extend_from_slice(&[0; 5]);
    write(out)?;
    let (head, _) = head(out.len() - start - 5, true);
    out[start..start + 5].copy_from_slice(&head);
    Ok(())
}

/// The records in `bytes`, each of which follows its length in four bytes. That is how rows are kept in bulk.
pub(crate) fn framed(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = bytes.split_first_chunk()?;
        let record;
        (record, bytes) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(record)
    })
}

/// Where each [`framed`] record lies in `bytes`.
pub(crate) fn frames(bytes: &[u8]) -> impl Iterator<Item = Span> {
    framed(bytes).scan(0, |end, record| {
        *end += 4 + record.len() as u32;
        Some([*end - record.len() as u32, *end])
    })
}

/// What comes before `record` where it is [`framed`].
#[inline(always)]
pub(crate) fn frame(record: &[u8]) -> [u8; 4] {
    (record.len() as u32).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_come_back_as_they_were() {
        let long = [b'\n'; 300];
        let words = (0..64).flat_map(|shift| [1_i64 << shift, -1 << shift, i64::MAX >> shift]).map(Cell::Word);
        let texts = [0, 1, LONGEST_SHORT, LONGEST_SHORT + 1].map(|len| Cell::Text(&long[..len]));
        let all: Vec<_> = words.chain(texts).chain([Cell::Null, Cell::Nested(&[]), Cell::Word(-70_000)]).collect();
        let mut row = Vec::new();
        all.iter().for_each(|cell| cell.push(&mut row));
        assert_eq!(cells(&row).collect::<Vec<_>>(), all);
        row.clear();
        push_written(&mut row, |out| out.extend(long));
        assert_eq!(cells(&row).collect::<Vec<_>>(), [Cell::Text(&long)]);
    }
}
