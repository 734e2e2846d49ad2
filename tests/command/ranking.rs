//! The first rows of a result, the rows that pass `--having`, and results in parts.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::common::Engine;
use crate::run::{Case, given, printed};

/// Rows of a group, a number that is often repeated or missing, and their own number.
fn rows(rng: &mut Rng, count: usize, groups: u32) -> Vec<(String, Option<i32>, usize)> {
    (0..count)
        .map(|id| (format!("g{}", rng.u32(..groups)), (rng.u8(..9) > 0).then(|| rng.i32(-300..300)), id))
        .collect()
}

fn csv<'r>(rows: impl IntoIterator<Item = &'r (String, Option<i32>, usize)>) -> String {
    let line = |(group, value, id): &(_, Option<i32>, _)| {
        format!("{group},{},{id}\n", value.map_or(String::new(), |v| v.to_string()))
    };
    format!("g,v,id\n{}", rows.into_iter().map(line).collect::<String>())
}

fn on(engine: Engine, case: &Case, args: &str) -> String {
    printed(&case.0, &format!("millrace {args} {}", engine.options().join(" ")))
}

fn head(text: &str, lines: usize) -> String {
    text.split_inclusive('\n').take(lines).collect()
}

#[test]
fn a_limit_gives_the_start_of_the_whole_result() {
    let mut rng = Rng::with_seed(1);
    for round in 0..12 {
        let (groups, count, unique) = (rng.u32(1..40), [0, 1, 3, 400, 9000][round % 5], rng.bool());
        let mut rows = rows(&mut rng, 3000, groups);
        let case = given("t.csv", csv(&rows));
        let (engine, flag) = (Engine::random(&mut rng, 40_000), if unique { "-u" } else { "" });
        for (whole, header) in
            [("sort --by g:desc,v:num", 1), ("sort -t, -k2,2nr", 0), ("sort -s -t, -k1,1", 0), ("sort", 0)]
        {
            let expected = head(&printed(&case.0, &format!("millrace {whole} {flag} t.csv")), count + header);
            assert_eq!(
                on(engine, &case, &format!("{whole} {flag} t.csv --limit {count}")),
                expected,
                "{whole} {flag} {count}"
            );
        }
        let shuffled = printed(&case.0, "millrace shuf --seed 5 t.csv");
        assert_eq!(on(engine, &case, &format!("shuf --seed 5 -n {count} t.csv")), head(&shuffled, count + 1));

        rows.sort_by_key(|(group, value, _)| (group.clone(), value.map_or(i32::MAX, |value| -value)));
        rows.dedup_by(|one, other| unique && (&one.0, one.1) == (&other.0, other.1));
        let expected = csv(rows.chunk_by(|one, other| one.0 == other.0).flat_map(|group| group.iter().take(count)));
        assert_eq!(on(engine, &case, &format!("sort --by v:num:desc {flag} --per g --limit {count} t.csv")), expected);
    }
}

#[test]
fn a_limit_spills_nothing_even_if_every_row_beats_those_before_it() {
    let filler = "x".repeat(500);
    let case = given("t.csv", (0..100_000).fold("n,filler\n".to_owned(), |text, n| text + &format!("{n},{filler}\n")));
    for args in ["sort --by n:num:desc --limit 1000", "shuf -n 1000"] {
        assert_eq!(printed(&case.0, &format!("millrace {args} -S 32M --stats stats t.csv")).lines().count(), 1001);
        let stats: serde_json::Value = serde_json::from_str(&case.0.read("stats")).unwrap();
        assert_eq!(stats["spilled_bytes"], 0, "{args}");
    }
    // These do not fit.
    let many = printed(&case.0, "millrace sort --by n:num:desc --limit 60000 -S 32M t.csv | cut -d, -f1");
    assert!(many.lines().skip(1).eq((40_000..100_000).rev().map(|n| n.to_string())));
}

#[test]
fn results_are_tested_ordered_and_cut_as_a_model_does_it() {
    let mut rng = Rng::with_seed(2);
    for groups in [3, 50, 6000] {
        let (rows, mut totals) = (rows(&mut rng, 12_000, groups), BTreeMap::<_, (u32, Option<i32>)>::new());
        for (group, value, id) in &rows {
            let (count, sum) = totals.entry((group.clone(), id % 3)).or_default();
            (*count, *sum) = (*count + 1, value.map(|value| value + sum.unwrap_or(0)).or(*sum));
        }
        let line = |((group, rest), (count, sum)): &(_, (_, Option<i32>))| {
            let (group, rest): (&String, &usize) = (group, rest);
            format!("{group},{rest},{count},{}\n", sum.map_or(String::new(), |sum| sum.to_string()))
        };
        let text: String =
            rows.iter().map(|(group, value, id)| line(&((group.clone(), id % 3), (1, *value)))).collect();
        let (case, engine) = (given("t.csv", format!("g,r,one,v\n{text}")), Engine::random(&mut rng, text.len()));
        let check = |options: &str, rows: Vec<&_>| {
            let expected = format!("g,r,count,sum_v\n{}", rows.into_iter().map(line).collect::<String>());
            assert_eq!(
                on(engine, &case, &format!("agg t.csv --by g,r --count --sum v {options}")),
                expected,
                "{options}"
            );
        };
        let mut totals: Vec<_> = totals.into_iter().collect();
        let passes = |(_, (count, sum)): &&(_, (u32, Option<i32>))| *count > 1 || sum.is_some_and(|sum| sum < -20);
        check("--having 'count > 1 or sum_v < -20'", totals.iter().filter(passes).collect());
        let mut by_count = totals.clone();
        by_count.sort_by_key(|((_, rest), (count, _))| (*rest, !count));
        let per_rest = by_count.chunk_by(|one, other| one.0.1 == other.0.1);
        check("--top 2 --per r", per_rest.flat_map(|rows| rows.iter().take(2)).collect());
        totals.sort_by_key(|(_, (_, sum))| sum.unwrap_or(i32::MAX));
        check("--order-by sum_v", totals.iter().collect());
        check(
            "--order-by 4 --top 7 --having 'count > 1 or sum_v < -20'",
            totals.iter().filter(passes).take(7).collect(),
        );
    }
}

