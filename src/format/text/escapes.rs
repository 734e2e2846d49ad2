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

/// A path with each index in brackets as a step after a dot: `a.0.b` for `a[0].b`.
pub(crate) fn dotted(mut path: &str) -> String {
    let mut steps = String::new();
    while let Some(at) = find_unescaped(path, b"[")
        && let Some(len) = index_len(&path[at..]).filter(|_| at + steps.len() > 0)
    {
        steps.extend([&path[..at], ".", &path[at + 1..at + len - 1]]);
        path = &path[at + len..];
    }
    steps + path
}

/// The length of an index in brackets, such as `[0]`, if `text` starts with one.
pub(crate) fn index_len(text: &str) -> Option<usize> {
    let (digits, _) = text.strip_prefix('[')?.split_once(']')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits.len() + 2)
}
