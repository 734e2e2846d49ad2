//! What turns built-in jobs into the jobs of the engine.
//!
//! 1. A [`Binder`] makes a tree of [`Step`]s, whose leaves read files. That gives every column its place and its type.
//! 2. From the last step to the first, each tells its inputs what is [wanted](step::Wanted) of them: which columns, whether their
//!    order shows, and which tests they may as well make early.
//! 3. From the first step to the last, each adds to a [`Pipeline`]. Steps with no shuffle between them run in one task.
//! 4. A [`Writer`], which alone knows the format of the result, ends the last pipeline.

mod attempt;
mod bind;
mod filter;
mod findings;
mod join_builder;
mod lakehouse;
mod mapper;
mod merged_report;
mod pipeline;
mod prescan;
mod projection;
mod reading;
mod reducer;
mod replay;
mod reread;
mod run;
mod scan;
mod slices;
mod step;
mod stored;
mod survey;
mod tables;
mod union;
mod write;

pub(crate) use self::attempt::attempt;
pub(crate) use self::bind::{Binder, Bound, Context, Input, Request};
pub(crate) use self::join_builder::JoinBuilder;
pub(crate) use self::mapper::{EncodeWith, FrameMapper, LONGEST_KEPT, PerTask, PerThread, each_row, table_memory};
pub(crate) use self::merged_report::MergedReport;
pub(crate) use self::pipeline::{BATCH_BYTES, BATCH_ROWS, FileReader, Next, Pipeline};
pub(crate) use self::reducer::{Records, RowReducer, RowSink, reduce_to_lines};
pub(crate) use self::reread::Rereadable;
pub(crate) use self::run::Run;
pub(crate) use self::slices::Entries;
pub(crate) use self::step::{Call, Estimate, Needs, Operator, Parts, Step, Wanted};
pub(crate) use self::stored::{Observer, Stored};
pub(crate) use self::tables::Listing;
pub use self::tables::Tables;
pub use self::write::{Destination, Screen};
pub(crate) use self::write::{TypedReader, Writer};
