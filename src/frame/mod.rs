//! The one kind of batch that runs between the steps of a plan, and the columns that it has.
//!
//! A [`Frame`] is some rows of a batch that was read, beside some rows of each table that has been joined to that. A filter or a
//! join only changes those lists of rows. A column is gathered, parsed or computed when it is first asked for, in one loop.
//!
//! A cell that is not of its type is missing in its vector, which lists it as a [`Fault`]. Whoever needs the vector
//! decides what becomes of that row, so no loop over a column can fail.

#[cfg(feature = "parquet")]
mod block;
mod canonical;
mod cast;
mod coded;
mod column;
mod encoder;
mod expected;
mod expression;
mod fault;
mod guess;
mod key;
mod layout;
mod lookup;
mod matching;
mod members;
mod nested;
mod numbers;
mod ordinals;
mod profile;
mod read;
mod relation;
mod render;
mod respell;
mod row;
mod scope;
mod times;
mod tokens;
mod typed;
mod views;

use std::cell::OnceCell;

pub(crate) use self::canonical::is_same_json;
pub(crate) use self::cast::ConversionStep;
pub(crate) use self::coded::UNKNOWN;
use self::column::Node;
pub(crate) use self::column::{Column, ColumnId, Columns, Form, StepId};
pub(crate) use self::encoder::{KeyEncoder, MISSING, encode_bare, encode_plain};
pub(crate) use self::expression::{Aggregation, Extent, Pattern, Searcher, WindowCall, WindowFunction, Windows};
pub(crate) use self::fault::{Fault, Vector};
pub(crate) use self::guess::Assumption;
pub(crate) use self::key::{Key, KeyDecoder, Keys, Type};
pub(crate) use self::layout::Layout;
pub(crate) use self::numbers::{Numbers, Value};
pub(crate) use self::profile::Profile;
pub(crate) use self::read::{Demand, evidence_of_fields};
pub(crate) use self::relation::{Item, Members, Named, Relation, unique_name};
pub(crate) use self::render::Rendered;
pub(crate) use self::respell::write as respell;
pub(crate) use self::row::Target;
pub(crate) use self::scope::{Check, Condition, Scope};
pub(crate) use self::views::Carried;
use self::views::Views;
use crate::format::text::Selection;
use crate::value::typed::{ColumnBatch, Series};
use crate::{Batch, Error};

/// A batch that has some of the columns of a plan.
#[derive(Clone, Copy)]
pub(crate) enum Data<'a> {
    /// Text, with the step that reads it.
    Text(&'a Batch, StepId),
    Columns(&'a ColumnBatch<'a>, &'a Layout),
}

/// A batch, and its row for each row of a frame. With no list, those are its own rows.
struct Part<'a> {
    data: Data<'a>,
    rows: Option<Vec<u32>>,
}

/// The views of this many neighbouring columns are made room for at once. A plan can have thousands that no frame is asked for.
const VIEWS: usize = 16;
type ViewGroup<'a> = [OnceCell<Box<Views<'a>>>; VIEWS];

pub(crate) struct Frame<'a> {
    pub(crate) columns: &'a Columns,
    /// The first is the batch that the rows have come from.
    parts: Vec<Part<'a>>,
    len: usize,
    /// What makes the offset of a row in its file a position in the whole input.
    base: u64,
    /// The columns of numbers that a step has made for these rows, which no batch has.
    made: Vec<(ColumnId, Numbers)>,
    views: Vec<OnceCell<Box<ViewGroup<'a>>>>,
}

/// How many rows are to be kept.
#[inline]
pub(crate) fn count_chosen(keep: &[bool]) -> usize {
    memchr::memchr_iter(1, bytemuck::cast_slice(keep)).count()
}

