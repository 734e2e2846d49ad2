//! The names under a prefix, a page at a time.

use std::ffi::OsString;
use std::io;

use percent_encoding::percent_decode_str;
use roxmltree::Node;

use super::address::Address;
use super::client::{Client, Request, child, xml};
use super::failure::{Failure, malformed};
use super::{FOLDER, Version};
use crate::io::store::{Kind, Status};

struct Page {
    /// Each whole key or prefix.
    found: Vec<(String, Status)>,
    /// The token of the next page.
    next: Option<String>,
}

impl Page {
    fn fetch(client: &Client, folder: &Address, token: Option<&str>, size: usize) -> io::Result<Self> {
        // XML cannot hold every character of a key, so they are asked for with escapes.
        let request = Request::of_bucket("GET", folder).query("list-type", 2).query("encoding-type", "url");
        let request = request.query("prefix", folder.prefix()).query("delimiter", "/").query("max-keys", size);
        let request = token.into_iter().fold(request, |request, token| request.query("continuation-token", token));
        let page = client.call(&request, |response| xml(response, "ListBucketResult", Self::parse))?;
        if token.is_some() && page.next.as_deref() == token { Err(malformed().error) } else { Ok(page) }
    }

    fn parse(root: Node<'_, '_>) -> Result<Self, Failure> {
        let is_escaped = child(root, "EncodingType").is_ok_and(|encoding| encoding == "url");
        let decode = |key: &str| match is_escaped {
            true => percent_decode_str(&key.replace('+', " ")).decode_utf8().map(String::from).map_err(|_| malformed()),
            false => Ok(key.into()),
        };
        let mut found = Vec::new();
        for node in root.children() {
            if node.has_tag_name("Contents") {
                let len = child(node, "Size")?.parse().map_err(|_| malformed())?;
                // Without a tag, the version is settled when the object is opened.
                let unknown = Status { kind: Kind::File, len, ..FOLDER };
                let status = child(node, "ETag").map_or(unknown, |etag| Version { len, etag: etag.into() }.status());
                found.push((decode(child(node, "Key")?)?, status));
            } else if node.has_tag_name("CommonPrefixes") {
                found.push((decode(child(node, "Prefix")?)?, FOLDER));
            }
        }
        let is_truncated = child(root, "IsTruncated")? == "true";
        let next = is_truncated.then(|| child(root, "NextContinuationToken")).transpose()?;
        Ok(Self { found, next: next.map(Into::into) })
    }
}

pub(super) fn has_keys(client: &Client, folder: &Address) -> io::Result<bool> {
    // A page can be empty and not the last, where many keys have been deleted.
    let mut page = Page::fetch(client, folder, None, 1)?;
    while let (true, Some(token)) = (page.found.is_empty(), &page.next) {
        page = Page::fetch(client, folder, Some(token), 1)?;
    }
    Ok(!page.found.is_empty())
}

pub(super) fn entries(client: &Client, folder: &Address) -> io::Result<Vec<(OsString, Status)>> {
    let (prefix, mut entries, mut token) = (folder.prefix(), Vec::new(), None);
    loop {
        let page = Page::fetch(client, folder, token.as_deref(), 1000)?;
        // Some tools mark a folder with an empty object of its name.
        for (key, status) in page.found.into_iter().filter(|(key, _)| *key != prefix) {
            let name = key.strip_prefix(&prefix).ok_or_else(|| malformed().error)?;
            let name = name.strip_suffix('/').unwrap_or(name);
            // Joined to a path, such a name would lead out of the folder.
            if matches!(name, "" | "." | "..") || name.contains('/') {
                return Err(io::Error::other(format!("its key {key:?} cannot be taken for a path")));
            }
            entries.push((name.into(), status));
        }
        token = page.next;
        if token.is_none() {
            return Ok(entries);
        }
    }
}
