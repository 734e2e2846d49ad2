//! The user's `mapred` command, as a child that submits a job and follows it. A cancelled job is killed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::fs::{Access, access};
use rustix::process::{Pid, Signal, kill_process_group};

use super::log::Log;
use crate::streaming::{Arguments, Properties};
use crate::{Cancel, Config, Error, ErrorKind, Report, Result};

const POLL: Duration = Duration::from_millis(50);
const CONNECTING: Duration = Duration::from_secs(3);
/// How long a cancelled job gets to be handed over, and then to be killed.
const KILLING: Duration = Duration::from_secs(25);

/// An installation of Hadoop's client.
#[derive(Clone, Debug)]
pub struct Hadoop {
    mapred: PathBuf,
}

impl Hadoop {
    /// Finds `mapred` on `PATH`, or else under `HADOOP_HOME`.
    pub fn find() -> Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let home = std::env::var_os("HADOOP_HOME").map(|home| PathBuf::from(home).join("bin"));
        let mut places = std::env::split_paths(&path).chain(home).map(|folder| folder.join("mapred"));
        let mapred = places.find(|mapred| mapred.is_file() && access(mapred, Access::EXEC_OK).is_ok());
        let missing = "a job on YARN needs Hadoop's mapred command; put it on PATH, or set HADOOP_HOME";
        mapred.map(|mapred| Self { mapred }).ok_or_else(|| Error::usage(missing))
    }

    /// Runs a streaming job on YARN, with `settings` as further `NAME=VALUE` properties. `relay` gets each line of
    /// Hadoop's log, and whether the job has started. The report has the job's counters.
    pub fn stream(
        &self,
        arguments: &Arguments,
        settings: &[String],
        config: &Config,
        mut relay: impl FnMut(&str, bool),
    ) -> Result<Report> {
        let (mut generic, options) = arguments.for_hadoop()?;
        arguments.resource_manager().map_or(Ok(()), probe)?;
        generic.extend(settings.iter().flat_map(|setting| ["-D".into(), setting.clone()]));
        let mut log = Log::default();
        self.run(&generic, &options, &config.cancel, &mut log, &mut |line, _, started| relay(line, started))?;
        Ok(Report { counters: log.counters, ..Report::default() })
    }

    /// Runs `mapred streaming` to its end. `relay` gets each line, the news in it, and whether the job has started.
    pub(super) fn run(
        &self,
        generic: &[String],
        options: &[String],
        cancel: &Cancel,
        log: &mut Log,
        relay: &mut dyn FnMut(&str, Option<String>, bool),
    ) -> Result<()> {
        cancel.check()?;
        let mut client = self.start("streaming", generic, options)?;
        let mut cancelled = None;
        while let Some(line) = client.next_line() {
            if let Some(line) = line {
                let news = log.read(&line);
                relay(&line, news, log.is_running);
            }
            if let Some(server) = log.unreachable() {
                return Err(unreachable(server, "it does not answer"));
            }
            if cancel.is_cancelled() {
                // A job that is being handed over cannot be killed yet, and might still arrive.
                let in_passage = log.job.is_some() && !log.is_running;
                if !in_passage || cancelled.get_or_insert_with(Instant::now).elapsed() > KILLING {
                    client.kill();
                }
            }
        }
        if client.succeeded() {
            return Ok(());
        }
        // The client may also have died by itself, and left the job running.
        if let Some(job) = log.job.as_ref().filter(|_| cancel.is_cancelled() || (log.is_running && !log.has_ended))
            && !self.kill(job, generic)
        {
            let warning = format!("{job} may still be running; end it with `mapred job -kill {job}`");
            relay(&warning, Some(warning.clone()), true);
        }
        cancel.check()?;
        Err(Error::new(
            ErrorKind::Io,
            match log.job.as_ref().filter(|_| log.is_running) {
                Some(job) => format!("{job} did not succeed: {}", log.cause()),
                None => format!("Hadoop did not start the job: {}", log.cause()),
            },
        ))
    }

    fn kill(&self, job: &str, generic: &[String]) -> bool {
        let Ok(mut killer) = self.start("job", generic, &["-kill".into(), job.into()]) else { return false };
        let started = Instant::now();
        while killer.next_line().is_some() {
            if started.elapsed() > KILLING {
                killer.kill();
            }
        }
        killer.succeeded()
    }

    fn start(&self, subcommand: &str, generic: &[String], options: &[String]) -> Result<Running> {
        let start = || {
            let (output, writer) = io::pipe()?;
            let mut command = Command::new(&self.mapred);
            command.arg(subcommand).args(generic).args(["-D", "mapreduce.framework.name=yarn"]).args(options);
            // In a group of its own it misses the terminal's Ctrl-C, which would end it and not the job.
            command.env("HADOOP_ROOT_LOGGER", "INFO,console").process_group(0).stdin(Stdio::null());
            let child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
            let (sender, lines) = mpsc::channel();
            let running = Running { child, lines };
            std::thread::Builder::new().spawn(move || {
                let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
                lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
            })?;
            Ok(running)
        };
        start().map_err(|cause| Error::io("run", &self.mapred, cause))
    }
}

/// What one of the site's files sets. If it is missing or cannot be read, Hadoop's own client will say so.
pub(super) fn site_properties(file: &str) -> BTreeMap<String, String> {
    let home = || std::env::var_os("HADOOP_HOME").map(|home| PathBuf::from(home).join("etc/hadoop"));
    let folder = std::env::var_os("HADOOP_CONF_DIR").map(PathBuf::from).or_else(home);
    let mut site = Properties::default();
    let _ = site.load(&folder.unwrap_or_else(|| "/etc/hadoop/conf".into()).join(file));
    site.expanded().unwrap_or_default()
}

/// A child, and the lines that it prints. Dropping it kills it.
struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    /// `None` at the end, and `Some(None)` while there is nothing new.
    fn next_line(&self) -> Option<Option<String>> {
        Some(self.lines.recv_timeout(POLL)).filter(|line| *line != Err(RecvTimeoutError::Disconnected)).map(Result::ok)
    }

    fn kill(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
    }

    fn succeeded(&mut self) -> bool {
        self.child.wait().is_ok_and(|status| status.success())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        self.succeeded();
    }
}

fn unreachable(address: &str, why: impl std::fmt::Display) -> Error {
    let error = Error::new(ErrorKind::Io, format!("cannot reach the cluster at {address}: {why}"));
    error.advise("check the address, and that Hadoop is running")
}

/// Fails unless something listens at `address`.
fn probe(address: &str) -> Result<()> {
    let found = address.to_socket_addrs().map_err(|cause| match cause.kind() {
        io::ErrorKind::InvalidInput => Error::usage(format!("-jt {address}: expected HOST:PORT, or local")),
        _ => unreachable(address, cause),
    })?;
    let mut failure = io::ErrorKind::NotFound;
    for socket in found {
        match TcpStream::connect_timeout(&socket, CONNECTING) {
            Ok(_) => return Ok(()),
            Err(cause) => failure = cause.kind(),
        }
    }
    Err(unreachable(address, failure))
}
