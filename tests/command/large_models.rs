//! Tables of many batches and groups, in each format and on up to 16 threads, against naive models.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::common::{Dir, pick};
use crate::run::{command, printed, text};

/// The cells of a row. Those of a column whose name starts with `k` are text, and the others numbers.
type Row = Vec<String>;

fn table(format: &str, names: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let separator = if format == "tsv" { "\t" } else { "," };
    let cell = |(name, cell): (&&str, String)| match format {
        "jsonl" if cell.is_empty() => format!("\"{name}\":null"),
        "jsonl" if name.starts_with('k') => format!("\"{name}\":{}", serde_json::Value::from(cell)),
        "jsonl" => format!("\"{name}\":{cell}"),
        _ if cell.contains([separator.chars().next().unwrap(), '\n']) || (format == "csv" && cell.contains('"')) => {
            format!("\"{}\"", cell.replace('"', "\"\""))
        }
        _ => cell,
    };
    let line = |row: Row| {
        let cells = names.iter().zip(row).map(cell).collect::<Vec<_>>().join(separator);
        if format == "jsonl" { format!("{{{cells}}}\n") } else { cells + "\n" }
    };
    let header = (format != "jsonl").then(|| names.join(separator) + "\n");
    header.into_iter().chain(rows.into_iter().map(line)).collect()
}

#[derive(Clone)]
struct Record {
    key: String,
    id: u32,
    cents: Option<i64>,
}

fn money(cents: i64) -> String {
    format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100)
}

impl Record {
    const NAMES: [&str; 3] = ["k", "id", "x"];

    fn row(&self) -> Row {
        vec![self.key.clone(), self.id.to_string(), self.cents.map(money).unwrap_or_default()]
    }
}

fn records(rng: &mut Rng, count: usize) -> Vec<Record> {
    let (keys, ids, size) = (pick(rng, &[3, 3000, 1 << 30]), pick(rng, &[2, 2000]), pick(rng, &[50, 1 << 40]));
    let endings = &["", "-", " that is longer than a word of the dictionary", " a,\"b\"\n\tc"][..rng.usize(1..5)];
    let record = |_| {
        let key = rng.usize(..keys);
        let cents = (rng.u8(..20) > 0).then(|| rng.i64(-size..size));
        Record { key: format!("k{key}{}", endings[key % endings.len()]), id: rng.u32(..ids), cents }
    };
    (0..count).map(record).collect()
}

/// `model` gives a command's arguments, with `A` and `B` for its inputs, and the names and rows of its result.
fn check(
    seeds: std::ops::Range<u64>,
    model: impl Fn(&mut Rng, &[Record], &[Record]) -> (String, Vec<&'static str>, Vec<Row>),
) {
    let dir = Dir::new();
    for seed in seeds {
        let (mut rng, format) = (Rng::with_seed(seed), ["csv", "tsv", "jsonl"][seed as usize % 3]);
        let count = pick(&mut rng, &[2500, 9000, 9000, 70_000]);
        let left = records(&mut rng, count);
        let mut right = records(&mut rng, 100);
        right.extend(left.iter().take(pick(&mut rng, &[5, 60])).cloned());
        let [a, b] = [("a", &left), ("b", &right)].map(|(name, records)| {
            dir.write(&format!("{name}.{format}"), table(format, &Record::NAMES, records.iter().map(Record::row)));
            format!("{name}.{format}")
        });
        let (args, names, rows) = model(&mut rng, &left, &right);
        let engine = pick(
            &mut rng,
            &["-S32M --parallel=1", "-S32M --parallel=3", "-S1G --parallel=16 --split-size=9000", "--always-spill"],
        );
        let args = format!("{} {engine}", args.replace('A', &a).replace('B', &b));
        let output = command(&dir, args.split(' ')).output().unwrap();
        let (found, expected) = (text(&output.stdout), table(format, &names, rows));
        let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert!(found == expected, "seed {seed}: {args}: {difference:?} {}", text(&output.stderr));
    }
}

#[test]
fn agg() {
    check(0..24, |rng, records, _| {
        let by = pick(rng, &[&["k"][..], &["id"], &["k", "id"], &[]]);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            groups
                .entry((by.contains(&"k").then_some(&record.key), by.contains(&"id").then_some(record.id)))
                .or_default()
                .push(record);
        }
        let row = |((key, id), group): ((Option<&String>, Option<u32>), Vec<&Record>)| {
            let mut cents: Vec<_> = group.iter().filter_map(|record| record.cents).collect();
            let last = cents.last().copied();
            cents.sort_unstable();
            let sum = (!cents.is_empty()).then(|| cents.iter().sum());
            let median = cents.get(cents.len() / 2).map(|above| {
                let twice = above + cents[(cents.len() - 1) / 2];
                let exact =
                    format!("{}{}{}", if twice < 0 { "-" } else { "" }, money(twice.abs() / 2), 5 * (twice.abs() % 2));
                exact.trim_end_matches('0').trim_end_matches('.').to_owned()
            });
            let distinct = group.iter().map(|record| &record.key).collect::<BTreeSet<_>>().len();
            let amounts = [sum, cents.first().copied(), cents.last().copied(), last].map(|cents| cents.map(money));
            let figures =
                [Some(group.len().to_string())].into_iter().chain(amounts).chain([median, Some(distinct.to_string())]);
            key.cloned()
                .into_iter()
                .chain(id.map(|id| id.to_string()))
                .chain(figures.map(Option::unwrap_or_default))
                .collect()
        };
        let flags: String = by.iter().map(|column| format!(" --by {}", column.replace("id", "id:num"))).collect();
        let names = [by, &["count", "sum_x", "min_x", "max_x", "last_x", "median_x", "count_distinct_k"]].concat();
        let args = format!("agg A{flags} --count --sum x --min x --max x --last x --median x --count-distinct k");
        (args, names, groups.into_iter().map(row).collect())
    });
}

