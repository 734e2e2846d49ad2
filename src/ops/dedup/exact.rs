//! Finds the record to keep for each key.
//!
//! A long key travels as its fingerprint, and a record as its position. Where the input can be read only once, the
//! records travel instead, and most duplicates are dropped before the shuffle.

use std::borrow::Cow;

use super::fingerprint::Fingerprinter;
use super::keep::Keep;
use super::second_pass::checksum;
use crate::frame::{Frame, Keys, Layout, Rendered, chosen};
use crate::plan::{EncodeWith, FrameMapper, LONGEST_KEPT, PerTask, Pipeline, each_row, table_memory};
use crate::value::recent::Recent;
use crate::{Cells, Combiner, Emitter, Encode, Encoder, Error, Job, Reducer, TaskResult, Values};

/// Up to here, a key costs less to shuffle than to fingerprint.
const SHORT: usize = 32;
/// A key starts with one of these. The row's own key follows, or a fingerprint, or a position, which no other row has.
const OWN: u8 = 0;
const FINGERPRINT: u8 = 1;
const UNIQUE: u8 = 2;
/// No line ends in this. Before it is only the record's line end, because the key is its text.
const IN_KEY: u8 = 1;

/// Emits each row's [claim](super::keep) under its key. The claim ends in the row, or in its checksum.
#[derive(Clone)]
pub(super) struct Exact<'p> {
    pub(super) keys: &'p Keys,
    pub(super) keep: &'p Keep,
    pub(super) fingerprinter: Option<Fingerprinter>,
    /// The layout of the rows, if the claims end in those.
    pub(super) carried: Option<Layout>,
    /// Whether those are lines, and their text is their key.
    pub(super) is_by_text: bool,
    /// The keys that a task has met, if the first row of each is kept.
    pub(super) recent: PerTask<Recent>,
}

impl<'p> Exact<'p> {
    /// The job that emits what each winning claim of `pipeline` ends in, under its position.
    pub(super) fn winners(self, pipeline: Pipeline<'p>) -> Job<'p, u64, [u8]> {
        let winner = Winner { keep: self.keep, is_by_text: self.is_by_text, best: Vec::new(), count: 0 };
        if self.combines() { pipeline.job(self) } else { pipeline.job(self).combine(Least) }.reduce(winner)
    }

    fn is_fingerprinted(&self, key: &[u8]) -> bool {
        key.len() > SHORT && self.fingerprinter.is_some()
    }

    /// The `keys`, with its fingerprint in place of each long one.
    fn shortened<'k>(&self, keys: &'k Cells<'k>) -> Cow<'k, Cells<'k>> {
        let has_long_ones = keys.spans.iter().fold(false, |any, [start, end]| any | ((end - start) as usize > SHORT));
        let Some(hasher) = self.fingerprinter.as_ref().filter(|_| has_long_ones) else { return Cow::Borrowed(keys) };
        Cow::Owned(Cells::written_in(SHORT * keys.len(), keys.len(), |row, out| match keys.get(row) {
            key if self.is_fingerprinted(key) => out.extend_from_slice(&hasher.of(key)),
            _ => keys.copy(row, out),
        }))
    }

    /// Emits a claim for each row of `frame`. If rows have been left out, `origins` says which of `keys` each row has.
    fn emit_claims(
        &self,
        frame: &Frame<'_>,
        (keys, origins): (&RowKeys<'_>, Option<&[u32]>),
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        let (claims, rows) = (self.keep.claims(frame), self.carried.as_ref().map(|own| own.pack(frame)).transpose()?);
        each_row(
            frame,
            #[inline(always)]
            |row| {
                let origin = origins.map_or(row, |origins| origins[row] as usize);
                let text = keys.whole.get(origin);
                let kind = match keys.is_complete[origin] {
                    false => UNIQUE,
                    true if self.is_fingerprinted(text) => FINGERPRINT,
                    true => OWN,
                };
                let write_key = |key: &mut Encoder<'_>| {
                    key.byte(kind);
                    if kind == UNIQUE {
                        key.array(frame.position(row).to_be_bytes())
                    } else {
                        keys.short.encode(origin, key)
                    }
                    Ok(())
                };
                let write_end = |value: &mut Encoder<'_>| {
                    match &rows {
                        None => value.array(checksum(frame, row)),
                        Some(Rendered::Whole(lines)) if self.is_by_text && kind == OWN => {
                            value.raw(&lines.get(row)[text.len()..]);
                            value.byte(IN_KEY);
                        }
                        Some(rows) => rows.row(row).encode(value, true)?,
                    }
                    Ok(())
                };
                out.emit_with(write_key, EncodeWith(|value: &mut Encoder<'_>| claims.write(row, value, write_end)))
            },
        )
    }
}

/// The key of each row of a frame, as it is and as it travels; and whether no part of it is missing.
struct RowKeys<'k> {
    whole: &'k Cells<'k>,
    short: Cow<'k, Cells<'k>>,
    is_complete: Vec<bool>,
}

