//! Plans of several jobs, and outputs that tasks write. Each gives on YARN the bytes that it gives on this machine.

use fastrand::Rng;
use serde_json::Value;

use crate::yarn::{Site, sales};

/// A site with `clicks.csv`, which has about 500 kB in no order, and `users.csv`, which is small.
fn with_clicks() -> Site {
    let (site, mut rng) = (Site::new(), Rng::with_seed(1));
    let click = |id| {
        let time = format!("2026-03-01T{:02}:{:02}:{:02}", rng.u8(..24), rng.u8(..60), rng.u8(..60));
        format!("{id},u{},{time},p{},{}.{:02}\n", rng.u8(..40), rng.u8(..9), rng.u8(..50), rng.u8(..100))
    };
    site.dir.write("clicks.csv", format!("id,user,ts,page,cost\n{}", (0..14_000).map(click).collect::<String>()));
    let users: String = (0..35).map(|user| format!("u{user},r{}\n", user % 4)).collect();
    site.dir.write("users.csv", format!("user,region\n{users}"));
    site
}

/// Checks that `command` prints the same on the cluster, in tasks of `size` bytes. Gives how many jobs Hadoop has run.
#[track_caller]
fn prints_the_same(site: &Site, command: &str, size: usize) -> usize {
    site.run(&format!("millrace {command} > here.out || [[ $? = 1 ]]"));
    site.run(&format!(
        "millrace {command} $Y --split-size {size} --stats stats > there.out 2> log || [[ $? = 1 ]] || {{ cat log >&2; false; }}"
    ));
    site.same("here.out", "there.out");
    site.dir.read("log").matches("running job_").count()
}

/// The same for a command that writes `name`, here and on HDFS.
#[track_caller]
fn writes_the_same(site: &Site, command: &str, name: &str, size: usize) -> usize {
    site.run(&format!(
        "rm -rf here there; mkdir here; millrace {command} -o here/{name}
        millrace {command} -o $H/there/{name} $Y --split-size {size} 2> log || {{ cat log >&2; false; }}
        hadoop fs -get $H/there; hadoop fs -rm -r $H/there"
    ));
    site.same("here", "there");
    site.dir.read("log").matches("running job_").count()
}

fn figure(site: &Site, name: &str) -> u64 {
    serde_json::from_str::<Value>(&site.dir.read("stats")).unwrap()[name].as_u64().unwrap()
}

#[test]
#[ignore = "needs YARN"]
fn the_small_side_of_a_join_goes_to_every_task() {
    let site = with_clicks();
    let chain = "join clicks.csv users.csv --by user then agg --by region --sum cost --count";
    assert_eq!(prints_the_same(&site, chain, 200_000), 1);
    assert!(figure(&site, "pairs_shuffled") < 100 && figure(&site, "input_records") == 14_035);
    assert_eq!(site.run("hadoop fs -ls $H/staging"), "");
}

#[test]
#[ignore = "needs YARN"]
fn each_step_of_a_chain_sees_the_order_of_the_one_before() {
    let site = with_clicks();
    let chain =
        "sort clicks.csv --by cost:desc then dedup --by user,ts --keep last then agg --by page --list id --first ts";
    assert!(prints_the_same(&site, chain, 120_000) >= 3);
}

#[test]
#[ignore = "needs YARN"]
fn a_window_is_computed_and_written_as_parquet_by_tasks() {
    let site = with_clicks();
    let window = "window clicks.csv --per page --by ts --let 'total = running_sum(cost)' --let 'before = lag(user)'";
    // The sort, the window with the types of its result, the typed rows, and the file.
    assert!(writes_the_same(&site, window, "out.parquet", 200_000) >= 3);
}

