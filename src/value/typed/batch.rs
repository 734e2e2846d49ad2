//! A batch of typed columns. Those of a file are decoded only when they are first asked for, and may be codes into a dictionary.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::{Coded, Entries, Series};
use crate::{Error, Result, TaskResult};

/// A column as its file has it.
pub(crate) enum Decoded {
    Plain(Series<'static>),
    Coded(Coded),
}

impl Decoded {
    /// The values of some `rows`, or of all.
    pub(crate) fn select(&self, rows: Option<&[u32]>) -> Series<'_> {
        match self {
            Self::Plain(series) => series.select(rows),
            Self::Coded(coded) => coded.select(rows),
        }
    }
}

type Decode = Box<dyn Fn(usize) -> Result<Decoded>>;

enum Columns<'a> {
    Ready(Vec<Series<'a>>),
    Deferred(Vec<OnceCell<Decoded>>, Decode),
}

/// Some rows, a column at a time.
pub(crate) struct ColumnBatch<'a> {
    columns: Columns<'a>,
    pub(crate) len: usize,
    /// The number of its first row in its input.
    pub(crate) offset: u64,
    /// About the bytes of its longest row.
    pub(crate) longest: usize,
}

/// What unwinds from the place where a column could not be decoded.
struct Undecodable(Error);

impl ColumnBatch<'static> {
    /// A batch of a file has up to so many rows.
    pub(crate) const ROWS: usize = 4096;

    /// A batch of `len` rows, which calls `decode` with the place of each of its `width` columns that is needed. It has to be
    /// [lent](Self::lend) to its reader.
    pub(crate) fn deferred(width: usize, len: usize, decode: impl Fn(usize) -> Result<Decoded> + 'static) -> Self {
        let columns = Columns::Deferred(std::iter::repeat_with(OnceCell::new).take(width).collect(), Box::new(decode));
        Self { columns, len, offset: 0, longest: 0 }
    }

    /// Calls `each` with it. A frame's views cannot fail, so a column that cannot be decoded unwinds to here, and no row is
    /// ever made without it.
    pub(crate) fn lend(&self, each: impl FnOnce(&Self) -> TaskResult) -> TaskResult {
        catch_unwind(AssertUnwindSafe(|| each(self))).unwrap_or_else(|cause| {
            Err(cause.downcast::<Undecodable>().unwrap_or_else(|other| resume_unwind(other)).0.into())
        })
    }
}

impl<'a> ColumnBatch<'a> {
    pub(crate) fn new(columns: Vec<Series<'a>>, len: usize) -> Self {
        Self { columns: Columns::Ready(columns), len, offset: 0, longest: 0 }
    }

    /// The same batch, whose first row is at `offset` and whose longest has about so many bytes.
    pub(crate) fn at(self, offset: u64, longest: usize) -> Self {
        Self { offset, longest, ..self }
    }

    fn decoded(&self, place: usize) -> Option<&Decoded> {
        let Columns::Deferred(columns, decode) = &self.columns else { return None };
        Some(
            columns[place]
                .get_or_init(|| decode(place).unwrap_or_else(|error| resume_unwind(Box::new(Undecodable(error))))),
        )
    }

    /// The values that a column has in some `rows`, or in all.
    pub(crate) fn select(&self, place: usize, rows: Option<&[u32]>) -> Series<'_> {
        match &self.columns {
            Columns::Ready(columns) => columns[place].select(rows),
            Columns::Deferred(..) => self.decoded(place).map(|own| own.select(rows)).unwrap_or_default(),
        }
    }

    /// A column's codes, if its dictionary is small enough for work on the entries to pay.
    pub(crate) fn coded(&self, place: usize) -> Option<&Coded> {
        let Decoded::Coded(coded) = self.decoded(place)? else { return None };
        Some(coded).filter(|coded| coded.entries.null() as usize <= Entries::MOST)
    }
}
