//! The open buckets of the process, and calls on them that block.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use object_store::ObjectStore;
use object_store::http::HttpBuilder;
use object_store::list::PaginatedListStore;
use tokio::runtime::Runtime;

use super::address::{Address, Provider};
use super::transport::{Rules, Transport};
use super::variables::Variables;
use super::{aws, azure, google};
use crate::base::sync::Locked;

pub(super) trait Store: ObjectStore + PaginatedListStore {}

impl<S: ObjectStore + PaginatedListStore> Store for S {}

pub(super) struct Bucket {
    /// A web server has none: it cannot be listed, and each of its URLs is a store by itself.
    pub(super) store: Option<Arc<dyn Store>>,
    pub(super) transport: Transport,
    /// It only times the pauses between attempts.
    timers: &'static Runtime,
}

/// What a URL names, which may be a folder or nothing.
pub(super) struct Object {
    pub(super) address: Address,
    pub(super) bucket: Arc<Bucket>,
    pub(super) store: Arc<dyn ObjectStore>,
}

struct Session {
    process: u32,
    timers: &'static Runtime,
    variables: Variables,
    buckets: HashMap<(Provider, String), Arc<Bucket>>,
}

impl Bucket {
    /// A program that changes its variables between jobs gets a new one. So does the child of a `fork`, which must not
    /// use its parent's connections.
    fn shared(address: &Address) -> io::Result<Arc<Self>> {
        static SESSION: Mutex<Option<Session>> = Mutex::new(None);
        let (process, variables, session) = (std::process::id(), Variables::read(), &mut *SESSION.locked());
        let session = match session {
            Some(session) if session.process == process => session,
            _ => {
                let timers = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?;
                let (timers, variables) = (Box::leak(Box::new(timers)), variables.clone());
                session.insert(Session { process, timers, variables, buckets: HashMap::new() })
            }
        };
        if session.variables != variables {
            (session.variables, session.buckets) = (variables, HashMap::new());
        }
        let name = (address.provider, address.bucket.clone());
        if let Some(bucket) = session.buckets.get(&name) {
            return Ok(bucket.clone());
        }
        let (store, transport) = Self::open(address, &session.variables)?;
        let bucket = Arc::new(Self { store, transport, timers: session.timers });
        Ok(session.buckets.entry(name).or_insert(bucket).clone())
    }

    fn open(address: &Address, variables: &Variables) -> io::Result<(Option<Arc<dyn Store>>, Transport)> {
        let open = match address.provider {
            Provider::S3 => aws::open,
            Provider::Google => google::open,
            Provider::Azure => azure::open,
            Provider::Web => {
                let rules = Rules { is_web: true, is_https_only: address.bucket == "https", ..Rules::default() };
                return Ok((None, Transport::new(rules, variables)?));
            }
        };
        open(&address.bucket, variables).map(|(store, transport)| (Some(store), transport))
    }
}

impl Object {
    pub(super) fn at(url: &Path) -> io::Result<Self> {
        let address = Address::parse(url)?;
        let bucket = Bucket::shared(&address)?;
        let store: Arc<dyn ObjectStore> = match &bucket.store {
            Some(store) => store.clone(),
            None => {
                let builder = HttpBuilder::new().with_url(url.to_string_lossy()).with_retry(bucket.transport.retries());
                let store = builder.with_http_connector(bucket.transport.clone()).build();
                Arc::new(store.map_err(|_| io::Error::other("it is no valid URL"))?)
            }
        };
        Ok(Self { address, bucket, store })
    }

    /// Does `work` on this thread, which may belong to another runtime.
    pub(super) fn wait<T>(&self, work: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        let _timers = self.bucket.timers.enter();
        pollster::block_on(tokio::task::unconstrained(work)).map_err(|error| self.bucket.transport.explain(&error))
    }
}
