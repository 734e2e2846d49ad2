//! The reducers: they merge the states of each group, and turn those into a row.

use std::sync::Arc;

use super::figures::{Formula, Plan};
use super::gathered::{Gathered, LEAST_MEMORY, Selector};
use super::lists::QUANTILE_SHARD;
use super::picks::Pick;
use super::result::Figures;
use super::states::{COUNTED, FIXED, HISTOGRAM, States};
use super::varint;
use crate::frame::Dictionary;
use crate::ops::deliver::EncodeWith;
use crate::ops::plan::handover::Slot;
use crate::ops::source::PerTask;
use crate::table::RowWriter;
use crate::typed::packed;
use crate::value::decimal::{DECIMALS, Decimal};
use crate::{Decoder, Emitter, Encoder, Reducer, Result, Task, TaskResult, Values};

/// The lists of one group, and what is found from them.
struct ListTotals {
    gathered: Vec<Gathered>,
    distinct: Vec<u64>,
    quantiles: Vec<Vec<Decimal>>,
    table: Dictionary,
    table_memory: usize,
    selector: Selector,
}

impl ListTotals {
    fn new(plan: &Plan, task: &Task) -> Result<Self> {
        let (lists, spare) = (plan.lists.len(), task.memory().saturating_sub(LEAST_MEMORY / 2));
        Ok(Self {
            gathered: (0..lists).map(|_| Gathered::new(task, spare / 4 / lists)).collect::<Result<_>>()?,
            distinct: vec![0; lists],
            quantiles: vec![Vec::new(); lists],
            table: Dictionary::default(),
            table_memory: spare / 4 * 3,
            selector: Selector::default(),
        })
    }

