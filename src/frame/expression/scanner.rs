//! Finds the punctuation of an expression that lies outside its quotes and parentheses.
//!
//! A bare name or value can hold nearly any character, as in `owner's name = O'Brien (Jr)`. So a quote counts only
//! where a word starts or ends, and a quote or a parenthesis that is never closed is an ordinary character.

use crate::frame::Columns;

pub(super) const COMPARISON_MARKS: &[u8] = b"=!<>~";

/// The end of the quoted text that starts at `at`, if any does.
pub(super) fn quoted_end(text: &[u8], at: usize) -> Option<usize> {
    let quote = *text.get(at).filter(|quote| b"'\"`".contains(quote))?;
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b" \t\n(),:+-*/%=!<>~".contains(byte));
    is_edge(at.checked_sub(1).map(|before| &text[before])).then_some(())?;
    (at + 1..text.len()).find(|&close| text[close] == quote && is_edge(text.get(close + 1))).map(|close| close + 1)
}

/// The end of the parentheses that open at `start`, if any do.
pub(super) fn group_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start, 0);
    (text.get(start) == Some(&b'(')).then_some(())?;
    loop {
        match text.get(at)? {
            b'(' => depth += 1,
            b')' if depth == 1 => return Some(at + 1),
            b')' => depth -= 1,
            b'\\' => at += 1,
            _ => {}
        }
        at = quoted_end(text, at).unwrap_or(at + 1);
    }
}

/// Whether parentheses open more deeply than is allowed. This is asked first, so that the rest takes little time.
pub(super) fn nests_too_deep(text: &str) -> bool {
    let mut depth = 0_usize;
    text.bytes().any(|byte| {
        depth = (depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        depth > Columns::MAX_DEPTH
    })
}

/// The positions in `text` that no quotes, parentheses or backslash enclose or escape.
pub(super) fn top_level(text: &str) -> impl Iterator<Item = usize> {
    let (text, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        while let Some(end) =
            quoted_end(text, at).or_else(|| group_end(text, at)).or((text.get(at)? == &b'\\').then_some(at + 2))
        {
            at = end;
        }
        at += 1;
        Some(at - 1)
    })
}

/// What follows `word` at the start of `text`, in any case, if the word ends there.
pub(super) fn after_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let ends = rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || c == '(');
    (start.eq_ignore_ascii_case(word) && ends).then(|| rest.trim_start())
}

/// Each place where `word` stands by itself at the top level: what is before it, and what is after it.
pub(super) fn around_word<'t>(text: &'t str, word: &str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let spaces = top_level(text).filter(|&at| text.as_bytes()[at].is_ascii_whitespace());
    spaces.filter_map(move |at| Some((text[..at].trim_end(), after_word(&text[at + 1..], word)?)))
}

/// The items of a list with commas between them.
pub(super) fn items(text: &str) -> Vec<&str> {
    let mut start = 0;
    let ends = top_level(text).filter(|&at| text.as_bytes()[at] == b',').chain([text.len()]);
    ends.map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}

/// What lies between the parentheses, if `text` is one pair of them.
pub(super) fn inside_group(text: &str) -> Option<&str> {
    (group_end(text.as_bytes(), 0)? == text.len()).then(|| text[1..text.len() - 1].trim())
}

/// What lies between the quotes, if `text` starts and ends with the same one.
pub(super) fn inside_quotes(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}
