//! Cuts one open file into stretches of whole records.
//!
//! This runs under the lock that hands out splits, so it reads as little as it can. Of a plain file it mostly reads
//! only the last few lines before each cut, and the worker fetches the rest.

use std::io::BufRead;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::container::{HEAD, in_file};
use super::open::OpenFile;
use super::origin::{Eviction, Origin};
use super::window::{Buffers, Window};
use super::{Footer, InputFormat};
use crate::base::config::Config;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::memory::{self, KIB, MIB, Permit, RECORD_CEILING};
use crate::io::compression::Lookahead;
use crate::io::store::ReadAt;

/// How much is read, in turn, to find the last record's end before a cut.
const TAILS: [usize; 3] = [4 * KIB, 16 * KIB, 128 * KIB];

/// The longest window that a record may need: it may be followed by CR and LF.
fn max_window(config: &Config) -> usize {
    config.max_record() + 2
}

/// Shows a clone of `format` as much of the start of `source` as it asks for. Gives it with the offset of the first record.
pub(super) fn begin<F: InputFormat>(format: &F, source: &mut OpenFile, config: &Config) -> Result<(F, usize)> {
    let (origin, mut len) = (source.origin.clone(), HEAD);
    loop {
        let (mut format, (head, whole)) = (format.clone(), source.head(len)?);
        format.set_path(&origin.name);
        let begun = format.begin(head, whole);
        let locate = |offset| origin.place(line_of(&format, Some(0), head, offset), offset);
        match begun.map_err(|error| origin.or_damage(error).blame(None, locate))? {
            Some(skip) => return Ok((format, skip.min(head.len()))),
            None if whole || len >= max_window(config) => {
                let advice = memory::advise_budget(2 * config.budget());
                let error = Error::new(ErrorKind::Budget, format!("its header does not end; {advice}"));
                return Err(origin.or_damage(error.at(origin.place(None, None))));
            }
            None => len = (2 * len).min(max_window(config)),
        }
    }
}

pub(super) struct Cutter<F> {
    pub(super) source: OpenFile,
    pub(super) format: Arc<F>,
    /// Where the next stretch starts.
    pub(super) offset: u64,
    /// Where the records of a plain file end.
    end: u64,
    /// Whether the end of the records has yet to be told from a footer.
    seeks_footer: bool,
    /// The error that follows the last record, if the file ends in what may or may not be a footer.
    doubt: Option<Error>,
    /// The line ends passed, if they cannot be counted later.
    lines: Option<u64>,
    max_window: usize,
    buffers: Option<Buffers>,
    pub(super) has_ended: bool,
}

/// Whole records of a file.
pub(super) struct RecordRange {
    pub(super) origin: Arc<Origin>,
    pub(super) range: Range<u64>,
    /// Empty until a worker needs it, if cutting did not.
    window: OnceLock<Window>,
    lines: Option<u64>,
    /// This is dropped after `window`, so that the pages are unmapped before they leave the page cache.
    _eviction: Option<Eviction>,
    _permit: Option<Permit>,
}

impl<F: InputFormat> Cutter<F> {
    /// The first `skip` bytes of `source`, which are in its buffer, are no records.
    pub(super) fn new(mut source: OpenFile, format: Arc<F>, skip: usize, config: &Config) -> Self {
        let end = source.origin.plain().map(|plain| plain.len);
        let lines = end.is_none().then(|| count_lines(&*format, &source.bytes.buffered()[..skip]));
        source.bytes.consume(skip);
        if end.is_some() {
            source.bytes = Lookahead::of_bytes(Vec::new());
        }
        let (offset, end, max_window) = (skip as u64, end.unwrap_or(u64::MAX), max_window(config));
        let (seeks_footer, doubt) = (true, None);
        Self { source, format, offset, end, seeks_footer, doubt, lines, max_window, buffers: None, has_ended: false }
    }

    /// Keeps to the records in `range`, at whose start a source that is a stream has to be.
    pub(super) fn restrict(&mut self, range: Range<u64>) {
        self.lines = self.lines.filter(|_| range.start == self.offset);
        (self.offset, self.end, self.seeks_footer) = (range.start, range.end, false);
    }

