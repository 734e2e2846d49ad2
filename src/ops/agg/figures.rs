//! From the aggregates that were asked for to the states that they need.

use std::collections::HashSet;

use super::Aggregate;
use super::collected::Sizes;
use super::lists::{List, Purpose};
use super::picks::Pick;
use super::sums::Summed;
use crate::format::text::escapes::{find_unescaped, split_unescaped, unescape};
use crate::frame::{
    Check, Column, ColumnId, Columns, Form, Item, Key, KeyDecoder, Keys, Named, Relation, Scope, StepId, Type,
};
use crate::ops::plan::summary;
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, Number};
use crate::value::typed::{Field, Kind};
use crate::{Error, Format, Result};

/// An aggregate of a group. Each but the count names one or more columns as `[NAME=]COL[:TYPE],...`, and leaves out their empty cells.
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
    /// The values in input order, as a list. That is limited in size as a record is.
    List(String),
}

impl Figure {
    /// The variant that has this `name` in snake case, such as `count_distinct`, as a function of its columns. `count` ignores them.
    pub fn named(name: &str) -> Option<fn(String) -> Self> {
        Some(match name {
            "count" => |_| Self::Count,
            "sum" => Self::Sum,
            "min" => Self::Min,
            "max" => Self::Max,
            "mean" => Self::Mean,
            "stddev" => Self::Stddev,
            "first" => Self::First,
            "last" => Self::Last,
            "count_distinct" => Self::CountDistinct,
            "median" => Self::Median,
            "quantile" => Self::Quantile,
            "list" => Self::List,
            _ => return None,
        })
    }
}

/// One column of an aggregate, as the user has asked for it.
struct RequestedColumn<'a> {
    figure: &'a Figure,
    name: Option<String>,
    spec: &'a str,
    /// The P of a quantile.
    share: Option<Decimal>,
}

impl Figure {
    /// The word that its names start with, its columns, and the type that it reads those as.
    fn parts(&self) -> (&'static str, &str, Type) {
        match self {
            Self::Count => ("count", "", Type::Natural),
            Self::Sum(spec) => ("sum", spec, Type::Num),
            Self::Min(spec) => ("min", spec, Type::Magnitude),
            Self::Max(spec) => ("max", spec, Type::Magnitude),
            Self::Mean(spec) => ("mean", spec, Type::Num),
            Self::Stddev(spec) => ("stddev", spec, Type::Num),
            Self::First(spec) => ("first", spec, Type::Natural),
            Self::Last(spec) => ("last", spec, Type::Natural),
            Self::CountDistinct(spec) => ("count_distinct", spec, Type::Natural),
            Self::Median(spec) => ("median", spec, Type::Num),
            Self::Quantile(spec) => ("quantile", spec, Type::Num),
            Self::List(spec) => ("list", spec, Type::Natural),
        }
    }

    /// Each of its columns. A later one of a quantile has the P of the one before it, unless it has its own.
    fn columns(&self) -> Result<Vec<RequestedColumn<'_>>> {
        let (all, mut share) = (self.parts().1, None);
        let column = |mut spec| {
            let is_quantile = matches!(self, Self::Quantile(_));
            let first = is_quantile.then(|| take_share(&mut spec)).flatten();
            let name = take_name(&mut spec);
            if is_quantile {
                share = first.or_else(|| take_share(&mut spec)).or(share.take());
                share
                    .as_ref()
                    .filter(|share| share.sign().is_ge() && share.minus(&1.into()).sign().is_le())
                    .ok_or_else(|| {
                        Error::usage(format!(
                            "--quantile {all}: expected P:COL with P from 0 to 1, such as 0.95:latency"
                        ))
                    })?;
            }
            Ok(RequestedColumn { figure: self, name, spec, share: share.clone() })
        };
        split_unescaped(all, b',').map(column).collect()
    }
}

