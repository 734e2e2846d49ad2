//! Writes a local file: in order, or from several threads at their own offsets.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use crate::base::memory::cache::{WriteBehind, outgrows_cache};
use crate::base::sync::Locked;
use crate::io::compression::{Finish, WriteAt};
use crate::shuffle::Runtime;

/// If the file will be synced, write-back starts along the way, so that the sync is short.
pub(super) struct FileWriter {
    shared: Arc<Shared>,
    /// Whether it is a new regular file, in which nobody else writes.
    is_own: bool,
    len: u64,
}

struct Shared {
    file: File,
    sync: bool,
    runtime: Arc<Runtime>,
    written: Mutex<Written>,
}

#[derive(Default)]
struct Written {
    /// All bytes before this offset have been written.
    end: u64,
    /// The starts and ends of what has been written beyond a gap.
    beyond: BTreeMap<u64, u64>,
    behind: WriteBehind,
}

impl FileWriter {
    /// Writes a file that the job has created.
    pub(super) fn new(file: File, sync: bool, runtime: &Arc<Runtime>) -> Self {
        let shared = Shared { file, sync, runtime: runtime.clone(), written: Mutex::default() };
        Self { shared: Arc::new(shared), is_own: true, len: 0 }
    }

    /// Writes to something that was there before, such as standard output.
    pub(super) fn appending(file: File, runtime: &Arc<Runtime>) -> Self {
        Self { is_own: false, ..Self::new(file, false, runtime) }
    }
}

impl Shared {
    fn note(&self, start: u64, len: usize) -> io::Result<()> {
        let written = &mut *self.written.locked();
        written.beyond.insert(start, start + len as u64);
        while let Some(end) = written.beyond.remove(&written.end) {
            written.end = end;
        }
        let dropping = outgrows_cache(written.end) || self.runtime.outgrows_cache();
        if self.sync || dropping { written.behind.follow(&self.file, written.end, dropping) } else { Ok(()) }
    }
}

impl WriteAt for Shared {
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.file.write_all_at(bytes, offset)?;
        self.note(offset, bytes.len())
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = (&self.shared.file).write(bytes)?;
        self.len += len as u64;
        self.shared.note(self.len - len as u64, len).map(|()| len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for FileWriter {
    fn by_offset(&self) -> Option<Arc<dyn WriteAt>> {
        self.is_own.then(|| self.shared.clone() as _)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        if self.shared.sync { self.shared.file.sync_data() } else { Ok(()) }
    }
}
