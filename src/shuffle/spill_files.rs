//! The files that spills go to. Each holds many runs, so descriptors are few.
//!
//! They have no name, so a crash leaves nothing behind; but for those of a checkpoint, which are numbered.

use std::collections::HashMap;
use std::fs::{File, OpenOptions, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::memory::cache::{self, WriteBehind};
use crate::base::sync::Locked;

/// Extents share no disk block, so each can be freed whole.
pub(super) const PAGE: u64 = 4096;
/// What the name of a checkpoint's file has before its number.
pub(super) const KEPT_PREFIX: &str = "_millrace.runs.";

/// A writer has a file to itself, so what it writes is one stretch of the file.
pub(super) struct SpillFiles {
    pub(super) dirs: Vec<PathBuf>,
    turn: AtomicUsize,
    /// For each folder, the files that nobody is writing.
    idle: Mutex<Vec<Vec<Tail>>>,
    /// For a checkpoint: all its files.
    pub(super) kept: Option<Mutex<Vec<Arc<SpillFile>>>>,
    pub(super) volume: Arc<Volume>,
    /// What the disks had free when the first block was spilled.
    free: OnceLock<u64>,
}

/// How much a job spills.
#[derive(Default)]
pub(super) struct Volume {
    pub(super) written: AtomicU64,
    /// The size of the input, where known.
    pub(super) expected: AtomicU64,
    writes: Timing,
    releases: Timing,
    /// Whether the disk has been [the limit](SpillFiles::is_disk_bound).
    was_disk_bound: AtomicBool,
}

/// The bytes of all the calls of one kind so far, and the nanoseconds that they took.
#[derive(Default)]
struct Timing {
    bytes: AtomicU64,
    nanos: AtomicU64,
}

impl Timing {
    fn add(&self, bytes: u64, took: Duration) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.nanos.fetch_add(took.as_nanos() as u64, Relaxed);
    }

    fn is_slower_than(&self, nanos_per_byte: f64) -> bool {
        /// The first few calls say little about the rest.
        const GRACE_NANOS: f64 = 50e6;
        self.nanos.load(Relaxed) as f64 > nanos_per_byte * self.bytes.load(Relaxed) as f64 + GRACE_NANOS
    }
}

impl Volume {
    pub(super) fn note_write(&self, bytes: usize, took: Duration) {
        self.writes.add(bytes as u64, took);
    }

    pub(super) fn outgrows_cache(&self) -> bool {
        cache::outgrows_cache(self.written.load(Relaxed).max(self.expected.load(Relaxed)))
    }
}

pub(super) struct SpillFile {
    pub(super) file: File,
    dir: PathBuf,
    /// Its number in a checkpoint.
    pub(super) number: Option<u64>,
    pub(super) volume: Arc<Volume>,
}

/// The end of a file, where it is written.
pub(super) struct Tail {
    pub(super) file: Arc<SpillFile>,
    pub(super) offset: u64,
    pub(super) behind: WriteBehind,
    dir: usize,
}

fn failed(action: &str, dir: &Path, kept: bool, cause: io::Error) -> Error {
    let advice = if kept { "choose another folder with --checkpoint" } else { "choose another folder with -T" };
    Error::io(&format!("{action} a spill file in"), dir, cause).advise(advice)
}

impl SpillFile {
    pub(super) fn failed(&self, action: &str, cause: io::Error) -> Error {
        failed(action, &self.dir, self.number.is_some(), cause)
    }

    /// Gives the disk space of `range` back. Where the file system cannot, that happens when the job ends.
    ///
    /// Some kernels write the range to the disk first. That shows in the time, and a job with space to spare then stops.
    pub(super) fn release(&self, range: Range<u64>) {
        let Volume { releases, was_disk_bound, .. } = &*self.volume;
        if range.is_empty() || (releases.is_slower_than(0.25) && !was_disk_bound.load(Relaxed)) {
            return;
        }
        let began = Instant::now();
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.file, punch, range.start, range.end - range.start);
        }
        releases.add(range.end - range.start, began.elapsed());
    }
}

fn create_unnamed(dir: &Path) -> io::Result<File> {
    let file = tempfile::tempfile_in(dir)?;
    // Some file systems have no modes.
    let _ = file.set_permissions(Permissions::from_mode(0o600));
    Ok(file)
}

