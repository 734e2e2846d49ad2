//! Finds the column that a user means by a name, a number or a path.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::members::{MemberPath, is_named};
use super::profile::Profile;
use super::relation::{Item, Members, Named, Relation, SUFFIX};
use crate::Error;
use crate::format::text::escapes::{dotted, escape, find_unescaped, unescape};
use crate::format::text::{Need, find_field};
use crate::value::typed::Kind;

/// A name, split before its first dot.
pub(super) fn head_and_path(spelt: &str) -> (&str, Option<&str>) {
    find_unescaped(spelt, b".").map_or((spelt, None), |at| (&spelt[..at], Some(&spelt[at + 1..])))
}

/// A search among the columns of the rows that `step` reads.
pub(super) struct Lookup<'l> {
    pub(super) columns: &'l mut Columns,
    pub(super) relation: &'l Relation,
    pub(super) step: StepId,
    pub(super) need: Need,
}

impl Lookup<'_> {
    /// The column and its name. If there is none, that column is [absent](Node::Absent).
    pub(super) fn find(&mut self, spelt: &str) -> Named {
        let (items, own_name) = (&self.relation.items, || unescape(spelt).into_bytes());
        let is_number = spelt.trim().parse::<usize>().is_ok();
        let has_members = items.iter().any(|item| matches!(item, Item::Members(_)));
        if let [Item::Fields { source, dropped, .. }] = &items[..] {
            let column = self.columns.numbered(*source, spelt, dropped).unwrap_or_else(|why| self.absent(spelt, why));
            return Named::new(own_name(), column);
        }
        let unknown = self.unknown(spelt);
        let fixed = if is_number { &self.relation.fixed_items(self.columns) } else { items };
        let named: Vec<_> =
            fixed.iter().filter_map(|item| if let Item::Column(named) = item { Some(named) } else { None }).collect();
        let names: Vec<_> = named.iter().map(|named| named.name.clone()).collect();
        let among_named = |spelt: &str, is_exact| {
            let Named { name, column } = named[find_field(spelt, is_exact, Some(&names))?];
            Ok(Named::new(if name.is_empty() { own_name() } else { name.trim_ascii().into() }, *column))
        };
        // An exact name beats a member of JSON, which beats a match by case.
        let is_exact = self.need == Need::Exact;
        let why = match among_named(spelt, is_exact || has_members) {
            Ok(found) => return found,
            Err(why) => why,
        };
        let members = items.iter().filter_map(|item| if let Item::Members(own) = item { Some(own) } else { None });
        let candidates: Vec<_> = members.filter_map(|members| self.member(members, spelt)).collect();
        if let Some(&column) = candidates.iter().find(|&&column| self.columns.is_present(column)) {
            return Named::new(own_name(), column);
        }
        if let Some(found) = among_named(spelt, is_exact).ok().filter(|_| has_members) {
            return found;
        }
        let steps = dotted(spelt);
        let (head, path) = head_and_path(&steps);
        let is_nested = |own: &Column| {
            own.form == Form::Json || own.kind().is_some_and(|kind| kind.is_nested() || *kind == Kind::Json)
        };
        let outer = among_named(head, is_exact).ok().filter(|outer| is_nested(&self.columns[outer.column]));
        let inner = outer.zip(path).map(|(outer, path)| match self.columns.nested(outer.column, path, is_exact) {
            Ok((column, rest)) => rest.map_or(column, |rest| self.path(column, rest, !is_exact)),
            Err(why) => self.absent(spelt, why),
        });
        // The first records do not show which side of a join has it.
        let either =
            || candidates.into_iter().chain(unknown).reduce(|one, two| self.columns.either(self.step, [one, two]));
        let column = inner.or_else(either).unwrap_or_else(|| self.absent(spelt, why));
        Named::new(own_name(), column)
    }

    fn absent(&mut self, spelt: &str, why: Error) -> ColumnId {
        let column = self.columns.derive(self.step, Form::Text, Node::Absent(Arc::new(why)), Vec::new());
        self.columns[column].name = unescape(spelt);
        column
    }

    /// Asks each input that has not shown its columns for a name, and for what that is called before a join renames it.
    fn unknown(&mut self, spelt: &str) -> Option<ColumnId> {
        let mut column = None;
        for item in &self.relation.items {
            let Item::Unknown(source) = *item else { continue };
            // Only the step that names the files can be sure that it is they which have the column.
            let is_own = self.columns.way_from(self.columns.sources[source].step).nth(1) == Some(self.step);
            let need = if is_own { self.need } else { self.need.min(Need::Optional) };
            column = column.or(Some(self.columns.mention(source, spelt, need)));
            let (mut head, path) = head_and_path(spelt.trim_end());
            while let Some(bare) = head.strip_suffix(SUFFIX).filter(|bare| !is_own && !bare.is_empty()) {
                head = bare;
                self.columns.mention(source, &[head].into_iter().chain(path).collect::<Vec<_>>().join("."), need);
            }
        }
        column
    }

    /// The member that `spelt` names, unless that is left out or has another name.
    fn member(&mut self, members: &Members, spelt: &str) -> Option<ColumnId> {
        let steps = if members.known.contains(&unescape(spelt).into_bytes()) { spelt.into() } else { dotted(spelt) };
        let (head, path) = head_and_path(&steps);
        let (mut name, renamed) = (unescape(head).into_bytes(), members.renamed.as_deref().unwrap_or_default());
        let mut spelt = spelt.to_owned();
        if let Some([old, _]) = renamed.iter().find(|[_, new]| *new == name) {
            name = old.clone();
            spelt = [escape(&String::from_utf8_lossy(old))]
                .into_iter()
                .chain(path.map(Into::into))
                .collect::<Vec<_>>()
                .join(".");
        } else if renamed.iter().any(|[old, _]| *old == name) {
            return None;
        }
        let is_loose = self.need != Need::Exact;
        if let Some(set) = members.set.iter().find(|set| set.name == unescape(&spelt).as_bytes()) {
            return Some(set.column);
        } else if let Some(set) = members.set.iter().find(|set| set.name == name) {
            return path.map(|path| self.path(set.column, path, is_loose));
        } else if members.dropped.iter().any(|dropped| is_named(dropped, &name) || *dropped == spelt) {
            return None;
        }
        let is_inside = |set: &Named| set.name.strip_prefix(&name[..]).is_some_and(|rest| rest.starts_with(b"."));
        let has_gaps = members.dropped.iter().any(|dropped| is_named(head_and_path(dropped).0, &name))
            || members.set.iter().any(is_inside);
        if let Some(column) = members.source.filter(|_| !has_gaps).and_then(|own| self.columns.selected(own, &spelt)) {
            return Some(column);
        }
        let whole = self.relation.with(vec![Item::Members(Members { renamed: None, ..members.clone() })]);
        let object = if has_gaps { self.columns.object(self.step, &whole) } else { members.object };
        Some(self.path(object, &spelt, members.known.contains(&name)))
    }

    fn path(&mut self, object: ColumnId, path: &str, is_present: bool) -> ColumnId {
        let node = Node::Path(Arc::new(MemberPath::new(path, is_present)));
        let column = self.columns.derive(self.columns[object].step, Form::Json, node, vec![object]);
        (self.columns[column].name, self.columns[column].profile) = (unescape(path), Profile::of_json());
        column
    }
}
