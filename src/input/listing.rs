//! The files that a path stands for.

use std::path::PathBuf;

use super::source::Listed;
use crate::error::{Error, Result};
use crate::store::{self, Kind, Status};

/// The files that [`Files`](super::Files) would read for `path`.
pub fn list_files(path: impl Into<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    list(path.into(), None, &mut |listed| files.push(listed.path)).map(|()| files)
}

/// Calls `found` with each file that `path` stands for. Its status may be `known` from its folder.
pub(super) fn list(path: PathBuf, known: Option<Status>, found: &mut impl FnMut(Listed)) -> Result<()> {
    if path.as_os_str() == "-" || store::is_table(&path) {
        found(Listed { path, file: None });
        return Ok(());
    }
    let failed = |cause| Error::io("open", &path, cause);
    let status = known.map_or_else(|| store::status(&path), Ok).map_err(failed)?;
    if status.kind != Kind::Folder {
        if !store::is_remote(&path) {
            rustix::fs::access(&path, rustix::fs::Access::READ_OK).map_err(|cause| failed(cause.into()))?;
        }
        found(Listed { path, file: (status.kind == Kind::File).then_some((status.len, status.inode)) });
        return Ok(());
    }
    let mut entries = store::entries(&path).map_err(failed)?;
    entries.retain(|(name, _)| !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]));
    entries.into_iter().try_for_each(|(name, status)| list(path.join(name), status, found))
}
