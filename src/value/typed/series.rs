//! One column of a batch.

use super::packed::{self, Cell};
use super::{Kind, Packable, pack, parse, render};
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
#[derive(Clone, Default)]
pub(crate) struct Series<'a> {
    pub(crate) values: Stored<'a>,
    /// Whether each row is null. It is empty if none is.
    pub(crate) nulls: Vec<bool>,
    pub(crate) is_nested: bool,
}

/// The items at these `places`.
#[inline]
pub(crate) fn gather<T: Copy>(items: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&place| items[place as usize]).collect()
}

/// The `values`, with `blank` between them wherever `nulls` says so. That may be empty.
pub(crate) fn spread<T: Copy>(mut values: Vec<T>, nulls: &[bool], blank: T) -> Vec<T> {
    if nulls.is_empty() {
        return values;
    }
    let mut next = 0;
    values.push(blank);
    let value = |&is_null: &bool| {
        let value = std::hint::select_unpredictable(is_null, blank, values[next]);
        next += usize::from(!is_null);
        value
    };
    nulls.iter().map(value).collect()
}

impl Default for Stored<'_> {
    fn default() -> Self {
        Self::Words(Vec::new())
    }
}

impl<'a> Stored<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Bytes(cells) => cells.len(),
        }
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        let spans = if let Self::Bytes(cells) = self { &cells.spans[..] } else { &[] };
        spans.iter().map(|[start, end]| (end - start) as usize)
    }

    /// The bytes of its values, unless they are words.
    pub(crate) fn bytes(&self) -> usize {
        self.lengths().sum()
    }

    /// The same for the longest of them.
    pub(crate) fn longest(&self) -> usize {
        self.lengths().max().unwrap_or(0)
    }

    /// The values of some `rows`, or of all.
    pub(crate) fn select(&self, rows: Option<&[u32]>) -> Stored<'_> {
        match self {
            Self::Words(words) => Stored::Words(selected(words, rows)),
            Self::Bytes(cells) => Stored::Bytes(Cells::within(&cells.bytes, selected(&cells.spans, rows))),
        }
    }

    /// The same values, with a copy of just their bytes.
    pub(crate) fn into_owned(self) -> Stored<'static> {
        match self {
            Self::Words(words) => Stored::Words(words),
            Self::Bytes(cells) => Stored::Bytes(cells.compacted()),
        }
    }

    /// Adds the value of a null.
    pub(super) fn push_blank(&mut self) {
        match self {
            Self::Words(words) => {
                words.reserve_exact(1);
                words.push(0);
            }
            Self::Bytes(cells) => cells.spans.push([Cells::MARGIN as u32; 2]),
        }
    }

    /// Adds `more` values of the same form, which have bytes of their own.
    pub(crate) fn append(&mut self, more: Self) {
        match (self, more) {
            (own, more) if own.len() == 0 => *own = more,
            (Self::Words(words), Self::Words(more)) => words.extend(more),
            (Self::Bytes(cells), Self::Bytes(more)) => {
                let shift = cells.bytes.len() as u32;
                cells.bytes.to_mut().extend_from_slice(&more.bytes);
                cells.spans.extend(more.spans.iter().map(|span| span.map(|place| place + shift)));
            }
            _ => unreachable!("the values of one type have one form"),
        }
    }

    /// Takes off the values from `at` on.
    pub(crate) fn split_off(&mut self, at: usize) -> Stored<'static> {
        match self {
            Self::Words(words) => Stored::Words(words.split_off(at)),
            Self::Bytes(Cells { bytes, spans }) => {
                Stored::Bytes(Cells::within(bytes, spans.split_off(at))).into_owned()
            }
        }
    }
}

fn selected<T: Copy>(all: &[T], rows: Option<&[u32]>) -> Vec<T> {
    rows.filter(|_| !all.is_empty()).map_or_else(|| all.into(), |rows| gather(all, rows))
}

impl<'a> From<Stored<'a>> for Series<'a> {
    fn from(values: Stored<'a>) -> Self {
        Self { values, ..Self::default() }
    }
}

