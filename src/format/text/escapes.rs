//! The backslash in a column's name, which takes the meaning from the character after it.

/// The offset of the first of `marks` in `text` that no backslash escapes.
pub(crate) fn find_unescaped(text: &str, marks: &[u8]) -> Option<usize> {
    let mut escaped = false;
    text.bytes().position(|byte| {
        let found = !escaped && marks.contains(&byte);
        escaped = !escaped && byte == b'\\';
        found
    })
}

/// The parts keep their backslashes.
pub(crate) fn split_unescaped(text: &str, mark: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let at = find_unescaped(text, &[mark]);
        rest = at.map(|at| &text[at + 1..]);
        Some(&text[..at.unwrap_or(text.len())])
    })
}

pub(crate) fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })).collect()
}

/// A name with no character that has a meaning.
#[cfg(feature = "ops")]
pub(crate) fn escape(name: &str) -> String {
    let needs_it =
        |at: usize, c: char| c.is_ascii() && !c.is_ascii_alphabetic() && c != '_' && (at == 0 || !c.is_ascii_digit());
    name.char_indices().flat_map(|(at, c)| needs_it(at, c).then_some('\\').into_iter().chain([c])).collect()
}
