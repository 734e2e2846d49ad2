//! Finds the keys of a line, and encodes them.

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::{KeySpec, LineSort};
use crate::value::float;
use crate::value::number::Number;
use crate::value::small::Small;
use crate::value::text::version;
use crate::{Encoder, Result};

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Bytes,
    Numeric,
    General,
    Human,
    Month,
    Version,
    Random,
}

#[derive(Clone)]
struct Field {
    spec: KeySpec,
    order: Order,
    reverse: bool,
    /// For `-d`, `-i` and `-f`: what each byte becomes, if it counts at all.
    translation: Option<Box<[Option<u8>; 256]>>,
}

#[derive(Clone)]
pub(super) struct LineKey {
    fields: Vec<Field>,
    separator: Option<u8>,
    seed: u64,
    /// Whether lines with equal fields are ordered by their bytes, and if so, whether in reverse.
    pub(super) last_resort: Option<bool>,
    scratch: Vec<u8>,
}

/// A line feed is a blank where lines end in NUL.
#[inline(always)]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

#[inline(always)]
fn skip_blanks(line: &[u8], at: usize) -> usize {
    at + line[at..].iter().take_while(|&&byte| is_blank(byte)).count()
}

impl Field {
    fn new(spec: KeySpec) -> Self {
        let orders = [(b'n', Order::Numeric), (b'g', Order::General), (b'h', Order::Human), (b'M', Order::Month)];
        let orders = orders.into_iter().chain([(b'R', Order::Random), (b'V', Order::Version)]);
        let order = orders.into_iter().find(|(flag, _)| spec.has(*flag)).map_or(Order::Bytes, |(_, order)| order);
        let translate = |byte: u8| {
            let counts = match (spec.has(b'd'), spec.has(b'i')) {
                (true, _) => byte.is_ascii_alphanumeric() || is_blank(byte),
                (_, printable) => !printable || (b' '..=b'~').contains(&byte),
            };
            counts.then_some(if spec.has(b'f') { byte.to_ascii_uppercase() } else { byte })
        };
        let translation = b"dif"
            .iter()
            .any(|&flag| spec.has(flag))
            .then(|| Box::new(std::array::from_fn(|byte| translate(byte as u8))));
        Self { order, reverse: spec.has(b'r'), translation, spec }
    }
}

impl LineKey {
    pub(super) fn new(sort: &LineSort) -> Result<Self> {
        let whole_line = [KeySpec::default()];
        let specs = if sort.keys.is_empty() && sort.global.changes_order() { &whole_line } else { &sort.keys[..] };
        let fields =
            specs.iter().map(|spec| spec.inheriting(&sort.global).map(Field::new)).collect::<Result<Vec<_>>>()?;
        let last_resort = (fields.is_empty() || !(sort.stable || sort.unique)).then_some(sort.global.has(b'r'));
        Ok(Self { fields, separator: sort.separator, seed: sort.seed, last_resort, scratch: Vec::new() })
    }

    pub(super) fn is_random(&self) -> bool {
        self.fields.iter().any(|field| field.order == Order::Random)
    }

    pub(super) fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    /// Whether a line is its own key.
    #[inline(always)]
    pub(super) fn is_line(&self) -> bool {
        self.fields.is_empty() && self.last_resort == Some(false)
    }

    /// Replaces `encoded` with what [`key`](Self::key) needs beside the line.
    #[inline(always)]
    pub(super) fn prepare(&mut self, line: &[u8], encoded: &mut Vec<u8>) -> Result<()> {
        if self.is_line() { Ok(()) } else { Encoder::fill(encoded, |out| self.encode(line, out)) }
    }

    #[inline(always)]
    pub(super) fn key<'k>(&self, line: &'k [u8], encoded: &'k [u8]) -> &'k [u8] {
        if self.is_line() { line } else { encoded }
    }

    pub(super) fn owned(&mut self, line: &[u8]) -> Result<Vec<u8>> {
        let mut encoded = Vec::new();
        Encoder::fill(&mut encoded, |out| self.encode(line, out)).map(|()| encoded)
    }

    pub(super) fn encode(&mut self, line: &[u8], out: &mut Encoder<'_>) -> Result<()> {
        self.encode_fields(line, out).map(|()| self.encode_last_resort(line, out))
    }

