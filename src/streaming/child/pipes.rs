//! A running child and its three pipes.
//!
//! The task's own thread serves all three: whenever it has to wait for room in stdin, it drains stdout and
//! stderr, so nothing can deadlock. A fault of the child's is an error of kind `User`.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{self, ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::stderr::Stderr;
use crate::base::memory::{KIB, MIB};
use crate::streaming::formats::{Classes, Window};
use crate::streaming::framing::{Cut, Feed};
use crate::streaming::job::JobContext;
use crate::{Error, ErrorKind, Task, TaskResult};

/// What is written to stdin at once.
const BATCH: usize = 128 * KIB;
/// The most that Linux lets any user ask for.
const PIPE_SIZE: usize = MIB;
/// Once a user's pipes hold 64 MiB, Linux makes new ones tiny. A job keeps to half of that.
const ALL_PIPES: usize = 32 * MIB;
/// Most programs read and write 4 KiB at a time, and would have to wake us for each. So after a round that moved
/// little, we sleep before we listen again, for this long for each byte that a pipe holds. Only a child faster
/// than 1 GB/s could empty a pipe meanwhile.
const NAP: Duration = Duration::from_nanos(1);
/// How often a waiting task looks whether the job was cancelled.
const CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Takes the pairs that a child writes.
pub(crate) trait Receiver {
    fn pair(&mut self, key: &[u8], value: &[u8]) -> TaskResult;
    fn task(&mut self) -> &mut Task;
}

/// Dropping it ends the child and all that it started.
pub(crate) struct Child<'j> {
    job: &'j JobContext<'j>,
    cut: &'j Cut,
    keeper: process::Child,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    /// Zero unless the pipes could be enlarged.
    nap: Duration,
    batch: Vec<u8>,
    output: Window,
    /// Whether the output so far ends in a CR, whose meaning the next byte settles.
    after_cr: bool,
    /// The pairs that it has written.
    pub(crate) pairs: i64,
    pub(crate) log: Stderr<'j>,
}

fn fault(what: String) -> crate::BoxError {
    Error::new(ErrorKind::User, what).into()
}

fn broken(cause: io::Error) -> crate::BoxError {
    Error::io("use", "the pipes of a child".as_ref(), cause).into()
}

/// The result of a read or write, or `None` if it would have had to wait.
fn ready(result: io::Result<usize>) -> TaskResult<Option<usize>> {
    match result {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => Ok(None),
        result => result.map(Some).map_err(broken),
    }
}

fn enlarge(pipe: BorrowedFd<'_>, size: usize) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::pipe::fcntl_setpipe_size(pipe, size).is_ok();
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (pipe, size);
        false
    }
}

impl<'j> Child<'j> {
    /// What one takes beside its window: the batch, and the lines and counters of stderr.
    pub(crate) const MEMORY: usize = BATCH + 384 * KIB;

    pub(crate) fn start(job: &'j JobContext<'j>, mut command: process::Command, cut: &'j Cut) -> TaskResult<Self> {
        let output = Window::new(&job.room)?;
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut keeper = started.map_err(|cause| fault(format!("it could not be started: {cause}")))?;
        let (stdin, stdout, stderr) = (keeper.stdin.take(), keeper.stdout.take(), keeper.stderr.take());
        let (batch, log) = (Vec::with_capacity(BATCH), Stderr::new(job.listener, &job.settings.reporter_prefix));
        let mut child = Self {
            job,
            cut,
            keeper,
            stdin,
            stdout,
            stderr,
            nap: Duration::ZERO,
            batch,
            output,
            after_cr: false,
            pairs: 0,
            log,
        };
        for (pipe, _) in child.pipes() {
            rustix::io::ioctl_fionbio(pipe, true).map_err(|cause| broken(cause.into()))?;
        }
        let size = (ALL_PIPES / 2 / job.threads.next_power_of_two()).clamp(64 * KIB, PIPE_SIZE);
        if child.pipes().take(2).all(|(pipe, _)| enlarge(pipe, size)) {
            child.nap = NAP * size as u32;
        }
        Ok(child)
    }

    /// The pipes that are open, and what to wait for on each.
    fn pipes(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        let stdin = self.stdin.iter().map(|pipe| (pipe.as_fd(), PollFlags::OUT));
        let others = self.stdout.iter().map(AsFd::as_fd).chain(self.stderr.iter().map(AsFd::as_fd));
        stdin.chain(others.map(|pipe| (pipe, PollFlags::IN)))
    }

