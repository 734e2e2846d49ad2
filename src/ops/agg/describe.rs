//! `describe`: a row for each column of a table, with its type and the range of its values.
//!
//! The types are those that a conversion to Parquet gives, so the rows are read as that would write them.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::picks::{Pick, Picks};
use super::sums::{Summed, Sums};
use crate::base::memory::KIB;
use crate::base::sync::Locked;
use crate::codec::varint;
use crate::format::text::RowWriter;
use crate::frame::{Column, ColumnId, Columns, Data, Form, Frame, Item, Key, Keys, Layout, Named, Relation};
use crate::io::scratch::Scratch;
use crate::ops::plan::Plan;
use crate::ops::refinement::projected;
use crate::plan::{
    Binder, Bound, Call, Context, Destination, FrameMapper, LONGEST_KEPT, Needs, Operator, PerTask, Pipeline, Request,
    Step, Stored, Tables, TypedReader, Writer, table_memory,
};
use crate::value::decimal::DECIMALS;
use crate::value::recent::Recent;
use crate::value::text::printable;
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{ColumnBatch, Field, Kind, render};
use crate::{
    Config, Decoder, Emitter, Encoder, Error, Format, Output, Reducer, Report, Result, TaskResult, Text, Values,
};

/// A first look at a table. The result has a row for each column: `column`, `type`, `values`, `missing`, `min`, `max` and `mean`. It is
/// CSV, unless its destination names another format. Control characters are shown as escapes.
#[derive(Clone, Debug, Default)]
pub struct Describe {
    /// The input. Its computed columns are described too.
    pub tables: Tables,
    /// Adds the column `distinct`, with the exact number of different values.
    pub distinct: bool,
}

impl Describe {
    /// Writes the description.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(in crate::ops) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if binder.config.checkpoint.is_some() && !binder.config.plans_only {
            return Err(Error::usage("describe takes several jobs, so it cannot have --checkpoint"));
        }
        let mut input = binder.input(&self.tables, earlier, &Destination::default())?;
        input.project(&mut binder.columns, &Destination::default(), true)?;
        let (rows, reader) =
            (binder.finish(input), Arc::new(Reader { distinct: self.distinct, rows: Mutex::default() }));
        let mut rows = binder.filter(&Tables::default(), rows, "--where")?;
        let writer = Writer::reading(&mut rows, &mut binder.columns, reader.clone())?;
        binder.task_memory += (COLUMN_MEMORY * rows.scope.relation.items.len()).min(binder.config.budget() / 4);
        let rows = binder.finish(rows);

        let id = binder.step_id(&[&rows.step]);
        let item = |name: &str| {
            let mut column = match name {
                "values" | "missing" | "distinct" => Column::count(name.as_bytes(), id),
                "mean" => Column::made(name.as_bytes(), id, Form::Number),
                _ => Column::typed(&Field::new(name, Kind::Text), id),
            };
            column.profile.decimals = (name == "mean").then_some(DECIMALS);
            Item::Column(Named::new(name, binder.columns.push(column)))
        };
        let names = ["column", "type", "values", "missing", "min", "max", "mean"].into_iter();
        let items: Vec<_> = names.chain(self.distinct.then_some("distinct")).map(item).collect();
        let step = Description { writer, reader, made: items.iter().filter_map(Item::column).collect() };
        let result = Bound {
            step: Step::new(id, step, vec![rows.step]),
            relation: Relation { items, has_header: true, ..Relation::new(RowWriter::new(Format::Csv, None)) },
            context: Context::of_target(to.target()),
        };
        projected(binder, result, to)
    }
}

/// What a task takes for each column.
const COLUMN_MEMORY: usize = 8 * KIB;

struct Description {
    writer: Writer,
    reader: Arc<Reader>,
    made: Vec<ColumnId>,
}

impl Operator for Description {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec!["describe".into()]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs::of(self.writer.wanted().columns)
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let config = call.run.config_ahead()?;
        self.writer.write_result(&Call { wanted: self.writer.wanted(), ..call.input(0) })?;
        let rows = Stored::of_rows(&self.reader.rows.locked(), Layout::new(self.made.clone()), &config)?;
        Ok(rows.pipeline(call.columns()))
    }
}

