//! Jobs that run side by side on helper threads, and whose results are taken in the order of the jobs.
//!
//! Threads start only when there are jobs for them, and end with the pipeline. One that may start none runs each
//! job as it is pushed, so its user needs no second path for that case.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;

use crate::base::sync::{Locked, unpoisoned};

type Job<T> = Box<dyn FnOnce(&Sender<'_, T>) + Send>;

pub(crate) struct Pipeline<T> {
    shared: Arc<Shared<T>>,
    threads: Vec<JoinHandle<()>>,
    max_threads: usize,
}

struct Shared<T> {
    state: Mutex<Queues<T>>,
    /// Wakes an idle thread.
    pushed: Condvar,
    /// Wakes the pipeline's owner.
    sent: Condvar,
    /// Wakes the jobs that wait for room.
    taken: Condvar,
}

struct Queues<T> {
    /// The jobs that no thread has started, with their numbers.
    waiting: VecDeque<(usize, Job<T>)>,
    /// What each job from the number `first` on has sent.
    outboxes: VecDeque<Outbox<T>>,
    first: usize,
    /// The weight of the items in the outboxes, and the most that it may be.
    weight: usize,
    max_weight: usize,
    is_closed: bool,
}

struct Outbox<T> {
    items: VecDeque<(T, usize)>,
    /// Set when the job ends, with its panic if it had one.
    ended: Option<Result<(), Box<dyn Any + Send>>>,
}

/// Where a job puts its results.
pub(crate) struct Sender<'p, T> {
    shared: &'p Shared<T>,
    number: usize,
    may_wait: bool,
}

impl<T> Sender<'_, T> {
    /// Waits until there is room for `weight`, and tells whether results are still wanted. The first job always has
    /// room for one item, so the jobs after it cannot hold it up.
    pub(crate) fn send(&self, item: T, weight: usize) -> bool {
        let is_full = |state: &mut Queues<T>| {
            let is_awaited = self.number == state.first && state.outboxes[0].items.is_empty();
            self.may_wait && !state.is_closed && !is_awaited && state.weight + weight > state.max_weight
        };
        let state = &mut *unpoisoned(self.shared.taken.wait_while(self.shared.state.locked(), is_full));
        state.weight += weight;
        state.outboxes[self.number - state.first].items.push_back((item, weight));
        if self.number == state.first {
            self.shared.sent.notify_one();
        }
        !state.is_closed
    }
}

impl<T> Shared<T> {
    fn run(&self, number: usize, job: Job<T>, may_wait: bool) {
        let ended = catch_unwind(AssertUnwindSafe(|| job(&Sender { shared: self, number, may_wait })));
        let state = &mut *self.state.locked();
        state.outboxes[number - state.first].ended = Some(ended);
        self.sent.notify_one();
    }

    fn next_job(&self) -> Option<(usize, Job<T>)> {
        let idle = |state: &mut Queues<T>| state.waiting.is_empty() && !state.is_closed;
        unpoisoned(self.pushed.wait_while(self.state.locked(), idle)).waiting.pop_front()
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// Results that have not been taken may weigh `max_weight` together.
    pub(crate) fn new(max_threads: usize, max_weight: usize) -> Self {
        let (waiting, outboxes, pushed, sent, taken) = Default::default();
        let state = Mutex::new(Queues { waiting, outboxes, first: 0, weight: 0, max_weight, is_closed: false });
        Self { shared: Arc::new(Shared { state, pushed, sent, taken }), threads: Vec::new(), max_threads }
    }

    /// The number of jobs whose end has not been taken.
    pub(crate) fn len(&self) -> usize {
        self.shared.state.locked().outboxes.len()
    }

    pub(crate) fn push(&mut self, job: impl FnOnce(&Sender<'_, T>) + Send + 'static) {
        if self.threads.len() < self.max_threads.min(self.len() + 1) {
            let shared = self.shared.clone();
            let work = move || std::iter::from_fn(|| shared.next_job()).for_each(|(at, job)| shared.run(at, job, true));
            // Where the system refuses a thread, those that there are do the work.
            self.threads.extend(std::thread::Builder::new().spawn(work));
        }
        let mut state = self.shared.state.locked();
        let number = state.first + state.outboxes.len();
        state.outboxes.push_back(Outbox { items: VecDeque::new(), ended: None });
        if self.threads.is_empty() {
            drop(state);
            return self.shared.run(number, Box::new(job), false);
        }
        state.waiting.push_back((number, Box::new(job)));
        self.shared.pushed.notify_one();
    }

    /// Waits for the next result of the first job. `None` is that job's end, after which the next is the first.
    pub(crate) fn receive(&mut self) -> Option<T> {
        let is_silent = |state: &mut Queues<T>| {
            state.outboxes.front().is_some_and(|out| out.items.is_empty() && out.ended.is_none())
        };
        let mut state = unpoisoned(self.shared.sent.wait_while(self.shared.state.locked(), is_silent));
        self.shared.taken.notify_all();
        if let Some((item, weight)) = state.outboxes.front_mut()?.items.pop_front() {
            state.weight -= weight;
            return Some(item);
        }
        state.first += 1;
        let ended = state.outboxes.pop_front()?.ended?;
        drop(state);
        ended.unwrap_or_else(|panic| resume_unwind(panic));
        None
    }

    /// The next result of any job, unless all have ended.
    pub(crate) fn pop(&mut self) -> Option<T> {
        while self.len() > 0 {
            if let Some(item) = self.receive() {
                return Some(item);
            }
        }
        None
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        let mut state = self.shared.state.locked();
        (state.is_closed, state.waiting) = (true, VecDeque::new());
        drop(state);
        self.shared.pushed.notify_all();
        self.shared.taken.notify_all();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_the_order_of_the_jobs_whatever_the_room() {
        for (threads, room) in [(0, 0), (1, 0), (4, 0), (4, 7), (4, usize::MAX / 2)] {
            let mut pipeline = Pipeline::new(threads, room);
            for job in 0..50 {
                pipeline.push(move |out| (0..job).for_each(|item| assert!(out.send((job, item), 1))));
            }
            let expected = (0..50).flat_map(|job| (0..job).map(move |item| (job, item)));
            assert!(std::iter::from_fn(|| pipeline.pop()).eq(expected));
        }
    }

    #[test]
    fn dropping_it_ends_jobs_that_wait_for_room() {
        let (mut pipeline, held) = (Pipeline::new(2, 1), Arc::new(()));
        for held in std::iter::repeat_n(held.clone(), 3) {
            pipeline.push(move |out| while out.send(held.clone(), 1) {});
        }
        assert!(pipeline.pop().is_some());
        drop(pipeline);
        assert_eq!(Arc::strong_count(&held), 1);
    }

    #[test]
    #[should_panic = "in a job"]
    fn a_panic_reaches_the_owner() {
        let mut pipeline = Pipeline::<()>::new(1, 0);
        pipeline.push(|_| panic!("in a job"));
        pipeline.pop();
    }
}
