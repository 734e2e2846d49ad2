//! `--having`, `--order-by`, `--top` and `--per`: which rows of `count` and `agg` are written, and in which order.
//!
//! The finished rows are read back as a table, so that tests and keys work on them as on any other.

use std::sync::{Arc, OnceLock};

use super::deliver::Destination;
use super::sort::Records;
use super::source::FrameMapper;
use super::top::{Limit, Standing, TopRows};
use crate::frame::{Columns, Conventions, Frame, Key, Keys, Type};
use crate::table::escapes::split_unescaped;
use crate::table::{Label, RowWriter};
use crate::text::as_text;
use crate::typed::Field;
use crate::{
    Batches, Config, Emitter, Encoder, Error, Format, InputFormat, Job, Mapper, Quotes, Result, Table, TaskResult,
};

/// Which rows of a result are written, and in which order. Its columns are those of the result, such as `sum_amount`,
/// and have the types of their keys and figures.
#[derive(Clone, Debug, Default)]
pub struct Refinement {
    /// Tests, all of which a row has to pass.
    pub having: Vec<String>,
    /// `COL[:TYPE][:desc],...`. It also says which rows are the top ones. Ties stay in the order of their keys.
    pub order_by: Option<String>,
    /// `COL[:TYPE][:desc],...`. Writes the top rows for each value of these columns, in the order of those values.
    pub per: Option<String>,
}

/// A column of a result.
pub(super) struct ResultColumn {
    pub(super) name: Vec<u8>,
    pub(super) kind: Type,
    /// Cells that are spelt as its own are.
    pub(super) sample: Vec<Vec<u8>>,
}

impl ResultColumn {
    pub(super) fn like(name: &[u8], kind: Type, example: &[u8]) -> Self {
        Self { name: name.into(), kind, sample: vec![example.into()] }
    }
}

/// What the rows of a result are like.
pub(super) struct Shape {
    pub(super) columns: Vec<ResultColumn>,
    /// Their types, as far as a typed table tells them.
    pub(super) fields: Vec<Field>,
    pub(super) writer: RowWriter,
    /// Whether the first column is a line of text as it was, which may have separators in it.
    pub(super) starts_with_line: bool,
}

/// Gives the shape of the result once the input is open; `None` if that was empty.
type Describe = Box<dyn Fn() -> Result<Option<Shape>> + Send + Sync>;

/// Adds a rank to a finished row. The lowest rank comes first.
pub(super) fn append_rank(row: &mut Encoder<'_>, rank: &[u8]) {
    row.raw(rank);
    row.array((rank.len() as u32).to_le_bytes());
}

/// A refinement, with the columns that it needs.
pub(super) struct Refiner {
    top: Option<u64>,
    /// Whether the order is that of the ranks which the rows bring.
    is_ranked: bool,
    reads_columns: bool,
    columns: Columns,
    order: Keys,
    per: Keys,
    describe: Describe,
    bound: OnceLock<Result<Option<Bound>>>,
}

/// A reader of the rows, and the keys with the types that their columns have.
struct Bound {
    shape: Shape,
    reader: Batches,
    columns: Columns,
    order: Keys,
    per: Keys,
}

impl Refiner {
    pub(super) fn new(
        (refinement, top): (&Refinement, Option<u64>),
        conventions: Conventions,
        describe: Describe,
        config: &Config,
    ) -> Result<Arc<Self>> {
        if refinement.per.is_some() && top.is_none() {
            return Err(Error::usage("--per needs --top"));
        }
        let mut columns = Columns::of_tests("--having", &refinement.having, conventions, config)?;
        let mut keys = |specs: &Option<String>| {
            let specs = specs.iter().flat_map(|specs| split_unescaped(specs, b','));
            specs.map(|spec| columns.key(spec, Type::Natural)).collect::<Result<_>>().map(Keys::new)
        };
        let (order, per) = (keys(&refinement.order_by)?, keys(&refinement.per)?);
        let reads_columns = !refinement.having.is_empty() || !order.parts.is_empty() || !per.parts.is_empty();
        let is_ranked = top.is_some() && order.parts.is_empty();
        Ok(Arc::new(Self { top, is_ranked, reads_columns, columns, order, per, describe, bound: OnceLock::new() }))
    }

