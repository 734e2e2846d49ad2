//! What the test programs share: seeded awkward inputs, and the ways of running one job.
#![allow(dead_code, reason = "each test program uses some of these")]

use std::path::{Path, PathBuf};

use fastrand::Rng;
use millrace::Config;

/// A temporary folder.
pub struct Dir(tempfile::TempDir);

impl Dir {
    pub fn new() -> Self {
        // In a shell's background job SIGINT is ignored, and children inherit that unless there is a handler.
        #[cfg(feature = "cli")]
        {
            static HANDLER: std::sync::Once = std::sync::Once::new();
            let (signal, always) = (signal_hook::consts::SIGINT, std::sync::Arc::new(true.into()));
            HANDLER.call_once(|| _ = signal_hook::flag::register_conditional_default(signal, always).unwrap());
        }
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8(std::fs::read(self.join(name)).unwrap()).unwrap()
    }

    /// The names in a folder inside this one, hidden ones too.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.join(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// One way to run a job. No result may depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub threads: usize,
    pub split_size: Option<usize>,
    pub spill: bool,
    pub fan_in: Option<usize>,
    pub mapped: bool,
    pub memory_mib: usize,
}

impl Engine {
    pub const PLAIN: Self =
        Self { threads: 1, split_size: None, spill: false, fan_in: None, mapped: false, memory_mib: 32 };

    /// In memory and spilled, on one thread and several.
    pub const EACH: [Self; 4] = [
        Self::PLAIN,
        Self { threads: 3, split_size: Some(1), mapped: true, memory_mib: 256, ..Self::PLAIN },
        Self { split_size: Some(7), spill: true, fan_in: Some(2), ..Self::PLAIN },
        Self { threads: 4, split_size: Some(200), spill: true, mapped: true, memory_mib: 64, ..Self::PLAIN },
    ];

    /// A random one that cuts `len` bytes into no more than a few hundred splits.
    pub fn random(rng: &mut Rng, len: usize) -> Self {
        let smallest = len / 300 + 1;
        Self {
            threads: rng.usize(1..5),
            split_size: (rng.u8(..8) > 0).then(|| smallest << rng.usize(..8)),
            spill: rng.bool(),
            fan_in: rng.bool().then(|| rng.usize(2..5)),
            mapped: rng.bool(),
            memory_mib: 32 << rng.usize(..4),
        }
    }

    pub fn config(self) -> Config {
        let config = Config::new().threads(self.threads).always_spill(self.spill).map_input(self.mapped);
        let config = config.memory(self.memory_mib << 20).max_fan_in(self.fan_in.unwrap_or(usize::MAX));
        self.split_size.into_iter().fold(config, Config::split_size)
    }

    /// As options of the command, which always maps.
    pub fn options(self) -> Vec<String> {
        let mut options = vec![format!("--parallel={}", self.threads), format!("--memory={}M", self.memory_mib)];
        options.extend(self.split_size.map(|size| format!("--split-size={size}")));
        options.extend(self.fan_in.map(|runs| format!("--max-fan-in={runs}")));
        options.extend(self.spill.then(|| "--always-spill".into()));
        options
    }
}

/// The highest peak in bytes that the promise allows the command, under a budget of `mib`.
///
/// Resident code counts. A release build peaks within 16 MiB on a table of one row, and a debug build is allowed its excess.
#[cfg(feature = "cli")]
pub fn allowed_peak(mib: u64) -> u64 {
    static EXCESS: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        // A process inherits the peak of the one that starts it, so a shell stands between.
        let (dir, mut shell) = (Dir::new(), std::process::Command::new("sh"));
        dir.write("in.csv", "a,b\n1,x\n");
        let format = if cfg!(feature = "parquet") { "parquet" } else { "jsonl" };
        let script = format!("\"$0\" select in.csv -o out.{format} --stats stats; exit $?");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_millrace")]);
        assert!(shell.current_dir(dir.path()).status().unwrap().success());
        let stats: serde_json::Value = serde_json::from_str(&dir.read("stats")).unwrap();
        stats["peak_memory_bytes"].as_u64().unwrap().saturating_sub(16 << 20)
    });
    ((mib + 16) << 20) + if cfg!(debug_assertions) { *EXCESS } else { 0 }
}

/// The seeds of a property test: so many, unless `MILLRACE_SEEDS` says another number.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("MILLRACE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Lines without their ends, in one of the shapes that break sorts.
pub fn awkward_lines(rng: &mut Rng) -> Vec<Vec<u8>> {
    let count = pick(rng, &[0, 1, 2, 30, 300, 3000]);
    let alphabet =
        pick(rng, &[&b"a"[..], b"ab", b"\0\x01\xff", b"ab \t\r", b"abcdefghijklmnopqrstuvwxyz0123456789 \xc3\x80\0"]);
    let prefix = vec![pick(rng, alphabet); pick(rng, &[0, 0, 0, 6, 7, 8, 15, 200, 2100])];
    let longest = pick(rng, &[0, 3, 9, 20, 70, 300]);
    let line = |_| {
        let len = if rng.u16(..2000) == 0 { rng.usize(60_000..400_000) } else { rng.usize(..=longest) };
        let shared = if rng.u8(..10) == 0 { rng.usize(..=prefix.len()) } else { prefix.len() };
        prefix[..shared].iter().copied().chain((0..len).map(|_| pick(rng, alphabet))).collect()
    };
    let mut lines: Vec<Vec<u8>> = (0..count).map(line).collect();
    match rng.u8(..6) {
        0 => lines.sort(),
        1 => lines.sort_by(|a, b| b.cmp(a)),
        _ => {}
    }
    lines
}

/// Each line followed by LF.
pub fn joined<T: AsRef<[u8]>>(lines: impl IntoIterator<Item = T>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| [line.as_ref(), b"\n"].concat()).collect()
}

/// Spreads `lines` over a few files in `dir`, some without their last line end.
pub fn as_files(rng: &mut Rng, dir: &Dir, lines: &[Vec<u8>]) -> Vec<PathBuf> {
    let mut cuts: Vec<_> = (0..rng.usize(..3)).map(|_| rng.usize(..=lines.len())).chain([0, lines.len()]).collect();
    cuts.sort_unstable();
    let file = |(number, cut): (usize, &[usize])| {
        let lines = &lines[cut[0]..cut[1]];
        let mut bytes = joined(lines);
        if lines.last().is_some_and(|line| !line.is_empty()) && rng.bool() {
            bytes.pop();
        }
        dir.write(&format!("in{number}"), bytes)
    };
    cuts.windows(2).enumerate().map(file).collect()
}
