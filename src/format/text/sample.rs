//! The first rows of a file as one separator splits them, and the way of quoting that they show.

use std::ops::Range;

use super::read::is_blank;
use super::syntax::{BadQuote, Quotes, Syntax};
use super::{Format, Schema, batch::MAX_FIELDS};
use crate::base::scan;

/// This many rows choose the separator and the header.
const ROWS: usize = 50;
/// This many bytes show how fields are quoted, and what a column's values look like.
pub(super) const SAMPLE_BYTES: usize = 60 << 10;
const MOST_TITLE_ROWS: usize = 10;

pub(super) struct Sample {
    /// `None` is runs of blanks.
    pub(super) syntax: Option<Syntax>,
    /// The first rows that are not empty.
    pub(super) rows: Vec<SampleRow>,
    /// The commonest number of fields.
    pub(super) width: usize,
    pub(super) fault: Option<BadQuote>,
    /// Whether the rows are as RFC 4180 wants them: with as many fields each, and quotes only round whole fields.
    pub(super) is_strict: bool,
}

pub(super) struct SampleRow {
    /// With its line end.
    pub(super) range: Range<usize>,
    pub(super) cells: Vec<Vec<u8>>,
}

impl SampleRow {
    pub(super) fn has_one_cell(&self) -> bool {
        self.cells.iter().skip(1).all(Vec::is_empty)
    }
}

/// The start of a file after its comments. Unless it is `whole`, more follows it.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) whole: bool,
    /// The number of lines before it.
    pub(super) lines: usize,
    pub(super) schema: &'a Schema,
}

/// How many fields of the first rows are quoted properly, and how many have a quote at one end only.
#[derive(Clone, Copy, Default)]
struct QuoteCounts {
    quoted: usize,
    opened: usize,
    closed: usize,
}

