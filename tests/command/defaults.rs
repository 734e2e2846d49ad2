//! Ordinary files and commands get the right answer with no option, or a message that leads to it.

use crate::run::{given, printed};

#[test]
fn a_test_compares_as_what_it_is_given() {
    let case = given(
        "a.csv",
        "n,zip,d,old,new\n9,01234,25/12/2025,5,5.0\n10.00,1234,14/03/2026,5,6\n100,N1,02/03/2026,10,9\nNA,,,,\n",
    );
    for (test, count) in [
        ("n > 9", 2),
        ("n = 10", 1),
        ("n != 10", 3),
        ("n:text > 9", 1),
        ("n > \"9\"", 2),
        ("zip = 01234", 1),
        ("zip = 1234", 1),
        ("d >= 2026-01-01", 2),
        ("d < 2026-03-10", 2),
        ("d = 2026-03-14", 1),
        ("d >= 2026", 2),
        ("old != new", 2),
        ("old > new", 1),
        ("old = \"new\"", 0),
        ("n is null", 1),
    ] {
        case.gives(&format!("agg --count --where '{test}' a.csv"), format!("count\n{count}\n"));
    }
    case.refuses("count --where 'zip > 5' a.csv", &["line 4", "'N1' is not a number"])
        .refuses("count --where 'old > nwe' a.csv", &["nwe"]);
}

#[test]
fn json_goes_by_value() {
    given("a.jsonl", "{\"n\":10}\n{\"n\":\"x\"}\n{\"n\":9.5}\n{}\n{\"n\":-1e2}\n")
        .gives("sort --by n a.jsonl", "{\"n\":-1e2}\n{\"n\":10}\n{\"n\":9.5}\n{\"n\":\"x\"}\n{}\n")
        .gives("sort --by n:num --skip-bad a.jsonl", "{\"n\":-1e2}\n{\"n\":9.5}\n{\"n\":10}\n{}\n");
    given("a.jsonl", "{\"n\":\"10\"}\n{\"n\":\"9\"}\n").gives("sort --by n a.jsonl", "{\"n\":\"10\"}\n{\"n\":\"9\"}\n");
    let first = "{\"k\":{\"a\":[1,2.50],\"b\":\"é\"}}\n";
    given("a.jsonl", format!("{first}{{\"k\": {{\"b\": \"\\u00e9\", \"a\": [1.0, 25e-1]}}}}\n"))
        .gives("dedup --by k a.jsonl", first)
        .gives("dedup a.jsonl", first);
    given("a.jsonl", "{\"x\":NaN,\"t\":\"\\ud83d\"}\n{\"x\":2,\"t\":\"\\ud83e\",\"y\":-Infinity}\n")
        .gives("agg --sum x --count-distinct t a.jsonl", "{\"sum_x\":2,\"count_distinct_t\":2}\n");
}

#[test]
fn a_json_array_or_indented_objects_are_records() {
    let records: Vec<_> =
        (0..300).map(|n| serde_json::json!({"k": format!("a, ]\"{}", n % 3), "v": [n, {"w": 1}]})).collect();
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let indented = |value| serde_json::to_string_pretty(&value).unwrap();
    let objects: String = records.iter().map(|record| indented(record.clone()) + "\r\n").collect();
    for text in [serde_json::to_string(&records).unwrap(), indented(records.clone().into()), objects] {
        given("a.json", &text).gives("sort --by v.0 a.json", &lines).gives("dedup a.json", &lines);
    }
    given("a.json", "[\n  {\"k\": 1},\n  {\"k\": x}\n]\n").refuses("count --by k a.json", &["line 3", "not JSON"]);
}

#[test]
fn every_way_of_quoting_gives_the_same_values() {
    let notes = ["5\" disk", "two\nlines", "a, b\tc", "\"quoted\"", "back\\slash", "plain"];
    let table = |separator: &str, quote: &dyn Fn(&str) -> String| {
        let rows = notes.iter().cycle().take(600).map(|note| format!("1{separator}{}{separator}2\n", quote(note)));
        format!("id{separator}note{separator}n\n{}", rows.collect::<String>())
    };
    let doubled = |note: &str| format!("\"{}\"", note.replace('"', "\"\""));
    let escaped = |note: &str| format!("\"{}\"", note.replace('\\', "\\\\").replace('"', "\\\""));
    for (name, text, options) in [
        ("a.csv", table(",", &doubled), ""),
        ("a.csv", table(", ", &doubled), ""),
        ("a.csv", table(",", &escaped), ""),
        ("a.csv", table(",", &doubled).replace("2\n", "2\r\r\n").replace(",n\n", ",n\r\r\n"), ""),
        ("a.tsv", table("\t", &doubled), ""),
        ("a.txt", table(",", &doubled), "-t , --header"),
    ] {
        let (case, separator) = (given(name, text), if name == "a.tsv" { "\t" } else { "," });
        let lengths: usize = notes.iter().map(|note| 100 * note.len()).sum();
        let job =
            format!("agg --count --sum n --sum size --count-distinct note --let 'size = len(note)' {name} {options}");
        case.gives(
            &job,
            format!("count,sum_n,sum_size,count_distinct_note\n600,1200,{lengths},6\n").replace(',', separator),
        );
    }
}

