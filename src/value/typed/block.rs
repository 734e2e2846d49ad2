//! The bytes that a typed result travels as, from the tasks to its file or its reader: blocks of rows, a column at a time.
//!
//! A block has its number of rows and the length of its body, the weight of each row, and the body. The body lists where each column
//! starts and where the last ends, and then has the columns. All those numbers take four bytes.
//!
//! A column starts with a byte of flags. If it is coded, its number of entries and a code of two bytes for each row follow. Then come
//! its rows, or its entries: a byte for each if some are null; and either a base and the words above that, in as few bytes as they all
//! fit, or where each cell starts and where the last ends, and then the bytes of all.

use std::ops::Range;

use super::{Kind, Series, Stored, gather};
use crate::Cells;
use crate::base::scan::widest;

const HAS_NULLS: u8 = 0x10;
const IS_CODED: u8 = 0x20;
/// The other bits of the flags are the bytes of a word.
const WIDTH: u8 = 0x0f;

/// The rows of a column: `entries` as they are, or the entry with each of `codes`. Entries are in the order of their first rows.
pub(crate) struct Indexed<'a> {
    pub(crate) entries: Series<'a>,
    pub(crate) codes: Option<Vec<u32>>,
}

impl<'a> From<Series<'a>> for Indexed<'a> {
    fn from(entries: Series<'a>) -> Self {
        Self { entries, codes: None }
    }
}

/// The codes that are in use in the order of their first rows, and the place of each row's among those. All are below `count`.
pub(crate) fn renumbered(codes: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut places, mut used, mut len) = (vec![0_u32; count], vec![0; codes.len() + 1], 0);
    let place = |&code: &u32| {
        let place = &mut places[code as usize];
        used[len as usize] = code;
        len += u32::from(*place == 0);
        *place = std::hint::select_unpredictable(*place == 0, len, *place);
        *place - 1
    };
    let codes = codes.iter().map(place).collect();
    used.truncate(len as usize);
    (used, codes)
}

impl<'a> Indexed<'a> {
    pub(crate) fn len(&self) -> usize {
        self.codes.as_ref().map_or(self.entries.len(), Vec::len)
    }

    pub(crate) fn into_series(self) -> Series<'a> {
        let Some(codes) = &self.codes else { return self.entries };
        self.entries.gathered(codes)
    }

    /// Some of its `rows`, with only the entries that they have.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Indexed<'_> {
        let Some(codes) = &self.codes else { return self.entries.slice(rows).into() };
        let (used, codes) = renumbered(&codes[rows], self.entries.len());
        Indexed { entries: self.entries.select(Some(&used)), codes: Some(codes) }
    }

    /// The bytes of the cell in each row, unless it has words.
    pub(crate) fn lengths(&self) -> Option<Vec<u32>> {
        let Stored::Bytes(cells) = &self.entries.values else { return None };
        let lengths: Vec<_> = cells.spans.iter().map(|[start, end]| end - start).collect();
        Some(self.codes.as_ref().map(|codes| gather(&lengths, codes)).unwrap_or(lengths))
    }

    fn write(&self, out: &mut Vec<u8>) {
        let (start, Series { values, nulls, .. }) = (out.len(), &self.entries);
        out.push(0);
        if let Some(codes) = &self.codes {
            out[start] |= IS_CODED;
            out.extend((values.len() as u32).to_le_bytes());
            out.extend(codes.iter().flat_map(|&code| (code as u16).to_le_bytes()));
        }
        if nulls.contains(&true) {
            out[start] |= HAS_NULLS;
            out.extend_from_slice(bytemuck::cast_slice(nulls));
        }
        match values {
            Stored::Words(words) => {
                let width = widest(
                    #[inline(always)]
                    || write_words(words, out),
                );
                out[start] |= width;
            }
            Stored::Bytes(cells) => write_cells(cells, out),
        }
    }

    /// Adds some `rows` of a column that has `len`, and lies at `start` in `bytes`. Its cells stay there.
    pub(super) fn read(&mut self, bytes: &'a [u8], start: usize, len: usize, rows: Range<usize>) {
        let (flags, mut at, before) = (bytes[start], start + 1, self.entries.len());
        let mut take = |len: usize| {
            at += len;
            (at - len, &bytes[at - len..at])
        };
        let (mut count, mut used) = (len, None);
        if flags & IS_CODED != 0 {
            count = numbers(take(4).1).sum::<u32>() as usize;
            let mut own: Vec<_> = take(2 * len).1.as_chunks().0[rows.clone()]
                .iter()
                .map(|code| u16::from_le_bytes(*code).into())
                .collect();
            if rows.len() < len {
                let (some, codes) = renumbered(&own, count);
                (used, own) = (Some(some), codes);
            }
            self.codes
                .get_or_insert_with(|| (0..before as u32).collect())
                .extend(own.iter().map(|code| code + before as u32));
        } else if let Some(codes) = &mut self.codes {
            codes.extend(before as u32..(before + rows.len()) as u32);
        }
        let (range, Series { values, nulls, .. }) =
            (if flags & IS_CODED != 0 { 0..count } else { rows }, &mut self.entries);
        if flags & HAS_NULLS != 0 {
            let own = take(count).1;
            nulls.resize(before, false);
            match &used {
                Some(used) => nulls.extend(used.iter().map(|&entry| own[entry as usize] != 0)),
                None => nulls.extend(own[range.clone()].iter().map(|&byte| byte != 0)),
            }
        }
        match values {
            Stored::Words(words) => {
                let (base, width) = (i64::from_le_bytes(take(8).1.as_chunks().0[0]), usize::from(flags & WIDTH));
                let own = &take(width * count).1[width * range.start..width * range.end];
                widest(
                    #[inline(always)]
                    || read_words(own, width, base, words),
                );
            }
            Stored::Bytes(cells) => {
                let (places, first) = (take(4 * count + 4).1.as_chunks().0, take(0).0 as u32);
                let span = |entry: usize| [entry, entry + 1].map(|index| first + u32::from_le_bytes(places[index]));
                cells.bytes = bytes.into();
                match &used {
                    Some(used) => cells.spans.extend(used.iter().map(|&entry| span(entry as usize))),
                    None => cells.spans.extend(range.map(span)),
                }
            }
        }
        if !nulls.is_empty() {
            nulls.resize(values.len(), false);
        }
    }
}

