//! Windows, as-of joins, lists and pivots of random tables, in each format and on each engine, against naive models.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::common::{Dir, Engine, pick, seeds};
use crate::run::printed;

#[derive(Clone, Copy)]
struct Row {
    id: usize,
    group: Option<u8>,
    /// The seconds since the start of a month.
    time: Option<i64>,
    cents: Option<i64>,
}

fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let (count, groups) = (pick(rng, &[2, 30, 30, 1500, 5000]), pick(rng, &[1, 3, 200]));
    let (span, gaps) = (pick(rng, &[40, 20_000, 2_000_000]), pick(rng, &[0, 10, 95]));
    let row = |id| {
        // The first row has every value, so that each column has a type.
        let mut has = |percent: u8| id == 0 || rng.u8(..100) >= percent;
        let (has_group, has_time, has_cents) = (has(gaps.min(5)), has(gaps.min(5)), has(gaps));
        Row {
            id,
            group: has_group.then(|| rng.u8(..groups)),
            time: has_time.then(|| rng.i64(0..span)),
            cents: has_cents.then(|| rng.i64(-5000..100_000)),
        }
    };
    (0..count).map(row).collect()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// `units` times ten to the minus `decimals`.
fn decimal(units: i64, decimals: u32) -> String {
    let (sign, size, one) = (if units < 0 { "-" } else { "" }, units.abs(), 10_i64.pow(decimals));
    format!("{sign}{}.{:02$}", size / one, size % one, decimals as usize)
}

fn money(cents: Option<i64>) -> String {
    cell(cents.map(|cents| decimal(cents, 2)))
}

fn name(group: Option<u8>) -> String {
    cell(group.map(|group| format!("g{group:03}")))
}

/// Writes the rows in a random format, and gives the file's name.
fn write(dir: &Dir, rng: &mut Rng, stem: &str, rows: &[Row]) -> String {
    let time =
        |at: i64| format!("2026-03-{:02}T{:02}:{:02}:{:02}", 1 + at / 86400, at / 3600 % 24, at / 60 % 60, at % 60);
    let line =
        |row: &Row| format!("{},{},{},{}\n", row.id, name(row.group), cell(row.time.map(time)), money(row.cents));
    dir.write("source.csv", format!("id,g,t,x\n{}", rows.iter().map(line).collect::<String>()));
    let file = format!("{stem}.{}", pick(rng, &["csv", "tsv", "jsonl", "parquet"]));
    printed(dir, &format!("millrace select source.csv -o {file}"));
    file
}

/// Compares the rows that a job prints with `expected`, but for the zeros at the ends of fractions.
fn check(dir: &Dir, rng: &mut Rng, job: &str, expected: &[String]) {
    let plain = |row: &str| {
        let row = row.replace('"', "");
        let cells = row.split([',', '[', ']']);
        let cells =
            cells.map(|cell| if cell.contains('.') { cell.trim_end_matches('0').trim_end_matches('.') } else { cell });
        cells.collect::<Vec<_>>().join(",")
    };
    for engine in [Engine::PLAIN, Engine::random(rng, 200_000)] {
        let script = format!("millrace {job} --to csv {}", engine.options().join(" "));
        let result = printed(dir, &script);
        for (row, expected) in result.lines().zip(expected) {
            assert_eq!(plain(row), plain(expected), "{script}");
        }
        assert_eq!(result.lines().count(), expected.len(), "{script}");
    }
}

fn missing_last<T: Ord>(one: Option<T>, other: Option<T>) -> Ordering {
    (one.is_none(), one).cmp(&(other.is_none(), other))
}

fn aggregate(function: &str, rows: &[Row]) -> String {
    let values = || rows.iter().filter_map(|row| row.cents);
    let (count, sum) = (values().count() as i64, values().sum::<i64>());
    match function {
        "count" => count.to_string(),
        _ if count == 0 => String::new(),
        "sum" => money(Some(sum)),
        "min" => money(values().min()),
        "max" => money(values().max()),
        _ => {
            let (floor, rest) = ((sum * 10_000).div_euclid(count), (sum * 10_000).rem_euclid(count));
            decimal(floor + i64::from(2 * rest > count || (2 * rest == count && floor % 2 != 0)), 6)
        }
    }
}

/// The value of a call for one row of a sorted group.
type Model = Box<dyn Fn(&[Row], usize) -> String>;

