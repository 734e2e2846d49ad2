//! Opens the next files on helper threads, so that beginning one takes the planner no system call and no decoding.
//!
//! A small file is read whole. Of a larger compressed one only the head is kept, and a worker reads it by itself.

use std::collections::VecDeque;
use std::sync::Arc;

use super::container::HEAD;
use super::listing::Listed;
use super::open::{OpenFile, Opener};
use super::origin::{Access, Origin};
use crate::base::error::Error;
use crate::base::memory::{Allowance, KIB, MIB};
use crate::base::pipeline::{Pipeline, Sender};
use crate::io::compression::Lookahead;
use crate::io::store;

/// A compressed file of up to this size is read whole, if it then has no more than `LOADED` bytes.
const SMALL_COMPRESSED: u64 = 256 * KIB as u64;
const LOADED: usize = MIB;
/// A job opens files until it has this many, or this many stored bytes.
const BATCH_FILES: usize = 128;
const BATCH_BYTES: u64 = 512 * KIB as u64;
/// What a thread holds of the files that it has read and not yet passed on.
const THREAD_MEMORY: usize = 3 * MIB / 2;
/// What a file's buffers take beside its decoder.
const READER_MEMORY: usize = 3 * MIB / 4;

/// A file whose decoder has been closed again.
pub(super) struct Fetched {
    /// It has ended, whether or not its bytes are all of the file.
    pub(super) source: OpenFile,
    pub(super) is_whole: bool,
    /// What reading the file takes.
    pub(super) memory: usize,
}

pub(super) struct Prefetch {
    opener: Arc<Opener>,
    /// The memory for the decoders of whole files.
    pub(super) decoders: Arc<Allowance>,
    pipeline: Pipeline<Vec<Option<Fetched>>>,
    jobs: usize,
    ready: std::vec::IntoIter<Option<Fetched>>,
    /// How many of the files that are left have been given to jobs.
    asked: usize,
}

impl Prefetch {
    /// One for `files`, with its memory; or none where it cannot help. They may be `compressed` under any name.
    pub(super) fn new(opener: &Arc<Opener>, files: &VecDeque<Listed>, compressed: bool) -> Option<(Self, usize)> {
        let budget = opener.config.budget();
        let threads = opener.config.helper_threads().min(budget / 40 / THREAD_MEMORY);
        let candidates = || files.iter().filter(|listed| is_candidate(opener, listed, compressed));
        // Starting a thread takes as long as reading a few small files.
        let work = candidates().take(64).map(|listed| listed.len().unwrap_or(0) + 16 * KIB as u64).sum::<u64>();
        if threads == 0 || work < 256 * KIB as u64 || candidates().nth(1).is_none() {
            return None;
        }
        let decodes =
            compressed || candidates().any(|listed| listed.is_named_compressed() || store::is_remote(&listed.path));
        let decoders = if decodes { budget / 10 } else { 0 };
        let waiting = (budget / 40).min(4 * MIB * threads);
        let (pipeline, ready) = (Pipeline::new(threads, waiting), Default::default());
        let prefetch = Self {
            opener: opener.clone(),
            decoders: Allowance::new(decoders),
            pipeline,
            jobs: 8 * threads,
            ready,
            asked: 0,
        };
        Some((prefetch, threads * THREAD_MEMORY + waiting + decoders))
    }

    /// The first of the `files` that are left, unless it has to be opened the ordinary way. That is so for one that
    /// fails too, which will then fail in its turn.
    pub(super) fn take(&mut self, files: &VecDeque<Listed>) -> Option<Fetched> {
        if self.ready.len() == 0 {
            self.ask(files);
            self.ready = self.pipeline.pop().filter(|_| self.asked > 0)?.into_iter();
        }
        self.asked -= 1;
        self.ready.next().flatten()
    }

    /// It stops at a pipe or a program, which may take any time, and change the files after it meanwhile.
    fn ask(&mut self, files: &VecDeque<Listed>) {
        while self.pipeline.len() < self.jobs {
            let mut bytes = 0;
            let fits = |listed: &&Listed| {
                let has_room = bytes < BATCH_BYTES;
                bytes += listed.len().unwrap_or(0) * if listed.is_named_compressed() { 8 } else { 1 };
                has_room && listed.file.is_some()
            };
            let batch: Vec<_> = files.range(self.asked..).take(BATCH_FILES).take_while(fits).cloned().collect();
            if batch.is_empty() {
                return;
            }
            self.asked += batch.len();
            let (opener, decoders) = (self.opener.clone(), self.decoders.clone());
            self.pipeline.push(move |out| fetch_all(&opener, &decoders, &batch, out));
        }
    }
}

fn is_candidate(opener: &Opener, listed: &Listed, compressed: bool) -> bool {
    listed.len().is_some_and(|len| compressed || len <= opener.small_file() || listed.is_named_compressed())
}

fn fetch_all(opener: &Opener, decoders: &Arc<Allowance>, files: &[Listed], out: &Sender<'_, Vec<Option<Fetched>>>) {
    let (mut fetched, mut weight) = (Vec::with_capacity(files.len()), 0);
    for (number, listed) in (1..).zip(files) {
        let file = is_candidate(opener, listed, decoders.total > 0).then(|| fetch(opener, decoders, listed)).flatten();
        weight += KIB + file.as_ref().map_or(0, |file| file.source.bytes.buffered().len());
        fetched.push(file);
        let is_due = weight >= BATCH_BYTES as usize || number == files.len();
        if is_due && !out.send(std::mem::take(&mut fetched), std::mem::take(&mut weight)) {
            return;
        }
    }
}

fn fetch(opener: &Opener, decoders: &Arc<Allowance>, listed: &Listed) -> Option<Fetched> {
    let remote = store::file_store(&listed.path).ok()?.map_or(0, |store| store.memory(false));
    let (mut memory, mut _lease) = (0, None);
    if remote > 0 {
        _lease = Some(decoders.take(remote)?);
    }
    let mut admit = |decoder| {
        (memory, _lease) = (decoder + remote + READER_MEMORY, None);
        _lease = Some(decoders.take(memory).ok_or_else(Error::cancelled)?);
        Ok(())
    };
    let mut source = opener.open(listed, false, &mut admit).ok()?;
    let is_small =
        listed.len()? <= if source.decoder_memory.is_some() { SMALL_COMPRESSED } else { opener.small_file() };
    let (_, is_whole) = source.head(if is_small { LOADED } else { HEAD }).ok()?;
    if source.origin.plain().is_some() || !(is_whole || source.decoder_memory.is_some()) {
        return None;
    }
    if !is_whole {
        memory = memory.max(opener.widest_decoder(listed, &source)? + remote + READER_MEMORY);
    }
    if memory > decoders.total {
        return None;
    }
    let (mut bytes, start) = source.bytes.take_buffer();
    if source.span.is_some() {
        bytes.truncate(if is_whole { usize::MAX } else { start + HEAD + 1 });
        bytes.shrink_to_fit();
        source.origin = Arc::new(Origin { name: listed.name().into(), access: Access::Stream });
    }
    bytes.drain(..start);
    source.bytes = Lookahead::of_bytes(bytes);
    Some(Fetched { source, is_whole, memory })
}
