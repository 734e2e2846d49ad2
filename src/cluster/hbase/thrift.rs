//! As much of Thrift's binary protocol as the gateway's calls need.
//!
//! Replies are parsed as they arrive and never held whole, and nothing is allocated on the word of a length.

use std::io::{self, BufRead, Read};

const STOP: u8 = 0;
pub(super) const BOOL: u8 = 2;
pub(super) const I32: u8 = 8;
pub(super) const I64: u8 = 10;
pub(super) const BINARY: u8 = 11;
pub(super) const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
pub(super) const LIST: u8 = 15;

const VERSION: [u8; 3] = [0x80, 0x01, 0];
const CALL: u8 = 1;
const REPLY: u8 = 2;
const EXCEPTION: u8 = 3;
/// The most that is kept of a name, a row's key or a message.
const SHORT: usize = 64 << 10;

/// The fields of a struct, or the items of a list, as they are written.
#[derive(Clone, Default)]
pub(super) struct Writer(pub(super) Vec<u8>);

impl Writer {
    /// A whole message that calls `method`.
    pub(super) fn call(method: &str, arguments: impl FnOnce(&mut Self) -> &mut Self) -> Self {
        let mut call = Self([&VERSION[..], &[CALL]].concat());
        // One call at a time is under way, so its sequence number can always be 0.
        call.binary_item(method.as_bytes()).put(&[0; 4]).struct_item(arguments);
        call
    }

    pub(super) fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn field(&mut self, id: i16, kind: u8) -> &mut Self {
        self.put(&[kind]).put(&id.to_be_bytes())
    }

    pub(super) fn bool(&mut self, id: i16, value: bool) -> &mut Self {
        self.field(id, BOOL).put(&[value.into()])
    }

    pub(super) fn i32(&mut self, id: i16, value: i32) -> &mut Self {
        self.field(id, I32).put(&value.to_be_bytes())
    }

    pub(super) fn i64(&mut self, id: i16, value: i64) -> &mut Self {
        self.field(id, I64).put(&value.to_be_bytes())
    }

    pub(super) fn binary(&mut self, id: i16, bytes: &[u8]) -> &mut Self {
        self.field(id, BINARY).binary_item(bytes)
    }

    pub(super) fn structure(&mut self, id: i16, fields: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.field(id, STRUCT).struct_item(fields)
    }

    /// Starts a list, whose `len` items have to follow.
    pub(super) fn list(&mut self, id: i16, kind: u8, len: usize) -> &mut Self {
        self.field(id, LIST).put(&[kind]).put(&(len as u32).to_be_bytes())
    }

    pub(super) fn binary_item(&mut self, bytes: &[u8]) -> &mut Self {
        self.put(&(bytes.len() as u32).to_be_bytes()).put(bytes)
    }

    pub(super) fn struct_item(&mut self, fields: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        fields(self).put(&[STOP])
    }
}

pub(super) const NEEDS_SASL: &str = "the gateway asks for Kerberos, which millrace does not speak to HBase";

pub(super) fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its answer is not in Thrift's binary protocol")
}

pub(super) struct Reader<R>(pub(super) R);

