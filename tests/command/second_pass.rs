//! How `dedup` gets its records back: from the files again, or from a copy. And `--dropped`.

use std::sync::Once;

use millrace::ops::{Dedup, Destination, Tables};
use millrace::{Config, Phase};

use crate::common::{Dir, Engine};
use crate::run::{given, printed};

#[test]
fn every_record_is_either_kept_or_dropped() {
    let case =
        given("a.csv", "k,v\r\n1,a\r\n2,bad\r\n1,\"c\nd\"\r\n,e\r\n,e\r\n3,f").and("b.csv", "v,k\ng,3\nh,x\ni,4\n");
    printed(&case.0, "gzip b.csv");
    for engine in Engine::EACH {
        for inputs in ["a.csv b.csv.gz", "a.csv b.csv.gz --no-mmap", "a.csv - < b.csv.gz"] {
            let options = format!("--skip-bad --where 'v != bad' --stats s {}", engine.options().join(" "));
            let script = format!("millrace dedup --by k:num --keep last --dropped d.csv {inputs} {options}");
            assert_eq!(printed(&case.0, &script), "k,v\r\n1,\"c\nd\"\r\n,e\r\n,e\r\n3,g\n4,i\n", "{script}");
            assert_eq!(case.0.read("d.csv"), "k,v\r\n1,a\r\n3,f\r\n", "{script}");
            let stats: serde_json::Value = serde_json::from_str(&case.0.read("s")).unwrap();
            let counters = &stats["counters"];
            let found = [&stats["input_records"], &stats["output_records"], &counters["dedup"]["dropped"]];
            assert_eq!(found.map(|count| count.as_u64().unwrap()), [9, 5, 2], "{script}");
            assert_eq!(counters["input"]["skipped"], 1, "{script}");
        }
    }
}

#[test]
fn dropped_replaces_no_input_and_is_not_the_output() {
    let case = given("in/a.csv", "k\n1\n1\n");
    case.refuses("dedup in --dropped ./in/a.csv", &["an input or the output"])
        .refuses("dedup in --dropped o.csv -o ./o.csv", &["an input or the output"])
        .refuses("dedup in --dropped -", &["an input or the output"])
        .refuses("dedup in --dropped d.csv -o nowhere/o.csv", &["nowhere"])
        .refuses("dedup in --dropped d.csv --checkpoint c", &["--checkpoint"]);
    assert_eq!(case.0.list(""), ["in"]);
    let script = "millrace dedup in/a.csv -o in/a.csv --dropped - --split-size 1; cat in/a.csv";
    assert_eq!(printed(&case.0, script), "k\n1\nk\n1\n");
}

#[test]
fn compressed_documents_are_not_spilled() {
    let mut rng = fastrand::Rng::with_seed(1);
    let document = |_| format!("{{\"text\":\"{}\"}}\n", (0..2000).map(|_| rng.alphanumeric()).collect::<String>());
    let documents: String = (0..1000).map(document).collect();
    let case = given("a.jsonl", &documents);
    let script = "gzip -1 a.jsonl; cp a.jsonl.gz b.jsonl.gz; millrace dedup --by text *.gz --always-spill --stats s";
    assert_eq!(printed(&case.0, script), documents);
    let stats: serde_json::Value = serde_json::from_str(&case.0.read("s")).unwrap();
    assert!(stats["spilled_bytes"].as_u64().unwrap() < documents.len() as u64 / 10, "{stats}");
}

#[test]
fn a_file_may_grow_between_the_passes_but_not_change() {
    let dir = Dir::new();
    let run = |later: &'static str| {
        let (input, output, once) = (dir.write("in", "one\none\ntwo\nsix\n"), dir.join("out"), Once::new());
        let job = Dedup { tables: Tables { paths: vec![input.clone()], ..Tables::default() }, ..Dedup::default() };
        let config = Config::new().split_size(4).threads(1).on_progress(move |progress| {
            if progress.phase == Phase::Reduce {
                once.call_once(|| std::fs::write(&input, later).unwrap());
            }
        });
        let result = job.run(&Destination { path: Some(output), ..Destination::default() }, &config);
        result.map(|_| dir.read("out")).map_err(|error| error.to_string())
    };
    let error = run("one\none\ntwo\nten\n").unwrap_err();
    assert!(error.contains("in, line 4: the input changed while the job ran"), "{error}");
    assert!(run("one\none two six\n").unwrap_err().contains("the input changed while the job ran"));
    assert!(run("one\n").unwrap_err().contains("shrank"));
    assert_eq!(dir.list(""), ["in"]);
    assert_eq!(run("one\none\ntwo\nsix\nten\n").unwrap(), "one\ntwo\nsix\n");
}

#[test]
fn json_that_is_not_parsed_again_has_the_same_records() {
    given("a.json", "\u{feff}[\n {\"k\": 1,\n  \"v\": 1},\n {\"k\": 2}, {\"k\": 1},\n {\"k\": 3}\n]\n")
        .and("b.jsonl", "\n{\"k\":3}\r\n  \n{\"k\":4}")
        .gives("dedup --by k a.json b.jsonl --columns k", "{\"k\":1}\n{\"k\":2}\n{\"k\":3}\n{\"k\":4}\n");
}

#[test]
fn the_dropped_records_never_replace_a_redirected_input_or_output() {
    let case = crate::run::given("e.csv", "k\na\na\n");
    case.refuses("dedup --format csv --dropped e.csv < e.csv", &["an input or the output"])
        .refuses("dedup e.csv --dropped o.csv > o.csv", &["an input or the output"]);
    assert_eq!(case.0.read("e.csv"), "k\na\na\n");
}

#[test]
fn dropped_records_appear_only_with_the_result() {
    let case = crate::run::given("a.csv", "k,n\na,x\na,y\n");
    case.refuses("dedup --by k a.csv --dropped d.csv --types n:int -o out.jsonl", &["does not fit"])
        .refuses("dedup --by k a.csv --dropped d.csv > /dev/full", &["standard output"]);
    assert_eq!(case.0.list(""), ["a.csv"]);
    case.gives("dedup --by k a.csv --dropped d.csv", "k,n\na,x\n")
        .gives("dedup --by k a.csv --dropped e.jsonl -o a2.csv", "");
    assert_eq!([case.0.read("d.csv"), case.0.read("e.jsonl")], ["k,n\na,y\n", "{\"k\":\"a\",\"n\":\"y\"}\n"]);
}

#[test]
fn a_missing_key_hides_no_record_that_has_one() {
    let missing = "{\"k\":null}\n{}\n{\"k\":\"\"}\n";
    let present = "{\"k\":\"null\"}\n{\"k\":\"\\u0000\"}\n{\"k\":0}\n";
    let case = given("a.jsonl", format!("{missing}{present}").repeat(2000));
    let kept = printed(&case.0, "millrace dedup --by k a.jsonl");
    for (line, count) in [("{\"k\":null}", 2000), ("{}", 2000)].into_iter().chain(present.lines().map(|line| (line, 1)))
    {
        assert_eq!(kept.lines().filter(|kept| *kept == line).count(), count, "{line}");
    }
}
