//! Sends the requests of the `object_store` crate, with a client that blocks.
//!
//! The crate's own client would not do. It takes the bytes of an upload only from memory, and its errors quote URLs and
//! the server's words. Here is also the one place that every request passes, so a metadata service cannot be asked by mistake.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpResponseBody};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use ureq::http::{self, Method, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, SendBody};

use super::aws::Signer;
use super::failure::{Failure, Retry, cause_of, malformed, unsendable};
use super::proxy::proxy_for;
use super::upload::{PART, Part};
use super::variables::Variables;
use crate::base::memory::{KIB, MIB};

/// Each connection has a buffer of this size in either direction.
const BUFFER: usize = 32 * KIB;
/// The bytes of an object are passed on in pieces of up to this size.
const PIECE: usize = 64 * KIB;
/// What a connection holds, with the buffers of TLS.
pub(super) const CONNECTION_MEMORY: usize = 2 * BUFFER + PIECE + 96 * KIB;
/// The longest answer that is no object. A page of a thousand keys, each of 1,024 escaped bytes, fits.
const LONGEST_ANSWER: u64 = 4 * MIB as u64;
pub(super) const ATTEMPTS: u32 = 8;

/// How the requests to one provider differ from those to another.
#[derive(Default)]
pub(super) struct Rules {
    /// The error of a request to a metadata service, unless those are allowed.
    pub(super) metadata_refusal: Option<&'static str>,
    /// Whether it follows redirects, and takes answers of no known length.
    pub(super) is_web: bool,
    pub(super) is_https_only: bool,
    /// The authorities to trust, in place of the system's.
    pub(super) ca_bundle: Option<PathBuf>,
    /// By default, [`ATTEMPTS`].
    pub(super) attempts: Option<u32>,
    pub(super) signer: Option<Signer>,
}

#[derive(Clone)]
pub(super) struct Transport(Arc<Shared>);

struct Shared {
    agent: Agent,
    rules: Rules,
    variables: Variables,
    has_answered: AtomicBool,
    /// Whether the last attempt was the first to find a server unreachable that has never answered.
    is_doubted: AtomicBool,
    /// Whether a call has run out of attempts since the last answer.
    is_down: AtomicBool,
}

/// What a request carries.
pub(super) enum Body {
    Bytes(Bytes),
    Part(Arc<Part>),
}

