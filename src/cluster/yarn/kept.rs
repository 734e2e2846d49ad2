//! What the tasks of a job add to its scratches. Each leaves one file on HDFS, with a segment of each scratch.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::staging;
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::io::scratch::Scratch;
use crate::io::store::{self, ReadAt};
use crate::{Error, Result};

/// A short read fetches the whole page that it lies in, and so many of those are held.
const PAGE: u64 = 32 * KIB as u64;
const PAGES: usize = 64;
const OPEN_FILES: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct KeptFile {
    path: PathBuf,
    /// The bytes of each segment.
    lens: Vec<u64>,
}

impl KeptFile {
    /// Writes what this process has added to `scratches`, at `path`.
    pub(super) fn write(scratches: &[Scratch], path: PathBuf) -> Result<Self> {
        if scratches.iter().all(Scratch::has_empty_segment) {
            return Ok(Self::default());
        }
        let (mut file, failed) = (staging::create(&path)?, |cause| Error::io("write", &path, cause));
        let lens = scratches.iter().map(|own| own.copy_segment(&mut file, failed)).collect::<Result<_>>()?;
        file.finish().map_err(failed)?;
        Ok(Self { path, lens })
    }
}

/// Adds the segments in `files`, which are those of all the tasks in order, to `scratches`.
pub(super) fn publish(scratches: &[Scratch], files: &[KeptFile]) {
    let reader = Arc::new(Reader::default());
    for KeptFile { path, lens } in files {
        let (path, mut start) = (Arc::<Path>::from(&**path), 0);
        for (index, scratch) in scratches.iter().enumerate() {
            let (reader, path, len) = (reader.clone(), path.clone(), lens.get(index).copied().unwrap_or(0));
            let read = move |out: &mut [u8], offset| {
                reader.read(&path, out, start + offset).map_err(|cause| Error::io("read", &path, cause))
            };
            scratch.publish(len, Box::new(read));
            start += len;
        }
    }
}

type Page = (Arc<Path>, u64, Vec<u8>);

#[derive(Default)]
struct Reader {
    files: Mutex<HashMap<Arc<Path>, Arc<dyn ReadAt>>>,
    /// With the last used at the back.
    pages: Mutex<VecDeque<Page>>,
}

impl Reader {
    fn read(&self, path: &Arc<Path>, out: &mut [u8], at: u64) -> std::io::Result<()> {
        let start = at / PAGE * PAGE;
        if at + out.len() as u64 > start + PAGE {
            for (piece, at) in out.chunks_mut(MIB).zip((at..).step_by(MIB)) {
                piece.copy_from_slice(&self.open(path)?.fetch(at..at + piece.len() as u64)?);
            }
            return Ok(());
        }
        let page = match self.take_page(path, start) {
            Some(page) => page,
            None => self.open(path).and_then(|file| file.fetch(start..file.len()?.min(start + PAGE)))?,
        };
        let bytes = page.get((at - start) as usize..).and_then(|rest| rest.get(..out.len()));
        out.copy_from_slice(bytes.ok_or(std::io::ErrorKind::UnexpectedEof)?);
        let pages = &mut *self.pages.locked();
        pages.push_back((path.clone(), start, page));
        pages.drain(..pages.len().saturating_sub(PAGES));
        Ok(())
    }

    fn take_page(&self, path: &Arc<Path>, start: u64) -> Option<Vec<u8>> {
        let pages = &mut *self.pages.locked();
        let index = pages.iter().rposition(|page| Arc::ptr_eq(&page.0, path) && page.1 == start)?;
        pages.remove(index).map(|page| page.2)
    }

    fn open(&self, path: &Arc<Path>) -> std::io::Result<Arc<dyn ReadAt>> {
        let files = &mut *self.files.locked();
        if let Some(file) = files.get(path) {
            return Ok(file.clone());
        } else if files.len() == OPEN_FILES {
            files.clear();
        }
        Ok(files.entry(path.clone()).or_insert(store::open(path)?.into()).clone())
    }
}
