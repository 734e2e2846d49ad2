//! What the machine and the container allow.
#![expect(unsafe_code, reason = "a few libc calls have no safe wrapper among the dependencies")]

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

/// The memory of the machine in bytes, or the limit of the process's cgroup if that is lower.
pub(crate) fn total_memory() -> usize {
    // SAFETY: sysconf takes no pointers.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let physical = usize::try_from(pages).map_or(usize::MAX, |pages| pages * rustix::param::page_size());
    let groups = read_small("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(physical, |limit| limit.min(physical))
}

/// The most memory that this process has had resident, in bytes.
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) fn peak_memory() -> u64 {
    // getrusage would also count what the parent had resident when it started this process.
    proc_size("/proc/self/status", "VmHWM:").unwrap_or(0) as u64
}

/// The most memory that this process has had resident, in bytes.
#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) fn peak_memory() -> u64 {
    // SAFETY: all zeros is a valid `rusage`, and getrusage writes only to the one that it is given.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// Makes the allocator return each large block when it is freed. By itself, glibc's learns to keep them. Each thread may keep a
/// sixteenth of its `share` of the budget, so that the buffers of one batch after another cost no page faults.
#[cfg(feature = "cli")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
pub(crate) fn return_large_blocks(share: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes no pointers.
    unsafe {
        let kept = (share / 16).clamp(1 << 20, 8 << 20) as libc::c_int;
        libc::mallopt(libc::M_MMAP_THRESHOLD, (kept / 4).max(1 << 20));
        libc::mallopt(libc::M_TRIM_THRESHOLD, kept);
        // Each thread's own arena would take 64 MiB of address space.
        if getrlimit(Resource::As).current.is_some() {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// Reads a file of the kernel's in one call. It has no length, so `fs::read_to_string` would start with 32 bytes.
fn read_small(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = [0; 4096];
    let len = fs::File::open(path).and_then(|mut file| file.read(&mut bytes)).ok()?;
    Some(String::from_utf8_lossy(&bytes[..len]).into_owned())
}

/// The size, in bytes, on the line of `file` that starts with `label`.
fn proc_size(file: &str, label: &str) -> Option<usize> {
    let text = read_small(file)?;
    let kib = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next())?;
    kib.parse::<usize>().ok().map(|kib| kib * 1024)
}

/// Half of what there is leaves the rest to the page cache, through which input and spills pass.
pub(crate) fn default_budget() -> usize {
    let available = proc_size("/proc/meminfo", "MemAvailable:").map(|bytes| bytes / 4 * 3);
    // Stacks and the allocator's arenas take much address space that is never resident.
    let address_space = getrlimit(Resource::As).current.map(|bytes| bytes as usize / 4);
    [available, address_space].into_iter().flatten().fold(total_memory() / 2, usize::min)
}

/// The lowest memory limit of the cgroups listed in `groups` and their ancestors, v1 or v2.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<usize> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, files): (_, &[_]) = match controllers {
            // Past `memory.high` a process is not killed, but it is throttled until it is under it again.
            "" => (mount.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let read = |file: PathBuf| read_small(root.join(file))?.trim().parse::<usize>().ok();
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.flat_map(|group| files.iter().map(|file| group.join(file))).filter_map(read).min()
    });
    limits.min()
}

/// `TMPDIR`, else `/tmp` unless that lives in RAM, where a spill would free nothing.
pub(crate) fn default_temp_dir() -> PathBuf {
    let given = std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty());
    given.unwrap_or_else(|| if is_in_ram("/tmp") { "/var/tmp".into() } else { "/tmp".into() }).into()
}

fn is_in_ram(dir: &str) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    #[allow(clippy::unnecessary_cast, reason = "the type of the field differs among systems")]
    rustix::fs::statfs(dir).is_ok_and(|stat| matches!(stat.f_type as u32, TMPFS | RAMFS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_any_ancestor_holds() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("memory/a/b/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/a/memory.limit_in_bytes", "1000\n"),
            ("x/y/memory.max", "max\n"),
            ("x/memory.max", "2000\n"),
            ("x/memory.high", "max\n"),
            ("x/throttled/memory.high", "1500\n"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(cgroup_limit("5:cpu:/\n4:memory:/a/b\n0::/\n", mount.path()), Some(1000));
        assert_eq!(cgroup_limit("0::/x/y\n", mount.path()), Some(2000));
        assert_eq!(cgroup_limit("0::/x/throttled/job\n", mount.path()), Some(1500));
        assert_eq!(cgroup_limit("0::/z\n", mount.path()), None);
    }
}
