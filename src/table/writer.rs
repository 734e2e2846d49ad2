//! The one writer of computed rows. It quotes and escapes them so that they read back the same.

use std::borrow::Cow;

use super::non_records::needs_quotes;
use crate::text::json;
use crate::typed::packed::{self, Cell};
use crate::{Cells, Format, Quotes, Schema};

/// A member's name as JSON spells it. Other formats ignore it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub(crate) Vec<u8>);

impl Label {
    pub(crate) fn new(name: &[u8]) -> Self {
        let mut spelt = Vec::new();
        json::write_string(name, &mut spelt);
        Self(spelt)
    }
}

/// Each cell as a JSON string. An empty one stays empty, which stands for null.
pub(crate) fn json_strings(cells: &Cells<'_>) -> Cells<'static> {
    Cells::written(cells.len(), |row, out| {
        if !cells.get(row).is_empty() {
            json::write_string(crate::text::as_text(cells.get(row)).as_bytes(), out);
        }
    })
}

/// A cell in quotes, with each quote inside it doubled.
pub(crate) fn in_quotes(cell: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(cell.len() + 2);
    quoted.push(b'"');
    for piece in cell.split_inclusive(|&byte| byte == b'"') {
        quoted.extend_from_slice(piece);
        quoted.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    quoted.push(b'"');
    quoted
}

#[derive(Clone, Default)]
pub(crate) struct RowWriter {
    format: Format,
    separator: u8,
    /// Whether a reader takes quotes off a field, so that a value which starts with one has to be quoted.
    quoting: bool,
    is_packing: bool,
    pub(crate) bytes: Vec<u8>,
    /// Whether a cell has been written, so that the next needs a separator.
    started: bool,
}

impl RowWriter {
    /// A writer of rows like those of `schema`; or, if the input was empty, of `format` in general.
    pub(crate) fn new(format: Format, schema: Option<&Schema>) -> Self {
        let format = match schema.map_or(format, |schema| schema.format) {
            Format::AccessLog => Format::Tsv,
            format => format,
        };
        let usual = match format {
            Format::Csv | Format::JsonLines => b',',
            // Packed cells have nothing between them. Where a separator stands for an empty cell, so does this.
            Format::Parquet => packed::NULL,
            _ => b'\t',
        };
        let quoting = schema
            .and_then(|schema| schema.syntax)
            .map_or(format != Format::Lines, |syntax| syntax.quotes != Quotes::None);
        Self {
            format,
            separator: schema.and_then(|schema| schema.separator).unwrap_or(usual),
            quoting,
            ..Self::default()
        }
    }

    /// A writer of the same cells as a [packed] row, with no quotes and no labels, for the next step of a plan.
    pub(crate) fn packing(self) -> Self {
        Self { is_packing: true, ..self }
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn is_quoting(&self) -> bool {
        self.quoting
    }

    pub(crate) fn separator(&self) -> u8 {
        self.separator
    }

    #[inline]
    pub(crate) fn is_json(&self) -> bool {
        self.format == Format::JsonLines
    }

    #[inline]
    pub(crate) fn start(&mut self) {
        self.bytes.clear();
        self.started = false;
    }

    /// Adds cells that a writer like this one has put together.
    #[inline]
    pub(crate) fn rendered(&mut self, cells: &[u8]) {
        self.bytes.extend_from_slice(cells);
        self.started = true;
    }

    /// The same for the start of a row, which is one cell of a packed row.
    #[inline]
    pub(crate) fn verbatim(&mut self, cells: &[u8]) {
        if self.is_packing { Cell::of_text(cells).push(&mut self.bytes) } else { self.rendered(cells) }
    }

    #[inline(always)]
    fn open_cell(&mut self, label: &[u8]) {
        if self.format == Format::Parquet {
            return;
        }
        if std::mem::replace(&mut self.started, true) {
            self.bytes.push(self.separator);
        } else if self.is_json() {
            self.bytes.push(b'{');
        }
        if self.is_json() {
            self.bytes.extend_from_slice(label);
            self.bytes.push(b':');
        }
    }

    /// Adds one or more cells that need no quotes, with the separator between them.
    #[inline(always)]
    pub(crate) fn plain(&mut self, cells: &[u8]) {
        self.open_cell(&[]);
        self.bytes.extend_from_slice(cells);
    }

    /// Adds a value, which for JSON is spelt as JSON, and for Parquet is packed. An empty one is null.
    #[inline]
    pub(crate) fn spelt(&mut self, label: &[u8], cell: &[u8]) {
        self.cell(label, |bytes| bytes.extend_from_slice(cell));
    }

    /// Adds the value that `spell` appends.
    #[inline]
    pub(crate) fn cell(&mut self, label: &[u8], spell: impl FnOnce(&mut Vec<u8>)) {
        if self.is_packing {
            return packed::push_written(&mut self.bytes, spell);
        }
        self.open_cell(label);
        let (start, separator) = (self.bytes.len(), self.separator);
        spell(&mut self.bytes);
        let cell = &self.bytes[start..];
        let has = |[one, two, three]: [u8; 3]| {
            cell.iter()
                .fold(false, |has, &byte| has | (byte == separator) | (byte == one) | (byte == two) | (byte == three))
        };
        match self.format {
            Format::JsonLines if cell.is_empty() => self.bytes.extend_from_slice(b"null"),
            Format::Parquet if cell.is_empty() => self.bytes.push(packed::NULL),
            Format::JsonLines | Format::Parquet => {}
            // A space after every comma would be taken for padding.
            Format::Csv if self.quoting && (has(*b"\"\r\n") || cell.starts_with(b" ")) => self.quote(start),
            _ if self.format == Format::Csv && self.quoting => {}
            Format::Tsv if self.quoting && has(*b"\r\n\n") => self.quote(start),
            _ if has([b'\n'; 3]) || (self.quoting && cell.starts_with(b"\"")) => self.quote(start),
            _ => {}
        }
    }

    /// Adds the number that `spell` appends, with a decimal comma if it is to have one.
    #[inline(always)]
    pub(crate) fn number(&mut self, label: &[u8], has_comma: bool, spell: impl FnOnce(&mut Vec<u8>)) {
        if self.format == Format::Parquet {
            return self.cell(label, |bytes| packed::push_written(bytes, spell));
        }
        if has_comma || self.is_packing || self.is_json() || matches!(self.separator, b'-'..=b'9') {
            return self.cell(label, |bytes| {
                let start = bytes.len();
                spell(bytes);
                bytes[start..].iter_mut().filter(|byte| has_comma && **byte == b'.').for_each(|point| *point = b',');
            });
        }
        self.open_cell(label);
        spell(&mut self.bytes);
    }

    #[cold]
    fn quote(&mut self, start: usize) {
        let cell = self.bytes.split_off(start);
        self.bytes.extend(in_quotes(&cell));
    }

    /// Starts a row of empty cells with `""`. Without that it would be read back as no row.
    #[inline]
    pub(crate) fn mark_if_blank(&mut self) {
        if matches!(self.format, Format::Csv | Format::Tsv) && self.bytes.iter().all(|&byte| byte == self.separator) {
            self.bytes.splice(..0, *b"\"\"");
        }
    }

    /// Adds a cell to a packed row.
    #[inline(always)]
    pub(crate) fn typed(&mut self, cell: Cell<'_>) {
        if self.is_packing { self.cell(&[], |bytes| cell.push(bytes)) } else { cell.push(&mut self.bytes) }
    }

    /// Adds a cell of text.
    #[inline]
    pub(crate) fn text(&mut self, label: &[u8], text: &[u8]) {
        if self.format == Format::Parquet {
            return self.typed(Cell::of_text(text));
        }
        if !self.is_json() || text.is_empty() {
            return self.spelt(label, text);
        }
        self.cell(label, |bytes| json::write_string(crate::text::as_text(text).as_bytes(), bytes));
    }

    /// A column of values that are not JSON, with quotes round those that need them.
    pub(crate) fn escaped<'c, 'a>(&mut self, cells: Cow<'c, Cells<'a>>) -> Cow<'c, Cells<'a>> {
        let has_marks =
            |text: &[u8]| memchr::memchr3(self.separator, b'"', b'\n', text).is_some() || text.contains(&b'\r');
        let is_mark = |&byte: &u8| (byte == self.separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        let is_plain = match &cells.bytes {
            Cow::Owned(text) => !has_marks(text),
            Cow::Borrowed(_) => cells.iter().all(|cell| !cell.iter().fold(false, |has, byte| has | is_mark(byte))),
        };
        if is_plain && !cells.iter().any(|cell| cell.starts_with(b" ")) {
            return cells;
        }
        Cow::Owned(Cells::written(cells.len(), |row, out| {
            std::mem::swap(&mut self.bytes, out);
            self.started = false;
            self.spelt(&[], cells.get(row));
            std::mem::swap(&mut self.bytes, out);
        }))
    }

    /// Ends the row.
    #[inline]
    pub(crate) fn end(&mut self) -> &[u8] {
        match self.format {
            _ if self.is_packing => {}
            Format::JsonLines => self.bytes.push(b'}'),
            // An empty line would be no row.
            Format::Csv if self.bytes.is_empty() => self.bytes.extend_from_slice(b"\"\""),
            _ => {}
        }
        self.bytes.push(b'\n');
        &self.bytes
    }

    /// A header of `names`.
    pub(crate) fn header(mut self, names: &[Vec<u8>]) -> Vec<u8> {
        self.start();
        for name in names {
            let is_misread = match self.format {
                Format::Csv => needs_quotes(name),
                format => format == Format::Tsv && name.starts_with(crate::input::BYTE_ORDER_MARK),
            };
            if is_misread && self.quoting {
                self.plain(&in_quotes(name));
            } else {
                self.text(&[], name);
            }
        }
        self.end().to_vec()
    }
}
