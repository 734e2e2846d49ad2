//! Amazon S3, and servers that speak its protocol.
//!
//! Requests are signed as they are sent, and not by the store that makes them. So each attempt has fresh keys, a part is signed
//! with the checksum of its file, and a request can go on to the region that the server names.

mod credentials;
mod endpoint;
mod profile;

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use object_store::aws::{AmazonS3Builder, AwsAuthorizer};
use object_store::client::{HttpRequest, HttpRequestBody};
use ureq::http::{self, HeaderValue, Method, header};

use self::credentials::Credentials;
use self::endpoint::{Endpoints, is_region};
use self::profile::Settings;
use super::bucket::Store;
use super::failure::{Failure, unsendable};
use super::transport::{ATTEMPTS, Body, Rules, Transport};
use super::variables::Variables;
use crate::base::sync::Locked;

tokio::task_local! {
    /// Whether an upload that is being completed must not replace an object.
    pub(super) static IS_EXCLUSIVE: bool;
}

type Response = http::Response<ureq::Body>;

pub(super) struct Signer {
    endpoints: Endpoints,
    bucket: String,
    /// What the store starts its URLs with.
    root: String,
    /// That of the settings, until the server names another.
    region: Mutex<String>,
    /// `None` if requests go unsigned.
    credentials: Option<Credentials>,
}

pub(super) fn open(bucket: &str, variables: &Variables) -> io::Result<(Arc<dyn Store>, Transport)> {
    let settings = Settings::read(variables)?;
    let endpoints = Endpoints::new(&settings)?;
    let attempts =
        settings.get(&["AWS_MAX_ATTEMPTS"], &["max_attempts"]).map_or(Some(ATTEMPTS), |own| own.parse().ok());
    let attempts = attempts.filter(|&count| count > 0);
    let attempts = Some(attempts.ok_or_else(|| io::Error::other("AWS_MAX_ATTEMPTS has to be a number from 1 up"))?);
    let ca_bundle = settings.get(&["AWS_CA_BUNDLE"], &["ca_bundle"]).map(std::path::PathBuf::from);

    let plain =
        Transport::new(Rules { ca_bundle: ca_bundle.clone(), attempts: Some(1), ..Rules::default() }, variables)?;
    let (credentials, root) =
        (Credentials::new(&settings, &endpoints, &plain)?, endpoints.s3(bucket, &endpoints.region));
    let (region, is_https_only) = (endpoints.region.clone().into(), root.starts_with("https:"));
    let signer = Some(Signer { endpoints, bucket: bucket.into(), root: root.clone(), region, credentials });
    let transport =
        Transport::new(Rules { ca_bundle, attempts, signer, is_https_only, ..Rules::default() }, variables)?;

    let builder = AmazonS3Builder::new().with_bucket_name(bucket).with_endpoint(root);
    let builder = builder.with_virtual_hosted_style_request(true).with_skip_signature(true);
    let builder = builder.with_disable_bulk_delete(true).with_retry(transport.retries());
    let store = builder.with_http_connector(transport.clone()).build().map_err(|_| unsendable())?;
    Ok((Arc::new(store), transport))
}

impl Signer {
    pub(super) fn needs_equal_parts(&self) -> bool {
        self.root.contains(".r2.cloudflarestorage.com")
    }

    /// Signs a request and has `send` send it; and again, if the answer shows how it has to be changed.
    pub(super) async fn send(
        &self,
        head: &http::request::Parts,
        body: &Body,
        send: impl Fn(http::request::Parts) -> Result<Response, Failure>,
    ) -> Result<Response, Failure> {
        let mut head = head.clone();
        if head.method == Method::PUT {
            // A bucket with Object Lock takes no part without a checksum, and this is the one that every server knows.
            head.headers.insert("content-md5", checksum(body)?);
        } else if head.method == Method::POST && IS_EXCLUSIVE.try_get().unwrap_or(false) {
            head.headers.insert(header::IF_NONE_MATCH, HeaderValue::from_static("*"));
        }
        let region = self.region.locked().clone();
        let mut response = send(self.signed(&head, body, &region).await?)?;
        let own = response.headers().get("x-amz-bucket-region").and_then(|own| own.to_str().ok());
        let own = own.filter(|&own| own != region && is_region(own)).map(String::from);
        if let (Some(own), 301 | 307 | 400) = (own, response.status().as_u16()) {
            response = send(self.signed(&head, body, &own).await?)?;
            *self.region.locked() = own;
        } else if matches!(response.status().as_u16(), 400 | 501)
            && head.headers.remove(header::IF_NONE_MATCH).is_some()
        {
            // Google, among others, has no conditions on a multipart upload.
            response = send(self.signed(&head, body, &region).await?)?;
        }
        Ok(response)
    }

    async fn signed(
        &self,
        head: &http::request::Parts,
        body: &Body,
        region: &str,
    ) -> Result<http::request::Parts, Failure> {
        let bytes = if let Body::Bytes(bytes) = body { Some(bytes.clone()) } else { None };
        let is_body_signed = bytes.is_some();
        let mut request = HttpRequest::from_parts(head.clone(), bytes.map_or_else(HttpRequestBody::empty, Into::into));
        let url = head.uri.to_string().replacen(&self.root, &self.endpoints.s3(&self.bucket, region), 1);
        *request.uri_mut() = url.parse().map_err(|_| unsendable())?;
        if let Some(credentials) = &self.credentials {
            let keys = credentials.keys().await?;
            let authorizer = AwsAuthorizer::new(&keys, "s3", region).with_sign_payload(is_body_signed);
            authorizer.try_authorize(&mut request, None).map_err(|_| unsendable())?;
        }
        Ok(request.into_parts().0)
    }
}

fn checksum(body: &Body) -> Result<HeaderValue, Failure> {
    let mut hash = Md5::new();
    match body {
        Body::Bytes(bytes) => hash.update(bytes),
        Body::Part(part) => {
            let (mut part, mut buffer) = (part.reader()?, vec![0; 64 << 10]);
            while let len @ 1.. = part.read(&mut buffer).map_err(Failure::permanent)? {
                hash.update(&buffer[..len]);
            }
        }
    }
    BASE64_STANDARD.encode(hash.finalize()).parse().map_err(|_| unsendable())
}
