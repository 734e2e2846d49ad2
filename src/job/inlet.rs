//! The way into a sorter: what its threads share, and each one's buffer.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::memory::Lease;
use crate::base::sync::Locked;
use crate::codec::Encode;
use crate::shuffle::plan::{self, WORKER_OVERHEAD};
use crate::shuffle::{Buffer, Collector, Drain, Intake, RunMaker, Runtime, Store, TaskId};

/// What the inlets of one sorter share.
pub(super) struct SorterState {
    pub(super) runtime: Arc<Runtime>,
    pub(super) store: Arc<Store<'static>>,
    pub(super) combining: bool,
    /// Why the type of the keys cannot be sorted, if it cannot.
    check_key: fn() -> Result<()>,
    intake: Intake,
    /// Held while a buffer that is too small to have its own room for that is made into a run.
    run_turn: Arc<Mutex<()>>,
    /// The last number that an inlet has filed its runs under.
    pub(super) last_number: AtomicU64,
    /// The first error. Pairs may have been lost with it, so `finish` fails too.
    pub(super) failure: Mutex<Option<Error>>,
}

impl SorterState {
    pub(super) fn new(runtime: Arc<Runtime>, check_key: fn() -> Result<()>) -> Self {
        Self {
            store: Arc::new(Store::new(&runtime, plan::sorter(runtime.resources()), None)),
            combining: false,
            check_key,
            intake: Intake::batched(runtime.budget.limit()),
            run_turn: Arc::default(),
            last_number: AtomicU64::new(0),
            failure: Mutex::new(None),
            runtime,
        }
    }

    /// A buffer whose runs are filed under `number`.
    pub(super) fn inlet(&self, number: u64) -> Result<Inlet> {
        (self.check_key)()?;
        self.runtime.admit()?;
        let (capacity, overhead) = plan::sorter_buffer(self.runtime.resources());
        let lease = self.runtime.budget.try_take(capacity + overhead, 0).ok_or_else(|| {
            Error::new(
                ErrorKind::Budget,
                "the budget has no room for another buffer; raise it, or raise Config::threads to make each smaller",
            )
        })?;
        let intake = if self.combining { self.intake.clone() } else { self.intake.clone().resized(capacity) };
        let mut drain = SorterDrain {
            maker: RunMaker::new(self.store.clone(), None, capacity)?,
            runtime: self.runtime.clone(),
            turn: (overhead < WORKER_OVERHEAD).then(|| self.run_turn.clone()),
        };
        drain.begin(TaskId { index: number, ..TaskId::default() })?;
        Ok(Inlet { buffer: intake.buffer()?, intake, drain, _lease: lease })
    }

    #[cold]
    pub(super) fn fail(&self, error: &Error) {
        self.failure.locked().get_or_insert_with(|| error.copy());
    }
}

/// One thread's buffer.
pub(super) struct Inlet {
    intake: Intake,
    pub(super) buffer: Buffer,
    drain: SorterDrain,
    _lease: Lease,
}

impl Inlet {
    #[inline(always)]
    fn collector(&mut self) -> Collector<'_> {
        Collector { intake: &self.intake, buffer: &mut self.buffer, drain: &mut self.drain }
    }

    #[inline(always)]
    pub(super) fn push<K: ?Sized, V: ?Sized>(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        self.collector().push_pair(&[], &key, &value)
    }

    /// Files the pairs from now on under `number`.
    pub(super) fn renumber(&mut self, number: u64) -> Result<()> {
        self.collector().flush()?;
        self.drain.begin(TaskId { index: number, ..TaskId::default() })
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.collector().flush()?;
        self.drain.finish()
    }
}

/// Makes runs, in its turn if it has to take turns, and counts what passes.
struct SorterDrain {
    maker: RunMaker<'static, Arc<Store<'static>>>,
    runtime: Arc<Runtime>,
    turn: Option<Arc<Mutex<()>>>,
}

impl Drain for SorterDrain {
    fn begin(&mut self, task: TaskId) -> Result<()> {
        self.maker.begin(task)
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        let (pairs, bytes) = (buffer.rows() as u64, buffer.pair_bytes() as u64);
        self.runtime.record(|report| {
            report.input_records += pairs;
            report.input_bytes += bytes;
        });
        self.runtime.advance(bytes)?;
        let _turn = self.turn.as_deref().map(Locked::locked);
        self.maker.drain(buffer)
    }

    fn shed(&mut self) -> Result<()> {
        let _turn = self.turn.as_deref().map(Locked::locked);
        self.maker.shed()
    }

    fn finish(&mut self) -> Result<()> {
        self.shed()?;
        self.maker.finish()
    }
}
