//! Hadoop's framing for snappy and lz4: blocks, each of which is its plain length and then compressed chunks after
//! their lengths. It has no signature and no checksum.

use std::io::{self, BufRead, Read};

use super::encoder::Compress;
use super::{Codec, Lookahead, Reader, damaged};
use crate::base::memory::{KIB, MIB};

/// What we compress at once. Hadoop's buffers for a chunk have 256 KiB, compressed or not.
const CHUNK: usize = 128 * KIB;
/// The largest chunk that we read: four times Hadoop's default.
const MAX_CHUNK: usize = MIB;

#[derive(Clone, Copy)]
pub(super) struct BlockCodec {
    pub(super) compress: fn(&[u8]) -> io::Result<Vec<u8>>,
    /// Gives the length of what it has put into its second argument.
    pub(super) decompress: fn(&[u8], &mut [u8]) -> Option<usize>,
}

impl Codec for BlockCodec {
    fn decoder<'a>(&self, raw: Lookahead<'a>, _: usize) -> io::Result<Reader<'a>> {
        Ok(Box::new(Chunks { codec: *self, raw, left: 0, plain: io::Cursor::default() }))
    }

    fn decoder_memory(&self, _: usize) -> usize {
        2 * MAX_CHUNK
    }

    fn piece_size(&self) -> usize {
        3 * CHUNK
    }

    fn compressor_memory(&self) -> usize {
        2 * CHUNK
    }

    fn compressor(&self) -> io::Result<Compress> {
        let compress = self.compress;
        Ok(Box::new(move |piece| {
            let (_, plain, packed) = piece.parts();
            if plain.is_empty() {
                packed.extend([0; 4]);
            }
            for plain in plain.chunks(CHUNK) {
                let chunk = compress(plain)?;
                packed.extend([plain.len(), chunk.len()].into_iter().flat_map(|len| (len as u32).to_be_bytes()));
                packed.extend_from_slice(&chunk);
            }
            Ok(())
        }))
    }
}

struct Chunks<'a> {
    codec: BlockCodec,
    raw: Lookahead<'a>,
    /// The plain bytes of the block that are still to be decompressed.
    left: usize,
    plain: io::Cursor<Vec<u8>>,
}

impl Chunks<'_> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.raw.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes) as usize)
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let wrong = || damaged("a chunk is wrong, or above 1 MiB");
        let packed_len = Some(self.length()?).filter(|&len| len <= MAX_CHUNK).ok_or_else(wrong)?;
        self.plain.set_position(0);
        let plain = self.plain.get_mut();
        plain.resize(self.left.min(MAX_CHUNK), 0);
        let len = (self.codec.decompress)(self.raw.need(packed_len)?, plain).ok_or_else(wrong)?;
        plain.truncate(len);
        self.raw.consume(packed_len);
        self.left -= len;
        Ok(())
    }
}

impl Read for Chunks<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.plain.position() == self.plain.get_ref().len() as u64 {
            if self.left > 0 {
                self.next_chunk()?;
            } else if self.raw.fill_buf()?.is_empty() {
                break;
            } else {
                self.left = self.length()?;
            }
        }
        self.plain.read(out)
    }
}
