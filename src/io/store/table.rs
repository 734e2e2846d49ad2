//! A table in another system, shown as lines of text so that every reader of text can read it.

use std::any::Any;
use std::sync::Arc;

use crate::base::config::Config;
use crate::base::error::Result;

pub(crate) type OpenTable = fn(&str, Dialect, &Config) -> Result<TextTable>;

/// How a reader wants a table's rows spelt.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "hbase"), expect(dead_code))]
pub struct Dialect {
    pub(crate) separator: u8,
    /// Whether fields can be quoted, as in CSV.
    pub(crate) quoted: bool,
    pub(crate) header: bool,
}

impl Dialect {
    pub(crate) const LINES: Self = Self { separator: b'\t', quoted: false, header: false };
}

pub(crate) struct TextTable {
    /// Empty, or a whole line.
    pub(crate) header: Vec<u8>,
    /// In the table's order.
    pub(crate) pieces: Vec<Arc<dyn Piece>>,
}

/// A range of a table's rows, which can be read beside the others.
pub(crate) trait Piece: Send + Sync {
    fn open<'a>(&'a self, permits: Permits<'a>) -> Box<dyn Chunks + 'a>;
}

/// Waits for a turn at the budget's room for one long record, which lasts until the result is dropped.
pub(crate) type Permits<'a> = &'a dyn Fn() -> Box<dyn Any>;

pub(crate) trait Chunks {
    /// The next few whole lines.
    fn next(&mut self) -> Result<Option<&[u8]>>;
}
