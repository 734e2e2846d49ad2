//! The commands that start a round, and a task.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::container;
use super::manifest::{Manifest, PROGRAM, SCRIPT, TASK_VARIABLE};
use super::wire::TAG_LEN;

pub(super) const REDUCERS: &str = "mapreduce.job.reduces";

/// Hadoop's generic options, and those of Streaming.
pub(super) fn arguments(
    manifest: &Manifest,
    settings: &BTreeMap<String, String>,
    shipped: &[PathBuf],
    maps: &Path,
    out: &Path,
) -> (Vec<String>, Vec<String>) {
    let sizes = container::properties(manifest.memory, settings);
    let defaults = ["mapreduce.job.name=millrace".into()].into_iter().chain(sizes);
    let needed = [
        format!("{REDUCERS}={}", manifest.reducers),
        "mapreduce.input.lineinputformat.linespermap=1".into(),
        "mapreduce.partition.binarypartitioner.left.offset=0".into(),
        format!("mapreduce.partition.binarypartitioner.right.offset={}", TAG_LEN - 1),
        "stream.map.output=rawbytes".into(),
        "stream.reduce.input=rawbytes".into(),
    ];
    let users = settings.iter().map(|(name, value)| format!("{name}={value}"));
    let properties = defaults.chain(users).chain(needed).flat_map(|pair| ["-D".into(), pair]);
    let shipped: Vec<_> = shipped.iter().map(|path| path.to_string_lossy()).collect();
    let command = format!("/bin/sh {SCRIPT}");
    let options = [
        ["-input", &maps.to_string_lossy()],
        ["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"],
        ["-mapper", &command],
        ["-partitioner", "org.apache.hadoop.mapred.lib.BinaryPartitioner"],
        ["-reducer", if manifest.reducers == 0 { "NONE" } else { &command }],
        ["-output", &out.to_string_lossy()],
    ]
    .map(|option| option.map(String::from));
    let options = options.into_iter().flatten().chain(["-lazyOutput".into()]);
    (properties.chain(["-files".into(), shipped.join(",")]).collect(), options.collect())
}

/// Starts the program with `args`, which could not all pass through Hadoop's command line. The job's own
/// configuration tells the task where HDFS is, and whose job it is. Without Kerberos, a container has the node manager's account.
pub(super) fn script(args: impl Iterator<Item = impl AsRef<std::ffi::OsStr>>) -> Vec<u8> {
    let mut script = format!(
        "mkdir -p millrace-conf && cp job.xml millrace-conf/core-site.xml || exit\n\
         export HADOOP_CONF_DIR=\"$PWD/millrace-conf\" HADOOP_USER_NAME=\"$mapreduce_job_user_name\" {TASK_VARIABLE}=1\n\
         exec ./{PROGRAM}"
    )
    .into_bytes();
    for arg in args {
        let pieces: Vec<_> = arg.as_ref().as_bytes().split(|&byte| byte == b'\'').collect();
        script.extend([b" '", &pieces.join(&br"'\''"[..])[..], b"'"].concat());
    }
    script
}
