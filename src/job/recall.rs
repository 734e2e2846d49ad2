//! Reads a record from its file again, so that it need not pass through a shuffle.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::process::{Resource, getrlimit};

use super::task::Task;
use crate::error::{Error, Result};
use crate::memory::{KIB, cache};
use crate::sync::Locked;

/// What is read at once. A longer record gets no ticket.
const WINDOW: usize = 128 * KIB;

/// Lets a mapper emit a short ticket in place of a record, and a later reducer fetch the record with it.
///
/// Fetching is fast in the order of [positions](Task::position). A `Recall` and its clones serve one input.
#[derive(Clone, Default)]
pub struct Recall {
    /// By the position of their first byte.
    files: Arc<Mutex<BTreeMap<u64, Arc<Held>>>>,
    /// The position of the file that was asked about last, and whether it is held.
    asked: Option<(u64, bool)>,
    /// The last `filled` bytes that were read, from this position on.
    window: Vec<u8>,
    start: u64,
    filled: usize,
}

struct Held {
    file: Arc<File>,
    name: PathBuf,
}

/// Each file stays open, so that it can be moved or deleted meanwhile.
fn most_files() -> u64 {
    getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 8).min(4096)
}

/// The record's length, and a hash by which a change to the file shows.
#[inline]
fn ticket_of(record: &[u8]) -> [u8; 8] {
    (foldhash::fast::FixedState::default().hash_one(record) << 24 | record.len() as u64).to_le_bytes()
}

impl Recall {
    /// A ticket for `record`, the bytes at the offset that the mapper is at. There is none unless its file is
    /// [mapped](crate::Config::map_input), none under a checkpoint or on a cluster, none for a record over 128 KiB,
    /// and none once the files that it holds open are an eighth of what the process may have.
    #[inline]
    pub fn ticket(&mut self, task: &Task, record: &[u8]) -> Option<[u8; 8]> {
        let is_held = match self.asked {
            Some((base, is_held)) if base == task.base => is_held,
            _ => self.asked.insert((task.base, self.hold(task).is_some())).1,
        };
        (is_held && record.len() <= WINDOW).then(|| ticket_of(record))
    }

    #[cold]
    fn hold(&self, task: &Task) -> Option<()> {
        // The reducer has to be in the same process as the mapper.
        let config = task.config();
        #[cfg(feature = "yarn")]
        config.delegate.is_none().then_some(())?;
        let file = task.mapped_file.clone().filter(|_| config.checkpoint.is_none())?;
        let (name, mut files) = (task.file.clone()?, self.files.locked());
        let has_room = (files.len() as u64) < most_files() || files.contains_key(&task.base);
        has_room.then(|| _ = files.insert(task.base, Arc::new(Held { file, name })))
    }

    /// The record at `position`, for which `ticket` was given. It fails if the file has changed there.
    #[inline]
    pub fn fetch(&mut self, position: u64, ticket: [u8; 8]) -> Result<&[u8]> {
        let len = (u64::from_le_bytes(ticket) % (1 << 24)) as usize;
        if position < self.start || position + len as u64 > self.start + self.filled as u64 {
            self.read_from(position)?;
        }
        let record = self.window[..self.filled][(position - self.start) as usize..].get(..len);
        match record.filter(|record| ticket_of(record) == ticket) {
            Some(record) => Ok(record),
            None => {
                let cause = io::Error::other("it changed while the job ran; --no-mmap reads it only once");
                Err(Error::io("read", &self.file_at(position)?.1.name, cause))
            }
        }
    }

    /// The offset of `position` in its file, and that file.
    fn file_at(&self, position: u64) -> Result<(u64, Arc<Held>)> {
        let found = self.files.locked().range(..=position).next_back().map(|(base, held)| (*base, held.clone()));
        let (base, held) = found.ok_or_else(|| Error::usage("no ticket was given for this position"))?;
        Ok((position - base, held))
    }

    #[cold]
    fn read_from(&mut self, position: u64) -> Result<()> {
        let (offset, held) = self.file_at(position)?;
        // What a file has grown by would stand for the start of the next.
        let next = self.files.locked().range(position + 1..).next().map(|(base, _)| *base);
        let wanted = next.map_or(WINDOW, |next| (next - position).min(WINDOW as u64) as usize);
        self.window.resize(WINDOW, 0);
        (self.start, self.filled) = (position, 0);
        while self.filled < wanted {
            match held.file.read_at(&mut self.window[self.filled..wanted], offset + self.filled as u64) {
                Ok(0) => break,
                Ok(len) => self.filled += len,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::io("read", &held.name, cause)),
            }
        }
        if cache::outgrows_cache(position) {
            cache::drop_behind(&held.file, offset.saturating_sub(WINDOW as u64)..offset);
        }
        Ok(())
    }
}
