//! All of a record but its values. Most files have the same in every record, or one of a few, and it is faster compared than parsed.

use std::ops::Range;

use crate::value::text::json::value_end;

/// The shapes of some records, as a tree in which those that start alike share their first pieces.
#[derive(Default)]
pub(super) struct Templates {
    /// The first is the root.
    pieces: Vec<Piece>,
    /// For each shape and each column, the number of the value that it is.
    slots: Vec<Vec<Option<usize>>>,
    /// The values of the record that followed one last.
    values: Vec<Range<usize>>,
}

/// Up to 16 bytes that have to be the same, and what comes after them.
struct Piece {
    bytes: u128,
    mask: u128,
    len: u8,
    next: Next,
    /// The piece that follows it, or at the end the number of the shape.
    then: u16,
    /// The piece to try if it does not fit, or 0.
    other: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Piece,
    Value,
    /// A column's path leads into this value, so an object or an array here has to be parsed.
    Scalar,
    End,
}

impl Templates {
    /// These bound its memory, and the time that a record of no known shape takes.
    pub(super) const MOST_VALUES: usize = 512;
    const MOST_PIECES: usize = 2048;
    const MOST_SHAPES: usize = 64;
    const MOST_BRANCHES: usize = 8;

    /// Learns the shape of a `record` that has these `values`, each with whether it lies on a column's path. `slots` has the number of each
    /// column's value. If there is no room for it, the others are forgotten.
    pub(super) fn add(&mut self, record: &[u8], values: &[(Range<usize>, bool)], slots: Vec<Option<usize>>) {
        let Some(mut pieces) = Self::pieces_of(record, values) else { return };
        let (mut at, mut shared, mut branches) = (0, 0, 1);
        while let (Some(known), Some(new)) = (self.pieces.get(at), pieces.get(shared)) {
            if (known.bytes, known.len, known.next) == (new.bytes, new.len, new.next) {
                (at, shared, branches) = (known.then.into(), shared + 1, 1);
            } else if known.other != 0 {
                (at, branches) = (known.other.into(), branches + 1);
            } else {
                break;
            }
        }
        let first = self.pieces.len();
        if shared == pieces.len() {
            return;
        } else if branches == Self::MOST_BRANCHES
            || self.slots.len() == Self::MOST_SHAPES
            || first + pieces.len() - shared > Self::MOST_PIECES
        {
            *self = Self::default();
            return self.add(record, values, slots);
        }
        self.pieces.get_mut(at).into_iter().for_each(|last_branch| last_branch.other = first as u16);
        for (piece, then) in pieces.drain(shared..).zip(first + 1..) {
            self.pieces
                .push(Piece { then: if piece.next == Next::End { self.slots.len() } else { then } as u16, ..piece });
        }
        self.slots.push(slots);
        self.values.resize(self.values.len().max(values.len()), 0..0);
    }

    fn pieces_of(record: &[u8], values: &[(Range<usize>, bool)]) -> Option<Vec<Piece>> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        let ends = values
            .iter()
            .map(|(value, is_on_path)| (value.clone(), if *is_on_path { Next::Scalar } else { Next::Value }));
        for (value, next) in ends.chain([(record.len()..record.len(), Next::End)]) {
            for chunk in record.get(at..value.start).filter(|between| !between.is_empty())?.chunks(16) {
                let (mut bytes, len) = ([0; 16], chunk.len());
                bytes[..len].copy_from_slice(chunk);
                let (bytes, mask) = (u128::from_le_bytes(bytes), u128::MAX >> (128 - 8 * len));
                pieces.push(Piece { bytes, mask, len: len as u8, next: Next::Piece, then: 0, other: 0 });
                (pieces.len() <= Self::MOST_PIECES).then_some(())?;
            }
            (pieces.last_mut()?.next, at) = (next, value.end);
        }
        (1..=Self::MOST_VALUES).contains(&values.len()).then_some(pieces)
    }

    /// Checks that the record `json[..len]` differs from a known one only in its values. Gives the place of each column's.
    #[inline(always)]
    pub(super) fn follow(&mut self, json: &[u8], len: usize) -> Option<impl Iterator<Item = Range<usize>>> {
        let (mut at, mut values, mut piece) = (0, self.values.iter_mut(), self.pieces.first()?);
        loop {
            let bytes = u128::from_le_bytes(*json.get(at..)?.first_chunk()?);
            while bytes & piece.mask != piece.bytes {
                piece = self.pieces.get(usize::from(piece.other)).filter(|_| piece.other != 0)?;
            }
            at += usize::from(piece.len);
            match piece.next {
                Next::Piece => {}
                Next::End => break,
                Next::Scalar if matches!(json.get(at), Some(b'{' | b'[')) => return None,
                Next::Scalar | Next::Value => {
                    let start = at;
                    at = value_end(json, start, 1).ok()?;
                    *values.next()? = start..at;
                }
            }
            piece = &self.pieces[usize::from(piece.then)];
        }
        let (slots, values) = (self.slots[usize::from(piece.then)].iter(), &self.values);
        (at == len).then(|| slots.map(|slot| slot.map_or(0..0, |slot| values[slot].clone())))
    }
}
