//! Rows that are no records: a preamble, the header again, and a footer.

use crate::run::{complaint, given, printed};

const ITEMS: &str = "item,qty,amount\napple,1,10.00\npear,2,20.00\n";

#[test]
fn a_total_or_a_note_at_the_foot_names_its_option() {
    for footer in [
        "Total,3,30.00\n",
        ",GRAND TOTAL:,30.00",
        "Summe,,\"30,00\"\r\n,,\n\n",
        "Total,3,30.00\n(3 rows)\n",
        "Exported on Monday\n",
        "Source: the till,,\n",
        "```\n",
    ] {
        let case = given("a.csv", format!("{ITEMS}{footer}"));
        let rows = footer.lines().filter(|line| !matches!(*line, "" | ",,")).count();
        printed(&case.0, "gzip -k a.csv");
        for file in ["a.csv", "a.csv.gz", "--format csv < a.csv"] {
            case.refuses(&format!("agg --count {file}"), &["line 4", "--skip-footer"])
                .refuses(&format!("agg --count --skip-bad {file}"), &["--skip-footer"])
                .gives(&format!("agg --sum amount --skip-footer {rows} {file}"), "sum_amount\n30.00\n")
                .gives(&format!("agg --count --skip-footer 0 {file}"), format!("count\n{}\n", 2 + rows));
        }
    }
    given("a.csv", "\"k\";\"n\"\n\"a\";\"1\"\n\"Total\";\"1\"\n").refuses("agg --count a.csv", &["a total"]);
    given("a.csv", format!("{ITEMS}Total,3,30.00\n")).gives("select -n 1 --columns item a.csv", "item\napple\n");
}

#[test]
fn what_only_resembles_a_footer_is_a_record() {
    for rows in
        ["Total,3,30.00\nfig,1,1\n", "\"Total\",3,30.00\nx,,\n", "x,1,\"\nTotal,3,30\"\ny\n", "Total Recall,1,2\ny,,"]
    {
        given("a.csv", format!("{ITEMS}{rows}")).gives("agg --count a.csv", "count\n4\n");
    }
    given("a.csv", format!("{ITEMS}x,1,\"\nTotal,3,30\"\n")).gives("agg --count a.csv", "count\n3\n");
}

#[test]
fn a_count_of_rows_is_dropped() {
    given("a.csv", "k|n\na|1\nb|2\n(2 rows)\n").gives("agg --count --sum n a.csv", "count|sum_n\n2|3\n");
    given("a.csv", "n\r\n1\r\n\r\n(1 row affected)\r\n").gives("sort --by n a.csv", "n\r\n1\r\n");
}

#[test]
fn each_file_loses_its_own_footer_at_any_size() {
    let rows: String = (0..40_000).map(|row| format!("r{row},\"a\nb\",1\n")).collect();
    let case = given("a.csv", format!("k,t,n\n{rows}")).and("b.csv", "k,t,n\nx,y,1\n");
    printed(&case.0, "gzip -k a.csv");
    for size in ["4K", "300K", "16M"] {
        let sum = format!("millrace agg --sum n --skip-footer 3000 --split-size {size} a.csv b.csv a.csv.gz");
        assert_eq!(printed(&case.0, &sum), "sum_n\n74000\n");
    }
    assert!(
        complaint(&case.0, "millrace select b.csv -o b.parquet; millrace count b.parquet --skip-footer 1")
            .contains("text")
    );
}

#[test]
fn the_header_again_is_no_record() {
    given("a.csv", "\u{feff}k,x\r\na,1\r\n\u{feff}k,x\r\nb,2\r\nk,x\n")
        .gives("count --by k a.csv", "k,count\na,1\nb,1\n")
        .gives("agg --count --skip-lines 0 a.csv", "count\n4\n");
    given("a", "k x\na 1\nk x\nb 2\n").gives("agg --header --sum x a", "sum_x\n3\n");
    for doubtful in ["k,x\na,1\nx,k\n2,b\n", "k,x\na,1\nK,X\nb,2\n", "k\na\nk\nb\n", "1,2\n3,4\n1,2\n"] {
        given("a.csv", doubtful).refuses("agg --count a.csv", &["line 3", "header again", "--skip-lines 0"]);
    }
}

