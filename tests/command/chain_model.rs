//! Random chains, against a naive model and against their own commands run one after another.

use std::cmp::Ordering;

use fastrand::Rng;

use crate::common::{Dir, Engine, pick};
use crate::run::printed;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Number(i64),
    Text(String),
    Missing,
}

type Row = Vec<Cell>;

#[derive(Clone)]
struct Table {
    /// The name of each column, and whether it has numbers.
    columns: Vec<(String, bool)>,
    rows: Vec<Row>,
}

impl Cell {
    fn number(&self) -> Option<i64> {
        if let Self::Number(number) = *self { Some(number) } else { None }
    }

    fn of(number: Option<i64>) -> Self {
        number.map_or(Self::Missing, Self::Number)
    }

    /// Missing values come last in this order too.
    fn descending(&self, other: &Self) -> Ordering {
        if [self, other].contains(&&Self::Missing) { self.cmp(other) } else { other.cmp(self) }
    }
}

impl Table {
    fn random(rng: &mut Rng, names: [&str; 4], count: usize) -> Self {
        let mut rows = Vec::new();
        for number in 1..=count as i64 {
            let text = pick(rng, &["red", "green", "a, b", "blå", "say \"no\""]);
            let cells =
                [Cell::Text(format!("k{}", rng.u32(..40))), Cell::Number(rng.i64(-20..200)), Cell::Text(text.into())];
            // The first row has every cell, so that the columns show in any format.
            let [key, figure, text] =
                cells.map(|cell| if number > 1 && rng.u8(..12) == 0 { Cell::Missing } else { cell });
            rows.push(vec![key, Cell::Number(number), figure, text]);
        }
        Self { columns: names.map(String::from).into_iter().zip([false, true, true, false]).collect(), rows }
    }

    fn names(&self) -> String {
        self.columns.iter().map(|(name, _)| &name[..]).collect::<Vec<_>>().join(",")
    }

