//! Records that the caller has in memory, makes as they are needed, or sends through a channel.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::{Input, InputSize, Split};
use crate::base::config::{Cancel, Config};
use crate::base::error::{Result, TaskResult};
use crate::base::memory::HeapGauge;

/// What a record is taken to weigh at least.
const RECORD_SIZE: usize = 256;
/// How often a wait for a record looks whether the job has ended.
const TICK: Duration = Duration::from_millis(20);

/// The items of an iterator as a job's input. A record's offset is its number, from 0.
///
/// The mapper gets an `&R`, which can be any borrowed form of an item, such as `&str` for a `String`.
///
/// Items are taken a split at a time, and count against the budget by the size of that form. What it owns on the heap
/// is measured as the items come, on Linux; [`weighed_by`](Self::weighed_by) tells it on any system.
///
/// A cancel is noticed between two items. For a channel that may stay silent, use [`Channel`].
pub struct Records<I, R: ?Sized> {
    items: I,
    batcher: Batcher<R>,
}

impl<I: Iterator<Item: Borrow<R>>, R: ?Sized> Records<I, R> {
    /// Reads `items`.
    pub fn new(items: impl IntoIterator<IntoIter = I>) -> Self {
        Self { items: items.into_iter(), batcher: Batcher::new() }
    }

    /// Counts each item against the budget as the bytes that `weigh` gives.
    #[must_use]
    pub fn weighed_by(mut self, weigh: fn(&R) -> usize) -> Self {
        self.batcher.weigh = Some(weigh);
        self
    }
}

impl<I: Iterator<Item: Borrow<R> + Send> + Send, R: ?Sized> Input for Records<I, R> {
    type Record = R;
    type Split = Batch<I::Item, R>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.batcher.open::<I::Item>(config);
        let bytes = self.items.size_hint().1.map(|count| (count as u64).saturating_mul(RECORD_SIZE as u64));
        Ok(InputSize { bytes, ..InputSize::default() })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        self.batcher.take(size, || Ok(self.items.next()))
    }
}

/// What comes through a channel until its last sender is dropped, as a job's input. It is [`Records`], except that a
/// job which is cancelled or has failed stops waiting for it.
///
/// Items are mapped a split at a time, so they wait until one is full or the last sender is dropped.
pub struct Channel<T, R: ?Sized> {
    receiver: Receiver<T>,
    batcher: Batcher<R>,
    job_failed: Cancel,
}

impl<T: Borrow<R>, R: ?Sized> Channel<T, R> {
    /// Reads what `receiver` gets.
    pub fn new(receiver: Receiver<T>) -> Self {
        Self { receiver, batcher: Batcher::new(), job_failed: Cancel::default() }
    }

    /// Counts each item against the budget as the bytes that `weigh` gives.
    #[must_use]
    pub fn weighed_by(mut self, weigh: fn(&R) -> usize) -> Self {
        self.batcher.weigh = Some(weigh);
        self
    }
}

impl<T: Borrow<R> + Send, R: ?Sized> Input for Channel<T, R> {
    type Record = R;
    type Split = Batch<T, R>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.batcher.open::<T>(config);
        self.job_failed = config.failed.clone();
        Ok(InputSize::default())
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        let cancel = self.batcher.cancel.clone();
        self.batcher.take(size, || {
            loop {
                self.job_failed.check()?;
                // A wait with a time limit reads the clock, which an item that is there already can spare.
                match self.receiver.try_recv().or_else(|_| self.receiver.recv_timeout(TICK)) {
                    Err(RecvTimeoutError::Timeout) => cancel.check()?,
                    item => return Ok(item.ok()),
                }
            }
        })
    }
}

/// Gathers items into splits of a given weight.
struct Batcher<R: ?Sized> {
    taken: u64,
    cancel: Cancel,
    weigh: Option<fn(&R) -> usize>,
    gauge: Option<HeapGauge>,
}

impl<R: ?Sized> Batcher<R> {
    fn new() -> Self {
        Self { taken: 0, cancel: Cancel::default(), weigh: None, gauge: None }
    }

    fn open<T>(&mut self, config: &Config) {
        self.cancel = config.cancel.clone();
        let owns_more = needs_drop::<T>() && needs_drop::<R>() && self.weigh.is_none();
        // A checkpoint needs the same splits each time, which a measurement would not give.
        self.gauge = if owns_more && config.checkpoint.is_none() { HeapGauge::new() } else { None };
    }

    fn take<T: Borrow<R>>(
        &mut self,
        size: usize,
        mut next: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<Batch<T, R>>> {
        let (mut items, mut weight) = (Vec::new(), 0);
        // For items that own nothing, the compiler so drops the gauge from the loop.
        let mut gauge = self.gauge.as_mut().filter(|_| needs_drop::<T>() && needs_drop::<R>());
        gauge.iter_mut().for_each(|gauge| gauge.begin(size));
        let (weigh, cancel) = (self.weigh, self.cancel.clone());
        while weight < size
            && let Some(item) = next()?
        {
            cancel.check()?;
            let own = weigh.map_or(size_of_val::<R>(item.borrow()), |weigh| weigh(item.borrow()).min(size));
            weight += own.max(RECORD_SIZE);
            items.push(item);
            if let Some(gauge) = &mut gauge {
                gauge.observe(items.len());
                weight = weight.max(items.len() * gauge.weight);
            }
        }
        let first = self.taken;
        self.taken += items.len() as u64;
        Ok((!items.is_empty()).then_some(Batch { items, weight, first, record: PhantomData }))
    }
}

pub struct Batch<T, R: ?Sized> {
    items: Vec<T>,
    weight: usize,
    first: u64,
    record: PhantomData<fn(&R)>,
}

impl<T: Borrow<R> + Send, R: ?Sized> Split for Batch<T, R> {
    type Record = R;

    fn size(&self) -> u64 {
        self.weight as u64
    }

    fn read(&self, mut each: impl FnMut(u64, &R) -> TaskResult) -> TaskResult {
        (self.first..).zip(&self.items).try_for_each(|(number, item)| each(number, item.borrow()))
    }
}
