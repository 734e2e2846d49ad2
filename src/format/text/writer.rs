//! The dialect that a result is written in. It quotes and escapes cells so that they read back the same.

use super::non_records::needs_quotes;
use crate::base::scan;
use crate::value::text::json;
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
    let mut texts = cells.in_utf8();
    let needs_escape = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    let all = &texts.bytes[Cells::MARGIN..texts.bytes.len() - Cells::MARGIN];
    let (room, has_escapes) = (
        all.len() + 2 * texts.len() + 32,
        scan::widest(
            #[inline(always)]
            || all.iter().fold(false, |has, &byte| has | needs_escape(byte)),
        ),
    );
    if has_escapes {
        return Cells::written_in(room, texts.len(), |row, out| {
            if !texts.get(row).is_empty() {
                json::write_string(texts.get(row), out);
            }
        });
    }
    // Each is copied with the bytes on either side of it, which then become its quotes.
    texts.spans.iter_mut().filter(|[start, end]| start < end).for_each(|span| *span = [span[0] - 1, span[1] + 1]);
    let Cells { bytes, spans } = texts.compacted();
    let mut bytes = bytes.into_owned();
    for &[start, end] in spans.iter().filter(|[start, end]| start < end) {
        (bytes[start as usize], bytes[end as usize - 1]) = (b'"', b'"');
    }
    Cells { bytes: bytes.into(), spans }
}

/// Appends a cell in quotes, with each quote inside it doubled.
#[inline]
pub(crate) fn write_in_quotes(cell: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut copied = 0;
    if scan::any(cell, |byte| byte == b'"') {
        // Each piece ends with a quote, and the next starts with the same one.
        memchr::memchr_iter(b'"', cell).for_each(|at| out.extend(&cell[std::mem::replace(&mut copied, at)..=at]));
    }
    out.extend_from_slice(&cell[copied..]);
    out.push(b'"');
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RowWriter {
    format: Format,
    separator: u8,
    /// Whether a reader takes quotes off a field, so that a value which starts with one has to be quoted.
    quoting: bool,
}

impl RowWriter {
    /// That of rows like those of `schema`; or, if the input was empty, of `format` in general.
    pub(crate) fn new(format: Format, schema: Option<&Schema>) -> Self {
        let format = match schema.map_or(format, |schema| schema.format) {
            Format::AccessLog => Format::Tsv,
            format => format,
        };
        let usual = if matches!(format, Format::Csv | Format::JsonLines) { b',' } else { b'\t' };
        let syntax = schema.and_then(|schema| schema.syntax);
        let quoting = syntax.map_or(format != Format::Lines, |syntax| syntax.quotes != Quotes::None);
        Self { format, separator: schema.and_then(|schema| schema.separator).unwrap_or(usual), quoting }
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

    pub(crate) fn is_json(&self) -> bool {
        self.format == Format::JsonLines
    }

    /// Whether a row of empty cells has to start with `""`. Without that it would be read back as no row.
    pub(crate) fn marks_blank_rows(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv) && self.quoting
    }

    /// Adds a cell of delimited text, in quotes if it needs them.
    #[inline]
    pub(crate) fn write(&self, cell: &[u8], out: &mut Vec<u8>) {
        if self.needs_quotes(cell) { write_in_quotes(cell, out) } else { out.extend_from_slice(cell) }
    }

    #[inline(always)]
    pub(crate) fn needs_quotes(&self, cell: &[u8]) -> bool {
        let (first, [one, two]) = match self.format {
            // A space after every comma would be taken for padding.
            Format::Csv if self.quoting => (b' ', *b"\"\r"),
            Format::Tsv if self.quoting => (b'"', *b"\r\r"),
            _ => (if self.quoting { b'"' } else { b'\n' }, *b"\n\n"),
        };
        let separator = self.separator;
        cell.first() == Some(&first)
            || scan::any(cell, move |byte| (byte == separator) | (byte == b'\n') | (byte == one) | (byte == two))
    }

    /// Whether it is sure that no cell needs quotes.
    pub(crate) fn are_plain(&self, cells: &Cells<'_>) -> bool {
        const WIDTH: usize = 32;
        let (bytes, separator) = (&*cells.bytes, self.separator);
        // A space counts only at the start of a cell.
        let spaces: [u8; WIDTH] = std::array::from_fn(|at| if at == 0 { b' ' } else { separator });
        scan::widest(
            #[inline(always)]
            || {
                let is_mark = |byte: u8| (byte == separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
                let mut marks = [0_u8; WIDTH];
                for &[start, end] in &cells.spans {
                    // Most cells fit one vector, of which only their own bytes count.
                    let Some(wide) =
                        bytes[start as usize..].first_chunk::<WIDTH>().filter(|_| end - start <= WIDTH as u32)
                    else {
                        let cell = crate::value::text::slice(bytes, [start, end]);
                        if cell.starts_with(b" ") || scan::any(cell, is_mark) {
                            return false;
                        }
                        continue;
                    };
                    for at in 0..WIDTH {
                        marks[at] |= u8::from(
                            (is_mark(wide[at]) | (wide[at] == spaces[at])) & ((at as u8) < (end - start) as u8),
                        );
                    }
                }
                marks == [0; WIDTH]
            },
        )
    }

    /// Adds a name to a header of delimited text.
    pub(crate) fn write_name(&self, name: &[u8], out: &mut Vec<u8>) {
        let is_misread = match self.format {
            Format::Csv => needs_quotes(name),
            format => format == Format::Tsv && name.starts_with(crate::io::input::BYTE_ORDER_MARK),
        };
        if is_misread && self.quoting { write_in_quotes(name, out) } else { self.write(name, out) }
    }
}
