//! The keys that requests are signed with. Those that expire are fetched again shortly before, so a job outlives them.

use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use object_store::aws::AmazonS3ConfigKey::{
    ContainerAuthorizationTokenFile, ContainerCredentialsFullUri, ContainerCredentialsRelativeUri, MetadataEndpoint,
    RoleArn, RoleSessionName, StsEndpoint, WebIdentityTokenFile,
};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use tokio::sync::Mutex;
use ureq::http;

use super::endpoint::Endpoints;
use super::profile::Settings;
use crate::cluster::cloud::failure::{Failure, malformed, unsendable};
use crate::cluster::cloud::transport::{Transport, element};
use crate::cluster::cloud::variables::Identity;

/// How long before their end keys are renewed.
const MARGIN: SignedDuration = SignedDuration::from_mins(4);
const SESSION_NAME: &str = "millrace";

/// Keys, and when they expire.
type Lease = (Arc<AwsCredential>, Option<Timestamp>);

pub(super) struct Credentials {
    source: Source,
    last: Mutex<Option<Lease>>,
}

enum Source {
    Fixed(Arc<AwsCredential>),
    /// A program and its arguments, with what to say if it prints no keys.
    Process(Vec<String>, &'static str),
    Role(Box<Role>),
    /// One of the crate's, which renew their own keys.
    Provider(AwsCredentialProvider),
}

/// A role that is assumed with the keys of another source.
struct Role {
    base: Credentials,
    form: String,
    endpoints: Endpoints,
    transport: Transport,
}

/// Finds the source of the keys.
struct Finder<'f>(&'f Settings<'f>, &'f Endpoints, &'f Transport);

fn refuse<T>(why: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(why.into()))
}

impl Finder<'_> {
    fn of_variables(&self) -> io::Result<Option<Source>> {
        let get = |name: &str| self.0.variables.get(name);
        if let Some(keys) = fixed(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], get)? {
            return Ok(Some(keys));
        }
        match (get("AWS_WEB_IDENTITY_TOKEN_FILE"), self.0.get(&["AWS_ROLE_ARN"], &["role_arn"])) {
            (Some(file), Some(role)) => self.web_identity(file, role, get("AWS_ROLE_SESSION_NAME")).map(Some),
            (Some(_), None) => refuse("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN"),
            (None, _) => Ok(None),
        }
    }

    /// The source of the profile `name`, which the roles of the profiles `before` it have led to.
    fn of_profile(&self, name: &str, before: &[&str]) -> io::Result<Source> {
        let profile = self.0.profile(name)?;
        let get = |key: &str| profile.get(key).map(String::as_str);
        let keys = || fixed(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], get);
        // A profile can be the source of its own role.
        if let Some(keys) = keys()?.filter(|_| !before.is_empty()) {
            return Ok(keys);
        } else if before.contains(&name) {
            return refuse(format!("the source_profile settings go round in a circle, through {name}"));
        } else if ["sso_session", "sso_start_url", "login_session", "mfa_serial"].iter().any(|key| get(key).is_some()) {
            let command = ["aws", "configure", "export-credentials", "--format", "process", "--profile", name];
            let failure =
                "the AWS profile needs version 2 of the aws command, and that gave no credentials; log in with it";
            return Ok(Source::Process(command.map(Into::into).into(), failure));
        }
        let Some(role) = get("role_arn") else {
            let process = |command: &str| {
                let failure = "the AWS profile's credential_process gave no credentials";
                Source::Process(["sh", "-c", command].map(Into::into).into(), failure)
            };
            let none = "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, \
                or MILLRACE_S3_CREDENTIALS to anonymous or instance";
            return keys()?.or(get("credential_process").map(process)).map_or_else(|| refuse(none), Ok);
        };
        let base = match (get("web_identity_token_file"), get("source_profile"), get("credential_source")) {
            (Some(file), ..) => return self.web_identity(file, role, get("role_session_name")),
            (_, Some(source), _) => self.of_profile(source, &[before, &[name]].concat())?,
            (_, _, Some("Ec2InstanceMetadata" | "EcsContainer")) => self.of_instance()?,
            _ => {
                return refuse(format!("the AWS profile {name} has role_arn, but no source of keys to assume it with"));
            }
        };
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("Action", "AssumeRole"), ("Version", "2011-06-15"), ("RoleArn", role)]);
        form.append_pair("RoleSessionName", get("role_session_name").unwrap_or(SESSION_NAME));
        form.extend_pairs(get("external_id").map(|id| ("ExternalId", id)));
        form.extend_pairs(get("duration_seconds").map(|seconds| ("DurationSeconds", seconds)));
        let (base, form) = (Credentials::of(base), form.finish());
        Ok(Source::Role(Box::new(Role { base, form, endpoints: self.1.clone(), transport: self.2.clone() })))
    }

    fn web_identity(&self, file: &str, role: &str, session: Option<&str>) -> io::Result<Source> {
        std::fs::File::open(file)
            .map_err(|cause| io::Error::other(format!("{file} cannot be read: {}", cause.kind())))?;
        let (session, endpoint) = (session.unwrap_or(SESSION_NAME), self.1.sts());
        self.provider(&[
            (WebIdentityTokenFile, file),
            (RoleArn, role),
            (RoleSessionName, session),
            (StsEndpoint, &endpoint),
        ])
    }

    /// The role of the container, or else of the machine. Nothing else leads to a metadata service.
    fn of_instance(&self) -> io::Result<Source> {
        let get = |name: &str| self.0.variables.get(name);
        if let Some(path) = get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
            self.provider(&[(ContainerCredentialsRelativeUri, path)])
        } else if let Some(url) = get("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
            let Some(file) = get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") else {
                return refuse("AWS_CONTAINER_CREDENTIALS_FULL_URI needs AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
            };
            self.provider(&[(ContainerCredentialsFullUri, url), (ContainerAuthorizationTokenFile, file)])
        } else if get("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            refuse("AWS_EC2_METADATA_DISABLED forbids asking for the keys of the instance")
        } else {
            let service =
                get("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|url| (MetadataEndpoint, url.trim_end_matches('/')));
            self.provider(service.as_slice())
        }
    }

    /// The crate gives out its providers only as part of a store.
    fn provider(&self, settings: &[(AmazonS3ConfigKey, &str)]) -> io::Result<Source> {
        let builder = settings.iter().fold(AmazonS3Builder::new(), |all, &(key, value)| all.with_config(key, value));
        let store =
            builder.with_bucket_name("-").with_retry(self.2.retries()).with_http_connector(self.2.clone()).build();
        Ok(Source::Provider(store.map_err(|_| unsendable())?.credentials().clone()))
    }
}

