//! The formats that wrap deflate: gzip, BGZF, zlib, and a file in a zip.
//!
//! All but BGZF are written as one stream. Each piece is deflated with the end of the one before as its history, and
//! ends at a whole byte, so that the pieces join.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::path::Path;

use flate2::FlushCompress;
use sirocco::Format;

use super::encoder::{Between, Compress, Framing, Piece};
use super::parallel::Splitter;
use super::{Codec, Compression, Lookahead, Reader, damaged};
use crate::base::memory::KIB;

/// Deflate, with no name, no time and no system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// A BGZF block is a gzip member whose header ends with the block's length, less one, in two more bytes.
const BGZF_HEADER: [u8; 16] = [0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 0xff, 6, 0, b'B', b'C', 2, 0];
/// The empty block that shows a BGZF file to be whole.
const BGZF_END: &[u8] = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";
/// As in htslib: a block of this many bytes fits 64 KiB even if they do not shrink.
const BGZF_BLOCK: usize = 0xff00;
/// The inflater's buffer grows to this size, at which it still stays in the cache.
const INFLATED: usize = 256 * KIB;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deflate {
    Gzip,
    Bgzf,
    Zlib,
    /// Its decoder reads the bare stream of one file, which the archive's directory has to locate.
    Zip,
}

impl Codec for Deflate {
    fn decoder<'a>(&self, raw: Lookahead<'a>, _: usize) -> io::Result<Reader<'a>> {
        let format = match self {
            Self::Gzip | Self::Bgzf => Format::Gzip,
            Self::Zlib => Format::Zlib,
            Self::Zip => Format::Deflate,
        };
        let (decoder, buffer) = (Box::new(sirocco::inflate::Decoder::new(format)), vec![0; 4 * KIB]);
        Ok(Box::new(Inflater { raw, decoder, buffer, unread: 0..0, next: Next::FirstMember, in_bgzf: false }))
    }

    fn decoder_memory(&self, _: usize) -> usize {
        2 * INFLATED
    }

    fn splitter(&self, _: &[u8]) -> Option<Box<dyn Splitter>> {
        (*self == Self::Bgzf).then(|| Box::new(BgzfBlocks { is_whole: false }) as _)
    }

    fn piece_size(&self) -> usize {
        if *self == Self::Bgzf { 8 * BGZF_BLOCK } else { 512 * KIB }
    }

    fn history(&self) -> usize {
        if *self == Self::Bgzf { 0 } else { 32 * KIB }
    }

    fn compressor_memory(&self) -> usize {
        512 * KIB
    }

    fn compressor(&self) -> io::Result<Compress> {
        Ok(match self {
            Self::Bgzf => Box::new(deflate_blocks),
            Self::Zlib => Box::new(|piece| deflate_piece(piece, |plain| zlib_rs::adler32::adler32(1, plain))),
            Self::Gzip | Self::Zip => Box::new(|piece| deflate_piece(piece, crc32fast::hash)),
        })
    }

    fn framing(&self, name: &Path) -> Box<dyn Framing> {
        match self {
            Self::Gzip => Box::new(Totals::default()),
            Self::Bgzf => Box::new(Between(Vec::new(), BGZF_END)),
            Self::Zlib => Box::new(Zlib { adler: 1 }),
            Self::Zip => Box::new(super::zip::Archive::named(name)),
        }
    }
}

/// Adds `plain` to `packed`. A new deflater for each piece keeps the bytes from depending on the piece before.
fn deflate(history: &[u8], plain: &[u8], packed: &mut Vec<u8>, flush: FlushCompress) -> io::Result<()> {
    let mut deflater = flate2::Compress::new(Default::default(), false);
    if !history.is_empty() {
        deflater.set_dictionary(history)?;
    }
    // Deflate adds far less than this to bytes that it cannot shrink.
    packed.reserve(plain.len() + plain.len() / 8 + 64);
    deflater.compress_vec(plain, packed, flush)?;
    let is_whole = deflater.total_in() >= plain.len() as u64 && packed.len() < packed.capacity();
    if is_whole { Ok(()) } else { Err(io::Error::other("a piece grew when it was compressed")) }
}

fn deflate_piece(piece: &mut Piece, checksum: fn(&[u8]) -> u32) -> io::Result<()> {
    piece.summary = checksum(piece.plain()).into();
    let flush = if piece.is_last { FlushCompress::Finish } else { FlushCompress::Sync };
    let (history, plain, packed) = piece.parts();
    deflate(history, plain, packed, flush)
}

