//! The edges of `window`, `join --as-of`, `--list`, `--pivot`, `--explode`, and the functions that go with them.

use crate::common::Dir;
use crate::memory::within;
use crate::run::{complaint, given, printed};

const CLICKS: &str = "user,ts,n\nbo,2026-03-01T10:00:00,5\nada,2026-03-01T09:00:00,20\nbo,2026-03-01T10:30:00,NA\nbo,2026-03-01T11:00:01,7\n";

#[test]
fn where_tests_the_input_and_having_the_result() {
    given("a.csv", CLICKS)
        .gives("window a.csv --where 'n < 9' --let 'k = row_number()' --having 'k = 2' --columns n,k", "n,k\n7,2\n")
        .gives(
            "window a.csv --per user --by ts --let 'v = session(30m)' --columns user,v",
            "user,v\nada,1\nbo,1\nbo,1\nbo,2\n",
        )
        .gives("window a.csv --let 'a = fill(n)' --let 'b = running_sum(a > lag(a))' --columns b", "b\n0\n1\n1\n1\n")
        .refuses("window a.csv --let 'k = rank()' --where 'k = 1'", &["--having"])
        .refuses("window a.csv --let 'v = session(30m)'", &["needs --by"])
        .refuses("window a.csv --by n --let 'v = session(30m)'", &["n has numbers"])
        .refuses("window a.csv --let 'v = running_sum(user)'", &["user", "not a number"])
        .refuses("select a.csv --let 'v = lag(n)'", &["window"]);
    given("a.csv", "k,n\n").gives("window a.csv --by k --let 's = running_sum(n)'", "k,n,s\n");
}

#[test]
fn a_windows_sums_are_exact() {
    let large = "9".repeat(40);
    given("a.csv", format!("n\n0.1\n{large}\n0.2\n0.3\n")).gives(
        "window a.csv --let 'all = running_sum(n)' --let 'two = moving_sum(n, 2)' --drop n",
        format!("all,two\n0.1,0.1\n{large}.1,{large}.1\n{large}.3,{large}.2\n{large}.6,0.5\n"),
    );
}

#[test]
fn one_group_can_be_larger_than_the_budget() {
    let dir = Dir::new();
    printed(&dir, "(echo n,pad; seq 1500000 -1 1 | sed 's/$/,a cell that makes the row longer/') > in.csv");
    let calls = "--let 'all = group_sum(n)' --let 'low = moving_min(n, 1000000)' --let 'far = lead(n, 1400000)' --let 'up = running_sum(n)'";
    let wrong = "all != 1125000750000 or low != if(n > 1000000, n - 999999, 1) or up != n * (n + 1) / 2 or (far is null) != (n > 100000)";
    let stats = within(&dir, 32, &format!("millrace window --by n {calls} in.csv @"));
    assert!(stats["output_records"] == 1_500_000 && stats["spilled_bytes"].as_u64() > Some(0));
    assert_eq!(printed(&dir, &format!("millrace agg --format csv out --count --where '{wrong}'")), "count\n0\n");
    for order in ["", "--input-order"] {
        within(
            &dir,
            32,
            &format!(
                "millrace join --as-of n {order} in.csv in.csv then agg --count --first n --where 'n = n_right' @"
            ),
        );
        assert_eq!(
            dir.read("out"),
            format!("count,first_n\n1500000,{}\n", if order.is_empty() { 1 } else { 1_500_000 })
        );
    }
    assert_eq!(within(&dir, 32, "millrace agg --let 'k = n % 50' --by k --list n,pad in.csv @")["output_records"], 50);
    assert_eq!(within(&dir, 32, "millrace describe --distinct in.csv @")["output_records"], 2);
    let message = complaint(&dir, "millrace agg --list pad in.csv -S 32M");
    assert!(message.contains("list") && message.contains("--memory"), "{message}");
    let message = complaint(&dir, "millrace agg --pivot n --count in.csv -S 32M");
    assert!(message.contains("10000") || message.contains("10,000"), "{message}");
}

#[test]
fn an_as_of_join_takes_the_last_of_equal_rows_and_keeps_both_columns() {
    let case = given("a.csv", "at\n5\n0\n9.5\n").and("b.csv", "from,v\n5,p\n1,q\n5.0,r\n");
    let join = "join a.csv b.csv --as-of at --right-as-of from";
    case.gives(join, "at,from,v\n5,5.0,r\n9.5,5.0,r\n")
        .gives(&format!("{join} --kind left --within 4 --input-order"), "at,from,v\n5,5.0,r\n0,,\n9.5,,\n")
        .refuses(&format!("{join} --kind anti"), &["inner", "left"])
        .refuses(&format!("{join} --within 1h"), &["duration"]);
}

