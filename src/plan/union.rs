//! Files of several formats as one input. Each format is read by itself, and their columns are matched by name.

use std::sync::Arc;

use super::bind::{Binder, Bound, Input};
use super::mapper::FrameMapper;
use super::pipeline::Pipeline;
use super::reducer::emit_block;
use super::step::{Call, Needs, Operator, Step};
use super::stored::Stored;
use super::tables::{Listing, Tables};
use super::write::Destination;
use crate::format::text::loosely;
use crate::frame::{Check, ColumnId, Columns, Frame, Item, Layout, Named, Relation};
use crate::value::Conventions;
use crate::value::typed::packed::NULL;
use crate::{Cells, Emitter, Format, Inputs, Job, Result};

impl Binder<'_> {
    /// The files of `tables`, whose formats are several. The result is in the format of the first.
    pub(super) fn union(
        &mut self,
        tables: &Tables,
        named: &Listing,
        to: &Destination,
        inherited: &Conventions,
    ) -> Result<Bound> {
        // The types of the columns of text have to be known before they can be united with others.
        self.prescan.values = true;
        let mut parts = Vec::new();
        for (format, paths) in &named.formats {
            let mut own = Tables { paths: paths.clone(), lets: Vec::new(), filters: Vec::new(), ..tables.clone() };
            if !matches!(format, Format::Csv | Format::Tsv) {
                (own.header, own.separator, own.quotes, own.skip_lines, own.skip_footer) = Default::default();
            }
            let rows = self.named(&own).and_then(|named| self.scan(&own, named, to, inherited))?;
            parts.push(self.filter(&own, rows, "--where")?);
        }
        let id = self.columns.add_step(&parts.iter().map(|part| (part.scope.step, true)).collect::<Vec<_>>());
        let (names, mut matched) =
            (parts.iter().flat_map(|part| part.scope.relation.names()).collect::<Vec<_>>(), Vec::new());
        parts.iter_mut().for_each(|part| part.scope.relation.expect_members(&names));
        parts.iter_mut().for_each(|part| add_columns(part, &mut matched, &mut self.columns));
        let united = |(item, all): (Item, Vec<ColumnId>)| match item {
            Item::Column(named) => Item::Column(Named::new(named.name, self.columns.united(id, &all))),
            unknown => unknown,
        };
        let items = matched.into_iter().map(united).collect();
        let relation = Relation { items, has_header: true, ..Relation::new(parts[0].scope.relation.dialect) };
        let (context, inputs) =
            (parts[0].context.clone(), parts.into_iter().map(|part| self.finish(part).step).collect());
        Ok(Bound { step: Step::new(id, Union(named.formats.len()), inputs), relation, context })
    }
}

/// Adds each column of `part` to those of its name, which are `matched` under the first of them.
fn add_columns(part: &mut Input, matched: &mut Vec<(Item, Vec<ColumnId>)>, columns: &mut Columns) {
    let (is_whole, known) = (columns.reads_all_fields(&part.scope.relation), matched.len());
    for item in part.scope.spread(columns, "the record is no JSON object, so it has no columns") {
        let is_same = |(own, _): &(Item, _)| match (own, &item) {
            (Item::Column(own), Item::Column(named)) => loosely(&own.name) == loosely(&named.name),
            _ => false,
        };
        match (matched[..known].iter().position(is_same), item.column()) {
            (Some(index), column) => matched[index].1.extend(column),
            (None, column) => matched.push((item, column.into_iter().collect())),
        }
    }
    // A member that neither the first records nor another format has is lost only if whole rows are wanted.
    part.scope.checks.retain(|(check, _)| is_whole || !matches!(check, Check::NoLateMembers(_)));
}

/// The step that gives the rows of so many inputs, one after another. They wait in a temporary file.
struct Union(usize);

/// Emits the rows of a frame in `layout`, each after so many nulls.
fn shifted(layout: Layout, nulls: usize) -> impl FrameMapper<[u8], ()> {
    move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
        let own = layout.pack(frame)?.into_cells(frame.len())?;
        let rows =
            Cells::written(frame.len(), |row, out| out.extend(std::iter::repeat_n(&NULL, nulls).chain(own.get(row))));
        emit_block(&rows.bytes, &rows.spans, out)
    }
}

impl Operator for Union {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec!["union by name".into()]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs::of([])
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (mut inputs, mut all) = (Inputs::new(), Vec::new());
        for side in 0..self.0 {
            let own = call.carried(side);
            inputs = call.input(side).start()?.add_to(inputs, shifted(Layout::new(own.clone()), all.len()));
            all.extend(own);
        }
        Ok(Stored::of_blocks(Job::map_each(inputs), Arc::new(Layout::new(all)), call.run)?.pipeline(call.columns()))
    }
}
