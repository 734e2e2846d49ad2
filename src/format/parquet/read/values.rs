//! Decodes the values of a page that are not null, as their physical type has them.

use std::io::{self, Read};

use parquet::basic::Type as Physical;

use super::body::{Body, ends_early};
use super::integers::{Deltas, Hybrid};
use super::physical::LeafType;
use super::{corrupt, too_large};
use crate::format::parquet::thrift::Encoding;
use crate::io::store::{ReadAt, Section};
use crate::value::typed::Stored;
use crate::{Cells, Config};

pub(super) enum Values {
    /// Each takes the same number of bytes.
    Fixed(Body),
    /// The same, with the first bytes of all `len` values together, then the second bytes, and so on.
    Split {
        bytes: Box<dyn ReadAt>,
        len: u64,
        next: u64,
    },
    /// Each follows its length.
    Measured(Body),
    Booleans(Hybrid<u8>),
    Deltas(Deltas),
    /// The lengths come first. A value may start with some bytes of the one before it.
    Suffixes {
        shared: std::vec::IntoIter<i64>,
        lengths: std::vec::IntoIter<i64>,
        body: Body,
        last: Vec<u8>,
    },
    /// Indexes into the dictionary of the chunk.
    Codes(Hybrid<u32>),
}

impl Values {
    /// The values in `body`, which are no more than `most`.
    pub(super) fn new(
        mut body: Body,
        (encoding, most): (Encoding, u64),
        leaf: &LeafType,
        config: &Config,
    ) -> io::Result<Self> {
        use Physical::{BOOLEAN, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY, INT32, INT64};

        let lengths = |body: Body| {
            let mut deltas = Deltas::new(body)?;
            match deltas.len() {
                count if count > most => Err(corrupt("a page has more values than its header says")),
                count if 8 * count > config.max_record() as u64 => {
                    Err(too_large("the lengths in a page take", 8 * count))
                }
                count => Ok((deltas.read(count as usize)?.into_iter(), deltas.into_rest()?)),
            }
        };
        Ok(match (encoding, leaf.physical) {
            // A page of nulls may have no bytes for values at all.
            (Encoding::Dictionary, _) if body.left() == 0 => Self::Codes(Hybrid::default()),
            (Encoding::Dictionary, _) => {
                let width = body.byte()?;
                Self::Codes(Hybrid::new(body, width.into())?)
            }
            (Encoding::Plain, BOOLEAN) => Self::Booleans(Hybrid::packed(body, 1)),
            (Encoding::Plain, BYTE_ARRAY) => Self::Measured(body),
            (Encoding::Plain, _) => Self::Fixed(body),
            _ if body.left() == 0 => Self::Measured(body),
            (Encoding::Rle, BOOLEAN) => body.skip(4).and_then(|()| Hybrid::new(body, 1)).map(Self::Booleans)?,
            (Encoding::Deltas, INT32 | INT64) => Self::Deltas(Deltas::new(body)?),
            (Encoding::DeltaLengths, BYTE_ARRAY) => {
                let (lengths, body) = lengths(body)?;
                Self::Suffixes { shared: Default::default(), lengths, body, last: Vec::new() }
            }
            (Encoding::DeltaPrefixes, BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY) => {
                let (shared, body) = lengths(body)?;
                let (lengths, body) = lengths(body)?;
                Self::Suffixes { shared, lengths, body, last: Vec::new() }
            }
            (Encoding::ByteStreamSplit, _) if leaf.width > 0 && body.left().is_multiple_of(leaf.width as u64) => {
                let len = body.left() / leaf.width as u64;
                Self::Split { bytes: body.set_aside(body.left(), config)?, len, next: 0 }
            }
            _ => return Err(corrupt("a page has an encoding that its type cannot have")),
        })
    }

