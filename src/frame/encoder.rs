//! The one encoder that turns the keys of rows into ordered bytes.
//!
//! Every part marks its own end, but for ascending text that comes last. A missing value is one byte of 255, with
//! which no other value starts, so it sorts last in either direction.

use std::borrow::Cow;

use super::key::{Key, Keys, Type};
use super::numbers::Numbers;
use super::times::Times;
use super::{Frame, canonical};
use crate::base::scan;
use crate::value::number::{Marks, Number};
use crate::value::small::Small;
use crate::value::text::case::Case;
use crate::value::text::norm::norms;
use crate::value::text::version;
use crate::{Cells, Decoder, Encoder, Result};

pub(crate) const MISSING: u8 = 0xff;
/// Added to the seconds since 1970, this makes those of any date a positive number of five bytes.
pub(super) const SECONDS_BIAS: i64 = 1 << 39;

/// The vector that a part of a key is encoded from.
enum Part<'f> {
    /// Text with nothing after it.
    Bare(Cow<'f, Cells<'f>>),
    Text(Cow<'f, Cells<'f>>),
    Plain(Cow<'f, Cells<'f>>),
    Version(&'f Cells<'f>),
    /// The values, and how JSON spells them if they are of JSON.
    Json(&'f Cells<'f>, Option<&'f Cells<'f>>),
    /// The words, and which are null.
    Word(&'f [i64], &'f [bool]),
    Num(&'f Numbers),
    Time(&'f Times),
    /// The start of each period.
    Period(Vec<Option<i64>>),
}

impl<'f> Part<'f> {
    fn of(key: &Key, frame: &'f Frame<'_>) -> Self {
        let text = || &frame.text(key.column).values;
        match key.kind {
            Type::Plain => Self::Plain(frame.present(key.column)),
            Type::Bool => Self::Text(Cow::Owned(Case::Folded.of_cells(&frame.present(key.column)))),
            Type::Fold => Self::Text(Cow::Owned(Case::Folded.of_cells(text()))),
            Type::Norm => Self::Text(Cow::Owned(norms(text()))),
            Type::Version => Self::Version(text()),
            Type::Json => {
                let own = &frame.columns[key.column];
                Self::Json(text(), (own.form != super::Form::Text || !own.is_leaf()).then(|| frame.json(key.column)))
            }
            Type::Num => Self::Num(&frame.numbers(key.column).values),
            Type::Time => Self::Time(&frame.times(key.column).values),
            Type::TimeOfDay => Self::Time(&frame.times_of_day(key.column).values),
            Type::Period(period) => {
                let (times, zone) =
                    (&frame.times(key.column).values, frame.columns[key.column].conventions.zone.as_ref());
                Self::Period(times.iter().map(|time| time.map(|time| period.start(time.seconds, zone))).collect())
            }
            _ => Self::Text(frame.key_text(key.column)),
        }
    }
}

/// Encodes the keys of a frame's rows.
pub(crate) struct KeyEncoder<'f> {
    /// Each with whether it is descending.
    parts: Vec<(Part<'f>, bool)>,
    /// The bytes that most cells lie in, and the number of rows.
    source: &'f [u8],
    len: usize,
    /// A whole record has no missing part, even if it is empty.
    is_whole: bool,
}

impl Keys {
    pub(crate) fn encoder<'f>(&self, frame: &'f Frame<'_>) -> KeyEncoder<'f> {
        let part = |index: usize, key: &Key| match key.kind {
            Type::Text if self.is_whole => Part::Text(Cow::Borrowed(&frame.text(key.column).values)),
            _ if self.words.binary_search(&index).is_ok() => {
                let (words, nulls) = frame.words(key.column).expect("a column of such a type is held in words");
                Part::Word(words, nulls)
            }
            _ => Part::of(key, frame),
        };
        let mut parts: Vec<_> = (0..).zip(&self.parts).map(|(index, key)| (part(index, key), key.descending)).collect();
        if let Some((part @ Part::Text(_), false)) = parts.last_mut()
            && let Part::Text(cells) = part
        {
            *part = Part::Bare(std::mem::take(cells));
        }
        KeyEncoder::new(parts, frame, self.is_whole)
    }
}

impl<'f> KeyEncoder<'f> {
    fn new(parts: Vec<(Part<'f>, bool)>, frame: &'f Frame<'_>, is_whole: bool) -> Self {
        Self { parts, source: frame.text_rows().map_or(&[], |(batch, _)| batch.data()), len: frame.len(), is_whole }
    }

    /// The encoder of one key, which marks its own end.
    pub(crate) fn of(key: &Key, frame: &'f Frame<'_>) -> Self {
        Self::new(vec![(Part::of(key, frame), key.descending)], frame, false)
    }

    /// Writes a row's key, and tells whether no part of it is missing.
    #[inline(always)]
    pub(crate) fn encode(&self, row: usize, out: &mut Encoder<'_>) -> bool {
        self.encode_parts(&self.parts, row, out)
    }

    /// The longest part of a row's key that is text which needs no encoding, and where in the key it starts.
    #[cold]
    pub(crate) fn longest_text(&self, row: usize) -> Option<(usize, &[u8])> {
        let texts = self.parts.iter().enumerate().filter_map(|(index, part)| match part {
            (Part::Bare(cells), _) => Some((index, cells.get(row))),
            (Part::Text(cells), false) if memchr::memchr2(0, 1, cells.get(row)).is_none() => {
                Some((index, cells.get(row)))
            }
            _ => None,
        });
        let ((index, text), mut before) = (texts.max_by_key(|(_, text)| text.len())?, Encoder::over(&mut []));
        self.encode_parts(&self.parts[..index], row, &mut before);
        Some((before.written() + 1, text))
    }

    #[inline(always)]
    fn encode_parts(&self, parts: &[(Part<'_>, bool)], row: usize, out: &mut Encoder<'_>) -> bool {
        let mut is_complete = true;
        for (part, descending) in parts {
            let has_value = match part {
                Part::Bare(cells) => return (encode_bare(cells.get(row), out) && is_complete) || self.is_whole,
                Part::Text(cells) => encode_text(cells.get(row), *descending, out),
                Part::Plain(cells) => {
                    is_complete &= encode_plain(cells.get(row), *descending, out);
                    continue;
                }
                Part::Word(words, nulls) => {
                    (nulls.get(row) != Some(&true)).then(|| encode_word(words[row], *descending, out)).is_some()
                }
                Part::Num(numbers) => numbers.encode(row, *descending, out),
                Part::Time(times) => {
                    times[row].map(|time| encode_time(time.seconds, time.nanos, 10, *descending, out)).is_some()
                }
                Part::Period(starts) => starts[row].map(|start| encode_time(start, 0, 6, *descending, out)).is_some(),
                other => self.encode_other(other, *descending, row, out),
            };
            if !has_value {
                out.byte(MISSING);
                is_complete = false;
            }
        }
        is_complete || self.is_whole
    }

    /// What writes a row's key for an emitter.
    #[inline(always)]
    pub(crate) fn writer(&self, row: usize) -> impl Fn(&mut Encoder<'_>) -> Result<()> {
        #[inline(always)]
        move |out| {
            self.encode(row, out);
            Ok(())
        }
    }

    /// For each row, whether no part of its key is missing.
    pub(crate) fn completeness(&self) -> Vec<bool> {
        let mut is_complete = vec![true; self.len];
        for (part, _) in self.parts.iter().filter(|_| !self.is_whole) {
            let has_value = |row: usize| match part {
                Part::Bare(cells) | Part::Text(cells) | Part::Plain(cells) => !cells.get(row).is_empty(),
                Part::Json(cells, _) => !cells.get(row).is_empty(),
                Part::Version(cells) => !cells.get(row).trim_ascii().is_empty(),
                Part::Word(_, nulls) => nulls.get(row) != Some(&true),
                Part::Num(numbers) => !numbers.is_missing(row),
                Part::Time(times) => times[row].is_some(),
                Part::Period(starts) => starts[row].is_some(),
            };
            is_complete.iter_mut().enumerate().for_each(|(row, is_complete)| *is_complete &= has_value(row));
        }
        is_complete
    }

    #[inline(never)]
    fn encode_other(&self, part: &Part<'_>, descending: bool, row: usize, out: &mut Encoder<'_>) -> bool {
        match part {
            Part::Version(cells) if !cells.get(row).trim_ascii().is_empty() => {
                out.byte(0);
                directed(descending, out, |out| version::encode(cells.get(row), out));
            }
            Part::Json(cells, spelt) if !cells.get(row).is_empty() => {
                let (text, [start, end]) = (cells.get(row), cells.spans[row]);
                let is_bare = spelt.is_some_and(|spelt| !spelt.get(row).starts_with(b"\""));
                let may_be_number = is_bare || canonical::is_shortest_number(text);
                directed(descending, out, |out| {
                    if may_be_number
                        && let Some(small) = Small::parse::<2>(&cells.bytes, start as usize..end as usize, b'.')
                    {
                        out.byte(1);
                        small.encode(false, out);
                    } else if may_be_number && let Ok(number) = Number::parse(text, Marks::Given(b'.')) {
                        out.byte(1);
                        number.encode(out);
                    } else {
                        out.byte(2);
                        out.delimited(text);
                    }
                });
            }
            _ => return false,
        }
        true
    }

    /// The text that the key is, if it is no more than that. [`encode_bare`] or [`encode_plain`] makes the key of it.
    pub(crate) fn as_text(&self) -> Option<&Cells<'f>> {
        if let [(Part::Bare(cells) | Part::Plain(cells), false)] = &self.parts[..] { Some(cells) } else { None }
    }

    /// The text of each part, if all are text.
    pub(crate) fn as_texts(&self) -> Option<Vec<&Cells<'f>>> {
        let texts = self.parts.iter().map(|(part, _)| match part {
            Part::Bare(cells) | Part::Text(cells) | Part::Plain(cells) => Some(&**cells),
            _ => None,
        });
        texts.collect()
    }

    /// Bytes for each row that are equal if the keys are: the [text](Self::as_text), or else the encoded key.
    pub(crate) fn identities(&self) -> Cow<'_, Cells<'f>> {
        self.as_text().map_or_else(|| Cow::Owned(self.cells()), Cow::Borrowed)
    }

    /// The encoded key of each row.
    pub(crate) fn cells(&self) -> Cells<'static> {
        /// A cell is read a word at a time, also at the end.
        const SLACK: usize = 32;
        let (mut bytes, mut spans) = (Vec::new(), vec![[0; 2]; self.len]);
        let mut len = 16 * self.parts.len().min(8) * spans.len();
        while bytes.len() < len + SLACK {
            bytes = vec![0; len + SLACK];
            len = scan::widest(
                #[inline(always)]
                || {
                    let mut out = Encoder::new(&mut bytes, self.source);
                    for (row, span) in spans.iter_mut().enumerate() {
                        let start = out.written() as u32;
                        self.encode(row, &mut out);
                        *span = [start, out.written() as u32];
                    }
                    out.written()
                },
            );
        }
        Cells { bytes: bytes.into(), spans }
    }
}

#[inline(always)]
fn directed(descending: bool, out: &mut Encoder<'_>, write: impl FnOnce(&mut Encoder<'_>)) {
    if descending { out.reversed(write) } else { write(out) }
}

