//! From the figures that were asked for to the slots of the state that they need.

use super::Aggregate;
use super::brief::Brief;
use super::merge::Merger;
use super::state::{Counted, Layout, Pick};
use crate::ops::keys::{Key, Keys, Type};
use crate::ops::render::{self, Label};
use crate::ops::tables::Reader;
use crate::ops::value::decimal::Decimal;
use crate::ops::value::number::{Marks, Number};
use crate::{Encoder, Error, Format, Result, Row, Schema};

/// A figure of a group. Each but the count names a `COL[:TYPE]`, whose empty cells it leaves out.
#[derive(Clone, Debug)]
pub enum Figure {
    /// The number of records.
    Count,
    /// The exact sum, with the most decimals of any value.
    Sum(String),
    /// The first cell with the least value; as a number, unless it has a type.
    Min(String),
    /// The first cell with the greatest value; as a number, unless it has a type.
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

/// Where a figure comes from: indexes of the layout's counts, sums and picks, or of the plan's streams.
pub(super) enum Source {
    Count(usize),
    Sum(usize),
    Pick(usize),
    Mean { count: usize, sum: usize },
    Stddev { count: usize, sum: usize, squares: usize },
    Distinct(usize),
    Quantile { stream: usize, index: usize },
}

pub(super) struct Output {
    pub(super) source: Source,
    /// Such as `sum`.
    word: String,
    pub(super) key: Option<Key>,
    pub(super) label: Label,
}

/// A column whose values reach the reducer in order.
pub(super) struct Stream {
    pub(super) key: Key,
    /// The slot that counts them.
    pub(super) count: usize,
    pub(super) quantiles: Vec<Decimal>,
}

pub(super) struct Plan {
    pub(super) keys: Keys,
    pub(super) key_labels: Vec<Label>,
    whole_records: bool,
    /// The pick that holds the key as first spelt, if the encoded key does not tell that.
    pub(super) spelling: Option<usize>,
    /// The pick that ranks the rows for `--top`, if the first figure does not tell its own order.
    pub(super) ranking: Option<usize>,
    pub(super) layout: Layout,
    pub(super) brief: Option<Brief>,
    pub(super) streams: Vec<Stream>,
    pub(super) outputs: Vec<Output>,
    pub(super) decimals: u32,
    /// Whether computed numbers get the decimal comma that the user has said the input has.
    pub(super) decimal_comma: bool,
}

impl Plan {
    pub(super) fn new(job: &Aggregate, reader: &mut Reader) -> Result<Self> {
        let keys = reader.keys(job.by.as_deref())?;
        if job.figures.is_empty() || job.figures.len() > 250 {
            return Err(Error::usage("name from 1 to 250 figures, such as --count or --sum COL"));
        }
        if job.decimals > 1000 {
            return Err(Error::usage("--decimals is 1000 at most"));
        }
        let mut plan = Self {
            key_labels: render::labels(&keys),
            whole_records: job.whole_records,
            spelling: None,
            ranking: None,
            layout: Layout::default(),
            brief: None,
            streams: Vec::new(),
            outputs: Vec::new(),
            decimals: job.decimals,
            decimal_comma: job.tables.decimal_mark == Some(b',')
                && (reader.format() == Format::Csv
                    || (reader.format() != Format::JsonLines && job.tables.separator != Some(b','))),
            keys,
        };
        job.figures.iter().try_for_each(|figure| plan.add(figure, reader))?;
        if let (Some(_), Source::Pick(first)) = (job.top, &plan.outputs[0].source)
            && let Pick::End { key, last } = plan.layout.pick_at(*first)
        {
            let ranking = Pick::EncodedEnd { key: Key { descending: true, ..key.clone() }, last: *last };
            plan.ranking = Some(plan.layout.pick(ranking));
        }
        // A JSON object should not have a name twice.
        let mut taken = plan.key_labels.clone();
        for output in &mut plan.outputs {
            while taken.iter().any(|label| label.0 == output.label.0) {
                output.label.0.insert(output.label.0.len() - 1, b'_');
            }
            taken.push(output.label.clone());
        }
        let tells_spelling = |key: &Key| {
            matches!(key.kind, Type::Period(_)) || (key.kind == Type::Text && reader.format() != Format::JsonLines)
        };
        if !plan.keys.0.iter().all(tells_spelling) {
            plan.spelling = Some(plan.layout.pick(Pick::Spelling(plan.keys.clone(), plan.key_labels.clone())));
        }
        plan.brief = plan.layout.brief(reader.format());
        Ok(plan)
    }

    pub(super) fn merger(&self) -> Merger {
        Merger::new(self.layout.shape(), self.brief.clone())
    }

