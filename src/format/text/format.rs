//! The kinds of file that hold tables, and what the start of one shows.

use std::path::Path;
use std::sync::Arc;

use super::access_log;
use super::non_records::Header;
use super::syntax::Syntax;
use crate::io::compression::Compression;

/// The kind of file that a [`Table`](super::Table) reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub enum Format {
    /// Lines with no header, whose fields are split at a separator, else at runs of blanks.
    #[default]
    Lines,
    /// A header, then rows whose fields can be quoted. The separator is found from the first rows.
    Csv,
    /// A header, then rows split at tabs. A quote that does not enclose a whole field is text.
    Tsv,
    /// A JSON value on each line. Columns are paths such as `user.id`.
    JsonLines,
    /// A web server's log in the common or the combined format.
    AccessLog,
    /// Parquet, which only the built-in jobs read.
    Parquet,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 6] = [Self::Lines, Self::Csv, Self::Tsv, Self::JsonLines, Self::AccessLog, Self::Parquet];

    /// A file's extension in lower case, under any of a compression.
    pub(crate) fn extension_of(path: &Path) -> Option<String> {
        let path = crate::base::web::without_query(path);
        let bare = if Compression::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        Some(bare.extension()?.to_str()?.to_ascii_lowercase())
    }

    /// The format that a file's extension names, if it names one.
    pub fn of_path(path: &Path) -> Option<Self> {
        match &*Self::extension_of(path)? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    /// Whether rows can be converted to it, and its name is an extension.
    #[cfg(feature = "ops")]
    pub(crate) fn is_target(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::JsonLines | Self::Parquet)
    }

    /// Whether its separator, its header and its quotes are open, and so have to be found or told.
    #[cfg(feature = "ops")]
    pub(crate) fn has_dialects(self) -> bool {
        matches!(self, Self::Lines | Self::Csv | Self::Tsv)
    }

    /// Whether a whole record is compared by the values of its fields, and not by its text.
    #[cfg(feature = "ops")]
    pub(crate) fn is_compared_by_fields(self) -> bool {
        matches!(self, Self::Csv | Self::AccessLog)
    }

    /// `lines`, `csv`, `tsv`, `jsonl`, `access-log` or `parquet`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
            Self::AccessLog => "access-log",
            Self::Parquet => "parquet",
        }
    }
}

/// The field of an optional column that the header lacks. No row is that wide.
pub(crate) const ABSENT: usize = u32::MAX as usize;

/// What the start of a file showed about its rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Schema {
    /// The kind of file.
    pub format: Format,
    /// What fields are split at. `None` is runs of blanks, or JSON.
    pub separator: Option<u8>,
    /// How its first line ends.
    pub line_end: &'static [u8],
    /// The names in the header, if there is one. For JSON, those of the members of the first records.
    pub names: Option<Vec<Vec<u8>>>,
    /// The number of fields in the header, or else in the first row.
    pub width: usize,
    /// The field that each selected column is.
    pub selected: Vec<usize>,
    /// Whether the first rows have a number that can only have a decimal comma. Between tabs, only the selected
    /// columns count.
    pub shows_decimal_commas: bool,
    /// The name that each selected column was selected by.
    pub(super) selected_names: Vec<String>,
    /// How rows are split, if that is at a separator.
    pub(crate) syntax: Option<Syntax>,
    /// For the first file: whether the header, or else one of the first rows, has each selected column.
    #[cfg_attr(not(feature = "ops"), expect(dead_code))]
    pub(crate) present: Vec<bool>,
    /// The header, by which the rows that are no records are known.
    pub(super) header_row: Option<Arc<Header>>,
    /// The comment that lists the fields of a log. Such a log has comments among its records too.
    pub(super) fields_line: Option<Vec<u8>>,
    /// For an access log: the columns that it has beyond those of the combined format.
    pub(super) log: access_log::Shape,
    /// For JSON: whether each selected column is matched by case and spaces, because the first record needs that.
    pub(super) loose: Vec<bool>,
    /// For JSON: whether it is one array of records, or has records that span lines.
    pub(super) is_document: bool,
    /// For JSON: whether that is one array, which has to be closed.
    pub(super) is_array: bool,
    /// For a later file whose rows are rewritten like the first file's: its field for each of that one's.
    pub(super) order: Option<Vec<usize>>,
    /// Whether such rows get a space after each separator.
    pub(super) gains_padding: bool,
}

impl Schema {
    /// The byte that ends a row.
    #[inline]
    pub(crate) fn end(&self) -> u8 {
        self.line_end.last().copied().unwrap_or(b'\n')
    }

    /// The names of its fields. JSON has members in place of fields.
    pub(crate) fn header(&self) -> Option<&[Vec<u8>]> {
        self.names.as_deref().filter(|_| self.format != Format::JsonLines)
    }

    /// The field that a selected column is, unless the table lacks it.
    #[cfg(feature = "ops")]
    pub(crate) fn field_of(&self, selected: usize) -> Option<usize> {
        Some(self.selected[selected]).filter(|&field| field != ABSENT)
    }

    /// Its names, without spaces round them.
    #[cfg(feature = "ops")]
    pub(crate) fn trimmed_names(&self) -> Vec<Vec<u8>> {
        self.names.iter().flatten().map(|name| name.trim_ascii().to_vec()).collect()
    }

    /// Where the text of the line that starts at `start` and stops at `stop` ends: before any CR of its line end.
    #[inline(always)]
    pub(super) fn text_end(&self, data: &[u8], start: usize, stop: usize) -> usize {
        let before_return = |end: usize| end - usize::from(end > start && data[end - 1] == b'\r');
        if self.line_end.len() > 2 { before_return(before_return(stop)) } else { before_return(stop) }
    }
}
