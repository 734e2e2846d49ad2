//! The files that Hadoop's input paths stand for: comma lists, globs, folders and hidden names.

use std::io;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use crate::io::input::listing::{Subfolders, is_visible, walk};
use crate::io::store::{self, Kind, Status};
use crate::{Error, Result};

/// Splits `text` at the commas that are outside braces.
pub(crate) fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |c| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        c == ',' && depth == 0
    })
}

/// The paths that match one of Hadoop's patterns, with `*`, `?`, `[a-z]`, `[^a]`, `{a,b}` and `\`.
pub fn glob(pattern: &Path) -> Result<Vec<PathBuf>> {
    if crate::base::web::is_url(pattern) {
        return Ok(vec![pattern.into()]);
    } else if let Some(choices) = pattern.to_str().and_then(choices) {
        let found: Vec<_> = choices.iter().map(|choice| glob(choice.as_ref())).collect::<Result<_>>()?;
        let mut found = found.concat();
        found.sort();
        found.dedup();
        return Ok(found);
    }
    let (root, pattern) = store::split_root(pattern);
    let mut found = vec![root.to_owned()];
    for part in pattern.components() {
        let wild = part.as_os_str().to_str().filter(|text| text.contains(['*', '?', '[', '\\']));
        let (Component::Normal(_), Some(wild)) = (part, wild) else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let matcher = GlobBuilder::new(wild).backslash_escape(true).build();
        let matcher = matcher.map_err(|why| Error::usage(why.to_string()))?.compile_matcher();
        let mut deeper = Vec::new();
        for folder in &found {
            if kind_of(folder)? != Some(Kind::Folder) {
                continue;
            }
            let matches = |path: &PathBuf| path.file_name().is_some_and(|name| matcher.is_match(name));
            deeper.extend(entries(folder)?.into_iter().filter(matches));
        }
        found = deeper;
    }
    found.into_iter().filter_map(|path| kind_of(&path).map(|kind| kind.map(|_| path)).transpose()).collect()
}

/// What is at `path`, if anything. A file system that does not answer is an error, and not an empty one.
fn kind_of(path: &Path) -> Result<Option<Kind>> {
    match store::status(if path.as_os_str().is_empty() { ".".as_ref() } else { path }) {
        Err(cause) if store::is_remote(path) && cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("open", path, cause))
        }
        status => Ok(status.ok().map(|status| status.kind)),
    }
}

/// The patterns that the first pair of braces stands for. A choice can hold a `/`, so they go first.
fn choices(pattern: &str) -> Option<Vec<String>> {
    let (mut depth, mut open, mut escaped) = (0, 0, false);
    for (at, c) in pattern.char_indices() {
        match c {
            _ if escaped => {}
            '{' if depth == 0 => (depth, open) = (1, at),
            '{' => depth += 1,
            '}' if depth == 1 => {
                let whole = |choice| [&pattern[..open], choice, &pattern[at + 1..]].concat();
                return Some(split_at_commas(&pattern[open + 1..at]).map(whole).collect());
            }
            '}' if depth > 1 => depth -= 1,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    None
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = store::entries(folder).map_err(|cause| Error::io("list", folder, cause))?;
    Ok(entries.into_iter().map(|(name, _)| folder.join(name)).collect())
}

/// The files of `pattern`, which has to match something.
pub(super) fn list(pattern: &Path, subfolders: Subfolders) -> Result<Vec<(PathBuf, Status)>> {
    let mut files = Vec::new();
    let mut matches = glob(pattern)?;
    let hint = if matches.is_empty() { "" } else { "; names that start with _ or . are invisible" };
    matches.retain(|path| path.file_name().is_none_or(is_visible));
    if matches.is_empty() {
        return Err(Error::usage(format!("the input {} does not exist or matches nothing{hint}", pattern.display())));
    }
    matches.into_iter().try_for_each(|path| walk(path, subfolders, &mut files))?;
    let examine = |(path, status): (PathBuf, Option<Status>)| match status.map_or_else(|| store::status(&path), Ok) {
        Ok(status) if status.kind == Kind::File => Ok((path, status)),
        Ok(_) => Err(Error::usage(format!("the input {} is no regular file", path.display()))),
        Err(cause) => Err(Error::io("open", &path, cause)),
    };
    files.into_iter().map(examine).collect()
}
