//! Blocks on disk.
//!
//! A frame is three little-endian words (the stored length, the block's length, a CRC-32 of those two and
//! of the stored bytes), then the block: lz4, or as it is when the two lengths are equal.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

use super::spill_files::{PAGE, SpillFile, SpillFiles, Tail};
use crate::base::error::{Error, Result};
use crate::base::memory::KIB;
use crate::base::memory::cache::{self, Hint};

const FRAME_HEADER: usize = 12;
/// A longer block holds one long record. It is written as it is, with no second copy in memory.
pub(super) const MAX_BLOCK: usize = 63 * KIB;
const WRITE_SIZE: usize = 256 * KIB;
/// The space of a run that is being read is given back in pieces of this size, which are worth a system call.
const RELEASE_STEP: u64 = 1 << 20;

pub(super) struct SpillWriter {
    files: Arc<SpillFiles>,
    tail: Tail,
    extent: Extent,
    /// Frames that are not yet written are `pending[..used]`.
    pending: Vec<u8>,
    used: usize,
    table: CompressTable,
    /// Blocks to store as they are before lz4 gets another try, and how many that will be if it fails.
    skip: u32,
    backoff: u32,
}

impl SpillWriter {
    pub(super) fn new(files: &Arc<SpillFiles>) -> Result<Self> {
        let tail = files.take()?;
        Ok(Self {
            files: files.clone(),
            extent: Extent::new(tail.file.clone(), tail.offset, 0),
            tail,
            pending: vec![0; WRITE_SIZE + FRAME_HEADER + get_maximum_output_size(MAX_BLOCK)],
            used: 0,
            table: CompressTable::small(),
            skip: 0,
            backoff: 1,
        })
    }

    /// Where the next frame will start.
    pub(super) fn position(&self) -> u64 {
        self.extent.len + self.used as u64
    }

    /// Writes the block that `parts` make up.
    pub(super) fn write_block(&mut self, parts: &[&[u8]]) -> Result<()> {
        let block = match parts {
            [block] if block.len() <= MAX_BLOCK => *block,
            _ => {
                self.flush()?;
                let header = frame_header(parts, parts.iter().map(|part| part.len()).sum());
                [&header[..]].iter().chain(parts).try_for_each(|part| self.extent.append(part))?;
                return self.pace();
            }
        };
        let start = self.used + FRAME_HEADER;
        let stored = self.compress(block, start).unwrap_or_else(|| {
            self.pending[start..start + block.len()].copy_from_slice(block);
            block.len()
        });
        let header = frame_header(&[&self.pending[start..start + stored]], block.len());
        self.pending[self.used..start].copy_from_slice(&header);
        self.used = start + stored;
        if self.used >= WRITE_SIZE { self.flush() } else { Ok(()) }
    }

    /// Compresses `block` to `pending[start..]` if the disk is the limit, and that saves an eighth.
    fn compress(&mut self, block: &[u8], start: usize) -> Option<usize> {
        self.files.is_disk_bound().then_some(())?;
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        let len = compress_into_with_table(block, &mut self.pending[start..], &mut self.table).ok();
        let len = len.filter(|&len| len < block.len() - block.len() / 8);
        (self.skip, self.backoff) = if len.is_some() { (0, 1) } else { (self.backoff, (4 * self.backoff).min(64)) };
        len
    }

    fn flush(&mut self) -> Result<()> {
        self.extent.append(&self.pending[..std::mem::take(&mut self.used)])?;
        self.pace()
    }

    /// A checkpoint will be synced, so its write-back starts early too.
    fn pace(&mut self) -> Result<()> {
        let (file, dropping) = (&self.extent.file, self.files.volume.outgrows_cache());
        if !dropping && file.number.is_none() {
            return Ok(());
        }
        let end = self.extent.start + self.extent.len;
        self.tail.behind.follow(&file.file, end, dropping).map_err(|cause| file.failed("write", cause))
    }

    pub(super) fn finish(mut self) -> Result<Extent> {
        self.flush()?;
        self.files.volume.written.fetch_add(self.extent.len, Relaxed);
        self.tail.offset = (self.extent.start + self.extent.len).next_multiple_of(PAGE);
        self.files.give_back(self.tail);
        Ok(self.extent)
    }
}

fn frame_header(stored: &[&[u8]], block_len: usize) -> [u8; FRAME_HEADER] {
    let lengths = [stored.iter().map(|part| part.len()).sum::<usize>() as u32, block_len as u32].map(u32::to_le_bytes);
    let mut checksum = crc32fast::Hasher::new();
    [lengths.as_flattened()].iter().chain(stored).for_each(|part| checksum.update(part));
    bytemuck::cast([lengths[0], lengths[1], checksum.finalize().to_le_bytes()])
}

/// Frames in a stretch of a spill file. Dropping it gives the disk space back.
pub(super) struct Extent {
    pub(super) file: Arc<SpillFile>,
    pub(super) start: u64,
    pub(super) len: u64,
    /// Where in the file the space that has been given back ends.
    released: AtomicU64,
}

/// A place in an extent, with the frame header there if the read before has fetched it.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) offset: u64,
    header: Option<[u8; FRAME_HEADER]>,
}

impl Position {
    pub(super) fn at(offset: u64) -> Self {
        Self { offset, header: None }
    }
}

impl Extent {
    pub(super) fn new(file: Arc<SpillFile>, start: u64, len: u64) -> Self {
        Self { file, start, len, released: start.into() }
    }

