//! An object on its way: a multipart upload, of which nothing can be seen until it is published.
//!
//! A part has to be kept in case it has to be sent again, and it can be larger than the budget. So each waits in a temporary
//! file with no name. The crate is given a stand-in of the same length, and the transport sends the file in its place.

use std::collections::VecDeque;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, RwLock};
use std::thread::JoinHandle;

use bytes::Bytes;
use object_store::{Attribute, Attributes, GetOptions, MultipartUpload, ObjectStoreExt, PutPayload};
use ureq::http;

use super::address::Provider;
use super::aws::IS_EXCLUSIVE;
use super::bucket::Object;
use super::failure::Failure;
use super::transport::CONNECTION_MEMORY;
use crate::base::error::Error;
use crate::base::memory::{KIB, MIB};
use crate::base::sync::{Locked, unpoisoned};
use crate::io::compression::Finish;
use crate::io::store::{Section, Upload};

/// How many parts are sent at once. A writer that is faster waits.
const SENDERS: usize = 4;
/// The connections, and the tags of all parts both as a list and as XML.
pub(super) const MEMORY: usize = SENDERS * (CONNECTION_MEMORY + 64 * KIB) + 2 * MIB;

/// The limits of S3 and Google on the number and the least size of parts, and that of Azure on their size.
const MOST_PARTS: usize = 10_000;
const LEAST_PART_MIB: u64 = 5;
const LARGEST_PART_MIB: u64 = 4000;
const PART_MIB: u64 = 32;
const PART_VARIABLE: &str = "MILLRACE_UPLOAD_PART_MIB";
/// After so many parts of one size the rest have the largest, so that an object can reach 5 TiB.
const EQUAL_PARTS: usize = 8600;
const _: () = assert!((MOST_PARTS - EQUAL_PARTS) as u64 * LARGEST_PART_MIB > 5 << 20);

tokio::task_local! {
    /// The part that is being sent.
    pub(super) static PART: Arc<Part>;
}

/// The sizes of the parts of an object.
#[derive(Clone, Copy)]
struct PartSizes {
    usual_mib: u64,
    /// Whether the server takes only parts of one size.
    are_equal: bool,
}

impl PartSizes {
    fn of(object: &Object) -> io::Result<Self> {
        let transport = &object.bucket.transport;
        let usual_mib = transport.variables().get(PART_VARIABLE).map_or(Some(PART_MIB), |size| size.parse().ok());
        let usual_mib =
            usual_mib.filter(|size| (LEAST_PART_MIB..=LARGEST_PART_MIB).contains(size)).ok_or_else(|| {
                io::Error::other(format!("{PART_VARIABLE} has to be from {LEAST_PART_MIB} to {LARGEST_PART_MIB}"))
            })?;
        Ok(Self { usual_mib, are_equal: transport.rules().signer.as_ref().is_some_and(|own| own.needs_equal_parts()) })
    }

    /// The bytes of the part that follows so many others.
    fn after(self, before: usize) -> io::Result<u64> {
        match before {
            MOST_PARTS.. => Err(io::Error::other(format!(
                "it is larger than an object can be; write it with --part-size, or raise {PART_VARIABLE}"
            ))),
            EQUAL_PARTS.. if !self.are_equal => Ok(LARGEST_PART_MIB * MIB as u64),
            _ => Ok(self.usual_mib * MIB as u64),
        }
    }
}

/// What the writer, its senders and the owner of the upload share.
struct Multipart {
    object: Object,
    parts: Mutex<Box<dyn MultipartUpload>>,
    /// The metadata by which it knows its own object.
    mark: String,
    is_whole: AtomicBool,
    /// Set when it has been published or is being aborted.
    has_ended: AtomicBool,
    /// Shared while a part is sent, since one that arrived after the abort could stay on the server.
    sending: RwLock<()>,
}

/// The name of that metadata. Azure allows no hyphen in one.
fn mark_name(object: &Object) -> Attribute {
    let is_azure = object.address.provider == Provider::Azure;
    Attribute::Metadata(if is_azure { "millrace_upload" } else { "millrace-upload" }.into())
}

