//! Typed columns as keys: `COL[:TYPE][:desc],...`.

use std::borrow::Cow;

use super::Frame;
use super::columns::{ColumnId, Columns};
use super::encoder::{KeyEncoder, MISSING, SECONDS_BIAS};
use super::profile::Looks;
use crate::table::RowWriter;
use crate::table::escapes::{split_unescaped, unescape};
use crate::typed::packed::Cell;
use crate::value::number::read_integer;
use crate::value::period::Period;
use crate::{Cells, Decoder, Error, Format, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    Text,
    Fold,
    Norm,
    Num,
    Version,
    Time,
    Period(Period),
    /// JSON's numbers by their value, and after them all else as text. A string that spells a number in the shortest
    /// way is that number.
    Json,
    /// The type that the column's format or its expression gives it.
    Natural,
    /// A time if the column's first values are times, else a number.
    Magnitude,
}

impl Type {
    /// Whether a key of this type is read as text, if it is no number of JSON.
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Natural | Self::Text | Self::Fold | Self::Norm)
    }
}

const TYPES: [(&str, Type); 6] = [
    ("text", Type::Text),
    ("fold", Type::Fold),
    ("norm", Type::Norm),
    ("num", Type::Num),
    ("version", Type::Version),
    ("time", Type::Time),
];

/// A column, read as a type.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    /// As the user spelt it, escapes and all.
    pub(crate) spelt: String,
    pub(crate) column: ColumnId,
    pub(crate) kind: Type,
    pub(crate) descending: bool,
    /// The type as the user named it, if they did.
    pub(crate) type_name: Option<String>,
}

impl Key {
    /// An ascending key that the user has not spelt.
    pub(super) fn of(column: ColumnId, kind: Type) -> Self {
        Self { spelt: String::new(), column, kind, descending: false, type_name: None }
    }

