//! Runs a job of the suite as a program that embeds the library would: as a [`Plan`], with the default [`Config`].
//!
//! Its arguments are the budget in MiB, the output, and the calls of `benches/suite/calls.py` as JSON. It is timed between the lines
//! `ready` and `done`.

use std::path::PathBuf;

use millrace::ops::{self, Destination, Figure, JoinKind, Plan, Refinement, Tables};
use millrace::{BoxError, Config, Format};

/// A command, its inputs, and its options with their values.
#[derive(serde::Deserialize)]
struct Call(String, Vec<PathBuf>, Vec<(String, String)>);

impl Call {
    fn all(&self, name: &str) -> Vec<String> {
        self.2.iter().filter(|(own, _)| own == name).map(|(_, value)| value.clone()).collect()
    }

    fn get(&self, name: &str) -> Option<String> {
        self.all(name).into_iter().reduce(|all, value| format!("{all},{value}"))
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    fn format(&self, name: &str) -> Option<Format> {
        Format::ALL.into_iter().find(|format| self.get(name).is_some_and(|own| own == format.name()))
    }

    fn figures(&self) -> Vec<Figure> {
        self.2.iter().filter_map(|(name, value)| Some(Figure::named(name)?(value.clone()))).collect()
    }

    fn plan(&self) -> Result<Plan, BoxError> {
        let tables = Tables {
            paths: self.1.clone(),
            format: self.format("format"),
            separator: self.get("separator").and_then(|own| own.bytes().next()),
            header: self.has("no_header").then_some(false),
            lets: self.all("let"),
            filters: self.all("where"),
            ..Tables::default()
        };
        let (by, per, having) = (self.get("by"), self.get("per"), self.all("having"));
        let (limit, top, input_order) = (self.number("limit"), self.number("top"), self.has("input_order"));
        let refinement = Refinement { having: having.clone(), order_by: self.get("order_by"), per: per.clone() };
        let plan: Plan = match &*self.0 {
            "select" => ops::Select { tables, limit, explode: self.get("explode"), ..Default::default() }.into(),
            "describe" => ops::Describe { tables, distinct: self.has("distinct") }.into(),
            "window" => ops::Window { tables, per, by, input_order, having }.into(),
            "sort" => ops::TableSort { tables, by, unique: self.has("unique"), limit, per }.into(),
            "dedup" => ops::Dedup { tables, by, keep: self.get("keep"), ..Default::default() }.into(),
            "shuf" => ops::Shuffle { tables, seed: self.number("seed").unwrap_or(0), limit }.into(),
            "count" if self.has("words") => {
                let (fold, pattern, ngram) = (self.has("fold"), self.get("pattern"), self.number("ngram").unwrap_or(1));
                ops::WordCount { paths: tables.paths, fold, pattern, ngram: ngram as usize, top, ..Default::default() }
                    .into()
            }
            "count" => ops::Aggregate { top, refinement, ..ops::Aggregate::count(tables, by) }.into(),
            "agg" => {
                let (figures, pivot) = (self.figures(), self.get("pivot"));
                ops::Aggregate { tables, by, figures, top, refinement, pivot, ..Default::default() }.into()
            }
            "join" => {
                let kind = match self.get("kind").as_deref() {
                    Some("left") => JoinKind::Left,
                    Some("full") => JoinKind::Full,
                    Some("semi") => JoinKind::Semi,
                    Some("anti") => JoinKind::Anti,
                    _ => JoinKind::Inner,
                };
                ops::Join { tables, by, right_by: self.get("right_by"), kind, input_order, ..Default::default() }.into()
            }
            other => return Err(format!("the suite has no plan for {other}").into()),
        };
        let plan = self.get("columns").into_iter().fold(plan, Plan::columns);
        Ok(self.get("drop").into_iter().fold(plan, Plan::drop))
    }
}

fn main() -> Result<(), BoxError> {
    let [mib, output, calls] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        println!("`python3 benches/suite --through rust` runs this program.");
        return Ok(());
    };
    let calls: Vec<Call> = serde_json::from_str(calls)?;
    println!("ready");
    let plan = calls.iter().map(Call::plan).reduce(|before, next| Ok(before?.then(next?))).ok_or("no calls")??;
    let format = calls.iter().find_map(|call| call.format("to"));
    let config = Config::new().memory(mib.parse::<usize>()? << 20).temp_dir(".");
    plan.run(&Destination { path: Some(output.into()), format, ..Destination::default() }, &config)?;
    println!("done");
    Ok(())
}