pub(super) fn start(object: Object, temp_dir: &Path) -> io::Result<(Box<dyn Finish>, Box<dyn Upload>)> {
    if object.address.is_folder {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let (sizes, mark) = (PartSizes::of(&object)?, format!("{:016x}", RandomState::new().hash_one(())));
    let attributes = Attributes::from_iter([(mark_name(&object), mark.clone())]);
    let parts = object.wait(object.store.put_multipart_opts(&object.address.key, attributes.into()))?.into();
    let (is_whole, has_ended, sending) = Default::default();
    let upload = Arc::new(Multipart { object, parts, mark, is_whole, has_ended, sending });
    let (part, senders, count, has_failed) = Default::default();
    let writer = Writer { upload: upload.clone(), temp_dir: temp_dir.into(), sizes, part, senders, count, has_failed };
    Ok((Box::new(writer), Box::new(Owner(upload))))
}

fn given_up() -> io::Error {
    io::Error::other("the upload has been given up")
}

impl Multipart {
    /// Whether the object at its key is the one that it made.
    fn is_there(&self) -> io::Result<bool> {
        let Object { store, address, .. } = &self.object;
        let found = self.object.wait(store.get_opts(&address.key, GetOptions::new().with_head(true)))?;
        Ok(found.attributes.get(&mark_name(&self.object)).is_some_and(|mark| **mark == *self.mark))
    }
}

/// Aborts the upload when it is dropped, wherever the writer is by then.
struct Owner(Arc<Multipart>);

impl Upload for Owner {
    fn publish(&self, replace: bool) -> io::Result<()> {
        let Multipart { object, parts, is_whole, has_ended, .. } = &*self.0;
        if !is_whole.load(Relaxed) {
            return Err(given_up());
        }
        let completed = object.wait(IS_EXCLUSIVE.scope(!replace, parts.locked().complete())).map(drop);
        // If the answer to an attempt was lost, the next is refused although the object is there.
        completed.or_else(|cause| if self.0.is_there().unwrap_or(false) { Ok(()) } else { Err(cause) })?;
        has_ended.store(true, Relaxed);
        Ok(())
    }

    fn withdraw(&self) {
        let object = &self.0.object;
        if self.0.has_ended.load(Relaxed) && self.0.is_there().unwrap_or(true) {
            let _ = object.wait(object.store.delete(&object.address.key));
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !self.0.has_ended.swap(true, Relaxed) {
            let _idle = unpoisoned(self.0.sending.write());
            let _ = self.0.object.wait(self.0.parts.locked().abort());
        }
    }
}

pub(super) struct Part {
    file: Arc<File>,
    len: u64,
    upload: Arc<Multipart>,
}

impl Part {
    /// As many zeros as it has bytes. They are all the same pages, which are never touched.
    fn stand_in(&self) -> PutPayload {
        static ZEROS: LazyLock<Bytes> = LazyLock::new(|| vec![0; MIB].into());
        (0..self.len).step_by(MIB).map(|start| ZEROS.slice(..(self.len - start).min(MIB as u64) as usize)).collect()
    }

    /// Whether `request` has its stand-in, and is not one for credentials.
    pub(super) fn is_body_of(&self, request: &http::request::Parts) -> bool {
        request.headers.get(http::header::CONTENT_LENGTH).is_some_and(|len| *len == self.len.to_string())
    }

    /// Its bytes, which break off when the upload is given up.
    pub(super) fn reader(&self) -> Result<impl Read + use<>, Failure> {
        if self.upload.has_ended.load(Relaxed) {
            return Err(Failure::permanent(given_up()));
        }
        Ok(PartBody(Section { file: self.file.clone(), at: 0, end: self.len }, self.upload.clone()))
    }
}

struct PartBody(Section<Arc<File>>, Arc<Multipart>);

impl Read for PartBody {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.1.has_ended.load(Relaxed) { Err(given_up()) } else { self.0.read(out) }
    }
}

struct Writer {
    upload: Arc<Multipart>,
    temp_dir: PathBuf,
    sizes: PartSizes,
    /// The part that is being filled, and the number of those before it.
    part: Option<Part>,
    count: usize,
    /// The parts on their way, in order.
    senders: VecDeque<JoinHandle<io::Result<()>>>,
    has_failed: bool,
}

impl Writer {
    /// Waits until at most so `many` parts are on their way.
    fn wait(&mut self, many: usize) -> io::Result<()> {
        while self.senders.len() > many
            && let Some(sender) = self.senders.pop_front()
        {
            sender.join().map_err(|_| given_up())??;
        }
        Ok(())
    }

    /// Starts to send the part that has been filled.
    fn send(&mut self) -> io::Result<()> {
        let Some(part) = self.part.take() else { return Ok(()) };
        self.wait(SENDERS - 1)?;
        let (request, upload) = (self.upload.parts.locked().put_part(part.stand_in()), self.upload.clone());
        self.senders.push_back(std::thread::Builder::new().spawn(move || {
            let _sending = unpoisoned(upload.sending.read());
            upload.object.wait(PART.scope(Arc::new(part), request))
        })?);
        self.count += 1;
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let failed = |cause| io::Error::other(Error::io("write to", &self.temp_dir, cause));
        let size = self.sizes.after(self.count)?;
        let part = match &mut self.part {
            Some(part) => part,
            None => {
                let file = tempfile::tempfile_in(&self.temp_dir).map_err(failed)?.into();
                self.part.insert(Part { file, len: 0, upload: self.upload.clone() })
            }
        };
        let bytes = &bytes[..(size - part.len).min(bytes.len() as u64) as usize];
        part.file.write_all(bytes).map_err(failed)?;
        part.len += bytes.len() as u64;
        if part.len == size {
            self.send()?;
        }
        Ok(bytes.len())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes {
            _ if self.has_failed => Err(given_up()),
            [] => Ok(0),
            _ => self.append(bytes).inspect_err(|_| self.has_failed = true),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.has_failed {
            return Err(given_up());
        }
        self.send()?;
        self.wait(0).map(|()| self.upload.is_whole.store(true, Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_needs_equal_parts_gets_them_or_an_error() {
        let sizes =
            |are_equal| (0..).map_while(move |before| PartSizes { usual_mib: 32, are_equal }.after(before).ok());
        assert_eq!(sizes(true).collect::<Vec<_>>(), [32 << 20; MOST_PARTS]);
        assert!(sizes(false).count() == MOST_PARTS && sizes(false).sum::<u64>() > 5 << 40);
    }
}
