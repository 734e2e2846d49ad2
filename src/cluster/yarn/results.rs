//! The pairs that the last tasks of a round leave for the next, or for the submitter: a file of batches from each, and an empty
//! field at its end.

use std::io::BufReader;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::wire::{BATCH_SIZE, Batch, emit_batch, read_field, write_field};
use crate::base::sync::Locked;
use crate::io::store::{self, Section};
use crate::job::delegate::Encoded;
use crate::{Config, Error, Input, InputSize, OutputFormat, PartWriter, Result, Split, TaskResult};

/// The extension of a file of results that has pairs from all over the one beside it.
pub(super) const SAMPLE: &str = "sample";

/// Evenly spaced pairs of a result, by which the next round's keys are cut into ranges.
#[derive(Default)]
pub(super) struct Sample {
    pairs: Vec<[Vec<u8>; 2]>,
    bytes: usize,
    seen: u64,
    /// How often every second pair has been dropped.
    halvings: u32,
}

impl Sample {
    const MOST_PAIRS: usize = 4096;
    const MOST_BYTES: usize = 4 * BATCH_SIZE;

    fn offer(&mut self, key: &[u8], value: &[u8]) {
        self.seen += 1;
        if self.seen.trailing_zeros() < self.halvings || key.len() + value.len() > BATCH_SIZE {
            return;
        }
        self.pairs.push([key.into(), value.into()]);
        self.bytes += key.len() + value.len();
        if self.pairs.len() == Self::MOST_PAIRS || self.bytes > Self::MOST_BYTES {
            self.pairs = std::mem::take(&mut self.pairs).into_iter().skip(1).step_by(2).collect();
            (self.bytes, self.halvings) = (self.pairs.iter().flatten().map(Vec::len).sum(), self.halvings + 1);
        }
    }

    /// The bytes of its file.
    pub(super) fn file(&self) -> std::io::Result<Vec<u8>> {
        let (mut batch, mut file) = (Batch::default(), Vec::new());
        self.pairs.iter().try_for_each(|[key, value]| batch.push(key, value))?;
        [&batch.pack()[..], &[]].iter().try_for_each(|field| write_field(&mut file, field)).map(|()| file)
    }
}

/// It holds the next batch, and the sample if another round follows.
#[derive(Clone)]
pub(super) struct ResultFormat(pub(super) Batch, pub(super) Option<Arc<Mutex<Sample>>>);

impl OutputFormat<[u8], [u8]> for ResultFormat {
    fn write(&mut self, key: &[u8], value: &[u8], out: &mut PartWriter<'_>) -> TaskResult {
        self.1.iter().for_each(|sample| sample.locked().offer(key, value));
        self.0.push(key, value)?;
        if self.0.len() >= BATCH_SIZE { self.flush(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        if self.0.len() > 0 {
            write_field(out, &self.0.pack())?;
        }
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        Ok(write_field(out, &[])?)
    }
}

/// An input with a split for each partition.
pub(super) struct Results(std::vec::IntoIter<Partition>);

/// The files that make one partition.
pub(super) struct Partition(pub(super) Vec<PathBuf>);

impl Results {
    pub(super) fn input<'a>(partitions: Vec<Partition>) -> Encoded<'a> {
        Encoded::new().with(Self(partitions.into_iter()), emit_batch)
    }
}

impl Input for Results {
    type Record = Batch;
    type Split = Partition;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        Ok(InputSize { splits: Some(self.0.len() as u64), ..InputSize::default() })
    }

    fn next_split(&mut self, _: usize) -> Result<Option<Partition>> {
        Ok(self.0.next())
    }
}

impl Split for Partition {
    type Record = Batch;

    fn size(&self) -> u64 {
        0
    }

    fn read(&self, mut each: impl FnMut(u64, &Batch) -> TaskResult) -> TaskResult {
        for path in &self.0 {
            let failed = |cause| Error::io("read", path, cause);
            let mut file = BufReader::with_capacity(BATCH_SIZE, Section::from(store::open(path).map_err(failed)?, 0));
            while let packed @ [_, ..] = &read_field(&mut file).map_err(failed)?[..] {
                each(0, &Batch::unpack(packed)?)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_spread_over_all_the_pairs() {
        let mut sample = Sample::default();
        (1..=100_000_u32).for_each(|number| sample.offer(&number.to_be_bytes(), &[]));
        let expected = (32..=100_000_u32).step_by(32).map(|number| [number.to_be_bytes().to_vec(), Vec::new()]);
        assert!(sample.pairs.into_iter().eq(expected));
    }
}
