//! JSON as Python and JavaScript write it: RFC 8259, with `NaN`, `Infinity`, and strings that end in half a surrogate
//! pair. Values are checked and passed over, not built.

use crate::base::scan;

const MAX_DEPTH: u32 = 200;

/// Why some text is not JSON, and where.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Malformed {
    pub(crate) why: &'static str,
    pub(crate) at: usize,
}

type Parsed<T = usize> = Result<T, Malformed>;

#[cold]
fn malformed<T>(why: &'static str, at: usize) -> Parsed<T> {
    Err(Malformed { why, at })
}

/// What a value is called in the object or array that holds it.
#[derive(Clone, Copy)]
pub(crate) enum Child<'a> {
    /// The name as spelt, with its quotes.
    Member(&'a [u8]),
    Item(usize),
}

#[inline(always)]
pub(crate) fn skip_space(json: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\r') = json.get(at) {
        at += 1;
    }
    at
}

/// Checks that all of `json` is one value, which `read` passes over.
#[inline(always)]
pub(crate) fn whole(json: &[u8], read: impl FnOnce(usize) -> Parsed) -> Parsed<()> {
    let end = skip_space(json, read(skip_space(json, 0))?);
    if end == json.len() { Ok(()) } else { malformed("more follows the value", end) }
}

pub(crate) fn check(json: &[u8]) -> Parsed<()> {
    whole(json, |at| value_end(json, at, 0))
}

/// The end of the value that starts at `at`, inside `depth` objects and arrays.
#[inline(always)]
pub(crate) fn value_end(json: &[u8], at: usize, depth: u32) -> Parsed {
    match json.get(at) {
        Some(b'"') => string_end(json, at),
        Some(b'-' | b'0'..=b'9') => number_end(json, at),
        Some(b'{' | b'[') => container_end(json, at, depth),
        _ => word_end(json, at),
    }
}

#[inline(never)]
fn container_end(json: &[u8], at: usize, depth: u32) -> Parsed {
    each_child(
        json,
        at,
        depth,
        #[inline(always)]
        |_, value| value_end(json, value, depth + 1),
    )
}

/// Passes over the object or array at `start`. `read` is given each child and its start, and gives its end.
#[inline(always)]
pub(crate) fn each_child<'a>(
    json: &'a [u8],
    start: usize,
    depth: u32,
    mut read: impl FnMut(Child<'a>, usize) -> Parsed,
) -> Parsed {
    if depth >= MAX_DEPTH {
        return malformed("it nests deeper than the recursion limit of 200", start);
    }
    let (is_object, mut at, mut index) = (json[start] == b'{', skip_space(json, start + 1), 0);
    let closer = if is_object { b'}' } else { b']' };
    if json.get(at) == Some(&closer) {
        return Ok(at + 1);
    }
    loop {
        let mut child = Child::Item(index);
        if is_object {
            if json.get(at) != Some(&b'"') {
                return malformed("expected a name in quotes", at);
            }
            let name_end = string_end(json, at)?;
            (child, at) = (Child::Member(&json[at..name_end]), skip_space(json, name_end));
            if json.get(at) != Some(&b':') {
                return malformed("expected a colon", at);
            }
            at = skip_space(json, at + 1);
        }
        (at, index) = (skip_space(json, read(child, at)?), index + 1);
        match json.get(at) {
            Some(b',') => at = skip_space(json, at + 1),
            Some(&byte) if byte == closer => return Ok(at + 1),
            _ => return malformed("expected a comma or a closing bracket", at),
        }
    }
}

/// Calls `each` with the children of an object or an array, as far as it is JSON.
pub(crate) fn children<'a>(json: &'a [u8], mut each: impl FnMut(Child<'a>, &'a [u8])) {
    let start = skip_space(json, 0);
    if let Some(b'{' | b'[') = json.get(start) {
        _ = each_child(json, start, 0, |child, at| value_end(json, at, 1).inspect(|&end| each(child, &json[at..end])));
    }
}

#[inline(always)]
fn string_end(json: &[u8], open: usize) -> Parsed {
    let mut at = open + 1;
    loop {
        at = scan::json_text_end(json, at);
        match json.get(at..) {
            Some([b'"', ..]) => return Ok(at + 1),
            Some([b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..]) => at += 2,
            Some(rest @ [b'\\', ..]) if escaped_unit(rest).is_some() => {
                // Python escapes every letter of most scripts.
                at += 6 * rest.chunks(6).take_while(|escape| escaped_unit(escape).is_some()).count();
            }
            Some([b'\\', ..]) => return malformed("a backslash escapes nothing", at),
            Some([_, ..]) => return malformed("a string holds a control character", at),
            _ => return malformed("a string is not closed", at),
        }
    }
}

#[inline(always)]
fn number_end(json: &[u8], start: usize) -> Parsed {
    const ONES: u64 = u64::MAX / 255;
    #[inline(always)]
    fn digits_end(json: &[u8], from: usize) -> Option<usize> {
        let mut at = from;
        while let Some(word) = json.get(at..).and_then(<[u8]>::first_chunk) {
            let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
            match (values | values.wrapping_add(ONES * 0x76)) & ONES << 7 {
                0 => at += 8,
                others => return Some(at + others.trailing_zeros() as usize / 8).filter(|&end| end > from),
            }
        }
        Some(at + json.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count()).filter(|&end| end > from)
    }
    #[inline(always)]
    fn number(json: &[u8], start: usize) -> Option<usize> {
        let whole = start + usize::from(json[start] == b'-');
        let mut end = digits_end(json, whole).filter(|&end| json[whole] != b'0' || end == whole + 1)?;
        if json.get(end) == Some(&b'.') {
            end = digits_end(json, end + 1)?;
        }
        if let Some(b'e' | b'E') = json.get(end) {
            end = digits_end(json, end + 1 + usize::from(matches!(json.get(end + 1), Some(b'+' | b'-'))))?;
        }
        Some(end)
    }
    number(json, start).map_or_else(|| word_end(json, start), Ok)
}