    /// Takes in the sections of a group's values, and gives `fixed` those that are not of lists.
    #[inline(always)]
    fn merge(
        &mut self,
        plan: &Plan,
        values: &mut Values<'_, [u8], [u8]>,
        mut fixed: impl FnMut(&mut Decoder<'_>) -> Result<()>,
    ) -> Result<()> {
        while let Some(value) = values.next()? {
            let mut input = Decoder::new(value);
            while !input.rest().is_empty() {
                match input.byte()? {
                    FIXED => fixed(&mut input)?,
                    COUNTED => {
                        let list = usize::from(input.byte()?);
                        self.distinct[list] += u64::from_le_bytes(input.array()?);
                    }
                    HISTOGRAM => {
                        let gathered = &mut self.gathered[usize::from(input.byte()?)];
                        for _ in 0..varint::read(&mut input)? {
                            gathered.announce(varint::read(&mut input)? as usize, varint::read(&mut input)? as u64);
                        }
                    }
                    list => {
                        let (list, values) = (usize::from(list), varint::read_bytes(&mut input)?);
                        self.gathered[list].offer(values, &plan.lists[list].quantiles)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, plan: &Plan, task: &Task) -> Result<()> {
        for (index, (list, gathered)) in plan.lists.iter().zip(&mut self.gathered).enumerate() {
            if list.is_distinct {
                self.distinct[index] += gathered.count_distinct(&mut self.table, self.table_memory, task)?;
            } else {
                self.quantiles[index] = gathered.quantiles(&list.quantiles, &mut self.selector)?;
            }
            gathered.clear();
        }
        Ok(())
    }
}

/// With no groups: counts the distinct values of each shard, and passes all else on.
#[derive(Clone)]
pub(super) struct ShardCounter {
    figures: Arc<Figures>,
    lists: PerTask<ListTotals>,
}

impl ShardCounter {
    pub(super) fn new(figures: &Arc<Figures>) -> Self {
        Self { figures: figures.clone(), lists: PerTask::new() }
    }
}

impl Reducer<[u8], [u8], [u8], [u8]> for ShardCounter {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        4
    }

    fn reduce(
        &mut self,
        shard: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        if shard.is_empty() || shard == [QUANTILE_SHARD as u8] {
            while let Some(value) = values.next()? {
                out.emit(shard, value)?;
            }
            return Ok(());
        }
        let plan = &self.figures.plan;
        let lists = self.lists.get_or_make(|| ListTotals::new(plan, out.task()))?;
        lists.distinct.fill(0);
        lists.merge(plan, values, |_| Ok(()))?;
        lists.finish(plan, out.task())?;
        let write = |value: &mut Encoder<'_>| {
            for (count, index) in lists.distinct.iter().zip(0..) {
                value.array([COUNTED, index]);
                value.array(count.to_le_bytes());
            }
            Ok(())
        };
        out.emit(&shard[..0], EncodeWith(write))
    }
}

#[derive(Clone)]
pub(super) struct Merger {
    figures: Arc<Figures>,
    totals: PerTask<Totals>,
}

/// The merged states of one group.
struct Totals {
    picks: Vec<Pick>,
    states: States,
    lists: ListTotals,
    writer: RowWriter,
    /// What puts together the fields of a whole record, if the next step gets that as one cell.
    record: Option<RowWriter>,
    has_commas: bool,
    decimals: Vec<Option<u32>>,
    leading_slots: Vec<(Slot, usize)>,
    cell: Vec<u8>,
}

impl Merger {
    pub(super) fn new(figures: &Arc<Figures>) -> Self {
        Self { figures: figures.clone(), totals: PerTask::new() }
    }
}

impl Totals {
    fn new(figures: &Figures, task: &Task) -> Result<Self> {
        let (plan, writer) = (&figures.plan, figures.writer());
        let picks = plan.picks(figures.source.columns()?, writer.format());
        let (mut states, lists) = (States::new(plan, &picks), ListTotals::new(plan, task)?);
        states.reset(1);
        let has_fields = plan.is_by_records() && figures.source.format().is_compared_by_fields();
        Ok(Self {
            picks,
            states,
            lists,
            writer,
            record: (has_fields && figures.gives_cells()).then(|| figures.source.writer()),
            has_commas: figures.has_commas()?,
            decimals: figures.decimals()?,
            leading_slots: figures.leading_slots()?,
            cell: Vec::new(),
        })
    }

    /// Emits the row of the states so far, and starts the next group.
    #[inline(always)]
    fn emit_row(&mut self, key: &[u8], figures: &Figures, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let Self { states, lists, writer, has_commas, cell, .. } = self;
        let Figures { plan, source, .. } = figures;
        if !plan.lists.is_empty() {
            lists.finish(plan, out.task())?;
        }
        writer.start();
        for &(slot, figure) in &self.leading_slots {
            let (formula, decimals) = (&plan.outputs[figure].formula, self.decimals[figure]);
            packed::push_written(&mut writer.bytes, |cell| match (formula, slot.is_digits) {
                (&Formula::Mean(sum), true) => {
                    let (total, count) = (states.sums[sum].total(), states.sums[sum].count().into());
                    total.iter().for_each(|total| total.significant_quotient(&count, DECIMALS).write(cell));
                }
                _ => write_figure(formula, states, lists, decimals.filter(|_| !slot.is_digits), cell),
            });
        }
        let mut write_key = |writer: &mut RowWriter| {
            plan.keys.write_decoded(key, (source.columns()?, source.format(), &plan.key_labels), cell, writer)
        };
        match (self.picks.last(), &mut self.record) {
            (Some(Pick::Spelling(..)), _) => writer.rendered(states.picks[self.picks.len() - 1].entry(0).cell),
            _ if plan.is_one_group() => {}
            (_, None) => write_key(writer)?,
            (_, Some(record)) => {
                record.start();
                write_key(record)?;
                writer.verbatim(&record.bytes);
            }
        }
        for (output, &decimals) in plan.outputs.iter().zip(&self.decimals) {
            let write = |cell: &mut Vec<u8>| write_figure(&output.formula, states, lists, decimals, cell);
            match output.formula {
                Formula::Pick(_) => writer.cell(&output.label.0, write),
                _ => writer.number(&output.label.0, *has_commas, write),
            }
        }
        states.reset(1);
        lists.distinct.iter_mut().for_each(|count| *count = 0);
        out.emit(writer.end(), ())
    }
}

/// Writes nothing for a figure that has no values.
#[inline]
fn write_figure(formula: &Formula, states: &States, lists: &ListTotals, decimals: Option<u32>, out: &mut Vec<u8>) {
    /// A float needs 17 digits, and the rest make it round as the exact value would.
    const FLOAT_DIGITS: i64 = 22;
    let shown = |exact: Decimal| decimals.map(|decimals| exact.shown(decimals)).unwrap_or(exact);
    let is_rounded = decimals.is_some();
    let decimals = |zeros: &dyn Fn() -> i64| decimals.unwrap_or_else(|| (FLOAT_DIGITS + zeros()).max(0) as u32);
    let mut write_count = |count: u64| out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    let decimal = match *formula {
        Formula::Count => return write_count(states.counts[0]),
        Formula::Distinct(list) => return write_count(lists.distinct[list]),
        Formula::Pick(pick) => return out.extend_from_slice(states.picks[pick].entry(0).cell),
        Formula::Sum(sum) if is_rounded => states.sums[sum].total().map(shown),
        Formula::Sum(sum) => return states.sums[sum].write_total(out),
        Formula::Mean(sum) => {
            let count = Decimal::from(states.sums[sum].count());
            states.sums[sum]
                .total()
                .map(|total| total.divided(&count, decimals(&|| count.magnitude() - total.magnitude())))
        }
        Formula::Stddev { sum, squares } => {
            let count = states.sums[sum].count();
            states.sums[sum].total().zip(states.sums[squares].total()).filter(|_| count > 1).map(|(sum, squares)| {
                let spread = squares.times(&count.into()).minus(&sum.times(&sum));
                let pairs = Decimal::from(count).times(&(count - 1).into());
                spread.root_of_divided(&pairs, decimals(&|| (pairs.magnitude() - spread.magnitude()) / 2))
            })
        }
        Formula::Quantile { list, index } => lists.quantiles[list].get(index).cloned().map(shown),
    };
    decimal.iter().for_each(|decimal| decimal.write(out));
}

impl Reducer<[u8], [u8], [u8], ()> for Merger {
    /// With no groups, one task makes the one row, even of no records.
    fn is_stateless(&self) -> bool {
        !self.figures.plan.is_one_group()
    }

    fn copies(&self) -> usize {
        4
    }

    #[inline(never)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        let (figures, plan) = (&*self.figures, &self.figures.plan);
        let totals = self.totals.get_or_make(|| Totals::new(figures, out.task()))?;
        totals.lists.merge(
            plan,
            values,
            #[inline(always)]
            |input| totals.states.merge(plan, input),
        )?;
        // With no groups, the states come under several keys.
        if plan.is_one_group() { Ok(()) } else { totals.emit_row(key, figures, out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let (figures, plan) = (&*self.figures, &self.figures.plan);
        if plan.is_one_group() {
            let totals = self.totals.get_or_make(|| Totals::new(figures, out.task()))?;
            totals.emit_row(&[], figures, out)?;
        }
        self.totals.take();
        Ok(())
    }
}
