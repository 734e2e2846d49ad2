//! `describe`.

use std::path::PathBuf;

use millrace::ops::{self, Plan};

use crate::chain::Place;
use crate::options::{InputOptions, OutputOptions};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace describe sales.csv
  millrace describe --distinct --where 'country = NO' events/

It reads all the input. For the first rows, run `millrace select -n 10`.")]
#[command(about = crate::summary("describe"))]
pub struct Describe {
    /// Files or folders, compressed or not [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Add the exact number of different values
    #[arg(long)]
    distinct: bool,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Describe {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        (ops::Describe { tables: self.input.tables(self.files, place), distinct: self.distinct }.into(), self.output)
    }
}