    #[inline(always)]
    pub(super) fn encode_last_resort(&self, line: &[u8], out: &mut Encoder<'_>) {
        match self.last_resort {
            Some(false) => out.raw(line),
            Some(true) => out.reversed(|out| out.delimited(line)),
            None => {}
        }
    }

    #[inline(always)]
    pub(super) fn encode_fields(&mut self, line: &[u8], out: &mut Encoder<'_>) -> Result<()> {
        for field in &self.fields {
            let range = locate(line, &field.spec, self.separator);
            if field.order == Order::Numeric
                && let Some(small) = Small::parse_any(line, skip_blanks(&line[..range.end], range.start)..range.end)
            {
                small.encode(field.reverse, out);
                continue;
            }
            let mut text = &line[range];
            if let Some(translation) = &field.translation {
                self.scratch.clear();
                self.scratch.extend(text.iter().filter_map(|&byte| translation[usize::from(byte)]));
                text = &self.scratch;
            }
            let write = |out: &mut Encoder<'_>| encode_text(field.order, text, self.seed, out);
            if field.reverse { out.reversed(write) } else { write(out) }
        }
        Ok(())
    }
}

/// The end of the field that `at` is in. A field that is split at blanks starts with them.
#[inline(always)]
fn field_end(line: &[u8], mut at: usize, separator: Option<u8>) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let Some(separator) = separator else {
        let at = skip_blanks(line, at);
        return at + line[at..].iter().take_while(|&&byte| !is_blank(byte)).count();
    };
    while let Some(word) = line[at..].first_chunk() {
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(separator));
        let found = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + line[at..].iter().take_while(|&&byte| byte != separator).count()
}

#[inline(always)]
fn skip_fields(line: &[u8], mut at: usize, mut fields: usize, separator: Option<u8>) -> usize {
    while fields > 0 && at < line.len() {
        at = line.len().min(field_end(line, at, separator) + usize::from(separator.is_some()));
        fields -= 1;
    }
    at
}

#[inline(always)]
fn locate(line: &[u8], spec: &KeySpec, separator: Option<u8>) -> Range<usize> {
    let skip_bytes = |at: usize, blanks: bool, bytes: usize| {
        line.len().min(if blanks { skip_blanks(line, at) } else { at }.saturating_add(bytes))
    };
    let field = skip_fields(line, 0, spec.start.0, separator);
    let start = skip_bytes(field, spec.skip_blanks[0], spec.start.1);
    let Some((fields, bytes)) = spec.end else { return start..line.len() };
    let (from, fields) = if fields >= spec.start.0 { (field, fields - spec.start.0) } else { (0, fields) };
    let last = skip_fields(line, from, fields, separator);
    let end = if bytes == 0 { field_end(line, last, separator) } else { skip_bytes(last, spec.skip_blanks[1], bytes) };
    start..end.max(start)
}

#[inline]
fn encode_text(order: Order, text: &[u8], seed: u64, out: &mut Encoder<'_>) {
    let trimmed = || &text[skip_blanks(text, 0)..];
    let number =
        || trimmed().strip_prefix(b"-").map_or(Number::prefix(false, trimmed()), |size| Number::prefix(true, size));
    match order {
        Order::Bytes => out.delimited(text),
        Order::Numeric => number().0.encode(out),
        Order::General => float::encode(text, out),
        Order::Version => version::encode(text, out),
        Order::Human => {
            let (number, rest) = number();
            let unit = rest.first().filter(|_| !number.is_zero()).map(|&unit| if unit == b'k' { b'K' } else { unit });
            let power = b"KMGTPEZYRQ".iter().position(|&known| Some(known) == unit).map_or(0, |index| index as u8 + 1);
            out.byte(if number.negative { 128 - power } else { 128 + power });
            number.encode(out);
        }
        Order::Month => {
            let name = trimmed().get(..3).unwrap_or_default();
            let month =
                b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".chunks(3).position(|month| month.eq_ignore_ascii_case(name));
            out.byte(month.map_or(0, |index| index as u8 + 1));
        }
        Order::Random => {
            out.array(XxHash3_64::oneshot_with_seed(seed, text).to_be_bytes());
            out.delimited(text);
        }
    }
}
