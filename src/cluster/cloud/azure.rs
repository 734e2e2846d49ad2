//! Azure Blob Storage. A URL names a container, and the variables name its account.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use object_store::azure::AzureConfigKey::{AccessKey, AccountName, Endpoint, SasKey, SkipSignature, UseEmulator};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::bucket::Store;
use super::transport::{Rules, Transport};
use super::variables::{Identity, Variables};

const NO_CREDENTIALS: &str = "there are no Azure credentials; set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY, \
    AZURE_STORAGE_SAS_TOKEN or AZURE_USE_AZURE_CLI=true, or MILLRACE_AZ_CREDENTIALS to anonymous or instance";

pub(super) fn open(container: &str, variables: &Variables) -> io::Result<(Arc<dyn Store>, Transport)> {
    let identity = variables.identity("MILLRACE_AZ_CREDENTIALS")?;
    let metadata_refusal = (identity != Some(Identity::Instance)).then_some(NO_CREDENTIALS);
    let transport = Transport::new(Rules { metadata_refusal, ..Rules::default() }, variables)?;

    // The `az` command has its own names for two of the crate's settings.
    let of_command = [(AccountName, "AZURE_STORAGE_ACCOUNT"), (AccessKey, "AZURE_STORAGE_KEY")];
    let of_command = of_command.into_iter().filter_map(|(key, name)| Some((key, variables.get(name)?)));
    let settings = variables.settings("AZURE_").chain(of_command).map(|(key, value)| (key, value.to_owned()));
    let settings = settings
        .chain(variables.get("AZURE_STORAGE_CONNECTION_STRING").into_iter().flat_map(connection_settings))
        .chain(std::env::var("IDENTITY_ENDPOINT").map(|url| (AzureConfigKey::MsiEndpoint, url)))
        .chain((identity == Some(Identity::Anonymous)).then(|| (SkipSignature, "true".into())));
    let builder = settings.fold(MicrosoftAzureBuilder::new(), |all, (key, value)| all.with_config(key, value));
    let unfit = match builder.get_config_value(&AccountName) {
        Some(_) => "the Azure key, token or endpoint is not valid",
        None => "no Azure account is named; set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING",
    };
    let builder = builder.with_container_name(container).with_retry(transport.retries());
    let store = builder.with_http_connector(transport.clone()).build().map_err(|_| io::Error::other(unfit))?;
    Ok((Arc::new(store), transport))
}

/// What a connection string says.
fn connection_settings(text: &str) -> Vec<(AzureConfigKey, String)> {
    let pairs = text.split(';').filter_map(|pair| pair.trim().split_once('='));
    let pairs: HashMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let get = |name: &str| pairs.get(name).cloned();
    let scheme = get("defaultendpointsprotocol").unwrap_or("https".into());
    let in_cloud = || Some(format!("{scheme}://{}.blob.{}", get("accountname")?, get("endpointsuffix")?));
    let endpoint = get("blobendpoint").map(|url| url.trim_end_matches('/').into()).or_else(in_cloud);
    // Only a key needs the name of its account, and a string with a token has none.
    let account = get("accountname").or(endpoint.as_ref().map(|_| String::new()));
    [
        (AccountName, account),
        (AccessKey, get("accountkey")),
        (SasKey, get("sharedaccesssignature")),
        (Endpoint, endpoint),
        (UseEmulator, get("usedevelopmentstorage")),
    ]
    .into_iter()
    .filter_map(|(key, value)| Some((key, value?)))
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_of_another_cloud_gives_its_endpoint() {
        let settings = connection_settings("AccountName=a;AccountKey=k==;EndpointSuffix=core.chinacloudapi.cn;");
        let expected = [(AccountName, "a"), (AccessKey, "k=="), (Endpoint, "https://a.blob.core.chinacloudapi.cn")];
        assert_eq!(settings, expected.map(|(key, value)| (key, value.to_owned())));
    }
}
