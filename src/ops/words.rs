//! `count --words`.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use super::agg::Refinement;
use super::deliver::Destination;
use super::plan::Plan;
use super::plan::handover::{Offer, Rows, Shape, Wanted};
use super::plan::pipeline::Feed;
use super::plan::run::Run;
use super::plan::step::{Outcome, Request, Step};
use super::source::{Reader, Source, each_row};
use super::tables::Tables;
use crate::frame::{ColumnProfile, Frame, Key, Pattern, Type};
use crate::input::mark_len;
use crate::table::{Label, RowWriter};
use crate::typed::{Field, packed};
use crate::value::text::fold;
use crate::{
    Config, Emitter, Encoder, Error, Files, Format, InputCommand, Job, Report, Result, Schema, Sum, TaskResult, Values,
    Words,
};

/// How often each word, or each run of words, occurs. The rows are `word<TAB>count`, sorted by word.
#[derive(Clone, Debug, Default)]
pub struct WordCount {
    /// The files, as [`Files`] takes them.
    pub paths: Vec<PathBuf>,
    /// Programs whose output is read too, as [`Files::commands`] takes them.
    pub commands: Vec<InputCommand>,
    /// Counts the words of one column of a table, in place of those of `paths` and `commands`.
    pub column: Option<(Tables, String)>,
    /// Lowers the case of each word.
    pub fold: bool,
    /// A regular expression for a word. By default, words are split at ASCII white space.
    pub pattern: Option<String>,
    /// Counts runs of this many words within a line, joined by spaces, if it is more than 1.
    pub ngram: usize,
    /// Writes only this many rows, the most frequent first.
    pub top: Option<u64>,
    /// Which rows are written, and in which order. The columns are `word` and `count`.
    pub refinement: Refinement,
}

impl WordCount {
    /// Counts the words.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let (to, config) = (request.to.clone(), &request.run.config());
        if to.partition_by.is_some() {
            return Err(Error::usage("--partition-by needs columns, which --words has not"));
        }
        let pattern =
            self.pattern.as_deref().map(|text| Pattern::new("--pattern", text, false, false, config)).transpose()?;
        let memory = [0, pattern.as_ref().map_or(0, Pattern::memory)];
        let splitter = Splitter { pattern, length: self.ngram.max(1), is_folded: self.fold };
        let (mut column, nothing) = (None, Tables::default());
        if self.column.is_some() || request.inputs[0].is_some() {
            let (tables, spec) = self.column.as_ref().map_or((&nothing, None), |(tables, spec)| (tables, Some(spec)));
            let mut reader = Reader::new(tables, &Request { to: &Destination::default(), wanted: None, ..*request })?;
            if spec.is_none() && reader.format() != Format::Lines {
                return Err(Error::usage(
                    "--words needs --by COL, the column of the result before it that has the text",
                ));
            }
            reader.ignores_order();
            let key = spec.map(|spec| reader.key(spec, Type::Text)).transpose()?;
            column = Some((key, reader.open(if spec.is_some() { Rows::None } else { Rows::Split })?));
        }
        let sources: Vec<_> = column.iter().map(|(_, source)| source.clone()).collect();
        let shape = request.wanted.as_ref().map(shape).transpose()?;
        let (is_packed, own) = (shape.as_ref().is_some_and(|shape| shape.labels.is_some()), self.clone());
        let row = move |word: &[u8], counts: &mut Values<'_, [u8], u64>, out: &mut Emitter<'_, [u8], ()>| {
            let (count, mut digits) = (counts.combine(&mut Sum)?.unwrap_or(0), itoa::Buffer::new());
            let cells = [word, digits.format(count).as_bytes()];
            let write = |row: &mut Encoder<'_>| {
                for (cell, end) in cells.iter().zip(*b"\t\n") {
                    let (head, len) = packed::head(cell.len(), false);
                    row.prefix(head, if is_packed { len } else { 0 });
                    row.raw(cell);
                    row.prefix([end], usize::from(!is_packed || end == b'\n'));
                }
                Ok(())
            };
            out.emit_with(write, ())
        };
        let outcome = Arc::new(Counted { shape, source: sources.first().cloned() });
        let step = Step::new("count words".into(), &sources, outcome, move |run| {
            let words = match column {
                Some((key, source)) => splitter.of_column(key, &source, run)?,
                None => own.of_files(splitter, &run.config())?,
            };
            Ok(Feed::Rows(to.divide(words.combine(Sum)).reduce(row)))
        });
        Ok(Step { is_plain_text: true, memory, ..step })
    }

    fn of_files(&self, splitter: Splitter, config: &Config) -> Result<Job<'static, [u8], u64>> {
        let named =
            Tables { paths: self.paths.clone(), format: Some(Format::Lines), ..Tables::default() }.named(config)?;
        if named.format == Some(Format::JsonLines) {
            let advice = "say which column has the text with --by COL, or count all of it from standard input";
            return Err(Error::usage("the words of JSON would have its punctuation in them").advise(advice));
        }
        let words = Files::new(&self.paths, Words).commands(self.commands.clone());
        Ok(match splitter {
            Splitter { pattern: None, length: 1, is_folded: false } => Job::map(
                words,
                #[inline(always)]
                |_: u64, word: &[u8], out: &mut Emitter<'_, [u8], u64>| out.emit(word, 1),
            ),
            Splitter { pattern: None, length: 1, .. } => {
                Job::map(words, move |_: u64, word: &[u8], out: &mut Emitter<'_, [u8], u64>| {
                    splitter.emit([word].iter(), out)
                })
            }
            _ => {
                let lines = Files::lines(&self.paths).commands(self.commands.clone());
                Job::map(lines, move |_: u64, line: &[u8], out: &mut Emitter<'_, [u8], u64>| {
                    splitter.split(&line[mark_len(line)..], out)
                })
            }
        })
    }
}

