//! The exact shape of the results of `count`, `agg`, `dedup`, `join`, `shuf` and `gen`.

use std::collections::BTreeMap;

use crate::common::Dir;
use crate::run::{given, printed};

#[test]
fn rows_that_are_added_ahead_count_once_each() {
    let mut rng = fastrand::Rng::with_seed(4);
    let (mut table, mut model) = ("k,n\n".to_owned(), std::collections::BTreeMap::<_, (u64, i64)>::new());
    for _ in 0..20_000 {
        let (key, number) = (format!("key{}", rng.u8(..40)), rng.i64(-999..999));
        let (row, counted) = match rng.u16(..400) {
            0 => (",".into(), None),
            1 => (format!("{key},x"), None),
            2 => (format!("{key},{number},one too many"), None),
            3 => (format!("\"{key}\",\"{number}\","), Some(number)),
            4 => (format!("{key},1234567890123"), Some(1_234_567_890_123)),
            _ => (format!("{key},{number}"), Some(number)),
        };
        table += &format!("{row}\n");
        counted.into_iter().for_each(|number| {
            let (count, sum) = model.entry(key.clone()).or_default();
            (*count, *sum) = (*count + 1, *sum + number);
        });
    }
    let rows: String = model.iter().map(|(key, (count, sum))| format!("{key},{count},{sum}\n")).collect();
    given("t.csv", table).gives("agg --by k --count --sum n --skip-bad t.csv", format!("k,count,sum_n\n{rows}"));
}

#[test]
fn a_man_page_for_each_command() {
    let case = given("unused", "");
    assert_eq!(printed(&case.0, "millrace man m; grep -l -e '-memory' m/millrace-*.1 | wc -l").trim(), "13");
    assert!(case.0.read("m/millrace-join.1").contains(".SH EXAMPLES") && case.0.join("m/millrace.1").exists());
}

#[test]
fn words() {
    given("a", "foo foo quux labs foo bar quux")
        .gives("count --words a", "bar\t1\nfoo\t3\nlabs\t1\nquux\t2\n")
        .gives("count --words --top 3 a", "foo\t3\nquux\t2\nbar\t1\n");
    given("a", "\u{feff}Été, été to\r\nto TO to\n")
        .gives("count --words --fold --pattern '\\w+' a", "to\t4\nété\t2\n")
        .gives("count --words --fold --ngram 2 a", "to to\t2\nété to\t1\nété, été\t1\n");
}

#[test]
fn reported_faults_of_grouping() {
    given("a", "70000000000000000001\n70000000000000000002\n")
        .gives("count --by 1:num a", "70000000000000000001\t1\n70000000000000000002\t1\n");
    assert_eq!(printed(&given("a", "1\n".repeat(30_000) + "2.5\n").0, "millrace agg --sum 1 a"), "30002.5\n");
    given("a", "010\n08\n10\n")
        .gives("count a", "010\t1\n08\t1\n10\t1\n")
        .gives("agg --sum 1 a", "28\n")
        .gives("count --by 1:num a", "08\t1\n010\t2\n");
    given("a", "123456789012345678\n1\n").gives("agg --sum 1 a", "123456789012345679\n");
    given("a", "1e16\n1\n-1e16\n").gives("agg --sum 1 a", "1\n");
    given("a", "a\t1\nb\t1\na\t1\n").gives("agg --by 1 --sum 2 a", "a\t2\nb\t1\n");
    given("l", "5,a\n18,b\n").and("r", "18,y\n").gives("join -t, --by 1 l r", "18,b,y\n");
    let long = |a: &str, b: &str| format!("{}{}\n", a.repeat(40_000), b.repeat(40_000));
    let distinct = [long("a", "b"), long("b", "a"), long("a", "a")].concat();
    given("a", distinct.repeat(2)).gives("dedup a", distinct);
}

