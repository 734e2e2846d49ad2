//! A merger's records as groups of typed values. No group is ever collected.

use std::sync::Arc;

use super::traits::Combiner;
use crate::base::error::{Result, TaskResult};
use crate::codec::Data;
use crate::shuffle::{KeyBuffer, KeyRange, Merger};

/// The length of the grouping prefix of an encoded key, or `None` if the key ends inside it.
pub(super) type Grouping<'a> = Arc<dyn Fn(&[u8]) -> Option<usize> + Send + Sync + 'a>;

/// Reusable memory for decoded keys and values.
pub(super) struct Slots<K: Data + ?Sized, V: Data + ?Sized> {
    key: Option<K::Owned>,
    value: Option<V::Owned>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Default for Slots<K, V> {
    fn default() -> Self {
        Self { key: None, value: None }
    }
}

/// How far a group has been read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Fresh,
    Open,
    /// One record was taken by itself, and no group was begun.
    Single,
    Done,
}

pub(crate) struct Groups<'a, K: Data + ?Sized, V: Data + ?Sized> {
    merger: Merger,
    key: KeyBuffer,
    /// In a secondary sort: the grouping, a copy of the group's first key, and the length of its prefix.
    secondary: Option<(Grouping<'a>, KeyBuffer, usize)>,
    /// The bytes of the partition's number at the start of each key.
    skip: usize,
    reading: Reading,
    group_slot: Option<K::Owned>,
    slots: Slots<K, V>,
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Groups<'a, K, V> {
    pub(super) fn new(merger: Merger, skip: usize, grouping: Option<Grouping<'a>>) -> Result<Self> {
        let secondary = grouping.map(|grouping| merger.key_buffer().map(|first| (grouping, first, 0))).transpose()?;
        let key = merger.key_buffer()?;
        Ok(Self { merger, key, secondary, skip, reading: Reading::Done, group_slot: None, slots: Slots::default() })
    }

    pub(super) fn seek(&mut self, range: &KeyRange) -> Result<()> {
        self.reading = Reading::Done;
        self.merger.seek(range, &mut self.key)
    }

    /// Skips what is left of the current group, and starts the next.
    #[inline(always)]
    pub(super) fn next_group(&mut self) -> Result<Option<(&K, Values<'_, K, V>)>> {
        if self.reading == Reading::Single {
            self.merger.pop(&self.key)?;
            self.reading = Reading::Done;
        }
        while self.reading != Reading::Done {
            let prefix = self.secondary.as_ref().map(|(_, _, len)| *len);
            let mut source = GroupRecords::of(&mut self.merger, &mut self.key, prefix);
            source.step(&mut self.reading)?;
        }
        if self.merger.is_done() {
            return Ok(None);
        }
        self.merger.load_key(&mut self.key);
        self.reading = Reading::Fresh;
        let (key, source) = match &mut self.secondary {
            None => (&self.key, GroupRecords::Key(&mut self.merger, &self.key)),
            Some((grouping, first, len)) => {
                first.set(self.key.get());
                *len = grouping(&first.get()[self.skip..]).map_or(usize::MAX, |len| self.skip + len);
                (&*first, GroupRecords::of(&mut self.merger, &mut self.key, Some(*len)))
            }
        };
        let values = Values { source, reading: &mut self.reading, skip: self.skip, slots: &mut self.slots };
        Ok(Some((K::view(&key.get()[self.skip..], &mut self.group_slot)?, values)))
    }

    /// The encoded key that was reached last.
    pub(super) fn last_key(&self) -> &[u8] {
        self.key.get().get(self.skip..).unwrap_or_default()
    }

    /// The next record, whatever its group.
    #[inline]
    pub(super) fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        if matches!(self.reading, Reading::Open | Reading::Single) {
            self.merger.pop(&self.key)?;
        }
        self.reading = if self.merger.is_done() { Reading::Done } else { Reading::Single };
        Ok((self.reading == Reading::Single).then(|| {
            self.merger.load_key(&mut self.key);
            (self.key.get(), self.merger.value().get())
        }))
    }
}

enum GroupRecords<'a> {
    /// The records with this key.
    Key(&'a mut Merger, &'a KeyBuffer),
    /// The records that share this many bytes of the key.
    Prefix(&'a mut Merger, &'a mut KeyBuffer, usize),
    /// A key and two values, for a reducer that serves as a combiner.
    Two(&'a [u8], &'a [u8], Option<&'a [u8]>),
}