    fn csv(&self) -> String {
        let cell = |cell: &Cell| match cell {
            Cell::Number(number) => number.to_string(),
            Cell::Text(text) if text.contains([',', '"']) => format!("\"{}\"", text.replace('"', "\"\"")),
            Cell::Text(text) => text.clone(),
            Cell::Missing => String::new(),
        };
        let line = |row: &Row| {
            let mark = if row.iter().all(|cell| *cell == Cell::Missing) { "\"\"" } else { "" };
            format!("{mark}{}\n", row.iter().map(cell).collect::<Vec<_>>().join(","))
        };
        self.rows.iter().map(line).fold(self.names() + "\n", |text, line| text + &line)
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(own, _)| own == name)
    }

    fn keep_columns(&mut self, places: &[usize]) {
        self.columns = places.iter().map(|&place| self.columns[place].clone()).collect();
        self.rows.iter_mut().for_each(|row| *row = places.iter().map(|&place| row[place].clone()).collect());
    }

    /// Makes each group a row of its key and of the `figures` that `compute` gives.
    fn group(&mut self, key: usize, figures: &[String], compute: impl Fn(&[Row]) -> Row) {
        self.rows.sort_by(|one, other| one[key].cmp(&other[key]));
        let groups = self.rows.chunk_by(|one, other| one[key] == other[key]);
        self.rows = groups.map(|rows| [vec![rows[0][key].clone()], compute(rows)].concat()).collect();
        self.columns =
            [self.columns[key].clone()].into_iter().chain(figures.iter().map(|name| (name.clone(), true))).collect();
    }

    /// Joins it by its column `key` with the first of `right`.
    fn join(&mut self, key: usize, right: &Self, kind: &str, in_input_order: bool) {
        let is_match = |one: &Cell, other: &Row| *one != Cell::Missing && *one == other[0];
        if matches!(kind, "semi" | "anti") {
            return self
                .rows
                .retain(|row| right.rows.iter().any(|other| is_match(&row[key], other)) == (kind == "semi"));
        }
        self.keep_columns(
            &[key].into_iter().chain((0..self.columns.len()).filter(|&place| place != key)).collect::<Vec<_>>(),
        );
        let mut rows = Vec::new();
        for row in &self.rows {
            let before = rows.len();
            rows.extend(
                right.rows.iter().filter(|other| is_match(&row[0], other)).map(|other| [row, &other[1..]].concat()),
            );
            if rows.len() == before && matches!(kind, "left" | "full") {
                rows.push([row.clone(), vec![Cell::Missing; 3]].concat());
            }
        }
        for other in right.rows.iter().filter(|_| matches!(kind, "right" | "full")) {
            if !self.rows.iter().any(|row| is_match(&row[0], other)) {
                rows.push([&other[..1], &vec![Cell::Missing; self.columns.len() - 1], &other[1..]].concat());
            }
        }
        if !in_input_order {
            rows.sort_by(|one, other| one[0].cmp(&other[0]));
        }
        let text = if self.place("s").is_some() { "s_right" } else { "s" };
        self.columns.extend([("m".into(), true), ("y".into(), true), (text.into(), false)]);
        self.rows = rows;
    }

    /// Keeps the rows that pass a random test of a column, and gives that test.
    fn filter(&mut self, rng: &mut Rng, place: usize) -> String {
        let (name, is_number) = self.columns[place].clone();
        if !is_number {
            let listed = ["red", "k1", "k2", "k3", "k4", "k5", "k6"];
            self.rows.retain(|row| !listed.iter().any(|text| row[place] == Cell::Text((*text).into())));
            return format!("{name} not in ({})", listed.join(", "));
        }
        let (operator, limit) = (pick(rng, &["<", ">", "!="]), rng.i64(5..100));
        self.rows.retain(|row| match (operator, row[place].number()) {
            ("!=", number) => number != Some(limit),
            (_, number) => number.is_some_and(|number| if operator == "<" { number < limit } else { number > limit }),
        });
        format!("{name} {operator} {limit}")
    }

    /// Applies a random command, and gives it. `{}` stands for its input, and `other` is the name of the file of `right`.
    fn step(&mut self, rng: &mut Rng, number: usize, (right, other): (&Self, &str)) -> String {
        let columns = self.columns.clone();
        let (one, two) = (rng.usize(..columns.len()), rng.usize(..columns.len()));
        let name = |place: usize| &columns[place].0;
        let typed = |place: usize| format!("{}:{}", name(place), if columns[place].1 { "num" } else { "text" });
        // An aggregate whose key has no named type does not see the order of its input.
        let key = if columns[one].1 { typed(one) } else { name(one).clone() };
        match (rng.u8(..13), rng.choice((0..columns.len()).filter(|&place| columns[place].1).collect::<Vec<_>>())) {
            (0, _) => format!("select {{}} --where '{}'", self.filter(rng, one)),
            (1, Some(figure)) => {
                self.rows
                    .iter_mut()
                    .for_each(|row| row.push(Cell::of(row[figure].number().map(|number| 2 * number + 1))));
                self.columns.push((format!("n{number}"), true));
                format!("select {{}} --let 'n{number} = {} * 2 + 1'", name(figure))
            }
            (2, _) if one != two => {
                self.keep_columns(&[two, one]);
                self.columns[1].0 = format!("c{number}");
                format!("select {{}} --columns {},c{number}={}", name(two), name(one))
            }
            (3, _) if columns.len() > 2 => {
                self.keep_columns(&(0..columns.len()).filter(|&place| place != one).collect::<Vec<_>>());
                format!("select {{}} --drop {}", name(one))
            }
            (4, _) => {
                let option = pick(rng, &["", "", " -u", " --limit 30"]);
                self.rows.sort_by(|row, other| row[one].descending(&other[one]).then(row[two].cmp(&other[two])));
                self.rows
                    .dedup_by(|row, other| option == " -u" && (&row[one], &row[two]) == (&other[one], &other[two]));
                self.rows.truncate(if option == " --limit 30" { 30 } else { usize::MAX });
                format!("sort {{}} --by {}:desc,{}{option}", typed(one), typed(two))
            }
            (5, _) => {
                let (keep, mut seen) = (pick(rng, &["first", "last"]), std::collections::BTreeSet::new());
                let turn = |rows: &mut Vec<Row>| {
                    if keep == "last" {
                        rows.reverse()
                    }
                };
                turn(&mut self.rows);
                self.rows.retain(|row| row[one] == Cell::Missing || seen.insert(row[one].clone()));
                turn(&mut self.rows);
                format!("dedup {{}} --by {} --keep {keep}", name(one))
            }
            (6, _) => {
                let limit = rng.usize(1..100);
                self.rows.truncate(limit);
                format!("select {{}} --limit {limit}")
            }
            (7 | 8, Some(figure)) if figure != one => {
                let (test, word, of) =
                    (self.filter(rng, one), pick(rng, &["max", "min", "first", "last"]), name(figure));
                self.group(one, &[format!("sum_{of}"), format!("{word}_{of}")], |rows| {
                    let mut numbers = rows.iter().filter_map(|row| row[figure].number());
                    let sum = numbers.clone().reduce(|sum, number| sum + number);
                    let picked = match word {
                        "max" => numbers.max(),
                        "min" => numbers.min(),
                        "first" => numbers.next(),
                        _ => numbers.next_back(),
                    };
                    vec![Cell::of(sum), Cell::of(picked)]
                });
                format!("agg {{}} --by {key} --sum {of} --{word} {of} --where '{test}'")
            }
            (9.., _) if let (Some(key), None, None) = (self.place("k"), self.place("m"), self.place("y")) => {
                let kind = pick(rng, &["inner", "inner", "left", "right", "full", "semi", "anti"]);
                let (option, mut right) =
                    (pick(rng, &["", "", " --input-order", " --right-where 'y > 50'"]), right.clone());
                right.rows.retain(|row| !option.contains("where") || row[2].number().is_some_and(|number| number > 50));
                self.join(key, &right, kind, option == " --input-order");
                format!("join {{}} {other} --by k --kind {kind}{option}")
            }
            _ if name(one) != "count" => {
                self.group(one, &["count".into()], |rows| vec![Cell::Number(rows.len() as i64)]);
                format!("count {{}} --by {key}")
            }
            _ => "select {}".into(),
        }
    }
}