    /// Gives the child a pair. If it has stopped reading, that is its right, and the pair is dropped.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        feed: &Feed,
        classes: Classes,
        (key, value): (&[u8], &[u8]),
        receiver: &mut impl Receiver,
    ) -> TaskResult {
        Ok(feed.write(classes, key, value, &mut Stdin(self, receiver))?)
    }

    /// Ends the input, and waits for the child to succeed.
    pub(crate) fn finish(&mut self, receiver: &mut impl Receiver) -> TaskResult {
        self.send_batch(receiver)?;
        self.stdin = None;
        self.serve(&[], receiver, |child, _| child.stdout.is_none())
    }

    fn send_batch(&mut self, receiver: &mut impl Receiver) -> TaskResult {
        let mut batch = std::mem::take(&mut self.batch);
        self.send_now(&batch, receiver)?;
        batch.clear();
        self.batch = batch;
        Ok(())
    }

    fn send_now(&mut self, bytes: &[u8], receiver: &mut impl Receiver) -> TaskResult {
        self.serve(bytes, receiver, |child, unsent| unsent.is_empty() || child.stdin.is_none())
    }

    /// Writes `unsent` and drains the output until `done`.
    fn serve(&mut self, mut unsent: &[u8], receiver: &mut impl Receiver, done: fn(&Self, &[u8]) -> bool) -> TaskResult {
        let mut silent_since = None;
        loop {
            receiver.task().check()?;
            let moved = self.write(&mut unsent)? + self.read_stderr(receiver.task())? + self.read_stdout(receiver)?;
            if done(self, unsent) {
                return Ok(());
            }
            if moved > 0 {
                silent_since = None;
                if moved < BATCH / 2 {
                    std::thread::sleep(self.nap);
                }
                continue;
            }
            let silence = silent_since.get_or_insert_with(Instant::now).elapsed();
            if let Some(timeout) = self.job.settings.timeout.filter(|timeout| silence >= *timeout) {
                self.log.end_line(receiver.task())?;
                let millis = timeout.as_millis();
                return Err(fault(format!(
                    "it neither read nor wrote for {millis} ms (mapreduce.task.timeout), or left a process that holds its output open"
                )));
            }
            let mut pipes: Vec<_> = self.pipes().map(|(pipe, flags)| PollFd::from_borrowed_fd(pipe, flags)).collect();
            ready(poll(&mut pipes, Some(&CHECK)).map_err(Into::into))?;
        }
    }

    fn write(&mut self, unsent: &mut &[u8]) -> TaskResult<usize> {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !unsent.is_empty()) else { return Ok(0) };
        match stdin.write(unsent) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                self.stdin = None;
                Ok(0)
            }
            result => Ok(ready(result)?.inspect(|&len| *unsent = &unsent[len..]).unwrap_or(0)),
        }
    }

    fn read_stderr(&mut self, task: &mut Task) -> TaskResult<usize> {
        let (Some(stderr), mut bytes) = (&mut self.stderr, [0; 64 * KIB]) else { return Ok(0) };
        let Some(len) = ready(stderr.read(&mut bytes))? else { return Ok(0) };
        if len == 0 {
            self.stderr = None;
        }
        self.log.take(&bytes[..len], task)?;
        Ok(len)
    }

    fn read_stdout(&mut self, receiver: &mut impl Receiver) -> TaskResult<usize> {
        let Some(stdout) = &mut self.stdout else { return Ok(0) };
        let Some(len) = ready(self.output.fill(stdout))? else { return Ok(0) };
        if len == 0 {
            self.judge(receiver.task())?;
        }
        let (data, mut pairs) = (self.output.data(), 0);
        let after_cr = std::mem::replace(&mut self.after_cr, data.ends_with(b"\r"));
        if len == 0 || after_cr || self.cut.may_end_in(&data[data.len() - len..]) {
            let used = self.cut.pairs(
                data,
                len == 0,
                self.output.room(),
                #[inline(always)]
                |key, value| {
                    pairs += 1;
                    receiver.pair(key, value)
                },
            )?;
            self.output.consume(used);
        }
        self.pairs += pairs;
        Ok(len)
    }

    /// The child has exited. Takes its last words, and its exit status.
    fn judge(&mut self, task: &mut Task) -> TaskResult {
        // Something that it left running could write for ever, so read no more than a pipe can hold.
        let mut read = 0;
        while let len @ 1.. = self.read_stderr(task)?
            && read < PIPE_SIZE
        {
            read += len;
        }
        self.log.end_line(task)?;
        let status = self.end().map_err(broken)?;
        match status.code() {
            Some(code) if code == 0 || !self.job.settings.exit_is_failure => Ok(()),
            Some(code) => Err(fault(format!("exit status {code}"))),
            None => Err(fault(format!("its keeper died ({status})"))),
        }
    }

    /// Closing stderr has the keeper kill whatever still runs.
    fn end(&mut self) -> io::Result<process::ExitStatus> {
        self.stderr = None;
        // Until then stdin stays open, or a child could take the end of its input for the real one.
        let status = self.keeper.wait();
        (self.stdin, self.stdout) = (None, None);
        status
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// A child's input as a buffered writer.
struct Stdin<'a, 'j, R>(&'a mut Child<'j>, &'a mut R);

impl<R: Receiver> Stdin<'_, '_, R> {
    #[cold]
    fn write_after_batch(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Self(child, receiver) = self;
        let mut sent = child.send_batch(*receiver);
        if bytes.len() < BATCH {
            child.batch.extend_from_slice(bytes);
        } else {
            sent = sent.and_then(|()| child.send_now(bytes, *receiver));
        }
        sent.map_err(|error| io::Error::other(Error::from(error)))
    }
}

impl<R: Receiver> Write for Stdin<'_, '_, R> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let batch = &mut self.0.batch;
        match bytes {
            _ if batch.len() + bytes.len() > BATCH => return self.write_after_batch(bytes),
            [byte] => batch.push(*byte),
            _ => batch.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