/// The words and their counts, as the next step gets them.
fn shape(wanted: &Wanted) -> Result<Shape> {
    let names = [b"word".to_vec(), b"count".to_vec()];
    let schema = Schema::of_written(&RowWriter::new(Format::Lines, None), &names, false, &[]);
    let offer = |field| {
        let profile = if field == 0 { ColumnProfile::of_text() } else { ColumnProfile::of_numbers(false, false) };
        Some(Offer { profile, origin: None })
    };
    let shape = Shape::new(schema, wanted, &wanted.fields(&names, Format::Lines, 1)?, offer);
    Ok(shape.of_cells(vec![Label::default(); 2], true))
}

struct Counted {
    shape: Option<Shape>,
    source: Option<Source>,
}

impl Outcome for Counted {
    fn shape(&self) -> Result<Option<&Shape>> {
        Ok(self.shape.as_ref())
    }

    fn top(&self) -> Result<Vec<u8>> {
        self.source.iter().try_for_each(Source::check).map(|()| Vec::new())
    }

    fn types(&self) -> Result<Vec<Field>> {
        Ok(Vec::new())
    }
}

/// Finds the runs of words in a text.
#[derive(Clone)]
struct Splitter {
    pattern: Option<Pattern>,
    /// The number of words in a run.
    length: usize,
    is_folded: bool,
}

impl Splitter {
    fn of_column(self, key: Option<Key>, source: &Source, run: &Arc<Run>) -> Result<Job<'static, [u8], u64>> {
        let splitter =
            Self { is_folded: self.is_folded || key.as_ref().is_some_and(|key| key.kind == Type::Fold), ..self };
        source.job(run, move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], u64>| {
            let Some(key) = &key else { return each_row(frame, |row| splitter.split(frame.record(row), out)) };
            let cells = &frame.text(key.column).values;
            let cells = if key.kind == Type::Norm { &crate::value::norm::norms(cells) } else { cells };
            each_row(frame, |row| {
                cells.get(row).split(|&byte| byte == b'\n').try_for_each(|line| splitter.split(line, out))
            })
        })
    }

    fn split<'l>(&'l self, line: &'l [u8], out: &mut Emitter<'_, [u8], u64>) -> TaskResult {
        let mut recent = VecDeque::new();
        let each = |word: &'l [u8]| -> TaskResult {
            recent.push_back(word);
            if recent.len() < self.length {
                Ok(())
            } else {
                self.emit(recent.iter(), out).map(|()| _ = recent.pop_front())
            }
        };
        match &self.pattern {
            Some(pattern) => pattern.find_iter(line).filter(|word| !word.is_empty()).try_for_each(each),
            None => crate::words(line).try_for_each(each),
        }
    }

    /// Emits a run, with spaces between its words.
    #[inline(always)]
    fn emit<'w>(
        &self,
        run: impl Iterator<Item = &'w &'w [u8]> + Clone,
        out: &mut Emitter<'_, [u8], u64>,
    ) -> TaskResult {
        let write = |key: &mut Encoder<'_>| {
            for (index, word) in run.clone().enumerate() {
                key.prefix(*b" ", usize::from(index > 0));
                if self.is_folded { fold(word, |byte| key.byte(byte)) } else { key.raw(word) }
            }
            Ok(())
        };
        out.emit_with(write, 1)
    }
}