    /// Reads `COL[:TYPE][:desc]`. The column has yet to be selected.
    pub(crate) fn parse(spec: &str, kind: Type) -> Result<Self> {
        let mut words = split_unescaped(spec, b':');
        let spelt = words.next().filter(|column| !column.is_empty());
        let spelt =
            spelt.ok_or_else(|| Error::usage(format!("'{spec}' names no column; expected COL[:TYPE][:desc]")))?.into();
        let mut key = Self { spelt, ..Self::of(0, kind) };
        for word in words.map(str::trim) {
            let named = TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, kind)| *kind);
            match named.or_else(|| Period::parse(word).map(Type::Period)) {
                Some(kind) => (key.kind, key.type_name) = (kind, Some(word.to_ascii_lowercase())),
                None if word.eq_ignore_ascii_case("desc") => key.descending = true,
                None if word.eq_ignore_ascii_case("asc") => key.descending = false,
                None => {
                    let types =
                        [&TYPES.map(|(name, _)| name)[..], &Period::NAMED.map(|(name, _)| name)].concat().join(", ");
                    return Err(Error::usage(format!(
                        "'{word}' in '{spec}' is neither desc nor a type: {types}, or a span that divides a day, such \
                         as 5m; write \\: for a colon in a name"
                    )));
                }
            }
        }
        Ok(key)
    }

    /// The column's name without its escapes.
    pub(crate) fn name(&self) -> String {
        unescape(&self.spelt)
    }

    /// Its type, with what the input has shown in place of one that the user has not named.
    pub(crate) fn kind_in(&self, columns: &Columns) -> Type {
        match self.kind {
            Type::Natural => columns.natural_type(self.column),
            Type::Magnitude if let Some(given @ (Type::Num | Type::Time)) = columns.profile(self.column).key_type => {
                given
            }
            Type::Magnitude if let Some(natural) = columns.profile(self.column).natural => natural,
            Type::Magnitude if columns.looks(self.column) == Looks::Time => Type::Time,
            Type::Magnitude => Type::Num,
            kind => kind,
        }
    }

    /// The same key; but if it names no type and its column's first values are numbers or times, with that type.
    pub(crate) fn typed_by_looks(&self, columns: &Columns) -> Self {
        let is_magnitude =
            self.kind == Type::Natural && matches!(columns.looks(self.column), Looks::Number | Looks::Time);
        Self { kind: if is_magnitude { Type::Magnitude } else { self.kind }, ..self.clone() }
    }

    /// What stands for each row's value in a result of `format`: a period in ISO form, and all else as it is spelt.
    pub(crate) fn cells<'f, 'a>(&self, frame: &'f Frame<'a>, format: Format) -> Cow<'f, Cells<'a>> {
        match (self.kind_in(frame.columns), format) {
            (Type::Period(period), Format::JsonLines) => {
                Cow::Owned(crate::table::json_strings(&periods(frame, self.column, period)))
            }
            (Type::Period(period), Format::Parquet) => {
                Cow::Owned(super::packed_text(&periods(frame, self.column, period)))
            }
            (Type::Period(period), _) => Cow::Owned(periods(frame, self.column, period)),
            (Type::Time, format) if !matches!(format, Format::JsonLines | Format::Parquet) => {
                super::times::cells(frame, self.column)
            }
            _ => Cow::Borrowed(frame.cells(self.column, format)),
        }
    }

    /// For each row, whether it has a value.
    pub(crate) fn presence(&self, frame: &Frame<'_>) -> Vec<bool> {
        KeyEncoder::of(self, frame).completeness()
    }

    /// For each row, an integer whose upper 63 bits never fall as the key grows. Its lowest bit is set if another key
    /// may share them. Only a missing value has `u64::MAX`.
    pub(crate) fn ranks(&self, frame: &Frame<'_>) -> Vec<u64> {
        let flip = if self.descending { !1 } else { 0 };
        let finish = |rank: Option<u64>| rank.map_or(u64::MAX, |rank| (rank ^ flip).min(u64::MAX - 2));
        match self.kind_in(frame.columns) {
            Type::Num => {
                let mut ranks = frame.ranks(self.column).to_vec();
                crate::scan::widest(
                    #[inline(always)]
                    || ranks.iter_mut().for_each(|rank| *rank = finish((*rank != u64::MAX).then_some(*rank))),
                );
                ranks
            }
            Type::Time => {
                let rank = |time: crate::value::time::Instant| {
                    let micros = (time.seconds + SECONDS_BIAS) as u64 * 1_000_000 + u64::from(time.nanos / 1000);
                    micros << 1 | u64::from(!time.nanos.is_multiple_of(1000))
                };
                frame.times(self.column).values.iter().map(|time| finish(time.map(rank))).collect()
            }
            _ => {
                let keys = KeyEncoder::of(&Self { descending: false, ..self.clone() }, frame).cells();
                let rank = |key: &[u8]| {
                    let first = key
                        .iter()
                        .take(8)
                        .zip((0..8).rev())
                        .fold(0, |rank, (&byte, place)| rank | u64::from(byte) << (8 * place));
                    (key != [MISSING]).then_some(first | u64::from(key.len() >= 8))
                };
                keys.iter().map(|key| finish(rank(key))).collect()
            }
        }
    }
}

/// The period of each row's time, as ISO 8601 spells it.
pub(super) fn periods(frame: &Frame<'_>, column: ColumnId, period: Period) -> Cells<'static> {
    let (times, zone) = (&frame.times(column).values, frame.columns.zone());
    Cells::written(frame.len(), |row, out| {
        times[row].iter().for_each(|time| period.write(period.start(time.seconds, zone), zone, out))
    })
}

/// What is compared of a whole record.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Whole {
    /// What suits its format: the values of CSV, the value of JSON, and else its text.
    #[default]
    Value,
    /// The same, but the text of JSON.
    Spelling,
    /// The values of these fields.
    Fields(Vec<usize>),
}

/// Several keys, or the whole record if there are none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    pub(crate) parts: Vec<Key>,
    pub(crate) whole: Whole,
}

