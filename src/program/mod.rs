//! Turns jobs into a command, with the options, progress bar, signals and exit codes of `millrace` itself.

mod cluster;
mod options;
mod progress;
mod signals;
mod stats;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, FromArgMatches};
pub use cluster::{Cluster, ClusterOptions};
pub use options::{JobOptions, parse_memory, parse_size};
pub use progress::with_progress_bar;
use tempfile::TempDir;

use crate::io::store;
use crate::streaming::Properties;
use crate::{Config, Error, Report, TaskResult};

/// A command of named jobs.
///
/// ```no_run
/// use millrace::program::{Call, Program};
/// use millrace::{Files, Identity, Job, Output, Text};
///
/// fn main() -> std::process::ExitCode {
///     Program::new("tools")
///         .job("sort", "IN OUT", "Sorts lines", |Call { args, config, .. }| {
///             let job = Job::map(Files::lines(&args[..1]), Identity).reduce(Identity);
///             Ok(job.write(&config, Output::folder(&args[1], Text))?)
///         })
///         .run()
/// }
/// ```
///
/// Each job takes `-D name=value`, `-conf FILE` and `-files PATH[#NAME],...`, as Hadoop's do, and the
/// [`JobOptions`]. The exit code is 0, or 2 after an error.
#[must_use]
pub struct Program<'a> {
    command: clap::Command,
    jobs: Vec<(&'static str, JobFn<'a>)>,
}

type JobFn<'a> = Box<dyn FnOnce(Call) -> TaskResult<Report> + 'a>;

/// What a job of a [`Program`] is called with.
#[non_exhaustive]
pub struct Call {
    /// The arguments that are not options.
    pub args: Vec<OsString>,
    /// The options, properties and side files.
    pub config: Config,
}

#[derive(Args)]
struct GenericOptions {
    /// Set a property
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// Read properties from a Hadoop XML file; also -conf
    #[arg(long, value_name = "FILE")]
    conf: Vec<PathBuf>,
    /// Name files for the tasks to read; also -files
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',')]
    files: Vec<String>,
    #[command(flatten)]
    job: JobOptions,
}

impl GenericOptions {
    /// `fetched` keeps the local copies of side files that are on another file system.
    fn apply(&self, mut config: Config, fetched: &mut Vec<TempDir>) -> Result<Config, Error> {
        // A task has been given the submitter's properties and files.
        if self.job.cluster.is_task() {
            return Ok(config);
        }
        let mut properties = Properties::default();
        self.conf.iter().try_for_each(|path| properties.load(path))?;
        self.define.iter().try_for_each(|pair| properties.define(pair))?;
        for (name, value) in properties.expanded()? {
            config = config.set(name, value);
        }
        // The program's own code makes the pairs, so a new build must not use an old one's checkpoint.
        if let Some(kept) = &mut config.checkpoint {
            let mut build = crate::Signature::new();
            build.add_file(
                &std::env::current_exe().map_err(|cause| Error::io("find", "the program".as_ref(), cause))?,
            )?;
            [&mut kept.name].into_iter().chain(&mut kept.alias).for_each(|name| *name += &build.finish().to_string());
        }
        for file in &self.files {
            let (path, name) = file.rsplit_once('#').unwrap_or_else(|| (file, file.rsplit('/').next().unwrap_or(file)));
            let mut path = PathBuf::from(path);
            if store::is_remote(&path) {
                let failed = |cause| Error::io("fetch", &path, cause);
                let folder = tempfile::tempdir_in(&config.temp_dirs()[0]).map_err(failed)?;
                let copy = folder.path().join(path.file_name().unwrap_or("root".as_ref()));
                store::fetch(&path, &copy).map_err(failed)?;
                fetched.push(folder);
                path = copy;
            }
            config = config.add_side_file(name, path);
        }
        Ok(config)
    }
}

impl<'a> Program<'a> {
    /// A program with no jobs yet. `name` starts its messages.
    pub fn new(name: &'static str) -> Self {
        Self {
            command: clap::Command::new(name).subcommand_required(true).arg_required_else_help(true),
            jobs: Vec::new(),
        }
    }

    /// Adds a job. `usage` names its arguments, and so fixes their number: `"IN OUT"` is two. With `...`
    /// after one of them, as in `"IN... OUT"`, there can be more.
    pub fn job(
        mut self,
        name: &'static str,
        usage: &'static str,
        about: &'static str,
        run: impl FnOnce(Call) -> TaskResult<Report> + 'a,
    ) -> Self {
        let argument = |word: &'static str| {
            let argument = clap::Arg::new(word).value_name(word.trim_end_matches("...")).required(true);
            argument
                .value_parser(clap::value_parser!(OsString))
                .num_args(1..=if word.ends_with("...") { usize::MAX } else { 1 })
        };
        let job = GenericOptions::augment_args(clap::Command::new(name)).args(usage.split_whitespace().map(argument));
        self.command = self.command.subcommand(job.about(about).long_about(None));
        self.jobs.push((name, Box::new(run)));
        self
    }

    /// Runs the job that the process's arguments name.
    pub fn run(mut self) -> ExitCode {
        let mut options_ended = false;
        let words = std::env::args_os().map(|word| {
            options_ended |= word == "--";
            match word.to_str().filter(|_| !options_ended) {
                Some(hadoop @ ("-conf" | "-files")) => format!("-{hadoop}").into(),
                _ => word,
            }
        });
        let matches = self.command.try_get_matches_from_mut(words).unwrap_or_else(|usage| usage.exit());
        let chosen = matches.subcommand().and_then(|(name, matches)| {
            let (_, run) = self.jobs.into_iter().find(|(job, _)| *job == name)?;
            Some((self.command.find_subcommand(name)?, matches, run))
        });
        let Some((job, matches, run)) = chosen else { return ExitCode::from(2) };
        let options = GenericOptions::from_arg_matches(matches).unwrap_or_else(|usage| usage.exit());
        let values =
            job.get_positionals().filter_map(|argument| matches.get_many::<OsString>(argument.get_id().as_str()));
        let args = values.flatten().cloned().collect();
        let result = options.job.supervise(false, |config| {
            let mut fetched = Vec::new();
            Ok(run(Call { args, config: options.apply(config, &mut fetched)? })?)
        });
        result.map_or_else(|error| fail(self.command.get_name(), &error), |_| ExitCode::SUCCESS)
    }
}

/// Prints `error` after the program's `name`, and gives exit code 2. If the job ended because of a signal or
/// a closed pipe, the process dies of that signal here, in silence.
pub fn fail(name: &str, error: &Error) -> ExitCode {
    use std::io::Write;

    signals::die_if_signalled(error);
    let _ = writeln!(std::io::stderr(), "{name}: {}", error.for_command_line());
    ExitCode::from(2)
}
