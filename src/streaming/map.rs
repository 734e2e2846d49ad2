//! A map task: its split through the mapper, and through the combiner if there is one.
//!
//! To the engine a whole split is one record, so that the task can read it again for another attempt.

use super::attempt::Attempt;
use super::child::Receiver;
use super::formats::{Class, Classes, HadoopSplit};
use super::framing::Framing;
use super::job::{FRAMEWORK, JobContext, Out};
use super::keys::Order;
use super::setup::Step;
use crate::base::memory::MIB;
use crate::{
    Budget, Config, Encoder, Input, InputSize, Mapper, Place, Result, Signature, Sorter, Split, Task, TaskResult,
};

/// Planned splits, each as one record.
pub(super) struct Tasks {
    pub(super) splits: std::vec::IntoIter<HadoopSplit>,
    /// What the job needs beside its tasks.
    pub(super) memory: usize,
}

pub(super) struct Whole(HadoopSplit);

impl Input for Tasks {
    type Record = HadoopSplit;
    type Split = Whole;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        // The input's size says nothing of how much a command will print.
        Ok(InputSize { bytes: None, splits: Some(self.splits.len() as u64), memory: self.memory })
    }

    fn next_split(&mut self, _: usize) -> Result<Option<Whole>> {
        Ok(self.splits.next().map(Whole))
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.splits.as_slice().iter().try_for_each(|split| split.sign(signature))
    }
}

impl Split for Whole {
    type Record = HadoopSplit;

    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, mut each: impl FnMut(u64, &HadoopSplit) -> TaskResult) -> TaskResult {
        each(self.0.range.start, &self.0)
    }

    /// A task's errors name their own places.
    fn locate(&self, _: Option<u64>) -> Place {
        Place::default()
    }
}

/// Emits pairs with their keys encoded.
pub(super) struct Emit<'a, 'e>(pub(super) &'a Order, pub(super) &'a mut Out<'e>);

impl Receiver for Emit<'_, '_> {
    #[inline(always)]
    fn pair(&mut self, key: &[u8], value: &[u8]) -> TaskResult {
        self.0.emit(key, value, self.1)
    }

    fn task(&mut self) -> &mut Task {
        self.1.task()
    }
}

/// The budget in which a task sorts its pairs for the combiner.
pub(super) fn combiner_memory(config: &Config) -> usize {
    (config.budget() / 4 / config.max_threads()).clamp(6 * MIB, 256 * MIB)
}

/// Sorts pairs for the combiner.
struct Gather<'a, 'e> {
    sorter: Sorter<[u8], [u8]>,
    /// A longer pair does not fit the sorter. It goes past the combiner, which never has to see a pair.
    longest: usize,
    encoded: Vec<u8>,
    gathered: i64,
    past: Emit<'a, 'e>,
}

impl Receiver for Gather<'_, '_> {
    #[inline]
    fn pair(&mut self, key: &[u8], value: &[u8]) -> TaskResult {
        if key.len() + value.len() > self.longest {
            return self.past.pair(key, value);
        }
        self.gathered += 1;
        if let Order::Bytes = self.past.0 {
            return Ok(self.sorter.push(key, value)?);
        }
        Encoder::fill(&mut self.encoded, |out| {
            self.past.0.encode(key, out);
            Ok(())
        })?;
        Ok(self.sorter.push(&self.encoded[..], value)?)
    }

    fn task(&mut self) -> &mut Task {
        self.past.task()
    }
}

#[derive(Clone)]
pub(super) struct StreamMapper<'j>(pub(super) &'j JobContext<'j>);

impl Mapper<HadoopSplit, [u8], [u8]> for StreamMapper<'_> {
    fn map(&mut self, _: u64, split: &HadoopSplit, out: &mut Out<'_>) -> TaskResult {
        let mut attempt = Attempt::at_map(self.0, split);
        while let Err(error) = self.map_and_combine(split, &mut attempt, out) {
            attempt.fail(error)?;
            out.restart()?;
        }
        if attempt.succeed()? {
            out.task().forgo_checkpoints();
        }
        Ok(())
    }

    fn sign(&self, signature: &mut Signature) -> TaskResult {
        Ok(self.0.sign(signature)?)
    }
}

impl<'j> StreamMapper<'j> {
    fn map_and_combine(&self, split: &HadoopSplit, attempt: &mut Attempt<'j>, out: &mut Out<'_>) -> TaskResult {
        let job = self.0;
        let mut emit = Emit(&job.order, out);
        let Some((command, (_, cut))) = job.combiner.as_ref().zip(job.settings.combiner.as_ref()) else {
            return self.map_split(split, attempt, &mut emit);
        };
        let memory = combiner_memory(emit.task().config());
        let sorter = Sorter::sharing(emit.task().config(), &Budget::new(memory));
        let mut gather = Gather { sorter, longest: memory / 32, encoded: Vec::new(), gathered: 0, past: emit };
        self.map_split(split, attempt, &mut gather)?;
        let Gather { sorter, gathered, past: mut emit, .. } = gather;
        if gathered == 0 {
            return Ok(());
        }
        let (mut sorted, mut spare) = (sorter.finish()?, [0; 8]);
        let child = attempt.start(command, cut)?;
        while let Some((key, mut values)) = sorted.next_group()? {
            let key = job.order.decode(key, &mut spare)?;
            while let Some(value) = values.next()? {
                child.send(&job.settings.reduce.feed, job.shuffled, (key, value), &mut emit)?;
            }
        }
        child.finish(&mut emit)?;
        emit.task().count(FRAMEWORK, "Combine input records", gathered);
        emit.task().count(FRAMEWORK, "Combine output records", child.pairs);
        Ok(())
    }

    fn map_split(&self, split: &HadoopSplit, attempt: &mut Attempt<'j>, to: &mut impl Receiver) -> TaskResult {
        let (job, mut spare) = (self.0, (Vec::new(), Vec::new()));
        let (phase, stored, mut records) = (&job.settings.map, split.classes(), 0);
        let mut child = job.mapper.as_ref().map(|command| attempt.start(command, &phase.cut)).transpose()?;
        let selection = if let Step::Selection(selection) = &phase.step { Some(selection) } else { None };
        // Text can be three times as long as its bytes, so a line is printed straight into the pipe.
        let prints = child.is_some() && phase.feed.framing == Framing::Text;
        let as_text = (job.settings.as_text && !prints) || selection.is_some();
        let classes = input_classes(split, as_text);
        split.pairs(|_, key, value| {
            records += 1;
            let key = if as_text { stored.0.text(key, &mut spare.0)? } else { key };
            let value = if as_text { stored.1.text(value, &mut spare.1)? } else { value };
            if let Some(child) = &mut child {
                return child.send(&phase.feed, classes, (key, value), to);
            }
            if records % 4096 == 0 {
                to.task().check()?;
            }
            match selection {
                Some(selection) => selection.select(key, value, |key, value| to.pair(key, value)),
                None => to.pair(key, value),
            }
        })?;
        let pairs = child.map_or(Ok(records), |child| child.finish(to).map(|()| child.pairs))?;
        to.task().count(FRAMEWORK, "Map input records", records);
        to.task().count(FRAMEWORK, "Map output records", pairs);
        Ok(())
    }
}

/// The classes of the pairs that a mapper is given.
pub(super) fn input_classes(split: &HadoopSplit, as_text: bool) -> Classes {
    if as_text { (Class::Text, Class::Text) } else { split.classes() }
}
