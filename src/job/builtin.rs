//! The mappers, reducers and combiners that come with the library.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::time::Duration;

use super::groups::Values;
use super::task::Emitter;
use super::traits::{Combiner, Mapper, Reducer};
use crate::base::error::{Error, TaskResult};
use crate::codec::{Data, Part, for_each_tuple};

/// As a mapper, emits each record as a key with no value. As a reducer, emits each pair as it is.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl<R: Data + ?Sized> Mapper<R, R, ()> for Identity {
    #[inline(always)]
    fn map(&mut self, _: u64, record: &R, out: &mut Emitter<'_, R, ()>) -> TaskResult {
        out.emit_ref(record, &())
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Reducer<K, V, K, V> for Identity {
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(&mut self, _: &K, values: &mut Values<'_, K, V>, out: &mut Emitter<'_, K, V>) -> TaskResult {
        while let Some((key, value)) = values.next_pair()? {
            out.emit_ref(key, value)?;
        }
        Ok(())
    }
}

/// Adds up the values of each key, as a reducer or a combiner. An integer that overflows fails the job.
///
/// Floats round at each step, so as a combiner it can change the last digits of their sum.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// Keeps the least value of each key, as a reducer or a combiner. A NaN loses to any number.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// Keeps the greatest value of each key, as a reducer or a combiner. A NaN loses to any number.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// What [`Sum`] can add up: numbers, `Duration`s, and tuples and arrays of such, part by part.
pub trait Summable: Part {
    /// The sum, or `None` if it overflows.
    fn plus(&self, other: &Self) -> Option<Self>;
}

macro_rules! summable {
    ($($type:ty),+: $plus:expr) => {$(
        impl Summable for $type {
            #[inline(always)]
            fn plus(&self, other: &Self) -> Option<Self> {
                $plus(*self, *other)
            }
        }
    )+};
}

summable!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, Duration: Self::checked_add);
summable!(f32, f64: |a, b| Some(a + b));

impl<T: Summable, const N: usize> Summable for [T; N] {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Option<Self> {
        let mut sums = self.clone();
        sums.iter_mut().zip(other).try_for_each(|(sum, more)| sum.plus(more).map(|total| *sum = total))?;
        Some(sums)
    }
}

macro_rules! summable_tuple {
    ($len:literal: $($index:tt $part:ident $source:ident),+) => {
        impl<$($part: Summable),+> Summable for ($($part,)+) {
            #[inline(always)]
            fn plus(&self, other: &Self) -> Option<Self> {
                Some(($(self.$index.plus(&other.$index)?,)+))
            }
        }
    };
}

for_each_tuple!(summable_tuple);

impl<V: Summable> Combiner<V> for Sum {
    #[inline(always)]
    fn combine(&mut self, total: &mut V, value: &V) -> TaskResult {
        *total = total.plus(value).ok_or_else(Error::overflow)?;
        Ok(())
    }
}

#[inline(always)]
fn keep<V: Data + PartialOrd + ?Sized>(wanted: Ordering, best: &mut V::Owned, value: &V) -> TaskResult {
    let old: &V = (*best).borrow();
    if value.partial_cmp(old).map_or(old.partial_cmp(old).is_none(), |order| order == wanted) {
        *best = value.owned();
    }
    Ok(())
}

impl<V: Data + PartialOrd + ?Sized> Combiner<V> for Min {
    #[inline(always)]
    fn combine(&mut self, total: &mut V::Owned, value: &V) -> TaskResult {
        keep(Ordering::Less, total, value)
    }
}

impl<V: Data + PartialOrd + ?Sized> Combiner<V> for Max {
    #[inline(always)]
    fn combine(&mut self, total: &mut V::Owned, value: &V) -> TaskResult {
        keep(Ordering::Greater, total, value)
    }
}

macro_rules! reduce_by_combining {
    ($($combiner:ty),+) => {$(
        impl<K: Data + ?Sized, V: Data + ?Sized> Reducer<K, V, K, V> for $combiner
        where
            Self: Combiner<V>,
        {
            fn is_stateless(&self) -> bool {
                true
            }

            #[inline]
            fn reduce(&mut self, key: &K, values: &mut Values<'_, K, V>, out: &mut Emitter<'_, K, V>) -> TaskResult {
                values.combine(self)?.map_or(Ok(()), |total| out.emit_ref(key, Borrow::<V>::borrow(&total)))
            }
        }
    )+};
}

reduce_by_combining!(Sum, Min, Max);
