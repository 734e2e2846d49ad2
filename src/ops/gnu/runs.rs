//! Finds the sorted runs that the input already has, in one parallel pass that gives up as soon as there are too many.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use super::key::LineKey;
use crate::base::memory::KIB;
use crate::base::sync::{Locked, unpoisoned};
use crate::{Config, Emitter, Error, Files, InputFormat, Job, Report, Result, TaskResult};

/// Each run is merged through a buffer that holds its longest line.
const LONGEST_LINE: usize = 256 * KIB;

/// Lines of one file that are in order.
pub(super) struct Run {
    pub(super) path: PathBuf,
    pub(super) range: Range<u64>,
    pub(super) is_whole_file: bool,
}

pub(super) struct Survey {
    /// In input order.
    pub(super) runs: Vec<Run>,
    pub(super) longest_line: usize,
    pub(super) report: Report,
}

/// A format of lines whose record is all the lines that are read at once.
#[derive(Clone)]
pub(super) struct Blocks<F>(pub(super) F);

impl<F: InputFormat> InputFormat for Blocks<F> {
    type Record = [u8];

    fn begin(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        self.0.begin(head, whole)
    }

    fn cut(&self, data: &[u8]) -> usize {
        self.0.cut(data)
    }

    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        if data.is_empty() { Ok(()) } else { each(offset, data) }
    }

    fn line_end(&self) -> Option<u8> {
        self.0.line_end()
    }

    fn is_line_based(&self) -> bool {
        true
    }
}

/// What one block of lines shows.
#[derive(Default)]
struct Block {
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    /// Where lines start that sort before the line before them.
    descents: Vec<usize>,
    lines: u64,
    longest_line: usize,
}

impl Block {
    /// `None` if it has more than `most` descents, or too long a line.
    fn of(lines: &[u8], end: u8, order: &mut LineKey, most: usize) -> Result<Option<Self>> {
        let (mut block, mut ends, mut start) = (Self::default(), crate::base::scan::positions(lines, [end; 3]), 0);
        let (mut before, mut encoded, mut encoded_before) = (&lines[..0], Vec::new(), Vec::new());
        while start < lines.len() {
            let line = &lines[start..ends.next().unwrap_or(lines.len())];
            block.longest_line = block.longest_line.max(line.len());
            if block.longest_line > LONGEST_LINE || block.descents.len() > most {
                return Ok(None);
            }
            order.prepare(line, &mut encoded)?;
            let key = order.key(line, &encoded);
            if start == 0 {
                block.first_key = key.into();
            } else if key < order.key(before, &encoded_before) {
                block.descents.push(start);
            }
            std::mem::swap(&mut encoded, &mut encoded_before);
            (before, start, block.lines) = (line, start + line.len() + 1, block.lines + 1);
        }
        block.last_key = order.key(before, &encoded_before).into();
        Ok(Some(block))
    }
}

/// What the blocks show together. They come in any order.
#[derive(Default)]
struct Findings {
    /// By the position of each file's first byte.
    files: BTreeMap<u64, FileFindings>,
    descents: usize,
    lines: u64,
    longest_line: usize,
    has_given_up: bool,
}

struct FileFindings {
    path: PathBuf,
    range: Range<u64>,
    descents: Vec<u64>,
    /// The keys at those edges of blocks whose other side has not been seen, by offset.
    edges: HashMap<u64, Vec<u8>>,
}

impl FileFindings {
    /// Takes in the block at `range`, and gives the number of new descents.
    fn add(&mut self, block: Block, range: Range<u64>) -> usize {
        let known = self.descents.len();
        self.descents.extend(block.descents.iter().map(|&at| range.start + at as u64));
        for (edge, key, is_start) in [(range.start, block.first_key, true), (range.end, block.last_key, false)] {
            match self.edges.remove(&edge) {
                Some(other) if if is_start { key < other } else { other < key } => self.descents.push(edge),
                Some(_) => {}
                None => _ = self.edges.insert(edge, key),
            }
        }
        self.range = self.range.start.min(range.start)..self.range.end.max(range.end);
        self.descents.len() - known
    }

    fn into_runs(mut self) -> Vec<Run> {
        let is_whole_file = self.descents.is_empty();
        self.descents.extend([self.range.start, self.range.end]);
        self.descents.sort_unstable();
        let run = |cut: &[u64]| Run { path: self.path.clone(), range: cut[0]..cut[1], is_whole_file };
        self.descents.windows(2).map(run).collect()
    }
}

/// The runs of `files`, whose lines `end` so, unless there are more than `most` or their buffers would not fit `memory`.
pub(super) fn survey<F: InputFormat>(
    files: Files<Blocks<F>>,
    end: u8,
    mut order: LineKey,
    (most, memory): (usize, usize),
    config: &Config,
) -> Result<Option<Survey>> {
    let findings = Mutex::new(Findings::default());
    let shared = &findings;
    let mapper = move |offset: u64, lines: &[u8], out: &mut Emitter<'_, (), ()>| -> TaskResult {
        let block = Block::of(lines, end, &mut order, most)?;
        let (task, findings) = (out.task(), &mut *shared.locked());
        findings.has_given_up |= block.is_none();
        if let Some(block) = block {
            findings.lines += block.lines;
            findings.longest_line = findings.longest_line.max(block.longest_line);
            let (path, range) = (task.file().unwrap_or("".as_ref()), offset..offset + lines.len() as u64);
            let new = || FileFindings {
                path: path.into(),
                range: range.clone(),
                descents: Vec::new(),
                edges: HashMap::new(),
            };
            findings.descents += findings.files.entry(task.position(0)).or_insert_with(new).add(block, range.clone());
        }
        let runs = findings.files.len() + findings.descents;
        findings.has_given_up |= runs > most || runs * findings.longest_line > memory;
        if findings.has_given_up { Err(Error::cancelled().into()) } else { Ok(()) }
    };
    let result = Job::map(files, mapper).run(config).map(|pairs| pairs.report().clone());
    let Findings { files, lines, longest_line, has_given_up, .. } = unpoisoned(findings.into_inner());
    if has_given_up {
        return Ok(None);
    }
    let runs = files.into_values().flat_map(FileFindings::into_runs).collect();
    Ok(Some(Survey { runs, longest_line, report: Report { input_records: lines, ..result? } }))
}
