//! The formats of tables. Each is read as batches of rows.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
pub(crate) mod text;
