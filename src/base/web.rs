//! The URLs of web servers. Their query is no part of a file's name, and in a signed URL it is a credential.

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

/// `message` with dots in place of the query of each URL. If it `quotes_values`, a URL in quotes is the user's data, and stays.
pub(crate) fn hide_queries(message: &str, quotes_values: bool) -> String {
    let mut is_in_url = false;
    let hide = |word: &str| {
        let start = SCHEMES.iter().filter_map(|scheme| word.to_ascii_lowercase().find(scheme)).min();
        // The path of a URL can have spaces, and its query cannot.
        is_in_url = start.map_or(is_in_url, |start| !(quotes_values && word[..start].contains('\'')));
        match word.split_once('?').filter(|(_, query)| is_in_url && !query.is_empty()) {
            Some((before, query)) => {
                is_in_url = false;
                format!("{before}?...{}", &query[query.trim_end_matches([':', ',', ';', '"', '\'', ')']).len()..])
            }
            None => word.into(),
        }
    };
    message.split(' ').map(hide).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_neither_shown_nor_part_of_a_name() {
        let message = "why? https://h/a b.csv?sig=1/x, line 2: like http://h/c?k=2";
        assert_eq!(hide_queries(message, true), "why? https://h/a b.csv?..., line 2: like http://h/c?...");
        let quoted = [true, false].map(|quotes_values| hide_queries("'HTTP://h/?id=7' is bad", quotes_values));
        assert_eq!(quoted, ["'HTTP://h/?id=7' is bad", "'HTTP://h/?...' is bad"]);
        assert_eq!(without_query("https://h/a.csv?b=/c.gz".as_ref()), Path::new("https://h/a.csv"));
        assert_eq!(without_query("a?.csv".as_ref()), Path::new("a?.csv"));
    }
}
