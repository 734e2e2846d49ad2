//! Values that have a type of their own, as those of Parquet do, and their way to and from text.
//!
//! A column of them is a [`Series`]. A row travels through a shuffle as [`packed`] cells.
#![cfg_attr(not(feature = "parquet"), allow(dead_code))]

mod batch;
#[cfg(feature = "parquet")]
pub(crate) mod block;
mod coded;
#[cfg(feature = "parquet")]
mod declared;
mod evidence;
#[cfg(feature = "parquet")]
pub(crate) mod groups;
mod inference;
mod kind;
pub(crate) mod packed;
pub(crate) mod parse;
pub(crate) mod render;
mod rows;
mod series;

pub(crate) use self::batch::ColumnBatch;
#[cfg(feature = "parquet")]
pub(crate) use self::batch::Decoded;
pub(crate) use self::coded::{Coded, Entries, View};
#[cfg(feature = "parquet")]
pub(crate) use self::declared::{Declared, TableNotes};
pub(crate) use self::evidence::{Evidence, Rank};
pub(crate) use self::inference::{Ambiguity, Class, Inference, Setting};
pub(crate) use self::kind::{Field, Kind};
pub(crate) use self::rows::{Packable, pack};
#[cfg(feature = "parquet")]
pub(crate) use self::series::spread;
pub(crate) use self::series::{Series, Stored, gather};
