//! The decoder and the encoder of Parquet, against those of the `parquet` crate. `MILLRACE_SEEDS` makes the runs longer.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterProperties;

use crate::common::{Dir, Engine, pick, seeds};
use crate::memory::within;
use crate::random_parquet::{decoded, encoded, table};
use crate::run::{printed, shell, text};

/// Whether two arrays have the same values. What can be null, and what the members of lists are called, may differ.
fn same_values(left: &dyn Array, right: &dyn Array) -> bool {
    fn loosened(data: arrow_data::ArrayData) -> arrow_data::ArrayData {
        let members: Vec<_> = data.child_data().iter().cloned().map(loosened).collect();
        let field = |name: &str, index: usize| Field::new(name, members[index].data_type().clone(), true);
        let kind = match data.data_type() {
            DataType::List(_) | DataType::Map(..) => DataType::List(field("item", 0).into()),
            DataType::Struct(all) => {
                DataType::Struct(all.iter().zip(0..).map(|(own, at)| field(own.name(), at)).collect())
            }
            other => other.clone(),
        };
        data.into_builder().data_type(kind).child_data(members).build().unwrap()
    }
    loosened(left.to_data()) == loosened(right.to_data())
}

/// Runs jobs that copy, skip and move the rows of a random file.
fn rows_survive(seed: u64, rows: &[usize], page: usize) {
    let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
    let (rows, columns) = (pick(rng, rows) as u32, rng.usize(1..7));
    let original = table(rng, rows as usize, columns);
    let input = decoded(&dir.write("in.parquet", encoded(rng, &original, page)));
    let (from, few) = (rng.u32(..rows), [rng.u32(..rows), rng.u32(..rows), rows - 1]);
    let some = format!("select --where 'id in ({}, {}, {})'", few[0], few[1], few[2]);
    for (job, places) in [
        ("select".into(), (0..rows).collect::<Vec<_>>()),
        (format!("select --where 'id >= {from}'"), (from..rows).collect()),
        (some, (0..rows).filter(|id| few.contains(id)).collect()),
        ("sort --by id:desc".into(), (0..rows).rev().collect()),
        ("sort --by id:desc --limit 3".into(), (0..rows).rev().take(3).collect()),
    ] {
        let options = Engine::random(rng, 1 << 20).options().join(" ");
        printed(&dir, &format!("millrace {job} in.parquet -o out.parquet {options} -S 32M"));
        let expected = arrow_select::take::take_record_batch(&input, &UInt32Array::from(places)).unwrap();
        let found: RecordBatch = decoded(&dir.join("out.parquet"));
        assert_eq!(found.num_columns(), expected.num_columns());
        for (found, expected) in found.columns().iter().zip(expected.columns()) {
            assert!(same_values(found, expected), "seed {seed}: {job} {options}: {}", expected.data_type());
        }
        printed(
            &dir,
            &format!("millrace {job} in.parquet -o again.parquet -S 1G --parallel 3; cmp out.parquet again.parquet"),
        );
    }
}

#[test]
fn small_pages_are_read_and_written_as_the_crate_does() {
    seeds(60).for_each(|seed| rows_survive(seed, &[1, 9, 300, 9000], [64, 4000][seed as usize % 2]));
}

#[test]
fn pages_that_do_not_fit_are_streamed() {
    seeds(8).for_each(|seed| rows_survive(1000 + seed, &[150_000], 1 << 28));
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let (dir, mut failures) = (Dir::new(), 0);
    for seed in seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let original = table(rng, 200, 2);
        let good = encoded(rng, &original, 400);
        let pages = good.len() - 8 - u32::from_le_bytes(good[good.len() - 8..][..4].try_into().unwrap()) as usize;
        for round in 0..30 {
            let (mut bad, at) = (good.clone(), rng.usize(4..if round % 3 == 0 { good.len() } else { pages }));
            let patches: [&[u8]; 5] =
                [&[rng.u8(..)], &[0], &[good[at] ^ 1 << rng.u8(..8)], b"\xfe\xff\xff\xff\x07", &[0xff; 9]];
            bad[at..].iter_mut().zip(pick(rng, &patches)).for_each(|(byte, new)| *byte = *new);
            dir.write("bad.parquet", bad);
            let job =
                ["select -o out.parquet", "select --where 'id in (50, 199)' -o out.parquet", "dedup -o out.parquet"]
                    [round / 10];
            let ended = shell(&dir, &format!("ulimit -v 500000 -t 20; millrace {job} bad.parquet -S 32M --parallel 1"));
            let (said, code) = (text(&ended.stderr), ended.status.code());
            let is_clear = code == Some(2) && said.lines().count() == 1 && !said.contains("panicked");
            assert!(code == Some(0) || is_clear, "seed {seed}, round {round}: {code:?} {said}");
            failures += usize::from(said.contains("bad.parquet"));
        }
    }
    assert!(failures > 200, "{failures}");
}

