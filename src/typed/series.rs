//! One column of a batch of typed rows.

use std::borrow::Cow;

use super::packed::{self, Cell};
use super::{Kind, parse, render};
use crate::Cells;
use crate::text::RowSpan;

/// The values of a series. That of a null is zero, or empty.
#[derive(Clone)]
pub(crate) enum Stored {
    Words(Vec<i64>),
    /// Text, or the cells of nested values. They have been [written](Cells::written), and so have a margin.
    Bytes(Cells<'static>),
}

/// A column whose type is kept in its schema. The default stands for one that is not read.
#[derive(Clone)]
pub(crate) struct Series {
    pub(crate) values: Stored,
    /// Whether each row is null. It is empty if none is.
    pub(crate) nulls: Vec<bool>,
    pub(crate) is_nested: bool,
}

impl Default for Series {
    fn default() -> Self {
        Self { values: Stored::Words(Vec::new()), nulls: Vec::new(), is_nested: false }
    }
}

impl Series {
    /// The series of the cells that `next` gives for each of `rows`. Text is parsed as `kind`.
    #[inline]
    pub(crate) fn unpack<'c>(
        kind: &Kind,
        rows: usize,
        mut next: impl FnMut(usize) -> Cell<'c>,
    ) -> Result<Self, String> {
        let (mut nulls, mut failure) = (Vec::new(), None);
        let mut set_null = |row: usize| {
            nulls.resize(rows, false);
            nulls[row] = true;
        };
        let misfit = || format!("a value is not of the type {kind}");
        let values = if kind.is_word() {
            let mut words = vec![0; rows];
            for (row, word) in words.iter_mut().enumerate() {
                match next(row) {
                    Cell::Word(own) => *word = own,
                    Cell::Null => set_null(row),
                    Cell::Text(text) => *word = parse::word(kind, text).ok_or_else(|| parse::misfit(kind, text))?,
                    Cell::Nested(_) => return Err(misfit()),
                }
            }
            Stored::Words(words)
        } else {
            let (is_string, mut parsed) = (kind.is_string(), Vec::new());
            Stored::Bytes(Cells::written(rows, |row, out| match next(row) {
                Cell::Text(text) if is_string => out.extend_from_slice(text),
                Cell::Null => set_null(row),
                Cell::Nested(cells) if kind.is_nested() => out.extend_from_slice(cells),
                Cell::Text(text) => {
                    parsed.clear();
                    match parse::text(kind, text, &mut parsed).map(|()| Cell::take(&mut &parsed[..])) {
                        Ok(Cell::Text(bytes) | Cell::Nested(bytes)) => out.extend_from_slice(bytes),
                        Ok(_) => set_null(row),
                        Err(why) => _ = failure.get_or_insert(why),
                    }
                }
                _ => _ = failure.get_or_insert_with(misfit),
            }))
        };
        failure.map_or(Ok(Self { values, nulls, is_nested: kind.is_nested() }), Err)
    }

    /// The series of the cells that [`take_column`](packed::take_column) gives.
    pub(crate) fn of_cells(kind: &Kind, cells: &Cells<'_>) -> Result<Self, String> {
        Self::unpack(
            kind,
            cells.len(),
            #[inline(always)]
            |row| packed::cell_of(cells, row),
        )
    }

    /// The series of some text, in which an empty cell is null.
    pub(crate) fn of_texts(cells: &Cells<'_>) -> Self {
        let values = Stored::Bytes(Cells::written(cells.len(), |row, out| out.extend_from_slice(cells.get(row))));
        Self { values, nulls: cells.iter().map(<[u8]>::is_empty).collect(), is_nested: false }
    }

    /// The values of `rows`.
    pub(crate) fn select(&self, rows: &[RowSpan]) -> Cow<'_, Self> {
        fn of<T: Copy>(all: &[T], rows: &[RowSpan]) -> Vec<T> {
            rows.iter().map_while(|row| all.get(row.first as usize).copied()).collect()
        }
        let values = match &self.values {
            Stored::Words(words) if words.len() == rows.len() => return Cow::Borrowed(self),
            Stored::Bytes(cells) if cells.len() == rows.len() => return Cow::Borrowed(self),
            Stored::Words(words) => Stored::Words(of(words, rows)),
            Stored::Bytes(cells) => Stored::Bytes(Cells { bytes: cells.bytes.clone(), spans: of(&cells.spans, rows) }),
        };
        Cow::Owned(Self { values, nulls: of(&self.nulls, rows), ..*self })
    }

    #[inline(always)]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|&is_null| is_null)
    }

    #[inline(always)]
    pub(crate) fn cell(&self, row: usize) -> Cell<'_> {
        match &self.values {
            _ if self.is_null(row) => Cell::Null,
            Stored::Words(words) => words.get(row).map_or(Cell::Null, |&word| Cell::Word(word)),
            Stored::Bytes(cells) if self.is_nested => Cell::Nested(cells.get(row)),
            Stored::Bytes(cells) => Cell::Text(cells.get(row)),
        }
    }

    /// The text of a row's value. That of a null is empty.
    pub(crate) fn value(&self, kind: &Kind, row: usize) -> Cow<'_, [u8]> {
        if let Cell::Text(text) = self.cell(row) {
            return text.into();
        }
        let mut text = Vec::new();
        render::text(kind, self.cell(row), &mut text);
        text.into()
    }

    /// The text of the values of `rows`.
    pub(crate) fn text(&self, kind: &Kind, rows: &[RowSpan]) -> Cells<'_> {
        match &self.values {
            Stored::Bytes(cells) if !self.is_nested => {
                Cells::within(&cells.bytes, rows.iter().map(|row| cells.spans[row.first as usize]).collect())
            }
            _ => Cells::written(rows.len(), |row, out| render::text(kind, self.cell(rows[row].first as usize), out)),
        }
    }

    /// What `convert` makes of the word of each of `rows`, and `null` for a null; `None` if it has no words.
    #[inline(always)]
    pub(crate) fn map_words<T: Copy>(&self, rows: &[RowSpan], null: T, convert: impl Fn(i64) -> T) -> Option<Vec<T>> {
        let Stored::Words(words) = &self.values else { return None };
        if self.nulls.is_empty() && rows.len() == words.len() {
            return Some(words.iter().map(|&word| convert(word)).collect());
        }
        if self.nulls.is_empty() && !words.is_empty() {
            return Some(rows.iter().map(|row| convert(words[row.first as usize])).collect());
        }
        let value = |row: usize| words.get(row).filter(|_| !self.is_null(row)).map_or(null, |&word| convert(word));
        Some(rows.iter().map(|row| row.first as usize).map(value).collect())
    }
}
