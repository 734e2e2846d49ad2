//! Each job runs on this machine and on YARN, with several tasks, and the two results are compared.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use crate::common::{Dir, pick};
use crate::run::{complaint, printed, shell, text};

/// A local folder, and one on HDFS that scripts know as `$H`. Jobs keep their own folders in `$H/staging`. They are
/// submitted by a user with no special rights, who is not the one that the containers run as.
pub struct Site {
    pub dir: Dir,
    prelude: String,
}

impl Site {
    pub fn new() -> Self {
        let (dir, hdfs) = (Dir::new(), std::env::var("TEST_HDFS").expect("tests/cluster/run starts the cluster"));
        let name = dir.path().file_name().unwrap().to_str().unwrap().trim_start_matches('.');
        let options = "--cluster yarn --cluster-set millrace.staging=$H/staging";
        let prelude = format!("export HADOOP_USER_NAME=analyst; H={hdfs}/yarn/{name}; Y=\"{options}\"; ");
        Self { dir, prelude }
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        printed(&self.dir, &format!("{}{script}", self.prelude))
    }

    #[track_caller]
    pub fn refuses(&self, script: &str, parts: &[&str]) {
        let message = complaint(&self.dir, &format!("{}{script}", self.prelude));
        assert!(parts.iter().all(|part| message.contains(part)), "{script}: {message}");
    }

    /// Runs `command` here with `$O` as `here`, and on the cluster as `there`, in tasks of `size` bytes. Both have to
    /// print and count the same. Gives how many mappers and reducers ran.
    #[track_caller]
    pub fn both(&self, command: &str, size: usize, more: &str) -> (u64, u64) {
        self.run(&format!(
            "O=here; {command} --stats here.json > here.out 2> here.err || {{ cat here.err >&2; false; }}"
        ));
        self.run(&format!("O=there; {command} --stats there.json $Y --split-size {size} {more} > there.out"));
        let [here, mut there] =
            ["here.json", "there.json"].map(|name| serde_json::from_str::<Value>(&self.dir.read(name)).unwrap());
        for figure in ["input_records", "groups", "output_records", "output_bytes"] {
            assert_eq!(here[figure], there[figure], "{figure}");
        }
        for (group, counters) in here["counters"].as_object().unwrap() {
            assert_eq!(*counters, there["counters"][group], "{group}");
        }
        let launched = there["counters"]["Job Counters"].take();
        ["map", "reduce"].map(|kind| launched[format!("Launched {kind} tasks")].as_u64().unwrap_or(0)).into()
    }

    #[track_caller]
    pub fn same(&self, here: &str, there: &str) {
        self.run(&format!("test -s {here}; diff -ra {here} {there} | head -n 20 >&2"));
    }
}

/// Lines with what Hadoop would read another way: CRLF, a lone CR, tabs, NUL, invalid UTF-8, a byte order mark.
fn prose(seed: u64, lines: usize) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let mut bytes = b"\xef\xbb\xbf".to_vec();
    for _ in 0..lines {
        for _ in 0..rng.usize(..8) {
            bytes.extend(pick(&mut rng, &[&b"mill"[..], b"race", b"\xff\xfe", b"a\0b", b"w", b"\xc3\xa9"]));
            let limit = 1 << rng.u32(..10);
            bytes.extend(rng.u32(..limit).to_string().bytes());
            bytes.push(pick(&mut rng, b"   \t\r"));
        }
        bytes.extend(pick(&mut rng, &[&b"\n"[..], b"\r\n", b"end\n"]));
    }
    [&bytes[..], b"no line end"].concat()
}

/// A table with a comment, a header, quoted line ends, and a few amounts that are no numbers.
pub fn sales(seed: u64, rows: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let row = |id| {
        let note = pick(&mut rng, &["plain", "\"two\r\nlines\"", "\"x\n7;NO;1;y\n\"", "\"say \"\"hi\"\"\"", ""]);
        let amount =
            if rng.u8(..100) == 0 { "unpaid".into() } else { format!("{}.{:02}", rng.u8(..40), rng.u8(..100)) };
        format!("{seed}-{id};c{};{amount};{note}\r\n", rng.u8(..60))
    };
    format!("#export {seed}\r\nid;country;amount;note\r\n{}", (0..rows).map(row).collect::<String>())
}