#[test]
fn a_preamble_is_passed_over_if_a_column_is_named_and_else_refused() {
    for (preamble, lines) in [
        ("\"Account:\";\"1234\";\n\"From:\";\"01.01.2026\";\n\n", 3),
        ("Owner;A. Miller;\nIBAN;NO93 8601;\n", 2),
        ("Owner;A. Miller;Oslo\n\n\n", 3),
        ("Statement\n\nAccount;1234;NOK\n;;\n", 4),
    ] {
        given("a.csv", format!("{preamble}Date;Text;Amount\n02.01.2026;Rent;-1.200,00\n03.01.2026;Pay;2.500,50\n"))
            .refuses("agg --count a.csv", &[&format!("--skip-lines {lines}")])
            .gives(&format!("agg --count --skip-lines {lines} a.csv"), "count\n2\n")
            .gives("agg --sum Amount a.csv", "sum_Amount\n1300.50\n");
    }
    given("a.csv", "k,n\n\na,1\n\nb,NA\n\nc,2\n").gives("agg --count a.csv", "count\n3\n");
}

#[test]
fn the_advice_counts_the_rows_under_a_total() {
    for (footer, rows) in [
        ("Total amount,3,30.00\n", 1),
        ("TOTAL (2 items),3,30.00\n", 1),
        ("Total,3,30.00\nAverage,1.5,15.00\n", 2),
        ("Total,3,30.00\n\nMade by the till,,\n", 2),
        ("Total,3,30.00\n\nSource: the till,,\n(4 rows)\n", 3),
    ] {
        given("a.csv", format!("{ITEMS}{footer}"))
            .refuses("agg --count a.csv", &["a total", &format!("--skip-footer {rows} ")])
            .gives(&format!("agg --sum qty --skip-footer {rows} a.csv"), "sum_qty\n3\n");
    }
    given("a.csv", format!("{ITEMS}\naverage,1,1\n")).gives("agg --count a.csv", "count\n3\n");
    given("a.json", "[{\"a\":1}]").refuses("agg --count --skip-footer 1 a.json", &["not lines"]);
}

#[test]
fn dashes_under_the_header_are_dropped() {
    given("a.csv", "k,n\n--,---\na,1\n\n(1 row affected)\n").gives("select a.csv", "k,n\na,1\n");
}

#[test]
fn a_preamble_that_comes_again_is_refused() {
    given("a.csv", "Account:,1\n\nDate,Amt\nx,5\nAccount:,1\n\nDate,Amt\ny,7\n")
        .refuses("agg --sum Amt a.csv", &["the header again"]);
}

#[test]
fn a_preamble_shows_by_its_label_but_not_by_one_unnamed_column() {
    given("a.csv", "List:,staff\n\nName,City\nAl,Oslo\n")
        .gives("count --by City a.csv", "City,count\nOslo,1\n")
        .refuses("agg --count a.csv", &["--skip-lines 2"]);
    for table in [",name,score\na,Al,absent\nb,Bo,5\n", "name,score,\nAl,absent,sick\nBo,5,\n"] {
        given("a.csv", table).gives("agg --count a.csv", "count\n2\n");
    }
}

#[test]
fn a_comment_can_be_the_header_of_csv_or_tsv() {
    for (file, table) in [("a.tsv", "#Version: 1\n#Fields: day n\nx\t5\ny\t7\n"), ("a.csv", "# day,n\nx,5\ny,7\n")] {
        let case = given(file, table);
        case.gives(&format!("agg --comment '#' --count --sum n --to jsonl {file}"), "{\"count\":2,\"sum_n\":12}\n");
    }
    given("a.csv", "# by Al, in May\nk,n\nx,5\n").gives("agg --comment '#' --sum n a.csv", "sum_n\n5\n");
}

#[test]
fn the_footers_of_files_that_were_put_end_to_end_are_no_records() {
    given("a.csv", "k,n\na,1\n(1 row)\nk,n\nb,2\n(1 row)\n").gives("agg --count a.csv", "count\n2\n");
    given("a.csv", "k,n\na,1\nTotal,1\nk,n\nb,2\nTotal,2\n")
        .refuses("agg --sum n a.csv", &["--skip-footer 1"])
        .refuses("agg --sum n --skip-footer 1 a.csv", &["line 4", "footer"]);
    given("a.csv", "k,n\na,1\nb,2\nAll,3\n").refuses("agg --sum n a.csv", &["a total"]);
}