fn fixed<'a>(names: [&str; 3], get: impl Fn(&str) -> Option<&'a str>) -> io::Result<Option<Source>> {
    match names.map(|name| get(name).map(String::from)) {
        [Some(key_id), Some(secret_key), token] => {
            Ok(Some(Source::Fixed(AwsCredential { key_id, secret_key, token }.into())))
        }
        [None, None, _] => Ok(None),
        _ => refuse(format!("only one of {} and {} is set", names[0], names[1])),
    }
}

impl Credentials {
    /// `None` if requests are to go unsigned. `transport` sends the requests for keys.
    pub(super) fn new(
        settings: &Settings<'_>,
        endpoints: &Endpoints,
        transport: &Transport,
    ) -> io::Result<Option<Self>> {
        let finder = Finder(settings, endpoints, transport);
        let source = match settings.variables.identity("MILLRACE_S3_CREDENTIALS")? {
            Some(Identity::Anonymous) => return Ok(None),
            Some(Identity::Instance) => finder.of_instance(),
            None => finder.of_variables()?.map_or_else(|| finder.of_profile(settings.name, &[]), Ok),
        };
        source.map(|source| Some(Self::of(source)))
    }

    fn of(source: Source) -> Self {
        Self { source, last: Mutex::default() }
    }

    pub(super) async fn keys(&self) -> Result<Arc<AwsCredential>, Failure> {
        let last = &mut *self.last.lock().await;
        let lasting = |time| {
            let lasts = |(_, end): &Lease| end.is_none_or(|end| end.duration_since(Timestamp::now()) > time);
            last.clone().filter(lasts).map(|(keys, _)| keys)
        };
        if let Some(keys) = lasting(MARGIN) {
            return Ok(keys);
        }
        let fetched = match &self.source {
            Source::Fixed(keys) => Ok((keys.clone(), None)),
            Source::Process(command, failure) => from_process(command).ok_or_else(|| Failure::permanent(failure)),
            Source::Role(role) => Box::pin(role.assume()).await,
            Source::Provider(provider) => {
                let failure = |error| Failure::within(&error).unwrap_or_else(malformed).of_credentials();
                return provider.get_credential().await.map_err(failure);
            }
        };
        match fetched {
            Ok(lease) => Ok(last.insert(lease).0.clone()),
            Err(failure) => lasting(SignedDuration::ZERO).ok_or(failure),
        }
    }
}

/// The keys in an answer, whose fields `get` finds.
fn lease<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<Lease> {
    let (key_id, secret_key) = (get("AccessKeyId")?.into(), get("SecretAccessKey")?.into());
    let keys = AwsCredential { key_id, secret_key, token: get("SessionToken").map(Into::into) };
    Some((keys.into(), get("Expiration").map(str::parse).transpose().ok()?))
}

fn from_process(command: &[String]) -> Option<Lease> {
    // Standard input may be the job's data.
    let output = Command::new(&command[0]).args(&command[1..]).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let json: serde_json::Value =
        serde_json::from_slice(&output.ok().filter(|own| own.status.success())?.stdout).ok()?;
    lease(|name| json[name].as_str())
}

impl Role {
    async fn assume(&self) -> Result<Lease, Failure> {
        let request =
            http::Request::post(self.endpoints.sts()).header("content-type", "application/x-www-form-urlencoded");
        let mut request = request.body(self.form.clone().into()).map_err(|_| unsendable())?;
        let keys = self.base.keys().await?;
        AwsAuthorizer::new(&keys, "sts", &self.endpoints.region)
            .try_authorize(&mut request, None)
            .map_err(|_| unsendable())?;
        let answer = self.transport.exchange(request).await?.into_body().bytes().await.map_err(|_| malformed())?;
        let answer = String::from_utf8_lossy(&answer);
        lease(|name| element(&answer, name)).ok_or_else(|| malformed().of_credentials())
    }
}
