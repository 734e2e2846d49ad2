//! `hdfs://` as input, as output and for shipped files. Hadoop's own client puts the inputs and reads the outputs.

use crate::common::Dir;
use crate::run::{Case, complaint, given, printed, shell, text};
use crate::together::assert_within;

/// The path of a new folder on HDFS, and its URL.
pub fn scratch() -> (String, String) {
    let path = format!("/tests/{:x}", fastrand::u64(..));
    (path.clone(), std::env::var("TEST_HDFS").expect("run this through tests/cluster/run") + &path)
}

/// Puts the folder `in` of `case` on HDFS in blocks of 1 MiB, and gives the URL of the folder above it.
pub fn upload(case: &Case) -> String {
    let (_, url) = scratch();
    printed(&case.0, &format!("hadoop fs -mkdir -p {url}; hadoop fs -D dfs.blocksize=1m -put in {url}"));
    url
}

/// All that is under `url`, hidden or not.
fn listing(url: &str) -> String {
    printed(&Dir::new(), &format!("hadoop fs -ls -R -C {url} | sed 's|^{url}/||' | xargs")).trim_end().into()
}

#[test]
#[ignore = "needs HDFS"]
fn files_and_folders_are_read_as_their_local_copies_are() {
    let case = given("in/text/_hidden", "no\n").and("in/text/empty", "").and("in/text/a b%20", "no end");
    let case = case.and("in/csv/t.csv", "k,n\n\"a\nb\",1\nc,x\n");
    let dir = &case.0;
    printed(
        dir,
        "mkdir in/text/sub; millrace gen tera 5M -o in/text/tera; millrace gen text 2M -o in/text/sub/words.zst",
    );
    let url = upload(&case);
    for job in ["sort", "count --words --split-size 70000", "dedup --parallel 3"] {
        printed(
            dir,
            &format!(
                "cmp <(millrace {job} in/text) <(millrace {job} {url}/in/text); millrace {job} {url}/in/text > /dev/null"
            ),
        );
    }
    let path = url.splitn(4, '/').last().unwrap();
    case.gives(&format!("count --by k {url}/in/csv"), "k,count\n\"a\nb\",1\nc,1\n")
        .gives(&format!("count --by n hdfs:///{path}/in/csv/t.csv"), "n,count\n1,1\nx,1\n")
        .refuses(&format!("agg --sum n {url}/in/csv"), &[&format!("{url}/in/csv/t.csv, line 4")])
        .refuses(&format!("sort --checkpoint kept {url}/in/csv"), &["checkpoint cannot tell whether hdfs://"])
        .refuses(&format!("sort {url}/absent"), &["/absent: No such file"]);
    let unset = complaint(dir, &format!("HADOOP_CONF_DIR=$PWD millrace sort hdfs:///{path}"));
    assert!(unset.contains("HADOOP_CONF_DIR"), "{unset}");
}

#[test]
#[ignore = "needs HDFS"]
fn stream_cuts_at_blocks_and_gives_the_local_result() {
    let case = given("in/b.txt", "b\n");
    let dir = &case.0;
    printed(dir, "millrace gen tera 5M -o in/a.txt; gzip -k in/b.txt");
    let url = upload(&case);
    let job = "millrace stream -mapper cat -reducer cat -numReduceTasks 2";
    printed(dir, &format!("{job} -input in -output local"));
    let log = printed(dir, &format!("{job} -input '{url}/i*/{{a,b}}.*' -output {url}/out 2>&1"));
    assert!(log.contains("number of splits:7") && log.contains(&format!("Output directory: {url}/out")), "{log}");
    printed(dir, &format!("hadoop fs -get {url}/out fetched; diff -r local fetched"));

    let named = format!("-mapper 'printenv mapreduce_map_input_file mapreduce_map_input_start' -input {url}/in/a.txt");
    let starts = printed(dir, &format!("millrace stream {named} -output named; cut -f1 named/part-* | uniq | xargs"));
    assert_eq!(starts, format!("0 1048576 2097152 3145728 4194304 {url}/in/a.txt\n"));

    let packed =
        "-outputformat SequenceFileOutputFormat -D mapred.output.compress=true -D mapred.output.compression.type=BLOCK";
    printed(dir, &format!("{job} -input in -output {url}/seq {packed}"));
    printed(
        dir,
        &format!("{job} -input {url}/seq -inputformat SequenceFileAsTextInputFormat --split-size 300000 -output back"),
    );
    printed(dir, "diff -r local back");
}

#[test]
#[ignore = "needs HDFS"]
fn an_output_appears_whole_or_not_at_all() {
    let case = given("t.csv", "k,n\na/b:,1\nc,2\n");
    let (dir, (_, url)) = (&case.0, scratch());
    printed(dir, &format!("millrace sort t.csv -o {url}/file.gz; hadoop fs -chmod 600 {url}/file.gz"));
    printed(dir, &format!("millrace sort -r {url}/file.gz -o {url}/file.gz"));
    printed(dir, &format!("millrace sort --by k t.csv --parts 2 -o {url}/parts"));
    printed(dir, &format!("millrace sort --by k t.csv --partition-by k -o {url}/keys/"));
    assert!(complaint(dir, &format!("millrace sort t.csv --parts 2 -o {url}/parts")).contains("exists"));
    assert!(complaint(dir, &format!("millrace sort t.csv -o {url}/parts")).contains("directory"));
    for output in ["file.gz", "failed", "failed --parts 2"] {
        complaint(dir, &format!("millrace sort --input-command 'seq 100000; false' -o {url}/{output}"));
    }
    let whole = "file.gz keys keys/_SUCCESS keys/a%2Fb%3A.csv keys/c.csv parts parts/_SUCCESS parts/part-r-00000.csv parts/part-r-00001.csv";
    assert_eq!(listing(&url), whole);
    let seen =
        printed(dir, &format!("hadoop fs -text {url}/file.gz {url}/keys/c.csv; hadoop fs -stat %a {url}/file.gz"));
    assert_eq!(seen, "k,n\nc,2\na/b:,1\nk,n\nc,2\n600\n");
}

