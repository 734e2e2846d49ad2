//! The options that several commands share.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use millrace::ops::{Dates, Destination, Plan, Screen, Tables};
use millrace::program::{JobOptions, parse_size};
use millrace::{Config, Format, InputCommand, Quotes, Report, Result};

use crate::chain::Place;

#[derive(clap::Args)]
#[command(next_help_heading = "Input", about = None, long_about = None)]
#[command(group = clap::ArgGroup::new("table").multiple(true).args([
    "format", "field_separator", "header", "no_header", "comment", "skip_lines", "skip_footer", "no_hive", "quotes", "lets", "zone", "filters", "skip_bad", "nulls", "decimal_mark", "dates",
]))]
pub struct InputOptions {
    /// Read what a shell command prints, in place of the next - or else after the files; the job fails if it does
    #[arg(long = "input-command", value_name = "COMMAND")]
    input_commands: Vec<String>,
    /// How to read the files [default: from their extension, else lines]
    #[arg(long, value_parser = formats())]
    pub format: Option<Format>,
    /// Split fields at CHAR; '\t' is a tab [default: at blanks; for csv, found from the first rows]
    #[arg(short = 't', long, value_name = "CHAR", allow_hyphen_values = true, value_parser = OsStringValueParser::new().try_map(separator))]
    pub field_separator: Option<u8>,
    /// The first line is a header [default: for csv and tsv]
    #[arg(long, overrides_with = "no_header")]
    pub header: bool,
    /// There is no header
    #[arg(long)]
    no_header: bool,
    /// Leading lines that start with TEXT are comments
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub comment: Vec<String>,
    /// Drop the first N lines of each file; with 0, no row under the header is taken for a title or a header
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// Drop the last N rows of each file; with 0, a last row that looks like a total is a record
    #[arg(long, value_name = "N")]
    skip_footer: Option<usize>,
    /// Take no columns from the names of folders such as year=2026
    #[arg(long)]
    no_hive: bool,
    /// How a quote is written in a quoted field; none if every quote is text; escaped for MySQL's dumps [default: found from the first rows]
    #[arg(long, value_name = "HOW", value_parser = one_of([("doubled", Quotes::Doubled), ("backslash", Quotes::Backslash), ("none", Quotes::None), ("escaped", Quotes::Escaped)]))]
    quotes: Option<Quotes>,
    /// A new column, such as 'net = price * (1 - discount)', to use wherever a COL is
    #[arg(long = "let", value_name = "NAME=EXPR")]
    lets: Vec<String>,
    /// Keep the records that pass a test, such as 'amount > 99 and country in (NO, SE)'
    #[arg(long = "where", value_name = "TEST")]
    filters: Vec<String>,
    /// Drop records that are malformed, or have a value that is not of its type
    #[arg(long)]
    skip_bad: bool,
    /// A mark of a missing value, in text too; it can be repeated [default: NA, NULL and the like, among numbers and times]
    #[arg(long = "null", value_name = "MARK", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// The decimal mark, for numbers such as 1,234; the other one groups thousands
    #[arg(long, value_name = "MARK", value_parser = one_of([(".", b'.'), (",", b',')]))]
    decimal_mark: Option<u8>,
    /// How to read 03/04/2026, or a short bare number, as a time
    #[arg(long, value_name = "ORDER", value_parser = one_of([("dmy", Dates::DayFirst), ("mdy", Dates::MonthFirst), ("unix", Dates::Unix)]))]
    dates: Option<Dates>,
    /// The zone of periods, and of times that name none, such as Europe/Oslo [default: UTC]
    #[arg(long = "tz", value_name = "ZONE", allow_hyphen_values = true)]
    zone: Option<String>,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let find = move |word: String| {
        choices.iter().find(|(name, _)| *name == word).map(|(_, value)| *value).ok_or("no such choice")
    };
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(find)
}

