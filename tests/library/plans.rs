//! Chains of the built-in jobs.

use millrace::Config;
use millrace::ops::{Aggregate, Destination, Figure, Join, Plan, Select, Tables};

use crate::common::Dir;

#[test]
fn a_plan_can_be_either_side_of_a_join() {
    let dir = Dir::new();
    dir.write("sales.csv", "shop,amount\na,1\na,5\nb,2\nb,2\n");
    let tables = Tables { paths: vec![dir.path().join("sales.csv")], ..Tables::default() };
    let figures = vec![Figure::Mean("amount".into())];
    let means = Aggregate { tables: tables.clone(), by: Some("shop".into()), figures, ..Aggregate::default() };
    let join = Plan::from(Join { by: Some("shop".into()), ..Join::default() }).with_right(means);
    let above = Tables { filters: vec!["amount > mean_amount".into()], ..Tables::default() };
    let later = join.then(Plan::from(Select { tables: above, ..Select::default() }).columns("shop,mean_amount"));
    let plan = Plan::from(Select { tables, ..Select::default() }).then(later);

    let to = Destination { path: Some(dir.path().join("out.jsonl")), ..Destination::default() };
    let report = plan.run(&to, &Config::new()).unwrap();
    assert_eq!(dir.read("out.jsonl"), "{\"shop\":\"a\",\"mean_amount\":3.000000}\n");
    assert_eq!((report.output_records, report.counters.get("join", "unmatched_left")), (1, 0));

    let misplaced = Plan::from(Select::default()).with_right(plan);
    assert!(misplaced.run(&to, &Config::new()).unwrap_err().to_string().contains("only a join or a diff"));
}