fn random_call(rng: &mut Rng, kind: u64) -> (String, Model) {
    let (steps, seconds) = (pick(rng, &[1, 2, 7, 1100, 4000]), pick(rng, &[1, 5, 3600, 900_000]));
    let function = pick(rng, &["count", "sum", "mean", "min", "max"]);
    let apart = |one: &Row, other: &Row| Some((one.time? - other.time?).abs());
    match kind {
        0 => ("row_number()".into(), Box::new(|_, at| (at + 1).to_string())),
        1 => (
            "rank()".into(),
            Box::new(|rows, at| cell(rows.iter().position(|own| own.time == rows[at].time).map(|at| at + 1))),
        ),
        2 => (
            "dense_rank()".into(),
            Box::new(|rows, at| rows[..=at].chunk_by(|a, b| a.time == b.time).count().to_string()),
        ),
        3 => (
            format!("lag(x, {steps})"),
            Box::new(move |rows, at| money(at.checked_sub(steps).and_then(|at| rows[at].cents))),
        ),
        4 => (format!("lead(id, {steps})"), Box::new(move |rows, at| cell(rows.get(at + steps).map(|row| row.id)))),
        5 => ("fill(x)".into(), Box::new(|rows, at| money(rows[..=at].iter().rev().find_map(|row| row.cents)))),
        6 => (
            "abs(t - lag(t))".into(),
            Box::new(move |rows, at| cell(at.checked_sub(1).and_then(|last| apart(&rows[last], &rows[at])))),
        ),
        7 => (format!("running_{function}(x)"), Box::new(move |rows, at| aggregate(function, &rows[..=at]))),
        8 => (format!("group_{function}(x)"), Box::new(move |rows, _| aggregate(function, rows))),
        9 => {
            let model = move |rows: &[Row], at: usize| aggregate(function, &rows[(at + 1).saturating_sub(steps)..=at]);
            (format!("moving_{function}(x, {steps})"), Box::new(model))
        }
        10 => {
            let model = move |rows: &[Row], at: usize| {
                let first = rows.iter().position(|own| apart(own, &rows[at]).is_some_and(|gap| gap < seconds));
                cell(first.map(|first| aggregate(function, &rows[first..=at])))
            };
            (format!("moving_{function}(x, {seconds}s)"), Box::new(model))
        }
        _ => {
            let model = move |rows: &[Row], at: usize| {
                let pauses = rows[..=at].windows(2).filter(|pair| apart(&pair[0], &pair[1]) > Some(seconds));
                cell(rows[at].time.map(|_| pauses.count() + 1))
            };
            (format!("session({seconds}s)"), Box::new(model))
        }
    }
}

#[test]
fn windows() {
    for seed in seeds(36) {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let mut rows = random_rows(rng);
        let (file, is_grouped, descends, keeps_order) =
            (write(&dir, rng, "a", &rows), rng.u8(..4) > 0, rng.bool(), rng.bool());
        let calls = [seed % 12, rng.u64(..12), rng.u64(7..12)].map(|kind| random_call(rng, kind));
        let group = |row: &Row| row.group.filter(|_| is_grouped);
        let time = |row: &Row| row.time.map(|time| if descends { -time } else { time });
        rows.sort_by(|a, b| missing_last(group(a), group(b)).then(missing_last(time(a), time(b))));
        let mut expected = Vec::new();
        for rows in rows.chunk_by(|a, b| group(a) == group(b)) {
            let values = |at| calls.iter().map(|(_, model)| model(rows, at)).collect::<Vec<_>>().join(",");
            expected.extend(rows.iter().enumerate().map(|(at, row)| (row.id, format!("{},{}", row.id, values(at)))));
        }
        let mut job = format!("window {file} --columns id,a,b,c --by t{}", if descends { ":desc" } else { "" });
        job.extend(calls.iter().zip(["a", "b", "c"]).map(|((call, _), name)| format!(" --let '{name} = {call}'")));
        job.extend(is_grouped.then_some(" --per g"));
        if keeps_order {
            job += " --input-order";
            expected.sort();
        }
        let expected: Vec<_> =
            ["id,a,b,c".into()].into_iter().chain(expected.into_iter().map(|(_, row)| row)).collect();
        check(&dir, rng, &job, &expected);
    }
}

