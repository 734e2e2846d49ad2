//! Drivers that test a mapper, a reducer or a chain of them on a few records, after MRUnit.
//!
//! They run the real engine, with its key encoding and its shuffle, on one thread.
//!
//! ```
//! use millrace::testing::MapReduceDriver;
//! use millrace::{Emitter, Sum, TaskResult};
//!
//! fn words(_: u64, line: &str, out: &mut Emitter<str, u64>) -> TaskResult {
//!     line.split(' ').try_for_each(|word| out.emit(word, 1))
//! }
//!
//! MapReduceDriver::new(words, Sum)
//!     .with_combiner(Sum)
//!     .with_input("hoge fuga foobar fuga hoge")
//!     .with_output("foobar", 1)
//!     .with_output("fuga", 2)
//!     .with_output("hoge", 2)
//!     .run_test();
//! ```

mod drivers;
mod expect;
mod replay;
#[cfg(feature = "tables")]
mod rows;

pub use drivers::{Driver, MapDriver, MapReduceDriver, PipelineDriver, ReduceDriver};
pub use expect::Outcome;
#[cfg(feature = "tables")]
pub use rows::rows;

#[cfg(feature = "tables")]
pub use crate::format::text::OwnedRow;
