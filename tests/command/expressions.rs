//! The language of `--where` and `--let`: random expressions against a naive model, and random text against the parser.

use std::cmp::Ordering;

use fastrand::Rng;
use millrace::ErrorKind;
use millrace::ops::{Destination, Select, Tables};
use num_bigint::{BigInt, Sign};

use crate::common::{Dir, Engine};
use crate::run::given;

/// The model's numbers are integers, in units of ten to the minus this. No test has more decimals.
const DECIMALS: u32 = 400;

fn ten_to(power: u32) -> BigInt {
    BigInt::from(10).pow(power)
}

fn number(text: &str) -> Option<BigInt> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    (!text.is_empty())
        .then(|| format!("{whole}{fraction}").parse::<BigInt>().unwrap() * ten_to(DECIMALS - fraction.len() as u32))
}

/// `top / bottom`, rounded half to even at so many decimals.
fn rounded(top: &BigInt, bottom: &BigInt, decimals: u32) -> BigInt {
    let (scaled, divisor) = (top.magnitude() * ten_to(decimals).magnitude(), bottom.magnitude());
    let (floor, twice_rest) = (&scaled / divisor, &scaled % divisor * 2_u32);
    let size = &floor + u32::from(twice_rest > *divisor || (twice_rest == *divisor && floor.bit(0)));
    BigInt::from_biguint(top.sign() * bottom.sign(), size) * ten_to(DECIMALS - decimals)
}

fn divided(top: &BigInt, bottom: &BigInt, decimals: u32) -> Option<BigInt> {
    let usual = (bottom.sign() != Sign::NoSign).then(|| rounded(top, bottom, decimals))?;
    if usual.sign() != Sign::NoSign || top.sign() == Sign::NoSign {
        return Some(usual);
    }
    let has_six_digits = |&decimals: &u32| (top * ten_to(decimals) / bottom).magnitude() >= ten_to(5).magnitude();
    Some(rounded(top, bottom, (decimals..).find(has_six_digits).unwrap()))
}

/// The columns `a`, `b` and `c` have numbers, and `s` and `t` text.
type Row = [String; 5];

/// How an expression is spelt, how tightly that binds, and its value in each row.
struct Expression<T> {
    text: String,
    level: u8,
    values: Vec<T>,
}

const ATOM: u8 = 9;

impl<T> Expression<T> {
    /// Its text, as an operand that has to bind as tightly as `level`.
    fn at(&self, level: u8) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text.clone() }
    }

    fn map<U>(&self, text: String, level: u8, each: impl Fn(usize, &T) -> U) -> Expression<U> {
        Expression {
            text,
            level,
            values: self.values.iter().enumerate().map(|(row, value)| each(row, value)).collect(),
        }
    }
}

struct Generator<'r> {
    rng: &'r mut Rng,
    rows: &'r [Row],
}

fn random_number(rng: &mut Rng, kinds: u8) -> String {
    match rng.u8(..kinds) {
        0 => format!("{}.{:02}", rng.i32(-99..99), rng.u8(..100)),
        1 => rng.i8(-3..4).to_string(),
        2 => format!("{}.5", rng.u8(..9)),
        3 => String::new(),
        4 => rng.i64(-999_999_999_999_999_999..=999_999_999_999_999_999).to_string(),
        _ => format!("{}.{:09}", rng.i128(..) >> 50, rng.u32(..1000)),
    }
}

fn random_text(rng: &mut Rng) -> String {
    (0..rng.usize(..4)).map(|_| rng.choice(["x", "Y", "ø", "É", "z z", ","]).unwrap()).collect()
}

