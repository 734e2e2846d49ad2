//! The shuffle on its own, for embedding without a job.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::combine::with_combiner;
use super::groups::{Groups, Values};
use super::traits::Combiner;
use crate::codec::{Data, Encode, Part};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Budget, Lease};
use crate::shuffle::plan::{self, Held, WORKER_OVERHEAD};
use crate::shuffle::{Buffer, Collector, Drain, Intake, KeyRange, Merger, RunMaker, Runtime, Store, TaskId};
use crate::sync::{Locked, unpoisoned};

/// Sorts any number of items within the budget of `config`.
///
/// ```
/// let sorted = millrace::sort(&millrace::Config::new(), [3, 1, 2])?;
/// assert_eq!(sorted.collect::<Result<Vec<i32>, _>>()?, [1, 2, 3]);
/// # Ok::<(), millrace::Error>(())
/// ```
pub fn sort<I: IntoIterator<Item: Part>>(
    config: &Config,
    items: I,
) -> Result<impl Iterator<Item = Result<I::Item>> + use<I>> {
    let mut sorter = Sorter::<I::Item, ()>::new(config);
    items.into_iter().try_for_each(|item| sorter.push(item, ()))?;
    Ok(sorter.finish()?.map(|pair| pair.map(|(item, ())| item)))
}

/// Takes pairs, from one thread or many, and gives them back sorted by key. Equal keys keep the order in
/// which one thread pushed them.
///
/// ```
/// use millrace::{Config, Sorter};
///
/// let mut sorter = Sorter::<str, u32>::new(&Config::new());
/// for (fruit, price) in [("pear", 3), ("fig", 5), ("pear", 2)] {
///     sorter.push(fruit, price)?;
/// }
/// let mut sorted = sorter.finish()?;
/// let mut groups = Vec::new();
/// while let Some((fruit, mut prices)) = sorted.next_group()? {
///     groups.push(format!("{fruit} {:?}", prices.owned().collect::<Result<Vec<_>, _>>()?));
/// }
/// assert_eq!(groups, ["fig [5]", "pear [3, 2]"]);
/// # Ok::<(), millrace::Error>(())
/// ```
pub struct Sorter<K: ?Sized, V: ?Sized> {
    shared: Shared,
    own: Option<Inlet>,
    /// The number that `own` files its runs under: after those of every pusher made before its last push.
    own_number: u64,
    types: PhantomData<fn(&K, &V)>,
}

struct Shared {
    runtime: Arc<Runtime>,
    store: Arc<Store<'static>>,
    combining: bool,
    pushers: AtomicU64,
    /// The first error. Pairs may have been lost with it, so `finish` fails too.
    failure: Mutex<Option<Error>>,
}

/// One thread's buffer.
struct Inlet {
    intake: Intake,
    buffer: Buffer,
    maker: RunMaker<'static, Arc<Store<'static>>>,
    _lease: Lease,
}

impl Shared {
    fn inlet(&self, number: u64) -> Result<Inlet> {
        let budget = &self.runtime.budget;
        let capacity = plan::sorter_capacity(self.runtime.resources());
        let lease = budget.try_take(capacity + WORKER_OVERHEAD, 0).ok_or_else(|| {
            Error::new(
                ErrorKind::Budget,
                "the budget has no room for another buffer; raise it, or raise Config::threads to make each smaller",
            )
        })?;
        let intake =
            if self.combining { Intake::batched(budget.limit()) } else { Intake::whole(capacity, budget.limit()) };
        let mut maker = RunMaker::new(self.store.clone(), None, capacity)?;
        maker.begin(TaskId { index: number, ..TaskId::default() })?;
        Ok(Inlet { buffer: intake.buffer()?, intake, maker, _lease: lease })
    }

    #[cold]
    fn fail(&self, error: &Error) {
        self.failure.locked().get_or_insert_with(|| error.copy());
    }
}

