//! Pairs the rows of each key through a shuffle. The right ones wait in a spool, which is read again for each left one.
//!
//! A value is a byte of flags; the row's position, under `--input-order`; the written key after its length, unless the
//! encoded key tells that; and the row's other cells.

use std::sync::Arc;

use super::cells::{Joiner, SideWriter};
use super::lookup::Lookup;
use super::sides::{LEFT, Sides};
use super::{INCOMPLETE, IS_LEFT, JoinKind, Unmatched, flags};
use crate::frame::{Dictionary, Frame};
use crate::ops::deliver::EncodeWith;
use crate::ops::source::{FrameMapper, PerTask, each_row};
use crate::table::RowWriter;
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
    keys_tell_spelling: bool,
    unmatched: Unmatched,
}

/// A value's parts.
#[derive(Clone, Copy)]
struct Row<'a> {
    flags: u8,
    position: &'a [u8],
    key: &'a [u8],
    cells: &'a [u8],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn of(value: &'a [u8], is_ordered: bool, has_key: bool) -> Self {
        let (position, rest) = value[1..].split_at(if is_ordered { 8 } else { 0 });
        let (key, cells) = match rest.split_first_chunk().filter(|_| has_key) {
            Some((len, rest)) => rest.split_at(u32::from_le_bytes(*len) as usize),
            None => (&[][..], rest),
        };
        Self { flags: value[0], position, key, cells }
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
            let (bound, mut unmatched) = (sides.bound()?, Unmatched::default());
            let codes = filter.as_ref().map(|lookup| lookup.find(&sides, frame)).transpose()?;
            let (encoder, mut writer) = (bound.keys[side].encoder(frame), SideWriter::new(bound, side, frame));
            each_row(
                frame,
                #[inline(always)]
                |row| {
                    writer.start(row, !bound.keys_tell_spelling);
                    let key_len = writer.writer.bytes.len() as u32;
                    if let Err(error) = writer.add_others(row) {
                        return Ok(sides.sources[side].skip(error)?);
                    }
                    if codes.as_ref().is_some_and(|codes| codes[row] == Dictionary::ABSENT) {
                        unmatched.left += 1;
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
                        value.prefix(key_len.to_le_bytes(), if bound.keys_tell_spelling { 0 } else { 4 });
                        value.raw(&writer.writer.bytes);
                        Ok(())
                    };
                    out.emit_with(write_key, EncodeWith(write_value))
                },
            )?;
            if unmatched.left > 0 {
                unmatched.count_in(out.task());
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
        let JoinBuffers { rights, key, scratch, joiner, keys_tell_spelling, unmatched } =
            self.state.get_or_make(|| {
                let (key, joiner, unmatched) = (bound.writer.clone(), Joiner::new(bound), Unmatched::default());
                let keys_tell_spelling = bound.keys_tell_spelling;
                Ok::<_, Error>(JoinBuffers {
                    rights: out.task().spool()?,
                    key,
                    scratch: Vec::new(),
                    joiner,
                    keys_tell_spelling,
                    unmatched,
                })
            })?;
        let (has_key, mut is_spelt) = (!*keys_tell_spelling, false);
        let mut emit = |first: Row<'_>, left: Option<&[u8]>, right: Option<&[u8]>| {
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
            let left = Row::of(value, is_ordered, has_key);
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
                    emit(left, Some(left.cells), Some(Row::of(right, is_ordered, has_key).cells))?;
                }
            } else if matches!(self.kind, JoinKind::Left | JoinKind::Full) {
                emit(left, Some(left.cells), None)?;
            }
        }
        unmatched.right += if is_matched { 0 } else { count };
        if !is_matched && matches!(self.kind, JoinKind::Right | JoinKind::Full) {
            rights.rewind()?;
            while let Some(right) = rights.next_record()?.map(|value| Row::of(value, is_ordered, has_key)) {
                emit(right, None, Some(right.cells))?;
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
