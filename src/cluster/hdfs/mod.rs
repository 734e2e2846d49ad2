//! HDFS as a [`FileStore`], through hdfs-native.

mod client;
mod file;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use hdfs_native::client::FileStatus;
use hdfs_native::{Client, WriteOptions};

use self::client::call;
use self::file::{Reader, Writer};
use crate::io::compression::Finish;
use crate::io::store::{FileStore, FolderStore, Kind, ReadAt, Status, Writing};

pub(super) struct Hdfs;

fn status_of(file: &FileStatus) -> Status {
    let kind = if file.isdir { Kind::Folder } else { Kind::File };
    Status { kind, len: file.length as u64, inode: 0, block_size: file.blocksize.filter(|&size| size > 0) }
}

/// Whether a file's last block is still being written. The client reads only the `finished` blocks and does not tell
/// of another, but the name node charges that one in full to the space that the file has `consumed`.
fn has_open_block(file: &FileStatus, consumed: u64, finished: u64) -> bool {
    let (block, copies) = (file.blocksize.unwrap_or(0), file.replication.unwrap_or(0));
    file.length as u64 > finished || (block > 0 && copies > 0 && consumed == (finished + block) * u64::from(copies))
}

/// Gives the file `new` the group, the ACL and the mode of the `old` one at `path`, and its owner if the user may.
async fn inherit(client: &Client, new: &str, path: &str, old: &FileStatus) -> hdfs_native::Result<()> {
    // A name node may have ACLs switched off.
    if let Ok(acl) = client.get_acl_status(path).await {
        client.remove_acl(new).await?;
        if !acl.entries.is_empty() {
            client.modify_acl_entries(new, acl.entries).await?;
        }
    }
    client.set_permission(new, old.permission.into()).await?;
    if client.set_owner(new, Some(&old.owner), Some(&old.group)).await.is_err()
        && client.get_file_info(new).await?.group != old.group
    {
        client.set_owner(new, None, Some(&old.group)).await?;
    }
    Ok(())
}

impl FileStore for Hdfs {
    fn memory(&self, writing: bool) -> usize {
        if writing { Writer::MEMORY } else { Reader::MEMORY }
    }

    fn status(&self, url: &Path) -> io::Result<Status> {
        call(url, |client, path| async move { client.get_file_info(&path).await }).map(|file| status_of(&file))
    }

    fn entries(&self, url: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let files = call(url, |client, path| async move { client.list_status(&path, false).await })?;
        Ok(files
            .iter()
            .map(|file| (file.path.rsplit('/').next().unwrap_or_default().into(), status_of(file)))
            .collect())
    }

    fn open(&self, url: &Path) -> io::Result<Box<dyn ReadAt>> {
        let (file, status, usage) = call(url, |client, path| async move {
            let (status, usage) = (client.get_file_info(&path).await?, client.get_content_summary(&path).await?);
            Ok((client.read(&path).await?, status, usage))
        })?;
        if has_open_block(&status, usage.space_consumed, file.file_length() as u64) {
            let advice = "wait for its writer, or close it with `hdfs debug recoverLease -path`";
            return Err(io::Error::other(format!("it is still open for writing, so its end cannot be read; {advice}")));
        }
        Ok(Box::new(Reader::new(url, file)))
    }

    fn writing(&'static self) -> Writing {
        Writing::Renamed(self)
    }
}

impl FolderStore for Hdfs {
    fn create(&self, url: &Path) -> io::Result<Box<dyn Finish>> {
        let options = WriteOptions::default().create_parent(false);
        let file = call(url, |client, path| async move { client.create(&path, options).await })?;
        Ok(Box::new(Writer(Some(file))))
    }

    fn create_folder(&self, url: &Path) -> io::Result<()> {
        call(url, |client, path| async move { client.mkdirs(&path, 0o777, true).await })
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let (_, from) = client::split(from)?;
        call(to, |client, to| async move {
            if replace && let Ok(old) = client.get_file_info(&to).await {
                inherit(&client, &from, &to, &old).await?;
            }
            client.rename(&from, &to, replace).await
        })
    }

    fn remove(&self, url: &Path) -> io::Result<()> {
        call(url, |client, path| async move { client.delete(&path, true).await }).map(drop)
    }
}

/// Creates a folder that only its owner can enter.
#[cfg(feature = "yarn")]
pub(super) fn create_private_folder(url: &Path) -> io::Result<()> {
    call(url, |client, path| async move { client.mkdirs(&path, 0o700, true).await })
}

/// `url` with the path of `other`.
#[cfg(feature = "yarn")]
pub(super) fn with_path_of(url: &Path, other: &Path) -> io::Result<std::path::PathBuf> {
    Ok(format!("hdfs://{}{}", client::split(url)?.0, client::split(other)?.1).into())
}
