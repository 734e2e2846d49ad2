//! An input as the start of a pipeline. It may have been opened when the plan was bound, and a later step can end it early.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::AcqRel, Ordering::Relaxed};

use crate::{Config, Error, Input, InputSize, Place, Result, Signature, Split, TaskResult};

/// How a pipeline wants its input read.
#[derive(Clone, Default)]
pub(super) struct Terms {
    /// What an error calls the command that names the input.
    pub(super) label: Option<Arc<str>>,
    /// The memory that the steps of the pipeline hold while it runs.
    pub(super) reserved: usize,
    /// It is set once no more rows are wanted. A bad record after that point is no error.
    pub(super) stop: Arc<AtomicBool>,
    /// Whether one thread reads, and nothing is read ahead.
    pub(super) is_serial: bool,
    /// See [`Config::on_submitter`].
    pub(super) on_submitter: bool,
    /// If a step has last rows: the splits that have been handed out and not read yet, and one more until the input has ended.
    pub(super) unread: Option<Arc<AtomicUsize>>,
}

pub(super) struct Reading<I> {
    pub(super) input: I,
    /// What opening it gave, if that has been done.
    pub(super) opened: Option<InputSize>,
    pub(super) terms: Terms,
}

impl<I: Input> Input for Reading<I> {
    type Record = I::Record;
    type Split = ReadSplit<I::Split>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let size = self.opened.take().map_or_else(|| self.input.open(config), Ok);
        let size = size.map_err(|error| error.in_step(self.terms.label.as_deref()))?;
        // The engine reads ahead in an input that does not tell how many splits it has.
        let splits = size.splits.or(self.terms.is_serial.then_some(1));
        Ok(InputSize { memory: size.memory + self.terms.reserved, splits, ..size })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        if self.terms.stop.load(Relaxed) {
            return Ok(None);
        }
        let split = self.input.next_split(size).map_err(|error| error.in_step(self.terms.label.as_deref()))?;
        let terms = self.terms.clone();
        if split.is_none() {
            // An empty split stands for the end, so that some task ends after all the others have been handed out.
            return Ok(self.terms.unread.take().map(|_| ReadSplit(None, terms)));
        }
        terms.unread.iter().for_each(|unread| _ = unread.fetch_add(1, AcqRel));
        Ok(Some(ReadSplit(split, terms)))
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.input.sign(signature)
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::io::input::Divisible> {
        self.input.divisible()
    }
}

pub(super) struct ReadSplit<S>(Option<S>, Terms);

impl<S: Split> Split for ReadSplit<S> {
    type Record = S::Record;

    fn size(&self) -> u64 {
        self.0.as_ref().map_or(0, S::size)
    }

    fn read(&self, mut each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult {
        let is_done = || self.1.is_serial && self.1.stop.load(Relaxed);
        let mut until_done = |offset, record: &S::Record| {
            each(offset, record)?;
            if is_done() { Err(Error::cancelled().into()) } else { Ok(()) }
        };
        let read = self.0.iter().try_for_each(|split| split.read(&mut until_done));
        self.1.unread.iter().filter(|_| read.is_ok()).for_each(|unread| _ = unread.fetch_sub(1, AcqRel));
        if is_done() {
            Ok(())
        } else {
            read.map_err(|error| Error::from(error).in_step(self.1.label.as_deref()).into())
        }
    }

    fn file(&self) -> Option<&Path> {
        self.0.as_ref()?.file()
    }

    fn base(&self) -> u64 {
        self.0.as_ref().map_or(0, S::base)
    }

    fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], S::bytes)
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        self.0.as_ref().map(|split| split.locate(offset)).unwrap_or_default()
    }
}