pub fn formats() -> impl TypedValueParser<Value = Format> {
    one_of(Format::ALL.map(|format| (format.name(), format)))
}

fn separator(text: OsString) -> Result<u8, &'static str> {
    match text.into_vec()[..] {
        [byte] => Ok(byte),
        [b'\\', b't'] => Ok(b'\t'),
        [b'\\', b'0'] => Ok(0),
        _ => Err("expected one byte, or \\t or \\0"),
    }
}

impl InputOptions {
    /// Whether any option is given that only a reader of columns has.
    pub fn reads_columns(&self) -> bool {
        let typed = self.skip_bad || self.decimal_mark.is_some() || self.dates.is_some() || self.zone.is_some();
        typed
            || self.format.is_some()
            || self.skip_lines.is_some()
            || self.skip_footer.is_some()
            || self.quotes.is_some()
            || !self.filters.is_empty()
            || !self.lets.is_empty()
            || !self.nulls.is_empty()
    }

    /// Whether any option is given that says how records are read.
    pub fn describes_table(&self) -> bool {
        self.reads_columns()
            || self.field_separator.is_some()
            || self.header
            || self.no_header
            || !self.comment.is_empty()
    }

    pub fn commands(&self) -> Vec<InputCommand> {
        self.input_commands.iter().map(InputCommand::shell).collect()
    }

    /// The input of a command that stands at `place`.
    pub fn tables(self, files: Vec<PathBuf>, place: Place) -> Tables {
        Tables {
            paths: if place == Place::Later { files } else { or_stdin(files) },
            commands: self.commands(),
            #[cfg(feature = "parquet")]
            streams: Vec::new(),
            format: self.format,
            separator: self.field_separator,
            header: (self.header || self.no_header).then_some(self.header),
            quotes: self.quotes,
            comment: (!self.comment.is_empty()).then(|| self.comment.join("\n").into_bytes()),
            lets: self.lets,
            zone: self.zone,
            skip_lines: self.skip_lines,
            skip_footer: self.skip_footer,
            no_hive: self.no_hive,
            filters: self.filters,
            skip_bad: self.skip_bad,
            nulls: self.nulls,
            decimal_mark: self.decimal_mark,
            dates: self.dates,
        }
    }
}

pub fn or_stdin(files: Vec<PathBuf>) -> Vec<PathBuf> {
    if files.is_empty() { vec!["-".into()] } else { files }
}

/// Each `--by` adds to the key.
pub fn keys(given: &[String]) -> Option<String> {
    (!given.is_empty()).then(|| given.join(","))
}

