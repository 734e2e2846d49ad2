//! The `millrace` command, as a user runs it.

#[path = "../common/mod.rs"]
mod common;

mod chain_model;
mod chains;
mod clusters;
mod containers;
mod converting;
mod defaults;
mod diff;
mod docs;
mod endings;
mod expressions;
#[cfg(target_os = "linux")]
mod faults;
mod folders;
mod fuzz;
mod gnu;
mod help;
mod input_commands;
mod large_models;
mod logs;
mod looking;
mod many_cores;
mod memory;
mod merging;
mod models;
mod near;
mod non_records;
mod options;
mod ordered;
#[cfg(feature = "parquet")]
mod ordered_model;
mod overwriting;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod peers;
mod periods;
#[cfg(feature = "parquet")]
mod random_parquet;
mod ranking;
mod reading;
#[cfg(target_os = "linux")]
mod replacing;
mod results;
mod resume;
mod resume_often;
mod round_trip;
mod run;
mod scale;
mod second_pass;
mod select;
mod types;
#[cfg(feature = "parquet")]
mod types_model;
mod urls;
