//! How large compressed input is, going by a sample. Only a plan asks, since the sample takes time.

use std::collections::VecDeque;

use crate::io::input::listing::Listed;
use crate::io::input::open::Opener;

/// So many files, from all over the list, give a sample each.
const FILES: usize = 8;

/// The bytes of `files` once they are decoded. There is no telling if one of them is a stream.
pub(super) fn decoded_size(opener: &Opener, files: &VecDeque<Listed>) -> Option<u64> {
    files.iter().all(|listed| listed.file.is_some()).then_some(())?;
    let (named, others): (Vec<_>, Vec<_>) = files.iter().partition(|listed| listed.is_named_compressed());
    Some(by_sample(opener, &named)? + by_sample(opener, &others)?)
}

fn by_sample(opener: &Opener, files: &[&Listed]) -> Option<u64> {
    let (mut sampled, mut decoded) = (0.0, 0.0);
    for listed in files.iter().step_by(files.len().div_ceil(FILES).max(1)) {
        let len = listed.len()? as f64;
        (sampled, decoded) = (sampled + len, decoded + len * opener.expansion(listed)?);
    }
    let stored: u64 = files.iter().filter_map(|listed| listed.len()).sum();
    Some(if sampled == 0.0 { stored } else { (stored as f64 * (decoded / sampled)).round() as u64 })
}
