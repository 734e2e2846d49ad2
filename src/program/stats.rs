//! The file that `--stats` names.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Map, Value, json};

use crate::{Error, Report, Result};

/// Stats with more counters than this holds are not known again.
const MOST_READ: u64 = 1 << 20;

pub(super) struct StatsFile<'a>(&'a Path);

impl<'a> StatsFile<'a> {
    /// Finds a mistyped path before the job, without touching what is there.
    pub(super) fn check(path: &'a Path) -> Result<Self> {
        if path.is_dir() || path == Path::new("-") {
            return Err(Error::usage(format!("--stats takes a file to write, which {} is not", path.display())));
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let written = if path.exists() { path } else { folder };
        access(written, Access::WRITE_OK).map_err(|cause| Error::io("create", path, cause.into()))?;
        Self(path).check_replaceable()
    }

    /// Such a name may have a log behind it, which is added to.
    fn is_descriptor(&self) -> bool {
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| self.0.starts_with(name))
    }

    /// `--stats` is easily taken for a switch, and the file after it is then an input. Or it is the output.
    fn check_replaceable(self) -> Result<Self> {
        if self.is_descriptor() || !self.0.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
            return Ok(self);
        }
        let old = File::open(self.0).map_err(|cause| Error::io("read", self.0, cause))?;
        match serde_json::from_reader::<_, Value>(BufReader::new(old.take(MOST_READ))) {
            Ok(old) if old["peak_memory_bytes"].is_u64() => Ok(self),
            _ => Err(Error::usage(format!(
                "--stats would overwrite {}, which holds something else; name a new file",
                self.0.display()
            ))),
        }
    }

    pub(super) fn write(self, report: &Report, budget: usize, elapsed: Duration) -> Result<()> {
        let mut seconds: Map<_, _> =
            report.phases.iter().map(|(phase, spent)| (phase.name().into(), spent.as_secs_f64().into())).collect();
        seconds.insert("total".into(), elapsed.as_secs_f64().into());
        let cpu = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let mut serial: Map<_, _> =
            report.serial.iter().map(|(section, spent)| ((*section).into(), spent.as_secs_f64().into())).collect();
        serial.insert("setup".into(), crate::shuffle::serial::time_alone().as_secs_f64().into());
        let mut counters = Value::Object(Map::new());
        report.counters.iter().for_each(|(group, name, value)| counters[group][name] = value.into());
        let stats = json!({
            "splits": report.splits,
            "input_bytes": report.input_bytes,
            "resumed_bytes": report.resumed_bytes,
            "input_records": report.input_records,
            "pairs_shuffled": report.pairs_shuffled,
            "groups": report.groups,
            "output_records": report.output_records,
            "output_bytes": report.output_bytes,
            "runs": report.runs,
            "spilled_runs": report.spilled_runs,
            "spilled_bytes": report.spilled_bytes,
            "merges": report.merges,
            "counters": counters,
            "seconds": seconds,
            "cpu_seconds": cpu.as_secs_f64(),
            "serial_seconds": serial,
            "budget_bytes": budget,
            "peak_memory_bytes": crate::base::memory::peak_memory(),
        });
        let (adding, path) = (self.is_descriptor(), self.check_replaceable()?.0);
        let file = File::options().write(true).create(true).append(adding).truncate(!adding).open(path);
        file.and_then(|mut file| file.write_all(format!("{stats:#}\n").as_bytes()))
            .map_err(|cause| Error::io("write", path, cause))
    }
}
