//! `http://` and `https://` as input: from MinIO, which sends ranges, and from Python's server, which does not.

use std::process::Command;

use crate::server::{Bucket, Fate, relay};

const TABLES: &str = "(echo k,n; seq 300000 | awk '{print $1 % 3 \",\" $1}') > t.csv
    gzip -k t.csv; millrace select t.csv -o t.parquet";

#[track_caller]
fn is_the_table(bucket: &Bucket, url: &str) {
    let sums = |input: &str| bucket.run(&format!("millrace agg --by k --sum n \"{input}\" --to csv"));
    assert_eq!(sums(url), sums("t.csv"), "{url}");
}

#[test]
#[ignore = "needs S3"]
fn files_are_read_in_ranges_and_their_names_give_their_formats() {
    let bucket = Bucket::public();
    bucket.run(TABLES);
    let root = format!("$AWS_ENDPOINT_URL/{}", bucket.name);
    for name in ["t.csv", "t.csv.gz", "t.parquet"] {
        bucket.curl(&format!("-T {name}"), &format!("/a%20b/{name}"));
        is_the_table(&bucket, &format!("{root}/a%20b/{name}?token=x.json"));
    }
    let message = bucket.refuses(&format!("millrace sort \"{root}/absent?token=hush\""), "No such file");
    assert!(!message.contains("hush"), "{message}");
    assert!(!bucket.refuses(&format!("millrace sort \"{root}/absent?a=b c&token=hush\""), "%20").contains("hush"));
    let job = format!(
        "millrace stream -input \"{root}/a%20b/t.csv?token=hush\" -output out -mapper 'sh -c \"env >&2; false\"'"
    );
    let log = bucket.run(&format!("{job} 2>&1 || true"));
    assert!(log.contains("map_input_file=http") && log.contains("failed on") && !log.contains("hush"), "{log}");
    assert!(!bucket.refuses("millrace sort http://me:hush@127.0.0.1/in", "no user or password").contains("hush"));
    bucket.refuses(&format!("millrace sort t.csv -o {root}/out"), "only for input");
}

#[test]
#[ignore = "needs a web server"]
fn a_server_without_ranges_is_read_as_a_pipe_is() {
    let bucket = Bucket::new();
    bucket.run(&format!(
        "{TABLES}; cp t.* ${{TEST_WEB_FOLDER:?}}; cd $TEST_WEB_FOLDER; mkdir moved; echo a > moved/index.html"
    ));
    for name in ["t.csv", "t.csv.gz", "t.parquet"] {
        is_the_table(&bucket, &format!("$TEST_WEB/{name}"));
    }
    // The server redirects to the name with a slash.
    assert_eq!(bucket.run("millrace sort $TEST_WEB/moved"), "a\n");
}

#[test]
#[ignore = "needs S3"]
fn odd_headers_are_passed_over_and_a_file_that_changes_or_is_cut_off_is_an_error() {
    let bucket = Bucket::public();
    bucket.run("seq 1000000 > a");
    bucket.curl("-T a", "/a");
    let (replace, dir) =
        (format!("echo more >> a; {}", bucket.curl_command("-T a", "/a")), bucket.dir.path().to_owned());
    let changing = relay(move |head| {
        if !head.contains("bytes=0-") {
            assert!(Command::new("bash").args(["-c", &replace]).current_dir(&dir).status().unwrap().success());
        }
        Fate::Pass
    });
    bucket.refuses(&format!("millrace count {changing}/{}/a", bucket.name), "it was replaced");
    let odd = "content-range: bytes 0-0/*\r\nlast-modified: today";
    let unsized_ranges = relay(move |head| match head.contains("\nrange:") {
        true => Fate::Raw(format!("HTTP/1.1 206 X\r\n{odd}\r\ncontent-length: 1\r\nconnection: close\r\n\r\na")),
        false => Fate::Raw("HTTP/1.1 200 X\r\nlast-modified: today\r\n\r\na\n".into()),
    });
    assert_eq!(bucket.run(&format!("millrace count {unsized_ranges}/a")), "a\t1\n");
    let cutting = relay(|_| Fate::Raw("HTTP/1.1 200 X\r\ncontent-length: 5\r\n\r\na\nb\n".into()));
    bucket.refuses(&format!("millrace count {cutting}/a"), "the connection to the server failed");
}