fn deflate_blocks(piece: &mut Piece) -> io::Result<()> {
    let (_, plain, packed) = piece.parts();
    for block in plain.chunks(BGZF_BLOCK) {
        let start = packed.len();
        packed.extend(BGZF_HEADER.iter().chain(&[0; 2]));
        deflate(&[], block, packed, FlushCompress::Finish)?;
        packed.extend([crc32fast::hash(block), block.len() as u32].map(u32::to_le_bytes).as_flattened());
        let len = u16::try_from(packed.len() - start - 1).map_err(io::Error::other)?;
        packed[start + BGZF_HEADER.len()..][..2].copy_from_slice(&len.to_le_bytes());
    }
    Ok(())
}

/// The checksum and the lengths of the pieces so far. As a framing, it makes a gzip member of them.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) crc: crc32fast::Hasher,
    pub(super) plain: u64,
    pub(super) packed: u64,
}

impl Framing for Totals {
    fn header(&mut self) -> Vec<u8> {
        GZIP_HEADER.into()
    }

    fn add(&mut self, piece: &mut Piece) {
        let len = piece.plain().len() as u64;
        self.crc.combine(&crc32fast::Hasher::new_with_initial_len(piece.summary as u32, len));
        (self.plain, self.packed) = (self.plain + len, self.packed + piece.packed.len() as u64);
    }

    fn trailer(&mut self) -> Vec<u8> {
        [self.crc.clone().finalize(), self.plain as u32].map(u32::to_le_bytes).concat()
    }
}

struct Zlib {
    adler: u32,
}

impl Framing for Zlib {
    fn header(&mut self) -> Vec<u8> {
        vec![0x78, 0x9c]
    }

    fn add(&mut self, piece: &mut Piece) {
        self.adler = zlib_rs::adler32::adler32_combine(self.adler, piece.summary as u32, piece.plain().len() as u64);
    }

    fn trailer(&mut self) -> Vec<u8> {
        self.adler.to_be_bytes().into()
    }
}

struct Inflater<'a> {
    raw: Lookahead<'a>,
    decoder: Box<sirocco::inflate::Decoder>,
    /// The output, which is also the decoder's history.
    buffer: Vec<u8>,
    unread: Range<usize>,
    next: Next,
    /// Whether the last member was a BGZF block.
    in_bgzf: bool,
}

/// What the inflater needs to go on.
#[derive(PartialEq)]
enum Next {
    FirstMember,
    Member,
    Input,
    Room,
}

impl Inflater<'_> {
    /// Inflates some more, and tells whether the data had not ended.
    fn inflate(&mut self) -> io::Result<bool> {
        let mut start = self.unread.end;
        match self.next {
            Next::Member if !self.raw.skip_zeros()? => {
                let lacks_end = self.in_bgzf && self.decoder.total_out() > 0;
                return if lacks_end { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(false) };
            }
            Next::FirstMember | Next::Member => (self.in_bgzf, start) = (bgzf_len(self.raw.peek(18)?).is_some(), 0),
            Next::Room if self.buffer.len() < INFLATED => self.buffer.resize(4 * self.buffer.len(), 0),
            Next::Room => start -= self.decoder.make_room(&mut self.buffer),
            Next::Input => {}
        }
        let input = self.raw.fill_buf()?;
        let progress = self.decoder.decompress(input, &mut self.buffer, input.is_empty())?;
        self.raw.consume(progress.consumed);
        self.unread = start..start + progress.output.len();
        self.next = match progress {
            _ if progress.done => Next::Member,
            _ if progress.full => Next::Room,
            _ => Next::Input,
        };
        Ok(true)
    }
}

impl Read for Inflater<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && self.inflate()? {}
        (&self.buffer[self.unread.clone()]).read(out).inspect(|len| self.unread.start += len)
    }
}

/// The length of the BGZF block that `head` starts with.
fn bgzf_len(head: &[u8]) -> Option<usize> {
    let len = u16::from_le_bytes(*head.get(BGZF_HEADER.len()..)?.first_chunk()?);
    (Compression::of_content(head, None) == Some(Compression::Bgzf)).then_some(usize::from(len) + 1)
}

struct BgzfBlocks {
    /// Whether the last block was an empty one.
    is_whole: bool,
}

impl Splitter for BgzfBlocks {
    fn next_piece(&mut self, raw: &mut Lookahead<'_>, _: usize) -> io::Result<Option<Vec<u8>>> {
        const PIECE: usize = 256 * KIB;
        let mut piece = Vec::with_capacity(PIECE + 65 * KIB);
        while piece.len() < PIECE && (!self.is_whole || raw.skip_zeros()?) {
            let len = bgzf_len(raw.need(18)?).ok_or_else(|| damaged("a member is no BGZF block"))?;
            piece.extend_from_slice(raw.need(len)?);
            raw.consume(len);
            self.is_whole = piece.ends_with(&[0; 4]);
        }
        Ok((!piece.is_empty()).then(|| {
            piece.extend_from_slice(BGZF_END);
            piece
        }))
    }
}
