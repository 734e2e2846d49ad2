//! `select --explode`: a row for each element of a list.

use crate::format::text::escapes::unescape;
use crate::frame::{Column, ColumnId, Form, Frame, Layout, Named, Type};
use crate::plan::{
    BATCH_BYTES, Binder, Bound, Call, Destination, JoinBuilder, Needs, Next, Operator, Pipeline, Step, Stored, Tables,
};
use crate::value::text::{excerpt, json};
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{Field, Kind};
use crate::{Error, Result, Tally, TaskResult};

/// The input of a command, with a row for each element of the column `spelt`, and those of its `--let`s that are still to be added. If
/// one of the `--let`s makes the lists, it comes first, with those before it.
pub(super) fn exploded<'t>(
    binder: &mut Binder<'_>,
    (tables, earlier): (&'t Tables, Option<Bound>),
    spelt: &str,
    to: &Destination,
) -> Result<(Bound, &'t [String])> {
    let name = |text: &str| unescape(text.split('=').next().unwrap_or_default().trim().trim_matches('`'));
    let count = tables.lets.iter().position(|text| name(text) == unescape(spelt.trim())).map_or(0, |place| place + 1);
    let (before, after) = tables.lets.split_at(count);
    let mut input = binder.input(&Tables { lets: before.into(), ..tables.without_expressions() }, earlier, to)?;
    let (key, lets) = (input.scope.key(&mut binder.columns, spelt, Type::Text)?, input.scope.lets.clone());
    let rows = binder.finish(input);

    let (id, lists) = (binder.step_id(&[&rows.step]), &binder.columns[key.column]);
    let element = match lists.kind() {
        Some(Kind::List(item)) => Column::typed(&Field::new(lists.name(), Kind::clone(item)), id),
        Some(kind) if !matches!(kind, Kind::Text | Kind::Json | Kind::Null) => {
            return Err(Error::usage(format!("--explode takes lists, and column {spelt} has the type {kind}")));
        }
        _ => Column::json(&key.name, id),
    };
    let element = binder.columns.push(element.under(&lists.conventions));
    let explode = Explode { lists: key.column, element, skipped: binder.skipped(tables.skip_bad) };
    let rows = Bound { step: Step::new(id, explode, vec![rows.step]), ..rows };
    let mut result = binder.filter(&Tables { skip_bad: tables.skip_bad, ..Tables::default() }, rows, "--where")?;
    result.scope.lets = lets;
    match result.scope.lets.last_mut() {
        Some(last) => last.column = element,
        None => result.scope.lets.push(Named::new(key.name, element)),
    }
    result.project(&mut binder.columns, &Destination::default(), true)?;
    Ok((binder.finish(result), after))
}

struct Explode {
    lists: ColumnId,
    element: ColumnId,
    /// It counts the rows that have no list, if those are skipped.
    skipped: Option<Tally>,
}

impl Explode {
    fn explode(&self, frame: &Frame<'_>, layout: &Layout, next: Next<'_>) -> TaskResult {
        let (lists, column) = (frame.carried(self.lists), &frame.columns[self.lists]);
        let (mut pairs, mut cells) = (JoinBuilder::new(frame, layout, true), Vec::new());
        for row in 0..frame.len() {
            let mut add = |element: Cell<'_>| -> TaskResult {
                let start = cells.len() as u32;
                element.push(&mut cells);
                if pairs.add(row as u32, &cells, [start, cells.len() as u32], next)? {
                    cells.clear();
                }
                Ok(())
            };
            match lists.cell(row) {
                // The elements are packed already, and are copied together.
                Cell::Nested(elements) if elements.len() < BATCH_BYTES && packed::Run::of(elements).is_none() => {
                    let (mut start, mut rest) = (cells.len() as u32, elements);
                    cells.extend_from_slice(elements);
                    while !rest.is_empty() {
                        Cell::take(&mut rest);
                        let end = (cells.len() - rest.len()) as u32;
                        if pairs.add(row as u32, &cells, [start, end], next)? {
                            cells.drain(..end as usize);
                        }
                        start = (cells.len() - rest.len()) as u32;
                    }
                }
                Cell::Nested(elements) => packed::cells(elements).try_for_each(add)?,
                Cell::Text(text) if is_array(text, column.form) => {
                    let mut outcome = Ok(());
                    json::children(text, |_, element| {
                        if outcome.is_ok() {
                            outcome = add(if element == b"null" { Cell::Null } else { Cell::Text(element) });
                        }
                    });
                    outcome?;
                }
                Cell::Text(text) if !text.is_empty() && !column.conventions.is_missing(text) => {
                    if let Some(skipped) = &self.skipped {
                        skipped.add(1);
                        continue;
                    }
                    let why = Error::data(format!("column {}: '{}' is not a list", column.name(), excerpt(text)));
                    let advice = "split(T, 'SEPARATOR') makes one of text, in a --let that --explode then names";
                    return Err(frame.blame(why.advise(advice), row).into());
                }
                _ => {}
            }
        }
        pairs.flush(&cells, next)
    }
}

/// Whether a cell of a column that has `form` is an array of JSON.
fn is_array(text: &[u8], form: Form) -> bool {
    text.trim_ascii_start().starts_with(b"[") && (form == Form::Json || json::check(text).is_ok())
}

impl Operator for Explode {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        vec![format!("explode {}", call.columns()[self.lists].name())]
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        Needs { columns: vec![self.lists], sees_order: call.wanted.sees_order, passes_tests: true }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let layout = Layout::new(vec![self.element]);
        let pipeline = call
            .input(0)
            .start()?
            .counting(self.skipped.clone())
            .then(move |frame, next| self.explode(frame, &layout, next));
        if call.wanted.is_last || !call.wanted.sees_order {
            return Ok(pipeline.unordered_if(!call.wanted.sees_order));
        }
        // The rows that one row has become would share its position.
        let layout = Layout::moved(call.columns(), call.wanted.columns.clone());
        Ok(Stored::fill(pipeline, layout, call.run)?.pipeline(call.columns()))
    }
}
