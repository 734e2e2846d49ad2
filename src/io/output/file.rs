//! An output file that appears whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::replace;
use super::writer::FileWriter;
use crate::base::error::{Error, Result};
use crate::shuffle::Runtime;

pub(super) struct StagedFile {
    /// As the user gave it.
    name: PathBuf,
    /// With symbolic links followed.
    path: PathBuf,
    file: File,
    stage: Stage,
    /// Whether a power cut could cost more than this file: an older one, or a checkpoint that goes when it is there.
    synced: bool,
}

enum Stage {
    /// A device, a FIFO or an open descriptor, which cannot be replaced.
    Direct,
    /// A file with no name, which not even SIGKILL can leave behind.
    #[cfg(target_os = "linux")]
    Unnamed,
    Named(TempPath),
}

impl StagedFile {
    pub(super) fn create(name: &Path, ends_checkpoint: bool) -> Result<Self> {
        Self::try_create(name, ends_checkpoint).map_err(|cause| Error::io("create", name, cause))
    }

    fn try_create(name: &Path, ends_checkpoint: bool) -> io::Result<Self> {
        let old = match fs::metadata(name) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            result => Some(result?),
        };
        let path = follow_links(name)?.filter(|_| old.as_ref().is_none_or(fs::Metadata::is_file));
        let Some(path) = path else {
            let file = OpenOptions::new().append(true).open(name)?;
            return Ok(Self { name: name.into(), path: name.into(), file, stage: Stage::Direct, synced: false });
        };
        if name.as_os_str().as_encoded_bytes().last().is_none_or(|&last| last == b'/') {
            return Err(rustix::io::Errno::NOENT.into());
        }
        old.iter().try_for_each(|_| replace::check(&path))?;
        // Nobody else may open it before it has the old file's rights.
        let (file, stage) = create_hidden(parent(&path), if old.is_some() { 0o600 } else { 0o666 })?;
        old.iter().try_for_each(|old| replace::inherit(&file, &path, old))?;
        Ok(Self { name: name.into(), path, file, stage, synced: old.is_some() || ends_checkpoint })
    }

    pub(super) fn writer(&self, runtime: &Arc<Runtime>) -> Result<FileWriter> {
        let file = self.file.try_clone().map_err(|cause| Error::io("write", &self.name, cause))?;
        Ok(match self.stage {
            Stage::Direct => FileWriter::appending(file, runtime),
            _ => FileWriter::new(file, self.synced, runtime),
        })
    }

    pub(super) fn commit(self) -> Result<()> {
        let temporary = match self.stage {
            Stage::Direct => Ok(None),
            #[cfg(target_os = "linux")]
            Stage::Unnamed => link(&self.file, &self.path),
            Stage::Named(temporary) => Ok(Some(temporary)),
        };
        let replace = |temporary: TempPath| {
            self.file.sync_data()?;
            Ok(temporary.persist(&self.path)?)
        };
        temporary
            .and_then(|temporary| temporary.map_or(Ok(()), replace))
            .map(|()| {
                if self.synced {
                    sync_name(&self.path)
                }
            })
            .map_err(|cause| Error::io("write", &self.name, cause))
    }
}

/// Fails if the local file `path` could not be written, for a command that has work to do before its last job starts.
#[cfg(feature = "ops")]
pub(crate) fn check_file(path: &Path) -> Result<()> {
    // Opening a FIFO would wait for its reader.
    let is_direct =
        crate::io::store::is_remote(path) || path.metadata().is_ok_and(|old| !old.is_file() && !old.is_dir());
    if is_direct { Ok(()) } else { StagedFile::create(path, false).map(drop) }
}

/// Makes the name `path` survive a power cut, where its folder can be synced. The output stands either way.
pub(super) fn sync_name(path: &Path) {
    let _ = File::open(parent(path)).and_then(|folder| folder.sync_all());
}

/// The folder that `path` is in.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where `path` leads, even if nothing is there. `None` if it names an open descriptor, as `/dev/stdout`
/// does: the file behind that is not ours to replace.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path.to_owned();
    loop {
        let folder = fs::canonicalize(parent(&path))?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(path)),
        }
    }
}

fn temporary_names() -> tempfile::Builder<'static, 'static> {
    let mut names = tempfile::Builder::new();
    names.prefix(".millrace-");
    names
}

fn create_hidden(folder: &Path, mode: u16) -> io::Result<(File, Stage)> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        // Giving it a name later goes through /proc.
        if let (Ok(file), true) =
            (rustix::fs::open(folder, flags, Mode::from(u32::from(mode))), Path::new("/proc/self/fd").exists())
        {
            return Ok((file.into(), Stage::Unnamed));
        }
    }
    let (file, path) =
        temporary_names().permissions(Permissions::from_mode(mode.into())).tempfile_in(folder)?.into_parts();
    Ok((file, Stage::Named(path)))
}

/// Names `file` as `path`; or, if that is taken, with a temporary name beside it.
#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<Option<TempPath>> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};

    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link_as = |path: &Path| Ok(linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
    match link_as(path) {
        Err::<(), io::Error>(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            // Syncing first leaves the temporary name only an instant to be seen in.
            file.sync_data()?;
            Ok(Some(temporary_names().make_in(parent(path), link_as)?.into_temp_path()))
        }
        result => result.map(|()| None),
    }
}
