//! `window`.

use std::path::PathBuf;

use millrace::ops::{self, Plan};

use crate::chain::Place;
use crate::options::{ColumnOptions, InputOptions, OutputOptions, keys};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace window --per user --by ts --let 'gap = ts - lag(ts)' --let 'visit = session(30m)' clicks.parquet
  millrace window --by day --let 'week = moving_mean(paid, 7d)' --let 'total = running_sum(paid)' days.csv
  millrace window --per shop --by amount:desc --let 'n = rank()' --having 'n <= 3' sales.csv

A --let can call row_number(), rank(), dense_rank(), lag(X[, N]), lead(X[, N]), fill(X), session(30m),
running_F(X), moving_F(X, 7), moving_F(X, 1h) and group_F(X), where F is count, sum, mean, min or max.")]
#[command(about = crate::summary("window"))]
pub struct Window {
    /// Files or folders, compressed or not [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The key of a group: COL[:TYPE],... [default: the whole input is one group]
    #[arg(long, value_name = "KEYS")]
    per: Vec<String>,
    /// The order within a group: COL[:TYPE][:desc],... [default: that of the input]
    #[arg(long, value_name = "KEYS")]
    by: Vec<String>,
    /// Keep the order of the input [default: sorted by --per and then --by]
    #[arg(long)]
    input_order: bool,
    /// Keep the rows of the result that pass a test; --where tests the input
    #[arg(long, value_name = "TEST")]
    having: Vec<String>,
    #[command(flatten)]
    columns: ColumnOptions,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Window {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let (per, by, tables) = (keys(&self.per), keys(&self.by), self.input.tables(self.files, place));
        let job = ops::Window { tables, per, by, input_order: self.input_order, having: self.having };
        (self.columns.of(job), self.output)
    }
}
