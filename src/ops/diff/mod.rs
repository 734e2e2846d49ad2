//! `diff`. Both inputs are shuffled by key, the old one first, and the reducer compares the two rows of each key.

mod columns;
mod compare;
mod row;

use std::sync::{Arc, OnceLock};

use self::columns::Alignment;
use self::compare::Comparer;
use super::deliver::{Destination, EncodeWith};
use super::join::{Join, start_both};
use super::plan::Plan;
use super::plan::handover::{Offer, Rows, Shape, Wanted};
use super::plan::pipeline::Feed;
use super::plan::step::{Outcome, Request, Step, summary};
use super::source::{FrameMapper, Source, each_row};
use super::tables::Tables;
use crate::frame::{Frame, Keys};
use crate::table::Need;
use crate::typed::Field;
use crate::{Config, Emitter, Encoder, Error, Format, Inputs, Job, Report, Result, Schema, Table};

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
    wanted: Option<Wanted>,
    shape: OnceLock<Result<Shape>>,
    /// Whether the reducers are in other processes than the mappers.
    is_delegated: bool,
}

impl Sides {
    /// It may be asked for once the job has opened both inputs.
    fn alignment(&self) -> Result<&Alignment> {
        let alignment = self.alignment.get_or_init(|| Alignment::new(&self.sources, self.keys.clone()));
        alignment.as_ref().map_err(Error::unplaced_copy)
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

impl Outcome for Sides {
    fn shape(&self) -> Result<Option<&Shape>> {
        let has_rows = self.sources.iter().any(|source| source.schema().is_some());
        let Some(wanted) = self.wanted.as_ref().filter(|_| has_rows) else { return Ok(None) };
        let bind = || {
            let (writer, names) = self.alignment()?.result();
            let has_header = !self.alignment()?.header().is_empty();
            let schema = Schema::of_written(writer, &names, has_header, &self.types()?);
            let fields = if has_header || writer.is_json() {
                wanted.fields(&names, writer.format(), 0)?
            } else {
                wanted.numbers()
            };
            let offer = |field: usize| {
                let (spelt, _) = &wanted.columns[fields.iter().position(|own| *own == Some(field))?];
                let (source, columns) = (&self.sources[NEW], self.sources[NEW].columns().ok()?);
                let key = columns.find_read(|own, _| own == spelt && own.parse::<usize>().is_err())?;
                Some(Offer {
                    profile: columns.profile_in(&key, writer.format(), source.schema()?).rounded(),
                    origin: None,
                })
            };
            Ok(Shape::new(schema, wanted, &fields, offer))
        };
        self.shape.get_or_init(bind).as_ref().map(Some).map_err(Error::unplaced_copy)
    }

    fn top(&self) -> Result<Vec<u8>> {
        self.sources.iter().try_for_each(Source::check)?;
        self.alignment().map(Alignment::header)
    }

    fn types(&self) -> Result<Vec<Field>> {
        Ok(self.alignment()?.fields(&self.sources))
    }

    fn unmatched_columns(&self) -> Result<[Vec<String>; 2]> {
        self.alignment().map(|alignment| [OLD, NEW].map(|side| alignment.only_in(side)))
    }
}

impl Diff {
    /// Compares the tables.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Differences> {
        Plan::from(self.clone()).compare(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let filters = if self.right_filters.is_empty() { &self.tables.filters } else { &self.right_filters };
        let join = Join {
            tables: self.tables.clone(),
            by: self.by.clone(),
            right_format: self.right_format,
            right_header: self.right_header,
            right_filters: filters.clone(),
            ..Join::default()
        };
        let ([old, mut new], keys) = join.readers("diff", &self.tables.lets, request)?;
        let wanted = request.wanted.clone().map(|wanted| wanted.split_if(true));
        let has_fields = self.by.is_some() || self.right_header.or(self.tables.header) == Some(true);
        if let Some(wanted) = wanted.as_ref().filter(|_| new.format() != Format::Lines) {
            new.read_for_next(wanted.reads(0))?;
        }
        let [old, new] = [old, new].map(|reader| match has_fields || reader.format() != Format::Lines {
            true => Ok(reader.with_table(Table::all_fields).open(Rows::Split)?.needing(Need::Fields)),
            false => reader.open(Rows::Split),
        });
        let (alignment, shape, to) = (OnceLock::new(), OnceLock::new(), request.to.clone());
        let is_delegated = request.run.config().is_delegated();
        let sides = Arc::new(Sides { sources: [old?, new?], keys, alignment, wanted, shape, is_delegated });
        Ok(Step::new(summary("diff", self.by.as_deref()), &sides.sources.clone(), sides.clone(), move |run| {
            start_both(&sides.sources, run)?;
            let add = |inputs, side: usize| sides.sources[side].pipeline(run)?.add_to(inputs, sides.mapper(side));
            let inputs = [OLD, NEW].into_iter().try_fold(Inputs::new(), add)?;
            Ok(Feed::Rows(to.divide(Job::map_each(inputs)).reduce(Comparer::new(&sides))))
        }))
    }
}
