//! What user code can reach while it runs.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::config::Config;
use crate::base::error::{Result, TaskResult};
use crate::codec::{Data, Encode, Encoder};
use crate::shuffle::{Collector, Counters, Runtime, Spool, TaskId};

/// The surroundings of a running mapper or reducer.
pub struct Task {
    pub(super) runtime: Arc<Runtime>,
    pub(super) id: TaskId,
    pub(super) file: Option<PathBuf>,
    pub(super) base: u64,
    spool_memory: usize,
    pub(super) combining_memory: usize,
    counters: Counters,
    /// Set by a reducer that wants its input again.
    pub(super) rerun: bool,
}

impl Task {
    pub(super) fn new(runtime: &Arc<Runtime>, id: TaskId, spool_memory: usize) -> Self {
        let counters = Counters::default();
        Self {
            runtime: runtime.clone(),
            id,
            file: None,
            base: 0,
            spool_memory,
            combining_memory: 0,
            counters,
            rerun: false,
        }
    }

    /// The job's settings, properties and side files.
    pub fn config(&self) -> &Config {
        &self.runtime.config
    }

    /// Adds to a counter. The job's [`Report`](crate::Report) has the sums.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.add(group, name, amount);
    }

    /// The file that a mapper is reading.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The position of the record at `offset`: it grows through the whole input, from file to file.
    #[inline]
    pub fn position(&self, offset: u64) -> u64 {
        self.base + offset
    }

    /// A reducer's partition, or a mapper's task number.
    pub fn partition(&self) -> u64 {
        self.id.part
    }

    /// Its number among the tasks of its stage in this process. Their results follow each other in that order.
    pub fn index(&self) -> u64 {
        self.id.index
    }

    /// A place for records that have to be read again. The budget has room for one in each task.
    pub fn spool(&self) -> Result<Spool> {
        Spool::new(&self.runtime, self.spool_memory)
    }

    /// One more spool, which keeps `bytes` of the task's [memory](Self::memory) and spills the rest.
    pub fn spool_of(&self, bytes: usize) -> Result<Spool> {
        Spool::new(&self.runtime, bytes)
    }

    /// The bytes that the task may hold: [`Config::task_memory`], and more in a mapper that
    /// [combines](crate::Mapper::combines).
    pub fn memory(&self) -> usize {
        self.runtime.config.task_memory + self.combining_memory
    }

    /// Fails if the job was cancelled or has failed. Code that runs long without emitting should ask.
    pub fn check(&self) -> Result<()> {
        self.runtime.check_task(self.id.index)
    }

    /// Tells that a mapper has made something beside its pairs and counters, which a crash would lose. No
    /// checkpoint covers this task, or any after it.
    pub fn forgo_checkpoints(&self) {
        self.runtime.note_unkept_work();
    }

    /// Adds the task's counters to the job's.
    pub(super) fn commit(self) {
        let counters = &self.counters;
        self.runtime
            .record(|report| counters.iter().for_each(|(group, name, sum)| report.counters.add(group, name, sum)));
    }
}

/// Takes the pairs of a mapper or reducer.
pub struct Emitter<'a, K: ?Sized, V: ?Sized> {
    pub(super) collector: Collector<'a>,
    task: &'a mut Task,
    window: &'a [u8],
    types: PhantomData<fn(&K, &V)>,
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Emitter<'a, K, V> {
    /// `window` is where most of the emitted bytes are expected to lie.
    #[inline(always)]
    pub(super) fn new(collector: &'a mut Collector<'_>, task: &'a mut Task, window: &'a [u8]) -> Self {
        Self { collector: collector.reborrow(), task, window, types: PhantomData }
    }

    /// Emits a pair. Either half can be borrowed; nothing is allocated.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> TaskResult {
        self.emit_ref(&key, &value)
    }

    /// [`emit`](Self::emit) for generic code, which has only references.
    #[inline(always)]
    pub fn emit_ref(&mut self, key: &(impl Encode<K> + ?Sized), value: &(impl Encode<V> + ?Sized)) -> TaskResult {
        Ok(self.collector.push_pair(self.window, key, value)?)
    }

    /// Forgets all that the task has emitted and counted, so that it can try again.
    ///
    /// That is possible if its pairs go to a shuffle with no combiner, or to a part file of its own.
    pub fn restart(&mut self) -> Result<()> {
        self.task.counters = Counters::default();
        self.collector.restart()
    }

    /// [`restart`](Self::restart) for a reducer, which has to return next. The same clone is then set up again,
    /// and given its keys from the first.
    #[cfg(feature = "streaming")]
    pub(crate) fn rerun(&mut self) -> Result<()> {
        self.task.rerun = true;
        self.restart()
    }

    /// The task's counters, file and configuration.
    #[inline(always)]
    pub fn task(&mut self) -> &mut Task {
        self.task
    }
}

impl<V: Data + ?Sized> Emitter<'_, [u8], V> {
    /// Emits a pair whose key `write_key` puts together in place. It is called again if the pair did not
    /// fit, and must then write the same.
    #[inline(always)]
    pub fn emit_with(
        &mut self,
        mut write_key: impl FnMut(&mut Encoder<'_>) -> Result<()>,
        value: impl Encode<V>,
    ) -> TaskResult {
        Ok(self.collector.push(
            self.window,
            #[inline(always)]
            |out| {
                write_key(out)?;
                out.end_key();
                value.encode(out, true)
            },
        )?)
    }
}