pub fn random_seed() -> u64 {
    RandomState::new().hash_one(())
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ColumnOptions {
    /// Print only these columns: [NAME=]COL,...
    #[arg(long, value_name = "COLS")]
    columns: Vec<String>,
    /// Leave out these columns
    #[arg(long, value_name = "COLS", conflicts_with = "columns")]
    drop: Vec<String>,
}

impl ColumnOptions {
    pub fn are_given(&self) -> bool {
        !self.columns.is_empty() || !self.drop.is_empty()
    }

    /// The plan of `job`, with these columns.
    pub fn of(&self, job: impl Into<Plan>) -> Plan {
        let plan = keys(&self.columns).into_iter().fold(job.into(), Plan::columns);
        keys(&self.drop).into_iter().fold(plan, Plan::drop)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output", about = None, long_about = None)]
pub struct OutputOptions {
    /// Write to PATH, which may be an input; .gz, .zst, .bz2, .xz and .lz4 compress [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// Write a folder of N files of nearly equal size, which in order are the whole result
    #[arg(long, value_name = "N", requires = "output", value_parser = clap::value_parser!(u32).range(1..))]
    parts: Option<u32>,
    /// Write a folder of as many files as it takes, each of up to SIZE, in each partition if it has those; text is counted before compression
    #[arg(long, value_name = "SIZE", requires = "output", conflicts_with = "parts", value_parser = parse_size)]
    part_size: Option<u64>,
    /// Write a folder with a file for each value of these columns of the result, and a level for each column
    #[arg(long, value_name = "COLS", requires = "output", conflicts_with = "parts")]
    partition_by: Vec<String>,
    /// Name those folders COL=VALUE, as Spark, DuckDB and Polars read them
    #[arg(long, requires = "partition_by")]
    hive: bool,
    /// Replace the folder as a whole, and at once; it may be the input
    #[arg(long, requires = "output")]
    overwrite: bool,
    /// Replace the partitions that the result has, each at once, and keep the others
    #[arg(long, requires = "partition_by", conflicts_with = "overwrite")]
    overwrite_partitions: bool,
    /// The result's format [default: from the extension of -o, else the input's; Parquet prints as csv, and csv at a terminal as a table]
    #[arg(long, value_name = "FORMAT", value_parser = one_of(TARGETS))]
    to: Option<Target>,
    /// The types of these columns of the result: COL:TYPE,... [default: their own, or one that holds every cell]
    #[arg(long, value_name = "TYPES")]
    types: Vec<String>,
    /// Write Parquet with only the encodings of its first version, for Impala and for Spark before 3.3
    #[arg(long)]
    parquet_v1: bool,
    #[command(flatten)]
    pub job: JobOptions,
}

/// What `--to` can name.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Format(Format),
    Table,
}

const TARGETS: [(&str, Target); 5] = [
    ("csv", Target::Format(Format::Csv)),
    ("tsv", Target::Format(Format::Tsv)),
    ("jsonl", Target::Format(Format::JsonLines)),
    ("parquet", Target::Format(Format::Parquet)),
    ("table", Target::Table),
];

/// The width of the terminal, as `COLUMNS` or else standard output tells it.
fn screen_width() -> Option<usize> {
    let of_terminal = || rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|size| size.ws_col.into());
    std::env::var("COLUMNS").ok().and_then(|width| width.parse().ok()).or_else(of_terminal).filter(|&width| width > 0)
}

impl OutputOptions {
    /// Whether the result has to have columns.
    pub fn converts(&self) -> bool {
        let is_parquet = self.output.as_deref().and_then(Format::of_path) == Some(Format::Parquet);
        is_parquet || self.to.is_some() || !self.types.is_empty()
    }

    /// Runs `job` under these options.
    pub fn run(self, job: impl FnOnce(&Destination, &Config) -> Result<Report>) -> Result<ExitCode> {
        let is_forced = self.to == Some(Target::Table);
        let is_shown = self.to.is_none() && self.output.is_none() && std::io::stdout().is_terminal();
        let to = Destination {
            screen: (is_forced || is_shown).then(|| Screen { width: screen_width(), is_forced }),
            overwrite: self.overwrite,
            overwrite_partitions: self.overwrite_partitions,
            path: self.output,
            parts: self.parts.map(|parts| parts as usize),
            part_size: self.part_size,
            partition_by: keys(&self.partition_by),
            hive: self.hive,
            format: self.to.and_then(|to| if let Target::Format(format) = to { Some(format) } else { None }),
            types: keys(&self.types),
            parquet_v1: self.parquet_v1,
            ..Destination::default()
        };
        tell_skipped(&self.job.supervise(to.path.is_none(), |config| job(&to, &config))?);
        Ok(ExitCode::SUCCESS)
    }
}

pub fn tell_skipped(report: &Report) {
    if let count @ 1.. = report.counters.get("input", "skipped") {
        let _ =
            writeln!(std::io::stderr(), "millrace: skipped {count} bad record{}", if count == 1 { "" } else { "s" });
    }
}

/// The paths of a join or a diff that stands at `place`. After `then`, the left one only holds its place.
pub fn sides(left: PathBuf, right: PathBuf, place: Place) -> Vec<PathBuf> {
    if place == Place::Later { vec![right] } else { vec![left, right] }
}
