//! An object on its way: a multipart upload, of which nothing can be seen until it is published.
//!
//! A part has to be hashed before it is sent and kept in case it has to be sent again, and the parts of a large object
//! are larger than any budget. So each waits in a temporary file with no name, and not in memory.

use std::collections::VecDeque;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, RwLock};
use std::thread::JoinHandle;

use ring::digest;

use super::address::Address;
use super::client::{CONNECTION_MEMORY, Client, Payload, Request, child, header, xml};
use super::signing::{hex, sha256};
use crate::base::error::Error;
use crate::base::memory::{KIB, MIB};
use crate::base::sync::unpoisoned;
use crate::io::compression::Finish;
use crate::io::store::{Section, Upload};

/// How many parts are sent at once. A writer that is faster waits.
const SENDERS: usize = 4;
/// S3's limit.
const MOST_PARTS: usize = 10_000;
/// The connections, and the tags of all parts both as a list and as XML.
pub(super) const MEMORY: usize = SENDERS * (CONNECTION_MEMORY + 64 * KIB) + 2 * MIB;
/// The metadata by which an upload knows its own object.
const MARK: &str = "x-amz-meta-millrace-upload";

/// The size of the part that follows so many others. It doubles after every thousand.
const fn part_size(before: usize) -> u64 {
    (8 * MIB as u64) << (before / 1000)
}

// No part passes S3's limit of 5 GiB, and together they hold more than 5 TiB.
const _: () = assert!(part_size(MOST_PARTS - 1) <= 5 << 30 && 1000 * (part_size(MOST_PARTS) - part_size(0)) > 5 << 40);

/// What the writer, its senders and the owner of the upload share.
struct Multipart {
    client: Arc<Client>,
    address: Address,
    id: String,
    mark: String,
    /// The entity tags of all parts, once the writer has finished.
    tags: OnceLock<Vec<String>>,
    /// Set when it has been published or is being aborted.
    has_ended: AtomicBool,
    /// Shared while a part is sent, since one that arrived after the abort could stay on the server.
    sending: RwLock<()>,
}

pub(super) fn start(
    client: Arc<Client>,
    address: Address,
    temp_dir: &Path,
) -> io::Result<(Box<dyn Finish>, Box<dyn Upload>)> {
    let mark = format!("{:016x}", RandomState::new().hash_one(()));
    let id = client.call(&Request::new("POST", &address).query("uploads", "").header(MARK, &mark), |response| {
        xml(response, "InitiateMultipartUploadResult", |root| child(root, "UploadId").map(String::from))
    })?;
    let (tags, has_ended, sending) = Default::default();
    let upload = Arc::new(Multipart { client, address, id, mark, tags, has_ended, sending });
    let (part, senders, tags) = Default::default();
    let writer = Writer { upload: upload.clone(), temp_dir: temp_dir.into(), part, senders, tags, has_failed: false };
    Ok((Box::new(writer), Box::new(Owner(upload))))
}

fn given_up() -> io::Error {
    io::Error::other("the upload has been given up")
}

impl Multipart {
    fn request(&self, method: &'static str) -> Request<'_> {
        Request::new(method, &self.address).query("uploadId", &self.id)
    }

    /// Sends the part with that `number`, from 1 up, and gives its entity tag.
    fn send(&self, number: usize, part: Part) -> io::Result<String> {
        let _sending = unpoisoned(self.sending.read());
        if self.has_ended.load(Relaxed) {
            return Err(given_up());
        }
        let Part { file, len, hash } = part;
        let open = || Box::new(PartBody(Section { file: &file, at: 0, end: len }, &self.has_ended)) as Box<dyn Read>;
        let payload = Payload { len, sha256: hex(hash.finish()), open: &open };
        let request = self.request("PUT").query("partNumber", number).payload(payload).until(&self.has_ended);
        self.client.call(&request, |response| header(&response, "etag").map(String::from))
    }

    fn complete(&self, replace: bool) -> io::Result<()> {
        let mut list = String::from(r#"<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">"#);
        for (number, tag) in (1..).zip(self.tags.get().ok_or_else(given_up)?) {
            let tag = tag.replace('&', "&amp;").replace('<', "&lt;");
            list += &format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
        }
        list += "</CompleteMultipartUpload>";
        let open = || Box::new(list.as_bytes()) as Box<dyn Read>;
        let payload = Payload { len: list.len() as u64, sha256: sha256(list.as_bytes()), open: &open };
        let request = self.request("POST").header("content-type", "application/xml").payload(payload);
        let request = if replace { request } else { request.header("if-none-match", "*") };
        self.client.call(&request, |response| xml(response, "CompleteMultipartUploadResult", |_| Ok(())))
    }

    /// Whether the object at its key is the one that it made.
    fn is_there(&self) -> io::Result<bool> {
        let request = Request::new("HEAD", &self.address);
        self.client.call(&request, |response| Ok(header(&response, MARK).is_ok_and(|mark| mark == self.mark)))
    }
}

/// The bytes of a part, which break off when the upload is given up.
struct PartBody<'a>(Section<&'a File>, &'a AtomicBool);

impl Read for PartBody<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.1.load(Relaxed) { Err(given_up()) } else { self.0.read(out) }
    }
}

