//! Signed requests, which are tried again after a failure that may pass.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use roxmltree::{Document, Node};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, SendBody, http};

use super::address::Address;
use super::credentials::Cache;
use super::failure::{Failure, Retry, malformed};
use super::settings::{Settings, Variables, is_region};
use super::signing::{self, Headers, Signed};
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;

/// Each connection has a buffer of this size in either direction.
const BUFFER: usize = 32 * KIB;
/// What a connection holds, with the buffers of TLS.
pub(super) const CONNECTION_MEMORY: usize = 2 * BUFFER + 96 * KIB;
/// The longest XML answer. A page of a thousand keys, each of 1,024 escaped bytes, fits.
const LONGEST_ANSWER: u64 = 4 * MIB as u64;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// The attempts that an endpoint gets which has never answered.
const FIRST_ATTEMPTS: u32 = 2;

pub(super) type Response = http::Response<ureq::Body>;

/// The body of a request.
pub(super) struct Payload<'a> {
    pub(super) len: u64,
    pub(super) sha256: String,
    /// Gives the bytes anew for each attempt.
    pub(super) open: &'a dyn Fn() -> Box<dyn Read + 'a>,
}

pub(super) struct Request<'a> {
    method: &'static str,
    bucket: &'a str,
    key: &'a str,
    query: BTreeMap<&'static str, String>,
    headers: Headers,
    payload: Option<Payload<'a>>,
    /// Once it is set, no further attempt is made.
    stop: Option<&'a AtomicBool>,
}

impl<'a> Request<'a> {
    pub(super) fn new(method: &'static str, address: &'a Address) -> Self {
        Self { key: &address.key, ..Self::of_bucket(method, address) }
    }

    pub(super) fn of_bucket(method: &'static str, address: &'a Address) -> Self {
        let (query, headers) = Default::default();
        Self { method, bucket: &address.bucket, key: "", query, headers, payload: None, stop: None }
    }

    pub(super) fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.insert(name, value.to_string());
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    pub(super) fn payload(self, payload: Payload<'a>) -> Self {
        Self { payload: Some(payload), ..self }
    }

    pub(super) fn until(self, stop: &'a AtomicBool) -> Self {
        Self { stop: Some(stop), ..self }
    }
}

pub(super) struct Client {
    agent: Agent,
    settings: Settings,
    keys: Cache,
    /// The buckets that have turned out to be in another region than that of the settings.
    regions: Mutex<HashMap<String, String>>,
    has_answered: AtomicBool,
    /// Whether the last call to end ran out of attempts.
    is_down: AtomicBool,
}

impl Client {
    /// The client of the process. A program that changes its variables between jobs gets a new one.
    pub(super) fn shared() -> io::Result<Arc<Self>> {
        static SHARED: Mutex<Option<(Variables, Arc<Client>)>> = Mutex::new(None);
        let (variables, shared) = (Variables::read(), &mut *SHARED.locked());
        if let Some((_, client)) = shared.as_ref().filter(|(known, _)| *known == variables) {
            return Ok(client.clone());
        }
        let client = Arc::new(Self::new(Settings::new(&variables)?)?);
        *shared = Some((variables, client.clone()));
        Ok(client)
    }

