//! A column has one type, whatever the format and the order of its rows.

use crate::run::{Case, complaint, given, printed};

/// A file whose first rows, which are more than a sample, are `row` with their numbers in place of `#`.
fn late(header: &str, row: &str, last: &str) -> Case {
    let rows: String = (1..=12_000).map(|number| row.replace('#', &number.to_string()) + "\n").collect();
    given("a.csv", format!("{header}\n{rows}{last}"))
}

#[test]
fn a_key_has_the_type_of_its_column() {
    for (cells, sorted) in [
        ("10 NA 9 -3", "-3 9 10 NA"),
        ("1000 9.95 $20", "9.95 $20 1000"),
        ("14/03/2026 25/12/2025 03/04/2026", "25/12/2025 14/03/2026 03/04/2026"),
        ("10:15 9:30", "9:30 10:15"),
        ("True false", "false True"),
        ("10 007 9", "007 10 9"),
    ] {
        let lines = |cells: &str| format!("x\n{}\n", cells.replace(' ', "\n"));
        given("a.csv", lines(cells)).gives("sort --by x a.csv", lines(sorted));
    }
    given("a.csv", "v\n3.10\n3.9\n3.1\n")
        .refuses("sort --by v a.csv", &["v:version"])
        .gives("count --by v a.csv", "v,count\n3.1,1\n3.10,1\n3.9,1\n");
    given("a.csv", "x\n1.0\nNA\n1\nnull\n").gives("count --by x a.csv", "x,count\n1.0,2\n,2\n");
}

#[test]
fn a_late_value_has_the_job_start_again() {
    let case = late("id,room", "#,#", "0,lobby\n");
    case.gives("sort --by room --limit 3 --columns room a.csv", "room\n1\n10\n100\n");
    for input in ["< <(cat a.csv)", "< <(gzip < a.csv)", "--input-command 'cat a.csv'", "<(cat a.csv)"] {
        case.gives(&format!("count --by room --top 1 --order-by room:desc {input}"), "room,count\nlobby,1\n");
    }
    late("id,x", "#,#", "0,2.5\n").gives("sort --by x --limit 3 --columns x a.csv", "x\n1\n2\n2.5\n");
    late("id,d", "#,03/04/2026", "0,25/12/2025\n")
        .gives("count --by d:month a.csv", "d,count\n2025-12,1\n2026-04,12000\n");
    late("k;x", "a;1.200", "b;1.234.567\n").gives("agg --sum x a.csv", "sum_x\n15634567\n");
    late("id,d", "#,", "0,2026-01-14\n").gives("agg --max d a.csv", "max_d\n2026-01-14\n");
}

#[test]
fn rows_that_have_left_stand_only_if_they_are_right() {
    let script = "millrace select --where 'x is null or id = 1' a.csv --parallel 1 --split-size 16K";
    let case = late("id,x", "#,#", "0,lobby\n-1,NA\n-2,\n");
    assert_eq!(printed(&case.0, script), "id,x\n1,1\n-2,\n");
    let case = late("id,x", "#,#\n#,NA", "0,lobby\n");
    assert!(complaint(&case.0, &format!("{script} > out")).contains("x:text"));
    assert_eq!(printed(&case.0, &format!("{script} -o out.csv; cat out.csv")), "id,x\n1,1\n1,NA\n");
}

#[test]
fn the_marks_of_a_missing_value_can_be_named() {
    given("a.csv", "k,x\n?,-999\nNA,5\n,7\n")
        .gives("agg --null '?' --null -999 --by k --min x a.csv", "k,min_x\nNA,5\n,7\n")
        .gives(
            "select --null '?' --null -999 --limit 2 --to jsonl a.csv",
            "{\"k\":null,\"x\":null}\n{\"k\":\"NA\",\"x\":5}\n",
        );
    given("a.csv", "x\n1\nNA\n").refuses("agg --null '' --sum x a.csv", &["'NA' is not a number"]);
}

#[test]
fn a_pipe_is_read_as_its_file() {
    for (table, count) in [
        ("a,b\nx,y\n", "count\n1\n"),
        ("a\tb\n1\t2\n", "count\n1\n"),
        ("a;b\n", "count\n0\n"),
        ("{\"a\":1}\n", "{\"count\":1}\n"),
    ] {
        given("in", table).gives("agg --count < in", count);
    }
    for lines in ["Hello, you\nBye, now\n", "a,1\nb,2\n", "a\nb\n", "x@a.org,y\nz@a.org,y\n"] {
        given("in", lines).gives("agg --count < in", "2\n");
    }
    given("in", "b,a\na,b\n").gives("sort < in", "a,b\nb,a\n").gives("agg --count --format lines < in", "2\n");
}

