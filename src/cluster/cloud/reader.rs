//! An open object. Every answer is checked for its version, so no two reads see different ones.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use object_store::{Attribute, GetOptions, ObjectMeta};
use twox_hash::XxHash3_64;

use super::address::Provider;
use super::bucket::Object;
use super::failure::interrupted;
use super::transport::CONNECTION_MEMORY;
use crate::base::error::Error;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::store::{Kind, ReadAt, Status, changed};

/// A SequenceFile's block is read in several places at once.
const STREAMS: usize = 4;
/// Each request that goes on where one ended asks for so many times as much, up to the longest. So a look at a header
/// gets no more than it wants, and a scan makes few requests and needs no buffer.
const GROWTH: u64 = 4;
const LONGEST: u64 = 64 * MIB as u64;

/// One version of an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    /// It is unknown if a web server sends only whole files. Such a file is read as a pipe is.
    len: Option<u64>,
    number: u64,
}

impl From<&ObjectMeta> for Version {
    fn from(object: &ObjectMeta) -> Self {
        // Some servers quote an entity tag in a header and not in a listing.
        let tag = object.e_tag.as_ref().map_or_else(|| object.last_modified.to_string(), |tag| tag.replace('"', ""));
        Self { len: Some(object.size), number: XxHash3_64::oneshot(tag.as_bytes()) }
    }
}

impl Version {
    pub(super) fn of(object: &Object) -> io::Result<Self> {
        // A signed URL allows GET alone, and the answer to one shows whether the server sends ranges.
        let is_web = object.address.provider == Provider::Web;
        let options = if is_web { GetOptions::new().with_range(Some(0..1)) } else { GetOptions::new().with_head(true) };
        let get = || object.wait(object.store.get_opts(&object.address.key, options));
        match (!object.address.is_folder).then(get) {
            // Azure's hierarchical accounts have an object for each folder.
            Some(Ok(found)) if found.attributes.get(&Attribute::Metadata("hdi_isfolder".into())).is_none() => {
                Ok(Self::from(&found.meta))
            }
            Some(Err(cause)) if matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::UnexpectedEof) => {
                Ok(Self { len: None, number: 0 })
            }
            Some(Err(cause)) => Err(cause),
            _ => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn status(self) -> Status {
        let kind = if self.len.is_some() { Kind::File } else { Kind::Other };
        Status { kind, len: self.len.unwrap_or(0), inode: self.number, block_size: None }
    }
}

pub(super) struct Reader {
    url: PathBuf,
    object: Object,
    version: Version,
    /// With the last used at the back.
    streams: Mutex<Vec<Stream>>,
}

/// The answer to a request for a range.
struct Stream {
    pieces: BoxStream<'static, object_store::Result<Bytes>>,
    piece: Bytes,
    left: Range<u64>,
    asked: u64,
}

impl Reader {
    pub(super) const MEMORY: usize = (STREAMS + 1) * CONNECTION_MEMORY;

    pub(super) fn new(url: &Path, object: Object) -> io::Result<Self> {
        Ok(Self { url: url.into(), version: Version::of(&object)?, object, streams: Mutex::default() })
    }

    /// Asks for a `range` that is not empty, or else for the whole file.
    fn get(&self, range: Option<Range<u64>>) -> io::Result<Stream> {
        let Object { store, address, .. } = &self.object;
        let found = match self.object.wait(store.get_opts(&address.key, GetOptions::new().with_range(range.clone()))) {
            Ok(found) if range.is_some() && Version::from(&found.meta) != self.version => Err(changed()),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => Err(changed()),
            found => found,
        };
        let left = range.unwrap_or(0..u64::MAX);
        Ok(Stream { pieces: found?.into_stream(), piece: Bytes::new(), asked: left.end - left.start, left })
    }

    /// Reads at least a byte, unless a file of no known length has ended.
    fn read_from(&self, stream: &mut Stream, out: &mut [u8]) -> io::Result<usize> {
        if stream.piece.is_empty() {
            stream.piece = self.object.wait(stream.pieces.try_next())?.unwrap_or_default();
        }
        let len = (stream.left.end - stream.left.start).min(stream.piece.len().min(out.len()) as u64) as usize;
        out[..len].copy_from_slice(&stream.piece.split_to(len));
        stream.left.start += len as u64;
        if stream.left.is_empty() {
            // Meeting the end frees the connection for another request.
            let _ = self.object.wait(stream.pieces.try_next());
        }
        if len == 0 && self.version.len.is_some() { Err(interrupted("an answer was cut off").into()) } else { Ok(len) }
    }

    fn read(&self, out: &mut [u8], at: u64) -> io::Result<(Stream, usize)> {
        let known = self.streams.locked().extract_if(.., |stream| stream.left.start == at).next();
        let mut size = out.len() as u64;
        if let Some(mut stream) = known {
            // A server hangs up on a stream that has waited long, so a failure here only calls for a new one.
            match (!stream.left.is_empty()).then(|| self.read_from(&mut stream, out)) {
                Some(len) if len.is_ok() || self.version.len.is_none() => return Ok((stream, len?)),
                _ => size = size.max(LONGEST.min(GROWTH * stream.asked)),
            }
        }
        let is_whole = at == 0 && self.version.len.is_none();
        let mut stream = self.get(if is_whole { None } else { Some(at..self.len()?.min(at + size)) })?;
        self.read_from(&mut stream, out).map(|len| (stream, len))
    }
}

impl ReadAt for Reader {
    fn len(&self) -> io::Result<u64> {
        self.version.len.ok_or_else(|| io::Error::other("its server does not send parts of a file"))
    }

    fn version(&self) -> u64 {
        self.version.number
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        if out.is_empty() || self.version.len.is_some_and(|len| at >= len) {
            return Ok(0);
        }
        // Worded here, so that a decompressor above does not take it for damaged data.
        let (stream, len) =
            self.read(out, at).map_err(|cause| io::Error::other(Error::io("read", &self.url, cause)))?;
        let streams = &mut *self.streams.locked();
        streams.push(stream);
        streams.drain(..streams.len().saturating_sub(STREAMS));
        Ok(len)
    }

    fn fetch(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.end > self.len()? {
            return Err(ErrorKind::UnexpectedEof.into());
        } else if range.is_empty() {
            return Ok(Vec::new());
        }
        let (mut bytes, mut filled) = (vec![0; (range.end - range.start) as usize], 0);
        let mut stream = self.get(Some(range))?;
        while filled < bytes.len() {
            filled += self.read_from(&mut stream, &mut bytes[filled..])?;
        }
        Ok(bytes)
    }
}
