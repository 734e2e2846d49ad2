//! `agg` and `count`: figures for each group, by hash aggregation.
//!
//! Each mapper numbers its groups in a dictionary, and keeps each figure's states in an array by that number. When
//! its memory is full, and at its end, it emits the states, which the reducer merges. Quantiles and distinct counts
//! have no state of a fixed size, so theirs is a list of values.

mod figures;
mod gathered;
mod groups;
mod lists;
mod map;
mod picks;
mod reduce;
mod result;
mod states;
mod sums;
mod varint;

use std::sync::Arc;

pub use self::figures::Figure;
use self::figures::Plan;
use self::map::Grouper;
use self::reduce::{Merger, ShardCounter};
use self::result::Figures;
use super::deliver::Destination;
use super::plan::handover::Rows;
use super::plan::pipeline::Feed;
use super::plan::step::{Request, Step, summary};
use super::source::Reader;
use super::tables::Tables;
use crate::memory::MIB;
use crate::table::Need;
use crate::value::decimal::DECIMALS;
use crate::{Config, Error, Format, Report, Result, Table};

/// Figures for each key, sorted by key.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`.
    pub by: Option<String>,
    /// Without `by`: whether each distinct record is a group. If not, there is one row for the whole input.
    pub whole_records: bool,
    /// The columns of the result, after the key.
    pub figures: Vec<Figure>,
    /// The decimals of a mean or a standard deviation.
    pub decimals: u32,
    /// Writes only this many rows, those with the highest first figure.
    pub top: Option<u64>,
    /// Which rows are written, and in which order.
    pub refinement: Refinement,
}

/// Which rows of a result are written, and in which order. Its columns are those of the result, such as `sum_amount`,
/// and have the types of their keys and figures.
#[derive(Clone, Debug, Default)]
pub struct Refinement {
    /// Tests, all of which a row has to pass.
    pub having: Vec<String>,
    /// `COL[:TYPE][:desc],...`. It also says which rows are the top ones. Ties stay in the order of their keys.
    pub order_by: Option<String>,
    /// `COL[:TYPE][:desc],...`. Writes the top rows for each value of these columns, in the order of those values.
    pub per: Option<String>,
}

impl Default for Aggregate {
    fn default() -> Self {
        let (tables, by, whole_records, figures, top, refinement) = Default::default();
        Self { tables, by, whole_records, figures, decimals: DECIMALS, top, refinement }
    }
}

impl Aggregate {
    /// Counts the records of each key; with no key, how often each record occurs.
    pub fn count(tables: Tables, by: Option<String>) -> Self {
        Self { tables, by, whole_records: true, figures: vec![Figure::Count], ..Self::default() }
    }

    /// Computes the figures.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        crate::ops::Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let (to, config, mut reader) = (request.to.clone(), request.run.config(), Reader::new(&self.tables, request)?);
        let plan = Plan::new(self, &mut reader)?;
        if plan.is_one_group() && to.parts.is_some() {
            return Err(Error::usage("there is one row without --by, and so nothing for --parts to divide"));
        }
        // A whole JSON record becomes a member of the result, so it has to be JSON.
        if reader.format() == Format::JsonLines && plan.keys.is_whole_record() {
            reader = reader.with_table(Table::all_fields);
        }
        if !plan.sees_order() {
            reader.ignores_order();
        }
        let (format, rows) = (reader.format(), if plan.is_by_records() { Rows::Split } else { Rows::None });
        let source = reader.open(rows)?.needing(Need::Selected);
        let for_lists = (config.budget() / 8 / config.max_threads()).clamp(gathered::LEAST_MEMORY, 256 * MIB);
        let memory = [if plan.lists.is_empty() { 0 } else { for_lists }, 0];
        let figures = Arc::new(Figures::new(plan, &source, request.wanted.clone(), format));
        let name = if self.whole_records { "count" } else { "agg" };
        let step = Step::new(summary(name, self.by.as_deref()), &[source], figures.clone(), move |run| {
            let mut job = figures.source.job(run, Grouper::new(&figures))?;
            if figures.plan.lists.iter().any(|list| list.is_sharded && list.is_distinct) {
                job = job.reduce(ShardCounter::new(&figures));
            }
            Ok(Feed::Rows(to.divide(job).reduce(Merger::new(&figures))))
        });
        Ok(Step { memory, ..step })
    }
}
