//! Compressed files, read and written: one [`Codec`] for each format, which every command and job shares.
//!
//! A codec compresses pieces of a fixed size that do not wait for each other (`encoder.rs`), and where its format
//! allows, it finds such pieces in a file to decode them side by side (`parallel.rs`).

#[cfg(feature = "compression")]
mod bzip2;
#[cfg(feature = "compression")]
mod deflate;
mod encoder;
mod hadoop;
mod lookahead;
mod lz4;
mod parallel;
#[cfg(feature = "compression")]
mod snappy;
#[cfg(feature = "compression")]
mod xz;
#[cfg(feature = "compression")]
mod zip;
#[cfg(feature = "compression")]
mod zstd;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use self::encoder::{Compress, Framing};
pub(crate) use self::encoder::{Encoder, Spares};
pub(crate) use self::lookahead::Lookahead;
pub(crate) use self::parallel::Parallel;
use self::parallel::Splitter;

/// A format of compressed files. All but the two of lz4 need the `compression` feature.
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
    /// `.bgz`: gzip in the small blocks that tabix indexes.
    Bgzf,
    /// `.deflate`: zlib, as Hadoop's `DefaultCodec` writes it.
    Deflate,
    /// `.sz`: snappy, in its framing format.
    Snappy,
    /// `.snappy`, as Hadoop's `SnappyCodec` writes it.
    HadoopSnappy,
    /// `.lz4`, as Hadoop's `Lz4Codec` writes it.
    HadoopLz4,
    /// `.zip`: an archive of one file.
    Zip,
}

/// A writer that has to be told that it is at its end.
pub(crate) trait Finish: Write + Send {
    /// A way to write the file at any offset, to be used in place of `write`, if it has one.
    fn by_offset(&self) -> Option<Arc<dyn WriteAt>> {
        None
    }

    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A file that several threads can write at once.
pub(crate) trait WriteAt: Send + Sync {
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

pub(crate) type Reader<'a> = Box<dyn Read + Send + 'a>;

/// How one format is read and written.
pub(crate) trait Codec: Sync {
    /// Reads every member of `raw`. It fails with `OutOfMemory` where one needs a larger `window`.
    fn decoder<'a>(&self, raw: Lookahead<'a>, window: usize) -> io::Result<Reader<'a>>;

    /// The memory of a decoder that has such a `window`.
    fn decoder_memory(&self, window: usize) -> usize;

    /// The window that the data which starts with `head` asks for, where the format lets it choose.
    fn window(&self, _head: &[u8]) -> usize {
        0
    }

    /// The largest window of any member of `raw`, where the first does not stand for all.
    fn widest_window(&self, _raw: &mut Lookahead<'_>) -> io::Result<usize> {
        Ok(0)
    }

    /// What finds the independent pieces of the data that starts with `head`, if it may have any.
    fn splitter(&self, _head: &[u8]) -> Option<Box<dyn Splitter>> {
        None
    }

    /// The number of bytes that are compressed at once.
    fn piece_size(&self) -> usize;

    /// How many bytes before a piece it may refer to.
    fn history(&self) -> usize {
        0
    }

    /// The memory that compressing a piece takes, beside the piece and its result.
    fn compressor_memory(&self) -> usize;

    /// The levels are those that fit the smallest budget, so that the bytes do not depend on it.
    fn compressor(&self) -> io::Result<Compress>;

    /// What joins the pieces of the file `name`.
    fn framing(&self, _name: &Path) -> Box<dyn Framing> {
        Box::new(encoder::Between(Vec::new(), &[]))
    }
}

/// Each format's extension, and how a file in it usually starts.
const FORMATS: [(Compression, &str, &[u8]); 11] = [
    (Compression::Gzip, "gz", b"\x1f\x8b\x08"),
    (Compression::Zstd, "zst", b"\x28\xb5\x2f\xfd"),
    (Compression::Bzip2, "bz2", b"BZh91AY&SY"),
    (Compression::Xz, "xz", b"\xfd7zXZ\0"),
    (Compression::Lz4, "lz4", b"\x04\x22\x4d\x18"),
    (Compression::Bgzf, "bgz", b"\x1f\x8b\x08"),
    (Compression::Deflate, "deflate", b"\x78\x9c"),
    (Compression::Snappy, "sz", b"\xff\x06\0\0sNaPpY"),
    (Compression::HadoopSnappy, "snappy", b"\0\0\0\0"),
    (Compression::HadoopLz4, "lz4", b"\0\0\0\0"),
    (Compression::Zip, "zip", b"PK\x03\x04"),
];

impl Compression {
    /// The usual extension, without its dot.
    pub fn extension(self) -> &'static str {
        FORMATS[self as usize].1
    }

