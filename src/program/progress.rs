//! The progress bar. It shows only on a terminal, and only once a job has run for a second.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rustix::fs::FileType;

use crate::base::sync::Locked;
use crate::{Config, Phase, Progress};

/// Whether a bar may be on the terminal.
static DRAWN: AtomicBool = AtomicBool::new(false);

/// Clears the bar's line, from a signal handler too.
pub(super) fn wipe() {
    if DRAWN.load(SeqCst) {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"\r\x1b[2K");
    }
}

/// What a phase does, in words that need no knowledge of MapReduce.
fn activity(phase: Phase) -> &'static str {
    match phase {
        Phase::Map => "Reading input",
        Phase::Merge => "Merging",
        Phase::Reduce => "Making the result",
        Phase::Commit => "Saving the result",
    }
}

pub(super) struct Bar {
    started: Instant,
    /// Whether the result may appear on the terminal, directly or through a pipe.
    shares_terminal: bool,
    /// The phase being shown and when it began, with its bar once that is due.
    shown: Mutex<(Option<Phase>, Instant, Option<ProgressBar>)>,
}

impl Bar {
    pub(super) fn new(to_stdout: bool) -> Option<Arc<Self>> {
        let is_pipe =
            || rustix::fs::fstat(std::io::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo());
        std::io::stderr().is_terminal().then(|| {
            let shares_terminal = to_stdout && (std::io::stdout().is_terminal() || is_pipe());
            Arc::new(Self { started: Instant::now(), shares_terminal, shown: Mutex::new((None, Instant::now(), None)) })
        })
    }

    pub(super) fn show(&self, progress: Progress) {
        let (phase, since, bar) = &mut *self.shown.locked();
        if phase.replace(progress.phase) != Some(progress.phase) || progress.done == 0 {
            *since = Instant::now();
            bar.take().inspect(|bar| bar.finish_and_clear());
        }
        if self.started.elapsed() < Duration::from_secs(1) || (self.shares_terminal && progress.phase >= Phase::Reduce)
        {
            return;
        }
        DRAWN.store(true, SeqCst);
        let bar = bar.get_or_insert_with(|| {
            let template = match (progress.phase, progress.total) {
                (Phase::Commit, _) => "{msg}",
                (_, None) => "{msg}  {bytes}  {prefix}",
                (_, Some(_)) => "{msg} [{wide_bar}] {bytes} of {total_bytes}  {prefix}",
            };
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::no_length().with_style(style.progress_chars("=> ")).with_message(activity(progress.phase))
        });
        // From the start of the phase, which the bar may not have seen.
        let rate = progress.done as f64 / since.elapsed().as_secs_f64().max(0.001);
        let left = progress
            .total
            .and_then(|total| Duration::try_from_secs_f64(total.saturating_sub(progress.done) as f64 / rate).ok());
        let left = left.map(|left| format!("  {:#} left", indicatif::HumanDuration(left))).unwrap_or_default();
        bar.update(|state| {
            state.set_len(progress.total.unwrap_or(0));
            state.set_pos(progress.done);
        });
        bar.set_prefix(format!("{}/s{left}", indicatif::BinaryBytes(rate as u64)));
        // At the end of the line, an echoed ^C would wrap, and the wrong line would be cleared.
        let _ = rustix::io::write(rustix::stdio::stderr(), b"\r");
    }

    pub(super) fn clear(&self) {
        DRAWN.store(false, SeqCst);
        self.shown.locked().2.take().inspect(|bar| bar.finish_and_clear());
    }
}

/// Runs `job` with a progress bar on standard error, if that is a terminal and the job takes more than a second.
pub fn with_progress_bar<T>(config: &Config, job: impl FnOnce(&Config) -> T) -> T {
    let Some(bar) = Bar::new(false) else { return job(config) };
    let shown = bar.clone();
    let outcome = job(&config.clone().on_progress(move |progress| shown.show(progress)));
    bar.clear();
    outcome
}
