//! The values of a leaf column as Parquet stores them, and the statistics of those.

use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use parquet::basic::{SortOrder, Type as Physical};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use crate::Cells;
use crate::format::arrow::export;
use crate::value::typed::{Kind, Stored, parse};

/// A bound of bytes is cut to this length.
const LONGEST_BOUND: usize = 64;

#[derive(Clone)]
pub(super) struct Leaf {
    pub(super) kind: Kind,
    pub(super) column: ColumnDescPtr,
    /// The bytes of a value, or zero if each is written after its length.
    pub(super) width: usize,
    /// The values of an ordered category, with which each of its dictionaries starts.
    pub(super) categories: Vec<Vec<u8>>,
    /// Whether it gets only the encodings of Parquet's first version.
    pub(super) is_v1: bool,
}

impl Leaf {
    pub(super) fn new(kind: Kind, column: ColumnDescPtr) -> Self {
        let width = match column.physical_type() {
            Physical::BYTE_ARRAY => 0,
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::FIXED_LEN_BYTE_ARRAY => column.type_length() as usize,
            _ => 8,
        };
        Self { kind, column, width, categories: Vec::new(), is_v1: false }
    }

    /// `values` of its kind, none of which is null, as Parquet stores them. A word is stored as its lowest bytes.
    pub(super) fn values<'a>(&self, values: Stored<'a>) -> Result<Stored<'a>, String> {
        let cells = match values {
            Stored::Words(mut words) => {
                if self.kind == (Kind::Float { bits: 16 }) {
                    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32;
                    words.iter_mut().for_each(|word| *word = half(f32::from_bits(*word as u32)).to_bits().into());
                }
                return Ok(Stored::Words(words));
            }
            Stored::Bytes(cells) => cells,
        };
        if self.column.physical_type() == Physical::BYTE_ARRAY {
            if self.kind != Kind::Binary {
                export::check_text(&cells)?;
            }
            return Ok(Stored::Bytes(cells));
        }
        let mut failure = None;
        let fixed = Cells::written(cells.len(), |row, out| {
            let start = out.len();
            if export::push_of_width(cells.get(row), &self.kind, self.width, out).is_none() {
                failure.get_or_insert_with(|| parse::misfit(&self.kind, cells.get(row)));
            } else if matches!(self.kind, Kind::Decimal { .. }) {
                out[start..].reverse();
            }
        });
        failure.map_or(Ok(Stored::Bytes(fixed)), Err)
    }

    /// Appends such values in the `PLAIN` encoding.
    pub(super) fn push_plain(&self, values: &Stored<'_>, out: &mut Vec<u8>) {
        match (values, self.width) {
            (Stored::Words(words), 8) => out.extend(words.iter().flat_map(|word| word.to_le_bytes())),
            (Stored::Words(words), 4) => crate::base::scan::widest(
                #[inline(always)]
                || out.extend(words.iter().flat_map(|&word| (word as u32).to_le_bytes())),
            ),
            (Stored::Words(words), width) => {
                words.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()[..width]))
            }
            (Stored::Bytes(cells), 0) => {
                out.reserve(values.bytes() + 4 * cells.len());
                for cell in cells.iter() {
                    out.extend_from_slice(&(cell.len() as u32).to_le_bytes());
                    out.extend_from_slice(cell);
                }
            }
            (Stored::Bytes(cells), _) => cells.append_to(values.bytes(), out),
        }
    }

    /// What turns a word that has been moved to the top into an integer that sorts as its value does, and back.
    #[inline(always)]
    fn flipper(&self) -> impl Fn(i64) -> i64 + Copy + use<> {
        let (always, if_negative) = match self.kind {
            Kind::Float { .. } => (0, i64::MAX),
            Kind::Int { is_signed: false, .. } => (i64::MIN, 0),
            _ => (0, 0),
        };
        move |top| top ^ always ^ (top >> 63 & if_negative)
    }
}

/// An integer that orders a value. For bytes that is their first eight, and more of them decide between equal ones.
type Bound = (i64, Vec<u8>);

/// The least and the greatest of some values of a leaf.
#[derive(Default)]
pub(super) struct Bounds {
    ends: Option<[Bound; 2]>,
    pub(super) has_nan: bool,
}

