//! The options of every job.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::{ClusterOptions, progress, signals, stats};
use crate::base::memory::return_large_blocks;
use crate::{Config, Error, Notice, Report, Result};

/// The options of every job, to flatten into a clap command.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub struct JobOptions {
    /// The memory budget: 256M, 4G, 50%; a bare number is KiB [default: half of what is allowed]
    #[arg(short = 'S', long, alias = "buffer-size", value_name = "SIZE", value_parser = parse_memory, overrides_with = "memory")]
    pub memory: Option<usize>,
    /// A folder for spills; repeat it for several [default: TMPDIR, else a folder on disk]
    #[arg(short = 'T', long, alias = "temporary-directory", value_name = "DIR")]
    pub temp_dir: Vec<PathBuf>,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), overrides_with = "parallel")]
    pub parallel: Option<u16>,
    /// The size of a split; a bare number is bytes [default: the planner's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub split_size: Option<u64>,
    /// Read the input in place of mapping it into memory, as is right for a file that may be rewritten
    #[arg(long)]
    pub no_mmap: bool,
    /// Keep finished runs in DIR, so that the same command goes on from them after a crash
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// Print the splits, runs, passes, memory and temp space that the job would have, and do nothing
    #[arg(long)]
    pub plan: bool,
    /// Write counters, time per phase and peak memory to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Show no progress bar
    #[arg(short, long)]
    pub quiet: bool,
    /// The job tells its progress in a way of its own, so there is no bar
    #[arg(skip)]
    pub own_progress: bool,
    /// Merge at most N runs at once
    #[arg(long, alias = "batch-size", value_name = "N", hide = true, value_parser = clap::value_parser!(u32).range(2..))]
    pub max_fan_in: Option<u32>,
    /// Spill every run, so that a test takes the path of a huge input
    #[arg(long, hide = true)]
    pub always_spill: bool,
    /// What tells a checkpoint's job from another, in place of the words of the command line
    #[arg(long, hide = true, value_name = "NAME")]
    pub job_name: Option<String>,
    /// Where the job runs.
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

/// Parses a size such as `64M` or `1.5GiB`, in binary units. A bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let parsed = parse_size::Config::new().with_binary().parse_size(text);
    parsed.map_err(|_| "expected a size such as 4096, 256M or 4G".into())
}

/// Parses a memory budget: a size, or a share of the machine's such as `50%`. A bare number is KiB.
pub fn parse_memory(text: &str) -> Result<usize, String> {
    if let Some(percent) = text.strip_suffix('%') {
        let share = percent.parse::<f64>().ok().filter(|share| *share >= 0.0).ok_or("expected a share such as 50%")?;
        return Ok((crate::base::memory::total_memory() as f64 * share / 100.0) as usize);
    }
    let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { 1024 } else { 1 };
    Ok(parse_size(text)?.saturating_mul(unit).try_into().unwrap_or(usize::MAX))
}

/// What tells a checkpoint's job from another: its `words`, but for the options that no run depends on.
fn job_name(mut words: impl Iterator<Item = std::ffi::OsString>) -> String {
    const FREE: [&str; 8] =
        ["--stats", "--checkpoint", "--parallel", "--temp-dir", "-T", "--split-size", "--output", "-o"];
    let mut name = String::new();
    while let Some(word) = words.next() {
        let word = word.as_encoded_bytes().escape_ascii().to_string();
        match &*word {
            "-q" | "--quiet" => {}
            option if option.starts_with("-T") && option.contains('/') => {}
            option if FREE.contains(&option) => drop(words.next()),
            option if option.split_once('=').is_some_and(|(option, _)| FREE.contains(&option)) => {}
            _ => name.extend([&word, "\n"]),
        }
    }
    name
}

impl JobOptions {
    /// Runs `job` with these options, mapped input, a progress bar and signal handling, then writes the stats.
    /// Call it once in a process, and pass an error to [`fail`](super::fail). With `--plan` it exits, as `--help` does.
    /// After a signal, SIGALRM times how long the job may take to end.
    ///
    /// `to_stdout` tells that the result goes to standard output, where the bar must not run into it.
    pub fn supervise(&self, to_stdout: bool, job: impl FnOnce(Config) -> Result<Report>) -> Result<Report> {
        let started = Instant::now();
        #[cfg(feature = "parquet")]
        crate::format::parquet::hush_decoders();
        #[cfg(feature = "yarn")]
        if self.cluster.is_task() {
            return_large_blocks(0);
            crate::cluster::yarn::run_task(job);
        }
        let cancel = signals::watch(self.cluster.grace())?;
        let mut config =
            Config::new().map_input(!self.no_mmap).always_spill(self.always_spill).cancel_with(cancel.clone());
        config.plans_only = self.plan;
        config = self.temp_dir.iter().fold(config, Config::temp_dir);
        if let Some(bytes) = self.memory {
            config = config.memory(bytes);
        }
        if let Some(threads) = self.parallel {
            config = config.threads(threads.into());
        }
        return_large_blocks(config.budget() / config.max_threads());
        if let Some(bytes) = self.split_size {
            config = config.split_size(bytes.try_into().unwrap_or(usize::MAX));
        }
        if let Some(runs) = self.max_fan_in {
            config = config.max_fan_in(runs as usize);
        }
        if let Some(dir) = &self.checkpoint {
            // Every run goes to disk, so less will do; and this default seldom moves with the free memory.
            let steady = config.budget().min(self.memory.unwrap_or(crate::base::memory::total_memory() / 4));
            config = config.memory(steady).checkpoint(dir, job_name(std::env::args_os().skip(1)));
            config.checkpoint.iter_mut().for_each(|kept| kept.alias.clone_from(&self.job_name));
        }
        config = self.cluster.apply(config, self)?;
        let bar = progress::Bar::new(to_stdout)
            .filter(|_| !self.quiet && !self.own_progress && self.cluster.cluster.is_none());
        if let Some(bar) = bar.clone() {
            config = config.on_progress(move |progress| bar.show(progress));
        }
        let (planning, quiet, planned) = (self.plan, self.quiet, Arc::new(OnceLock::new()));
        let (plan, shown) = (planned.clone(), bar.clone());
        config = config.on_notice(move |notice| match notice {
            Notice::Planned(made) if planning => plan.set(made.to_string()).map_or((), |()| cancel.cancel()),
            Notice::Planned(_) => {}
            Notice::Resumed { .. } if quiet => {}
            _ => {
                shown.iter().for_each(|bar| bar.clear());
                let _ = writeln!(std::io::stderr(), "millrace: {notice}");
            }
        });
        let stats = self.stats.as_deref().map(stats::StatsFile::check).transpose()?;
        let budget = config.budget();
        let report = job(config);
        if let Some(bar) = bar {
            bar.clear();
        }
        if let Some(plan) = planned.get() {
            writeln!(std::io::stdout(), "{plan}")
                .map_err(|cause| Error::io("write", "standard output".as_ref(), cause))?;
            std::process::exit(0);
        }
        let report = report?;
        stats.map_or(Ok(()), |file| file.write(&report, budget, started.elapsed()))?;
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_read_as_gnu_sort_reads_it() {
        for (text, bytes) in
            [("100", 100 << 10), ("100b", 100), ("64M", 64 << 20), ("64m", 64 << 20), ("1.5G", 3 << 29)]
        {
            assert_eq!(parse_memory(text), Ok(bytes), "{text}");
        }
        assert_eq!(parse_memory("50%"), Ok(crate::base::memory::total_memory() / 2));
        assert!(["", "lots", "-1", "%", "nan%", "4X"].iter().all(|text| parse_memory(text).is_err()));
    }
}