#[test]
fn an_as_of_join_compares_text_only_if_it_is_asked_to() {
    let join = "join a.csv b.csv --as-of t";
    given("a.csv", "t\n10\n")
        .and("b.csv", "t,v\n9,p\n?,q\n1,r\n")
        .refuses(join, &["'?'", "not a number"])
        .gives(&format!("{join} --skip-bad"), "t,t_right,v\n10,9,p\n")
        .gives(&format!("{join}:text"), "t,t_right,v\n10,1,r\n");
    given("a.csv", "t\n1/2/2026 10:00\n").and("b.csv", "t\n1/2/2026 9:30\n").refuses(join, &["--dates"]);
    given("a", "10\n").and("b", "2 p\n9 q\n").gives("join a b --as-of 1", "10\t9\tq\n");
}

#[test]
fn aggregates_take_several_columns_and_names() {
    given("a.csv", "k,a,b\nx,1,10\nx,2,\ny,,30\n")
        .gives("agg a.csv --by k --sum a,b --max top=b", "k,sum_a,sum_b,top\nx,3,10,10\ny,,30,30\n")
        .gives("agg a.csv --by k --list a", "k,list_a\nx,\"[1,2]\"\ny,[]\n")
        .gives("agg a.csv --let 'big = b > 10' --sum big --mean big", "sum_big,mean_big\n1,0.333333\n")
        .gives("agg a.csv --pivot k --count --sum a", "count_x,sum_a_x,count_y,sum_a_y\n2,3,1,\n")
        .gives("count a.csv --by k --pivot a", "k,1,2,null\nx,1,1,\ny,,,1\n");
}

#[test]
fn a_list_is_exploded_in_its_place() {
    let rows = "{\"id\":1,\"a\":[{\"b\":2},{\"b\":3}],\"z\":0}\n{\"id\":2,\"a\":[],\"z\":0}\n{\"id\":3,\"z\":0}\n";
    let case = given("a.jsonl", rows);
    case.gives("select a.jsonl --explode a --where 'a.b > 2'", "{\"id\":1,\"a\":{\"b\":3},\"z\":0}\n")
        .refuses("select a.jsonl --explode id", &["id", "list"])
        .gives("select a.jsonl --explode id --skip-bad", "");
    #[cfg(feature = "parquet")]
    printed(&case.0, "millrace select a.jsonl -o a.parquet");
    for file in case.0.list(".") {
        case.gives(&format!("select {file} --explode a --columns id,b=a.b --to csv"), "id,b\n1,2\n1,3\n").gives(
            &format!("select {file} --let 'b = a[1].b' --let 'n = len(a)' --columns b,n --to csv"),
            "b,n\n3,2\n,0\n,0\n",
        );
    }
}

#[test]
fn functions_of_numbers_times_and_text() {
    let case = given("a.csv", "n,t,s,address\n-7.5,2024-02-29T23:59:30,to be  or,10.0.1.2\n");
    for (expression, value) in [
        ("n % 2", "-1.5"),
        ("n % 0", ""),
        ("floor(n)", "-8"),
        ("ceil(n)", "-7"),
        ("n between -7.5 and 0", "true"),
        ("if(n > 0, n, null)", ""),
        ("t + 45", "2024-03-01T00:00:15"),
        ("t - 86400", "2024-02-28T23:59:30"),
        ("t - \"2024-02-28\"", "172770"),
        ("concat(year(t), month(t), day(t), hour(t), minute(t), weekday(t))", "202422923594"),
        ("replace(s, \"(\\w+) +\", \"$1-\")", "to-be-or"),
        ("len(split(s, \" \"))", "4"),
        ("len(words(s))", "3"),
        ("ip(address)", "167772418"),
    ] {
        case.gives(&format!("select a.csv --let 'v = {expression}' --columns n,v"), format!("n,v\n-7.5,{value}\n"));
    }
    case.refuses("select a.csv --let 'v = ip(s)'", &["line 2", "address"])
        .refuses("select a.csv --let 'v = t + t'", &["time"]);
}
