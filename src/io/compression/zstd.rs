//! zstd. It is written as a series of frames, which can be read side by side again.

use std::io::{self, BufRead, Read};

use zstd::zstd_safe::{FrameHeader, FrameHeaderStatus, find_frame_compressed_size, get_frame_header};

use super::encoder::Compress;
use super::lookahead::{after_skippable, skippable_len};
use super::parallel::Splitter;
use super::{Codec, Lookahead, Reader, damaged};
use crate::base::memory::{KIB, MIB};

/// A frame's end is found only by reading up to it. Past this length the file is most likely one frame.
const LONGEST_FRAME: usize = 8 * MIB;

/// No level up to 19 has a larger window.
const USUAL_WINDOW: usize = 8 * MIB;

pub(super) struct Zstd;

fn first_header(head: &[u8]) -> Option<FrameHeader> {
    let Ok(FrameHeaderStatus::Complete(header)) = get_frame_header(after_skippable(head)) else { return None };
    Some(header)
}

impl Codec for Zstd {
    fn decoder<'a>(&self, raw: Lookahead<'a>, window: usize) -> io::Result<Reader<'a>> {
        let mut decoder = zstd::Decoder::with_buffer(raw)?;
        decoder.window_log_max(window.ilog2().min(31))?;
        Ok(Box::new(Decoder(decoder)))
    }

    fn decoder_memory(&self, window: usize) -> usize {
        window + MIB / 2
    }

    fn window(&self, head: &[u8]) -> usize {
        let first = first_header(head).map_or(USUAL_WINDOW, |header| header.windowSize.min(1 << 40) as usize);
        // A short first frame, such as a header line that was compressed by itself, says nothing of the later ones.
        let frames = after_skippable(head);
        if find_frame_compressed_size(frames).is_ok_and(|len| len < frames.len()) {
            first.max(USUAL_WINDOW)
        } else {
            first
        }
    }

    fn widest_window(&self, raw: &mut Lookahead<'_>) -> io::Result<usize> {
        let mut widest = 0;
        // No header of a frame has more than 18 bytes.
        while !raw.peek(18)?.is_empty() {
            if let Some(len) = skippable_len(raw.buffered()) {
                raw.skip(len)?;
                continue;
            }
            let frame = first_header(raw.buffered()).ok_or_else(|| damaged("a frame has no header"))?;
            widest = widest.max(frame.windowSize.min(1 << 40) as usize);
            raw.skip(frame.headerSize.into())?;
            let mut is_last = false;
            while !is_last {
                let bytes = raw.need(3)?;
                let block = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]);
                let is_run = block >> 1 & 3 == 1;
                raw.skip(3 + if is_run { 1 } else { u64::from(block >> 3) })?;
                is_last = block & 1 == 1;
            }
            raw.skip(4 * u64::from(frame.checksumFlag))?;
        }
        Ok(widest)
    }

    fn splitter(&self, head: &[u8]) -> Option<Box<dyn Splitter>> {
        let is_long = (8 * LONGEST_FRAME as u64..u64::MAX).contains(&first_header(head)?.frameContentSize);
        (!is_long).then(|| Box::new(Frames) as _)
    }

    /// The window of the default level.
    fn piece_size(&self) -> usize {
        2 * MIB
    }

    fn compressor_memory(&self) -> usize {
        3 * MIB / 2
    }

    fn compressor(&self) -> io::Result<Compress> {
        let mut compressor = zstd::bulk::Compressor::new(3)?;
        compressor.include_checksum(true)?;
        // Some programs take the size of the first frame for that of the file, and would stop there in silence.
        compressor.include_contentsize(false)?;
        Ok(Box::new(move |piece| {
            let (_, plain, packed) = piece.parts();
            packed.reserve(zstd::zstd_safe::compress_bound(plain.len()));
            compressor.compress_to_buffer(plain, packed).map(drop)
        }))
    }
}

/// zstd tells of too large a window only in the text of its error.
struct Decoder<'a>(zstd::Decoder<'static, Lookahead<'a>>);

impl Read for Decoder<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let classify = |error: io::Error| {
            if error.to_string().contains("too much memory") { io::ErrorKind::OutOfMemory.into() } else { error }
        };
        self.0.read(out).map_err(classify)
    }
}

struct Frames;

impl Splitter for Frames {
    fn next_piece(&mut self, raw: &mut Lookahead<'_>, max_len: usize) -> io::Result<Option<Vec<u8>>> {
        let (mut piece, mut wanted) = (Vec::new(), 0);
        while piece.len() < 256 * KIB && !raw.fill_buf()?.is_empty() {
            if let Ok(len) = find_frame_compressed_size(raw.buffered()) {
                piece.extend_from_slice(&raw.buffered()[..len]);
                raw.consume(len);
            } else if raw.has_ended() || wanted >= max_len.min(LONGEST_FRAME) {
                return Err(damaged("a frame does not end"));
            } else {
                wanted = raw.buffered().len() + 256 * KIB;
                raw.peek(wanted)?;
            }
        }
        Ok((!piece.is_empty()).then_some(piece))
    }
}