#[test]
fn a_quoted_field_needs_no_space_after_its_comma() {
    given("a.csv", "id, k, note\n1, a, \n2, b,\"x, y\"\n3, a, z\n").gives("count --by k a.csv", "k,count\na,2\nb,1\n");
}

#[test]
fn the_indented_lines_of_a_quoted_field_are_no_rows() {
    for (before, count) in [("", 2), (&*"0\tok\n".repeat(20_000), 20_002)] {
        given("a.tsv", format!("id\ttrace\n{before}1\t\"Error\n\tat A\n\tat B\"\n2\tok\n"))
            .gives("agg --count a.tsv", format!("count\n{count}\n"));
    }
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    // Far enough down that the first rows do not show it.
    let clean = "0\tplain\t0\n".repeat(7000);
    for rows in [
        "1\t\"Open\t5\n2\t5\" disk\t7\n3\t\"Al\" B\t1\n",
        "1\t\"Open\t5\n2\tx\t7\n3\tdisk 5\"\t1\n",
        "1\t\"Open\t5\n2\tx\t7\n3\ty\t1\n",
    ] {
        for before in ["", &clean] {
            let text = format!("id\ttitle\tn\n{before}{rows}{clean}");
            given("a.tsv", &text).gives("agg --sum n a.tsv", "sum_n\n13\n");
            let case = given("a.csv", text.replace('\t', ","));
            case.gives("agg --sum n --quotes none a.csv", "sum_n\n13\n");
            // By RFC 4180, these two quotes enclose one field.
            match rows.contains("5\"\t") {
                true => case.gives("agg --sum n a.csv", "sum_n\n1\n"),
                false => case.refuses("agg --sum n a.csv", &["a quote opens here", "--quotes none"]),
            };
        }
    }
    let late = format!("id,title,n\n{}1,\"say \\\"hi\\\"\",5\n", clean.replace('\t', ","));
    given("a.csv", late)
        .refuses("agg --sum n a.csv", &["--quotes backslash"])
        .gives("agg --sum n --quotes backslash a.csv", "sum_n\n5\n");
}

#[test]
fn values_as_other_programs_write_them() {
    given("a.csv", "k,x,t\nNA,1,NaT\nNA,NULL,2026-01-02\nNA,\\N,None\nNA,#N/A,n/a\nNA,3,NA\n")
        .gives("agg --by k --count --mean x --max t a.csv", "k,count,mean_x,max_t\nNA,5,2.000000,2026-01-02\n");
    given("a.csv", "x,p\n$4.50,10%\n\"$1,000\",2.5%\n($2.00),\n−$1.00,\n")
        .gives("agg --sum x --sum p --max x a.csv", "sum_x,sum_p,max_x\n1001.50,0.125,\"$1,000\"\n");
    given("a.csv", "k;x\na;1.234,50 €\na;1.000 €\n").gives("agg --sum x a.csv", "sum_x\n2234.50\n");
    given("a.csv", "k,x\na,\"1,234\"\na,12.5\n").gives("agg --sum x a.csv", "sum_x\n1246.5\n");
    given("a.csv", "c,x\nUS,$4.50\nEU,€3.00\n")
        .refuses("agg --sum x a.csv", &["x", "currencies"])
        .gives("agg --sum x --where 'c = EU' a.csv", "sum_x\n3.00\n");
    given("a.csv", "p\n1e-9\n3e-9\n")
        .gives("agg --mean p --stddev p a.csv", "mean_p,stddev_p\n0.000000002,0.00000000141421\n");
}

