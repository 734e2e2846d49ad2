//! What a checkpoint has to know of a job: what its runs depend on, and what else it must keep.

use std::fs;
use std::hash::Hasher;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use twox_hash::XxHash3_64;

use crate::base::error::{Error, Result};
use crate::base::tally::Tally;

/// Tells a job from every other, so that a [checkpoint](crate::Config::checkpoint) never serves the wrong one.
///
/// Inputs, formats and mappers add to it in their `sign` methods.
pub struct Signature {
    hash: XxHash3_64,
    pub(crate) tallies: Vec<Tally>,
    /// What the tasks add to, for a cluster to keep.
    #[cfg(feature = "ops")]
    pub(crate) scratches: Vec<crate::io::scratch::Scratch>,
}

impl Signature {
    pub(crate) fn new() -> Self {
        Self {
            hash: XxHash3_64::new(),
            tallies: Vec::new(),
            #[cfg(feature = "ops")]
            scratches: Vec::new(),
        }
    }

    /// Adds something that the pairs depend on.
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) {
        self.hash.write(&(bytes.as_ref().len() as u64).to_le_bytes());
        self.hash.write(bytes.as_ref());
    }

    /// Adds a file, or each file below a folder, by what any write changes: size, inode and times.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if crate::io::store::is_remote(path) {
            return Err(Self::refuse(crate::io::store::url(path)?));
        }
        let failed = |cause| Error::io("open", path, cause);
        let file = fs::metadata(path).map_err(failed)?;
        self.add(path.as_os_str().as_encoded_bytes());
        if file.is_dir() {
            let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut entries: Vec<_> = entries.map_err(failed)?;
            entries.sort_unstable();
            return entries.iter().try_for_each(|entry| self.add_file(entry));
        }
        if !file.is_file() {
            return Err(Self::refuse(&path.display().to_string()));
        }
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::cast_unsigned);
        [file.len(), file.ino()].into_iter().chain(times).for_each(|number| self.add(number.to_le_bytes()));
        Ok(())
    }

    /// Has the checkpoint keep `tally`, and set it again when the job resumes. On a cluster, the submitter's gets the
    /// sum of the tasks'.
    pub fn keep(&mut self, tally: &Tally) {
        self.tallies.push(tally.clone());
    }

    /// Keeps what `other` does as well.
    #[cfg(feature = "yarn")]
    pub(crate) fn keep_all(&mut self, other: &Self) {
        self.tallies.extend_from_slice(&other.tallies);
        for scratch in &other.scratches {
            if !self.scratches.iter().any(|own| own.is_same(scratch)) {
                self.scratches.push(scratch.clone());
            }
        }
    }

    /// The error for `what`, of which nobody can tell whether it has changed.
    pub(crate) fn refuse(what: &str) -> Error {
        Error::usage(format!("a checkpoint cannot tell whether {what} has changed; save it to a file first"))
    }

    pub(crate) fn finish(&self) -> u64 {
        self.hash.finish()
    }
}
