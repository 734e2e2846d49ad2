//! Input that is sorted already, wholly or in a few long runs, is checked and then merged in place of being sorted.
//!
//! That reads it twice, so it is only for files that are mapped, or that could be.

use std::os::unix::fs::MetadataExt;

use super::LineSort;
use super::key::LineKey;
use super::merge::{self, Merge, Order};
use super::runs::{Blocks, survey};
use crate::base::memory::MIB;
use crate::io::store;
use crate::plan::Destination;
use crate::{Compression, Config, Files, Identity, Job, Report, Result};

/// Unless `-m` says that the files are sorted, merging is tried only where it is likely to be faster: for an input of
/// this size, and up to so many runs.
const WORTHWHILE_BYTES: u64 = 8 * MIB as u64;
const WORTHWHILE_RUNS: usize = 32;

impl LineSort {
    /// Merges the input's runs, or gives `None`, with nothing written, if it has to be sorted.
    pub(super) fn merge_runs(&self, key: &LineKey, to: &Destination, config: &Config) -> Result<Option<Report>> {
        let most = merge::most_runs(config).min(if self.merge { usize::MAX } else { WORTHWHILE_RUNS });
        if !self.can_merge(to, most, config) {
            return Ok(None);
        }
        if let Some(path) = to.path.as_deref().filter(|path| path.as_os_str() != "-") {
            crate::io::input::check_text_output(path)?;
            crate::io::output::check_file(path)?;
        }
        let format = self.format();
        let (end, top) = (format.end, format.top.clone());
        let (files, limits) = (Files::new(&self.paths, Blocks(format)), (most, merge::chunk_memory(config)));
        let Some(survey) = survey(files, end, key.clone(), limits, config)? else { return Ok(None) };
        let order = Order { key: key.clone(), end, unique: self.unique };
        let Some(merge) = Merge::new(&survey, order, || self.format(), config)? else { return Ok(None) };
        let config = &config.clone().task_memory(merge.task_memory());
        let mut report = to.write_lines(Job::map(merge, Identity), end, &top, config)?;
        // The merge has counted blocks of lines, unless it had to look at each.
        report.input_records = survey.report.input_records;
        report.output_records = if self.unique { report.output_records } else { report.input_records };
        survey.report.phases.into_iter().for_each(|(phase, spent)| *report.phases.entry(phase).or_default() += spent);
        survey.report.serial.into_iter().for_each(|(name, spent)| *report.serial.entry(name).or_default() += spent);
        Ok(Some(report))
    }

    fn can_merge(&self, to: &Destination, most_files: usize, config: &Config) -> bool {
        let is_plain_job =
            config.map_input && config.checkpoint.is_none() && !config.plans_only && !config.is_delegated();
        let is_one_file = self.limit.is_none()
            && !to.has_parts()
            && to.partition_by.is_none()
            && !to.path.as_deref().is_some_and(store::is_table);
        let is_local = self.commands.is_empty()
            && !self.paths.iter().any(|path| store::is_remote(path) || path.as_os_str() == "-");
        if !(is_plain_job && is_one_file && is_local) || self.paths.len() > most_files {
            return false;
        }
        // A folder of very many files is not to be listed twice.
        if self.paths.iter().any(|path| path.read_dir().is_ok_and(|mut names| names.nth(4 * most_files).is_some())) {
            return false;
        }
        // Whatever is wrong with a path, the sort reports.
        let Ok(files) =
            self.paths.iter().map(crate::io::input::list_files).collect::<Result<Vec<_>>>().map(|files| files.concat())
        else {
            return false;
        };
        // A sort has read all its input before it writes, so its standard output may be one of the files.
        let stdout = rustix::fs::fstat(std::io::stdout()).ok().map(|stdout| stdout.st_ino);
        let len = |path: &std::path::PathBuf| {
            let is_worth_decoding_twice = self.merge || Compression::of_path(path).is_none();
            let file = path.metadata().ok().filter(|file| file.is_file() && Some(file.ino()) != stdout)?;
            // The files of /proc report no size.
            (is_worth_decoding_twice && (file.len() > 0 || is_empty(path))).then_some(file.len())
        };
        let total = (files.len() <= most_files).then(|| files.iter().map(len).sum::<Option<u64>>()).flatten();
        total.is_some_and(|total| self.merge || (total >= WORTHWHILE_BYTES && !config.always_spill))
    }
}

fn is_empty(path: &std::path::Path) -> bool {
    std::fs::File::open(path).and_then(|mut file| std::io::Read::read(&mut file, &mut [0])).is_ok_and(|len| len == 0)
}
