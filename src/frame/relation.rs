//! The columns of a step's result, in their order and with their names.

use std::collections::HashSet;
use std::sync::Arc;

use super::column::{ColumnId, Columns, Form, Node, StepId};
use super::key::{Key, Keys, Type};
use super::read::{Part, SourceId};
use crate::Format;
use crate::format::text::escapes::escape;
use crate::format::text::{RowWriter, loosely};
#[cfg(feature = "parquet")]
use crate::value::{Conventions, typed::Field};

/// What the name of a right column gains in a join, if it is taken.
pub(crate) const SUFFIX: &str = "_right";

#[derive(Clone)]
pub(crate) struct Named {
    /// It is empty if the column has only a number.
    pub(crate) name: Vec<u8>,
    pub(crate) column: ColumnId,
}

impl Named {
    pub(crate) fn new(name: impl Into<Vec<u8>>, column: ColumnId) -> Self {
        Self { name: name.into(), column }
    }
}

/// The members of a JSON object, which can differ from row to row.
#[derive(Clone, Default)]
pub(crate) struct Members {
    /// The column that has the objects, and the source whose records those are.
    pub(super) object: ColumnId,
    pub(super) source: Option<SourceId>,
    /// The names that the first objects have.
    pub(super) known: Vec<Vec<u8>>,
    /// The paths of the members that are left out.
    pub(super) dropped: Vec<String>,
    /// Each takes the place of the member of its name, or else comes last.
    pub(super) set: Vec<Named>,
    /// For a side of a join: the members whose names are taken, each with its new name.
    pub(super) renamed: Option<Vec<[Vec<u8>; 2]>>,
}

impl Members {
    pub(crate) fn new(object: ColumnId, source: Option<SourceId>, known: Vec<Vec<u8>>) -> Self {
        Self { object, source, known, ..Self::default() }
    }

    /// Whether `name` is no member of the first objects, but a path that starts with one.
    pub(super) fn is_path(&self, name: &[u8]) -> bool {
        let starts_it = |known: &Vec<u8>| name.strip_prefix(&known[..]).is_some_and(|rest| rest.starts_with(b"."));
        self.known.iter().all(|known| known != name) && self.known.iter().any(starts_it)
    }

    /// What the first objects call their members in the result.
    pub(crate) fn names(&self) -> Vec<Vec<u8>> {
        let is_kept = |name: &&Vec<u8>| !self.dropped.iter().any(|path| super::members::is_named(path, name));
        let renamed = |name: &Vec<u8>| {
            self.renamed.iter().flatten().find(|[old, _]| old == name).map_or(name, |[_, new]| new).clone()
        };
        let added =
            self.set.iter().map(|named| &named.name).filter(|name| !self.known.contains(name) && !self.is_path(name));
        self.known.iter().filter(is_kept).chain(added).map(renamed).collect()
    }
}

/// One column of a result, or as many as each row has.
#[derive(Clone)]
pub(crate) enum Item {
    Column(Named),
    Members(Members),
    /// The fields of a file with no header, but for some. The first row has `width`.
    Fields {
        source: SourceId,
        width: usize,
        dropped: Vec<usize>,
    },
    /// The packed cells that a row has past those of the first row.
    Tail(ColumnId),
    /// The columns of a file that has not been opened, or has no rows.
    Unknown(SourceId),
}

/// The records of a file, where those are still the rows of a result.
#[derive(Clone, Copy)]
pub(crate) struct Verbatim {
    /// Without their line ends, and with them.
    pub(crate) text: ColumnId,
    pub(crate) line: ColumnId,
    pub(crate) format: Format,
    pub(crate) source: SourceId,
}

#[derive(Clone, Default)]
pub(crate) struct Relation {
    pub(crate) items: Vec<Item>,
    /// Whether its names are written above its rows.
    pub(crate) has_header: bool,
    /// How its rows are written, unless they are converted.
    pub(crate) dialect: RowWriter,
    pub(crate) verbatim: Option<Verbatim>,
    /// Whether a field of a file keeps the quotes that it does not need.
    pub(crate) keeps_quotes: bool,
    /// Whether a row of JSON leaves out the members of the side of a join that it lacks. If not, those are null.
    pub(crate) omits_absent: bool,
    /// The names that the user has given its columns, which count even if it has no header.
    pub(crate) given_names: Vec<Vec<u8>>,
    /// The keys that its rows are sorted by.
    pub(crate) order: Vec<Key>,
}

