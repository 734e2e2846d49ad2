//! Compresses a file in pieces of a fixed size, so that several threads can, and the bytes do not depend on them.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Codec, Compression, Finish, WriteAt};
use crate::base::pipeline::Pipeline;

/// Some bytes of a file, and what they compress to.
#[derive(Default)]
pub(crate) struct Piece {
    /// `history` bytes that came before the piece, then its own.
    bytes: Vec<u8>,
    history: usize,
    pub(super) is_last: bool,
    pub(super) packed: Vec<u8>,
    /// What the format's [`Framing`] has to know, such as a checksum.
    #[cfg_attr(not(feature = "compression"), expect(dead_code))]
    pub(super) summary: u64,
}

impl Piece {
    pub(super) fn plain(&self) -> &[u8] {
        &self.bytes[self.history..]
    }

    /// Its history, its own bytes, and the buffer to compress them into.
    pub(super) fn parts(&mut self) -> (&[u8], &[u8], &mut Vec<u8>) {
        (&self.bytes[..self.history], &self.bytes[self.history..], &mut self.packed)
    }
}

/// Fills in the rest of a piece. Only an empty file has an empty one.
pub(crate) type Compress = Box<dyn FnMut(&mut Piece) -> io::Result<()> + Send>;

/// What a format writes around its pieces.
pub(crate) trait Framing: Send {
    fn header(&mut self) -> Vec<u8>;

    /// Takes note of the next piece, and may change what is written for it.
    fn add(&mut self, _piece: &mut Piece) {}

    fn trailer(&mut self) -> Vec<u8>;
}