    /// Whether each row has to come with [its rank](append_rank).
    pub(super) fn needs_ranks(&self) -> bool {
        self.is_ranked
    }

    /// The configuration that the job has to run with.
    pub(super) fn reserve(&self, config: &Config) -> Config {
        self.columns.reserve(config)
    }

    /// Prepares the shuffle that makes the rows for the parts, unless another comes after it.
    pub(super) fn divide<'a, V: crate::Data + ?Sized>(
        &self,
        job: Job<'a, [u8], V>,
        to: &Destination,
    ) -> Job<'a, [u8], V> {
        if self.order.parts.is_empty() { to.divide(job) } else { job }
    }

    /// The rows that are to be written.
    pub(super) fn apply<'a>(self: &Arc<Self>, rows: Job<'a, [u8], ()>, to: &Destination) -> Result<Job<'a, [u8], ()>> {
        let limit = self.top.map(|count| Limit { count, unique: false });
        if limit.is_none() && !self.reads_columns {
            return Ok(rows);
        }
        let chooser = Chooser { refiner: self.clone(), top_rows: limit.map(TopRows::new), waiting: Waiting::default() };
        match limit {
            Some(limit) => limit.of(rows.then::<[u8], [u8]>(chooser), to),
            None if self.order.parts.is_empty() => Ok(rows.then::<[u8], ()>(chooser)),
            None => Ok(to.divide_records(rows.then::<[u8], [u8]>(chooser)).reduce(Records { unique: false })),
        }
    }

    /// Fails if the result lacks a column that is asked for.
    pub(super) fn check(&self) -> Result<()> {
        self.bound().map(drop)
    }

    fn bound(&self) -> Result<Option<&Bound>> {
        if !self.reads_columns {
            return Ok(None);
        }
        let bound = self.bound.get_or_init(|| (self.describe)()?.map(|shape| self.bind(shape)).transpose());
        bound.as_ref().map(Option::as_ref).map_err(|error| error.copy().at(Default::default()))
    }

    /// A reader of the rows, and the column that each of its selected ones is.
    ///
    /// Which rows come first depends on the threads, so nothing is inferred from them. A table of text is begun with a
    /// row whose cells are the numbers of their columns.
    fn table(&self, shape: &Shape) -> Result<(Table, Vec<Option<usize>>)> {
        let (mut writer, mut table) = (shape.writer.clone(), self.columns.select_in(Table::new(shape.writer.format())));
        if writer.format() == Format::Parquet {
            let named = |(field, column): (&Field, &ResultColumn)| Field {
                name: as_text(&column.name).into(),
                ..field.clone()
            };
            table = table.with_fields(shape.fields.iter().zip(&shape.columns).map(named).collect());
            let selected = table.schema().iter().flat_map(|schema| &schema.selected).copied().map(Some).collect();
            return Ok((table, selected));
        }
        let mut header = Vec::new();
        if !writer.is_json() {
            let quotes = if writer.is_quoting() { Quotes::Doubled } else { Quotes::None };
            table = table.separator(writer.separator()).header(true).quotes(quotes).skip_lines(0);
            header = writer.clone().header(&shape.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>());
        }
        for (index, column) in shape.columns.iter().enumerate() {
            writer.spelt(&Label::new(&column.name).0, index.to_string().as_bytes());
        }
        let numbers = writer.end();
        table.begin(&[&header, numbers].concat(), true)?;
        table.read(numbers, 0, |_, _| Ok(()))?;
        let number = |cells: &Vec<Vec<u8>>| str::from_utf8(cells.first()?).ok()?.parse().ok();
        let selected = table.schema().iter().flat_map(|schema| &schema.sample).map(number).collect();
        Ok((table, selected))
    }

    fn bind(&self, mut shape: Shape) -> Result<Bound> {
        if shape.starts_with_line {
            shape.writer = shape.writer.into_csv();
        }
        let of_result = |error: Error| error.advise("--having, --order-by and --per name the result's columns");
        let (table, selected) = self.table(&shape).map_err(of_result)?;
        let mut schema = table.schema().cloned().unwrap_or_default();
        let selected: Vec<_> = selected.into_iter().map(|index| shape.columns.get(index?)).collect();
        schema.sample =
            selected.iter().map(|column| column.map_or(Vec::new(), |column| column.sample.clone())).collect();
        let has_commas = self.columns.writes_decimal_commas(shape.writer.format(), Some(shape.writer.separator()));
        let columns = self.columns.with_decimal_commas(has_commas).bind(&table, &schema)?;
        table.check_columns_found().and_then(|()| columns.check(&table)).map_err(of_result)?;
        let typed = |key: &Key| match columns.selected(key.column).and_then(|index| selected[index]) {
            Some(column) if key.kind == Type::Natural && column.kind != Type::Natural => {
                Key { kind: column.kind, ..key.clone() }
            }
            _ => key.typed_by_looks(&columns),
        };
        let [order, per] = [&self.order, &self.per].map(|keys| Keys::new(keys.parts.iter().map(typed).collect()));
        Ok(Bound { shape, reader: table.batches(), columns, order, per })
    }

    /// Makes `mapper` fail on its first rows if the result lacks a column, and not once it has read them all.
    pub(super) fn checking<M>(self: &Arc<Self>, mapper: M) -> Checking<M> {
        Checking(self.clone(), mapper)
    }
}

