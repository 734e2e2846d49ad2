//! `--to` and `--types`: writes a result in another format than its rows are in.
//!
//! Every row is first [packed](crate::typed::packed), and a packed row can be written in any format. Where the columns
//! or their types show only in the rows, the packed rows wait in a temporary file until all have been seen.

mod packer;
mod plan;
mod stage;

use std::sync::{Arc, OnceLock};

use self::packer::Packer;
use self::plan::{Plan, RowEncoder};
use self::stage::Stage;
use super::deliver::{Destination, Pair};
use super::ledger::Ledger;
use super::reread::Reread;
use crate::table::escapes::{find_unescaped, split_unescaped};
use crate::typed::{Kind, Typing};
use crate::{Config, Error, Format, Job, Output, OutputFormat, PartWriter, Report, Result, TaskResult};

pub(super) struct Conversion {
    result: Reread,
    target: Format,
    /// The columns that `--types` names, each with its type; or with none if that is a decimal that fits it.
    types: Vec<(String, Option<Kind>)>,
    /// The columns that Parquet files leave out, because the names of their folders tell them.
    told: Vec<String>,
    /// Whether each file has its rows in the order that the command has sorted them in.
    is_in_order: bool,
    plan: OnceLock<Result<Plan>>,
}

/// Reads `COL:TYPE,...`.
fn parse_types(specs: &str) -> Result<Vec<(String, Option<Kind>)>> {
    let (mut types, mut pieces) = (Vec::new(), split_unescaped(specs, b','));
    while let Some(piece) = pieces.next() {
        let at = find_unescaped(piece, b":")
            .ok_or_else(|| Error::usage(format!("--types {specs}: expected COL:TYPE,...")))?;
        let mut word = piece[at + 1..].to_owned();
        if word.contains('(') {
            word = format!("{word},{}", pieces.next().unwrap_or_default());
        }
        types.push((piece[..at].into(), Kind::parse(&word)?));
    }
    Ok(types)
}

impl Conversion {
    pub(super) fn new(result: Reread, target: Format, to: &Destination, told: Vec<String>) -> Result<Arc<Self>> {
        if !target.is_target() {
            return Err(Error::usage("--to takes csv, tsv, jsonl or parquet, and --types needs one of those"));
        }
        let types = to.types.as_deref().map_or(Ok(Vec::new()), parse_types)?;
        let told = if target == Format::Parquet { told } else { Vec::new() };
        let is_in_order = !result.computed;
        Ok(Arc::new(Self { result, target, types, told, is_in_order, plan: OnceLock::new() }))
    }

    /// Whether rows can be written as they come.
    fn is_direct(&self) -> Result<bool> {
        let source = &self.result.source;
        Ok(match (self.result.format(), self.target) {
            _ if self.types.iter().any(|(_, kind)| kind.is_none()) => false,
            // Plain lines may turn out to be JSON.
            (Format::JsonLines | Format::Lines, _) => false,
            (_, Format::Csv | Format::Tsv) => true,
            _ if source.knows_types() => self.result.fields()?.iter().all(|field| field.typing == Typing::Known),
            _ => false,
        })
    }

    /// It may be asked for once the job has opened its inputs; or, if the rows are staged, once they have all been seen.
    fn plan(&self) -> Result<&Plan> {
        self.plan.get_or_init(|| Plan::new(self, None)).as_ref().map_err(Error::unplaced_copy)
    }