    /// The next `count` values; or fewer, but at least one, if they take more than `limit` bytes.
    pub(super) fn read(&mut self, count: usize, limit: usize, leaf: &LeafType) -> io::Result<Stored<'static>> {
        let (width, fitting) = (leaf.width, count.min((limit / leaf.width.max(1)).max(1)));
        Ok(match self {
            _ if count == 0 => leaf.of_fixed(&[], 0),
            Self::Fixed(body) => leaf.of_fixed(body.take(leaf.admit(fitting * width, width)?)?, fitting),
            Self::Split { len, next, .. } if fitting as u64 > *len - *next => return Err(ends_early()),
            Self::Split { bytes: all, len, next } => {
                let (mut bytes, mut stream) = (vec![0; leaf.admit(fitting * width, width)?], vec![0; fitting]);
                for index in 0..width {
                    Section::from(&**all, index as u64 * *len + *next).read_exact(&mut stream)?;
                    bytes.chunks_exact_mut(width).zip(&stream).for_each(|(value, &byte)| value[index] = byte);
                }
                *next += fitting as u64;
                leaf.of_fixed(&bytes, fitting)
            }
            Self::Measured(body) => Stored::Bytes(measured(body, count, limit, leaf)?),
            Self::Booleans(bits) => {
                let mut values = Vec::new();
                bits.read(count, &mut values)?;
                Stored::Words(values.into_iter().map(|bit| (bit & 1).into()).collect())
            }
            Self::Deltas(deltas) => {
                let mut words = deltas.read(count)?;
                if width == 4 {
                    words.iter_mut().for_each(|word| *word = (*word as i32).into());
                }
                Stored::Words(words)
            }
            Self::Suffixes { shared, lengths, body, last } => {
                let mut cells = Cells::with_room(0, count);
                while cells.len() < count && (cells.is_empty() || cells.bytes.len() < limit) {
                    let (kept, len) =
                        (shared.next().unwrap_or(0) as u32, lengths.next().ok_or_else(ends_early)? as u32);
                    if kept as usize > last.len() || (width > 0 && kept as usize + len as usize != width) {
                        return Err(corrupt("a value has an impossible length"));
                    } else if u64::from(len) > body.left() {
                        return Err(ends_early());
                    }
                    last.truncate(kept as usize);
                    body.copy_to(leaf.admit(len as usize, kept as usize + len as usize)? as u64, last)?;
                    cells.push(last);
                }
                Stored::Bytes(cells.finish())
            }
            Self::Codes(_) => return Err(corrupt("a dictionary refers to a dictionary")),
        })
    }

    pub(super) fn skip(&mut self, mut count: usize, leaf: &LeafType) -> io::Result<()> {
        match self {
            Self::Fixed(body) => body.skip(count as u64 * leaf.width as u64),
            Self::Measured(body) => (0..count).try_for_each(|_| body.number(4).and_then(|len| body.skip(len))),
            Self::Codes(codes) => codes.skip(count),
            _ => {
                while count > 0 {
                    count -= self.read(count.min(2048), super::body::WINDOW, leaf)?.len();
                }
                Ok(())
            }
        }
    }
}

/// Values that each follow their length. They are copied together with the lengths between them.
fn measured(body: &mut Body, count: usize, limit: usize, leaf: &LeafType) -> io::Result<Cells<'static>> {
    let mut cells = Cells::with_room(0, count);
    while cells.len() < count && (cells.is_empty() || cells.bytes.len() < limit) {
        let (window, Cells { bytes, spans }, mut at) = (body.peek(4)?, &mut cells, 0);
        let (bytes, first) = (bytes.to_mut(), spans.len());
        let window = &window[..window.len().min(limit.saturating_sub(bytes.len()))];
        while spans.len() < count
            && let Some(len) = window[at..].first_chunk()
            && let end = at + 4 + u32::from_le_bytes(*len) as usize
            && end <= window.len()
        {
            spans.push([bytes.len() + at + 4, bytes.len() + end].map(|place| place as u32));
            at = end;
        }
        bytes.reserve(at + Cells::MARGIN);
        bytes.extend_from_slice(&window[..at]);
        body.consume(at);
        if spans.len() == first {
            let (start, len) = (bytes.len(), body.number(4)?);
            if len > body.left() {
                return Err(ends_early());
            }
            bytes.reserve(leaf.admit(len as usize, len as usize)? + Cells::MARGIN);
            body.copy_to(len, bytes)?;
            spans.push([start, bytes.len()].map(|place| place as u32));
        }
    }
    Ok(cells.finish())
}