#[test]
fn as_of_joins() {
    for seed in seeds(30) {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let (mut left, right) = (random_rows(rng), random_rows(rng));
        let files = [write(&dir, rng, "left", &left), write(&dir, rng, "right", &right)].join(" ");
        let (has_key, keeps_all, keeps_order) = (rng.u8(..3) > 0, rng.bool(), rng.bool());
        let within = pick(rng, &[None, None, Some(0), Some(3), Some(3600)]);
        let mut job = format!("join {files} --as-of t --columns id,id_right,x_right");
        let flags = [(has_key, " --by g"), (keeps_all, " --kind left"), (keeps_order, " --input-order")];
        job.extend(flags.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag)));
        job.extend(within.map(|seconds| format!(" --within {seconds}s")));
        if !keeps_order {
            let group = |row: &Row| row.group.filter(|_| has_key);
            left.sort_by(|a, b| missing_last(group(a), group(b)).then(missing_last(a.time, b.time)));
        }
        let mut expected = vec!["id,id_right,x_right".to_owned()];
        for row in &left {
            let has_same_key = |other: &&Row| !has_key || (row.group.is_some() && row.group == other.group);
            let is_near = |other: &&Row| {
                row.time
                    .zip(other.time)
                    .is_some_and(|(own, other)| (0..=within.unwrap_or(i64::MAX)).contains(&(own - other)))
            };
            match right.iter().filter(has_same_key).filter(is_near).max_by_key(|other| other.time) {
                Some(other) => expected.push(format!("{},{},{}", row.id, other.id, money(other.cents))),
                None => expected.extend(keeps_all.then(|| format!("{},,", row.id))),
            }
        }
        check(&dir, rng, &job, &expected);
    }
}

/// The rows of each group, in the order of the groups.
fn groups(rows: &[Row]) -> impl Iterator<Item = (String, Vec<Row>)> {
    let mut groups = BTreeMap::<_, Vec<Row>>::new();
    rows.iter().for_each(|row| groups.entry((row.group.is_none(), name(row.group))).or_default().push(*row));
    groups.into_iter().map(|((_, name), rows)| (name, rows))
}

#[test]
fn lists_and_their_elements() {
    for seed in seeds(12) {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let rows = random_rows(rng);
        let job = format!("agg {} --by g --list x --sum total=x", write(&dir, rng, "a", &rows));
        let (mut lists, mut elements) = (vec!["g,list_x,total".to_owned()], vec!["g,list_x".to_owned()]);
        for (name, rows) in groups(&rows) {
            let values: Vec<_> = rows.iter().filter(|row| row.cents.is_some()).map(|row| money(row.cents)).collect();
            let quote = if values.len() > 1 { "\"" } else { "" };
            lists.push(format!("{name},{quote}[{}]{quote},{}", values.join(","), aggregate("sum", &rows)));
            elements.extend(values.iter().map(|value| format!("{name},{value}")));
        }
        check(&dir, rng, &job, &lists);
        let explode = "select --explode list_x --columns g,list_x";
        check(&dir, rng, &format!("{job} then {explode}"), &elements);
        let file = pick(rng, &["lists.jsonl", "lists.parquet"]);
        printed(&dir, &format!("millrace {job} -o {file}"));
        check(&dir, rng, &format!("{explode} {file}"), &elements);
    }
}

#[test]
fn pivots() {
    for seed in seeds(12) {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let rows = random_rows(rng);
        let (file, function) = (write(&dir, rng, "a", &rows), pick(rng, &["sum", "mean", "min", "max"]));
        let ends: BTreeSet<_> = rows.iter().map(|row| row.id % 12).collect();
        let mut expected = vec![format!("g{}", ends.iter().map(|end| format!(",{end}")).collect::<String>())];
        for (name, rows) in groups(&rows) {
            let of = |end: &usize| rows.iter().copied().filter(|row| row.id % 12 == *end).collect::<Vec<_>>();
            expected.push(ends.iter().fold(name, |row, end| format!("{row},{}", aggregate(function, &of(end)))));
        }
        check(&dir, rng, &format!("agg {file} --by g --let 'end = id % 12' --pivot end --{function} x"), &expected);
    }
}

#[test]
fn descriptions() {
    for seed in seeds(8) {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let rows = random_rows(rng);
        let job = format!(
            "describe {} --distinct then select --where 'column = x' --drop type",
            write(&dir, rng, "a", &rows)
        );
        let [count, min, max, mean] = ["count", "min", "max", "mean"].map(|function| aggregate(function, &rows));
        let missing = rows.iter().filter(|row| row.cents.is_none()).count();
        let distinct = rows.iter().filter_map(|row| row.cents).collect::<BTreeSet<_>>().len();
        let row = format!("x,{count},{missing},{min},{max},{mean},{distinct}");
        check(&dir, rng, &job, &["column,values,missing,min,max,mean,distinct".into(), row]);
    }
}
