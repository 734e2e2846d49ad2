//! Writes a column of rows that are in the format of the result already.

use std::sync::Arc;

#[cfg(feature = "parquet")]
use super::blocks;
use super::destination::{Destination, Pair};
use super::partition::{Level, namer};
use super::text::{Heading, TextRows};
use crate::format::text::RowWriter;
use crate::frame::{Check, ColumnId, Columns, Frame, Layout, Relation, StepId, Target};
use crate::plan::filter::Filter;
use crate::plan::mapper::each_row;
use crate::plan::pipeline::Pipeline;
use crate::plan::reducer::Records;
use crate::plan::run::Run;
use crate::value::typed::Field;
use crate::{Balance, Config, Emitter, Format, Identity, Job, Report, Result, Tally};

pub(super) struct Sink {
    /// The one column that has whole rows; or for a typed result that is not sorted into files, each of its columns.
    pub(super) cells: Vec<ColumnId>,
    /// Each column of a result that has been converted, with its type.
    pub(super) typed: Vec<(ColumnId, crate::value::typed::Kind)>,
    /// The folders that a row's file lies in, if there is a file for each value of some columns.
    pub(super) levels: Vec<Level>,
    pub(super) format: Format,
    pub(super) kind: Kind,
    /// A row that fails one of these is dropped.
    pub(super) checks: Vec<Check>,
}

/// Reads the rows of a result, once its columns have their types.
pub(crate) trait TypedReader: Send + Sync {
    /// Runs the last job of `pipeline`, whose `columns` have the types of `fields` [in a result](Frame::result_series).
    fn read<'p>(
        &self,
        pipeline: Pipeline<'p>,
        columns: &'p [ColumnId],
        fields: &'p [Field],
        config: &Config,
    ) -> Result<Report>;
}

pub(super) enum Kind {
    Read(Vec<Field>, Arc<dyn TypedReader>),
    Text(Heading, RowWriter),
    /// Values of these columns, and those that the rows are sorted by, each with whether it is descending.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    Typed(Vec<Field>, Vec<(usize, bool)>),
    /// Packed cells of text, for a table of HBase.
    #[cfg(feature = "hbase")]
    Cells,
}

impl Sink {
    pub(super) fn in_own_format(columns: &mut Columns, step: StepId, relation: &Relation, levels: Vec<Level>) -> Self {
        let (row, heading) = match relation.verbatim {
            Some(verbatim) => (verbatim.line, Heading::Moved(Box::new(columns.table(verbatim.source).clone()))),
            None => {
                relation.read_all_fields(columns);
                (columns.row(step, relation, Target::of(relation)), Heading::of(relation, &relation.dialect))
            }
        };
        Self {
            cells: vec![row],
            typed: Vec::new(),
            levels,
            format: relation.format(),
            kind: Kind::Text(heading, relation.dialect),
            checks: Vec::new(),
        }
    }

    pub(super) fn columns(&self) -> Vec<ColumnId> {
        self.levels
            .iter()
            .map(|level| level.column)
            .chain(self.checks.iter().map(Check::column))
            .chain(self.cells.iter().copied())
            .collect()
    }

    /// The rows of `pipeline` that pass its checks.
    pub(super) fn checked<'p>(&'p self, pipeline: Pipeline<'p>, run: &Run) -> Pipeline<'p> {
        if self.checks.is_empty() {
            return pipeline;
        }
        let (skipped, checks) = (Tally::default(), self.checks.iter().collect::<Vec<_>>());
        let total = skipped.clone();
        run.finally(move |report| report.counters.add("input", "skipped", total.get() as i64));
        pipeline
            .counting([skipped.clone()])
            .then(move |frame, next| Filter::check(frame, &checks, Some(&skipped), next))
    }

