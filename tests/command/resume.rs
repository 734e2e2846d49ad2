//! `--checkpoint`: a job that was cut short goes on, and gives the same bytes.

use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;

use crate::common::Dir;
use crate::run::{command, complaint, printed, shell, text};

const KEPT: &str = "--checkpoint kept --always-spill --split-size 8K --max-fan-in 3";

fn stat(dir: &Dir, name: &str) -> u64 {
    serde_json::from_str::<serde_json::Value>(&dir.read("stats")).unwrap()[name].as_u64().unwrap()
}

/// Runs `job` until the disk seems to be full after `kib` of runs.
#[track_caller]
fn cut_short(dir: &Dir, job: &str, kib: usize) {
    let message = complaint(dir, &format!("ulimit -f {kib}; millrace {job} {KEPT} --parallel 1 -q > /dev/null"));
    assert!(message.contains("spill file in kept") && message.contains("--checkpoint"), "{message}");
}

fn tables() -> Dir {
    let dir = Dir::new();
    printed(
        &dir,
        r"millrace gen events 300K -o events.txt; gzip -k events.txt
        { echo user,amount,at,page; echo bad,x,1,p; tr '\t' , < events.txt; } > events.csv",
    );
    dir
}

#[test]
fn each_command_goes_on_after_each_of_several_failures() {
    let dir = tables();
    #[cfg(feature = "parquet")]
    printed(&dir, "millrace select --skip-bad --where 'amount > 0' events.csv --to parquet --parts 30 -o parts");
    for job in [
        "sort events.txt",
        "sort -s -k4,4 events.txt.gz events.txt",
        "sort --by page,amount:num --skip-bad events.csv",
        "count --words --top 50 events.txt",
        "agg --by user --sum amount --first page --median at --skip-bad events.csv",
        "dedup --by amount events.csv",
        "join --by 1 events.txt events.txt.gz",
        "shuf --seed 3 events.csv",
        "select --skip-bad --where 'amount > 0' events.csv then count --by user then sort --by count:desc",
        #[cfg(feature = "parquet")]
        "sort --by page,amount parts",
        #[cfg(feature = "parquet")]
        "agg --by user --sum amount --first page --median at parts --to parquet",
        #[cfg(feature = "parquet")]
        "sort --by page,user events.csv --to parquet",
    ] {
        let expected = shell(&dir, &format!("millrace {job} --stats stats"));
        let records = stat(&dir, "input_records");
        [30, 40].into_iter().for_each(|kib| cut_short(&dir, job, kib));
        let resumed = shell(&dir, &format!("millrace {job} {KEPT} --parallel 3 -q --stats stats"));
        assert!(expected.status.success() && resumed == expected, "{job}: {}", text(&resumed.stderr));
        assert!((1..stat(&dir, "input_bytes")).contains(&stat(&dir, "resumed_bytes")), "{job}");
        assert_eq!((stat(&dir, "input_records"), dir.list("kept").len()), (records, 0), "{job}");
    }
}

#[test]
fn parts_are_cut_at_the_same_keys() {
    let dir = tables();
    printed(&dir, "millrace sort events.txt --parts 5 -o expected");
    cut_short(&dir, "sort events.txt --parts 5 -o elsewhere -T./", 100);
    printed(&dir, &format!("millrace sort events.txt --parts 5 -o out {KEPT} --stats stats; diff -r expected out"));
    assert!(stat(&dir, "resumed_bytes") > 0);
}

#[test]
fn what_only_the_skipped_rows_showed_is_remembered() {
    let dir = Dir::new();
    let rows = |row: &str| (0..9000).map(|number| row.replace('#', &number.to_string())).collect::<String>();
    dir.write("a.jsonl", format!("{{\"rare\":1,\"k\":0}}\n{}", rows("{\"k\":#}\n")));
    cut_short(&dir, "sort --by rare,k a.jsonl", 20);
    printed(&dir, &format!("millrace sort --by rare,k a.jsonl {KEPT}"));

    dir.write("b.csv", format!("k;v\na;$1\n{}z;2 €\n", rows("key#;1\n")));
    cut_short(&dir, "agg --by k --sum v b.csv", 20);
    assert!(complaint(&dir, &format!("millrace agg --by k --sum v b.csv {KEPT} -q")).contains("currencies"));
}

#[test]
fn another_spelling_of_a_command_goes_on_but_another_order_of_figures_does_not() {
    let dir = tables();
    let first = "agg -S 32M -t , --by user --sum at --mean amount --skip-bad events.csv";
    for (again, goes_on) in [
        ("agg --skip-b events.csv --sum=at --field-separator=, --mean amount --memory 32768 --by=user", true),
        ("agg -S 32M -t , --by user --mean amount --sum at --skip-bad events.csv", false),
    ] {
        cut_short(&dir, first, 60);
        let result = printed(&dir, &format!("millrace {again} {KEPT} --stats stats"));
        assert!(result == printed(&dir, &format!("millrace {again}")), "{again}");
        assert_eq!(stat(&dir, "resumed_bytes") > 0, goes_on, "{again}");
    }
}

