//! A plan's own folder on HDFS, which holds what is shipped and what comes back. It goes when the last job ends.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use hadoop_native::security::user::User;

use super::client::site_properties;
use crate::base::memory::MIB;
use crate::cluster::hdfs;
use crate::io::compression::Finish;
use crate::io::store::{self, FileStore, FolderStore, Section, Writing};
use crate::{Cancel, Error, Result};

/// The property that names the folder in which to make it.
pub(super) const PROPERTY: &str = "millrace.staging";

pub(super) struct Staging {
    pub(super) url: String,
}

/// The file system of a URL.
pub(super) fn store_of(path: &Path) -> io::Result<&'static dyn FolderStore> {
    match store::file_store(path)?.map(FileStore::writing) {
        Some(Writing::Renamed(store)) => Ok(store),
        _ => Err(io::Error::other("it is not an hdfs:// URL")),
    }
}

/// Creates a file, and the folders above it.
pub(super) fn create(path: &Path) -> Result<Box<dyn Finish>> {
    let create = |store: &dyn FolderStore| {
        path.parent().map_or(Ok(()), |folder| store.create_folder(folder))?;
        store.create(path)
    };
    store_of(path).and_then(create).map_err(|cause| Error::io("create", path, cause))
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = create(path)?;
    file.write_all(bytes).and_then(|()| file.finish()).map_err(|cause| Error::io("write", path, cause))
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = store::open(path).and_then(|file| BufReader::new(Section::from(file, 0)).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|cause| Error::io("read", path, cause))
}

/// Under Kerberos the user is the principal that has a ticket.
fn home() -> Result<String> {
    let authentication = site_properties("core-site.xml").remove("hadoop.security.authentication");
    let user = User::get_user_info(None, authentication.is_some_and(|way| way.eq_ignore_ascii_case("kerberos")));
    let unknown = || Error::usage("cannot tell whose home on HDFS to use; set HADOOP_USER_NAME");
    Ok(format!("hdfs:///user/{}", user.effective_user.or(user.real_user).ok_or_else(unknown)?))
}

/// A new name in the folder `parent`, which listings of input pass over.
fn hidden_in(parent: &str) -> String {
    format!("{}/.millrace-{:016x}", parent.trim_end_matches('/'), RandomState::new().hash_one(()))
}

impl Staging {
    /// Makes a folder that only the user can read, in `parent` or else in the user's home on the default file system.
    pub(super) fn create(parent: Option<&str>) -> Result<Self> {
        let parent = parent.map_or_else(home, |parent| Ok(parent.into()))?;
        // Hadoop takes lists of URIs, in which these would mean something.
        if !parent.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-@".contains(c)) {
            let advice = format!("name another with --cluster-set {PROPERTY}=URL");
            return Err(Error::usage(format!("Hadoop cannot ship files from {parent}; {advice}")));
        }
        let url = hidden_in(&parent);
        let made = store_of(url.as_ref()).and_then(|_| hdfs::create_private_folder(url.as_ref()));
        made.map_err(|cause| Error::io("create the job's folder in", parent.as_ref(), cause))?;
        Ok(Self { url })
    }

    /// A free name beside `output`, on this file system, for Hadoop to make its output folder under. HDFS gives a file
    /// the group and the default ACL of the folder that it is made in, and a rename changes neither.
    pub(super) fn beside(&self, output: &Path) -> io::Result<Self> {
        let parent = hdfs::with_path_of(self.url.as_ref(), &output.join(".."))?;
        let hidden = Self { url: hidden_in(&parent.to_string_lossy()) };
        // This makes the folders above it, and fails before any work if the user may not write there.
        let store = store_of(&parent)?;
        store.create_folder(hidden.url.as_ref())?;
        store.remove(hidden.url.as_ref()).map(|()| hidden)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.url).join(name)
    }

    /// Whether a rename can take files from here to `url`. One file system can go by several names, but no other
    /// has this folder.
    pub(super) fn can_move_to(&self, url: &Path) -> bool {
        store_of(url).and_then(|store| store.status(&hdfs::with_path_of(url, self.url.as_ref())?)).is_ok()
    }

    /// Copies a file into the folder, unless an earlier job has.
    pub(super) fn copy(&self, from: &Path, name: &str, cancel: &Cancel) -> Result<PathBuf> {
        let (path, failed) = (self.path(name), |cause| Error::io("ship", from, cause));
        if store::status(&path).is_ok() {
            return Ok(path);
        }
        let (mut source, mut buffer) = (Section::from(store::open(from).map_err(failed)?, 0), vec![0; MIB]);
        let mut file = create(&path)?;
        while let len @ 1.. = source.read(&mut buffer).map_err(failed)? {
            cancel.check()?;
            file.write_all(&buffer[..len]).map_err(failed)?;
        }
        file.finish().map(|()| path).map_err(failed)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = store_of(self.url.as_ref()).and_then(|store| store.remove(self.url.as_ref()));
    }
}