#[inline(always)]
fn encode_text(text: &[u8], descending: bool, out: &mut Encoder<'_>) -> bool {
    if !text.is_empty() {
        out.byte(0);
        directed(
            descending,
            out,
            #[inline(always)]
            |out| out.delimited(text),
        );
    }
    !text.is_empty()
}

/// Writes the first `len` bytes of a zero, five bytes of seconds and four of nanoseconds.
#[inline(always)]
fn encode_time(seconds: i64, nanos: u32, len: usize, descending: bool, out: &mut Encoder<'_>) {
    let key = ((seconds + SECONDS_BIAS) as u128) << 80 | u128::from(nanos) << 48;
    out.prefix((if descending { key ^ u128::MAX >> 8 } else { key }).to_be_bytes(), len);
}

/// Writes a byte that tells the sign and the length of a word, and then the word without the bytes that only repeat its sign.
#[inline(always)]
fn encode_word(word: i64, descending: bool, out: &mut Encoder<'_>) {
    let word = if descending { !word } else { word };
    let sign = word >> 63;
    let len = 8 - ((word ^ sign) | 1).leading_zeros() / 8;
    out.byte((PLAIN_BIAS + len as u8) ^ sign as u8);
    out.prefix((word << (64 - 8 * len)).to_be_bytes(), len as usize);
}