    fn new(settings: Settings) -> io::Result<Self> {
        let seconds = |count| Some(Duration::from_secs(count));
        let config = Agent::config_builder()
            .tls_config(tls(&settings)?)
            .user_agent(concat!("millrace/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_response_header_size(BUFFER / 2)
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER)
            .max_idle_connections(16)
            .max_idle_connections_per_host(16)
            .timeout_connect(seconds(5))
            .timeout_per_read(seconds(30))
            .timeout_per_write(seconds(30));
        let (keys, regions, has_answered, is_down) = Default::default();
        Ok(Self { agent: config.build().new_agent(), settings, keys, regions, has_answered, is_down })
    }

    /// Set while the server seems to be gone. Cleaning up then tries each of what may be thousands of requests once.
    pub(super) fn is_down(&self) -> &AtomicBool {
        &self.is_down
    }

    /// Sends `request`, and has `read` take in the answer if it is a success. A failure of either is tried again.
    pub(super) fn call<T>(
        &self,
        request: &Request<'_>,
        mut read: impl FnMut(Response) -> Result<T, Failure>,
    ) -> io::Result<T> {
        let (mut attempts, mut pause) = (1, FIRST_PAUSE);
        loop {
            let Failure { error, retry } = match self.attempt(request).and_then(&mut read) {
                Ok(result) => {
                    self.is_down.store(false, Relaxed);
                    return Ok(result);
                }
                Err(failure) => failure,
            };
            let most = match retry {
                Retry::Never => return Err(error),
                Retry::Unreachable if !self.has_answered.load(Relaxed) => FIRST_ATTEMPTS.min(self.settings.attempts),
                _ => self.settings.attempts,
            };
            if attempts >= most || request.stop.is_some_and(|stop| stop.load(Relaxed)) {
                self.is_down.fetch_or(attempts >= most, Relaxed);
                let count = if attempts > 1 { format!(", after {attempts} attempts") } else { String::new() };
                return Err(io::Error::other(format!("{error}{count}")));
            }
            // From half of the pause to all of it, so that threads which failed together do not return together.
            std::thread::sleep(pause * (500 + RandomState::new().hash_one(()) % 500) as u32 / 1000);
            (attempts, pause) = (attempts + 1, LONGEST_PAUSE.min(2 * pause));
        }
    }

    fn attempt(&self, request: &Request<'_>) -> Result<Response, Failure> {
        let region = self.regions.locked().get(request.bucket).unwrap_or(&self.settings.region).clone();
        let mut response = self.send(request, &region)?;
        self.has_answered.store(true, Relaxed);
        let own = header(&response, "x-amz-bucket-region").ok().filter(|&own| own != region && is_region(own));
        if let (Some(own), 301 | 307 | 400) = (own.map(String::from), response.status().as_u16()) {
            response = self.send(request, &own)?;
            self.regions.locked().insert(request.bucket.into(), own);
        }
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = text(response).unwrap_or_default();
        let document = Document::parse(&body).ok();
        let code = document.as_ref().and_then(|document| child(document.root_element(), "Code").ok());
        Err(Failure::refusal(status.as_u16(), code))
    }

    fn send(&self, request: &Request<'_>, region: &str) -> Result<Response, Failure> {
        let (scheme, host, path) = self.locate(request, region);
        let (method, query) = (request.method, signing::encode_query(&request.query));
        let uri = format!("{scheme}://{host}{path}{}{query}", if query.is_empty() { "" } else { "?" });
        let mut headers = request.headers.clone();
        headers.insert("host", host);
        if let Some(keys) = self.keys.keys(&self.settings.credentials).map_err(Failure::permanent)? {
            let hash = request.payload.as_ref().map_or_else(|| signing::sha256(&[]), |body| body.sha256.clone());
            Signed { method, path: &path, query: &query, body_hash: &hash, region }.sign(&mut headers, &keys);
        }
        let message = http::Request::builder().method(method).uri(uri);
        let message = headers.into_iter().fold(message, |message, (name, value)| message.header(name, value));
        let response = match &request.payload {
            Some(Payload { len, open, .. }) if *len > 0 => {
                let (message, mut bytes) = (message.header("content-length", *len), open());
                message.body(SendBody::from_reader(&mut bytes)).map(|message| self.agent.run(message))
            }
            _ if matches!(method, "POST" | "PUT") => message.body("").map(|message| self.agent.run(message)),
            _ => message.body(()).map(|message| self.agent.run(message)),
        };
        Ok(response.map_err(ureq::Error::from)??)
    }

    /// The scheme, the host and the path of a request.
    fn locate(&self, request: &Request<'_>, region: &str) -> (&'static str, String, String) {
        let (bucket, key) = (request.bucket, signing::encode_key(request.key));
        let amazon = format!("s3.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" });
        let (scheme, host, base) = match &self.settings.endpoint {
            Some(own) => (if own.is_https { "https" } else { "http" }, &own.host, &*own.path),
            None => ("https", &amazon, ""),
        };
        // Amazon's certificates cover one more label in a host's name, so a bucket with a dot goes in the path.
        let is_label = bucket.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        if self.settings.virtual_hosts.unwrap_or(self.settings.endpoint.is_none() && is_label) {
            (scheme, format!("{bucket}.{host}"), format!("{base}/{key}"))
        } else {
            (scheme, host.clone(), format!("{base}/{bucket}{}{key}", if key.is_empty() { "" } else { "/" }))
        }
    }
}

/// Trusts the authorities of the user's bundle, or else the system's.
fn tls(settings: &Settings) -> io::Result<TlsConfig> {
    let is_needed = settings.endpoint.as_ref().is_none_or(|endpoint| endpoint.is_https);
    let found = match &settings.ca_bundle {
        _ if !is_needed => Vec::new(),
        Some(bundle) => rustls_native_certs::load_certs_from_paths(Some(bundle), None).certs,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if is_needed && found.is_empty() {
        return Err(io::Error::other("no certificate authority was found; name a PEM file of them in AWS_CA_BUNDLE"));
    }
    let roots: Vec<_> = found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build than aws-lc")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(config.unversioned_rustls_crypto_provider(provider).build())
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Result<&'a str, Failure> {
    response.headers().get(name).and_then(|value| value.to_str().ok()).ok_or_else(malformed)
}

fn text(response: Response) -> Result<String, Failure> {
    let bytes = response.into_body().into_with_config().limit(LONGEST_ANSWER).read_to_vec()?;
    String::from_utf8(bytes).map_err(|_| malformed())
}

/// Has `read` take in the root of an XML answer, which has to have that `name`.
pub(super) fn xml<T>(
    response: Response,
    name: &str,
    read: impl FnOnce(Node<'_, '_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let body = text(response)?;
    // A server sends spaces to keep a slow request alive.
    let document = Document::parse(body.trim_start()).map_err(|_| malformed())?;
    match document.root_element() {
        root if root.has_tag_name(name) => read(root),
        root if root.has_tag_name("Error") => Err(Failure::refusal(200, child(root, "Code").ok())),
        _ => Err(malformed()),
    }
}

/// The text of the child that has that `name`.
pub(super) fn child<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str, Failure> {
    node.children().find(|child| child.has_tag_name(name)).and_then(|child| child.text()).ok_or_else(malformed)
}
