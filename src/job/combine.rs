//! Typed combiners, and reducers that serve as such, as folds on encoded values.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::sync::Arc;

use super::groups::{Reading, Slots, Values};
use super::task::{Emitter, Task};
use super::traits::{Combiner, Reducer};
use crate::base::error::{Error, Result, TaskResult};
use crate::codec::{Data, Description, Encode, Encoder, encode_to_vec};
use crate::shuffle::{Buffer, Collector, Drain, Fold, FoldFactory, Intake, Runtime, TaskId};

/// Makes the folds of a shuffle whose keys start with this many bytes of partition number.
pub(super) type Combining<'a> = Box<dyn FnOnce(&Arc<Runtime>, usize) -> Box<FoldFactory<'a>> + Send + 'a>;

pub(super) fn with_combiner<'a, K: Data + ?Sized, V: Data + ?Sized>(combiner: impl Combiner<V> + 'a) -> Combining<'a> {
    Box::new(move |runtime, skip| {
        let runtime = runtime.clone();
        Box::new(move || {
            let mut combiner = combiner.clone();
            combiner.setup(&runtime.config)?;
            Ok(Box::new(CombinerFold::<_, V> {
                combiner,
                skip,
                describe: Description::of_encoded::<K>,
                total: None,
                value: None,
            }))
        })
    })
}

struct CombinerFold<C, V: Data + ?Sized> {
    combiner: C,
    skip: usize,
    describe: fn(&[u8]) -> String,
    total: Option<V::Owned>,
    value: Option<V::Owned>,
}

impl<C: Combiner<V>, V: Data + ?Sized> Fold for CombinerFold<C, V> {
    #[inline(always)]
    fn in_place(&mut self, state: &mut [u8], value: &[u8]) -> Result<bool> {
        if !V::FIXED_WIDTH {
            return Ok(self.combiner.combine_in_place(state, value));
        }
        let mut total = V::read_owned(state)?;
        self.combiner.combine(&mut total, V::read_owned(value)?.borrow())?;
        <V as Encode<V>>::encode(total.borrow(), &mut Encoder::new(state, &[]), true)?;
        Ok(true)
    }

    fn rebuild(&mut self, _: &[u8], state: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let total = match &mut self.total {
            Some(total) => V::read_over(state, total).map(|()| total)?,
            empty => empty.insert(V::read_owned(state)?),
        };
        self.combiner.combine(total, V::view(value, &mut self.value)?)?;
        encode_to_vec::<V>((*total).borrow(), out)
    }

    fn blame(&self, error: Error, key: &[u8]) -> Error {
        error.at_key("combiner", || (self.describe)(&key[self.skip..]))
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.combiner.cleanup()?)
    }
}

pub(super) fn with_reducer<'a, K: Data + ?Sized, V: Data + ?Sized>(
    reducer: impl Reducer<K, V, K, V> + 'a,
) -> Combining<'a> {
    Box::new(move |runtime, skip| {
        let runtime = runtime.clone();
        Box::new(move || {
            let intake = Intake::batched(runtime.budget.limit());
            let (buffer, task) = (intake.buffer()?, Task::new(&runtime, TaskId::default(), 0));
            let probe = Probe { intake, buffer, task, caught: CapturedPair::default(), types: PhantomData };
            let mut fold = ReducerFold { reducer: reducer.clone(), probe, skip, key: None, slots: Slots::default() };
            fold.probe.expect(0, |out| fold.reducer.setup(out))?;
            Ok(Box::new(fold))
        })
    })
}

/// Runs a reducer on two values, and catches the one pair that it emits.
struct ReducerFold<R, K: Data + ?Sized, V: Data + ?Sized> {
    reducer: R,
    probe: Probe<K, V>,
    skip: usize,
    key: Option<K::Owned>,
    slots: Slots<K, V>,
}

struct Probe<K: ?Sized, V: ?Sized> {
    intake: Intake,
    buffer: Buffer,
    task: Task,
    caught: CapturedPair,
    types: PhantomData<fn(&K, &V)>,
}

#[derive(Default)]
struct CapturedPair {
    pairs: usize,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Drain for CapturedPair {
    fn begin(&mut self, _: TaskId) -> Result<()> {
        Ok(())
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        for (key, value) in buffer.pairs() {
            self.pairs += 1;
            key.clone_into(&mut self.key);
            value.clone_into(&mut self.value);
        }
        Ok(())
    }
}

fn wrong_shape() -> Error {
    Error::usage("a reducer that serves as a combiner must emit exactly one pair for a key, with that same key")
}

impl<K: Data + ?Sized, V: Data + ?Sized> Probe<K, V> {
    fn expect(&mut self, pairs: usize, run: impl FnOnce(&mut Emitter<'_, K, V>) -> TaskResult) -> Result<()> {
        let mut collector = Collector { intake: &self.intake, buffer: &mut self.buffer, drain: &mut self.caught };
        let mut out = Emitter::new(&mut collector, &mut self.task, &[]);
        run(&mut out)?;
        out.collector.flush()?;
        if std::mem::take(&mut self.caught.pairs) == pairs { Ok(()) } else { Err(wrong_shape()) }
    }
}

impl<R: Reducer<K, V, K, V>, K: Data + ?Sized, V: Data + ?Sized> Fold for ReducerFold<R, K, V> {
    fn in_place(&mut self, _: &mut [u8], _: &[u8]) -> Result<bool> {
        Ok(false)
    }

    fn rebuild(&mut self, key: &[u8], state: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (key, mut reading) = (&key[self.skip..], Reading::Fresh);
        let typed = K::view(key, &mut self.key)?;
        let mut values = Values::of_two(key, [state, value], &mut reading, &mut self.slots);
        self.probe.expect(1, |out| self.reducer.reduce(typed, &mut values, out))?;
        std::mem::swap(out, &mut self.probe.caught.value);
        if self.probe.caught.key == key { Ok(()) } else { Err(wrong_shape()) }
    }

    fn blame(&self, error: Error, key: &[u8]) -> Error {
        error.at_key("combiner", || Description::of_encoded::<K>(&key[self.skip..]))
    }

    fn finish(&mut self) -> Result<()> {
        self.probe.expect(0, |out| self.reducer.cleanup(out))
    }
}
