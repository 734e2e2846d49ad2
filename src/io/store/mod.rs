//! What a path can name beside local files: another file system, or a table.
//!
//! Inputs and outputs see only the traits here. The crate's root lists the schemes, each with its store.

mod files;
mod ranges;
mod table;

use std::io;
use std::path::Path;

#[cfg(feature = "s3")]
pub(crate) use files::changed;
pub(crate) use files::{
    Entry, FileStore, FolderStore, Kind, ObjectStore, Status, Upload, Writing, entries, open, reopen, status,
};
#[cfg(feature = "streaming")]
pub(crate) use files::{fetch, split_root};
pub(crate) use ranges::{RANGE_MEMORY, ReadAt, Section, Stored, shrunk};
pub use table::Dialect;
pub(crate) use table::{Chunks, OpenTable, Permits, Piece, TextTable};

use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::web;

/// A kind of URL.
pub(crate) struct Scheme {
    /// What such a URL starts with.
    pub(crate) prefix: &'static str,
    /// The cargo feature that it needs.
    pub(crate) feature: &'static str,
    pub(crate) store: Store,
}

/// What a scheme leads to. It is `None` where its feature is off.
#[derive(Clone, Copy)]
pub(crate) enum Store {
    Files(Option<&'static dyn FileStore>),
    Table(Option<OpenTable>),
}

fn scheme_of(path: &Path) -> Option<&'static Scheme> {
    crate::SCHEMES.iter().find(|scheme| path.as_os_str().as_encoded_bytes().starts_with(scheme.prefix.as_bytes()))
}

/// Whether `path` names a table.
pub(crate) fn is_table(path: &Path) -> bool {
    scheme_of(path).is_some_and(|scheme| matches!(scheme.store, Store::Table(_)))
}

/// Whether `path` names anything but a local file.
pub(crate) fn is_remote(path: &Path) -> bool {
    scheme_of(path).is_some()
}

/// Whether `path` is on a web server that sends only whole files. Such a file is read as a pipe is.
pub(crate) fn is_download(path: &Path) -> bool {
    web::is_url(path) && status(path).is_ok_and(|status| status.kind == Kind::Other)
}

/// The URL that `path` is, once it is known to be safe to show.
pub(crate) fn url(path: &Path) -> Result<&str> {
    let text = path.to_str().ok_or_else(|| Error::usage("a URL has to be UTF-8"))?;
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    // A bucket has no port, and a secret key can have a slash before its `@`.
    let has_password = |host: &str| {
        let is_port = |port: &str| port.parse::<u16>().is_ok() && !matches!(scheme, "s3" | "gs" | "az");
        !host.ends_with(']') && host.rsplit_once(':').is_some_and(|(_, port)| !is_port(port)) && rest.contains('@')
    };
    if rest.split(['/', '?']).next().is_some_and(|host| host.contains('@') || has_password(host)) {
        return Err(Error::usage(format!("{scheme}:// URLs take no user or password; remove them")));
    }
    match text.split_once('?').map(|(_, query)| query) {
        Some(query) if web::is_url(path) && query.contains(' ') => {
            return Err(Error::usage("the query of a URL has a space; write it as %20"));
        }
        Some(query) if scheme == "az" && query.contains("sig=") => {
            return Err(Error::usage("az:// URLs take no token; put it in AZURE_STORAGE_SAS_TOKEN"));
        }
        _ => {}
    }
    Ok(text)
}

/// The error for a URL of a store that this build lacks.
pub(crate) fn missing(path: &Path, feature: &str) -> Error {
    let advice = format!("this millrace was built without it; build it with --features {feature}");
    url(path)
        .map_or_else(|error| error, |url| Error::usage(format!("{url} needs the `{feature}` feature")).advise(&advice))
}

/// The file system that `path` is on, unless that is the local one.
pub(crate) fn file_store(path: &Path) -> io::Result<Option<&'static dyn FileStore>> {
    let Some(scheme) = scheme_of(path) else { return Ok(None) };
    let store = url(path).and_then(|url| match scheme.store {
        Store::Files(Some(store)) => Ok(store),
        Store::Table(Some(_)) => Err(Error::usage(format!("{url} is a table, where a file or a folder is needed"))),
        Store::Files(None) | Store::Table(None) => Err(missing(path, scheme.feature)),
    });
    store.map(Some).map_err(io::Error::other)
}

/// Opens the table that `path` names, to be read as text.
pub(crate) fn open_table(path: &Path, dialect: Dialect, config: &Config) -> Result<TextTable> {
    match scheme_of(path) {
        Some(Scheme { store: Store::Table(Some(open)), .. }) => open(url(path)?, dialect, config),
        Some(Scheme { store: Store::Table(None), feature, .. }) => Err(missing(path, feature)),
        _ => Err(Error::usage(format!("{} is no table", url(path)?))),
    }
}
