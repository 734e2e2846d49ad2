//! Failing system calls, signals and limits. The ignored tests need strace, or the right to mount and to make a cgroup.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::Dir;
use crate::run::{command, complaint, printed, shell, text};

const CALLS: &str =
    "open,openat,mkdir,mkdirat,read,pread64,write,pwrite64,fsync,fdatasync,syncfs,linkat,rename,renameat,renameat2";

/// Everything in `w` but the checkpoint, with a checksum of each file.
fn contents(dir: &Dir) -> String {
    printed(dir, "cd w; find . -path ./kept -prune -o -type f -exec cksum {} + -o -print | sort")
}

#[test]
#[ignore = "needs strace"]
fn each_create_read_write_sync_and_rename_can_fail() {
    let dir = Dir::new();
    printed(&dir, "mkdir -p start/t; millrace gen tera 4000 -o start/in; echo old > start/out");
    #[cfg(feature = "parquet")]
    printed(&dir, "millrace select --format tsv --no-header start/in --to parquet --parts 8 -o start/parts");
    for to in [
        "$W/in -o $W/out",
        "$W/in -o $W/new",
        "$W/in -o $W/deep/folder --parts 2",
        "$W/in -o $W/out --checkpoint $W/kept",
        #[cfg(feature = "parquet")]
        "$W/parts -o $W/out.parquet",
    ] {
        let job = format!(
            "W=$PWD/w; $TRACE millrace sort -T $W/t --always-spill --split-size 1K --max-fan-in 2 --parallel 1 -q {to}"
        );
        let traced = |options: &str| {
            printed(&dir, "rm -rf w; cp -r start w");
            let before = contents(&dir);
            (before, shell(&dir, &format!("TRACE='strace -y -o trace {options}'; {job}")), contents(&dir))
        };
        let (_, plain, finished) = traced(&format!("-e trace=?{}", CALLS.replace(',', ",?")));
        assert!(plain.status.success(), "{}", text(&plain.stderr));
        let (trace, mut counts, mut failures) = (dir.read("trace"), HashMap::new(), 0);
        for (call, rest) in trace.lines().filter_map(|line| line.split_once('(')) {
            let nth = *counts.entry(call).and_modify(|count| *count += 1).or_insert(1);
            if !rest.contains(&format!("{}/w", dir.path().display())) {
                continue;
            }
            let (before, ended, after) = traced(&format!("-e inject={call}:error=EIO:when={nth}"));
            let (message, what) = (text(&ended.stderr), format!("{to}: {call}({rest}"));
            // A few calls have a second way, and a checkpoint that cannot be removed spoils no output.
            if ended.status.success() {
                assert!(after == finished && !call.contains("write") && call != "fdatasync", "{what}");
                continue;
            }
            assert!(ended.status.code() == Some(2) && message.lines().count() == 1, "{what}: {message}");
            assert!(message.contains("Input/output error") && message.contains("/w"), "{what}: {message}");
            assert_eq!(after, before, "{what}");
            failures += 1;
            printed(&dir, &job);
            assert_eq!(contents(&dir), finished, "{what}");
        }
        assert!(failures > 20, "{to}: {failures}");
    }
}

#[test]
fn a_signal_at_any_moment_leaves_the_old_output_or_the_whole_new_one() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(2));
    let sorted = printed(&dir, "mkdir t; millrace gen tera 3M -o in; millrace sort in");
    let spilling = "-T t --always-spill --split-size 64K --max-fan-in 4 --parallel 2";
    let jobs = [
        (format!("sort in -o out {spilling}"), "out"),
        (format!("sort in -o folder --parts 1 {spilling}"), "folder/part-r-00000"),
    ];
    let started = Instant::now();
    printed(&dir, &format!("millrace {}", jobs[0].0));
    let (lasts, mut cut_short) = (started.elapsed(), 0);
    for round in 0..100 {
        let (signal, (job, result)) = ([Signal::INT, Signal::TERM, Signal::KILL][round % 3], &jobs[round % 2]);
        printed(&dir, "echo old > out; rm -rf folder");
        let mut child = command(&dir, job.split(' ')).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(lasts.mul_f64(1.2 * rng.f64() * rng.f64()));
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        let untouched = dir.read("out") == "old\n" && !dir.join("folder").exists();
        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{job}: {status}");
        assert!(if untouched { !status.success() } else { dir.read(result) == sorted }, "{job}: {status}");
        cut_short += usize::from(untouched);
        // Linux cannot link a file over another, so the whole result has a hidden name just before its rename.
        for name in dir.list("").iter().filter(|name| signal == Signal::KILL && name.starts_with(".millrace-")) {
            assert!(untouched && dir.read(name) == sorted, "{job}: {name}");
            std::fs::remove_file(dir.join(name)).unwrap();
        }
        let (allowed, left) = (["in", "t", "out", "folder", ".folder.millrace-staging"], dir.list(""));
        assert!(dir.list("t").is_empty() && left.iter().all(|name| allowed.contains(&&**name)), "{job}: {left:?}");
    }
    printed(&dir, &format!("rm -rf folder; millrace {}", jobs[1].0));
    assert!(cut_short > 0 && dir.list("") == ["folder", "in", "out", "t"]);
}

