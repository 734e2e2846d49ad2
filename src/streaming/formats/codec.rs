//! Hadoop's names for compression codecs.

use std::io;

use super::window::WindowLimits;
use crate::io::compression::{Compression, Lookahead, Reader};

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

const CODECS: [(Codec, &str, Compression); 7] = [
    (Codec::Deflate, "org.apache.hadoop.io.compress.DefaultCodec", Compression::Deflate),
    (Codec::Gzip, "org.apache.hadoop.io.compress.GzipCodec", Compression::Gzip),
    (Codec::Bzip2, "org.apache.hadoop.io.compress.BZip2Codec", Compression::Bzip2),
    (Codec::Snappy, "org.apache.hadoop.io.compress.SnappyCodec", Compression::HadoopSnappy),
    (Codec::Lz4, "org.apache.hadoop.io.compress.Lz4Codec", Compression::HadoopLz4),
    (Codec::Zstd, "org.apache.hadoop.io.compress.ZStandardCodec", Compression::Zstd),
    (Codec::Deflate, "org.apache.hadoop.io.compress.DeflateCodec", Compression::Deflate),
];

impl Codec {
    /// The full name of the Java class.
    pub fn java_name(self) -> &'static str {
        CODECS[self as usize].1
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        CODECS.iter().find(|(_, known, _)| *known == name).map(|(codec, ..)| *codec)
    }

    pub(crate) fn compression(self) -> Compression {
        CODECS[self as usize].2
    }

    /// Reads a record or a block of a SequenceFile.
    pub(super) fn decoder<'a>(self, raw: impl io::Read + Send + 'a, room: &WindowLimits) -> io::Result<Reader<'a>> {
        self.compression().codec()?.decoder(Lookahead::new(raw), room.history)
    }

    pub(super) fn decoder_memory(self, room: &WindowLimits) -> usize {
        self.compression().codec().map_or(0, |codec| codec.decoder_memory(room.history))
    }
}