impl Relation {
    pub(crate) fn new(dialect: RowWriter) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// The columns of a typed table that `step` reads.
    #[cfg(feature = "parquet")]
    pub(crate) fn typed(columns: &mut Columns, step: StepId, fields: &[Field], conventions: &Arc<Conventions>) -> Self {
        let item = |field: &Field| {
            let column = super::Column::typed(field, step).under(conventions);
            Item::Column(Named::new(field.name.clone(), columns.push(column)))
        };
        let items = fields.iter().map(item).collect();
        Self { items, has_header: true, ..Self::new(RowWriter::new(Format::Parquet, None)) }
    }

    /// A result that has `items` in place of these, and is written in the same way.
    pub(crate) fn with(&self, items: Vec<Item>) -> Self {
        Self { items, has_header: self.has_header, given_names: self.given_names.clone(), ..Self::new(self.dialect) }
    }

    /// The format of its rows as they are.
    pub(crate) fn format(&self) -> Format {
        self.verbatim.map_or(self.dialect.format(), |verbatim| verbatim.format)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.dialect.is_json()
    }

    /// Whether an input has shown all its columns, or as many as its first rows have.
    pub(crate) fn is_known(&self) -> bool {
        !self.items.iter().any(|item| matches!(item, Item::Unknown(_)))
    }

    /// Whether a stable sort by `keys` is known to leave its rows as they are.
    pub(crate) fn is_sorted_by(&self, keys: &Keys) -> bool {
        let order = |key: &Key| (key.column, key.kind, key.descending);
        self.order.iter().take(keys.parts.len()).map(order).eq(keys.parts.iter().map(order))
    }

    /// Its columns that every row has.
    pub(crate) fn named(&self) -> impl Iterator<Item = &Named> {
        self.items.iter().filter_map(|item| if let Item::Column(named) = item { Some(named) } else { None })
    }

    /// The names that it is known to have, without spaces round them.
    pub(crate) fn names(&self) -> Vec<Vec<u8>> {
        let names = self.items.iter().flat_map(|item| match item {
            Item::Column(named) => vec![named.name.trim_ascii().to_vec()],
            Item::Members(members) => members.names(),
            _ => Vec::new(),
        });
        names.collect()
    }

    /// Has its files split into all their fields, and not only as far as the last that is asked for.
    pub(crate) fn read_all_fields(&self, columns: &mut Columns) {
        for item in &self.items {
            if let Item::Unknown(source) = *item {
                columns.sources[source].demand.all_fields = true;
            }
        }
    }

    /// Takes each of `names` for a member of its objects, even if the first ones lack it.
    pub(crate) fn expect_members(&mut self, names: &[Vec<u8>]) {
        for item in &mut self.items {
            let Item::Members(Members { known, .. }) = item else { continue };
            let mut seen: HashSet<_> = known.iter().map(|name| loosely(name)).collect();
            known.extend(names.iter().filter(|name| seen.insert(loosely(name))).cloned());
        }
    }

    /// Lets each line of its file be its one column, unless the lines have regular fields.
    pub(crate) fn allow_list(&self, columns: &mut Columns) {
        self.verbatim.iter().for_each(|own| columns.sources[own.source].demand.may_be_list = true);
    }

    /// The number of fields in the first row, if it is a file with no header.
    pub(crate) fn width_mut(&mut self) -> Option<&mut usize> {
        if let [Item::Fields { width, .. }] = &mut self.items[..] { Some(width) } else { None }
    }

    /// Whether a whole row is its fields, and not a line or a value of JSON.
    pub(crate) fn has_fields(&self) -> bool {
        self.has_header || !matches!(self.format(), Format::Lines | Format::JsonLines)
    }

    /// Its items, with the fields of a file that has no header as a column for each of the first row's, and a tail.
    pub(crate) fn fixed_items(&self, columns: &mut Columns) -> Vec<Item> {
        let mut items = Vec::new();
        for item in &self.items {
            let Item::Fields { source, width, dropped } = item else {
                items.push(item.clone());
                continue;
            };
            for field in (0..*width).filter(|field| !dropped.contains(field)) {
                let column = columns.field(*source, (field + 1).to_string().as_bytes(), field);
                items.push(Item::Column(Named::new("", column)));
            }
            items.push(Item::Tail(columns.read(*source, b"record", Part::Tail(*width))));
        }
        items
    }

