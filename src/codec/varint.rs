//! Integers in as few bytes as they need: seven bits in each, the lowest first. Parquet, Thrift and the states of aggregates use them.

use crate::{Decoder, Encoder, Error, Result};

/// Gives `push` each byte of `number`.
#[inline(always)]
pub(crate) fn write_with(mut number: u128, mut push: impl FnMut(u8)) {
    while number >= 0x80 {
        push(number as u8 | 0x80);
        number >>= 7;
    }
    push(number as u8);
}

/// The number in the bytes that `next` gives, or `None` if there are more of them than a number of so many `bits` takes.
#[inline(always)]
pub(crate) fn read_with<E>(bits: u32, mut next: impl FnMut() -> Result<u8, E>) -> Result<Option<u128>, E> {
    let mut byte = next()?;
    let (mut number, mut shift) = (u128::from(byte & 0x7f), 7);
    while byte >= 0x80 {
        if shift >= bits {
            return Ok(None);
        }
        byte = next()?;
        number |= u128::from(byte & 0x7f) << shift;
        shift += 7;
    }
    Ok(Some(number))
}

/// Moves the sign to the lowest bit, so that a small negative number is short too.
#[inline(always)]
pub(crate) fn zigzag(number: i128) -> u128 {
    (number << 1 ^ number >> 127).cast_unsigned()
}

#[inline(always)]
pub(crate) fn unzigzag(number: u128) -> i128 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

#[inline(always)]
pub(crate) fn write(number: u128, out: &mut Encoder<'_>) {
    write_with(number, |byte| out.byte(byte));
}

#[inline(always)]
pub(crate) fn write_signed(number: i128, out: &mut Encoder<'_>) {
    write(zigzag(number), out);
}

#[inline(always)]
pub(crate) fn read(input: &mut Decoder<'_>) -> Result<u128> {
    read_with(u128::BITS, || input.byte())?.ok_or_else(damaged)
}

#[inline(always)]
pub(crate) fn read_signed(input: &mut Decoder<'_>) -> Result<i128> {
    read(input).map(unzigzag)
}

/// Writes bytes after their length.
#[inline(always)]
pub(crate) fn write_bytes(bytes: &[u8], out: &mut Encoder<'_>) {
    write(bytes.len() as u128, out);
    out.raw(bytes);
}

#[inline(always)]
pub(crate) fn read_bytes<'a>(input: &mut Decoder<'a>) -> Result<&'a [u8]> {
    let len = read(input)? as usize;
    let (bytes, rest) = input.rest().split_at_checked(len).ok_or_else(damaged)?;
    *input = Decoder::new(rest);
    Ok(bytes)
}

#[cold]
fn damaged() -> Error {
    Error::data("a group's state is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(number: u128) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_with(number, |byte| bytes.push(byte));
        bytes
    }

    fn number_of(bits: u32, bytes: &[u8]) -> Result<Option<u128>, ()> {
        let mut bytes = bytes.iter().copied();
        read_with(bits, || bytes.next().ok_or(()))
    }

    #[test]
    fn numbers_of_every_length_read_back() {
        assert_eq!(bytes_of(300), [0xac, 0x02]);
        assert_eq!([0, -1, 1, -2].map(zigzag), [0, 1, 2, 3]);
        for number in (0..128).flat_map(|shift| [i128::MAX >> shift, i128::MIN >> shift]) {
            assert_eq!(number_of(128, &bytes_of(zigzag(number))).unwrap().map(unzigzag), Some(number));
        }
    }

    #[test]
    fn too_many_bytes_or_too_few_are_no_number() {
        assert_eq!(number_of(64, &bytes_of(u64::MAX.into())), Ok(Some(u64::MAX.into())));
        assert_eq!(number_of(64, &bytes_of(1 << 70)), Ok(None));
        assert_eq!(number_of(128, &[0xff; 30]), Ok(None));
        assert_eq!(number_of(64, &[0x80]), Err(()));
    }
}