/// In 0.1.0 a checkpoint was named by the words of its command as they were typed.
#[test]
fn a_sort_goes_on_from_a_checkpoint_that_has_the_name_of_the_first_release() {
    let dir = tables();
    let (path, to) = (dir.join("events.txt"), Some("/dev/full".into()));
    let name = format!("sort\n{}\n-S32M\n", path.display());
    let config = millrace::Config::new().memory(32 << 20).map_input(true).checkpoint(dir.join("kept"), name);
    let sort = millrace::ops::LineSort { paths: vec![path.clone()], ..Default::default() };
    assert!(sort.run(&millrace::ops::Destination { path: to, ..Default::default() }, &config).is_err());
    printed(&dir, &format!("millrace sort {} -S32M --checkpoint kept --stats stats -o out", path.display()));
    assert!(stat(&dir, "resumed_bytes") > 0 && dir.read("out") == printed(&dir, "LC_ALL=C sort events.txt"));
}

#[test]
fn nothing_stale_is_used() {
    let dir = tables();
    let same_size_and_time = "cp -p events.txt old; tr u v < old > events.txt; touch -r old events.txt";
    for (before, change, after) in [
        ("sort events.txt", same_size_and_time, "sort events.txt"),
        ("sort events.txt", "echo more >> events.txt", "sort events.txt"),
        ("sort events.txt", "true", "sort -r events.txt"),
        ("sort events.txt", "true", "sort events.txt -S 33M"),
        ("sort -R --random-source old events.txt", "echo seed > old", "sort -R --random-source old events.txt"),
    ] {
        cut_short(&dir, before, 60);
        printed(&dir, change);
        let again = shell(&dir, &format!("millrace {after} {KEPT}"));
        assert!(text(&again.stderr).ends_with("starting over\n"), "{change}; {after}");
        assert!(text(&again.stdout) == printed(&dir, &format!("millrace {after}")), "{change}; {after}");
    }
    let message = complaint(&dir, "millrace sort --checkpoint kept < events.txt");
    assert!(message.contains("whether standard input has changed"), "{message}");
}

#[test]
fn a_streaming_job_maps_each_split_once_unless_its_script_changes() {
    let dir = Dir::new();
    let script = |side: &str| {
        let here = dir.path().display();
        format!(
            "#!/bin/sh\n[ -e {here}/stop -a $mapreduce_map_input_start -gt 150 ] && exit 1\n{side}\necho >> {here}/ran\ncat\n"
        )
    };
    let job = format!(
        "rm -rf out ran; millrace stream -input in -output out -files m.sh -mapper m.sh -D mapreduce.map.maxattempts=1 \
         {KEPT_SMALL}"
    );
    const KEPT_SMALL: &str = "--checkpoint kept --always-spill --split-size 50 --parallel 1";
    let expected = printed(&dir, "seq 100 | tee in | LC_ALL=C sort | sed 's/$/\t/'");
    let beside = "touch ${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition";
    for (first, second, tasks, files) in [("", "", 2, 2), ("", "true", 6, 2), (beside, beside, 6, 8)] {
        dir.write("m.sh", script(first));
        assert_eq!(shell(&dir, &format!("touch stop; {job}")).status.code(), Some(1));
        if first != second {
            dir.write("m.sh", script(second));
        }
        let log = printed(&dir, &format!("rm stop; {job} 2>&1"));
        assert!(log.contains("Map input records=100\n") && log.contains("map 100% reduce 100%"), "{log}");
        assert_eq!(log.contains("going on from the checkpoint"), tasks < 6);
        assert_eq!((dir.read("ran").len(), dir.list("out").len()), (tasks, files), "{second}");
        assert_eq!(dir.read("out/part-00000"), expected);
    }
}

#[test]
fn a_script_is_found_wherever_a_command_hides_it() {
    for how in [
        "-mapper 'sh -c \"mine | cat\"'",
        "-mapper \"sh -c 'cd $PWD/other && ./theirs'\"",
        "-mapper 'sh -c $SCRIPT' -cmdenv SCRIPT=$PWD/other/theirs",
    ] {
        let dir = Dir::new();
        let job = |word: &str| {
            let script = format!("mkdir -p bin other; echo 'echo {word}' | tee bin/mine > other/theirs; chmod +x */*");
            let reducer = format!("-reducer 'grep new' {how} -D mapreduce.reduce.maxattempts=1");
            format!("{script}; PATH=$PWD/bin:$PATH millrace stream -input in -output out {reducer} --checkpoint .kept")
        };
        dir.write("in", "line\n");
        assert!(!shell(&dir, &job("old")).status.success() && !dir.list(".kept").is_empty());
        printed(&dir, &job("new"));
        assert_eq!(dir.read("out/part-00000"), "new\t\n", "{how}");
    }
}

