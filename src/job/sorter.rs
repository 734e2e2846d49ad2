//! The shuffle on its own, for embedding without a job.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::combine::with_combiner;
use super::groups::{Groups, Values};
use super::inlet::{Inlet, SorterState};
use super::traits::Combiner;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::memory::{Budget, Lease};
use crate::base::notice::Phase;
use crate::base::sync::unpoisoned;
use crate::codec::{Data, Description, Encode, Part};
use crate::shuffle::plan::{self, Held};
use crate::shuffle::{KeyRange, Merger, Report, Runtime, Store};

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
/// [`Config::on_progress`] hears of the pushing as the map phase, and of the reading as the reduce phase.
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
    shared: Arc<SorterState>,
    own: Option<Inlet>,
    /// The number that `own` files its runs under: after those of every pusher made before its last push.
    own_number: u64,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Sorter<K, V> {
    /// A sorter with the memory of `config` to itself. If that is part of a [shared](Config::share) budget, the first
    /// push waits until it is free.
    pub fn new(config: &Config) -> Self {
        Self::on(Runtime::new(config, Budget::new(config.memory)))
    }

    /// A sorter that takes memory from `budget` as it needs it, while other sorters may be doing the same.
    pub fn sharing(config: &Config, budget: &Budget) -> Self {
        Self::on(Runtime::new(&Config { shared_budget: None, ..config.clone() }, budget.clone()))
    }

    fn on(runtime: Arc<Runtime>) -> Self {
        runtime.begin(Phase::Map, None);
        Self { shared: Arc::new(SorterState::new(runtime, K::check_key)), own: None, own_number: 0, types: PhantomData }
    }

    /// Folds values of equal keys as they come, which saves memory and disk. Call it before any push.
    ///
    /// Some keys may still have several values: [`Sorted::combined`] folds the rest.
    ///
    /// # Panics
    /// If a pair has been pushed, or a pusher made.
    #[must_use]
    pub fn combine(mut self, combiner: impl Combiner<V> + 'static) -> Self {
        let is_unused = self.own.is_none() && self.shared.last_number.load(Relaxed) == 0;
        let shared = Arc::get_mut(&mut self.shared).filter(|_| is_unused);
        let shared = shared.expect("Sorter::combine must come before any push");
        let fold = with_combiner::<K, V>(combiner)(&shared.runtime, 0);
        shared.store = Arc::new(Store::new(&shared.runtime, plan::sorter(shared.runtime.resources()), Some(fold)));
        shared.combining = true;
        self
    }

    /// Adds a pair.
    #[inline]
    pub fn push(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        let shared = &self.shared;
        let inlet = match &mut self.own {
            Some(inlet) => inlet,
            empty => empty.insert(shared.inlet(0).inspect_err(|error| shared.fail(error))?),
        };
        let mut result = Ok(());
        if self.own_number < shared.last_number.load(Relaxed) {
            self.own_number = shared.last_number.fetch_add(1, Relaxed) + 1;
            result = inlet.renumber(self.own_number);
        }
        result = result.and_then(|()| inlet.push(key, value));
        // Runs can be merged only while no pusher is making more.
        if inlet.buffer.rows() <= 1 && result.is_ok() && Arc::strong_count(shared) == 1 && shared.store.is_crowded() {
            result = shared.store.tidy(false);
        }
        result.inspect_err(|error| shared.fail(error))
    }

    /// A handle for another thread to push through. Equal keys come from earlier handles first.
    ///
    /// Each has a buffer, sized so that as many as [`Config::threads`] fit the budget, up to two for each MiB of it. Keep
    /// one for as long as its thread pushes: each leaves at least one run behind.
    pub fn pusher(&self) -> Result<Pusher<'_, K, V>> {
        self.owned_pusher()
    }

    /// A [`pusher`](Self::pusher) that does not borrow the sorter, for a thread or task that is not scoped. It has to be
    /// finished or dropped before the sorter is finished.
    pub fn owned_pusher(&self) -> Result<Pusher<'static, K, V>> {
        let inlet = self.shared.inlet(self.shared.last_number.fetch_add(1, Relaxed) + 1)?;
        Ok(Pusher { inlet, is_finished: false, shared: self.shared.clone(), types: PhantomData })
    }

    /// What it has done so far. A pair counts once it has left its thread's buffer.
    pub fn report(&self) -> Report {
        report(&self.shared.runtime)
    }

    /// Ends the pushing. It fails if any push has failed, or if an owned pusher is still there.
    pub fn finish(self) -> Result<Sorted<K, V>> {
        let unfinished = || Error::usage("the sorter was finished before all its pushers were finished or dropped");
        let SorterState { runtime, store, failure, .. } = Arc::try_unwrap(self.shared).map_err(|_| unfinished())?;
        if let Some(cause) = unpoisoned(failure.into_inner()) {
            return Err(Error::new(cause.kind(), format!("the sorter lost pairs to an earlier error: {cause}")));
        }
        self.own.map_or(Ok(()), |mut inlet| inlet.finish())?;
        // Half of what is free, since other sorters may still want theirs.
        let (runs, _, memory) = store.finish(1, Held::KEY, |free| free / 2)?;
        runtime.begin(Phase::Reduce, Some(runs.iter().map(|run| run.bytes).sum()));
        let (lease, all) = (runtime.budget.take(memory), KeyRange::default());
        let mut groups = Groups::new(Merger::new(&runtime, &runs, [&all])?, 0, None)?;
        groups.seek(&all)?;
        runtime.keep_for_result(runtime.budget.limit() - runtime.budget.free());
        Ok(Sorted { groups, slots: (None, None), failed: false, runtime, _lease: lease })
    }
}

