//! `diff`. Both inputs are shuffled by key, the old one first, and the reducer compares the two rows of each key.

mod columns;
mod compare;
mod row;

use std::sync::{Arc, OnceLock};

use self::columns::Alignment;
use self::compare::Comparer;
use super::deliver::{Destination, EncodeWith};
use super::join::Join;
use super::source::{FrameMapper, Source, each_row};
use super::tables::Tables;
use crate::frame::{Frame, Keys};
use crate::{Config, Emitter, Encoder, Error, Format, Job, Report, Result, Table};

const OLD: usize = 0;
const NEW: usize = 1;

/// A comparison of two tables. Its result is the rows that were added, removed or changed, sorted by key.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// How to read both inputs. Its two paths are the old and the new one.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`, which no two rows of an input may share. By default whole rows are compared, as
    /// multisets.
    pub by: Option<String>,
    /// The new input's format, if it is not that of `tables` or of its extension.
    pub right_format: Option<Format>,
    /// Whether the new input has a header, if that is not as `tables` says.
    pub right_header: Option<bool>,
    /// Tests that a new record has to pass. If there are none, it has to pass those of `tables`.
    pub right_filters: Vec<String>,
}

/// What a [`Diff`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Differences {
    /// The columns that only the old input has. They make no row differ.
    pub removed_columns: Vec<String>,
    /// The columns that only the new input has. They make no row differ.
    pub added_columns: Vec<String>,
    /// It counts the rows in the group `diff`, as `added`, `removed`, `changed` and `unchanged`.
    pub report: Report,
}

impl Differences {
    /// Whether the two inputs have the same columns and the same rows.
    pub fn is_empty(&self) -> bool {
        let is_none = |change| self.report.counters.get("diff", change) == 0;
        self.removed_columns.is_empty()
            && self.added_columns.is_empty()
            && ["added", "removed", "changed"].into_iter().all(is_none)
    }
}

/// The old input and the new one.
struct Sides {
    sources: [Source; 2],
    keys: [Keys; 2],
    alignment: OnceLock<Result<Alignment>>,
    /// Whether the reducers are in other processes than the mappers.
    is_delegated: bool,
}

impl Sides {
    /// It may be asked for once the job has opened both inputs.
    fn alignment(&self) -> Result<&Alignment> {
        let alignment = self.alignment.get_or_init(|| Alignment::new(&self.sources, self.keys.clone()));
        alignment.as_ref().map_err(|error| error.copy().at(Default::default()))
    }

    fn mapper(self: &Arc<Self>, side: usize) -> impl FrameMapper<[u8], [u8]> + use<> {
        let sides = self.clone();
        move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
            let alignment = sides.alignment()?;
            if alignment.note_members(side, frame) {
                if sides.is_delegated {
                    let why = "the first records of JSON do not show which columns both inputs have";
                    return Err(Error::usage(format!("{why}, which a cluster cannot follow; drop --cluster")).into());
                }
                out.task().forgo_checkpoints();
            }
            let (encoder, packer) = (alignment.keys[side].encoder(frame), row::Packer::new(alignment, side, frame));
            each_row(
                frame,
                #[inline(always)]
                |row| {
                    let write_value = |value: &mut Encoder<'_>| {
                        packer.pack(row, value);
                        Ok(())
                    };
                    out.emit_with(encoder.writer(row), EncodeWith(write_value))
                },
            )
        }
    }
}

impl Diff {
    fn sides(&self, to: &Destination, config: &Config) -> Result<Sides> {
        let filters = if self.right_filters.is_empty() { &self.tables.filters } else { &self.right_filters };
        let join = Join {
            tables: self.tables.clone(),
            by: self.by.clone(),
            right_format: self.right_format,
            right_header: self.right_header,
            right_filters: filters.clone(),
            ..Join::default()
        };
        let (readers, keys) = join.readers("diff", &self.tables.lets, to, config)?;
        let has_fields = self.by.is_some() || self.right_header.or(self.tables.header) == Some(true);
        let sources = readers.map(|reader| match has_fields || reader.format() != Format::Lines {
            true => reader.with_table(Table::all_fields).open().needing(crate::table::Need::Fields),
            false => reader.open(),
        });
        Ok(Sides { sources, keys, alignment: OnceLock::new(), is_delegated: config.is_delegated() })
    }

    /// Compares the tables.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Differences> {
        let sides = Arc::new(self.sides(to, config)?);
        let [old, new] = &sides.sources;
        let inputs = old.feed(sides.mapper(OLD)).with(new.files(), new.mapper(sides.mapper(NEW)));
        let job = to.divide(Job::map_each(inputs)).reduce(Comparer::new(&sides));
        let read = sides.clone();
        let heading = Arc::new(move || {
            read.sources.iter().try_for_each(Source::check)?;
            read.alignment().map(Alignment::header)
        });
        let typed = sides.clone();
        let result = old.with_result(new.knows_types(), move || Ok(typed.alignment()?.fields(&typed.sources)));
        let report = new.account(to.write_table(job, &result, true, heading, &new.reserve(&old.reserve(config)))?)?;
        let alignment = sides.alignment()?;
        Ok(Differences { removed_columns: alignment.only_in(OLD), added_columns: alignment.only_in(NEW), report })
    }
}
