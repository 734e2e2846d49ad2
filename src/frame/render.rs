//! Writes the rows of a frame in a [`RowFormat`]. Each column is prepared by itself, and each row is then only copied together.

use std::borrow::Cow;

use super::column::{ColumnId, Form, Node};
use super::members::{UNEXPECTED, with_unique_names};
use super::row::{Extent, Piece, RowFormat, Target};
use super::{Carried, Frame};
use crate::format::text::{RowWriter, write_in_quotes};
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{Field, Kind, Packable, Series, pack};
use crate::{Cells, Encode, Encoder, Format, Quotes, Result};

type Column<'f, 'a> = Cow<'f, Cells<'a>>;

/// The rows of a frame, ready to be copied.
pub(crate) enum Rendered<'f, 'a> {
    Whole(Column<'f, 'a>),
    /// Each column with whether a separator goes before it.
    Delimited {
        columns: Vec<(bool, Column<'f, 'a>)>,
        separator: u8,
        /// Whether a row of empty cells starts with `""`. Without that it would be read back as no row.
        marks_blank_rows: bool,
        is_line: bool,
    },
    /// Each column with what comes before its value, unless it has whole members; and what ends a row.
    Json(Vec<(&'f [u8], Column<'f, 'a>)>, &'static [u8]),
}

impl<'a> Frame<'a> {
    /// The cells of a column that is [written](Form::Written).
    pub(crate) fn rendered(&self, column: ColumnId) -> Result<Rendered<'_, 'a>> {
        match &self.columns[column].node {
            Node::Row(format) if !self.stores(column) => self.render(format),
            _ => Ok(Rendered::Whole(Cow::Borrowed(&self.cells(column).values))),
        }
    }

    /// Fails if a value of a column of the result does not fit the type or the spelling that it has there.
    pub(crate) fn check_written(&self, column: ColumnId) -> Result<()> {
        let faults = match self.columns[column].node {
            Node::Cast { .. } | Node::Replaced(_) | Node::Either => {
                self.series_of(column).map_or(&[][..], |series| &series.faults)
            }
            Node::Respelt { .. } if !self.stores(column) => &self.cells(column).faults,
            _ => &[],
        };
        faults.first().map_or(Ok(()), |&fault| Err(self.explain(fault)))
    }

    pub(super) fn render<'f>(&'f self, format: &'f RowFormat) -> Result<Rendered<'f, 'a>> {
        let mut pieces = Vec::new();
        self.flatten(format, &mut pieces);
        for piece in &pieces {
            let Piece::Cell(column, _) = **piece else { continue };
            self.check_written(column)?;
            if matches!(format.target, Target::Json) && self.columns[column].form == Form::Typed {
                self.spelt_as_json(column).faults.first().map_or(Ok(()), |&fault| Err(self.explain(fault)))?;
            }
        }
        Ok(match &format.target {
            Target::Delimited { dialect, keeps_quotes } => Rendered::Delimited {
                columns: self.delimited(&pieces, dialect, *keeps_quotes),
                separator: dialect.separator(),
                marks_blank_rows: format.extent == Extent::Line && dialect.marks_blank_rows(),
                is_line: format.extent == Extent::Line,
            },
            Target::Json => self.json_rows(&pieces, format.extent)?,
            &Target::Packed { is_result } => Rendered::Whole(Cow::Owned(self.packed_rows(&pieces, is_result))),
        })
    }

