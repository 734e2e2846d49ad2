//! The reducers: they merge the states of each group, and turn those into a row.

use std::sync::Arc;

use super::figures::{Formula, Plan};
use super::gathered::{Gathered, LEAST_MEMORY, Selector};
use super::lists::QUANTILE_SHARD;
use super::picks::Pick;
use super::states::{COUNTED, FIXED, HISTOGRAM, States};
use super::varint;
use crate::frame::{Dictionary, MISSING};
use crate::ops::deliver::EncodeWith;
use crate::ops::refine::append_rank;
use crate::ops::source::{PerTask, Source};
use crate::table::RowWriter;
use crate::typed::Kind;
use crate::value::decimal::{DECIMALS, Decimal};
use crate::value::number::{Marks, Number};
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
    plan: Arc<Plan>,
    lists: PerTask<ListTotals>,
}

impl ShardCounter {
    pub(super) fn new(plan: &Arc<Plan>) -> Self {
        Self { plan: plan.clone(), lists: PerTask::new() }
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
        let lists = self.lists.get_or_make(|| ListTotals::new(&self.plan, out.task()))?;
        lists.distinct.fill(0);
        lists.merge(&self.plan, values, |_| Ok(()))?;
        lists.finish(&self.plan, out.task())?;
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
pub(super) struct Rows {
    plan: Arc<Plan>,
    source: Source,
    is_ranked: bool,
    totals: PerTask<Totals>,
}

/// The merged states of one group.
struct Totals {
    picks: Vec<Pick>,
    states: States,
    lists: ListTotals,
    writer: RowWriter,
    /// Whether computed numbers get a decimal comma.
    has_commas: bool,
    /// The decimals that each figure is rounded at. With `None`, it has at least all the digits of a float.
    decimals: Vec<Option<u32>>,
    cell: Vec<u8>,
    rank: Vec<u8>,
}

impl Rows {
    pub(super) fn new(plan: &Arc<Plan>, source: &Source, is_ranked: bool) -> Self {
        Self { plan: plan.clone(), source: source.clone(), is_ranked, totals: PerTask::new() }
    }
}

impl Totals {
    fn new(plan: &Plan, source: &Source, task: &Task) -> Result<Self> {
        let (writer, columns) = (source.writer(), source.columns()?);
        let (picks, has_commas) = (
            plan.picks(columns, writer.format()),
            columns.writes_decimal_commas(writer.format(), Some(writer.separator())),
        );
        let (mut states, lists) = (States::new(plan, &picks), ListTotals::new(plan, task)?);
        states.reset(1);
        let fields = source.schema().map(|schema| plan.fields(columns, schema)).unwrap_or_default();
        let is_float = |from_end| fields.iter().nth_back(from_end).is_some_and(|field| field.kind == Kind::FLOAT);
        let decimals = plan.outputs.iter().zip((0..plan.outputs.len()).rev()).map(|(output, from_end)| {
            let is_rounded = match output.formula {
                Formula::Mean(_) | Formula::Stddev { .. } => plan.decimals != DECIMALS || !is_float(from_end),
                _ => output.key.as_ref().is_some_and(|key| columns.is_approximate(key.column)),
            };
            is_rounded.then_some(plan.decimals)
        });
        Ok(Self {
            picks,
            states,
            lists,
            writer,
            has_commas,
            decimals: decimals.collect(),
            cell: Vec::new(),
            rank: Vec::new(),
        })
    }

    /// Emits the row of the states so far, and starts the next group.
    #[inline(always)]
    fn emit_row(
        &mut self,
        key: &[u8],
        plan: &Plan,
        source: &Source,
        is_ranked: bool,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        let Self { states, lists, writer, has_commas, .. } = self;
        if !plan.lists.is_empty() {
            lists.finish(plan, out.task())?;
        }
        writer.start();
        match self.picks.last() {
            Some(Pick::Spelling(..)) => writer.rendered(states.picks[self.picks.len() - 1].entry(0).cell),
            _ if plan.is_one_group() => {}
            _ => plan.keys.write_decoded(
                key,
                (source.columns()?, source.format(), &plan.key_labels),
                &mut self.cell,
                writer,
            )?,
        }
        for (output, &decimals) in plan.outputs.iter().zip(&self.decimals) {
            let write = |cell: &mut Vec<u8>| write_figure(&output.formula, states, lists, decimals, cell);
            match output.formula {
                Formula::Pick(_) => writer.cell(&output.label.0, write),
                _ => writer.number(&output.label.0, *has_commas, write),
            }
        }
        writer.end();
        if is_ranked {
            self.find_rank(plan)?;
        }
        self.states.reset(1);
        self.lists.distinct.iter_mut().for_each(|count| *count = 0);
        if !is_ranked {
            return out.emit(&self.writer.bytes, ());
        }
        let with_rank = |ranked: &mut Encoder<'_>| {
            ranked.raw(&self.writer.bytes);
            append_rank(ranked, &self.rank);
            Ok(())
        };
        out.emit_with(with_rank, ())
    }

    /// Writes a key that puts the highest first figure first, and an empty one last.
    fn find_rank(&mut self, plan: &Plan) -> Result<()> {
        let (formula, rank) = (&plan.outputs[0].formula, &mut self.rank);
        rank.clear();
        if let Formula::Pick(pick) = *formula {
            match (&self.picks[pick], self.states.picks[plan.ranking.unwrap_or(pick)].entry(0)) {
                (_, entry) if entry.cell.is_empty() => rank.push(MISSING),
                // Its own key orders it already, though perhaps the other way.
                (Pick::Best(key), entry) => {
                    rank.push(0);
                    rank.extend(entry.key().iter().map(|&byte| if key.descending { byte } else { !byte }));
                }
                (_, entry) => rank.extend_from_slice(entry.cell),
            }
            return Ok(());
        }
        self.cell.clear();
        write_figure(formula, &self.states, &self.lists, None, &mut self.cell);
        Encoder::fill(rank, |rank| {
            match Number::parse(&self.cell, Marks::Given(b'.')) {
                Ok(number) => rank.reversed(|rank| number.encode(rank)),
                Err(_) => rank.byte(MISSING),
            }
            Ok(())
        })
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

impl Reducer<[u8], [u8], [u8], ()> for Rows {
    /// With no groups, one task makes the one row, even of no records.
    fn is_stateless(&self) -> bool {
        !self.plan.is_one_group()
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
        let (plan, source) = (&*self.plan, &self.source);
        let totals = self.totals.get_or_make(|| Totals::new(plan, source, out.task()))?;
        totals.lists.merge(
            plan,
            values,
            #[inline(always)]
            |input| totals.states.merge(plan, input),
        )?;
        // With no groups, the states come under several keys.
        if plan.is_one_group() { Ok(()) } else { totals.emit_row(key, plan, source, self.is_ranked, out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let (plan, source) = (&*self.plan, &self.source);
        if plan.is_one_group() {
            let totals = self.totals.get_or_make(|| Totals::new(plan, source, out.task()))?;
            totals.emit_row(&[], plan, source, self.is_ranked, out)?;
        }
        self.totals.take();
        Ok(())
    }
}
