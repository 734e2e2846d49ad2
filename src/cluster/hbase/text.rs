//! Rows as fields of text, both ways: the row's key, then the columns that the URL names.
//!
//! Nothing is escaped. A value that the text cannot hold is an error, which names `hex=` as the way out.

use std::path::Path;
use std::sync::Arc;

use super::output::Stage;
use super::row::excerpt;
use super::scanner::{Scanner, USUAL_ROW, too_long};
use super::url::{Url, hex_byte};
use super::{Mutation, Row, Scan};
use crate::base::memory::KIB;
use crate::io::store::{self, Chunks, Dialect, Permits, Piece, TextTable};
use crate::{Config, Data, Error, Output, OutputFormat, PartWriter, Result};

const CHUNK: usize = 64 * KIB;

pub(in crate::cluster) fn open_as_text(url: &str, dialect: Dialect, config: &Config) -> Result<TextTable> {
    let url = Url::parse(url)?;
    if url.table.timestamp.is_some() {
        return Err(Error::usage(format!("{}: timestamp= is for an output; an input takes time=FROM..TO", url.table)));
    }
    let mut header = Vec::new();
    for name in url.names().filter(|_| dialect.header) {
        // Quotes keep a reader from taking another of its characters for the separator.
        let is_word = name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'-' | b'.'));
        if !write_field(&name, dialect, dialect.quoted && !is_word, &mut header) {
            return Err(Error::usage(format!("the name of the column {} needs --format csv", excerpt(&name))));
        }
    }
    header.last_mut().into_iter().for_each(|last| *last = b'\n');
    let scans = url.scan.by_region(&url.table.describe(&config.cancel)?)?;
    let shared = Arc::new(Shared { url, dialect, config: config.clone() });
    let pieces = scans.into_iter().map(|scan| Arc::new(Region { shared: shared.clone(), scan }) as _).collect();
    Ok(TextTable { header, pieces })
}

/// Writes a field and a separator, and tells whether the dialect can hold it.
fn write_field(value: &[u8], dialect: Dialect, quote: bool, out: &mut Vec<u8>) -> bool {
    let breaks = memchr::memchr3(dialect.separator, b'\n', b'\r', value).is_some();
    if dialect.quoted && (quote || breaks || value.contains(&b'"')) {
        out.push(b'"');
        for piece in value.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.last().filter(|&&last| last == b'"'));
        }
        out.push(b'"');
    } else {
        out.extend_from_slice(value);
    }
    out.push(dialect.separator);
    dialect.quoted || !(breaks || quote)
}

struct Shared {
    url: Url,
    dialect: Dialect,
    config: Config,
}

impl Shared {
    fn write_line(&self, row: &Row, out: &mut Vec<u8>) -> Result<()> {
        let Self { url, dialect, config } = self;
        let cells = url
            .columns
            .iter()
            .map(|column| (row.value(&column.family, &column.qualifier).unwrap_or_default(), column.hex, Some(column)));
        let fields = [(row.key(), url.hex_key, None)].into_iter().chain(cells);
        // Spelling can double a value, which matters only if it is long already.
        if row.bytes.len() > config.max_record() / 4 {
            let spelt = |(value, hex, _): (&[u8], _, _)| {
                3 + value.len() + if hex { value.len() } else { memchr::memchr_iter(b'"', value).count() }
            };
            let len = fields.clone().map(spelt).sum();
            if len > config.max_record() {
                return Err(too_long(row, len));
            }
        }
        // A reader of tables takes a line of nothing but blanks for no row at all.
        let is_blank =
            |value: &[u8]| value.iter().all(|&byte| matches!(byte, b' ' | b'\t') || byte == dialect.separator);
        let looks_empty = dialect.header && !url.hex_key && is_blank(row.key());
        for (value, hex, column) in fields {
            if hex {
                let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
                out.extend(
                    value.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).chain([dialect.separator]),
                );
            } else if !write_field(value, *dialect, looks_empty && column.is_none(), out) {
                let name = column.map_or(b"row".into(), |column| column.full_name());
                let (key, name) = (excerpt(row.key()), name.escape_ascii());
                return Err(Error::data(format!(
                    "in the row {key}, {name} holds the separator, a line end or only blanks; add &hex={name} to the URL, or read it as csv"
                )));
            }
        }
        out.last_mut().into_iter().for_each(|last| *last = b'\n');
        Ok(())
    }
}