/// Reads an ascending key of a word.
#[inline]
pub(super) fn decode_word(input: &mut Decoder<'_>) -> Result<i64> {
    let first = input.byte()?;
    let sign = -i64::from(first < PLAIN_BIAS);
    (0..(first ^ sign as u8) - PLAIN_BIAS).try_fold(sign, |word, _| Ok(word << 8 | i64::from(input.byte()?)))
}

/// Writes text as the last part of a key, and tells whether it is not missing.
#[inline(always)]
pub(crate) fn encode_bare(text: &[u8], out: &mut Encoder<'_>) -> bool {
    out.byte(if text.is_empty() { MISSING } else { 0 });
    out.raw(text);
    !text.is_empty()
}

/// The first byte of the key of a word or a [plain](Type::Plain) value is this, plus its length. That of a negative one is inverted.
const PLAIN_BIAS: u8 = 0x80;

/// Writes a [plain](Type::Plain) value, and tells whether it is not missing.
#[inline(always)]
pub(crate) fn encode_plain(text: &[u8], descending: bool, out: &mut Encoder<'_>) -> bool {
    let (negative, digits) = match text {
        [] => {
            out.byte(MISSING);
            return false;
        }
        [b'-', digits @ ..] => (true, digits),
        _ => (false, text),
    };
    directed(
        descending != negative,
        out,
        #[inline(always)]
        |out| {
            out.byte(PLAIN_BIAS + digits.len().min(64) as u8);
            out.raw(digits);
        },
    );
    true
}

/// Reads an ascending key of a [plain](Type::Plain) value into `text`.
#[inline]
pub(super) fn decode_plain(input: &mut Decoder<'_>, text: &mut Vec<u8>) -> Result<()> {
    let first = input.byte()?;
    let flip = if first < PLAIN_BIAS { u8::MAX } else { 0 };
    text.clear();
    text.extend((flip != 0).then_some(b'-'));
    (0..(first ^ flip) - PLAIN_BIAS).try_for_each(|_| input.byte().map(|digit| text.push(digit ^ flip)))
}
