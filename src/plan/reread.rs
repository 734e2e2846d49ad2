//! The input of a step that reads it more than once, or beside another input.

use super::pipeline::Pipeline;
use super::step::{Call, InputFiles};
use super::stored::Stored;
use crate::frame::Layout;
use crate::{Result, Split};

enum State<'p> {
    /// Nothing has started. Files stay so, since each reading opens them anew.
    Waiting,
    Started(Box<Pipeline<'p>>),
    Stored(Stored),
}

pub(crate) struct Rereadable<'p> {
    call: Call<'p>,
    state: State<'p>,
}

impl<'p> Rereadable<'p> {
    pub(crate) fn new(call: Call<'p>) -> Self {
        Self { call, state: State::Waiting }
    }

    /// Whether each reading opens files.
    pub(crate) fn is_files(&self) -> bool {
        self.files().is_some()
    }

    fn files(&self) -> Option<&dyn InputFiles> {
        self.call.files().filter(|_| !matches!(self.state, State::Stored(_)))
    }

    /// Whether it is files that cannot be read again, or have more than `most` bytes.
    pub(crate) fn is_too_large(&self, most: u64) -> bool {
        self.files().is_some_and(|files| files.size().is_none_or(|bytes| bytes > most))
    }

    /// Runs all the jobs that come before it, until its rows come from an input and not from a reducer. Their positions then
    /// depend on nothing else.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        if matches!(self.state, State::Waiting) && !self.is_files() {
            self.state = State::Started(self.call.start()?.into());
        }
        if matches!(&self.state, State::Started(pipeline) if !pipeline.starts_job()) { self.store() } else { Ok(()) }
    }

    /// Runs its steps to their end, and keeps their rows.
    pub(crate) fn store(&mut self) -> Result<()> {
        self.store_from(false)
    }

    /// The same. On a cluster it can run them `on_submitter`.
    pub(crate) fn store_from(&mut self, on_submitter: bool) -> Result<()> {
        if !matches!(self.state, State::Stored(_)) {
            let layout = Layout::moved(self.call.columns(), self.call.wanted.columns.clone());
            self.state =
                State::Stored(Stored::fill(self.read()?.on_submitter_if(on_submitter), layout, self.call.run)?);
        }
        Ok(())
    }

    /// The memory that its steps hold, once it has been [prepared](Self::prepare).
    pub(crate) fn reserved(&self) -> usize {
        if let State::Started(pipeline) = &self.state { pipeline.reserved() } else { 0 }
    }

    /// About the bytes of its rows, if anything tells.
    pub(crate) fn size(&self) -> Option<f64> {
        match &self.state {
            State::Stored(stored) => Some(stored.size() as f64),
            _ => self.call.estimate().map(|estimate| estimate.bytes),
        }
    }

    /// Its rows. Only files and [stored](Self::store) rows can be read twice.
    pub(crate) fn read(&mut self) -> Result<Pipeline<'p>> {
        if let State::Stored(stored) = &self.state {
            return Ok(stored.pipeline(self.call.columns()));
        }
        match std::mem::replace(&mut self.state, State::Waiting) {
            State::Started(pipeline) => Ok(*pipeline),
            _ => self.call.start(),
        }
    }

    /// Its rows, from an input and not from a reducer.
    pub(crate) fn once(call: Call<'p>) -> Result<Pipeline<'p>> {
        let mut input = Self::new(call);
        input.prepare()?;
        input.read()
    }
}