impl Generator<'_> {
    fn leaf<T>(&self, text: String, value: impl Fn(&Row) -> T) -> Expression<T> {
        Expression { text, level: ATOM, values: self.rows.iter().map(value).collect() }
    }

    fn choice<T: Clone>(
        &mut self,
        depth: u8,
        make: fn(&mut Self, u8) -> Expression<T>,
        is_missing: fn(&T) -> bool,
    ) -> Expression<T> {
        let (one, two) = (make(self, depth), make(self, depth));
        if self.rng.bool() {
            let pick = |row: usize, own: &T| if is_missing(own) { &two.values[row] } else { own }.clone();
            return one.map(format!("coalesce({}, {})", one.text, two.text), ATOM, pick);
        }
        let test = self.test(depth);
        let pick = |row: usize, &passes: &bool| if passes { &one } else { &two }.values[row].clone();
        test.map(format!("if({}, {}, {})", test.text, one.text, two.text), ATOM, pick)
    }

    fn number(&mut self, depth: u8) -> Expression<Option<BigInt>> {
        let kind = self.rng.u8(..if depth == 0 { 3 } else { 14 });
        if kind < 2 {
            let column = self.rng.usize(..3);
            let name = [["a", "b", "c"], ["`a`", "$2", "`c`"]][usize::from(self.rng.u8(..4) == 0)][column];
            return self.leaf(name.into(), |row| number(&row[column]));
        } else if kind == 2 {
            let text = random_number(self.rng, 3).replace('-', "");
            return self.leaf(text.clone(), |_| number(&text));
        }
        let (decimals, one) = (self.rng.choice([0, 1, 2, 10]).unwrap(), self.number(depth - 1));
        match kind {
            3 => one.map(format!("-{}", one.at(ATOM)), 8, |_, value| value.as_ref().map(|value| -value)),
            4 => one.map(format!("abs({})", one.text), ATOM, |_, value| {
                value.as_ref().map(|value| value.magnitude().clone().into())
            }),
            5 => {
                let text = if decimals == 0 {
                    format!("round({})", one.text)
                } else {
                    format!("round({}, {decimals})", one.text)
                };
                one.map(text, ATOM, |_, value| value.as_ref().map(|value| rounded(value, &ten_to(DECIMALS), decimals)))
            }
            6 => {
                let text = self.text(depth - 1);
                text.map(format!("len({})", text.text), ATOM, |_, text| number(&text.chars().count().to_string()))
            }
            8 => {
                let two = self.number(depth - 1);
                one.map(format!("round({} / {}, {decimals})", one.at(6), two.at(7)), ATOM, |row, one| {
                    let two = two.values[row].as_ref().filter(|two| two.sign() != Sign::NoSign)?;
                    Some(rounded(one.as_ref()?, two, decimals))
                })
            }
            7 => self.choice(depth - 1, Self::number, Option::is_none),
            _ => {
                let (two, (mark, level)) =
                    (self.number(depth - 1), self.rng.choice([('+', 5), ('-', 5), ('*', 6)]).unwrap());
                one.map(format!("{} {mark} {}", one.at(level), two.at(level + 1)), level, |row, one| {
                    let (one, two) = one.as_ref().zip(two.values[row].as_ref())?;
                    match mark {
                        '+' => Some(one + two),
                        '-' => Some(one - two),
                        _ => Some(one * two / ten_to(DECIMALS)),
                    }
                })
            }
        }
    }

    fn text(&mut self, depth: u8) -> Expression<String> {
        let kind = self.rng.u8(..if depth == 0 { 3 } else { 10 });
        if kind < 2 {
            return self.leaf(["s", "t"][usize::from(kind)].into(), |row| row[3 + usize::from(kind)].clone());
        } else if kind == 2 {
            let text = random_text(self.rng) + self.rng.choice(["", " ", " and ", "(", "="]).unwrap();
            return self.leaf(format!("'{text}'"), |_| text.clone());
        }
        let one = self.text(depth - 1);
        match kind {
            3 => one.map(format!("lower({})", one.text), ATOM, |_, text| text.to_lowercase()),
            4 => one.map(format!("UPPER({})", one.text), ATOM, |_, text| text.to_uppercase()),
            5 => one.map(format!("trim({})", one.text), ATOM, |_, text| text.trim().into()),
            6 => {
                let (start, len) = (self.rng.choice([-2, -1, 1, 2, 5]).unwrap(), self.rng.usize(..3));
                one.map(format!("substr({}, {start}, {len})", one.text), ATOM, |_, text| {
                    let skipped =
                        if start < 0 { text.chars().count().saturating_add_signed(start) } else { start as usize - 1 };
                    text.chars().skip(skipped).take(len).collect()
                })
            }
            7 => one.map(format!("extract({}, 'x(.)')", one.text), ATOM, |_, text| {
                text.split_once('x').and_then(|(_, rest)| rest.chars().next()).into_iter().collect()
            }),
            8 => self.choice(depth - 1, Self::text, String::is_empty),
            _ => {
                let two = self.text(depth - 1);
                one.map(format!("concat({}, {})", one.text, two.text), ATOM, |row, text| {
                    format!("{text}{}", two.values[row])
                })
            }
        }
    }

    /// Compares values that are `None` if they are missing.
    fn compare<T: Ord>(&mut self, one: &Expression<Option<T>>, two: &Expression<Option<T>>) -> Expression<bool> {
        let operators = [
            ("=", Ordering::is_eq as fn(_) -> _),
            ("!=", Ordering::is_ne),
            ("<", Ordering::is_lt),
            (">=", Ordering::is_ge),
        ];
        let (mark, admits) = self.rng.choice(operators).unwrap();
        // On the left, digits alone are a column's number. On the right, a sum of no columns may be text.
        let left = if one.text.contains(char::is_alphabetic) { one.text.clone() } else { format!("({})", one.text) };
        let is_plain = two.level == ATOM || two.text.contains(['a', 'b', 'c']);
        let right = if is_plain { two.text.clone() } else { format!("coalesce({})", two.text) };
        one.map(format!("{left} {mark} {right}"), 4, |row, one| match (one, &two.values[row]) {
            (Some(_), None) | (None, Some(_)) => mark == "!=",
            (one, two) => admits(one.cmp(two)),
        })
    }

    fn test(&mut self, depth: u8) -> Expression<bool> {
        let inner = depth.saturating_sub(1);
        match self.rng.u8(..if depth == 0 { 6 } else { 10 }) {
            0 | 1 => {
                let (one, two) = (self.number(inner), self.number(inner));
                self.compare(&one, &two)
            }
            2 => {
                let [one, two] = [(); 2].map(|()| self.text(inner));
                let [one, two] = [one, two].map(|side| {
                    side.map(side.text.clone(), ATOM, |_, text| Some(text.clone()).filter(|text| !text.is_empty()))
                });
                self.compare(&one, &two)
            }
            3 => self.leaf("b is not null".into(), |row| !row[1].is_empty()),
            4 => self
                .leaf("c not in (1, 2.0, -3)".into(), |row| !["1", "2", "-3"].map(number).contains(&number(&row[2]))),
            5 => {
                let text = self.text(inner);
                text.map(format!("{} ~ '^x|ø$'", text.text), 4, |_, text| text.starts_with('x') || text.ends_with('ø'))
            }
            6 => {
                let test = self.test(inner);
                test.map(format!("not {}", test.at(3)), 3, |_, passes| !passes)
            }
            kind => {
                let ((word, level), one, two) =
                    (if kind == 7 { ("or", 1) } else { ("and", 2) }, self.test(inner), self.test(inner));
                let join = |row: usize, &one: &bool| {
                    if word == "or" { one || two.values[row] } else { one && two.values[row] }
                };
                one.map(format!("{} {word} {}", one.at(level), two.at(level)), level, join)
            }
        }
    }
}