fn assert_gives(dir: &Dir, chain: &str, expected: &str) {
    for engine in Engine::EACH {
        let found = printed(dir, &format!("millrace {chain} {}", engine.options().join(" ")));
        let differing = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert!(found == expected, "{chain} on {engine:?}: {differing:?}");
    }
}

#[test]
fn a_random_chain_gives_what_the_model_and_its_own_commands_do() {
    let (dir, mut rng, mut tried) = (Dir::new(), Rng::with_seed(28), 0);
    let formats = ["csv", "tsv", "jsonl", if cfg!(feature = "parquet") { "parquet" } else { "csv" }];
    for sizes in [[300, 60], [2500, 50], [60, 400], [200, 200]] {
        let (left, right) = (
            Table::random(&mut rng, ["k", "id", "x", "s"], sizes[0]),
            Table::random(&mut rng, ["k", "m", "y", "s"], sizes[1]),
        );
        for (side, table) in [("left", &left), ("right", &right)] {
            dir.write("table.txt", table.csv());
            formats.iter().for_each(|to| {
                _ = printed(&dir, &format!("millrace select --format csv table.txt --to {to} > {side}.{to}"))
            });
        }
        for _ in 0..25 {
            let (format, mut table, mut has_values) = (pick(&mut rng, &formats), left.clone(), true);
            // The numbers of text would be strings in JSON, and those of JSON text in Parquet.
            let other = format!("right.{}", if format.ends_with("sv") { pick(&mut rng, &formats) } else { format });
            let mut steps = Vec::new();
            for number in 0..rng.usize(2..6) {
                steps.push(table.step(&mut rng, number, (&right, &other)));
                // A column with no values has no type in a file, and in JSON it may not be there at all.
                has_values &=
                    (0..table.columns.len()).all(|place| table.rows.iter().any(|row| row[place] != Cell::Missing));
            }
            if !has_values {
                continue;
            }
            let mut input = format!("left.{format}");
            let chain = steps.join(" then ").replacen("{}", &input, 1).replace("{} ", "").replace("{}", "");
            assert_gives(&dir, &format!("{chain} then select --columns {} --to csv", table.names()), &table.csv());
            for (number, step) in steps.iter().enumerate() {
                let step = step.replace("{}", &std::mem::replace(&mut input, format!("{number}.{format}")));
                printed(&dir, &format!("millrace {step} -o {input}"));
            }
            assert_gives(
                &dir,
                &chain,
                &printed(&dir, &format!("{} {input}", if format == "parquet" { "millrace select" } else { "cat" })),
            );
            tried += 1;
        }
    }
    assert!(tried > 70, "{tried}");
}
