//! `--to`, `--types`, `--hive`, and Parquet as far as millrace can check it alone.

use crate::run::{given, printed};

const SALES: &str = "id,zip,price,day,note\n2,007,1.50,2026-03-14,\"a,\"\"b\"\"\"\n10,12,-3,2026-04-01,\n";

#[test]
fn text_is_typed_from_every_row() {
    let json = concat!(
        r#"{"id":2,"zip":"007","price":1.50,"day":"2026-03-14","note":"a,\"b\""}"#,
        "\n",
        r#"{"id":10,"zip":"12","price":-3,"day":"2026-04-01","note":null}"#,
        "\n"
    );
    let late: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    let case = given("a.csv", SALES).and("a.jsonl", json).and("late.csv", format!("n\n{late}01\n"));
    case.gives("select a.csv --to jsonl", json).gives("select a.jsonl --to csv", SALES);
    case.gives("select a.csv --columns id,note --to tsv", "id\tnote\n2\ta,\"b\"\n10\t\n");
    case.gives(
        "agg --by day:month --sum price a.csv --to jsonl",
        "{\"day\":\"2026-03\",\"sum_price\":1.50}\n{\"day\":\"2026-04\",\"sum_price\":-3}\n",
    );
    let sizes =
        printed(&case.0, "millrace select late.csv --to jsonl --part-size 100000 -o parts; stat -c %s parts/p*");
    let sizes: Vec<u32> = sizes.lines().map(|size| size.parse().unwrap()).collect();
    assert!(matches!(sizes[..], [99_980..=100_000, 99_980..=100_000, _]), "{sizes:?}");
    assert_eq!(printed(&case.0, "millrace select late.csv -o out.jsonl; head -1 out.jsonl"), "{\"n\":\"0\"}\n");
}

#[test]
fn the_columns_of_json_are_those_of_all_its_records_as_they_first_come() {
    let records = format!("{}{{\"z\":[1, 2],\"a\":2}}\n{{\"c\":true}}\n", "{\"a\":1}\n".repeat(5000));
    let case = given("a.jsonl", records).and("bad.jsonl", "{\"a\":1}\n[2]\n").and("twice.jsonl", "{\"a\":1,\"a\":2}\n");
    case.gives("select a.jsonl --to csv", format!("a,z,c\n{}2,\"[1, 2]\",\n,,true\n", "1,,\n".repeat(5000)));
    case.refuses("select bad.jsonl --to csv", &["'[2]' is no JSON object"]);
    case.refuses("select twice.jsonl -o out.csv", &["twice"]);
}

#[test]
fn a_row_of_empty_cells_and_a_table_with_no_header_are_converted() {
    let case = given("a.csv", "k,v\n1,\n2,x\n3,\n").and("plain", "a 1\nb 2 3\n");
    case.gives("select a.csv --columns v --to jsonl", "{\"v\":null}\n{\"v\":\"x\"}\n{\"v\":null}\n");
    case.gives("select plain --to csv", "a,1\nb,2,3\n");
    case.gives("sort plain --to jsonl", "{\"1\":\"a\",\"2\":1,\"3\":null}\n{\"1\":\"b\",\"2\":2,\"3\":3}\n");
}

#[test]
fn converted_rows_read_back_as_they_were() {
    for rows in [
        r#"{"a":1,"b":2} {"a":null,"b":null} {"a":3,"b":4}"#,
        r#"{"id":1,"u":"_x"} {"id":2,"u":"_y"}"#,
        r#"{"id":0,"v":"a\n\tb"}"#,
    ] {
        let rows = rows.replace(' ', "\n").replace('_', " ") + "\n";
        for format in ["csv", "tsv"] {
            let there_and_back = format!("select a.jsonl --to {format} | millrace select --format {format} --to jsonl");
            given("a.jsonl", &rows).gives(&there_and_back, &rows);
        }
    }
}

#[test]
fn a_value_that_its_type_cannot_hold_is_an_error() {
    let case = given("a.csv", SALES)
        .and("twice.csv", "id,id\n1,2\n")
        .and("long.csv", "n\n9007199254740993\n")
        .and("latin.csv", b"s\nbl\xe5\n");
    case.gives(
        "select a.csv --columns zip,price --types 'zip:int8,price:decimal(5,3)'",
        "zip,price\n7,1.500\n12,-3.000\n",
    );
    case.refuses("select a.csv --types price:int -o out.jsonl", &["column price", "'1.50'", "int64"]);
    case.refuses("select a.csv --types 'price:decimal(5,0)' -o out.jsonl", &["'1.50'"]);
    case.refuses("select long.csv --types n:float -o out.jsonl", &["more digits"]);
    case.gives("select latin.csv --to jsonl", "{\"s\":\"blå\"}\n");
    case.refuses("select a.csv --types cost:int -o out.jsonl", &["no column 'cost'"]);
    case.refuses("select a.csv --types id:word", &["'word' is no type"]);
    case.refuses("select a.csv --to tsv -o out.jsonl", &["would pass for jsonl"]);
    case.refuses("select twice.csv -o out.jsonl", &["two columns are named 'id'"]);
    assert!(!case.0.join("out.jsonl").exists());
}

