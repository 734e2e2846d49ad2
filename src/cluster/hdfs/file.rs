//! Open files on HDFS, within a known amount of memory.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hdfs_native::file::{FileReader, FileWriter};

use super::client::{Pending, start};
use crate::base::error::Error;
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::io::compression::Finish;
use crate::io::store::ReadAt;

/// What is asked of a data node at once. Asked for a whole block, the client would buffer a hundred packets.
const CHUNK: usize = 512 * KIB;
/// How many chunks are on their way while one is read.
const AHEAD: usize = 2;
/// A SequenceFile's block is read in several places at once, so a few more are kept.
const KEPT: usize = AHEAD + 3;
/// A first read no longer than this is a look at the file's header, and gets no more than it asks for.
const GLANCE: usize = 8 * KIB;

pub(super) struct Reader {
    url: PathBuf,
    file: Arc<FileReader>,
    /// By their offsets, with the last used at the back.
    chunks: Mutex<VecDeque<(usize, Chunk)>>,
}

enum Chunk {
    Asked(Pending<Vec<u8>>),
    Here(Vec<u8>),
}

impl Reader {
    /// A chunk on its way is held as packets too.
    pub(super) const MEMORY: usize = (KEPT + AHEAD) * CHUNK;

    pub(super) fn new(url: &Path, file: FileReader) -> Self {
        Self { url: url.into(), file: Arc::new(file), chunks: Mutex::default() }
    }

    fn ask(&self, at: usize, len: usize) -> io::Result<Pending<Vec<u8>>> {
        let (file, mut bytes) = (self.file.clone(), vec![0; len.min(self.file.file_length() - at)]);
        start(async move { file.read_range_buf(&mut bytes, at).await.map(|()| bytes) })
    }

    fn read(&self, mut out: &mut [u8], at: usize) -> io::Result<usize> {
        let chunks = &mut *self.chunks.locked();
        if at == 0 && chunks.is_empty() && out.len() <= GLANCE {
            let head = self.ask(0, out.len())?.wait()?;
            return out.write(&head);
        }
        let first = at / CHUNK * CHUNK;
        // A look at one place gets no more than its chunk.
        let ahead = if chunks.iter().any(|(offset, _)| offset + CHUNK == first) { AHEAD } else { 0 };
        for start in (first..self.file.file_length()).step_by(CHUNK).take(1 + ahead) {
            let known = chunks.iter().position(|(offset, _)| *offset == start).and_then(|index| chunks.remove(index));
            let chunk = known.map_or_else(|| self.ask(start, CHUNK).map(|asked| (start, Chunk::Asked(asked))), Ok)?;
            chunks.push_back(chunk);
        }
        chunks.drain(..chunks.len().saturating_sub(KEPT));
        let (_, chunk) = chunks.iter_mut().find(|(offset, _)| *offset == first).ok_or(io::ErrorKind::UnexpectedEof)?;
        loop {
            match chunk {
                Chunk::Asked(pending) => *chunk = Chunk::Here(pending.wait()?),
                Chunk::Here(bytes) => return out.write(&bytes[at - first..]),
            }
        }
    }
}

impl ReadAt for Reader {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file.file_length() as u64)
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        if out.is_empty() || at >= self.len()? {
            return Ok(0);
        }
        // Worded here, so that a decompressor above does not take it for damaged data.
        self.read(out, at as usize).map_err(|cause| io::Error::other(Error::io("read", &self.url, cause)))
    }

    fn fetch(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.end > self.len()? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.ask(range.start as usize, (range.end - range.start) as usize)?.wait()
    }
}

/// `None` after a failure.
pub(super) struct Writer(pub(super) Option<FileWriter>);

impl Writer {
    /// The client queues a hundred packets of 64 KiB.
    pub(super) const MEMORY: usize = 8 * MIB;

    fn take(&mut self) -> io::Result<FileWriter> {
        self.0.take().ok_or_else(|| io::Error::other("an earlier write failed"))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut file, bytes) = (self.take()?, bytes[..bytes.len().min(CHUNK)].to_vec());
        let (file, len) = start(async move { file.write_bytes(bytes.into()).await.map(|len| (file, len)) })?.wait()?;
        self.0 = Some(file);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut file = self.take()?;
        start(async move { file.close().await })?.wait()
    }
}
