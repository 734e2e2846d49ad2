//! The rows under a header that are no records: the header again, a count of rows, a total, and a note at the foot.
//!
//! A quoted cell is never taken for one of those, unless the file quotes all its text. That is how a writer
//! [protects](Header::protect) a record that looks like one.

use std::ops::Range;

#[cfg(feature = "ops")]
use super::Format;
use super::Table;
use super::column::loosely;
#[cfg(feature = "ops")]
use super::header_row::is_decimal_with_comma;
use super::header_row::is_numeric;
use super::read::is_blank;
use super::syntax::{SEPARATORS, Syntax};
use crate::base::error::Error;
use crate::base::scan;
use crate::io::input::{BYTE_ORDER_MARK, Footer};

/// No more rows than this are taken for a footer.
const LONGEST_FOOTER: usize = 10;

/// What spreadsheets and reports call a total, in lower case.
const TOTALS: [&str; 17] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "total general",
    "total général",
    "totale",
    "totaal",
    "totalt",
    "итого",
    "合计",
    "总计",
    "合計",
];

/// The header of a file as it is spelt.
#[derive(Debug)]
pub(crate) struct Header {
    text: Vec<u8>,
    /// `None` splits at runs of blanks.
    syntax: Option<Syntax>,
    /// Its names in lower case, sorted.
    names: Vec<String>,
    /// Whether a row that has the same names, in any order and case, can start with a byte.
    starts: [bool; 256],
    /// Whether its first name is quoted with no need, as it is in a file that quotes all text.
    quotes_all: bool,
    /// Whether lines were passed over above it. If it comes again, so do they, and they would pass for records.
    pub(super) has_preamble: bool,
}

/// How a row is like the header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repetition {
    /// It has the same bytes, and they are several names, none of which is a number.
    Certain,
    /// It has the same names, but in another order or case; or it may as well be a record.
    Doubtful,
}

/// What a last row looks like.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    /// `(2 rows)`, as psql, sqlcmd and SQL*Plus print it.
    RowCount,
    Note,
    Total,
}

