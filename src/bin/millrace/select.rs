//! `select`.

use std::path::PathBuf;

use millrace::ops::{self, Plan};

use crate::chain::Place;
use crate::options::{ColumnOptions, InputOptions, OutputOptions, keys, random_seed};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace select --where 'amount > 99 and country in (NO, SE)' sales.csv
  millrace select --let 'net = price * (1 - discount)' --columns id,net,day=when:day sales.csv
  millrace select --sample 1% --by user events.jsonl.gz

With no --columns, each --let is added to the record.")]
#[command(about = crate::summary("select"))]
pub struct Select {
    /// Files or folders, compressed or not [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    columns: ColumnOptions,
    /// Make a row for each element of a list, in its place; --where, --let and --columns see the element
    #[arg(long, value_name = "COL")]
    explode: Option<String>,
    /// Print only the first N rows, and read no further
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u64>,
    /// Keep each record with this chance, such as 1% or 0.01
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    sample: Option<f64>,
    /// Sample whole keys, which stay the same when the input changes
    #[arg(long, value_name = "KEYS", requires = "sample")]
    by: Vec<String>,
    /// The same seed gives the same sample [default: 0 with --by, else random]
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<u64>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole).filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a share such as 1% or 0.01; for a number of records, use `millrace shuf -n`")
}

impl Select {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let (by, tables) = (keys(&self.by), self.input.tables(self.files, place));
        let seed = self.seed.unwrap_or_else(|| if by.is_some() { 0 } else { random_seed() });
        let job = ops::Select { tables, limit: self.limit, sample: self.sample, by, seed, explode: self.explode };
        (self.columns.of(job), self.output)
    }
}