#[test]
fn figures_are_exact() {
    given("a.csv", "k,n\na,1.0\na,1\na,2.50\na,\nb,\nc,-0\n")
        .gives(
            "agg --by k --min n --count --sum n --max n --mean n --stddev n --first n --last n a.csv",
            "k,min_n,count,sum_n,max_n,mean_n,stddev_n,first_n,last_n\na,1.0,4,4.50,2.50,1.500000,0.866025,1.0,2.50\nb,,1,,,,,,\nc,-0,1,0,-0,0.000000,,-0,-0\n",
        )
        .gives(
            "agg --by k --count-distinct n --count-distinct n:num --median n --quantile 0.75:n --quantile 1:n a.csv",
            "k,count_distinct_n,count_distinct_n_num,median_n,quantile_0.75_n,quantile_1_n\na,2,2,1,1.75,2.5\nb,0,0,,,\nc,1,1,0,0,0\n",
        )
        .gives("agg --by k --min n --top 9 a.csv", "k,min_n\na,1.0\nc,-0\nb,\n")
        .gives("agg --count --sum n --max n --median n --where 'k = z' a.csv", "count,sum_n,max_n,median_n\n0,,,\n")
        .refuses("agg --quantile 95:n a.csv", &["from 0 to 1"]);
    given("a", "a 0.5\nb 1.5\nc 2.5\nd -2.5\ne -0.2\n")
        .gives("agg --by 1 --mean 2 --decimals 0 a", "a\t0\nb\t2\nc\t2\nd\t-2\ne\t0\n");
    let max = i128::MAX;
    given("a", format!("{max}\n{max}\n1e-45\n-{max}\n"))
        .gives("agg --sum 1 --max 1 a", format!("{max}.{}1\t{max}\n", "0".repeat(44)));
    given("a", "1e999999999\n").refuses("agg --sum 1 a", &["4000 digits"]).gives("agg --max 1 a", "1e999999999\n");
}

#[test]
fn text_reads_back_the_same() {
    given("a.csv", "\"k;\";v\n\"a;\"\"b\"\"\n\";5\" nail\n")
        .gives("agg --by 'k;' --first v a.csv", "\"k;\";first_v\n\"a;\"\"b\"\"\n\";\"5\"\" nail\"\n");
    given("a.csv", "a,b\n\"x\",y\nx,\"y\"\nx\n")
        .gives("count a.csv", "a,b,count\nx,y,2\nx,,1\n")
        .gives("dedup a.csv", "a,b\n\"x\",y\nx\n");
    given("a.jsonl", "{\"k\\\"\":\"1\",\"t\":\"2026-01-02\",\"n\":\"5\"}\n{\"k\\\"\":1,\"t\":\"2 Jan 2026\",\"n\":7}\n{}\n").gives(
        "agg --by 'k\",t:month' --sum n --min n a.jsonl",
        "{\"k\\\"\":\"1\",\"t\":\"2026-01\",\"sum_n\":12,\"min_n\":\"5\"}\n{\"k\\\"\":null,\"t\":null,\"sum_n\":null,\"min_n\":null}\n",
    );
}

#[test]
fn joins_name_their_columns_and_count_what_did_not_match() {
    let case = given("l.csv", "v,id\na,01\nb,\nc,2\nd,1\n").and("r.csv", "key;v;v_right\n1;x,y;p\n;n;q\n3;z;r\n");
    case.gives(
        "join --kind full --by id:num --right-by key --stats stats l.csv r.csv",
        "id,v,v_right_right,v_right\n01,a,\"x,y\",p\n1,d,\"x,y\",p\n2,c,,\n3,,z,r\n,b,,\n,,n,q\n",
    );
    let stats: serde_json::Value = serde_json::from_str(&case.0.read("stats")).unwrap();
    assert_eq!(stats["counters"]["join"], serde_json::json!({"unmatched_left": 2, "unmatched_right": 2}));
    given("a", "z\nx\ny\nz\n").and("b", "y\r\nw").gives("join --kind anti a b", "z\nx\nz\n").gives("join a b", "y\n");
    given("l.jsonl", "{\"v\":1,\"id\":7}\n{\"id\":8}\n")
        .and("r.jsonl", "{\"id\":\"7\",\"v\":[2]}\n")
        .gives("join --kind left --by id l.jsonl r.jsonl", "{\"id\":7,\"v\":1,\"v_right\":[2]}\n{\"id\":8}\n");
}

#[test]
fn a_shuffle_is_uniform_and_follows_its_seed() {
    let case = given("a.csv", (0..200).fold("n\n".to_owned(), |text, number| format!("{text}{number}\n")));
    let shuffled = printed(&case.0, "millrace shuf --seed 1 a.csv");
    case.gives("shuf --seed 1 a.csv", &shuffled);
    assert_ne!(shuffled, printed(&case.0, "millrace shuf --seed 2 a.csv"));
    assert_eq!(printed(&case.0, "millrace shuf a.csv | millrace sort --format csv --by n:num"), case.0.read("a.csv"));

    let tables = millrace::ops::Tables { paths: vec![case.0.write("three", "a\nb\nc\n")], ..Default::default() };
    let mut orders = BTreeMap::new();
    for seed in 0..1200 {
        let to = millrace::ops::Destination { path: Some(case.0.join("out")), ..Default::default() };
        millrace::ops::shuffle(&tables, seed, &to, &millrace::Config::new()).unwrap();
        *orders.entry(case.0.read("out")).or_insert(0) += 1;
        std::fs::remove_file(case.0.join("out")).unwrap();
    }
    assert!(orders.len() == 6 && orders.values().all(|count| (155..245).contains(count)), "{orders:?}");
}

