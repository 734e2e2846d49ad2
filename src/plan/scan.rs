//! The steps that read: files of text, Parquet, or an Arrow stream.

use std::sync::{Arc, Mutex, OnceLock};

use super::pipeline::{Head, Next, Pipeline};
use super::replay::StreamCopies;
use super::step::{Call, Estimate, InputFiles, Needs, Operator};
use super::tables::Tables;
use crate::base::sync::Locked;
use crate::base::web::without_query;
#[cfg(feature = "parquet")]
use crate::format::arrow::{ArrowInput, StreamBatches};
#[cfg(feature = "parquet")]
use crate::format::parquet::{Dataset, RowGroups};
use crate::frame::{ColumnId, Frame, Layout, count_chosen};
use crate::{Batches, Config, Files, Input, InputSize, Result, Table};

pub(super) struct Text {
    table: Table,
    streams: Arc<StreamCopies>,
    /// The files as they were opened to bind the plan, until a job reads them. A pipe cannot be opened again.
    opened: Mutex<Option<(Files<Batches>, InputSize)>>,
    pinned: Mutex<Option<Files<Batches>>>,
}

pub(super) enum Origin {
    Text(Box<Text>),
    /// Each with the column of its first field. Those of the others follow that.
    #[cfg(feature = "parquet")]
    Parquet(Arc<Dataset>, ColumnId),
    #[cfg(feature = "parquet")]
    Arrow(ArrowInput, ColumnId),
}

pub(super) struct Scan {
    tables: Tables,
    origin: Origin,
    label: Option<String>,
    /// Whether its plan runs on a cluster, where files that are not local are read again as readily as others.
    is_delegated: bool,
    size: OnceLock<Option<u64>>,
    /// The share of its first rows that pass the tests of later steps.
    share: OnceLock<f64>,
}

impl Text {
    pub(super) fn new(table: Table, streams: Arc<StreamCopies>) -> Self {
        Self { table, streams, opened: Mutex::default(), pinned: Mutex::default() }
    }

    /// Its files, which `tables` names, as `table` reads them.
    pub(super) fn files(&self, tables: &Tables, table: Table) -> Files<Batches> {
        Files::new(&tables.paths, table.batches()).commands(tables.commands.clone()).tapped(self.streams.clone())
    }

    /// Reads the start of the files, so that its table has a schema unless they are empty.
    pub(super) fn open(&mut self, tables: &Tables, config: &Config) -> Result<()> {
        if !config.is_delegated() {
            let mut files = self.files(tables, self.table.clone());
            return files.open(config).map(|size| self.opened = Mutex::new(Some((files, size))));
        }
        // A task on a cluster cannot look at the submitter's files.
        let start = config.agree_on(|| {
            let first = self.table.clone().keeping_start();
            let (mut files, config) = (self.files(tables, first.clone()), config.undelegated().threads(1));
            #[cfg(feature = "yarn")]
            if !tables.can_be_shared() {
                // This refuses what can be read only once, and names it.
                files.divisible()?.survey(&config, u64::MAX)?;
            }
            files.open(&config)?;
            Ok(first.start().cloned())
        })?;
        start.map_or(Ok(()), |start| self.table.begin_with(start))
    }

    /// Has its files opened again to be read.
    pub(super) fn close(&mut self) {
        self.opened = Mutex::default();
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    fn head<'p>(&self, tables: &Tables, call: &Call<'p>) -> Head<'p> {
        let table = if call.wanted.is_repeated {
            self.table.for_rereading(call.own_columns().iter().any(|&column| call.columns().field_of(column).is_some()))
        } else if let Some((files, size)) = self.opened.locked().take() {
            return Head::Text(Box::new(files), Some(size));
        } else {
            self.table.forget_skipped();
            self.table.clone()
        };
        let files = match &*self.pinned.locked() {
            Some(pinned) => pinned.again(table.batches()),
            None => self.files(tables, table),
        };
        Head::Text(Box::new(files), None)
    }
}

impl Scan {
    pub(super) fn new(tables: &Tables, origin: Origin, label: Option<String>, config: &Config) -> Self {
        Self {
            tables: tables.clone(),
            origin,
            label,
            is_delegated: config.is_delegated(),
            size: OnceLock::new(),
            share: OnceLock::new(),
        }
    }

    /// The share of the first rows of large files that pass the tests of later steps.
    fn sample(&self, call: &Call<'_>) -> f64 {
        let conditions = || call.wanted.conditions.iter().map(|own| own.0);
        if conditions().next().is_none() {
            return 1.0;
        }
        let (columns, mut passed) = (conditions().flat_map(|own| own.columns.clone()).collect::<Vec<_>>(), 0);
        let tested =
            call.sample(&columns, 2000, &mut |frame| passed += count_chosen(&frame.passing(conditions()).values));
        (1 + passed) as f64 / (1 + tested) as f64
    }
}

