//! S3, Google Cloud Storage, Azure Blob Storage and web servers as a [`FileStore`], through the `object_store` crate.
//!
//! That crate makes the requests, reads the answers and retries. Our [transport] sends them from the calling thread, so every
//! call blocks and none outlives its caller. A folder is a prefix that some key starts with.

mod address;
mod aws;
mod azure;
mod bucket;
mod failure;
mod google;
mod listing;
mod proxy;
mod reader;
mod transport;
mod upload;
mod variables;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;

use self::address::Provider;
use self::bucket::Object;
use self::reader::{Reader, Version};
use crate::io::compression::Finish;
use crate::io::store::{FileStore, Kind, ObjectStore, ReadAt, Status, Upload, Writing};

pub(super) struct Cloud;

const FOLDER: Status = Status { kind: Kind::Folder, len: 0, inode: 0, block_size: None };

impl FileStore for Cloud {
    fn memory(&self, writing: bool) -> usize {
        if writing { upload::MEMORY } else { Reader::MEMORY }
    }

    fn status(&self, url: &Path) -> io::Result<Status> {
        use ErrorKind::{InvalidInput, IsADirectory, NotFound, PermissionDenied};

        let object = Object::at(url)?;
        let no_object = match Version::of(&object) {
            Ok(version) => return Ok(version.status()),
            Err(cause) if object.address.provider == Provider::Web => return Err(cause),
            Err(cause) if cause.kind() == IsADirectory => failure::not_found(),
            Err(cause) if matches!(cause.kind(), NotFound | PermissionDenied | InvalidInput) => cause,
            Err(cause) => return Err(cause),
        };
        // The answer to a HEAD has no body, so it is the listing that tells what is wrong with a bucket or a key.
        if listing::has_keys(&object)? || object.address.is_root() { Ok(FOLDER) } else { Err(no_object) }
    }

    fn entries(&self, url: &Path) -> io::Result<Vec<(OsString, Status)>> {
        listing::entries(&Object::at(url)?)
    }

    fn open(&self, url: &Path) -> io::Result<Box<dyn ReadAt>> {
        Ok(Box::new(Reader::new(url, Object::at(url)?)?))
    }

    fn writing(&'static self) -> Writing {
        Writing::Uploaded(self)
    }
}

impl ObjectStore for Cloud {
    fn upload(&self, url: &Path, temp_dir: &Path) -> io::Result<(Box<dyn Finish>, Box<dyn Upload>)> {
        upload::start(Object::at(url)?, temp_dir)
    }
}