#[derive(Clone)]
pub(super) struct Checking<M>(Arc<Refiner>, M);

impl<V: ?Sized, M: FrameMapper<[u8], V>> FrameMapper<[u8], V> for Checking<M> {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], V>) -> TaskResult {
        self.0.check()?;
        self.1.map(frame, out)
    }

    fn combines(&self) -> bool {
        self.1.combines()
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], V>) -> TaskResult {
        self.1.cleanup(out)
    }
}

impl Shape {
    /// Appends `row` in a form that reads back as one record with the columns of the shape.
    fn append_readable(&self, row: &[u8], text: &mut Vec<u8>) {
        let (line, separator) = (row.strip_suffix(b"\n").unwrap_or(row), self.writer.separator());
        if self.starts_with_line {
            let end = memchr::memrchr_iter(separator, line).nth(self.columns.len() - 2).unwrap_or(line.len());
            text.push(b'"');
            for piece in line[..end].split_inclusive(|&byte| byte == b'"') {
                text.extend_from_slice(piece);
                text.extend(piece.ends_with(b"\"").then_some(b'"'));
            }
            text.push(b'"');
            return text.extend_from_slice(&row[end..]);
        }
        text.extend_from_slice(line);
        // A row of empty cells would be no record, so its last figure gets a mark for a missing value.
        if self.writer.format() != Format::Parquet
            && line.iter().all(|&byte| byte == separator || byte.is_ascii_whitespace())
        {
            text.extend_from_slice(b"\\N");
        }
        text.push(b'\n');
    }
}

/// Rows that wait to be read as a batch.
#[derive(Clone, Default)]
struct Waiting {
    /// As they came, and as they are read.
    rows: Vec<u8>,
    text: Vec<u8>,
    /// Where each starts in both.
    starts: Vec<[usize; 2]>,
}

#[derive(Clone)]
struct Chooser {
    refiner: Arc<Refiner>,
    top_rows: Option<TopRows>,
    waiting: Waiting,
}

