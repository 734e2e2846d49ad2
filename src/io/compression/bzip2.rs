//! bzip2. Its blocks are independent, but follow each other at any bit, and are found only by their signature.

use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::path::Path;

use bzip2::{Decompress, Status};

use super::encoder::{Compress, Framing, Piece};
use super::parallel::Splitter;
use super::{Codec, Lookahead, Reader, damaged};
use crate::base::memory::{KIB, MIB};

/// The 48 bits before a block's checksum, and those before the stream's.
const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
/// The bits of a stream's header, and of a signature with its checksum.
const HEADER_BITS: usize = 32;
const MARK_BITS: usize = 80;

pub(super) struct Bzip2;

impl Codec for Bzip2 {
    fn decoder<'a>(&self, raw: Lookahead<'a>, _: usize) -> io::Result<Reader<'a>> {
        Ok(Box::new(Decoder { raw, stream: Some(Decompress::new(false)) }))
    }

    fn decoder_memory(&self, _: usize) -> usize {
        4 * MIB
    }

    fn splitter(&self, _: &[u8]) -> Option<Box<dyn Splitter>> {
        Some(Box::new(Blocks::default()))
    }

    /// The first step of bzip2 can make bytes a quarter longer, and they still have to fit one block of 900,000.
    fn piece_size(&self) -> usize {
        700 * KIB
    }

    fn compressor_memory(&self) -> usize {
        7 * MIB
    }

    fn compressor(&self) -> io::Result<Compress> {
        Ok(Box::new(|piece| {
            let (_, plain, packed) = piece.parts();
            let mut encoder = bzip2::write::BzEncoder::new(packed, bzip2::Compression::best());
            encoder.write_all(plain)?;
            encoder.finish().map(drop)
        }))
    }

    fn framing(&self, _: &Path) -> Box<dyn Framing> {
        Box::new(Stream::new(b'9'))
    }
}

struct Decoder<'a> {
    raw: Lookahead<'a>,
    /// `None` between streams.
    stream: Option<Decompress>,
}

impl Read for Decoder<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() && (self.stream.is_some() || self.raw.skip_zeros()?) {
            let (stream, input) = (self.stream.get_or_insert_with(|| Decompress::new(false)), self.raw.fill_buf()?);
            let before = (stream.total_in(), stream.total_out());
            let status = stream.decompress(input, out).map_err(|_| damaged("a block or its checksum is wrong"))?;
            let (read, written) = (stream.total_in() - before.0, stream.total_out() - before.1);
            self.raw.consume(read as usize);
            if status == Status::StreamEnd {
                self.stream = None;
            } else if read + written == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if written > 0 {
                return Ok(written as usize);
            }
        }
        Ok(0)
    }
}

/// The `count` bits of `bytes` from the bit `at` on, which are at most 56. Those past the end are zeros.
fn bits(bytes: &[u8], at: usize, count: usize) -> u64 {
    let rest = bytes.get(at / 8..).unwrap_or_default();
    let word = rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
    u64::from_be_bytes(word) << (at % 8) >> (64 - count)
}

/// Puts a stream together from blocks. As a framing, it joins streams of one block each, because Hadoop and some
/// libraries read only the first stream of a file.
struct Stream {
    bytes: Vec<u8>,
    /// The bits that do not yet make a byte are the lowest `pending` of `word`.
    word: u64,
    pending: usize,
    checksum: u32,
}

impl Stream {
    fn new(level: u8) -> Self {
        Self { bytes: vec![b'B', b'Z', b'h', level], word: 0, pending: 0, checksum: 0 }
    }

    fn put(&mut self, value: u64, count: usize) {
        (self.word, self.pending) = (self.word << count | value, self.pending + count);
        let whole = self.pending / 8;
        self.pending %= 8;
        self.bytes.extend_from_slice(&(self.word >> self.pending).to_be_bytes()[8 - whole..]);
    }

    /// Adds the block in those bits of `from`.
    fn add_block(&mut self, from: &[u8], block: Range<usize>) {
        self.checksum = checksum_with(self.checksum, from, block.start);
        for (at, count) in block.clone().step_by(56).map(|at| (at, (block.end - at).min(56))) {
            self.put(bits(from, at, count), count);
        }
    }
}