#[test]
fn folders_of_parts_and_of_keys() {
    let case = given(
        "a.csv",
        (0..90).fold("k,when\n".to_owned(), |text, number| {
            format!("{text}../{},2026-0{}-01\n", number % 30, 1 + number % 2)
        }),
    );
    for job in ["sort --by k", "count --by k", "dedup --by k", "shuf --seed 1"] {
        let whole = printed(&case.0, &format!("millrace {job} a.csv"));
        let parts = printed(
            &case.0,
            &format!("rm -rf out; millrace {job} a.csv --parts 3 -o out; awk 'FNR > 1 || NR == 1' out/part*"),
        );
        assert_eq!(parts, whole);
        assert_eq!(case.0.list("out"), ["_SUCCESS", "part-r-00000.csv", "part-r-00001.csv", "part-r-00002.csv"]);
    }
    printed(
        &case.0,
        "millrace count --by k a.csv --partition-by k -o keys; millrace dedup --by k a.csv --partition-by when:month -o months",
    );
    assert_eq!((case.0.list("keys").len(), case.0.read("keys/%2E.%2F7.csv")), (31, "k,count\n../7,3\n".into()));
    assert_eq!(case.0.list("months"), ["2026-01.csv", "2026-02.csv", "_SUCCESS"]);
    case.refuses("dedup a.csv --partition-by nope -o new", &["no column 'nope'"])
        .refuses("dedup a.csv --parts 2 -o keys", &["exists"]);
}

#[test]
fn generated_inputs_depend_on_the_seed_alone() {
    let dir = Dir::new();
    for kind in ["tera", "urls", "text", "stations", "events"] {
        let made = printed(&dir, &format!("millrace gen {kind} 2500000 --parallel 1"));
        assert!((2_500_000..2_500_600).contains(&made.len()) && made.ends_with('\n'));
        assert!(made == printed(&dir, &format!("millrace gen {kind} 2500000 --parallel 3 --split-size 1")));
        assert!(made != printed(&dir, &format!("millrace gen {kind} 2500000 --seed 1")));
    }
    assert_eq!(printed(&dir, "millrace gen stations 1M | millrace agg -t ';' --count-distinct 1"), "413\n");
}

#[test]
fn top_ranks_a_first_or_last_cell_by_its_value() {
    given("a.jsonl", "{\"k\":\"a\",\"t\":\"\\u007a\"}\n{\"k\":\"b\",\"t\":\"m\"}\n")
        .gives("agg --by k --first t --top 1 a.jsonl", "{\"k\":\"a\",\"first_t\":\"\\u007a\"}\n");
    given("a.csv", "k;v\na;\na;1,5\nb;2,5\na;10,25\nc;\n")
        .gives("agg --by k --first v:num --top 3 a.csv", "k;first_v\nb;2,5\na;1,5\nc;\n")
        .gives("agg --by k --last v:num --top 1 a.csv", "k;last_v\na;10,25\n");
}

#[test]
fn a_join_never_puts_a_cell_under_another_column() {
    given("l", "k v\n1 a\n2 b c\n3\n")
        .and("r", "k w\n1 X\n2 Y\n3 Z\n")
        .refuses("join --by k --header l r", &["l, line 3", "3 fields"])
        .gives("join --by k --header --skip-bad l r", "k\tv\tw\n1\ta\tX\n3\t\tZ\n");
    given("l", "k v\n1 a\n2 b c\n")
        .gives("select --header l --let 'n = k + 1'", "k\tv\tn\n1\ta\t2\n2\tb\t3\tc\n")
        .gives("select --header l --to csv", "k,v\n1,a\n2,b,c\n")
        .gives("select --header l --to jsonl", "{\"k\":1,\"v\":\"a\",\"3\":null}\n{\"k\":2,\"v\":\"b\",\"3\":\"c\"}\n");
    given("l.csv", "1,a\n2,b,\n3,c,d\n")
        .and("r.csv", "2,Y\n")
        .refuses("join --by 1 --no-header l.csv r.csv", &["l.csv, line 3"])
        .gives("join --by 1 --no-header --skip-bad l.csv r.csv", "2,b,Y\n");
}

