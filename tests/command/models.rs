//! Random tables through random engines, against naive models.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::common::{Dir, Engine, pick};
use crate::run::{command, text};

/// A row of a key, a number in thousandths with its spelling, and its own place.
#[derive(Clone)]
struct Row {
    key: String,
    number: Option<(i128, String)>,
    place: usize,
}

fn quoted(cell: &str) -> String {
    if cell.contains([',', '"', '\n']) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.into() }
}

impl Row {
    fn spelt(&self) -> &str {
        self.number.as_ref().map_or("", |(_, spelt)| spelt)
    }

    fn line(&self) -> String {
        format!("{},{},{}\n", quoted(&self.key), self.spelt(), self.place)
    }

    /// Empty keys come last.
    fn order(&self) -> (bool, String) {
        (self.key.is_empty(), self.key.clone())
    }
}

fn spell(thousandths: i128, scale: usize) -> String {
    let (size, sign) = (thousandths.abs(), if thousandths < 0 { "-" } else { "" });
    let text = format!("{sign}{}.{:03}", size / 1000, size % 1000);
    text[..text.len() - (3 - scale)].trim_end_matches('.').into()
}

fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let (keys, long) = (pick(rng, &[1, 4, 60]), "k".repeat(40));
    let count = pick(rng, &[0, 2, 30, 200, 200]);
    let (size, gaps) = (pick(rng, &[5, 5000, 10_i128.pow(13), 10_i128.pow(30)]), rng.bool());
    let row = |place| {
        let key = match rng.usize(..keys) {
            special @ 1..=5 => ["", "a,\"b\n", "\0", &long, "é"][special - 1].to_owned(),
            plain => format!("k{plain}"),
        };
        let scale = rng.usize(..4);
        let value = rng.i128(-size..size) * 10_i128.pow(3 - scale as u32);
        Row { key, number: (!gaps || rng.u8(..6) > 0).then(|| (value, spell(value, scale))), place }
    };
    (0..count).map(row).collect()
}

fn csv<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    rows.into_iter().fold("k,n,p\n".to_owned(), |text, row| text + &row.line())
}

/// `model` gives a command's arguments and its output, for the rows of `a.csv` and `b.csv`.
fn check(seeds: std::ops::Range<u64>, model: impl Fn(&mut Rng, &[Row], &[Row]) -> (String, String)) {
    let dir = Dir::new();
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let (a, b) = (random_rows(&mut rng), random_rows(&mut rng));
        let engine = Engine::random(&mut rng, csv(&a).len());
        dir.write("a.csv", csv(&a));
        dir.write("b.csv", csv(&b[..b.len().min(30)]));
        let (args, expected) = model(&mut rng, &a, &b[..b.len().min(30)]);
        // A row of empty cells starts with quotes, or it would be read back as no row.
        let is_blank = |line: &str| line.len() > 1 && line.trim_start_matches(',') == "\n";
        let expected: String =
            expected.split_inclusive('\n').flat_map(|line| [if is_blank(line) { "\"\"" } else { "" }, line]).collect();
        let output = command(&dir, args.split(' ')).args(engine.options()).output().unwrap();
        assert_eq!(text(&output.stdout), expected, "seed {seed}: {args} on {engine:?}: {}", text(&output.stderr));
    }
}

fn groups(rows: &[Row]) -> BTreeMap<(bool, String), Vec<&Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry(row.order()).or_default().push(row));
    groups
}

#[test]
fn sort() {
    check(0..100, |_, rows, _| {
        let mut sorted = rows.to_vec();
        sorted.sort_by_key(|row| (row.order(), row.number.is_none(), row.number.as_ref().map(|(value, _)| -value)));
        ("sort --by k,n:num:desc a.csv".into(), csv(&sorted))
    });
}

fn figure(name: &str, rows: &[&Row]) -> String {
    let numbers: Vec<_> = rows.iter().filter_map(|row| row.number.as_ref()).collect();
    let mut sorted: Vec<_> = numbers.iter().map(|(value, _)| *value).collect();
    sorted.sort_unstable();
    let (sum, count) = (sorted.iter().sum::<i128>(), sorted.len() as i128);
    let first_with = |wanted: i128| numbers.iter().find(|(value, _)| *value == wanted).unwrap().1.clone();
    match name {
        "count" => rows.len().to_string(),
        "count-distinct" => numbers.iter().map(|(value, _)| value).collect::<BTreeSet<_>>().len().to_string(),
        _ if numbers.is_empty() => String::new(),
        "sum" => spell(
            sum,
            numbers
                .iter()
                .map(|(_, spelt)| spelt.split_once('.').map_or(0, |(_, fraction)| fraction.len()))
                .max()
                .unwrap(),
        ),
        "min" => first_with(sorted[0]),
        "max" => first_with(sorted[sorted.len() - 1]),
        "first" => numbers[0].1.clone(),
        "last" => numbers[numbers.len() - 1].1.clone(),
        "mean" => {
            let (floor, twice_rest) = (sum.div_euclid(count), 2 * sum.rem_euclid(count));
            spell(floor + i128::from(twice_rest > count || (twice_rest == count && floor % 2 != 0)), 3)
        }
        _ => {
            let twice = sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2];
            let sign = if twice < 0 { "-" } else { "" };
            let exact = format!("{sign}{}{}", spell(twice.abs() / 2, 3), if twice % 2 == 0 { "" } else { "5" });
            exact.trim_end_matches('0').trim_end_matches('.').into()
        }
    }
}

