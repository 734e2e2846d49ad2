//! What RFC 4180 allows is read as it says, and text that millrace has written reads back the same.

use fastrand::Rng;
use serde_json::{Map, Value};

use crate::common::{Dir, Engine, pick};
use crate::run::{given, printed};

const NAMES: [&str; 9] = ["k", "x", "a b", "a|b", "a;b", "#", "sep=;", "Total", "q\"r"];
const PIECES: [&str; 24] = [
    "k", "x", "a b", "7", "1,5", ",", ";", "|", "\t", "\n", "\r", "\r\n", " ", "\"", "\"", "\\", "#", "Total",
    "(2 rows)", "Note: x", "\u{feff}", "é", "\n8,b\n", "\n8\tb",
];

/// A header, and rows of cells that are made to look like structure.
fn awkward_table(rng: &mut Rng) -> Vec<Vec<String>> {
    let mut names = NAMES.map(String::from).to_vec();
    rng.shuffle(&mut names);
    names.truncate(rng.usize(1..4));
    let pieces: Vec<_> = (0..rng.usize(1..6)).map(|_| pick(rng, &PIECES)).collect();
    let row = |_| match rng.u8(..12) {
        0 => names.clone(),
        1 => names.iter().rev().cloned().collect(),
        _ => names.iter().map(|_| (0..rng.usize(..4)).map(|_| pick(rng, &pieces)).collect()).collect(),
    };
    let rows: Vec<_> = (0..1 + pieces.len()).map(row).collect();
    [vec![names], rows].concat()
}

fn as_json(table: &[Vec<String>]) -> Vec<Map<String, Value>> {
    let value = |cell: &String| if cell.is_empty() { Value::Null } else { cell.clone().into() };
    table[1..].iter().map(|row| table[0].iter().cloned().zip(row.iter().map(value)).collect()).collect()
}

/// The cells of a file, as text.
fn read(dir: &Dir, file: &str, width: usize, engine: Engine) -> Vec<Map<String, Value>> {
    let types: String = (1..=width).map(|column| format!(" --types {column}:text")).collect();
    let lines = printed(dir, &format!("millrace select {file} --to jsonl{types} {}", engine.options().join(" ")));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn written_text_reads_back_the_same() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(1));
    for _ in 0..250 {
        let (table, format) = (awkward_table(&mut rng), pick(&mut rng, &["csv", "tsv"]));
        let (records, width, engine) = (as_json(&table), table[0].len(), pick(&mut rng, &Engine::EACH));
        dir.write(
            "a.jsonl",
            records.iter().map(|record| format!("{}\n", Value::from(record.clone()))).collect::<String>(),
        );
        printed(&dir, &format!("millrace select a.jsonl -o a.{format}"));
        let check = |file: &str| {
            assert_eq!(read(&dir, file, width, engine), records);
        };
        check(&format!("a.{format}"));
        // These rows are put together from the fields of the file.
        let columns: String = (1..=width).rev().map(|column| format!(" --columns {column}")).collect();
        printed(&dir, &format!("millrace select --header a.{format}{columns} -o b.{format}"));
        check(&format!("b.{format}"));
        printed(&dir, &format!("millrace shuf --header a.{format} --seed 1 -o c.{format}"));
        let moved = read(&dir, &format!("c.{format}"), width, engine);
        assert!(moved.len() == records.len() && records.iter().all(|record| moved.contains(record)), "{table:?}");
    }
}

#[test]
fn a_computed_row_is_quoted_where_it_would_be_taken_for_no_record() {
    given("a.csv", "k,n\nTotal,1\n\"k\",n\na,2\n")
        .gives("count --by k a.csv", "k,count\nTotal,1\na,1\nk,1\n")
        .gives("count --by k:desc a.csv", "k,count\nk,1\na,1\n\"Total\",1\n")
        .gives("agg --by k --first n --order-by k:desc --top 1 a.csv", "k,first_n\nk,n\n");
    given("a.tsv", "k\tn\n\"\"\t\n").gives("select --columns n,k a.tsv", "n\tk\n\t\"\"\n");
}

#[test]
fn a_moved_record_is_quoted_only_where_it_would_be_taken_for_a_footer() {
    for (rows, last) in [
        ("total,3\r\n", "\"total\",3\r\n"),
        ("t: disk full,\n", "\"t: disk full\",\n"),
        ("two words\n", "\"two words\"\n"),
        ("gesamt,3\nmean,4\n", "gesamt,3\n\"mean\",4\n"),
    ] {
        let case = given("a.csv", format!("word,n\n{rows}and,5\n"));
        case.gives("sort --by word a.csv", format!("word,n\nand,5\n{last}"))
            .gives("sort --by word --skip-footer 0 a.csv", format!("word,n\nand,5\n{rows}"))
            .gives("select a.csv", format!("word,n\n{rows}and,5\n"));
        let again = "millrace sort --by word a.csv -o b.csv; millrace agg --count b.csv";
        assert_eq!(printed(&case.0, again), format!("count\n{}\n", 1 + rows.lines().count()));
    }
    // Any of these rows can end a task, or a writer's buffer.
    let rows = "total,1\n".repeat(100_000);
    let case = given("a.csv", format!("word,n\n{rows}and,5\n"));
    for output in ["-o b.csv; cat b.csv", "| cat"] {
        let select = format!("millrace select --where 'n = 1' --split-size 300K --parallel 3 a.csv {output}");
        assert!(printed(&case.0, &select) == format!("word,n\n{}\"total\",1\n", &rows[8..]));
    }
}

#[test]
fn quoted_lines_that_look_like_rows_are_one_field() {
    let (before, inside) = ("1,a\n".repeat(20_000), "8,b\n".repeat(500));
    let case = given("a.csv", format!("id,t\n{before}7,\"a\n{inside}9,c\"\n{before}"));
    for size in ["1K", "70K", "16M"] {
        assert_eq!(printed(&case.0, &format!("millrace agg --count a.csv --split-size {size}")), "count\n40001\n");
    }
    given("a.csv", "id,t\n7,\"a\n8,b\n9,\"\"c\"\"\"\n10,d\n").gives("agg --count a.csv", "count\n2\n");
    given("a.csv", "id,t,n\n7,\"a,1\n8,b,2\"\n9,c,3\n").refuses("agg --count a.csv", &["line 2", "--quotes"]);
}

#[test]
fn another_separator_inside_the_cells_is_text() {
    given("a.csv", "t\na|b\nc|d\n").gives("select a.csv --to jsonl", "{\"t\":\"a|b\"}\n{\"t\":\"c|d\"}\n");
    given("a.csv", "k,t\n1,\"a;b\nc;d\ne;f\ng;h\"\n").gives("agg --count a.csv", "count\n1\n");
    given("a.csv", "price\n1502,5\n2\n").gives("agg --sum price a.csv", "sum_price\n1504.5\n");
    given("a.csv", "Prices\nk;n\na;1\n").refuses("agg --count a.csv", &["--skip-lines 1"]);
}

#[test]
fn a_named_column_settles_the_format_of_a_pipe_that_goes_to_a_file() {
    let case = given("in", "a,b\n1,x y\n");
    assert_eq!(printed(&case.0, "millrace select --where 'a = 1' -o o.csv < in; cat o.csv"), "a,b\n1,x y\n");
    case.and("in", "1,2\n3,4\n").refuses("shuf -o o.csv < in", &["the input is lines"]);
}
