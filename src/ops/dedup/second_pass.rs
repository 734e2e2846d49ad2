//! Gives rows back in input order, after a job has chosen among them by their positions alone.
//!
//! The input is read a second time, with no shuffle. The choice is a sorted list of positions, each with a checksum by which a record
//! that has changed between the passes shows.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::frame::Frame;
use crate::io::scratch::Scratch;
use crate::plan::{MergedReport, Pipeline, Run};
use crate::{Config, Error, Identity, Job, Output, PartWriter, Result, Tally, TaskResult};

/// An entry of the list is a position and a checksum.
const ENTRY: usize = 12;
/// The index has no more positions than this.
const MOST_INDEXED: u64 = 1 << 16;

#[inline(always)]
pub(super) fn checksum(frame: &Frame<'_>, row: usize) -> [u8; 4] {
    // A change to a file of Parquet shows in its footer.
    let Some((batch, rows)) = frame.text_rows() else { return [0; 4] };
    (foldhash::fast::FixedState::default().hash_one(batch.text(batch.row(rows, row))) as u32).to_le_bytes()
}

fn changed() -> Error {
    Error::data("the input changed while the job ran; --no-mmap reads it only once")
}

#[derive(Clone)]
pub(super) struct Chosen {
    list: Scratch,
    len: u64,
    /// The position of the first of every `stride` entries.
    index: Arc<[u64]>,
    stride: u64,
}

impl Chosen {
    /// Runs a job that emits the [checksum] of each chosen row under its position.
    pub(super) fn list(chosen: Job<'_, u64, [u8]>, reports: &MergedReport, config: &Config) -> Result<Self> {
        let entry = |position: &u64, checksum: &[u8], out: &mut PartWriter<'_>| -> TaskResult {
            out.put(&position.to_ne_bytes())?;
            Ok(out.put(checksum)?)
        };
        let list = Scratch::new(config);
        reports.add(chosen.reduce(Identity).write(config, Output::kept(&list, entry))?);
        reports.add_spilled(list.spilled());
        let len = list.len() / ENTRY as u64;
        let stride = len.div_ceil(MOST_INDEXED).max(128);
        let first = |number| list.get::<u64>(number * stride * ENTRY as u64);
        let index = config.agree_on(|| (0..len.div_ceil(stride)).map(first).collect::<Result<Vec<_>>>())?.into();
        Ok(Self { list, len, index, stride })
    }

    /// The rows of `pipeline` that are `listed`, or all the others.
    pub(super) fn among<'p>(&self, pipeline: Pipeline<'p>, listed: bool, run: &Run) -> Pipeline<'p> {
        let (chosen, len, stop, found) = (self.clone(), self.len, pipeline.stop(), Tally::default());
        let met = found.clone();
        run.check_at_end(move || if met.get() == len { Ok(()) } else { Err(changed()) });
        pipeline.counting([found.clone()]).then(move |frame, next| {
            let mut keep = chosen.find(frame)?;
            found.add(keep.iter().filter(|&&is_listed| is_listed).count() as u64);
            if listed && found.get() == len {
                stop.store(true, Relaxed);
            }
            keep.iter_mut().for_each(|keep| *keep = *keep == listed);
            frame.with_rows(&keep, next)
        })
    }

    /// For each row, whether it is listed.
    fn find(&self, frame: &Frame<'_>) -> Result<Vec<bool>> {
        let [start, end] =
            [0, frame.len() - 1].map(|row| self.index.partition_point(|&first| first <= frame.position(row)) as u64);
        let (start, end) = (start.saturating_sub(1) * self.stride, self.len.min(end * self.stride));
        let mut entries = vec![[0; ENTRY]; (end - start) as usize];
        self.list.read_at(entries.as_flattened_mut(), start * ENTRY as u64)?;
        let mut entries =
            entries.iter().map(|entry| (bytemuck::pod_read_unaligned::<u64>(&entry[..8]), &entry[8..])).peekable();
        let mut are_listed = vec![false; frame.len()];
        for (row, is_listed) in are_listed.iter_mut().enumerate() {
            let position = frame.position(row);
            while let Some((listed, expected)) = entries.next_if(|&(listed, _)| listed <= position) {
                *is_listed = listed == position;
                if *is_listed && expected != checksum(frame, row) {
                    return Err(frame.blame(changed(), row));
                }
            }
        }
        Ok(are_listed)
    }
}
