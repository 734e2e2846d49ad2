//! Writes a result with the types that its first rows show, in one pass.
//!
//! What all its cells show is noted on the way. If that would give other columns or types, the result is not committed, and the plan runs
//! again with its rows [staged](super::staging).

use std::sync::{Arc, Mutex};

use super::destination::Destination;
use super::sink::Sink;
use super::slots::{Slot, Slots, Untyped};
use crate::base::error::Assumed;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::frame::{Carried, ColumnId, Columns, ConversionStep, Data, Frame};
use crate::plan::pipeline::Next;
use crate::plan::step::Call;
use crate::value::typed::{ColumnBatch, Evidence, Kind};
use crate::{Cells, Config, Error, ErrorKind, Format, Report, Result, TaskResult};

/// The bytes of the input that the guess is made from. An input of less than four times that is not worth one.
const SAMPLE_BYTES: usize = 2 * MIB;

/// The last step of a plan, whose rows have the cells of `slots` in `columns`.
pub(super) struct Guess<'g> {
    pub(super) slots: &'g Slots,
    pub(super) columns: &'g [ColumnId],
    pub(super) call: Call<'g>,
}

/// The type of each column of a result if its format has types, and how it is converted.
type ColumnConversions = Vec<(Option<Kind>, Vec<ConversionStep>)>;

fn outline(sink: &Sink, columns: &Columns) -> ColumnConversions {
    let has_types = sink.format == Format::Parquet;
    sink.typed.iter().map(|(column, kind)| (has_types.then(|| kind.clone()), columns.conversion_of(*column))).collect()
}

fn is_crowded(seen: &[Evidence]) -> bool {
    seen.iter().map(Evidence::names).sum::<usize>() > Evidence::MOST_NESTED
}

fn wrong() -> Error {
    Error::data("the first rows do not show the types of all").assuming(Assumed::Result)
}

