//! Turns each group's state, and its streams of values, into a row.

use std::sync::Arc;

use super::figures::{Output, Plan, Source, Stream};
use super::merge::Merger;
use super::state::{Pick, State, Total};
use crate::ops::keys::{MISSING, Type};
use crate::ops::render::RowWriter;
use crate::ops::value::decimal::Decimal;
use crate::ops::value::number::{Marks, Number};
use crate::ops::value::time::Period;
use crate::ops::{tables, top};
use crate::{Combiner, Decoder, Emitter, Encoder, Format, Reducer, Result, Table, TaskResult, Values};

#[derive(Clone)]
pub(super) struct Rows {
    plan: Arc<Plan>,
    format: Format,
    table: Table,
    ranked: bool,
    merger: Merger,
    writer: RowWriter,
    any_group: bool,
    state: Vec<u8>,
    streams: Vec<Seen>,
    group: Vec<u8>,
    cell: Vec<u8>,
    rank: Vec<u8>,
}

/// What has passed of a stream.
#[derive(Clone, Default)]
struct Seen {
    values: u64,
    distinct: u64,
    last: Vec<u8>,
    /// For each quantile: the place of the value below it, how far it lies towards the next, and those two.
    quantiles: Vec<(u64, Decimal, [Option<Decimal>; 2])>,
}

impl Seen {
    /// Takes `count` of the encoded `value`.
    fn add(&mut self, stream: &Stream, state: State<'_>, value: &[u8], count: u64) {
        if self.values == 0 {
            let places =
                stream.quantiles.iter().map(|share| share.times(&Decimal::from(state.count(stream.count) - 1)));
            self.quantiles =
                places.map(|place| (place.floor(), place.minus(&place.floor().into()), [None, None])).collect();
        }
        if self.values == 0 || self.last != value {
            self.distinct += 1;
            value.clone_into(&mut self.last);
        }
        let places = self.values..self.values + count;
        for (below, _, neighbours) in &mut self.quantiles {
            for (_, neighbour) in (*below..).zip(neighbours).filter(|(place, _)| places.contains(place)) {
                *neighbour = Some(Decimal::of_key(value));
            }
        }
        self.values = places.end;
    }

    fn quantile(&self, index: usize) -> Option<Decimal> {
        let (_, fraction, [below, above]) = self.quantiles.get(index).filter(|_| self.values > 0)?;
        let below = below.as_ref()?;
        Some(below.plus(&above.as_ref().unwrap_or(below).minus(below).times(fraction)).trimmed())
    }
}

impl Rows {
    pub(super) fn new(plan: &Arc<Plan>, source: &tables::Source, ranked: bool) -> Self {
        let (state, group, cell, rank, writer) = Default::default();
        let (merger, streams) = (plan.merger(), vec![Seen::default(); plan.streams.len()]);
        let (plan, format, table) = (plan.clone(), source.format(), source.table.clone());
        Self { plan, format, table, ranked, merger, writer, any_group: false, state, streams, group, cell, rank }
    }

    /// Writes the cells of an encoded key that tells its own spelling.
    #[inline]
    fn write_key(&mut self, key: &[u8]) -> Result<()> {
        let (plan, mut input) = (&*self.plan, Decoder::new(key));
        if plan.keys.is_whole_record() && self.format != Format::Csv {
            self.writer.spelt(b"\"record\"", &key[1..]);
            return Ok(());
        }
        let mut parts = plan.keys.0.iter().zip(&plan.key_labels);
        while let Some(&first) = input.rest().first() {
            if parts.len() == 1 && plan.keys.ends_bare() {
                self.writer.spelt(&[], &input.rest()[1..]);
                break;
            }
            let (kind, descending, label) =
                parts.next().map_or((Type::Text, false, &[][..]), |(key, label)| (key.kind, key.descending, &label.0));
            self.cell.clear();
            if first == MISSING || kind == Type::Text {
                input.byte()?;
            }
            let mut read = |input: &mut Decoder<'_>| match kind {
                _ if first == MISSING => Ok(()),
                Type::Period(period) => {
                    (0..period.key_len()).try_for_each(|_| input.byte().map(|byte| self.cell.push(byte)))
                }
                _ => input.delimited(&mut self.cell),
            };
            if descending {
                input.reversed(read)?
            } else {
                read(&mut input)?
            }
            match kind {
                Type::Period(_) if first != MISSING => self.writer.text(label, Period::spell(&self.cell).as_bytes()),
                _ => self.writer.spelt(label, &self.cell),
            }
        }
        Ok(())
    }

    #[inline]
    fn emit_row(&mut self, key: &[u8], out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.writer.start();
        match self.plan.spelling {
            Some(pick) => self.writer.rendered(self.merger.read(&self.state).pick(pick).text),
            None if self.plan.is_one_group() => {}
            None => self.write_key(key)?,
        }
        let state = self.merger.read(&self.state);
        for (index, output) in self.plan.outputs.iter().enumerate() {
            let figure = |out: &mut Vec<u8>| write_figure(output, state, &self.streams, self.plan.decimals, out);
            self.writer.cell(&output.label.0, |cell| {
                let start = cell.len();
                figure(cell);
                if self.plan.decimal_comma && !matches!(output.source, Source::Pick(_)) {
                    cell[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
                }
            });
            if self.ranked && index == 0 {
                self.cell.clear();
                figure(&mut self.cell);
                rank_of(&self.plan, output, state, &self.cell, &mut self.rank)?;
            }
        }
        let row = self.writer.end();
        if !self.ranked {
            return out.emit(row, ());
        }
        let with_rank = |ranked: &mut Encoder<'_>| {
            ranked.raw(row);
            top::append_rank(ranked, &self.rank);
            Ok(())
        };
        out.emit_with(with_rank, ())
    }
}