impl Header {
    pub(super) fn new(line: &[u8], syntax: Option<Syntax>) -> Self {
        let text = line[..line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)].to_vec();
        let mut header =
            Self { text, syntax, names: Vec::new(), starts: [false; 256], quotes_all: false, has_preamble: false };
        let (fields, mut starts) = (header.fields(&header.text), [false; 256]);
        for first in fields.iter().filter_map(|field| field.first()).chain(&header.text[..1.min(line.len())]) {
            [first.to_ascii_lowercase(), first.to_ascii_uppercase()]
                .iter()
                .for_each(|&own| starts[usize::from(own)] = true);
        }
        starts[usize::from(BYTE_ORDER_MARK[0])] = true;
        let is_needless = |field: &&[u8]| matches!(field, [b'"', name @ .., b'"'] if !needs_quotes(name));
        let quotes_all = fields.first().is_some_and(is_needless);
        // If every name needs its quotes, a record that has the same cells could not be spelt otherwise.
        if fields.iter().all(|field| field.starts_with(b"\"") && !is_needless(field)) {
            starts.fill(false);
        }
        (header.names, header.starts, header.quotes_all) = (header.sorted_names(&header.text), starts, quotes_all);
        header
    }

    /// The fields of a row, with their quotes.
    fn fields<'t>(&self, text: &'t [u8]) -> Vec<&'t [u8]> {
        let Some(syntax) = self.syntax else { return scan::words(text).collect() };
        let (mut fields, mut start) = (Vec::new(), 0);
        _ = syntax.strict().row(text, 0, true, |at| fields.push(&text[std::mem::replace(&mut start, at + 1)..at]));
        fields.push(&text[start..]);
        fields
    }

    fn sorted_names(&self, text: &[u8]) -> Vec<String> {
        let mut names: Vec<_> = self.fields(text).into_iter().map(loosely).collect();
        names.sort_unstable();
        names
    }

    /// Whether a row of `len` bytes that starts with `first` is worth a [closer look](Self::repetition).
    #[inline(always)]
    pub(super) fn may_repeat(&self, first: u8, len: usize) -> bool {
        let marked = usize::from(first == BYTE_ORDER_MARK[0]) * BYTE_ORDER_MARK.len();
        self.starts[usize::from(first)] & ((len == self.text.len()) | (len == self.text.len() + marked))
    }

    pub(super) fn repetition(&self, text: &[u8]) -> Option<Repetition> {
        text.first().filter(|&&first| self.may_repeat(first, text.len()))?;
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let sum = |text: &[u8]| text.iter().map(|byte| usize::from(byte.to_ascii_lowercase())).sum::<usize>();
        if text.len() != self.text.len() || sum(text) != sum(&self.text) || self.sorted_names(text) != self.names {
            return None;
        }
        let are_names = self.names.len() > 1 && !self.names.iter().any(|name| is_numeric(name.as_bytes()));
        match text == self.text {
            true if are_names && !self.has_preamble => Some(Repetition::Certain),
            // A list of words may well have the one that its column is called, in another case.
            false if self.names.len() == 1 => None,
            _ => Some(Repetition::Doubtful),
        }
    }

    /// What a row would be taken for if it were the last.
    fn ending(&self, text: &[u8]) -> Option<Ending> {
        let fields = self.fields(text);
        let mut filled = fields.iter().map(|field| field.trim_ascii()).filter(|field| !matches!(*field, b"" | b"\"\""));
        let label = match filled.next()? {
            [b'"', label @ .., b'"'] if self.quotes_all => label,
            [b'"', ..] => return None,
            label => label,
        };
        let is_alone = filled.clone().next().is_none();
        let is_short = self.syntax.is_some() && fields.len() == 1 && self.names.len() > 1;
        if (fields.len() == 1 || self.syntax.is_none()) && is_row_count(text) {
            Some(Ending::RowCount)
        } else if is_total(label) && filled.any(is_numeric) {
            Some(Ending::Total)
        } else if is_short {
            (label.contains(&b' ') || !label.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()))
                .then_some(Ending::Note)
        } else {
            let is_labelled = text.starts_with(label) && label.windows(2).any(|pair| pair == b": ");
            (is_alone && fields.len() > 1 && fields.last() == Some(&&[][..]) && is_labelled).then_some(Ending::Note)
        }
    }
}

/// Whether a name in a header of CSV has to be quoted. A reader would take it for several cells or rows, for padding, for
/// Excel's line that names a separator, or for a byte order mark.
pub(super) fn needs_quotes(name: &[u8]) -> bool {
    name.iter().any(|byte| SEPARATORS.contains(byte) || b"\r\n\"".contains(byte))
        || name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"sep="))
        || [BYTE_ORDER_MARK, b" "].iter().any(|start| name.starts_with(start))
}

/// Whether a label is one of the [`TOTALS`], or goes on as `Total amount` and `TOTAL (2 items)` do and a name does not.
fn is_total(label: &[u8]) -> bool {
    if let Some((total, [b'a'..=b'z' | b'(', ..])) = label.split_at_checked(6)
        && total.eq_ignore_ascii_case(b"total ")
    {
        return true;
    }
    let label = label.strip_suffix(b":").unwrap_or(label);
    let is_it = |total: &&str| match total.is_ascii() {
        true => total.as_bytes().eq_ignore_ascii_case(label),
        false => total.len() == label.len() && loosely(label) == *total,
    };
    // That is how pandas labels the margin of a pivot table.
    label == b"All" || TOTALS.iter().any(is_it)
}

/// Whether a row is the dashes that sqlcmd and SQL*Plus print under each name.
pub(super) fn is_underlining(text: &[u8], separator: u8) -> bool {
    text.starts_with(b"--")
        && text.ends_with(b"--")
        && text.iter().all(|byte| [b'-', b'+', b' ', separator].contains(byte))
}

