//! The URLs of web servers. Their query is no part of a file's name, and in a signed URL it is a credential.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) const SCHEMES: [&str; 2] = ["http://", "https://"];

pub(crate) fn is_url(path: &Path) -> bool {
    SCHEMES.iter().any(|scheme| path.as_os_str().as_bytes().starts_with(scheme.as_bytes()))
}

/// The part of `path` that has its folders and its extension.
pub(crate) fn without_query(path: &Path) -> &Path {
    let mut parts = path.as_os_str().as_bytes().split(|byte| matches!(byte, b'?' | b'#'));
    parts.next().filter(|_| is_url(path)).map_or(path, |first| OsStr::from_bytes(first).as_ref())
}

/// `message` with dots in place of the query of each URL.
pub(crate) fn hide_queries(message: &str) -> Cow<'_, str> {
    let query_of = |scheme: &str| {
        let start = message.find(scheme)?;
        Some(start + message[start..].find('?')? + 1)
    };
    let Some((before, rest)) = SCHEMES.into_iter().filter_map(query_of).min().map(|at| message.split_at(at)) else {
        return message.into();
    };
    let query = rest.split(' ').next().unwrap_or_default().trim_end_matches([':', ',', ';', '"', ')']);
    format!("{before}...{}", hide_queries(&rest[query.len()..])).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_neither_shown_nor_part_of_a_name() {
        let message = "why? https://h/a b.csv?sig=1/x, line 2: like http://h/c?k=2";
        assert_eq!(hide_queries(message), "why? https://h/a b.csv?..., line 2: like http://h/c?...");
        assert_eq!(without_query("https://h/a.csv?b=/c.gz".as_ref()), Path::new("https://h/a.csv"));
        assert_eq!(without_query("a?.csv".as_ref()), Path::new("a?.csv"));
    }
}
