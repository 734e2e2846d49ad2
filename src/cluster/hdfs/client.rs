//! One client for each name node, and calls on them that cannot hang.
//!
//! The clients are asynchronous. They run on a small runtime of their own, which starts at the first `hdfs://` path,
//! and callers wait on a channel: that works on any thread, even one of another runtime.

use std::collections::BTreeMap;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::runtime::{Builder, Runtime};

use crate::base::sync::Locked;

/// For the first answer of a host that the URL names. Silence then most likely means a wrong address.
const GREETING: Duration = Duration::from_secs(5);
/// For the first answer of a name service, whose first name node may be down.
const SERVICE_GREETING: Duration = Duration::from_secs(30);
/// For any later call. It outlasts the client's own waits for data nodes, after which it tries others.
const PATIENCE: Duration = Duration::from_secs(300);
const DEFAULT_PORT: u16 = 8020;

fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let runtime =
        RUNTIME.get_or_init(|| Builder::new_multi_thread().worker_threads(2).thread_name("hdfs").enable_all().build());
    runtime.as_ref().map_err(|cause| io::Error::other(format!("cannot start the HDFS client: {cause}")))
}

/// Work that is under way.
pub(super) struct Pending<T>(Receiver<hdfs_native::Result<T>>);

pub(super) fn start<T: Send + 'static>(
    work: impl Future<Output = hdfs_native::Result<T>> + Send + 'static,
) -> io::Result<Pending<T>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    runtime()?.spawn(async move { drop(sender.send(work.await)) });
    Ok(Pending(receiver))
}

impl<T> Pending<T> {
    pub(super) fn wait(&self) -> io::Result<T> {
        self.wait_for(PATIENCE)
    }

    fn wait_for(&self, patience: Duration) -> io::Result<T> {
        match self.0.recv_timeout(patience) {
            Ok(result) => result.map_err(explain),
            Err(RecvTimeoutError::Timeout) => {
                Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {} s", patience.as_secs())))
            }
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("the HDFS client broke down")),
        }
    }
}

/// A server's error comes with its stack trace, of which the first line is enough.
fn explain(error: HdfsError) -> io::Error {
    let text = match error {
        HdfsError::FileNotFound(_) => return io::Error::new(io::ErrorKind::NotFound, "No such file or directory"),
        HdfsError::GSSAPIError(_, _, why) => {
            let why = why.rsplit_once("inaccessible: ").map_or(&*why, |(_, detail)| detail);
            return io::Error::new(io::ErrorKind::PermissionDenied, format!("Kerberos failed: {why}; run kinit"));
        }
        HdfsError::IOError(cause) => cause.to_string(),
        HdfsError::RPCError(_, text) | HdfsError::FatalRPCError(_, text) | HdfsError::PermissionDenied(text) => text,
        other => other.to_string(),
    };
    io::Error::other(text.lines().next().unwrap_or_default())
}

/// The host of a URL, which may be empty, and its path with `.` and `..` resolved.
pub(super) fn split(url: &Path) -> io::Result<(&str, String)> {
    let rest = url.to_str().and_then(|url| url.strip_prefix("hdfs:")).ok_or(io::ErrorKind::InvalidFilename)?;
    let (host, path) = rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_once('/').unwrap_or((rest, "")));
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    Ok((host, format!("/{}", parts.join("/"))))
}

/// Runs `work` with the client and the path of `url`.
pub(super) fn call<T: Send + 'static, F: Future<Output = hdfs_native::Result<T>> + Send + 'static>(
    url: &Path,
    work: impl FnOnce(Client, String) -> F,
) -> io::Result<T> {
    static CLIENTS: Mutex<BTreeMap<String, Client>> = Mutex::new(BTreeMap::new());
    let clients = || CLIENTS.locked();
    let (host, path) = split(url)?;
    let known = clients().get(host).cloned();
    let client = match known {
        Some(client) => client,
        None => connect(host).inspect(|client| drop(clients().insert(host.into(), client.clone())))?,
    };
    start(work(client, path))?.wait()
}

/// A client that has been seen to reach its name node. It reads its settings from `HADOOP_CONF_DIR`.
fn connect(host: &str) -> io::Result<Client> {
    let handle = runtime()?.handle();
    let built = ClientBuilder::new().with_url(format!("hdfs://{host}/")).with_io_runtime(handle.clone()).build();
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let client = match built {
        Err(HdfsError::InvalidArgument(why)) if host.is_empty() => {
            let advice = "name the host, or set HADOOP_CONF_DIR to settings whose fs.defaultFS does";
            return Err(io::Error::other(format!("{why}; {advice}")));
        }
        // It is no name service, so it is a machine.
        Err(HdfsError::InvalidArgument(_)) if !has_port => return connect(&format!("{host}:{DEFAULT_PORT}")),
        built => built.map_err(explain)?,
    };
    let name = if host.is_empty() { "the fs.defaultFS of HADOOP_CONF_DIR" } else { host };
    let unreachable = |cause: io::Error| io::Error::other(format!("no name node answers at {name}: {cause}"));
    if has_port {
        // The client would take a refusal for a fail-over, and keep trying.
        let mut tries =
            host.to_socket_addrs().map_err(unreachable)?.map(|at| TcpStream::connect_timeout(&at, GREETING));
        let first = tries.next().unwrap_or(Err(io::ErrorKind::AddrNotAvailable.into()));
        first.or_else(|cause| tries.flatten().next().ok_or(cause)).map_err(unreachable)?;
    }
    let asking = client.clone();
    let greeting = start(async move {
        match asking.get_file_info("/").await {
            Err(HdfsError::PermissionDenied(_)) => Ok(()),
            answer => answer.map(drop),
        }
    })?;
    match greeting.wait_for(if has_port { GREETING } else { SERVICE_GREETING }) {
        Err(cause) if cause.kind() != io::ErrorKind::PermissionDenied => Err(unreachable(cause)),
        answer => answer.map(|()| client),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_host_and_a_plain_path() {
        for (url, host, path) in [
            ("hdfs://name:8020/a//b/./c/../d e%20/", "name:8020", "/a/b/d e%20"),
            ("hdfs://name", "name", "/"),
            ("hdfs:///a", "", "/a"),
            ("hdfs:/../a", "", "/a"),
        ] {
            assert_eq!(split(url.as_ref()).unwrap(), (host, path.into()));
        }
    }
}