    /// The next stretch, of about `size` bytes. A record that is much longer waits for a `permit`.
    pub(super) fn next(&mut self, size: usize, permit: &dyn Fn() -> Permit) -> Result<RecordRange> {
        let size = size.min(self.max_window);
        let (start, lines, origin) = (self.offset, self.lines, self.source.origin.clone());
        if let Some(plain) = origin.plain()
            && std::mem::take(&mut self.seeks_footer)
        {
            let footer = footer_of(&*self.format, &*plain.file, start..self.end, self.max_window, &origin.name)?;
            (self.end, self.doubt) = (self.end - footer.len as u64, footer.doubt);
        }
        if let Some(doubt) = self.doubt.take_if(|_| start == self.end) {
            let before = lines.or_else(|| origin.count_before(start, self.format.line_end()?));
            return Err(origin.or_damage(doubt.at(origin.place(before.map(|lines| lines + 1), Some(start)))));
        }
        let (window, permit) = match self.cut_unread(size) {
            Some(len) => {
                self.offset += len as u64;
                self.has_ended = self.offset == self.end;
                (OnceLock::new(), None)
            }
            None => self.cut_window(size, permit).map(|(window, permit)| (window.into(), permit))?,
        };
        if self.has_ended && self.doubt.is_some() {
            (self.end, self.has_ended) = (self.offset, false);
        }
        let range = start..self.offset;
        let eviction =
            origin.plain().filter(|plain| plain.dropping).map(|plain| Eviction(plain.file.clone(), range.clone()));
        Ok(RecordRange { origin, range, window, lines, _eviction: eviction, _permit: permit })
    }

    /// The length of the next stretch of a plain file, where that shows without a window.
    fn cut_unread(&self, size: usize) -> Option<usize> {
        let file = &self.source.origin.plain()?.file;
        if self.end - self.offset <= size as u64 {
            return Some((self.end - self.offset) as usize);
        }
        cut_by_tail(&*self.format, &**file, self.offset, size)
    }

    fn cut_window(&mut self, size: usize, permit: &dyn Fn() -> Permit) -> Result<(Window, Option<Permit>)> {
        let (mut window, mut held) = (self.window(size, None)?, None);
        let len = loop {
            let seen = window.len();
            let mut len = if self.has_ended { seen } else { self.format.cut(window.get()) };
            // Until a stream has ended, what would be its footer waits for the next window.
            if self.seeks_footer
                && let Some(footer) = self.format.footer(&window.get()[..len], true)
            {
                (len, self.doubt) = (len - footer.len, footer.doubt.filter(|_| self.has_ended));
            }
            if len > 0 || self.has_ended {
                break len;
            }
            self.source.origin.confirm(&window)?;
            if seen >= self.max_window {
                let error = self.refuse(window);
                return Err(self.source.origin.or_damage(error));
            }
            if seen >= HEAD {
                held.get_or_insert_with(permit);
            }
            let longer = seen + (seen / 8).max(seen.min(HEAD));
            window = self.window(longer.min(self.max_window), Some(window))?;
        };
        if self.source.origin.plain().is_none() {
            self.source.bytes.unread(&window.get()[len..]);
        }
        window.truncate(len);
        self.offset += len as u64;
        let goes_on = !self.has_ended || self.doubt.is_some();
        self.lines = self.lines.filter(|_| goes_on).map(|lines| lines + count_lines(&*self.format, window.get()));
        Ok((window, held))
    }

    /// The next `len` bytes, or as many as there are. `shorter` is the window that this one replaces.
    fn window(&mut self, len: usize, shorter: Option<Window>) -> Result<Window> {
        let OpenFile { origin, bytes, .. } = &mut self.source;
        if origin.plain().is_some() {
            drop(shorter);
            let end = self.end.min(self.offset + len as u64);
            self.has_ended = end == self.end;
            return origin.window(self.offset..end);
        }
        if shorter.is_none() && bytes.has_ended() && bytes.buffered().len() < len {
            self.has_ended = true;
            return Ok(Window::of_buffer(bytes.take_buffer()));
        }
        let buffers = self.buffers.get_or_insert_default();
        let mut window = match shorter {
            Some(shorter) => buffers.enlarge(shorter, len, self.max_window)?,
            None => buffers.window(len)?,
        };
        window.extend(len, |room| bytes.fill(room)).map_err(|cause| Error::io("read", &origin.name, cause))?;
        self.has_ended = window.len() < len;
        Ok(window)
    }