    /// Gives back most of the space before `offset`, so that what is written next can have its pages in the cache.
    pub(super) fn release_before(&self, offset: u64) {
        self.release_to((self.start + offset) / RELEASE_STEP * RELEASE_STEP);
    }

    fn release_to(&self, end: u64) {
        // A checkpoint's manifest may still name it.
        if self.file.number.is_none() {
            self.file.release(self.released.fetch_max(end, Relaxed)..end);
        }
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let began = Instant::now();
        self.file.file.write_all_at(bytes, self.start + self.len).map_err(|cause| self.file.failed("write", cause))?;
        self.file.volume.note_write(bytes.len(), began.elapsed());
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if self.file.volume.outgrows_cache() {
            self.fetch_ahead(offset, offset + out.len() as u64);
        }
        self.file.file.read_exact_at(out, self.start + offset).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged("it is cut off"),
            _ => self.file.failed("read", cause),
        })
    }

    /// A merge reads many places of one file in turn, which the kernel's own read-ahead cannot follow. So each
    /// step that a read enters fetches the next, and drops one that neighbouring ranges are done with too.
    fn fetch_ahead(&self, from: u64, to: u64) {
        let (file, step) = (&self.file.file, cache::fetch_step());
        let steps = |first: u64, end: u64| self.start + first * step..self.start + (end * step).min(self.len);
        let (was, now) = (from / step, to / step);
        if from == 0 {
            cache::hint(file, steps(0, 1), Hint::Scattered);
            cache::hint(file, steps(0, 2), Hint::Soon);
        }
        if now > was {
            cache::hint(file, steps(now + 1, now + 2), Hint::Soon);
            cache::hint(file, steps(was.saturating_sub(2), now - 1), Hint::Done);
        }
    }

    fn damaged(&self, why: &str) -> Error {
        Error::data(self.file.failed("trust", io::Error::other(why)).for_command_line().to_string())
            .at(Default::default())
    }

    /// Reads the block at `position` into `out`, moves on, and gives the block's length.
    pub(super) fn read_block(&self, position: &mut Position, out: &mut [u8], scratch: &mut Vec<u8>) -> Result<usize> {
        let damaged = || self.damaged("its checksum is wrong");
        let mut header = position.header.unwrap_or_default();
        if position.header.is_none() {
            self.read(position.offset, &mut header)?;
        }
        let [stored, len, _] = bytemuck::cast::<_, [[u8; 4]; 3]>(header).map(|word| u32::from_le_bytes(word) as usize);
        let start = position.offset + FRAME_HEADER as u64;
        *position = Position::at(start + stored as u64);
        let out = out.get_mut(..len).filter(|_| stored <= len && position.offset <= self.len).ok_or_else(damaged)?;
        if len > MAX_BLOCK {
            self.read(start, out)?;
            return if frame_header(&[out], len) == header { Ok(len) } else { Err(damaged()) };
        }
        scratch.resize(MAX_BLOCK + FRAME_HEADER, 0);
        let with_next_header = (stored + FRAME_HEADER).min((self.len - start) as usize);
        self.read(start, &mut scratch[..with_next_header])?;
        let (bytes, next_header) = scratch[..with_next_header].split_at(stored);
        position.header = next_header.try_into().ok();
        if frame_header(&[bytes], len) != header {
            return Err(damaged());
        }
        if stored == len {
            out.copy_from_slice(bytes);
        } else if decompress_into(bytes, out).ok() != Some(len) {
            return Err(damaged());
        }
        Ok(len)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.release_to(self.start + self.len.next_multiple_of(PAGE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(extent: &Extent) -> Result<Vec<Vec<u8>>> {
        let (mut position, mut out, mut blocks) = (Position::default(), vec![0; 2 * MAX_BLOCK], Vec::new());
        while position.offset < extent.len {
            let len = extent.read_block(&mut position, &mut out, &mut Vec::new())?;
            blocks.push(out[..len].to_vec());
        }
        Ok(blocks)
    }

    #[test]
    fn any_flipped_bit_or_cut_is_detected() {
        let dir = tempfile::tempdir().unwrap();
        let files = Arc::new(SpillFiles::unnamed(vec![dir.path().into()], Arc::default()));
        assert!(!files.is_disk_bound());
        files.volume.note_write(1 << 20, std::time::Duration::from_secs(1));
        let mut writer = SpillWriter::new(&files).unwrap();
        let blocks = [b"abc".repeat(100), (0..40).collect(), vec![7; MAX_BLOCK + 1]];
        blocks.iter().for_each(|block| writer.write_block(&[block]).unwrap());
        let extent = writer.finish().unwrap();
        assert_eq!(read_all(&extent).unwrap(), blocks);
        assert!(extent.len < 200 + MAX_BLOCK as u64, "the first block is compressed");

        let file = &extent.file.file;
        for offset in (0..130).chain([extent.len - 1]) {
            let mut byte = [0];
            file.read_exact_at(&mut byte, offset).unwrap();
            for bit in 0..8 {
                file.write_all_at(&[byte[0] ^ 1 << bit], offset).unwrap();
                assert!(read_all(&extent).is_err(), "bit {bit} of byte {offset}");
            }
            file.write_all_at(&byte, offset).unwrap();
        }
        for len in [extent.len - 1].into_iter().chain((0..130).rev()) {
            file.set_len(len).unwrap();
            assert!(read_all(&extent).is_err(), "cut at {len}");
        }
    }
}