    /// Adds the pieces of `format`, with its own pieces in place of a fragment that has not been written yet.
    fn flatten<'f>(&'f self, format: &'f RowFormat, pieces: &mut Vec<&'f Piece>) {
        for piece in &format.pieces {
            match piece {
                Piece::Fragment(column, _)
                    if let Node::Row(inner) = &self.columns[*column].node
                        && !self.stores(*column) =>
                {
                    self.flatten(inner, pieces);
                }
                _ => pieces.push(piece),
            }
        }
    }

    /// A fragment, with `blank` in the rows that lack it.
    fn fragment(&self, column: ColumnId, blank: &[u8]) -> Column<'_, 'a> {
        let cells = &self.cells(column).values;
        if blank.is_empty() || !cells.iter().any(<[u8]>::is_empty) {
            return Cow::Borrowed(cells);
        }
        let filled = |row: usize| if cells.get(row).is_empty() { blank } else { cells.get(row) };
        Cow::Owned(Cells::written(cells.len(), |row, out| out.extend_from_slice(filled(row))))
    }

    fn delimited(&self, pieces: &[&Piece], dialect: &RowWriter, keeps_quotes: bool) -> Vec<(bool, Column<'_, 'a>)> {
        // The fields of a file in the same dialect are copied as they stand, and neighbours in one go.
        let text = self.text_rows().filter(|(batch, _)| {
            batch.schema().syntax.is_some_and(|syntax| {
                let is_alike = !syntax.padded && matches!(syntax.quotes, Quotes::Doubled | Quotes::None);
                syntax.separator == dialect.separator() && (batch.is_plain() || (keeps_quotes && is_alike))
            })
        });
        let narrowest = text.map_or(0, |(batch, _)| batch.narrowest());
        let copied = |piece: &Piece| match *piece {
            Piece::Cell(column, _) if text.is_some() && self.reads(column) => self.columns.field_of(column),
            _ => None,
        };
        let are_adjacent = |one: &&Piece, two: &&Piece| {
            copied(one).zip(copied(two)).is_some_and(|(one, two)| one + 1 == two && two < narrowest)
        };
        let mut columns = Vec::new();
        for run in pieces.chunk_by(are_adjacent) {
            let cells = match (run[0], text.zip(copied(run[0]))) {
                (_, Some(((batch, rows), first))) => {
                    let mut cells = batch.fields(rows, first);
                    if run.len() > 1 {
                        let last = batch.fields(rows, first + run.len() - 1);
                        cells.spans.iter_mut().zip(last.spans).for_each(|(span, [_, end])| span[1] = end);
                    } else if dialect.format() == Format::Csv && cells.iter().any(|cell| cell.starts_with(b" ")) {
                        // A space after every comma would be taken for padding.
                        cells = Cells::written(cells.len(), |row, out| match cells.get(row) {
                            cell @ [b' ', ..] => write_in_quotes(cell, out),
                            cell => out.extend_from_slice(cell),
                        });
                    }
                    Cow::Owned(cells)
                }
                (&Piece::Cell(column, _), _) => self.escaped(column, dialect),
                (Piece::Fragment(column, blank), _) => self.fragment(*column, blank),
                (&Piece::Cells { column, is_tail }, _) => {
                    let lists = &self.cells(column).values;
                    Cow::Owned(Cells::written(self.len(), |row, out| {
                        for (index, cell) in packed::cells(lists.get(row)).enumerate() {
                            out.extend((index > 0 || is_tail).then_some(dialect.separator()));
                            dialect.write(if let Cell::Text(text) = cell { text } else { &[] }, out);
                        }
                    }))
                }
            };
            columns.push((!columns.is_empty() && !matches!(run[0], Piece::Cells { is_tail: true, .. }), cells));
        }
        columns
    }

    /// The values of a column, with quotes round those that need them.
    fn escaped(&self, column: ColumnId, dialect: &RowWriter) -> Column<'_, 'a> {
        let own = &self.columns[column];
        let cells = if own.form == Form::Json {
            Cow::Owned(self.unquoted(column))
        } else if own.form == Form::Text {
            Cow::Borrowed(&self.cells(column).values)
        } else {
            Cow::Borrowed(&self.text(column).values)
        };
        let is_typed_number = own.kind().is_some_and(|kind| kind.is_number());
        let gains_comma = if is_typed_number {
            own.conventions.decimal_mark == Some(b',')
        } else {
            own.is_inferred() && own.profile.prints_comma && matches!(own.node, Node::Either | Node::Made)
        };
        if gains_comma {
            let with_comma =
                |cell: &[u8]| cell.iter().map(|&byte| if byte == b'.' { b',' } else { byte }).collect::<Vec<_>>();
            return Cow::Owned(Cells::written(cells.len(), |row, out| dialect.write(&with_comma(cells.get(row)), out)));
        }
        let is_number =
            (own.form == Form::Number && !own.profile.prints_comma) || own.kind().is_some_and(|kind| kind.is_word());
        // A line that is taken whole stays as it is among other lines.
        let is_line = own.form == Form::Written && dialect.format() == Format::Lines;
        if is_line || (is_number && matches!(dialect.separator(), b',' | b';' | b'\t' | b'|')) {
            return cells;
        }
        // That is how DuckDB, Polars and PostgreSQL tell the empty string from null.
        let carried = (own.form != Form::Text && dialect.format() == Format::Csv).then(|| self.carried(column));
        let is_empty_string =
            |row: usize| cells.get(row).is_empty() && carried.as_ref().is_some_and(|own| own.cell(row) != Cell::Null);
        if dialect.are_plain(&cells) && !(carried.is_some() && (0..cells.len()).any(is_empty_string)) {
            return cells;
        }
        Cow::Owned(Cells::written_in(2 * cells.size(), cells.len(), |row, out| match cells.get(row) {
            cell if is_empty_string(row) || dialect.needs_quotes(cell) => write_in_quotes(cell, out),
            _ => cells.copy(row, out),
        }))
    }

    fn json_rows<'f>(&'f self, pieces: &[&'f Piece], extent: Extent) -> Result<Rendered<'f, 'a>> {
        let column = |piece: &&'f Piece| match piece {
            Piece::Cell(column, label) => Some((&label[..], Cow::Borrowed(self.json(*column)))),
            Piece::Fragment(column, blank) => Some((&[][..], self.fragment(*column, blank))),
            Piece::Cells { .. } => None,
        };
        let columns: Vec<_> = pieces.iter().filter_map(column).collect();
        let is_marked = |row: usize| {
            columns.iter().any(|(label, cells)| label.is_empty() && cells.get(row).starts_with(&[UNEXPECTED]))
        };
        let has_members = columns.iter().any(|(label, _)| label.is_empty());
        let marked: Vec<_> = (0..if has_members { self.len() } else { 0 }).map(is_marked).collect();
        let end: &[u8] = match extent {
            Extent::Fragment => b"",
            Extent::Record => b"}",
            Extent::Line => b"}\n",
        };
        let rows = Rendered::Json(columns, end);
        if !marked.contains(&true) {
            return Ok(rows);
        }
        let rows = rows.into_cells(self.len())?;
        Ok(Rendered::Whole(Cow::Owned(Cells::written(self.len(), |row, out| match (marked[row], end) {
            (false, _) => out.extend_from_slice(rows.get(row)),
            (true, []) => out.extend([UNEXPECTED].iter().chain(&rows.get(row)[1..])),
            (true, _) => out.extend(with_unique_names(rows.get(row)).iter().chain(&end[1..])),
        }))))
    }

    /// A column as a typed result is given it, unless it has a type already. An empty cell is null.
    pub(crate) fn result_text(&self, column: ColumnId) -> Option<Column<'_, 'a>> {
        match self.columns[column].form {
            Form::Typed => None,
            Form::Number => Some(self.printed(column, b'.')),
            Form::Text => Some(Cow::Borrowed(&self.text(column).values)),
            Form::Json | Form::Written => Some(Cow::Borrowed(&self.cells(column).values)),
        }
    }

    /// A column as the values that a result has for it, which are of the type of `field`.
    pub(crate) fn result_series(&self, column: ColumnId, field: &Field) -> Result<Series<'_>> {
        self.check_written(column)?;
        let own = &self.columns[column];
        if own.form == Form::Number && own.profile.decimals.is_none() && !self.stores(column) {
            // A decimal that is too wide for a word is held as its text, so that needs no parsing if it has the right scale.
            let numbers = &self.numbers(column).values;
            if let Some(series) = numbers.to_series(&field.kind) {
                return Ok(series);
            } else if let Kind::Decimal { precision: 19.., scale } = field.kind
                && scale <= 18
                && numbers.small.iter().all(|own| own.scale == i32::from(scale))
            {
                return Ok(self.cells(column).values.gather(0..self.len()).into());
            }
        }
        let series = match self.result_text(column) {
            None => Ok(self.series(column).map(|(series, _)| series.select(None)).unwrap_or_default()),
            Some(Cow::Borrowed(text)) => Series::parse(&field.kind, text),
            Some(Cow::Owned(text)) => Series::parse(&field.kind, &text).map(Series::into_owned),
        };
        series.map_err(|why| field.blame(why).at(Default::default()))
    }

    fn packed_rows(&self, pieces: &[&Piece], is_result: bool) -> Cells<'static> {
        let prepare = |piece: &&Piece| match **piece {
            Piece::Cell(column, _) if is_result && let Some(text) = self.result_text(column) => Packable::Texts(text),
            Piece::Cell(column, _) => match self.carried(column) {
                Carried::Series(series) => Packable::Series(series),
                Carried::Cells(cells) => Packable::Texts(Cow::Borrowed(cells)),
            },
            Piece::Fragment(column, ref blank) => Packable::Packed(self.fragment(column, blank)),
            Piece::Cells { column, .. } => Packable::Packed(self.fragment(column, &[])),
        };
        pack(&pieces.iter().map(prepare).collect::<Vec<_>>(), self.len())
    }
}