    /// The same rows from a shuffle, whose ranges are the parts. If they do not come from one yet, that is by their positions.
    pub(super) fn in_parts<'p>(&self, pipeline: Pipeline<'p>, to: &Destination, columns: &'p Columns) -> Pipeline<'p> {
        if !pipeline.starts_job() {
            return pipeline;
        }
        let layout = Layout::moved(columns, self.cells.clone());
        let own = layout.clone();
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, u64, [u8]>| {
            let rows = own.pack(frame)?;
            each_row(frame, |row| out.emit(frame.position(row), rows.row(row)))
        });
        let job = to.parts().divide(job, Balance::Keys);
        Pipeline::reduced(columns, job, Records { unique: false }, layout)
    }

    pub(super) fn write<'p>(
        &'p self,
        pipeline: Pipeline<'p>,
        to: &Destination,
        run: &Run,
        config: &Config,
    ) -> Result<Report> {
        let sorted =
            |pipeline: Pipeline<'p>| pipeline.job(namer(&self.levels, self.cells[0])).reduce::<[u8], [u8]>(Identity);
        match (&self.kind, self.levels.is_empty()) {
            (Kind::Read(fields, reader), _) => {
                reader.read(pipeline, &self.cells, fields, config).and_then(|report| run.check().map(|()| report))
            }
            #[cfg(feature = "parquet")]
            (Kind::Typed(fields, order), true) => {
                let output = Pair::output(to, blocks::Blocks(run), self.format)?;
                blocks::job(pipeline, &self.cells, fields)
                    .write(config, typed(output, (fields, order), to, run, config)?)
            }
            #[cfg(feature = "parquet")]
            (Kind::Typed(fields, order), false) => {
                let output = Pair::output(to, blocks::PackedRows::new(run, fields), self.format)?;
                sorted(pipeline).write(config, typed(output, (fields, order), to, run, config)?)
            }
            (_, true) => self.write_pairs(pipeline.cells(self.cells[0]), to, run, config),
            (_, false) => self.write_pairs(sorted(pipeline), to, run, config),
        }
    }

    fn write_pairs<V: Pair + ?Sized>(
        &self,
        job: Job<'_, [u8], V>,
        to: &Destination,
        run: &Run,
        config: &Config,
    ) -> Result<Report> {
        match &self.kind {
            Kind::Text(heading, dialect) => {
                let output = V::output(to, TextRows::new(heading, *dialect, run), self.format)?;
                job.write(config, run.continuing(to.screen.into_iter().fold(output, crate::Output::inside)))
            }
            Kind::Read(..) => unreachable!("rows that are read are not written"),
            #[cfg(feature = "parquet")]
            Kind::Typed(..) => unreachable!("a typed result is written as blocks"),
            #[cfg(not(feature = "parquet"))]
            Kind::Typed(..) => Err(crate::Error::usage(crate::plan::tables::LACKS_PARQUET)),
            #[cfg(feature = "hbase")]
            Kind::Cells => super::load::cells(job, to, run, config),
        }
    }
}

/// `output`, which gets blocks of `fields` that are sorted in that `order`, as Parquet files or as the stream of `to`.
#[cfg(feature = "parquet")]
fn typed<'a, V: ?Sized>(
    output: crate::Output<'a, [u8], V>,
    (fields, order): (&[Field], &[(usize, bool)]),
    to: &Destination,
    run: &Run,
    config: &Config,
) -> Result<crate::Output<'a, [u8], V>> {
    use crate::format::parquet::{Encoding, Layout};

    if let Some(sink) = &to.sink {
        sink.fields.get_or_init(|| fields.into());
        return Ok(run.continuing(output));
    }
    let layout = Layout { fields: fields.into(), order: order.into(), is_v1: to.parquet_v1 };
    let is_snappy = to.path.as_ref().is_some_and(|path| path.to_string_lossy().ends_with(".snappy.parquet"));
    Ok(run.continuing(output).inside(Encoding::new(layout, is_snappy, config.temp_dirs().swap_remove(0))?))
}
