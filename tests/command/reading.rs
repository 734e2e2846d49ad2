//! Tables as people save them, and what is said of those that can be read two ways.

use fastrand::Rng;

use crate::common::{Dir, pick};
use crate::run::{command, given, printed, text};

#[test]
fn reported_faults_of_reading_and_sorting() {
    let edges = given("a.csv", "k,v\n1,5\" nail\n2,\"x\n3,y\"\n4,z\n");
    for size in 1..32 {
        assert_eq!(
            printed(&edges.0, &format!("millrace agg --count a.csv --split-size {size} --parallel {}", 1 + size % 3)),
            "count\n3\n"
        );
    }
    given("a.csv", "k\r\nc\r\na\r\nb").gives("sort --by k a.csv", "k\r\na\r\nb\r\nc\r\n");
    given("a.csv", "id,t\n2,\"x\ny\"\n1,z\n").gives("sort --by id:num a.csv", "id,t\n1,z\n2,\"x\ny\"\n");
    given("a.csv", "k,v\r\n\"02\", x\r\n01,1.50\r\n").gives("sort --by k:num a.csv", "k,v\r\n01,1.50\r\n\"02\", x\r\n");
    given("a", "a\t1\r\na\t2\r\n").gives("agg --by 1 --sum 2 a", "a\t3\n");
    given("a", "a;1\x1b[2J\n").refuses("agg -t ';' --sum 2 a", &["a, line 1: column 2: '1\\u{1b}[2J' is not a number"]);
}

