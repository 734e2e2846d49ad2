//! Packs the rows of a batch a column at a time. Each row first gets room for the longest that its cells can be.

use std::borrow::Cow;

use super::{Series, Stored, packed};
use crate::Cells;

/// Text up to this long is copied as if it were this long.
const COPY: usize = 32;

/// A column to be packed.
pub(crate) enum Packable<'p, 'a> {
    Series(&'p Series<'a>),
    /// An empty cell is null.
    Texts(Cow<'p, Cells<'a>>),
    /// Cells that are packed already.
    Packed(Cow<'p, Cells<'a>>),
}

/// Packs so many `rows` of `columns`.
pub(crate) fn pack(columns: &[Packable<'_, '_>], rows: usize) -> Cells<'static> {
    let texts = columns.iter().filter_map(|column| match column {
        Packable::Series(Series { values: Stored::Bytes(cells), .. }) => Some(cells),
        Packable::Series(_) => None,
        Packable::Texts(cells) | Packable::Packed(cells) => Some(&**cells),
    });
    let mut packing = Packing::new(rows, columns.len(), texts);
    for column in columns {
        match column {
            Packable::Series(series) => match (&series.values, &series.nulls[..]) {
                (Stored::Words(words), []) => packing.add_words(words, |_| false),
                (Stored::Words(words), nulls) => packing.add_words(words, |row| nulls[row]),
                (Stored::Bytes(cells), []) => packing.add_bytes(cells, series.is_nested, |_, _| false),
                (Stored::Bytes(cells), nulls) => packing.add_bytes(cells, series.is_nested, |row, _| nulls[row]),
            },
            Packable::Texts(cells) => packing.add_bytes(cells, false, |_, len| len == 0),
            Packable::Packed(cells) => packing.add_packed(cells),
        }
    }
    let spans = packing.starts.into_iter().zip(packing.ends).map(Into::into).collect();
    Cells { bytes: packing.data.into(), spans }
}

struct Packing {
    data: Vec<u8>,
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Packing {
    fn new<'c>(rows: usize, width: usize, texts: impl Iterator<Item = &'c Cells<'c>>) -> Self {
        let (mut places, mut len) = (vec![(9 * width + COPY) as u32; rows], 0);
        for cells in texts {
            places.iter_mut().zip(&cells.spans).for_each(|(room, [start, end])| *room += end - start);
        }
        places.iter_mut().for_each(|place| len += std::mem::replace(place, len));
        Self { data: vec![0; len as usize], starts: places.clone(), ends: places }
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

    fn add_packed(&mut self, cells: &Cells<'_>) {
        for (end, cell) in self.ends.iter_mut().zip(cells.iter()) {
            self.data[*end as usize..][..cell.len()].copy_from_slice(cell);
            *end += cell.len() as u32;
        }
    }
}
