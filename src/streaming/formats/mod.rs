//! Hadoop's file formats, for streaming jobs and library jobs alike.

mod codec;
mod files;
mod flow;
mod lines;
mod listing;
mod sequence_reader;
mod sequence_writer;
mod splits;
mod text_writer;
pub(super) mod typed_bytes;
mod window;
mod writable;
mod xml;

pub(super) use crate::io::input::listing::Subfolders;
pub use codec::Codec;
pub use files::{HadoopFiles, HadoopFormat, HadoopSplit, Pair};
pub use listing::glob;
pub(super) use listing::split_at_commas;
pub use sequence_writer::{SequenceCompression, SequenceFile};
pub use splits::SplitRule;
pub(super) use text_writer::TextParts;
pub(super) use window::{Window, WindowLimits};
pub(super) use writable::Classes;
pub use writable::{Class, ToWritable, Writable};
