//! Amazon S3, and servers that speak its protocol, as a [`FileStore`].
//!
//! A folder is a prefix that some key starts with. Every call blocks, and none outlives its caller.

mod address;
mod client;
mod credentials;
mod failure;
mod listing;
mod reader;
mod settings;
mod signing;
mod upload;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use twox_hash::XxHash3_64;

use self::address::Address;
use self::client::{Client, Request};
use self::reader::Reader;
use crate::io::compression::Finish;
use crate::io::store::{FileStore, Kind, ObjectStore, ReadAt, Status, Upload, Writing};

pub(super) struct S3;

const FOLDER: Status = Status { kind: Kind::Folder, len: 0, inode: 0, block_size: None };

/// One version of an object.
struct Version {
    len: u64,
    etag: String,
}

impl Version {
    fn of(client: &Client, address: &Address) -> io::Result<Self> {
        client.call(&Request::new("HEAD", address), |response| {
            let len = client::header(&response, "content-length")?.parse().map_err(|_| failure::malformed())?;
            Ok(Self { len, etag: client::header(&response, "etag")?.into() })
        })
    }

    /// Some servers quote an entity tag in a header and not in a listing.
    fn number(&self) -> u64 {
        XxHash3_64::oneshot(self.etag.trim_matches('"').as_bytes())
    }

    fn status(&self) -> Status {
        Status { kind: Kind::File, len: self.len, inode: self.number(), block_size: None }
    }
}

impl FileStore for S3 {
    fn memory(&self, writing: bool) -> usize {
        if writing { upload::MEMORY } else { Reader::MEMORY }
    }

    fn status(&self, url: &Path) -> io::Result<Status> {
        use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied};

        let (address, client) = (Address::parse(url)?, Client::shared()?);
        let no_object = match address.names_object().then(|| Version::of(&client, &address)) {
            Some(Ok(version)) => return Ok(version.status()),
            Some(Err(cause)) if matches!(cause.kind(), NotFound | PermissionDenied | InvalidInput) => cause,
            Some(Err(cause)) => return Err(cause),
            None => failure::not_found(),
        };
        // The answer to a HEAD has no body, so it is the listing that tells what is wrong with a bucket or a key.
        match listing::has_keys(&client, &address) {
            Ok(has_keys) if has_keys || address.key.is_empty() => Ok(FOLDER),
            Ok(_) => Err(no_object),
            Err(cause) => Err(cause),
        }
    }

    fn entries(&self, url: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let address = Address::parse(url)?;
        listing::entries(&*Client::shared()?, &address)
    }

    fn open(&self, url: &Path) -> io::Result<Box<dyn ReadAt>> {
        let (address, client) = (Address::parse_object(url)?, Client::shared()?);
        let version = Version::of(&client, &address)?;
        Ok(Box::new(Reader::new(url, client, address, version)))
    }

    fn writing(&'static self) -> Writing {
        Writing::Uploaded(self)
    }
}

impl ObjectStore for S3 {
    fn upload(&self, url: &Path, temp_dir: &Path) -> io::Result<(Box<dyn Finish>, Box<dyn Upload>)> {
        let address = Address::parse_object(url)?;
        upload::start(Client::shared()?, address, temp_dir)
    }
}