#[test]
fn a_column_has_one_order_of_day_and_month() {
    given("a.csv", "d\n03/04/2026\n13/04/2026\n").gives("count --by d:month a.csv", "d,count\n2026-04,2\n");
    given("a.csv", "d\n03/04/2026\n03/14/2026\n").gives("count --by d:month a.csv", "d,count\n2026-03,2\n");
    let mixed = "13/04/2026\n04/14/2026\n";
    given("a.csv", format!("d\n{mixed}"))
        .refuses("count --by d:day a.csv", &["line 3", "--dates"])
        .refuses("count --by d:day --dates mdy a.csv", &["line 2"]);
    given("a.csv", format!("d\n{}{mixed}", "2026-01-01\n".repeat(7000)))
        .gives("count --by d:month a.csv", "d,count\n2026-01,7000\n2026-04,2\n");
    given("a.csv", format!("d\n{}{mixed}03/04/2026\n", "2026-01-01\n".repeat(7000)))
        .refuses("count --by d:day a.csv", &["--dates"]);
}

#[test]
fn a_time_takes_every_field_that_blanks_split_it_into() {
    for time in [
        "2026-03-14 16:09:00 +0100",
        "3/14/2026 3:09:00 PM",
        "2026-03-14 7:09 PST",
        "Sat Mar 14 15:09:00 UTC 2026",
        "Sat Mar 14 16:09:00 2026 +0100",
        "14 Mar 2026 15:09",
    ] {
        given("log", format!("{time} INFO 7\n"))
            .gives("count --by 1:minute log", "2026-03-14T15:09\t1\n")
            .gives("agg --max 1:time log", format!("{time}\n"));
    }
    given("log", "2026-03-14 7:09 CST x\n").refuses("count --by 1:hour log", &["CST", "offset"]);
}

#[test]
fn columns_go_by_their_names_whatever_the_shape() {
    given("a.csv", "k,x\nb,1\n")
        .and("b.csv", "X,k\r\n\"2\",a\r\n3\r\n")
        .gives("agg --by k --sum x a.csv b.csv", "k,sum_x\na,2\nb,1\n,3\n")
        .gives("sort --by k a.csv b.csv", "k,x\na,\"2\"\r\nb,1\n,3\r\n");
    given("a.csv", "\"x\",\"y\"\n\"r1\",5,50\n\"r2\",7,70\n").gives("agg --sum y a.csv", "sum_y\n120\n");
    given("a.vcf", "##fileformat=VCFv4.3\n#CHROM\tPOS\nchr2\t5\nchr1\t7\n")
        .gives("count --by CHROM a.vcf", "CHROM\tcount\nchr1\t1\nchr2\t1\n")
        .gives("sort --by 1 a.vcf", "##fileformat=VCFv4.3\n#CHROM\tPOS\nchr1\t7\nchr2\t5\n");
    given("a.gff", "##gff-version 3\nc\tgene\n###\nc\texon\n").gives("count --by 1 a.gff", "c\t2\n");
    given("a.sam", "@HD\tVN:1.6\nr1\t\"\nr2\t\"\n").gives("count --by 2 a.sam", "\"\t2\n");
    let case = given("a.csv", "d\n2026-03-14\n");
    case.gives("count --by d:year,d:month a.csv", "d,d_month,count\n2026,2026-03,1\n");
    assert_eq!(
        printed(&case.0, "for _ in $(seq 20); do millrace count --by d a.csv | head -n 1; done | uniq"),
        "d,count\n"
    );
}

#[test]
fn an_access_log_has_its_columns_whatever_the_request() {
    let log = "192.0.2.1 - al b [01/Mar/2026:08:00:00 +0100] \"GET /a b HTTP/1.1\" 200 50 \"-\" \"say \\\"hi\\\" (X11)\"\n\
               192.0.2.2 - - [01/Mar/2026:08:00:01 +0000] \"-\" 408 -\n";
    given("log", log).gives(
        "agg --format access-log --by status,user,time:hour,method,path,protocol,agent --sum bytes log",
        "status\tuser\ttime\tmethod\tpath\tprotocol\tagent\tsum_bytes\n\
         200\tal b\t2026-03-01T07\tGET\t/a b\tHTTP/1.1\tsay \\\"hi\\\" (X11)\t50\n408\t-\t2026-03-01T08\t\t\t\t\t\n",
    );
    given("log", format!("{log}no log line\n"))
        .refuses("count --format access-log --by host log", &["line 3", "log format"]);
}