impl<'a> GroupRecords<'a> {
    #[inline(always)]
    fn of(merger: &'a mut Merger, key: &'a mut KeyBuffer, prefix: Option<usize>) -> Self {
        match prefix.filter(|&len| len <= key.get().len()) {
            Some(len) => Self::Prefix(merger, key, len),
            None => Self::Key(merger, key),
        }
    }

    /// Moves to the group's next record, and tells whether there is one.
    #[inline(always)]
    fn step(&mut self, reading: &mut Reading) -> Result<bool> {
        let more = match (*reading, self) {
            (Reading::Fresh, _) => true,
            (Reading::Done | Reading::Single, _) => false,
            (Reading::Open, Self::Key(merger, key)) => {
                merger.pop(key)?;
                merger.repeats()
            }
            (Reading::Open, Self::Prefix(merger, key, len)) => step_in_prefix(merger, key, *len)?,
            (Reading::Open, Self::Two(_, value, second)) => second.take().map(|second| *value = second).is_some(),
        };
        *reading = if more { Reading::Open } else { Reading::Done };
        Ok(more)
    }

    #[inline(always)]
    fn record(&self) -> (&[u8], &[u8]) {
        match self {
            Self::Key(merger, key) => (key.get(), merger.value().get()),
            Self::Prefix(merger, key, _) => (key.get(), merger.value().get()),
            Self::Two(key, value, _) => (key, value),
        }
    }
}

fn step_in_prefix(merger: &mut Merger, key: &mut KeyBuffer, len: usize) -> Result<bool> {
    merger.pop(key)?;
    let more = merger.shares(key, len);
    if more {
        merger.load_key(key);
    }
    Ok(more)
}

/// The values of one group, read from the merge as they are asked for.
///
/// ```
/// # use millrace::{Emitter, TaskResult, Values};
/// fn longest(key: &str, values: &mut Values<str, str>, out: &mut Emitter<str, usize>) -> TaskResult {
///     let mut longest = 0;
///     while let Some(value) = values.next()? {
///         longest = longest.max(value.len());
///     }
///     out.emit(key, longest)
/// }
/// ```
pub struct Values<'a, K: Data + ?Sized, V: Data + ?Sized> {
    source: GroupRecords<'a>,
    reading: &'a mut Reading,
    skip: usize,
    slots: &'a mut Slots<K, V>,
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Values<'a, K, V> {
    pub(super) fn of_two(
        key: &'a [u8],
        values: [&'a [u8]; 2],
        reading: &'a mut Reading,
        slots: &'a mut Slots<K, V>,
    ) -> Self {
        Self { source: GroupRecords::Two(key, values[0], Some(values[1])), reading, skip: 0, slots }
    }

    /// The bytes around the key, for an emitter to copy from.
    #[inline(always)]
    pub(super) fn window(&self) -> &'a [u8] {
        if let GroupRecords::Key(_, key) = self.source { key.window() } else { &[] }
    }

    /// The next value, which lasts until the next call.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "it lends its items, which an Iterator cannot")]
    pub fn next(&mut self) -> Result<Option<&V>> {
        if !self.source.step(self.reading)? {
            return Ok(None);
        }
        V::view(self.source.record().1, &mut self.slots.value).map(Some)
    }

    /// The next value with its own key, which in a secondary sort differs from the group's first.
    #[inline(always)]
    pub fn next_pair(&mut self) -> Result<Option<(&K, &V)>> {
        if !self.source.step(self.reading)? {
            return Ok(None);
        }
        let (key, value) = self.source.record();
        Ok(Some((K::view(&key[self.skip..], &mut self.slots.key)?, V::view(value, &mut self.slots.value)?)))
    }

    /// The remaining values as an iterator of copies.
    pub fn owned(&mut self) -> impl Iterator<Item = Result<V::Owned>> {
        std::iter::from_fn(|| self.next().transpose().map(|value| value.map(V::owned)))
    }

    /// The remaining values folded into one; `None` if there are none.
    #[inline]
    pub fn combine(&mut self, combiner: &mut impl Combiner<V>) -> TaskResult<Option<V::Owned>> {
        let Some(mut total) = self.next()?.map(V::owned) else { return Ok(None) };
        while let Some(value) = self.next()? {
            combiner.combine(&mut total, value)?;
        }
        Ok(Some(total))
    }
}
