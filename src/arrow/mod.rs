//! Sorts, aggregates, deduplicates, joins and compares streams of Arrow's record batches, within the budget.
//!
//! Each builder takes a [`RecordBatchReader`], and gives one. `run` returns once the first rows are ready, and the rest
//! are made as they are read. `docs/arrow.md` has the rules for types.
//!
//! ```
//! use std::sync::Arc;
//!
//! use millrace::Config;
//! use millrace::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
//! use millrace::arrow::{Key, Sort};
//!
//! let batch = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![1, 3, 2])) as ArrayRef)])?;
//! let input = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
//! let mut sorted = Sort::by([Key::new("n").descending()]).run(input, &Config::new())?;
//! assert_eq!(**sorted.next().unwrap()?.column(0), Int64Array::from(vec![3, 2, 1]));
//! # Ok::<(), millrace::BoxError>(())
//! ```
//!
//! Several builders share one budget as the steps of a [`Plan`]:
//!
//! ```
//! # use std::sync::Arc;
//! # use millrace::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
//! use millrace::arrow::{Aggregate, ArrowInput, Dedup};
//! use millrace::ops::Plan;
//!
//! let batch = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![7, 3, 7])) as ArrayRef)])?;
//! let input = ArrowInput::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()));
//! let plan = Plan::from(input).then(Dedup::by(["n"])).then(Aggregate::by([""; 0]).sum("n"));
//! assert_eq!(**plan.stream(&millrace::Config::new())?.next().unwrap()?.column(0), Int64Array::from(vec![10]));
//! # Ok::<(), millrace::BoxError>(())
//! ```

mod key;
mod output;

use arrow_array::RecordBatchReader;
pub use {arrow_array as array, arrow_schema as schema};

use self::key::spelt;
pub use self::key::{Key, KeyType};
pub use self::output::ArrowOutput;
pub use crate::format::arrow::{ArrowInput, ArrowSink};
pub use crate::ops::JoinKind;
use crate::ops::{self, Figure, Plan, Tables};
use crate::{Config, Result};

/// Makes each builder a step of a [`Plan`].
macro_rules! steps {
    ($($builder:ident),*) => {$(
        impl From<$builder> for Plan {
            fn from(builder: $builder) -> Self {
                builder.0.into()
            }
        }
    )*};
}

steps!(Sort, Aggregate, Dedup, Join, Diff);

/// The plan that gives the rows of a stream.
impl From<ArrowInput> for Plan {
    fn from(stream: ArrowInput) -> Self {
        ops::Select { tables: tables([stream]), ..Default::default() }.into()
    }
}

impl Plan {
    /// Starts it, and gives its result as a stream once the first rows are ready.
    pub fn stream(self, config: &Config) -> Result<ArrowOutput> {
        ArrowOutput::of(config, move |to, config| self.run(to, config))
    }
}

fn tables<const N: usize>(streams: [ArrowInput; N]) -> Tables {
    Tables { paths: vec!["-".into(); N], streams: streams.into(), ..Tables::default() }
}

/// A stable sort. Nulls come last.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sort(ops::TableSort);

impl Sort {
    /// Sorts by `keys`; with none, by all the columns.
    pub fn by(keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::TableSort { by: spelt(keys), ..Default::default() })
    }

    /// Keeps only the first row of each key.
    pub fn unique(self) -> Self {
        Self(ops::TableSort { unique: true, ..self.0 })
    }

    /// Gives only the first `rows`, without sorting the rest.
    pub fn limit(self, rows: u64) -> Self {
        Self(ops::TableSort { limit: Some(rows), per: None, ..self.0 })
    }

    /// Gives the first `rows` for each value of `keys`, in the order of those values.
    pub fn limit_per(self, rows: u64, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::TableSort { limit: Some(rows), per: spelt(keys), ..self.0 })
    }

    /// Sorts `input`.
    pub fn run(self, input: impl RecordBatchReader + Send + 'static, config: &Config) -> Result<ArrowOutput> {
        Plan::from(ops::TableSort { tables: tables([ArrowInput::new(input)]), ..self.0 }).stream(config)
    }
}

/// Aggregates for each key, sorted by key. They follow the key's columns in the order in which they are added, with names
/// such as `sum_amount`, and ignore nulls.
#[derive(Clone, Debug)]
#[must_use]
pub struct Aggregate(ops::Aggregate);

