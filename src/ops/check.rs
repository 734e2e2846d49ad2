//! Checks that records are in order, in parallel and without sorting them.
//!
//! Each split is checked by itself. The splits then take turns to compare their first key with the last key
//! of the split before, so the disorder that is found is the first.

use std::path::Path;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use twox_hash::XxHash3_64;

use crate::base::sync::{Locked, unpoisoned};
use crate::value::text::excerpt;
use crate::{Config, Emitter, Error, Input, InputSize, Job, Place, Report, Result, Split, TaskResult};

/// How far a check goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// It stops at the first record that is out of order.
    UntilDisorder,
    /// It reads all the records, to count them and sum their hashes.
    Everything,
}

/// What a check found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The first record that is out of order.
    pub disorder: Option<Error>,
    /// How many records were read.
    pub records: u64,
    /// The sum of their XXH3 hashes, which does not depend on their order. Only for [`Check::Everything`].
    pub checksum: u64,
    /// What the job did, if it ran to its end.
    pub report: Report,
}

#[derive(Default)]
struct Chain {
    next_split: u64,
    last_key: Option<Vec<u8>>,
    verdict: Verdict,
}

/// The check of one split.
#[derive(Default)]
pub(super) struct SplitCheck {
    /// Whether equal keys are out of order.
    is_strict: bool,
    sums_hashes: bool,
    /// The first key, with the offset and the start of its record.
    first: Option<(Vec<u8>, (u64, String))>,
    disorder: Option<(u64, String)>,
    before: Vec<u8>,
    key: Vec<u8>,
    records: u64,
    checksum: u64,
}

fn is_in_order(before: &[u8], key: &[u8], is_strict: bool) -> bool {
    before < key || (before == key && !is_strict)
}

impl SplitCheck {
    /// Takes the next `record`, whose key `encode` writes.
    #[inline]
    pub(super) fn add(
        &mut self,
        offset: u64,
        record: &[u8],
        encode: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        encode(&mut self.key).map_err(|error| error.at_offset(offset))?;
        if self.first.is_none() {
            self.first = Some((self.key.clone(), (offset, excerpt(record))));
        } else if self.disorder.is_none() && !is_in_order(&self.before, &self.key, self.is_strict) {
            self.disorder = Some((offset, excerpt(record)));
        }
        std::mem::swap(&mut self.before, &mut self.key);
        self.records += 1;
        if self.sums_hashes {
            self.checksum = self.checksum.wrapping_add(XxHash3_64::oneshot(record));
        }
        Ok(())
    }
}

impl Check {
    /// `visit` adds what the input has at an offset to the check of its split. `is_strict` forbids equal keys.
    pub(super) fn run<I: Input>(
        self,
        input: I,
        mut visit: impl FnMut(u64, &I::Record, &mut SplitCheck) -> TaskResult + Clone + Send + Sync,
        is_strict: bool,
        config: &Config,
    ) -> Result<Verdict> {
        let (chain, turn) = (&Mutex::new(Chain::default()), &Condvar::new());
        let mapper = move |_: u64,
                           Numbered(number, split): &Numbered<I::Split>,
                           out: &mut Emitter<'_, (), ()>|
              -> TaskResult {
            let mut check = SplitCheck { is_strict, sums_hashes: self == Self::Everything, ..SplitCheck::default() };
            let read = split.read(|offset, record| visit(offset, record, &mut check));
            let SplitCheck { first, mut disorder, before, records, checksum, .. } = check;

            let mut chain = chain.locked();
            while chain.next_split != *number {
                out.task().check()?;
                chain = unpoisoned(turn.wait_timeout(chain, Duration::from_millis(20))).0;
            }
            if let Some((first_key, first_record)) = first
                && chain.last_key.replace(before).is_some_and(|last| !is_in_order(&last, &first_key, is_strict))
            {
                disorder = Some(first_record);
            }
            let verdict = &mut chain.verdict;
            if let (None, Some((offset, record))) = (&verdict.disorder, disorder) {
                verdict.disorder = Some(Error::data(format!("disorder: {record}")).at(split.locate(Some(offset))));
            }
            (verdict.records, verdict.checksum) = (verdict.records + records, verdict.checksum.wrapping_add(checksum));
            if verdict.disorder.is_some() && self == Self::UntilDisorder {
                return Err("the answer is known".into());
            }
            read?;
            chain.next_split += 1;
            turn.notify_all();
            Ok(())
        };
        // A task holds three keys, each of which can be as long as a record.
        let config = config.clone().task_memory(config.task_memory + 3 * config.max_record() / 2);
        let result = Job::map(Splits { input, count: 0 }, mapper).run(&config);
        let verdict = std::mem::take(&mut chain.locked().verdict);
        match result {
            Ok(pairs) => Ok(Verdict { report: pairs.report().clone(), ..verdict }),
            Err(_) if verdict.disorder.is_some() && self == Self::UntilDisorder => Ok(verdict),
            Err(error) => Err(error),
        }
    }
}

/// An input whose records are the splits of another.
struct Splits<I> {
    input: I,
    count: u64,
}

struct Numbered<S>(u64, S);

impl<I: Input> Input for Splits<I> {
    type Record = Numbered<I::Split>;
    type Split = Numbered<I::Split>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.input.open(config)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        self.count += 1;
        Ok(self.input.next_split(size)?.map(|split| Numbered(self.count - 1, split)))
    }
}

impl<S: Split> Split for Numbered<S> {
    type Record = Self;

    fn size(&self) -> u64 {
        self.1.size()
    }

    fn read(&self, mut each: impl FnMut(u64, &Self) -> TaskResult) -> TaskResult {
        each(0, self)
    }

    fn file(&self) -> Option<&Path> {
        self.1.file()
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        self.1.locate(offset)
    }
}
