//! Logs and dumps, whose columns must not shift.

use crate::run::given;

#[test]
fn a_header_in_a_comment_has_no_column_for_its_label() {
    let block = "#Version: 1.0\n#Fields: date method bytes taken\n2026-03-01 GET 5000 15\n";
    given("a.log", block.repeat(2))
        .gives("agg --comment '#' --count --sum bytes a.log", "count\tsum_bytes\n2\t10000\n")
        .gives("agg --comment '#' --count a.log", "2\n");
    given("a.log", format!("{block}#Fields: date bytes\n2026-03-02 7\n"))
        .refuses("agg --comment '#' --sum bytes a.log", &["line 4", "other fields"]);
    given("conn.log", "#path\tconn\n#fields\tts\tbytes\n#types\ttime\tcount\n1.5\t7\n#close\t2026\n")
        .gives("agg --comment '#' -t '\\t' --count --sum bytes conn.log", "count\tsum_bytes\n1\t7\n");
    for header in ["# x y z", "## x y z", "# Columns: x y z"] {
        given("a", format!("{header}\n1 2 3\n10 20 30\n"))
            .gives("agg --header --sum y a", "sum_y\n22\n")
            .gives("agg --comment '#' --sum y a", "sum_y\n22\n");
    }
    given("a", "# name n\n1 a 5\n2 b 7\n").gives("agg --header --sum n a", "sum_n\n12\n");
    given("a", "# time (s) x y\n1 2 3\n").refuses("agg --comment '#' --sum x a", &["header", "4 names"]);
}

#[test]
fn an_access_log_can_have_a_virtual_host_and_fields_after_the_agent() {
    let entry =
        |start: &str, end: &str| format!("{start} [01/Mar/2026:08:00:00 +0000] \"GET / HTTP/1.1\" 200 50{end}\n");
    let lines = [
        entry("example.org:443 192.0.2.1 - -", " \"-\" \"x y\" 0.250 \"a b\""),
        entry("192.0.2.2 - Ann Lee", " \"-\" \"x\" -"),
        entry("example.org 192.0.2.3 - bob", " 0.5"),
    ];
    given("a", lines.concat())
        .gives("agg --format access-log --sum 11 a", "sum_extra1\n0.750\n")
        .gives(
            "select --format access-log --columns vhost,host,user,extra2 a",
            "vhost\thost\tuser\textra2\nexample.org:443\t192.0.2.1\t-\ta b\n\t192.0.2.2\tAnn Lee\t\nexample.org\t192.0.2.3\tbob\t\n",
        );
    for start in ["192.0.2.1, 192.0.2.2 - -", "192.0.2.1 192.0.2.2 - -", "Mar 1 08:00:00 web nginx: 192.0.2.1 - -"] {
        given("a", entry(start, "")).refuses("count --format access-log --by host a", &["log format"]);
    }
}

#[test]
fn a_dump_with_escapes_is_refused_until_they_are_named() {
    let plain = "0\tx\t0\n".repeat(60);
    for rows in ["1\tone\\\ntwo\t5\n", "1\tone\\\ttwo\t5\n"] {
        for dump in [format!("{rows}2\t\"a\\\\\t7\n"), format!("{plain}{rows}2\t\"a\\\\\t7\n")] {
            given("a.tsv", dump)
                .refuses("agg --no-header --sum 3 a.tsv", &["backslash", "--quotes escaped"])
                .gives("agg --no-header --quotes escaped --count --sum 3 --where '$1 > 0' a.tsv", "2\t12\n");
        }
    }
    given("a.tsv", "k\tv\n\"a\"\\\n\\tb\\\\\t\\N\n")
        .gives("select --quotes escaped --to jsonl a.tsv", "{\"k\":\"\\\"a\\\"\\n\\tb\\\\\",\"v\":null}\n");
    given("a.tsv", "n\tdir\n1\tC:\\\n2\tD:\\x\\\n").gives("agg --sum n a.tsv", "sum_n\n3\n");
}

#[test]
fn a_field_that_the_first_lines_lack_is_never_lost() {
    let line = "1.2.3.4 - - [14/Mar/2026:08:09:26 +0000] \"GET / HTTP/1.1\" 200 5";
    given("a.log", format!("{line}\n"))
        .and("b.log", format!("example.org:80 {line}\n"))
        .refuses("select --format access-log --to csv a.log b.log", &["b.log", "vhost"])
        .gives(
            "select --format access-log --columns vhost,bytes a.log b.log",
            "vhost\tbytes\n\t5\nexample.org:80\t5\n",
        );
}

#[test]
fn a_dump_of_one_row_with_an_escaped_line_end_is_not_two_rows() {
    given("a.tsv", "1\tone\\\ntwo\t5\n")
        .refuses("agg --count --no-header a.tsv", &["--quotes escaped"])
        .gives("agg --count --no-header --quotes escaped a.tsv", "1\n");
}
