//! The keys that requests are signed with. Those that expire are fetched again shortly before.

use std::io;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::base::sync::Locked;

/// How long before their end keys are renewed.
const MARGIN: SignedDuration = SignedDuration::from_mins(4);

/// It has no `Debug`, so that it cannot slip into a message.
#[derive(Clone)]
pub(super) struct Keys {
    pub(super) id: String,
    pub(super) secret: String,
    pub(super) token: Option<String>,
    pub(super) expires: Option<Timestamp>,
}

pub(super) enum CredentialSource {
    Anonymous,
    Fixed(Keys),
    /// A profile's `credential_process`.
    Process(String),
    /// The instance metadata service at that URL.
    Instance(String),
}

/// The keys that were last fetched.
#[derive(Default)]
pub(super) struct Cache(Mutex<Option<Keys>>);

impl Cache {
    /// `None` if requests go unsigned.
    pub(super) fn keys(&self, source: &CredentialSource) -> io::Result<Option<Keys>> {
        let cached = &mut *self.0.locked();
        let lasts = |keys: &Keys, time| keys.expires.is_none_or(|end| end.duration_since(Timestamp::now()) > time);
        if !cached.as_ref().is_some_and(|keys| lasts(keys, MARGIN)) {
            let fetched = match source {
                CredentialSource::Anonymous => return Ok(None),
                CredentialSource::Fixed(keys) => Ok(keys.clone()),
                CredentialSource::Process(command) => from_process(command),
                CredentialSource::Instance(service) => from_instance(service),
            };
            match fetched {
                Ok(keys) => *cached = Some(keys),
                Err(_) if cached.as_ref().is_some_and(|keys| lasts(keys, SignedDuration::ZERO)) => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(cached.clone())
    }
}

fn from_json(json: &[u8]) -> Option<Keys> {
    let json: serde_json::Value = serde_json::from_slice(json).ok()?;
    let text = |name: &str| json[name].as_str().map(String::from);
    Some(Keys {
        id: text("AccessKeyId")?,
        secret: text("SecretAccessKey")?,
        token: text("SessionToken").or_else(|| text("Token")),
        expires: text("Expiration").map(|time| time.parse()).transpose().ok()?,
    })
}

fn from_process(command: &str) -> io::Result<Keys> {
    // Standard input may be the job's data.
    let output = Command::new("sh").args(["-c", command]).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let keys = output.ok().filter(|output| output.status.success()).and_then(|output| from_json(&output.stdout));
    keys.ok_or_else(|| io::Error::other("the AWS profile's credential_process gave no credentials"))
}

/// Asks for the keys of the instance's role, by version 2 of the protocol.
fn from_instance(service: &str) -> io::Result<Keys> {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
    let agent = config.timeout_global(Some(Duration::from_secs(2))).build().new_agent();
    let ask = || {
        let session = agent.put(format!("{service}/latest/api/token"));
        let mut session = session.header("x-aws-ec2-metadata-token-ttl-seconds", "60").send_empty()?;
        let token = session.body_mut().read_to_string()?;
        let get = |role: &str| {
            let request = agent.get(format!("{service}/latest/meta-data/iam/security-credentials/{role}"));
            request.header("x-aws-ec2-metadata-token", &token).call()?.body_mut().read_to_string()
        };
        get(get("")?.trim())
    };
    let keys =
        service.starts_with("http://").then(ask).and_then(Result::ok).and_then(|json| from_json(json.as_bytes()));
    keys.ok_or_else(|| io::Error::other("the instance metadata service gave no credentials"))
}