impl Bounds {
    pub(super) fn add(&mut self, values: &Stored, leaf: &Leaf) {
        match values {
            Stored::Words(words) if !words.is_empty() => {
                let shift = 64 - 8 * leaf.width;
                let ranks = words.iter().map(|word| word << shift).map(leaf.flipper());
                let (mut least, mut most) = crate::base::scan::widest(
                    #[inline(always)]
                    || ranks.fold((i64::MAX, i64::MIN), |(least, most), rank| (least.min(rank), most.max(rank))),
                );
                if let Kind::Float { bits } = leaf.kind {
                    let exponent_bits = [5, 8, 11][usize::from(bits / 32)];
                    let infinity = i64::MAX & -1 << (63 - exponent_bits);
                    self.has_nan |= most > infinity || least < !infinity;
                    // Parquet wants a zero to count as both -0 and +0, which rank as -1 and 0.
                    (least, most) = (least - i64::from(least == 0), most + i64::from(most == -1));
                }
                [least, most].into_iter().for_each(|rank| self.widen(rank, &[]));
            }
            Stored::Words(_) => {}
            Stored::Bytes(cells) => {
                let sign = if matches!(leaf.kind, Kind::Decimal { .. }) { 0 } else { i64::MIN };
                for &[start, end] in &cells.spans {
                    let (bytes, len) = (&cells.bytes[start as usize..], (end - start) as usize);
                    let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
                    let first = i64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
                    let rank = (first & !u64::MAX.unbounded_shr(8 * len.min(8) as u32).cast_signed()) ^ sign;
                    if !matches!(&self.ends, Some([(least, _), (most, _)]) if *least < rank && rank < *most) {
                        self.widen(rank, &bytes[..len.min(LONGEST_BOUND + 1)]);
                    }
                }
            }
        }
    }

    fn widen(&mut self, rank: i64, start: &[u8]) {
        let [least, most] = self.ends.get_or_insert_with(|| [(rank, start.into()), (rank, start.into())]);
        if (rank, start) < (least.0, &least.1) {
            *least = (rank, start.into());
        } else if (rank, start) > (most.0, &most.1) {
            *most = (rank, start.into());
        }
    }

    /// The statistics of a chunk that has these values, and so many `nulls`. With a NaN it gets no bounds.
    pub(super) fn statistics(self, leaf: &Leaf, nulls: u64) -> Statistics {
        fn of<T>(bounds: [Option<(Vec<u8>, bool)>; 2], leaf: &Leaf, nulls: u64, value: fn(Vec<u8>) -> T) -> Statistics
        where
            ValueStatistics<T>: Into<Statistics>,
        {
            let [least_is_exact, most_is_exact] = bounds.each_ref().map(|bound| matches!(bound, Some((_, true))));
            let nans = (matches!(leaf.kind, Kind::Float { .. }) && least_is_exact).then_some(0);
            let [least, most] = bounds.map(|bound| bound.map(|(bytes, _)| value(bytes)));
            let statistics = ValueStatistics::new(least, most, None, Some(nulls), false).with_nan_count(nans);
            let statistics = statistics.with_min_is_exact(least_is_exact).with_max_is_exact(most_is_exact);
            statistics.with_backwards_compatible_min_max(leaf.column.sort_order().is_signed()).into()
        }
        let bound = |(rank, start): Bound, is_most: bool| match leaf.kind.is_word() {
            true => Some((leaf.flipper()(rank).to_le_bytes()[8 - leaf.width..].into(), true)),
            false if start.len() <= LONGEST_BOUND => Some((start, true)),
            false => shortened(start, is_most).filter(|_| leaf.width == 0).map(|short| (short, false)),
        };
        let ends = self.ends.filter(|_| !self.has_nan && leaf.column.sort_order() != SortOrder::UNDEFINED);
        let both = ends.and_then(|[least, most]| Some([bound(least, false)?, bound(most, true)?].map(Some)));
        let bounds = both.unwrap_or_default();
        fn number<const N: usize>(bytes: Vec<u8>) -> [u8; N] {
            std::array::from_fn(|index| bytes[index])
        }
        match leaf.column.physical_type() {
            Physical::BOOLEAN => of(bounds, leaf, nulls, |bytes| bytes == [1]),
            Physical::INT32 => of(bounds, leaf, nulls, |bytes| i32::from_le_bytes(number(bytes))),
            Physical::FLOAT => of(bounds, leaf, nulls, |bytes| f32::from_le_bytes(number(bytes))),
            Physical::DOUBLE => of(bounds, leaf, nulls, |bytes| f64::from_le_bytes(number(bytes))),
            Physical::BYTE_ARRAY => of(bounds, leaf, nulls, ByteArray::from),
            Physical::FIXED_LEN_BYTE_ARRAY => of(bounds, leaf, nulls, FixedLenByteArray::from),
            _ => of(bounds, leaf, nulls, |bytes| i64::from_le_bytes(number(bytes))),
        }
    }
}

/// A short lower bound of all values that have this `start`, or an upper bound if `is_greater`. UTF-8 stays valid.
fn shortened(mut start: Vec<u8>, is_greater: bool) -> Option<Vec<u8>> {
    if !is_greater {
        start.truncate(start.iter().rposition(|byte| !(0x80..0xc0).contains(byte)).unwrap_or(0));
        return Some(start);
    }
    // The byte that gains one has to end a character, and stay ASCII or a continuation byte.
    let ends_character = |at: usize| !(0x80..0xc0).contains(&start[at + 1]);
    let last = (0..LONGEST_BOUND).rfind(|&at| ends_character(at) && matches!(start[at], 0..=0x7e | 0x80..=0xbe))?;
    start.truncate(last + 1);
    start[last] += 1;
    Some(start)
}
