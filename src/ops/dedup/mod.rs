//! `dedup`: a shuffle finds the record to keep for each key. A [second pass](second_pass) or a second shuffle then gives those back in
//! input order.

mod exact;
mod fingerprint;
mod keep;
mod near;
mod second_pass;

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{fstat, stat};

use self::exact::Exact;
use self::fingerprint::Fingerprinter;
use self::keep::Keep;
use self::near::Near;
use self::second_pass::Chosen;
use super::plan::{Plan, summary};
use crate::frame::{ColumnId, Keys, Type};
use crate::io::store;
use crate::plan::{
    Binder, Bound, Call, Destination, Listing, Needs, Operator, PerTask, Pipeline, Request, Rereadable, Tables, Writer,
};
use crate::{Config, Error, Format, Report, Result};

/// The removal of duplicates. The records that are kept come out as they were, in input order. The report counts the
/// others as `dedup`, `dropped`.
#[derive(Clone, Debug, Default)]
pub struct Dedup {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE],...`. By default, the whole record. Records with a missing part in their key are all kept.
    pub by: Option<String>,
    /// `first`, which is the default, `last`, `min:COL[:TYPE]` or `max:COL[:TYPE]`. Ties keep the earlier record.
    pub keep: Option<String>,
    /// Also drops near-duplicates: records whose sets of 5-word runs in the one column of `by` have at least this Jaccard
    /// similarity, directly or through others.
    pub near: Option<f64>,
    /// A file for the records that are dropped. It appears just before the result does, once both are whole.
    pub dropped: Option<PathBuf>,
}

impl Dedup {
    /// Removes the duplicates.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if (self.near.is_some() || self.dropped.is_some()) && binder.config.checkpoint.is_some() {
            return Err(Error::usage("--near and --dropped take several jobs, so they cannot have --checkpoint"));
        }
        let listing = earlier
            .as_ref()
            .map_or_else(|| binder.named(&self.tables), |rows| Ok(Listing::of_format(rows.relation.format())))?;
        let mut input = binder.input(&self.tables, earlier, to)?;
        let dropped = self.dropped.as_deref().map(|path| Self::destination_of_dropped(path, to, binder)).transpose()?;
        let (scope, columns) = (&mut input.scope, &mut binder.columns);
        let keys = match (&self.by, self.near) {
            (Some(by), None) => scope.keys(columns, Some(by), Type::Natural)?,
            (Some(by), Some(_)) => scope.keys(columns, Some(by), Type::Text)?,
            (None, Some(_)) => Keys::whole([scope.relation.record(columns, scope.step)]),
            (None, None) => scope.relation.whole_key(columns, scope.step, true),
        };
        let line =
            scope.relation.verbatim.filter(|own| keys.is_whole && keys.columns().eq([own.text])).map(|own| own.line);
        let keep = Keep::parse(self.keep.as_deref().unwrap_or("first"), scope, columns)?;
        self.near.map_or(Ok(()), |threshold| Near::check(&keys, threshold))?;
        let dropped = dropped
            .map(|to| Writer::bind(&mut input, self.tables.table(&listing, &to)?.2, columns, &to))
            .transpose()?;
        input.scope.advice = None;
        let keys = keys.preferring_words(columns);
        input.project(columns, to, false)?;
        let (rows, summary) = (binder.finish(input), summary("dedup", self.by.as_deref()));
        Ok(binder.then(rows, Distinct { summary, keys, keep, near: self.near, dropped, line }))
    }

    /// The destination of `--dropped`, beside that of the result.
    fn destination_of_dropped(path: &Path, to: &Destination, binder: &Binder<'_>) -> Result<Destination> {
        binder.config.agree_on(|| Self::check_dropped(path, to, binder))?;
        let parquet_v1 = to.parquet_v1 && Format::of_path(path) == Some(Format::Parquet);
        Ok(Destination { path: Some(path.into()), parquet_v1, ..Destination::default() })
    }

    fn check_dropped(path: &Path, to: &Destination, binder: &Binder<'_>) -> Result<()> {
        let output = to.path.as_deref().unwrap_or("-".as_ref());
        let inputs = binder.paths().filter(|input| input.as_os_str() != "-" && !store::is_table(input));
        let inputs = inputs.map(crate::io::input::list_files).collect::<Result<Vec<_>>>()?;
        let own = resolved(path);
        let is_redirected = |stream: BorrowedFd<'_>| match (stat(path), fstat(stream)) {
            (Ok(file), Ok(open)) => path.is_file() && (file.st_dev, file.st_ino) == (open.st_dev, open.st_ino),
            _ => false,
        };
        if own == resolved(output)
            || inputs.iter().flatten().any(|input| own == resolved(input))
            || is_redirected(rustix::stdio::stdin())
            || is_redirected(rustix::stdio::stdout())
        {
            let path = path.display();
            return Err(Error::usage(format!("--dropped {path}: that is an input or the output; name another file")));
        }
        Ok(())
    }
}

/// Runs that outlast this process can depend neither on its secret nor on its list of positions.
fn is_local(config: &Config) -> bool {
    config.runs_at_once() || (config.plans_only && config.checkpoint.is_none())
}

/// The one name of a file that may not be there yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

/// The step that drops duplicates.
struct Distinct {
    summary: String,
    keys: Keys,
    keep: Keep,
    near: Option<f64>,
    dropped: Option<Writer>,
    /// The column of whole lines, if the key is their text.
    line: Option<ColumnId>,
}

impl Distinct {
    /// The columns that decide which rows are kept.
    fn deciding(&self) -> Vec<ColumnId> {
        self.keys.columns().chain(self.keep.column()).collect()
    }
}

impl Operator for Distinct {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec![self.summary.clone()]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs::of(self.deciding().into_iter().chain(self.dropped.iter().flat_map(|writer| writer.wanted().columns)))
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (input, run, is_local) = (call.input(0), call.run, is_local(&call.run.config));
        let fingerprinter = is_local.then(Fingerprinter::new).transpose()?;
        let exact = Exact {
            keys: &self.keys,
            keep: &self.keep,
            fingerprinter,
            carried: None,
            is_by_text: false,
            recent: PerTask::new(),
        };
        let are_files = is_local && input.files().map_or(Ok(false), |files| files.pin(&run.config))?;
        if !are_files && self.near.is_none() && self.dropped.is_none() {
            let layout = call.layout(0);
            let exact =
                Exact { is_by_text: self.line.is_some() && layout.bare() == self.line, carried: Some(layout), ..exact };
            return Ok(call.in_order(exact.winners(input.start()?)));
        }

        let config = run.config_ahead()?;
        self.dropped.iter().try_for_each(|writer| writer.check(&config))?;
        let mut stored = Rereadable::new(input.clone());
        if !are_files {
            stored.store()?;
        }
        let mut read = |columns: &[ColumnId], is_repeated: bool| {
            let mut files = input.clone().with_columns(columns);
            files.wanted.is_repeated = is_repeated;
            if are_files { files.start() } else { stored.read() }
        };
        // A search for near-duplicates lists the records to drop, and an exact one those to keep.
        let (first, lists_kept) = (read(&self.deciding(), false)?, self.near.is_none());
        let listed = match self.near {
            Some(threshold) => {
                Near::new(&self.keys, threshold, &self.keep, &config).losers(first, &run.reports, &config)?
            }
            None => exact.winners(first),
        };
        let chosen = Chosen::list(listed, &run.reports, &config)?;
        run.columns.check()?;
        if let Some(writer) = &self.dropped {
            writer.write(
                chosen.among(read(&writer.wanted().columns, true)?, !lists_kept, run),
                run,
                Some(run.deferred_commit()?),
            )?;
        }
        Ok(chosen.among(read(&call.wanted.columns, true)?, lists_kept, run))
    }
}
