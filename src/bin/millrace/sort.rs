//! `sort` and `validate`.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use millrace::ops::{Check, KeySpec, LineSort, Plan, TableSort, Tables, Verdict};
use millrace::program::JobOptions;
use millrace::{Error, Result};

use crate::chain::Place;
use crate::gnu_syntax::abbreviation_of;
use crate::options::{ColumnOptions, InputOptions, OutputOptions, keys, or_stdin, random_seed, tell_skipped};

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    before_help = "\
Examples:
  millrace sort -S 1G huge.txt -o sorted.txt
  millrace sort -t '\\t' -k2,2n events.log
  millrace sort --by country,amount:num:desc,when:time sales.csv.gz
  millrace sort --comment '#' -k1,1V -k2,2n calls.vcf

With neither --by nor --format, this is `LC_ALL=C sort`, whatever the file is called."
)]
#[command(about = crate::summary("sort"), version, disable_version_flag = true)]
pub struct Sort {
    #[command(flatten)]
    order: Order,
    /// Print only the first N records, without sorting the rest
    #[arg(long, value_name = "N", conflicts_with_all = ["check_loudly", "check_quietly", "check"])]
    limit: Option<u64>,
    /// With --limit, the first N for each value of this column
    #[arg(long, value_name = "COL", requires = "limit")]
    per: Vec<String>,
    #[command(flatten)]
    columns: ColumnOptions,
    /// Only check the order: exit 1 at the first record that is out of it
    #[arg(short = 'c', conflicts_with = "output")]
    check_loudly: bool,
    /// Like -c, but print nothing
    #[arg(short = 'C', conflicts_with = "output")]
    check_quietly: bool,
    #[arg(long, hide = true, conflicts_with = "output", require_equals = true, num_args = 0..=1)]
    #[arg(default_missing_value = "diagnose-first", value_parser = abbreviation_of(&CHECK_WORDS))]
    check: Vec<char>,
    /// Merge sorted files with no temp space; unsorted ones are sorted
    #[arg(short, long)]
    merge: bool,
    /// Spills are compressed anyway.
    #[arg(long, hide = true)]
    compress_program: Option<OsString>,
    /// Print version
    #[arg(long, action = clap::ArgAction::Version)]
    version: Option<bool>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    before_help = "\
Examples:
  millrace validate input.txt     # says \"sorted no\", and gives the count and checksum
  millrace validate sorted.txt    # must give the same count and checksum
  millrace validate --by amount:num parts/"
)]
#[command(about = crate::summary("validate"))]
pub struct Validate {
    #[command(flatten)]
    order: Order,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    job: JobOptions,
}

/// The inputs, and the order that they are to have.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Order {
    /// Files or folders, compressed or not [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the names of the files from LIST, each ended by NUL
    #[arg(long, value_name = "LIST", conflicts_with = "files")]
    files0_from: Option<PathBuf>,
    /// Order by columns: COL[:TYPE][:desc],... Types: text, fold, num, version, time, or a period such as day
    #[arg(long, value_name = "KEYS")]
    by: Vec<String>,
    /// Keep only the first record of each key; in a check, equal keys are out of order
    #[arg(short, long)]
    unique: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    gnu: GnuOrder,
}

#[derive(clap::Args)]
#[command(next_help_heading = "GNU sort's order", about = None, long_about = None)]
struct GnuOrder {
    /// A key, FIELD[.CHAR][FLAGS][,FIELD[.CHAR][FLAGS]], with any of the flags bdfghiMnRrV
    #[arg(short, long, value_name = "KEY")]
    key: Vec<KeySpec>,
    /// Ignore leading blanks
    #[arg(short = 'b', long)]
    ignore_leading_blanks: bool,
    /// Look only at blanks, letters and digits
    #[arg(short = 'd', long)]
    dictionary_order: bool,
    /// Ignore the case of ASCII letters
    #[arg(short = 'f', long)]
    ignore_case: bool,
    /// As floating-point numbers
    #[arg(short = 'g', long)]
    general_numeric_sort: bool,
    /// As sizes such as 2K and 1G
    #[arg(short = 'h', long)]
    human_numeric_sort: bool,
    /// Look only at printable characters
    #[arg(short = 'i', long)]
    ignore_nonprinting: bool,
    /// As months, JAN to DEC
    #[arg(short = 'M', long)]
    month_sort: bool,
    /// As decimal numbers of any length
    #[arg(short = 'n', long)]
    numeric_sort: bool,
    /// At random, with equal keys together
    #[arg(short = 'R', long)]
    random_sort: bool,
    /// In reverse
    #[arg(short = 'r', long)]
    reverse: bool,
    /// As versions
    #[arg(short = 'V', long)]
    version_sort: bool,
    #[arg(long, hide = true, value_parser = abbreviation_of(&SORT_WORDS))]
    sort: Vec<char>,
    /// Seed -R from the first bytes of FILE
    #[arg(long, value_name = "FILE")]
    random_source: Option<PathBuf>,
    /// Keep lines with equal keys in input order, in place of comparing them whole
    #[arg(short, long)]
    stable: bool,
    /// Lines end in NUL
    #[arg(short, long)]
    zero_terminated: bool,
}