/// Pieces that only stand between a header and a trailer.
pub(super) struct Between(pub(super) Vec<u8>, pub(super) &'static [u8]);

impl Framing for Between {
    fn header(&mut self) -> Vec<u8> {
        self.0.clone()
    }

    fn trailer(&mut self) -> Vec<u8> {
        self.1.into()
    }
}

/// How many pieces the encoders of an output may have on helper threads, beside the one that each is filling.
#[derive(Clone, Default)]
pub(crate) struct Spares {
    left: Arc<AtomicUsize>,
    threads: usize,
}

impl Spares {
    pub(crate) fn new(pieces: usize, threads: usize) -> Self {
        Self { left: Arc::new(pieces.into()), threads }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Takes one, and tells whether there was any.
    pub(crate) fn take(&self) -> bool {
        self.left.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    pub(crate) fn give_back(&self, pieces: usize) {
        self.left.fetch_add(pieces, Relaxed);
    }
}

/// A piece's buffers and compressor, which are used again and again.
struct Slot {
    piece: Piece,
    compress: Compress,
    /// Where the packed bytes of its last piece are still to be written, by the thread that next uses it.
    unwritten: Option<(Arc<dyn WriteAt>, u64)>,
}

/// Where the pieces go.
struct Destination<W> {
    out: W,
    by_offset: Option<Arc<dyn WriteAt>>,
    len: u64,
    framing: Box<dyn Framing>,
}

pub(crate) struct Encoder<W> {
    to: Destination<W>,
    codec: &'static dyn Codec,
    filling: Slot,
    pipeline: Pipeline<io::Result<Slot>>,
    spares: Spares,
    borrowed: usize,
}

impl Compression {
    /// The memory of an encoder, and of each spare piece.
    pub(crate) fn encoder_memory(self) -> usize {
        self.codec().map_or(0, |codec| 2 * codec.piece_size() + codec.compressor_memory())
    }

    /// `parts`, joined and compressed.
    #[cfg(feature = "streaming")]
    pub(crate) fn compress(self, parts: &[&[u8]]) -> io::Result<Vec<u8>> {
        let mut packed = Vec::new();
        let mut encoder = Encoder::start(self, "".as_ref(), &mut packed, None, Spares::default())?;
        parts.iter().try_for_each(|part| encoder.write_all(part))?;
        encoder.end()?;
        drop(encoder);
        Ok(packed)
    }
}

impl<'a> Encoder<Box<dyn Finish + 'a>> {
    /// Starts the file `name` in `out`.
    pub(crate) fn new(format: Compression, name: &Path, out: Box<dyn Finish + 'a>, spares: Spares) -> io::Result<Self> {
        let by_offset = out.by_offset();
        Self::start(format, name, out, by_offset, spares)
    }
}

impl<W: Write> Encoder<W> {
    fn start(
        format: Compression,
        name: &Path,
        out: W,
        by_offset: Option<Arc<dyn WriteAt>>,
        spares: Spares,
    ) -> io::Result<Self> {
        let codec = format.codec()?;
        let mut to = Destination { out, by_offset, len: 0, framing: codec.framing(name) };
        to.frame(Framing::header)?;
        let (filling, pipeline) = (Slot::new(codec)?, Pipeline::new(spares.threads(), 0));
        Ok(Self { to, codec, filling, pipeline, spares, borrowed: 0 })
    }

    /// Has the full piece compressed, and starts the next.
    fn next_piece(&mut self) -> io::Result<()> {
        let plain = self.filling.piece.plain();
        let history = plain[plain.len() - self.codec.history()..].to_vec();
        let free = if self.spares.take() {
            self.borrowed += 1;
            Some(Slot::new(self.codec)?)
        } else {
            self.take_oldest()?
        };
        if let Some(free) = free {
            let full = std::mem::replace(&mut self.filling, free);
            self.pipeline.push(move |done| _ = done.send(full.compressed(), 0));
        } else {
            self.filling.compress()?;
            self.to.place(&mut self.filling)?;
        }
        let piece = &mut self.filling.piece;
        piece.bytes.clear();
        piece.bytes.reserve_exact(history.len() + self.codec.piece_size());
        piece.bytes.extend_from_slice(&history);
        piece.history = history.len();
        Ok(())
    }

    /// Waits for the first piece that is under way, if there is one, and gives it its place.
    fn take_oldest(&mut self) -> io::Result<Option<Slot>> {
        let Some(mut slot) = self.pipeline.pop().transpose()? else { return Ok(None) };
        self.to.place(&mut slot).map(|()| Some(slot))
    }

    fn end(&mut self) -> io::Result<()> {
        self.filling.piece.is_last = true;
        self.filling.compress()?;
        while let Some(mut slot) = self.take_oldest()? {
            slot.flush()?;
        }
        self.spares.give_back(std::mem::take(&mut self.borrowed));
        self.to.place(&mut self.filling)?;
        self.filling.flush()?;
        self.to.frame(Framing::trailer)
    }
}

impl<W: Write> Destination<W> {
    /// Writes the header or the trailer.
    fn frame(&mut self, part: fn(&mut (dyn Framing + 'static)) -> Vec<u8>) -> io::Result<()> {
        let (bytes, offset) = (part(&mut *self.framing), self.len);
        self.len += bytes.len() as u64;
        self.by_offset.as_ref().map_or_else(|| self.out.write_all(&bytes), |file| file.write_at(&bytes, offset))
    }

    /// Makes the piece in `slot` the next. It is written at once only if it cannot be written later.
    fn place(&mut self, slot: &mut Slot) -> io::Result<()> {
        self.framing.add(&mut slot.piece);
        slot.unwritten = self.by_offset.clone().map(|file| (file, self.len));
        self.len += slot.piece.packed.len() as u64;
        if slot.unwritten.is_some() { Ok(()) } else { self.out.write_all(&slot.piece.packed) }
    }
}

impl Slot {
    fn new(codec: &dyn Codec) -> io::Result<Self> {
        Ok(Self { piece: Piece::default(), compress: codec.compressor()?, unwritten: None })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unwritten.take().map_or(Ok(()), |(file, offset)| file.write_at(&self.piece.packed, offset))
    }

    fn compress(&mut self) -> io::Result<()> {
        self.flush()?;
        self.piece.packed.clear();
        (self.compress)(&mut self.piece)
    }

    fn compressed(mut self) -> io::Result<Self> {
        self.compress().map(|()| self)
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.piece.plain().len() == self.codec.piece_size() && !bytes.is_empty() {
            self.next_piece()?;
        }
        let room = self.codec.piece_size() - self.filling.piece.plain().len();
        self.filling.piece.bytes.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Encoder<Box<dyn Finish + '_>> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.end()?;
        self.to.out.finish()
    }
}