impl<R: BufRead> Reader<R> {
    #[inline]
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Reads the start of a message, and tells whether it is a reply and not Thrift's own exception.
    pub(super) fn message(&mut self) -> io::Result<bool> {
        let [version @ .., kind] = self.array::<4>()?;
        // A server that speaks SASL answers anything else with the status of a bad or failed negotiation.
        if matches!(version, [3 | 4, 0, 0]) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, NEEDS_SASL));
        }
        if version != VERSION || !matches!(kind, REPLY | EXCEPTION) {
            return Err(malformed());
        }
        self.skip(BINARY).and_then(|()| self.skip(I32)).map(|()| kind == REPLY)
    }

    /// The number and the kind of a struct's next field.
    #[inline]
    pub(super) fn field(&mut self) -> io::Result<Option<(i16, u8)>> {
        match self.array()? {
            [STOP] => Ok(None),
            [kind] => Ok(Some((i16::from_be_bytes(self.array()?), kind))),
        }
    }

    /// Reads a struct, and gives what `read` makes of its field `wanted`.
    pub(super) fn only<T>(
        &mut self,
        wanted: (i16, u8),
        mut read: impl FnMut(&mut Self) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let mut found = None;
        while let Some(field) = self.field()? {
            if field == wanted { found = Some(read(self)?) } else { self.skip(field.1)? }
        }
        Ok(found)
    }

    pub(super) fn bool(&mut self) -> io::Result<bool> {
        Ok(self.array()? != [0])
    }

    pub(super) fn i32(&mut self) -> io::Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(super) fn i64(&mut self) -> io::Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// The length of a binary value, whose bytes follow.
    #[inline]
    pub(super) fn len(&mut self) -> io::Result<usize> {
        usize::try_from(self.i32()?).map_err(|_| malformed())
    }

    /// The length of a list of structs, which follow.
    pub(super) fn structs(&mut self) -> io::Result<usize> {
        if self.array()? == [STRUCT] { self.len() } else { Err(malformed()) }
    }

    /// Passes the next `len` bytes to `each`, as they arrive.
    #[inline]
    pub(super) fn bytes(&mut self, mut len: usize, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        while len > 0 {
            let here = self.0.fill_buf()?;
            let taken = here.len().min(len);
            if taken == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            each(&here[..taken]);
            self.0.consume(taken);
            len -= taken;
        }
        Ok(())
    }

    /// A binary value that ought to be short, cut off if it is not.
    pub(super) fn short(&mut self) -> io::Result<Vec<u8>> {
        let (len, mut kept) = (self.len()?, Vec::new());
        self.bytes(len, |bytes| drop(bytes.take((SHORT - kept.len()) as u64).read_to_end(&mut kept)))?;
        Ok(kept)
    }

    pub(super) fn skip(&mut self, kind: u8) -> io::Result<()> {
        self.skip_within(kind, 16)
    }

    fn skip_within(&mut self, kind: u8, depth: u8) -> io::Result<()> {
        let depth = depth.checked_sub(1).ok_or_else(malformed)?;
        let len = match kind {
            BOOL | 3 => 1,
            6 => 2,
            I32 => 4,
            I64 | 4 => 8,
            BINARY => self.len()?,
            STRUCT => {
                while let Some((_, kind)) = self.field()? {
                    self.skip_within(kind, depth)?;
                }
                0
            }
            MAP | SET | LIST => {
                let kinds = if kind == MAP { self.array::<2>()?.to_vec() } else { self.array::<1>()?.to_vec() };
                (0..self.len()?).try_for_each(|_| kinds.iter().try_for_each(|&kind| self.skip_within(kind, depth)))?;
                0
            }
            _ => return Err(malformed()),
        };
        self.bytes(len, |_| {})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_skipped_and_no_cut_off_struct_passes() {
        let mut out = Writer::default();
        out.struct_item(|out| {
            out.bool(1, true)
                .structure(2, |out| out.i64(3, 7).list(4, BINARY, 1).binary_item(b"ab"))
                .binary(3, b"found")
        });
        let read = |bytes| Reader(bytes).only((3, BINARY), Reader::short);
        assert_eq!(read(&out.0[..]).unwrap().unwrap(), b"found");
        assert!((0..out.0.len()).all(|len| read(&out.0[..len]).is_err()));
    }

    #[test]
    fn another_protocol_and_endless_nesting_are_refused() {
        assert!(Reader(&b"HTTP/1.1 400 Bad Request"[..]).message().is_err());
        let nested = [STRUCT, 0, 1].repeat(100_000);
        assert_eq!(Reader(&nested[..]).skip(STRUCT).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