/// Whether a row may stand under a total: an average, or a line after an empty one, with which the rows `above` then end.
fn is_remark(text: &[u8], above: &[u8]) -> bool {
    let word = text.split(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or(text);
    [&b"average"[..], b"averages", b"mean"].iter().any(|known| word.eq_ignore_ascii_case(known))
        || above.ends_with(b"\n\n")
        || above.ends_with(b"\n\r\n")
}

pub(super) fn is_row_count(text: &[u8]) -> bool {
    let (text, endings): (_, &[&[u8]]) = match text.trim_ascii() {
        [b'(', inner @ .., b')'] => {
            (inner, &[b" row", b" rows", b" row affected", b" rows affected", b" row(s) affected"])
        }
        text => (text, &[b" row selected.", b" rows selected."]),
    };
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && endings.contains(&&text[digits..])
}

impl Table {
    /// See [`InputFormat::footer`](crate::InputFormat::footer).
    pub(super) fn find_footer(&self, tail: &[u8], starts_record: bool) -> Option<Footer> {
        let (mut end, mut doubt) = (tail.len(), None);
        match (self.skip_footer, &self.schema.header_row) {
            (Some(rows), _) => {
                for _ in 0..rows.min(tail.len() + 1) {
                    let line = self.last_line(&tail[..end], starts_record)?;
                    end = self.row_start(&tail[..line.end], starts_record)?;
                }
            }
            (None, Some(header)) => {
                // How many rows the footer has so far, and the worst that one of them looks like.
                let (mut rows, mut worst, mut above) = (0, Ending::RowCount, end);
                for row in 1..=LONGEST_FOOTER {
                    let line = self.last_line(&tail[..above], starts_record)?;
                    let ending = header.ending(&tail[line.clone()]);
                    // Only a total makes a footer of the rows under it that look like records.
                    let counts = ending.is_some() && (rows + 1 == row || ending == Some(Ending::Total));
                    if !(counts || is_remark(&tail[line.clone()], &tail[..line.start])) {
                        break;
                    }
                    // The line may be the last of a quoted field.
                    if self.row_start(&tail[..line.end], starts_record)? < line.start {
                        break;
                    }
                    above = line.start;
                    if let Some(ending) = ending.filter(|_| counts) {
                        (rows, worst, end) = (row, worst.max(ending), above);
                    }
                }
                doubt = worst.doubt(rows);
            }
            (None, None) => {}
        }
        Some(Footer { len: tail.len() - end, doubt })
    }

    /// The text of the last line of `tail` that is not an empty row. `None` asks for more.
    fn last_line(&self, tail: &[u8], starts_record: bool) -> Option<Range<usize>> {
        let (schema, mut stop) = (&*self.schema, tail.len());
        loop {
            let start = memchr::memrchr(schema.end(), &tail[..stop]).map(|at| at + 1).or(starts_record.then_some(0))?;
            let text = start..schema.text_end(tail, start, stop);
            if start == 0 || !is_blank(&tail[text.clone()], schema.separator, schema.width) {
                return Some(text);
            }
            stop = start - 1;
        }
    }

    /// The start of the row that `tail` ends in, without its line end. `None` asks for more.
    fn row_start(&self, tail: &[u8], starts_record: bool) -> Option<usize> {
        use crate::InputFormat;
        if starts_record { Some(self.cut(tail)) } else { self.cut_tail(tail) }
    }
}

impl Ending {
    fn doubt(self, rows: usize) -> Option<Error> {
        let what = match self {
            Self::RowCount => return None,
            Self::Total => "a total",
            Self::Note => "a note",
        };
        Some(Error::data(format!(
            "the table ends with what looks like {what}; say --skip-footer {rows} to drop that many rows from the end of every \
             input, or --skip-footer 0 if they are records"
        )))
    }
}

/// What only a writer asks.
#[cfg(feature = "ops")]
impl Header {
    /// The header `line` of a result in `format`, unless that has no header or no quotes.
    pub(crate) fn written(line: &[u8], writer: &super::RowWriter) -> Option<Self> {
        let (format, separator) = (writer.format(), writer.separator());
        let syntax = Syntax { separator, end: b'\n', lenient: format == Format::Tsv, ..Syntax::default() };
        let is_table = matches!(format, Format::Csv | Format::Tsv) && writer.is_quoting() && !line.is_empty();
        let header = is_table.then(|| Self::new(line, Some(syntax)))?;
        Some(Self { syntax: Some(Syntax { width: header.names.len(), ..syntax }), ..header })
    }

    /// A `row` with its line end, with more quotes if it needs them to be read back as the record that it is.
    #[inline(always)]
    pub(crate) fn protect(&self, row: &[u8]) -> Option<Vec<u8>> {
        let (Some(syntax), Some((_, text @ [first, ..]))) = (&self.syntax, row.split_last()) else { return None };
        let is_suspect = syntax.width == 1
            || self.may_repeat(*first, text.len())
            || (*first <= b' ') | (*first == syntax.separator)
            || text.starts_with(b"--")
            || (syntax.lenient && memchr::memchr(b'"', text).is_some());
        if is_suspect { self.requoted(syntax, text) } else { None }
    }

    #[inline(never)]
    fn requoted(&self, syntax: &Syntax, text: &[u8]) -> Option<Vec<u8>> {
        let is_number = || syntax.separator == b';' && is_decimal_with_comma(text);
        let is_separator = |byte: u8| SEPARATORS.iter().fold(false, |any, &own| any | (own == byte));
        let has_separators = || !syntax.lenient && scan::any(text, is_separator) && !is_number();
        let is_misread = match syntax.width {
            1 => has_separators(),
            _ => is_blank(text, Some(syntax.separator), 2),
        };
        let is_misread = is_misread
            || self.repetition(text).is_some()
            || text.trim_ascii().is_empty()
            || is_underlining(text, syntax.separator);
        // In TSV, a quote is text where that makes regular rows, but not in a row whose fields are all quoted.
        let is_split_otherwise = syntax.lenient
            && [false, true].into_iter().any(|scarce| {
                let (mut width, syntax) = (1, Syntax { scarce, ..*syntax });
                syntax.row(text, 0, true, |_| width += 1) != Ok(text.len()) || width != syntax.width
            });
        (is_misread || is_split_otherwise)
            .then(|| [self.quoted(syntax, text, is_split_otherwise), b"\n".into()].concat())
    }

    /// A `row` with its line end, with more quotes if it needs them to be read back as a record at the end of a file.
    pub(crate) fn protect_last(&self, row: &[u8]) -> Option<Vec<u8>> {
        let (text, end) = row.split_at(row.iter().rposition(|byte| !b"\r\n".contains(byte))? + 1);
        let syntax = self.syntax.as_ref().filter(|_| !self.quotes_all)?;
        (self.ending(text).is_some() || is_remark(text, &[])).then(|| [&self.quoted(syntax, text, false), end].concat())
    }

    /// A row with quotes round its first value, or round `all` its fields.
    fn quoted(&self, syntax: &Syntax, text: &[u8], all: bool) -> Vec<u8> {
        let fields = self.fields(text);
        let first = fields.iter().position(|field| !field.starts_with(b"\"") && !field.trim_ascii().is_empty());
        let quoted = fields.iter().enumerate().map(|(index, field)| {
            let mut spelt = Vec::new();
            match (all || index == first.unwrap_or(0)) && !syntax.is_well_quoted(field) {
                true => super::write_in_quotes(field, &mut spelt),
                false => spelt.extend_from_slice(field),
            }
            spelt
        });
        quoted.collect::<Vec<_>>().join(&syntax.separator)
    }
}
