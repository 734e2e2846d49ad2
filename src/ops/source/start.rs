//! Opens the inputs of a source, runs the jobs that have to come before its own, and gives its frames to that.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{FrameMapper, Source};
#[cfg(feature = "parquet")]
use crate::columnar::{parquet::RowGroups, stream::StreamBatches};
use crate::ops::input::{Scan, TableInput};
use crate::ops::plan::pipeline::{Feed, Head, Pipeline};
use crate::ops::plan::run::Run;
use crate::ops::plan::stored::Stored;
use crate::sync::Locked;
use crate::{Config, Data, Files, Input, Job, Result};

/// What a step reads, once that has been made ready ahead of its job.
pub(super) enum Ready {
    Opened(Scan),
    Started(Feed),
    Stored(Stored),
}

impl Source {
    /// Its files, which nothing has opened yet.
    pub(crate) fn files(&self) -> TableInput {
        #[cfg(feature = "parquet")]
        if let (super::Origin::Dataset(dataset), Some(schema)) = (&self.shared.origin, self.schema()) {
            let sieved = self.clone();
            let sieve = move |bounds: &crate::Batch| {
                let all = [sieved.columns()?].into_iter().chain(sieved.shared.early.get());
                Ok(all.into_iter().all(|columns| crate::frame::Frame::new(bounds, columns, 0).may_pass_between()))
            };
            let sieve = self.has_tests().then(|| Box::new(sieve) as _);
            let groups = RowGroups::new(dataset.clone(), Arc::new(schema.clone()), self.need, sieve);
            return TableInput::Parquet(Box::new(groups), self.check());
        }
        #[cfg(feature = "parquet")]
        if let (Some(stream), Some(schema)) = (self.tables().streams.first(), self.schema()) {
            let batches = StreamBatches::new(stream.clone(), Arc::new(schema.clone()), self.need);
            return TableInput::Arrow(Box::new(batches), self.check());
        }
        let files = Files::new(&self.tables().paths, self.table.clone().batches());
        TableInput::Text(Box::new(files.commands(self.tables().commands.clone())))
    }

    /// `input`, which has its rows, as that of a job.
    pub(crate) fn scan(&self, input: TableInput) -> Scan {
        Scan::new(input, self.shared.is_open.clone(), self.shared.label.clone())
    }

    /// Whether the schema of all its inputs is known, or known to be none.
    pub(crate) fn is_open(&self) -> bool {
        match self.step() {
            Some(step) => step.sources.iter().all(Self::is_open),
            None => self.table.schema().is_some() || self.shared.is_open.load(Relaxed),
        }
    }

    /// Opens its inputs ahead of their jobs.
    pub(crate) fn open(&self, config: &Config) -> Result<()> {
        if let Some(step) = self.step() {
            step.sources.iter().try_for_each(|source| source.open(config))?;
        } else if !self.is_open() {
            let mut scan = self.scan(self.files());
            scan.open(config)?;
            *self.shared.ready.locked() = Some(Ready::Opened(scan));
        }
        self.columns().map(drop)
    }

    /// Starts the steps before it, which runs all the jobs that come before its own. Tells whether its rows then come from
    /// an input, and not from a reducer.
    pub(crate) fn start(&self, run: &Arc<Run>) -> Result<bool> {
        let Some(receiver) = self.receiver() else { return Ok(true) };
        let (step, mut ready) = (&receiver.step, self.shared.ready.locked());
        Ok(match ready.take().map_or_else(|| step.start(run).map(Ready::Started), Ok)? {
            Ready::Started(feed) if step.stops_early => {
                *ready = Some(Ready::Stored(Stored::fill(feed.into_rows(), receiver, run)?));
                true
            }
            Ready::Started(Feed::Fused(pipeline, transform)) => {
                let is_scan = pipeline.is_scan();
                *ready = Some(Ready::Started(Feed::Fused(pipeline, transform)));
                is_scan
            }
            other => matches!(ready.insert(other), Ready::Stored(_)),
        })
    }

    /// The memory that the steps before it hold, once they have [started](Self::start).
    pub(crate) fn reserved(&self) -> usize {
        match &*self.shared.ready.locked() {
            Some(Ready::Started(Feed::Fused(pipeline, _))) => pipeline.reserved(),
            _ => 0,
        }
    }

    /// Runs the steps before it to their end, and keeps their rows.
    pub(crate) fn store(&self, run: &Arc<Run>) -> Result<()> {
        let Some(receiver) = self.receiver() else { return Ok(()) };
        self.start(run)?;
        let ready = self.shared.ready.locked().take();
        *self.shared.ready.locked() = match ready {
            Some(Ready::Started(feed)) => Some(Ready::Stored(Stored::fill(feed.into_rows(), receiver, run)?)),
            other => other,
        };
        Ok(())
    }

    /// Makes its rows those of an input. Their positions then depend on nothing else.
    pub(crate) fn start_as_input(&self, run: &Arc<Run>) -> Result<()> {
        if self.start(run)? { Ok(()) } else { self.store(run) }
    }

    /// Its files, as they have been opened if that was done ahead of the job.
    pub(crate) fn take_scan(&self) -> Scan {
        match self.shared.ready.locked().take() {
            Some(Ready::Opened(scan)) => scan,
            _ => self.scan(self.files()),
        }
    }

    /// Its frames. Only files and [stored](Self::store) rows can give them twice.
    pub(crate) fn pipeline(&self, run: &Arc<Run>) -> Result<Pipeline> {
        self.start(run)?;
        let mut ready = self.shared.ready.locked();
        let scan = match (ready.take(), self.receiver()) {
            (Some(Ready::Started(feed)), Some(receiver)) => return Ok(Pipeline::after(feed, receiver, self)),
            (Some(Ready::Opened(scan)), _) => scan,
            (Some(Ready::Stored(stored)), _) => {
                *ready = Some(Ready::Stored(stored.clone()));
                self.scan(TableInput::Stored(stored))
            }
            _ => self.scan(self.files()),
        };
        Ok(Pipeline::new(Head::Scan(scan), self))
    }

    /// The frames of `input`, which is a reading of its files.
    pub(crate) fn pipeline_of(&self, input: TableInput) -> Pipeline {
        Pipeline::new(Head::Scan(self.scan(input)), self)
    }

    /// The job that gives its frames to `mapper`.
    pub(crate) fn job<K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        run: &Arc<Run>,
        mapper: impl FrameMapper<K, V> + 'static,
    ) -> Result<Job<'static, K, V>> {
        Ok(self.pipeline(run)?.job(mapper))
    }
}
