//! The steps that run in one task, from an input or a reducer to the next shuffle or the output.

use std::sync::Arc;

use super::handover::{Piece, Receiver};
use crate::frame::Frame;
use crate::memory::KIB;
use crate::ops::input::Scan;
use crate::ops::projection::ProjectedRow;
use crate::ops::source::{FrameMapper, Source, each_row};
use crate::text::Span;
use crate::{Batch, Data, Emitter, Error, Inputs, Job, Mapper, Result, Signature, TaskResult};

/// Calls its second argument with the pieces of a step's result that a frame of its input gives.
pub(crate) type Transform =
    Arc<dyn Fn(&Frame<'_>, &mut dyn FnMut(&Piece<'_>) -> TaskResult) -> TaskResult + Send + Sync>;

/// How the rows of a step are made.
pub(crate) enum Feed {
    /// By a job: as they are written, or as they are [handed over](super::handover).
    Rows(Job<'static, [u8], ()>),
    /// From the frames of a pipeline, with nothing packed.
    Fused(Box<Pipeline>, Transform),
}

impl Feed {
    pub(crate) fn into_rows(self) -> Job<'static, [u8], ()> {
        match self {
            Self::Rows(job) => job,
            Self::Fused(pipeline, transform) => {
                pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
                    transform(frame, &mut |piece| piece.packed().iter().try_for_each(|row| out.emit(row, ())))
                })
            }
        }
    }
}

/// A step that is fused with the next.
#[derive(Clone)]
struct Stage {
    source: Source,
    transform: Transform,
    receiver: Arc<Receiver>,
}

/// Where the first batches of a pipeline come from.
pub(crate) enum Head {
    Scan(Scan),
    Reducer(Job<'static, [u8], ()>, Arc<Receiver>),
}

/// The frames of a source.
pub(crate) struct Pipeline {
    head: Head,
    stages: Vec<Stage>,
    source: Source,
}

impl Pipeline {
    pub(crate) fn new(head: Head, source: &Source) -> Self {
        Self { head, stages: Vec::new(), source: source.clone() }
    }

    /// The frames of `source`, which reads from `receiver` the rows of `feed`.
    pub(crate) fn after(feed: Feed, receiver: &Arc<Receiver>, source: &Source) -> Self {
        match feed {
            Feed::Rows(job) => Self::new(Head::Reducer(job, receiver.clone()), source),
            Feed::Fused(mut before, transform) => {
                let own = std::mem::replace(&mut before.source, source.clone());
                before.stages.push(Stage { source: own, transform, receiver: receiver.clone() });
                *before
            }
        }
    }

    /// Whether it starts a job. Only then can it be one of two inputs, or have memory set aside.
    pub(crate) fn is_scan(&self) -> bool {
        matches!(self.head, Head::Scan(_))
    }

    /// The memory that its steps hold while it runs.
    pub(crate) fn reserved(&self) -> usize {
        if let Head::Scan(scan) = &self.head { scan.reserved } else { 0 }
    }

    /// Sets aside so many more bytes while it runs.
    pub(crate) fn reserving(mut self, bytes: usize) -> Self {
        if let Head::Scan(scan) = &mut self.head {
            scan.reserved += bytes;
        }
        self
    }

    /// The job that gives its frames to `mapper`.
    pub(crate) fn job<K: Data + ?Sized, V: Data + ?Sized>(
        self,
        mapper: impl FrameMapper<K, V> + 'static,
    ) -> Job<'static, K, V> {
        let mapper = BatchMapper { stages: self.stages.into(), source: self.source, mapper };
        match self.head {
            Head::Scan(scan) => Job::map(scan, mapper),
            Head::Reducer(job, receiver) => {
                job.then(Unpacker { receiver, mapper, bytes: Vec::new(), rows: Vec::new(), count: 0 })
            }
        }
    }

    /// The rows of its source that are to be kept, as that [projects](Source::project) them. With `None`, all are.
    pub(crate) fn keeping(
        self,
        keep: impl Fn(&Frame<'_>) -> Result<Option<Vec<bool>>> + Clone + Send + Sync + 'static,
    ) -> Feed {
        fn kept<'a>(frame: &Frame<'a>, keep: Option<Vec<bool>>) -> Option<Frame<'a>> {
            keep.filter(|keep| keep.contains(&false)).map(|keep| frame.filter(&keep))
        }
        let source = self.source.clone();
        if source.handover.is_some() {
            let transform = move |frame: &Frame<'_>, each: &mut dyn FnMut(&Piece<'_>) -> TaskResult| {
                source.hand_over(kept(frame, keep(frame)?).as_ref().unwrap_or(frame), each)
            };
            return Feed::Fused(Box::new(self), Arc::new(transform));
        }
        Feed::Rows(self.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let kept = kept(frame, keep(frame)?);
            let frame = kept.as_ref().unwrap_or(frame);
            let rows = source.project(frame)?;
            each_row(
                frame,
                #[inline(always)]
                |row| out.emit(ProjectedRow(&rows, row), ()),
            )
        }))
    }

    /// Adds it to the `inputs` of a job. It has to be [a scan](Self::is_scan).
    pub(crate) fn add_to<K: Data + ?Sized, V: Data + ?Sized>(
        self,
        inputs: Inputs<'static, K, V>,
        mapper: impl FrameMapper<K, V> + 'static,
    ) -> Result<Inputs<'static, K, V>> {
        let Head::Scan(scan) = self.head else { return Err(Error::usage("only a scan can be one of two inputs")) };
        Ok(inputs.with(scan, BatchMapper { stages: self.stages.into(), source: self.source, mapper }))
    }
}

