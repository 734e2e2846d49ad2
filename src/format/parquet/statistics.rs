//! The least and the greatest value of a column chunk, where its statistics can be trusted.

use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

use crate::value::typed::Kind;
use crate::value::typed::packed::Cell;

/// The major and the minor number of a version such as `1.10.0-SNAPSHOT`.
pub(super) fn release(version: &str) -> [u32; 2] {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
}

/// Whether the `writer` of a file, as its footer names it, is known to have compared the values of a chunk wrongly.
fn is_miscompared(writer: &str, statistics: &Statistics, kind: &Kind) -> bool {
    let (program, version) = writer.split_once(" version ").unwrap_or((writer, ""));
    let is_bytes = matches!(statistics, Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_));
    let is_decimal = matches!(kind, Kind::Decimal { .. });
    // The first writers compared every type as if it were signed (PARQUET-686).
    let is_unsigned = is_bytes || matches!(kind, Kind::Int { is_signed: false, .. });
    match program {
        _ if statistics.is_min_max_deprecated() && (is_unsigned || is_decimal) => true,
        "parquet-mr" => is_unsigned && release(version) < [1, 10],
        // Before Arrow 4, the bytes of a decimal were compared as signed ones (PARQUET-1655).
        "parquet-cpp" | "parquet-cpp-arrow" if is_bytes && is_decimal => release(version) < [4, 0],
        "parquet-cpp" => is_unsigned && release(version) < [1, 3],
        _ => false,
    }
}

/// Two values between which all of the chunk's lie. `writer` is the program that has written it.
pub(super) fn bounds<'c>(chunk: &'c ColumnChunkMetaData, kind: &Kind, writer: &str) -> Option<[Cell<'c>; 2]> {
    stated_bounds(chunk, kind, writer).filter(|bounds| match (*bounds, kind) {
        ([Cell::Text(least), Cell::Text(most)], _) => least <= most,
        ([Cell::Word(least), Cell::Word(most)], Kind::Float { bits: 32 }) => {
            f32::from_bits(least as u32) <= f32::from_bits(most as u32)
        }
        ([Cell::Word(least), Cell::Word(most)], Kind::Float { .. }) => {
            f64::from_bits(least as u64) <= f64::from_bits(most as u64)
        }
        ([Cell::Word(least), Cell::Word(most)], Kind::Int { is_signed: false, .. }) => least as u64 <= most as u64,
        ([Cell::Word(least), Cell::Word(most)], _) => least <= most,
        _ => false,
    })
}

fn stated_bounds<'c>(chunk: &'c ColumnChunkMetaData, kind: &Kind, writer: &str) -> Option<[Cell<'c>; 2]> {
    let statistics = chunk.statistics()?;
    let is_unsigned = matches!(kind, Kind::Int { is_signed: false, .. });
    let bytes = [statistics.min_bytes_opt()?, statistics.max_bytes_opt()?];
    let words = |word: &dyn Fn(&[u8]) -> Option<i64>| Some([Cell::Word(word(bytes[0])?), Cell::Word(word(bytes[1])?)]);
    let four = |bytes: &[u8]| bytes.try_into().ok().map(u32::from_ne_bytes);
    match (statistics, kind) {
        _ if is_miscompared(writer, statistics, kind) => None,
        (Statistics::ByteArray(_), Kind::Text) => {
            bytes.iter().all(|text| str::from_utf8(text).is_ok()).then(|| bytes.map(Cell::Text))
        }
        _ if !kind.is_word() => None,
        (Statistics::Int32(_), _) if !is_unsigned => words(&|bytes| Some((four(bytes)? as i32).into())),
        (Statistics::Int32(_) | Statistics::Float(_), _) => words(&|bytes| Some(four(bytes)?.into())),
        (Statistics::Int64(_) | Statistics::Double(_), _) => {
            words(&|bytes| bytes.try_into().ok().map(i64::from_ne_bytes))
        }
        (Statistics::FixedLenByteArray(_), Kind::Decimal { .. }) => words(&|bytes| {
            let sign = i64::from(*bytes.first()? as i8 >> 7);
            Some(bytes.iter().fold(sign, |units, &byte| units << 8 | i64::from(byte)))
        }),
        _ => None,
    }
}