#[test]
fn a_part_has_about_the_bytes_that_were_asked_for() {
    let dir = Dir::new();
    printed(&dir, "millrace gen events 30M -o in; millrace select in --format tsv -o in.parquet");
    printed(&dir, "millrace select in.parquet --part-size 2M -o parts --to parquet");
    let size = |name: &String| dir.join("parts").join(name).metadata().unwrap().len();
    let sizes: Vec<_> = dir.list("parts").iter().filter(|name| name.starts_with("part")).map(size).collect();
    assert!(sizes.len() > 2 && sizes.iter().all(|&size| size <= 2 << 20), "{sizes:?}");
    assert!(sizes[..sizes.len() - 1].iter().all(|&size| size > 3 << 19), "{sizes:?}");
    printed(&dir, "cmp <(millrace select parts) <(millrace select in.parquet)");
}

/// A large file is converted with the types of its first rows, and again if a later row does not have those.
#[test]
fn a_late_value_of_another_type_gives_what_a_pipe_gives() {
    let rows: String = (0..400_000).map(|row| format!("{row},{}.5,2026-01-{:02},\n", row % 90, row % 28 + 1)).collect();
    for last in [
        "7,1.5,2026-02-01,",
        "x,1.5,2026-02-01,",
        "7.25,1.125,2026-02-01,",
        "7,1e300,2026-02-01 10:00:00,",
        "007,1.5,,true",
    ] {
        let dir = Dir::new();
        dir.write("in.csv", format!("a,b,c,d\n{rows}{last}\n"));
        for to in ["parquet", "jsonl"] {
            printed(
                &dir,
                &format!(
                    "millrace select in.csv -o file.{to}; cat in.csv | millrace select -o pipe.{to}; cmp file.{to} pipe.{to}"
                ),
            );
        }
    }
}

#[test]
fn json_with_too_many_nested_names_is_kept_as_json() {
    let inside = |row: usize| format!("\"x{}\":{{\"y{}\":1}}", row % 200, row / 200);
    let dir = Dir::new();
    for (before, after, columns) in [("\"a\":{", "}", 2), ("", "", 201)] {
        let record = |row| format!("{{\"user\":{{\"id\":{row}}},{before}{}{after}}}\n", inside(row));
        dir.write("in.jsonl", (0..40_000).map(record).collect::<String>());
        within(&dir, 32, "millrace select in.jsonl --to parquet @");
        printed(
            &dir,
            "millrace select in.jsonl --to parquet -o other --parallel 1 -S 1G; cmp out other; mv out a.parquet",
        );
        let table = decoded(&dir.join("a.parquet"));
        let nested = table.columns().iter().filter(|column| column.data_type().is_nested());
        assert_eq!((table.num_columns(), nested.count()), (columns, 1));
        within(&dir, 32, "millrace select a.parquet --to jsonl @");
        assert!(dir.read("out").lines().zip(0..).all(|(line, row)| line.contains(&inside(row))));
    }
}

