//! What the AWS variables and profile files say. Reading them makes no request.

use std::collections::HashMap;
use std::io;

use crate::cluster::cloud::variables::Variables;

/// The settings of a section. One that is indented below `s3 =` is named `s3.NAME`.
pub(super) type Section = HashMap<String, String>;

pub(super) struct Settings<'v> {
    pub(super) variables: &'v Variables,
    /// The name of the chosen profile, and its settings.
    pub(super) name: &'v str,
    profile: Section,
    /// The texts of the two files.
    config: String,
    secrets: String,
}

impl<'v> Settings<'v> {
    pub(super) fn read(variables: &'v Variables) -> io::Result<Self> {
        let read = |variable: &str, name: &str| {
            let usual = || variables.get("HOME").map(|home| format!("{home}/.aws/{name}"));
            let Some(path) = variables.get(variable).map(String::from).or_else(usual) else { return Ok(String::new()) };
            std::fs::read_to_string(&path).or_else(|cause| match cause.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(String::new()),
                kind => Err(io::Error::other(format!("{path} cannot be read: {kind}"))),
            })
        };
        let (config, secrets) =
            (read("AWS_CONFIG_FILE", "config")?, read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?);
        let name = variables.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).unwrap_or("default");
        let settings = Self { variables, name, profile: Section::new(), config, secrets };
        Ok(Self { profile: settings.profile(name)?, ..settings })
    }

    /// The first of the variables `names` that is set, or else of the `keys` of the chosen profile.
    pub(super) fn get(&self, names: &[&str], keys: &[&str]) -> Option<&str> {
        self.variables.first(names).or_else(|| keys.iter().find_map(|key| self.profile.get(*key)).map(String::as_str))
    }

    /// A profile of both files, in which that of the credentials has the last word.
    pub(super) fn profile(&self, name: &str) -> io::Result<Section> {
        let found = [
            section(&self.config, "default").filter(|_| name == "default"),
            section(&self.config, &format!("profile {name}")),
            section(&self.secrets, name),
        ];
        if name != "default" && found.iter().all(Option::is_none) {
            return Err(io::Error::other(format!("there is no AWS profile named {name}")));
        }
        let mut profile: Section = found.into_iter().flatten().flatten().collect();
        let services = profile.get("services").and_then(|name| section(&self.config, &format!("services {name}")));
        profile.extend(services.unwrap_or_default());
        Ok(profile)
    }
}

/// The section of a profile file that has that `title`.
fn section(text: &str, title: &str) -> Option<Section> {
    let (mut found, mut is_inside, mut parent) = (None, false, None);
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if let Some((name, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, parent) = (name.split_whitespace().eq(title.split_whitespace()), None);
            if is_inside {
                found.get_or_insert_with(Section::new);
            }
        } else if let (true, Some(found), Some((key, value))) = (is_inside, &mut found, line.split_once('=')) {
            let (indent, key, value) = (key.len() - key.trim_start().len(), key.trim().to_lowercase(), value.trim());
            match &parent {
                Some((outer, name)) if indent > *outer => drop(found.insert(format!("{name}.{key}"), value.into())),
                _ if value.is_empty() => parent = Some((indent, key)),
                _ => {
                    found.insert(key, value.into());
                    parent = None;
                }
            }
        }
    }
    found
}
