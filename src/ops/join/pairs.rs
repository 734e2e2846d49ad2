//! Pairs the rows of each key through a shuffle. The right ones wait in a spool, which is read again for each left one.
//!
//! A value is a byte of flags; the row's position, under `--input-order`; the columns that the next step wants; the written key after its length, unless the
//! encoded key tells that; and the row's other cells.

use std::sync::Arc;

use super::cells::{Half, Joiner, SideWriter};
use super::lookup::Lookup;
use super::sides::{LEFT, Sides};
use super::{INCOMPLETE, IS_LEFT, JoinKind, UNMATCHED, Unmatched, flags};
use crate::frame::Frame;
use crate::ops::deliver::EncodeWith;
use crate::ops::source::{FrameMapper, PerTask, each_row};
use crate::table::RowWriter;
use crate::typed::packed;
use crate::{Emitter, Encoder, Error, Reducer, Spool, TaskResult, Values};

#[derive(Clone)]
pub(super) struct Pairs {
    sides: Arc<Sides>,
    kind: JoinKind,
    /// Whether each row that is emitted ends in nine bytes that put it in the order of the input.
    is_ordered: bool,
    state: PerTask<JoinBuffers>,
}

struct JoinBuffers {
    rights: Spool,
    /// The key as it was first spelt.
    key: RowWriter,
    scratch: Vec<u8>,
    joiner: Joiner,
    parts: Parts,
    unmatched: Unmatched,
}

/// A value's parts.
#[derive(Clone, Copy)]
struct Row<'a> {
    flags: u8,
    position: &'a [u8],
    key: &'a [u8],
    half: Half<'a>,
}

/// What the values have.
#[derive(Clone, Copy)]
struct Parts {
    has_position: bool,
    has_key: bool,
    /// The number of columns on the left and on the right.
    columns: [usize; 2],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn of(value: &'a [u8], Parts { has_position, has_key, columns }: Parts) -> Self {
        let (position, rest) = value[1..].split_at(if has_position { 8 } else { 0 });
        let (columns, rest) = packed::split_cells(rest, columns[usize::from(value[0] & IS_LEFT == 0)]);
        let (key, cells) = match rest.split_first_chunk().filter(|_| has_key) {
            Some((len, rest)) => rest.split_at(u32::from_le_bytes(*len) as usize),
            None => (&[][..], rest),
        };
        Self { flags: value[0], position, key, half: Half { columns, cells } }
    }
}

impl Pairs {
    pub(super) fn new(sides: &Arc<Sides>, kind: JoinKind, is_ordered: bool) -> Self {
        Self { sides: sides.clone(), kind, is_ordered, state: PerTask::new() }
    }

    /// The mapper of a side. It drops the rows whose keys are not in `filter`.
    pub(super) fn mapper(&self, side: usize, filter: Option<Arc<Lookup>>) -> impl FrameMapper<[u8], [u8]> + use<> {
        let (sides, is_ordered) = (self.sides.clone(), self.is_ordered);
        move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
            let (bound, mut unmatched) = (sides.bound()?, 0);
            // A whole row is written even if it is dropped, so that a bad one is an error whether or not the filter fits.
            let (sieve, filter) = if bound.writes_rows() { (None, filter.as_ref()) } else { (filter.as_ref(), None) };
            let kept = sieve.map(|lookup| lookup.sift(&sides, frame, out.task())).transpose()?;
            let frame = kept.as_ref().unwrap_or(frame);
            let may_match = filter.map(|lookup| lookup.may_match(&sides, frame)).transpose()?;
            let (encoder, mut writer) = (bound.keys[side].encoder(frame), SideWriter::new(bound, side, frame));
            let has_key = bound.writes_rows() && !bound.keys_tell_spelling;
            each_row(
                frame,
                #[inline(always)]
                |row| {
                    if let Err(error) = writer.write(row, has_key) {
                        return Ok(sides.sources[side].skip(error)?);
                    }
                    if may_match.as_ref().is_some_and(|may_match| !may_match[row]) {
                        unmatched += 1;
                        return Ok(());
                    }
                    let is_complete = std::cell::Cell::new(true);
                    let write_key = |key: &mut Encoder<'_>| {
                        is_complete.set(encoder.encode(row, key));
                        Ok(())
                    };
                    let write_value = |value: &mut Encoder<'_>| {
                        value.byte(flags(side, is_complete.get()));
                        value.prefix(frame.position(row).to_be_bytes(), if is_ordered { 8 } else { 0 });
                        if bound.shape.is_some() {
                            value.raw(writer.columns(row));
                        }
                        if has_key {
                            value.array((writer.key().len() as u32).to_le_bytes());
                            value.raw(writer.key());
                        }
                        value.raw(writer.cells());
                        Ok(())
                    };
                    out.emit_with(write_key, EncodeWith(write_value))
                },
            )?;
            if unmatched > 0 {
                out.task().count("join", UNMATCHED[side], unmatched);
            }
            Ok(())
        }
    }
}