#[test]
fn files_unite_by_name() {
    let case = given("t/a.csv", "x,y\n5,a\n").and("t/b.csv", "z,X\nb,10\n");
    case.gives("select t", "x,y,z\n5,a,\n10,,b\n")
        .gives("sort --by x:desc t", "x,y,z\n10,,b\n5,a,\n")
        .gives("count --by z t", "z,count\nb,1\n,1\n")
        .refuses("count --by w t", &["no column 'w'"]);
    let case = case.and("c.jsonl", "{\"x\":7.5,\"w\":true}\n").and("d.tsv", "x\nNA\n");
    case.gives("sort --by x t c.jsonl d.tsv", "x,y,z,w\n5,a,,\n7.5,,,true\n10,,b,\n\"\",,,\n")
        .gives("select c.jsonl t/a.csv", "{\"x\":7.5,\"w\":true,\"y\":null}\n{\"x\":5,\"w\":null,\"y\":\"a\"}\n");
}

#[test]
fn keys_of_unlike_types_are_refused() {
    let case = given("a.csv", "k,a\n1.5,x\n2,y\n").and("b.csv", "k,b\n1.50,p\nnone given,q\n").and("c.csv", "k\n2.0\n");
    case.refuses("join --by k a.csv b.csv", &["numbers on the left", "k:text"])
        .gives("join --by k a.csv c.csv", "k,a\n2,y\n");
    given("a.jsonl", "{\"k\":1}\n")
        .and("b.csv", "k,n,zip\n1,\"1,200.50\",007\n")
        .gives("join --by k a.jsonl b.csv", "{\"k\":1,\"n\":1200.50,\"zip\":\"007\"}\n");
}

#[test]
fn a_name_that_no_record_has_is_an_error_under_a_limit() {
    let case = given("a.jsonl", "{\"a\":1}\n".repeat(200_000) + "{\"b\":2}\n");
    assert!(
        complaint(&case.0, "millrace select --columns c --limit 1 a.jsonl > out").contains("no record has column 'c'")
    );
    case.gives("select --columns b --limit 1 a.jsonl", "{\"b\":null}\n");
}

#[test]
fn formats_are_united_under_the_rules_of_one() {
    let case = given("a.csv", "id,v\n1,$5\n").and("b.jsonl", "{\"id\":3}\n").and("c.jsonl", "{\"id\":4,\"v\":7}\n");
    case.gives("agg --sum v a.csv b.jsonl c.jsonl", "sum_v\n12\n");
    case.and("d.tsv", "v\n5 €\n")
        .refuses("agg --sum v a.csv d.tsv", &["currencies"])
        .gives("select a.csv d.tsv", "id,v\n1,$5\n,5 €\n");
    given("a.csv", "k;v\na;1.234,5\n")
        .and("b.tsv", "v\n1.25\n")
        .gives("sort --by v a.csv b.tsv", "k;v\n;1,25\na;1234,5\n");
}

#[test]
fn a_pipe_beside_a_file_has_its_own_format() {
    given("a.csv", "k,a\n1,x\n")
        .and("b.jsonl", "{\"k\":1,\"b\":2}\n")
        .gives("join --by k a.csv <(cat b.jsonl)", "k,a,b\n1,x,2\n")
        .gives("join --by k b.jsonl <(cat a.csv)", "{\"k\":1,\"b\":2,\"a\":\"x\"}\n");
    for table in ["name,2025,2026\na,1,2\n", "km/h,b\n1,2\n", "id\n7\n"] {
        given("in", table).gives("agg --count < in", "count\n1\n");
    }
}

#[test]
fn a_member_that_is_set_shows_in_its_object() {
    given("a.jsonl", "{\"u\":{\"age\":9},\"tags\":[1]}\n")
        .gives("select a.jsonl --let u.age=0 --columns u", "{\"u\":{\"age\":0}}\n")
        .gives("select a.jsonl --let u.age=0 then select --columns u", "{\"u\":{\"age\":0}}\n")
        .refuses("select a.jsonl --drop tags.0", &["in a list"]);
}

#[test]
fn what_has_no_common_type_is_refused() {
    given("a.csv", "a,b\ntrue,10\n").refuses("select --where 'a > b' a.csv", &["booleans", "a:text"]);
    given("a.csv", "v\ninf\n9\n").refuses("select --to jsonl a.csv", &["infinity", "v:text"]);
}

#[cfg(feature = "parquet")]
mod parquet {
    use super::*;

    fn converted(case: Case, files: &[&str]) -> Case {
        for file in files {
            printed(&case.0, &format!("millrace select {file} -o {}.parquet", file.split('.').next().unwrap()));
        }
        case
    }

