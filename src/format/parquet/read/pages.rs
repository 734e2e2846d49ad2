//! The pages of a row group: where their bytes come from, and how they are decompressed.

use std::cell::RefCell;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::CompressionCodec as Codec;

use super::body::{Body, SLACK, WINDOW, undecompressable};
use super::corrupt;
use super::lz77::{Lz77, decompress_snappy};
use super::pool::Pool;
use super::snappy::OVERRUN;
use crate::base::memory::{KIB, MIB};
use crate::format::parquet::footer::File;
use crate::format::parquet::thrift::PageHeader;
use crate::io::store::{ReadAt, Section};
use crate::{Config, Error};

/// A file's bytes, of which some may have been fetched ahead.
pub(super) struct Pages {
    pub(super) file: Arc<File>,
    fetched: Vec<(u64, Vec<u8>)>,
    pool: Arc<Pool>,
    pub(super) config: Arc<Config>,
}

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

impl ReadAt for Pages {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file.end)
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        match self.fetched[..self.fetched.partition_point(|(first, _)| *first <= at)].last() {
            Some((first, bytes)) if at - first < bytes[..].len() as u64 => bytes.read_at(out, at - first),
            _ => self.file.bytes.read_at(out, at).map_err(|cause| failed(&self.file, cause)),
        }
    }
}

fn failed(file: &File, cause: io::Error) -> io::Error {
    io::Error::other(Error::io("read", &file.name, cause))
}

impl Pages {
    /// Fetches the `places`, which are in any order.
    pub(super) fn new(
        file: &Arc<File>,
        mut places: Vec<Range<u64>>,
        pool: &Arc<Pool>,
        config: &Arc<Config>,
    ) -> io::Result<Arc<Self>> {
        // Neighbours are fetched together, as each request to another system takes long.
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, last| (next.start == last.end).then(|| last.end = next.end).is_some());
        let fetch = |place: Range<u64>| file.bytes.fetch(place.clone()).map(|bytes| (place.start, bytes));
        let fetched = places.into_iter().map(fetch).collect::<io::Result<_>>().map_err(|cause| failed(file, cause))?;
        Ok(Arc::new(Self { file: file.clone(), fetched, pool: pool.clone(), config: config.clone() }))
    }

    /// The header of the first page in `chunk`, and where that page's bytes lie.
    pub(super) fn header(&self, chunk: Range<u64>) -> io::Result<(PageHeader, Range<u64>)> {
        // Statistics can make a header long.
        for len in [256, 16 * KIB, 4 * MIB] {
            if let Some((header, len)) =
                PageHeader::of(&self.fetch(chunk.start..chunk.end.min(chunk.start + len as u64))?)
            {
                let place = chunk.start + len..chunk.start + len + header.stored;
                return (place.end <= chunk.end)
                    .then_some((header, place))
                    .ok_or_else(|| corrupt("a page is too long"));
            }
        }
        Err(corrupt("the header of a page cannot be decoded"))
    }

    /// Fails unless the bytes at `place` have this `checksum`.
    pub(super) fn check(self: &Arc<Self>, place: Range<u64>, checksum: u32) -> io::Result<()> {
        let (mut hasher, mut body) = (crc32fast::Hasher::new(), self.stored(place));
        while body.left() > 0 {
            let len = body.peek(1).inspect(|bytes| hasher.update(bytes))?.len();
            body.consume(len);
        }
        if hasher.finalize() == checksum { Ok(()) } else { Err(corrupt("a page does not have its checksum")) }
    }

    /// The bytes at `place` as they are.
    pub(super) fn stored(self: &Arc<Self>, place: Range<u64>) -> Body {
        Body::streamed(Section { file: self.clone(), at: place.start, end: place.end }, place.end - place.start)
    }

    /// The `len` bytes that those at `place` decompress to, all in memory.
    pub(super) fn whole(self: &Arc<Self>, place: Range<u64>, codec: Codec, len: usize) -> io::Result<Body> {
        let stored_len = (place.end - place.start) as usize;
        let mut stored = self.pool.buffer(stored_len + SLACK);
        Section::from(&**self, place.start).read_exact(&mut stored[..stored_len])?;
        if codec == Codec::UNCOMPRESSED || len == 0 {
            return Ok(Body::whole(stored, stored_len.min(len)));
        }
        let mut buffer = self.pool.buffer(len + SLACK.max(OVERRUN));
        let is_whole = match codec {
            Codec::SNAPPY => decompress_snappy(Body::whole(stored, stored_len), &mut buffer, len),
            _ => decompress(codec, &stored[..stored_len], &mut buffer[..len]) == Some(len),
        };
        if is_whole { Ok(Body::whole(buffer, len)) } else { Err(undecompressable()) }
    }

    /// The same as a stream, for a codec that has a [`stream_memory`](Self::stream_memory).
    pub(super) fn streamed(self: &Arc<Self>, place: Range<u64>, codec: Codec, len: u64) -> io::Result<Body> {
        let stored = BufReader::with_capacity(WINDOW, Section { file: self.clone(), at: place.start, end: place.end });
        Ok(match codec {
            Codec::UNCOMPRESSED => self.stored(place),
            Codec::GZIP => Body::streamed(flate2::bufread::MultiGzDecoder::new(stored), len),
            Codec::ZSTD => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(self.zstd_window(place, len)?.next_power_of_two().ilog2().clamp(10, 31))?;
                Body::streamed(decoder, len)
            }
            _ => {
                let (pages, history) = (self.clone(), self.config.max_record());
                Body::streamed(Lz77::new(move || pages.stored(place.clone()), codec == Codec::SNAPPY, history)?, len)
            }
        })
    }

    /// What it takes to read the `len` bytes that those at `place` decompress to as a stream, if that can be done.
    pub(super) fn stream_memory(&self, place: Range<u64>, codec: Codec, len: u64) -> io::Result<Option<u64>> {
        let own = match codec {
            Codec::LZ4 => return Ok(None),
            Codec::ZSTD => self.zstd_window(place, len)?.saturating_add(512 * KIB as u64),
            Codec::SNAPPY | Codec::LZ4_RAW => super::lz77::MEMORY as u64,
            _ => WINDOW as u64,
        };
        Ok(Some(own.saturating_add(4 * WINDOW as u64)))
    }

    /// The window for a page of `len` bytes. Where its first frame is not all of it, the others may have zstd's usual limit.
    fn zstd_window(&self, place: Range<u64>, len: u64) -> io::Result<u64> {
        use zstd::zstd_safe::{FrameHeaderStatus, get_frame_header};

        Ok(match get_frame_header(&self.fetch(place.start..place.end.min(place.start + 18))?) {
            Ok(FrameHeaderStatus::Complete(header)) => {
                let others = if header.frameContentSize < len { len.min(8 * MIB as u64) } else { 0 };
                header.windowSize.clamp(others, 1 << 40)
            }
            _ => 0,
        })
    }
}