fn free_in(dir: &Path) -> u64 {
    rustix::fs::statvfs(dir).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The free bytes of the disks that `dirs` are on, or would be made on.
pub(super) fn free_space(dirs: &[PathBuf]) -> u64 {
    let disk = |dir: &PathBuf| {
        dir.ancestors().chain([Path::new(".")]).find_map(|dir| Some((dir.metadata().ok()?.dev(), free_in(dir))))
    };
    dirs.iter().filter_map(disk).collect::<HashMap<_, _>>().values().sum()
}

impl SpillFiles {
    pub(super) fn unnamed(dirs: Vec<PathBuf>, volume: Arc<Volume>) -> Self {
        let idle = Mutex::new(dirs.iter().map(|_| Vec::new()).collect());
        Self { dirs, turn: AtomicUsize::new(0), idle, kept: None, volume, free: OnceLock::new() }
    }

    pub(super) fn numbered(dir: &Path, volume: Arc<Volume>) -> Self {
        Self { kept: Some(Mutex::default()), ..Self::unnamed(vec![dir.into()], volume) }
    }

    /// Whether the disk, by its speed or its space, is more of a limit than the processor, so that blocks are worth
    /// compressing. It is not while spills stay in the page cache, where a write costs a fraction of what lz4 does.
    pub(super) fn is_disk_bound(&self) -> bool {
        /// lz4 takes about 2 ns for a byte of text, and saves about half of the bytes.
        const BREAK_EVEN_NANOS: f64 = 4.0;
        let Volume { expected, writes, was_disk_bound, .. } = &*self.volume;
        let size = writes.bytes.load(Relaxed).max(expected.load(Relaxed));
        let is_bound = self.kept.is_some()
            || cache::outgrows_cache(2 * size)
            || size > self.free.get_or_init(|| free_space(&self.dirs)) / 8
            || writes.is_slower_than(BREAK_EVEN_NANOS);
        was_disk_bound.fetch_or(is_bound, Relaxed);
        is_bound
    }

    /// The folders take turns, but for those that are far nearer to full than another.
    fn next_dir(&self) -> usize {
        if self.dirs.len() == 1 {
            return 0;
        }
        let free: Vec<_> = self.dirs.iter().map(|dir| free_in(dir)).collect();
        let enough = free.iter().max().map_or(0, |most| most / 16);
        // A path that is no folder still gets its turn, so that creating a file there reports the error.
        let fit: Vec<_> = (0..free.len()).filter(|&dir| free[dir] >= enough || !self.dirs[dir].is_dir()).collect();
        fit[self.turn.fetch_add(1, Relaxed) % fit.len()]
    }

    pub(super) fn take(&self) -> Result<Tail> {
        let dir = self.next_dir();
        if let Some(idle) = self.idle.locked()[dir].pop() {
            return Ok(idle);
        }
        let path = &self.dirs[dir];
        let file = match self.kept {
            Some(_) => self.keep(None),
            None => create_unnamed(path).map(|file| self.describe(file, path, None)),
        };
        let file = file.map_err(|cause| failed("create", path, self.kept.is_some(), cause))?;
        Ok(Tail { file, offset: 0, behind: WriteBehind::default(), dir })
    }

    pub(super) fn give_back(&self, tail: Tail) {
        self.idle.locked()[tail.dir].push(tail);
    }

    /// Lets writers add to a checkpoint's old `file`, whose last run reaches to `end`, so that more tries need no more
    /// files. They start on a new page, where no write can harm the runs before it.
    pub(super) fn reuse(&self, file: Arc<SpillFile>, end: u64) {
        self.give_back(Tail { file, offset: end.next_multiple_of(PAGE), behind: WriteBehind::default(), dir: 0 });
    }

    /// The checkpoint's file of that `number`, or a new one.
    pub(super) fn keep(&self, number: Option<u64>) -> io::Result<Arc<SpillFile>> {
        let kept = self.kept.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        let mut kept = kept.locked();
        if let Some(open) = kept.iter().find(|file| file.number == number) {
            return Ok(open.clone());
        }
        let next = kept.iter().filter_map(|file| file.number).max().map_or(0, |last| last + 1);
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(number.is_none()).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let number = number.unwrap_or(next);
        let file = options.open(self.dirs[0].join(format!("{KEPT_PREFIX}{number}")))?;
        let file = self.describe(file, &self.dirs[0], Some(number));
        kept.push(file.clone());
        Ok(file)
    }

    fn describe(&self, file: File, dir: &Path, number: Option<u64>) -> Arc<SpillFile> {
        Arc::new(SpillFile { file, dir: dir.into(), number, volume: self.volume.clone() })
    }
}
