//! Seeded Parquet files of any schema, encoding and codec, as the `parquet` crate writes and reads them.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema};
use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::common::pick;

/// Numbers that are alike, in runs, few, rising or of any size.
fn numbers(rng: &mut Rng, len: usize) -> Vec<i64> {
    let (shape, bits, mut last) = (rng.u8(..5), rng.u32(..64), rng.i64(..));
    let next = |_| {
        last = match shape {
            0 => last,
            1 if rng.u8(..) > 8 => last,
            2 => rng.i64(..) >> (52 + bits % 12),
            3 => last.wrapping_add(rng.i64(0..=1 << (bits / 2))),
            _ => rng.i64(..) >> bits,
        };
        last
    };
    (0..len).map(next).collect()
}

fn words<T: ArrowPrimitiveType>(
    numbers: &[i64],
    nulls: Option<NullBuffer>,
    make: fn(i64) -> T::Native,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(numbers.iter().copied().map(make).collect(), nulls)
}

fn leaf(rng: &mut Rng, len: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let (all, longest) = (numbers(rng, len), pick(rng, &[2, 4, 40]));
    let present =
        all.iter().enumerate().map(|(row, &own)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(own));
    let texts = present.clone().map(|own| own.map(|own| format!("é{own}").repeat(own.rem_euclid(longest) as usize)));
    match rng.u8(..15) {
        0 => Arc::new(present.map(|own| own.map(|own| own & 1 == 1)).collect::<BooleanArray>()),
        1 => Arc::new(words::<Int8Type>(&all, nulls, |own| own as i8)),
        2 => Arc::new(words::<Int32Type>(&all, nulls, |own| own as i32)),
        3 => Arc::new(words::<UInt32Type>(&all, nulls, |own| own as u32)),
        4 => Arc::new(words::<Int64Type>(&all, nulls, |own| own)),
        5 => Arc::new(words::<UInt64Type>(&all, nulls, |own| own as u64)),
        6 => Arc::new(words::<Float32Type>(&all, nulls, |own| own as f32 / 3.0)),
        7 => Arc::new(words::<Float64Type>(&all, nulls, |own| f64::from_bits(own as u64))),
        8 => Arc::new(words::<TimestampMicrosecondType>(&all, nulls, |own| own).with_timezone("UTC")),
        9 => {
            let (digits, all) = (pick(rng, &[5, 15, 25, 38]), words::<Decimal128Type>(&all, nulls, i128::from));
            let fitting = all.unary::<_, Decimal128Type>(|own| own * own.abs() % 10_i128.pow(digits));
            Arc::new(fitting.with_precision_and_scale(digits as u8, 2).unwrap())
        }
        10 => {
            let values = present.map(|own| own.map(|own| own.to_be_bytes()[3..].to_vec()));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, 5).unwrap())
        }
        11 => Arc::new(texts.collect::<BinaryArray>()),
        _ => Arc::new(texts.collect::<StringArray>()),
    }
}

/// A column of `len` values that is nested up to `depth` deep.
fn column(rng: &mut Rng, name: &str, len: usize, depth: u8) -> (Arc<Field>, ArrayRef) {
    let (is_nullable, share, stretch) = (rng.u8(..4) > 0, pick(rng, &[0, 1, 50, 99, 100]), pick(rng, &[1, 1, 700]));
    let stretches: Vec<_> = (0..=len / stretch).map(|_| rng.u8(..100) >= share).collect();
    let nulls: Option<NullBuffer> = is_nullable.then(|| (0..len).map(|row| stretches[row / stretch]).collect());
    let (shape, longest) = (if depth == 0 { 9 } else { rng.u8(..7) }, pick(rng, &[1, 3, 6]));
    let lengths =
        (0..len).map(|row| if nulls.as_ref().is_some_and(|own| own.is_null(row)) { 0 } else { rng.usize(..=longest) });
    let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
    let items = offsets[len] as usize;
    let array: ArrayRef = match shape {
        0 => {
            let (field, values) = column(rng, "element", items, depth - 1);
            Arc::new(ListArray::new(field, offsets, values, nulls))
        }
        1 => {
            let members = (0..rng.u8(1..4)).map(|number| column(rng, &format!("m{number}"), len, depth - 1));
            let (fields, members): (Vec<_>, _) = members.unzip();
            Arc::new(StructArray::new(fields.into(), members, nulls))
        }
        2 => {
            let keys: ArrayRef = Arc::new(StringArray::from_iter_values((0..items).map(|item| (item % 9).to_string())));
            let key = Arc::new(Field::new("key", DataType::Utf8, false));
            let entries = StructArray::from(vec![(key, keys), column(rng, "value", items, depth - 1)]);
            let field = Arc::new(Field::new("key_value", entries.data_type().clone(), false));
            Arc::new(MapArray::new(field, offsets, entries, nulls, false))
        }
        _ => leaf(rng, len, nulls),
    };
    (Arc::new(Field::new(name, array.data_type().clone(), is_nullable)), array)
}

/// A table whose first column, `id`, numbers its rows.
pub fn table(rng: &mut Rng, rows: usize, columns: usize) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    let others = (0..columns).map(|number| column(rng, &format!("c{number}"), rows, 3));
    let (fields, arrays): (Vec<_>, _) =
        [(Arc::new(Field::new("id", DataType::Int64, false)), ids)].into_iter().chain(others).unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

/// The file of `table`, whose pages have about `page` bytes.
pub fn encoded(rng: &mut Rng, table: &RecordBatch, page: usize) -> Vec<u8> {
    let mut properties = WriterProperties::builder()
        .set_writer_version(pick(rng, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_max_row_group_row_count(Some(table.num_rows() / pick(rng, &[1, 1, 3]) + 1))
        .set_data_page_size_limit(page)
        .set_data_page_row_count_limit(pick(rng, &[page / 4, page]))
        .set_write_batch_size(pick(rng, &[7, 1024]))
        .set_dictionary_page_size_limit(pick(rng, &[page / 8, 4 * page]));
    for leaf in ArrowSchemaConverter::new().convert(&table.schema()).unwrap().columns() {
        use Encoding::*;
        let encodings: &[_] = match leaf.physical_type() {
            Physical::BOOLEAN => &[PLAIN, RLE],
            Physical::INT32 | Physical::INT64 => &[PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT],
            Physical::BYTE_ARRAY => &[PLAIN, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY],
            Physical::FIXED_LEN_BYTE_ARRAY => &[PLAIN, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT],
            _ => &[PLAIN, BYTE_STREAM_SPLIT],
        };
        let (zstd, gzip) = (Compression::ZSTD(Default::default()), Compression::GZIP(Default::default()));
        let codecs =
            [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, Compression::LZ4, zstd, gzip];
        properties = properties
            .set_column_encoding(leaf.path().clone(), pick(rng, encodings))
            .set_column_dictionary_enabled(leaf.path().clone(), rng.bool())
            .set_column_compression(leaf.path().clone(), pick(rng, &codecs));
    }
    let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties.build())).unwrap();
    writer.write(table).unwrap();
    writer.into_inner().unwrap()
}

/// The table in a file.
pub fn decoded(path: &Path) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(path).unwrap()).unwrap();
    let schema = reader.schema().clone();
    arrow_select::concat::concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>())
        .unwrap()
}
