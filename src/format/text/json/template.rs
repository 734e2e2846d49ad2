//! All of a record but its values. Most files have the same in every record, and it is faster compared than parsed.

use std::ops::Range;

use crate::value::text::json::value_end;

#[derive(Default)]
pub(super) struct Template {
    /// Empty if no record can follow it.
    pieces: Vec<Piece>,
    /// The values of the record that followed it last.
    values: Vec<Range<usize>>,
}

/// Up to 16 bytes that have to be the same, and what comes after them.
struct Piece {
    bytes: u128,
    mask: u128,
    len: usize,
    next: Next,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Piece,
    Value,
    /// A column's path leads into this value, so an object or an array here has to be parsed.
    Scalar,
}

impl Template {
    /// These bound its memory.
    pub(super) const MOST_VALUES: usize = 512;
    const MOST_PIECES: usize = 2048;

    /// The template of a `record` that has these values, each with whether it lies on a column's path.
    pub(super) fn of(record: &[u8], values: &[(Range<usize>, bool)]) -> Option<Self> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        let ends = values
            .iter()
            .map(|(value, is_on_path)| (value.clone(), if *is_on_path { Next::Scalar } else { Next::Value }));
        for (value, next) in ends.chain([(record.len()..record.len(), Next::Piece)]) {
            for chunk in record.get(at..value.start).filter(|between| !between.is_empty())?.chunks(16) {
                let (mut bytes, len) = ([0; 16], chunk.len());
                bytes[..len].copy_from_slice(chunk);
                pieces.push(Piece {
                    bytes: u128::from_le_bytes(bytes),
                    mask: u128::MAX >> (128 - 8 * len),
                    len,
                    next: Next::Piece,
                });
                (pieces.len() <= Self::MOST_PIECES).then_some(())?;
            }
            (pieces.last_mut()?.next, at) = (next, value.end);
        }
        (1..=Self::MOST_VALUES).contains(&values.len()).then(|| Self { pieces, values: vec![0..0; values.len()] })
    }

    /// Checks that the record `json[..len]` differs from the template only in its values, and finds those.
    #[inline(always)]
    pub(super) fn follow(&mut self, json: &[u8], len: usize) -> Option<()> {
        let (mut at, mut values) = (0, self.values.iter_mut());
        for piece in &self.pieces {
            if u128::from_le_bytes(*json.get(at..)?.first_chunk()?) & piece.mask != piece.bytes {
                return None;
            }
            at += piece.len;
            if piece.next == Next::Piece {
                continue;
            }
            if piece.next == Next::Scalar && matches!(json.get(at), Some(b'{' | b'[')) {
                return None;
            }
            let start = at;
            at = value_end(json, start, 1).ok()?;
            *values.next()? = start..at;
        }
        (at == len && !self.pieces.is_empty()).then_some(())
    }

    /// The place of a value in the record that followed it.
    #[inline(always)]
    pub(super) fn value(&self, index: usize) -> Range<usize> {
        self.values[index].clone()
    }
}
