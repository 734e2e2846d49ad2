//! xz. It is written as one stream of blocks that state their lengths, as `xz -T` does, and such blocks are read
//! side by side.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use lzma_rust2::{Lzma2Options, Lzma2Writer, XzReader};

use super::encoder::{Compress, Framing, Piece};
use super::parallel::Splitter;
use super::{Codec, Lookahead, Reader, damaged};
use crate::base::memory::{KIB, MIB};

const HEADER_LEN: usize = 12;
/// The stream flags for blocks that end in a CRC-32.
const CRC32: [u8; 2] = [0, 1];
const LZMA2: u8 = 0x21;
/// The code for the dictionary of 1 MiB that preset 1 has.
const DICTIONARY: u8 = 16;

pub(super) struct Xz;

impl Codec for Xz {
    fn decoder<'a>(&self, raw: Lookahead<'a>, window: usize) -> io::Result<Reader<'a>> {
        Ok(Box::new(XzReader::new_mem_limit(raw, true, (window / KIB).min(1 << 31) as u32)))
    }

    fn decoder_memory(&self, window: usize) -> usize {
        window + 256 * KIB
    }

    fn window(&self, head: &[u8]) -> usize {
        head.get(HEADER_LEN..).and_then(BlockHeader::parse).map_or(0, |header| header.dictionary)
    }

    fn splitter(&self, head: &[u8]) -> Option<Box<dyn Splitter>> {
        BlockHeader::parse(head.get(HEADER_LEN..)?)?.packed.map(|_| Box::new(Blocks(None)) as _)
    }

    fn piece_size(&self) -> usize {
        2 * MIB
    }

    fn compressor_memory(&self) -> usize {
        8 * MIB
    }

    fn compressor(&self) -> io::Result<Compress> {
        Ok(Box::new(compress_block))
    }

    fn framing(&self, _: &Path) -> Box<dyn Framing> {
        Box::new(Stream::new(CRC32))
    }
}

fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let number = bytes.split_off(..=bytes.iter().take(9).position(|&byte| byte < 0x80)?)?;
    Some(number.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)))
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// The summary of the piece is the block's length without its padding, which the index lists.
fn compress_block(piece: &mut Piece) -> io::Result<()> {
    let (_, plain, packed) = piece.parts();
    if plain.is_empty() {
        return Ok(());
    }
    let mut encoder = Lzma2Writer::new(&mut *packed, Lzma2Options::with_preset(1));
    encoder.write_all(plain)?;
    encoder.finish()?;
    // The header's length comes first, then the flags for two lengths and one filter.
    let mut header = vec![0, 0xc0];
    [packed.len(), plain.len()].into_iter().for_each(|len| put_number(&mut header, len as u64));
    header = padded([&header[..], &[LZMA2, 1, DICTIONARY]].concat());
    header[0] = (header.len() / 4) as u8;
    packed.splice(..0, [&header[..], &crc(&header)].concat());
    let unpadded = packed.len() + 4;
    *packed = padded(std::mem::take(packed));
    packed.extend(crc(plain));
    piece.summary = unpadded as u64;
    Ok(())
}

/// What stands around the blocks of a stream.
struct Stream {
    flags: [u8; 2],
    blocks: u64,
    /// The index's records so far.
    records: Vec<u8>,
}

impl Stream {
    fn new(flags: [u8; 2]) -> Self {
        Self { flags, blocks: 0, records: Vec::new() }
    }

    fn add_block(&mut self, unpadded: u64, plain: u64) {
        self.blocks += 1;
        [unpadded, plain].into_iter().for_each(|len| put_number(&mut self.records, len));
    }
}

impl Framing for Stream {
    fn header(&mut self) -> Vec<u8> {
        [&b"\xfd7zXZ\0"[..], &self.flags, &crc(&self.flags)].concat()
    }

    fn add(&mut self, piece: &mut Piece) {
        if !piece.plain().is_empty() {
            self.add_block(piece.summary, piece.plain().len() as u64);
        }
    }

    fn trailer(&mut self) -> Vec<u8> {
        let mut index = vec![0];
        put_number(&mut index, self.blocks);
        let index = padded([&index[..], &self.records].concat());
        let footer = [&((index.len() / 4) as u32).to_le_bytes()[..], &self.flags].concat();
        [&index[..], &crc(&index), &crc(&footer), &footer, b"YZ"].concat()
    }
}

struct BlockHeader {
    len: u64,
    packed: Option<u64>,
    plain: Option<u64>,
    dictionary: usize,
}

impl BlockHeader {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let ([words @ 1..=255, flags], mut rest) = bytes.split_first_chunk().map(|(first, rest)| (*first, rest))?
        else {
            return None;
        };
        let [packed, plain] = [0x40, 0x80].map(|flag| (flags & flag != 0).then(|| take_number(&mut rest)).flatten());
        let mut properties: &[u8] = &[];
        for _ in 0..=flags & 3 {
            let (_filter, len) = (take_number(&mut rest)?, take_number(&mut rest)?);
            properties = rest.split_off(..len as usize)?;
        }
        // The last filter is always LZMA2.
        let code = usize::from(*properties.first()?).min(40);
        Some(Self { len: 4 * (u64::from(words) + 1), packed, plain, dictionary: (2 | code & 1) << (code / 2 + 11) })
    }
}

/// The current stream; `None` between two.
struct Blocks(Option<Stream>);

/// Passes `bytes`, which have to come next.
fn expect(raw: &mut Lookahead<'_>, bytes: &[u8]) -> io::Result<()> {
    if raw.need(bytes.len())? != bytes {
        return Err(damaged("a stream's header or index is wrong"));
    }
    raw.consume(bytes.len());
    Ok(())
}

impl Splitter for Blocks {
    fn next_piece(&mut self, raw: &mut Lookahead<'_>, max_len: usize) -> io::Result<Option<Vec<u8>>> {
        loop {
            let Some(stream) = &mut self.0 else {
                while raw.peek(4)? == [0; 4] {
                    raw.consume(4);
                }
                if raw.fill_buf()?.is_empty() {
                    return Ok(None);
                }
                let stream = self.0.insert(Stream::new([0, raw.need(HEADER_LEN)?[7] & 0x0f]));
                expect(raw, &stream.header())?;
                continue;
            };
            if raw.need(1)? == [0] {
                expect(raw, &stream.trailer())?;
                self.0 = None;
                continue;
            }
            let header = BlockHeader::parse(raw.peek(KIB)?);
            let Some(BlockHeader { len, packed: Some(packed), plain: Some(plain), .. }) = header else {
                return Err(damaged("a block does not state its lengths"));
            };
            let check_len = if stream.flags[1] == 0 { 0 } else { 4 << ((stream.flags[1] - 1) / 3) };
            let unpadded = len + packed + check_len;
            if unpadded > max_len as u64 {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            let mut alone = Stream::new(stream.flags);
            [stream, &mut alone].into_iter().for_each(|stream| stream.add_block(unpadded, plain));
            let mut piece = alone.header();
            piece.reserve_exact(unpadded as usize + 64);
            raw.take(unpadded.next_multiple_of(4)).read_to_end(&mut piece)?;
            piece.extend(alone.trailer());
            return Ok(Some(piece));
        }
    }
}
