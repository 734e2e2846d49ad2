//! `sort --by`: a stable sort of records by typed columns.

use std::borrow::Cow;

use super::check::{Check, SplitCheck, Verdict};
use super::plan::{Plan, summary};
use super::top::{Limit, TopKey, TopRows};
use super::without_key::{RecordRestorer, RecordWithoutKey};
use crate::format::text::RowWriter;
use crate::frame::{
    Column, ColumnId, Columns, Frame, Key, Keys, Layout, Relation, Rendered, Scope, StepId, Type, chosen,
};
use crate::plan::{
    Binder, Bound, Call, Destination, FileReader, Needs, Next, Operator, Parts, Pipeline, Records, Request, Step,
    Tables, Wanted, attempt, each_row,
};
use crate::{Balance, Cells, Config, Emitter, Encoder, Error, Format, Input, Report, Result, TaskResult};

/// A sort of tables. Every record comes out as it went in.
#[derive(Clone, Debug, Default)]
pub struct TableSort {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`. By default, the whole record.
    pub by: Option<String>,
    /// Keeps only the first record of each key.
    pub unique: bool,
    /// Writes only the first so many records.
    pub limit: Option<u64>,
    /// `COL[:TYPE][:desc],...`. The `limit` holds for each value of these columns, and the result is in their order.
    pub per: Option<String>,
}

impl TableSort {
    fn keys(&self, scope: &mut Scope, columns: &mut Columns) -> Result<Keys> {
        Ok(match self.by {
            Some(_) => scope.ordering_keys(columns, self.by.as_deref())?,
            None if scope.relation.format() == Format::Parquet => scope.relation.column_keys(columns),
            None => scope.relation.whole_key(columns, scope.step, false),
        })
    }

    /// Sorts the records.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if self.per.is_some() && self.limit.is_none() {
            return Err(Error::usage("--per needs --limit"));
        }
        let (mut input, columns) = (binder.input(&self.tables, earlier, to)?, &mut binder.columns);
        let (keys, per) =
            (self.keys(&mut input.scope, columns)?, input.scope.keys(columns, self.per.as_deref(), Type::Natural)?);
        input.project(columns, to, false)?;
        let sort = Sort { keys, per, by: self.by.clone(), unique: self.unique, limit: self.limit };
        Ok(sort.after(binder.finish(input), binder))
    }

    /// Checks that the records are in order; strictly so if `unique`.
    pub fn check(&self, check: Check, config: &Config) -> Result<Verdict> {
        let nowhere = Destination::default();
        let bind = |binder: &mut Binder<'_>| {
            let (mut input, columns) = (binder.input(&self.tables, None, &nowhere)?, &mut binder.columns);
            let (keys, mut shown) = (self.keys(&mut input.scope, columns)?, input.scope.relation.clone());
            if shown.format() == Format::Parquet {
                shown = Relation { dialect: RowWriter::new(Format::Csv, None), ..shown };
            }
            let record = shown.record(columns, input.scope.step);
            Ok((binder.finish(input), keys, record))
        };
        attempt(config, &nowhere, bind, |(rows, keys, record), run| {
            let call = Call { step: &rows.step, wanted: Wanted::of(keys.columns().chain([record]).collect()), run };
            let checker = Checker { check, keys: &keys, record, is_strict: self.unique, config: &run.config };
            let mut verdict =
                call.start()?.read_with(checker).ok_or_else(|| Error::usage("only files are checked"))??;
            if verdict.disorder.is_none() {
                run.reports.add(verdict.report);
                verdict.report = run.finish()?;
            } else {
                // The rows that have not been read may show the keys to be text, in whose order these are.
                run.columns.refuse_guesses()?;
            }
            Ok(verdict)
        })
    }
}

struct Checker<'c> {
    check: Check,
    keys: &'c Keys,
    record: ColumnId,
    is_strict: bool,
    config: &'c Config,
}

impl FileReader for Checker<'_> {
    type Outcome = Result<Verdict>;

    fn read<I: Input>(
        self,
        input: I,
        frames: impl Fn(&I::Record, Next<'_>) -> TaskResult + Clone + Send + Sync,
    ) -> Result<Verdict> {
        let visit = move |_: u64, batch: &I::Record, split: &mut SplitCheck| {
            frames(batch, &mut |frame| {
                let (encoder, records) = (self.keys.encoder(frame), &frame.cells(self.record).values);
                each_row(frame, |row| {
                    Ok(split
                        .add(frame.position(row), records.get(row), |key| Encoder::fill(key, encoder.writer(row)))?)
                })
            })
        };
        self.check.run(input, visit, self.is_strict, self.config)
    }
}

/// The step that sorts its rows by `per` and then by `keys`.
pub(super) struct Sort {
    pub(super) keys: Keys,
    pub(super) per: Keys,
    /// The keys as the user has spelt them.
    pub(super) by: Option<String>,
    pub(super) unique: bool,
    pub(super) limit: Option<u64>,
}

impl Sort {
    /// A sort of all the rows by `keys`, which a description of the plan calls `by`.
    pub(super) fn by(keys: Keys, by: String) -> Self {
        Self { keys, per: Keys::default(), by: Some(by), unique: false, limit: None }
    }

    /// A sort that puts rows back in the order of the [positions](Columns::positions) in `column`.
    pub(super) fn by_position(column: ColumnId) -> Self {
        Self::by(Keys::new(vec![Key::of(column, Type::Num)]), "position in the input".into())
    }

    pub(super) fn after(self, input: Bound, binder: &mut Binder<'_>) -> Bound {
        self.numbered(binder.step_id(&[&input.step]), input, &binder.columns)
    }

    /// The same as the step that has been given the number `id`.
    pub(super) fn numbered(mut self, id: StepId, mut input: Bound, columns: &Columns) -> Bound {
        [self.per, self.keys] = [self.per, self.keys].map(|keys| keys.preferring_words(columns));
        input.relation.order =
            self.per.parts.iter().chain(self.keys.parts.iter().filter(|_| !self.keys.is_whole)).cloned().collect();
        Bound { step: Step::new(id, self, vec![input.step]), ..input }
    }

    fn keeps_all(&self) -> bool {
        self.limit.is_none() && !self.unique
    }

    /// The few rows that are within its limit, if those are best found by a job that reads only their keys. Each row that is among the
    /// best for a while would otherwise have a page of every column decoded.
    fn top_rows_by_keys<'p>(&'p self, call: &Call<'p>) -> Result<Option<Pipeline<'p>>> {
        const FEW: u64 = 1000;
        let (input, keys) = (call.input(0), self.keys.columns().collect::<Vec<_>>());
        let reads = |columns: &[ColumnId]| call.columns().parts_of(columns, Column::is_leaf).len();
        let pays = self.per.parts.is_empty()
            && call.run.config.runs_at_once()
            && input.files().is_some_and(|files| files.decodes_late())
            && reads(&input.wanted.columns) > reads(&keys);
        let Some(count) = self.limit.filter(|&count| count <= FEW && pays) else { return Ok(None) };
        let offer = move |frame: &Frame<'_>, top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
            offer_rows(frame, [&self.per, &self.keys], None, top_rows, out)
        };
        let positions = Limit { count, unique: self.unique }.positions(
            input.clone().with_columns(&keys).start()?,
            call.run,
            offer,
        )?;
        let mut again = input;
        again.wanted.is_repeated = true;
        Ok(Some(again.start()?.then(move |frame, next| {
            let first = positions.partition_point(|position| position < frame.positions().start());
            if !positions.get(first).is_some_and(|position| frame.positions().contains(position)) {
                return Ok(());
            }
            let is_kept = |row: usize| positions.binary_search(&frame.position(row)).is_ok();
            frame.with_rows(&(0..frame.len()).map(is_kept).collect::<Vec<_>>(), next)
        })))
    }

    /// Whether it makes no difference to the later steps.
    fn is_idle(&self, call: &Call<'_>) -> bool {
        self.keeps_all() && !call.wanted.sees_order
    }
}

impl Operator for Sort {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        let first = self.limit.map_or(String::new(), |count| format!(", the first {count}"));
        vec![summary("sort", self.by.as_deref()) + if self.is_idle(call) { ", in no order" } else { &first }]
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        let needs =
            Needs { passes_tests: self.keeps_all(), ..Needs::of(self.keys.columns().chain(self.per.columns())) };
        if self.is_idle(call) { Needs::NOTHING } else { needs }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let pipeline = self.top_rows_by_keys(call)?.map_or_else(|| call.input(0).start(), Ok)?;
        let (layout, unique) = (call.layout(0), self.unique);
        if self.is_idle(call) {
            return Ok(pipeline.unordered_if(true));
        } else if let Some(count) = self.limit {
            let offer = move |frame: &Frame<'_>, top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
                offer_rows(frame, [&self.per, &self.keys], Some(&layout), top_rows, out)
            };
            return Limit { count, unique }.of(pipeline, call, offer);
        }
        Ok(sorted(pipeline, &self.keys, layout, (unique, call.wanted.parts), call.columns()))
    }
}

/// The rows of `pipeline` in the order of `keys`, or if they are to be `unique`, the first row of each key. They cross the shuffle in `layout`.
pub(super) fn sorted<'p>(
    pipeline: Pipeline<'p>,
    keys: &'p Keys,
    layout: Layout,
    (unique, parts): (bool, Parts),
    columns: &'p Columns,
) -> Pipeline<'p> {
    let own = layout.clone();
    let are_records = layout.bare().is_some_and(|column| columns.is_line(column));
    let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
        let (encoder, rows) = (keys.encoder(frame), own.pack(frame)?);
        match &rows {
            Rendered::Whole(records) if are_records => each_row(
                frame,
                #[inline(always)]
                |row| match RecordWithoutKey::of(records.get(row), row, &encoder) {
                    Some(without_key) => without_key.emit(&encoder, row, out),
                    None => out.emit_with(encoder.writer(row), records.get(row)),
                },
            ),
            _ => each_row(
                frame,
                #[inline(always)]
                |row| out.emit_with(encoder.writer(row), rows.row(row)),
            ),
        }
    });
    let job = parts.divide(job, if unique { Balance::Keys } else { Balance::Pairs });
    match are_records {
        true => Pipeline::reduced(columns, job, RecordRestorer { unique }, layout),
        false => Pipeline::reduced(columns, job, Records { unique }, layout),
    }
}

/// Offers `top_rows` the rows that the rank of their first key does not rule out. With no `layout`, a row is its position.
fn offer_rows(
    frame: &Frame<'_>,
    [per, keys]: [&Keys; 2],
    layout: Option<&Layout>,
    top_rows: &mut TopRows,
    out: &mut Emitter<'_, [u8], [u8]>,
) -> TaskResult {
    let ranks =
        keys.parts.first().filter(|_| !keys.is_whole).map_or_else(|| vec![0; frame.len()], |first| first.ranks(frame));
    let groups = (!per.parts.is_empty()).then(|| per.encoder(frame).cells());
    let codes = groups.as_ref().map(|groups| top_rows.codes(groups, out)).transpose()?;
    let keep: Vec<_> = match (&codes, top_rows.highest_rank(0)) {
        (Some(codes), _) => {
            codes.iter().zip(&ranks).map(|(&code, rank)| rank >> 1 <= top_rows.highest_rank(code)).collect()
        }
        (None, highest) => ranks.iter().map(|rank| rank >> 1 <= highest).collect(),
    };
    let origins = chosen(&keep);
    if origins.is_empty() {
        return Ok(());
    }
    let kept = frame.joined(&origins, None);
    let positions = || Cells::written(kept.len(), |row, out| out.extend(kept.position(row).to_ne_bytes()));
    let rows = layout.map_or_else(|| Ok(Rendered::Whole(Cow::Owned(positions()))), |layout| layout.pack(&kept))?;
    let orders = keys.encoder(&kept).cells();
    each_row(&kept, |row| {
        let origin = origins[row] as usize;
        let (group, code) =
            groups.as_ref().zip(codes.as_ref()).map_or((&[][..], 0), |(all, codes)| (all.get(origin), codes[origin]));
        let (rank, position) = (ranks[origin] >> 1, kept.position(row));
        let standing = TopKey { group, code, rank, order: orders.get(row), position };
        top_rows.offer(standing, rows.row(row), out)
    })
}