/// The runs hold keys and states as the commands encode them. If this fails, a checkpoint of an earlier release
/// would be misread: for a table command, raise the number of the encoding that it signs with; for any other, give the
/// format a new version, and migrate the old one.
#[test]
fn the_commands_encode_as_their_checkpoints_expect() {
    let dir = Dir::new();
    dir.write("t.csv", "k,n,t,v\nb,-1.50,2026-03-14,1.2\na,1e30,2025-01-01T10:00:00Z,1.10\nb,7,,2~rc\n");
    let sums = [
        "sort -t, -k2,2n -k2,2g -k2h -k3M -k4,4Vr t.csv",
        "sort --by k:fold,n:num:desc,t:time,v:version t.csv",
        "count --words t.csv",
        "agg --by k --count --sum n --min n t.csv",
        "agg --by t:day --stddev n --last v --median n --count-distinct k t.csv",
        "dedup --by k --keep max:n t.csv",
        "join --by k t.csv t.csv",
        "shuf --seed 1 t.csv",
    ]
    .map(|job| printed(&dir, &format!("! millrace {job} --checkpoint kept &> /dev/full; cat kept/*.runs.* | cksum")));
    assert_eq!(
        sums.concat().replace('\n', ", "),
        "3921438734 218, 2414633836 180, 1493193968 126, 1650340523 74, 3556345626 141, 1202032810 93, 3101125795 117, 3155165773 111, "
    );
}

/// In 0.1.0 a table command signed no more than any job on a table does, and encoded its pairs otherwise.
#[test]
fn a_table_command_starts_over_from_a_checkpoint_of_the_first_release() {
    use millrace::{Config, Emitter, Files, Format, Identity, Job, Notice, Output, Row, Table, Text, ops};
    let (dir, notices) = (Dir::new(), std::sync::Arc::new(std::sync::Mutex::new(Vec::new())));
    let (path, heard) = (dir.write("t.csv", "k\na\nb\na\n"), notices.clone());
    let config = Config::new().checkpoint(dir.join("kept"), "count");
    let table = Files::new([&path], Table::new(Format::Csv).select(["k"]));
    let old = Job::map(table, |_: u64, row: &Row, out: &mut Emitter<[u8], u64>| out.emit(&*row.get(0), 1));
    assert!(
        old.reduce(Identity).write(&config, Output::file("/dev/full", Text)).is_err() && !dir.list("kept").is_empty()
    );

    let config = config.on_notice(move |notice| heard.lock().unwrap().push(matches!(notice, Notice::StaleCheckpoint)));
    let job = ops::Aggregate::count(ops::Tables { paths: vec![path], ..Default::default() }, Some("k".into()));
    job.run(&ops::Destination { path: Some(dir.join("out")), ..Default::default() }, &config).unwrap();
    assert!(notices.lock().unwrap().contains(&true));
    assert_eq!(dir.read("out"), "k,count\na,2\nb,1\n");
}

#[test]
fn killed_again_and_again_it_gets_there() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(1));
    let expected = printed(&dir, "millrace gen events 20M -o in; millrace sort -s -k4,4 in | cksum");
    let job = "sort -s -k4,4 in -o out -S32M --split-size=64K --max-fan-in=8 --checkpoint=kept --stats=stats -q";
    for kills in 0.. {
        let mut child = command(&dir, job.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(rng.u64(..40 + 10 * kills)));
        child.kill().unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!(text(&ended.stderr), "");
        if dir.join("out").exists() {
            break;
        }
    }
    assert_eq!(printed(&dir, "cksum < out"), expected);
}

#[test]
fn the_folder_serves_one_job_and_loses_nothing_of_anyone_elses() {
    let dir = tables();
    dir.write("kept/manifest", "mine");
    let held = std::fs::File::open(dir.join("kept")).unwrap();
    held.lock().unwrap();
    assert!(complaint(&dir, &format!("millrace sort events.txt {KEPT}")).contains("another job is using it"));
    held.unlock().unwrap();
    cut_short(&dir, "sort events.txt", 60);
    assert_eq!(printed(&dir, "find kept -name '_millrace*' -perm -004 -o -name '_millrace*' -perm -040"), "");
    printed(&dir, &format!("millrace sort events.txt {KEPT}"));
    assert_eq!(dir.list("kept"), ["manifest"]);
}
