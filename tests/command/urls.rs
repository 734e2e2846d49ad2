//! `hdfs://` and `hbase://` where there is no server, or no feature: one line, soon.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::run::{complaint, given, shell, text};

/// A port of this machine that nothing listens on.
fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// Checks that reading `url` and writing it fail with a line that has `expected`.
fn refused(url: &str, expected: &str) {
    let case = given("in", "a\tb\n");
    for (args, code) in [
        (format!("sort '{url}'"), 2),
        (format!("count '{url}'"), 2),
        (format!("sort --input-command 'touch started' - '{url}'"), 2),
        (format!("sort in -o '{url}'"), 2),
        (format!("stream -input '{url}' -output out"), 5),
        (format!("stream -input in -output '{url}'"), 5),
    ] {
        let started = Instant::now();
        let output = shell(&case.0, &format!("millrace {args}"));
        let message = text(&output.stderr);
        assert!(message.lines().count() == 1 && message.contains(expected), "{args}: {message}");
        assert!(output.status.code() == Some(code) && started.elapsed() < Duration::from_secs(10), "{args}");
    }
    assert_eq!(case.0.list(""), ["in"]);
}

#[test]
fn a_closed_port_or_a_missing_feature_is_named() {
    let port = closed_port();
    let hdfs = if cfg!(feature = "hdfs") { "no name node answers" } else { "needs the `hdfs` feature" };
    let hbase = if cfg!(feature = "hbase") { "Connection refused" } else { "needs the `hbase` feature" };
    refused(&format!("hdfs://{port}/data"), hdfs);
    refused(&format!("hbase://{port}/t?columns=a:b"), hbase);
}

#[test]
fn a_password_in_a_url_is_refused_and_not_shown() {
    for scheme in ["hdfs", "hbase"] {
        let url = format!("{scheme}://me:secret@{}/t", closed_port());
        for args in [
            format!("sort {url}"),
            format!("count {url}"),
            format!("sort in -o {url}"),
            format!("count in -o {url}.csv"),
        ] {
            let message = complaint(&given("in", "a\n").0, &format!("millrace {args}"));
            assert!(message.contains("take no user or password") && !message.contains("secret"), "{message}");
        }
    }
}

#[test]
#[cfg(any(feature = "hbase", feature = "hdfs"))]
fn a_host_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap();
    let urls = [
        (cfg!(feature = "hbase"), format!("hbase://{port}/t?columns=a:b")),
        (cfg!(feature = "hdfs"), format!("hdfs://{port}/t")),
    ];
    for (_, url) in urls.iter().filter(|(built, _)| *built) {
        let started = Instant::now();
        let message = complaint(&crate::common::Dir::new(), &format!("millrace count '{url}'"));
        assert!(message.contains("no answer within 5 s") && started.elapsed() < Duration::from_secs(9), "{message}");
    }
}

#[test]
#[cfg(feature = "hbase")]
fn a_malformed_table_url_says_what_is_expected() {
    let table = format!("hbase://{}", closed_port());
    for (rest, expected) in [
        ("", "expected hbase://HOST:PORT/TABLE"),
        ("/t", "name its columns"),
        ("/t?columns=a", "FAMILY:QUALIFIER"),
        ("/t?columns=a:b,a:b", "each column once"),
        ("/t?columns=a:%zz", "two hexadecimal digits"),
        ("/t?columns=a:b&hex=c:d", "hex=c:d"),
        ("/t?columns=a:b&colour=red", "in colour=red"),
        ("/t/u?columns=a:b", "names no table"),
    ] {
        refused(&format!("{table}{rest}"), expected);
    }
    let url = format!("'{table}/t?columns=a:b'");
    given("in.jsonl", "{}\n")
        .refuses(&format!("count --format jsonl {url}"), &["can be read as csv or tsv"])
        .refuses(&format!("count --by 1 --no-header {url}"), &["can be read as csv or tsv"])
        .refuses(&format!("sort -z {url}"), &["can be read as csv or tsv"])
        .refuses(&format!("count in.jsonl -o {url}"), &["JSON Lines cannot be written"])
        .refuses(&format!("sort in.jsonl --parts 2 -o {url}"), &["not a table"]);
}