#[test]
fn each_way_of_saving_gives_the_clean_result() {
    let clean = "name,price,when\nZoë,1.5,2026-03-14\nal,20,2026-03-15\nZoë,2.25,2026-03-15\n";
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let texts = [
        clean.to_owned(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{}", clean.trim_end()),
        clean.replace(',', "\t"),
        clean.replace(',', ";").replace('.', ","),
        format!("sep=|\n{}", clean.replace(',', "|")),
        format!("Prices, as of March\n\n{clean}"),
        format!("price,,\n,,\n{clean},,\n"),
        format!("\n{}", clean.replace('\n', "\n\n")),
        clean.replace("name,price", " name , price"),
        clean.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        clean.replace("2026-03-14", "14.03.2026").replace("2026-03-15", "3/15/2026 1:00 AM"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        let case = given("a.CSV", &bytes);
        let found =
            printed(&case.0, "millrace agg --by NAME --sum price --count-distinct when:day a.CSV | tr ';|\t' ,,,");
        assert_eq!(found, "name,sum_price,count_distinct_when\nZoë,3.75,2\nal,20,1\n", "{}", bytes.escape_ascii());
    }
    given("a.csv", b"pr\xe9nom\nZo\xeb\nZO\xcb\nal\n")
        .gives("count --by prénom:fold --where 'prénom:fold = zoë' a.csv", b"pr\xe9nom,count\nZo\xeb,2\n");
}

#[test]
fn what_can_be_read_two_ways_names_its_option() {
    given("a.csv", "d\n04/04/2026\n03/05/2026\n")
        .refuses("sort --by d:time a.csv", &["a.csv, line 3: column d: '03/05/2026'", "--dates"])
        .gives("count --by d:month --dates dmy a.csv", "d,count\n2026-04,1\n2026-05,1\n");
    given("a.csv", "k,n\na,\"1,234\"\n")
        .refuses("agg --sum n a.csv", &["line 2", "'1,234'", "--decimal-mark"])
        .gives("agg --sum n --decimal-mark . a.csv", "sum_n\n1234\n")
        .gives("agg --sum n --decimal-mark , a.csv", "sum_n\n\"1,234\"\n");
    given("a.csv", "k;n\na;1,5\nb;1.234\n").refuses("agg --sum n a.csv", &["line 3", "--decimal-mark"]);
    given("a.csv", "k,n\na,1,234\n").refuses("agg --sum n a.csv", &["line 2", "3 fields"]);
    given("a.csv", "1,2\n")
        .refuses("sort --by 1 a.csv", &["--header or --no-header"])
        .gives("sort --by 1 --no-header a.csv", "1,2\n");
    given("a.csv", "1,5;2,5\n").refuses("sort --by 1 --no-header a.csv", &["-t"]);
    given("a.csv", "all tags\na;b\nc;d\n")
        .refuses("dedup a.csv", &["--skip-lines"])
        .gives("count --by 'all tags' a.csv", "all tags,count\na;b,1\nc;d,1\n");
    given("a", "k,v\nNew York,1\n")
        .refuses("count --by 1 a", &["--format csv"])
        .gives("count --by k --format csv < a", "k,count\nNew York,1\n");
    given("a", "{\"k\": 1}\n").refuses("count --by 1 a", &["--format jsonl"]);
    given("a", "1.2.3.4 - (KHTML, like)\n5.6.7.8 - x (KHTML, like)\n").gives("count --by 2 a", "-\t2\n");
}

#[test]
fn columns_by_name_number_and_path() {
    let case = given("a.csv", "ID,id,2026,\"a,b:c\",x,x\n1,2,3,4,5,6\n");
    case.gives(r"count --by 'id,\2026,a\,b\:c,5' a.csv", "id,2026,\"a,b:c\",x,count\n2,3,4,5,1\n")
        .refuses("sort --by nope a.csv", &["no column 'nope'", "ID, id, 2026"])
        .refuses("sort --by x a.csv", &["columns 5 and 6"])
        .refuses("sort --by id,2026 a.csv", &["\\2026"])
        .refuses("sort --by id:number a.csv", &["text, fold, norm, num"]);
    let records = [
        "{\"user\":{\"id\":\"\\u0062\"}}\n",
        "{\"user.id\":\"a\",\"user\":{\"id\":\"z\"}}\n",
        "{\"user\":null}\n",
        "{\"user\":{\"id\":1}}\n",
    ];
    given("a.jsonl", records.concat())
        .gives("sort --by user.id a.jsonl", [3, 1, 0, 2].map(|index| records[index]).concat())
        .refuses("sort --by user.name a.jsonl", &["no record has column 'user.name'"]);
}

#[test]
fn bad_records_are_placed_or_skipped() {
    given("a.csv", "k,v\n1,\"a\nb\"\n2,\"open\n3,c\n")
        .refuses("sort --by k a.csv", &["a.csv, line 4: a quote opens here"]);
    given("a.jsonl", "{\"k\":1}\n{\"k\":2,}\n")
        .refuses("sort --by k a.jsonl", &["a.jsonl, line 2: the line is not JSON"]);
    given("a.jsonl", format!("{{\"k\":{}}}\n", "[".repeat(100_000)))
        .refuses("sort --by k a.jsonl", &["recursion limit"]);
    let case = given("a.csv", "k,n\na,1\nb,x\nc,2,3\nd,\n");
    case.refuses("sort --by n:num a.csv", &["a.csv, line 3: column n: 'x' is not a number"]);
    assert_eq!(
        printed(&case.0, "millrace agg --count --median n --skip-bad a.csv 2>&1"),
        "count,median_n\n2,1\nmillrace: skipped 2 bad records\n"
    );
}

#[test]
fn several_inputs_have_one_header_and_a_column_in_common() {
    let case = given("in/b.csv", "k,v\n2,b\n")
        .and("in/a.csv", "")
        .and("in/c/d.csv", "K,v\r\n1,d")
        .and("in/_SUCCESS", "x")
        .and("in/.x", "x");
    let case = case.and("e.csv", "i,j\n").and("f.txt", "k\tv\n");
    case.gives("sort --by k in", "k,v\n1,d\r\n2,b\n")
        .refuses("sort --by 1 --header in e.csv", &["e.csv: its columns are i, j"])
        .refuses("sort --by k in f.txt", &["f.txt is lines"]);
}

#[test]
fn integers_of_64_bits_are_numbers_like_any_other() {
    let rising = "-9223372036854775808 -1000000000000000000 -5 999999999999999999 1000000000000000000 \
        1000000000000000001 9223372036854775807";
    let (sorted, falling) = (rising.replace(' ', "\n"), rising.rsplit(' ').collect::<Vec<_>>().join("\n"));
    let case = given("a.csv", format!("n\n{falling}\n"));
    printed(&case.0, "millrace select a.csv -o a.parquet");
    for file in ["a.csv", "a.parquet"] {
        case.gives(&format!("sort --by n:num {file}"), format!("n\n{sorted}\n"))
            .gives(&format!("select {file} --where 'abs(n) - 1 = 9223372036854775807'"), "n\n-9223372036854775808\n")
            .gives(&format!("select {file} --where 'n = 1e18'"), "n\n1000000000000000000\n")
            .gives(
                &format!("agg --min n --max n --sum n --median n {file}"),
                "min_n,max_n,sum_n,median_n\n-9223372036854775808,9223372036854775807,1999999999999999994,999999999999999999\n",
            );
    }
}

#[test]
fn types_directions_and_missing_values() {
    let case = given("a.tsv", "v\tn\nb1.10\t-1e2\n\t0\nB1.9\t70000000000000000001\na\t\nb1.9\t70000000000000000000\n");
    let order =
        |by: &str| printed(&case.0, &format!("millrace sort --by {by} a.tsv | tail -n +2 | cut -f1 | paste -sd ' '"));
    assert_eq!(order("v"), "B1.9 a b1.10 b1.9 \n");
    assert_eq!(order("v:desc"), "b1.9 b1.10 a B1.9 \n");
    assert_eq!(order("v:fold"), "a b1.10 B1.9 b1.9 \n");
    assert_eq!(order("v:version"), "B1.9 a b1.9 b1.10 \n");
    assert_eq!(order("n:num:desc"), "B1.9 b1.9  b1.10 a\n");
    assert_eq!(order("v:fold -u"), "a b1.10 B1.9 \n");
    given("log", "a [14/Mar/2026:23:30:00 -0700] x\n").gives("count --by 2:hour log", "2026-03-15T06\t1\n");
}

#[test]
fn filters() {
    let case = given("a.csv", "k,n\na,5\nb c,10\nab,\n");
    for (tests, kept) in [
        ("'n:num > 6'", "b c"),
        ("'n<6'", "a"),
        ("'n:text<6'", "a,b c"),
        ("'n:num != 5.0'", "ab,b c"),
        ("'n ='", "ab"),
        ("\"k = 'b c'\"", "b c"),
        ("'k ~ ^a' --where 'n:num <= 5'", "a"),
    ] {
        assert_eq!(
            printed(
                &case.0,
                &format!("millrace sort --by k --where {tests} a.csv | tail -n +2 | cut -d, -f1 | paste -sd,")
            )
            .trim(),
            kept
        );
    }
    case.refuses("dedup --where 'k ~ (' a.csv", &["unclosed group"])
        .refuses("dedup --where 'n:num > x' a.csv", &["--where", "not a number"]);
}

#[test]
fn no_key_or_filter_makes_the_command_panic() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(1));
    dir.write("a.csv", "k,é\n1,2\n");
    for _ in 0..300 {
        let pieces = ["k", "é", "1", "0", ":", ",", "\\", ".", "num", "day", "desc", "=", "~", "<", " ", "'"];
        let spec: String = (0..rng.usize(1..6)).map(|_| pick(&mut rng, &pieces)).collect();
        let flag = pick(&mut rng, &["--by", "--where", "--quantile", "--min"]);
        let output = command(&dir, ["agg", "--count", "--header", "a.csv", flag, &spec]).output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 2)) && !text(&output.stderr).contains("panicked"),
            "{flag} {spec}"
        );
    }
}

