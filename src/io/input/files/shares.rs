//! [`Files`] divided among processes. One surveys them, and each of the others is assigned its shares.
//!
//! A share starts and ends where a record does, and its file is begun from the top as usual. So its records, their
//! offsets and their positions are those that one process would have read.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Files, next_base};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::memory::Gate;
use crate::base::signature::Signature;
use crate::io::input::InputFormat;
use crate::io::input::container::{HEAD, in_file};
use crate::io::input::cutter::{self, Cutter};
use crate::io::input::listing::{Listed, Part};
use crate::io::store::{self, Section};

/// Files are cut in about this many places, if that is finer than the tasks need, so that a sample can be spread.
const PLACES: u64 = 256;

/// An input that several processes can each read shares of.
#[doc(hidden)]
pub trait Divisible {
    /// Begins every file, and cuts each into shares of at most about `size` bytes.
    fn survey(&mut self, config: &Config, size: u64) -> Result<Vec<InputFile>>;
    /// Makes the input `shares`, and nothing else.
    fn assign(&mut self, shares: Vec<Share>);
    /// See [`InputFormat::sign`].
    fn sign_format(&self, signature: &mut Signature);
}

/// A file that has been surveyed.
#[doc(hidden)]
pub struct InputFile {
    whole: Share,
    /// Where its shares start and end. There are none if it can only be read from its start.
    cuts: Vec<u64>,
    /// Whether its start tells the format something that the files before it did not.
    is_telling: bool,
}

/// Some of the records of a file.
#[doc(hidden)]
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    /// As the user knows it, and where it is read from.
    name: OsString,
    pub(crate) location: OsString,
    /// The file's place among those of its input.
    pub(crate) number: usize,
    len: u64,
    pub(crate) base: u64,
    /// `None` is all of a file that has to be decoded.
    pub(crate) range: Option<Range<u64>>,
    pub(crate) is_sample: bool,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Source {
    File,
    /// Records that an earlier job has kept. The range has their numbers, and the length is that of the range.
    Kept,
    /// The same, which are one part of the output.
    Part,
}

impl InputFile {
    /// A file whose input has its own measure for `cuts`, and whose first record has the position `base`.
    #[cfg(feature = "parquet")]
    pub(crate) fn cut(path: &Path, number: usize, base: u64, cuts: Vec<u64>) -> Self {
        Self { whole: Share::whole(path.into(), number, 0, base), cuts, is_telling: false }
    }

    /// Some `records` that an earlier job has kept, and which have `len` bytes. If they are a part, a task gets no others with them.
    pub(crate) fn kept(records: Range<u64>, len: u64, is_part: bool) -> Self {
        let source = if is_part { Source::Part } else { Source::Kept };
        let whole = Share { source, ..Share::whole(OsString::new(), 0, len, 0) };
        Self { whole, cuts: vec![records.start, records.end], is_telling: false }
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.whole.source != Source::File
    }

    pub(crate) fn location(&self) -> &Path {
        self.whole.location.as_ref()
    }

    /// Has the file read from a copy.
    pub(crate) fn relocate(&mut self, copy: PathBuf) {
        self.whole.location = copy.into();
    }

    /// A share of no records, if every process has to begin this file.
    pub(crate) fn head(&self) -> Option<Share> {
        self.is_telling.then(|| Share { range: Some(0..0), ..self.whole.clone() })
    }

    pub(crate) fn shares(&self) -> impl Iterator<Item = Share> {
        let ranges = self.cuts.windows(2).map(|cut| Some(cut[0]..cut[1])).chain(self.cuts.is_empty().then_some(None));
        ranges.map(|range| Share { range, ..self.whole.clone() })
    }
}

impl Share {
    fn whole(name: OsString, number: usize, len: u64, base: u64) -> Self {
        Self { location: name.clone(), name, number, len, base, range: None, is_sample: false, source: Source::File }
    }

    /// The bytes that it takes in its file.
    pub(crate) fn size(&self) -> u64 {
        self.range.as_ref().filter(|_| self.source == Source::File).map_or(self.len, |range| range.end - range.start)
    }

    pub(crate) fn is_part(&self) -> bool {
        self.source == Source::Part
    }

    /// Takes in `next` if that follows it in the same file, and tells whether it did.
    pub(crate) fn extend(&mut self, next: &Self) -> bool {
        match (&mut self.range, &next.range) {
            (Some(own), Some(more)) if self.number == next.number && own.end == more.start => own.end = more.end,
            _ => return false,
        }
        self.len += if self.source == Source::File { 0 } else { next.len };
        true
    }