/// Takes any `NAME=` off the start of `spec`.
fn take_name(spec: &mut &str) -> Option<String> {
    let (name, rest) = spec.split_at(find_unescaped(spec, b"=")?);
    *spec = rest[1..].trim_start();
    Some(unescape(name.trim())).filter(|name| !name.is_empty())
}

/// The same for the `P:` of a quantile.
fn take_share(spec: &mut &str) -> Option<Decimal> {
    let (share, rest) = spec.split_once(':')?;
    Decimal::of(&Number::parse(share.as_bytes(), Marks::Given(b'.')).ok()?).ok().inspect(|_| *spec = rest)
}

/// Where an aggregate comes from: indexes of the sums, picks and lists.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Count,
    Sum(usize),
    Pick(usize),
    Mean(usize),
    Stddev { sum: usize, squares: usize },
    Distinct(usize),
    List(usize),
    Quantile { list: usize, index: usize },
}

/// A column of the result that is no key. An aggregate that is rounded has two: one with all its digits, and one as it is printed.
pub(super) struct Output {
    pub(super) column: ColumnId,
    pub(super) formula: Formula,
    pub(super) digits: Digits,
}

#[derive(Clone, Copy)]
pub(super) enum Digits {
    /// As many as a quotient in an expression has.
    Significant,
    /// So many that it is rounded to a float as the exact value would be.
    OfFloat,
    Decimals(u32),
}

/// The step that aggregates.
#[derive(Default)]
pub(super) struct Figures {
    pub(super) summary: String,
    pub(super) keys: Keys,
    /// The columns of the result that have the keys. Unless those are decoded, the last of the picks has their cells.
    pub(super) key_columns: Vec<ColumnId>,
    /// The columns of the input that those have their cells from.
    pub(super) shown: Vec<ColumnId>,
    pub(super) decoder: Option<KeyDecoder>,
    pub(super) counts_records: bool,
    pub(super) sums: Vec<Summed>,
    pub(super) picks: Vec<Pick>,
    pub(super) lists: Vec<List>,
    pub(super) outputs: Vec<Output>,
    /// Reducers take turns at lists that are long.
    pub(super) long_lists: std::sync::Mutex<()>,
    /// The columns whose keys have a type that the user has named, each with the one that it has in a later command.
    pub(super) own_types: Vec<(ColumnId, Type)>,
}

