//! MapReduce for one machine: sort, count, group and join files larger than memory, within one budget.
//!
//! A [`Job`] maps an [`Input`] to pairs, sorts them by key, streams each group to a [`Reducer`] and writes an
//! [`Output`]. A [`Sorter`] is the same sort without a job. [`testing`] has drivers for unit tests.
//!
//! ```no_run
//! use millrace::{Config, Emitter, Files, Job, Output, Sum, TaskResult, Text};
//!
//! fn words(_offset: u64, line: &[u8], out: &mut Emitter<[u8], u64>) -> TaskResult {
//!     millrace::words(line).try_for_each(|word| out.emit(word, 1))
//! }
//!
//! Job::map(Files::lines(["books"]), words)
//!     .combine(Sum)
//!     .reduce(Sum)
//!     .write(&Config::new().memory(256 << 20), Output::file("counts.tsv", Text))?;
//! # Ok::<(), millrace::Error>(())
//! ```
//!
//! The library never prints or exits, and installs no signal handler unless [`Config::map_input`] asks.

mod codec;
#[cfg(feature = "parquet")]
mod columnar;
mod compression;
mod config;
mod error;
#[cfg(feature = "ops")]
mod frame;
mod input;
mod job;
mod memory;
mod notice;
mod output;
mod pipeline;
mod scan;
mod shuffle;
mod signature;
mod spelling;
mod store;
mod sync;
#[cfg(feature = "tables")]
mod table;
mod tally;
#[cfg(feature = "tables")]
mod text;
#[cfg(feature = "ops")]
mod typed;
#[cfg(feature = "ops")]
mod value;

#[cfg(feature = "parquet")]
pub mod arrow;
pub mod cluster;
#[cfg(feature = "ops")]
pub mod ops;
#[cfg(feature = "cli")]
pub mod program;
#[cfg(feature = "streaming")]
pub mod streaming;
pub mod testing;

use cluster::SCHEMES;
pub use codec::{AsSerde, Data, Decoder, Encode, Encoder, Part, Serde, descending};
pub use compression::Compression;
pub use config::{Cancel, Config};
pub use error::{BoxError, Error, ErrorKind, Place, Result, TaskResult};
pub use input::{
    Channel, FileSplit, Files, Footer, Input, InputCommand, InputFormat, InputSize, Lines, Records, Split, Words,
};
pub use job::{Balance, Combiner, Emitter, Inputs, Job, Mapper, PairStream, Pairs, Partitioner, Reducer, Task, Values};
pub use job::{Identity, Max, Min, Sum, Summable};
pub use job::{Pusher, Sorted, Sorter, sort};
pub use memory::Budget;
pub use notice::{Notice, Phase, Plan, Progress};
pub use output::{Output, OutputFormat, PartWriter, Text, ToText};
pub use scan::words;
pub use shuffle::{Counters, Report, Spool};
pub use signature::Signature;
#[doc(hidden)]
pub use store::Dialect;
#[cfg(feature = "tables")]
pub use table::{Batch, Batches, Format, Quotes, Row, Schema, Table};
pub use tally::Tally;
#[cfg(feature = "tables")]
pub use text::Cells;
