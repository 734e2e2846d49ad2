//! Turns the values of a leaf from Parquet's physical type into their [`Kind`].

use std::io;

use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use arrow_buffer::i256;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::{corrupt, too_large};
use crate::Cells;
use crate::base::scan::widest;
use crate::format::parquet::calendar;
use crate::value::small::POWERS;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Kind, Series, Stored, render};

#[derive(Clone)]
pub(super) struct LeafType {
    pub(super) kind: Kind,
    pub(super) physical: Physical,
    /// The bytes of a value; zero for a boolean, and where each has a length of its own.
    pub(super) width: usize,
    /// The definition level of a value that is not null, and the highest repetition level.
    pub(super) defined: u8,
    pub(super) repeated: u8,
    /// The name of its column, if that is in Spark's [legacy calendar](calendar).
    pub(super) legacy: Option<String>,
    /// The most bytes that a row may have.
    pub(super) longest_row: usize,
}

impl LeafType {
    pub(super) fn new(kind: &Kind, column: &ColumnDescriptor, longest_row: usize) -> Self {
        let width = match column.physical_type() {
            Physical::BOOLEAN | Physical::BYTE_ARRAY => 0,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::INT96 => 12,
            Physical::FIXED_LEN_BYTE_ARRAY => column.type_length().max(0) as usize,
        };
        let (defined, repeated) = (column.max_def_level() as u8, column.max_rep_level() as u8);
        Self {
            kind: kind.clone(),
            physical: column.physical_type(),
            width,
            defined,
            repeated,
            legacy: None,
            longest_row,
        }
    }

    /// Gives `len` back, unless a value of so many `bytes` is too long for a row.
    #[inline]
    pub(super) fn admit(&self, len: usize, bytes: usize) -> io::Result<usize> {
        if bytes > self.longest_row { Err(too_large("a row has", bytes as u64)) } else { Ok(len) }
    }

    /// So many values, which lie end to end at the start of `bytes`.
    pub(super) fn of_fixed(&self, bytes: &[u8], count: usize) -> Stored<'static> {
        let (bytes, width) = (&bytes[..count * self.width], self.width);
        match self.physical {
            Physical::INT32 | Physical::FLOAT | Physical::BOOLEAN => {
                let mut words = Vec::with_capacity(count);
                widest(
                    #[inline(always)]
                    || words.extend(bytes.as_chunks().0.iter().map(|own| i64::from(i32::from_le_bytes(*own)))),
                );
                Stored::Words(words)
            }
            Physical::INT64 | Physical::DOUBLE => {
                Stored::Words(bytes.as_chunks().0.iter().map(|own| i64::from_le_bytes(*own)).collect())
            }
            _ => {
                let mut cells = Cells::with_room(bytes.len(), count);
                cells.bytes.to_mut().extend_from_slice(bytes);
                cells.spans.extend((0..count).map(|row| [row, row + 1].map(|at| (Cells::MARGIN + at * width) as u32)));
                Stored::Bytes(cells.finish())
            }
        }
    }

    /// So many values of its kind, from the cells that `next` gives.
    pub(super) fn unpack<'c>(&self, count: usize, mut next: impl FnMut() -> Cell<'c>) -> io::Result<Stored<'static>> {
        let kind = if self.kind.is_word() { &self.kind } else { &Kind::Binary };
        Series::unpack(kind, count, |_| next()).map(|series| series.values).map_err(corrupt)
    }

    /// `values` as those of its kind.
    pub(super) fn typed(&self, values: Stored<'static>) -> io::Result<Stored<'static>> {
        let typed = match (values, &self.kind) {
            (values, Kind::Null) => Stored::Bytes(Cells::written(values.len(), |_, _| {})),
            (Stored::Words(mut words), &Kind::Int { bits: bits @ ..32, is_signed: true }) => {
                words.iter_mut().for_each(|word| *word = *word << (64 - bits) >> (64 - bits));
                Stored::Words(words)
            }
            (
                Stored::Words(mut words),
                &(Kind::Int { bits: bits @ ..=32, is_signed: false } | Kind::Float { bits: bits @ 32 }),
            ) => {
                words.iter_mut().for_each(|word| *word &= (1 << bits) - 1);
                Stored::Words(words)
            }
            (Stored::Words(words), kind) if kind.is_word() => Stored::Words(words),
            (Stored::Bytes(cells), Kind::Binary) => Stored::Bytes(cells),
            (Stored::Bytes(cells), Kind::Text | Kind::Json) => match cells.first_non_utf8() {
                Some(_) => return Err(corrupt("a column of text has bytes that are not UTF-8")),
                None => Stored::Bytes(cells),
            },
            (Stored::Bytes(cells), Kind::Uuid) => {
                Stored::Bytes(Cells::written(cells.len(), |row, out| render::uuid(cells.get(row), out)))
            }
            (Stored::Bytes(cells), Kind::Float { .. }) if self.width == 2 => {
                let half = <Float16Type as ArrowPrimitiveType>::Native::from_le_bytes;
                Stored::Words(cells.iter().map(|own| half([own[0], own[1]]).to_f32().to_bits().into()).collect())
            }
            (Stored::Bytes(cells), &Kind::Timestamp { digits, .. }) if self.width == 12 => {
                let unit = i128::from(POWERS[9 - usize::from(digits)]);
                Stored::Words(cells.iter().map(|time| int96_nanos(time).div_euclid(unit) as i64).collect())
            }
            (Stored::Bytes(cells), kind @ Kind::Decimal { .. }) if kind.is_word() => {
                let sign = |bytes: &[u8]| bytes.first().map_or(0, |&first| i64::from(first.cast_signed() >> 7));
                let units = |bytes: &[u8]| bytes.iter().fold(sign(bytes), |units, &byte| units << 8 | i64::from(byte));
                Stored::Words(cells.iter().map(units).collect())
            }
            (Stored::Bytes(cells), &Kind::Decimal { scale, .. }) if cells.iter().all(|own| own.len() <= 32) => {
                Stored::Bytes(Cells::written(cells.len(), |row, out| wide_decimal(cells.get(row), scale, out)))
            }
            _ => return Err(corrupt("a value does not fit the type of its column")),
        };
        if let (Some(name), Stored::Words(words)) = (&self.legacy, &typed) {
            calendar::check(name, &self.kind, words).map_err(io::Error::other)?;
        }
        Ok(typed)
    }
}

/// The nanoseconds since 1970 of an INT96, which has those of its day and then its Julian day.
pub(super) fn int96_nanos(time: &[u8]) -> i128 {
    const JULIAN_1970: i128 = 2_440_588;
    let (nanos, day): (i64, i32) = (bytemuck::pod_read_unaligned(&time[..8]), bytemuck::pod_read_unaligned(&time[8..]));
    (i128::from(i32::from_le(day)) - JULIAN_1970) * 86_400_000_000_000 + i128::from(i64::from_le(nanos))
}

/// Writes the decimal whose units are these big-endian `bytes`.
fn wide_decimal(bytes: &[u8], scale: u8, out: &mut Vec<u8>) {
    let mut all = [bytes.first().map_or(0, |&first| (first.cast_signed() >> 7).cast_unsigned()); 32];
    all[32 - bytes.len()..].copy_from_slice(bytes);
    let units = i256::from_be_bytes(all);
    match units.to_i128() {
        Some(units) => render::units(itoa::Buffer::new().format(units), scale, out),
        None => render::units(&units.to_string(), scale, out),
    }
}
