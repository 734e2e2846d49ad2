//! A job that has not started, kept in the rounds that a cluster runs apart. Each ends in a shuffle and its reduce.

use std::collections::VecDeque;
use std::sync::Arc;

use super::map::Inputs;
use super::reduce::Shuffle;
use super::stage::Start;
use super::traits::Reducer;
use crate::base::error::Result;
use crate::codec::Data;
use crate::io::output::Settings;
use crate::shuffle::{Report, Runtime};

/// Makes a stage of the one before it.
pub(super) type Step<'a> = Box<dyn FnOnce(Start<'a>) -> Start<'a> + Send + 'a>;

pub(super) struct Recipe<'a> {
    inputs: Inputs<'a, [u8], [u8]>,
    rounds: Rounds<'a>,
}

/// What a job has yet to do with some pairs.
#[derive(Default)]
pub(crate) struct Rounds<'a> {
    /// Each reduction, after the steps that come before its shuffle.
    pub(super) reductions: VecDeque<(Vec<Step<'a>>, Reduction<'a>)>,
    /// The steps after the last.
    pub(super) rest: Vec<Step<'a>>,
    /// What the tasks of those steps add to, beside their pairs.
    #[cfg(feature = "yarn")]
    pub(super) kept: Vec<crate::Signature>,
}

/// A shuffle and its reducer.
pub(super) struct Reduction<'a> {
    pub(super) shuffle: Shuffle<'a>,
    #[cfg(feature = "yarn")]
    pub(super) is_stateless: bool,
    pub(super) reduce: Box<dyn FnOnce(Shuffle<'a>, Start<'a>) -> Start<'a> + Send + 'a>,
}

impl<'a> Recipe<'a> {
    pub(super) fn new(inputs: Inputs<'a, [u8], [u8]>) -> Self {
        Self { inputs, rounds: Rounds::default() }
    }

    pub(super) fn then(mut self, step: impl FnOnce(Start<'a>) -> Start<'a> + Send + 'a) -> Self {
        self.rounds.rest.push(Box::new(step));
        self
    }

    /// Notes what a step keeps when it is asked to `sign`, so that a cluster gathers that from its tasks.
    #[cfg(feature = "yarn")]
    pub(super) fn keeping(mut self, sign: impl FnOnce(&mut crate::Signature) -> crate::TaskResult) -> Self {
        let mut signature = crate::Signature::new();
        // What a checkpoint could not keep is no obstacle here.
        _ = sign(&mut signature);
        self.rounds.kept.push(signature);
        self
    }

    pub(super) fn reduce<K, V, K2, V2>(mut self, shuffle: Shuffle<'a>, reducer: impl Reducer<K, V, K2, V2> + 'a) -> Self
    where
        K: Data + ?Sized,
        V: Data + ?Sized,
        K2: Data + ?Sized,
        V2: Data + ?Sized,
    {
        let reduction = Reduction {
            shuffle,
            #[cfg(feature = "yarn")]
            is_stateless: reducer.is_stateless(),
            reduce: Box::new(|shuffle, before| {
                Box::new(|runtime, demand| shuffle.start(before, reducer, runtime, demand))
            }),
        };
        self.rounds.reductions.push_back((std::mem::take(&mut self.rounds.rest), reduction));
        self
    }

    /// Hands the last stage to `finish`, which runs it into `output`.
    pub(super) fn execute<'o>(
        self,
        runtime: &Arc<Runtime>,
        output: Settings<'o>,
        finish: impl FnOnce(Start<'a>, Settings<'o>) -> Result<Report>,
    ) -> Result<Report> {
        #[cfg(feature = "yarn")]
        if let Some(delegate) = super::delegate::installed(&runtime.config) {
            let (round, later, output_stage) =
                super::delegate::part(self.inputs, self.rounds, output, Box::new(finish))?;
            return delegate.run(round, later, output_stage, &runtime.config);
        }
        let _ = runtime;
        finish(self.rounds.after(map_stage(self.inputs, Vec::new())), output)
    }
}

impl<'a> Rounds<'a> {
    /// The last stage, when all of them follow `start` in this process.
    pub(super) fn after(self, mut start: Start<'a>) -> Start<'a> {
        for (maps, Reduction { shuffle, reduce, .. }) in self.reductions {
            start = reduce(shuffle, through(start, maps));
        }
        through(start, self.rest)
    }
}

pub(super) fn map_stage<'a>(inputs: Inputs<'a, [u8], [u8]>, maps: Vec<Step<'a>>) -> Start<'a> {
    through(Box::new(|runtime, demand| inputs.start(runtime, demand)), maps)
}

pub(super) fn through<'a>(start: Start<'a>, steps: Vec<Step<'a>>) -> Start<'a> {
    steps.into_iter().fold(start, |before, step| step(before))
}
