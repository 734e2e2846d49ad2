//! From the figures that were asked for to the states that they need.

use std::collections::HashSet;

use super::Aggregate;
use super::lists::List;
use super::picks::Pick;
use super::sums::Summed;
use crate::frame::{Columns, Key, Keys, Type};
use crate::ops::source::Reader;
use crate::table::Label;
use crate::typed::{Field, Kind};
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, Number};
use crate::{Error, Format, Result, Schema};

/// A figure of a group. Each but the count names a `COL[:TYPE]`, whose empty cells it leaves out.
#[derive(Clone, Debug)]
pub enum Figure {
    /// The number of records.
    Count,
    /// The exact sum, with the most decimals of any value.
    Sum(String),
    /// The first cell with the least value; as a number or a time, unless it has a type.
    Min(String),
    /// The first cell with the greatest value; as a number or a time, unless it has a type.
    Max(String),
    /// The mean.
    Mean(String),
    /// The standard deviation of a sample.
    Stddev(String),
    /// The first cell.
    First(String),
    /// The last cell.
    Last(String),
    /// The number of different values.
    CountDistinct(String),
    /// The median.
    Median(String),
    /// `P:COL`, with P from 0 to 1. It interpolates linearly.
    Quantile(String),
}

/// Where a figure comes from: indexes of the plan's sums, picks and lists.
pub(super) enum Formula {
    Count,
    Sum(usize),
    Pick(usize),
    Mean(usize),
    Stddev { sum: usize, squares: usize },
    Distinct(usize),
    Quantile { list: usize, index: usize },
}

pub(super) struct Output {
    pub(super) formula: Formula,
    /// Such as `sum`.
    word: String,
    pub(super) key: Option<Key>,
    pub(super) label: Label,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) keys: Keys,
    pub(super) key_labels: Vec<Label>,
    whole_records: bool,
    pub(super) counts_records: bool,
    pub(super) sums: Vec<Summed>,
    picks: Vec<Pick>,
    pub(super) lists: Vec<List>,
    pub(super) outputs: Vec<Output>,
    pub(super) decimals: u32,
}