#[test]
fn files_that_other_programs_write_by_default_open_in_the_least_budget() {
    let (dir, rng) = (Dir::new(), &mut Rng::with_seed(1));
    let images: ArrayRef = Arc::new(BinaryArray::from_iter_values(
        (0..400).map(|_| (0..15_625).flat_map(|_| rng.u64(..).to_le_bytes()).collect::<Vec<_>>()),
    ));
    let texts = StringArray::from_iter_values((0..6000).map(|row| format!("{row} {} ", rng.u32(..)).repeat(500)));
    let mut floats = |len: usize| -> ArrayRef { Arc::new(Float64Array::from_iter_values((0..len).map(|_| rng.f64()))) };
    let lists = |lengths: Vec<usize>, values: ArrayRef| {
        ListArray::new(
            Field::new("element", values.data_type().clone(), true).into(),
            OffsetBuffer::from_lengths(lengths),
            values,
            None,
        )
    };
    let members = |all: Vec<ArrayRef>| {
        StructArray::try_from(
            all.into_iter().zip(0..).map(|(own, at)| (&*format!("m{at}").leak(), own)).collect::<Vec<_>>(),
        )
        .unwrap()
    };
    let columns: [ArrayRef; 5] = [
        Arc::new(texts),
        Arc::new(lists(vec![1536; 3000], floats(3000 * 1536))),
        Arc::new(lists([vec![0; 100_000], vec![20_000; 300]].concat(), Arc::new(Int64Array::from(vec![0; 6_000_000])))),
        Arc::new(members((0..40).map(|_| floats(130_000)).collect())),
        Arc::new(members(vec![images.clone(), images])),
    ];
    for column in columns {
        let table = RecordBatch::try_from_iter([("c", column.clone())]).unwrap();
        let pages =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_data_page_size_limit(100 << 20);
        let mut writer = ArrowWriter::try_new(
            Vec::new(),
            table.schema(),
            Some(pages.set_data_page_row_count_limit(1 << 20).build()),
        )
        .unwrap();
        writer.write(&table).unwrap();
        dir.write("in.parquet", writer.into_inner().unwrap());
        within(&dir, 32, "millrace select in.parquet --to parquet @ --parallel 16; mv out own.parquet");
        within(&dir, 32, "millrace select own.parquet --to parquet @");
        assert!(same_values(decoded(&dir.join("out")).column(0), &column), "{}", column.data_type());
    }
}

#[test]
fn a_wide_table_is_read_back_in_the_budget_that_wrote_it() {
    let dir = Dir::new();
    let line = |row: usize| (0..5000).map(|column| format!("v{}", row * column)).collect::<Vec<_>>().join(",") + "\n";
    dir.write("in.csv", (1..600).map(line).collect::<String>());
    within(&dir, 64, "millrace select in.csv --to parquet @; mv out own.parquet");
    within(&dir, 64, "millrace select own.parquet --to csv @; cmp out in.csv");
    within(&dir, 128, "millrace sort --by v1 own.parquet --to parquet @ --parallel 16");
}

/// Integers are looked up as words, and in a bitmap if they lie close together.
#[test]
fn equal_numbers_join_whatever_their_types_and_distances() {
    let dir = Dir::new();
    let zeros = "0".repeat(30);
    dir.write("left.csv", format!("k,j\n5.0,1\n7.{zeros},1\n2e3,1\n6.5,1\n-3,1\n,1\n9e17,1\n8,1\n1e30,1\n"));
    for (far, found) in [("", ""), ("900000000000000000,1\n", "9e17,1\n"), ("4000000000000,1\n", "")] {
        dir.write("right.csv", format!("k,j\n-3,1\n5,1\n6,1\n7,1\n2000,1\n{far}"));
        printed(&dir, "millrace select right.csv -o right.parquet");
        for keys in ["k:num", "k:num,j:num"] {
            let kept = printed(&dir, &format!("millrace join --kind semi --by {keys} left.csv right.parquet"));
            assert_eq!(kept, format!("k,j\n5.0,1\n7.{zeros},1\n2e3,1\n-3,1\n{found}"), "{keys}");
        }
    }
}

/// A file whose one column, `x`, is one page that has no dictionary.
fn one_page(column: ArrayRef, compression: Compression, encoding: Encoding) -> Vec<u8> {
    let table = RecordBatch::try_from_iter([("x", column)]).unwrap();
    let page = WriterProperties::builder().set_data_page_size_limit(1 << 30).set_data_page_row_count_limit(1 << 30);
    let page = page.set_compression(compression).set_dictionary_enabled(false).set_encoding(encoding);
    let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), Some(page.build())).unwrap();
    writer.write(&table).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn a_damaged_page_is_refused_whether_it_is_streamed_or_not() {
    let (dir, rng, mut refused) = (Dir::new(), &mut Rng::with_seed(1), 0);
    let column = Arc::new(Int64Array::from_iter_values((0..300_000).map(|_| rng.i64(0..3000))));
    let file = one_page(column, Compression::SNAPPY, Encoding::PLAIN);
    for _ in 0..30 {
        let (mut damaged, at) = (file.clone(), rng.usize(1000..file.len() - 1000));
        damaged[at] ^= 0x10;
        dir.write("in.parquet", damaged);
        let [streamed, whole] =
            ["32M", "1G"].map(|budget| shell(&dir, &format!("millrace agg --max x in.parquet -S {budget}")));
        assert_eq!(
            (streamed.status.code(), text(&streamed.stdout)),
            (whole.status.code(), text(&whole.stdout)),
            "{at}"
        );
        refused += usize::from(!whole.status.success());
    }
    assert!(refused > 5);
}