#[test]
fn the_sides_of_a_join_are_read_on_their_own_terms() {
    let case = given("a.csv", "id,x\n1,a\nNew York,b\n")
        .and("b.tsv", "id\ty\n1\tb,c\n")
        .and("c.jsonl", "{\"id\":1,\"z\":\"q\\\"\",\"w\":null}\n")
        .and("ids.txt", "New York\n7\n");
    case.gives("join --by id a.csv b.tsv", "id,x,y\n1,a,\"b,c\"\n")
        .gives("join --by id a.csv c.jsonl", "id,x,z,w\n1,a,\"q\"\"\",\n")
        .gives("join --by id c.jsonl b.tsv", "{\"id\":1,\"z\":\"q\\\"\",\"w\":null,\"y\":\"b,c\"}\n")
        .gives("join --kind semi --by id a.csv ids.txt", "id,x\nNew York,b\n")
        .gives("join --kind anti --by id --right-by 1 a.csv ids.txt", "id,x\n1,a\n")
        .refuses("join --kind anti --format jsonl --by id c.jsonl a.csv", &["--right-format"]);
    given("a.csv", "a,b\n1,2\n2,1\n").and("b.csv", "b,a\n2,1\n").gives("join --kind anti a.csv b.csv", "a,b\n2,1\n");
    given("a", "1 a\n2 b c\n").and("b", "1 x\n2 y\n").refuses("join --by 1 a b", &["a, line 2", "-t"]);
    given("left/1.csv", "")
        .and("left/2.csv", "k;x\n1;a\n")
        .and("b.csv", "k,y,z\n1,b,c\n")
        .gives("join --by k left b.csv", "k;x;y;z\n1;a;b;c\n");
}

#[test]
fn advice_fits_the_column() {
    let case = given("a.csv", "k,d\na,2026-03-14\nb,2026-11-02\n");
    case.gives("agg --max d a.csv", "max_d\n2026-11-02\n")
        .refuses("agg --sum d a.csv", &["d:time"])
        .gives("agg --max k a.csv", "max_k\nb\n");
    given("a.jsonl", "{\"text\":\"a b\\na\"}\n")
        .refuses("count --words a.jsonl", &["--by"])
        .gives("count --words --by text a.jsonl", "a\t2\nb\t1\n");
}

#[test]
fn what_does_not_fit_is_refused_and_not_guessed() {
    given("a.csv", "\"id\",\"amt\"\n1,5,25\n2,7,50\n").refuses("agg --sum amt a.csv", &["3 fields"]);
    given("a.tsv", "id\tamt\n1\t5\t\n2\t7\t\n3\t9\tcheck\n").refuses("agg --sum id a.tsv", &["line 4", "3 fields"]);
    given("a.csv", "v;p\n1.500;2,5\n").refuses("agg --sum v a.csv", &["--decimal-mark"]);
    given("a.csv", b"i\0d\0,\0v\0\n\0").refuses("count a.csv", &["UTF-16"]);
    given("a.csv", "n\n9\n").refuses("count --where 'n > 1k' a.csv", &["'1k' is not a number"]);
    given("a.csv", "id\n1\n").and("b.txt", "uid,n\n1,x\n").refuses("join --kind anti --by id a.csv b.txt", &["b.txt"]);
    for records in [2, 9000] {
        given("a.json", format!("[\n{}", "{\"id\": 1},\n".repeat(records)))
            .refuses("count --by id a.json", &["cut off"]);
    }
    given("a.csv", "d\n3/14/26 3:09 p.m.\n12/1/99\n")
        .refuses("count --by d:hour a.csv", &["--dates"])
        .gives("count --by d:hour --dates mdy a.csv", "d,count\n1999-12-01T00,1\n2026-03-14T15,1\n");
}

#[test]
fn what_can_be_read_only_one_way_is() {
    given("a.csv", "d\n14/03/2026\n02/04/2026\n25/12/2025\n")
        .gives("select --where \"d > '2026-03-20'\" a.csv", "d\n02/04/2026\n");
    given("a.jsonl", "{\"v\":null}\n{\"v\":1}\n").gives("select --where 'v != null' a.jsonl", "{\"v\":1}\n");
    given("a.json", "{\"id\":2,\n \"v\":2}\n{\"id\":1,\n\"v\":3}\n")
        .gives("sort --by id a.json", "{\"id\":1,\"v\":3}\n{\"id\":2,\"v\":2}\n");
    given("a.csv", "id\n1\n2\n").and("b.txt", "\"1\"\n").gives("join --kind anti --by id a.csv b.txt", "id\n2\n");
    let case = given("a.csv", "id, v\n1, a\n").and("b.csv", "id,v\n2,a\n");
    case.gives("sort --by id a.csv b.csv", "id, v\n1, a\n2, a\n").gives("sort --by id b.csv a.csv", "id,v\n1,a\n2,a\n");
    printed(&case.0, "python3 -m zipfile -c export.zip b.csv; tar czf export.tgz b.csv");
    case.gives("agg --count export.zip export.tgz", "count\n2\n");
}