#[test]
#[ignore = "needs YARN"]
fn count_words_from_hdfs_and_a_compressed_local_file() {
    let site = Site::new();
    site.dir.write("a.txt", prose(1, 40_000));
    site.dir.write("it's $b.txt", prose(2, 5000));
    site.run("gzip it*; hadoop fs -mkdir -p $H; hadoop fs -D dfs.blocksize=262144 -put a.txt $H");
    let (maps, reduces) =
        site.both("millrace count --words $H/a.txt it*", 250_000, "--cluster-set mapreduce.job.reduces=2");
    assert!(maps >= 3 && reduces == 2, "{maps} {reduces}");
    site.same("here.out", "there.out");
    assert_eq!(site.run("hadoop fs -ls $H/staging"), "");
}

#[test]
#[ignore = "needs YARN"]
fn agg_of_a_folder_of_csv_with_positions_quantiles_and_skipped_rows() {
    let site = Site::new();
    site.dir.write("in/0.csv", "");
    site.dir.write("in/1.csv", sales(1, 20_000));
    site.dir.write("in/2.csv", sales(2, 3000));
    let figures = "--count --sum amount --min amount --median amount --count-distinct note --first id --last note";
    let (maps, reduces) =
        site.both(&format!("millrace agg in --comment '#' --skip-bad --by country {figures}"), 250_000, "");
    assert!(maps >= 3 && reduces >= 2, "{maps} {reduces}");
    site.same("here.out", "there.out");
    assert!(site.dir.read("here.err").contains("skipped"));
}

#[test]
#[ignore = "needs YARN"]
fn text_in_hive_folders_with_a_footer() {
    let site = Site::new();
    for day in 1..=2 {
        let rows: String = (0..20_000).map(|row| format!("k{},{row}\n", row % 7)).collect();
        site.dir.write(&format!("in/day={day}/a.csv"), format!("k,n\n{rows}Total,1\n"));
    }
    let (maps, _) = site.both("millrace agg in --skip-footer 1 --by day,k --count --sum n", 60_000, "");
    assert!(maps >= 4, "{maps}");
    site.same("here.out", "there.out");
    assert_eq!(site.dir.read("here.out").lines().count(), 15);
}

#[test]
#[ignore = "needs YARN"]
fn count_top_of_json_with_a_column_that_only_one_task_sees() {
    let site = Site::new();
    let rows =
        (0..9000).map(|n| if n < 8000 { "{\"n\":1}\n".into() } else { format!("{{\"user\":\"u{}\"}}\n", n * n % 31) });
    site.dir.write("in.jsonl", rows.collect::<String>());
    let (maps, reduces) = site.both("millrace count in.jsonl --by user --top 7", 30_000, "");
    assert!(maps >= 3 && reduces >= 2, "{maps} {reduces}");
    site.same("here.out", "there.out");
}

#[test]
#[ignore = "needs YARN"]
fn join_dedup_shuf_and_select_of_csv() {
    let site = Site::new();
    site.dir.write("sales.csv", sales(1, 12_000));
    site.dir.write("names.csv", "#names\ncountry,name\nc1,one\nc1,uno\nc7,seven\nc99,none\n");
    for command in [
        "join sales.csv names.csv --by country --kind full",
        "dedup sales.csv --by country,note --keep last",
        "shuf sales.csv --seed 1",
        "select sales.csv --sample 50% --seed 1 --columns note,id",
    ] {
        site.run(&format!("millrace {command} --comment '#' > here.out"));
        site.run(&format!("millrace {command} --comment '#' $Y --split-size 200000 > there.out"));
        site.same("here.out", "there.out");
    }
}

