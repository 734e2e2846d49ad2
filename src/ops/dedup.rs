//! `dedup`: one shuffle finds each key's record, and a second puts those back in input order.
//!
//! A value is a rank, the record's position, and the record. The least value of a key is the one to keep.
//! In place of a long record there can be its line end, a ticket and a zero, with which no record ends.

use super::deliver::{Destination, Verbatim, Written};
use super::keys::{Key, Type};
use super::tables::{Reader, Tables};
use crate::{Combiner, Config, Emitter, Encode, Encoder, Error, Format, Inputs, Job, Reducer, Report, Result};
use crate::{Recall, Row, TaskResult, Values};

/// Up to here, a record costs less to shuffle than to read again.
const SHORT: usize = 32;

#[derive(Clone)]
enum Keep {
    First,
    Last,
    /// The record that sorts first by this.
    Best(Key),
}

/// Keeps one record for each key, in input order.
///
/// `by` is `COL[:TYPE],...`, or by default the whole record. `keep` is `first`, `last`, `min:COL[:TYPE]` or
/// `max:COL[:TYPE]`; ties keep the earlier record. Records with a missing part in their key are all kept.
pub fn dedup(tables: &Tables, by: Option<&str>, keep: &str, to: &Destination, config: &Config) -> Result<Report> {
    let mut reader = Reader::new(tables, to, config)?;
    let keys = reader.keys(by)?;
    let keep = match keep.split_once(':') {
        None if keep == "first" => Keep::First,
        None if keep == "last" => Keep::Last,
        Some((end @ ("min" | "max"), column)) => {
            Keep::Best(Key { descending: end == "max", ..reader.key(column, Type::Num)? })
        }
        _ => return Err(Error::usage(format!("--keep {keep}: expected first, last, min:COL or max:COL"))),
    };
    let source = reader.open_for_moving(to)?;
    // Then the key is a marker and the record's text, which the value need not repeat.
    let text_in_key = keys.is_whole_record() && source.format() != Format::Csv;
    let reducer = Winner {
        text_in_key,
        ranked: matches!(keep, Keep::Best(_)),
        last: matches!(keep, Keep::Last),
        best: Vec::new(),
    };

    let mut recall = Recall::default();
    let restore = Restore(recall.clone());
    let inputs = source.feed(Inputs::new(), move |row: &Row, position: u64, out: &mut Emitter<'_, [u8], [u8]>| {
        let ticket =
            Some(row.text()).filter(|text| text.len() > SHORT).and_then(|text| recall.ticket(out.task(), text));
        let write_key = |key: &mut Encoder<'_>| {
            if !keys.encode(row, key)? {
                key.array(position.to_be_bytes());
            }
            Ok(())
        };
        let write_value = |value: &mut Encoder<'_>| {
            let start = value.written();
            if let Keep::Best(rank) = &keep {
                rank.encode(row, value)?;
            }
            let rank_len = (value.written() - start) as u32;
            value.array(if matches!(keep, Keep::Last) { !position } else { position }.to_be_bytes());
            match ticket {
                Some(ticket) => {
                    value.raw(row.line_end());
                    value.array(ticket);
                    value.byte(0);
                }
                None if text_in_key => value.raw(row.line_end()),
                None => Verbatim(row).encode(value, true)?,
            }
            if rank_len > 0 {
                value.array(rank_len.to_le_bytes());
            }
            Ok(())
        };
        out.emit_with(write_key, Written(write_value))
    });
    let winners = Job::map_each(inputs).combine(Least).reduce(reducer);
    to.write_records(to.divide(winners).reduce(restore), &source, config)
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

/// Emits each key's record under its position.
#[derive(Clone)]
struct Winner {
    text_in_key: bool,
    ranked: bool,
    last: bool,
    best: Vec<u8>,
}

impl Reducer<[u8], [u8], u64, [u8]> for Winner {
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
        let unranked = match self.best.split_last_chunk().filter(|_| self.ranked) {
            Some((value, rank_len)) => &value[u32::from_le_bytes(*rank_len) as usize..],
            None => &self.best,
        };
        let (position, rest) = unranked.split_first_chunk().ok_or("a value has no position")?;
        let position = u64::from_be_bytes(*position);
        let record = Written(|record: &mut Encoder<'_>| {
            if self.text_in_key && rest.last() != Some(&0) {
                record.raw(&key[1..]);
            }
            record.raw(rest);
            Ok(())
        });
        out.emit(if self.last { !position } else { position }, record)
    }
}

/// Emits the record at each position.
#[derive(Clone)]
struct Restore(Recall);

impl Reducer<u64, [u8], [u8], ()> for Restore {
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        position: &u64,
        values: &mut Values<'_, u64, [u8]>,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        let value = values.next()?.unwrap_or_default();
        let Some((line_end, ticket)) = value.strip_suffix(&[0]).and_then(<[u8]>::split_last_chunk) else {
            return out.emit(value, ());
        };
        let text = self.0.fetch(*position, *ticket)?;
        let write = |record: &mut Encoder<'_>| {
            record.raw(text);
            record.raw(line_end);
            Ok(())
        };
        out.emit_with(write, ())
    }
}