#[test]
#[ignore = "needs YARN"]
fn an_as_of_join_reads_the_rows_that_another_job_has_sorted() {
    let site = with_clicks();
    site.run("millrace select clicks.csv --where 'cost > 20' --columns user,ts,cost -o prices.csv");
    let (maps, _) = site.both("millrace join clicks.csv prices.csv --by user --as-of ts --within 5m", 300_000, "");
    assert!(maps >= 3, "{maps}");
    site.same("here.out", "there.out");
}

#[test]
#[ignore = "needs YARN"]
fn tasks_find_the_types_of_json_and_write_its_partitions() {
    let site = Site::new();
    let row = |n: u32| match n {
        ..8000 => format!("{{\"day\":{},\"n\":{n}}}\n", n % 5),
        _ => format!("{{\"day\":{},\"late\":[{n}],\"n\":{n}.5}}\n", n % 7),
    };
    site.dir.write("in.jsonl", (0..9000).map(row).collect::<String>());
    assert_eq!(writes_the_same(&site, "select in.jsonl --to parquet --partition-by day --hive", "t", 70_000), 2);
    assert_eq!(writes_the_same(&site, "select in.jsonl --to csv --parts 2", "t", 70_000), 2);
}

#[test]
#[ignore = "needs YARN"]
fn one_task_writes_parts_of_a_size() {
    let site = Site::new();
    site.dir.write("in.csv", sales(1, 12_000));
    assert_eq!(writes_the_same(&site, "sort in.csv --comment '#' --by note --part-size 100K", "out", 130_000), 2);
}

#[test]
#[ignore = "needs YARN"]
fn near_duplicates_are_found_across_tasks_and_the_dropped_ones_written() {
    let (site, mut rng) = (Site::new(), Rng::with_seed(2));
    let texts: Vec<String> = (0..300).map(|_| (0..60).map(|_| format!("w{} ", rng.u16(..))).collect()).collect();
    let row = |id| format!("{id},{}end{}\n", texts[rng.usize(..300)], rng.u8(..3));
    site.dir.write("in.csv", format!("id,text\n{}", (0..700).map(row).collect::<String>()));
    let (maps, _) = site.both("millrace dedup in.csv --by text --near 0.8 --dropped $O.csv", 160_000, "");
    assert!(maps >= 4, "{maps}");
    site.same("here.out", "there.out");
    site.same("here.csv", "there.csv");
}

#[test]
#[ignore = "needs YARN"]
fn a_diff_of_json_sees_members_that_only_late_records_have() {
    let site = Site::new();
    let rows = |own: &str, late: &str| -> String {
        (0..9000).map(|id| format!("{{\"id\":{id},{own}{}}}\n", if id == 8500 { late } else { "" })).collect()
    };
    site.dir.write("old.jsonl", rows("\"a\":1", ",\"b\":2"));
    site.dir.write("new.jsonl", rows("\"a\":1,\"b\":2", ""));
    assert_eq!(prints_the_same(&site, "diff old.jsonl new.jsonl --by id", 200_000), 2);
    assert_eq!(site.dir.read("here.out").lines().count(), 8999);
}

#[test]
#[ignore = "needs YARN"]
fn a_pivot_and_a_description_gather_what_all_tasks_have_met() {
    let site = with_clicks();
    site.run("echo 14000,u1,2026-03-02T00:00:00,late,1 >> clicks.csv");
    assert_eq!(prints_the_same(&site, "agg clicks.csv --by user --pivot page --sum cost", 300_000), 1);
    assert_eq!(prints_the_same(&site, "describe clicks.csv --distinct", 300_000), 2);
    assert_eq!(prints_the_same(&site, "select clicks.csv --where 'cost > 49' --limit 3", 300_000), 0);
}

#[test]
#[ignore = "needs YARN"]
fn tasks_look_at_all_values_and_unite_files_of_two_formats() {
    let site = with_clicks();
    site.run("mkdir in; cp clicks.csv in; millrace select clicks.csv --limit 50 --let more=1 -o in/more.parquet");
    assert!(prints_the_same(&site, "agg in --by page,more --max cost", 300_000) >= 2);
}