impl Transport {
    pub(super) fn new(rules: Rules, variables: &Variables) -> io::Result<Self> {
        let seconds = |count| Some(Duration::from_secs(count));
        let config = Agent::config_builder()
            .tls_config(tls(&rules)?)
            .user_agent(concat!("millrace/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .https_only(rules.is_https_only)
            .max_redirects(if rules.is_web { 10 } else { 0 })
            .max_response_header_size(BUFFER / 2)
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER)
            .max_idle_connections(16)
            .max_idle_connections_per_host(16)
            .timeout_connect(seconds(5))
            .timeout_per_read(seconds(30))
            .timeout_per_write(seconds(30));
        let (agent, variables) = (config.build().new_agent(), variables.clone());
        let (has_answered, is_doubted, is_down) = Default::default();
        Ok(Self(Arc::new(Shared { agent, rules, variables, has_answered, is_doubted, is_down })))
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    pub(super) fn variables(&self) -> &Variables {
        &self.0.variables
    }

    pub(super) fn retries(&self) -> RetryConfig {
        let (init_backoff, max_backoff) = (Duration::from_millis(200), Duration::from_secs(20));
        RetryConfig {
            backoff: BackoffConfig { init_backoff, max_backoff, base: 3.0 },
            max_retries: self.0.rules.attempts.unwrap_or(ATTEMPTS) as usize - 1,
            retry_timeout: Duration::MAX,
        }
    }

    /// The error with which a call has ended, without the crate's words.
    pub(super) fn explain(&self, error: &object_store::Error) -> io::Error {
        match (Failure::within(error), error) {
            (Some(failure), _) if failure.retry == Retry::Never || self.retries().max_retries == 0 => failure.into(),
            // The rest of a whole file cannot be asked for.
            (Some(failure), _) if self.0.rules.is_web => failure.into(),
            (Some(failure), _) => {
                self.0.is_down.store(true, Relaxed);
                io::Error::other(format!("{failure}, after {} attempts", self.retries().max_retries + 1))
            }
            (_, object_store::Error::InvalidPath { .. }) => super::address::unfit_key(),
            (_, object_store::Error::NotSupported { .. }) => {
                io::Error::new(io::ErrorKind::Unsupported, "the server does not send parts of a file")
            }
            _ if cause_of::<HttpError>(error).is_some() => unsendable().into(),
            _ if self.0.rules.is_web => io::Error::new(io::ErrorKind::Unsupported, malformed().words),
            _ => Failure::permanent(format!("{}, or the credentials cannot be had", malformed())).into(),
        }
    }

    /// Sends a request once. Only a success is an answer.
    pub(super) async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let (head, body) = request.into_parts();
        let part = PART.try_with(Arc::clone).ok().filter(|part| head.method == Method::PUT && part.is_body_of(&head));
        let body = match part {
            Some(part) => Body::Part(part),
            None => Body::Bytes(body.collect().await.map_err(|_| unsendable())?.to_bytes()),
        };
        let is_for_metadata = is_for_metadata(&head);
        let is_form =
            head.headers.get(header::CONTENT_TYPE).is_some_and(|own| own == "application/x-www-form-urlencoded");
        if let Some(refusal) = self.0.rules.metadata_refusal.filter(|_| is_for_metadata) {
            return Err(Failure::permanent(refusal));
        }
        let is_download = head.headers.contains_key(header::RANGE) || self.0.rules.is_web;
        let response = match &self.0.rules.signer {
            Some(signer) => signer.send(&head, &body, |head| self.send(head, &body)).await,
            None => self.send(head.clone(), &body),
        };
        let answer = response.and_then(|response| self.receive(response, is_download));
        answer.map_err(|failure| if is_for_metadata || is_form { failure.of_credentials() } else { failure })
    }

    fn send(&self, mut head: http::request::Parts, body: &Body) -> Result<http::Response<ureq::Body>, Failure> {
        let proxy = proxy_for(&head.uri, &self.0.variables).map_err(Failure::permanent)?;
        let is_for_metadata = is_for_metadata(&head);
        let body = match body {
            Body::Part(part) => SendBody::from_owned_reader(part.reader()?),
            Body::Bytes(_) if !matches!(head.method, Method::POST | Method::PUT) => SendBody::none(),
            Body::Bytes(bytes) => {
                head.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
                SendBody::from_owned_reader(io::Cursor::new(bytes.clone()))
            }
        };
        let request = self.0.agent.configure_request(http::Request::from_parts(head, body));
        let response = self.0.agent.run(request.proxy(proxy.filter(|_| !is_for_metadata)).build())?;
        self.0.has_answered.store(true, Relaxed);
        Ok(response)
    }

    /// The body of a download is passed on as it comes. Any other is read here, so that a cut in it repeats the request.
    fn receive(&self, response: http::Response<ureq::Body>, is_download: bool) -> Result<HttpResponse, Failure> {
        let (mut head, body) = response.into_parts();
        if head.status.is_success() && is_download {
            if head.status != http::StatusCode::PARTIAL_CONTENT {
                // The crate needs a length, and with a tag it would ask for the rest of a body that is cut off. It refuses an odd time.
                head.headers.entry(header::CONTENT_LENGTH).or_insert(0.into());
                head.headers.remove(header::ETAG);
                head.headers.remove(header::LAST_MODIFIED);
            }
            return Ok(HttpResponse::from_parts(head, pieces(body.into_reader())));
        }
        let bytes = match body.into_with_config().limit(LONGEST_ANSWER).read_to_vec() {
            Err(_) if !head.status.is_success() => Vec::new(),
            bytes => bytes?,
        };
        let text = String::from_utf8_lossy(&bytes);
        if !head.status.is_success() || text.trim_end().ends_with("</Error>") {
            let code = head.headers.get("x-ms-error-code").and_then(|code| code.to_str().ok());
            return Err(Failure::refusal(head.status.as_u16(), code.or(element(&text, "Code"))));
        }
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

/// Each provider's metadata service asks for a header with that word in its name.
fn is_for_metadata(request: &http::request::Parts) -> bool {
    request.headers.keys().any(|name| name.as_str().contains("metadata"))
}

/// The text of the first element of `xml` that has a `name`.
pub(super) fn element<'x>(xml: &'x str, name: &str) -> Option<&'x str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim())
}

fn pieces(mut body: ureq::BodyReader<'static>) -> HttpResponseBody {
    let next = move || {
        let mut piece = vec![0; PIECE];
        match body.read(&mut piece) {
            Ok(0) => None,
            Ok(len) => Some(Ok(http_body::Frame::data(Bytes::from(piece).slice(..len)))),
            Err(cause) => Some(Err(Failure::from(cause).into())),
        }
    };
    HttpResponseBody::new(StreamBody::new(futures_util::stream::iter(std::iter::from_fn(next))))
}

#[async_trait::async_trait]
impl object_store::client::HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Shared { has_answered, is_doubted, is_down, .. } = &*self.0;
        // Cleaning up after a server that is gone tries each of what may be thousands of requests once.
        let is_futile = request.method() == Method::DELETE && is_down.load(Relaxed);
        let mut failure = match self.exchange(request).await {
            Ok(response) => {
                is_down.store(false, Relaxed);
                return Ok(response);
            }
            Err(failure) => failure,
        };
        let is_unknown = failure.retry == Retry::Unreachable && !has_answered.load(Relaxed);
        if is_futile || (is_unknown && is_doubted.fetch_not(Relaxed)) {
            failure.retry = Retry::Never;
        }
        Err(failure.into())
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

/// It shows nothing, since the variables hold credentials.
impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}

/// Trusts the authorities of the user's bundle, or else the system's.
fn tls(rules: &Rules) -> io::Result<TlsConfig> {
    let found = match &rules.ca_bundle {
        Some(bundle) => rustls_native_certs::load_certs_from_paths(Some(bundle), None).certs,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if rules.ca_bundle.is_some() && rules.is_https_only && found.is_empty() {
        return Err(io::Error::other("AWS_CA_BUNDLE has to name a PEM file of certificate authorities"));
    }
    let roots: Vec<_> = found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build than aws-lc")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(config.unversioned_rustls_crypto_provider(provider).build())
}
