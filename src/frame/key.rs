//! Typed columns as keys: `COL[:TYPE][:desc],...`.

use jiff::tz::TimeZone;

use super::column::{ColumnId, Columns, Form, Node};
use super::encoder::{KeyEncoder, MISSING, SECONDS_BIAS, decode_plain, decode_word};
use super::{Frame, Named};
use crate::format::text::escapes::split_unescaped;
use crate::value::period::Period;
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{Class, Kind};
use crate::{Cells, Decoder, Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Type {
    #[default]
    Text,
    Fold,
    Norm,
    Num,
    Version,
    Time,
    TimeOfDay,
    Bool,
    /// Integers or ISO dates, each of which has only one spelling. So they are ordered by their signs, their lengths and their text.
    Plain,
    Period(Period),
    /// JSON's numbers by their value, and after them all else as text. A string that spells a number in the shortest
    /// way is that number.
    Json,
    /// Until the key is bound: the type of its column.
    Natural,
    /// Until then: the same, but among text that of any numbers or times.
    Magnitude,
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
    /// As a result has it: the header's, without spaces round it; else the user's.
    pub(crate) name: Vec<u8>,
    pub(crate) column: ColumnId,
    pub(crate) kind: Type,
    pub(crate) descending: bool,
    /// The type as the user named it, if they did.
    pub(crate) type_name: Option<String>,
}

impl Key {
    /// An ascending key that the user has not spelt.
    pub(crate) fn of(column: ColumnId, kind: Type) -> Self {
        Self { spelt: String::new(), name: Vec::new(), column, kind, descending: false, type_name: None }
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

    /// The same, as a time if it is a period.
    pub(crate) fn without_period(&self) -> Self {
        Self { kind: if let Type::Period(_) = self.kind { Type::Time } else { self.kind }, ..self.clone() }
    }

    /// If its column is held in integers that are in the order of the key: a type that stands for their unit.
    fn word_unit(&self, columns: &Columns) -> Option<Kind> {
        let column = &columns[self.column];
        match (self.kind, column.kind().filter(|own| own.is_word())?, &column.conventions.zone) {
            (Type::Num, Kind::Int { bits: 64, is_signed: false }, _) => None,
            (Type::Num, Kind::Int { .. }, _) => Some(Kind::Decimal { precision: 0, scale: 0 }),
            (Type::Num, &Kind::Decimal { scale, .. }, _) => Some(Kind::Decimal { precision: 0, scale }),
            (Type::Time, kind @ (Kind::Date | Kind::Timestamp { .. }), None) => Some(kind.clone()),
            _ => None,
        }
    }

    /// The column of the input that it reads, under conventions of its own or not.
    pub(crate) fn origin(&self, columns: &Columns) -> ColumnId {
        if let Node::Same = columns[self.column].node { columns[self.column].operands[0] } else { self.column }
    }

    /// Whether it is this column of its input. One column can stand there twice, under two names.
    pub(crate) fn is(&self, named: &Named, columns: &Columns) -> bool {
        self.origin(columns) == named.column && (named.name.is_empty() || self.name == named.name.trim_ascii())
    }

    /// Whether it orders rows as the bytes of their cells in `column` do.
    pub(crate) fn is_text_of(&self, column: ColumnId, columns: &Columns) -> bool {
        let is_text = columns[column].form == Form::Text || columns[column].kind() == Some(&Kind::Text);
        is_text && (self.kind, self.column) == (Type::Text, column)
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
        let finish_all = |mut ranks: Vec<u64>| {
            crate::base::scan::widest(
                #[inline(always)]
                || ranks.iter_mut().for_each(|rank| *rank = finish((*rank != u64::MAX).then_some(*rank))),
            );
            ranks
        };
        match self.kind {
            _ if frame.columns[self.column].is_leaf()
                && let Some(ordinals) = frame.ordinals(self.column, self.kind) =>
            {
                finish_all(ordinals.ranks())
            }
            Type::Num => finish_all(frame.ranks(self.column).to_vec()),
            Type::Time => {
                let rank = |time: crate::value::time::Instant| {
                    let micros = (time.seconds + SECONDS_BIAS) as u64 * 1_000_000 + u64::from(time.nanos / 1000);
                    micros << 1 | u64::from(!time.nanos.is_multiple_of(1000))
                };
                frame.times(self.column).values.iter().map(|time| finish(time.map(rank))).collect()
            }
            Type::Text => {
                let cells = frame.key_text(self.column);
                let rank = |&[start, end]: &[u32; 2]| {
                    let (rest, len) = (&cells.bytes[start as usize..], u64::from(end - start).min(8));
                    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
                    let word = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
                    // Seven bytes are followed by the length, which is 8 for any longer text. Only then is the lowest bit
                    // set, which says that different texts can share this rank.
                    (len > 0).then_some(word & !(u64::MAX >> (8 * len.min(7))) | len << 1 | len >> 3)
                };
                cells.spans.iter().map(|span| finish(rank(span))).collect()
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
    let (times, zone) = (&frame.times(column).values, frame.columns[column].conventions.zone.as_ref());
    Cells::written(frame.len(), |row, out| {
        times[row].iter().for_each(|time| period.write(period.start(time.seconds, zone), zone, out))
    })
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    pub(crate) parts: Vec<Key>,
    /// Whether they stand for a whole row, which has no missing part even if it is empty.
    pub(crate) is_whole: bool,
    /// The indexes of the parts that are [encoded as words](Self::prefer_words).
    pub(super) words: Vec<usize>,
}

impl Keys {
    pub(crate) fn new(parts: Vec<Key>) -> Self {
        Self { parts, ..Self::default() }
    }

    /// The key of a whole row that is the text of `columns`.
    pub(crate) fn whole(columns: impl IntoIterator<Item = ColumnId>) -> Self {
        Self { is_whole: true, ..Self::new(columns.into_iter().map(|column| Key::of(column, Type::Text)).collect()) }
    }

    /// Has each part encoded as the integers that its column is held in, if those have the same unit on all the `sides`. That is faster
    /// than an encoding of the value, but such a key can be compared only with those of the other sides.
    pub(crate) fn prefer_words(sides: &mut [Self], columns: &Columns) {
        let is_word = |&index: &usize| {
            let unit = |side: &Self| side.parts[index].word_unit(columns);
            sides.iter().all(|side| unit(side).is_some() && unit(side) == unit(&sides[0]))
        };
        let words: Vec<_> = (0..sides[0].parts.len()).filter(is_word).collect();
        sides.iter_mut().for_each(|side| side.words.clone_from(&words));
    }

    /// The same for keys that are compared only with each other.
    pub(crate) fn preferring_words(mut self, columns: &Columns) -> Self {
        Self::prefer_words(std::slice::from_mut(&mut self), columns);
        self
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.parts.iter().map(|key| key.column)
    }
}

/// How the cell of a part follows from an encoded key.
enum Decoding {
    /// It is [padded](Frame::key_text) if it is typed.
    Text {
        is_padded: bool,
    },
    Word,
    Plain,
    Period(Period, Option<TimeZone>),
}

/// Makes the cells of encoded keys. It has each part with whether that is descending.
pub(crate) struct KeyDecoder(Vec<(Decoding, bool)>);

impl KeyDecoder {
    /// `None` if equal keys can be spelt in several ways.
    pub(crate) fn of(keys: &Keys, columns: &Columns) -> Option<Self> {
        let part = |(index, key): (usize, &Key)| {
            let column = &columns[key.column];
            let decoding = match (key.kind, column.form) {
                (Type::Text, Form::Text | Form::Written) => Decoding::Text { is_padded: false },
                (Type::Plain, form) if form == Form::Text || column.class() == Class::Number => Decoding::Plain,
                (Type::Text, Form::Typed) if column.kind() != Some(&Kind::Json) => Decoding::Text { is_padded: true },
                (Type::Period(period), _) => Decoding::Period(period, column.conventions.zone.clone()),
                _ if keys.words.binary_search(&index).is_ok() => Decoding::Word,
                _ => return None,
            };
            Some((decoding, key.descending))
        };
        keys.parts.iter().enumerate().map(part).collect::<Option<_>>().map(Self)
    }

    /// Adds the packed cells of `key` to `out`. `text` is scratch space.
    #[inline]
    pub(crate) fn decode(&self, key: &[u8], text: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        let (mut input, cell) = (Decoder::new(key), |text: &[u8], is_padded: bool, out: &mut Vec<u8>| {
            if is_padded { super::typed::unpadded(text).push(out) } else { Cell::of_text(text).push(out) }
        });
        for (index, (decoding, descending)) in self.0.iter().enumerate() {
            if input.rest().first().is_none_or(|&first| first == MISSING) {
                input.byte()?;
                out.push(packed::NULL);
                continue;
            }
            if !matches!(decoding, Decoding::Word | Decoding::Plain) {
                input.byte()?;
            }
            let mut read = |input: &mut Decoder<'_>| match *decoding {
                Decoding::Word => decode_word(input).map(|word| Cell::Word(word).push(out)),
                Decoding::Plain => decode_plain(input, text).map(|()| Cell::Text(text).push(out)),
                Decoding::Text { is_padded } if index + 1 == self.0.len() && !descending => {
                    cell(input.rest(), is_padded, out);
                    Ok(())
                }
                Decoding::Text { is_padded } => {
                    text.clear();
                    input.delimited(text).map(|()| cell(text, is_padded, out))
                }
                Decoding::Period(period, ref zone) => read_seconds(input).map(|start| {
                    packed::push_written(out, |out| period.write(start, zone.as_ref(), out));
                }),
            };
            if *descending { input.reversed(read)? } else { read(&mut input)? }
        }
        Ok(())
    }
}

fn read_seconds(input: &mut Decoder<'_>) -> Result<i64> {
    Ok(input.array::<5>()?.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte)) - SECONDS_BIAS)
}