/// The index of the item that is the `same` as `item`, which is added if there is none.
fn index_of<T>(items: &mut Vec<T>, item: T, same: impl Fn(&T, &T) -> bool) -> usize {
    items.iter().position(|known| same(known, &item)).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Plan {
    pub(super) fn new(job: &Aggregate, reader: &mut Reader) -> Result<Self> {
        let keys =
            if job.whole_records { reader.ordered_keys(job.by.as_deref())? } else { reader.keys(job.by.as_deref())? };
        if job.figures.is_empty() || job.figures.len() > 250 {
            return Err(Error::usage("name from 1 to 250 figures, such as --count or --sum COL"));
        }
        if job.decimals > 1000 {
            return Err(Error::usage("--decimals is 1000 at most"));
        }
        let mut plan = Self { keys, whole_records: job.whole_records, decimals: job.decimals, ..Self::default() };
        job.figures.iter().try_for_each(|figure| plan.add(figure, reader))?;
        let record = plan.is_by_records().then(|| b"record".to_vec());
        let mut labels = plan
            .unique_names(record.into_iter().collect(), |key| key.name().into())
            .into_iter()
            .map(|name| Label::new(&name));
        plan.key_labels = labels.by_ref().take(plan.keys.parts.len().max(plan.is_by_records().into())).collect();
        plan.outputs.iter_mut().zip(labels).for_each(|(output, label)| output.label = label);
        Ok(plan)
    }

    #[inline]
    pub(super) fn is_one_group(&self) -> bool {
        self.keys.is_whole_record() && !self.whole_records
    }

    pub(super) fn is_by_records(&self) -> bool {
        self.keys.is_whole_record() && self.whole_records
    }

    /// Whether it can tell one order of the rows from another: by a first or a last cell, or by how the first of some values
    /// that are alike only as a named type is spelt.
    pub(super) fn sees_order(&self) -> bool {
        let has_spellings = |key: &Key| key.type_name.is_some() && !matches!(key.kind, Type::Text | Type::Period(_));
        let sees = |pick: &Pick| !matches!(pick, Pick::Best(key) if key.type_name.is_none() || key.kind == Type::Text);
        self.keys.parts.iter().any(has_spellings) || self.picks.iter().any(sees)
    }

    /// The picks for a result in `format`. If an encoded key does not tell how it was spelt, the last keeps that.
    pub(super) fn picks(&self, columns: &Columns, format: Format) -> Vec<Pick> {
        let keeps_spelling = !self.is_one_group() && !self.keys.tell_spelling(columns, format);
        self.picks
            .iter()
            .cloned()
            .chain(keeps_spelling.then(|| Pick::Spelling(self.keys.clone(), self.key_labels.clone())))
            .collect()
    }

    fn add(&mut self, figure: &Figure, reader: &mut Reader) -> Result<()> {
        let (word, spec, kind) = match figure {
            Figure::Count => {
                self.counts_records = true;
                self.outputs.push(Output {
                    formula: Formula::Count,
                    word: "count".into(),
                    key: None,
                    label: Label::default(),
                });
                return Ok(());
            }
            Figure::Sum(spec) => ("sum", &**spec, Type::Num),
            Figure::Min(spec) => ("min", &**spec, Type::Magnitude),
            Figure::Max(spec) => ("max", &**spec, Type::Magnitude),
            Figure::Mean(spec) => ("mean", &**spec, Type::Num),
            Figure::Stddev(spec) => ("stddev", &**spec, Type::Num),
            Figure::First(spec) => ("first", &**spec, Type::Natural),
            Figure::Last(spec) => ("last", &**spec, Type::Natural),
            Figure::CountDistinct(spec) => ("count_distinct", &**spec, Type::Natural),
            Figure::Median(spec) => ("median", &**spec, Type::Num),
            Figure::Quantile(spec) => ("quantile", spec.split_once(':').map_or("", |(_, column)| column), Type::Num),
        };
        let share = if let Figure::Quantile(spec) = figure { Some(share(spec)?) } else { None };
        let key = Key { descending: matches!(figure, Figure::Max(_)), ..reader.key(spec, kind)? };
        if kind == Type::Num {
            if key.kind != Type::Num {
                return Err(Error::usage(format!("--{word} takes numbers, so '{spec}' cannot have another type")));
            }
            reader.computes_with(&key);
        }
        let word = share.as_ref().map_or(word.into(), |share| format!("{word}_{share}"));
        let mut sum =
            |is_squared: bool| index_of(&mut self.sums, Summed { column: key.column, is_squared }, Summed::eq);
        let mut pick = |pick: Pick| Formula::Pick(index_of(&mut self.picks, pick, |_, _| false));
        let is_one_group = self.keys.is_whole_record() && !self.whole_records;
        let mut list = |is_distinct: bool| {
            let list = List { key: key.clone(), is_distinct, is_sharded: is_one_group, quantiles: Vec::new() };
            let same = |one: &List, two: &List| {
                (one.key.column, one.key.kind, one.is_distinct) == (two.key.column, two.key.kind, two.is_distinct)
            };
            index_of(&mut self.lists, list, same)
        };
        let formula = match figure {
            Figure::Count | Figure::Sum(_) => Formula::Sum(sum(false)),
            Figure::Mean(_) => Formula::Mean(sum(false)),
            Figure::Stddev(_) => Formula::Stddev { sum: sum(false), squares: sum(true) },
            Figure::Min(_) | Figure::Max(_) => pick(Pick::Best(key.clone())),
            Figure::First(_) | Figure::Last(_) => {
                pick(Pick::End { key: key.clone(), is_last: matches!(figure, Figure::Last(_)) })
            }
            Figure::CountDistinct(_) => Formula::Distinct(list(true)),
            Figure::Median(_) | Figure::Quantile(_) => {
                let list = list(false);
                let quantiles = &mut self.lists[list].quantiles;
                quantiles.push(share.unwrap_or_else(|| Decimal::new(5, 1)));
                Formula::Quantile { list, index: quantiles.len() - 1 }
            }
        };
        self.outputs.push(Output { formula, word, key: Some(key), label: Label::default() });
        Ok(())
    }

    /// The header of the result.
    pub(super) fn names(&self, columns: &Columns, schema: &Schema) -> Vec<Vec<u8>> {
        let record = if self.is_by_records() { schema.trimmed_names() } else { Vec::new() };
        self.unique_names(record, |key| columns.name_in(key.column, schema))
    }

    /// The types of the result's columns, as far as those of the table tell them.
    pub(super) fn fields(&self, columns: &Columns, schema: &Schema) -> Vec<Field> {
        let record = (0..if self.is_by_records() { schema.width } else { 0 }).map(|_| Field::open());
        let figures = self.outputs.iter().map(|output| {
            // A period is shown as the cell that lies in it.
            let of = output.key.as_ref().map(|key| columns.field_of(&Key { kind: Type::Text, ..key.clone() }, schema));
            match (&output.formula, of.as_ref().map(|field| &field.kind)) {
                (Formula::Count | Formula::Distinct(_), _) => Field::new("", Kind::INT),
                (Formula::Pick(_), _) => of.map_or_else(Field::open, Field::nullable),
                (_, Some(Kind::Float { .. })) => Field::new("", Kind::FLOAT),
                (Formula::Sum(_), Some(&Kind::Decimal { precision, scale })) => {
                    Field::new("", Kind::Decimal { precision: precision.max(Kind::MOST_DIGITS), scale })
                }
                _ => Field::figure(),
            }
        });
        record
            .chain(self.keys.parts.iter().map(|key| columns.field_of(key, schema).nullable()))
            .chain(figures)
            .collect()
    }

    /// `names`, then those of the keys and the figures. One that is taken gains its type, and then underscores.
    pub(super) fn unique_names(&self, mut names: Vec<Vec<u8>>, name_of: impl Fn(&Key) -> Vec<u8>) -> Vec<Vec<u8>> {
        let keys = self.keys.parts.iter().map(|key| (name_of(key), Some(key)));
        let figures = self.outputs.iter().map(|output| match &output.key {
            Some(key) => ([output.word.as_bytes(), b"_", &name_of(key)].concat(), Some(key)),
            None => (output.word.clone().into_bytes(), None),
        });
        let mut taken: HashSet<_> = names.iter().cloned().collect();
        for (mut name, key) in keys.chain(figures) {
            let mut suffix = key.and_then(|key| key.type_name.as_deref()).unwrap_or_default();
            while !taken.insert(name.clone()) {
                name.push(b'_');
                name.extend_from_slice(std::mem::take(&mut suffix).as_bytes());
            }
            names.push(name);
        }
        names
    }
}

/// The P of `P:COL`.
fn share(spec: &str) -> Result<Decimal> {
    let parsed = spec
        .split_once(':')
        .and_then(|(share, _)| Decimal::of(&Number::parse(share.as_bytes(), Marks::Given(b'.')).ok()?).ok());
    let parsed = parsed.filter(|share| share.sign().is_ge() && share.minus(&Decimal::from(1)).sign().is_le());
    parsed.ok_or_else(|| {
        Error::usage(format!("--quantile {spec}: expected P:COL with P from 0 to 1, such as 0.95:latency"))
    })
}
