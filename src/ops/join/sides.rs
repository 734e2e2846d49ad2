//! The two inputs of a join or a diff, each read on its own terms, and their keys.

use std::collections::HashMap;

use super::{Join, LEFT, RIGHT};
use crate::format::text::escapes::split_unescaped;
use crate::format::text::{RowWriter, loosely};
use crate::frame::{Columns, Item, Key, Keys, Named, Relation, StepId, Type};
use crate::plan::{Binder, Destination, Input, Listing, Request, Tables};
use crate::{Error, Format, Result};

pub(in crate::ops) struct Sides {
    pub(in crate::ops) inputs: [Input; 2],
    /// Equal values have equal keys on both sides.
    pub(in crate::ops) keys: [Keys; 2],
}

impl Sides {
    /// The inputs of `join`. If that stands for a diff, the right input has computed columns too: `right_lets`.
    pub(in crate::ops) fn bind(
        join: &Join,
        right_lets: Option<&[String]>,
        binder: &mut Binder<'_>,
        request: Request<'_>,
    ) -> Result<Self> {
        let (Request { inputs: [earlier, other], to }, is_diff) = (request, right_lets.is_some());
        let [left, right] =
            join.tables.sides(if is_diff { "diff" } else { "join" }, [earlier.is_none(), other.is_none()])?;
        let (filters, lets) = (join.right_filters.clone(), right_lets.unwrap_or_default().into());
        let mut right = Tables { filters, lets, format: join.right_format.or(right.format), ..right };

        let mut list = |tables: &Tables, result: Option<&Relation>| {
            let mut listing =
                result.map_or_else(|| binder.named(tables), |own| Ok(Listing::of_format(own.format())))?;
            // Two versions of a table often lie in folders such as `day=1` and `day=2`.
            tables.paths.iter().filter(|_| is_diff).for_each(|path| listing.ignore_folders_of(path));
            Ok::<_, Error>(listing)
        };
        let mut left_files = list(&left, earlier.as_ref().map(|own| &own.relation))?;
        let mut right_files = list(&right, other.as_ref().map(|own| &own.relation))?;
        // A pipe is in the format of the other side.
        left_files.assume(&right_files);
        right_files.assume(&left_files);
        left_files.is_assumed &= left.format.is_none();
        right_files.is_assumed &= right.format.is_none();

        // After another step, all the options that describe a file are the right input's.
        let shares_options = earlier.is_none();
        let left_format = earlier
            .as_ref()
            .map_or_else(|| left.table(&left_files, to).map(|own| own.1), |own| Ok(own.relation.format()))?;
        let is_like_left = right_files.format.is_none() || right.format.is_some() && join.right_format.is_none();
        let format =
            right.format.or(right_files.format).filter(|_| !is_like_left || !shares_options).unwrap_or(left_format);
        if format != left_format && left_format != Format::Parquet && shares_options {
            // The options that describe the left input's format say nothing of another.
            right.header = right.header.filter(|_| matches!(format, Format::Csv | Format::Tsv));
            right.separator = right.separator.filter(|_| matches!(format, Format::Csv | Format::Lines));
            (right.quotes, right.skip_lines, right.skip_footer) = (None, None, None);
        }
        (right.format, right.header) = (Some(format), join.right_header.or(right.header));

        let rows = earlier.map_or_else(|| binder.scan(&left, left_files, to, &Default::default()), Ok)?;
        let left = binder.filter(&left, rows, "--where")?;
        let rows = other
            .map_or_else(|| binder.scan(&right, right_files, &Destination::default(), &left.context.conventions), Ok)?;
        let mut inputs = [left, binder.filter(&right, rows, "--where")?];
        Ok(Self {
            keys: matching_keys([&join.by, &join.right_by].map(Option::as_ref), &mut inputs, &mut binder.columns)?,
            inputs,
        })
    }

    pub(in crate::ops) fn relations(&self) -> [&Relation; 2] {
        self.inputs.each_ref().map(|input| &input.scope.relation)
    }

    /// The dialect of the result: that of the left input, or of the right if that is empty.
    pub(in crate::ops) fn dialect(&self) -> RowWriter {
        let [left, right] = self.relations();
        if !left.is_known() && left.format() == right.format() { right.dialect } else { left.dialect }
    }

    /// Makes each key a whole row, as that is compared in its own format.
    pub(in crate::ops) fn take_rows_whole(&mut self, columns: &mut Columns) {
        self.keys = self.inputs.each_ref().map(|input| input.scope.relation.whole_key(columns, input.scope.step, true));
    }

