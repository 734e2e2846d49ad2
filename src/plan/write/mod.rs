//! The end of a plan, which alone knows the format of the result.
//!
//! Its rows are one more column, which the steps before it compute as early as they can. Only where the columns of the result or
//! their types show in the rows alone do those wait in a temporary file, until all have been seen.

#[cfg(feature = "parquet")]
mod blocks;
mod destination;
mod guess;
#[cfg(feature = "hbase")]
mod load;
mod partition;
mod screen;
mod sink;
mod slots;
mod staging;
mod text;
mod types;
mod typing;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::destination::Destination;
pub(super) use self::partition::{Level, levels};
pub use self::screen::Screen;
use self::sink::Sink;
pub(crate) use self::sink::TypedReader;
use self::staging::Staging;
use self::types::Conversion;
use super::bind::Input;
use super::pipeline::Pipeline;
use super::run::Run;
use super::step::{Call, Wanted};
use crate::base::config::JointCommit;
use crate::frame::Columns;
use crate::{Compression, Config, Error, Format, Result};

pub(crate) struct Writer {
    to: Destination,
    way: WriteMode,
}

enum WriteMode {
    Direct(Sink),
    Staged(Staging),
}

impl Writer {
    /// The writer of the rows of `input`, in the format `target` or else in their own.
    pub(crate) fn bind(
        input: &mut Input,
        target: Option<Format>,
        columns: &mut Columns,
        to: &Destination,
    ) -> Result<Self> {
        Self::new(input, target, columns, to, None)
    }

    /// One that writes nothing. It gives `reader` the rows of `input` with the types that they would have in Parquet.
    pub(crate) fn reading(input: &mut Input, columns: &mut Columns, reader: Arc<dyn TypedReader>) -> Result<Self> {
        Self::new(input, Some(Format::Parquet), columns, &Destination::default(), Some(reader))
    }

    fn new(
        input: &mut Input,
        target: Option<Format>,
        columns: &mut Columns,
        to: &Destination,
        reader: Option<Arc<dyn TypedReader>>,
    ) -> Result<Self> {
        let own = input.scope.relation.format();
        let screen =
            to.screen.filter(|screen| screen.is_forced || matches!(target.unwrap_or(own), Format::Csv | Format::Tsv));
        let (to, format) =
            (&Destination { screen, ..to.clone() }, if screen.is_some() { Format::Csv } else { target.unwrap_or(own) });
        let is_named = |path: &PathBuf| Format::of_path(path).is_some() || Compression::of_path(path).is_some();
        if screen.is_some() && (to.has_parts() || to.partition_by.is_some() || to.path.as_ref().is_some_and(is_named)) {
            return Err(Error::usage("--to table writes one file of plain text, whose extension names no format"));
        }
        if to.hive && to.partition_by.is_none() {
            return Err(Error::usage("--hive needs --partition-by"));
        } else if to.parquet_v1 && format != Format::Parquet {
            return Err(Error::usage("--parquet-v1 needs a result in Parquet"));
        }
        input.scope.advice = Some("--partition-by takes columns of the result");
        let found = input.context.levels.take().filter(|_| to.partition_by.is_some());
        let levels = found.map_or_else(|| levels(&mut input.scope, columns, to), Ok)?;
        let (step, relation) = (input.scope.step, &input.scope.relation);
        #[cfg(feature = "hbase")]
        if to.table()?.is_some() {
            return load::sink(columns, step, relation, target)
                .map(|sink| Self { to: to.clone(), way: WriteMode::Direct(sink) });
        }
        let way = if format == own && own != Format::Parquet && to.types.is_none() && screen.is_none() {
            WriteMode::Direct(Sink::in_own_format(columns, step, relation, levels))
        } else {
            relation.read_all_fields(columns);
            let conversion = Conversion::new(format, to, &levels, input.skip_bad, reader)?;
            let relation = &conversion.with_floats(columns, step, relation);
            match columns.is_draft || conversion.needs_all_rows(columns, relation) {
                true => WriteMode::Staged(Staging::new(
                    columns,
                    step,
                    relation,
                    (conversion, &input.scope.conventions),
                    levels,
                )),
                false => WriteMode::Direct(conversion.sink(columns, step, (relation, &[]), levels)?),
            }
        };
        Ok(Self { to: to.clone(), way })
    }

    /// Fails if it could not start to write.
    pub(crate) fn check(&self, config: &Config) -> Result<()> {
        self.to.check(config)
    }

    /// What it asks of the last step.
    pub(crate) fn wanted(&self) -> Wanted<'static> {
        let columns = match &self.way {
            WriteMode::Direct(sink) => sink.columns(),
            WriteMode::Staged(staging) => vec![staging.row],
        };
        let parts = if matches!(self.way, WriteMode::Direct(_)) { self.to.parts() } else { Default::default() };
        Wanted { parts, is_last: true, ..Wanted::of(columns) }
    }

    /// Runs the last step of a plan, which is that of `call`, and writes its rows.
    pub(crate) fn write_result(&self, call: &Call<'_>) -> Result<()> {
        let run = call.run;
        if let WriteMode::Staged(staging) = &self.way
            && let Some(written) = staging.write_by_guess(call, &self.to, &run.config)
        {
            return written.map(|report| run.reports.add(report));
        }
        let pipeline = call.start()?;
        self.write(pipeline, run, run.last_commit())
    }

    /// Runs the last job of `pipeline`, and those that write its rows. `commit` is the role of their output.
    pub(crate) fn write<'p>(&'p self, pipeline: Pipeline<'p>, run: &'p Run, commit: Option<JointCommit>) -> Result<()> {
        let config = Config { joint_commit: commit, ..run.config.clone() };
        match &self.way {
            WriteMode::Direct(sink) => {
                let (config, pipeline) = (pipeline.config(config), sink.checked(pipeline, run));
                // The encoder of Parquet goes on to the next part by itself.
                let is_cut = self.to.parts.is_some() || (self.to.has_parts() && sink.format != Format::Parquet);
                let pipeline = if is_cut { sink.in_parts(pipeline, &self.to, &run.columns) } else { pipeline };
                sink.write(pipeline, &self.to, run, &config).map(|report| run.reports.add(report))
            }
            WriteMode::Staged(staging) => staging.write(pipeline, &self.to, run, &config),
        }
    }
}
