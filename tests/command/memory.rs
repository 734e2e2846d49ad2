//! Every job stays within its budget plus 16 MiB.

use crate::common::Dir;
use crate::run::{complaint, printed};

/// Runs a script in which `@` stands for the options of a budget of `mib`, checks the peak, and gives the stats.
#[track_caller]
pub fn within(dir: &Dir, mib: u64, script: &str) -> serde_json::Value {
    printed(
        dir,
        &format!("rm -f out; {}", script.replace('@', &format!("-S {mib}M --parallel 4 --stats stats -o out"))),
    );
    let stats: serde_json::Value = serde_json::from_str(&dir.read("stats")).unwrap();
    let peak = stats["peak_memory_bytes"].as_u64().unwrap() >> 20;
    assert!((4..crate::common::allowed_peak(mib) >> 20).contains(&peak), "{script} peaked at {peak} MiB");
    stats
}

#[test]
fn a_large_input_spills_from_a_file_and_from_a_pipe() {
    let dir = Dir::new();
    let checksum = printed(&dir, "millrace gen tera 150M -o in; millrace validate in 2>/dev/null | head -2 || true");
    for (mib, script) in [
        (32, "millrace sort in @"),
        (32, "cat in | millrace sort @"),
        (47, "millrace sort -r in --split-size 1G @ && millrace sort -o out out"),
    ] {
        assert!(within(&dir, mib, script)["spilled_bytes"].as_u64().unwrap() > 30 << 20);
        assert_eq!(printed(&dir, "millrace validate out"), format!("{checksum}sorted\tyes\n"));
    }
    assert!(within(&dir, 32, "millrace sort in --split-size 64K @")["runs"].as_u64().unwrap() > 2000);
}

#[test]
fn more_threads_than_the_budget_holds() {
    let dir = Dir::new();
    printed(&dir, "millrace gen tera 60M -o in");
    for job in ["sort in", "sort < in", "count --words in", "dedup in", "sort --parts 50 in"] {
        within(&dir, 32, &format!("millrace {job} @ --parallel 2048"));
    }
}

#[test]
fn a_large_pattern_is_within_the_budget_or_is_refused() {
    let dir = Dir::new();
    printed(&dir, "millrace gen text 12M -o in");
    within(&dir, 32, r"millrace count --words --ngram 2 --pattern '\w{2,200}' in @");
    printed(&dir, "millrace count --words --ngram 2 --pattern '[[:word:]]{2,200}' in | cmp - out");
    dir.write("in", "größer als\n");
    let script = r"millrace count --words --pattern '\w{4,900}' in";
    assert!(complaint(&dir, &format!("{script} -S 32M")).contains("raise --memory"));
    within(&dir, 160, &format!("{script} @"));
    assert_eq!(dir.read("out"), "größer\t1\n");
}

#[test]
fn many_keys_and_one_huge_group() {
    let dir = Dir::new();
    printed(&dir, "seq 3000000 | sed 's/^/k /' > in; echo 'k x' > one");
    assert_eq!(within(&dir, 32, "millrace count --words in @")["output_records"], 3_000_001);
    assert_eq!(within(&dir, 32, "millrace dedup --by 2 in @")["output_records"], 3_000_000);
    assert_eq!(within(&dir, 32, "millrace join --by 1 one in @")["output_records"], 3_000_000);
    within(&dir, 32, "millrace agg --by 1 --median 2 --count-distinct 2:num in @");
    assert_eq!(dir.read("out"), "k\t1500000.5\t3000000\n");
}

#[test]
fn a_long_chain_and_a_long_list() {
    let dir = Dir::new();
    printed(&dir, "(echo k,n; seq 600000 | sed 's/.*/&,&/') > in.csv; head -n 60001 in.csv > some.csv");
    let round = "then join --kind left --by k some.csv --drop n_right then sort --by n:num:desc then dedup --by k";
    let chain = format!("millrace select in.csv {} then agg --by k --median n @", [round; 4].join(" "));
    assert_eq!(within(&dir, 32, &chain)["output_records"], 600_000);
    let joins = ["then join --kind left --by k some.csv"; 12].join(" ");
    within(&dir, 32, &format!("millrace select in.csv {joins} then agg --sum n_right_right @"));
    assert_eq!(dir.read("out"), "sum_n_right_right\n1800030000\n");
    let list = (1..=2500).map(|number| (3 * number).to_string()).collect::<Vec<_>>().join(",");
    assert_eq!(within(&dir, 32, &format!("millrace select --where 'n in ({list})' in.csv @"))["output_records"], 2500);
}

#[test]
fn records_of_an_eighth_of_the_budget() {
    let dir = Dir::new();
    let line = |number: usize| format!("{} {:02}\nshort {number}\n", "x".repeat((16 << 20) - 3), number * 7 % 10);
    dir.write("in", (0..14).map(line).collect::<String>());
    dir.write("one", line(1));
    for (job, records) in [
        ("sort in", 28),
        ("sort -r < in", 28),
        ("sort -k1,1 -k2n in", 28),
        ("sort --by 1 in", 28),
        ("count in", 24),
        ("count --words in", 26),
        ("agg --by 2 --first 1 in", 24),
        ("dedup in", 24),
        ("dedup --by 1 --keep last in", 2),
        ("join --by 2 in one", 3),
        ("shuf in", 28),
        ("join in in", 36),
        ("count --top 30 in", 24),
        ("agg --by 2 --count-distinct 1 in", 24),
    ] {
        assert_eq!(within(&dir, 128, &format!("millrace {job} @"))["output_records"], records, "{job}");
    }
    assert!(complaint(&dir, "millrace agg --first 1 --last 1 in -S 128M").ends_with("--memory 257M or more"));
}

#[test]
fn a_record_or_a_window_that_cannot_fit_names_the_budget_that_it_needs() {
    let dir = Dir::new();
    dir.write("in", format!("a\n{}\nb\n", "x".repeat(9 << 20)));
    for script in ["millrace sort -S 32M in", "millrace count -S 1 < in"] {
        let message = complaint(&dir, script);
        assert!(
            message.contains("line 2: the record is longer") && message.ends_with("--memory 72M or more"),
            "{message}"
        );
    }
    within(&dir, 72, "millrace sort in @");

    // A zstd frame that declares a window of 128 MiB, and holds one raw block.
    dir.write("in.zst", b"\x28\xb5\x2f\xfd\x00\x88\x11\x00\x00a\n");
    assert!(complaint(&dir, "millrace sort -S 32M in.zst").ends_with("--memory 1024M or more"));
    assert_eq!(printed(&dir, "millrace sort -S 1024M in.zst"), "a\n");
}

#[test]
fn a_later_zstd_frame_may_have_a_larger_window_than_the_first() {
    let (dir, rng) = (Dir::new(), &mut fastrand::Rng::with_seed(1));
    let noise: String = (0..60_000).map(|_| format!("{:016x}\n", rng.u64(..))).collect();
    let mut wide = zstd::Encoder::new(zstd::encode_all(noise.as_bytes(), 1).unwrap(), 1).unwrap();
    wide.window_log(24).unwrap();
    std::io::Write::write_all(&mut wide, format!("{}\n", "x".repeat(999)).repeat(20_000).as_bytes()).unwrap();
    let bytes = wide.finish().unwrap();
    (0..16).for_each(|number| drop(dir.write(&format!("{number}.zst"), &bytes)));
    assert_eq!(within(&dir, 96, "millrace count *.zst @ --parallel 8")["output_records"], 60_001);
}
