//! A table's address, and what the gateway knows of it.

use std::fmt;
use std::time::Duration;

use super::gateway::{Fault, Gateway, Reply};
use super::thrift::{BINARY, BOOL, I32, LIST, NEEDS_SASL, STRUCT, Writer};
use super::{Scan, TableInput};
use crate::base::config::Cancel;
use crate::base::error::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 9090;
/// For the gateway's first answer, which it gives without asking HBase. Silence most likely means a wrong address.
const GREETING: Duration = Duration::from_secs(5);
/// For questions about the table, which a gateway whose HBase is down keeps trying for many minutes.
const INQUIRY: Duration = Duration::from_secs(20);

/// A table behind a Thrift2 gateway. Nothing is checked until a job opens it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Table {
    pub(super) address: String,
    pub(super) name: String,
    pub(super) patience: Option<Duration>,
    pub(super) timestamp: Option<i64>,
}

impl Table {
    /// The table `name`, or `namespace:name`, at the gateway `host:port`. The port is 9090 by default.
    pub fn new(gateway: &str, name: impl Into<String>) -> Self {
        let has_port = gateway.contains(':') && !gateway.ends_with(']');
        let address = if has_port { gateway.into() } else { format!("{gateway}:{DEFAULT_PORT}") };
        Self { address, name: name.into(), patience: None, timestamp: None }
    }

    /// How long a job keeps trying while the gateway is away. The default is a minute, except that a gateway which
    /// cannot be reached at the start is taken for a wrong address.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// The time, in milliseconds since 1970, of the cells that its [`output`](Self::output) puts. The default is
    /// this machine's time when the job commits.
    pub fn timestamp(self, millis: i64) -> Self {
        Self { timestamp: Some(millis), ..self }
    }

    /// The rows that `scan` chooses, as a job's input.
    pub fn scan(&self, scan: Scan) -> TableInput {
        TableInput::new(self.clone(), scan)
    }

    /// Creates the table with default settings. A new region starts at each of `split_keys`.
    pub fn create(&self, families: &[&str], split_keys: &[&[u8]]) -> Result<()> {
        let mut gateway = self.greet(&Cancel::default())?;
        let call = Writer::call("createTable", |out| {
            out.structure(1, |out| {
                let out = self.write_name(out).list(2, STRUCT, families.len());
                families.iter().fold(out, |out, family| out.struct_item(|out| out.binary(1, family.as_bytes())))
            });
            split_keys.iter().fold(out.list(2, BINARY, split_keys.len()), |out, key| out.binary_item(key))
        });
        gateway.silence = 10 * INQUIRY;
        gateway.begin(&call, None).map(drop).map_err(|fault| gateway.error("create", &fault))
    }