/// What reads the typed rows, and then has the packed rows of the result.
struct Reader {
    distinct: bool,
    rows: Mutex<Vec<Vec<u8>>>,
}

/// The columns that are described, as those of a typed table, and what all the tasks have found of each.
struct Table<'t> {
    sources: &'t [ColumnId],
    fields: &'t [Field],
    columns: Columns,
    layout: Layout,
    counts_distinct: bool,
    /// Each note is the number of a column, and a [`Summary`] of some of its values.
    found: Scratch,
}

#[derive(Default)]
struct Summary {
    rows: u64,
    values: u64,
    distinct: u64,
    ends: [Picks; 2],
    sum: Sums,
    /// Whether it has an infinity, and so no mean.
    is_unbounded: bool,
}

impl TypedReader for Reader {
    fn read<'p>(
        &self,
        pipeline: Pipeline<'p>,
        sources: &'p [ColumnId],
        fields: &'p [Field],
        config: &Config,
    ) -> Result<Report> {
        let mut columns = Columns::new(config, false);
        let step = columns.add_step(&[]);
        let layout = Layout::new(fields.iter().map(|field| columns.push(Column::typed(field, step))).collect());
        let found = Scratch::new(config);
        let table = Arc::new(Table { sources, fields, columns, layout, counts_distinct: self.distinct, found });
        let job = pipeline.job(Summariser { table: table.clone(), own: PerTask::new() });
        let job = job.reduce(DistinctCounter { table: table.clone(), column: 0, count: 0 });
        let report = job.write(&Config { is_streamed: false, ..config.clone() }, Output::kept(&table.found, Text))?;
        let mut all: Vec<_> = fields.iter().map(|_| Summary::new()).collect();
        table.found.for_each_note(|note| {
            let mut input = Decoder::new(note);
            all[varint::read(&mut input)? as usize].merge(&mut input)
        })?;
        *self.rows.locked() = all.iter().zip(fields).map(|(own, field)| own.row(field)).collect();
        Ok(report)
    }
}

impl Summary {
    fn new() -> Self {
        let mut summary = Self::default();
        summary.sum.reset(1);
        summary.ends.iter_mut().for_each(|end| end.reset(1));
        summary
    }

    /// Takes in the values of `key`, and tells which rows have one.
    fn add(&mut self, frame: &Frame<'_>, key: &Key, field: &Field) -> Vec<bool> {
        let (has_value, groups) = (key.presence(frame), vec![0; frame.len()]);
        self.rows += frame.len() as u64;
        self.values += crate::frame::count_chosen(&has_value) as u64;
        for (end, descending) in self.ends.iter_mut().zip([false, true]).filter(|_| !field.kind.is_nested()) {
            end.update(
                &Pick::Best { key: Key { descending, ..key.clone() }, shown: key.column },
                frame,
                &groups,
                1,
                true,
            );
        }
        if field.kind.is_number() {
            self.is_unbounded |= frame.numbers(key.column).values.too_long(key.column).next().is_some();
            self.sum.update(Summed { column: key.column, is_squared: false }, frame, &groups, 1);
        }
        has_value
    }

    /// Adds it to the `notes` of a table, as that of some values of a `column`.
    fn note(&self, column: usize, notes: &Scratch) -> Result<()> {
        let mut bytes = Vec::new();
        Encoder::fill(&mut bytes, |out| {
            let numbers = [column as u64, self.rows, self.values, self.distinct, self.is_unbounded.into()];
            numbers.into_iter().for_each(|number| varint::write(number.into(), out));
            self.sum.write(0, out);
            self.ends.iter().for_each(|end| end.write(0, out));
            Ok(())
        })?;
        notes.add_note(&bytes)
    }

    fn merge(&mut self, note: &mut Decoder<'_>) -> Result<()> {
        for number in [&mut self.rows, &mut self.values, &mut self.distinct] {
            *number += varint::read(note)? as u64;
        }
        self.is_unbounded |= varint::read(note)? == 1;
        self.sum.merge(note)?;
        self.ends.iter_mut().try_for_each(|end| end.merge(note))
    }

