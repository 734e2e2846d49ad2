//! Memory: how much there is, who holds it, and buffers that really give it back.

mod allowance;
#[cfg(feature = "ops")]
mod arrays;
mod budget;
pub(crate) mod cache;
mod gate;
mod heap;
mod machine;
mod pages;

pub(crate) use allowance::{Allowance, Turn};
#[cfg(feature = "ops")]
pub(crate) use arrays::{footprint, grow, prefetch_ahead, reserve};
pub use budget::Budget;
pub(crate) use budget::Lease;
pub(crate) use gate::{Gate, Permit};
pub(crate) use heap::HeapGauge;
pub(crate) use machine::{default_budget, default_temp_dir, total_memory};
#[cfg(feature = "cli")]
pub(crate) use machine::{peak_memory, return_large_blocks};
pub(crate) use pages::{Pages, prefetch};

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// No budget admits a longer record: a pair twice this long still has a 31-bit length.
pub(crate) const RECORD_CEILING: usize = 1000 * MIB;

/// The longest input record under `budget`.
pub(crate) fn max_record(budget: usize) -> usize {
    (budget / 8).min(RECORD_CEILING)
}

/// The longest encoded pair under `budget`: a record, and a key as long as the record.
pub(crate) fn max_pair(budget: usize) -> usize {
    2 * max_record(budget) + 64 * KIB
}

/// The advice for something that needs `budget` bytes.
pub(crate) fn advise_budget(budget: usize) -> String {
    format!("it needs --memory {}M or more", budget.div_ceil(MIB))
}
