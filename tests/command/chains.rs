//! Commands that `then` joins.

use crate::run::{Case, complaint, given, printed};

const SALES: &str = "id,shop,amount,note\n1,a,10,\"x\"\n2,b,9,y\n3,a,100,\n4,c,5,y\n5,,1,z\n";
const SHOPS: &str = "shop,region,note\na,north,big\nb,south,small\nd,west,new\n";

fn shops() -> Case {
    given("sales.csv", SALES).and("shops.csv", SHOPS)
}

#[test]
fn figures_are_numbers_to_the_next_step() {
    shops()
        .gives(
            "join --by shop sales.csv shops.csv then agg --by region --sum amount then sort --by sum_amount",
            "region,sum_amount\nsouth,9\nnorth,110\n",
        )
        .gives("select sales.csv --let 'third = amount / 3' then agg --sum third", "sum_third\n41.666667\n")
        .gives("agg sales.csv --mean id --by note then agg --where 'mean_id = 3' --count", "count\n2\n");
    given("a.csv", "k,n\na,1\na,0\na,0\n")
        .and("b.csv", "k\na\n")
        .gives("agg a.csv --by k --mean n then select --let 'all = mean_n * 3'", "k,mean_n,all\na,0.333333,1.000000\n")
        .gives(
            "agg a.csv --by k --mean n then join b.csv --by k then select --where 'mean_n * 3 = 1'",
            "k,mean_n\na,0.333333\n",
        );
}

#[test]
fn a_record_that_is_only_moved_keeps_its_bytes() {
    given("a.csv", "k;n\r\n\"b\";1,50\r\na;\"2\"\r\nb;3\r\n")
        .gives("dedup --by k a.csv then sort --by k then select --where 'n > 1'", "k;n\r\na;\"2\"\r\n\"b\";1,50\r\n");
}

#[test]
fn lines_words_and_paths_chain() {
    given("a.txt", "to be\tor\nnot to\nto be\tor\n")
        .gives("count a.txt then sort --by count:desc --limit 1", "to be\tor\t2\n")
        .gives("count --words a.txt then select --where 'count > 1' then agg --count", "3\n")
        .gives("sort --by 2 a.txt then count --by 1", "not\t1\nto\t2\n");
    given("a.jsonl", "{\"u\":{\"id\":2,\"t\":\"a b\"},\"n\":1}\n{\"u\":{\"id\":1,\"t\":\"b\"},\"n\":5}\n")
        .gives("sort --by n:desc a.jsonl then agg --first u.id", "{\"first_u.id\":1}\n")
        .gives("select --columns v=u a.jsonl then agg --sum v.id", "{\"sum_v.id\":3}\n")
        .gives("agg --by u --sum n --top 1 --having 'u.id > 0' a.jsonl then select --columns sum_n", "{\"sum_n\":5}\n")
        .gives("dedup a.jsonl then count --words --by u.t", "a\t1\nb\t2\n")
        .refuses("sort --by n a.jsonl then agg --sum u.none", &["step 2 (agg)", "u.none"]);
}

#[test]
fn a_diff_can_stand_anywhere() {
    let case = shops().and("old.csv", "shop,count\na,2\nb,2\n");
    case.gives("diff --by shop old.csv shops.csv then count --by change", "change,count\nadded,1\n");
    let script = "millrace count --by shop --where 'shop < c' sales.csv then diff --by shop old.csv || echo $?";
    assert_eq!(printed(&case.0, script), "change,changed,shop,count\nchanged,count,b,2\n1\n");
}

#[test]
fn a_shuffle_or_a_sample_is_the_same_on_any_engine() {
    let rows: String = (0..5000).map(|row| format!("{}\n", row * 7919 % 5000)).collect();
    let case = given("a.csv", format!("n\n{rows}"));
    for last in ["shuf --seed 1", "shuf --seed 1 -n 9", "select --sample 10% --seed 1"] {
        let chain = format!("sort --by n:num a.csv then {last}");
        case.gives(&chain, printed(&case.0, &format!("millrace {chain}")));
    }
}

#[test]
fn equal_values_are_spelt_alike_whichever_side_fits() {
    let case = given("a.csv", "k,x\nb,1.00\na,1.0\n").and("b.csv", "k\na\nb\n");
    case.gives("join --by k a.csv b.csv then agg --min x", "min_x\n1.0\n")
        .gives("join --by k b.csv a.csv then agg --min x", "min_x\n1.0\n");
}

