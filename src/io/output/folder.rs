//! An output folder that appears whole or not at all.
//!
//! It is written under a hidden name beside its place, and renamed. The job holds a lock on it, so the
//! next job can tell a folder that a killed job left, and removes it.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::Naming;
use super::file::parent;
use super::overwrite::OldFolder;
use crate::base::config::Config;
use crate::base::error::{Error, Result};

pub(super) struct StagedFolder {
    path: PathBuf,
    staging: PathBuf,
    lock: File,
    /// What it replaces, if anything.
    old: Option<OldFolder>,
    is_renamed: bool,
    /// After `staging` has gone, these are empty.
    _made: MadeFolders,
}

/// The folders that were missing on the way to the staging folder, innermost first. Those that are still empty go again.
struct MadeFolders(Vec<PathBuf>);

impl Drop for MadeFolders {
    fn drop(&mut self) {
        self.0.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

impl StagedFolder {
    pub(super) fn create(path: &Path, naming: &Naming, config: &Config) -> Result<Self> {
        let (shown, exists) = (path, || super::staged::folder_exists(path));
        let overwrite = path.symlink_metadata().is_ok().then(|| naming.overwrite.ok_or_else(exists)).transpose()?;
        let resolved =
            overwrite.map(|_| path.canonicalize()).transpose().map_err(|cause| Error::io("replace", path, cause))?;
        let path = resolved.as_deref().unwrap_or(path);
        let name = path.file_name().ok_or_else(exists)?;
        let mut hidden = OsString::from(".");
        hidden.extend([name, ".millrace-staging".as_ref()]);
        let staging = parent(path).join(hidden);
        let missing = staging.ancestors().take_while(|folder| folder.symlink_metadata().is_err());
        let mut made = MadeFolders(missing.map(Path::to_owned).collect());
        let claimed = claim(&staging);
        // From here on the staging folder is either ours to remove or another job's.
        if claimed.as_ref().map_or_else(|cause| cause.kind() == io::ErrorKind::ResourceBusy, |_| true) {
            made.0.retain(|folder| *folder != staging);
        }
        let lock = claimed.map_err(|cause| Error::io("create", path, cause))?;
        let mut folder = Self { path: path.into(), staging, lock, old: None, is_renamed: false, _made: made };
        let old =
            overwrite.map(|overwrite| OldFolder::open(path, overwrite, config.overwritten.clone(), &folder.staging));
        folder.old = old.transpose().map_err(|cause| Error::io("replace", shown, cause))?;
        Ok(folder)
    }

    /// Creates a file in the folder, or in a new one inside it. Gives it with the path that it will have.
    pub(super) fn create_file(&self, name: &str) -> Result<(File, PathBuf)> {
        let shown = self.path.join(name);
        let folder = name.rsplit_once('/').map_or(Ok(()), |(folder, _)| fs::create_dir_all(self.staging.join(folder)));
        match folder.and_then(|()| File::create_new(self.staging.join(name))) {
            Ok(file) => Ok((file, shown)),
            Err(cause) => Err(Error::io("create", &shown, cause)),
        }
    }

    pub(super) fn remove_file(&self, name: &str) -> Result<()> {
        fs::remove_file(self.staging.join(name)).map_err(|cause| Error::io("remove", &self.path.join(name), cause))
    }

    /// Moves the entries of `source` into the folder, and tells whether there were any.
    pub(super) fn adopt(&self, source: &Path) -> Result<bool> {
        move_entries(source, &self.staging).map_err(|cause| Error::io("write", &self.path, cause))
    }

    /// `synced` tells whether each file was synced when it was closed.
    pub(super) fn commit(mut self, synced: bool) -> Result<()> {
        let commit = || {
            if !synced {
                #[cfg(target_os = "linux")]
                rustix::fs::syncfs(&self.lock)?;
                #[cfg(not(target_os = "linux"))]
                rustix::fs::sync();
            }
            File::create_new(self.staging.join("_SUCCESS"))?;
            self.lock.sync_all()?;
            if let Some(old) = &self.old {
                return old.replace(&self.staging);
            }
            match renameat_with(CWD, &self.staging, CWD, &self.path, RenameFlags::NOREPLACE) {
                // Some file systems lack the flag. A plain rename can replace an empty folder at most.
                Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOTSUP) => fs::rename(&self.staging, &self.path),
                result => Ok(result?),
            }
        };
        commit().map_err(|cause| Error::io("write", &self.path, cause))?;
        self.is_renamed = self.old.is_none();
        super::file::sync_name(&self.path);
        Ok(())
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        if !self.is_renamed {
            let _ = fs::remove_dir_all(&self.staging);
        }
    }
}

/// Moves what is in `from` into `to`, joining folders of one name and replacing no file. Tells whether there was
/// anything.
pub(crate) fn move_entries(from: &Path, to: &Path) -> io::Result<bool> {
    let mut any = false;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            fs::create_dir_all(&target)?;
            move_entries(&source, &target)?;
        } else if target.symlink_metadata().is_ok() {
            return Err(io::Error::other(format!("two files are named {}", entry.file_name().display())));
        } else if fs::rename(&source, &target).is_err() {
            // The two are on different file systems.
            fs::copy(&source, &target)?;
        }
        any = true;
    }
    Ok(any)
}

/// Makes `staging` an empty folder that this process has locked.
fn claim(staging: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};

    fs::create_dir_all(staging)?;
    // What is in it is about to be removed, so it must not be a link to somewhere else.
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let lock = File::from(rustix::fs::open(staging, flags, Mode::empty())?);
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another job is writing it"));
    }
    for entry in fs::read_dir(staging)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path())? } else { fs::remove_file(entry.path())? }
    }
    Ok(lock)
}

/// A file name for any bytes. Different bytes get different names, and none leaves its folder or is hidden.
pub(crate) fn safe_name(bytes: &[u8]) -> String {
    /// Leaves room for a hash and for extensions within the usual 255 bytes.
    const LONGEST: usize = 180;
    let mut name = String::new();
    for chunk in bytes[..bytes.len().min(LONGEST + 1)].utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_ascii_control() || matches!(c, '/' | '\\' | '%') || (name.is_empty() && matches!(c, '.' | '_')) {
                let _ = write!(name, "%{:02X}", c as u8);
            } else {
                name.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(name, "%{byte:02X}");
        }
    }
    if name.len() > LONGEST {
        name.truncate(name.floor_char_boundary(LONGEST));
        let _ = write!(name, "%%{:016x}", twox_hash::XxHash3_64::oneshot(bytes));
    }
    if name.is_empty() { "%".into() } else { name }
}
