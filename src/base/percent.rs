//! Percent-encoding, as the names of Hive's folders have it.

/// `text`, with the byte that each `%` and two hexadecimal digits stand for.
pub(crate) fn decode(mut text: &[u8]) -> Vec<u8> {
    let (mut bytes, digit) = (Vec::new(), |byte: u8| char::from(byte).to_digit(16));
    while let [first, rest @ ..] = text {
        let digits = rest.first_chunk().filter(|_| *first == b'%');
        let escaped = digits.and_then(|&[high, low]| Some(digit(high)? << 4 | digit(low)?));
        bytes.push(escaped.map_or(*first, |byte| byte as u8));
        text = &rest[if escaped.is_some() { 2 } else { 0 }..];
    }
    bytes
}