#[test]
fn options_of_the_output_come_anywhere_once() {
    let case = shops().and("then", "k\nthen\n");
    let script = "millrace select -o out.jsonl sales.csv -S 32M then agg --count; cat out.jsonl";
    assert_eq!(printed(&case.0, script), "{\"count\":5}\n");
    case.gives(
        "select --format csv ./then --where 'k = then' --columns then=k then count --by then",
        "then,count\nthen,1\n",
    );
    assert!(complaint(&case.0, "millrace select sales.csv -o a.csv then count -o b.csv").contains("twice"));
    assert!(complaint(&case.0, "millrace select then").contains("./then"));
    case.refuses("select sales.csv then count shops.csv", &["step 2 (count)", "first step"]);
}

#[test]
fn an_error_names_its_step_and_its_line() {
    shops()
        .refuses(
            "join --by shop sales.csv shops.csv then agg --sum note",
            &["step 2 (agg)", "sales.csv, line 2", "'x'"],
        )
        .refuses("select sales.csv --where 'note:num > 1' then count", &["step 1 (select)", "line 2"])
        .refuses("count --by shop sales.csv then sort --by amount", &["step 2 (sort)", "no column 'amount'"])
        .refuses("select sales.csv then join --by shop none.csv", &["none.csv"]);
}

#[test]
fn the_plan_shows_what_is_read_and_tested_early() {
    let chain = "join --by shop sales.csv shops.csv then sort --by id then \
                 agg --by note_right --sum amount --where 'region = north and amount > id * 2'";
    let case = shops();
    case.gives(chain, "note_right,sum_amount\nbig,110\n");
    assert_eq!(
        printed(&case.0, &format!("millrace {chain} --plan")),
        "agg by note_right\n  where region = north\n  where amount > id * 2\n  sort by id, in no order\n    \
         inner join by shop, in no order\n      where amount > id * 2 (pushed down)\n      \
         read id, shop, amount of sales.csv\n      where region = north (pushed down)\n      \
         read shop, region, note of shops.csv\n"
    );
}

#[test]
fn a_test_is_not_made_early_where_that_would_change_the_result() {
    shops()
        .gives("join --kind left --by shop sales.csv shops.csv then agg --count --where 'region is null'", "count\n2\n")
        .gives("dedup --by shop sales.csv then agg --count --where 'amount > 50'", "count\n0\n")
        .gives("select sales.csv --let 'id = amount' then agg --count --where 'id > 5'", "count\n3\n");
    // The bad value is in a row that has no match.
    given("a.csv", "k,n\na,1\nb,oops\n")
        .and("b.csv", "k\na\n")
        .gives("join --by k a.csv b.csv then agg --count --where 'n > 0'", "count\n1\n");
}

#[test]
fn a_join_beneath_an_aggregate_spills_nothing_if_either_side_fits() {
    let rows: String = (0..1_500_000).map(|row| format!("{row},{}\n", row % 10)).collect();
    let case = given("large.csv", format!("k,n\n{rows}")).and("small.csv", "k,m\n7,1\n7,2\n11,3\nx,4\n");
    for (join, count) in [
        ("large.csv small.csv", 3),
        ("small.csv large.csv", 3),
        ("small.csv large.csv --kind left", 4),
        ("large.csv small.csv --kind right", 4),
        ("small.csv large.csv --kind anti", 1),
    ] {
        let script = format!("millrace join --by k {join} then agg --count -S 32M --stats stats.json");
        assert_eq!(printed(&case.0, &script), format!("count\n{count}\n"), "{join}");
        let stats: serde_json::Value = serde_json::from_str(&case.0.read("stats.json")).unwrap();
        assert_eq!(stats["spilled_bytes"], 0, "{join}");
    }
    let neither = "millrace join --by k large.csv large.csv then agg --sum n_right -S 32M";
    assert_eq!(printed(&case.0, neither), "sum_n_right\n6750000\n");
}

