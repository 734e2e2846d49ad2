//! Passes a stage's pairs through one more step, inside the same tasks.

use std::marker::PhantomData;
use std::sync::Arc;

use super::resumable::Resumable;
use super::stage::{Demand, Stage, Start, Worker};
use super::task::{Emitter, Task};
use super::traits::Mapper;
use crate::base::error::Result;
use crate::base::notice::Phase;
use crate::codec::Data;
use crate::io::output::Namer;
use crate::shuffle::plan::{StagePlan, WORKER_OVERHEAD};
use crate::shuffle::{Buffer, Collector, Drain, Intake, Runtime, TaskId};

/// What is done to each batch of pairs. Each task works on a clone.
trait Step: Clone + Send + Sync {
    fn setup(&mut self, _: &mut Collector<'_>, _: &mut Task) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, rows: &Buffer, out: &mut Collector<'_>, task: &mut Task) -> Result<()>;

    fn cleanup(&mut self, _: &mut Collector<'_>, _: &mut Task) -> Result<()> {
        Ok(())
    }
}

fn chain<'a>(before: Start<'a>, step: impl Step + 'a) -> Start<'a> {
    Box::new(move |runtime, demand| {
        let demand = Demand { shuffles: false, ..demand };
        let (inner, intake) = (before(runtime, demand)?, Intake::batched(runtime.budget.limit()));
        Ok(Box::new(ChainedStage { runtime: runtime.clone(), inner, intake, step }))
    })
}

struct ChainedStage<'a, S> {
    runtime: Arc<Runtime>,
    inner: Box<dyn Stage + 'a>,
    intake: Intake,
    step: S,
}

impl<S: Step> Stage for ChainedStage<'_, S> {
    fn phase(&self) -> Phase {
        self.inner.phase()
    }

    fn resumable(&self) -> Option<&dyn Resumable> {
        self.inner.resumable()
    }

    fn plan(&self) -> StagePlan {
        let plan = self.inner.plan();
        StagePlan { memory: plan.memory + plan.workers * WORKER_OVERHEAD / 4, ..plan }
    }

    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        Ok(Box::new(ChainedWorker { stage: self, inner: self.inner.worker()?, buffer: self.intake.buffer()? }))
    }
}

struct ChainedWorker<'s, 'a, S> {
    stage: &'s ChainedStage<'a, S>,
    inner: Box<dyn Worker + 's>,
    buffer: Buffer,
}

impl<S: Step> Worker for ChainedWorker<'_, '_, S> {
    fn claim(&mut self) -> Result<Option<TaskId>> {
        self.inner.claim()
    }

    fn run(&mut self, id: TaskId, out: &mut Collector<'_>) -> Result<()> {
        let mut drain = StepDrain {
            pattern: &self.stage.step,
            step: self.stage.step.clone(),
            out: out.reborrow(),
            task: Task::new(&self.stage.runtime, id, 0),
        };
        drain.begin(id)?;
        let mut between = Collector { intake: &self.stage.intake, buffer: &mut self.buffer, drain: &mut drain };
        self.inner.run(id, &mut between)?;
        between.flush()?;
        drain.end()?;
        drain.task.commit();
        Ok(())
    }
}

struct StepDrain<'c, S> {
    pattern: &'c S,
    step: S,
    out: Collector<'c>,
    task: Task,
}

impl<S: Step> Drain for StepDrain<'_, S> {
    fn begin(&mut self, _: TaskId) -> Result<()> {
        self.step.setup(&mut self.out, &mut self.task)
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        self.step.batch(buffer, &mut self.out, &mut self.task)
    }

    fn restart(&mut self) -> Result<()> {
        (self.step, self.task) = (self.pattern.clone(), Task::new(&self.task.runtime, self.task.id, 0));
        self.out.restart()?;
        self.begin(self.task.id)
    }

    fn end(&mut self) -> Result<()> {
        self.step.cleanup(&mut self.out, &mut self.task)
    }
}

/// Maps each pair again.
pub(super) fn through_mapper<'a, K, V, K2, V2>(
    before: Start<'a>,
    mapper: impl Mapper<(K::Owned, V::Owned), K2, V2> + 'a,
) -> Start<'a>
where
    K: Data + ?Sized,
    V: Data + ?Sized,
    K2: Data + ?Sized,
    V2: Data + ?Sized,
{
    chain(before, MapAgain(mapper, PhantomData::<fn(&K, &V, &K2, &V2)>))
}

#[derive(Clone)]
struct MapAgain<M, Types>(M, PhantomData<Types>);

impl<M, K, V, K2, V2> Step for MapAgain<M, fn(&K, &V, &K2, &V2)>
where
    M: Mapper<(K::Owned, V::Owned), K2, V2>,
    K: Data + ?Sized,
    V: Data + ?Sized,
    K2: Data + ?Sized,
    V2: Data + ?Sized,
{
    fn setup(&mut self, out: &mut Collector<'_>, task: &mut Task) -> Result<()> {
        Ok(self.0.setup(&mut Emitter::new(out, task, &[]))?)
    }

    fn batch(&mut self, rows: &Buffer, out: &mut Collector<'_>, task: &mut Task) -> Result<()> {
        let (mut out, mut slot) = (Emitter::new(out, task, &[]), None);
        for (key, value) in rows.pairs() {
            let pair = match &mut slot {
                None => slot.insert((K::read_owned(key)?, V::read_owned(value)?)),
                Some(pair) => K::read_over(key, &mut pair.0).and(V::read_over(value, &mut pair.1)).map(|()| pair)?,
            };
            self.0.map(0, pair, &mut out)?;
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Collector<'_>, task: &mut Task) -> Result<()> {
        Ok(self.0.cleanup(&mut Emitter::new(out, task, &[]))?)
    }
}

/// Keys each pair by the name of its file, in the shape that an output by key takes.
pub(super) fn through_namer<'a, K: Data + ?Sized, V: Data + ?Sized>(
    before: Start<'a>,
    namer: Namer<'a, K, V>,
) -> Start<'a> {
    chain(before, Arc::new(namer))
}

impl<K: Data + ?Sized, V: Data + ?Sized> Step for Arc<Namer<'_, K, V>> {
    fn batch(&mut self, rows: &Buffer, out: &mut Collector<'_>, _: &mut Task) -> Result<()> {
        let (mut name, mut key_slot, mut value_slot) = (Vec::new(), None, None);
        rows.pairs().try_for_each(|(key, value)| {
            name.clear();
            self(K::view(key, &mut key_slot)?, V::view(value, &mut value_slot)?, &mut name);
            out.push(&[], |pair| {
                pair.raw(&name);
                pair.end_key();
                pair.array((key.len() as u32).to_ne_bytes());
                pair.raw(key);
                pair.raw(value);
                Ok(())
            })
        })
    }
}
