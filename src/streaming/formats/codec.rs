//! Hadoop's compression codecs. Its snappy and lz4 have a framing of their own.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use super::window::Room;
use crate::memory::{KIB, MIB, advise_budget};
use crate::{Compression, Error, ErrorKind, Result};

/// What we compress at once. Hadoop's buffers for a chunk have 256 KiB, compressed or not.
const CHUNK: usize = 128 * KIB;
/// The largest chunk of snappy or lz4 that we read: four times Hadoop's default.
const MAX_CHUNK: usize = MIB;

/// A codec of Hadoop's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// `DefaultCodec`: zlib, `.deflate`.
    Deflate,
    /// `GzipCodec`, `.gz`.
    Gzip,
    /// `BZip2Codec`, `.bz2`.
    Bzip2,
    /// `SnappyCodec`, `.snappy`.
    Snappy,
    /// `Lz4Codec`, `.lz4`.
    Lz4,
    /// `ZStandardCodec`, `.zst`.
    Zstd,
}

const CODECS: [(Codec, &str, &str); 7] = [
    (Codec::Deflate, "org.apache.hadoop.io.compress.DefaultCodec", "deflate"),
    (Codec::Gzip, "org.apache.hadoop.io.compress.GzipCodec", "gz"),
    (Codec::Bzip2, "org.apache.hadoop.io.compress.BZip2Codec", "bz2"),
    (Codec::Snappy, "org.apache.hadoop.io.compress.SnappyCodec", "snappy"),
    (Codec::Lz4, "org.apache.hadoop.io.compress.Lz4Codec", "lz4"),
    (Codec::Zstd, "org.apache.hadoop.io.compress.ZStandardCodec", "zst"),
    (Codec::Deflate, "org.apache.hadoop.io.compress.DeflateCodec", "deflate"),
];

impl Codec {
    /// The full name of the Java class.
    pub fn java_name(self) -> &'static str {
        CODECS[self as usize].1
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        CODECS.iter().find(|(_, known, _)| *known == name).map(|(codec, ..)| *codec)
    }

    pub(crate) fn extension(self) -> &'static str {
        CODECS[self as usize].2
    }

    pub(super) fn decoder<'a>(self, raw: impl Read + 'a, room: &Room) -> io::Result<Box<dyn Read + 'a>> {
        let raw = BufReader::with_capacity(32 * KIB, raw);
        Ok(match self {
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(raw)),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(raw)),
            Self::Snappy | Self::Lz4 => {
                Box::new(Chunks { codec: self, raw, left: 0, packed: Vec::new(), plain: io::Cursor::default() })
            }
            Self::Zstd => Box::new(crate::compression::Zstd::new(raw, room.history)?),
        })
    }

    pub(super) fn decoder_memory(self, room: &Room) -> usize {
        match self {
            Self::Deflate | Self::Gzip => 128 * KIB,
            Self::Snappy | Self::Lz4 => 2 * MAX_CHUNK,
            Self::Bzip2 => 4 * MIB,
            Self::Zstd => room.history + MIB / 2,
        }
    }

    pub(super) fn encoder_memory(self) -> usize {
        match self {
            Self::Bzip2 => 8 * MIB,
            Self::Zstd => 4 * MIB,
            _ => MIB,
        }
    }
}

/// How a whole text file is compressed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packing {
    Hadoop(Codec),
    /// A format that its first bytes show.
    Standard(Compression),
}

impl Packing {
    pub(super) fn of(path: &Path, head: &[u8]) -> Result<Option<Self>> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let named = CODECS.iter().find(|(.., known)| *known == extension).map(|(codec, ..)| Self::Hadoop(*codec));
        let unknown = ["7z", "br", "lz", "lzma", "lzo", "lzo_deflate", "rar", "sz", "xz", "Z", "zip"];
        match Compression::of_content(head).map(Self::Standard).or(named) {
            _ if head.is_empty() => Ok(None),
            None if unknown.contains(&&*extension) => Err(Error::data(format!(
                "cannot decompress this .{extension} file; unpack it, or rename it if it is text"
            ))),
            packing => Ok(packing),
        }
    }

    pub(super) fn decoder<'a>(self, raw: impl Read + Send + 'a, room: &Room) -> io::Result<Box<dyn Read + 'a>> {
        match self {
            Self::Hadoop(codec) => codec.decoder(raw, room),
            Self::Standard(format) => Ok(format.decoder(raw, room.history)?),
        }
    }

    pub(super) fn memory(self, room: &Room) -> usize {
        match self {
            Self::Hadoop(codec) => codec.decoder_memory(room),
            Self::Standard(Compression::Gzip) => 256 * KIB,
            Self::Standard(Compression::Bzip2) => 4 * MIB,
            // Two blocks of the frame format's largest size.
            Self::Standard(Compression::Lz4) => 8 * MIB,
            Self::Standard(_) => room.history + MIB,
        }
    }
}

