//! A checkpoint's folder: numbered files of runs, and a manifest that says which runs count.
//!
//! Whenever the power fails, the manifest on disk describes runs that are whole: runs are synced before it is
//! replaced, and their space is given back only after one that does without them has been synced.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::manifest::{Reader, VERSION, Writer};
use super::run::Run;
use super::runtime::Runtime;
use super::spill_files::{KEPT_PREFIX, PAGE, SpillFile, SpillFiles, Volume};
use super::workers::{TaskLoop, run_tasks};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Notice;
use crate::base::sync::Locked;

const MANIFEST: &str = "_millrace.manifest";
const NEXT_MANIFEST: &str = "_millrace.manifest.new";

pub(crate) struct Checkpoint {
    dir: PathBuf,
    /// The folder, locked.
    handle: File,
    pub(super) files: Arc<SpillFiles>,
    /// The signature and the job's own state, as the next manifest is to have them. `None` saves nothing.
    head: Mutex<Option<Writer>>,
}

impl Checkpoint {
    pub(super) fn open(dir: &Path, volume: Arc<Volume>) -> Result<Self> {
        let failed = |cause| Error::io("keep a checkpoint in", dir, cause);
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(failed)?;
        let handle = File::open(dir).map_err(failed)?;
        // A job that has just been killed holds its lock until the kernel has freed its memory.
        let patience = Instant::now() + Duration::from_secs(3);
        while matches!(handle.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < patience {
            std::thread::sleep(Duration::from_millis(20));
        }
        handle.try_lock().map_err(|why| match why {
            TryLockError::WouldBlock => failed(io::Error::other("another job is using it")),
            TryLockError::Error(cause) => failed(cause),
        })?;
        Ok(Self { dir: dir.into(), handle, files: Arc::new(SpillFiles::numbered(dir, volume)), head: Mutex::default() })
    }

    fn failed(&self, action: &str, cause: io::Error) -> Error {
        Error::io(&format!("{action} the checkpoint in"), &self.dir, cause)
    }

    fn kept(&self) -> impl Iterator<Item = MutexGuard<'_, Vec<Arc<SpillFile>>>> {
        self.files.kept.iter().map(|kept| kept.locked())
    }

