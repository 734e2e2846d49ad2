//! Arrow's arrays to and from typed columns, and streams of its record batches as an input and as a result.
//!
//! `import` turns arrays into the series of a batch, and `export` turns series into arrays. Parquet is read through the first.

pub(crate) mod cast;
pub(crate) mod export;
pub(super) mod import;
mod input;
mod sink;
pub(super) mod types;

pub use self::input::ArrowInput;
pub(crate) use self::input::StreamBatches;
pub use self::sink::ArrowSink;
