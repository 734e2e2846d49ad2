//! Bytes that one job leaves for a later one, which may read them in any order. The first stay in memory, and the rest
//! go to a file with no name. On a cluster they then become [segments], which every process can read.

#[cfg(feature = "yarn")]
pub(crate) mod segments;

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, RwLock};

use crate::base::sync::unpoisoned;
use crate::{Config, Error, Result};

/// Each keeps the budget divided by this in memory, which is little enough for the plan of a job to overlook.
const SHARE: usize = 512;

/// Its clones are the same bytes.
#[derive(Clone)]
pub(crate) struct Scratch(Arc<Shared>);

struct Shared {
    len: AtomicU64,
    /// The first bytes, up to `in_memory` of them.
    memory: RwLock<Vec<u8>>,
    in_memory: u64,
    dir: PathBuf,
    file: OnceLock<Result<File>>,
    /// What is added to the offsets that are given out.
    base: AtomicU64,
    #[cfg(feature = "yarn")]
    segments: RwLock<Vec<segments::Segment>>,
}

fn free_bytes(dir: &Path) -> u64 {
    rustix::fs::statvfs(dir).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

impl Scratch {
    pub(crate) fn new(config: &Config) -> Self {
        let in_memory = if config.always_spill { 0 } else { (config.budget() / SHARE) as u64 };
        let dir = config.temp_dirs().into_iter().max_by_key(|dir| free_bytes(dir)).unwrap_or_default();
        let (len, memory, file, base) = Default::default();
        Self(Arc::new(Shared {
            len,
            memory,
            in_memory,
            dir,
            file,
            base,
            #[cfg(feature = "yarn")]
            segments: RwLock::default(),
        }))
    }

    pub(crate) fn len(&self) -> u64 {
        #[cfg(feature = "yarn")]
        if let Some(len) = self.len_of_segments() {
            return len;
        }
        self.0.len.load(Relaxed)
    }

    /// The least offset that this process gives out. On a cluster it is greater for each later task.
    pub(crate) fn base(&self) -> u64 {
        self.0.base.load(Relaxed)
    }

    /// The bytes that it has room for.
    pub(crate) fn free(&self) -> u64 {
        free_bytes(&self.0.dir) + 2 * self.0.in_memory
    }

    /// The number of its bytes that are in the file.
    pub(crate) fn spilled(&self) -> u64 {
        self.len().saturating_sub(self.0.in_memory)
    }

    fn failed(&self, action: &str, cause: io::Error) -> Error {
        Error::io(&format!("{action} a spill file in"), &self.0.dir, cause).advise("choose another folder with -T")
    }

    fn file(&self) -> Result<&File> {
        let create = || {
            let file = tempfile::tempfile_in(&self.0.dir).map_err(|cause| self.failed("create", cause))?;
            // Some file systems have no modes.
            let _ = file.set_permissions(Permissions::from_mode(0o600));
            Ok(file)
        };
        self.0.file.get_or_init(create).as_ref().map_err(Error::copy)
    }

    /// How many of `len` bytes at `offset` are in memory, and where in the file the others are.
    fn divide(&self, offset: u64, len: usize) -> (usize, u64) {
        (self.0.in_memory.saturating_sub(offset).min(len as u64) as usize, offset.saturating_sub(self.0.in_memory))
    }

    /// Adds `parts` in one piece, whatever other threads add, and gives their offset.
    pub(crate) fn append(&self, parts: &[&[u8]]) -> Result<u64> {
        let start = self.0.len.fetch_add(parts.iter().map(|part| part.len() as u64).sum(), Relaxed);
        parts
            .iter()
            .try_fold(start, |offset, part| self.write_at(part, offset).map(|()| offset + part.len() as u64))?;
        Ok(self.base() + start)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let (held, in_file) = self.divide(offset, bytes.len());
        if held > 0 {
            let (mut memory, end) = (unpoisoned(self.0.memory.write()), offset as usize + held);
            crate::base::memory::grow(&mut memory, end, 0);
            memory[offset as usize..end].copy_from_slice(&bytes[..held]);
        }
        if held < bytes.len() {
            self.file()?.write_all_at(&bytes[held..], in_file).map_err(|cause| self.failed("write", cause))?;
        }
        Ok(())
    }

    /// Fills `out` with bytes that have been added.
    pub(crate) fn read_at(&self, out: &mut [u8], offset: u64) -> Result<()> {
        #[cfg(feature = "yarn")]
        if self.len_of_segments().is_some() {
            return self.read_segments(out, offset);
        }
        self.read_own(out, offset)
    }

    fn read_own(&self, out: &mut [u8], offset: u64) -> Result<()> {
        let (held, in_file) = self.divide(offset, out.len());
        if held > 0 {
            out[..held].copy_from_slice(&unpoisoned(self.0.memory.read())[offset as usize..][..held]);
        }
        if held < out.len() {
            self.file()?.read_exact_at(&mut out[held..], in_file).map_err(|cause| self.failed("read", cause))?;
        }
        Ok(())
    }

    /// Adds a note of any length. It must have nothing but notes.
    pub(crate) fn add_note(&self, note: &[u8]) -> Result<()> {
        self.append(&[&(note.len() as u64).to_ne_bytes(), note]).map(drop)
    }

    pub(crate) fn for_each_note(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut offset, mut note) = (0, Vec::new());
        while offset < self.len() {
            note.resize(self.get::<u64>(offset)? as usize, 0);
            self.read_at(&mut note, offset + 8)?;
            each(&note)?;
            offset += 8 + note.len() as u64;
        }
        Ok(())
    }

    /// The value whose bytes are at `offset`.
    pub(crate) fn get<T: bytemuck::Pod>(&self, offset: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.read_at(bytemuck::bytes_of_mut(&mut value), offset).map(|()| value)
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(&[bytes]).map(|_| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
