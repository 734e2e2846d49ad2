//! The `millrace` command: arguments in, an exit code out.

mod arguments;
mod chain;
mod commands;
mod describe;
mod diff;
mod gnu_syntax;
mod hadoop;
mod help;
mod manual;
mod options;
mod select;
mod sort;
mod stream;
mod window;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::builder::StyledStr;
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use millrace::ops::Plan;
use millrace::program::{self, ClusterOptions};

use self::chain::Place;
use self::commands::{Agg, Count, Dedup, Gen, Join, Shuf};
use self::describe::Describe;
use self::diff::Diff;
use self::options::OutputOptions;
use self::select::Select;
use self::sort::{Sort, Validate};
use self::window::Window;

/// MapReduce for one machine: sorts, counts, groups and joins files larger than memory.
#[derive(Parser)]
#[command(
    version,
    defer = true,
    args_override_self = true,
    infer_long_args = true,
    after_help = "\
`then` gives the result of a table command to the next, in one process and one budget:
  millrace join --by id sales.csv shops.csv then agg --by region --sum amount

Each command's --help starts with examples. Exit codes: 0; 1 for \"not sorted\" or \"different\"; 2 for an error."
)]
enum Command {
    /// Show the type and the range of each column
    Describe(Box<Describe>),
    /// Filter records, and pick or compute their columns
    Select(Box<Select>),
    /// Sort lines as GNU sort does, or a table by its columns
    Sort(Box<Sort>),
    /// Count how often each line, key, word or n-gram occurs
    Count(Count),
    /// Compute sums, means, quantiles and more for each key
    Agg(Box<Agg>),
    /// Add ranks, running totals, sessions and values of neighbouring rows
    Window(Box<Window>),
    /// Keep one record for each key, in input order
    Dedup(Dedup),
    /// Join two unsorted files by key
    Join(Join),
    /// Print the rows that differ between two unsorted tables
    Diff(Diff),
    /// Shuffle records
    Shuf(Shuf),
    /// Run a Hadoop Streaming job
    #[command(disable_help_flag = true)]
    Stream(Stream),
    /// Stand in for the `hadoop` command, as mrjob needs
    #[command(disable_help_flag = true)]
    Hadoop(Hadoop),
    /// Write the input of a benchmark
    Gen(Gen),
    /// Check order, and print a record count and a checksum that does not depend on order
    Validate(Box<Validate>),
    /// Print a shell's completion script
    #[command(
        before_help = "Examples:\n  millrace completions bash > ~/.local/share/bash-completion/completions/millrace"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command
    #[command(before_help = "Examples:\n  millrace man ~/.local/share/man/man1")]
    Man { folder: std::path::PathBuf },
}

// Hadoop's options have one dash, so these two read their own.
#[derive(clap::Args)]
#[command(override_help = stream::help())]
struct Stream {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(override_help = hadoop::USAGE)]
struct Hadoop {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// A command's line in the list of commands. Only the chosen one's options are built, for a quick start, and building
/// them drops that line.
fn summary(name: &str) -> StyledStr {
    Command::command().find_subcommand(name).and_then(clap::Command::get_about).cloned().unwrap_or_default()
}

/// The arguments of each command of the process, ready for clap. It builds the options of the chosen ones of `commands`,
/// which clap then need not do again.
fn normalized_steps(commands: &mut clap::Command) -> millrace::Result<Vec<Vec<OsString>>> {
    let words: Vec<_> = std::env::args_os().collect();
    let (program, words) = words.split_at(words.len().min(1));
    let steps = chain::split(commands, words)?;
    let is_alone = steps.len() == 1;
    let normalize = |mut words: Vec<OsString>| {
        let name = words.first().filter(|name| *name != "stream" && *name != "hadoop");
        if let Some(command) = name.and_then(|name| commands.find_subcommand_mut(name)) {
            command.build();
            let options = arguments::normalize(command, words.split_off(1), is_alone)?;
            words.extend(options);
        }
        Ok([program, &words].concat())
    };
    steps.into_iter().map(normalize).collect()
}

/// Reads the words of one command, or exits. In a chain, it is the `step` with that number.
fn parse(commands: &mut clap::Command, words: &[OsString], step: Option<usize>) -> (Command, ArgMatches) {
    let matches = commands.try_get_matches_from_mut(words).unwrap_or_else(|usage| exit_with(&usage, words, step));
    (Command::from_arg_matches(&matches).unwrap_or_else(|usage| exit_with(&usage, words, step)), matches)
}

impl Command {
    /// A table command as a step of a plan. `matches` are its arguments.
    fn into_step(self, matches: &ArgMatches, place: Place) -> millrace::Result<(Plan, OutputOptions)> {
        match self {
            Self::Describe(describe) => Ok(describe.into_step(place)),
            Self::Select(select) => Ok(select.into_step(place)),
            Self::Sort(sort) => sort.into_step(place),
            Self::Count(count) => count.into_step(place),
            Self::Agg(agg) => Ok(agg.into_step(matches.subcommand().map_or(matches, |(_, agg)| agg), place)),
            Self::Window(window) => Ok(window.into_step(place)),
            Self::Dedup(dedup) => Ok(dedup.into_step(place)),
            Self::Join(join) => Ok(join.into_step(place)),
            Self::Diff(diff) => Ok(diff.into_step(place)),
            Self::Shuf(shuf) => Ok(shuf.into_step(place)),
            _ => Err(millrace::Error::usage("only a table command is a step of a chain")),
        }
    }