/// A stream's `checksum`, with that of the block which starts at the bit `at` of `bytes`.
fn checksum_with(checksum: u32, bytes: &[u8], at: usize) -> u32 {
    checksum.rotate_left(1) ^ bits(bytes, at + 48, 32) as u32
}

impl Framing for Stream {
    fn header(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    fn add(&mut self, piece: &mut Piece) {
        // Up to seven bits pad the stream's end.
        let mut ends = (0..8).map(|padding| 8 * piece.packed.len() - padding - MARK_BITS);
        if let Some(end) = ends.find(|&at| bits(&piece.packed, at, 48) == END).filter(|&end| end > HEADER_BITS) {
            self.add_block(&piece.packed, HEADER_BITS..end);
        }
        std::mem::swap(&mut piece.packed, &mut self.bytes);
        self.bytes.clear();
    }

    fn trailer(&mut self) -> Vec<u8> {
        self.put(END, 48);
        self.put(self.checksum.into(), 32);
        self.put(0, (8 - self.pending) % 8);
        std::mem::take(&mut self.bytes)
    }
}

/// The first bit from `from` on at which a signature starts. One can also occur by chance, which the checksum of the
/// block that it cuts in two then shows.
fn find_signature(bytes: &[u8], from: usize) -> Option<usize> {
    /// For each value, the shifts at which it is the second byte that a signature touches, and the same for the third.
    const SHIFTS: [[u8; 256]; 2] = {
        let (mut shifts, mut index) = ([[0; 256]; 2], 0);
        while index < 32 {
            let (signature, byte, shift) = ([BLOCK, END][index / 16], index / 8 % 2, index % 8);
            shifts[byte][(signature >> (32 - 8 * byte + shift)) as u8 as usize] |= 1 << shift;
            index += 1;
        }
        shifts
    };
    let is_signature = |at: &usize| *at >= from && matches!(bits(bytes, *at, 48), BLOCK | END);
    let windows = (from / 8..).zip(bytes.get(from / 8..)?.windows(7));
    windows
        .filter(|(_, window)| SHIFTS[0][usize::from(window[1])] & SHIFTS[1][usize::from(window[2])] != 0)
        .find_map(|(byte, _)| (8 * byte..8 * byte + 8).find(is_signature))
}

#[derive(Default)]
struct Blocks {
    /// The level of the current stream and its checksum so far; `None` between streams.
    stream: Option<(u8, u32)>,
    /// The bit of the next byte at which a signature starts.
    shift: usize,
}

impl Splitter for Blocks {
    fn next_piece(&mut self, raw: &mut Lookahead<'_>, max_len: usize) -> io::Result<Option<Vec<u8>>> {
        while self.stream.is_some() || raw.skip_zeros()? {
            let Some((level, checksum)) = self.stream else {
                let &[b'B', b'Z', b'h', level @ b'1'..=b'9'] = raw.need(4)? else { return Err(damaged("no header")) };
                (self.stream, self.shift) = (Some((level, 0)), 0);
                raw.consume(4);
                continue;
            };
            let (start, mark_len) = (self.shift, (self.shift + MARK_BITS).div_ceil(8));
            let mark = raw.need(mark_len)?;
            if (bits(mark, start, 48), bits(mark, start + 48, 32)) == (END, checksum.into()) {
                self.stream = None;
                raw.consume(mark_len);
                continue;
            }
            let mut from = start + MARK_BITS;
            let end = loop {
                if let Some(end) = find_signature(raw.buffered(), from) {
                    break end;
                }
                let seen = raw.buffered().len();
                if raw.has_ended() || seen > max_len {
                    return Err(damaged("a block does not end"));
                }
                from = from.max(8 * (seen - 7));
                raw.peek(seen + 128 * KIB)?;
            };
            if bits(raw.buffered(), start, 48) != BLOCK {
                return Err(damaged("a stream's checksum is wrong"));
            }
            let mut stream = Stream::new(level);
            stream.add_block(raw.buffered(), start..end);
            (self.stream, self.shift) = (Some((level, checksum_with(checksum, raw.buffered(), start))), end % 8);
            raw.consume(end / 8);
            return Ok(Some(stream.trailer()));
        }
        Ok(None)
    }
}
