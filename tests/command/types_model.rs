//! A random table and job give the same values, or a refusal, in any order of the rows, in any format, and after another step.

use fastrand::Rng;

use crate::common::{Dir, Engine, pick};
use crate::run::{shell, text};

/// The spellings of the values of each sort of column, and a test of such a column.
const SORTS: [(&[&str], &str); 10] = [
    (&["9", "10", "-3", "100", "0"], "> 9"),
    (&["9.95", "1000", "-0.5", "2.25", "10.00"], "<= 10"),
    (&["$9.95", "\"$1,000.00\"", "($2.00)", "$10"], "> 9.99"),
    (&["2026-03-14", "2025-12-25", "2026-11-02"], ">= 2026-01-01"),
    (&["25/12/2025", "03/04/2026", "14/03/2026"], "< 2026-04-01"),
    (&["2026-03-14 10:00:00", "2026-03-14T09:30:00", "2025-01-01 00:00:01"], "> 2026-03-14T09:45"),
    (&["9:30", "10:15", "23:05:09"], "< 10:00"),
    (&["True", "False", "true"], "= true"),
    (&["007", "010", "100", "042"], "= 007"),
    (&["NO", "SE", "lobby", "x y"], "> SE"),
];

/// What each job is asked, with `#` for a column. None depends on the order of the rows.
const JOBS: [&str; 9] = [
    "count --by #",
    "agg --by a --max # --count",
    "agg --min # --count-distinct #",
    "agg --sum # --mean #",
    "agg --sum id --where '# is null'",
    "agg --sum id --where '# ?'",
    "sort --by #:desc,id --limit 5 --columns id",
    "dedup --by # --keep min:id then agg --sum id",
    "join --by # --kind semi RIGHT then agg --sum id",
];

/// The rows of the columns `id`, `a` and `b`, and the tests of those. Some values come only after a sample has been taken.
fn random_table(rng: &mut Rng) -> (Vec<String>, [&'static str; 2]) {
    let (count, sorts) = (pick(rng, &[4, 40, 40, 6000]), [(); 2].map(|()| pick(rng, &SORTS)));
    let columns = sorts.map(|(values, _)| {
        let (gap, early) = (pick(rng, &["", "", "NA", "NULL", "\\N"]), rng.usize(..=values.len()));
        let stray = pick(rng, &[None, None, None, Some("other")]).filter(|_| values[0] == "NO" || values[0] == "007");
        let cell = |row: usize| match if row + 4 < count { early } else { values.len() } {
            _ if row + 1 == count && stray.is_some() => "other",
            choices if choices == 0 || rng.u8(..8) == 0 => gap,
            choices => values[rng.usize(..choices)],
        };
        (0..count).map(cell).collect::<Vec<_>>()
    });
    (
        (0..count).map(|row| format!("{row},{},{}\n", columns[0][row], columns[1][row])).collect(),
        sorts.map(|(_, test)| test),
    )
}

/// What a script prints, or `None` if it is refused.
fn outcome(dir: &Dir, script: &str) -> Option<String> {
    let output = shell(dir, script);
    assert!(matches!(output.status.code(), Some(0 | 2)), "{script}: {}", text(&output.stderr));
    output.status.success().then(|| text(&output.stdout))
}

#[test]
fn the_same_table_gives_the_same_answer() {
    let (mut answers, seeds) = (0, crate::common::seeds(24).end);
    for seed in 0..seeds {
        let (dir, rng) = (Dir::new(), &mut Rng::with_seed(seed));
        let (mut rows, tests) = random_table(rng);
        dir.write("a.csv", format!("id,a,b\n{}", rows.concat()));
        dir.write("right.csv", format!("id,a,b\n{}", rows[rows.len() - 3..].concat()));
        rng.shuffle(&mut rows);
        dir.write("shuffled.csv", format!("id,a,b\n{}", rows.concat()));
        let mut inputs = vec!["a.csv".to_owned(), "shuffled.csv".into(), "<(cat a.csv)".into()];
        for file in ["a.tsv", "a.jsonl", "a.parquet"] {
            inputs.extend(outcome(&dir, &format!("millrace select a.csv -o {file}")).map(|_| file.into()));
        }
        for _ in 0..3 {
            let column = rng.usize(..2);
            let job = pick(rng, &JOBS)
                .replace('#', ["a", "b"][column])
                .replace('?', tests[column])
                .replace("RIGHT", "right.csv");
            let (name, rest) = job.split_once(' ').unwrap();
            let mut scripts: Vec<_> = inputs.iter().map(|input| format!("{name} {input} {rest}")).collect();
            scripts.push(format!("sort --by id:desc {} then {job}", inputs[rng.usize(..inputs.len())]));
            // Values are compared, and not their spellings: each result has to be the same table as the first.
            let mut first = None;
            for (number, script) in scripts.iter().enumerate() {
                let engine = pick(rng, &Engine::EACH).options().join(" ");
                if outcome(
                    &dir,
                    &format!("millrace {script} {engine} then select --to parquet > result-{number}.parquet"),
                )
                .is_none()
                {
                    continue;
                }
                let rows = outcome(&dir, &format!("millrace select result-{number}.parquet")).unwrap();
                let (earlier, expected) = first.get_or_insert((script, rows.clone()));
                assert_eq!(without_zeros(&rows), without_zeros(expected), "seed {seed}: {script}, against {earlier}");
                answers += 1;
            }
        }
    }
    // Only the sums of what is no number, and a few tables that are in doubt, are refused.
    assert!(answers >= 16 * seeds, "{answers} answers");
}

/// The cells of some CSV, without the zeros that a column's other numbers have given their fractions.
fn without_zeros(rows: &str) -> Vec<&str> {
    let cells = rows.split([',', '\n']);
    cells.map(|cell| if cell.contains('.') { cell.trim_end_matches('0').trim_end_matches('.') } else { cell }).collect()
}