impl Source {
    /// Makes `mapper` one of its batches.
    pub(crate) fn mapper<K: Data + ?Sized, V: Data + ?Sized, M: FrameMapper<K, V>>(
        &self,
        mapper: M,
    ) -> impl Mapper<Batch, K, V> + use<K, V, M> {
        BatchMapper { stages: Arc::default(), source: self.clone(), mapper }
    }
}

#[derive(Clone)]
struct BatchMapper<M> {
    stages: Arc<[Stage]>,
    source: Source,
    mapper: M,
}

/// Calls `each` with the batches that `stages` make of `batch`.
fn pass(stages: &[Stage], batch: &Batch, base: u64, each: &mut dyn FnMut(&Batch) -> TaskResult) -> TaskResult {
    let Some((Stage { source, transform, receiver }, later)) = stages.split_first() else { return each(batch) };
    source.admit(batch, base, &mut |frame| {
        transform(frame, &mut |piece| receiver.lend(piece, &mut |batch| pass(later, batch, base, each)))
    })
}

impl<K: Data + ?Sized, V: Data + ?Sized, M: FrameMapper<K, V>> Mapper<Batch, K, V> for BatchMapper<M> {
    fn combines(&self) -> bool {
        self.mapper.combines()
    }

    fn records_in(&self, batch: &Batch) -> u64 {
        batch.len() as u64
    }

    #[inline(never)]
    fn map(&mut self, _: u64, batch: &Batch, out: &mut Emitter<'_, K, V>) -> TaskResult {
        let (Self { stages, source, mapper }, base) = (self, out.task().position(0));
        pass(stages, batch, base, &mut |batch| source.admit(batch, base, &mut |frame| mapper.map(frame, out)))
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.mapper.cleanup(out)
    }

    fn sign(&self, signature: &mut Signature) -> TaskResult {
        // Raise this whenever a table job encodes its pairs otherwise, so that an older checkpoint is made anew.
        signature.add("table encoding 6");
        self.stages.iter().map(|stage| &stage.source).chain([&self.source]).for_each(|source| source.sign(signature));
        Ok(())
    }
}

/// A batch of rows that have crossed a shuffle ends at either of these.
pub(crate) const BATCH_ROWS: usize = 1024;
pub(crate) const BATCH_BYTES: usize = 48 * KIB;

/// Makes batches of the rows of a reducer.
#[derive(Clone)]
struct Unpacker<M> {
    receiver: Arc<Receiver>,
    mapper: M,
    bytes: Vec<u8>,
    rows: Vec<Span>,
    /// The rows of its task before those.
    count: u64,
}

impl<M> Unpacker<M> {
    /// Maps the rows that wait, and then a `long` one where it is.
    fn flush<K: Data + ?Sized, V: Data + ?Sized>(
        &mut self,
        long: Option<&[u8]>,
        out: &mut Emitter<'_, K, V>,
    ) -> TaskResult
    where
        M: Mapper<Batch, K, V>,
    {
        let task = out.task();
        // On a cluster, each process numbers its own tasks.
        let first =
            if task.config().is_delegated() { task.partition() << 50 | task.index() << 32 } else { task.index() << 36 };
        let long = long.map(|row| (row, vec![[0, row.len() as u32]]));
        for (bytes, rows) in [(&self.bytes[..], std::mem::take(&mut self.rows))].into_iter().chain(long) {
            let position = first + self.count;
            self.count += rows.len() as u64;
            if !rows.is_empty() {
                self.receiver.unpack((bytes, rows), position, &mut |batch| self.mapper.map(0, batch, out))?;
            }
        }
        self.bytes.clear();
        Ok(())
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized, M: Mapper<Batch, K, V>> Mapper<(Vec<u8>, ()), K, V> for Unpacker<M> {
    #[inline]
    fn map(&mut self, _: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, K, V>) -> TaskResult {
        if row.len() >= BATCH_BYTES {
            return self.flush(Some(row), out);
        }
        self.rows.push([self.bytes.len(), self.bytes.len() + row.len()].map(|at| at as u32));
        self.bytes.extend_from_slice(row);
        if self.rows.len() < BATCH_ROWS && self.bytes.len() < BATCH_BYTES { Ok(()) } else { self.flush(None, out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.flush(None, out)?;
        self.mapper.cleanup(out)
    }

    fn sign(&self, signature: &mut Signature) -> TaskResult {
        self.mapper.sign(signature)
    }
}
