//! The library, through its public API.

#[path = "../common/mod.rs"]
mod common;

#[expect(dead_code, reason = "only its test is wanted here")]
#[path = "../../examples/wordcount.rs"]
mod wordcount;

#[cfg(feature = "parquet")]
mod arrow;
mod checkpoints;
mod combining;
mod driver_types;
mod drivers;
mod failures;
mod jobs;
mod key_types;
mod keys;
mod model;
mod outputs;
#[cfg(feature = "ops")]
mod plans;
mod pushers;
#[cfg(feature = "tables")]
mod rows;
mod service;
mod sorter;
mod streams;
#[cfg(feature = "tables")]
mod tables;