/// The rows of `select` on `t.csv`.
fn select(
    dir: &Dir,
    engine: Engine,
    lets: &[String],
    filters: &[String],
    columns: &str,
) -> millrace::Result<Vec<csv::StringRecord>> {
    let tables =
        Tables { paths: vec![dir.join("t.csv")], lets: lets.into(), filters: filters.into(), ..Tables::default() };
    let (path, columns) = (Some(dir.join("out.csv")), Some(columns.into()));
    Select { tables, ..Select::default() }
        .run(&Destination { path, columns, ..Destination::default() }, &engine.config())?;
    Ok(csv::Reader::from_path(dir.join("out.csv")).unwrap().records().filter_map(Result::ok).collect())
}

#[test]
fn random_expressions_have_the_values_that_a_model_gives() {
    let dir = Dir::new();
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let kinds = rng.u8(1..7);
        let cell = |rng: &mut Rng, column| if column < 3 { random_number(rng, kinds) } else { random_text(rng) };
        let rows: Vec<Row> = (0..30).map(|_| std::array::from_fn(|column| cell(rng, column))).collect();
        let line = |(id, [a, b, c, s, t]): (usize, &Row)| format!("{a},{b},{c},\"{s}\",\"{t}\",{id}\n");
        dir.write("t.csv", format!("a,b,c,s,t,id\n{}", rows.iter().enumerate().map(line).collect::<String>()));
        let (engine, mut generator) =
            (Engine { spill: false, ..Engine::random(rng, 60_000) }, Generator { rng, rows: &rows });
        let (n, u, p, filter) = (generator.number(3), generator.text(3), generator.test(3), generator.test(2));
        let lets = [format!("n = {}", n.text), format!("u = {}", u.text), format!("p = {}", p.text)];
        let context = format!("seed {seed}: {lets:?} where {}", filter.text);
        let result = select(&dir, engine, &lets, std::slice::from_ref(&filter.text), "id,n,u,p").expect(&context);
        let ids: Vec<usize> = result.iter().map(|row| row[0].parse().unwrap()).collect();
        assert_eq!(ids, (0..rows.len()).filter(|&id| filter.values[id]).collect::<Vec<_>>(), "{context}");
        for (row, id) in result.iter().zip(ids) {
            assert!(number(&row[1]) == n.values[id], "n is {} for {:?}; {context}", &row[1], rows[id]);
            assert_eq!((&row[2], &row[3]), (&*u.values[id], &*p.values[id].to_string()), "{:?}; {context}", rows[id]);
        }
    }
}