#[test]
fn sort_and_dedup() {
    check(100..112, |rng, records, _| {
        let mut records: Vec<_> = records.iter().filter(|record| record.id != 1).collect();
        let args = if rng.bool() {
            records.sort_by_key(|record| (record.cents.is_none(), record.cents.map(|cents| -cents), &record.key));
            "sort A --by x:num:desc,k"
        } else {
            let mut seen = BTreeSet::new();
            records.retain(|record| seen.insert(&record.key));
            "dedup A --by k"
        };
        (format!("{args} --where id!=1"), Record::NAMES.into(), records.into_iter().map(Record::row).collect())
    });
}

#[test]
fn join() {
    check(200..227, |rng, left, right| {
        let (kind, in_order) = (pick(rng, &["inner", "inner", "semi", "anti"]), rng.bool());
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        right.iter().filter(|other| other.id == 0).for_each(|other| by_key.entry(&other.key).or_default().push(other));
        let args =
            format!("join A B --by k --right-where id=0 --kind {kind}{}", if in_order { " --input-order" } else { "" });
        // A checkpoint keeps a shuffle, so under one nothing is looked up.
        let args = args + pick(rng, &["", "", " --checkpoint kept"]);
        if matches!(kind, "semi" | "anti") {
            let kept = left.iter().filter(|record| by_key.contains_key(&record.key) == (kind == "semi"));
            return (args, Record::NAMES.into(), kept.map(Record::row).collect());
        }
        let pairs = |record: &Record| {
            let others = by_key.get(&record.key).into_iter().flatten();
            others.map(|other| [&record.row(), &other.row()[1..]].concat()).collect::<Vec<_>>()
        };
        let mut rows: Vec<_> = left.iter().flat_map(pairs).collect();
        if !in_order {
            rows.sort_by(|one, other| one[0].cmp(&other[0]));
        }
        (args, vec!["k", "id", "x", "id_right", "x_right"], rows)
    });
}

#[test]
fn rows_in_input_order_have_the_unmatched_right_ones_last() {
    let case = crate::run::given("a.csv", "k,x\n3,a\n01,b\n9,c\n1,d\n").and("b.csv", "k,y\n7,p\n1,q\n3,r\n1,s\n5,t\n");
    let matched = "k,x,y\n3,a,r\n01,b,q\n01,b,s\n9,c,\n1,d,q\n1,d,s\n";
    case.gives("join --input-order --kind left --by k:num a.csv b.csv", matched)
        .gives("join --input-order --kind left --by k:num a.csv - < b.csv", matched)
        .gives("join --input-order --kind full --by k:num a.csv b.csv", format!("{matched}7,,p\n5,,t\n"));
}

#[test]
fn a_group_larger_than_memory_has_its_quantiles_and_distinct_count() {
    let dir = Dir::new();
    // The numbers share their first digits, and each is there twice.
    let rows: String =
        (0..1_400_000).map(|row| format!("k {}.5\n", 1_773_500_000_000_u64 + row * 7919 % 700_000)).collect();
    dir.write("in", rows);
    for by in ["--by 1", ""] {
        let found = printed(
            &dir,
            &format!("millrace agg {by} --median 2 --quantile 0:2 --quantile 1:2 --count-distinct 2 in -S 32M"),
        );
        assert!(found.ends_with("1773500350000\t1773500000000.5\t1773500699999.5\t700000\n"), "{found}");
    }
}