    #[test]
    fn conversion_reads_values_as_a_job_does() {
        let table = "n;t;d;ok;at\n1.200;2026-03-14 10:00;03/04/2026;True;9:30\n3,5;NA;25/12/2025;NA;10:15\n";
        let case = given("a.csv", table);
        case.refuses("select a.csv -o a.parquet", &["column n", "--decimal-mark"]);
        printed(&case.0, "millrace select --decimal-mark , --tz Asia/Tokyo a.csv -o a.parquet");
        case.gives(
            "select a.parquet",
            "n,t,d,ok,at\n1200.0,2026-03-14T01:00:00Z,2026-04-03,true,09:30:00\n3.5,,2025-12-25,,10:15:00\n",
        )
        .gives("diff --by d --decimal-mark , --tz Asia/Tokyo a.csv a.parquet", "change;changed;n;t;d;ok;at\n")
        .gives("diff --decimal-mark , --tz Asia/Tokyo a.parquet a.csv", "change,changed,n,t,d,ok,at\n");
        let script = "millrace select --where 'at < 10:00' --columns d a.csv -o b.parquet; millrace select b.parquet";
        assert_eq!(printed(&case.0, script), "d\n2026-04-03\n");
    }

    #[test]
    fn text_is_not_taken_for_numbers_in_silence() {
        let case =
            given("a.csv", "id,v,zip\n1,9.5,007\n2,9.50,010\n3,120.25,008\n").and("b.csv", "id,zip\n1,7\n2,10\n3,8\n");
        let case = converted(case, &["a.csv", "b.csv"]);
        case.refuses("agg --max v a.parquet", &["v:num"])
            .gives("agg --max v:num --max zip a.parquet", "max_v,max_zip\n120.25,010\n");
        assert_eq!(printed(&case.0, "millrace diff --by id a.parquet b.parquet then agg --count"), "count\n3\n");
    }

    #[test]
    fn marks_that_are_named_hold_for_typed_numbers() {
        converted(given("a.csv", "k,v\n1,-999\n2,5.5\n").and("b.csv", "k;w\n2;0,5\n"), &["a.csv"])
            .gives("agg --sum v --null=-999 a.parquet", "sum_v\n5.5\n")
            .gives("join --by k --decimal-mark , b.csv a.parquet", "k;w;v\n2;0,5;5,5\n");
    }

    #[test]
    fn daily_files_are_one_table() {
        let case = given("a.csv", "n,x,e\n9,1,\n").and("b.csv", "n,x,e\n10.5,a,NA\n").and("c.csv", "n,e\nNA,10\n2,9\n");
        converted(case, &["a.csv", "b.csv", "c.csv"])
            .gives("agg --max n --max e --max x ?.parquet", "max_n,max_e,max_x\n10.5,10,a\n")
            .gives("agg --sum n --max e a.csv b.parquet c.parquet", "sum_n,max_e\n21.5,10\n");
        let case = given("a.jsonl", "{\"k\":1,\"v\":[1]}\n").and("b.jsonl", "{\"k\":2,\"v\":3}\n");
        converted(case, &["a.jsonl", "b.jsonl"])
            .gives("agg --sum k ?.parquet", "sum_k\n3\n")
            .refuses("select ?.parquet -o c.csv", &["b.parquet", "column v is int64 here", "a.parquet"]);
    }

    #[test]
    fn paths_reach_into_typed_values() {
        let case = given(
            "a.jsonl",
            "{\"u\":{\"id\":2,\"mail\":\"a@b\"},\"tags\":[\"x\",\"y\"]}\n{\"u\":{\"id\":10},\"tags\":[]}\n",
        );
        converted(case, &["a.jsonl"])
            .gives("select --let 'n = len(tags) + u.id' --columns n,tags.1 a.parquet", "n,tags.1\n4,y\n10,\n")
            .gives(
                "select --let \"u.mail = 'x'\" --drop tags --limit 1 --to jsonl a.parquet",
                "{\"u\":{\"id\":2,\"mail\":\"x\"}}\n",
            )
            .gives(
                "select --let u.id=0 --columns u --limit 1 --to jsonl a.parquet",
                "{\"u\":{\"id\":0,\"mail\":\"a@b\"}}\n",
            )
            .gives("diff --by u.id a.jsonl a.parquet", "")
            .refuses("select --columns u.name --limit 1 a.parquet", &["name"]);
    }

    #[test]
    fn what_comes_of_a_division_is_a_float() {
        let case = given("a.csv", "x\n1\n0\n0\n");
        let read =
            |job: &str| printed(&case.0, &format!("millrace {job} a.csv -o b.parquet; millrace select b.parquet"));
        assert_eq!(read("agg --mean x --stddev x"), "mean_x,stddev_x\n0.3333333333333333,0.5773502691896257\n");
        assert_eq!(read("agg --mean x --decimals 2"), "mean_x\n0.33\n");
        assert_eq!(read("select --let 'x = x / 3' --limit 1"), "x\n0.3333333333333333\n");
    }
}