impl Guess<'_> {
    /// What the slots of the first rows show, if the plan can be run again and has no output until its end.
    fn sample(&self, to: &Destination) -> Option<Vec<Evidence>> {
        let (run, mut call) = (self.call.run, self.call.clone());
        let is_file = |path: &std::path::PathBuf| path != "-" && !path.metadata().is_ok_and(|old| !old.is_file());
        let is_fit =
            run.may_guess_result && run.config.runs_at_once() && to.parts.is_none() && !self.slots.conversion.skips_bad;
        let is_fit = is_fit
            && (to.path.as_ref().is_some_and(is_file) || self.slots.conversion.reader.is_some())
            && (to.size_of_parts().is_none() || self.slots.conversion.format == Format::Parquet);
        call.files().and_then(|files| files.size()).filter(|&size| is_fit && size >= 4 * SAMPLE_BYTES as u64)?;
        call.wanted.is_repeated = true;
        let (mut seen, mut rank, mut rows) = (vec![Evidence::default(); self.columns.len()], (0, 0), 0);
        let mut note = |frame: &Frame<'_>| {
            for (place, &column) in self.columns.iter().enumerate() {
                let cells = frame.result_text(column).unwrap_or_default();
                self.slots.note((place, &cells), &mut seen[place], &mut rank, frame.columns)?;
            }
            rows += frame.len();
            if rows < 1 << 16 && !is_crowded(&seen) { Ok(()) } else { Err(Error::cancelled().into()) }
        };
        // Any other error is met again when the files are read.
        _ = call.start().ok()?.sample(SAMPLE_BYTES, &run.config, &mut note)?;
        (rows > 0 && !is_crowded(&seen)).then_some(seen)
    }

    /// Writes the result, unless its first rows leave a type open.
    pub(super) fn write(&self, to: &Destination, config: &Config) -> Option<Result<Report>> {
        let (slots, run, seen) = (self.slots, self.call.run, self.sample(to)?);
        let mut table = slots.untyped(seen.clone(), &run.columns, config).ok()?;
        let sink = table.sink(&slots.conversion).ok()?;
        let is_open = |(place, evidence): &(usize, Evidence)| match &slots.slots[*place] {
            Slot::Column(named) if run.columns[named.column].field.is_some() => false,
            _ => !evidence.has_values(),
        };
        if table.evidence.iter().any(is_open) {
            return None;
        }
        let first: Vec<_> = table.evidence.iter().map(|(_, own)| own.clone().assuming_exact_numbers()).collect();
        let (gathered, guessed) = (Arc::new(Mutex::new(vec![first.clone()])), outline(&sink, &table.columns));
        let (own, all, columns, settings) = (slots.clone(), gathered.clone(), run.columns.clone(), config.clone());
        run.check_at_end(move || {
            let mut table = own.untyped(seen.clone(), &columns, &settings)?;
            for task in all.locked().iter() {
                table.evidence.iter_mut().zip(task).for_each(|((_, all), own)| all.merge(own.clone(), 1));
            }
            let holds = table.sink(&own.conversion).is_ok_and(|sink| outline(&sink, &table.columns) == guessed);
            if holds { Ok(()) } else { Err(wrong()) }
        });
        let (table, tasks) = (&table, Tasks { gathered: &gathered, first: &first });
        let written = self.call.start().and_then(|pipeline| {
            let mut pipeline = pipeline.then(move |frame, next| self.convert(frame, table, next).map_err(of_guess));
            for object in &table.objects {
                pipeline = pipeline.then(|frame, next| object.split(frame, next));
            }
            if slots.conversion.looks_at_values() {
                pipeline = pipeline.then(move |frame, next| self.note(frame, table, tasks).and_then(|()| next(frame)));
            }
            let config = pipeline.config(config.clone());
            sink.write(pipeline, to, run, &config)
        });
        Some(written)
    }

    /// Calls `next` with the slots of `frame` as the columns of `table`.
    fn convert(&self, frame: &Frame<'_>, table: &Untyped, next: Next<'_>) -> TaskResult {
        self.columns.iter().try_for_each(|&column| frame.check_written(column))?;
        let texts: Vec<_> = self.columns.iter().map(|&column| frame.result_text(column)).collect();
        let series = self.columns.iter().zip(&texts).map(|(&column, text)| match text {
            Some(cells) => Cells::within(&cells.bytes, cells.spans.clone()).into(),
            None if let Carried::Series(series) = frame.carried(column) => series.select(None),
            None => Default::default(),
        });
        let batch = ColumnBatch::new(series.collect(), frame.len());
        next(&Frame::new(&table.columns, Data::Columns(&batch, &table.layout), 0))
    }

    /// Notes what the cells of `frame` show.
    fn note(&self, frame: &Frame<'_>, table: &Untyped, tasks: Tasks<'_>) -> TaskResult {
        let spare = tasks.gathered.locked().pop();
        let mut all = spare.unwrap_or_else(|| tasks.first.into());
        for ((named, (place, _)), evidence) in table.relation.named().zip(&table.evidence).zip(&mut all) {
            match self.slots.slots[*place] {
                Slot::Object(_) => {
                    evidence.add_members(&frame.cells(named.column).values, 1, &mut (1, 0), &self.slots.conventions)
                }
                _ if table.columns[named.column].kind().is_some() => {}
                _ => self.slots.note(
                    (*place, &frame.cells(named.column).values),
                    evidence,
                    &mut (1, 0),
                    &self.call.run.columns,
                )?,
            }
        }
        if is_crowded(&all) {
            return Err(wrong().into());
        }
        tasks.gathered.locked().push(all);
        Ok(())
    }
}

/// The evidence of each column, once for each task that has been at work at the same time; and that of the first rows.
#[derive(Clone, Copy)]
struct Tasks<'t> {
    gathered: &'t Mutex<Vec<Vec<Evidence>>>,
    first: &'t [Evidence],
}

/// An error about a value of the result, which may be one only under the guess.
fn of_guess(error: crate::BoxError) -> crate::BoxError {
    match Error::from(error) {
        error if error.kind() == ErrorKind::Data && error.assumed().is_none() => error.assuming(Assumed::Result).into(),
        error => error.into(),
    }
}
