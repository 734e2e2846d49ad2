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

mod base;
mod codec;
#[cfg(feature = "tables")]
mod format;
#[cfg(feature = "ops")]
mod frame;
mod io;
mod job;
#[cfg(feature = "ops")]
mod plan;
mod shuffle;
#[cfg(feature = "tables")]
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

pub use base::config::{Cancel, Config};
pub use base::error::{BoxError, Error, ErrorKind, Place, Result, TaskResult};
pub use base::memory::Budget;
pub use base::notice::{Notice, Phase, Plan, Progress};
pub use base::scan::words;
pub use base::signature::Signature;
pub use base::tally::Tally;
use cluster::SCHEMES;
pub use codec::{AsSerde, Data, Decoder, Encode, Encoder, Part, Serde, descending};
#[cfg(feature = "tables")]
pub use format::text::{Batch, Batches, Format, Quotes, Row, Schema, Table};
pub use io::compression::Compression;
pub use io::input::{
    Channel, FileSplit, Files, Footer, Input, InputCommand, InputFormat, InputSize, Lines, Records, Split, Words,
};
pub use io::output::{Output, OutputFormat, PartWriter, Text, ToText};
#[doc(hidden)]
pub use io::store::Dialect;
pub use job::{Balance, Combiner, Emitter, Inputs, Job, Mapper, PairStream, Pairs, Partitioner, Reducer, Task, Values};
pub use job::{Identity, Max, Min, Sum, Summable};
pub use job::{Pusher, Sorted, Sorter, sort};
pub use shuffle::{Counters, Report, Spool};
#[cfg(feature = "tables")]
pub use value::text::Cells;
