//! Guesses how much a source has, for a join to try the smaller side first. No result depends on it.

use super::Source;
use super::start::Ready;
use crate::frame::Frame;
use crate::memory::{KIB, MIB};
use crate::sync::Locked;
use crate::{Config, Error, Input, Split, Tally};

impl Source {
    /// The bytes of its files, if they can be read again. Their folders are listed only once.
    pub(crate) fn local_size(&self) -> Option<u64> {
        *self.shared.local_size.get_or_init(|| self.tables().local_size())
    }

    fn stored_size(&self) -> Option<u64> {
        if let Some(Ready::Stored(stored)) = &*self.shared.ready.locked() { Some(stored.size()) } else { None }
    }

    /// The share of its rows that have passed its tests, if any have been tested.
    fn share(&self) -> Option<f64> {
        let [tested, passed] = self.shared.tested.each_ref().map(Tally::get);
        (tested > 0).then(|| (passed + 1) as f64 / (tested + 1) as f64)
    }

    /// Learns from the first rows of large files what share of them passes the tests.
    pub(crate) fn sample(&self, config: &Config) {
        if let Some(step) = self.step() {
            return step.sources.iter().for_each(|source| source.sample(config));
        }
        if !self.has_tests() || self.share().is_some() || self.local_size().is_none_or(|bytes| bytes < MIB as u64) {
            return;
        }
        let (mut scan, mut rows) = (self.scan(self.files()), 0);
        // An error here is met again when the files are read.
        let Ok(Some(split)) = scan.open(&config.clone().threads(1)).and_then(|_| scan.next_split(256 * KIB)) else {
            return;
        };
        _ = split.read(|_, batch| {
            self.admit(batch, 0, &mut |_: &Frame<'_>| Ok(()))?;
            rows += batch.len();
            if rows < 2000 { Ok(()) } else { Err(Error::cancelled().into()) }
        });
        self.forget_skipped();
    }

    /// The share of their rows that it and the steps before it keep.
    fn selectivity(&self) -> f64 {
        let before = self.step().iter().flat_map(|step| &step.sources).map(Self::selectivity).product::<f64>();
        before * self.share().unwrap_or(1.0)
    }

    /// About the bytes that its rows have in their files, if those are known.
    pub(crate) fn estimate(&self) -> Option<f64> {
        let bytes = match (self.stored_size(), self.step()) {
            (Some(bytes), _) => bytes as f64,
            (None, None) => self.local_size()? as f64,
            (None, Some(step)) => step.sources.iter().enumerate().try_fold(0.0, |most: f64, (side, source)| {
                let other = step.sources.get(1 - side).filter(|_| step.needs_match[side]);
                Some(most.max(source.estimate()? * other.map_or(1.0, Self::selectivity)))
            })?,
        };
        Some(bytes * self.share().unwrap_or(1.0))
    }
}