/// Aborts the upload when it is dropped, wherever the writer is by then.
struct Owner(Arc<Multipart>);

impl Upload for Owner {
    fn publish(&self, replace: bool) -> io::Result<()> {
        // If the answer to an attempt was lost, the next is refused although the object is there.
        self.0
            .complete(replace)
            .or_else(|cause| if self.0.is_there().unwrap_or(false) { Ok(()) } else { Err(cause) })?;
        self.0.has_ended.store(true, Relaxed);
        Ok(())
    }

    fn withdraw(&self) {
        if self.0.has_ended.load(Relaxed) && self.0.is_there().unwrap_or(true) {
            let _ = self.0.client.call(&Request::new("DELETE", &self.0.address), |_| Ok(()));
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !self.0.has_ended.swap(true, Relaxed) {
            let _idle = unpoisoned(self.0.sending.write());
            let _ = self.0.client.call(&self.0.request("DELETE").until(self.0.client.is_down()), |_| Ok(()));
        }
    }
}

struct Part {
    file: File,
    len: u64,
    hash: digest::Context,
}

struct Writer {
    upload: Arc<Multipart>,
    temp_dir: PathBuf,
    /// The part that is being filled.
    part: Option<Part>,
    /// The parts on their way, in order, and the tags of those before them.
    senders: VecDeque<JoinHandle<io::Result<String>>>,
    tags: Vec<String>,
    has_failed: bool,
}

impl Writer {
    fn parts_before(&self) -> usize {
        self.tags.len() + self.senders.len()
    }

    fn of_temp_dir(&self, cause: io::Error) -> io::Error {
        io::Error::other(Error::io("write to", &self.temp_dir, cause))
    }

    fn take_part(&mut self) -> io::Result<Part> {
        self.part.take().map(Ok).unwrap_or_else(|| {
            let file = tempfile::tempfile_in(&self.temp_dir).map_err(|cause| self.of_temp_dir(cause))?;
            Ok(Part { file, len: 0, hash: digest::Context::new(&digest::SHA256) })
        })
    }

    /// Waits until at most so `many` parts are on their way.
    fn wait(&mut self, many: usize) -> io::Result<()> {
        while self.senders.len() > many
            && let Some(sender) = self.senders.pop_front()
        {
            self.tags.push(sender.join().map_err(|_| given_up())??);
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let before = self.parts_before();
        if before == MOST_PARTS {
            return Err(io::Error::other("it is larger than an object can be; write it in parts"));
        }
        let mut part = self.take_part()?;
        let bytes = &bytes[..(part_size(before) - part.len).min(bytes.len() as u64) as usize];
        part.file.write_all(bytes).map_err(|cause| self.of_temp_dir(cause))?;
        part.hash.update(bytes);
        part.len += bytes.len() as u64;
        if part.len < part_size(before) {
            self.part = Some(part);
        } else {
            self.wait(SENDERS - 1)?;
            let upload = self.upload.clone();
            self.senders.push_back(std::thread::Builder::new().spawn(move || upload.send(before + 1, part))?);
        }
        Ok(bytes.len())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.has_failed {
            return Err(given_up());
        }
        self.append(bytes).inspect_err(|_| self.has_failed = true)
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
        self.wait(SENDERS - 1)?;
        // Even an empty object has a part.
        let before = self.parts_before();
        let last = (self.part.is_some() || before == 0).then(|| self.take_part()).transpose()?;
        let last = last.map(|part| self.upload.send(before + 1, part)).transpose()?;
        self.wait(0)?;
        let Self { upload, mut tags, .. } = *self;
        tags.extend(last);
        upload.tags.set(tags).map_err(|_| given_up())
    }
}
