//! Parquet files. The `parquet` crate knows their footers and schemas. Their pages are [decoded](read) and [encoded](write) here,
//! since the crate would hold each page whole, and hide the codes of its dictionary.
//!
//! A [`Dataset`] is the footers of some files as one table, and [`RowGroups`] is that as a job's input. A
//! [`FileEncoder`] turns packed rows into a file.

mod calendar;
mod dataset;
mod footer;
mod input;
mod notes;
mod read;
#[cfg(feature = "yarn")]
mod shares;
mod statistics;
mod thrift;
mod write;

use std::cell::Cell;
use std::path::Path;

pub(crate) use self::dataset::Dataset;
pub(crate) use self::input::RowGroups;
pub(crate) use self::write::{Encoding, Layout};
use crate::{Error, Place, Result};

const MAGIC: &[u8; 4] = b"PAR1";

fn in_file(error: Error, name: &Path) -> Error {
    error.at(Place { file: Some(name.into()), ..Place::default() })
}

fn damaged(name: &Path, why: impl std::fmt::Display) -> Error {
    let why: String = why.to_string().replace("Parquet error: ", "").chars().take(200).collect();
    in_file(
        Error::data(format!("the Parquet file is damaged: {}", why.trim_start_matches("Parquet argument error: "))),
        name,
    )
}

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the process from printing the panic of a decoder, which becomes an error about its file.
#[cfg(feature = "cli")]
pub(crate) fn hush_decoders() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !IS_DECODING.get() {
            print(panic);
        }
    }));
}

/// Runs a decoder of the file `name`. Some damage makes one panic.
fn decoding<T, E: std::fmt::Display>(name: &Path, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    IS_DECODING.set(true);
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    caught.map_err(|_| damaged(name, "it cannot be decoded"))?.map_err(|why| damaged(name, why))
}