/// Defines the methods that add an aggregate of one column.
macro_rules! figures {
    ($($(#[$doc:meta])* $method:ident => $figure:ident,)*) => {$(
        $(#[$doc])*
        pub fn $method(self, column: impl Into<Key>) -> Self {
            self.with(Figure::$figure(column.into().spelt()))
        }
    )*};
}

impl Aggregate {
    /// Groups by `keys`; with none, there is one row for the whole input.
    pub fn by(keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        let counting = ops::Aggregate::count(Tables::default(), spelt(keys));
        Self(ops::Aggregate { whole_records: false, figures: Vec::new(), ..counting })
    }

    fn with(mut self, figure: Figure) -> Self {
        self.0.figures.push(figure);
        self
    }

    /// Adds the number of rows.
    pub fn count(self) -> Self {
        self.with(Figure::Count)
    }

    figures! {
        /// Adds the exact sum.
        sum => Sum,
        /// Adds the least value.
        min => Min,
        /// Adds the greatest value.
        max => Max,
        /// Adds the mean.
        mean => Mean,
        /// Adds the standard deviation of a sample.
        stddev => Stddev,
        /// Adds the first value.
        first => First,
        /// Adds the last value.
        last => Last,
        /// Adds the exact number of different values.
        count_distinct => CountDistinct,
        /// Adds the exact median.
        median => Median,
    }

    /// Adds the exact quantile `share`, from 0 to 1.
    pub fn quantile(self, share: f64, column: impl Into<Key>) -> Self {
        self.with(Figure::Quantile(format!("{share}:{}", column.into().spelt())))
    }

    /// Sets the decimals of a mean or a standard deviation.
    pub fn decimals(self, decimals: u32) -> Self {
        Self(ops::Aggregate { decimals, ..self.0 })
    }

    /// Orders the result by its own columns.
    pub fn order_by(mut self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        self.0.refinement.order_by = spelt(keys);
        self
    }

    /// Gives only so many `rows`: the first by [`order_by`](Self::order_by), else those with the highest first aggregate.
    pub fn top(self, rows: u64) -> Self {
        Self(ops::Aggregate { top: Some(rows), ..self.0 })
    }

    /// Aggregates `input`.
    pub fn run(self, input: impl RecordBatchReader + Send + 'static, config: &Config) -> Result<ArrowOutput> {
        Plan::from(ops::Aggregate { tables: tables([ArrowInput::new(input)]), ..self.0 }).stream(config)
    }
}

/// Keeps one row for each key, in input order: the first, unless it is told otherwise. Rows with a null in their key are
/// all kept.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Dedup(ops::Dedup);

impl Dedup {
    /// Compares `keys`; with none, whole rows.
    pub fn by(keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::Dedup { by: spelt(keys), ..Default::default() })
    }

    /// Keeps the last row of each key.
    pub fn keep_last(self) -> Self {
        Self(ops::Dedup { keep: Some("last".into()), ..self.0 })
    }

    /// Keeps the first row with the least value of `column`.
    pub fn keep_min(self, column: impl Into<Key>) -> Self {
        Self(ops::Dedup { keep: Some(format!("min:{}", column.into().spelt())), ..self.0 })
    }

    /// Keeps the first row with the greatest value of `column`.
    pub fn keep_max(self, column: impl Into<Key>) -> Self {
        Self(ops::Dedup { keep: Some(format!("max:{}", column.into().spelt())), ..self.0 })
    }

    /// Also drops near-duplicates, as [`ops::Dedup::near`] does.
    pub fn near(self, similarity: f64) -> Self {
        Self(ops::Dedup { near: Some(similarity), ..self.0 })
    }

    /// Removes the duplicates of `input`.
    pub fn run(self, input: impl RecordBatchReader + Send + 'static, config: &Config) -> Result<ArrowOutput> {
        Plan::from(ops::Dedup { tables: tables([ArrowInput::new(input)]), ..self.0 }).stream(config)
    }
}

/// A join, sorted by key. It is an inner one unless it is told otherwise. A null matches nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Join(ops::Join);

impl Join {
    /// Matches rows by `keys`; with none, whole rows, nulls included.
    pub fn by(keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::Join { by: spelt(keys), ..Default::default() })
    }

    /// Names the key's columns in the right input, if they have other names there.
    pub fn right_by(self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::Join { right_by: spelt(keys), ..self.0 })
    }

    /// Says which rows to keep.
    pub fn kind(self, kind: JoinKind) -> Self {
        Self(ops::Join { kind, ..self.0 })
    }

    /// Gives the rows in the order of the left input, and then the right ones that have no match.
    pub fn input_order(self) -> Self {
        Self(ops::Join { input_order: true, ..self.0 })
    }

    /// Joins `left` and `right`.
    pub fn run(
        self,
        left: impl RecordBatchReader + Send + 'static,
        right: impl RecordBatchReader + Send + 'static,
        config: &Config,
    ) -> Result<ArrowOutput> {
        Plan::from(ops::Join { tables: tables([ArrowInput::new(left), ArrowInput::new(right)]), ..self.0 })
            .stream(config)
    }
}

/// The rows that were added, removed or changed, sorted by key, after the columns `change` and `changed`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Diff(ops::Diff);

impl Diff {
    /// Matches rows by `keys`, which no two rows of an input may share. With none, whole rows are compared as multisets.
    pub fn by(keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self(ops::Diff { by: spelt(keys), ..Default::default() })
    }

    /// Compares `old` and `new`. The report has the counters of [`ops::Differences`].
    pub fn run(
        self,
        old: impl RecordBatchReader + Send + 'static,
        new: impl RecordBatchReader + Send + 'static,
        config: &Config,
    ) -> Result<ArrowOutput> {
        Plan::from(ops::Diff { tables: tables([ArrowInput::new(old), ArrowInput::new(new)]), ..self.0 }).stream(config)
    }
}
