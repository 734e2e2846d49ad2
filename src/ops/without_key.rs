//! A long record without the text that its key has too. A merge holds a whole pair of each run, so halving the longest
//! pairs doubles the runs that one pass can merge.
//!
//! The value is the rest of the record, then three lengths, then a zero, with which no line ends. The lengths are of
//! what comes before the text in the record, of what comes before it in the key, and of the text.

use crate::frame::KeyEncoder;
use crate::plan::{RowReducer, RowSink};
use crate::{Emitter, Encode, Encoder, Result, TaskResult, Values};

/// A shorter record fits a block of a run, which takes its memory anyway.
const LONG: usize = 32 << 10;

pub(super) struct RecordWithoutKey<'f> {
    /// The record before the text, and the record after it.
    rest: [&'f [u8]; 2],
    lengths: [u32; 3],
}

impl<'f> RecordWithoutKey<'f> {
    /// The `record` of a row, if it is long and a part of its key stands in it as it does in the key.
    #[inline(always)]
    pub(super) fn of(record: &'f [u8], row: usize, encoder: &KeyEncoder<'_>) -> Option<Self> {
        if record.len() < LONG {
            return None;
        }
        let (in_key, text) = encoder.longest_text(row)?;
        let in_record = text.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
        let (before, rest) = record.split_at_checked(in_record)?;
        let rest = [before, rest.get(text.len()..).filter(|end| !end.is_empty())?];
        Some(Self { rest, lengths: [in_record, in_key, text.len()].map(|len| len as u32) })
    }

    #[cold]
    pub(super) fn emit(self, encoder: &KeyEncoder<'_>, row: usize, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        out.emit_with(encoder.writer(row), self)
    }
}

impl Encode<[u8]> for RecordWithoutKey<'_> {
    fn encode(&self, out: &mut Encoder<'_>, _: bool) -> Result<()> {
        self.rest.iter().for_each(|part| out.raw(part));
        self.lengths.iter().for_each(|len| out.array(len.to_le_bytes()));
        out.byte(0);
        Ok(())
    }
}

/// Writes all the records, or the first of each key, and puts back any text that was left out of them.
#[derive(Clone)]
pub(super) struct RecordRestorer {
    pub(super) unique: bool,
}

impl RowReducer<[u8], [u8]> for RecordRestorer {
    #[inline(always)]
    fn reduce(&mut self, key: &[u8], values: &mut Values<'_, [u8], [u8]>, out: &mut RowSink<'_, '_, '_>) -> TaskResult {
        while let Some(value) = values.next()? {
            match value.strip_suffix(&[0]).and_then(<[u8]>::split_last_chunk) {
                Some((rest, lengths)) => restore(key, rest, lengths, out)?,
                None => out.push(value)?,
            }
            if self.unique {
                break;
            }
        }
        Ok(())
    }
}

#[cold]
fn restore(key: &[u8], rest: &[u8], lengths: &[u8; 12], out: &mut RowSink<'_, '_, '_>) -> TaskResult {
    let [in_record, in_key, len] = bytemuck::cast::<_, [u32; 3]>(*lengths).map(|len| u32::from_le(len) as usize);
    out.push_parts(&[&rest[..in_record], &key[in_key..][..len], &rest[in_record..]])
}
