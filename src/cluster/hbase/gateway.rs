//! A connection to the gateway: calls, their time limits, and when one is tried again.
//!
//! No call leaves state in the gateway, so after a failure any can be sent again on a new connection.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::table::Table;
use super::thrift::{BINARY, BOOL, Reader, STRUCT, Writer, malformed};
use crate::base::config::Cancel;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::memory::KIB;

const CONNECT: Duration = Duration::from_secs(5);
/// A gateway can be silent for long while it looks for rows with the wanted columns.
const SILENCE: Duration = Duration::from_secs(600);
/// How long a job keeps trying, unless its table says.
const PATIENCE: Duration = Duration::from_secs(60);
/// How often a wait looks whether the job is cancelled.
const TICK: Duration = Duration::from_millis(100);

pub(super) type Reply = Reader<BufReader<Socket>>;

pub(super) struct Socket {
    stream: TcpStream,
    cancel: Cancel,
    silence: Duration,
}

impl Socket {
    fn patiently(&mut self, mut step: impl FnMut(&mut TcpStream) -> io::Result<usize>) -> io::Result<usize> {
        let since = Instant::now();
        loop {
            self.cancel.check().map_err(io::Error::other)?;
            match step(&mut self.stream) {
                Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                result => return result,
            }
            if since.elapsed() > self.silence {
                let message = format!("no answer within {} s", self.silence.as_secs());
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.read(out))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Why a call failed.
pub(super) enum Fault {
    Connection(io::Error),
    Refused { message: String, passing: bool },
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Connection(cause)
    }
}

impl Fault {
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Connection(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                "it closed the connection".into()
            }
            Self::Connection(cause) => cause.to_string().split(" (os error").next().unwrap_or_default().into(),
            Self::Refused { message, .. } => message.lines().next().unwrap_or_default().chars().take(300).collect(),
        }
    }
}

pub(super) struct Gateway {
    pub(super) table: Table,
    pub(super) cancel: Cancel,
    /// How long the gateway may be silent in a call.
    pub(super) silence: Duration,
    connection: Option<Reply>,
    failing_since: Option<Instant>,
}

impl Gateway {
    /// It connects when it is first called.
    pub(super) fn new(table: &Table, cancel: &Cancel) -> Self {
        Self { table: table.clone(), cancel: cancel.clone(), silence: SILENCE, connection: None, failing_since: None }
    }

    fn connect(&self) -> io::Result<Reply> {
        let mut tries = self.table.address.to_socket_addrs()?.map(|at| TcpStream::connect_timeout(&at, CONNECT));
        let first = tries.next().unwrap_or(Err(io::ErrorKind::AddrNotAvailable.into()));
        let stream = first.or_else(|cause| tries.flatten().next().ok_or(cause))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;
        let socket = Socket { stream, cancel: self.cancel.clone(), silence: self.silence };
        Ok(Reader(BufReader::with_capacity(64 * KIB, socket)))
    }

    /// The reply that is being read.
    pub(super) fn reply(&mut self) -> io::Result<&mut Reply> {
        self.connection.as_mut().ok_or_else(|| io::ErrorKind::NotConnected.into())
    }

    /// Sends `call`, and reads up to its value, which is of `kind` if there is one. After that value the caller has
    /// to [`end`](Self::end) the call.
    pub(super) fn begin(&mut self, call: &Writer, kind: Option<u8>) -> Result<&mut Reply, Fault> {
        let reply = match self.connection.take() {
            Some(reply) => reply,
            None => self.connect()?,
        };
        let reply = self.connection.insert(reply);
        reply.0.get_mut().silence = self.silence;
        reply.0.get_mut().write_all(&call.0)?;
        if !reply.message()? {
            return Err(refusal(reply, false)?);
        }
        match (reply.field()?, kind) {
            (Some((1.., STRUCT)), _) => {
                let refusal = refusal(reply, true)?;
                reply.skip(STRUCT)?;
                Err(refusal)
            }
            (found, _) if found == kind.map(|kind| (0, kind)) => Ok(reply),
            _ => Err(malformed().into()),
        }
    }

    pub(super) fn end(&mut self) -> io::Result<()> {
        self.reply()?.skip(STRUCT)
    }

    /// Makes a call that has a value, once.
    pub(super) fn ask<T>(
        &mut self,
        call: &Writer,
        kind: u8,
        read: impl FnOnce(&mut Reply) -> io::Result<T>,
    ) -> Result<T, Fault> {
        let value = read(self.begin(call, Some(kind))?)?;
        Ok(self.end().map(|()| value)?)
    }

    /// Makes a call that can safely be made twice, until it succeeds. Its value, if it has one of `kind`, is dropped.
    pub(super) fn insist(&mut self, action: &str, call: &Writer, kind: Option<u8>) -> Result<()> {
        while let Err(fault) = match kind {
            Some(kind) => self.ask(call, kind, |reply| reply.skip(kind)),
            None => self.begin(call, None).map(drop),
        } {
            self.recover(action, &fault)?;
        }
        self.made_progress();
        Ok(())
    }

    /// Starts the table's patience anew.
    pub(super) fn made_progress(&mut self) {
        self.failing_since = None;
    }

    /// Prepares for another try after `fault`, or gives up.
    pub(super) fn recover(&mut self, action: &str, fault: &Fault) -> Result<()> {
        self.connection = None;
        let passing = match fault {
            Fault::Connection(cause) => cause.kind() != io::ErrorKind::InvalidData,
            Fault::Refused { passing, .. } => *passing,
        };
        // The first retry is at once: a gateway closes connections that have been idle.
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        if !passing || failing_for >= self.table.patience.unwrap_or(PATIENCE) {
            return Err(self.error(action, fault));
        }
        std::thread::sleep(failing_for.min(2 * TICK));
        self.cancel.check()
    }

    pub(super) fn error(&self, action: &str, fault: &Fault) -> Error {
        let failed = || Error::new(ErrorKind::Io, format!("cannot {action} {}: {}", self.table, fault.describe()));
        self.cancel.check().err().unwrap_or_else(failed)
    }
}

/// Reads an exception. `passing` is whether to try again if it does not say.
fn refusal(reply: &mut Reply, mut passing: bool) -> io::Result<Fault> {
    let mut message = "the gateway gave no reason".into();
    while let Some(field) = reply.field()? {
        match field {
            (1, BINARY) => message = String::from_utf8_lossy(&reply.short()?).into_owned(),
            (2, BOOL) => passing = reply.bool()?,
            (_, kind) => reply.skip(kind)?,
        }
    }
    Ok(Fault::Refused { message, passing })
}