    /// The job's state, as `read_state` reads it, and its runs, every block of which has been checked. A checkpoint
    /// of neither of the `signatures`, or a damaged one, is removed.
    pub(crate) fn load<T>(
        &self,
        runtime: &Runtime,
        signatures: [u64; 2],
        read_state: impl FnOnce(&mut Reader<'_>) -> Option<T>,
    ) -> Result<Option<(T, Vec<Run>)>> {
        let mut manifest = Vec::new();
        let most = runtime.budget.limit() as u64 / 2;
        match File::open(self.dir.join(MANIFEST)).and_then(|file| file.take(most).read_to_end(&mut manifest)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return self.clear().map(|()| None),
            read => read.map_err(|cause| self.failed("read", cause))?,
        };
        let start_over = |why| {
            runtime.notify(&why);
            self.clear().map(|()| None)
        };
        let mut input = match Reader::unseal(&manifest) {
            Some((VERSION, input)) => input,
            Some((version, _)) => {
                let cause = io::Error::other(format!("it has format {version}, from a later millrace"));
                return Err(self.failed("read", cause));
            }
            None => return start_over(Notice::DamagedCheckpoint),
        };
        if input.number().is_none_or(|own| !signatures.contains(&own)) {
            return start_over(Notice::StaleCheckpoint);
        }
        let mut unreadable = None;
        let mut open = |number| match self.files.keep(Some(number)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => unreadable.replace(cause).and(None),
            opened => opened.ok(),
        };
        let read = read_state(&mut input).and_then(|state| Some((state, input.list(|run| Run::read(run, &mut open))?)));
        if let Some(cause) = unreadable {
            return Err(self.failed("read", cause));
        }
        let Some((state, runs)) = read else { return start_over(Notice::DamagedCheckpoint) };
        if is_damaged(runtime, &runs)? {
            return start_over(Notice::DamagedCheckpoint);
        }
        let files: Vec<_> = self.kept().flat_map(|kept| kept.clone()).collect();
        let used: Vec<_> = files.iter().filter_map(|file| file.number).collect();
        self.remove_runs(&used).map_err(|cause| self.failed("tidy", cause))?;
        // An older manifest, which may name what is written over from here on, must not come back after a power cut.
        self.handle.sync_all().map_err(|cause| self.failed("write", cause))?;
        for file in files {
            let extents = runs.iter().flat_map(Run::extents).filter(|extent| Arc::ptr_eq(&extent.file, &file));
            let end = extents.map(|extent| extent.start + extent.len).max().unwrap_or(0);
            self.files.reuse(file, end);
        }
        Ok(Some((state, runs)))
    }

    /// Sets what [`save`](Self::save) writes before the runs.
    pub(crate) fn set_state(&self, signature: u64, write_state: impl FnOnce(&mut Writer)) {
        let mut head = Writer::default();
        head.number(signature);
        write_state(&mut head);
        *self.head.locked() = Some(head);
    }

    /// Leaves the manifest as it is from now on.
    pub(crate) fn freeze(&self) {
        *self.head.locked() = None;
    }

    /// Makes `runs` the checkpoint. They are all spilled to its files, and nothing is being written there.
    pub(super) fn save(&self, runs: &[Run]) -> Result<()> {
        let Some(head) = &*self.head.locked() else { return Ok(()) };
        let manifest = Writer::seal(|out| {
            out.0.extend(&head.0);
            out.list(runs, |out, run| run.write(out));
        });
        let files: Vec<_> = self.kept().flat_map(|kept| kept.clone()).collect();
        let replace = || {
            files.iter().try_for_each(|runs| runs.file.sync_data())?;
            let next = self.dir.join(NEXT_MANIFEST);
            let mut options = OpenOptions::new();
            options.write(true).create(true).truncate(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
            let mut file = options.open(&next)?;
            file.write_all(&manifest)?;
            file.sync_data()?;
            fs::rename(next, self.dir.join(MANIFEST))?;
            self.handle.sync_all()?;
            files.iter().try_for_each(|file| release_all_but(file, runs))
        };
        replace().map_err(|cause| self.failed("write", cause))
    }

    /// Empties the folder, and lets the next job have it, even while this one's result is still being read.
    pub(super) fn close(&self) -> Result<()> {
        self.clear().and(self.handle.unlock().map_err(|cause| self.failed("unlock", cause)))
    }

    /// Removes the checkpoint's own files, and no others.
    fn clear(&self) -> Result<()> {
        self.kept().for_each(|mut kept| kept.clear());
        let clear = || {
            for name in [NEXT_MANIFEST, MANIFEST] {
                match fs::remove_file(self.dir.join(name)) {
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.and_then(|()| self.handle.sync_all())?,
                }
            }
            self.remove_runs(&[])
        };
        clear().map_err(|cause| self.failed("remove", cause))
    }

    fn remove_runs(&self, but: &[u64]) -> io::Result<()> {
        for entry in fs::read_dir(&self.dir)? {
            let name = entry?.file_name();
            let number = name.to_str().and_then(|name| name.strip_prefix(KEPT_PREFIX)?.parse().ok());
            if number.is_some_and(|number| !but.contains(&number)) {
                fs::remove_file(self.dir.join(name))?;
            }
        }
        Ok(())
    }
}

/// Reads every block of `runs`, and tells whether one is not as it was written.
fn is_damaged(runtime: &Runtime, runs: &[Run]) -> Result<bool> {
    let largest = runs.iter().map(|run| run.largest_block).max().unwrap_or(0);
    let workers = (runtime.budget.limit() / 4 / largest.max(1 << 20)).min(runtime.config.threads).min(runs.len());
    let (next, damaged) = (&AtomicUsize::new(0), &AtomicBool::new(false));
    run_tasks(runtime, workers, None, || Ok(Verifier { runtime, runs, next, damaged, block: vec![0; largest] }))?;
    Ok(damaged.load(Relaxed))
}

struct Verifier<'a> {
    runtime: &'a Runtime,
    runs: &'a [Run],
    next: &'a AtomicUsize,
    damaged: &'a AtomicBool,
    block: Vec<u8>,
}

impl TaskLoop for Verifier<'_> {
    fn claim(&mut self) -> Result<Option<u64>> {
        let number = self.next.fetch_add(1, Relaxed);
        Ok((number < self.runs.len() && !self.damaged.load(Relaxed)).then_some(number as u64))
    }

    fn run(&mut self, task: u64) -> Result<()> {
        let (mut at, mut scratch) = Default::default();
        loop {
            match self.runs[task as usize].read_block(&mut at, &mut self.block, &mut scratch) {
                Ok(1..) => self.runtime.check()?,
                // Damage does not fail the job, which starts over.
                Err(error) if error.kind() == ErrorKind::Data => break self.damaged.store(true, Relaxed),
                ended => return ended.map(drop),
            }
        }
        Ok(())
    }
}

/// Gives back the space in `file` that none of `runs` has.
fn release_all_but(file: &Arc<SpillFile>, runs: &[Run]) -> io::Result<()> {
    let extents = runs.iter().flat_map(Run::extents).filter(|extent| Arc::ptr_eq(&extent.file, file));
    let mut used: Vec<_> = extents.map(|extent| (extent.start, extent.len)).collect();
    used.push((file.file.metadata()?.len(), 0));
    used.sort_unstable();
    let mut end = 0;
    for (start, len) in used {
        file.release(end..start);
        end = end.max((start + len).next_multiple_of(PAGE));
    }
    Ok(())
}