impl Reducer<[u8], [u8], [u8], ()> for Pairs {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        4
    }

    #[inline(never)]
    fn reduce(
        &mut self,
        encoded: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        let (bound, source, is_ordered) = (self.sides.bound()?, &self.sides.sources[LEFT], self.is_ordered);
        let JoinBuffers { rights, key, scratch, joiner, parts, unmatched } = self.state.get_or_make(|| {
            let (key, joiner, unmatched) = (bound.writer.clone(), Joiner::new(bound), Unmatched::default());
            let (has_key, columns) =
                (bound.writes_rows() && !bound.keys_tell_spelling, bound.handed.each_ref().map(Vec::len));
            let parts = Parts { has_position: is_ordered, has_key, columns };
            Ok::<_, Error>(JoinBuffers {
                rights: out.task().spool()?,
                key,
                scratch: Vec::new(),
                joiner,
                parts,
                unmatched,
            })
        })?;
        let (parts, has_key, mut is_spelt) = (*parts, parts.has_key, !bound.writes_rows());
        let mut emit = |first: Row<'_>, left: Option<Half<'_>>, right: Option<Half<'_>>| {
            // In the order of the input, each row keeps its own spelling of the key.
            if !std::mem::replace(&mut is_spelt, true) || (is_ordered && has_key) {
                key.start();
                match has_key {
                    true => key.rendered(first.key),
                    false => bound.keys[LEFT].write_decoded(
                        encoded,
                        (source.columns()?, source.format(), &bound.labels),
                        scratch,
                        key,
                    )?,
                }
            }
            let row = joiner.row(&key.bytes, left, right);
            if !is_ordered {
                return out.emit(row, ());
            }
            let write = |ordered: &mut Encoder<'_>| {
                ordered.raw(row);
                ordered.byte(left.is_none().into());
                ordered.raw(first.position);
                Ok(())
            };
            out.emit_with(write, ())
        };
        let (mut count, mut is_matched) = (0, false);
        rights.clear();
        while let Some(value) = values.next()? {
            let left = Row::of(value, parts);
            if left.flags & IS_LEFT == 0 {
                count += 1;
                rights.push(value)?;
                continue;
            }
            is_matched = count > 0 && left.flags & INCOMPLETE == 0;
            unmatched.left += i64::from(!is_matched);
            if is_matched {
                rights.rewind()?;
                while let Some(right) = rights.next_record()? {
                    emit(left, Some(left.half), Some(Row::of(right, parts).half))?;
                }
            } else if matches!(self.kind, JoinKind::Left | JoinKind::Full) {
                emit(left, Some(left.half), None)?;
            }
        }
        unmatched.right += if is_matched { 0 } else { count };
        if !is_matched && matches!(self.kind, JoinKind::Right | JoinKind::Full) {
            rights.rewind()?;
            while let Some(right) = rights.next_record()?.map(|value| Row::of(value, parts)) {
                emit(right, None, Some(right.half))?;
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.state.take().map_or_else(Unmatched::default, |state| state.unmatched).count_in(out.task());
        Ok(())
    }
}

/// Emits a row of an ordered [`Pairs`] under its place in the result.
pub(super) fn by_order(_: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
    let (row, order) = row.split_last_chunk::<9>().ok_or("a joined row has no position")?;
    out.emit(&order[..], row)
}
