//! Compressed files, read and written.

#[cfg(feature = "compression")]
mod gzip;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use crate::memory::{KIB, MIB};

/// A format of compressed files. All but lz4 need the `compression` feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
    /// `.bz2`
    Bzip2,
    /// `.xz`
    Xz,
    /// `.lz4`, in its frame format.
    Lz4,
}

/// A writer that has to be told that it is at its end.
pub(crate) trait Finish: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Compression {
    const ALL: [Self; 5] = [Self::Gzip, Self::Zstd, Self::Bzip2, Self::Xz, Self::Lz4];

    /// The usual extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
            Self::Bzip2 => "bz2",
            Self::Xz => "xz",
            Self::Lz4 => "lz4",
        }
    }

    /// The format that a file's extension names.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL.into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    /// How a file in this format starts.
    pub(crate) fn magic(self) -> &'static [u8] {
        match self {
            Self::Gzip => b"\x1f\x8b\x08",
            Self::Zstd => b"\x28\xb5\x2f\xfd",
            Self::Bzip2 => b"BZh91AY&SY",
            Self::Xz => b"\xfd7zXZ\0",
            Self::Lz4 => b"\x04\x22\x4d\x18",
        }
    }

    /// The format that a file's first bytes show.
    pub(crate) fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            // Any block size, then a block or the end of an empty stream.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] => {
                (rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90")).then_some(Self::Bzip2)
            }
            // A skippable frame, as pzstd starts with.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            // What `lz4 -l` writes.
            [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            _ => Self::ALL.into_iter().find(|format| head.starts_with(format.magic())),
        }
    }

    /// Reads every member of a file. It fails with `OutOfMemory` where one needs a larger `window`.
    #[cfg_attr(not(feature = "compression"), expect(unused_variables))]
    pub(crate) fn decoder<'a>(
        self,
        raw: impl Read + Send + 'a,
        window: usize,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        let raw = BufReader::with_capacity(128 * KIB, raw);
        Ok(match self {
            Self::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(raw))),
            #[cfg(feature = "compression")]
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            #[cfg(feature = "compression")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(raw)),
            #[cfg(feature = "compression")]
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(raw, true, (window / KIB).min(1 << 31) as u32)),
            #[cfg(feature = "compression")]
            Self::Zstd => Box::new(Zstd::new(raw, window)?),
            #[cfg(not(feature = "compression"))]
            _ => return Err(self.unsupported()),
        })
    }

    /// The memory of an encoder that may use so many `threads`.
    #[cfg_attr(not(feature = "compression"), expect(unused_variables))]
    pub(crate) fn encoder_memory(self, threads: usize) -> usize {
        match self {
            #[cfg(feature = "compression")]
            Self::Gzip => threads * gzip::MEMORY,
            Self::Zstd => 4 * MIB,
            Self::Bzip2 | Self::Xz => 9 * MIB,
            _ => MIB,
        }
    }

    /// The levels are those that fit the smallest budget, so that the bytes do not depend on it.
    #[cfg_attr(not(feature = "compression"), expect(unused_variables))]
    pub(crate) fn encoder<'a>(self, out: Box<dyn Finish + 'a>, threads: usize) -> io::Result<Box<dyn Finish + 'a>> {
        Ok(match self {
            Self::Lz4 => {
                use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
                let info = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
                chunked(FrameEncoder::with_frame_info(info, out), |encoder| Ok(encoder.finish()?))
            }
            #[cfg(feature = "compression")]
            Self::Gzip => Box::new(gzip::Gzip::new(out, threads)?),
            #[cfg(feature = "compression")]
            Self::Bzip2 => {
                chunked(bzip2::write::BzEncoder::new(out, bzip2::Compression::best()), |encoder| encoder.finish())
            }
            #[cfg(feature = "compression")]
            Self::Xz => chunked(lzma_rust2::XzWriter::new(out, lzma_rust2::XzOptions::with_preset(1))?, |encoder| {
                encoder.finish()
            }),
            #[cfg(feature = "compression")]
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, 3)?;
                encoder.include_checksum(true)?;
                chunked(encoder, |encoder| encoder.finish())
            }
            #[cfg(not(feature = "compression"))]
            _ => return Err(self.unsupported()),
        })
    }

    #[cfg(not(feature = "compression"))]
    fn unsupported(self) -> io::Error {
        io::Error::other(format!("a .{} file needs millrace's `compression` feature", self.extension()))
    }
}

/// The decoder reports an end after each frame.
struct Lz4Frames<R: BufRead>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let was_at_end = self.0.get_mut().fill_buf()?.is_empty();
            match self.0.read(out)? {
                0 if !was_at_end && !out.is_empty() => {}
                len => return Ok(len),
            }
        }
    }
}

/// zstd tells of too large a window only in the text of its error.
#[cfg(feature = "compression")]
pub(crate) struct Zstd<R: BufRead>(zstd::Decoder<'static, R>);

#[cfg(feature = "compression")]
impl<R: BufRead> Zstd<R> {
    pub(crate) fn new(raw: R, window: usize) -> io::Result<Self> {
        let mut decoder = zstd::Decoder::with_buffer(raw)?;
        decoder.window_log_max(window.ilog2().min(31))?;
        Ok(Self(decoder))
    }
}

#[cfg(feature = "compression")]
impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let classify = |error: io::Error| {
            if error.to_string().contains("too much memory") { io::ErrorKind::OutOfMemory.into() } else { error }
        };
        self.0.read(out).map_err(classify)
    }
}

/// Feeds an encoder in pieces of one size: what it writes can depend on how its input was cut.
struct Chunked<'a, E> {
    encoder: E,
    pending: Vec<u8>,
    end: fn(E) -> io::Result<Box<dyn Finish + 'a>>,
}

const CHUNK: usize = 128 * KIB;

fn chunked<'a, E: Write + Send + 'a>(
    encoder: E,
    end: fn(E) -> io::Result<Box<dyn Finish + 'a>>,
) -> Box<dyn Finish + 'a> {
    Box::new(Chunked { encoder, pending: Vec::new(), end })
}

impl<E: Write> Write for Chunked<'_, E> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK {
            self.encoder.write_all(&self.pending)?;
            self.pending.clear();
        }
        self.pending.write(&bytes[..bytes.len().min(CHUNK - self.pending.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<E: Write + Send> Finish for Chunked<'_, E> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.encoder.write_all(&self.pending)?;
        (self.end)(self.encoder)?.finish()
    }
}
