//! Semi and anti joins through a shuffle.
//!
//! A value is a byte of flags; a left one also has its record's position, and the record.

use std::sync::Arc;

use super::lookup::Lookup;
use super::sides::{LEFT, Sides};
use super::{INCOMPLETE, Unmatched, flags};
use crate::frame::Frame;
use crate::ops::deliver::EncodeWith;
use crate::ops::projection::ProjectedRow;
use crate::ops::source::{FrameMapper, each_row};
use crate::{Emitter, Encode, Encoder, Reducer, TaskResult, Values};

/// The mapper of a side. It drops the rows whose keys are not in `filter`.
pub(super) fn mapper(
    sides: &Arc<Sides>,
    side: usize,
    filter: Option<Arc<Lookup>>,
) -> impl FrameMapper<[u8], [u8]> + use<> {
    let sides = sides.clone();
    move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
        let kept = filter.as_ref().map(|lookup| lookup.sift(&sides, frame, out.task())).transpose()?;
        let frame = kept.as_ref().unwrap_or(frame);
        let (encoder, is_complete) = (sides.bound()?.keys[side].encoder(frame), std::cell::Cell::new(true));
        let rows = (side == LEFT).then(|| sides.sources[LEFT].project(frame)).transpose()?;
        each_row(frame, |row| {
            let write_key = |key: &mut Encoder<'_>| {
                is_complete.set(encoder.encode(row, key));
                Ok(())
            };
            let write_value = |value: &mut Encoder<'_>| {
                value.byte(flags(side, is_complete.get()));
                if let Some(rows) = &rows {
                    value.array(frame.position(row).to_le_bytes());
                    ProjectedRow(rows, row).encode(value, true)?;
                }
                Ok(())
            };
            out.emit_with(write_key, EncodeWith(write_value))
        })
    }
}

/// Emits the left records that have a match, or that have none, each under its position.
#[derive(Clone)]
pub(super) struct Matched {
    pub(super) wanted: bool,
    pub(super) unmatched: Unmatched,
}

impl Reducer<[u8], [u8], u64, [u8]> for Matched {
    fn is_stateless(&self) -> bool {
        true
    }

    fn reduce(
        &mut self,
        _: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, u64, [u8]>,
    ) -> TaskResult {
        let (mut rights, mut matched) = (0, false);
        while let Some([flags, rest @ ..]) = values.next()? {
            let Some((position, record)) = rest.split_first_chunk() else {
                rights += 1;
                continue;
            };
            matched = rights > 0 && flags & INCOMPLETE == 0;
            self.unmatched.left += i64::from(!matched);
            if matched == self.wanted {
                out.emit(u64::from_le_bytes(*position), record)?;
            }
        }
        self.unmatched.right += if matched { 0 } else { rights };
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        self.unmatched.count_in(out.task());
        Ok(())
    }
}