impl<'f, 'a> Rendered<'f, 'a> {
    /// One of its rows, for an emitter.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> RenderedRow<'_, 'f, 'a> {
        RenderedRow(self, row)
    }

    /// Its `count` rows.
    pub(crate) fn into_cells(self, count: usize) -> Result<Column<'f, 'a>> {
        match self {
            Self::Whole(cells) => Ok(cells),
            Self::Delimited { mut columns, is_line: false, .. } if columns.len() == 1 => Ok(columns.swap_remove(0).1),
            rows => {
                let room: usize = match &rows {
                    Self::Delimited { columns, .. } => columns.iter().map(|(_, cells)| cells.size() + 3 * count).sum(),
                    Self::Json(columns, _) => {
                        columns.iter().map(|(label, cells)| cells.size() + (label.len() + 4) * count).sum()
                    }
                    Self::Whole(_) => 0,
                };
                let (mut bytes, mut spans) = (vec![0; room], vec![[0; 2]; count]);
                Encoder::fill(&mut bytes, |out| {
                    spans.iter_mut().enumerate().try_for_each(|(row, span)| {
                        let start = out.written() as u32;
                        rows.row(row).encode(out, true).map(|()| *span = [start, out.written() as u32])
                    })
                })?;
                Ok(Cow::Owned(Cells { bytes: bytes.into(), spans }))
            }
        }
    }
}