#[test]
fn a_mistyped_regex_test_is_refused() {
    given("a.csv", "a,b\n1,x\n2,=x and y\n")
        .gives("count --by a --where 'b ~ x AND a = 1' a.csv", "a,count\n1,1\n")
        .refuses("count --by a --where 'b ~= x' a.csv", &["expected a test"])
        .gives("count --by a --where 'b ~ x and y' a.csv", "a,count\n2,1\n")
        .gives("count --by a --where 'b ~ =x' a.csv", "a,count\n2,1\n")
        .refuses("agg --mean a --decimals 4000000000 a.csv", &["1000 at most"])
        .refuses("sort --parts 2 -o - a.csv", &["write a folder"]);
}

#[test]
fn a_gzip_output_is_one_member_whatever_the_threads() {
    let (dir, mut rng) = (Dir::new(), fastrand::Rng::with_seed(1));
    for len in [0, 1, 512 << 10, (512 << 10) + 1, 3 << 19, 3_500_000] {
        // Half of it does not compress.
        let mut bytes: Vec<_> = (0..len).map(|at| if at < len / 2 { rng.u8(..) } else { rng.u8(9..14) }).collect();
        bytes.last_mut().into_iter().for_each(|last| *last = b'\n');
        dir.write("in", bytes);
        let script = "for n in 1 3; do millrace sort -s -k9999 in -S 1G --parallel $n -o $n.gz; done; cmp 1.gz 3.gz
            gzip -dc 3.gz | cmp - in
            python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.decompressobj(31).decompress(sys.stdin.buffer.read()))' < 3.gz | cmp - in";
        assert_eq!(printed(&dir, script), "", "{len}");
    }
}

#[test]
fn each_help_has_its_summary_and_examples() {
    let dir = Dir::new();
    for (name, summary) in
        [("sort", "Sort lines"), ("agg", "Compute sums"), ("gen", "Write the input"), ("stream", "-mapper")]
    {
        let help = printed(&dir, &format!("millrace help {name}"));
        assert!(help.contains(summary) && help.contains(&format!("  millrace {name} ")), "{help}");
    }
}

#[test]
fn dedup_fetches_long_records_from_any_mix_of_inputs() {
    let (dir, mut rng) = (Dir::new(), fastrand::Rng::with_seed(6));
    let mut rows = Vec::new();
    // More files than are held open, with every kind of line end, and records on both sides of each limit.
    for file in 0..20 {
        let mut text = "\u{feff}k,n,text\n".to_owned();
        for row in 0..40 {
            let len = if rng.u8(..100) == 0 { 140_000 } else { rng.usize(..60) };
            let (key, number) = (rng.u16(..300), rng.u8(..3));
            let record = format!("{key},{number},\"{}\n\"", "x".repeat(len));
            let end = if row < 39 && rng.bool() { "\r\n" } else { "\n" };
            text += &format!("{record}{}", if row < 39 || rng.bool() { end } else { "" });
            rows.push((key, number, record + end));
        }
        dir.write(&format!("in/{file:02}.csv"), text);
    }
    printed(&dir, "gzip in/03.csv");
    let expected = |rank: &dyn Fn(usize) -> isize| {
        let best =
            |at: usize| (0..rows.len()).filter(|&other| rows[other].0 == rows[at].0).min_by_key(|&other| rank(other));
        let kept = (0..rows.len()).filter(|&at| best(at) == Some(at));
        kept.fold("k,n,text\n".to_owned(), |text, at| text + &rows[at].2)
    };
    let wanted = [
        ("first", expected(&|_| 0)),
        ("last", expected(&|at| -(at as isize))),
        ("max:n", expected(&|at| -isize::from(rows[at].1))),
    ];
    for (keep, expected) in wanted {
        for how in ["--parallel 1", "--parallel 3 --always-spill", "--no-mmap"] {
            let found =
                printed(&dir, &format!("ulimit -n 64; millrace dedup --by k --keep {keep} in --split-size 500 {how}"));
            assert!(found == expected, "{keep} {how}");
        }
    }
    dir.write("lines", rows.iter().map(|row| format!("{:0>1$}\n", row.0, usize::from(row.0 % 70))).collect::<String>());
    printed(
        &dir,
        "awk '!seen[$0]++' lines > expected; millrace dedup lines --split-size 500 -o lines; cmp lines expected",
    );
}