#[inline]
fn word_end(json: &[u8], at: usize) -> Parsed {
    let rest = json.get(at..).unwrap_or_default();
    let word: &[u8] = match rest {
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => return Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => return Ok(at + 5),
        [b'N', ..] => b"NaN",
        [b'I', ..] => b"Infinity",
        _ => b"-Infinity",
    };
    if rest.starts_with(word) { Ok(at + word.len()) } else { malformed("expected a value", at) }
}

/// The unit of UTF-16, if `text` starts with an escape that has its four hexadecimal digits.
#[inline(always)]
fn escaped_unit(text: &[u8]) -> Option<u32> {
    /// The value of each digit, and else -1.
    static DIGITS: [i8; 256] = {
        let (mut digits, mut byte) = ([-1; 256], 0);
        while byte < digits.len() {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit as i8;
            }
            byte += 1;
        }
        digits
    };
    let [b'\\', b'u', digits @ ..] = text.first_chunk::<6>()? else { return None };
    digits.iter().fold(0, |unit, &digit| unit << 4 | i32::from(DIGITS[usize::from(digit)])).try_into().ok()
}

/// The text of a value of JSON. That of null is empty.
#[cfg(feature = "ops")]
#[inline]
pub(crate) fn unquoted(spelt: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    match spelt {
        [b'"', text @ .., b'"'] if !has_escapes(text) => text.into(),
        [b'"', ..] => unescape(spelt).into(),
        b"null" => Default::default(),
        _ => spelt.into(),
    }
}

#[cfg(feature = "ops")]
#[inline(always)]
pub(crate) fn has_escapes(spelt: &[u8]) -> bool {
    scan::any(spelt, |byte| byte == b'\\')
}

/// The text of a checked string, which is given with its quotes. Half a surrogate pair is encoded like a character of
/// its own, so that different halves stay different.
pub(crate) fn unescape(string: &[u8]) -> Vec<u8> {
    // No escape is shorter than what it stands for.
    let (mut text, mut len, mut rest) = (vec![0; string.len()], 0, &string[1..string.len() - 1]);
    while let [first, after @ ..] = rest {
        let (read, written) = match (first, escaped_unit(rest), after) {
            (_, Some(unit), _) => {
                let (code, read) = match (0xd800..0xdc00).contains(&unit).then(|| escaped_unit(&rest[6..])).flatten() {
                    Some(low @ 0xdc00..0xe000) => (0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00), 12),
                    _ => (unit, 6),
                };
                let room = &mut text[len..len + 4];
                match char::from_u32(code) {
                    Some(own) => (read, own.encode_utf8(room).len()),
                    None => {
                        room[..3].copy_from_slice(&[0xed, 0x80 | (code >> 6 & 63) as u8, 0x80 | (code & 63) as u8]);
                        (read, 3)
                    }
                }
            }
            (b'\\', _, &[escape, ..]) => {
                text[len] = b"bfnrt".iter().position(|&own| own == escape).map_or(escape, |at| b"\x08\x0c\n\r\t"[at]);
                (2, 1)
            }
            (_, _, [] | [b'\\', ..]) => {
                text[len] = *first;
                (1, 1)
            }
            _ => {
                let plain = 1 + scan::nearest(after, [b'\\'; 2]).unwrap_or(after.len());
                text[len..len + plain].copy_from_slice(&rest[..plain]);
                (plain, plain)
            }
        };
        (rest, len) = (&rest[read..], len + written);
    }
    text.truncate(len);
    text
}

/// Calls `each` with the name and the value, both as spelt, of the members of an object, as far as it is JSON.
pub(crate) fn members<'a>(json: &'a [u8], mut each: impl FnMut(&'a [u8], &'a [u8])) {
    children(json, |child, value| {
        if let Child::Member(name) = child {
            each(name, value);
        }
    });
}

/// Appends `text` as a string, with its quotes.
#[cfg(feature = "ops")]
pub(crate) fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let (plain, [byte, rest @ ..]) = text.split_at(scan::json_text_end(text, 0)) {
        out.extend_from_slice(plain);
        match byte {
            b'"' | b'\\' => out.extend([b'\\', *byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
        text = rest;
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_what_serde_json_does() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        let sample = r#"{"a": -0.25e1,"a name é":"text, \n \u00e9 {}", "n":[1234567890,{},[]],"t":true,"":{"z":null}}"#;
        for _ in 0..50_000 {
            let mut record = sample.as_bytes().to_vec();
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(..record.len());
                let byte = rng.choice(b"\"\\{}[],:. \t-+0019eEnx\x1f\x7f").copied().filter(|_| rng.bool());
                record.splice(at..at + rng.usize(..2), byte);
            }
            let theirs = serde_json::from_str::<serde::de::IgnoredAny>(&String::from_utf8_lossy(&record));
            assert_eq!(check(&record).is_ok(), theirs.is_ok(), "{}", record.escape_ascii());
            accepted += usize::from(theirs.is_ok());
        }
        assert!(accepted > 10_000);
        assert_eq!(unescape(br#""a\t\"\ud83d\ude00\ud83d""#), ["a\t\"😀".as_bytes(), b"\xed\xa0\xbd"].concat());
    }
}