/// Every pair that a sorter takes goes into its shuffle.
fn report(runtime: &Runtime) -> Report {
    let report = runtime.report();
    Report { pairs_shuffled: report.input_records, ..report }
}

/// Pushes into a [`Sorter`] from one thread. Dropping it hands its pairs over; if that fails, so does
/// [`Sorter::finish`].
pub struct Pusher<'a, K: ?Sized, V: ?Sized> {
    inlet: Inlet,
    is_finished: bool,
    shared: Arc<SorterState>,
    types: PhantomData<fn(&K, &V) -> &'a ()>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Pusher<'_, K, V> {
    /// Adds a pair.
    #[inline]
    pub fn push(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        self.inlet.push(key, value).inspect_err(|error| self.shared.fail(error))
    }
}

impl<K: ?Sized, V: ?Sized> Pusher<'_, K, V> {
    /// Hands its pairs over as dropping it does, and tells this thread if that fails.
    pub fn finish(mut self) -> Result<()> {
        self.hand_over()
    }

    fn hand_over(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_finished, true) {
            return Ok(());
        }
        self.inlet.finish().inspect_err(|error| self.shared.fail(error))
    }
}

impl<K: ?Sized, V: ?Sized> Drop for Pusher<'_, K, V> {
    fn drop(&mut self) {
        let _ = self.hand_over();
    }
}

/// The pairs of a [`Sorter`] in key order. As an [`Iterator`] it gives copies, and ends after an error.
pub struct Sorted<K: Data + ?Sized, V: Data + ?Sized> {
    groups: Groups<'static, K, V>,
    slots: (Option<K::Owned>, Option<V::Owned>),
    failed: bool,
    runtime: Arc<Runtime>,
    _lease: Lease,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Sorted<K, V> {
    /// What the sorter has done: the pairs and bytes that it took, and its runs, spills and merges.
    pub fn report(&self) -> Report {
        report(&self.runtime)
    }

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
                let at_key = |error| Error::from(error).at_key("combiner", || Description::of_key(key));
                Ok(values.combine(&mut combiner).map_err(at_key)?.map(|total| (key.owned(), total)))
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