impl Keys {
    pub(crate) fn new(parts: Vec<Key>) -> Self {
        Self { parts, whole: Whole::default() }
    }

    pub(crate) fn is_whole_record(&self) -> bool {
        self.parts.is_empty()
    }

    /// The [cells](Key::cells) of each part; or the text of the whole record, as JSON spells a value that is one.
    pub(crate) fn cells<'f, 'a>(&self, frame: &'f Frame<'a>, format: Format) -> Vec<Cow<'f, Cells<'a>>> {
        let records = || Cells::within(frame.batch.data(), frame.rows.iter().map(|row| [row.start, row.end]).collect());
        let parts = self.parts.iter().map(|key| key.cells(frame, format));
        parts.chain(self.is_whole_record().then(|| Cow::Owned(records()))).collect()
    }

    /// The fields of a whole record that are compared one by one, if it is not compared as a whole.
    pub(crate) fn fields(&self, schema: &crate::Schema) -> Option<Cow<'_, [usize]>> {
        match (&self.whole, schema.format) {
            (Whole::Fields(fields), _) => Some(fields.into()),
            (_, format) if format.is_compared_by_fields() => Some((0..schema.width).collect()),
            _ => None,
        }
    }

    /// Whether an encoded key tells how its values are written in a result of `format`.
    pub(crate) fn tell_spelling(&self, columns: &Columns, format: Format) -> bool {
        let tells = |key: &Key| match key.kind_in(columns) {
            Type::Text => format != Format::JsonLines,
            Type::Num => format == Format::Parquet && columns.profile(key.column).is_integer,
            kind => matches!(kind, Type::Period(_)),
        };
        if self.is_whole_record() {
            format != Format::JsonLines && !matches!(self.whole, Whole::Fields(_))
        } else {
            self.parts.iter().all(tells)
        }
    }

    /// Writes the cells of an encoded key that [tells their spelling](Self::tell_spelling). `cell` is scratch space.
    #[inline]
    pub(crate) fn write_decoded(
        &self,
        key: &[u8],
        (columns, input_format, labels): (&Columns, Format, &[crate::table::Label]),
        cell: &mut Vec<u8>,
        writer: &mut RowWriter,
    ) -> Result<()> {
        if self.is_whole_record() && !input_format.is_compared_by_fields() {
            writer.verbatim(&key[1..]);
            return Ok(());
        }
        let write = |writer: &mut RowWriter, label: &[u8], text: &[u8]| match input_format {
            Format::Parquet => writer.typed(super::typed::unpadded(text)),
            _ => writer.text(label, text),
        };
        let (mut input, mut parts) = (Decoder::new(key), self.parts.iter().zip(labels));
        while let Some(&first) = input.rest().first() {
            let part = parts.next();
            if let Some((key, _)) = part.filter(|(key, _)| first != MISSING && key.kind_in(columns) == Type::Num) {
                let word = if key.descending { input.reversed(read_integer)? } else { read_integer(&mut input)? };
                writer.typed(Cell::Word(word));
                continue;
            }
            let (period, descending, label) = part.map_or((None, false, &[][..]), |(key, label)| {
                (if let Type::Period(period) = key.kind { Some(period) } else { None }, key.descending, &label.0)
            });
            if period.is_none() && !descending && parts.len() == 0 && !self.is_whole_record() {
                write(writer, label, &input.rest()[1..]);
                break;
            }
            cell.clear();
            input.byte()?;
            let mut read = |input: &mut Decoder<'_>| match period {
                _ if first == MISSING => Ok(()),
                Some(period) => input.array::<5>().map(|seconds| {
                    let start = seconds.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte)) - SECONDS_BIAS;
                    period.write(start, columns.zone(), cell);
                }),
                None => input.delimited(cell),
            };
            if descending {
                input.reversed(read)?
            } else {
                read(&mut input)?
            }
            write(writer, label, cell);
        }
        Ok(())
    }
}
