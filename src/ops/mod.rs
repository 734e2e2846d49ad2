//! The built-in jobs. Each reaches the engine only as a [`Job`](crate::Job), as a user's would.
//!
//! Keys, columns and filters are spelt as on the command line; `docs/tables.md` has the rules.

mod abridged;
mod agg;
mod check;
mod convert;
mod dedup;
mod deliver;
mod diff;
mod fingerprint;
mod generate;
mod gnu;
mod input;
mod join;
mod keep;
mod lakehouse;
mod ledger;
#[cfg(feature = "hbase")]
mod load;
mod near;
mod partition;
mod plan;
mod projection;
mod reread;
mod scratch;
mod second_pass;
mod select;
mod shuffle;
mod sort;
mod source;
mod tables;
mod top;
mod words;

pub use crate::value::time::Dates;
pub use agg::{Aggregate, Figure, Refinement};
pub use check::{Check, Verdict};
pub use dedup::{Dedup, dedup};
pub use deliver::Destination;
pub use diff::{Diff, Differences};
pub use generate::{Sample, generate};
pub use gnu::{KeySpec, LineSort};
pub use join::{Join, JoinKind};
pub use plan::Plan;
pub use select::Select;
pub use shuffle::{Shuffle, shuffle, shuffle_first};
pub use sort::TableSort;
pub use tables::Tables;
pub use words::WordCount;
