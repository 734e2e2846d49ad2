//! snappy, in its framing format and in Hadoop's.

use std::io::{self, Write};

use super::encoder::Compress;
use super::hadoop::BlockCodec;
use super::{Codec, Lookahead, Reader};
use crate::base::memory::KIB;

pub(super) const IN_HADOOP: BlockCodec = BlockCodec {
    compress: |plain| Ok(snap::raw::Encoder::new().compress_vec(plain)?),
    decompress: |packed, plain| snap::raw::Decoder::new().decompress(packed, plain).ok(),
};

pub(super) struct Snappy;

impl Codec for Snappy {
    fn decoder<'a>(&self, raw: Lookahead<'a>, _: usize) -> io::Result<Reader<'a>> {
        Ok(Box::new(snap::read::FrameDecoder::new(raw)))
    }

    fn decoder_memory(&self, _: usize) -> usize {
        320 * KIB
    }

    fn piece_size(&self) -> usize {
        512 * KIB
    }

    fn compressor_memory(&self) -> usize {
        256 * KIB
    }

    /// The format lets streams follow each other, so each piece is one.
    fn compressor(&self) -> io::Result<Compress> {
        Ok(Box::new(|piece| {
            let (_, plain, packed) = piece.parts();
            if plain.is_empty() {
                return packed.write_all(super::FORMATS[super::Compression::Snappy as usize].2);
            }
            let mut encoder = snap::write::FrameEncoder::new(packed);
            encoder.write_all(plain)?;
            encoder.flush()
        }))
    }
}