struct Region {
    shared: Arc<Shared>,
    scan: Scan,
}

impl Piece for Region {
    fn open<'a>(&'a self, permits: Permits<'a>) -> Box<dyn Chunks + 'a> {
        let scanner = Scanner::new(&self.shared.url.table, &self.scan, &self.shared.config, permits);
        Box::new(Lines { shared: &self.shared, text: Vec::new(), scanner })
    }
}

struct Lines<'a> {
    shared: &'a Shared,
    text: Vec<u8>,
    scanner: Scanner<'a>,
}

impl Chunks for Lines<'_> {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        self.text.clear();
        // The permit of a long row lasts until the next is asked for, so it covers the row's text too.
        self.text.shrink_to(2 * USUAL_ROW);
        while self.text.len() < CHUNK
            && let Some(row) = self.scanner.next()?
        {
            self.shared.write_line(row, &mut self.text)?;
        }
        Ok(Some(&self.text[..]).filter(|text| !text.is_empty()))
    }
}

/// A table that is written as fields of text.
pub(crate) struct Loader {
    url: Arc<Url>,
    stage: Stage,
}

impl Loader {
    pub(crate) fn of_url(url: &Path) -> Result<Self> {
        let url = Url::parse(store::url(url)?)?;
        if url.narrows {
            return Err(Error::usage(format!("{}: start=, stop=, prefix= and time= are for an input", url.table)));
        }
        Ok(Self {
            stage: Stage::new(&url.table, url.columns.iter().map(|column| column.family.clone()).collect()),
            url: Arc::new(url),
        })
    }

    /// Fails as opening the output would.
    #[cfg(feature = "streaming")]
    pub(crate) fn check(&self, config: &Config) -> Result<()> {
        self.stage.open(config).map(drop)
    }

    pub(crate) fn rows(&self) -> FieldWriter {
        FieldWriter { url: self.url.clone(), stage: self.stage.clone(), mutation: Mutation::new() }
    }

    /// An output whose `format` has to write through [`rows`](Self::rows).
    pub(crate) fn output<'a, K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        format: impl OutputFormat<K, V> + 'a,
    ) -> Output<'a, K, V> {
        self.stage.clone().output(format)
    }
}

#[derive(Clone)]
pub(crate) struct FieldWriter {
    url: Arc<Url>,
    stage: Stage,
    /// Kept for its memory.
    mutation: Mutation,
}

impl FieldWriter {
    /// Puts one row.
    pub(crate) fn write(
        &mut self,
        mut fields: impl Iterator<Item: AsRef<[u8]>>,
        out: &mut PartWriter<'_>,
    ) -> Result<()> {
        let (url, key) = (&*self.url, fields.next());
        let key = key.as_ref().map_or(&[][..], AsRef::as_ref);
        let wrong = |why: String| Error::data(format!("cannot write the row {} to {}: {why}", excerpt(key), url.table));
        let unhex = |text: &[u8]| {
            let bytes = text.chunks(2).map(hex_byte).collect::<Option<Vec<_>>>();
            bytes.ok_or_else(|| wrong(format!("{} is not hexadecimal", excerpt(text))))
        };
        let (mut mutation, mut count) = (std::mem::take(&mut self.mutation), 0);
        for (column, field) in url.columns.iter().zip(&mut fields) {
            let bytes = column.hex.then(|| unhex(field.as_ref())).transpose()?;
            mutation = mutation.put(&column.family, &column.qualifier, bytes.as_deref().unwrap_or(field.as_ref()));
            count += 1;
        }
        count += fields.count();
        if count != url.columns.len() {
            return Err(wrong(format!(
                "it has {count} fields after its key, and columns= names {}",
                url.columns.len()
            )));
        }
        self.stage.write(url.hex_key.then(|| unhex(key)).transpose()?.as_deref().unwrap_or(key), &mutation, out)?;
        mutation.0.clear();
        mutation.0.shrink_to(USUAL_ROW);
        self.mutation = mutation;
        Ok(())
    }
}
