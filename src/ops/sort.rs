//! `sort --by`: a stable sort of records by typed columns.

use super::abridged::{Abridged, Unabridged};
use super::check::{Check, SplitCheck, Verdict};
use super::deliver::Destination;
use super::plan::Plan;
use super::plan::handover::Rows;
use super::plan::pipeline::Feed;
use super::plan::run::Run;
use super::plan::step::{Request, Step, summary};
use super::projection::{Projected, ProjectedRow};
use super::source::{Reader, Source, each_row};
use super::tables::Tables;
use super::top::{Leading, Limit, Standing, TopRows};
use crate::frame::{Frame, Keys, Whole};
use crate::{Batch, Config, Data, Emitter, Error, Reducer, Report, Result, TaskResult, Values};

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
    fn keys(&self, reader: &mut Reader) -> Result<Keys> {
        let keys = Keys { whole: Whole::Spelling, ..reader.ordered_keys(self.by.as_deref())? };
        if keys.is_whole_record() {
            reader.needs_records(Rows::Split);
        }
        Ok(keys)
    }

    /// Sorts the records.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        if self.per.is_some() && self.limit.is_none() {
            return Err(Error::usage("--per needs --limit"));
        }
        let (to, unique, mut reader) = (request.to.clone(), self.unique, Reader::new(&self.tables, request)?);
        let (keeps_all, limit) = (self.limit.is_none() && !unique, self.limit.map(|count| Limit { count, unique }));
        let drops_order = keeps_all && !request.sees_order();
        let (mut keys, mut per) = Default::default();
        if drops_order {
            reader.keys(self.by.as_deref())?;
            reader.ignores_order();
        } else {
            (keys, per) = (self.keys(&mut reader)?, reader.keys(self.per.as_deref())?);
        }
        let mut source = reader.open_for_moving(request, false, limit.is_some())?;
        source.order = [&per.parts[..], &keys.parts].concat();
        let first = self.limit.map_or(String::new(), |count| format!(", the first {count}"));
        let step = Step::moving(summary("sort", self.by.as_deref()) + &first, &source, move |source, run| {
            let read = source.clone();
            if drops_order {
                return Ok(source.pipeline(run)?.keeping(|_| Ok(None)));
            }
            if let Some(limit) = limit {
                let offer = move |frame: &Frame<'_>, top_rows: &mut TopRows, out: &mut Emitter<'_, [u8], [u8]>| {
                    offer_rows(frame, [&per, &keys], &read, top_rows, out)
                };
                return limit.of(source.job(run, Leading(TopRows::new(limit), offer))?, &to).map(Feed::Rows);
            }
            let job = source.job(run, move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
                let (encoder, rows) = (keys.encoder(frame), read.project(frame)?);
                each_row(
                    frame,
                    #[inline(always)]
                    |row| match Abridged::of(frame, row, &encoder).filter(|_| matches!(rows, Projected::Verbatim(_))) {
                        Some(abridged) => abridged.emit(&encoder, row, out),
                        None => out.emit_with(encoder.writer(row), ProjectedRow(&rows, row)),
                    },
                )
            })?;
            let job = if unique { to.divide(job) } else { to.divide_records(job) };
            Ok(Feed::Rows(job.reduce(Unabridged { unique, source: source.clone() })))
        });
        Ok(Step { drops_order, passes_tests: [keeps_all; 2], ..step })
    }

    /// Checks that the records are in order; strictly so if `unique`.
    pub fn check(&self, check: Check, config: &Config) -> Result<Verdict> {
        let mut reader = Reader::new(&self.tables, &Request::alone(&Destination::default(), &Run::new(config)))?;
        let keys = self.keys(&mut reader)?;
        let source = reader.open(Rows::Split)?;
        let admitting = source.clone();
        let visit = move |_: u64, batch: &Batch, split: &mut SplitCheck| {
            admitting.admit(batch, 0, &mut |frame| {
                let encoder = keys.encoder(frame);
                each_row(frame, |row| {
                    Ok(split.add(frame.position(row), &frame.legible(row), |key| {
                        crate::Encoder::fill(key, encoder.writer(row))
                    })?)
                })
            })
        };
        let config = &config.clone().task_memory(config.task_memory + source.task_memory());
        let verdict = check.run(source.take_scan(), visit, self.unique, config)?;
        if verdict.disorder.is_some() {
            Ok(verdict)
        } else {
            Ok(Verdict { report: source.account(verdict.report)?, ..verdict })
        }
    }
}

/// Offers `top_rows` the rows that the rank of their first key does not rule out.
fn offer_rows(
    frame: &Frame<'_>,
    [per, keys]: [&Keys; 2],
    source: &Source,
    top_rows: &mut TopRows,
    out: &mut Emitter<'_, [u8], [u8]>,
) -> TaskResult {
    let ranks = keys.parts.first().map_or_else(|| vec![0; frame.len()], |first| first.ranks(frame));
    let groups = (!per.parts.is_empty()).then(|| per.encoder(frame).cells());
    let keep: Vec<_> = match (&groups, top_rows.highest_rank(&[])) {
        (Some(groups), _) => {
            groups.iter().zip(&ranks).map(|(group, rank)| rank >> 1 <= top_rows.highest_rank(group)).collect()
        }
        (None, highest) => ranks.iter().map(|rank| rank >> 1 <= highest).collect(),
    };
    if !keep.contains(&true) {
        return Ok(());
    }
    let (kept, origins) = (frame.filter(&keep), (0..frame.len()).filter(|&row| keep[row]).collect::<Vec<_>>());
    let (orders, rows) = (keys.encoder(&kept).cells(), source.project(&kept)?);
    each_row(&kept, |row| {
        let (group, rank) =
            (groups.as_ref().map_or(&[][..], |groups| groups.get(origins[row])), ranks[origins[row]] >> 1);
        let standing = Standing { group, rank, order: orders.get(row), position: kept.position(row) };
        top_rows.offer(standing, ProjectedRow(&rows, row), out)
    })
}

/// Emits the values, which are records: all of them, or the first of each key.
#[derive(Clone)]
pub(super) struct Records {
    pub(super) unique: bool,
}

impl<K: Data + ?Sized> Reducer<K, [u8], [u8], ()> for Records {
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(&mut self, _: &K, records: &mut Values<'_, K, [u8]>, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        while let Some(record) = records.next()? {
            out.emit(record, ())?;
            if self.unique {
                break;
            }
        }
        Ok(())
    }
}
