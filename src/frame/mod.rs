//! The rows of a batch as typed columns. Each column is parsed or computed once, when it is first asked for.
//!
//! A cell that is not of its type is missing in its vector, which lists it as a [`Fault`]. Whoever needs the vector
//! decides what becomes of that row, so no loop over a column can fail.

mod canonical;
mod columns;
mod dictionary;
mod encoder;
mod expression;
mod key;
mod numbers;
mod profile;
mod times;
mod typed;

use std::borrow::Cow;
use std::cell::OnceCell;

pub(crate) use self::canonical::is_same_json;
use self::columns::Node;
pub(crate) use self::columns::{ColumnId, Columns, Condition, Conventions, Need as Mention};
pub(crate) use self::dictionary::Dictionary;
pub(crate) use self::encoder::{KeyEncoder, MISSING, encode_bare};
pub(crate) use self::expression::Pattern;
pub(crate) use self::key::{Key, Keys, Type, Whole};
pub(crate) use self::numbers::{Numbers, Value};
pub(crate) use self::profile::ColumnProfile;
use self::profile::Looks;
use self::times::Times;
pub(crate) use self::typed::packed_text;
use crate::text::RowSpan;
use crate::value::text::excerpt;
use crate::value::{ValueError, number, time};
use crate::{Batch, Cells, Error, Format};

/// A cell that is not of the type that it was read as.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) row: usize,
    column: ColumnId,
    why: ValueError,
}

impl Fault {
    /// Whether `--skip-bad` may drop its row.
    pub(crate) fn is_bad_data(&self) -> bool {
        !self.why.is_ambiguous
    }
}

/// A value for each row, and the faults that kept some rows from having one.
pub(crate) struct Vector<T> {
    pub(crate) values: T,
    pub(crate) faults: Vec<Fault>,
}

impl<T> From<T> for Vector<T> {
    fn from(values: T) -> Self {
        Self { values, faults: Vec::new() }
    }
}

#[derive(Default)]
struct Cache<'a> {
    text: OnceCell<Vector<Cells<'a>>>,
    json: OnceCell<Cells<'a>>,
    packed: OnceCell<Cells<'a>>,
    numbers: OnceCell<Vector<Numbers>>,
    ranks: OnceCell<Vec<u64>>,
    times: OnceCell<Vector<Times>>,
}

/// Some of the rows of a batch.
pub(crate) struct Frame<'a> {
    pub(crate) batch: &'a Batch,
    /// The selection vector.
    pub(crate) rows: Cow<'a, [RowSpan]>,
    pub(crate) columns: &'a Columns,
    /// What makes the offset of a row in its file a position in the whole input.
    base: u64,
    /// Whether the order of its rows is a matter of chance, because no later step can see it.
    pub(crate) is_unordered: bool,
    /// By column. An expression can have thousands that are never asked for.
    caches: Vec<OnceCell<Box<Cache<'a>>>>,
}

impl<'a> Frame<'a> {
    pub(crate) fn new(batch: &'a Batch, columns: &'a Columns, base: u64) -> Self {
        let caches = std::iter::repeat_with(OnceCell::new).take(columns.len()).collect();
        Self { batch, rows: batch.rows().into(), columns, base, is_unordered: false, caches }
    }

    /// The rows that are to be kept.
    pub(crate) fn filter(&self, keep: &[bool]) -> Self {
        let (mut kept, mut len) = (vec![0_u32; self.len()], 0);
        for (row, &keep) in (0..self.len() as u32).zip(keep) {
            kept[len] = row;
            len += usize::from(keep);
        }
        let rows: Vec<_> = kept[..len].iter().map(|&row| self.rows[row as usize]).collect();
        Self { rows: rows.into(), is_unordered: self.is_unordered, ..Self::new(self.batch, self.columns, self.base) }
    }

    /// For each row, whether it may pass the tests of `other`, which are the same columns. One with a bad value may.
    pub(crate) fn may_pass(&self, other: &Columns) -> Vec<bool> {
        let frame = Frame { rows: Cow::Borrowed(&self.rows), ..Frame::new(self.batch, other, self.base) };
        let Vector { mut values, faults } = frame.passing().unwrap_or_else(|| vec![true; self.len()].into());
        faults.iter().for_each(|fault| values[fault.row] = true);
        values
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// A number that grows from row to row through the whole input.
    #[inline(always)]
    pub(crate) fn position(&self, row: usize) -> u64 {
        self.base + self.batch.offset_of(&self.rows[row])
    }

    /// A row as it is in its file, without its line end.
    #[inline(always)]
    pub(crate) fn record(&self, row: usize) -> &'a [u8] {
        self.batch.text(&self.rows[row])
    }

