//! Ends a job in good order on a signal, and then dies of that signal, as a shell expects.
//!
//! It all happens in handlers: a thread to wait for signals would add a tenth to the time of a small job.
#![expect(unsafe_code, reason = "signal handlers and timers have no safe form")]

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
use signal_hook::low_level::{emulate_default_handler, register};

use super::progress;
use crate::{Cancel, Error, ErrorKind, Result};

/// How long a job gets to clean up. One that is stuck in a system call, or in user code, never does.
const GRACE: Duration = Duration::from_millis(700);

static RECEIVED: AtomicI32 = AtomicI32::new(0);
/// How many times `GRACE` has passed since then, and how many times it may.
static TICKS: AtomicU32 = AtomicU32::new(0);
static LAST_TICK: AtomicU32 = AtomicU32::new(1);

/// Gives a token that a signal cancels. The job then has `grace` to end, or until a second signal.
pub(super) fn watch(grace: Option<Duration>) -> Result<Cancel> {
    let failed = |cause| Error::new(ErrorKind::Io, format!("cannot watch for signals: {cause}"));
    // With a handler, a write past `ulimit -f` is an error like a full disk.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map_err(failed)?;
    LAST_TICK.store(grace.unwrap_or(GRACE).div_duration_f32(GRACE) as u32, SeqCst);
    let cancel = Cancel::default();
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
        let token = cancel.clone();
        let on_signal = move || {
            if RECEIVED.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
                token.cancel();
                start_ticking();
            } else if TICKS.load(SeqCst) > 0 {
                // Not sooner: `timeout` sends its signal twice at once, which is no second thought.
                die();
            }
        };
        // SAFETY: the handler uses only atomics and bare system calls.
        unsafe { register(signal, on_signal) }.map_err(failed)?;
    }
    Ok(cancel)
}

fn start_ticking() {
    extern "C" fn on_tick(_: c_int) {
        if TICKS.fetch_add(1, SeqCst) + 1 >= LAST_TICK.load(SeqCst) {
            die();
        }
    }
    let period = libc::timeval { tv_sec: 0, tv_usec: GRACE.as_micros() as _ };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the handler has the right signature and is as plain as the one above, and `timer` outlives the call.
    unsafe {
        libc::signal(SIGALRM, on_tick as *const () as usize);
        libc::setitimer(libc::ITIMER_REAL, &raw const timer, std::ptr::null_mut());
    }
}

fn die() {
    progress::wipe();
    let _ = emulate_default_handler(RECEIVED.load(SeqCst));
}

/// A job under `nohup` has to go on ignoring what it was told to.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn die_if_signalled(error: &Error) {
    match RECEIVED.load(SeqCst) {
        0 if error.kind() == ErrorKind::BrokenPipe => drop(emulate_default_handler(SIGPIPE)),
        0 => {}
        _ => die(),
    }
}