    /// Only its first records.
    pub(crate) fn sample(self) -> Self {
        Self { is_sample: true, ..self }
    }
}

pub(crate) fn refuse(what: impl std::fmt::Display) -> Error {
    Error::usage(format!("{what} cannot be read on a cluster; write it to a file first"))
}

impl<F: InputFormat> Divisible for Files<F> {
    fn survey(&mut self, config: &Config, size: u64) -> Result<Vec<InputFile>> {
        if !self.commands.is_empty() {
            return Err(refuse("the output of an input command"));
        }
        let opener = self.list(config)?;
        let sized = |listed: &Listed| match listed.len() {
            Some(len) => Ok(len),
            None if listed.is_stdin() => Err(refuse("standard input")),
            None if store::is_table(&listed.path) => Err(refuse(format!("the table {}", store::url(&listed.path)?))),
            None => Err(refuse(format!("{}, which is no regular file,", listed.path.display()))),
        };
        let size = (self.paths.iter().map(sized).sum::<Result<u64>>()? / PLACES).max(HEAD as u64).min(size);

        let (mut files, mut base, mut preambles) = (Vec::new(), 0, HashSet::new());
        while let Some(listed) = self.paths.pop_front() {
            config.cancel.check()?;
            let (len, lacked_schema) = (sized(&listed)?, self.format.lacks_schema());
            let mut source = opener.open_shared(&listed, None)?;
            let (format, skip) = cutter::begin(&self.format, &mut source, config)?;
            // The files of /proc report no size.
            if len == 0 && !source.bytes.buffered().is_empty() {
                return Err(refuse(format!("{}, which has no size,", listed.path.display())));
            }
            let preamble = XxHash3_64::oneshot(&source.bytes.buffered()[..skip]);
            let is_telling = preambles.insert(preamble) || lacked_schema != self.format.lacks_schema();
            let (span, cutter) = (source.span, Cutter::new(source, format.into(), skip, config));
            let cuts = if span.is_some() { Vec::new() } else { self.cuts(cutter, &listed.path, len, size, config)? };
            let whole = Share::whole(listed.path.into(), files.len(), len, base);
            files.push(InputFile { whole, cuts, is_telling });
            base = next_base(base, span.unwrap_or(len))?;
        }
        Ok(files)
    }

    fn assign(&mut self, shares: Vec<Share>) {
        let listed = |Share { name, location, len, base, range, is_sample, .. }| {
            let named = crate::Compression::of_path(Path::new(&name));
            let part = Some(Box::new(Part { name: name.into(), base, range, is_sample }));
            Listed { path: location.into(), file: Some((len, 0)), named, part }
        };
        self.paths = shares.into_iter().map(listed).collect();
    }

    fn sign_format(&self, signature: &mut Signature) {
        self.format.sign(signature);
    }
}

impl<F: InputFormat> Files<F> {
    /// Where the shares of a plain file start and end.
    fn cuts(&self, mut cutter: Cutter<F>, path: &Path, len: u64, size: u64, config: &Config) -> Result<Vec<u64>> {
        let failed = |cause| Error::io("read", path, cause);
        let (file, format) = (store::open(path).map_err(failed)?, cutter.format.clone());
        let (mut at, mut cuts) = (cutter.offset, vec![cutter.offset]);
        let footer = cutter::footer_of(&*format, &*file, at..len, config.max_record(), path)?;
        footer.doubt.map_or(Ok(()), |doubt| Err(in_file(doubt, path)))?;
        let len = len - footer.len as u64;
        while at < len {
            config.cancel.check()?;
            let by_tail = if len - at <= size { Some(len) } else { None }
                .or_else(|| Some(at + cutter::cut_by_tail(&*format, &*file, at, size as usize)? as u64));
            at = match (by_tail, format.line_end().filter(|_| format.is_line_based())) {
                (Some(end), _) => end,
                (None, Some(line_end)) => {
                    let mut rest = BufReader::new(Section::from(&*file, at + size - 1));
                    at + size - 1 + rest.skip_until(line_end).map_err(failed)? as u64
                }
                // The cutter catches up with the places that were found without it.
                (None, None) => loop {
                    let end = cutter.next(size as usize, &|| Gate::enter(&self.long_record))?.range.end;
                    if end > at || cutter.has_ended {
                        break end;
                    }
                },
            };
            if cuts.last() >= Some(&at) {
                return Err(store::shrunk(path));
            }
            cuts.push(at.min(len));
        }
        Ok(cuts)
    }
}
