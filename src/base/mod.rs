//! What every other folder stands on: the configuration, errors, the budget, helper threads and vector scanning.

pub(crate) mod config;
pub(crate) mod error;
pub(crate) mod memory;
pub(crate) mod notice;
pub(crate) mod percent;
pub(crate) mod pipeline;
pub(crate) mod scan;
pub(crate) mod signature;
mod spelling;
pub(crate) mod sync;
pub(crate) mod tally;
pub(crate) mod web;
