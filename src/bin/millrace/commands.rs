//! `count`, `agg`, `dedup`, `join`, `shuf` and `gen`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ArgMatches;
use millrace::ops::{self, Aggregate, Figure, JoinKind, Plan, Refinement, Sample, WordCount};
use millrace::program::{JobOptions, parse_size};
use millrace::{Error, Format, Output, Result, Text};

use crate::chain::Place;
use crate::options::{ColumnOptions, InputOptions, OutputOptions, formats, keys, or_stdin, random_seed, sides};

const FILES: &str = "Files or folders, compressed or not [default: standard input]";
const PIVOT: &str = "Make a column for each value of COL";
const KEYS: &str = "The key: COL[:TYPE][:desc],... Types: text, fold, norm, num, version, time, minute, hour, day, week, month, quarter, year, or a span such as 5m";

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace count --by 1 --top 10 access.log*
  millrace count --by country,when:month sales.csv
  millrace count --words --fold --ngram 2 books/

With no --by and no --words, it counts whole records.")]
#[command(about = crate::summary("count"))]
pub struct Count {
    #[arg(value_name = "FILE", help = FILES)]
    files: Vec<PathBuf>,
    #[arg(long, value_name = "KEYS", help = KEYS)]
    by: Vec<String>,
    /// Print only the N most frequent, the most frequent first
    #[arg(long, value_name = "N")]
    top: Option<u64>,
    #[command(flatten)]
    refinement: RefinementOptions,
    #[arg(long, value_name = "COL", help = PIVOT, conflicts_with = "words")]
    pivot: Option<String>,
    /// Count words, which are split at ASCII white space; with --by COL, those of that column
    #[arg(long)]
    words: bool,
    /// Count runs of N words within a line
    #[arg(long, value_name = "N", requires = "words", value_parser = clap::value_parser!(u16).range(1..))]
    ngram: Option<u16>,
    /// Lower the case of words
    #[arg(long, requires = "words")]
    fold: bool,
    /// A word is whatever REGEX matches
    #[arg(long, value_name = "REGEX", requires = "words", allow_hyphen_values = true)]
    pattern: Option<String>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct RefinementOptions {
    /// With --top, the top N for each value of this column
    #[arg(long, value_name = "COL", requires = "top")]
    per: Vec<String>,
    /// Keep the rows of the result that pass a test, such as 'count > 9'
    #[arg(long, value_name = "TEST")]
    having: Vec<String>,
    /// Order the result by its columns, such as count:desc; --top then takes the first N
    #[arg(long, value_name = "KEYS")]
    order_by: Vec<String>,
}

impl From<RefinementOptions> for Refinement {
    fn from(given: RefinementOptions) -> Self {
        Self { having: given.having, order_by: keys(&given.order_by), per: keys(&given.per) }
    }
}

impl Count {
    pub fn into_step(self, place: Place) -> Result<(Plan, OutputOptions)> {
        let Self { fold, pattern, top, .. } = self;
        let refinement = self.refinement.into();
        if self.words {
            let mut job = WordCount {
                fold,
                pattern,
                ngram: self.ngram.unwrap_or(1).into(),
                top,
                refinement,
                ..WordCount::default()
            };
            match &self.by[..] {
                [column] => job.column = Some((self.input.tables(self.files, place), column.clone())),
                [] if place == Place::Later && !self.files.is_empty() => {
                    return Err(Error::usage("after `then`, count reads the result before it, and names no file"));
                }
                [] if !self.input.describes_table() => {
                    (job.paths, job.commands) = (or_stdin(self.files), self.input.commands())
                }
                _ => return Err(Error::usage("--words counts all of a text, or with --by COL one column of a table")),
            }
            return Ok((job.into(), self.output));
        }
        if fold || pattern.is_some() || self.ngram.is_some() {
            return Err(Error::usage(
                "--fold, --pattern and --ngram need --words; to ignore case in a column, use --by COL:fold",
            ));
        }
        let job = Aggregate {
            top,
            refinement,
            pivot: self.pivot,
            ..Aggregate::count(self.input.tables(self.files, place), keys(&self.by))
        };
        Ok((job.into(), self.output))
    }
}

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace agg -t ';' --by 1 --min 2 --max 2 --count stations.txt
  millrace agg --by when:day --sum amount --where 'country = NO' sales.csv
  millrace agg --by path --quantile 0.99:ms --count-distinct user.id --top 20 requests.jsonl

The aggregates are printed in the order of their flags. With no --by there is one row. A COL can be
several columns, each with a name for its result, as in --sum tax,total=amount.")]
#[command(about = crate::summary("agg"))]
pub struct Agg {
    #[arg(value_name = "FILE", help = FILES)]
    files: Vec<PathBuf>,
    #[arg(long, value_name = "KEYS", help = KEYS)]
    by: Vec<String>,
    /// Print only the N rows with the highest first aggregate
    #[arg(long, value_name = "N")]
    top: Option<u64>,
    #[command(flatten)]
    refinement: RefinementOptions,
    #[arg(long, value_name = "COL", help = PIVOT)]
    pivot: Option<String>,
    /// The decimals of --mean and --stddev
    #[arg(long, value_name = "N", default_value_t = 6)]
    decimals: u32,
    #[command(flatten)]
    figures: Figures,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Aggregates", about = None, long_about = None)]
struct Figures {
    /// The number of records
    #[arg(long, num_args = 0, default_missing_value = "")]
    count: Vec<String>,
    /// The exact sum
    #[arg(long, value_name = "COL")]
    sum: Vec<String>,
    /// The least cell; as a number or a time, unless it is COL:TYPE
    #[arg(long, value_name = "COL")]
    min: Vec<String>,
    /// The greatest cell; as a number or a time, unless it is COL:TYPE
    #[arg(long, value_name = "COL")]
    max: Vec<String>,
    /// The mean
    #[arg(long, alias = "avg", value_name = "COL")]
    mean: Vec<String>,
    /// The standard deviation of a sample
    #[arg(long, value_name = "COL")]
    stddev: Vec<String>,
    /// The first cell that is not empty
    #[arg(long, value_name = "COL")]
    first: Vec<String>,
    /// The last cell that is not empty
    #[arg(long, value_name = "COL")]
    last: Vec<String>,
    /// The exact number of different values
    #[arg(long, value_name = "COL")]
    count_distinct: Vec<String>,
    /// The exact median
    #[arg(long, value_name = "COL")]
    median: Vec<String>,
    /// The exact quantile P, from 0 to 1
    #[arg(long, value_name = "P:COL")]
    quantile: Vec<String>,
    /// The values in input order, as a list
    #[arg(long, value_name = "COL")]
    list: Vec<String>,
}

impl Agg {
    /// `matches` tells the order of the flags.
    pub fn into_step(self, matches: &ArgMatches, place: Place) -> (Plan, OutputOptions) {
        let given = self.figures;
        let kinds = [
            ("count", given.count),
            ("sum", given.sum),
            ("min", given.min),
            ("max", given.max),
            ("mean", given.mean),
            ("stddev", given.stddev),
            ("first", given.first),
            ("last", given.last),
            ("count_distinct", given.count_distinct),
            ("median", given.median),
            ("quantile", given.quantile),
            ("list", given.list),
        ];
        let placed = kinds.into_iter().flat_map(|(id, columns)| {
            let figures = columns.into_iter().filter_map(move |column| Some(Figure::named(id)?(column)));
            matches.indices_of(id).into_iter().flatten().zip(figures)
        });
        let figures = placed.collect::<std::collections::BTreeMap<_, _>>().into_values().collect();
        let tables = self.input.tables(self.files, place);
        let job = Aggregate {
            tables,
            by: keys(&self.by),
            whole_records: false,
            figures,
            decimals: self.decimals,
            top: self.top,
            pivot: self.pivot,
            refinement: self.refinement.into(),
        };
        (job.into(), self.output)
    }
}

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace dedup urls.txt
  millrace dedup --by text corpus.jsonl.zst -o unique.jsonl.zst
  millrace dedup --by id --keep max:when:time changes.csv
  millrace dedup --by text --near 0.8 corpus/ -o unique.jsonl --dropped dropped.jsonl

With no --by, the key is the whole record.")]
#[command(about = crate::summary("dedup"))]
pub struct Dedup {
    #[arg(value_name = "FILE", help = FILES)]
    files: Vec<PathBuf>,
    #[arg(long, value_name = "KEYS", help = KEYS)]
    by: Vec<String>,
    /// Which record to keep: first, last, min:COL[:TYPE] or max:COL[:TYPE]
    #[arg(long, value_name = "WHICH", default_value = "first")]
    keep: String,
    /// Also drop near-duplicates: texts whose sets of 5-word runs have at least this Jaccard similarity, such as 0.8
    #[arg(long, value_name = "SIMILARITY")]
    near: Option<f64>,
    /// Write the records that are dropped to FILE
    #[arg(long, value_name = "FILE")]
    dropped: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnOptions,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Dedup {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let tables = self.input.tables(self.files, place);
        let job =
            ops::Dedup { tables, by: keys(&self.by), keep: Some(self.keep), near: self.near, dropped: self.dropped };
        (self.columns.of(job), self.output)
    }
}

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace join --by customer --right-by id orders.csv customers.csv
  millrace join --kind left -t '\\t' --by 1 events.log users.log
  millrace join --kind anti a.txt b.txt
  millrace join --by origin --as-of time --within 1h flights.csv weather.csv

With no --by, the key is the whole record. --where tests the left input.")]
#[command(about = crate::summary("join"))]
pub struct Join {
    /// A file or folder, or - for standard input
    left: PathBuf,
    /// A file or folder, or - for standard input
    right: PathBuf,
    #[arg(long, alias = "on", value_name = "KEYS", help = KEYS)]
    by: Vec<String>,
    /// The key's columns in the right input [default: as in --by]
    #[arg(long, value_name = "KEYS", requires = "by")]
    right_by: Vec<String>,
    /// Pair each left row with the latest right row that is not after it in COL
    #[arg(long, alias = "asof", value_name = "COL")]
    as_of: Option<String>,
    /// That column in the right input [default: as in --as-of]
    #[arg(long, value_name = "COL", requires = "as_of")]
    right_as_of: Option<String>,
    /// With --as-of, the most that the two values may differ by, such as 1h
    #[arg(long, value_name = "DISTANCE", requires = "as_of")]
    within: Option<String>,
    /// Which rows to keep
    #[arg(long, value_enum, default_value_t)]
    kind: JoinKind,
    /// Keep the order of the left input; right rows with no match come last [default: sorted by key]
    #[arg(long)]
    input_order: bool,
    /// How to read the right input [default: as --format says, else from its extension]
    #[arg(long, value_name = "FORMAT", value_parser = formats())]
    right_format: Option<Format>,
    /// The right input's first line is a header
    #[arg(long, overrides_with = "right_no_header")]
    right_header: bool,
    /// The right input has no header
    #[arg(long)]
    right_no_header: bool,
    /// Keep the right records that pass a test
    #[arg(long, value_name = "TEST")]
    right_where: Vec<String>,
    #[command(flatten)]
    columns: ColumnOptions,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Join {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let tables = self.input.tables(sides(self.left, self.right, place), place);
        let job = ops::Join {
            tables,
            by: keys(&self.by),
            right_by: keys(&self.right_by),
            right_format: self.right_format,
            right_header: (self.right_header || self.right_no_header).then_some(self.right_header),
            right_filters: self.right_where,
            kind: self.kind,
            input_order: self.input_order,
            as_of: self.as_of,
            right_as_of: self.right_as_of,
            within: self.within,
        };
        (self.columns.of(job), self.output)
    }
}

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace shuf --seed 1 corpus.jsonl -o shuffled.jsonl
  millrace shuf -n 1000 huge.csv
  millrace shuf --parts 16 -o shards samples.csv")]
#[command(about = crate::summary("shuf"))]
pub struct Shuf {
    #[arg(value_name = "FILE", help = FILES)]
    files: Vec<PathBuf>,
    /// The same seed and input give the same order [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print only the first N records, which are a fair sample
    #[arg(short = 'n', long, alias = "head-count", value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    columns: ColumnOptions,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Shuf {
    pub fn into_step(self, place: Place) -> (Plan, OutputOptions) {
        let (tables, seed) = (self.input.tables(self.files, place), self.seed.unwrap_or_else(random_seed));
        (self.columns.of(ops::Shuffle { tables, seed, limit: self.limit }), self.output)
    }
}

#[derive(clap::Args)]
#[command(before_help = "\
Examples:
  millrace gen tera 1G -o tera.txt
  millrace gen text 100M --seed 7 | millrace count --words --top 5")]
#[command(about = crate::summary("gen"))]
pub struct Gen {
    kind: Sample,
    /// About how many bytes, such as 100M; it ends with a whole line
    #[arg(value_parser = parse_size)]
    size: u64,
    /// The same seed gives the same bytes
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write to PATH [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    job: JobOptions,
}

impl Gen {
    pub fn run(self) -> Result<ExitCode> {
        let output = self.output.as_ref().map_or_else(|| Output::stdout(Text), |path| Output::file(path, Text));
        let job = ops::generate(self.kind, self.size, self.seed);
        self.job.supervise(self.output.is_none(), |config| job.write(&config, output)).map(|_| ExitCode::SUCCESS)
    }
}
