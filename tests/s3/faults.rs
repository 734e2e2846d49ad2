//! Requests that fail, objects that change, and jobs that do not finish.

use std::collections::HashMap;
use std::process::Command;

use crate::run::{shell, text};
use crate::server::{Bucket, Fate, refusal, relay};

#[test]
#[ignore = "needs S3"]
fn every_kind_of_request_is_tried_again() {
    let bucket = Bucket::new();
    bucket.run("millrace gen tera 300K -o in; millrace sort in -o expected");
    bucket.curl("-T in", "/in/a");
    let mut seen = HashMap::new();
    let endpoint = relay(move |head| {
        let line = head.lines().next().unwrap();
        let attempt = *seen.entry(line.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let completes = line.starts_with("post") && line.contains("uploadid");
        match attempt {
            1 if completes => refusal(200, "InternalError"),
            1 => refusal(503, "SlowDown"),
            // The server acts on these, and the client does not hear of it.
            2 if completes || line.starts_with("put") => Fate::Cut(0),
            2..=3 if head.contains("\nrange:") => Fate::Cut(20_000),
            _ => Fate::Pass,
        }
    });
    bucket.run(&format!("AWS_ENDPOINT_URL={endpoint} millrace sort $B/in -o $B/out"));
    assert!(bucket.curl("", "/out") == bucket.dir.read("expected"));
    bucket.holds(&["in/a", "out"], &["out"]);

    let busy = relay(|_| refusal(503, "SlowDown"));
    bucket.refuses(&format!("AWS_ENDPOINT_URL={busy} AWS_MAX_ATTEMPTS=2 millrace count $B/in/"), "(SlowDown), after 2");
}

#[test]
#[ignore = "needs S3"]
fn an_object_that_changes_during_a_job_is_an_error() {
    let bucket = Bucket::new();
    bucket.run("seq 100000 > a");
    let (count, stream) = ("count $B/in/", "stream -D dfs.blocksize=200000 -input $B/in/ -output out -mapper cat");
    let opens: fn(&str) -> bool = |head| head.starts_with("head") && head.contains("/in/a ");
    let goes_on: fn(&str) -> bool = |head| head.contains("\nrange:") && !head.contains("bytes=0-");
    // After the listing, between two ranges, and before a task opens its split.
    for (job, request, nth) in [(count, opens, 1), (count, goes_on, 1), (stream, opens, 2)] {
        bucket.curl("-T a", "/in/a");
        let replace = format!("echo more >> a; {}", bucket.curl_command("-T a", "/in/a"));
        let (dir, mut seen) = (bucket.dir.path().to_owned(), 0);
        let endpoint = relay(move |head| {
            seen += usize::from(request(head));
            if request(head) && seen >= nth {
                assert!(Command::new("bash").args(["-c", &replace]).current_dir(&dir).status().unwrap().success());
            }
            Fate::Pass
        });
        let output = shell(&bucket.dir, &bucket.script(&format!("AWS_ENDPOINT_URL={endpoint} millrace {job}")));
        let message = text(&output.stderr);
        assert!(
            !output.status.success() && message.contains("in/a") && message.contains("it was replaced"),
            "{job}: {message}"
        );
    }
}

#[test]
#[ignore = "needs S3"]
fn a_failed_job_leaves_no_object_and_no_upload() {
    let bucket = Bucket::new();
    bucket.run("millrace gen tera 10M -o in; echo old > old; seq 100 > few");
    bucket.curl("-T old", "/file");
    let denying = |parts: [&'static str; 2]| {
        let is_denied = move |head: &str| head.starts_with(parts[0]) && head.contains(parts[1]);
        relay(move |head| if is_denied(head) { refusal(403, "AccessDenied") } else { Fate::Pass })
    };
    for (parts, job) in [
        (["put", "partnumber=2"], "in -o $B/file"),
        (["post", "uploadid"], "few -o $B/file"),
        // The parts have been published by then.
        (["post", "_success?uploadid"], "few --parts 3 -o $B/folder"),
    ] {
        bucket.refuses(
            &format!("MILLRACE_UPLOAD_PART_MIB=5 AWS_ENDPOINT_URL={} millrace sort {job}", denying(parts)),
            "access is denied",
        );
        bucket.holds(&["file"], &["file", "folder/_SUCCESS"]);
    }
    bucket.run(
        "if millrace stream -input few -output $B/out -mapper cat -reducer 'sh -c \"cat; exit 1\"'; then false; fi",
    );
    bucket.holds(&["file"], &["out/_SUCCESS", "out/part-00000"]);
    assert_eq!(bucket.curl("", "/file"), "old\n");
}

#[test]
#[ignore = "needs S3"]
fn a_signal_aborts_the_upload() {
    let bucket = Bucket::new();
    let is_open = format!("{} | grep '<Key>out' > /dev/null", bucket.curl_command("", "?prefix=out&uploads="));
    let status = bucket.run(&format!(
        "while echo a; do sleep 0.01; done | millrace sort -o $B/out &
        for _ in {{1..200}}; do {is_open} && echo open && break; sleep 0.05; done
        kill $!; wait $! || echo $?"
    ));
    assert_eq!(status, "open\n143\n");
    bucket.holds(&[], &["out"]);
}
