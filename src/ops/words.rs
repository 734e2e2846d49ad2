//! `count --words`.

use std::ops::Range;
use std::path::PathBuf;

use super::plan::Plan;
use super::refinement::Refinement;
use crate::base::memory::KIB;
use crate::base::scan;
use crate::format::text::RowWriter;
use crate::frame::{
    Column, ColumnId, Form, Frame, Item, Key, Layout, Named, Pattern, Profile, Relation, Searcher, Type,
};
use crate::io::input::mark_len;
use crate::plan::{
    Binder, Bound, Call, Context, Destination, Needs, Operator, Pipeline, Request, RowReducer, RowSink, Step, Tables,
    each_row,
};
use crate::value::text::case::Case;
use crate::value::typed::Class;
use crate::value::typed::packed::Cell;
use crate::{
    Balance, Config, Emitter, Encoder, Error, Files, Format, InputCommand, InputFormat, Job, Report, Result, Sum,
    TaskResult, Values, Words,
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

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if to.partition_by.is_some() {
            return Err(Error::usage("--partition-by needs columns, which --words has not"));
        }
        let pattern = self
            .pattern
            .as_deref()
            .map(|text| Pattern::new("--pattern", text, false, false, binder.config))
            .transpose()?;
        binder.columns.search_memory += pattern.as_ref().map_or(0, Pattern::memory);
        let (text, input) = self.text(binder, earlier)?.unzip();
        let is_folded = self.fold || text.as_ref().is_some_and(|key| key.kind == Type::Fold);

        let (mut context, inputs): (Context, _) =
            input.map_or_else(Default::default, |input: Bound| (input.context, vec![input.step]));
        let id = binder.step_id(&inputs.iter().collect::<Vec<_>>());
        let mut word = Column::made(b"word", id, Form::Written);
        word.profile = Profile::of_class(Class::Text);
        let columns = [word, Column::count(b"count", id)].map(|column| binder.columns.push(column));
        let items = columns.map(|column| Item::Column(Named::new(binder.columns[column].name(), column)));
        let relation = Relation { items: items.into(), ..Relation::new(RowWriter::new(Format::Lines, None)) };
        let splitter = Splitter { pattern, length: self.ngram.max(1), is_folded };
        let step = Step::new(id, Counter { job: self.clone(), text, splitter, columns }, inputs);
        context.target = to.target();
        self.refinement.bind(binder, Bound { step, relation, context }, (self.top, columns[1]), to)
    }

    /// The column that has the text, and its table, unless the text is that of files.
    fn text(&self, binder: &mut Binder<'_>, earlier: Option<Bound>) -> Result<Option<(Key, Bound)>> {
        let plain = Tables { paths: self.paths.clone(), format: Some(Format::Lines), ..Tables::default() };
        if self.column.is_none() && earlier.is_none() {
            let advice = "say which column has the text with --by COL, or count all of it from standard input";
            let why = Error::usage("the words of JSON would have its punctuation in them").advise(advice);
            return if binder.named(&plain)?.format == Some(Format::JsonLines) { Err(why) } else { Ok(None) };
        }
        let tables = self.column.as_ref().map_or(&plain, |(tables, _)| tables);
        let (mut input, columns) = (binder.input(tables, earlier, &Destination::default())?, &mut binder.columns);
        let scope = &mut input.scope;
        let key = match &self.column {
            Some((_, spec)) => scope.key(columns, spec, Type::Text)?,
            None if scope.relation.format() == Format::Lines => {
                Key::of(scope.relation.record(columns, scope.step), Type::Text)
            }
            None => {
                return Err(Error::usage(
                    "--words needs --by COL, the column of the result before it that has the text",
                ));
            }
        };
        Ok(Some((key, binder.finish(input))))
    }

    fn of_files<'p>(&self, splitter: &'p Splitter) -> Job<'p, [u8], u64> {
        let (commands, mut buffers) = (self.commands.clone(), splitter.buffers());
        match splitter {
            Splitter { pattern: None, length: 1, is_folded: false } => Job::map(
                Files::new(&self.paths, Words).commands(commands),
                #[inline(always)]
                |_: u64, word: &[u8], out: &mut Emitter<'_, [u8], u64>| out.emit(word, 1),
            ),
            Splitter { pattern: None, length: 1, .. } => Job::map(
                Files::new(&self.paths, Passages).commands(commands),
                move |_: u64, passage: &[u8], out: &mut Emitter<'_, [u8], u64>| {
                    emit_folded(passage, &mut buffers.folded, out)
                },
            ),
            _ => Job::map(
                Files::lines(&self.paths).commands(commands),
                move |_: u64, line: &[u8], out: &mut Emitter<'_, [u8], u64>| {
                    splitter.split(&line[mark_len(line)..], &mut buffers, out)
                },
            ),
        }
    }
}

/// Each record is a few thousand whole [`Words`], with the white space between them.
#[derive(Clone)]
struct Passages;

impl InputFormat for Passages {
    type Record = [u8];

    fn cut(&self, data: &[u8]) -> usize {
        Words.cut(data)
    }

    fn read(&self, mut data: &[u8], mut offset: u64, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        while !data.is_empty() {
            let least = data.len().min(16 * KIB);
            let len = least + data[least..].iter().take_while(|&&byte| !scan::is_space(byte)).count();
            each(offset, &data[..len])?;
            (data, offset) = (&data[len..], offset + len as u64);
        }
        Ok(())
    }

    fn is_line_based(&self) -> bool {
        Words.is_line_based()
    }

    fn line_end(&self) -> Option<u8> {
        Words.line_end()
    }

    fn is_text(&self) -> bool {
        Words.is_text()
    }
}