/// The index of the item that is the `same` as `item`, which is added if there is none.
fn index_of<T>(items: &mut Vec<T>, item: T, same: impl Fn(&T, &T) -> bool) -> usize {
    items.iter().position(|known| same(known, &item)).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// The names of a result so far.
#[derive(Default)]
pub(super) struct Names(HashSet<Vec<u8>>);

impl Names {
    /// `name`, which gains the type that the user has named for `key` if it is taken, and then underscores.
    pub(super) fn unique(&mut self, mut name: Vec<u8>, key: Option<&Key>) -> Vec<u8> {
        let mut suffix = key.and_then(|key| key.type_name.as_deref()).unwrap_or_default();
        while !self.0.insert(name.clone()) {
            name.push(b'_');
            name.extend_from_slice(std::mem::take(&mut suffix).as_bytes());
        }
        name
    }
}

impl Figures {
    /// The aggregates of `job` for the rows of `scope`, and the columns of their result, which `step` makes.
    pub(super) fn bind(
        job: &Aggregate,
        scope: &mut Scope,
        columns: &mut Columns,
        step: StepId,
    ) -> Result<(Self, Relation)> {
        let asked: Vec<_> =
            job.figures.iter().map(Figure::columns).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if asked.is_empty() || asked.len() > 250 {
            return Err(Error::usage("name from 1 to 250 aggregates, such as --count or --sum COL"));
        } else if job.decimals > 1000 {
            return Err(Error::usage("--decimals is 1000 at most"));
        }
        let summary = summary(if job.whole_records { "count" } else { "agg" }, job.by.as_deref());
        let (mut figures, mut names) = (Self { summary, ..Self::default() }, Names::default());
        let (mut items, mut shown, mut given_names) = (Vec::new(), Vec::new(), scope.relation.given_names.clone());
        for (item, key) in figures.bind_keys(job, scope, columns, &mut names)? {
            let Some(column) = item.column() else { continue };
            let own = figures.cells_of(column, &key, columns, step);
            items.push(if let Item::Column(named) = item {
                Item::Column(Named::new(named.name, own))
            } else {
                Item::Tail(own)
            });
            figures.key_columns.push(own);
            shown.push(column);
        }
        for asked in asked {
            let (word, key, formula) = figures.add(&asked, scope, columns)?;
            let name = match (asked.name, &key) {
                (Some(name), _) if !names.0.insert(name.clone().into()) => {
                    return Err(Error::usage(format!("the result would have two columns that are named '{name}'")));
                }
                (Some(name), _) => {
                    given_names.push(name.clone().into_bytes());
                    name.into()
                }
                (None, Some(key)) => names.unique([word.as_bytes(), b"_", &key.name].concat(), Some(key)),
                (None, None) => names.unique(word.into(), None),
            };
            let column = match (formula, &key) {
                (Formula::Pick(pick), Some(key)) => {
                    let column = figures.cells_of(figures.picks[pick].columns()[0], key, columns, step);
                    columns[column] = std::mem::take(&mut columns[column]).named(&name);
                    figures.output(column, formula, Digits::Significant)
                }
                (Formula::List(_), Some(key)) => {
                    let column = match columns[key.column].kind() {
                        Some(kind) => {
                            Column::typed(&Field::new("", Kind::List(kind.clone().into())), step).named(&name)
                        }
                        None => Column::json(&name, step),
                    };
                    figures.output(columns.push(column), formula, Digits::Significant)
                }
                (Formula::Count | Formula::Distinct(_), _) | (_, None) => {
                    figures.output(columns.push(Column::count(&name, step)), formula, Digits::Significant)
                }
                (_, Some(key)) => {
                    let mut column = Column::made(&name, step, Form::Number);
                    column.profile.prints_comma = scope.place(&name, Form::Number).profile.prints_comma;
                    figures.computed(column, (formula, key.column), job.decimals, columns)
                }
            };
            items.push(Item::Column(Named::new(name, column)));
        }
        let is_decoded = figures.keys.columns().eq(shown.iter().copied()) || !figures.keys.is_whole;
        figures.keys = figures.keys.preferring_words(columns);
        figures.decoder = KeyDecoder::of(&figures.keys, columns).filter(|_| is_decoded);
        figures.picks.extend(figures.decoder.is_none().then(|| Pick::Spelling(shown.clone())));
        Ok((Self { shown, ..figures }, Relation { given_names, ..scope.relation.with(items) }))
    }

    /// Finds its keys, and gives what the result has for each: a column of the input, with a name.
    fn bind_keys(
        &mut self,
        job: &Aggregate,
        scope: &mut Scope,
        columns: &mut Columns,
        names: &mut Names,
    ) -> Result<Vec<(Item, Key)>> {
        let relation = scope.relation.clone();
        if job.pivot.as_ref().is_some_and(|pivot| find_unescaped(pivot, b",").is_some()) {
            return Err(Error::usage("--pivot takes one column; a --let with concat can join several"));
        }
        let by = job.by.iter().chain(&job.pivot).cloned().reduce(|by, pivot| format!("{by},{pivot}"));
        // A whole record of JSON becomes a member of the result, so it has to be JSON.
        if by.is_none() && (relation.is_json() || (job.whole_records && relation.has_fields())) {
            relation.read_all_fields(columns);
        }
        if by.is_some() || !job.whole_records {
            self.keys = scope.keys(columns, by.as_deref(), Type::Natural)?;
            let item = |key: &Key| {
                let mut shown = scope.shown(columns, key)?;
                let has_marks = key.kind != Type::Text || !scope.conventions.nulls.is_empty();
                if key.type_name.is_none() && has_marks && columns[shown].is_inferred() {
                    shown = columns.without_marks(scope.step, shown);
                }
                Ok((Item::Column(Named::new(names.unique(key.name.clone(), Some(key)), shown)), key.clone()))
            };
            return self.keys.parts.iter().map(item).collect();
        }
        if !relation.has_fields() {
            self.keys = relation.whole_key(columns, scope.step, true);
            let record = relation.record(columns, scope.step);
            let key = Key::of(record, if relation.is_json() { Type::Json } else { Type::Text });
            return Ok(vec![(Item::Column(Named::new(names.unique(b"record".into(), None), record)), key)]);
        }
        let items: Vec<_> = relation.fixed_items(columns).into_iter().filter(|item| item.column().is_some()).collect();
        self.keys = match relation.format() {
            Format::Parquet => relation.column_keys(columns),
            _ => Keys::whole(items.iter().filter_map(Item::column)),
        };
        names.0.extend(relation.names());
        Ok(items.into_iter().zip(self.keys.parts.clone()).collect())
    }

    /// Adds a column of `step` that has some cells of the column `shown`, whose values are of the type of `key`.
    fn cells_of(&mut self, shown: ColumnId, key: &Key, columns: &mut Columns, step: StepId) -> ColumnId {
        let mut column = columns[shown].like(step);
        self.own_types.extend(key.type_name.is_some().then_some((columns.len(), column.profile.key_type)));
        column.profile.key_type = key.without_period().kind;
        columns.push(column)
    }

    fn output(&mut self, column: ColumnId, formula: Formula, digits: Digits) -> ColumnId {
        self.outputs.push(Output { column, formula, digits });
        column
    }

    /// Adds the `column` of an aggregate that is computed from the numbers of `operand`, and that may be printed with `decimals`.
    fn computed(
        &mut self,
        mut column: Column,
        (formula, operand): (Formula, ColumnId),
        decimals: u32,
        columns: &mut Columns,
    ) -> ColumnId {
        let is_rounded = match formula {
            Formula::Mean(_) | Formula::Stddev { .. } => true,
            _ => columns[operand].profile.decimals.is_some(),
        };
        column.field = columns[operand].field_of_figure(matches!(formula, Formula::Sum(_)));
        if !is_rounded {
            return self.output(columns.push(column), formula, Digits::OfFloat);
        }
        let rounded = columns.push(column.clone());
        (column.rounded, column.profile.decimals) = (Some(rounded), Some(decimals));
        let exact = self.output(columns.push(column), formula, Digits::Significant);
        self.output(rounded, formula, Digits::Decimals(decimals));
        exact
    }

    #[inline]
    pub(super) fn is_one_group(&self) -> bool {
        self.keys.parts.is_empty() && !self.keys.is_whole
    }

    /// The columns of its input that it looks at.
    pub(super) fn operands(&self) -> Vec<ColumnId> {
        let (sums, lists) = (
            self.sums.iter().map(|sum| sum.column),
            self.lists.iter().flat_map(|list| list.keys.columns().chain([list.value])),
        );
        self.keys.columns().chain(sums).chain(lists).chain(self.picks.iter().flat_map(Pick::columns)).collect()
    }

    /// Whether it can tell one order of the rows from another: by a list, by a first or a last cell, or by how the first of some values
    /// that are alike only as a named type is spelt.
    pub(super) fn sees_order(&self) -> bool {
        let has_spellings = |key: &Key| key.type_name.is_some() && !matches!(key.kind, Type::Text | Type::Period(_));
        let sees = |pick: &Pick| match pick {
            Pick::Best { key, .. } => key.type_name.is_some() && key.kind != Type::Text,
            Pick::End { .. } => true,
            Pick::Spelling(_) => self.keys.parts.iter().any(has_spellings),
        };
        self.picks.iter().any(sees) || self.lists_values()
    }

    /// Whether an aggregate is the list of a group's values.
    pub(super) fn lists_values(&self) -> bool {
        self.lists.iter().any(|list| list.purpose == Purpose::Values)
    }

    /// Adds the states that an aggregate needs. Gives the word that its name starts with, its column and its formula.
    fn add(
        &mut self,
        RequestedColumn { figure, spec, share, .. }: &RequestedColumn<'_>,
        scope: &mut Scope,
        columns: &mut Columns,
    ) -> Result<(String, Option<Key>, Formula)> {
        let (word, _, kind) = figure.parts();
        if let Figure::Count = figure {
            self.counts_records = true;
            return Ok((word.into(), None, Formula::Count));
        }
        let mut key = Key { descending: matches!(figure, Figure::Max(_)), ..scope.column(columns, spec, kind)? };
        if matches!(figure, Figure::Sum(_) | Figure::Mean(_)) {
            key.column = scope.summand(columns, key.column)?;
        }
        scope.checks.push((Check::Key(key.clone()), true));
        if kind == Type::Num {
            if key.kind != Type::Num {
                return Err(Error::usage(format!("--{word} takes numbers, so '{spec}' cannot have another type")));
            }
            scope.checks.push((Check::Operand(key.column), true));
        }
        let word = share.as_ref().map_or(word.into(), |share| format!("{word}_{share}"));
        // A period is shown as the cell that lies in it.
        let shown = scope.shown(columns, &key.without_period())?;
        let value = match figure {
            Figure::List(_) if key.type_name.is_none() => scope.with_json_types(columns, shown)?,
            Figure::List(_) => scope.shown(columns, &key)?,
            _ => shown,
        };
        let has_groups = !self.is_one_group();
        let mut sum =
            |is_squared: bool| index_of(&mut self.sums, Summed { column: key.column, is_squared }, Summed::eq);
        let mut pick = |pick: Pick| Formula::Pick(index_of(&mut self.picks, pick, |_, _| false));
        let mut list = |purpose: Purpose| {
            let keys = Keys::new(vec![key.clone()]);
            let keys = if purpose == Purpose::Distinct { keys.preferring_words(columns) } else { keys };
            let list = List {
                keys,
                value,
                purpose,
                is_typed: columns[value].kind().is_some(),
                has_groups,
                quantiles: Vec::new(),
                sizes: Sizes::default(),
            };
            let identity = |own: &List| (own.keys.parts[0].column, own.keys.parts[0].kind, own.purpose);
            index_of(&mut self.lists, list, |one, two| purpose != Purpose::Values && identity(one) == identity(two))
        };
        let formula = match figure {
            Figure::Count | Figure::Sum(_) => Formula::Sum(sum(false)),
            Figure::Mean(_) => Formula::Mean(sum(false)),
            Figure::Stddev(_) => Formula::Stddev { sum: sum(false), squares: sum(true) },
            Figure::Min(_) | Figure::Max(_) => pick(Pick::Best { key: key.clone(), shown }),
            Figure::First(_) | Figure::Last(_) => {
                pick(Pick::End { key: key.clone(), shown, is_last: matches!(figure, Figure::Last(_)) })
            }
            Figure::CountDistinct(_) => Formula::Distinct(list(Purpose::Distinct)),
            Figure::List(_) => Formula::List(list(Purpose::Values)),
            Figure::Median(_) | Figure::Quantile(_) => {
                let list = list(Purpose::Quantiles);
                let quantiles = &mut self.lists[list].quantiles;
                quantiles.push(share.clone().unwrap_or_else(|| Decimal::new(5, 1)));
                Formula::Quantile { list, index: quantiles.len() - 1 }
            }
        };
        Ok((
            word,
            Some(Key { column: if let Formula::List(_) = formula { value } else { key.column }, ..key }),
            formula,
        ))
    }
}
