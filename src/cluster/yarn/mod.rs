//! Jobs on a YARN cluster, through the user's own Hadoop Streaming.
//!
//! ```text
//! submit ─► submission ─► client ─► task (map) ─► wire ─► task (reduce) ─► results ─► the output
//! ```
//!
//! A job of several shuffles takes that way once for each, and the results of one round are the input of the next. What a
//! job of a plan leaves for a later one is kept on HDFS.
//!
//! Each task is this same program with the same arguments, so it builds the same jobs. It is told the outcome of those
//! before its own, and runs one share of that on the ordinary engine. Hadoop starts and retries the tasks, and carries batches of pairs between them. It never
//! sees a record or a key, so its rules for lines and for order have no say in the result.

mod client;
mod command;
mod container;
mod kept;
mod log;
mod manifest;
mod results;
mod staging;
mod submission;
mod submit;
mod task;
mod wire;

pub use client::Hadoop;
pub(crate) use submit::Submitter;
pub(crate) use task::{is_task, run_task};