#[test]
fn a_long_list_means_what_its_tests_do() {
    let case = given("a.csv", "v,t,d\n7,Å,2026-01-02\n7.0,b,2026-01-03\n007,B,\n,c,2026-01-09\nx,,2026-01-04\n12,é,\n");
    for (column, values) in [
        ("v", "1, 2, 3, 4, 5, 7, 12"),
        ("v", "1, 2, 3, 4, 5, 007, x, a, b, c, d"),
        ("t", "a, b, d, e, f, é"),
        ("t:fold", "a, b, d, e, f, å"),
        ("d", "2026-01-01, 2026-01-02, 2026-01-05, 2026-01-06, 2026-01-09T00:00"),
    ] {
        let each: Vec<_> = values.split(", ").map(|value| format!("not {column} != {value}")).collect();
        let expected = printed(&case.0, &format!("millrace select a.csv --where '{}'", each.join(" or ")));
        assert!(expected.lines().count() > 2, "{column}");
        case.gives(&format!("select a.csv --where '{column} in ({values})'"), expected);
    }
}

#[test]
fn members_of_json_are_what_the_records_have() {
    given("a.jsonl", "{\"k\":\"b\",\"v\":1}\n{\"k\":\"a\"}\n")
        .and("b.jsonl", "{\"k\":\"a\",\"v\":5}\n{\"k\":\"b\",\"v\":6}\n")
        .gives("join --by k a.jsonl b.jsonl then select --where 'v is null'", "{\"k\":\"a\",\"v_right\":5}\n")
        .refuses("select --drop v a.jsonl then agg --sum v", &["there is no column 'v'"]);
}

#[test]
fn a_cell_that_is_only_picked_stays_text() {
    given("a.csv", "k,z\na,007\nb,7\n")
        .gives("agg --by k --first z a.csv then count --by first_z", "first_z,count\n007,1\n7,1\n");
    given("a.csv", "k,z\na,x\n").and("b.csv", "count\nmany\n").gives(
        "count --by k a.csv then join --kind full --by count b.csv then count --by 1",
        "count,count_\n1,1\nmany,1\n",
    );
}

#[test]
fn an_empty_side_hides_no_column() {
    given("a.txt", "a 1\n")
        .and("a.jsonl", "{\"k\":1}\n")
        .and("none.txt", "")
        .and("none.jsonl", "")
        .gives("join --by 1 --columns 1,3 a.txt none.txt", "")
        .gives("join --by k a.jsonl none.jsonl then agg --by w --count", "")
        .gives("dedup a.txt then count --words", "1\t1\na\t1\n");
}

#[test]
fn a_join_of_json_keeps_its_names_through_later_steps() {
    let case = given("a.jsonl", "{\"t\":1,\"k\":\"L\"}\n").and("b.jsonl", "{\"t\":1,\"k\":\"R\"}\n");
    case.gives("join --by t a.jsonl b.jsonl --to csv", "t,k,k_right\n1,L,R\n");
    case.and("c.jsonl", "{\"k\":\"L\",\"c\":1}\n{\"k\":\"R\",\"c\":2}\n")
        .gives(
            "join --by t a.jsonl b.jsonl then join --by k c.jsonl",
            "{\"k\":\"L\",\"t\":1,\"k_right\":\"R\",\"c\":1}\n",
        )
        .gives(
            "join --by t a.jsonl b.jsonl then join --by k_right --right-by k c.jsonl",
            "{\"k_right\":\"R\",\"t\":1,\"k\":\"L\",\"c\":2}\n",
        );
}

#[test]
fn a_constant_is_null_where_a_join_lacks_its_side() {
    let chain = "select --let c=1 sales.csv then join --by shop --kind right shops.csv then select --where 'c is null'";
    shops().gives(&format!("{chain} --columns shop"), "shop\nd\n");
}

#[test]
fn the_type_of_a_key_is_its_own_commands() {
    given("a.csv", "k\na\nB\n").gives("count --by k:fold a.csv then sort --by k", "k,count\nB,1\na,1\n");
}

#[test]
fn mistakes_in_a_later_step_are_named() {
    shops()
        .refuses("select --format csv - then join --by shop - < sales.csv", &["step 2 (join)", "standard input"])
        .refuses("select sales.csv then diff --by shop shops.csv", &["step 2 (diff)", "more than one row"])
        .refuses("select sales.csv then join --by shop sales.csv shops.csv", &["step 2 (join)", "only its right"])
        .refuses("select sales.csv then agg --sums id", &["step 2 (agg)", "--sums"])
        .refuses("select sales.csv then select --where 'id >'", &["step 2 (select)", "expected a test"])
        .refuses("select sales.csv then select --where 'id in (1, 2'", &["never closed"]);
}
