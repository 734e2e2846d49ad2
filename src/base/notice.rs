//! What a running job tells its caller.

use std::fmt;
use std::path::PathBuf;

/// What a job is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Reading the input into sorted runs.
    Map,
    /// Merging runs into fewer runs, because there are too many for one pass.
    Merge,
    /// Merging the runs into the reducer.
    Reduce,
    /// Making the output visible.
    Commit,
}

impl Phase {
    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Merge => "merge",
            Self::Reduce => "reduce",
            Self::Commit => "commit",
        }
    }
}

/// How far a phase has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The phase.
    pub phase: Phase,
    /// The bytes that it has read.
    pub done: u64,
    /// The bytes that it will read, where known.
    pub total: Option<u64>,
}

/// Something that a job has found out. It prints as it would be told to a user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The job is about to read its input. Cancel it now, and it does nothing.
    Planned(Plan),
    /// The job goes on from a checkpoint.
    Resumed {
        /// The input that need not be mapped again.
        bytes: u64,
    },
    /// The checkpoint was of another job, or of an input that has changed since. It has been dropped.
    StaleCheckpoint,
    /// The checkpoint was damaged. It has been dropped.
    DamagedCheckpoint,
    /// If the rest of the input spills as the start has, the disk will fill up. The job goes on.
    ShortOfSpace {
        /// The bytes that are still to be spilled.
        needed: u64,
        /// The bytes that are free.
        free: u64,
    },
}

/// How a job will read its input and shuffle it for the first time.
///
/// The estimates take the pairs to be as large as the input, and to gain nothing from a combiner or from lz4.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Unknown for a pipe and for a command's output. For compressed input, only `--plan` has an estimate.
    pub input_bytes: Option<u64>,
    /// The memory budget in bytes.
    pub budget: usize,
    /// The threads that map.
    pub workers: usize,
    /// In bytes. `None` if the input cuts its splits by a rule of its own.
    pub split_size: Option<usize>,
    /// Their number, where known.
    pub splits: Option<u64>,
    /// An estimate of the runs. It is 0 for a job with no shuffle.
    pub runs: Option<u64>,
    /// An estimate of how often a record is spilled, at most. It is 0 if the runs fit in memory.
    pub passes: Option<u32>,
    /// An estimate of the temp space in bytes.
    pub temp_bytes: Option<u64>,
    /// Where spills go.
    pub temp_dirs: Vec<PathBuf>,
    /// The bytes that are free there.
    pub temp_free: u64,
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(5) as usize;
    let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"][power];
    format!("{:.*} {unit}", power.min(1), bytes as f64 / (1_u64 << (10 * power)) as f64)
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planned(plan) => plan.fmt(f),
            Self::Resumed { bytes } => write!(f, "going on from the checkpoint, after {} of input", size(*bytes)),
            Self::StaleCheckpoint => {
                write!(f, "the checkpoint is of other input, options or scripts, or of another release; starting over")
            }
            Self::DamagedCheckpoint => write!(f, "the checkpoint is damaged; starting over"),
            Self::ShortOfSpace { needed, free } => write!(
                f,
                "at this rate the spills need {} more, and {} is free; make room, or add a folder with -T",
                size(*needed),
                size(*free)
            ),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |text: Option<String>| text.unwrap_or_else(|| "unknown".into());
        let about = |count: u64| if count == 0 { "none".into() } else { format!("about {count}") };
        let passes = |passes| match passes {
            0 => "none over the disk".into(),
            _ => format!("at most {passes} over the disk"),
        };
        let temp =
            |bytes| if bytes == 0 { "none".into() } else { format!("about {}, less what lz4 saves", size(bytes)) };
        let each = self.split_size.map(|each| format!(", of {}", size(each as u64))).unwrap_or_default();
        let dirs: Vec<_> = self.temp_dirs.iter().map(|dir| dir.display().to_string()).collect();
        writeln!(f, "input       {}", known(self.input_bytes.map(size)))?;
        writeln!(f, "memory      {}", size(self.budget as u64))?;
        writeln!(f, "threads     {}", self.workers)?;
        writeln!(f, "splits      {}{each}", known(self.splits.map(|splits| splits.to_string())))?;
        writeln!(f, "runs        {}", known(self.runs.map(about)))?;
        writeln!(f, "passes      {}", known(self.passes.map(passes)))?;
        writeln!(f, "temp space  {}", known(self.temp_bytes.map(temp)))?;
        write!(f, "temp free   {} in {}", size(self.temp_free), dirs.join(", "))
    }
}
