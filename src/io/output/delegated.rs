//! An output that the tasks on a cluster write.

use std::path::{Path, PathBuf};

use super::{Settings, Target};

/// How tasks can share the writing of an output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    /// Each writes one part of a folder.
    Parts,
    /// Each writes the files of a range of keys.
    Keys,
    /// One has to write all of a folder, or of a file.
    Folder,
    File,
}

impl Settings<'_> {
    /// Its path, and how tasks can write it; unless it needs the process that has made it.
    pub(crate) fn sharing(&self) -> Option<(&Path, Sharing)> {
        let naming = &self.naming;
        match &self.target {
            _ if naming.skip_empty || naming.adopted.is_some() || naming.overwrite.is_some() => None,
            Target::Parts(path) if naming.part_size.is_none() => Some((path, Sharing::Parts)),
            Target::Parts(path) => Some((path, Sharing::Folder)),
            Target::ByKey(path) if naming.has_paths => Some((path, Sharing::Keys)),
            Target::File(path) => Some((path, Sharing::File)),
            _ => None,
        }
    }

    /// What a task writes of it at `place`. The names of parts start with `prefix` by default, and the task's is numbered `part`.
    pub(crate) fn share(mut self, place: PathBuf, prefix: &str, part: u64) -> Self {
        let extension = self.compression.map(|format| format!(".{}", format.extension())).unwrap_or_default();
        let sharing = self.sharing().map(|(_, sharing)| sharing);
        let prefix = self.naming.prefix.get_or_insert_with(|| prefix.into());
        let target = match sharing {
            Some(Sharing::Parts) => {
                Target::File(place.join(format!("{prefix}{part:05}{}{extension}", self.naming.suffix)))
            }
            Some(Sharing::Keys) => Target::ByKey(place),
            Some(Sharing::Folder) => Target::Parts(place),
            Some(Sharing::File) => Target::File(place.join(Sharing::FILE)),
            None => return self,
        };
        Self { target, ..self }
    }
}

impl Sharing {
    /// The name under which a task writes a single file.
    pub(crate) const FILE: &str = "file";
}