#[test]
fn random_quotients_print_as_the_exact_ones_round_and_keep_17_digits() {
    let dir = Dir::new();
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let kinds = rng.u8(1..7);
        let rows: Vec<_> = (0..200).map(|_| [(); 2].map(|()| random_number(rng, kinds))).collect();
        dir.write("t.csv", format!("a,b,id\n{}", rows.iter().map(|[a, b]| format!("{a},{b},0\n")).collect::<String>()));
        let lets = ["q = a / b", "back = round(q * b, 150)"].map(String::from);
        let result = select(&dir, Engine::PLAIN, &lets, &[], "q,back,id").unwrap();
        assert_eq!(result.len(), rows.len());
        for (row, [a, b]) in result.iter().zip(&rows) {
            let expected = number(a).zip(number(b)).and_then(|(a, b)| divided(&a, &b, 6));
            assert!(number(&row[0]) == expected, "{a} / {b} is {}", &row[0]);
            if let Some((back, exact)) = number(&row[1]).zip(number(a)) {
                assert!(
                    ((back - &exact) * ten_to(17)).magnitude() <= exact.magnitude(),
                    "{a} / {b} * {b} is {}",
                    &row[1]
                );
            }
        }
    }
}

#[test]
fn any_text_is_an_expression_or_gets_a_message() {
    const PIECES: &str = "a|b|s|w|`a`|`|$1|$|$0|$99999999999999999999|1|0|1e9|1e-4000|1e99999999999|.5|2026-01-01|'|\"|'x'|''|(|(|)|)|,| | | |\\|\
        +|-|*|/|=|!=|<|>=|<>|~|!~|!|:|:day|:5m|:num|:time|:fold| and | or |not | in | is | null|is not null|&&|é|\u{a0}|\n|\
        if(|len(|substr(|round(|abs(|concat(|coalesce(|extract(|trim(|upper(";
    const SOUND: [&str; 6] = [
        "if(a > 1 and not (s ~ 'x' or b is null), round(a / b, -1), -a)",
        "substr(concat(s, 'é', w:day), a, b) = extract(s, '(x)')",
        "a in (1, 'x', 2026-01-01) or w:month >= 2026-01",
        "coalesce(`a`, $2) * 1e3 <= abs(len(trim(s)) - 2)",
        "w > 2026-01-01T00:00 and s:fold != X",
        "round(a * 1e3000, b * 1e30) / 1e-3000",
    ];
    let (dir, pieces, mut accepted) = (Dir::new(), PIECES.split('|').collect::<Vec<_>>(), 0);
    dir.write("t.csv", b"a,b,s,w\n1,2.5,x,2026-01-01\n,0,\xe9,\n-9999999999999999999,-7,y,9999-12-31T23:59\n");
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut text = String::from(if seed % 2 == 0 { "" } else { rng.choice(SOUND).unwrap() });
        for _ in 0..rng.usize(1..if text.is_empty() { 9 } else { 3 }) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..3));
            text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        }
        let result = match rng.bool() {
            true => select(&dir, Engine::PLAIN, &[format!("n = {text}")], &[], "n"),
            false => select(&dir, Engine::PLAIN, &[], std::slice::from_ref(&text), "a"),
        };
        accepted += u32::from(result.is_ok());
        if let Err(error) = result {
            assert!(matches!(error.kind(), ErrorKind::Usage | ErrorKind::Data), "{text:?}: {error}");
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn a_mistake_is_pointed_at_and_what_is_too_deep_or_too_long_is_refused() {
    let nested = |open: &str, inner: &str, close: &str, depth: usize| {
        format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
    };
    let doubling: String = (1..40).map(|n| format!(" --let 's{n} = concat(s{0}, s{0})'", n - 1)).collect();
    given("t.csv", "price,s0\n2,x\n")
        .refuses("select t.csv --let 'n = price * * 2'", &["at '* 2'"])
        .refuses("select t.csv --let 'n = (price * 2'", &["never closed"])
        .refuses("select t.csv --let 'n = prise * 2'", &["did you mean 'price'"])
        .refuses("select t.csv --where 'prise * 2 > 1'", &["did you mean 'price'"])
        .refuses("select t.csv --where 'price > prise'", &["at 'prise'", "did you mean 'price'"])
        .refuses("select t.csv --where 'price > 2 * prise'", &["did you mean 'price'"])
        .refuses("select t.csv --where 'price > 1 and'", &["at '1 and'"])
        .refuses("select t.csv --where 'price > abs(1, 2)'", &["abs takes one argument"])
        .gives("select t.csv --where \"concat('N', 'A') != trim('')\"", "price,s0\n2,x\n")
        .refuses("select t.csv --let 'n = lenn(s0)'", &["no function lenn"])
        .gives("select t.csv --let 'n = price / 0' --columns n,price", "n,price\n,2\n")
        .gives(&format!("select t.csv --columns price --where '{}'", nested("(", "price > 1", ")", 60)), "price\n2\n")
        .refuses(&format!("select t.csv --where '{}'", nested("(", "price > 1", ")", 65)), &["64 deep"])
        .refuses(&format!("select t.csv --let 'n = {}'", nested("(\")\"+", "1", ")", 2500)), &["64 deep"])
        .refuses(&format!("select t.csv --where '{}'", nested("(s0=\")\" or ", "s0=x", ")", 1200)), &["64 deep"])
        .refuses(&format!("select t.csv --let 'n = {}'", nested("1+", "1", "", 5000)), &["64 deep"])
        .refuses(&format!("select t.csv {doubling}"), &["128 texts"]);
}

#[test]
fn the_right_of_an_equality_is_computed_or_refused_where_it_cannot_be_meant_as_text() {
    let case = given("t.csv", "a,cost,b,at\n1024,5,X,9:45\n5,5,X & Y,10:15\n,7,null,08:00\nNA,7,Y,\n");
    for (test, count) in [
        ("a = 32 * 32", 1),
        ("a = (2 + 3)", 1),
        ("a != null", 2),
        ("a = NA", 1),
        ("a = N1", 0),
        ("b = null", 1),
        ("b = X & Y", 1),
        ("at > 9:45", 1),
        ("at <= 09:45", 2),
    ] {
        case.gives(&format!("agg --count --where '{test}' t.csv"), format!("count\n{count}\n"));
    }
    case.refuses("select t.csv --where 'a != cots'", &["did you mean 'cost'"])
        .refuses("select t.csv --where 'a = cots * 2'", &["did you mean 'cost'"])
        .refuses("select t.csv --where 'a = 1 or 2'", &["at '1 or 2'"])
        .refuses("select t.csv --where 'b = X & a = 1'", &["at 'a = 1'"])
        .refuses("select t.csv --where 'b = X and a like 1'", &["at 'a like"]);
    given("t.jsonl", "{\"a\":1}\n".repeat(30_000) + "{\"a\":5,\"b\":5}\n")
        .refuses("agg --count t.jsonl --where 'a = b'", &["later records", "backticks"])
        .gives("agg --count t.jsonl --where 'a = `b`'", "{\"count\":1}\n");
}

#[test]
fn a_result_has_no_digits_made_up_and_none_dropped() {
    given("t.csv", "v\n-81.2\n").gives(
        "select t.csv --let 'r = round(v / 3 * 10, 10)' --let 'id = 007' --let 'n = 007 + 1'",
        "v,r,id,n\n-81.2,-270.6666666667,007,8\n",
    );
}

#[test]
fn a_word_that_is_both_a_value_and_a_column_is_refused() {
    given("a.csv", "level,error,n\ninfo,info,1\nerror,timeout,2\n")
        .refuses("agg --count --where 'level = error' a.csv", &["line 3", "'error' in quotes", "`error` in backticks"])
        .refuses("agg --count --where 'level:fold != error' --skip-bad a.csv", &["quotes"])
        .refuses("select --let 'x = if(level = error, 1, 0)' a.csv", &["quotes"])
        .refuses("agg --count --where 'level < n' a.csv", &["quotes"])
        .gives("agg --sum n --where \"level = 'error'\" a.csv", "sum_n\n2\n")
        .gives("agg --sum n --where 'level = `error`' a.csv", "sum_n\n1\n")
        .gives("agg --sum n --where 'level in (error, x)' a.csv", "sum_n\n2\n")
        .gives("agg --sum n --where 'level in (`error`, x)' a.csv", "sum_n\n1\n")
        .gives("agg --sum n --where 'error = level' a.csv", "sum_n\n1\n");
}

#[test]
fn a_quotient_keeps_its_digits_until_it_is_printed() {
    given("a.csv", "loan,rate\n1000000.00,0.05\n").gives(
        "select --let 'm = rate / 12' --let 'i = round(loan * m, 2)' --let 'j = loan * m' --columns m,i,j a.csv",
        "m,i,j\n0.004167,4166.67,4166.666667\n",
    );
    given("a.csv", format!("n\n{}", "1400\n".repeat(1000)))
        .gives("agg --let 'g = n / 1073741824' --sum g a.csv", "sum_g\n0.001304\n")
        .gives(
            "agg --let 'g = n / 1073741824' --sum g --median g --decimals 12 a.csv",
            "sum_g,median_g\n0.001303851604,0.000001303852\n",
        );
    given("a.csv", "k,a,b\nx,10004,10000000\ny,10001,10000000\nz,1,0\n")
        .gives("select --where 'a / b > 0.0010002' --columns k a.csv", "k\nx\n")
        .gives("sort --let 'q = coalesce(a / b, 1)' --by q --columns k a.csv", "k\ny\nx\nz\n")
        .gives("agg --let 'q = -a / b' --by k --mean q --top 1 a.csv", "k,mean_q\ny,-0.001000\n");
    // The exact quotient is just under a half at the seventh decimal.
    given("a.csv", "a,b\n149999999999999999999999,100000000000000000000000000000\n123456789012345678,7\n").gives(
        "select --let 'q = a / b' --let 'r = round(1 / 3 * 2, 25)' --columns q,r a.csv",
        "q,r\n0.000001,0.6666666666666666666666667\n17636684144620811.142857,0.6666666666666666666666667\n",
    );
}

#[test]
fn a_quotient_multiplied_back_is_whole_again() {
    let rows: String = (1..100).flat_map(|a| (1..30).map(move |b| format!("{a}.5,{b}\n"))).collect();
    given("a.csv", format!("a,b\n{rows}"))
        .gives("agg --count --where 'a / b * b != a or a / 3 + a / 3 + a / 3 - a != 0' a.csv", "count\n0\n");
}

#[test]
fn quotients_that_print_alike_are_different_keys() {
    let rows: String = (0..21).map(|row| format!("{},30000000\n", 10_000_000 + row)).collect();
    let case = given("a.csv", format!("a,b\n{rows}"));
    assert_eq!(crate::run::printed(&case.0, "millrace count --let q=a/b --by q a.csv").lines().count(), 22);
}
