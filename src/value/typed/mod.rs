//! Values that have a type of their own, as those of Parquet do, and their way to and from text.
//!
//! A column of them is a [`Series`]. A row travels through a shuffle as [`packed`] cells.
#![cfg_attr(not(feature = "parquet"), allow(dead_code))]

#[cfg(feature = "parquet")]
mod declared;
mod evidence;
mod inference;
mod kind;
pub(crate) mod packed;
pub(crate) mod parse;
pub(crate) mod render;
mod rows;
mod series;

#[cfg(feature = "parquet")]
pub(crate) use self::declared::{Declared, TableNotes};
pub(crate) use self::evidence::{Evidence, Rank};
pub(crate) use self::inference::{Class, Doubt, Inference, Setting};
pub(crate) use self::kind::{Field, Kind};
pub(crate) use self::rows::{Packable, pack};
pub(crate) use self::series::{ColumnBatch, Series, Stored};