/// The error for a decoder that needs more history than `room` has, if that is what `cause` says.
pub(super) fn history_too_large(cause: &io::Error, room: &Room) -> Option<Error> {
    (cause.kind() == io::ErrorKind::OutOfMemory).then(|| {
        let advice = advise_budget(16 * (room.history + 1).next_power_of_two());
        Error::new(ErrorKind::Budget, format!("the decoder's window does not fit the memory budget; {advice}"))
    })
}

/// Reads blocks, each of which is its plain length and then compressed chunks after their lengths.
struct Chunks<R> {
    codec: Codec,
    raw: R,
    /// The plain bytes of the block that are still to be decompressed.
    left: usize,
    packed: Vec<u8>,
    plain: io::Cursor<Vec<u8>>,
}

impl<R: io::BufRead> Chunks<R> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.raw.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes) as usize)
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "a compressed chunk is damaged, or above 1 MiB");
        let len = Some(self.length()?).filter(|&len| len <= MAX_CHUNK).ok_or_else(damaged)?;
        self.packed.resize(len, 0);
        self.raw.read_exact(&mut self.packed)?;
        self.plain.set_position(0);
        let plain = self.plain.get_mut();
        plain.resize(self.left.min(MAX_CHUNK), 0);
        let len = match self.codec {
            Codec::Snappy => snap::raw::Decoder::new().decompress(&self.packed, plain).ok(),
            _ => lz4_flex::block::decompress_into(&self.packed, plain).ok(),
        };
        plain.truncate(len.ok_or_else(damaged)?);
        self.left -= plain.len();
        Ok(())
    }
}

impl<R: io::BufRead> Read for Chunks<R> {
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

/// Compresses one stream into memory. It works in chunks of one size, so that what it writes does not depend on
/// how its input was cut.
pub(super) struct Compressor {
    state: State,
    pending: Vec<u8>,
}

enum State {
    Deflate(flate2::write::ZlibEncoder<Vec<u8>>),
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
    Bzip2(bzip2::write::BzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Chunks(Codec, Vec<u8>),
}

impl Compressor {
    pub(super) fn new(codec: Codec) -> io::Result<Self> {
        let state = match codec {
            Codec::Deflate => State::Deflate(flate2::write::ZlibEncoder::new(Vec::new(), Default::default())),
            Codec::Gzip => State::Gzip(flate2::write::GzEncoder::new(Vec::new(), Default::default())),
            Codec::Bzip2 => State::Bzip2(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best())),
            Codec::Zstd => State::Zstd(zstd::Encoder::new(Vec::new(), 3)?),
            Codec::Snappy | Codec::Lz4 => State::Chunks(codec, Vec::new()),
        };
        Ok(Self { state, pending: Vec::new() })
    }

    /// `parts`, joined and compressed.
    pub(super) fn compress(codec: Codec, parts: &[&[u8]]) -> io::Result<Vec<u8>> {
        let mut compressor = Self::new(codec)?;
        parts.iter().try_for_each(|part| compressor.write_all(part))?;
        compressor.finish()
    }

    /// What has been compressed so far, for the caller to take.
    pub(super) fn output(&mut self) -> &mut Vec<u8> {
        match &mut self.state {
            State::Deflate(encoder) => encoder.get_mut(),
            State::Gzip(encoder) => encoder.get_mut(),
            State::Bzip2(encoder) => encoder.get_mut(),
            State::Zstd(encoder) => encoder.get_mut(),
            State::Chunks(_, out) => out,
        }
    }

    fn compress_pending(&mut self) -> io::Result<()> {
        let plain = &self.pending;
        match &mut self.state {
            State::Deflate(encoder) => encoder.write_all(plain)?,
            State::Gzip(encoder) => encoder.write_all(plain)?,
            State::Bzip2(encoder) => encoder.write_all(plain)?,
            State::Zstd(encoder) => encoder.write_all(plain)?,
            State::Chunks(_, out) if plain.is_empty() => out.extend([0; 4]),
            State::Chunks(codec, out) => {
                let packed = match codec {
                    Codec::Snappy => snap::raw::Encoder::new().compress_vec(plain)?,
                    _ => lz4_flex::block::compress(plain),
                };
                out.extend([plain.len(), packed.len()].into_iter().flat_map(|len| (len as u32).to_be_bytes()));
                out.extend_from_slice(&packed);
            }
        }
        self.pending.clear();
        Ok(())
    }

    /// The rest of the output.
    pub(super) fn finish(mut self) -> io::Result<Vec<u8>> {
        self.compress_pending()?;
        match self.state {
            State::Deflate(encoder) => encoder.finish(),
            State::Gzip(encoder) => encoder.finish(),
            State::Bzip2(encoder) => encoder.finish(),
            State::Zstd(encoder) => encoder.finish(),
            State::Chunks(_, out) => Ok(out),
        }
    }
}

impl Write for Compressor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK && !bytes.is_empty() {
            self.compress_pending()?;
        }
        self.pending.write(&bytes[..bytes.len().min(CHUNK - self.pending.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
