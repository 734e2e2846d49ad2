//! The reducers: they merge the states of each group, and turn those into a row.

use std::sync::MutexGuard;

use super::collected::{Collected, LONG};
use super::figures::{Digits, Figures, Formula, Output};
use super::gathered::{Gathered, LEAST_MEMORY, Selector};
use super::lists::{Purpose, QUANTILE_SHARD};
use super::states::{COUNTED, FIXED, HISTOGRAM, States};
use crate::base::sync::Locked;
use crate::codec::varint;
use crate::plan::{EncodeWith, PerTask, RowReducer, RowSink};
use crate::value::decimal::{Decimal, write_if_short};
use crate::value::dictionary::Dictionary;
use crate::value::typed::packed;
use crate::{Config, Decoder, Emitter, Encoder, Reducer, Result, Task, TaskResult, Values};

/// The lists of one group, and what is found from them.
struct ListTotals {
    gathered: Vec<Gathered>,
    collected: Vec<Collected>,
    distinct: Vec<u64>,
    quantiles: Vec<Vec<Decimal>>,
    table: Dictionary,
    table_memory: usize,
    selector: Selector,
}

impl ListTotals {
    fn new(figures: &Figures, task: &Task) -> Result<Self> {
        let (lists, spare) = (figures.lists.len(), task.memory().saturating_sub(LEAST_MEMORY / 2));
        Ok(Self {
            gathered: (0..lists).map(|_| Gathered::new(task, spare / 4 / lists)).collect::<Result<_>>()?,
            collected: figures.lists.iter().map(|list| Collected::new(list.is_typed)).collect(),
            distinct: vec![0; lists],
            quantiles: vec![Vec::new(); lists],
            table: Dictionary::default(),
            table_memory: spare / 4 * 3,
            selector: Selector::default(),
        })
    }

    /// Takes in the sections of a group's values, and gives `fixed` those that are not of lists. The result is the task's turn at
    /// [long](LONG) lists, if it has needed that.
    #[inline(always)]
    fn merge<'f>(
        &mut self,
        (figures, config): (&'f Figures, &Config),
        values: &mut Values<'_, [u8], [u8]>,
        mut fixed: impl FnMut(&mut Decoder<'_>) -> Result<()>,
    ) -> Result<Option<MutexGuard<'f, ()>>> {
        let (mut turn, mut collected) = (None, 0);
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
                        if figures.lists[list].purpose != Purpose::Values {
                            self.gathered[list].offer(values, &figures.lists[list].quantiles)?;
                            continue;
                        } else if collected + values.len() > LONG && turn.is_none() {
                            turn = Some(figures.long_lists.locked());
                        }
                        collected -= self.collected[list].len();
                        self.collected[list].add(values, collected, config)?;
                        collected += self.collected[list].len();
                    }
                }
            }
        }
        Ok(turn)
    }

    fn finish(&mut self, figures: &Figures, task: &Task) -> Result<()> {
        for (index, (list, gathered)) in figures.lists.iter().zip(&mut self.gathered).enumerate() {
            match list.purpose {
                Purpose::Distinct => {
                    self.distinct[index] += gathered.count_distinct(&mut self.table, self.table_memory, task)?
                }
                Purpose::Quantiles => {
                    gathered.quantiles(&list.quantiles, &mut self.selector, &mut self.quantiles[index])?
                }
                Purpose::Values => {}
            }
            gathered.clear();
        }
        Ok(())
    }
}

/// Counts the distinct values of each shard, and passes all else on.
#[derive(Clone)]
pub(super) struct ShardCounter<'p> {
    figures: &'p Figures,
    lists: PerTask<ListTotals>,
}

impl<'p> ShardCounter<'p> {
    pub(super) fn new(figures: &'p Figures) -> Self {
        Self { figures, lists: PerTask::new() }
    }
}

impl Reducer<[u8], [u8], [u8], [u8]> for ShardCounter<'_> {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        4
    }

    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        let (shard, group) = key.split_last().map_or((0, key), |(&shard, group)| (shard.into(), group));
        if matches!(shard, 0 | QUANTILE_SHARD) {
            // The values of quantiles have to come after their histograms.
            while let Some(value) = values.next()? {
                out.emit(if shard == 0 { group } else { key }, value)?;
            }
            return Ok(());
        }
        let figures = self.figures;
        let lists = self.lists.get_or_make(|| ListTotals::new(figures, out.task()))?;
        lists.distinct.fill(0);
        drop(lists.merge((figures, out.task().config()), values, |_| Ok(()))?);
        lists.finish(figures, out.task())?;
        let write = |value: &mut Encoder<'_>| {
            for (count, index) in lists.distinct.iter().zip(0..) {
                value.array([COUNTED, index]);
                value.array(count.to_le_bytes());
            }
            Ok(())
        };
        out.emit(group, EncodeWith(write))
    }
}

