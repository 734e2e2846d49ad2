//! Keeps what pipes and programs have given in the temporary folder, so that a plan can start again.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::compression::Reader;
use crate::io::input::Tap;
use crate::io::output::Sent;
use crate::io::scratch::Scratch;
use crate::{Config, Error, Result};

/// So much of a stream is kept even if no guess is open. A value in it may yet settle how earlier ones are spelt.
const START: u64 = 4 * MIB as u64;

/// What all the streams of a plan share.
pub(super) struct Recorder {
    config: Config,
    sent: Arc<Sent>,
    /// The most bytes that are kept of a stream.
    limit: AtomicU64,
    has_gap: AtomicBool,
}

impl Recorder {
    pub(super) fn new(config: &Config, sent: Arc<Sent>) -> Arc<Self> {
        Arc::new(Self { config: config.clone(), sent, limit: u64::MAX.into(), has_gap: false.into() })
    }

    /// Says whether all of each stream is to be kept from now on, or only its start.
    pub(super) fn keep_all(&self, keeps_all: bool) {
        self.limit.store(if keeps_all { u64::MAX } else { START }, Relaxed);
    }

    /// Whether all that has been read so far can be read again.
    pub(super) fn is_whole(&self) -> bool {
        !self.has_gap.load(Relaxed)
    }
}

/// The streams of one input.
pub(super) struct StreamCopies(Arc<Recorder>, Mutex<Vec<Arc<Mutex<StreamCopy>>>>);

impl StreamCopies {
    pub(super) fn new(recorder: Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self(recorder, Mutex::default()))
    }
}

struct StreamCopy {
    stream: Reader<'static>,
    /// All that has been read of it, until that is too much. It takes no more than half of the free disk.
    copy: Option<Scratch>,
    room: u64,
    has_ended: bool,
}

impl Tap for StreamCopies {
    fn stream(&self, number: usize, open: &mut dyn FnMut() -> Result<Reader<'static>>) -> Result<Reader<'static>> {
        let (recorder, mut streams) = (self.0.clone(), self.1.locked());
        if number == streams.len() {
            let copy = Scratch::new(&recorder.config);
            streams.push(Arc::new(Mutex::new(StreamCopy {
                stream: open()?,
                room: copy.free() / 2,
                copy: Some(copy),
                has_ended: false,
            })));
        } else if streams[number].locked().copy.is_none() {
            let why = "the temporary folder has no room for a pipe that has to be read twice";
            return Err(Error::data(why).advise("choose another folder with -T"));
        }
        Ok(Box::new(ReplayReader { recorder, stream_copy: streams[number].clone(), at: 0 }))
    }
}

struct ReplayReader {
    recorder: Arc<Recorder>,
    stream_copy: Arc<Mutex<StreamCopy>>,
    at: u64,
}

impl Read for ReplayReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (StreamCopy { stream, copy, room, has_ended }, recorder) =
            (&mut *self.stream_copy.locked(), &self.recorder);
        if let Some(copy) = copy.as_ref().filter(|copy| self.at < copy.len()) {
            let len = (copy.len() - self.at).min(out.len() as u64);
            copy.read_at(&mut out[..len as usize], self.at).map_err(io::Error::other)?;
            self.at += len;
            return Ok(len as usize);
        } else if *has_ended || out.is_empty() {
            return Ok(0);
        }
        let len = stream.read(out)?;
        (self.at, *has_ended) = (self.at + len as u64, len == 0);
        let is_of_use =
            recorder.is_whole() && !recorder.sent.is_final() && self.at <= recorder.limit.load(Relaxed).min(*room);
        // If the copy cannot be written, the job goes on without it.
        if copy.take_if(|copy| len > 0 && (!is_of_use || copy.append(&[&out[..len]]).is_err())).is_some() {
            recorder.has_gap.store(true, Relaxed);
        }
        Ok(len)
    }
}
