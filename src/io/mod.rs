//! Bytes in and out: files to splits, pairs to files, their compression, and the traits of remote stores.

pub(crate) mod compression;
pub(crate) mod input;
pub(crate) mod output;
#[cfg(feature = "ops")]
pub(crate) mod scratch;
pub(crate) mod store;