impl Body<'_> {
    /// The number of lines before a row, from the start of the file.
    pub(super) fn lines_before(self, row: &SampleRow) -> usize {
        self.lines + memchr::memchr_iter(self.schema.end(), &self.bytes[..row.range.start]).count()
    }

    /// Calls `each` with the range and the fields of every row that is whole and not empty, while it gives true.
    fn rows(
        self,
        syntax: Option<Syntax>,
        mut each: impl FnMut(Range<usize>, &[&[u8]]) -> bool,
    ) -> Result<(), BadQuote> {
        let (data, mut start, mut fields) = (self.bytes, 0, Vec::new());
        while start < data.len() {
            let mut field_start = start;
            fields.clear();
            let stop = match syntax {
                Some(syntax) => syntax.row(data, start, self.whole, |at| {
                    fields.extend((fields.len() < MAX_FIELDS).then(|| &data[field_start..at]));
                    field_start = at + 1;
                })?,
                None => memchr::memchr(self.schema.end(), &data[start..]).map_or(data.len(), |len| start + len),
            };
            let end = self.schema.text_end(data, field_start, stop);
            match syntax {
                Some(_) => fields.push(&data[field_start..end]),
                None => fields.extend(scan::words(&data[start..end]).take(MAX_FIELDS)),
            }
            let is_empty = is_blank(&data[start..end], syntax.map(|syntax| syntax.separator), 2);
            if (stop == data.len() && !self.whole) || (!is_empty && !each(start..data.len().min(stop + 1), &fields)) {
                break;
            }
            start = stop + 1;
        }
        Ok(())
    }

    fn quote_counts(self, syntax: Syntax) -> QuoteCounts {
        let mut quote_counts = QuoteCounts::default();
        let read = self.rows(Some(syntax), |range, fields| {
            for field in fields.iter().map(|field| syntax.unpadded(field)) {
                match (field.starts_with(b"\""), syntax.is_well_quoted(field)) {
                    (true, true) => quote_counts.quoted += 1,
                    (true, false) => quote_counts.opened += 1,
                    (false, _) => quote_counts.closed += usize::from(field.ends_with(b"\"")),
                }
            }
            range.end < SAMPLE_BYTES
        });
        quote_counts.opened += usize::from(read.is_err_and(|bad| self.whole || !matches!(bad, BadQuote::Unclosed(_))));
        quote_counts
    }

    /// Whether every field after a separator starts with a space, in the rows under the first. A quoted one need not.
    fn is_padded(self, syntax: Syntax) -> bool {
        let mut rows = Vec::new();
        _ = self.rows(Some(Syntax { padded: true, ..syntax }), |_, fields| {
            let mut later =
                fields.iter().skip(1).filter(|field| field.first().is_some_and(|&first| first != b'"')).peekable();
            rows.extend(later.peek().is_some().then(|| later.all(|field| field.starts_with(b" "))));
            rows.len() < ROWS && rows.iter().skip(1).all(|&is_padded| is_padded)
        });
        !rows.is_empty() && rows.iter().skip(usize::from(rows.len() > 1)).all(|&is_padded| is_padded)
    }

    /// The rows as `format` reads them at `separator`. Unless the user has named the `quotes`, the rows show them.
    pub(super) fn sample(self, format: Format, separator: Option<u8>, quotes: Option<Quotes>) -> Sample {
        let Some(separator) = separator else { return self.split(None) };
        let (end, lenient) = (self.schema.end(), format != Format::Csv && quotes.is_none());
        let mut syntax = Syntax {
            separator,
            end,
            lenient,
            quotes: quotes.unwrap_or_default(),
            trusted: !lenient,
            ..Syntax::default()
        };
        syntax.padded = matches!(separator, b',' | b';') && syntax.quotes != Quotes::Escaped && self.is_padded(syntax);
        let head = &self.bytes[..self.bytes.len().min(SAMPLE_BYTES)];
        let mut quote_counts = QuoteCounts::default();
        if quotes.is_none() && head.contains(&b'"') {
            syntax.width = self.split(Some(syntax)).width;
            quote_counts = self.quote_counts(syntax);
            let odd = |quote_counts: QuoteCounts| quote_counts.opened + quote_counts.closed;
            // Where quotes can be text, one at the end of a field shows nothing.
            let is_odd = if lenient { quote_counts.opened > 0 } else { odd(quote_counts) > 0 };
            if is_odd && memchr::memmem::find(head, b"\\\"").is_some() {
                let other = Syntax { quotes: Quotes::Backslash, ..syntax };
                let escaped = self.quote_counts(other);
                if escaped.opened == 0 && odd(escaped) < odd(quote_counts) {
                    (syntax, quote_counts) = (other, escaped);
                }
            }
        }
        let shows_quoting = quote_counts.quoted > 0 && super::syntax::SEPARATORS.contains(&separator);
        if lenient && (quote_counts.opened > 0 || (format == Format::Lines && !shows_quoting)) {
            (syntax.quotes, syntax.lenient) = (Quotes::None, false);
        }
        let mut sample = self.split(Some(syntax));
        sample.syntax = Some(Syntax {
            trusted: quotes.is_some(),
            was_named: quotes.is_some(),
            scarce: quote_counts.quoted == 0,
            ..syntax
        });
        sample
    }

    fn split(self, syntax: Option<Syntax>) -> Sample {
        let (mut rows, mut is_strict) = (Vec::new(), true);
        let read = self.rows(syntax, |range, fields| {
            let is_sound =
                |field: &&[u8]| !field.contains(&b'"') || syntax.is_some_and(|own| own.is_well_quoted(field));
            is_strict &= fields.iter().all(is_sound);
            // Only names and short numbers matter here, and a row can be an eighth of the budget.
            let cell = |field: &&[u8]| {
                let field = &field[..field.len().min(4096)];
                syntax.map_or(field.into(), |syntax| syntax.value(field)).into_owned()
            };
            let is_last = rows.len() + 1 == ROWS || (range.end > SAMPLE_BYTES && rows.len() > MOST_TITLE_ROWS);
            rows.push(SampleRow { range, cells: fields.iter().map(cell).collect() });
            !is_last
        });
        let count = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
        let width = rows.iter().map(|row| row.cells.len()).max_by_key(|&width| (count(width), width)).unwrap_or(0);
        is_strict &= read.is_ok() || !self.whole;
        is_strict &= !rows.is_empty() && count(width) == rows.len();
        Sample { fault: read.err().filter(|_| rows.is_empty()), syntax, rows, width, is_strict }
    }
}

impl Sample {
    pub(super) fn separator(&self) -> Option<u8> {
        self.syntax.map(|syntax| syntax.separator)
    }

    /// How many rows the separator splits into the same number of fields.
    pub(super) fn score(&self) -> usize {
        self.rows.iter().filter(|row| self.width > 1 && row.cells.len() == self.width).count()
    }

    /// Whether there is an empty row between this row and the one before it.
    pub(super) fn follows_gap(&self, row: usize) -> bool {
        row > 0 && self.rows[row - 1].range.end < self.rows[row].range.start
    }

    /// The first row that is shaped like the rest.
    pub(super) fn first_regular(&self) -> usize {
        let any_wide = self.rows.iter().any(|row| !row.has_one_cell());
        let regular = |row: &SampleRow| row.cells.len() == self.width && !(any_wide && row.has_one_cell());
        self.rows.iter().take(MOST_TITLE_ROWS + 1).position(regular).unwrap_or(0)
    }
}