#[test]
#[ignore = "needs HDFS"]
fn the_next_run_removes_what_a_killed_one_left() {
    let (dir, (_, url)) = (Dir::new(), scratch());
    shell(&dir, &format!("millrace sort --parts 1 -o {url}/out --input-command 'kill -9 $PPID'"));
    assert!(listing(&url).starts_with(".out.millrace-staging-"));
    printed(&dir, &format!("echo a | millrace sort --parts 1 -o {url}/out"));
    assert_eq!(listing(&url), "out out/_SUCCESS out/part-r-00000");
}

#[test]
#[ignore = "needs HDFS"]
fn the_default_file_system_holds_plain_paths_and_the_cache() {
    let script = "cat side tools/inner remote own; cat; echo extra > ${mapreduce_task_output_dir#file:}/extra";
    let case = given("in/data", "data\n")
        .and("in/side", "side\n")
        .and("inner", "inner\n")
        .and("own", "own\n")
        .and("map.sh", script);
    let dir = &case.0;
    printed(dir, "tar czf in/tools.tgz inner");
    let url = upload(&case);
    let (host, path) = url["hdfs://".len()..].split_once('/').unwrap();
    let job = format!(
        "millrace stream -input /{path}/in/data -mapper 'sh map.sh' -file map.sh -files own,{url}/in/side#remote \
         -cacheFile /{path}/in/side -cacheArchive /{path}/in/tools.tgz#tools"
    );
    for (number, default) in
        [format!("-dfs {host}"), format!("-fs hdfs://{host}/"), format!("-D fs.default.name=hdfs://{host}")]
            .iter()
            .enumerate()
    {
        printed(dir, &format!("env -u HADOOP_CONF_DIR {job} {default} -output /{path}/out{number}"));
        assert_eq!(
            printed(dir, &format!("millrace dedup {url}/out{number}")),
            "extra\ndata\t\ninner\t\nown\t\nside\t\n"
        );
    }
    let again = shell(dir, &format!("{job} -dfs {host} -output /{path}/out0"));
    assert!(again.status.code() == Some(5) && text(&again.stderr).contains("exists"));

    let home = format!("HADOOP_USER_NAME=$(id -un) millrace stream -dfs {host} -input file:$PWD/own -output {path}");
    assert_eq!(
        printed(dir, &format!("{home} -mapper cat; millrace sort hdfs://{host}/user/$(id -un)/{path}")),
        "own\t\n"
    );
    let words = format!("echo side kept > words; program drop -files {url}/in/side#stop words counts; cat counts");
    assert_eq!(printed(dir, &words), "kept\t1\n");
}

#[test]
#[ignore = "needs HDFS"]
fn a_file_far_larger_than_the_budget_is_sorted_within_it() {
    let (dir, (_, url)) = (Dir::new(), scratch());
    let limits = "-S 32M --parallel 4 --stats stats";
    for job in [
        format!("gen tera 200M -o {url}/in"),
        format!("sort {url}/in --parts 3 -o {url}/sorted"),
        format!("stream -input {url}/sorted -mapper cat -reducer NONE -output {url}/copied"),
    ] {
        printed(&dir, &format!("millrace {job} {limits}"));
        assert_within(&dir, "stats", 32);
    }
    let expected = printed(&dir, "millrace gen tera 200M | millrace sort -S 256M | cksum");
    assert_eq!(
        printed(&dir, &format!("hadoop fs -cat '{url}/sorted/part-*' | cksum; hadoop fs -rm -r {url} >&2")),
        expected
    );
}

#[test]
#[ignore = "needs HDFS"]
fn a_file_that_is_open_for_writing_is_refused() {
    let (dir, (_, url)) = (Dir::new(), scratch());
    // The name node knows of the first block once it is charged to the file.
    let script = format!(
        "hadoop fs -mkdir -p {url}; mkfifo f; hadoop fs -put -d - {url}/log < f & exec 3> f; seq 100000 >&3
        until hadoop fs -du {url} | grep -qE '^[0-9]+ +[1-9]'; do sleep 0.2; done
        millrace count --words {url}/log 2>&1 || true; exec 3>&-; wait $!; millrace sort {url}/log | wc -l"
    );
    let seen = printed(&dir, &script);
    assert!(seen.contains("log: it is still open for writing") && seen.ends_with("\n100000\n"), "{seen}");
}

#[test]
#[ignore = "needs HDFS"]
fn a_replaced_file_keeps_its_owner_and_its_acl() {
    let (dir, (_, url)) = (Dir::new(), scratch());
    let rights = format!("hadoop fs -getfacl {url}/file");
    let script = format!(
        "seq 3 | millrace sort -o {url}/file; hadoop fs -chown ann:mill {url}/file
        hadoop fs -setfacl -m user:bo:r--,group::---,other::--- {url}/file; {rights}"
    );
    let before = printed(&dir, &script);
    assert!(before.contains("owner: ann") && before.contains("user:bo:r--"), "{before}");
    assert_eq!(printed(&dir, &format!("seq 4 | millrace sort -o {url}/file; {rights}")), before);
}