#[test]
fn lines_that_end_in_cr_alone() {
    given("a.csv", "k,v,n\ra,1,\"x\ny\"\rb,2,z\r")
        .and("b.csv", "k,v,n\nc,3,\n")
        .gives("agg --by k --sum v a.csv", "k,sum_v\na,1\nb,2\n")
        .refuses("sort --by k a.csv b.csv", &["CR alone"]);
    given("a", "b\t1\ra\t2\r").gives("count --by 1 a", "a\t1\nb\t1\n");
}

#[test]
fn nothing_is_misread_in_silence() {
    given("a.csv", "id,,\n5,a,x\n7,b,y\n")
        .refuses("shuf a.csv", &["--skip-lines"])
        .gives("agg --header --skip-lines 0 --sum 1 a.csv", "sum_id\n12\n");
    given("a.csv", format!("k;v\na;1.500\n{}a;2,5\n", "a;0\n".repeat(60)))
        .refuses("agg --sum v a.csv", &["--decimal-mark"])
        .gives("agg --sum v --decimal-mark , a.csv", "sum_v\n1502,5\n");
    given("a.csv", "k,v\na,1\nb,1\n")
        .gives("dedup --by k --by v --where 'v <> 2' a.csv", "k,v\na,1\nb,1\n")
        .refuses("dedup --where 'v => 1' a.csv", &["at '=> 1'", "expected a test"])
        .gives("dedup --where 'k = a AND v = 1' a.csv", "k,v\na,1\n");
    given("a", "2026-03-01 10:15:00 a\n")
        .gives("count --by 1:hour a", "2026-03-01T10\t1\n")
        .refuses("count --by 7 a", &["no record has column '7'"]);
    given("a", "a\t\t5\nb\tx\t7\n")
        .refuses("agg --sum 3 a", &["tab-separated"])
        .gives("count --by 1 a", "a\t1\nb\t1\n");
    given("a.jsonl", "{\"t\":1,\"Count\":5}\n{\"T\":2}\n")
        .gives("agg --sum t a.jsonl", "{\"sum_t\":1}\n")
        .gives("count --by count a.jsonl", "{\"count\":5,\"count_\":1}\n{\"count\":null,\"count_\":1}\n")
        .refuses("count --by t --partition-by nope -o out a.jsonl", &["nope"]);
    given("a.jsonl", "not json\n").refuses("count a.jsonl", &["not JSON"]);
    given("a", "a\n\n").gives("join --kind anti a a", "");
}