impl Inlet {
    #[inline(always)]
    fn collector(&mut self) -> Collector<'_> {
        Collector { intake: &self.intake, buffer: &mut self.buffer, drain: &mut self.maker }
    }

    #[inline(always)]
    fn push<K: ?Sized, V: ?Sized>(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        self.collector().push_pair(&[], &key, &value)
    }

    fn finish(&mut self) -> Result<()> {
        self.collector().flush()?;
        self.maker.finish()
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Sorter<K, V> {
    /// A sorter with the budget of `config` to itself.
    pub fn new(config: &Config) -> Self {
        Self::sharing(config, &Budget::new(config.memory))
    }

    /// A sorter that takes its memory from `budget`, which other sorters may be using too.
    pub fn sharing(config: &Config, budget: &Budget) -> Self {
        let runtime = Runtime::new(config, budget.clone());
        let store = Arc::new(Store::new(&runtime, plan::sorter(runtime.resources()), None));
        let shared = Shared { runtime, store, combining: false, pushers: AtomicU64::new(0), failure: Mutex::new(None) };
        Self { shared, own: None, own_number: 0, types: PhantomData }
    }

    /// Folds values of equal keys as they come, which saves memory and disk. Call it before any push.
    ///
    /// Some keys may still have several values: [`Sorted::combined`] folds the rest.
    ///
    /// # Panics
    /// If a pair has been pushed.
    #[must_use]
    pub fn combine(mut self, combiner: impl Combiner<V> + 'static) -> Self {
        let shared = &mut self.shared;
        assert!(self.own.is_none() && *shared.pushers.get_mut() == 0, "Sorter::combine must come before any push");
        let fold = with_combiner(combiner)(&shared.runtime, 0);
        shared.store = Arc::new(Store::new(&shared.runtime, plan::sorter(shared.runtime.resources()), Some(fold)));
        shared.combining = true;
        self
    }

    /// Adds a pair.
    #[inline]
    pub fn push(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        let inlet = match &mut self.own {
            Some(inlet) => inlet,
            empty => empty.insert(self.shared.inlet(0).inspect_err(|error| self.shared.fail(error))?),
        };
        let mut result = Ok(());
        if self.own_number < *self.shared.pushers.get_mut() {
            self.own_number = self.shared.pushers.fetch_add(1, Relaxed) + 1;
            result = inlet
                .collector()
                .flush()
                .and_then(|()| inlet.maker.begin(TaskId { index: self.own_number, ..TaskId::default() }));
        }
        result = result.and_then(|()| inlet.push(key, value));
        if inlet.buffer.rows() <= 1 && result.is_ok() && self.shared.store.is_crowded() {
            result = self.shared.store.tidy(false);
        }
        result.inspect_err(|error| self.shared.fail(error))
    }

    /// A handle for another thread to push through. Equal keys come from earlier handles first.
    ///
    /// Each has a buffer, sized so that as many as [`Config::threads`] fit the budget. Keep one for as long as
    /// its thread pushes: each leaves at least one run behind.
    pub fn pusher(&self) -> Result<Pusher<'_, K, V>> {
        let inlet = self.shared.inlet(self.shared.pushers.fetch_add(1, Relaxed) + 1)?;
        Ok(Pusher { shared: &self.shared, inlet, types: PhantomData })
    }

    /// Ends the pushing. It fails if any push has failed.
    pub fn finish(self) -> Result<Sorted<K, V>> {
        let Shared { runtime, store, failure, .. } = self.shared;
        if let Some(cause) = unpoisoned(failure.into_inner()) {
            return Err(Error::new(cause.kind(), format!("the sorter lost pairs to an earlier error: {cause}")));
        }
        self.own.map_or(Ok(()), |mut inlet| inlet.finish())?;
        // Half of what is free, since other sorters may still want theirs.
        let (runs, _, memory) = store.finish(1, Held::KEY, |free| free / 2)?;
        let (lease, all) = (runtime.budget.take(memory), KeyRange::default());
        let mut groups = Groups::new(Merger::new(&runtime, &runs, [&all])?, 0, None)?;
        groups.seek(&all)?;
        Ok(Sorted { groups, slots: (None, None), failed: false, _lease: lease })
    }
}

/// Pushes into a [`Sorter`] from one thread. Dropping it hands its pairs over; if that fails, so does
/// [`Sorter::finish`].
pub struct Pusher<'a, K: ?Sized, V: ?Sized> {
    shared: &'a Shared,
    inlet: Inlet,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Pusher<'_, K, V> {
    /// Adds a pair.
    #[inline]
    pub fn push(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        self.inlet.push(key, value).inspect_err(|error| self.shared.fail(error))
    }
}

impl<K: ?Sized, V: ?Sized> Drop for Pusher<'_, K, V> {
    fn drop(&mut self) {
        if let Err(error) = self.inlet.finish() {
            self.shared.fail(&error);
        }
    }
}

/// The pairs of a [`Sorter`] in key order. As an [`Iterator`] it gives copies, and ends after an error.
pub struct Sorted<K: Data + ?Sized, V: Data + ?Sized> {
    groups: Groups<'static, K, V>,
    slots: (Option<K::Owned>, Option<V::Owned>),
    failed: bool,
    _lease: Lease,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Sorted<K, V> {
    /// The next pair, which lasts until the next call. Nothing is allocated.
    #[inline]
    pub fn next_pair(&mut self) -> Result<Option<(&K, &V)>> {
        let Some((key, value)) = self.groups.next_record()? else { return Ok(None) };
        Ok(Some((K::view(key, &mut self.slots.0)?, V::view(value, &mut self.slots.1)?)))
    }

    /// The next key, with its values.
    #[inline]
    pub fn next_group(&mut self) -> Result<Option<(&K, Values<'_, K, V>)>> {
        self.groups.next_group()
    }

    /// Each key once, with its values folded into one.
    pub fn combined(mut self, mut combiner: impl Combiner<V>) -> impl Iterator<Item = Result<(K::Owned, V::Owned)>> {
        std::iter::from_fn(move || {
            self.fused(|groups| {
                let Some((key, mut values)) = groups.next_group()? else { return Ok(None) };
                Ok(values.combine(&mut combiner)?.map(|total| (key.owned(), total)))
            })
        })
    }

    #[inline]
    fn fused<T>(&mut self, next: impl FnOnce(&mut Groups<'static, K, V>) -> Result<Option<T>>) -> Option<Result<T>> {
        if self.failed { None } else { next(&mut self.groups).inspect_err(|_| self.failed = true).transpose() }
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Iterator for Sorted<K, V> {
    type Item = Result<(K::Owned, V::Owned)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.fused(|groups| {
            groups.next_record()?.map(|(key, value)| Ok((K::read_owned(key)?, V::read_owned(value)?))).transpose()
        })
    }
}
