//! The built-in jobs. Each reaches the engine only as a [`Job`](crate::Job), as a user's would.
//!
//! Keys, columns and filters are spelt as on the command line; `docs/tables.md` has the rules.

mod agg;
mod check;
mod clock;
mod dedup;
mod diff;
mod explode;
mod generate;
mod gnu;
mod head;
mod join;
mod plan;
mod refinement;
mod select;
mod shuffle;
mod sort;
mod top;
mod window;
mod without_key;
mod words;

pub use crate::plan::{Destination, Screen, Tables};
pub use crate::value::time::Dates;
pub use agg::{Aggregate, Describe, Figure};
pub use check::{Check, Verdict};
pub use dedup::Dedup;
pub use diff::{Diff, Differences};
pub use generate::{Sample, generate};
pub use gnu::{KeySpec, LineSort};
pub use join::{Join, JoinKind};
pub use plan::Plan;
pub use refinement::Refinement;
pub use select::Select;
pub use shuffle::{Shuffle, shuffle, shuffle_first};
pub use sort::TableSort;
pub use window::Window;
pub use words::WordCount;
