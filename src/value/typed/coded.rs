//! A column as codes into a dictionary. Whatever depends only on a value is then worked out once for each entry.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::series::{gather, spread};
use super::{Series, Stored};
use crate::Cells;
use crate::value::small::Small;
use crate::value::terms::Terms;

/// The values of a dictionary, and after them one that stands for null. It belongs to one task.
pub(crate) struct Entries {
    /// No other dictionary has the same.
    pub(crate) id: u64,
    pub(crate) values: Stored<'static>,
    /// The entries as text, as JSON, as numbers and as the terms of a sum, unless some of them have no such form.
    pub(crate) text: View<Cells<'static>>,
    pub(crate) json: View<Cells<'static>>,
    pub(crate) numbers: View<Vec<Small>>,
    pub(crate) terms: View<Terms>,
    /// What some functions have given for the entries so far, each under the function's address.
    pub(crate) results: RefCell<Vec<(usize, Vec<u32>)>>,
}

/// The entries of a dictionary in another form.
#[derive(Default)]
pub(crate) struct View<T> {
    made: OnceCell<Option<T>>,
    /// The rows that have been converted one by one instead.
    rows: Cell<usize>,
}

impl<T> View<T> {
    /// The view, for so many more `rows`. It is made once those have been half as many as the `entries`, since a selective filter
    /// may leave only a few.
    pub(crate) fn for_rows(
        &self,
        rows: usize,
        entries: &Entries,
        make: impl FnOnce(&Series<'_>) -> Option<T>,
    ) -> Option<&T> {
        self.rows.set(self.rows.get() + rows);
        (2 * self.rows.get() >= entries.values.len())
            .then(|| self.made.get_or_init(|| make(&entries.series())).as_ref())?
    }
}

impl Entries {
    /// A larger dictionary does not stay in the cache, and seldom has each entry used often enough to pay.
    pub(crate) const MOST: usize = 1 << 16;

    /// The results of no more functions than this are kept.
    pub(crate) const MOST_RESULTS: usize = 8;

    pub(crate) fn new(mut values: Stored<'static>) -> Rc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        values.push_blank();
        let (id, (text, json, numbers, terms, results)) = (COUNT.fetch_add(1, Relaxed), Default::default());
        Rc::new(Self { id, values, text, json, numbers, terms, results })
    }

    /// The code of null, which is the highest.
    pub(crate) fn null(&self) -> u32 {
        self.values.len() as u32 - 1
    }

    pub(crate) fn series(&self) -> Series<'_> {
        let nulls = (0..=self.null()).map(|code| code == self.null()).collect();
        Series { nulls, ..self.values.select(None).into() }
    }
}

pub(crate) struct Coded {
    pub(crate) entries: Rc<Entries>,
    pub(crate) codes: Vec<u32>,
    has_nulls: bool,
}

impl Coded {
    /// `codes` has one for each row that is not among the `nulls`, which may be empty.
    pub(crate) fn new(entries: Rc<Entries>, codes: Vec<u32>, nulls: &[bool]) -> Self {
        Self { codes: spread(codes, nulls, entries.null()), entries, has_nulls: !nulls.is_empty() }
    }

    pub(super) fn select(&self, rows: Option<&[u32]>) -> Series<'_> {
        let (some, null) = (rows.map(|rows| gather(&self.codes, rows)), self.entries.null());
        let codes = some.as_ref().unwrap_or(&self.codes);
        let nulls = if self.has_nulls { codes.iter().map(|&code| code == null).collect() } else { Vec::new() };
        Series { nulls, ..self.entries.values.select(Some(codes)).into() }
    }
}
