//! A streaming job's options as Hadoop itself takes them, for a job that runs on a cluster.

use super::arguments::Arguments;
#[cfg(feature = "yarn")]
use crate::{Error, Result};

impl Arguments {
    /// The `HOST:PORT` of `-jt`, unless that is `local`.
    pub fn resource_manager(&self) -> Option<&str> {
        self.one("jt").filter(|address| *address != "local")
    }

    /// Hadoop's generic options, which have to come first, and the others. It is an error if Hadoop would take them
    /// and do something else than a job on this machine does.
    #[cfg(feature = "yarn")]
    pub(crate) fn for_hadoop(&self) -> Result<(Vec<String>, Vec<String>)> {
        let refuse = |what: &str, why: &str| Err(Error::usage(format!("{what} cannot run on a cluster: {why}")));
        if self.one("jt") == Some("local") {
            return refuse("a job with -jt local", "that option asks for this machine");
        }
        if let Some(missing) = ["input", "output"].iter().find(|name| !self.has(name)) {
            return Err(Error::usage(format!("-{missing} is missing; see -help")));
        }
        if self.has("input-command") {
            return refuse("--input-command", "Hadoop reads only files");
        }
        if self.all("input").chain(self.all("output")).any(|path| path.contains("hbase://")) {
            return refuse("a job with an hbase:// table", "Hadoop reads and writes only files");
        }
        let mut own = crate::streaming::Properties::default();
        self.all("conf").chain(self.all("additionalconfspec")).try_for_each(|file| own.load(file.as_ref()))?;
        self.all("D").chain(self.all("jobconf")).try_for_each(|pair| own.define(pair))?;
        if let Some(name) = own.expanded()?.keys().find(|name| name.starts_with("millrace.")) {
            return refuse(name, "Hadoop does not know it");
        }
        if let Some(pair) = self.all("cmdenv").find(|pair| pair.contains(' ')) {
            return refuse(&format!("-cmdenv '{pair}'"), "Hadoop cuts a value at a space");
        }

        let each = |given: &'static str, name: &'static str| {
            self.all(given).flat_map(move |value| [format!("-{name}"), value.to_owned()])
        };
        // Hadoop reads only the first of these.
        let joined = |name: &'static str| {
            let list = self.all(name).collect::<Vec<_>>().join(",");
            self.has(name).then(|| [format!("-{name}"), list]).into_iter().flatten()
        };
        let generic = [("conf", "conf"), ("additionalconfspec", "conf"), ("D", "D"), ("jobconf", "D")]
            .into_iter()
            .chain([("fs", "fs"), ("dfs", "fs"), ("jt", "jt")])
            .flat_map(|(given, name)| each(given, name))
            .chain(["files", "archives", "libjars"].into_iter().flat_map(joined));
        let options = "input output mapper combiner reducer file cacheFile cacheArchive numReduceTasks partitioner \
                       inputformat outputformat inputreader io cmdenv";
        let flags = ["lazyOutput", "verbose"].into_iter().filter(|flag| self.has(flag)).map(|flag| format!("-{flag}"));
        Ok((generic.collect(), options.split(' ').flat_map(|name| each(name, name)).chain(flags).collect()))
    }
}
