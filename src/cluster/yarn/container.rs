//! The size of a task's container, which holds Hadoop's JVM as well as the budget.

use std::collections::BTreeMap;

use super::client::site_properties;
use crate::base::memory::MIB;

/// The JVM's heap, unless its options set one.
const HEAP_MIB: usize = 768;
/// What a JVM takes beside its heap: a quarter as much again, and this at least.
const OVERHEAD_MIB: usize = 256;

/// The properties that size the containers of tasks that have `budget` bytes. The user's `settings` come before those
/// in the site's files.
pub(super) fn properties(budget: usize, settings: &BTreeMap<String, String>) -> Vec<String> {
    let mut all = site_properties("mapred-site.xml");
    all.extend(settings.clone());
    let container = |heap: usize| budget.div_ceil(MIB) + heap + (heap / 4).max(OVERHEAD_MIB);
    let size = |phase: &str| {
        let options = all.get(&format!("mapreduce.{phase}.java.opts")).or(all.get("mapred.child.java.opts"));
        let heap = options.and_then(|options| max_heap_mib(options)).unwrap_or(HEAP_MIB);
        format!("mapreduce.{phase}.memory.mb={}", container(heap))
    };
    // Hadoop uses the ratio only for a JVM whose options set no heap.
    let ratio = HEAP_MIB as f64 / container(HEAP_MIB) as f64;
    vec![size("map"), size("reduce"), format!("mapreduce.job.heap.memory-mb.ratio={ratio:.4}")]
}

/// The last `-Xmx` among a JVM's `options`, which is the one that it obeys.
fn max_heap_mib(options: &str) -> Option<usize> {
    let size = options.split_whitespace().filter_map(|option| option.strip_prefix("-Xmx")).next_back()?;
    let bytes = parse_size::Config::new().with_binary().parse_size(size).ok()?;
    Some(usize::try_from(bytes).ok()?.div_ceil(MIB))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_heap_size_holds_in_any_unit() {
        let sizes = ["-Xmx1g -server -Xmx4G", "-Xmx300m", "-Xmx2048k", "-Xmx1048577", "-Xms1g", "-Xmxlots"];
        assert_eq!(sizes.map(super::max_heap_mib), [Some(4096), Some(300), Some(2), Some(2), None, None]);
    }
}
