//! The parts of a job that users write. Each can be a closure.
//!
//! The one given to the job is only a pattern: every task works on its own clone.

use super::groups::Values;
use super::task::Emitter;
use crate::base::config::Config;
use crate::base::error::TaskResult;
use crate::base::signature::Signature;
use crate::codec::Data;

/// Turns records of type `R` into pairs.
pub trait Mapper<R: ?Sized, K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    /// Whether it combines pairs itself, within [`Task::memory`](crate::Task::memory), and emits the rest in `cleanup`.
    ///
    /// Before a shuffle, one clone then maps many splits, in input order, between its set-up and its clean-up. As
    /// with a [`Combiner`], the values of a key reach the reducer in no set order.
    fn combines(&self) -> bool {
        false
    }

    /// How many records the report should count for `record`, which can be a batch of them.
    #[inline(always)]
    fn records_in(&self, record: &R) -> u64 {
        let _ = record;
        1
    }

    /// Runs before the first record of a split.
    fn setup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        let _ = out;
        Ok(())
    }

    /// Maps the record at `offset` in its file.
    fn map(&mut self, offset: u64, record: &R, out: &mut Emitter<'_, K, V>) -> TaskResult;

    /// Runs after the last record of a split.
    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        let _ = out;
        Ok(())
    }

    /// For the mapper of an input, under a [checkpoint](Config::checkpoint): adds what its pairs depend on beside
    /// the input and the configuration, and the tallies that its clones share.
    fn sign(&self, signature: &mut Signature) -> TaskResult {
        let _ = signature;
        Ok(())
    }
}

impl<R: ?Sized, K: ?Sized, V: ?Sized, F> Mapper<R, K, V> for F
where
    F: FnMut(u64, &R, &mut Emitter<'_, K, V>) -> TaskResult + Clone + Send + Sync,
{
    #[inline(always)]
    fn map(&mut self, offset: u64, record: &R, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self(offset, record, out)
    }
}

/// Turns each key and its values into new pairs. Keys come in order; without a combiner, a key's values
/// come in input order.
pub trait Reducer<K: Data + ?Sized, V: Data + ?Sized, K2: ?Sized, V2: ?Sized>: Clone + Send + Sync {
    /// Whether it carries nothing from one key to the next, as a closure cannot.
    ///
    /// If so, a partition is cut into key ranges that run side by side, each with its own set-up and
    /// clean-up. If not, one clone sees the whole partition in order, on one thread.
    fn is_stateless(&self) -> bool {
        false
    }

    /// How many copies of a key or value it holds at once. If some are long, the plan makes room for them.
    fn copies(&self) -> usize {
        0
    }

    /// Runs before the first key, even if there is none.
    fn setup(&mut self, out: &mut Emitter<'_, K2, V2>) -> TaskResult {
        let _ = out;
        Ok(())
    }

    /// Reduces one key. Values that it does not read are skipped.
    fn reduce(&mut self, key: &K, values: &mut Values<'_, K, V>, out: &mut Emitter<'_, K2, V2>) -> TaskResult;

    /// Runs after the last key.
    fn cleanup(&mut self, out: &mut Emitter<'_, K2, V2>) -> TaskResult {
        let _ = out;
        Ok(())
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized, K2: ?Sized, V2: ?Sized, F> Reducer<K, V, K2, V2> for F
where
    F: Fn(&K, &mut Values<'_, K, V>, &mut Emitter<'_, K2, V2>) -> TaskResult + Clone + Send + Sync,
{
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(&mut self, key: &K, values: &mut Values<'_, K, V>, out: &mut Emitter<'_, K2, V2>) -> TaskResult {
        self(key, values, out)
    }
}

/// Folds values of one key together before the reducer sees them.
///
/// It may run any number of times, on any of the values in any order, so it has to be associative and
/// commutative. [`MapReduceDriver`](crate::testing::MapReduceDriver) checks that.
pub trait Combiner<V: Data + ?Sized>: Clone + Send + Sync {
    /// Runs before a worker's first value.
    fn setup(&mut self, config: &Config) -> TaskResult {
        let _ = config;
        Ok(())
    }

    /// Folds `value` into `total`.
    fn combine(&mut self, total: &mut V::Owned, value: &V) -> TaskResult;

    /// Folds `value` into `total` without decoding them, and tells whether it could. For a `[u8]` value
    /// this spares two copies. Values of a fixed width are combined in place without it.
    #[inline]
    fn combine_in_place(&mut self, total: &mut [u8], value: &[u8]) -> bool {
        let _ = (total, value);
        false
    }

    /// Runs after a worker's last value.
    fn cleanup(&mut self) -> TaskResult {
        Ok(())
    }
}

impl<V: Data + ?Sized, F> Combiner<V> for F
where
    F: FnMut(&mut V::Owned, &V) -> TaskResult + Clone + Send + Sync,
{
    #[inline(always)]
    fn combine(&mut self, total: &mut V::Owned, value: &V) -> TaskResult {
        self(total, value)
    }
}

/// Chooses each key's partition.
pub trait Partitioner<K: ?Sized>: Clone + Send + Sync {
    /// Runs before a worker's first key.
    fn setup(&mut self, config: &Config) -> TaskResult {
        let _ = config;
        Ok(())
    }

    /// A number below `partitions`, always the same for the same key.
    fn partition(&mut self, key: &K, partitions: usize) -> TaskResult<usize>;

    /// Runs after a worker's last key.
    fn cleanup(&mut self) -> TaskResult {
        Ok(())
    }
}

impl<K: ?Sized, F> Partitioner<K> for F
where
    F: FnMut(&K, usize) -> TaskResult<usize> + Clone + Send + Sync,
{
    fn partition(&mut self, key: &K, partitions: usize) -> TaskResult<usize> {
        self(key, partitions)
    }
}
