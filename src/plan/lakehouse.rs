//! Refuses the folders of Delta Lake, Iceberg and Hudi. Their logs say which files and rows are still part of a table, so
//! reading every file would bring deleted rows back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::web;
use crate::io::store;
use crate::{Error, Format, Result};

/// Fails if a Parquet file among `files`, which `paths` stand for, lies in such a table. One file can be read by its name.
pub(super) fn refuse(paths: &[PathBuf], files: &[PathBuf]) -> Result<()> {
    if files.len() == 1 && paths == files {
        return Ok(());
    }
    // A link or a relative path can hide the folders above.
    let whole = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let (given, mut seen) = (paths.iter().map(|path| whole(path)).collect::<HashSet<_>>(), HashSet::new());
    for file in files.iter().filter(|file| Format::of_path(file) == Some(Format::Parquet) && !web::is_url(file)) {
        for folder in whole(file).ancestors().skip(1).take_while(|folder| seen.insert(folder.to_path_buf())) {
            let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
            let is_partition = name.contains(&b'=');
            if let Some(kind) = (!is_partition).then(|| kind_of(folder)).flatten() {
                let folder = folder.display();
                return Err(Error::data(format!(
                    "{folder} is {kind} table, whose files can hold deleted rows; export it with an engine that reads its log"
                )));
            }
            // Above the folders that were given, only those that such a table has inside it are followed: partitions,
            // the two random letters of Delta Lake, and all that is in Iceberg's `data`.
            let is_inside = is_partition || name.len() == 2 || folder.iter().any(|part| part == "data");
            if !is_inside && !folder.ancestors().skip(1).any(|outer| given.contains(outer)) {
                break;
            }
        }
    }
    Ok(())
}

fn kind_of(folder: &Path) -> Option<&'static str> {
    let has = |name: &str| store::status(&folder.join(name)).is_ok();
    let has_snapshots = || {
        let entries = store::entries(&folder.join("metadata")).unwrap_or_default();
        entries.iter().any(|(name, _)| name.to_string_lossy().contains(".metadata.json"))
    };
    (has("_delta_log").then_some("a Delta Lake"))
        .or_else(|| has_snapshots().then_some("an Iceberg"))
        .or_else(|| has(".hoodie").then_some("a Hudi"))
}