#[test]
fn sums_are_exact_at_any_mix_of_scales() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(5));
    // Each term comes again negated, so only the last is left.
    let term = |rng: &mut Rng| {
        format!("{}e{}", rng.u128(..) >> rng.u32(..128), pick(rng, &[0, -3, -17, -30, 25, -3900, 3900]))
    };
    let terms: Vec<_> = (0..3000).map(|_| term(&mut rng)).collect();
    let mut lines: Vec<_> = terms.iter().flat_map(|term| [format!("{term}\n"), format!("-{term}\n")]).collect();
    rng.shuffle(&mut lines);
    dir.write("in", lines.concat() + "1.25\n");
    for options in ["--parallel 1", "--parallel 4 --split-size 3000 --always-spill"] {
        assert_eq!(printed(&dir, &format!("millrace agg --sum 1 in {options}")), format!("1.25{}\n", "0".repeat(3898)));
    }
    dir.write("in", "-123456789012345678901234567890.5\n123456789012345678901234567890.5\n0\n");
    assert_eq!(printed(&dir, "millrace agg --stddev 1 --decimals 1 in"), "123456789012345678901234567890.5\n");
    dir.write("in", "0.99999999999999999\n-0.99999999999999999\n0\n");
    assert_eq!(printed(&dir, "millrace agg --stddev 1 --decimals 17 in"), "0.99999999999999999\n");
}

#[test]
fn records_with_long_keys_come_out_whole() {
    let cells = [
        "x".repeat(40_000),
        format!("\"{}\"", "w,".repeat(30_000)),
        format!("\"v\"\"{}\"", "v".repeat(50_000)),
        "y\0".repeat(20_000),
    ];
    let lines: Vec<_> = [2, 1, 0, 3].iter().map(|&cell| format!("7,{},end\r\n", cells[cell])).collect();
    let reversed: String = lines.iter().rev().cloned().collect();
    let case = crate::run::given("a.csv", format!("n,k,z\r\n{}", reversed.trim_end()));
    for by in ["k", "n:num,k,z"] {
        case.gives(&format!("sort --by {by} a.csv"), format!("n,k,z\r\n{}", lines.concat()));
    }
    case.gives("sort --by k:desc a.csv", format!("n,k,z\r\n{reversed}"));
}

/// The file is large enough to be sampled. Its first rows have few groups, and its last ones many.
#[test]
fn distinct_counts_of_few_groups() {
    let (dir, mut rng) = (Dir::new(), Rng::with_seed(1));
    let mut groups = BTreeMap::<_, (usize, BTreeSet<_>, BTreeSet<_>)>::new();
    let row = |number: usize| {
        // One key is the start of another, and the byte after it is the number of a shard.
        let key = if number < 300_000 { pick(&mut rng, &["a", "a0", "a1"]).into() } else { format!("b{}", number / 2) };
        let (id, name) =
            (rng.u32(..90_000), (!number.is_multiple_of(7)).then(|| format!("the name of client {}", rng.u32(..500))));
        let (count, ids, names) = groups.entry(key.clone()).or_default();
        *count += 1;
        ids.insert(id);
        names.extend(name.clone());
        vec![key, id.to_string(), name.unwrap_or_default()]
    };
    let input = table("csv", &["k", "id", "kind"], (0..310_000).map(row));
    assert!(input.len() > 512 * 16_000);
    dir.write("a.csv", input);
    let rows = groups.into_iter().map(|(key, (count, ids, names))| {
        [key].into_iter().chain([count, ids.len(), names.len()].map(|count| count.to_string())).collect()
    });
    let expected = table("csv", &["k", "count", "count_distinct_id", "count_distinct_kind"], rows);
    for engine in ["-S32M --parallel=1", "-S1G --parallel=5", "--always-spill"] {
        let command = format!("millrace agg a.csv --by k --count --count-distinct id --count-distinct kind {engine}");
        assert!(printed(&dir, &command) == expected, "{engine}");
    }
}

/// Keys of a typed table are encoded by their sign and their length in bytes.
#[cfg(feature = "parquet")]
#[test]
fn typed_integers_of_every_length_keep_their_order() {
    let edges = (0..63).flat_map(|bits| [-1, 0, 1].map(|step| (1_i64 << bits) + step)).flat_map(|edge| [edge, -edge]);
    let numbers: BTreeSet<_> = edges.chain([i64::MIN, i64::MAX]).collect();
    let lines = |numbers: &mut dyn Iterator<Item = &i64>, rest: &str| -> String {
        numbers.map(|number| format!("{number},{rest}\n")).collect()
    };
    let case = crate::run::given("a.csv", format!("n,x\n,1\n{0}{0}", lines(&mut numbers.iter().rev(), "1")));
    let (rising, falling) = (lines(&mut numbers.iter(), "2"), lines(&mut numbers.iter().rev(), "2"));
    case.0.write("b.csv", "n,y\n256.0,5\n-1.0,6\n0.5,7\n");
    printed(&case.0, "for name in a b; do millrace select $name.csv -o $name.parquet; done");
    case.gives("count a.parquet --by n --to csv", format!("n,count\n{rising},1\n"))
        .gives("count a.parquet --by n:desc --to csv", format!("n,count\n{falling},1\n"))
        .gives("dedup a.parquet --by n then join b.parquet --by n --columns y --to csv", "y\n6\n5\n");
}
