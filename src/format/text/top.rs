//! The lines that stay on top of a result: leading comments, and the header.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::base::error::{Error, Result};
use crate::base::memory::MIB;
use crate::base::sync::Locked;

/// Later files may add this much. What the first file has is bounded by the longest record.
const MOST_ADDED: usize = MIB;

#[derive(Default)]
pub(crate) struct Top(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    comments: Vec<u8>,
    header: Vec<u8>,
    added: usize,
}

impl Top {
    /// Takes in one more file's lines. The first header stands. Comments that are new are kept too, before
    /// the last comment if that is the same in both, as the column line of a VCF file is.
    pub(crate) fn add(&self, comments: &[u8], header: &[u8], line_end: &[u8]) -> Result<()> {
        let top = &mut *self.0.locked();
        let end = line_end[line_end.len() - 1];
        let ended =
            |lines: &[u8]| [lines, if lines.last().is_none_or(|&last| last == end) { &[] } else { line_end }].concat();
        if top.header.is_empty() {
            top.header = ended(header);
        }
        let comments = ended(comments);
        if top.comments.is_empty() {
            top.comments = comments;
        } else if top.comments != comments {
            let [old, new] =
                [&top.comments, &comments].map(|text| text.split_inclusive(|&byte| byte == end).collect::<Vec<_>>());
            let known: HashSet<_> = old.iter().collect();
            let added = new.iter().filter(|line| !known.contains(line)).copied().collect::<Vec<_>>().concat();
            let at = top.comments.len() - old.last().filter(|_| old.last() == new.last()).map_or(0, |last| last.len());
            top.added += added.len();
            top.comments.splice(at..at, added);
        }
        if top.added > MOST_ADDED {
            return Err(Error::data("the leading comments of the files differ by more than 1 MiB, which is the limit"));
        }
        Ok(())
    }

    /// Fails if a file's `header` is not the one on top, so that dropping it would lose something.
    #[cfg(feature = "ops")]
    pub(crate) fn check_header(&self, header: &[u8]) -> Result<()> {
        let bare = |line: &[u8]| super::column::loosely(&line[crate::io::input::mark_len(line)..]).replace('\0', "");
        let first = bare(&self.0.locked().header);
        if header.is_empty() || bare(header) == first {
            return Ok(());
        }
        Err(Error::data(format!("its header is not that of the first input, '{first}'")))
    }

    #[cfg(feature = "ops")]
    pub(super) fn header(&self) -> Vec<u8> {
        self.0.locked().header.clone()
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let top = self.0.locked();
        [&top.comments[..], &top.header].concat()
    }
}