    /// Its packed row of the result.
    fn row(&self, field: &Field) -> Vec<u8> {
        let mut row = Vec::new();
        let count = |count: u64, row: &mut Vec<u8>| Cell::Text(count.to_string().as_bytes()).push(&mut *row);
        [printable(field.name.as_bytes()), printable(field.kind.to_string().as_bytes())]
            .iter()
            .for_each(|text| Cell::Text(text.as_bytes()).push(&mut row));
        [self.values, self.rows - self.values].into_iter().for_each(|own| count(own, &mut row));
        for cell in self.ends.iter().map(|end| Cell::take(&mut end.entry(0).cell)) {
            let mut text = Vec::new();
            render::text(&field.kind, cell, &mut text);
            let text = printable(&text);
            if cell == Cell::Null { cell } else { Cell::Text(text.as_bytes()) }.push(&mut row);
        }
        let total = self.sum.total().filter(|_| !self.is_unbounded);
        packed::push_written(&mut row, |out| total.iter().for_each(|total| total.mean(self.sum.count()).write(out)));
        count(self.distinct, &mut row);
        row
    }
}

/// Adds up the rows of its tasks. For a distinct count, it emits each value after the number of its column.
#[derive(Clone)]
struct Summariser<'t> {
    table: Arc<Table<'t>>,
    own: PerTask<Vec<(Summary, Recent)>>,
}

impl FrameMapper<[u8], ()> for Summariser<'_> {
    fn combines(&self) -> bool {
        true
    }

    fn map(&mut self, rows: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let Table { sources, fields, columns, layout, counts_distinct, .. } = &*self.table;
        let series = sources.iter().zip(*fields).map(|(&column, field)| rows.result_series(column, field));
        let batch = ColumnBatch::new(series.collect::<Result<_>>()?, rows.len());
        let (frame, memory) =
            (Frame::new(columns, Data::Columns(&batch, layout), 0), table_memory(out.task()) / fields.len().max(1));
        let all = self
            .own
            .get_or_make(|| Ok::<_, Error>(fields.iter().map(|_| (Summary::new(), Recent::default())).collect()))?;
        for (column, ((summary, recent), field)) in all.iter_mut().zip(*fields).enumerate() {
            let key = Key::of(column, columns[column].profile.key_type);
            let has_value = summary.add(&frame, &key, field);
            if !counts_distinct {
                continue;
            }
            let encoder = Keys::new(vec![key]).preferring_words(columns).encoder(&frame);
            let values = encoder.identities();
            let is_sifted = memory > 256 * KIB && rows.long_row() <= LONGEST_KEPT;
            let new = is_sifted.then(|| recent.new_rows(frame.len(), memory, || Cow::Borrowed(&values))).flatten();
            for row in new.unwrap_or_else(|| (0..frame.len() as u32).collect()).into_iter().map(|row| row as usize) {
                let write = |key: &mut Encoder<'_>| {
                    key.array((column as u32).to_be_bytes());
                    key.raw(values.get(row));
                    Ok(())
                };
                has_value[row].then(|| out.emit_with(write, ())).transpose()?;
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let mut summaries = self.own.take().unwrap_or_default().into_iter().enumerate();
        Ok(summaries.try_for_each(|(column, (own, _))| own.note(column, &self.table.found))?)
    }
}

/// Counts the keys of each column.
#[derive(Clone)]
struct DistinctCounter<'t> {
    table: Arc<Table<'t>>,
    column: usize,
    count: u64,
}

impl DistinctCounter<'_> {
    fn add_up(&mut self) -> Result<()> {
        match std::mem::take(&mut self.count) {
            0 => Ok(()),
            distinct => Summary { distinct, ..Summary::new() }.note(self.column, &self.table.found),
        }
    }
}

impl Reducer<[u8], (), [u8], ()> for DistinctCounter<'_> {
    fn is_stateless(&self) -> bool {
        true
    }

    fn reduce(&mut self, key: &[u8], _: &mut Values<'_, [u8], ()>, _: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let column = u32::from_be_bytes(Decoder::new(key).array()?) as usize;
        if column != self.column {
            self.add_up()?;
        }
        (self.column, self.count) = (column, self.count + 1);
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        Ok(self.add_up()?)
    }
}