    /// Runs a table command, and those that come `later` in its chain.
    fn run_with(self, matches: &ArgMatches, later: Vec<(Self, ArgMatches)>) -> millrace::Result<ExitCode> {
        let place = if later.is_empty() { Place::Alone } else { Place::First };
        let is_diff = matches!(later.last().map_or(&self, |(last, _)| last), Self::Diff(_));
        let (mut plan, mut output) = self.into_step(matches, place)?;
        for (command, matches) in later {
            let (next, last) = command.into_step(&matches, Place::Later)?;
            (plan, output) = (plan.then(next), last);
        }
        chain::run(&plan, output, place, is_diff)
    }
}

fn main() -> ExitCode {
    let mut commands = Command::command();
    let steps = match normalized_steps(&mut commands) {
        Ok(steps) => steps,
        Err(error) => return program::fail("millrace", &error),
    };
    let (words, (command, matches)) = (&steps[0], parse(&mut commands, &steps[0], (steps.len() > 1).then_some(1)));
    let later: Vec<_> =
        steps[1..].iter().zip(2..).map(|(words, step)| parse(&mut commands, words, Some(step))).collect();
    // To `sort`, -h is an order, but nobody who gives it alone at a terminal means to type the lines.
    if words.len() == 3 && words[2] == "-h" && std::io::stdin().is_terminal() {
        print_brief_help(&words[1]);
    }
    if let Some((name @ ("gen" | "validate"), options)) = matches.subcommand()
        && let Ok(Err(refusal)) = ClusterOptions::from_arg_matches(options).map(|cluster| cluster.refuse(name))
    {
        return program::fail("millrace", &refusal);
    }
    let result = match command {
        Command::Sort(sort) if later.is_empty() => sort.run(),
        Command::Stream(Stream { words }) => return stream::main(words),
        Command::Hadoop(Hadoop { words }) => return hadoop::main(words),
        Command::Gen(generate) => generate.run(),
        Command::Validate(validate) => validate.run(),
        Command::Man { folder } => manual::write(Command::command(), &folder).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "millrace", &mut script);
            let written = std::io::stdout().write_all(&script);
            written
                .map(|()| ExitCode::SUCCESS)
                .map_err(|cause| millrace::Error::io("write", "standard output".as_ref(), cause))
        }
        table_command => table_command.run_with(&matches, later),
    };
    result.unwrap_or_else(|error| program::fail("millrace", &error))
}

/// Prints the help for `-h` and exits, if there is a command of this `name` whose options clap knows.
fn print_brief_help(name: &OsString) {
    let mut all = Command::command();
    all.build();
    if let Some(command) = all.find_subcommand(name).filter(|_| name != "stream" && name != "hadoop") {
        let _ = std::io::stdout().write_all(help::brief(command.clone()).as_bytes());
        std::process::exit(0);
    }
}

/// Prints help as it is, and a mistake in the arguments on one line, like any other error.
fn exit_with(usage: &clap::Error, words: &[OsString], step: Option<usize>) -> ! {
    if usage.kind() == ErrorKind::DisplayHelp && words.len() > 2 && words.iter().all(|word| word != "--help") {
        words[2..].iter().filter(|word| *word == "-h").for_each(|_| print_brief_help(&words[1]));
    }
    let text = usage.to_string();
    let Some(mistake) = text.strip_prefix("error: ") else { usage.exit() };
    let unknown = usage.get(ContextKind::InvalidArg).filter(|_| usage.kind() == ErrorKind::UnknownArgument);
    let name = words.get(1).map(|name| name.to_string_lossy()).unwrap_or_default();
    let line = match unknown.map(ToString::to_string).filter(|flag| flag.starts_with('-') && !name.starts_with('-')) {
        Some(flag) => {
            let similar = usage.get(ContextKind::SuggestedArg).map(|similar| format!("did you mean {similar}?"));
            let as_file =
                std::fs::exists(&flag).is_ok_and(|exists| exists).then(|| format!("for the file, write ./{flag}"));
            let hint = as_file.or_else(|| help::hint(&mut Command::command(), &name, &flag)).or(similar);
            [format!("{name} has no option {flag}")].into_iter().chain(hint).collect::<Vec<_>>()
        }
        None if usage.kind() == ErrorKind::InvalidSubcommand
            && let Some(hint) = help::command_hint(&name) =>
        {
            vec![format!("there is no command {name}"), hint]
        }
        None if step > Some(1) && usage.kind() == ErrorKind::UnknownArgument && (name == "join" || name == "diff") => {
            vec![format!("after `then`, {name} names only its right input")]
        }
        None => {
            let parts =
                mistake.split("\n\n").filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
            parts.map(|part| part.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
        }
    };
    let step = step.map(|number| format!("step {number} ({name}): ")).unwrap_or_default();
    program::fail("millrace", &millrace::Error::usage(step + &line.join("; ")).advise("see --help"));
    std::process::exit(2)
}