    #[inline]
    pub(super) fn is_one_group(&self) -> bool {
        self.keys.is_whole_record() && !self.whole_records
    }

    #[inline(always)]
    pub(super) fn encode_group(&self, row: &Row, out: &mut Encoder<'_>) -> Result<()> {
        if self.is_one_group() { Ok(()) } else { self.keys.encode(row, out).map(drop) }
    }

    fn add(&mut self, figure: &Figure, reader: &mut Reader) -> Result<()> {
        let (word, spec, kind) = match figure {
            Figure::Count => {
                let source = Source::Count(self.layout.count(Counted::Records));
                self.outputs.push(Output { source, word: "count".into(), key: None, label: Label::new("count") });
                return Ok(());
            }
            Figure::Sum(spec) => ("sum", &**spec, Type::Num),
            Figure::Min(spec) => ("min", &**spec, Type::Num),
            Figure::Max(spec) => ("max", &**spec, Type::Num),
            Figure::Mean(spec) => ("mean", &**spec, Type::Num),
            Figure::Stddev(spec) => ("stddev", &**spec, Type::Num),
            Figure::First(spec) => ("first", &**spec, Type::Text),
            Figure::Last(spec) => ("last", &**spec, Type::Text),
            Figure::CountDistinct(spec) => ("count_distinct", &**spec, Type::Text),
            Figure::Median(spec) => ("median", &**spec, Type::Num),
            Figure::Quantile(spec) => ("quantile", spec.split_once(':').map_or("", |(_, column)| column), Type::Num),
        };
        let share = match figure {
            Figure::Quantile(spec) => Some(share(spec)?),
            _ => None,
        };
        let key = Key { descending: matches!(figure, Figure::Max(_)), ..reader.key(spec, kind)? };
        if key.kind != Type::Num && kind == Type::Num && !matches!(figure, Figure::Min(_) | Figure::Max(_)) {
            return Err(Error::usage(format!("--{word} takes numbers, so '{spec}' cannot have another type")));
        }
        let layout = &mut self.layout;
        let word = share.as_ref().map_or(word.into(), |share| format!("{word}_{share}"));
        let source = match figure {
            Figure::Count | Figure::Sum(_) => Source::Sum(layout.sum(&key, false)),
            Figure::Min(_) | Figure::Max(_) => Source::Pick(layout.pick(Pick::Best(key.clone()))),
            Figure::First(_) | Figure::Last(_) => {
                if key.kind != Type::Text {
                    layout.count(Counted::Values(key.clone()));
                }
                Source::Pick(layout.pick(Pick::End { key: key.clone(), last: matches!(figure, Figure::Last(_)) }))
            }
            Figure::Mean(_) => {
                Source::Mean { count: layout.count(Counted::Numbers(key.clone())), sum: layout.sum(&key, false) }
            }
            Figure::Stddev(_) => Source::Stddev {
                count: layout.count(Counted::Numbers(key.clone())),
                sum: layout.sum(&key, false),
                squares: layout.sum(&key, true),
            },
            Figure::CountDistinct(_) => Source::Distinct(self.stream(&key, Counted::Values(key.clone()))),
            Figure::Median(_) | Figure::Quantile(_) => {
                let stream = self.stream(&key, Counted::Numbers(key.clone()));
                let quantiles = &mut self.streams[stream].quantiles;
                quantiles.push(share.unwrap_or_else(|| Decimal::from(1).divided(2, 1)));
                Source::Quantile { stream, index: quantiles.len() - 1 }
            }
        };
        self.outputs.push(Output {
            source,
            label: Label::new(&format!("{word}_{}", key.name())),
            word,
            key: Some(key),
        });
        Ok(())
    }

    /// The stream of `key`. Its count also checks each value, before the row has emitted anything.
    fn stream(&mut self, key: &Key, counted: Counted) -> usize {
        let count = self.layout.count(counted);
        self.streams
            .iter()
            .position(|stream| (stream.key.column, stream.key.kind) == (key.column, key.kind))
            .unwrap_or_else(|| {
                self.streams.push(Stream { key: key.clone(), count, quantiles: Vec::new() });
                self.streams.len() - 1
            })
    }

    /// The header of the result.
    pub(super) fn names(&self, schema: &Schema) -> Vec<Vec<u8>> {
        let whole = self.keys.is_whole_record() && self.whole_records;
        let keys = if whole {
            render::all_names(schema)
        } else {
            self.keys.0.iter().map(|key| render::name_of(key, schema)).collect()
        };
        let name = |output: &Output| match &output.key {
            Some(key) => [output.word.as_bytes(), b"_", &render::name_of(key, schema)].concat(),
            None => output.word.clone().into_bytes(),
        };
        keys.into_iter().chain(self.outputs.iter().map(name)).collect()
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