/// The words of `--check=` and of `--sort=`, with the flag that each stands for.
const CHECK_WORDS: [(&str, char); 3] = [("diagnose-first", 'c'), ("quiet", 'C'), ("silent", 'C')];
const SORT_WORDS: [(&str, char); 6] = [
    ("general-numeric", 'g'),
    ("human-numeric", 'h'),
    ("month", 'M'),
    ("numeric", 'n'),
    ("random", 'R'),
    ("version", 'V'),
];

impl GnuOrder {
    fn flags(&self) -> String {
        let given = [
            (self.ignore_leading_blanks, 'b'),
            (self.dictionary_order, 'd'),
            (self.ignore_case, 'f'),
            (self.general_numeric_sort, 'g'),
            (self.human_numeric_sort, 'h'),
            (self.ignore_nonprinting, 'i'),
            (self.month_sort, 'M'),
            (self.numeric_sort, 'n'),
            (self.random_sort, 'R'),
            (self.reverse, 'r'),
            (self.version_sort, 'V'),
        ];
        given.into_iter().filter_map(|(given, flag)| given.then_some(flag)).chain(self.sort.iter().copied()).collect()
    }
}

enum Sorting {
    Lines(LineSort),
    Table(TableSort),
}

/// Reads up to `limit` bytes of a file, or of standard input.
fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().take(limit).read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|cause| Error::io("read", path, cause))
}

fn listed_files(list: &Path) -> Result<Vec<PathBuf>> {
    let bytes = read(list, u64::MAX)?;
    let names = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|&byte| byte == 0);
    let path = |name: &[u8]| match name {
        b"" => Err(Error::usage(format!("{} has an empty file name, or none", list.display()))),
        b"-" if list.as_os_str() == "-" => Err(Error::usage("standard input cannot be both the list and a file in it")),
        _ => Ok(OsString::from_vec(name.to_vec()).into()),
    };
    names.map(path).collect()
}

impl Order {
    /// `agreed` takes whether the files here are Parquet, and gives what the job's other processes have found.
    fn resolve(
        self,
        (input, place): (InputOptions, Place),
        has_columns: bool,
        agreed: impl Fn(bool) -> Result<bool>,
    ) -> Result<Sorting> {
        let files = self.files0_from.as_deref().map_or(Ok(self.files), listed_files)?;
        let (gnu, unique) = (self.gnu, self.unique);
        let flags = gnu.flags();
        let is_parquet = || Tables { paths: files.clone(), ..Tables::default() }.are_parquet();
        if !self.by.is_empty() || input.reads_columns() || has_columns || agreed(is_parquet())? {
            let keyed =
                [(!gnu.key.is_empty(), 'k'), (gnu.zero_terminated, 'z')].into_iter().filter(|(given, _)| *given);
            if let Some(flag) = flags.chars().chain(keyed.map(|(_, flag)| flag)).next() {
                let advice = "put the order in the key, as in --by COL:num:desc";
                return Err(Error::usage(format!(
                    "-{flag} does not go with --by and the other options for tables; {advice}"
                )));
            }
            return Ok(Sorting::Table(TableSort {
                tables: input.tables(files, place),
                by: keys(&self.by),
                unique,
                ..TableSort::default()
            }));
        }
        let source = gnu.random_source.as_deref().map(|path| read(path, 16)).transpose()?;
        let seed = source.map_or_else(random_seed, |bytes| {
            bytes.iter().fold(0, |seed: u64, &byte| seed.rotate_left(11) ^ u64::from(byte))
        });
        Ok(Sorting::Lines(LineSort {
            paths: or_stdin(files),
            commands: input.commands(),
            global: KeySpec::default().with_flags(&flags)?,
            keys: gnu.key,
            separator: input.field_separator,
            stable: gnu.stable,
            unique,
            merge: false,
            zero_terminated: gnu.zero_terminated,
            seed,
            header: input.header,
            comments: input.comment.into_iter().map(String::into_bytes).collect(),
            limit: None,
        }))
    }
}