    /// Runs `job`, and writes its rows.
    pub(super) fn write<V: Pair + ?Sized>(
        self: &Arc<Self>,
        job: Job<'_, [u8], V>,
        to: &Destination,
        config: &Config,
    ) -> Result<Report> {
        // The size of a part of text is that of its rows as they are written, so those are made ahead of the output.
        let is_measured = to.part_size.is_some() && self.target != Format::Parquet;
        if !is_measured && self.is_direct()? {
            return job.write(config, self.output(Arrival::Unpacked(Box::new(Packer::new(&self.result))), to, config)?);
        }
        // A task on a cluster does not come as far as the output.
        config.agree(|| self.output::<V>(Arrival::Packed, to, config)?.check(config).map(|()| Vec::new()))?;
        let ((stage, report), ledger) = (Stage::fill(job, &self.result, config)?, Ledger::default());
        ledger.add(report);
        self.plan.get_or_init(|| Plan::new(self, Some(&stage.evidence())));
        let (plan, mut encoder) = (self.plan()?, RowEncoder::new(self.target));
        let job = stage.job::<V>(to.parts, move |name, row, out| {
            V::emit(name, if is_measured { encoder.encode(plan, row)? } else { row }, out)
        });
        let config = &Config { checkpoint: None, task_memory: 0, ..config.undelegated() };
        let output = self.output(if is_measured { Arrival::Encoded } else { Arrival::Packed }, to, config)?;
        ledger.add(job.write(config, output.prefix("part-r-"))?);
        Ok(ledger.total())
    }

    fn output<V: Pair + ?Sized>(
        self: &Arc<Self>,
        arrival: Arrival,
        to: &Destination,
        config: &Config,
    ) -> Result<Output<'static, [u8], V>> {
        let format = Converter { conversion: self.clone(), arrival, encoder: RowEncoder::new(self.target) };
        let output = V::output(to, format, self.target)?;
        if self.target == Format::Parquet { self.in_parquet(output, to, config) } else { Ok(output) }
    }

    #[cfg(feature = "parquet")]
    fn in_parquet<'a, V: Pair + ?Sized>(
        self: &Arc<Self>,
        output: Output<'a, [u8], V>,
        to: &Destination,
        config: &Config,
    ) -> Result<Output<'a, [u8], V>> {
        use crate::columnar::parquet::{Encoding, Layout};

        let conversion = self.clone();
        if let Some(sink) = &to.sink {
            sink.describe(move || conversion.plan().map(|plan| plan.written.clone()));
            return Ok(output);
        }
        let is_v1 = to.parquet_v1;
        let layout = move || {
            conversion.plan().map(|plan| Layout { fields: plan.written.clone(), order: plan.order.clone(), is_v1 })
        };
        let is_snappy = to.path.as_ref().is_some_and(|path| path.to_string_lossy().ends_with(".snappy.parquet"));
        Ok(output.inside(Encoding::new(layout, is_snappy, config.temp_dirs().swap_remove(0))))
    }

    #[cfg(not(feature = "parquet"))]
    fn in_parquet<T>(&self, _: T, _: &Destination, _: &Config) -> Result<T> {
        Err(super::tables::lacks_parquet())
    }
}

/// The form in which rows reach the output.
#[derive(Clone)]
enum Arrival {
    Unpacked(Box<Packer>),
    Packed,
    Encoded,
}

/// Writes rows in the target's format.
#[derive(Clone)]
struct Converter {
    conversion: Arc<Conversion>,
    arrival: Arrival,
    encoder: RowEncoder,
}

impl<V: Pair + ?Sized> OutputFormat<[u8], V> for Converter {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        Ok(out.put(&self.conversion.plan()?.header)?)
    }

    #[inline]
    fn write(&mut self, key: &[u8], value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let (plan, row) = (self.conversion.plan()?, V::split(key, value).1);
        match &mut self.arrival {
            Arrival::Unpacked(packer) => packer.push(&[], row, |_, row| self.encoder.write(plan, row, out)),
            Arrival::Packed => self.encoder.write(plan, row, out),
            Arrival::Encoded => Ok(out.put(row)?),
        }
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let (plan, Arrival::Unpacked(packer)) = (self.conversion.plan()?, &mut self.arrival) else { return Ok(()) };
        packer.flush(|_, row| self.encoder.write(plan, row, out))
    }

    /// A job with no shuffle has begun its file before it read any row, so what only all of them show is checked here.
    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok(self.conversion.result.source.check()?)
    }
}
