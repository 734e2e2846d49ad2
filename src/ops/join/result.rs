//! The columns of a join that pairs rows: the key, then the others of the left side, and then those of the right.

use std::collections::HashSet;

use super::sides::{Sides, cells};
use super::{JoinKind, LEFT, RIGHT};
use crate::frame::{Check, ColumnId, Columns, Item, Members, Named, Relation, StepId, unique_name};
use crate::{Format, Result};

const NO_OBJECT: &str = "the record is no JSON object, so it has no members to join";

impl Sides {
    /// The side whose header and names of keys the result has.
    fn first(&self) -> usize {
        let [left, right] = self.relations();
        if !left.is_known() && right.is_known() { RIGHT } else { LEFT }
    }

    /// A result with `items`.
    fn result(&self, items: Vec<Item>) -> Relation {
        let (has_header, dialect) = (self.relations()[self.first()].has_header, self.dialect());
        Relation { items, has_header, omits_absent: true, ..Relation::new(dialect) }
    }

    /// The result of a join by whole rows, which `step` makes. The left fields are the right ones in `order`.
    pub(super) fn whole_rows(
        &self,
        kind: JoinKind,
        order: Option<Vec<usize>>,
        step: StepId,
        columns: &mut Columns,
    ) -> Relation {
        let [left, right] = self.inputs.each_ref().map(|input| cells(&input.scope.relation, input.scope.step, columns));
        if self.first() == RIGHT {
            return self.result(if self.dialect().is_json() { self.relations()[RIGHT].items.clone() } else { right });
        } else if !kind.keeps_unmatched(RIGHT) || !self.relations()[LEFT].is_known() {
            return Relation { order: Vec::new(), ..self.relations()[LEFT].clone() };
        }
        let mut items = left;
        for (field, item) in items.iter_mut().enumerate() {
            let other = right
                .get(order.as_ref().and_then(|order| order.get(field).copied()).unwrap_or(field))
                .and_then(Item::column);
            if let (Item::Column(Named { column, .. }) | Item::Tail(column), Some(other)) = (item, other) {
                *column = columns.either(step, [*column, other]);
            }
        }
        match items[..] {
            [Item::Column(Named { column, .. })] if self.dialect().is_json() => {
                self.result(vec![Item::Members(Members::new(column, None, self.relations()[LEFT].names()))])
            }
            _ => self.result(items),
        }
    }

    /// The result of a join by keys, which `step` makes.
    pub(super) fn paired(&mut self, kind: JoinKind, step: StepId, columns: &mut Columns) -> Result<Relation> {
        let mut result = self.result(Vec::new());
        for part in 0..self.keys[LEFT].parts.len() {
            // A row keeps its own time, and not only the period that it is matched by.
            let mut shown =
                |side: usize| self.inputs[side].scope.shown(columns, &self.keys[side].parts[part].without_period());
            let both: [ColumnId; 2] = [shown(LEFT)?, shown(RIGHT)?];
            let column = if kind.keeps_unmatched(RIGHT) { columns.either(step, both) } else { both[LEFT] };
            result.items.push(Item::Column(Named::new(self.keys[self.first()].parts[part].name.clone(), column)));
        }
        for side in [LEFT, RIGHT] {
            let others = self.others(side, &result, columns)?;
            result.items.extend(others);
        }
        Ok(result)
    }

    /// The columns of a side that are not its key, with names that the `result` so far does not have.
    fn others(&mut self, side: usize, result: &Relation, columns: &mut Columns) -> Result<Vec<Item>> {
        // Beside members of JSON, a number in text is to be a number too.
        let has_types = !matches!(self.inputs[LEFT].context.target, Some(Format::Csv | Format::Tsv));
        let (scope, keys) = (&mut self.inputs[side].scope, &self.keys[side]);
        scope.relation.read_all_fields(columns);
        let mut items =
            if result.is_json() { scope.relation.fixed_items(columns) } else { scope.spread(columns, NO_OBJECT) };
        let width = items.iter().filter(|item| matches!(item, Item::Column(_))).count();
        items.retain(|item| match *item {
            Item::Column(ref named) => !keys.parts.iter().any(|key| key.is(named, columns)),
            // Only at the end of a row that has no names can more cells go, without moving others under the wrong columns.
            Item::Tail(tail) if side == LEFT || result.has_header || result.is_json() => {
                scope.checks.push((Check::NoTail(tail, width), true));
                false
            }
            _ => true,
        });

        let mut taken: HashSet<_> = result.names().into_iter().filter(|_| side == RIGHT).collect();
        let own = scope.relation.names().into_iter().collect();
        for item in &mut items {
            match item {
                Item::Column(Named { name, column }) => {
                    if result.is_json() && has_types && !columns.is_of_lines(*column) {
                        *column = scope.with_json_types(columns, *column)?;
                    }
                    let is_numbered = name.is_empty() && !scope.relation.has_header;
                    let bare = if is_numbered { columns[*column].name().as_bytes() } else { name.trim_ascii() };
                    *name = unique_name(bare, &taken, &own);
                    // Columns with no name, as a spreadsheet leaves them at the end, would each take a longer one.
                    taken.extend((side == RIGHT && !name.is_empty()).then(|| name.clone()));
                }
                Item::Members(members) => {
                    scope.checks.push((Check::Object(members.object(), NO_OBJECT), false));
                    *members = members.joined(keys, |name| unique_name(name, &taken, &own));
                }
                _ => {}
            }
        }
        Ok(items)
    }
}