impl Sorting {
    fn check(&self, check: Check, job: &JobOptions) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        let report = job.supervise(false, |config| {
            verdict = match self {
                Self::Lines(sort) => sort.check(check, &config),
                Self::Table(sort) => sort.check(check, &config),
            }?;
            Ok(verdict.report.clone())
        })?;
        tell_skipped(&report);
        Ok(verdict)
    }
}

fn exit_code(verdict: &Verdict, quietly: bool) -> ExitCode {
    let Some(disorder) = &verdict.disorder else { return ExitCode::SUCCESS };
    if !quietly {
        let _ = writeln!(std::io::stderr(), "millrace: {disorder}");
    }
    ExitCode::from(1)
}

impl Sort {
    /// In a chain it is always a sort of a table.
    pub fn into_step(self, place: Place) -> Result<(Plan, OutputOptions)> {
        let checks = self.check_quietly || self.check_loudly || !self.check.is_empty();
        match self.order.resolve((self.input, place), true, Ok)? {
            Sorting::Table(sort) if !checks => {
                Ok((self.columns.of(TableSort { limit: self.limit, per: keys(&self.per), ..sort }), self.output))
            }
            _ => Err(Error::usage("a check of the order is no step of a chain")),
        }
    }

    pub fn run(self) -> Result<ExitCode> {
        let quietly = self.check_quietly || self.check.contains(&'C');
        let loudly = self.check_loudly || self.check.contains(&'c');
        if quietly && loudly {
            return Err(Error::usage("-c (--check) and -C (--check=quiet) do not go together"));
        }
        let checking = quietly || loudly;
        if checking && self.order.files.len() > 1 {
            return Err(Error::usage("-c checks one file; `millrace validate` checks several, end to end"));
        }
        let local = [
            (checking, "a check of the order"),
            (self.order.files0_from.is_some(), "--files0-from"),
            (self.order.gnu.random_source.is_some(), "--random-source"),
        ];
        local.iter().filter(|(given, _)| *given).try_for_each(|(_, what)| self.output.job.cluster.refuse(what))?;
        let has_columns = self.columns.are_given() || !self.per.is_empty() || self.output.converts();
        if checking {
            let sorting = self.order.resolve((self.input, Place::Alone), has_columns, Ok)?;
            return Ok(exit_code(&sorting.check(Check::UntilDisorder, &self.output.job)?, quietly));
        }
        self.output.run(|to, config| {
            let agreed = |is_parquet: bool| Ok(config.agree(|| Ok(vec![is_parquet.into()]))? == [1]);
            match self.order.resolve((self.input, Place::Alone), has_columns, agreed)? {
                Sorting::Lines(sort) => LineSort { merge: self.merge, limit: self.limit, ..sort }.run(to, config),
                Sorting::Table(sort) => {
                    self.columns.of(TableSort { limit: self.limit, per: keys(&self.per), ..sort }).run(to, config)
                }
            }
        })
    }
}

impl Validate {
    pub fn run(self) -> Result<ExitCode> {
        let verdict = self.order.resolve((self.input, Place::Alone), false, Ok)?.check(Check::Everything, &self.job)?;
        let sorted = if verdict.disorder.is_none() { "yes" } else { "no" };
        writeln!(
            std::io::stdout(),
            "records\t{}\nchecksum\t{:016x}\nsorted\t{sorted}",
            verdict.records,
            verdict.checksum
        )
        .map_err(|cause| Error::io("write", "standard output".as_ref(), cause))?;
        Ok(exit_code(&verdict, false))
    }
}
