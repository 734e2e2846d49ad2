//! An open object. Every request names its version, so no two reads see different ones.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ureq::BodyReader;

use super::Version;
use super::address::Address;
use super::client::{CONNECTION_MEMORY, Client, Request, header};
use super::failure::{Failure, interrupted};
use crate::base::error::Error;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::store::{ReadAt, changed};

/// A SequenceFile's block is read in several places at once.
const STREAMS: usize = 4;
/// Each request that goes on where one ended asks for so many times as much, up to the longest. So a look at a header
/// gets no more than it wants, and a scan makes few requests and needs no buffer.
const GROWTH: u64 = 4;
const LONGEST: u64 = 64 * MIB as u64;

pub(super) struct Reader {
    url: PathBuf,
    client: Arc<Client>,
    address: Address,
    version: Version,
    /// With the last used at the back.
    streams: Mutex<Vec<Stream>>,
}

/// The answer to a request for a range.
struct Stream {
    body: BodyReader<'static>,
    left: Range<u64>,
    asked: u64,
}

impl Stream {
    /// Reads at least a byte. Neither `out` nor what is left may be empty.
    fn read(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        let most = (self.left.end - self.left.start).min(out.len() as u64) as usize;
        let len = self.body.read(&mut out[..most])?;
        self.left.start += len as u64;
        if self.left.is_empty() {
            // Meeting the end frees the connection for another request.
            let _ = self.body.read(&mut [0]);
        }
        if len == 0 { Err(interrupted("an answer was cut off")) } else { Ok(len) }
    }
}

impl Reader {
    pub(super) const MEMORY: usize = (STREAMS + 1) * CONNECTION_MEMORY;

    pub(super) fn new(url: &Path, client: Arc<Client>, address: Address, version: Version) -> Self {
        Self { url: url.into(), client, address, version, streams: Mutex::default() }
    }

    /// Asks for `range`, which is not empty. If `read` fails, it is called again with a new answer.
    fn get<T>(&self, range: Range<u64>, mut read: impl FnMut(Stream) -> Result<T, Failure>) -> io::Result<T> {
        let (span, Version { len, etag }) = (format!("{}-{}", range.start, range.end - 1), &self.version);
        let request = Request::new("GET", &self.address).header("range", format!("bytes={span}"));
        let result = self.client.call(&request.header("if-match", etag), |response| {
            // Not every server heeds those two headers.
            if header(&response, "etag")? != etag {
                return Err(Failure::permanent(changed()));
            }
            let sent = header(&response, "content-range").ok();
            if sent.map_or(range != (0..*len), |sent| sent != format!("bytes {span}/{len}")) {
                return Err(Failure::permanent(io::Error::other("the server sent another range than was asked for")));
            }
            let body = response.into_body().into_reader();
            read(Stream { body, left: range.clone(), asked: range.end - range.start })
        });
        result.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists => changed(),
            _ => cause,
        })
    }

    fn read(&self, out: &mut [u8], at: u64) -> io::Result<(Stream, usize)> {
        let known = self.streams.locked().extract_if(.., |stream| stream.left.start == at).next();
        let mut size = out.len() as u64;
        if let Some(mut stream) = known {
            // A server hangs up on a stream that has waited long, so a failure here only calls for a new one.
            if !stream.left.is_empty()
                && let Ok(len) = stream.read(out)
            {
                return Ok((stream, len));
            }
            size = size.max(LONGEST.min(GROWTH * stream.asked));
        }
        self.get(at..self.version.len.min(at + size), |mut stream| stream.read(out).map(|len| (stream, len)))
    }
}

impl ReadAt for Reader {
    fn len(&self) -> io::Result<u64> {
        Ok(self.version.len)
    }

    fn version(&self) -> u64 {
        self.version.number()
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        if out.is_empty() || at >= self.version.len {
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
        if range.end > self.version.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if range.is_empty() {
            return Ok(Vec::new());
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.get(range, |mut stream| {
            let mut filled = 0;
            while filled < bytes.len() {
                filled += stream.read(&mut bytes[filled..])?;
            }
            Ok(())
        })?;
        Ok(bytes)
    }
}