/// The numbers of the rows that are to be kept.
pub(crate) fn chosen(keep: &[bool]) -> Vec<u32> {
    if 32 * count_chosen(keep) < keep.len() {
        return memchr::memchr_iter(1, bytemuck::cast_slice(keep)).map(|row| row as u32).collect();
    }
    /// The places of the bits that are set in each byte.
    static PLACES: [[u32; 8]; 256] = {
        let (mut all, mut index) = ([[0; 8]; 256], 0);
        while index < 8 * 256 {
            let (byte, bit) = (index / 8, index % 8);
            all[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
            index += 1;
        }
        all
    };
    let ((eights, rest), mut rows, mut len) =
        (bytemuck::cast_slice::<_, u8>(keep).as_chunks(), vec![0; keep.len() + 8], 0);
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    for (&eight, first) in eights.iter().chain([&last]).zip((0..).step_by(8)) {
        // The first product has a bit for each byte in its highest, and the second their sum.
        let [bits, count] = [0x0102_0408_1020_4080, u64::MAX / 255]
            .map(|factor| (u64::from_le_bytes(eight).wrapping_mul(factor) >> 56) as usize);
        rows[len..len + 8].copy_from_slice(&PLACES[bits].map(|place| first + place));
        len += count;
    }
    rows.truncate(len);
    rows
}

impl<'a> Frame<'a> {
    pub(crate) fn new(columns: &'a Columns, data: Data<'a>, base: u64) -> Self {
        let len = match data {
            Data::Text(batch, _) => batch.len(),
            Data::Columns(batch, _) => batch.len,
        };
        Self::of_parts(columns, vec![Part { data, rows: None }], len, base)
    }

    fn of_parts(columns: &'a Columns, parts: Vec<Part<'a>>, len: usize, base: u64) -> Self {
        let views = std::iter::repeat_with(OnceCell::new).take(columns.len().div_ceil(VIEWS)).collect();
        Self { columns, parts, len, base, made: Vec::new(), views }
    }

    /// The rows that are to be kept.
    pub(crate) fn filter(&self, keep: &[bool]) -> Self {
        self.joined(&chosen(keep), None)
    }

    /// Calls `each` with the rows that are to be kept, if there are any.
    pub(crate) fn with_rows<E>(&self, keep: &[bool], each: impl FnOnce(&Self) -> Result<(), E>) -> Result<(), E> {
        match count_chosen(keep) {
            0 => Ok(()),
            count if count == self.len() => each(self),
            _ => each(&self.filter(keep)),
        }
    }

    /// Some of its `rows`, which may repeat; each beside a row of `other`, if that is given.
    pub(crate) fn joined<'b>(&self, rows: &[u32], other: Option<Data<'b>>) -> Frame<'b>
    where
        'a: 'b,
    {
        let gathered = |part: &Part<'a>| {
            let own = part
                .rows
                .as_ref()
                .map_or_else(|| rows.into(), |own| rows.iter().map(|&row| own[row as usize]).collect());
            Part { data: part.data, rows: Some(own) }
        };
        let parts = self.parts.iter().map(gathered).chain(other.map(|data| Part { data, rows: None }));
        let made = self.made.iter().map(|(column, own)| (*column, own.gather(rows.iter().map(|&row| row as usize))));
        Frame { made: made.collect(), ..Frame::of_parts(self.columns, parts.collect(), rows.len(), self.base) }
    }

    /// Gives it a `column` that its step makes, with a number for each row.
    pub(crate) fn add_numbers(&mut self, column: ColumnId, numbers: Numbers) {
        self.made.push((column, numbers));
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Where a row is in its file.
    #[inline(always)]
    fn offset(&self, row: usize) -> u64 {
        let Part { data, rows } = &self.parts[0];
        match data {
            Data::Text(batch, _) => batch.offset_of(batch.row(rows.as_deref(), row)),
            Data::Columns(batch, _) => batch.offset + rows.as_ref().map_or(row as u64, |rows| rows[row].into()),
        }
    }

    /// A number that never falls from row to row through the whole input.
    #[inline(always)]
    pub(crate) fn position(&self, row: usize) -> u64 {
        self.base + self.offset(row)
    }

    /// The positions of its first and its last row.
    pub(crate) fn positions(&self) -> std::ops::RangeInclusive<u64> {
        self.position(0)..=self.position(self.len - 1)
    }

    /// Gives `error` the place of a row. One that has been through a shuffle has none.
    #[cold]
    pub(crate) fn blame(&self, error: Error, row: usize) -> Error {
        match self.parts[0].data {
            Data::Columns(_, layout) if !layout.is_of_file => error.at(Default::default()),
            _ => error.at_offset(self.offset(row)),
        }
    }

    /// About the bytes of its longest row.
    pub(crate) fn longest_row(&self) -> usize {
        self.longest_among(usize::MAX)
    }

    /// The same, unless all its rows are short. Only the last row of a batch of text can be longer than the rest together.
    pub(crate) fn long_row(&self) -> usize {
        self.longest_among(1)
    }

    fn longest_among(&self, last: usize) -> usize {
        let longest = |part: &Part<'_>| match part.data {
            Data::Text(batch, _) => {
                batch.rows().iter().rev().take(last).fold(0, |most, row| most.max(row.end - row.start)) as usize
            }
            Data::Columns(batch, _) => batch.longest,
        };
        self.parts.iter().map(longest).sum()
    }

    /// The batch of text that its rows have come from, if they have, and which of that batch's they are.
    pub(crate) fn text_rows(&self) -> Option<(&'a Batch, Selection<'_>)> {
        if let Part { data: Data::Text(batch, _), rows } = &self.parts[0] {
            Some((batch, rows.as_deref()))
        } else {
            None
        }
    }

    /// Whether a column is a part of the records of that batch.
    pub(crate) fn reads(&self, column: ColumnId) -> bool {
        let column = &self.columns[column];
        matches!((self.parts[0].data, &column.node), (Data::Text(_, step), Node::Read(_)) if step == column.step)
    }

    /// Whether a batch has a column, so that it need not be computed.
    fn stores(&self, column: ColumnId) -> bool {
        let has =
            |part: &Part<'_>| matches!(part.data, Data::Columns(_, layout) if layout.places.contains_key(&column));
        self.reads(column) || self.parts.iter().any(has)
    }

    /// A column that a batch has.
    fn stored(&self, column: ColumnId) -> Option<Series<'a>> {
        self.parts.iter().find_map(|Part { data, rows }| match (*data, &self.columns[column].node) {
            (Data::Text(batch, _), Node::Read(read)) if self.reads(column) => {
                Some(read.part.cells(batch, rows.as_deref()).into())
            }
            (Data::Text(..), _) => None,
            (Data::Columns(batch, layout), _) => Some(batch.select(*layout.places.get(&column)?, rows.as_deref())),
        })
    }

    fn views(&self, column: ColumnId) -> &Views<'a> {
        self.views[column / VIEWS].get_or_init(Box::default)[column % VIEWS].get_or_init(Box::default)
    }
}