/// Emits the words of a `passage` in lower case. `folded` is overwritten.
fn emit_folded(passage: &[u8], folded: &mut Vec<u8>, out: &mut Emitter<'_, [u8], u64>) -> TaskResult {
    // Only the words that are not UTF-8 are read as Latin-1.
    if simdutf8::basic::from_utf8(passage).is_err() {
        return Words.read(passage, 0, |_, word| {
            Case::Folded.write(word, folded);
            out.emit(&folded[..], 1)
        });
    }
    Case::Folded.write(passage, folded);
    Words.read(
        folded,
        0,
        #[inline(always)]
        |start, word| out.emit_with(copy_of(folded, start as usize..start as usize + word.len()), 1),
    )
}

/// What writes a `range` of `text` as a key.
#[inline(always)]
fn copy_of(text: &[u8], range: Range<usize>) -> impl Fn(&mut Encoder<'_>) -> Result<()> {
    #[inline(always)]
    move |key| {
        key.raw_from(text, range.clone());
        Ok(())
    }
}

/// The step that counts the words of a column, or else of the files of `job`.
struct Counter {
    job: WordCount,
    text: Option<Key>,
    splitter: Splitter,
    /// The words and their counts.
    columns: [ColumnId; 2],
}

impl Operator for Counter {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec!["count words".into()]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs { sees_order: false, ..Needs::of(self.text.iter().map(|key| key.column)) }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let words = match &self.text {
            Some(key) => self.splitter.of_column(key, call.input(0).start()?),
            None => self.job.of_files(&self.splitter),
        };
        let job = call.wanted.parts.divide(words.combine(Sum), Balance::Keys);
        Ok(Pipeline::reduced(call.columns(), job, Totals, Layout::new(self.columns.into())))
    }
}

#[derive(Clone)]
struct Totals;

impl RowReducer<[u8], u64> for Totals {
    #[inline(always)]
    fn reduce(
        &mut self,
        word: &[u8],
        counts: &mut Values<'_, [u8], u64>,
        rows: &mut RowSink<'_, '_, '_>,
    ) -> TaskResult {
        let count = counts.combine(&mut Sum)?.unwrap_or(0);
        rows.write(|row| {
            Cell::Text(word).push(row);
            Cell::Text(itoa::Buffer::new().format(count).as_bytes()).push(row);
            Ok(())
        })
    }
}

/// Finds the runs of words in a text.
struct Splitter {
    pattern: Option<Pattern>,
    /// The number of words in a run.
    length: usize,
    is_folded: bool,
}

/// What a task splits texts with.
#[derive(Clone)]
struct Buffers<'p> {
    searcher: Option<Searcher<'p>>,
    /// The last words of the text.
    recent: Vec<Range<usize>>,
    folded: Vec<u8>,
}

impl Splitter {
    fn buffers(&self) -> Buffers<'_> {
        Buffers { searcher: self.pattern.as_ref().map(Pattern::searcher), recent: Vec::new(), folded: Vec::new() }
    }

    fn of_column<'p>(&'p self, key: &'p Key, pipeline: Pipeline<'p>) -> Job<'p, [u8], u64> {
        pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], u64>| {
            let cells = &frame.text(key.column).values;
            let cells = if key.kind == Type::Norm { &crate::value::text::norm::norms(cells) } else { cells };
            let mut buffers = self.buffers();
            each_row(frame, |row| match (cells.get(row), &self.pattern, self.length) {
                (text, None, 1) => self.split(text, &mut buffers, out),
                (text, ..) => {
                    text.split(|&byte| byte == b'\n').try_for_each(|line| self.split(line, &mut buffers, out))
                }
            })
        })
    }

    fn split(&self, line: &[u8], buffers: &mut Buffers<'_>, out: &mut Emitter<'_, [u8], u64>) -> TaskResult {
        let Buffers { searcher, recent, folded } = buffers;
        let mut folded = (self.is_folded && scan::any(line, may_have_case)).then_some(folded);
        recent.clear();
        let mut each = |word: Range<usize>| -> TaskResult {
            if self.length == 1 && folded.is_none() {
                return out.emit(&line[word], 1);
            } else if recent.len() == self.length.saturating_add(64) {
                recent.drain(..recent.len() - self.length);
            }
            recent.push(word);
            let Some(first) = recent.len().checked_sub(self.length) else { return Ok(()) };
            emit_run(line, &recent[first..], folded.as_deref_mut(), out)
        };
        let Some(searcher) = searcher else { return scan::words_of_line(line).try_for_each(each) };
        let mut last = None;
        while let Some(word) = searcher.find_after(line, last) {
            last = Some(word.end);
            (!word.is_empty()).then(|| each(word)).transpose()?;
        }
        Ok(())
    }
}

#[inline(always)]
fn may_have_case(byte: u8) -> bool {
    byte.is_ascii_uppercase() | !byte.is_ascii()
}

/// Emits a `run` of words in `line`, with spaces between them. They are put in lower case if there is a buffer for that.
#[inline(always)]
fn emit_run(
    line: &[u8],
    run: &[Range<usize>],
    mut folded: Option<&mut Vec<u8>>,
    out: &mut Emitter<'_, [u8], u64>,
) -> TaskResult {
    let write = |key: &mut Encoder<'_>| {
        for (index, word) in run.iter().map(|word| &line[word.clone()]).enumerate() {
            key.prefix(*b" ", usize::from(index > 0));
            match &mut folded {
                Some(folded) if scan::any(word, may_have_case) => {
                    Case::Folded.write(word, folded);
                    key.raw(folded);
                }
                _ => key.raw(word),
            }
        }
        Ok(())
    };
    out.emit_with(write, 1)
}