    /// Each row of `step` as its own format has it, without a line end.
    pub(crate) fn record(&self, columns: &mut Columns, step: StepId) -> ColumnId {
        self.verbatim.map_or_else(|| columns.record(step, self), |verbatim| verbatim.text)
    }

    /// The key that stands for a whole row: its values in CSV, and else its text. If it is `by_value`, JSON has one text for
    /// each value.
    pub(crate) fn whole_key(&self, columns: &mut Columns, step: StepId, by_value: bool) -> Keys {
        if self.format().is_compared_by_fields() {
            return Keys::whole(self.fixed_items(columns).iter().filter_map(Item::column));
        }
        let mut record = self.record(columns, step);
        if self.is_json() {
            let node = if by_value { Node::Canonical } else { Node::Same };
            record = columns.derive(step, Form::Written, node, vec![record]);
        }
        Keys::whole([record])
    }

    /// A key for each of its columns, by the type that that has.
    pub(crate) fn column_keys(&self, columns: &mut Columns) -> Keys {
        let items = self.fixed_items(columns);
        let key = |item: &Item| {
            let column = item.column()?;
            let name = if let Item::Column(named) = item { named.name.trim_ascii().into() } else { Vec::new() };
            let kind = if columns[column].is_inferred() { Type::Text } else { columns[column].profile.key_type };
            Some(Key { name, ..Key::of(column, kind) })
        };
        Keys::new(items.iter().filter_map(key).collect())
    }
}

impl Item {
    /// The one column that holds it, if there is one.
    pub(crate) fn column(&self) -> Option<ColumnId> {
        match *self {
            Self::Column(Named { column, .. }) | Self::Tail(column) => Some(column),
            _ => None,
        }
    }
}

impl Columns {
    /// Whether the plan needs all the fields of the file whose records `relation` has.
    pub(crate) fn reads_all_fields(&self, relation: &Relation) -> bool {
        relation.verbatim.is_some_and(|own| self.sources[own.source].demand.all_fields)
    }
}

/// `name`, with as many of [`SUFFIX`] as it takes to be none of `taken`, nor another of its `own` side's.
pub(crate) fn unique_name(name: &[u8], taken: &HashSet<Vec<u8>>, own: &HashSet<Vec<u8>>) -> Vec<u8> {
    let mut unique = name.to_vec();
    while taken.contains(&unique) || (unique != name && own.contains(&unique)) {
        unique.extend_from_slice(SUFFIX.as_bytes());
    }
    unique
}

impl Members {
    /// The same as a side of a join: without the members that are its `keys`, and with new names for those that are taken.
    pub(crate) fn joined(&self, keys: &Keys, rename: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        let mut side = self.clone();
        let earlier = side.renamed.take().unwrap_or_default();
        for key in keys.parts.iter().filter(|key| !key.spelt.contains('.') || self.known.contains(&key.name)) {
            // An earlier join may have renamed the member that is the key, or another that had its name.
            match earlier.iter().find(|names| names.contains(&key.name)) {
                Some([old, new]) => {
                    side.dropped.extend((*new == key.name).then(|| escape(&String::from_utf8_lossy(old))))
                }
                None => side.dropped.push(key.spelt.clone()),
            }
        }
        side.set.retain(|named| keys.parts.iter().all(|key| key.column != named.column));
        let renamed = side.names().into_iter().map(|name| {
            let new = rename(earlier.iter().find(|[old, _]| *old == name).map_or(&name, |[_, new]| new));
            [name, new]
        });
        Self { renamed: Some(renamed.filter(|[old, new]| old != new).collect()), ..side }
    }

    pub(crate) fn object(&self) -> ColumnId {
        self.object
    }

    /// The column that has these members of each object, each after a comma.
    pub(super) fn fragment(&self, columns: &mut Columns) -> ColumnId {
        let operands: Vec<_> = [self.object].into_iter().chain(self.set.iter().map(|named| named.column)).collect();
        let step = operands.iter().map(|&operand| columns[operand].step).max().unwrap_or_default();
        columns.derive(step, Form::Written, Node::Members(Arc::new(self.into())), operands)
    }
}
