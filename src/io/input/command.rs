//! A program's output as an input. Its end counts only if the program then exits with success.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use super::interruptible::Interruptible;
use crate::base::config::{Cancel, Config};
use crate::base::error::{Error, ErrorKind, Result};

/// How much of the end of a failed program's stderr is quoted.
const QUOTED: u64 = 400;

/// A program whose standard output is read like a file, by [`Files::commands`](crate::Files::commands).
///
/// If it exits with a failure or is killed, the job fails, so a cut-off export is never taken for the whole. It
/// has no standard input. The end of its standard error is quoted if it fails, and is otherwise dropped. Messages
/// name the program but not its arguments, which may hold a password.
///
/// ```
/// use millrace::{Config, Files, Identity, InputCommand, Job, Lines};
///
/// let input = Files::of_command(InputCommand::new("seq", ["3"]), Lines::text());
/// assert_eq!(Job::<[u8], ()>::map(input, Identity).run(&Config::new())?.count(), 3);
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct InputCommand {
    /// What messages call it.
    name: String,
    run: Run,
}

#[derive(Clone, PartialEq, Eq)]
enum Run {
    Program(OsString, Vec<OsString>),
    Script(String),
}

impl InputCommand {
    /// Runs `program` with `args`, and no shell.
    pub fn new(program: impl Into<OsString>, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let program = program.into();
        let name = format!("`{}`", program.display());
        Self { name, run: Run::Program(program, args.into_iter().map(Into::into).collect()) }
    }

    /// Runs `script` with `bash -e -o pipefail`, so that it fails if any step of it does. Where there is no bash,
    /// `sh -e` runs it, which sees only the last step of a pipeline.
    pub fn shell(script: impl Into<String>) -> Self {
        let script = script.into();
        let name = program_of(&script).map_or("the input command".into(), |program| format!("`{program}`"));
        Self { name, run: Run::Script(script) }
    }

    /// What stands for a file's name in messages.
    pub(crate) fn label(&self) -> PathBuf {
        format!("the output of {}", self.name).into()
    }

    pub(crate) fn start(&self, config: &Config) -> Result<Running> {
        let folder = &config.temp_dirs()[0];
        // A file needs no thread to keep it from filling, as a pipe would.
        let stderr = tempfile::tempfile_in(folder).map_err(|cause| Error::io("create a file in", folder, cause))?;
        let spawn = |command: &mut Command| {
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr.try_clone()?).spawn()
        };
        let started = match &self.run {
            Run::Program(program, args) => spawn(Command::new(program).args(args)),
            Run::Script(script) => match spawn(Command::new("bash").args(["-e", "-o", "pipefail", "-c", script])) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    spawn(Command::new("sh").args(["-ec", script]))
                }
                started => started,
            },
        };
        let failed = |cause| Error::io("run", Path::new(&self.name), cause);
        let mut child = started.map_err(failed)?;
        let stdout = child.stdout.take().ok_or_else(|| failed(io::ErrorKind::NotConnected.into()))?;
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&stdout, crate::base::memory::MIB);
        Ok(Running { name: self.name.clone(), child, stdout, stderr, cancel: config.cancel.clone() })
    }
}

impl fmt::Debug for InputCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InputCommand").field(&self.name).finish()
    }
}

/// The first program that `script` runs, if that is plain to see. After a quoted `NAME=VALUE` it is not, and a
/// guess could be part of the value.
fn program_of(script: &str) -> Option<&str> {
    let is_setting = |word: &&str| word.contains('=') && !word.contains(['\'', '"', '\\', '(', '`', '{']);
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/'));
    script.split_whitespace().find(|word| !is_setting(word)).filter(is_plain)
}

/// The output of a program that has been started. Dropping it ends the program.
pub(crate) struct Running {
    name: String,
    child: Child,
    stdout: ChildStdout,
    stderr: File,
    cancel: Cancel,
}

impl Running {
    fn check_exit(&mut self) -> Result<()> {
        let status = loop {
            match self.child.try_wait().map_err(|cause| Error::io("wait for", self.name.as_ref(), cause))? {
                Some(status) => break status,
                None => self.cancel.check().map(|()| std::thread::sleep(Duration::from_millis(2)))?,
            }
        };
        if status.success() {
            return Ok(());
        }
        let said = self.last_words().ok().filter(|said| !said.is_empty());
        let said = said.map(|said| format!("; it said: {said}")).unwrap_or_default();
        Err(Error::new(ErrorKind::Io, format!("{} failed with {status}, so its output is not whole{said}", self.name)))
    }

    fn last_words(&self) -> io::Result<String> {
        let len = self.stderr.metadata()?.len();
        let mut end = vec![0; len.min(QUOTED) as usize];
        self.stderr.read_exact_at(&mut end, len.saturating_sub(QUOTED))?;
        let text = String::from_utf8_lossy(&end);
        Ok((len > QUOTED).then_some("...").into_iter().chain(text.split_whitespace()).collect::<Vec<_>>().join(" "))
    }
}

impl Read for Running {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match Interruptible(&mut self.stdout, self.cancel.clone()).read(out)? {
            0 if !out.is_empty() => self.check_exit().map(|()| 0).map_err(io::Error::other),
            len => Ok(len),
        }
    }
}

impl Drop for Running {
    /// It stays in our process group, to be able to ask for a password. So the other steps of a pipeline are not
    /// killed, but end when they next write.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_by_its_program_and_never_by_a_secret() {
        assert_eq!(program_of(" psql postgres://me:secret@host -c 'COPY t TO STDOUT'"), Some("psql"));
        assert_eq!(program_of("PGPASSWORD=secret /usr/bin/psql"), Some("/usr/bin/psql"));
        for script in ["PGPASSWORD='a secret word' psql", r"PGPASSWORD=a\ secret psql", "X=$(echo secret x) psql", ""] {
            assert_eq!(program_of(script), None, "{script}");
        }
    }
}
