//! Which files of a folder are a dataset's own, and so may be deleted when it is overwritten.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::config::{FoundFile, FoundFiles};
use crate::io::compression::Compression;
use crate::io::input::listing::is_visible_to_spark;

/// The extensions of data files. Hadoop's parts have none.
const EXTENSIONS: [&str; 9] = ["", "csv", "tsv", "txt", "json", "jsonl", "ndjson", "parquet", "pq"];

fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// `path` without the extension of any compression.
pub(super) fn uncompressed(path: &Path) -> PathBuf {
    if Compression::of_path(path).is_some() { path.with_extension("") } else { path.into() }
}

fn extension_of(path: &Path) -> String {
    uncompressed(path).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Whether a file is one that millrace, Hadoop or Spark puts beside the data.
fn is_marker(path: &Path) -> bool {
    let name = name_of(path);
    ["_SUCCESS", "_metadata", "_common_metadata"].contains(&&*name)
        || (name.starts_with('.') && name.ends_with(".crc"))
        || ["_started_", "_committed_"].iter().any(|start| name.starts_with(start))
}

/// Whether a file is named as an engine names its output: `part-00000`, `data_0.csv`, or any table in folders such as `a=1`.
fn is_named_as_output(path: &Path) -> bool {
    let (name, folders) = (name_of(path), path.parent().unwrap_or(path));
    let number = ["part-r-", "part-m-", "part-", "data_"].iter().find_map(|start| name.strip_prefix(start));
    let is_in_partition =
        folders.iter().next().is_some() && folders.iter().all(|own| own.as_encoded_bytes().contains(&b'='));
    number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
        || (is_in_partition && !extension_of(path).is_empty())
}

/// All that lies under `root`, but for folders that are not hidden. A job reads the files that are, or lie in, one of `inputs`.
pub(crate) fn find_files(root: &Path, inputs: &[PathBuf]) -> io::Result<FoundFiles> {
    let inputs: HashSet<_> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let (root, mut files, mut folders) = (root.canonicalize()?, FoundFiles::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (metadata, path) = (entry.metadata()?, folder.join(entry.file_name()));
            let is_hidden = !is_visible_to_spark(&entry.file_name());
            if metadata.is_dir() && !is_hidden {
                folders.push(path);
            } else if !(metadata.is_file() && is_marker(&path)) {
                let is_input = root.join(&path).ancestors().any(|own| inputs.contains(own));
                files.insert(
                    path,
                    FoundFile { len: metadata.len(), is_plain: metadata.is_file() && !is_hidden, is_input },
                );
            }
        }
    }
    Ok(files)
}

/// One of `files` that is not known to be data of their dataset. `is_marked` tells whether their folder has a `_SUCCESS`.
///
/// A dataset has one format. Each of its files is named as an engine's output, or is read by the job. In a marked folder where no file has
/// such a name, the names are the values of partitions.
pub(super) fn stranger(files: &FoundFiles, is_marked: bool) -> Option<&Path> {
    let mut plain = files.iter().filter(|(_, file)| file.is_plain).map(|(path, _)| path);
    let part = plain.clone().find(|path| is_named_as_output(path));
    let extension = part.or(plain.next()).map(|path| extension_of(path)).filter(|own| EXTENSIONS.contains(&&**own));
    let is_data = |path: &Path, file: &FoundFile| {
        let is_known = file.is_input || is_named_as_output(path) || (is_marked && part.is_none());
        file.is_plain && is_known && Some(extension_of(path)) == extension
    };
    files.iter().find(|(path, file)| !is_data(path, file)).map(|(path, _)| &**path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_data_only_if_something_shows_that() {
        // A star marks a file that the job reads.
        for (names, is_marked, expected) in [
            ("part-00000 part-r-00001.gz", false, None),
            ("a=1/b=2/0.parquet a=2/b=2/data_0.parquet", false, None),
            ("NO.csv SE.csv.gz", true, None),
            ("*monday.csv *tuesday.csv", false, None),
            ("*monday.csv tuesday.csv", false, Some("tuesday.csv")),
            ("NO.csv SE.csv", false, Some("NO.csv")),
            ("*a.csv *notes.md", false, Some("notes.md")),
            ("a=1/0.csv notes.csv", true, Some("notes.csv")),
            ("a=1/0.csv a=1/README", true, Some("a=1/README")),
            ("part-1-thesis.docx", true, Some("part-1-thesis.docx")),
        ] {
            let file = |name: &str| {
                (
                    name.trim_start_matches('*').into(),
                    FoundFile { len: 1, is_plain: true, is_input: name.starts_with('*') },
                )
            };
            assert_eq!(stranger(&names.split(' ').map(file).collect(), is_marked), expected.map(Path::new), "{names}");
        }
    }
}