#[test]
fn agg() {
    check(100..500, |rng, rows, _| {
        let all = ["count", "sum", "min", "max", "mean", "first", "last", "count-distinct", "median"];
        let known = pick(rng, &[4, 5, all.len()]);
        let names: Vec<_> = (0..rng.usize(1..5)).map(|_| pick(rng, &all[..known])).collect();
        let column =
            |name: &str, between: &str| if name == "count" { name.to_owned() } else { format!("{name}{between}n") };
        let flags: Vec<_> = names
            .iter()
            .map(|name| format!("--{}", column(name, " ").replace("distinct n", "distinct n:num")))
            .collect();
        let repeats = |at: usize| {
            let marks = "_".repeat(names[..at].iter().filter(|name| **name == names[at]).count());
            if names[at] == "count-distinct" { marks.replacen('_', "_num", 1) } else { marks }
        };
        let header: Vec<_> =
            (0..names.len()).map(|at| column(names[at], "_").replace('-', "_") + &repeats(at)).collect();
        let line = |rows: &[&Row]| names.iter().map(|name| figure(name, rows)).collect::<Vec<_>>().join(",");
        let (by, expected) = match pick(rng, &["", "k", "k", "k:fold", "k:desc,k"]) {
            "" => {
                let only = Some(line(&rows.iter().collect::<Vec<_>>())).filter(|line| !line.is_empty());
                (String::new(), format!("{}\n{}\n", header.join(","), only.unwrap_or("\"\"".into())))
            }
            by => {
                let (mut groups, parts) = (groups(rows).into_iter().collect::<Vec<_>>(), by.split(',').count());
                if parts == 2 {
                    groups.sort_by(|a, b| a.0.0.cmp(&b.0.0).then(b.0.1.cmp(&a.0.1)));
                }
                let lines = groups
                    .iter()
                    .map(|((_, key), rows)| format!("{}{}\n", format!("{},", quoted(key)).repeat(parts), line(rows)));
                (
                    format!(" --by {by}"),
                    format!("{}{}\n{}", ["k,", "k,k_,"][parts - 1], header.join(","), lines.collect::<String>()),
                )
            }
        };
        (format!("agg --decimals 3 a.csv {}{by}", flags.join(" ")), expected)
    });
}

#[test]
fn count_top() {
    check(500..560, |rng, rows, _| {
        let (mut groups, top) = (groups(rows).into_iter().collect::<Vec<_>>(), pick(rng, &[0, 1, 3, 5000]));
        groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
        let lines = groups.iter().take(top).map(|((_, key), rows)| format!("{},{}\n", quoted(key), rows.len()));
        (format!("count --by k --top {top} a.csv"), format!("k,count\n{}", lines.collect::<String>()))
    });
}

#[test]
fn dedup() {
    check(600..760, |rng, rows, _| {
        let keep = pick(rng, &["first", "last", "min:n", "max:n"]);
        let rank = |row: &Row| match (keep, &row.number) {
            ("first", _) => 0,
            ("last", _) => -(row.place as i128),
            (_, None) => i128::MAX,
            (_, Some((value, _))) => value * if keep == "min:n" { 1 } else { -1 },
        };
        let wins = |row: &&Row| {
            rows.iter().filter(|other| other.key == row.key).min_by_key(|other| rank(other)).unwrap().place == row.place
        };
        (format!("dedup --by k --keep {keep} a.csv"), csv(rows.iter().filter(|row| row.key.is_empty() || wins(row))))
    });
}

#[test]
fn join() {
    check(800..1040, |rng, left, right| {
        let kind = pick(rng, &["inner", "left", "right", "full", "semi", "anti"]);
        let matches = |row: &Row, among: &[Row]| {
            among.iter().filter(|other| other.key == row.key && !row.key.is_empty()).cloned().collect::<Vec<_>>()
        };
        let args = format!("join --kind {kind} --by k a.csv b.csv");
        if matches!(kind, "semi" | "anti") {
            return (args, csv(left.iter().filter(|row| matches(row, right).is_empty() == (kind == "anti"))));
        }
        let rest = |row: Option<&Row>| row.map_or(",,".into(), |row| format!(",{},{}", row.spelt(), row.place));
        let mut lines = Vec::new();
        let mut add = |row: &Row, left, right: Option<&Row>| {
            lines.push((row.order(), format!("{}{}{}\n", quoted(&row.key), rest(left), rest(right))))
        };
        for row in left {
            matches(row, right).iter().for_each(|other| add(row, Some(row), Some(other)));
            if matches(row, right).is_empty() && matches!(kind, "left" | "full") {
                add(row, Some(row), None);
            }
        }
        let alone = right.iter().filter(|row| matches(row, left).is_empty() && matches!(kind, "right" | "full"));
        alone.for_each(|row| add(row, None, Some(row)));
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        (args, lines.into_iter().fold("k,n,p,n_right,p_right\n".to_owned(), |text, (_, line)| text + &line))
    });
}
