//! Google Cloud Storage.

use std::io;
use std::sync::Arc;

use object_store::gcp::GoogleCloudStorageBuilder;

use super::bucket::Store;
use super::transport::{Rules, Transport};
use super::variables::{Identity, Variables};

const NO_CREDENTIALS: &str = "there are no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS, run `gcloud auth \
    application-default login`, or set MILLRACE_GS_CREDENTIALS to anonymous or instance";

pub(super) fn open(bucket: &str, variables: &Variables) -> io::Result<(Arc<dyn Store>, Transport)> {
    let identity = variables.identity("MILLRACE_GS_CREDENTIALS")?;
    let metadata_refusal = (identity != Some(Identity::Instance)).then_some(NO_CREDENTIALS);
    let transport = Transport::new(Rules { metadata_refusal, ..Rules::default() }, variables)?;

    let settings = variables.settings("GOOGLE_");
    let mut builder = settings.fold(GoogleCloudStorageBuilder::new(), |all, (key, value)| all.with_config(key, value));
    let emulator = variables.get("STORAGE_EMULATOR_HOST").map(|host| host.trim_end_matches('/'));
    if let Some(host) = emulator {
        builder = builder.with_base_url(&format!("{}{host}", if host.contains("://") { "" } else { "http://" }));
    }
    if emulator.is_some() || identity == Some(Identity::Anonymous) {
        // A token keeps the crate from reading the user's credentials.
        builder = builder.with_bearer_token("").with_skip_signature(true);
    }
    let builder = builder.with_bucket_name(bucket).with_disable_bulk_delete(true).with_retry(transport.retries());
    let unfit = "the Google credentials cannot be read; expected the key of a service account, or the file that \
        `gcloud auth application-default login` writes";
    let store = builder.with_http_connector(transport.clone()).build().map_err(|_| io::Error::other(unfit))?;
    Ok((Arc::new(store), transport))
}