#[test]
fn partitions_have_a_level_for_each_column() {
    let case = given("a.csv", SALES);
    let script = "millrace select a.csv --partition-by day:month,note -o plain; \
        millrace select a.csv --partition-by day:year,note --hive --to jsonl -o hive; find plain hive -name '*.*' | LC_ALL=C sort";
    let expected = "hive/day_year=2026/note=__HIVE_DEFAULT_PARTITION__/part-00000.jsonl\n\
        hive/day_year=2026/note=a%2C%22b%22/part-00000.jsonl\nplain/2026-03/a,\"b\".csv\nplain/2026-04/%.csv\n";
    assert_eq!(printed(&case.0, script), expected);
}

#[test]
fn the_names_of_folders_give_the_columns_that_files_of_text_lack() {
    let case = given("csv/year=2025/at=a%2Cb/0.csv", "n,v\r\n1,\"x\r\ny\"\r\n2\r\n")
        .and("csv/year=2026/at=__HIVE_DEFAULT_PARTITION__/0.csv", "v,n\r\nz,3\r\nw,bad")
        .and("json/year=2026/at=7x/0.jsonl", "{\"n\":1}\n{ }\n")
        .and("own/n=1/0.csv", "n,v\n1,x\n");
    case.gives(
        "select csv",
        "n,v,year,at\r\n1,\"x\r\ny\",2025,\"a,b\"\r\n2,,2025,\"a,b\"\r\n3,z,2026,\r\nbad,w,2026,\r\n",
    );
    case.gives("agg --by year --sum n --skip-bad csv", "year,sum_n\n2025,3\n2026,3\n");
    case.gives("dedup --by at --columns n csv", "n\n1\n3\nbad\n");
    case.refuses("agg --sum n csv", &["PARTITION__/0.csv, line 3", "'bad'"]);
    case.gives(
        "select --where 'year = 2026' json",
        "{\"n\":1,\"year\":2026,\"at\":\"7x\"}\n{\"year\":2026,\"at\":\"7x\"}\n",
    );
    case.gives("select own", "n,v\n1,x\n");
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_goes_through_the_commands() {
    let case = given("a.csv", SALES);
    printed(
        &case.0,
        "millrace select a.csv -o a.parquet; millrace sort --by id:num a.csv --to parquet --parts 3 -o parts",
    );
    let expected = SALES.replace("-3,", "-3.00,");
    for args in ["sort --by id a.parquet", "sort parts", "dedup a.parquet parts", "select --format parquet < a.parquet"]
    {
        case.gives(args, &expected);
    }
    assert_eq!(case.0.list("parts").len(), 4);
    case.gives("agg --by day:year --sum price --max id a.parquet", "day,sum_price,max_id\n2026,-1.50,10\n");
    case.gives("join --by id --columns zip,price_right a.parquet a.csv", "zip,price_right\n007,1.50\n12,-3\n");
    case.gives(
        "agg --by zip --max day --sum id --having 'sum_id > 1' --order-by max_day:desc a.parquet",
        "zip,max_day,sum_id\n12,2026-04-01,10\n007,2026-03-14,2\n",
    );
    case.gives("sort --by id:desc --limit 1 --columns id a.parquet", "id\n10\n");
    case.gives("dedup --by note --near 0.8 --columns id a.parquet a.parquet", "id\n2\n10\n10\n");
    let script = "millrace dedup --by id a.parquet parts --dropped dropped.csv -o kept.parquet; cat dropped.csv";
    assert_eq!(printed(&case.0, script), expected);
    case.gives("count --words --by note a.parquet", "a,\"b\"\t1\n");
    let disorder = printed(&case.0, "millrace sort -c --by id:desc a.parquet 2>&1 || true");
    assert!(disorder.contains("line 2: disorder: 10,12,-3.00,2026-04-01,"), "{disorder}");
    case.refuses("sort --by cost a.parquet", &["no column 'cost'"]);
    case.refuses("agg --sum note a.parquet", &["a.parquet, line 1", "column note"]);
    case.refuses("sort a.parquet -o out.parquet.gz", &["compresses its own pages"]);
    case.refuses("sort --format parquet a.csv", &["a.csv", "not a Parquet file"]);
}