#[test]
fn an_interrupt_ends_a_job_that_waits_for_input() {
    let dir = Dir::new();
    let mut child = command(&dir, ["sort", "-o", "out"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    std::thread::sleep(Duration::from_millis(100));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(child.wait().unwrap().signal() == Some(Signal::INT.as_raw()) && dir.list("").is_empty());
}

#[test]
fn inputs_are_read_as_long_as_they_were_at_the_start() {
    // The job has listed `later` by the time that it opens the FIFO.
    let script = |change: &str| {
        format!("rm -f f; mkfifo f; seq 3 > later; millrace sort f later & {{ {change}; echo 0; }} > f; wait $!")
    };
    let dir = Dir::new();
    assert_eq!(printed(&dir, &script("seq 9 >> later")), "0\n1\n2\n3\n");
    for change in [": > later", "seq 9 > new; mv new later"] {
        assert!(complaint(&dir, &script(change)).contains("cannot read later: it shrank, or was replaced"));
    }
}

#[test]
fn a_limit_on_address_space_lowers_the_default_budget() {
    let dir = Dir::new();
    let expected = printed(&dir, "millrace gen tera 150M -o in; millrace sort in | cksum");
    assert_eq!(printed(&dir, "ulimit -v 250000; millrace sort in --parallel 2 | cksum"), expected);
    assert!(complaint(&dir, "ulimit -v 100000; millrace sort in --parallel 2 -S 4G").contains("--memory"));
}

#[test]
fn jobs_share_a_temp_folder_and_nobody_else_reads_their_spills() {
    let dir = Dir::new();
    let script = r"mkdir t u; mkfifo f; millrace gen tera 5M -o in
        spilling='-T t -T u --always-spill --split-size 64K --parallel 1'
        millrace sort f $spilling -o one & exec 3> f; cat in >&3
        millrace sort in $spilling -o two
        for spill in /proc/$!/fd/*; do stat -L -c '%a' $spill | sed -e 's|^|'$(dirname $(readlink $spill) | head -1)' |'; done > open
        exec 3>&-; wait $!; cmp one two; grep -E '/[tu] ' open | sed 's|.*/||' | sort -u";
    assert_eq!(printed(&dir, script), "t 600\nu 600\n");
}

/// Runs `script` with a file system of `size` at `small`, in a mount namespace of its own.
fn with_small_disk(dir: &Dir, size: &str, script: &str) -> std::process::Output {
    dir.write("script", format!("mkdir -p small; mount -t tmpfs -o size={size} none small || exit 9\n{script}"));
    shell(dir, "unshare --mount bash script")
}

#[test]
#[ignore = "needs the right to mount"]
fn a_disk_that_really_fills_or_is_read_only() {
    let dir = Dir::new();
    printed(&dir, "millrace gen tera 40M -o in");
    let spilling = "millrace sort in --always-spill --split-size 256K";
    for (script, said) in [
        (format!("{spilling} -T small -o small/out"), &["at this rate the spills need", "in small: No space left"][..]),
        ("millrace sort in -o small/out".into(), &["cannot write small/out: No space left"]),
        (format!("mount -o remount,ro small; {spilling} -T small"), &["in small: Read-only file system; choose"]),
    ] {
        let ended = with_small_disk(&dir, "2M", &format!("echo old > small/out; {script}; echo $?; cat small/*"));
        let message = text(&ended.stderr);
        assert_eq!((&*text(&ended.stdout), message.lines().count()), ("2\nold\n", said.len()), "{message}");
        assert!(said.iter().all(|part| message.contains(part)), "{message}");
    }
    // A full folder is passed over.
    assert!(with_small_disk(&dir, "2M", &format!("{spilling} -T small -T . -o out")).status.success());
}

#[test]
#[ignore = "needs the right to mount"]
fn many_passes_need_little_more_than_one_compressed_copy() {
    let dir = Dir::new();
    printed(&dir, "millrace gen tera 40M -o in");
    for place in ["-T small", "--checkpoint small"] {
        let job =
            format!("millrace sort in --always-spill --split-size 512K --max-fan-in 5 {place} --stats stats -o out");
        let ended = with_small_disk(&dir, "24M", &job);
        assert!(ended.status.success() && ended.stderr.is_empty(), "{}", text(&ended.stderr));
        let stats: serde_json::Value = serde_json::from_str(&dir.read("stats")).unwrap();
        assert!(stats["spilled_bytes"].as_u64().unwrap() > 36 << 20);
    }
}

#[test]
#[ignore = "needs the right to make a cgroup"]
fn the_default_budget_fits_a_cgroup_of_64_mib() {
    let dir = Dir::new();
    let expected = printed(&dir, "millrace gen tera 400M -o in; millrace sort in | cksum");
    let script = r#"
        group=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/millrace-$$ limit=memory.limit_in_bytes
        [ -d /sys/fs/cgroup/memory ] || group=/sys/fs/cgroup/millrace-$$ limit=memory.max
        mkdir $group; trap "rmdir $group" EXIT; echo 64M > $group/$limit
        (echo $BASHPID > $group/cgroup.procs; millrace sort in --plan | grep memory; exec millrace sort in -T . -o out)
        cksum < out"#;
    assert_eq!(printed(&dir, script), format!("memory      32.0 MiB\n{expected}"));
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let dir = Dir::new();
    dir.write("wide.csv", format!("a,b\n{}\n", "1,".repeat(60_000)));
    dir.write("deep.jsonl", format!("{{\"a\":1}}\n{{\"a\":{}\n", "[".repeat(1 << 20)));
    dir.write("long.csv", format!("a\n{}\n1e999999999\n", "9".repeat(4001)));
    let figures: String = (0..251).map(|_| " --sum a").collect();
    for (job, said) in [
        ("sort --by a wide.csv", "50000 fields"),
        ("sort --by a deep.jsonl", "recursion limit"),
        ("agg --sum a long.csv", "4000 digits"),
        (&format!("agg{figures} long.csv"), "250"),
        ("sort long.csv --parts 100001 -o out", "100000"),
    ] {
        let message = complaint(&dir, &format!("ulimit -v 300000 -t 10; millrace {job} --parallel 1"));
        assert!(message.contains(said), "{message}");
    }
}