impl InputFiles for Scan {
    fn size(&self) -> Option<u64> {
        *self.size.get_or_init(|| if self.is_delegated { self.tables.size() } else { self.tables.local_size() })
    }

    fn decodes_late(&self) -> bool {
        #[cfg(feature = "parquet")]
        return matches!(self.origin, Origin::Parquet(..));
        #[cfg(not(feature = "parquet"))]
        false
    }

    fn pin(&self, config: &Config) -> Result<bool> {
        Ok(match &self.origin {
            Origin::Text(text) if config.rereads_input && self.tables.commands.is_empty() => {
                let Some(files) = Files::new(&self.tables.paths, text.table.clone().batches()).pinned(config)? else {
                    return Ok(false);
                };
                text.opened.locked().take();
                *text.pinned.locked() = Some(files);
                true
            }
            // A file that has changed shows by its footer.
            #[cfg(feature = "parquet")]
            Origin::Parquet(..) => true,
            _ => false,
        })
    }
}

impl Operator for Scan {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        let (columns, own) = (call.columns(), call.own_columns());
        let is_field = |&column: &ColumnId| columns.field_of(column).is_some() || columns[column].kind().is_some();
        let names: Vec<_> = own.iter().map(|&column| columns[column].name()).collect();
        let read = match own.iter().filter(|&&column| !columns.is_time(column)).all(is_field) {
            true if names.is_empty() => "no columns".into(),
            true => own
                .iter()
                .zip(names)
                .filter(|(column, _)| is_field(column))
                .map(|(_, name)| name)
                .collect::<Vec<_>>()
                .join(", "),
            false => "whole rows".into(),
        };
        let paths: Vec<_> =
            self.tables.paths.iter().take(3).map(|path| without_query(path).display().to_string()).collect();
        let more = if self.tables.paths.len() > paths.len() { " and more" } else { "" };
        vec![format!("read {read} of {}{more}", paths.join(", "))]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs::of([])
    }

    fn files(&self) -> Option<&dyn InputFiles> {
        Some(self)
    }

    fn estimate(&self, call: &Call<'_>) -> Option<Estimate> {
        let share = *self.share.get_or_init(|| self.sample(call));
        Some(Estimate { bytes: self.size()? as f64 * share, share })
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let is_typed = !matches!(self.origin, Origin::Text(_));
        let layout = Arc::new(Layout::of_file(if is_typed { call.own_columns() } else { Vec::new() }));
        #[cfg(feature = "parquet")]
        let fields = |first: ColumnId| layout.columns.iter().map(|column| column - first).collect();
        let head = match &self.origin {
            Origin::Text(text) => text.head(&self.tables, call),
            #[cfg(feature = "parquet")]
            Origin::Parquet(dataset, first) => {
                let conditions: Vec<_> = call.wanted.conditions.iter().map(|own| own.0.clone()).collect();
                let (columns, own, has_tests) = (call.run.columns.clone(), layout.clone(), !conditions.is_empty());
                let pruner = move |bounds: &crate::value::typed::ColumnBatch<'_>| {
                    let frame = Frame::new(&columns, crate::frame::Data::Columns(bounds, &own), 0);
                    conditions.iter().all(|condition| frame.may_pass_between(condition))
                };
                Head::Parquet(Box::new(RowGroups::new(
                    dataset.clone(),
                    fields(*first),
                    has_tests.then(|| Box::new(pruner) as _),
                )))
            }
            #[cfg(feature = "parquet")]
            Origin::Arrow(stream, first) => Head::Arrow(Box::new(StreamBatches::new(stream.clone(), fields(*first)))),
        };
        let pipeline = Pipeline::new(call.columns(), head, layout, call.step.id, self.label.as_deref());
        let lacks_columns = matches!(&self.origin, Origin::Text(text) if text.table.schema().is_none());
        let guessed: Vec<_> =
            call.own_columns().into_iter().filter(|&column| call.columns().is_guessed(column)).collect();
        let check = move |frame: &Frame<'_>, next: Next<'_>| {
            guessed.iter().try_for_each(|&column| frame.check_guess(column))?;
            next(frame)
        };
        Ok(match lacks_columns {
            true => pipeline
                .then(|_, _| Err("it has rows, but the large file before it has none, and so no columns".into())),
            false => pipeline.then(check).counting(call.columns().tallies(call.step.id)),
        })
    }
}