impl FrameMapper<[u8], [u8]> for Exact<'_> {
    /// A task gets its rows in input order, so none can win whose key it has met before.
    fn combines(&self) -> bool {
        matches!(self.keep, Keep::First)
    }

    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        // The reducer takes the winners off again.
        out.task().count("dedup", "dropped", frame.len() as i64);
        let encoder = self.keys.encoder(frame);
        let whole = encoder.identities();
        let keys = RowKeys { whole: &whole, short: self.shortened(&whole), is_complete: encoder.completeness() };
        let (is_sifted, memory) = (self.combines() && frame.long_row() <= LONGEST_KEPT, table_memory(out.task()));
        let recent = self.recent.get_or_make(|| Ok::<_, Error>(Recent::default()))?;
        let new = is_sifted.then(|| recent.new_rows(frame.len(), memory, || Cow::Borrowed(&*keys.short))).flatten();
        let Some(mut new) = new.filter(|new| new.len() < frame.len()) else {
            return self.emit_claims(frame, (&keys, None), out);
        };
        // A row whose key has a missing part is no duplicate. Such a key never equals a complete one, so it has hidden no other row.
        if keys.is_complete.contains(&false) {
            let mut are_kept: Vec<_> = keys.is_complete.iter().map(|is_complete| !is_complete).collect();
            new.iter().for_each(|&row| are_kept[row as usize] = true);
            new = chosen(&are_kept);
        }
        if new.is_empty() { Ok(()) } else { self.emit_claims(&frame.joined(&new, None), (&keys, Some(&new)), out) }
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.recent.take();
        Ok(())
    }
}

#[derive(Clone)]
struct Least;

impl Combiner<[u8]> for Least {
    #[inline]
    fn combine(&mut self, least: &mut Vec<u8>, value: &[u8]) -> TaskResult {
        if value < &**least {
            value.clone_into(least);
        }
        Ok(())
    }

    #[inline]
    fn combine_in_place(&mut self, least: &mut [u8], value: &[u8]) -> bool {
        let stays = *least <= *value;
        if !stays && least.len() == value.len() {
            least.copy_from_slice(value);
        }
        stays || least.len() == value.len()
    }
}

/// Emits what the least claim of each key ends in, under its position.
#[derive(Clone)]
struct Winner<'p> {
    keep: &'p Keep,
    is_by_text: bool,
    best: Vec<u8>,
    count: i64,
}

impl Reducer<[u8], [u8], u64, [u8]> for Winner<'_> {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        1
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, u64, [u8]>,
    ) -> TaskResult {
        values.next()?.unwrap_or_default().clone_into(&mut self.best);
        while let Some(value) = values.next()? {
            Least.combine(&mut self.best, value)?;
        }
        self.count += 1;
        let (position, rest) = self.keep.read(&self.best)?;
        let record = EncodeWith(|record: &mut Encoder<'_>| {
            match rest {
                [line_end @ .., IN_KEY] if self.is_by_text => {
                    [&key[1..], line_end].into_iter().for_each(|part| record.raw(part));
                }
                _ => record.raw(rest),
            }
            Ok(())
        });
        out.emit(position, record)
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        out.task().count("dedup", "dropped", -self.count);
        Ok(())
    }
}
