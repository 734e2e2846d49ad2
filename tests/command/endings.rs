//! However a job ends, the output is the old one or the whole new one, and nothing else is left.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::common::Dir;
use crate::run::{command, complaint, given, printed, shell, text};

#[test]
fn an_input_that_cannot_be_read() {
    let case = given("good", "a\n").and("out", "old");
    case.refuses("sort good missing -o out", &["cannot open missing: No such file"])
        .refuses("sort good -o no/where", &["cannot create no/where"]);
    printed(
        &case.0,
        "seq 100000 | gzip > two.gz; head -c 9000 two.gz > cut.gz; echo z | gzip >> two.gz; ln -s loop loop",
    );
    case.refuses("sort loop -o out", &["cannot open loop"]);
    assert!(complaint(&case.0, "millrace sort good cut.gz -o out").contains("cut.gz: the .gz data is cut off"));
    assert_eq!(printed(&case.0, "millrace sort < two.gz | tail -n 2"), "99999\nz\n");
    assert_eq!((case.0.read("out"), case.0.list("").len()), ("old".into(), 5));
}

#[test]
fn a_full_disk() {
    let dir = Dir::new();
    let before = printed(&dir, "mkdir spills; millrace gen tera 2M -o g; cksum g");
    let message = complaint(&dir, "ulimit -f 100; millrace sort g -o g");
    assert!(message.contains("cannot write g"), "{message}");
    let message = complaint(&dir, "ulimit -f 100; millrace sort g -o g --always-spill -T spills");
    assert!(message.contains("spill file in spills") && message.contains("-T"), "{message}");
    assert!(
        complaint(&dir, "ulimit -f 100; millrace sort g --parts 2 -o folder")
            .contains("cannot write folder/part-r-0000")
    );
    #[cfg(target_os = "linux")]
    assert!(complaint(&dir, "millrace sort g > /dev/full").contains("No space left"));
    assert_eq!(
        (printed(&dir, "cksum g"), dir.list(""), dir.list("spills").len()),
        (before, vec!["g".into(), "spills".into()], 0)
    );
}

#[test]
fn a_closed_pipe_is_silent() {
    let output = shell(&Dir::new(), "millrace gen tera 100G | head -c 1; echo \" ${PIPESTATUS[0]}\"");
    assert_eq!((&*text(&output.stdout[1..]), &*text(&output.stderr)), (" 141\n", ""));
}

#[test]
fn a_signal_while_it_spills() {
    for (signal, to) in
        [(Signal::KILL, &["-o", "out"][..]), (Signal::INT, &["-o", "out"]), (Signal::TERM, &["-o", "new", "--parts=2"])]
    {
        let case = given("out", "old");
        let mut sort = command(&case.0, ["sort", "--always-spill", "--split-size=64K", "-T."]);
        let mut child = sort.args(to).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        // The pipe holds less than this, so the job is well under way.
        input.write_all(&b"line\n".repeat(1 << 20)).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        while input.write_all(&b"line\n".repeat(1 << 16)).is_ok() {}
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(case.0.read("out") == "old" && (case.0.list("") == ["out"] || !cfg!(target_os = "linux")));
    }
}

#[test]
fn thousands_of_inputs_and_runs_with_few_descriptors() {
    let dir = Dir::new();
    (0..2000).for_each(|number| drop(dir.write(&format!("in/{number}"), format!("{number}\n"))));
    let expected = printed(&dir, "seq 0 1999");
    for options in ["", "--always-spill --split-size 1"] {
        assert_eq!(printed(&dir, &format!("ulimit -n 64; millrace sort -n in --parallel 4 {options}")), expected);
    }
}

#[test]
fn what_is_no_regular_file_is_read_and_written_as_a_stream() {
    let case = given("log", "kept\n");
    assert_eq!(
        printed(&case.0, "mkfifo f g; printf 'b\\na' > f & millrace sort f -o g & cat g; wait; test -p g"),
        "a\nb\n"
    );
    assert_eq!(
        printed(&case.0, "echo x | millrace sort -o /dev/stdout >> log; millrace sort log -o /dev/null; cat log"),
        "kept\nx\n"
    );
    assert_eq!(printed(&case.0, "{ read first; millrace sort; } < log"), "x\n");
    #[cfg(target_os = "linux")]
    assert!(printed(&case.0, "millrace sort /proc/self/status").contains("Name:\tmillrace"));
}

#[test]
fn stats_replace_only_stats() {
    let case = crate::run::given("a", "b\na\n").and("log", "before\n");
    case.refuses("sort --stats a < /dev/null", &["--stats would overwrite a"]);
    case.refuses("sort --stats . -o a < /dev/null", &["--stats takes a file"]);
    case.refuses("sort a -o out --stats out", &["--stats would overwrite out"]);
    assert_eq!((case.0.read("a"), case.0.read("out")), ("b\na\n".into(), "a\nb\n".into()));
    crate::run::printed(
        &case.0,
        "for _ in 1 2; do millrace sort a --stats s; done; millrace sort a --stats /dev/stderr 2>> log",
    );
    assert!(case.0.read("s").contains("\"input_records\": 2") && case.0.read("log").starts_with("before\n{"));
}

#[test]
fn a_signal_while_it_waits_for_input_leaves_no_folder() {
    let dir = crate::common::Dir::new();
    let script = "mkfifo in; exec 3<> in; millrace sort in -o out --parts 2 &
        until [ -d .out.millrace-staging ]; do sleep 0.01; done; kill $!; wait $! || echo $?; ls -A";
    assert_eq!(crate::run::printed(&dir, script), "143\nin\n");
}