/// Writes nothing for a figure that has no values.
#[inline]
fn write_figure(output: &Output, state: State<'_>, streams: &[Seen], decimals: u32, out: &mut Vec<u8>) {
    let mut write_count = |count: u64| out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    let decimal = match output.source {
        Source::Count(count) => return write_count(state.count(count)),
        Source::Distinct(stream) => return write_count(streams[stream].distinct),
        Source::Pick(pick) => return out.extend_from_slice(state.pick(pick).text),
        Source::Sum(sum) => match state.sum(sum) {
            Some(Total::Fixed(fixed)) => return fixed.write(out),
            total => total.map(Total::decimal),
        },
        Source::Mean { count, sum } => state.sum(sum).map(|sum| sum.decimal().divided(state.count(count), decimals)),
        Source::Stddev { count, sum, squares } => {
            let count = state.count(count);
            state.sum(sum).zip(state.sum(squares)).filter(|_| count > 1).map(|(sum, squares)| {
                let sum = sum.decimal();
                let spread = squares.decimal().times(&count.into()).minus(&sum.times(&sum));
                spread.root_of_divided(u128::from(count) * u128::from(count - 1), decimals)
            })
        }
        Source::Quantile { stream, index } => streams[stream].quantile(index),
    };
    decimal.iter().for_each(|decimal| decimal.write(out));
}

/// Writes a key that puts the highest `figure` first, and an empty one last.
fn rank_of(plan: &Plan, output: &Output, state: State<'_>, figure: &[u8], rank: &mut Vec<u8>) -> Result<()> {
    match output.source {
        // Its own rank orders it already, though perhaps the other way.
        Source::Pick(pick)
            if !figure.is_empty()
                && let Pick::Best(key) = plan.layout.pick_at(pick) =>
        {
            rank.clear();
            rank.push(0);
            rank.extend(state.pick(pick).rank.iter().map(|&byte| if key.descending { byte } else { !byte }));
            rank.resize(rank.len().max(17), if key.descending { 0 } else { !0 });
            Ok(())
        }
        _ if let Some(pick) = plan.ranking => {
            state.pick(pick).text.clone_into(rank);
            Ok(())
        }
        _ => Encoder::fill(rank, |rank| {
            match Number::parse(figure, Marks::Given(b'.')) {
                Ok(number) => rank.reversed(|rank| number.encode(rank)),
                Err(_) => rank.byte(MISSING),
            }
            Ok(())
        }),
    }
}

impl Reducer<[u8], [u8], [u8], ()> for Rows {
    /// With no key, the one task has to know whether it saw any rows.
    fn is_stateless(&self) -> bool {
        !self.plan.is_one_group()
    }

    fn copies(&self) -> usize {
        4
    }

    fn setup(&mut self, _: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.writer = RowWriter::new(self.format, self.table.schema());
        Ok(())
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, [u8], ()>,
    ) -> TaskResult {
        self.any_group = true;
        self.merger.expand(values.next()?.unwrap_or_default(), &mut self.state);
        if self.streams.is_empty() {
            while let Some(state) = values.next()? {
                self.merger.combine(&mut self.state, state)?;
            }
            return self.emit_row(key, out);
        }
        self.streams.iter_mut().for_each(|seen| (seen.values, seen.distinct) = (0, 0));
        // The group's first key is its prefix and the 0 of the state.
        let prefix_len = key.len() - 1;
        while let Some((key, value)) = values.next_pair()? {
            match usize::from(key[prefix_len]).checked_sub(1) {
                None => self.merger.combine(&mut self.state, value)?,
                Some(stream) => {
                    let (state, count) = (self.merger.read(&self.state), u64::from_le_bytes(value.try_into()?));
                    self.streams[stream].add(&self.plan.streams[stream], state, &key[prefix_len + 1..], count);
                }
            }
        }
        let mut group = std::mem::take(&mut self.group);
        group.clear();
        Decoder::new(key).delimited(&mut group)?;
        self.emit_row(&group, out).map(|()| self.group = group)
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        if self.any_group || !self.plan.is_one_group() {
            return Ok(());
        }
        self.state = self.merger.empty();
        self.emit_row(&[], out)
    }
}