#[test]
fn a_large_page_of_split_bytes_keeps_the_budget() {
    let (dir, rng) = (Dir::new(), &mut Rng::with_seed(1));
    let values = (0..20_000).map(|_| (0..384).flat_map(|_| rng.u64(..).to_le_bytes()).collect::<Vec<_>>());
    let column: ArrayRef = Arc::new(FixedSizeBinaryArray::try_from_iter(values).unwrap());
    dir.write("in.parquet", one_page(column.clone(), Compression::UNCOMPRESSED, Encoding::BYTE_STREAM_SPLIT));
    within(&dir, 32, "ulimit -n 64; millrace select in.parquet --to parquet @");
    assert!(same_values(decoded(&dir.join("out")).column(0), &column));
}

#[test]
fn a_later_frame_of_a_streamed_page_may_have_a_larger_window() {
    let (dir, values) = (Dir::new(), (0..600_000).map(|row| row % 3000 * 7919 % 10_007).collect::<Vec<i64>>());
    // A page of noise has room for the frames that take the place of its own, and for one that is skipped.
    let level = Compression::ZSTD(parquet::basic::ZstdLevel::try_new(1).unwrap());
    let noise = Int64Array::from_iter_values(std::iter::repeat_with(|| fastrand::i64(..)).take(values.len()));
    let mut file = one_page(Arc::new(noise), level, Encoding::PLAIN);
    let footer = parquet::file::metadata::ParquetMetaDataReader::new();
    let footer = footer.parse_and_finish(&std::fs::File::open(dir.write("in.parquet", &file)).unwrap()).unwrap();
    let (start, end) = (
        file.windows(4).position(|own| own == [0x28, 0xb5, 0x2f, 0xfd]).unwrap(),
        4 + footer.row_group(0).column(0).compressed_size() as usize,
    );
    let plain: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let mut frames = [&plain[..800], &plain[800..]].map(|own| zstd::bulk::compress(own, 3).unwrap()).concat();
    let padding = (end - start - frames.len() - 8) as u32;
    frames.extend([0x184d_2a50, padding].into_iter().flat_map(u32::to_le_bytes));
    file[start..start + frames.len()].copy_from_slice(&frames);
    dir.write("in.parquet", file);
    let sum = printed(&dir, "millrace agg --sum x in.parquet -S 64M");
    assert_eq!(sum, format!("sum_x\n{}\n", values.iter().sum::<i64>()));
}

#[test]
fn a_key_that_the_other_side_s_type_cannot_hold_is_named() {
    let dir = Dir::new();
    dir.write("left.csv", "k\n1.0\n2.5\n");
    dir.write("right.csv", "k\n1\n9007199254740993\n");
    printed(&dir, "millrace select left.csv --types k:float -o l.parquet; millrace select right.csv -o r.parquet");
    let joined = shell(&dir, "millrace join --by k --kind full l.parquet r.parquet --skip-bad");
    assert!(!joined.status.success() && text(&joined.stderr).contains("9007199254740993"), "{}", text(&joined.stderr));
}

#[test]
fn typed_keys_of_groups_come_back_from_their_encoding() {
    let dir = Dir::new();
    let rows = [
        "-12.050,1969-12-31,1969-12-31T23:59:59.999999",
        "0.000,0001-01-01,2026-03-01T09:15:00.250000",
        "0.007,9999-12-31,",
        "1200.000,,1900-01-01T00:00:00.000001",
    ];
    dir.write("in.csv", format!("n,d,t\n{0}\n{0}\n", rows.join("\n")));
    printed(&dir, "millrace select in.csv -o in.parquet");
    for keys in ["n,d,t", "n:desc,d:desc,t:desc", "t,n,d", "d:desc,t,n"] {
        let columns = "--columns n,d,t --to csv";
        let expected = printed(&dir, &format!("millrace dedup in.parquet then sort --by {keys} {columns}"));
        assert_eq!(printed(&dir, &format!("millrace count --by {keys} in.parquet then select {columns}")), expected);
        assert_eq!(expected.lines().count(), 5);
    }
}
