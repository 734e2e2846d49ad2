//! What a job has written to a stream. That cannot be taken back, so a job that starts again has to give the same bytes first.

use std::hash::Hasher;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use twox_hash::XxHash3_64;

use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::compression::Finish;

/// A job that has sent more bytes than this does not start again.
const MOST: u64 = 64 * MIB as u64;

#[derive(Default)]
pub(crate) struct Sent {
    /// The number of the bytes, and their hash.
    so_far: Mutex<(u64, XxHash3_64)>,
    is_final: AtomicBool,
    was_contradicted: AtomicBool,
}

impl Sent {
    /// Notes that the job has done something which it could not do a second time.
    pub(crate) fn make_final(&self) {
        self.is_final.store(true, Relaxed);
    }

    pub(crate) fn is_final(&self) -> bool {
        self.is_final.load(Relaxed)
    }

    /// Whether the job has started again, and its result has turned out to start with other bytes.
    pub(crate) fn was_contradicted(&self) -> bool {
        self.was_contradicted.load(Relaxed)
    }

    /// A writer that passes to `stream` only what has not been sent yet.
    pub(super) fn continued<'a>(self: &Arc<Self>, stream: Box<dyn Finish + 'a>) -> Box<dyn Finish + 'a> {
        Box::new(Continuation { stream, sent: self.clone(), owed: self.so_far.locked().0, repeated: XxHash3_64::new() })
    }

    fn contradiction(&self) -> io::Error {
        self.was_contradicted.store(true, Relaxed);
        io::Error::other("the rows that have been written are wrong")
    }
}

struct Continuation<'a> {
    stream: Box<dyn Finish + 'a>,
    sent: Arc<Sent>,
    /// How many of the bytes that were sent have yet to come again, and the hash of those that have.
    owed: u64,
    repeated: XxHash3_64,
}

impl Write for Continuation<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.sent.was_contradicted() {
            return Err(self.sent.contradiction());
        } else if self.owed > 0 {
            let len = self.owed.min(bytes.len() as u64);
            self.repeated.write(&bytes[..len as usize]);
            self.owed -= len;
            let is_same = self.owed > 0 || self.repeated.finish() == self.sent.so_far.locked().1.finish();
            return if is_same { Ok(len as usize) } else { Err(self.sent.contradiction()) };
        }
        let len = self.stream.write(bytes)?;
        let (count, hash) = &mut *self.sent.so_far.locked();
        *count += len as u64;
        if *count > MOST {
            self.sent.make_final()
        } else {
            hash.write(&bytes[..len])
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

impl Finish for Continuation<'_> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        if self.owed > 0 { Err(self.sent.contradiction()) } else { self.stream.finish() }
    }
}