    /// Makes the keys whole rows, whose columns match by their names. Gives the right field of each left one, if their order differs.
    pub(super) fn match_whole_rows(&mut self, columns: &mut Columns) -> Result<Option<Vec<usize>>> {
        let relations = self.relations();
        let [left, right] = relations;
        let names = |own: &Relation| {
            own.names().iter().filter(|_| own.has_header).map(|name| loosely(name)).collect::<Vec<_>>()
        };
        let cells = [LEFT, RIGHT].map(|side| cells(relations[side], self.inputs[side].scope.step, columns));
        let widths = cells.each_ref().map(|cells| cells.iter().filter(|item| matches!(item, Item::Column(_))).count());
        let mut fields: HashMap<_, _> = names(right).into_iter().zip(0..).collect();
        let order = names(left).iter().map(|name| fields.remove(name)).collect::<Option<Vec<usize>>>();
        let order = order.filter(|order| order.len() == widths[RIGHT] && !order.is_sorted());

        let is_alike = left.format() == right.format() && left.format() != Format::Parquet && order.is_none();
        if !left.is_known()
            || !right.is_known()
            || (is_alike && (left.format() != Format::Csv || widths[LEFT] == widths[RIGHT]))
        {
            self.take_rows_whole(columns);
            if self.keys[LEFT].parts.len() == self.keys[RIGHT].parts.len()
                || !self.relations().iter().all(|own| own.is_known())
            {
                return Ok(None);
            }
        } else if left.is_json() || right.is_json() {
            return Err(Error::usage("whole records of JSON and of another format never match; say --by"));
        } else if widths[LEFT] != widths[RIGHT] {
            let [left, right] = widths;
            return Err(Error::usage(format!("whole records of {left} and of {right} columns never match; say --by")));
        }
        let place =
            |side: usize, field: usize| order.as_ref().filter(|_| side == RIGHT).map_or(field, |order| order[field]);
        self.keys = [LEFT, RIGHT]
            .map(|side| Keys::whole((0..widths[side]).filter_map(|field| cells[side][place(side, field)].column())));
        if !self.are_in_one_text_format() {
            columns.match_by_value(&mut self.keys)?;
        }
        Ok(order)
    }

    /// Whether equal rows of both inputs can be expected to be spelt alike.
    pub(in crate::ops) fn are_in_one_text_format(&self) -> bool {
        self.relations().iter().all(|own| own.format() != Format::Parquet)
            && self.relations()[LEFT].is_json() == self.relations()[RIGHT].is_json()
    }
}

/// The columns of a whole row of `step`: its fields, or else the one that has its text.
pub(super) fn cells(relation: &Relation, step: StepId, columns: &mut Columns) -> Vec<Item> {
    if relation.has_fields() {
        relation.fixed_items(columns)
    } else {
        vec![Item::Column(Named::new("", relation.record(columns, step)))]
    }
}

/// The keys that `by` names, and `right_by` on the right if their columns differ, with one type for each part on both sides.
pub(super) fn matching_keys(
    [by, right_by]: [Option<&String>; 2],
    [left, right]: &mut [Input; 2],
    columns: &mut Columns,
) -> Result<[Keys; 2]> {
    let mut keys = [left.scope.keys(columns, by.map(String::as_str), Type::Natural)?, Keys::default()];
    let specs: Vec<_> = right_by.or(by).into_iter().flat_map(|specs| split_unescaped(specs, b',')).collect();
    if specs.len() != keys[LEFT].parts.len() {
        return Err(Error::usage("--right-by needs as many columns as --by has"));
    }
    let [ones, others] = &mut keys;
    for (one, spec) in ones.parts.iter_mut().zip(specs) {
        let other = right.scope.key(columns, spec, if one.type_name.is_some() { one.kind } else { Type::Natural })?;
        if other.type_name.is_some() && (one.type_name.is_none() || one.kind != other.kind) {
            return Err(Error::usage(format!(
                "{} and {} have different types; give the type in --by",
                one.spelt, other.spelt
            )));
        } else if let [Some(one), Some(other)] = [one.column, other.column].map(|column| &columns[column].field) {
            one.check_unit(other)?;
        }
        if one.type_name.is_none() {
            one.kind = columns.common_type([one.column, other.column])??;
        }
        others.parts.push(Key { kind: one.kind, descending: one.descending, ..other });
    }
    Ok(keys)
}