pub(crate) struct RenderedRow<'r, 'f, 'a>(&'r Rendered<'f, 'a>, usize);

impl Encode<[u8]> for RenderedRow<'_, '_, '_> {
    #[inline(always)]
    fn encode(&self, out: &mut Encoder<'_>, _: bool) -> Result<()> {
        let row = self.1;
        match self.0 {
            Rendered::Whole(rows) => rows.encode(row, out),
            Rendered::Delimited { columns, separator, marks_blank_rows, is_line } => {
                if *marks_blank_rows
                    && columns.iter().all(|(_, cells)| cells.get(row).iter().all(|byte| byte == separator))
                {
                    out.array(*b"\"\"");
                }
                for (is_later, cells) in columns {
                    out.prefix([*separator], usize::from(*is_later));
                    cells.encode(row, out);
                }
                out.prefix(*b"\n", usize::from(*is_line));
            }
            Rendered::Json(columns, end) => {
                let mut mark = if end.is_empty() { b',' } else { b'{' };
                for (label, cells) in columns {
                    let (value, is_labelled) = (cells.get(row), !label.is_empty());
                    let Some(start) = (if is_labelled { label } else { value }).get(1..) else { continue };
                    out.byte(std::mem::replace(&mut mark, b','));
                    out.raw(start);
                    if is_labelled {
                        cells.encode(row, out);
                        out.prefix(*b"null", 4 * usize::from(value.is_empty()));
                    }
                }
                out.prefix([mark], usize::from(mark == b'{'));
                end.iter().for_each(|&byte| out.byte(byte));
            }
        }
        Ok(())
    }
}