    fn write_name<'w>(&self, out: &'w mut Writer) -> &'w mut Writer {
        let (namespace, name) = self.name.split_once(':').unwrap_or(("default", &self.name));
        out.structure(1, |out| out.binary(1, namespace.as_bytes()).binary(2, name.as_bytes()))
    }

    /// Connects, and makes sure that it is a Thrift2 gateway that answers.
    fn greet(&self, cancel: &Cancel) -> Result<Gateway> {
        let is_legal = |part: &str| {
            part.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
        };
        if !self.name.splitn(2, ':').all(is_legal) {
            return Err(Error::usage(format!("{self} names no table; a name has letters, digits, _, - and .")));
        }
        let mut gateway = Gateway::new(self, cancel);
        gateway.silence = GREETING;
        let answer = loop {
            match gateway.ask(&Writer::call("getThriftServerType", |out| out), I32, Reply::i32) {
                Err(fault) if self.patience.is_some() && gateway.recover("reach", &fault).is_ok() => {}
                answer => break answer,
            }
        };
        let why = match answer {
            Ok(2) => return Ok(gateway),
            Ok(_) => "it is the older Thrift gateway".into(),
            Err(fault) if fault.describe().contains("Invalid method name") => {
                let why =
                    "the gateway is too old to say what it is; run `hbase thrift2` from a current HBase 2 release";
                return Err(Error::new(ErrorKind::Io, format!("cannot use {self}: {why}")));
            }
            Err(Fault::Connection(cause)) if self.needs_sasl(&cause, cancel) => {
                let advice = "run a gateway of your own on loopback, without hbase.thrift.security.qop";
                return Err(Error::new(ErrorKind::Io, format!("cannot use {self}: {NEEDS_SASL}; {advice}")));
            }
            Err(fault) => fault.describe(),
        };
        cancel.check()?;
        let wanted = "the address has to be that of `hbase thrift2`, with the binary protocol and no framing";
        Err(Error::new(ErrorKind::Io, format!("cannot reach {self}: {why}; {wanted}")))
    }

    /// Whether a server that has failed a call with `cause` speaks SASL. Such a one may take a call for the start of a long
    /// message, and keep silent; but it refuses a negotiation that names no mechanism.
    fn needs_sasl(&self, cause: &std::io::Error, cancel: &Cancel) -> bool {
        let is_refused = || {
            let mut gateway = Gateway::new(self, cancel);
            gateway.silence = GREETING / 5;
            gateway.begin(&Writer(vec![1, 0, 0, 0, 0]), None).is_err_and(|fault| fault.describe() == NEEDS_SASL)
        };
        cause.to_string() == NEEDS_SASL || (cause.kind() == std::io::ErrorKind::TimedOut && is_refused())
    }

    /// Makes sure that the table is there and enabled, and finds out what it is like.
    pub(super) fn describe(&self, cancel: &Cancel) -> Result<Description> {
        let mut gateway = self.greet(cancel)?;
        gateway.silence = INQUIRY;
        loop {
            match self.inquire(&mut gateway) {
                Ok(description) => return description,
                Err(fault) => gateway.recover("open", &fault)?,
            }
        }
    }

    /// The outer error is the gateway's, and may pass. The inner one is about the table.
    fn inquire(&self, gateway: &mut Gateway) -> Result<Result<Description>, Fault> {
        for (question, otherwise) in [("tableExists", "does not exist"), ("isTableEnabled", "is disabled")] {
            if !gateway.ask(&Writer::call(question, |out| self.write_name(out)), BOOL, Reply::bool)? {
                return Ok(Err(Error::usage(format!("the table {self} {otherwise}"))));
            }
        }
        let names = |reply: &mut Reply| {
            (0..reply.structs()?).map(|_| Ok(reply.only((1, BINARY), Reply::short)?.unwrap_or_default())).collect()
        };
        let call = Writer::call("getTableDescriptor", |out| self.write_name(out));
        let families = match gateway.ask(&call, STRUCT, |reply| reply.only((2, LIST), names)) {
            Err(Fault::Refused { message, .. }) if message.contains("AccessDeniedException") => None,
            answer => Some(answer?.unwrap_or_default()),
        };

        let start = |reply: &mut Reply| reply.only((2, STRUCT), |region| region.only((3, BINARY), Reply::short));
        let call = Writer::call("getAllRegionLocations", |out| out.binary(1, self.name.as_bytes()));
        let starts: Vec<_> = gateway.ask(&call, LIST, |reply| (0..reply.structs()?).map(|_| start(reply)).collect())?;
        let mut starts: Vec<_> = starts.into_iter().flatten().flatten().collect();
        starts.sort_unstable();
        starts.dedup();
        Ok(Ok(Description { name: self.to_string(), families, starts }))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hbase://{}/{}", self.address, self.name)
    }
}

pub(super) struct Description {
    name: String,
    /// HBase shows them only to a user who may create or administer the table.
    families: Option<Vec<Vec<u8>>>,
    /// Where the regions start, in order. They only divide the work, so it does no harm if they change.
    pub(super) starts: Vec<Vec<u8>>,
}

impl Description {
    pub(super) fn check_family(&self, family: &[u8]) -> Result<()> {
        let Some(families) = self.families.as_ref().filter(|families| families.iter().all(|known| known != family))
        else {
            return Ok(());
        };
        let (name, family, known) = (&self.name, family.escape_ascii(), families.join(&b", "[..]));
        Err(Error::usage(format!("the table {name} has no family {family}; it has {}", known.escape_ascii())))
    }
}
