//! The environment variables that bear on object stores.

use std::collections::BTreeMap;
use std::io;

/// They are read anew for each call, and an empty one counts as unset.
#[derive(Clone, PartialEq)]
pub(super) struct Variables(BTreeMap<String, String>);

/// Where the user says that credentials come from, if not from a provider's own variables and files.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identity {
    Anonymous,
    /// A metadata service, which is never asked otherwise.
    Instance,
}

impl Variables {
    pub(super) fn read() -> Self {
        const PREFIXES: [&str; 6] = ["AWS_", "AZURE_", "GOOGLE_", "MILLRACE_", "STORAGE_EMULATOR_HOST", "HOME"];
        let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_ours = |name: &str| {
            PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || name.to_lowercase().ends_with("_proxy")
        };
        Self(all.filter(|(name, value)| is_ours(name) && !value.is_empty()).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of the first of `names` that is set.
    pub(super) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// Those that start with `prefix` and are settings of the `object_store` crate.
    pub(super) fn settings<K: std::str::FromStr>(&self, prefix: &str) -> impl Iterator<Item = (K, &str)> {
        let own = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        own.filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value.as_str())))
    }

    /// What the variable `name` says.
    pub(super) fn identity(&self, name: &str) -> io::Result<Option<Identity>> {
        match self.get(name) {
            None => Ok(None),
            Some("anonymous") => Ok(Some(Identity::Anonymous)),
            Some("instance") => Ok(Some(Identity::Instance)),
            Some(_) => Err(io::Error::other(format!("{name} has to be anonymous or instance"))),
        }
    }
}
