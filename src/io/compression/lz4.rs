//! lz4, in its frame format and in Hadoop's.

use std::io::{self, Read};
use std::path::Path;

use lz4_flex::frame::FrameDecoder;
use twox_hash::XxHash32;

use super::encoder::{Between, Compress, Framing};
use super::hadoop::BlockCodec;
use super::lookahead::skippable_len;
use super::{Codec, Lookahead, Reader};
use crate::base::memory::{KIB, MIB};

pub(super) const IN_HADOOP: BlockCodec = BlockCodec {
    compress: |plain| Ok(lz4_flex::block::compress(plain)),
    decompress: |packed, plain| lz4_flex::block::decompress_into(packed, plain).ok(),
};

/// Independent blocks of up to 256 KiB, each with a checksum. One over the whole frame could not be shared out.
const DESCRIPTOR: [u8; 2] = [0x70, 0x50];
const STORED: u32 = 1 << 31;

pub(super) struct Lz4;

impl Codec for Lz4 {
    fn decoder<'a>(&self, raw: Lookahead<'a>, _: usize) -> io::Result<Reader<'a>> {
        Ok(Box::new(Frames { decoder: FrameDecoder::new(raw), in_frame: false }))
    }

    /// Two blocks of the frame format's largest size.
    fn decoder_memory(&self, _: usize) -> usize {
        8 * MIB
    }

    fn piece_size(&self) -> usize {
        512 * KIB
    }

    fn compressor_memory(&self) -> usize {
        320 * KIB
    }

    fn compressor(&self) -> io::Result<Compress> {
        let mut buffer = vec![0; lz4_flex::block::get_maximum_output_size(256 * KIB)];
        Ok(Box::new(move |piece| {
            let (_, plain, packed) = piece.parts();
            for block in plain.chunks(256 * KIB) {
                let len = lz4_flex::block::compress_into(block, &mut buffer).map_err(io::Error::other)?;
                let (flag, bytes) = if len < block.len() { (0, &buffer[..len]) } else { (STORED, block) };
                packed.extend((bytes.len() as u32 | flag).to_le_bytes());
                packed.extend_from_slice(bytes);
                packed.extend(XxHash32::oneshot(0, bytes).to_le_bytes());
            }
            Ok(())
        }))
    }

    fn framing(&self, _: &Path) -> Box<dyn Framing> {
        let checksum = (XxHash32::oneshot(0, &DESCRIPTOR) >> 8) as u8;
        Box::new(Between([&b"\x04\x22\x4d\x18"[..], &DESCRIPTOR, &[checksum]].concat(), &[0; 4]))
    }
}

/// The decoder reports an end after each frame, and knows neither padding nor skippable frames.
struct Frames<'a> {
    decoder: FrameDecoder<Lookahead<'a>>,
    in_frame: bool,
}

impl Read for Frames<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() && (self.in_frame || self.decoder.get_mut().skip_zeros()?) {
            let raw = self.decoder.get_mut();
            if !self.in_frame
                && let Some(len) = skippable_len(raw.peek(8)?)
            {
                raw.skip(len)?;
                continue;
            }
            let len = self.decoder.read(out)?;
            self.in_frame = len > 0;
            if self.in_frame {
                return Ok(len);
            }
        }
        Ok(0)
    }
}