#[test]
#[ignore = "needs YARN"]
fn both_shuffles_of_a_dedup_of_parquet_stay_on_the_cluster() {
    let site = Site::new();
    site.dir.write("1.csv", sales(1, 6000));
    site.dir.write("2.csv", sales(2, 3000));
    let dedup = "millrace dedup in --by note,amount --keep last";
    site.run(&format!(
        "mkdir -p in/year=1 in/year=2; millrace select 1.csv --comment '#' -o in/year=1/a.parquet
        millrace select 2.csv --comment '#' --let more=1 -o in/year=2/a.parquet
        {dedup} -o here.parquet; {dedup} --parts 2 -o $H/out.parquet $Y --split-size 50000 --stats stats 2> log
        millrace select $H/out.parquet -o there.parquet; cmp <(millrace select here.parquet) <(millrace select there.parquet)"
    ));
    assert_eq!(site.dir.read("log").matches("running job_").count(), 2);
    let stats: Value = serde_json::from_str(&site.dir.read("stats")).unwrap();
    assert_eq!(stats["input_records"], 9000);
    let rows = site.run("for part in 0 1; do millrace select $H/out.parquet/part-r-0000$part.parquet | wc -l; done");
    let rows: Vec<usize> = rows.lines().map(|count| count.parse().unwrap()).collect();
    assert!(rows[0].abs_diff(rows[1]) < rows[0] / 4, "{rows:?}");
    site.run("millrace sort in $Y | cmp - <(millrace sort in)");
    assert_eq!(site.run("hadoop fs -ls $H/staging"), "");
}

#[test]
#[ignore = "needs YARN"]
fn diff_of_parquet_and_csv_into_parquet() {
    let site = Site::new();
    site.dir.write("old.csv", sales(1, 5000));
    site.dir.write("new.csv", sales(1, 5010).replace(";c7;", ";c77;"));
    site.run("millrace select old.csv --comment '#' -o old.parquet; sed -i 1d new.csv");
    let diff = "millrace diff --by id old.parquet new.csv";
    let script =
        format!("{diff} -o here.parquet || echo $?; {diff} -o there.parquet $Y --split-size 150000 || echo $?");
    assert_eq!(site.run(&script), "1\n1\n");
    site.same("here.parquet", "there.parquet");
}

#[test]
#[ignore = "needs YARN"]
fn stable_sort_of_csv_into_parts_on_hdfs() {
    let site = Site::new();
    site.dir.write("1.csv", sales(1, 20_000));
    site.dir.write("2.csv", sales(2, 3000));
    site.run("hadoop fs -mkdir -p $H");
    let sort = "millrace sort 1.csv 2.csv --comment '#' --by country:desc";
    site.run(&format!(
        "{sort} -o whole.csv; {sort} --parts 3 -o $H/parts $Y --split-size 250000; hadoop fs -get $H/parts"
    ));
    assert_eq!(site.dir.list("parts"), ["_SUCCESS", "part-r-00000.csv", "part-r-00001.csv", "part-r-00002.csv"]);
    let top = "#export 1\r\n#export 2\r\nid;country;amount;note\r\n";
    let parts = [0, 1, 2].map(|part| site.dir.read(&format!("parts/part-r-0000{part}.csv")));
    let rows = parts.each_ref().map(|part| part.strip_prefix(top).unwrap());
    assert!(rows.iter().all(|rows| rows.len() > 100_000));
    assert!(format!("{top}{}", rows.concat()) == site.dir.read("whole.csv"));
    site.refuses(&format!("{sort} --parts 3 -o $H/parts $Y"), &["exists"]);
}

#[test]
#[ignore = "needs YARN"]
fn parts_get_the_group_and_acl_of_their_place_and_containers_hold_the_heap() {
    let site = Site::new();
    let team = "\"$H/the team\"";
    site.run(&format!(
        "seq 9 > in; hadoop fs -mkdir -p {team}; HADOOP_USER_NAME=hdfs hadoop fs -chgrp team {team}
        hadoop fs -setfacl -m default:user:guest:r-x {team}
        millrace sort in --parts 1 -o {team}/out $Y -S 128M --stats stats"
    ));
    let rights = site.run(&format!("hadoop fs -getfacl -R {team}"));
    // The parent, the output, `_SUCCESS` and the part.
    assert_eq!(["# file", "# group: team", "\nuser:guest:r-x"].map(|line| rights.matches(line).count()), [4, 4, 3]);

    let stats: Value = serde_json::from_str(&site.dir.read("stats")).unwrap();
    let [held, time] = ["Total megabyte-milliseconds taken by all map tasks", "Total time spent by all map tasks (ms)"]
        .map(|name| stats["counters"]["Job Counters"][name].as_u64().unwrap());
    assert_eq!(held / time, 128 + 256 + 256, "the site's heap is 256 MiB");
}

