//! The small process between a job and each child, which sees to it that nothing outlives the task.
//!
//! The job holds the only reading end of the keeper's stderr. However that closes, because the task is over or
//! because the job was killed, the keeper kills the child's process group. On Linux it also adopts every orphan
//! below it, and so finds those that left the group, as `timeout` and daemons do.
//!
//! The keeper holds stdout until the child has exited. So the end of stdout tells the job that the child is done.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// How to start the process that guards a child: this same program again, with arguments that make it call
/// [`Keeper::main`].
#[derive(Clone, Debug)]
pub struct Keeper {
    program: PathBuf,
    args: Vec<OsString>,
}

impl Keeper {
    /// This program, given `args` and then the words to pass to [`main`](Self::main).
    pub fn this_program(args: impl IntoIterator<Item: Into<OsString>>) -> io::Result<Self> {
        // This path works after the binary is replaced. It also gives the keeper another name, so `killall` spares it.
        let own = PathBuf::from("/proc/self/exe");
        let program = if own.exists() { own } else { std::env::current_exe()? };
        Ok(Self { program, args: args.into_iter().map(Into::into).collect() })
    }

    pub(crate) fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&self.program);
        // A group of its own keeps the terminal's signals from it.
        command.arg0("task-keeper").args(&self.args).args(words).process_group(0);
        command
    }

    /// Runs the command `words` and guards it. The exit code is the command's, or 128 plus its signal.
    pub fn main(words: &[OsString]) -> ExitCode {
        ExitCode::from(keep(words).unwrap_or_else(|cause| {
            let _ = writeln!(io::stderr(), "cannot run {}: {cause}", words.join(" ".as_ref()).display());
            127
        }))
    }
}

fn keep(words: &[OsString]) -> io::Result<u8> {
    let (program, args) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // An emulator such as qemu refuses this. The keeper then finds only the process group, as on other systems.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let mut child = Command::new(program).args(args).process_group(0).spawn()?;
    let group = Pid::from_child(&child);
    // The child is reaped only after the last use of its id, which no other process can take until then.
    let guarded = guard(group, &null);
    let _ = kill_process_group(group, Signal::KILL);
    let status = child.wait();
    kill_orphans();
    let status = guarded.and(status)?;
    if let Some(signal) = status.signal() {
        let _ = writeln!(io::stderr(), "killed by signal {signal}");
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Returns when the child has failed, or the job has let go.
fn guard(child: Pid, null: &File) -> io::Result<()> {
    rustix::stdio::dup2_stdin(null)?;
    let (tell, told) = std::sync::mpsc::channel();
    let (tell_too, null) = (tell.clone(), null.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        let stderr = io::stderr();
        let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stderr, PollFlags::HUP)], None));
        tell.send(())
    })?;
    std::thread::Builder::new().spawn(move || {
        // What a successful child left running may still be writing, and Hadoop would wait for it.
        if succeeds(child) && rustix::stdio::dup2_stdout(null).is_ok() { Ok(()) } else { tell_too.send(()) }
    })?;
    told.recv().map_err(io::Error::other)
}

/// Waits for the child to exit, and leaves it to be reaped. Orphans that exit meanwhile are reaped here.
fn succeeds(child: Pid) -> bool {
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    while let Ok(Some(_)) = rustix::io::retry_on_intr(|| waitid(WaitId::All, exited)) {
        if let Ok(Some(status)) = waitid(WaitId::Pid(child), exited | WaitIdOptions::NOHANG) {
            return status.exit_status() == Some(0);
        }
        for orphan in children().into_iter().filter(|&pid| pid != child) {
            let _ = waitid(WaitId::Pid(orphan), WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
        }
    }
    false
}

/// Each orphan that dies leaves its own children to us, so this goes on until there are none.
fn kill_orphans() {
    loop {
        let mut orphans = children();
        // One that we may not kill, such as `sudo`, must not be waited for.
        orphans.retain(|&orphan| rustix::process::kill_process(orphan, Signal::KILL).is_ok());
        if orphans.is_empty() {
            return;
        }
        for orphan in orphans {
            let _ = waitid(WaitId::Pid(orphan), WaitIdOptions::EXITED);
        }
    }
}

/// This process's children, where `/proc` tells.
fn children() -> Vec<Pid> {
    let any = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, any).is_err() {
        return Vec::new();
    }
    // Not every kernel lists a process's children, so ask which of all processes we could wait for.
    let names = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = names.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    all.filter(|&pid| waitid(WaitId::Pid(pid), any).is_ok()).collect()
}