    /// The error for the record that starts `window` and does not end in it.
    fn refuse(&mut self, mut window: Window) -> Error {
        let (origin, format) = (self.source.origin.clone(), self.format.clone());
        let (start, limit) = (self.offset, self.max_window - 2);
        let before = self.lines.or_else(|| origin.count_before(start, format.line_end()?));
        let place = origin.place(before.map(|lines| lines + 1), Some(start));
        if let Some(cause) = format.why_endless(window.get()) {
            let advice = memory::advise_budget(16 * limit);
            return Error::data(format!("{cause} within {limit} bytes; if it is that long, {advice}")).at(place);
        }
        // Read on to its end, to tell which budget would do.
        let mut end = None;
        while end.is_none() && self.offset - start <= RECORD_CEILING as u64 {
            self.offset += window.len() as u64;
            drop(window);
            window = match self.window(MIB, None) {
                Ok(window) => window,
                Err(error) => return error,
            };
            let found = format.line_end().map_or(Some(0), |line_end| memchr::memchr(line_end, window.get()));
            end = found.or(self.has_ended.then_some(window.len())).map(|at| (self.offset - start) as usize + at);
        }
        let advice = match end.filter(|&len| len <= RECORD_CEILING) {
            Some(len) => memory::advise_budget(8 * len),
            None => "no budget admits more than 1000 MiB".into(),
        };
        let message = format!("the record is longer than {limit} bytes, the most that the memory budget admits");
        Error::new(ErrorKind::Budget, message).advise(&advice).at(place)
    }
}

/// The footer of the file `name`, which has its records and that footer in `range`. It may have up to `longest` bytes.
pub(super) fn footer_of(
    format: &impl InputFormat,
    file: &dyn ReadAt,
    range: Range<u64>,
    longest: usize,
    name: &Path,
) -> Result<Footer> {
    let (mut tail, all) = (Vec::new(), range.end - range.start);
    loop {
        let is_all = tail.len() as u64 == all;
        match format.footer(&tail, is_all) {
            Some(footer) => return Ok(footer),
            None if is_all || tail.len() >= longest => {
                let advice = memory::advise_budget(16 * longest);
                let error = Error::new(ErrorKind::Budget, format!("its last rows are longer than {longest} bytes"));
                return Err(in_file(error.advise(&advice), name));
            }
            None => {
                let len = all.min((2 * std::mem::take(&mut tail).len()).clamp(TAILS[0], longest) as u64);
                tail = file.fetch(range.end - len..range.end).map_err(|cause| Error::io("read", name, cause))?;
            }
        }
    }
}

/// The length of the whole records in the `size` bytes of `file` from `start` on, if the last of those bytes show it.
pub(super) fn cut_by_tail(format: &impl InputFormat, file: &dyn ReadAt, start: u64, size: usize) -> Option<usize> {
    TAILS.into_iter().find_map(|len| {
        let before = size.saturating_sub(len);
        let tail = file.fetch(start + before as u64..start + size as u64).ok()?;
        format.cut_tail(&tail).map(|end| before + end)
    })
}

fn count_lines(format: &impl InputFormat, bytes: &[u8]) -> u64 {
    format.line_end().map_or(0, |end| memchr::memchr_iter(end, bytes).count() as u64)
}

/// The line of the byte `within` some `bytes`, which follow `before` line ends.
fn line_of(format: &impl InputFormat, before: Option<u64>, bytes: &[u8], within: Option<u64>) -> Option<u64> {
    format.line_end()?;
    Some(before? + count_lines(format, bytes.get(..within? as usize)?) + 1)
}

impl RecordRange {
    /// What is read from it counts only once its origin has [confirmed](Origin::confirm) it.
    pub(super) fn window(&self) -> Result<&Window> {
        match self.window.get() {
            Some(window) => Ok(window),
            None => self.origin.window(self.range.clone()).map(|window| self.window.get_or_init(|| window)),
        }
    }

    pub(super) fn locate(&self, format: &impl InputFormat, offset: Option<u64>) -> Place {
        let before = self.lines.or_else(|| self.origin.count_before(self.range.start, format.line_end()?));
        let within = offset.and_then(|offset| offset.checked_sub(self.range.start));
        self.origin.place(self.window().ok().and_then(|window| line_of(format, before, window.get(), within)), offset)
    }
}
