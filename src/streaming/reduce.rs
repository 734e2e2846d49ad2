//! A reduce task: a whole partition, in order, through the reducer.

use super::attempt::Attempt;
use super::builtin::aggregate;
use super::child::Receiver;
use super::job::{FRAMEWORK, JobContext, Out};
use super::keys::Order;
use super::map::Emit;
use super::setup::Step;
use crate::{Reducer, Task, TaskResult, Values};

pub(super) struct StreamReducer<'j> {
    job: &'j JobContext<'j>,
    attempt: Option<Attempt<'j>>,
    groups: i64,
    records: i64,
}

impl<'j> StreamReducer<'j> {
    pub(super) fn new(job: &'j JobContext<'j>) -> Self {
        Self { job, attempt: None, groups: 0, records: 0 }
    }

    /// If `result` is a failure of the child, asks for the partition again.
    #[inline]
    fn or_again(&mut self, result: TaskResult, out: &mut Out<'_>) -> TaskResult {
        match (result, &mut self.attempt) {
            (Err(error), Some(attempt)) => Ok(attempt.fail(error).and_then(|()| out.rerun())?),
            (result, _) => result,
        }
    }

    #[inline]
    fn reduce_group(&mut self, key: &[u8], values: &mut Values<'_, [u8], [u8]>, out: &mut Out<'_>) -> TaskResult {
        let (phase, classes) = (&self.job.settings.reduce, self.job.shuffled);
        if let Some(child) = self.attempt.as_mut().and_then(Attempt::child) {
            let mut emit = Emit(&Order::Bytes, out);
            while let Some(value) = values.next()? {
                self.records += 1;
                child.send(&phase.feed, classes, (key, value), &mut emit)?;
            }
            return Ok(());
        }
        if let Step::Aggregate = phase.step {
            let (name, figure, records) = aggregate(key, values, out.task().config())?;
            self.records += records;
            return out.emit(name, &figure[..]);
        }
        let mut spare = (Vec::new(), Vec::new());
        while let Some(value) = values.next()? {
            self.records += 1;
            if let Step::Selection(selection) = &phase.step {
                let (key, value) = (classes.0.text(key, &mut spare.0)?, classes.1.text(value, &mut spare.1)?);
                selection.select(key, value, |key, value| out.emit(key, value))?;
            } else {
                out.emit(key, value)?;
            }
        }
        Ok(())
    }

    /// Waits for the reducer, and gives the number of pairs that it made.
    fn finish(&mut self, out: &mut Out<'_>) -> TaskResult<i64> {
        let Some(child) = self.attempt.as_mut().and_then(Attempt::child) else {
            return Ok(if let Step::Aggregate = self.job.settings.reduce.step { self.groups } else { self.records });
        };
        if self.groups == 0 {
            // Many reducers print a last line even if they had no input, and rely on Hadoop to drop it.
            child.log.counting = false;
            return child.finish(&mut Discard(out.task())).map(|()| 0);
        }
        child.finish(&mut Emit(&Order::Bytes, out)).map(|()| child.pairs)
    }
}

/// Only the job's own copy is cloned, which has no attempt.
impl Clone for StreamReducer<'_> {
    fn clone(&self) -> Self {
        Self::new(self.job)
    }
}

impl Reducer<[u8], [u8], [u8], [u8]> for StreamReducer<'_> {
    fn setup(&mut self, out: &mut Out<'_>) -> TaskResult {
        let job = self.job;
        (self.groups, self.records) = (0, 0);
        let attempt = self.attempt.get_or_insert_with(|| Attempt::at_reduce(job, out.task().partition() as usize));
        let started =
            job.reducer.iter().try_for_each(|command| attempt.start(command, &job.settings.reduce.cut).map(drop));
        self.or_again(started, out)
    }

    #[inline]
    fn reduce(&mut self, key: &[u8], values: &mut Values<'_, [u8], [u8]>, out: &mut Out<'_>) -> TaskResult {
        self.groups += 1;
        let result = self.reduce_group(self.job.order.decode(key, &mut [0; 8])?, values, out);
        self.or_again(result, out)
    }

    fn cleanup(&mut self, out: &mut Out<'_>) -> TaskResult {
        let pairs = match self.finish(out) {
            Ok(pairs) => pairs,
            Err(error) => return self.or_again(Err(error), out),
        };
        for (name, count) in [("input groups", self.groups), ("input records", self.records), ("output records", pairs)]
        {
            out.task().count(FRAMEWORK, &format!("Reduce {name}"), count);
        }
        Ok(self.attempt.take().map_or(Ok(()), |attempt| attempt.succeed().map(drop))?)
    }
}

struct Discard<'a>(&'a mut Task);

impl Receiver for Discard<'_> {
    fn pair(&mut self, _: &[u8], _: &[u8]) -> TaskResult {
        Ok(())
    }

    fn task(&mut self) -> &mut Task {
        self.0
    }
}