#[test]
fn every_kind_of_result_has_columns_to_name() {
    given("lines", "a\t\"b\nc\na\t\"b\n\n\n\n")
        .gives("count lines --having 'count > 1' --order-by count:desc", "\t3\na\t\"b\t2\n")
        .gives("count lines --having 'record ~ b$'", "a\t\"b\t2\n")
        .gives("count lines --words --having 'word != a' --order-by count", "c\t1\n\"b\t2\n")
        .gives("count lines --by 1 --having 'count = 2'", "a\t2\n")
        .refuses("count lines --having 'cuont > 1'", &["did you mean 'count'", "the result's columns"]);
    given("e.jsonl", "{\"u\":{\"id\":10},\"v\":9}\n{\"u\":{\"id\":9},\"v\":10}\n")
        .gives("agg e.jsonl --by u.id --max v --order-by u.id:desc --top 1", "{\"u.id\":10,\"max_v\":9}\n")
        .gives("agg e.jsonl --by u.id --first v --having 'first_v > 9'", "{\"u.id\":9,\"first_v\":10}\n")
        .refuses("agg e.jsonl --by u.id --max v --order-by max_w", &["did you mean 'max_v'"]);
    given("t.csv", "k;v;t\n;;2026-10-25T00:30Z\na;1,5;2026-10-25T01:30Z\nb;10,25;2026-10-24T01:30Z\n")
        .gives("agg t.csv --by k --sum v --having 'sum_v is null'", "k;sum_v\n\"\";\n")
        .gives(
            "agg t.csv --by k --max v --sum v --having 'max_v = sum_v' --order-by max_v:desc",
            "k;max_v;sum_v\nb;10,25;10.25\na;1,5;1.5\n\"\";;\n",
        )
        .gives(
            "count t.csv --by t:hour --tz Europe/Oslo --order-by t:desc --having 't >= 2026-10-25'",
            "t;count\n2026-10-25T02+01;1\n2026-10-25T02+02;1\n",
        )
        .gives("count t.csv --by t:year --order-by t", "t;count\n2026;3\n");
}

/// The files of a folder, but for `_SUCCESS`.
#[test]
fn the_first_and_last_cells_of_numbers_rank_as_numbers() {
    given("t.csv", "k,v\na,9\nb,10\nc,100\nd,NA\n")
        .gives("agg t.csv --by k --last v --top 2", "k,last_v\nc,100\nb,10\n")
        .gives("agg t.csv --by k --first v:text --top 2", "k,first_v\nd,NA\na,9\n");
}

#[test]
fn a_first_cell_that_ranks_nothing_is_not_parsed() {
    given("t.csv", "k,v\na,$5\nb,€7\n").gives("agg t.csv --by k --first v --where 'k != c'", "k,first_v\na,$5\nb,€7\n");
}

fn parts(case: &Case, folder: &str) -> Vec<String> {
    case.0
        .list(folder)
        .iter()
        .filter(|name| *name != "_SUCCESS")
        .map(|name| case.0.read(&format!("{folder}/{name}")))
        .collect()
}

#[test]
fn parts_are_nearly_equal_or_within_their_size_on_every_engine() {
    let mut rng = Rng::with_seed(3);
    let case = given("t.csv", csv(&rows(&mut rng, 20_000, 20_000)));
    let commands = ["shuf --seed 1", "sort --by g", "dedup --by g", "count --by g", "select", "sort --header"];
    for (index, command) in commands.into_iter().enumerate() {
        let whole = printed(&case.0, &format!("millrace {command} t.csv"));
        let (header, records) = whole.split_at(whole.find('\n').unwrap() + 1);
        for (kind, option) in ["--parts 20", "--part-size 30000"].into_iter().enumerate() {
            let [one, other] = [Engine::PLAIN, Engine::random(&mut rng, whole.len())].map(|engine| {
                let folder = format!("out-{index}-{kind}-{}", rng.u32(..));
                on(engine, &case, &format!("{command} t.csv {option} -o {folder}"));
                parts(&case, &folder)
            });
            assert!(one == other, "{command} {option}");
            assert!(one.iter().map(|part| part.strip_prefix(header).unwrap()).collect::<String>() == records);
            if kind == 0 {
                let share = records.lines().count() / 20;
                let counts: Vec<_> = one.iter().map(|part| part.lines().count() - 1).collect();
                assert!(counts.iter().all(|count| count.abs_diff(share) < share / 25), "{command}: {counts:?}");
            } else {
                let is_full = |pair: &[String]| pair[0].len() + pair[1][header.len()..].find('\n').unwrap() >= 30_000;
                assert!(one.iter().all(|part| part.len() <= 30_000) && one.windows(2).all(is_full), "{command}");
            }
        }
    }
    printed(
        &case.0,
        "millrace select t.csv --where 'id < 0' --part-size 1 -o none; millrace select -n 2 t.csv --part-size 1 -o two",
    );
    assert_eq!((parts(&case, "none"), parts(&case, "two").len()), (vec!["g,v,id\n".to_owned()], 2));
}