#[derive(Clone)]
pub(super) struct Merger<'p> {
    figures: &'p Figures,
    /// The columns that later steps want.
    outputs: Vec<&'p Output>,
    totals: PerTask<Totals>,
}

/// The merged states of one group.
struct Totals {
    states: States,
    lists: ListTotals,
    text: Vec<u8>,
}

impl<'p> Merger<'p> {
    pub(super) fn new(figures: &'p Figures, outputs: Vec<&'p Output>) -> Self {
        Self { figures, outputs, totals: PerTask::new() }
    }
}

impl Totals {
    fn new(figures: &Figures, task: &Task) -> Result<Self> {
        let mut states = States::new(figures, false);
        states.reset(1);
        Ok(Self { states, lists: ListTotals::new(figures, task)?, text: Vec::new() })
    }

    /// Gives the row of the states so far, and starts the next group.
    #[inline(always)]
    fn give_row(
        &mut self,
        key: &[u8],
        figures: &Figures,
        outputs: &[&Output],
        rows: &mut RowSink<'_, '_, '_>,
    ) -> TaskResult {
        let Self { states, lists, text } = self;
        if !figures.lists.is_empty() {
            lists.finish(figures, rows.task())?;
        }
        rows.write(|row| {
            match &figures.decoder {
                Some(decoder) => decoder.decode(key, text, row)?,
                None => row.extend_from_slice(states.picks[states.picks.len() - 1].entry(0).cell),
            }
            for output in outputs {
                match output.formula {
                    Formula::Pick(pick) => match states.picks[pick].entry(0).cell {
                        [] => row.push(packed::NULL),
                        cell => row.extend_from_slice(cell),
                    },
                    Formula::List(list) => lists.collected[list].take(row),
                    _ => packed::push_written(row, |cell| write_figure(output, states, lists, cell)),
                }
            }
            Ok(())
        })?;
        states.reset(1);
        if !figures.lists.is_empty() {
            lists.distinct.fill(0);
            lists.collected.iter_mut().for_each(Collected::clear);
        }
        Ok(())
    }
}

/// Writes nothing for an aggregate that has no values.
#[inline]
fn write_figure(output: &Output, states: &States, lists: &ListTotals, out: &mut Vec<u8>) {
    /// A float needs 17 digits, and the rest make it round as the exact value would.
    const FLOAT_DIGITS: i64 = 22;
    let decimals = if let Digits::Decimals(decimals) = output.digits { Some(decimals) } else { None };
    let shown = |exact: Decimal| decimals.map(|decimals| exact.shown(decimals)).unwrap_or(exact);
    let is_rounded = decimals.is_some();
    let decimals = |zeros: &dyn Fn() -> i64| decimals.unwrap_or_else(|| (FLOAT_DIGITS + zeros()).max(0) as u32);
    let decimal = match output.formula {
        Formula::Count => return Decimal::from(states.counts[0]).write(out),
        Formula::Distinct(list) => return Decimal::from(lists.distinct[list]).write(out),
        Formula::Pick(_) | Formula::List(_) => None,
        Formula::Sum(sum) if is_rounded => states.sums[sum].total().map(shown),
        Formula::Sum(sum) => return states.sums[sum].write_total(out),
        Formula::Mean(sum)
            if let Digits::Decimals(decimals) = output.digits
                && let Some(mean) = states.sums[sum].small_mean(decimals)
                && write_if_short(mean.units.into(), mean.scale.into(), out) =>
        {
            return;
        }
        Formula::Mean(sum) => {
            let count = Decimal::from(states.sums[sum].count());
            states.sums[sum].total().map(|total| match output.digits {
                Digits::Significant => total.mean(states.sums[sum].count()),
                _ => total.divided(&count, decimals(&|| count.magnitude() - total.magnitude())),
            })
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

impl RowReducer<[u8], [u8]> for Merger<'_> {
    /// With no groups, one task makes the one row, even of no records.
    fn is_stateless(&self) -> bool {
        !self.figures.is_one_group()
    }

    fn copies(&self) -> usize {
        4
    }

    #[inline(never)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        rows: &mut RowSink<'_, '_, '_>,
    ) -> TaskResult {
        let figures = self.figures;
        let totals = self.totals.get_or_make(|| Totals::new(figures, rows.task()))?;
        let _turn = totals.lists.merge(
            (figures, rows.task().config()),
            values,
            #[inline(always)]
            |input| totals.states.merge(figures, input),
        )?;
        // With no groups, the states come under several keys.
        if figures.is_one_group() { Ok(()) } else { totals.give_row(key, figures, &self.outputs, rows) }
    }

    fn cleanup(&mut self, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        if self.figures.is_one_group() {
            let totals = self.totals.get_or_make(|| Totals::new(self.figures, rows.task()))?;
            totals.give_row(&[], self.figures, &self.outputs, rows)?;
        }
        self.totals.take();
        Ok(())
    }
}