/// Decompresses with a library, and gives the number of bytes that it has written to `out`.
fn decompress(codec: Codec, stored: &[u8], out: &mut [u8]) -> Option<usize> {
    match codec {
        Codec::ZSTD => ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(stored, out).ok()),
        Codec::GZIP => read_all(flate2::bufread::MultiGzDecoder::new(stored), out),
        Codec::LZ4_RAW => lz4_flex::block::decompress_into(stored, out).ok(),
        // Writers have meant three formats by this name.
        _ => (hadoop_lz4(stored, out).filter(|&decoded| decoded == out.len()))
            .or_else(|| read_all(lz4_flex::frame::FrameDecoder::new(stored), out))
            .or_else(|| lz4_flex::block::decompress_into(stored, out).ok()),
    }
}

/// Fills `out` from `decoder`, and gives its length if that is all.
fn read_all(mut decoder: impl Read, out: &mut [u8]) -> Option<usize> {
    decoder.read_exact(out).ok()?;
    decoder.read(&mut [0]).ok().map(|more| out.len() + more)
}

/// Decompresses blocks of LZ4 that each follow their two lengths.
fn hadoop_lz4(mut stored: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut len = 0;
    while let Some((&[_, _, _, _, a, b, c, d], rest)) = stored.split_first_chunk() {
        let block;
        (block, stored) = rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)?;
        len += lz4_flex::block::decompress_into(block, &mut out[len..]).ok()?;
    }
    stored.is_empty().then_some(len)
}
