//! Folders of tables as Hive, Spark and others leave them.

use crate::run::{given, printed};

#[test]
fn any_path_with_a_level_gives_its_column() {
    let case = given("a.csv", "_day,x\n1,5\n2,5\n");
    for (format, both, one) in
        [("parquet", "x,_day\n5,1\n5,2\n", "x,_day\n5,2\n"), ("csv", "_day,x\n1,5\n2,5\n", "_day,x\n2,5\n")]
    {
        printed(&case.0, &format!("millrace select a.csv --partition-by _day --hive --to {format} -o {format}"));
        assert_eq!(case.0.list(format), ["_SUCCESS", "_day=1", "_day=2"]);
        for paths in ["", "/*", "/_day=*", "/*/part*"] {
            case.gives(&format!("dedup {format}{paths}"), both);
        }
        case.gives(&format!("select {format}/_day=1/../_day=2"), one);
    }
    given("t/y=1/a.csv", "x\n5\n(1 row)\n")
        .and("t/b.csv", "x\n6\n")
        .gives("select t/y=1/a.csv t/b.csv", "x,y\n5,1\n6,\n");
}

#[test]
fn empty_markers_are_passed_over_but_an_empty_part_is_not() {
    let case = given("a.csv", "x\n5\n").and("t/y=1_$folder$", "").and("t/done.txt", "").and("t/y=1/000000_0", "");
    printed(&case.0, "millrace select a.csv -o t/y=1/p.parquet");
    case.gives("sort t", "x,y\n5,1\n").gives("agg --sum x t/*", "sum_x\n5\n");
    case.and("t/y=1/q.parquet", "").refuses("agg --sum x t", &["q.parquet"]);
}

#[test]
fn an_empty_value_gets_the_folder_of_a_null() {
    let case = given("a.jsonl", "{\"k\":\"\",\"x\":1}\n");
    printed(&case.0, "millrace select a.jsonl -o a.parquet; millrace select a.parquet --partition-by k --hive -o t");
    assert_eq!(case.0.list("t"), ["_SUCCESS", "k=__HIVE_DEFAULT_PARTITION__"]);
}

#[test]
fn a_table_with_a_log_is_refused_by_name() {
    for (log, data, name) in [
        ("_delta_log/0.json", "y=1", "Delta Lake"),
        ("metadata/v1.metadata.json", "data/y=1", "Iceberg"),
        (".hoodie/hoodie.properties", "y=1", "Hudi"),
    ] {
        let case = given("a.csv", "x\n5\n").and(&format!("lake/t/{log}"), "{}");
        let folder = format!("lake/t/{data}");
        printed(
            &case.0,
            &format!("mkdir -p {folder}; for n in a b; do millrace select a.csv -o {folder}/$n.parquet; done"),
        );
        for paths in ["lake", "lake/t", "lake/t/*", &folder, &format!("{folder}/*")] {
            case.refuses(&format!("agg --count {paths}"), &["lake/t is", name]);
        }
        case.gives(&format!("agg --count {folder}/a.parquet"), "count\n1\n");
    }
}

#[test]
fn levels_can_be_left_out() {
    let case = given("v=1/a.csv", "k,x\nb,1\na,2\n").and("v=2/a.csv", "k,x\nb,1\na,2\n");
    case.gives("dedup --no-hive v=1 v=2", "k,x\nb,1\na,2\n");
    printed(&case.0, "for v in 1 2; do millrace select --no-hive v=$v/a.csv -o v=$v/a.parquet; done");
    case.gives("dedup --no-hive v=*/a.parquet", "k,x\nb,1\na,2\n");
    printed(&case.0, "millrace diff --by k v=1/a.csv v=2/a.csv && millrace diff --by k v=1/a.parquet v=2/a.parquet");
    assert_eq!(printed(&case.0, "millrace sort --by k v=1/a.csv -o v=1/a.csv; cat v=1/a.csv"), "k,x\na,2\nb,1\n");
}

#[test]
fn a_table_with_a_log_is_refused_by_any_way_into_it() {
    let case = given("a.csv", "x\n5\n").and("t/_delta_log/0.json", "{}");
    printed(&case.0, "mkdir t/Xy t/y=1; for f in Xy/a Xy/b y=1/a; do millrace select a.csv -o t/$f.parquet; done");
    printed(&case.0, "ln -s t/y=1 link");
    for paths in ["t/Xy", "t/Xy/*", "link"] {
        case.refuses(&format!("agg --count {paths}"), &["Delta Lake"]);
    }
}