impl Refiner {
    /// A row as it came, and its rank if it has one.
    fn unranked<'r>(&self, row: &'r [u8]) -> (&'r [u8], &'r [u8]) {
        match row.split_last_chunk().filter(|_| self.is_ranked) {
            Some((rest, rank_len)) => rest.split_at(rest.len() - u32::from_le_bytes(*rank_len) as usize),
            None => (row, &[]),
        }
    }

    /// Takes in `row`, or `None` at the end, and in time calls `each` with every row that passes the tests.
    fn choose(
        &self,
        row: Option<&[u8]>,
        waiting: &mut Waiting,
        mut each: impl FnMut(Standing<'_>, &[u8]) -> TaskResult,
    ) -> TaskResult {
        let Some(bound) = self.bound()? else {
            let row = row.map(|row| self.unranked(row));
            return row.map_or(Ok(()), |(row, order)| each(Standing { order, ..Standing::default() }, row));
        };
        if let Some(row) = row {
            waiting.starts.push([waiting.rows.len(), waiting.text.len()]);
            waiting.rows.extend_from_slice(row);
            bound.shape.append_readable(self.unranked(row).0, &mut waiting.text);
            if waiting.text.len() < 32 << 10 {
                return Ok(());
            }
        }
        let Waiting { rows, text, mut starts } = std::mem::take(waiting);
        starts.push([rows.len(), text.len()]);
        let mut index = 0;
        bound.reader.read(&text, 0, |_, batch| {
            let mut frame = Frame::new(batch, &bound.columns, 0);
            // An offset in these rows is none in the input.
            let failure = |frame: &Frame<'_>, fault| Err(frame.explain(fault).at(Default::default()).into());
            if let Some(passing) = frame.passing() {
                passing
                    .faults
                    .iter()
                    .min_by_key(|fault| fault.row)
                    .map_or(TaskResult::Ok(()), |&fault| failure(&frame, fault))?;
                frame = frame.filter(&passing.values);
            }
            let faults = bound.per.parts.iter().chain(&bound.order.parts).flat_map(|key| frame.faults(key));
            faults.min_by_key(|fault| fault.row).map_or(Ok(()), |&fault| failure(&frame, fault))?;
            let [groups, orders] =
                [&bound.per, &bound.order].map(|keys| (!keys.parts.is_empty()).then(|| keys.encoder(&frame).cells()));
            for row in 0..frame.len() {
                index += starts[index..].iter().take_while(|[_, start]| (*start as u64) < frame.position(row)).count();
                // A line break in a computed cell that cannot be quoted starts no row of the result.
                if starts[index][1] as u64 == frame.position(row) {
                    let (text, rank) = self.unranked(&rows[starts[index][0]..starts[index + 1][0]]);
                    let group = groups.as_ref().map_or(&[][..], |groups| groups.get(row));
                    let order = orders.as_ref().map_or(rank, |orders| orders.get(row));
                    each(Standing { group, order, ..Standing::default() }, text)?;
                }
            }
            Ok(())
        })
    }
}

/// For `--having` alone, which keeps the order.
impl Mapper<(Vec<u8>, ()), [u8], ()> for Chooser {
    fn map(&mut self, _: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.refiner.choose(Some(row), &mut self.waiting, |_, row| out.emit(row, ()))
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.refiner.choose(None, &mut self.waiting, |_, row| out.emit(row, ()))
    }
}

impl Chooser {
    fn reorder(&mut self, row: Option<&[u8]>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.refiner.choose(row, &mut self.waiting, |standing, row| match &mut self.top_rows {
            Some(top_rows) => top_rows.offer(standing, row, out),
            None => out.emit(standing.order, row),
        })
    }
}

impl Mapper<(Vec<u8>, ()), [u8], [u8]> for Chooser {
    fn map(&mut self, _: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.reorder(Some(row), out)
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.reorder(None, out)?;
        self.top_rows.as_mut().map_or(Ok(()), |top_rows| top_rows.finish(out))
    }
}
