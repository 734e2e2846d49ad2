//! One column of a batch, and a batch of such columns.

use super::packed::{self, Cell};
use super::{Kind, parse, render};
use crate::Cells;
use crate::value::text::Span;

/// The values of a series. That of a null is zero, or empty.
#[derive(Clone)]
pub(crate) enum Stored<'a> {
    Words(Vec<i64>),
    /// Text, or the cells of nested values.
    Bytes(Cells<'a>),
}

/// A column whose type is kept in its schema. The default stands for one that is not read.
#[derive(Clone)]
pub(crate) struct Series<'a> {
    pub(crate) values: Stored<'a>,
    /// Whether each row is null. It is empty if none is.
    pub(crate) nulls: Vec<bool>,
    pub(crate) is_nested: bool,
}

/// Some rows, a column at a time.
#[derive(Default)]
pub(crate) struct ColumnBatch<'a> {
    pub(crate) columns: Vec<Series<'a>>,
    pub(crate) len: usize,
    /// The number of its first row in its input.
    pub(crate) offset: u64,
    /// About the bytes of its longest row.
    pub(crate) longest: usize,
}

impl ColumnBatch<'_> {
    /// Notes that its columns now have `len` rows, which follow those that it had.
    pub(crate) fn advance(&mut self, len: usize) {
        let bytes = |series: &Series<'_>| if let Stored::Bytes(cells) = &series.values { cells.bytes.len() } else { 0 };
        self.longest = self.columns.iter().map(bytes).sum::<usize>() / len.max(1);
        self.offset += std::mem::replace(&mut self.len, len) as u64;
    }
}

impl<'a> From<Cells<'a>> for Series<'a> {
    fn from(cells: Cells<'a>) -> Self {
        Self { values: Stored::Bytes(cells), ..Self::default() }
    }
}

impl Default for Series<'_> {
    fn default() -> Self {
        Self { values: Stored::Words(Vec::new()), nulls: Vec::new(), is_nested: false }
    }
}

impl<'a> Series<'a> {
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

    /// Takes the first cell off each of some packed `rows` that lie in `bytes`. A string stays where it is.
    pub(crate) fn take(kind: &Kind, bytes: &'a [u8], rows: &mut [Span]) -> Result<Self, String> {
        if !kind.is_string() {
            return Self::of_cells(kind, &packed::take_column(bytes, rows));
        }
        let is_null = |&[start, end]: &Span| start == end || bytes[start as usize] == packed::NULL;
        let nulls = if rows.iter().any(is_null) { rows.iter().map(is_null).collect() } else { Vec::new() };
        Ok(Self { nulls, ..packed::take_texts(bytes, rows).into() })
    }

    /// Its values, which are of the type `own`, as those of a type that is [wider](Kind::widened).
    pub(crate) fn widened(self, own: &Kind, wider: &Kind) -> Result<Self, String> {
        if matches!((own, wider), (Kind::Int { .. }, Kind::Int { .. })) {
            return Ok(self);
        }
        let mut result = Ok(());
        let cells = Cells::written(self.len(), |row, out| {
            result =
                std::mem::replace(&mut result, Ok(())).and_then(|()| parse::widened((own, self.cell(row)), wider, out));
        });
        result.and_then(|()| Self::of_cells(wider, &cells))
    }

    /// The values of some `rows`, or of all.
    pub(crate) fn select(&self, rows: Option<&[u32]>) -> Series<'_> {
        fn of<T: Copy>(all: &[T], rows: Option<&[u32]>) -> Vec<T> {
            rows.filter(|_| !all.is_empty())
                .map_or_else(|| all.into(), |rows| rows.iter().map(|&row| all[row as usize]).collect())
        }
        let values = match &self.values {
            Stored::Words(words) => Stored::Words(of(words, rows)),
            Stored::Bytes(cells) => Stored::Bytes(Cells::within(&cells.bytes, of(&cells.spans, rows))),
        };
        Series { values, nulls: of(&self.nulls, rows), is_nested: self.is_nested }
    }

    /// The cells of one that is not of words.
    pub(crate) fn into_cells(self) -> Cells<'a> {
        if let Stored::Bytes(cells) = self.values { cells } else { Cells::default() }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.values {
            Stored::Words(words) => words.len(),
            Stored::Bytes(cells) => cells.len(),
        }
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

    /// The text of its values. That of a null is empty.
    pub(crate) fn text(&self, kind: &Kind) -> Cells<'a> {
        match &self.values {
            Stored::Bytes(cells) if !self.is_nested => cells.clone(),
            _ => Cells::written(self.len(), |row, out| render::text(kind, self.cell(row), out)),
        }
    }

    /// What `convert` makes of each word, and `null` for a null; `None` if it has no words.
    #[inline(always)]
    pub(crate) fn map_words<T: Copy>(&self, null: T, convert: impl Fn(i64) -> T) -> Option<Vec<T>> {
        let Stored::Words(words) = &self.values else { return None };
        let mut values: Vec<_> = words.iter().map(|&word| convert(word)).collect();
        values.iter_mut().zip(&self.nulls).for_each(|(value, &is_null)| *value = if is_null { null } else { *value });
        Some(values)
    }
}
