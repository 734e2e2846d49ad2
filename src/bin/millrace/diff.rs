//! `diff`.

use std::path::PathBuf;

use millrace::Format;
use millrace::ops::{self, Plan};

use crate::chain::Place;
use crate::options::{InputOptions, OutputOptions, formats, keys, sides};

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace diff --by id monday.csv tuesday.csv
  millrace diff --by user.id old.jsonl.zst new.jsonl.zst -o changes.jsonl
  millrace diff before.txt after.txt

With no --by, whole rows are compared. The exit code is 1 if anything differs.")]
#[command(about = crate::summary("diff"))]
pub struct Diff {
    /// A file or folder, or - for standard input
    old: PathBuf,
    /// A file or folder, or - for standard input
    new: PathBuf,
    /// The key, which no two rows of an input share: COL[:TYPE][:desc],...
    #[arg(long, value_name = "KEYS")]
    by: Vec<String>,
    /// How to read the new input [default: as --format says, else from its extension]
    #[arg(long, value_name = "FORMAT", value_parser = formats())]
    right_format: Option<Format>,
    /// The new input's first line is a header
    #[arg(long, overrides_with = "right_no_header")]
    right_header: bool,
    /// The new input has no header
    #[arg(long)]
    right_no_header: bool,
    /// Keep the new records that pass a test [default: those of --where]
    #[arg(long, value_name = "TEST")]
    right_where: Vec<String>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Diff {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let job = ops::Diff {
            tables: self.input.tables(sides(self.old, self.new, place), place),
            by: keys(&self.by),
            right_format: self.right_format,
            right_header: (self.right_header || self.right_no_header).then_some(self.right_header),
            right_filters: self.right_where,
        };
        (job.into(), self.output)
    }
}
