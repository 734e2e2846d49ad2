//! The names under a prefix, a page at a time.

use std::ffi::OsString;
use std::io;

use object_store::ListResult;
use object_store::list::PaginatedListOptions;

use super::FOLDER;
use super::bucket::Object;
use super::failure::malformed;
use super::reader::Version;
use crate::io::store::{Kind, Status};

/// The pages of the listing of a `folder`, with up to `size` names in each.
fn pages(folder: &Object, size: usize) -> impl Iterator<Item = io::Result<ListResult>> {
    let (prefix, mut next) = (folder.address.prefix(), Some(None));
    std::iter::from_fn(move || {
        let (store, page_token) = (folder.bucket.store.as_ref()?, next.take()?);
        let (delimiter, max_keys) = (Some("/".into()), Some(size));
        let options =
            PaginatedListOptions { delimiter, max_keys, page_token: page_token.clone(), ..Default::default() };
        let page = folder.wait(store.list_paginated(Some(&prefix), options));
        Some(page.and_then(|page| match page.page_token.filter(|token| !token.is_empty()) {
            token @ Some(_) if token == page_token => Err(malformed().into()),
            token => {
                next = token.map(Some);
                Ok(page.result)
            }
        }))
    })
}

pub(super) fn has_keys(folder: &Object) -> io::Result<bool> {
    // A page can be empty and not the last, where many keys have been deleted.
    let is_empty = |page: &ListResult| page.objects.is_empty() && page.common_prefixes.is_empty();
    pages(folder, 1).find(|page| !page.as_ref().is_ok_and(is_empty)).transpose().map(|page| page.is_some())
}

pub(super) fn entries(folder: &Object) -> io::Result<Vec<(OsString, Status)>> {
    let (prefix, mut entries) = (folder.address.prefix(), Vec::new());
    for page in pages(folder, 1000) {
        let ListResult { objects, common_prefixes, .. } = page?;
        // Some tools mark a folder with an empty object of its name.
        for object in objects.into_iter().filter(|own| own.location != folder.address.key || own.size > 0) {
            // Without a tag, the version is settled when the object is opened.
            let unknown = Status { kind: Kind::File, len: object.size, ..FOLDER };
            let status = object.e_tag.as_ref().map_or(unknown, |_| Version::from(&object).status());
            entries.push((object.location, status));
        }
        entries.extend(common_prefixes.into_iter().map(|key| (key, FOLDER)));
    }
    let named = |(key, status): (object_store::path::Path, Status)| {
        // Joined to a path, any other name would lead out of the folder.
        match key.as_ref().strip_prefix(&prefix).filter(|name| !name.is_empty() && !name.contains('/')) {
            Some(name) => Ok((name.into(), status)),
            None => Err(io::Error::other("it has a key that ends in a slash, or has two in a row")),
        }
    };
    entries.into_iter().map(named).collect()
}
