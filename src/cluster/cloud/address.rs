//! The provider, the bucket and the key that a URL names.

use std::io;
use std::path::Path;

use object_store::path::Path as Key;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Provider {
    S3,
    Google,
    Azure,
    Web,
}

pub(super) struct Address {
    pub(super) provider: Provider,
    /// For a web server, the scheme. Its key is empty, since the whole URL is sent as it is.
    pub(super) bucket: String,
    pub(super) key: Key,
    /// Whether it can be nothing but a folder.
    pub(super) is_folder: bool,
}

impl Address {
    /// The key is taken as it stands, with no `%XX`.
    pub(super) fn parse(url: &Path) -> io::Result<Self> {
        let (scheme, rest) = url.to_str().and_then(|url| url.split_once("://")).unwrap_or_default();
        let provider = match scheme {
            "s3" => Provider::S3,
            "gs" => Provider::Google,
            "az" => Provider::Azure,
            _ => return Ok(Self { provider: Provider::Web, bucket: scheme.into(), key: Key::ROOT, is_folder: false }),
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_' | '$');
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$') || !bucket.chars().all(is_allowed) {
            return Err(io::Error::other(format!("expected {scheme}://BUCKET/KEY")));
        }
        let is_folder = key.is_empty() || key.ends_with('/');
        let key = Key::parse(key).ok().filter(|_| !key.starts_with('/')).ok_or_else(unfit_key)?;
        Ok(Self { provider, bucket: bucket.into(), key, is_folder })
    }

    pub(super) fn is_root(&self) -> bool {
        self.key.as_ref().is_empty()
    }

    /// What the keys in it start with, as a folder.
    pub(super) fn prefix(&self) -> String {
        if self.is_root() { String::new() } else { format!("{}/", self.key) }
    }
}

/// A server or a proxy may resolve such a key, and so reach another.
pub(super) fn unfit_key() -> io::Error {
    io::Error::other("a key cannot have . or .. between its slashes, two slashes in a row, or a control character")
}
