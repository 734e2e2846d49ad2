//! Packs the rows of a batch a column at a time. Each row first gets room for the longest that its cells can be.

use super::{Series, Stored, packed};
use crate::Cells;
use crate::text::Span;

/// Text up to this long is copied as if it were this long.
const COPY: usize = 32;

/// Packs `rows` rows of `columns` into `data`, and gives where each lies. A line feed follows each.
pub(crate) fn pack_series(columns: &[&Series], rows: usize, data: &mut Vec<u8>) -> Vec<Span> {
    let texts =
        columns.iter().filter_map(|own| if let Stored::Bytes(cells) = &own.values { Some(cells) } else { None });
    let mut packing = Packing::new(rows, columns.len(), texts, data);
    for column in columns {
        match (&column.values, &column.nulls[..]) {
            (Stored::Words(words), []) => packing.add_words(words, |_| false),
            (Stored::Words(words), nulls) => packing.add_words(words, |row| nulls[row]),
            (Stored::Bytes(cells), []) => packing.add_bytes(cells, column.is_nested, |_, _| false),
            (Stored::Bytes(cells), nulls) => packing.add_bytes(cells, column.is_nested, |row, _| nulls[row]),
        }
    }
    packing.finish()
}

/// The same for columns of text, in which an empty cell is null.
pub(crate) fn pack_texts(columns: &[Cells<'_>], rows: usize, data: &mut Vec<u8>) -> Vec<Span> {
    let mut packing = Packing::new(rows, columns.len(), columns.iter(), data);
    columns.iter().for_each(|cells| packing.add_bytes(cells, false, |_, len| len == 0));
    packing.finish()
}

struct Packing<'d> {
    data: &'d mut [u8],
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl<'d> Packing<'d> {
    fn new<'c>(rows: usize, width: usize, texts: impl Iterator<Item = &'c Cells<'c>>, data: &'d mut Vec<u8>) -> Self {
        let (mut places, mut len) = (vec![(9 * width + COPY) as u32; rows], 0);
        for cells in texts {
            places.iter_mut().zip(&cells.spans).for_each(|(room, [start, end])| *room += end - start);
        }
        places.iter_mut().for_each(|place| len += std::mem::replace(place, len));
        crate::memory::grow(data, len as usize, 0);
        Self { data, starts: places.clone(), ends: places }
    }

    #[inline(always)]
    fn add_words(&mut self, words: &[i64], is_null: impl Fn(usize) -> bool) {
        for (row, (at, &word)) in self.ends.iter_mut().zip(words).enumerate() {
            let ([tag, bytes @ ..], len) = if is_null(row) { ([packed::NULL; 9], 1) } else { packed::word(word) };
            let room = &mut self.data[*at as usize..*at as usize + 9];
            room[0] = tag;
            room[1..].copy_from_slice(&bytes);
            *at += len as u32;
        }
    }

    /// `is_null` is given a row, and the length of its cell.
    #[inline(always)]
    fn add_bytes(&mut self, cells: &Cells<'_>, is_nested: bool, is_null: impl Fn(usize, usize) -> bool) {
        let from = &*cells.bytes;
        for (row, (end, &[start, stop])) in self.ends.iter_mut().zip(&cells.spans).enumerate() {
            let (at, start, len) = (*end as usize, start as usize, (stop - start) as usize);
            if let (..=COPY, false, Some(short)) = (len, is_nested, from.get(start..start + COPY)) {
                let room = &mut self.data[at..at + 1 + COPY];
                room[0] = if is_null(row, len) { packed::NULL } else { packed::head(len, false).0[0] };
                room[1..].copy_from_slice(short);
                *end += 1 + len as u32;
                continue;
            }
            let (head, head_len) =
                if is_null(row, len) { ([packed::NULL; 5], 1) } else { packed::head(len, is_nested) };
            self.data[at..at + 5].copy_from_slice(&head);
            self.data[at + head_len..][..len].copy_from_slice(&from[start..start + len]);
            *end += (head_len + len) as u32;
        }
    }

    fn finish(self) -> Vec<Span> {
        self.ends.iter().for_each(|&end| self.data[end as usize] = b'\n');
        self.starts.into_iter().zip(self.ends).map(Into::into).collect()
    }
}