    fn cache(&self, column: ColumnId) -> &Cache<'a> {
        self.caches[column].get_or_init(Box::default)
    }

    fn is_json(&self) -> bool {
        self.batch.schema().format == Format::JsonLines
    }

    /// The field that a column is, unless it is computed.
    fn field(&self, column: ColumnId) -> Option<usize> {
        self.columns.selected(column).map(|selected| self.batch.schema().selected[selected])
    }

    /// A column as text. JSON's arrays and objects are in a form that is the same for the same value.
    pub(crate) fn text(&self, column: ColumnId) -> &Vector<Cells<'a>> {
        let column = self.columns.resolve(column);
        self.cache(column).text.get_or_init(|| match self.field(column) {
            Some(field) if self.is_json() => {
                canonical::of_column(self.json(column), self.batch.values(&self.rows, field)).into()
            }
            Some(field) => self.batch.values(&self.rows, field).into(),
            None => expression::text(self, column),
        })
    }

    /// A column as JSON spells it. A missing value is empty.
    pub(crate) fn json(&self, column: ColumnId) -> &Cells<'a> {
        let column = self.columns.resolve(column);
        self.cache(column).json.get_or_init(|| match (self.field(column), self.columns.node(column)) {
            (Some(field), _) if self.is_json() => self.batch.fields(&self.rows, field),
            (_, Node::Choice(choice)) => choice.cells(self, |branch| self.json(branch)),
            (_, node) if node.is_json_literal() => self.text(column).values.clone(),
            _ => typed::json(self, column).unwrap_or_else(|| crate::table::json_strings(&self.text(column).values)),
        })
    }

    /// A column as the cells that a writer of `format` takes.
    pub(crate) fn cells(&self, column: ColumnId, format: Format) -> &Cells<'a> {
        match format {
            Format::JsonLines => self.json(column),
            Format::Parquet => self.packed(column),
            _ => &self.text(column).values,
        }
    }

    pub(crate) fn numbers(&self, column: ColumnId) -> &Vector<Numbers> {
        let column = self.columns.resolve(column);
        let parse = || numbers::parse(self, column);
        self.cache(column).numbers.get_or_init(|| expression::numbers(self, column).unwrap_or_else(parse))
    }

    /// A column's numbers with all their digits.
    pub(crate) fn digits(&self, column: ColumnId) -> Cells<'static> {
        self.numbers(column).values.to_text(b'.', false)
    }

    /// The [ranks](Numbers::ranks) of a column's numbers.
    fn ranks(&self, column: ColumnId) -> &[u64] {
        self.cache(self.columns.resolve(column)).ranks.get_or_init(|| self.numbers(column).values.ranks())
    }

    fn times(&self, column: ColumnId) -> &Vector<Times> {
        let column = self.columns.resolve(column);
        let parse = || typed::times(self, column).unwrap_or_else(|| times::parse(self, column));
        self.cache(column).times.get_or_init(|| expression::times(self, column).unwrap_or_else(parse))
    }

    /// The faults of a key's column, read as its type.
    pub(crate) fn faults(&self, key: &Key) -> &[Fault] {
        match key.kind_in(self.columns) {
            Type::Num if self.columns.profile(key.column).is_integer => &[],
            Type::Num => &self.numbers(key.column).faults,
            Type::Time | Type::Period(_) => &self.times(key.column).faults,
            _ if self.field(key.column).is_some() => &[],
            _ => &self.text(key.column).faults,
        }
    }

    /// Whether each row passes the tests of `--where`; `None` if there are none.
    pub(crate) fn passing(&self) -> Option<Vector<Vec<bool>>> {
        self.columns.filter.as_ref().map(|test| test.evaluate(self))
    }

    /// Whether `--where` may pass a row whose values lie between those of the two rows of this frame.
    #[cfg(feature = "parquet")]
    pub(crate) fn may_pass_between(&self) -> bool {
        self.columns.filter.as_ref().is_none_or(|test| test.may_pass_between(self))
    }

    /// The error for a fault, with advice that fits what the rest of its column looks like.
    #[cold]
    pub(crate) fn explain(&self, Fault { row, column, why }: Fault) -> Error {
        let (name, looks, is_time) =
            (self.columns.name(column), self.columns.looks(column), self.cache(column).times.get().is_some());
        let cell = if is_time {
            excerpt(times::cells(self, column).get(row))
        } else {
            excerpt(self.text(column).values.get(row))
        };
        if why == crate::value::decimal::TOO_LONG && cell.ends_with("inf") {
            let error = Error::data(format!("column {name}: an infinity cannot be computed with"));
            return error.advise("--skip-bad drops such records").at_offset(self.batch.offset_of(&self.rows[row]));
        }
        let advice = match (why.advice, looks) {
            (Some(advice), _) => advice.into(),
            _ if why == expression::VALUE_OR_COLUMN => expression::both_spellings(&cell),
            _ if matches!(self.columns.node(column), Node::Constant(_)) => "to join text, use concat(A, B)".into(),
            _ if self.record(row).starts_with(b"#") && self.batch.schema().format != Format::Parquet => {
                "if it is a leading comment, --comment '#' keeps it on top".into()
            }
            (_, Looks::Time) if why == number::NOT_A_NUMBER => {
                format!("times are not computed with; to compare or sort them, write {name}:time")
            }
            _ if time::is_time_of_day(&cell) => format!("to compare or sort times of day, write {name}:version"),
            (_, Looks::Text) if why == number::NOT_A_NUMBER || why == time::NOT_A_TIME => {
                format!("nor are most of its first values; a test or a key takes them as text with {name}:text")
            }
            _ => "--skip-bad drops such records".into(),
        };
        let error = Error::data(format!("column {name}: '{cell}' {}", why.fault));
        error.advise(&advice).at_offset(self.batch.offset_of(&self.rows[row]))
    }
}