impl<'a> From<Cells<'a>> for Series<'a> {
    fn from(cells: Cells<'a>) -> Self {
        Self { values: Stored::Bytes(cells), ..Self::default() }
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

    /// The series that has `values` in the rows that are not among the `nulls`, which may be empty.
    pub(crate) fn spread(values: Stored<'a>, nulls: Vec<bool>) -> Self {
        let values = match values {
            Stored::Words(words) => Stored::Words(spread(words, &nulls, 0)),
            Stored::Bytes(Cells { bytes, spans }) => {
                Stored::Bytes(Cells { bytes, spans: spread(spans, &nulls, [Cells::MARGIN as u32; 2]) })
            }
        };
        Self { values, nulls, is_nested: false }
    }

    /// So many `rows` of structs that have these `members`.
    pub(crate) fn of_structs(members: &[Series<'_>], rows: usize, nulls: Vec<bool>) -> Self {
        let mut cells = pack(&members.iter().map(Packable::Series).collect::<Vec<_>>(), rows);
        cells.spans.iter_mut().zip(&nulls).filter(|(_, is_null)| **is_null).for_each(|(span, _)| span[1] = span[0]);
        Self { values: Stored::Bytes(cells), nulls, is_nested: true }
    }

    /// Lists or maps. Each has the rows of `members` from its own place in `offsets` up to the next.
    pub(crate) fn of_lists(members: &[Series<'_>], offsets: &[usize], nulls: Vec<bool>) -> Self {
        let room = members.iter().map(|member| member.values.bytes() + 8 * member.len()).sum();
        let cells = Cells::written_in(room, offsets.len() - 1, |row, out| {
            let items = offsets[row]..offsets[row + 1];
            match members {
                _ if nulls.get(row) == Some(&true) => {}
                [Series { values: Stored::Words(words), nulls, .. }]
                    if items.len() >= packed::LEAST_RUN
                        && !nulls.get(items.clone()).is_some_and(|own| own.contains(&true)) =>
                {
                    packed::push_run(&words[items], out);
                }
                _ => items.for_each(|item| members.iter().for_each(|member| member.cell(item).push(out))),
            }
        });
        Self { values: Stored::Bytes(cells), nulls, is_nested: true }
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

    /// The values that `texts` spell as a `kind`. An empty one is null.
    pub(crate) fn parse(kind: &Kind, texts: &'a Cells<'_>) -> Result<Self, String> {
        let is_null = |[start, end]: &Span| start == end;
        let values = match parse::plain_words(kind, texts) {
            Some(words) => Stored::Words(words),
            None if kind.is_string() => Stored::Bytes(Cells::within(&texts.bytes, texts.spans.clone())),
            None => return Self::unpack(kind, texts.len(), |row| Cell::of_text(texts.get(row))),
        };
        let has_nulls = texts.spans.iter().fold(false, |any, span| any | is_null(span));
        Ok(Self {
            nulls: if has_nulls { texts.spans.iter().map(is_null).collect() } else { Vec::new() },
            ..values.into()
        })
    }

    /// Takes the first cell off each of some packed `rows` that lie in `bytes`. A string stays where it is.
    pub(crate) fn take(kind: &Kind, bytes: &'a [u8], rows: &mut [Span]) -> Result<Self, String> {
        if let Some((words, nulls)) = kind.is_word().then(|| packed::take_words(bytes, rows)).flatten() {
            return Ok(Self { nulls, ..Stored::Words(words).into() });
        } else if !kind.is_string() {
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
        Series { values: self.values.select(rows), nulls: selected(&self.nulls, rows), is_nested: self.is_nested }
    }

    /// The same for a range of rows.
    pub(crate) fn slice(&self, rows: std::ops::Range<usize>) -> Series<'_> {
        let values = match &self.values {
            Stored::Words(words) => Stored::Words(words[rows.clone()].into()),
            Stored::Bytes(cells) => Stored::Bytes(Cells::within(&cells.bytes, cells.spans[rows.clone()].into())),
        };
        Series { values, nulls: self.nulls.get(rows).unwrap_or_default().into(), is_nested: self.is_nested }
    }

    /// The values of `rows`, in place of its own.
    pub(crate) fn gathered(self, rows: &[u32]) -> Self {
        let values = match self.values {
            Stored::Words(words) => Stored::Words(gather(&words, rows)),
            Stored::Bytes(Cells { bytes, spans }) => Stored::Bytes(Cells { bytes, spans: gather(&spans, rows) }),
        };
        Self { values, nulls: selected(&self.nulls, Some(rows)), is_nested: self.is_nested }
    }

    pub(crate) fn into_owned(self) -> Series<'static> {
        Series { values: self.values.into_owned(), nulls: self.nulls, is_nested: self.is_nested }
    }

    /// The cells of one that is not of words.
    pub(crate) fn into_cells(self) -> Cells<'a> {
        if let Stored::Bytes(cells) = self.values { cells } else { Cells::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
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
            _ => self.rendered(kind),
        }
    }

    /// The same, written anew.
    pub(crate) fn rendered(&self, kind: &Kind) -> Cells<'static> {
        match &self.values {
            Stored::Words(words) => render::words(kind, words, &self.nulls),
            Stored::Bytes(_) => Cells::written(self.len(), |row, out| render::text(kind, self.cell(row), out)),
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
