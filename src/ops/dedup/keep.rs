//! Which of several records `dedup` keeps: the one whose claim is the least.
//!
//! A claim is the record's rank, its position, and whatever the job needs of the winner. If there is a rank, the claim
//! ends in its length.

use crate::frame::{ColumnId, Columns, Frame, Key, KeyEncoder, Scope, Type};
use crate::{Encoder, Error, Result};

#[derive(Clone)]
pub(super) enum Keep {
    First,
    Last,
    /// The record that sorts first by this.
    Best(Key),
}

impl Keep {
    /// Reads `first`, `last`, `min:COL[:TYPE]` or `max:COL[:TYPE]`.
    pub(super) fn parse(text: &str, scope: &mut Scope, columns: &mut Columns) -> Result<Self> {
        match text.split_once(':') {
            None if text == "first" => Ok(Self::First),
            None if text == "last" => Ok(Self::Last),
            Some((end @ ("min" | "max"), column)) => {
                Ok(Self::Best(Key { descending: end == "max", ..scope.key(columns, column, Type::Magnitude)? }))
            }
            _ => Err(Error::usage(format!("--keep {text}: expected first, last, min:COL or max:COL"))),
        }
    }

    /// The column that ranks the records, if one does.
    pub(super) fn column(&self) -> Option<ColumnId> {
        if let Self::Best(key) = self { Some(key.column) } else { None }
    }

    pub(super) fn claims<'f, 'a>(&self, frame: &'f Frame<'a>) -> Claims<'f, 'a> {
        let ranks = if let Self::Best(rank) = self { Some(KeyEncoder::of(rank, frame)) } else { None };
        Claims { frame, ranks, flip: self.flip() }
    }

    /// The bits that turn a position into what a claim has, and back.
    fn flip(&self) -> u64 {
        if matches!(self, Self::Last) { u64::MAX } else { 0 }
    }

    /// The position in a claim, and what follows it.
    #[inline(always)]
    pub(super) fn read<'c>(&self, claim: &'c [u8]) -> Result<(u64, &'c [u8])> {
        let unranked = match claim.split_last_chunk().filter(|_| matches!(self, Self::Best(_))) {
            Some((claim, rank_len)) => &claim[u32::from_le_bytes(*rank_len) as usize..],
            None => claim,
        };
        let (position, rest) = unranked.split_first_chunk().ok_or_else(|| Error::data("a claim has no position"))?;
        Ok((u64::from_be_bytes(*position) ^ self.flip(), rest))
    }
}

/// Writes the claims of a frame's rows.
pub(super) struct Claims<'f, 'a> {
    frame: &'f Frame<'a>,
    ranks: Option<KeyEncoder<'f>>,
    flip: u64,
}

impl Claims<'_, '_> {
    #[inline(always)]
    pub(super) fn write(
        &self,
        row: usize,
        out: &mut Encoder<'_>,
        rest: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let start = out.written();
        self.ranks.iter().for_each(|ranks| _ = ranks.encode(row, out));
        let rank_len = (out.written() - start) as u32;
        out.array((self.frame.position(row) ^ self.flip).to_be_bytes());
        rest(out)?;
        out.prefix(rank_len.to_le_bytes(), if self.ranks.is_some() { 4 } else { 0 });
        Ok(())
    }
}
