//! Writes one gzip member on several threads.
//!
//! The bytes are cut into pieces of a fixed size, so the result does not depend on the threads. Each piece is deflated
//! with the end of the one before as its history, and ends at a whole byte, so that the pieces join into one stream.

use std::io::{self, Write};

use flate2::{Compress, FlushCompress};

use super::Finish;
use crate::memory::KIB;

const PIECE: usize = 512 * KIB;
const HISTORY: usize = 32 * KIB;
/// Deflate adds far less than this to bytes that it cannot shrink.
const PACKED: usize = PIECE + PIECE / 8;
/// For each thread: a piece, plain and packed, and deflate's tables.
pub(super) const MEMORY: usize = PIECE + PACKED + 448 * KIB;

/// Deflate, with no name, no time and no system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

pub(super) struct Gzip<'a> {
    out: Box<dyn Finish + 'a>,
    /// `history` bytes that have been written, then up to a piece for each thread.
    plain: Vec<u8>,
    history: usize,
    packed: Vec<Vec<u8>>,
    checksum: flate2::Crc,
}

impl<'a> Gzip<'a> {
    pub(super) fn new(mut out: Box<dyn Finish + 'a>, threads: usize) -> io::Result<Self> {
        out.write_all(&HEADER)?;
        let (plain, packed) = (Vec::with_capacity(HISTORY + threads * PIECE), vec![Vec::new(); threads]);
        Ok(Self { out, plain, history: 0, packed, checksum: flate2::Crc::new() })
    }

    fn room(&self) -> usize {
        self.history + self.packed.len() * PIECE - self.plain.len()
    }

    fn write_pieces(&mut self) -> io::Result<()> {
        let (plain, starts) = (&self.plain, (self.history..self.plain.len()).step_by(PIECE));
        let count = starts.len();
        std::thread::scope(|scope| {
            let mut pieces = starts.zip(&mut self.packed).map(|(start, packed)| move || deflate(plain, start, packed));
            let own = pieces.next();
            let others: Vec<_> = pieces.map(|piece| std::thread::Builder::new().spawn_scoped(scope, piece)).collect();
            own.map_or(Ok(()), |mut piece| piece())?;
            others
                .into_iter()
                .try_for_each(|other| other?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        self.packed[..count].iter().try_for_each(|packed| self.out.write_all(packed))?;
        self.checksum.update(&plain[self.history..]);
        self.history = plain.len().min(HISTORY);
        self.plain.drain(..self.plain.len() - self.history);
        Ok(())
    }
}

/// Replaces `packed` with the piece at `start`.
fn deflate(plain: &[u8], start: usize, packed: &mut Vec<u8>) -> io::Result<()> {
    let (mut deflater, piece) =
        (Compress::new(Default::default(), false), &plain[start..plain.len().min(start + PIECE)]);
    deflater.set_dictionary(&plain[start.saturating_sub(HISTORY)..start])?;
    packed.clear();
    packed.reserve_exact(PACKED);
    deflater.compress_vec(piece, packed, FlushCompress::Sync)?;
    let is_whole = deflater.total_in() >= piece.len() as u64 && packed.len() < packed.capacity();
    if is_whole { Ok(()) } else { Err(io::Error::other("a piece grew when it was compressed")) }
}

impl Write for Gzip<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.room() == 0 {
            self.write_pieces()?;
        }
        self.plain.write(&bytes[..bytes.len().min(self.room())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Gzip<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_pieces()?;
        let trailer = [self.checksum.sum(), self.checksum.amount()].map(u32::to_le_bytes);
        self.out.write_all(&[&EMPTY_LAST_BLOCK, trailer.as_flattened()].concat())?;
        self.out.finish()
    }
}