    /// The format that a file's extension names. `.gz` after `.vcf`, `.bed`, `.gff`, `.gff3` or `.gtf` is BGZF.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = crate::base::web::without_query(path);
        let extension = path.extension()?;
        let (format, ..) = FORMATS.iter().find(|(_, own, _)| extension.eq_ignore_ascii_case(own))?;
        let inner = Path::new(path.file_stem()?).extension().unwrap_or_default();
        let is_indexed = ["vcf", "bed", "gff", "gff3", "gtf"].iter().any(|own| inner.eq_ignore_ascii_case(own));
        Some(if *format == Self::Gzip && is_indexed { Self::Bgzf } else { *format })
    }

    /// The format that a file's first bytes show. Some formats have no signature, and count only if `named`.
    pub(crate) fn of_content(head: &[u8], named: Option<Self>) -> Option<Self> {
        match (head, named) {
            // Any block size, then a block or the end of an empty stream.
            ([b'B', b'Z', b'h', b'1'..=b'9', rest @ ..], _) => {
                (rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90")).then_some(Self::Bzip2)
            }
            // zstd and lz4 have the same skippable frames.
            _ if lookahead::skippable_len(head).is_some() => {
                let next = Self::of_content(lookahead::after_skippable(head), None).or(named);
                Some(if next == Some(Self::Lz4) { Self::Lz4 } else { Self::Zstd })
            }
            ([0x1f, 0x8b, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', ..], _) => Some(Self::Bgzf),
            // What `lz4 -l` writes.
            ([0x02, 0x21, 0x4c, 0x18, ..], _) => Some(Self::Lz4),
            // An archive with no files, or the first part of a split one.
            ([b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..], _) => Some(Self::Zip),
            ([0, _, _, _, ..], Some(Self::Lz4)) => Some(Self::HadoopLz4),
            ([0, _, _, _, ..], Some(Self::HadoopSnappy))
            | ([0x78, 0x01 | 0x5e | 0x9c | 0xda, ..], Some(Self::Deflate)) => named,
            _ => [Self::Gzip, Self::Zstd, Self::Xz, Self::Lz4, Self::Snappy, Self::Zip]
                .into_iter()
                .find(|format| head.starts_with(FORMATS[*format as usize].2)),
        }
    }

    /// Whether `bytes` are too few to be a file in this format, but start as one does.
    pub(crate) fn is_cut_off_at(self, bytes: &[u8]) -> bool {
        let magic = FORMATS[self as usize].2;
        bytes.len() < magic.len() && magic.iter().zip(bytes).take(3).all(|(magic, byte)| magic == byte)
    }

    pub(crate) fn codec(self) -> io::Result<&'static dyn Codec> {
        Ok(match self {
            Self::Lz4 => &lz4::Lz4,
            Self::HadoopLz4 => &lz4::IN_HADOOP,
            #[cfg(feature = "compression")]
            Self::Gzip => &deflate::Deflate::Gzip,
            #[cfg(feature = "compression")]
            Self::Bgzf => &deflate::Deflate::Bgzf,
            #[cfg(feature = "compression")]
            Self::Deflate => &deflate::Deflate::Zlib,
            #[cfg(feature = "compression")]
            Self::Zip => &deflate::Deflate::Zip,
            #[cfg(feature = "compression")]
            Self::Zstd => &zstd::Zstd,
            #[cfg(feature = "compression")]
            Self::Bzip2 => &bzip2::Bzip2,
            #[cfg(feature = "compression")]
            Self::Xz => &xz::Xz,
            #[cfg(feature = "compression")]
            Self::Snappy => &snappy::Snappy,
            #[cfg(feature = "compression")]
            Self::HadoopSnappy => &snappy::IN_HADOOP,
            #[cfg(not(feature = "compression"))]
            _ => {
                let extension = self.extension();
                return Err(io::Error::other(format!("a .{extension} file needs millrace's `compression` feature")));
            }
        })
    }
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}