#[test]
#[ignore = "needs YARN"]
fn sort_of_csv_with_lone_crs_into_a_file_for_each_key() {
    let site = Site::new();
    site.dir.write("in.csv", sales(3, 9000).replace("\r\n", "\r").replace('\n', "\r"));
    let (maps, reduces) =
        site.both("millrace sort in.csv --comment '#' --by note --partition-by country -o $O", 100_000, "");
    assert!(maps >= 3 && reduces >= 2, "{maps} {reduces}");
    site.same("here", "there");
}

#[test]
#[ignore = "needs YARN"]
fn a_random_sort_has_one_seed_for_all_tasks() {
    let site = Site::new();
    site.dir.write("in", (0..30_000).map(|n| format!("{}\n", n % 1000)).collect::<String>());
    assert_eq!(site.run("millrace sort -R in $Y --split-size 40000 | uniq | wc -l").trim(), "1000");
}

#[test]
#[ignore = "needs YARN"]
fn sort_of_lines_keeps_every_byte_and_spills() {
    let site = Site::new();
    site.dir.write("in", prose(3, 1_200_000));
    let (maps, reduces) = site.both("millrace sort in -s -k2,2 -S 32M --parts 2 -o $O", 12_000_000, "");
    assert!(maps >= 3 && reduces == 2, "{maps} {reduces}");
    site.run("LC_ALL=C sort -s -k2,2 in | cmp - <(cat there/part-r-0000[01]); test -s there/part-r-00000; test -s there/part-r-00001");
    assert!(serde_json::from_str::<Value>(&site.dir.read("there.json")).unwrap()["spilled_runs"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs YARN"]
fn a_program_with_binary_keys_a_secondary_sort_and_retried_tasks() {
    let (site, mut rng) = (Site::new(), Rng::with_seed(4));
    site.dir.write("in", (0..200_000).map(|_| pick(&mut rng, b"\0\x01\t\n\r\x80\xff\xfe\xfe")).collect::<Vec<_>>());
    let (maps, reduces) = site.both("cluster-jobs binary in $O", 70_000, "");
    assert!(maps >= 4 && reduces == 4, "{maps} {reduces}");
    site.same("here", "there");
}

#[test]
#[ignore = "needs YARN"]
fn a_program_with_no_reduce_gets_its_properties_and_side_files() {
    let site = Site::new();
    site.dir.write("in/a", prose(5, 9000));
    site.dir.write("in/b", b"\xff\xfem\0i\0l\0l\x001\0\n\0");
    site.dir.write("the word", "mill1");
    site.dir.write("job.xml", "<configuration><property name='mark' value='a \"b\"'/></configuration>");
    let (maps, reduces) = site.both("cluster-jobs grep -conf job.xml -files 'the word#word' in $O", 90_000, "");
    assert!(maps >= 3 && reduces == 0, "{maps} {reduces}");
    site.same("here", "there");
}

#[test]
#[ignore = "needs YARN"]
fn a_program_with_two_inputs_and_two_shuffles() {
    let site = Site::new();
    site.dir.write("a", prose(6, 6000));
    site.dir.write("b", prose(7, 6000));
    let (maps, reduces) = site.both("cluster-jobs spectrum a b", 110_000, "");
    assert!(maps >= 3 && reduces == 2, "the second shuffle is too small for the cluster: {maps} {reduces}");
    site.same("here.out", "there.out");
}

#[test]
#[ignore = "needs YARN"]
fn agg_of_nothing_has_its_one_row() {
    let site = Site::new();
    site.dir.write("in.csv", "id,amount\n");
    assert_eq!(site.both("millrace agg in.csv --count --sum amount", 100, ""), (1, 1));
    site.same("here.out", "there.out");
}

#[test]
#[ignore = "needs YARN"]
fn stream_writes_the_same_parts_and_relays_the_log() {
    let site = Site::new();
    site.dir.write("in/a", prose(8, 3000));
    site.dir.write("in/b", prose(9, 3000));
    site.dir.write("map.awk", r#"{ for (i = 1; i <= NF; i++) if ($i ~ /^[a-z0-9]+$/) print $i "\t1" }"#);
    site.dir.write("count.sh", "echo reporter:counter:mine,reducers,1 >&2; uniq -c");
    let job = "millrace stream -mapper 'awk -f map.awk' -reducer 'sh count.sh' -numReduceTasks 2 -files map.awk -files count.sh";
    site.run(&format!("{job} -input in -output here; hadoop fs -mkdir -p $H; hadoop fs -put in $H"));
    let log = site.run(&format!("{job} -input $H/in -output $H/there -jt $TEST_YARN 2>&1; hadoop fs -get $H/there"));
    for part in ["Running job: job_", "map 100% reduce 100%", "reducers=2", "Launched map tasks=2"] {
        assert!(log.contains(part), "{log}");
    }
    site.same("here", "there");

    let output = shell(&site.dir, &format!("{}{job} -input $H/in -output $H/there --cluster yarn", site.prelude));
    let message = text(&output.stderr);
    assert!(output.status.code() == Some(5) && message.lines().count() == 1 && message.contains("exists"), "{message}");
}

#[test]
#[ignore = "needs YARN"]
fn stream_relays_a_failure() {
    let site = Site::new();
    site.dir.write("in", "a\n");
    let job = "chmod 755 .; millrace stream -input file://$PWD/in -output $H/out -mapper false -D mapreduce.job.maps=1";
    let log = site.run(&format!("{job} --cluster yarn --cluster-set mapreduce.map.maxattempts=1 2>&1 || echo exit $?"));
    assert!(log.contains("did not succeed: FAILED") && log.ends_with("exit 1\n"), "{log}");
}

#[test]
#[ignore = "needs YARN"]
fn a_bad_record_fails_the_job_with_its_place() {
    let site = Site::new();
    site.dir.write("in.csv", format!("k,n\n{}b,many\n", "a,1\n".repeat(5000)));
    site.dir.write("out.csv", "old");
    let job =
        "millrace agg in.csv --sum n -o out.csv -q --split-size 13000 $Y --cluster-set mapreduce.map.maxattempts=1";
    site.refuses(job, &["in.csv", "20004", "many", "in task m_"]);
    assert_eq!(site.dir.read("out.csv"), "old");
    assert_eq!(site.run("hadoop fs -ls $H/staging"), "");
}

#[test]
#[ignore = "needs YARN"]
fn a_column_that_no_task_found_leaves_no_output() {
    let site = Site::new();
    site.dir.write("in.jsonl", "{\"a\":1}\n");
    site.run("hadoop fs -mkdir -p $H");
    site.refuses("millrace sort in.jsonl --by b --parts 1 -o $H/out -q $Y", &["no record has column"]);
    assert!(!site.run("hadoop fs -ls $H").contains("/out"));
}

#[test]
#[ignore = "needs YARN"]
fn ctrl_c_kills_the_job() {
    let site = Site::new();
    site.dir.write("in", "a\n");
    let script = "chmod 777 .; set -m; cluster-jobs stall in $PWD/pid $Y 2> log & \
                  until test -s pid; do kill -0 $!; sleep 0.1; done; kill -INT -- -$!; wait $! || echo $?";
    assert_eq!(site.run(script), "130\n");
    let log = site.dir.read("log");
    let job = log.lines().find_map(|line| line.strip_prefix("yarn: running ")).unwrap();
    assert!(!log.contains("may still be running"), "{log}");
    site.run("timeout 30 tail --pid $(cat pid) -f /dev/null");
    let status = format!("yarn application -status {} 2>&1", job.replace("job", "application"));
    site.run(&format!(
        "for _ in $(seq 20); do {status} > state; grep -q 'Final-State : KILLED' state && exit; done; false"
    ));
    assert_eq!(site.dir.list(""), ["in", "log", "pid", "state"]);
    assert_eq!(site.run("hadoop fs -ls $H/staging"), "");
}

#[test]
#[ignore = "needs YARN"]
fn hadoop_ends_a_task_that_hangs() {
    let site = Site::new();
    site.dir.write("in", "a\n");
    let settings = ["task.timeout=15000", "task.timeout.check-interval-ms=1000", "map.maxattempts=1"];
    let settings = settings.map(|setting| format!("--cluster-set mapreduce.{setting}")).join(" ");
    site.refuses(
        &format!("chmod 777 .; timeout 200 cluster-jobs stall in $PWD/pid $Y -q {settings}"),
        &["did not succeed"],
    );
    site.run("timeout 30 tail --pid $(cat pid) -f /dev/null");
}

#[test]
#[ignore = "needs YARN"]
fn what_cannot_run_is_refused_before_submission() {
    let site = Site::new();
    site.dir.write("a.csv", "x,y\n1,2\n");
    site.dir.write("b.csv", "p,q\n1,2\n");
    site.refuses("echo a | millrace count $Y", &["standard input cannot be read on a cluster"]);
    site.refuses("echo a | millrace select --limit 1 $Y", &["standard input cannot be read on a cluster"]);
    site.refuses("millrace count <(echo a) $Y", &["cannot be read on a cluster"]);
    site.refuses("millrace count --input-command 'touch ran' $Y", &["input command cannot be read on a cluster"]);
    site.refuses("millrace count hbase://127.0.0.1:1/table $Y", &["the table", "cannot be read on a cluster"]);
    site.refuses("millrace count absent $Y", &["absent"]);
    site.refuses("millrace count --by x a.csv b.csv $Y", &["b.csv"]);
    site.refuses("millrace count a.csv -o no/folder.csv $Y", &["no/folder.csv"]);
    site.refuses("millrace count a.csv $Y --cluster-set mapreduce.job.reduces=0", &["expected a number"]);
    site.refuses("cluster-jobs memory $Y", &["Records", "cannot be read on a cluster"]);
    for option in ["-D millrace.output.by.key=file", "-cmdenv 'A=x y'", "-jt local", "--input-command true"] {
        let output = shell(&site.dir, &format!("millrace stream --cluster yarn -input in -output out {option}"));
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains("cannot run on a cluster"),
            "{option}"
        );
    }
}

#[test]
#[ignore = "needs YARN"]
fn a_wrong_host_is_one_line_within_seconds() {
    let site = Site::new();
    site.dir.write("in", "a\n");
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (script, code) in [
        (format!("millrace stream -input in -output out -jt {closed}"), 5),
        (format!("millrace count in $Y --cluster-set yarn.resourcemanager.address={closed}"), 2),
        (format!("millrace count in --cluster yarn --cluster-set millrace.staging=hdfs://{closed}/tmp"), 2),
    ] {
        let started = Instant::now();
        let output = shell(&site.dir, &format!("{}{script}", site.prelude));
        let message = text(&output.stderr);
        assert!(output.status.code() == Some(code) && message.lines().count() == 1, "{script}: {message}");
        assert!(message.contains(&closed) && started.elapsed() < Duration::from_secs(30), "{script}: {message}");
    }
}

#[test]
#[ignore = "needs YARN"]
fn the_examples_in_the_docs_print_what_they_say() {
    let site = Site::new();
    site.dir.write("bench-data/sales.csv", include_bytes!("../../bench-data/sales.csv"));
    site.run("hadoop fs -mkdir -p $H");
    let page = include_str!("../../docs/yarn.md").replace("hdfs://namenode:8020/data", "$H");
    let page = page.replace("manager:8032", "$TEST_YARN");
    let block = page.split_once("```console").unwrap().1.split_once("\n```").unwrap().0;
    for example in block.split("\n$ ").skip(1) {
        let (script, expected) = example.split_once('\n').unwrap_or((example, ""));
        assert_eq!(site.run(script).trim_end(), expected, "{script}");
    }
}
