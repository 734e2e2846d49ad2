//! `sort` as `LC_ALL=C sort` does it. Each ordering is a key encoding.

mod key;
mod merge;
mod presorted;
mod runs;
mod spec;

use std::path::PathBuf;
use std::sync::Arc;

use self::key::LineKey;
pub use self::spec::KeySpec;
use super::check::{Check, SplitCheck, Verdict};
use super::top::{Leading, Limit, TopKey, TopRows};
use crate::format::text::Top;
use crate::plan::{Destination, EncodeWith, Records, reduce_to_lines};
use crate::{Balance, Config, Decoder, Emitter, Encoder, Error, Files, Identity, InputFormat, Job, Lines, Report};
use crate::{Result, TaskResult, Values};

/// A sort of lines, with the options of GNU sort.
#[derive(Clone, Debug, Default)]
pub struct LineSort {
    /// The files, as [`Files`] takes them.
    pub paths: Vec<PathBuf>,
    /// Programs whose output is read too, as [`Files::commands`] takes them.
    pub commands: Vec<crate::InputCommand>,
    /// The ordering flags that stand alone, such as `-n` and `-r`.
    pub global: KeySpec,
    /// Each `-k`.
    pub keys: Vec<KeySpec>,
    /// `-t`.
    pub separator: Option<u8>,
    /// `-s`.
    pub stable: bool,
    /// `-u`.
    pub unique: bool,
    /// `-m`: the files are expected to be sorted. Those that are not still come out sorted.
    pub merge: bool,
    /// `-z`.
    pub zero_terminated: bool,
    /// What `-R` shuffles by.
    pub seed: u64,
    /// Whether each file has a header line, the first of which stays on top.
    pub header: bool,
    /// Leading lines that start with one of these marks stay on top.
    pub comments: Vec<Vec<u8>>,
    /// Writes only the first so many lines.
    pub limit: Option<u64>,
}

impl LineSort {
    /// Sorts the lines.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        let seed = super::shuffle::agreed_seed(self.seed, config)?;
        let (key, format) = (LineKey::new(&Self { seed, ..self.clone() })?, self.format());
        if let Some(report) = self.merge_runs(&key, to, config)? {
            return Ok(report);
        }
        let (end, top) = (format.end, format.top.clone());
        let (files, parts) = (self.files(format), to.parts());
        // As a property, so that no checkpoint mixes the runs of two seeds.
        let config = &config.clone().set("sort.seed", if key.is_random() { self.seed } else { 0 }.to_string());
        let job =
            match (key.has_fields(), key.last_resort) {
                _ if let Some(count) = self.limit => {
                    let (limit, mut key, mut order) = (Limit { count, unique: self.unique }, key, Vec::new());
                    let offer =
                        move |position: u64, line: &[u8], top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
                            Encoder::fill(&mut order, |out| key.encode(line, out))?;
                            let rank =
                                (0..8).fold(0, |rank, at| rank << 8 | u64::from(order.get(at).copied().unwrap_or(0)));
                            if rank > top_rows.highest_rank(0) {
                                return Ok(());
                            }
                            top_rows.offer(TopKey { group: &[], code: 0, rank, order: &order, position }, line, out)
                        };
                    reduce_to_lines(Limit::grouped(Job::map(files, Leading(TopRows::new(limit), offer)), parts)?, limit)
                }
                (false, Some(false)) if self.unique => {
                    let job = Job::map(files, Identity).combine(|(): &mut (), (): &()| Ok(()));
                    parts.divide(job, Balance::Keys).reduce(
                        |line: &[u8], _: &mut Values<'_, [u8], ()>, out: &mut Emitter<'_, [u8], ()>| out.emit(line, ()),
                    )
                }
                (false, Some(false)) => parts.divide(Job::map(files, Identity), Balance::Pairs).reduce(Identity),
                (_, None) => {
                    let mut key = key;
                    let job = Job::map(files, move |_: u64, line: &[u8], out: &mut Emitter<'_, [u8], [u8]>| {
                        out.emit_with(|out| key.encode_fields(line, out), line)
                    });
                    let balance = if self.unique { Balance::Keys } else { Balance::Pairs };
                    reduce_to_lines(parts.divide(job, balance), Records { unique: self.unique })
                }
                (_, Some(reversed)) => parts
                    .divide(Job::map(files, LineInKey(key)), Balance::Pairs)
                    .reduce(LinesInKeys { reversed, unique: self.unique, line: Vec::new() }),
            };
        if to.partition_by.is_some() {
            return Err(Error::usage("--partition-by needs columns: sort with --by"));
        }
        to.write_lines(job, end, &top, config)
    }

    /// Checks that the lines are in order; strictly so if `unique`.
    pub fn check(&self, check: Check, config: &Config) -> Result<Verdict> {
        let mut key = LineKey::new(self)?;
        let visit = move |offset: u64, line: &[u8], split: &mut SplitCheck| {
            Ok(split.add(offset, line, |out| Encoder::fill(out, |out| key.encode(line, out)))?)
        };
        check.run(self.files(self.format()), visit, self.unique, config)
    }

    fn files(&self, format: WithTop) -> Files<WithTop> {
        Files::new(&self.paths, format).commands(self.commands.clone())
    }

    fn format(&self) -> WithTop {
        let end = if self.zero_terminated { 0 } else { b'\n' };
        WithTop { end, header: self.header, marks: self.comments.clone(), top: Arc::default() }
    }
}