#[test]
fn a_record_in_the_shape_of_its_neighbours_is_read_like_any_other() {
    let usual = r#"{"K":"loose","k":"a","n":1,"k":"b"}"#;
    let among = |record: &str| format!("{usual}\n{usual}\n{record}\n{usual}\n{usual}\n");
    for (record, key) in [
        (r#"{"K":"loose","k":"a","n":null,"k":-2.5}"#, "-2.5"),
        (r#"{"K":"loose","k":"a","n":1,"k":"\u0063"}"#, r#""\u0063""#),
        (r#"{"K":"loose","k":"a","n":1,"j":"b"}"#, r#""a""#),
        (r#"{"K":"loose","k":"a","n":1,"k":"b","k":"c"}"#, r#""c""#),
        (r#"{"K":"loose","k":"a","n":1}"#, r#""a""#),
    ] {
        let counts = printed(&given("a.jsonl", among(record)).0, "millrace count --by k --top 2 a.jsonl");
        assert_eq!(counts, format!("{{\"k\":\"b\",\"count\":4}}\n{{\"k\":{key},\"count\":1}}\n"));
    }
    for (good, bad) in
        [("1", "01"), ("1", "1."), ("1", ""), ("}", "}}"), ("}", ""), ("\"b\"", "\"b"), ("\"a\"", "\"\t\"")]
    {
        given("a.jsonl", among(&usual.replace(good, bad))).refuses("count --by k a.jsonl", &["line 3", "not JSON"]);
    }
}

#[test]
fn a_value_that_the_first_line_has_does_not_make_that_a_header() {
    let case = given("in", "oslo;1\nrome;2\noslo;4\n");
    case.gives("select in -t ';' --where '$1 = oslo'", "oslo;1\noslo;4\n");
    case.gives("agg in -t ';' --where '$1 != oslo' --sum 2", "2\n");
}

#[test]
fn a_conversion_splits_lines_at_their_separator() {
    let case = given("in", "new york;1\nrome;2\nrome;2\n");
    case.gives("select in -t ';' --to csv", "new york,1\nrome,2\nrome,2\n");
    case.gives("dedup in -t ';' --to jsonl", "{\"1\":\"new york\",\"2\":1}\n{\"1\":\"rome\",\"2\":2}\n");
}

#[test]
fn times_of_day_are_advised_a_type_that_orders_them() {
    let case = given("in.csv", "at\n9:59:00\n25:51:00\n");
    case.refuses("agg in.csv --max at", &["at:version"]);
    case.gives("agg in.csv --max at:version", "max_at\n25:51:00\n");
}
