//! Hadoop's URIs as paths.

use std::path::{Path, PathBuf};

use crate::io::store;
use crate::{Error, Result};

/// Where URIs lead. `file:` is local, and so is a plain path unless the job names a default file system.
#[derive(Clone, Debug, Default)]
pub struct FileSystem {
    /// The folder that stands for the root of `hdfs:`.
    hdfs: Option<PathBuf>,
    /// The scheme and host of a plain path, if that is not local.
    default: Option<String>,
}

impl FileSystem {
    /// One in which the folder `root` stands for `hdfs://`, whichever host is named.
    pub fn with_hdfs_in(root: impl Into<PathBuf>) -> Self {
        Self { hdfs: Some(root.into()), default: None }
    }

    /// Puts plain paths on the file system that `-fs` names: `local`, `HOST:PORT`, or a URI.
    pub(super) fn with_default(&self, name: Option<&str>) -> Result<Self> {
        let default = match name.map(|name| name.trim().trim_end_matches('/')) {
            None | Some("" | "local" | "file:") => None,
            Some(name) => match name.strip_prefix("hdfs:").map_or(name, |rest| rest.trim_start_matches('/')) {
                host if !host.contains(['/', '@']) => Some(format!("hdfs://{host}")),
                _ => {
                    return Err(Error::usage("that fs.defaultFS is not supported; expected local or hdfs://HOST:PORT"));
                }
            },
        };
        Ok(Self { default, ..self.clone() })
    }

    /// The path of a URI that is on the default file system unless it says otherwise. As in Hadoop, a relative
    /// one starts at `/user/NAME` there.
    pub(super) fn default_path(&self, uri: &str) -> Result<PathBuf> {
        let Some(default) = self.default.as_ref().filter(|_| !uri.is_empty()) else { return self.path(uri) };
        let path = match split(uri) {
            Some(("hdfs", "", path)) => path.into(),
            Some(_) => return self.path(uri),
            None if uri.starts_with('/') => uri.into(),
            None => {
                let user = ["HADOOP_USER_NAME", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
                let unknown = || Error::usage(format!("{uri} is relative; set HADOOP_USER_NAME to say whose it is"));
                format!("/user/{}/{uri}", user.ok_or_else(unknown)?)
            }
        };
        self.path(&format!("{default}{path}"))
    }

    /// The path of a URI.
    pub fn path(&self, uri: &str) -> Result<PathBuf> {
        let Some((scheme, host, path)) = split(uri) else {
            return if uri.is_empty() { Err(Error::usage("a path is empty")) } else { Ok(uri.into()) };
        };
        match (scheme, &self.hdfs) {
            ("file", _) if matches!(host, "" | "localhost") && !path.is_empty() => Ok(path.into()),
            ("hdfs", Some(root)) => {
                let mut inside = PathBuf::new();
                for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
                    if part == ".." {
                        inside.pop();
                    } else {
                        inside.push(part);
                    }
                }
                Ok(root.join(inside))
            }
            ("hdfs" | "hbase" | "s3" | "gs" | "az" | "http" | "https", _) => store::url(uri.as_ref()).map(Into::into),
            _ => Err(Error::usage(format!(
                "{uri} is not on the local file system, on HDFS, in an object store or on the web"
            ))),
        }
    }

    /// The URI of a path.
    pub fn uri(&self, path: &Path) -> String {
        match self.hdfs.as_ref().and_then(|root| path.strip_prefix(root).ok()) {
            Some(inside) => format!("hdfs:///{}", inside.display()),
            None if store::is_remote(path) => crate::base::web::without_query(path).display().to_string(),
            None => format!("file:{}", std::path::absolute(path).as_deref().unwrap_or(path).display()),
        }
    }
}

/// The scheme, the host and the path of `uri`, unless it is a plain path.
fn split(uri: &str) -> Option<(&str, &str, &str)> {
    let is_scheme = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-'));
    let (scheme, rest) = uri.split_once(':').filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))?;
    let (host, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    Some((scheme, host, path))
}