/// The numbers of four bytes that `bytes` has.
pub(super) fn numbers(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|own| u32::from_le_bytes(*own))
}

#[inline(always)]
fn write_words(words: &[i64], out: &mut Vec<u8>) -> u8 {
    #[inline(always)]
    fn narrowed<const WIDTH: usize>(words: &[i64], base: i64, out: &mut Vec<u8>) -> u8 {
        let start = out.len();
        out.resize(start + WIDTH * words.len(), 0);
        for (bytes, word) in out[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(words) {
            bytes.copy_from_slice(&word.wrapping_sub(base).to_le_bytes()[..WIDTH]);
        }
        WIDTH as u8
    }
    let (base, most) =
        words.iter().fold((i64::MAX, i64::MIN), |(least, most), &word| (least.min(word), most.max(word)));
    out.extend(base.to_le_bytes());
    match most.wrapping_sub(base).cast_unsigned() {
        ..=0xff => narrowed::<1>(words, base, out),
        0x100..=0xffff => narrowed::<2>(words, base, out),
        0x1_0000..=0xffff_ffff => narrowed::<4>(words, base, out),
        _ => narrowed::<8>(words, base, out),
    }
}

#[inline(always)]
fn read_words(bytes: &[u8], width: usize, base: i64, out: &mut Vec<i64>) {
    let start = out.len();
    out.resize(start + bytes.len() / width, 0);
    let out = out[start..].iter_mut();
    match width {
        1 => out.zip(bytes).for_each(|(word, &own)| *word = base.wrapping_add(own.into())),
        2 => out
            .zip(bytes.as_chunks().0)
            .for_each(|(word, own)| *word = base.wrapping_add(u16::from_le_bytes(*own).into())),
        4 => out
            .zip(bytes.as_chunks().0)
            .for_each(|(word, own)| *word = base.wrapping_add(u32::from_le_bytes(*own).into())),
        _ => out.zip(bytes.as_chunks().0).for_each(|(word, own)| *word = base.wrapping_add(i64::from_le_bytes(*own))),
    }
}

fn write_cells(cells: &Cells<'_>, out: &mut Vec<u8>) {
    let mut len = 0;
    out.extend([0; 4]);
    out.extend(cells.spans.iter().flat_map(|[start, end]| {
        len += end - start;
        len.to_le_bytes()
    }));
    cells.append_to(len as usize, out);
}

/// Makes `out` the block of so many `rows` of `columns`, each of which comes with its type.
///
/// A row's weight is about its bytes in memory. It does not depend on which other rows share its block, nor on whether they are coded.
pub(crate) fn write_block<'a, E>(
    columns: impl ExactSizeIterator<Item = Result<(Indexed<'a>, &'a Kind), E>>,
    rows: usize,
    out: &mut Vec<u8>,
) -> Result<(), E> {
    let (body, mut weights, mut fixed) = (8 + 4 * rows, vec![0_u32; rows], 0);
    let mut starts = vec![4 * columns.len() as u32 + 4];
    out.clear();
    out.resize(body + starts[0] as usize, 0);
    for column in columns {
        let (column, kind) = column?;
        let is_narrow =
            matches!(kind, Kind::Bool | Kind::Date | Kind::Int { bits: ..=32, .. } | Kind::Float { bits: ..=32 });
        fixed += if is_narrow || !kind.is_word() { 4 } else { 8 };
        weights
            .iter_mut()
            .zip(column.lengths().unwrap_or_default())
            .for_each(|(weight, len)| *weight = weight.saturating_add(len));
        column.write(out);
        starts.push((out.len() - body) as u32);
    }
    let head = [rows as u32, (out.len() - body) as u32]
        .into_iter()
        .chain(weights.into_iter().map(|own| own.saturating_add(fixed)));
    out.as_chunks_mut().0.iter_mut().zip(head.chain(starts)).for_each(|(bytes, number)| *bytes = number.to_le_bytes());
    Ok(())
}