/// The line is the end of its key, so it is stored once. The value tells where it starts: a length in as few
/// bytes as it takes, lowest first.
#[derive(Clone)]
struct LineInKey(LineKey);

impl crate::Mapper<[u8], [u8], [u8]> for LineInKey {
    #[inline(always)]
    fn map(&mut self, _: u64, line: &[u8], out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let fields_len = std::cell::Cell::new(0_u32);
        let write_value = |out: &mut Encoder<'_>| {
            out.prefix(fields_len.get().to_le_bytes(), 4 - fields_len.get().leading_zeros() as usize / 8);
            Ok(())
        };
        out.emit_with(
            #[inline(always)]
            |out| {
                let start = out.written();
                self.0.encode_fields(line, out)?;
                fields_len.set((out.written() - start) as u32);
                self.0.encode_last_resort(line, out);
                Ok(())
            },
            EncodeWith(write_value),
        )
    }
}

#[derive(Clone)]
struct LinesInKeys {
    reversed: bool,
    unique: bool,
    line: Vec<u8>,
}

impl crate::Reducer<[u8], [u8], [u8], ()> for LinesInKeys {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        self.reversed.into()
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        while let Some(fields_len) = values.next()? {
            let mut line = &key[fields_len.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte))..];
            if self.reversed {
                self.line.clear();
                Decoder::new(line).reversed(|line| line.delimited(&mut self.line))?;
                line = &self.line;
            }
            out.emit(line, ())?;
            if self.unique {
                break;
            }
        }
        Ok(())
    }
}

/// Exact lines, after those that stay on top.
#[derive(Clone)]
struct WithTop {
    end: u8,
    header: bool,
    /// What a comment line can start with.
    marks: Vec<Vec<u8>>,
    top: Arc<Top>,
}

impl InputFormat for WithTop {
    type Record = [u8];

    fn begin(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        let next_line = |at: usize| memchr::memchr(self.end, &head[at..]).map_or(head.len(), |end| at + end + 1);
        let mut comments = 0;
        // A byte order mark stays on top with the first comment.
        let mut at = crate::io::input::mark_len(head);
        while at < head.len() && self.marks.iter().any(|mark| head[at..].starts_with(mark)) {
            at = next_line(at);
            comments = at;
        }
        let records = if self.header { next_line(comments) } else { comments };
        if !whole && head.len() <= records + self.marks.iter().map(Vec::len).max().unwrap_or(0) {
            return Ok(None);
        }
        self.top.add(&head[..comments], &head[comments..records], &[self.end])?;
        self.top.check_header(&head[comments..records]).map(|()| Some(records))
    }

    fn cut(&self, data: &[u8]) -> usize {
        Lines::exact(self.end).cut(data)
    }

    #[inline(always)]
    fn read(&self, data: &[u8], offset: u64, each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        Lines::exact(self.end).read(data, offset, each)
    }

    fn is_line_based(&self) -> bool {
        true
    }

    fn line_end(&self) -> Option<u8> {
        Some(self.end)
    }
}
