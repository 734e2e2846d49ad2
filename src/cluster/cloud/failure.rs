//! Why a request failed, in words that hold neither a credential nor the endpoint.
//!
//! A server's own message, or a library's, can quote both. So only an error's code is ever passed on.

use std::fmt;
use std::io::{self, ErrorKind};

use object_store::client::{HttpError, HttpErrorKind};

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) kind: ErrorKind,
    pub(super) words: String,
    pub(super) retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Retry {
    Never,
    Later,
    /// Nothing answered, which before the first answer is most likely a wrong endpoint.
    Unreachable,
}

const NOT_FOUND: &str = "No such file or directory";

pub(super) fn not_found() -> io::Error {
    io::Error::new(ErrorKind::NotFound, NOT_FOUND)
}

pub(super) fn malformed() -> Failure {
    Failure::permanent("the server's answer is not what its protocol asks for")
}

/// The first cause of `error` that is an `E`.
pub(super) fn cause_of<E: std::error::Error + 'static>(error: &object_store::Error) -> Option<&E> {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.find_map(|cause| cause.downcast_ref())
}

impl Failure {
    pub(super) fn permanent(words: impl ToString) -> Self {
        Self { kind: ErrorKind::Other, words: words.to_string(), retry: Retry::Never }
    }

    /// The server's refusal, with the `code` of its body if it has one.
    pub(super) fn refusal(status: u16, code: Option<&str>) -> Self {
        let code = code.filter(|code| code.len() < 64 && code.chars().all(|c| c.is_ascii_alphanumeric()));
        let (kind, words) = match (status, code.unwrap_or_default()) {
            (_, "NoSuchBucket" | "ContainerNotFound") => (ErrorKind::Other, "there is no such bucket"),
            (_, "NoSuchUpload") => (ErrorKind::Other, "something else has aborted the upload"),
            (404, _) => return Self { kind: ErrorKind::NotFound, ..Self::permanent(NOT_FOUND) },
            (_, "InvalidAccessKeyId") => (ErrorKind::PermissionDenied, "the server does not know the access key"),
            (_, "SignatureDoesNotMatch") => (ErrorKind::PermissionDenied, "the secret key is wrong"),
            (_, "ExpiredToken") => (ErrorKind::PermissionDenied, "the credentials have expired"),
            (_, "RequestTimeTooSkewed") => (ErrorKind::PermissionDenied, "this machine's clock is wrong"),
            (401 | 403, _) => (ErrorKind::PermissionDenied, "access is denied"),
            (412, _) => (ErrorKind::AlreadyExists, "another object has that key"),
            (416, _) => (ErrorKind::UnexpectedEof, "it does not have the bytes that were asked for"),
            (300..400, _) => (ErrorKind::Other, "the bucket is elsewhere; check the region and the endpoint"),
            (400..500, _) => (ErrorKind::InvalidInput, "the server refused the request"),
            _ => (ErrorKind::Other, "the server failed"),
        };
        // A server that fails after it has begun to answer has already said 200.
        let is_passing = matches!(status, 408 | 429 | 500 | 502..=504)
            || matches!(
                code,
                Some("RequestTimeout" | "InternalError" | "SlowDown" | "OperationAborted" | "Throttling")
            );
        let words = format!("{words} ({})", code.map_or_else(|| format!("HTTP {status}"), Into::into));
        match is_passing {
            true => Self { kind: ErrorKind::Other, words, retry: Retry::Later },
            false => Self { kind, words, retry: Retry::Never },
        }
    }

    /// The same, of a request for credentials. It says nothing of the object.
    pub(super) fn of_credentials(self) -> Self {
        Self { kind: ErrorKind::Other, words: format!("cannot get credentials: {}", self.words), ..self }
    }

    /// The failure that has caused `error`, if a request has failed.
    pub(super) fn within(error: &object_store::Error) -> Option<Self> {
        cause_of(error).cloned()
    }

    fn of_tls(cause: &rustls::Error) -> Self {
        Self::permanent(match cause {
            rustls::Error::InvalidCertificate(_) => {
                "the server's certificate is not trusted for its name; SSL_CERT_FILE can name its authority, or for S3 \
                 AWS_CA_BUNDLE"
            }
            _ => "no TLS connection could be agreed with the server",
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.words)
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        // The crate repeats any request after the second kind, and none after the first.
        Self::new(if failure.retry == Retry::Never { HttpErrorKind::Unknown } else { HttpErrorKind::Request }, failure)
    }
}

/// A failure of the connection.
impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        if let Some(cause @ (rustls::Error::InvalidCertificate(_) | rustls::Error::InvalidMessage(_))) =
            cause.get_ref().and_then(|inner| inner.downcast_ref())
        {
            return Self::of_tls(cause);
        }
        match cause.kind() {
            kind @ (ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => {
                unreachable(&kind.to_string())
            }
            // Its kind is not kept, since a broken pipe would end the command in silence.
            kind => interrupted(&kind.to_string()),
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(cause: ureq::Error) -> Self {
        match cause {
            ureq::Error::Io(cause) => cause.into(),
            ureq::Error::Rustls(cause) => Self::of_tls(&cause),
            ureq::Error::HostNotFound => unreachable("its name is unknown"),
            ureq::Error::ConnectionFailed => unreachable("no connection"),
            ureq::Error::ConnectProxyFailed(_) => unreachable("the proxy does not connect to it"),
            ureq::Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Resolve) => unreachable("timed out"),
            ureq::Error::Timeout(_) => interrupted("timed out"),
            ureq::Error::Http(_) | ureq::Error::BadUri(_) => unsendable(),
            ureq::Error::TooManyRedirects => Self::permanent("the server redirects too often"),
            ureq::Error::RequireHttpsOnly(_) => Self::permanent("the server redirects from HTTPS to plain HTTP"),
            ureq::Error::BodyExceedsLimit(_) | ureq::Error::LargeResponseHeader(..) => malformed(),
            _ => interrupted("its answer is not HTTP"),
        }
    }
}

pub(super) fn unsendable() -> Failure {
    Failure::permanent("the key, the endpoint or a credential cannot be put in an HTTP request")
}

fn unreachable(why: &str) -> Failure {
    Failure { retry: Retry::Unreachable, ..Failure::permanent(format!("the server cannot be reached: {why}")) }
}

pub(super) fn interrupted(why: &str) -> Failure {
    Failure { retry: Retry::Later, ..Failure::permanent(format!("the connection to the server failed: {why}")) }
}
