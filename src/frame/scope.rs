//! The names that the options of one step can use: the columns of its input, and its own `--let`s.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::expected::Expectation;
use super::expression::{Function, Parser, Test, Windows};
use super::guess::Assumption;
use super::key::{Key, Keys, Type};
use super::lookup::{Lookup, head_and_path};
use super::relation::{Item, Named, Relation};
use crate::format::text::Need;
use crate::format::text::escapes::{dotted, escape, split_unescaped, unescape};
use crate::value::Conventions;
use crate::value::typed::{Ambiguity, Class, Inference, Kind};
use crate::{Error, Format, Result};

/// A part of `--where` that a row has to pass, whatever the others give.
#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) text: String,
    pub(super) test: Test,
    /// The columns that it looks at.
    pub(crate) columns: Vec<ColumnId>,
}

/// What a row has to have before a step can take it.
#[derive(Clone)]
pub(crate) enum Check {
    /// A value of the key's type, or none.
    Key(Key),
    /// A number that arithmetic takes.
    Operand(ColumnId),
    /// Nothing, but the column is of text, and the job fails at its end if that has been nothing but numbers.
    Words(ColumnId),
    /// A JSON object. The message says why.
    Object(ColumnId, &'static str),
    /// No [tail](Item::Tail) after so many fields.
    NoTail(ColumnId, usize),
    /// None of the members of JSON that the column has, which are those that the first records lack.
    NoLateMembers(ColumnId),
}

impl Check {
    pub(crate) fn can_fail(&self, columns: &Columns) -> bool {
        let own = &columns[self.column()];
        let Self::Key(key) = self else {
            let is_short = |kind: &Kind| matches!(kind, Kind::Int { .. } | Kind::Decimal { .. }) && kind.is_word();
            return !(matches!(self, Self::Operand(_)) && own.kind().is_some_and(is_short));
        };
        let has_numbers = own.form == Form::Number || own.kind().is_some_and(|kind| kind.is_number());
        !own.is_leaf()
            || matches!(key.kind, Type::Time | Type::TimeOfDay | Type::Period(_))
            || (key.kind == Type::Num && !has_numbers)
    }

    pub(crate) fn column(&self) -> ColumnId {
        match *self {
            Self::Key(Key { column, .. })
            | Self::Operand(column)
            | Self::Words(column)
            | Self::Object(column, _)
            | Self::NoTail(column, _)
            | Self::NoLateMembers(column) => column,
        }
    }
}

pub(crate) struct Scope {
    /// The step that tests and checks the rows.
    pub(crate) step: StepId,
    pub(crate) relation: Relation,
    pub(crate) conventions: Arc<Conventions>,
    /// What an error calls the command, and the advice for a name that is no column.
    pub(crate) label: Option<String>,
    pub(crate) advice: Option<&'static str>,
    pub(crate) lets: Vec<Named>,
    pub(crate) conditions: Vec<Condition>,
    /// Each with whether it is made even if no later step needs its column.
    pub(crate) checks: Vec<(Check, bool)>,
    /// The columns that the expression being parsed needs, and its bare words that are values because no column has them.
    pub(super) used: Vec<ColumnId>,
    pub(super) taken_as_text: Vec<ColumnId>,
    /// What each name has been found to be.
    found: Vec<(String, Need, Named)>,
    /// The calls of window functions, if the step can have those.
    pub(crate) windows: Option<Windows>,
}

impl Scope {
    pub(crate) fn new(step: StepId, relation: Relation, conventions: Arc<Conventions>, label: Option<String>) -> Self {
        let (advice, lets, conditions, checks, used, taken_as_text, found, windows) = Default::default();
        Self {
            step,
            relation,
            conventions,
            label,
            advice,
            lets,
            conditions,
            checks,
            used,
            taken_as_text,
            found,
            windows,
        }
    }

    /// Adds `NAME = EXPRESSION`.
    pub(crate) fn add_let(&mut self, columns: &mut Columns, text: &str) -> Result<()> {
        let named = Parser::new(columns, self, "--let", text).binding()?;
        self.found.retain(|(spelt, ..)| !named.name.starts_with(format!("{spelt}.").as_bytes()));
        self.lets.push(named);
        self.require_used(columns)
    }

    /// Adds a test that was given with `option`.
    pub(crate) fn add_test(&mut self, columns: &mut Columns, option: &'static str, text: &str) -> Result<()> {
        let conditions = Parser::new(columns, self, option, text).conjuncts()?;
        self.conditions.extend(conditions);
        self.require_used(columns)
    }

    fn require_used(&mut self, columns: &mut Columns) -> Result<()> {
        let expectation = |column| Expectation { column, is_found: false, label: self.label.clone() };
        columns.expectations.extend(std::mem::take(&mut self.taken_as_text).into_iter().map(expectation));
        for column in std::mem::take(&mut self.used) {
            self.require(columns, column)?;
            columns.settle(column)?;
            columns[column].field.iter().try_for_each(|field| field.refuse_variant())?;
        }
        Ok(())
    }

    /// Fails if the input lacks a column. If only its rows can show that, the plan fails once it has read them.
    fn require(&self, columns: &mut Columns, column: ColumnId) -> Result<()> {
        if let (Node::Absent(why), false) = (&columns[column].node, columns.is_draft) {
            return Err(self.advice.into_iter().fold(why.copy(), Error::advise));
        }
        columns.expectations.push(Expectation { column, is_found: true, label: self.label.clone() });
        Ok(())
    }

    /// The column that a name, a number or a path stands for.
    pub(super) fn find(&mut self, columns: &mut Columns, spelt: &str, need: Need) -> Named {
        let name = unescape(spelt);
        if let Some(own) = self.lets.iter().rfind(|own| own.name == name.trim().as_bytes()) {
            return own.clone();
        }
        if let Some((.., found)) = self.found.iter().find(|(own, own_need, _)| own == spelt && *own_need == need) {
            return found.clone();
        }
        let steps = dotted(spelt);
        if let (head, Some(_)) = head_and_path(&steps)
            && let Some(outer) = self.lets.iter().rfind(|own| own.name == unescape(head).trim().as_bytes())
            && (columns[outer.column].form == Form::Json || columns[outer.column].kind().is_some_and(Kind::is_nested))
            && self.relation.names().iter().all(|own| own != name.as_bytes())
        {
            let relation = &self.relation.with(vec![Item::Column(outer.clone())]);
            return Lookup { columns, relation, step: self.step, need }.find(spelt);
        }
        let is_inside =
            |own: &&Named| own.name.strip_prefix(name.trim().as_bytes()).is_some_and(|rest| rest.starts_with(b"."));
        let members: Vec<_> = self.lets.iter().filter(is_inside).cloned().collect();
        // A mistake in such a `--let` shows when the whole row is written.
        let edited = (!members.is_empty())
            .then(|| self.edited(columns, &[], members).ok())
            .flatten()
            .map(|items| self.relation.with(items));
        let mut found =
            Lookup { columns, relation: edited.as_ref().unwrap_or(&self.relation), step: self.step, need }.find(spelt);
        columns.profile(found.column);
        if columns[found.column].conventions != self.conventions && columns[found.column].form != Form::Number {
            let mut same = columns[found.column].clone();
            (same.node, same.operands, same.step) = (Node::Same, vec![found.column], self.step);
            same.conventions = self.conventions.clone();
            found.column = columns.push(same);
        }
        self.found.push((spelt.into(), need, found.clone()));
        found
    }

    /// A column with no values yet, which has the name, the step and the conventions of an expression here.
    pub(crate) fn place(&self, name: &[u8], form: Form) -> Column {
        let (mut column, dialect) = (Column::made(name, self.step, form), &self.relation.dialect);
        let would_split = dialect.format() != Format::Csv && dialect.separator() == b',';
        column.profile.prints_comma =
            self.conventions.decimal_mark == Some(b',') && dialect.format().has_dialects() && !would_split;
        column.conventions = self.conventions.clone();
        column
    }

    /// Finds `COL[:TYPE][:desc]`, which is of type `kind` unless it says otherwise. No row is checked for it.
    pub(crate) fn column(&mut self, columns: &mut Columns, spec: &str, kind: Type) -> Result<Key> {
        let key = Key::parse(spec, kind)?;
        let Named { name, column } = self.find(columns, &key.spelt, Need::Required);
        self.require(columns, column)?;
        self.typed(columns, Key { name, column, ..key })
    }

    /// `key`, with the type that its column gives it unless it has one.
    pub(crate) fn typed(&mut self, columns: &mut Columns, key: Key) -> Result<Key> {
        let column = key.column;
        if key.kind != Type::Text {
            columns.settle(column)?;
        }
        let (own, inferred) = (columns[column].profile.key_type, columns[column].profile.inferred);
        let kind = match (key.kind, inferred.seems) {
            (Type::Natural, _) if !columns.is_of_lines(column) => {
                columns.rely(column, Assumption::Key).map(|()| own)?
            }
            (Type::Natural, _) => own,
            (Type::Magnitude, _) if columns[column].form == Form::Typed => {
                if columns[column].kind() == Some(&Kind::Text) {
                    columns[column].seen.get_or_insert_default();
                    self.checks.push((Check::Words(column), true));
                }
                own
            }
            (Type::Magnitude, _) => Self::magnitude(columns, column)?,
            (Type::Time, Class::TimeOfDay) => Type::TimeOfDay,
            (named, _) => named,
        };
        Ok(Key { kind, ..key })
    }

    /// The numbers that a sum or a mean takes `column` as. A boolean counts as 1 or 0.
    pub(crate) fn summand(&self, columns: &mut Columns, column: ColumnId) -> Result<ColumnId> {
        if columns[column].class() != Class::Bool {
            return Ok(column);
        }
        let place = self.place(columns[column].name().as_bytes(), Form::Number);
        columns.compute(place, Node::Call(Function::Indicator), vec![column])
    }

    /// The type in which the least and the greatest value of a column that is not typed are found.
    fn magnitude(columns: &Columns, column: ColumnId) -> Result<Type> {
        let (own, inferred) = (&columns[column], columns[column].profile.inferred);
        // A number or a time is checked as it is parsed.
        if matches!(inferred.seems, Class::Unknown | Class::Text | Class::Bool) {
            columns.rely(column, Assumption::Content)?;
        }
        let name = &own.name;
        match inferred.seems {
            Class::Unknown if inferred.class == Class::Text => Err(Error::data(format!(
                "column {name} has both numbers and times; write {name}:num, {name}:time or {name}:text"
            ))),
            Class::Number | Class::Unknown => Ok(Type::Num),
            Class::Time => Ok(Type::Time),
            Class::TimeOfDay => Ok(Type::TimeOfDay),
            Class::Bool => Ok(Type::Bool),
            Class::Text => Ok(Type::Text),
        }
    }

    /// The column that has the values of `column` as JSON would have them. A number in text is then a number, with no quotes.
    pub(crate) fn with_json_types(&self, columns: &mut Columns, column: ColumnId) -> Result<ColumnId> {
        if columns[column].form != Form::Text {
            return Ok(column);
        }
        columns.profile(column);
        columns.rely(column, Assumption::Class)?;
        Ok(match columns[column].profile.inferred {
            Inference { class: class @ (Class::Number | Class::Bool), doubt: None, .. } => {
                columns.respelt(self.step, column, class, Form::Json)
            }
            _ => column,
        })
    }

    /// Finds a list of keys whose order is the point, so that each has to have a type that is beyond doubt.
    pub(crate) fn ordering_keys(&mut self, columns: &mut Columns, specs: Option<&str>) -> Result<Keys> {
        let keys = self.keys(columns, specs, Type::Natural)?;
        for key in keys
            .parts
            .iter()
            .filter(|key| key.kind == Type::Text && key.type_name.is_none() && !columns.is_of_lines(key.column))
        {
            if let Some(doubt) =
                columns[key.column].profile.inferred.doubt.filter(|&doubt| doubt != Ambiguity::OnlyMarks)
            {
                return Err(Error::data(format!("column {}: {}", key.spelt, doubt.explain(&key.spelt))));
            }
        }
        Ok(keys)
    }

    /// The same for a key, of whose type each row has to have a value or none.
    pub(crate) fn key(&mut self, columns: &mut Columns, spec: &str, kind: Type) -> Result<Key> {
        self.column(columns, spec, kind).inspect(|key| self.checks.push((Check::Key(key.clone()), true)))
    }

    /// Finds a list of keys.
    pub(crate) fn keys(&mut self, columns: &mut Columns, specs: Option<&str>, kind: Type) -> Result<Keys> {
        let specs = specs.into_iter().flat_map(|specs| split_unescaped(specs, b','));
        specs.map(|spec| self.key(columns, spec, kind)).collect::<Result<_>>().map(Keys::new)
    }

    /// The column that stands for a key in a result: a period in ISO form, and all else as it is spelt.
    pub(crate) fn shown(&self, columns: &mut Columns, key: &Key) -> Result<ColumnId> {
        match key.kind {
            Type::Period(period) => {
                let column =
                    columns.compute(self.place(&key.name, Form::Text), Node::Period(period), vec![key.column])?;
                columns[column].profile.key_type = Type::Time;
                Ok(column)
            }
            Type::Time => Ok(columns[key.column].as_time.unwrap_or(key.column)),
            _ => Ok(key.column),
        }
    }

    /// The columns of the input one by one, as a table that is not JSON has them. Of JSON, those are the members of the first
    /// records, and a row with another is refused with `why`.
    pub(crate) fn spread(&mut self, columns: &mut Columns, why: &'static str) -> Vec<Item> {
        let mut items = Vec::new();
        for item in self.relation.fixed_items(columns) {
            let Item::Members(mut members) = item else {
                items.push(item);
                continue;
            };
            let escaped = |name: &Vec<u8>| escape(&String::from_utf8_lossy(name));
            for name in members.names() {
                items.push(Item::Column(Named::new(
                    name.clone(),
                    self.find(columns, &escaped(&name), Need::Optional).column,
                )));
            }
            members.dropped.extend(members.known.iter().map(escaped));
            (members.set, members.renamed) = Default::default();
            let late = members.fragment(columns);
            self.checks
                .extend([Check::Object(members.object, why), Check::NoLateMembers(late)].map(|check| (check, true)));
        }
        items
    }

    /// The input without the columns that are `dropped`, and with those that are `added`. One of these takes the place of a
    /// column of its name.
    pub(crate) fn edited(
        &mut self,
        columns: &mut Columns,
        dropped: &[Key],
        mut added: Vec<Named>,
    ) -> Result<Vec<Item>> {
        let dropped_columns: Vec<_> = dropped.iter().map(|key| key.origin(columns)).collect();
        let mut items = self.relation.items.clone();
        items.retain(|item| !matches!(item, Item::Column(named) if dropped.iter().any(|key| key.is(named, columns))));
        let last_members = items.iter().rposition(|item| matches!(item, Item::Members(_)));
        for (index, item) in items.iter_mut().enumerate() {
            match item {
                Item::Column(named) => {
                    if let Some(index) = added.iter().position(|own| own.name == named.name.trim_ascii()) {
                        *named = added.remove(index);
                    }
                    if columns[named.column].kind().is_some_and(Kind::is_nested) {
                        let inner = |path: &str| {
                            let (head, rest) = head_and_path(path);
                            rest.filter(|_| unescape(head).as_bytes() == named.name).map(str::to_owned)
                        };
                        let is_member = |key: &&Key| matches!(columns[key.origin(columns)].node, Node::Nested(_));
                        let mut edits: Vec<_> = dropped
                            .iter()
                            .filter(is_member)
                            .filter_map(|key| Some((inner(&key.spelt)?, None)))
                            .collect();
                        let names = self.relation.names();
                        let path_of = |own: &Named| {
                            inner(&String::from_utf8_lossy(&own.name)).filter(|_| !names.contains(&own.name))
                        };
                        let set = added.extract_if(.., |own| path_of(own).is_some());
                        edits.extend(set.filter_map(|own| Some((path_of(&own)?, Some(own.column)))));
                        for (path, value) in edits {
                            named.column = columns.replaced(self.step, named.column, &path, value)?;
                        }
                    }
                }
                Item::Fields { dropped, .. } => {
                    dropped.extend(dropped_columns.iter().filter_map(|&column| columns.field_of(column)));
                }
                Item::Members(members) => {
                    let (names, renamed) = (members.names(), members.renamed.clone().unwrap_or_default());
                    let paths = dropped.iter().map(|key| &key.name).chain(added.iter().map(|named| &named.name));
                    let is_item = |step: &[u8]| !step.is_empty() && step.iter().all(u8::is_ascii_digit);
                    if let Some(path) = paths
                        .filter(|path| members.is_path(path))
                        .find(|path| path.split(|&byte| byte == b'.').skip(1).any(is_item))
                    {
                        let path = String::from_utf8_lossy(path);
                        return Err(Error::usage(format!(
                            "only the members of an object can be set or dropped, and {path} is in a list"
                        )));
                    }
                    let own_name = |name: &[u8]| match renamed.iter().find(|pair| pair.iter().any(|own| own == name)) {
                        Some([old, new]) => (new == name).then(|| old.clone()),
                        None => Some(name.to_vec()),
                    };
                    for (key, name) in dropped.iter().filter_map(|key| Some((key, own_name(&key.name)?))) {
                        members.set.retain(|set| set.name != name);
                        members.dropped.push(if name == key.name {
                            key.spelt.clone()
                        } else {
                            escape(&String::from_utf8_lossy(&name))
                        });
                    }
                    let is_its = |named: &mut Named| names.contains(&named.name) || Some(index) == last_members;
                    for named in added.extract_if(.., is_its) {
                        let name = own_name(&named.name).unwrap_or(named.name);
                        members.set.retain(|set| set.name != name);
                        members.set.push(Named::new(name, named.column));
                    }
                    let why = "the record is no object, so it has no members to keep; name them with --columns";
                    self.checks.push((Check::Object(members.object, why), false));
                }
                Item::Tail(_) | Item::Unknown(_) => {}
            }
        }
        // A name in a header has to be above its cells.
        let is_under_header = |item: &mut Item| self.relation.has_header && matches!(item, Item::Tail(_));
        let tail = items.pop_if(is_under_header);
        Ok(items.into_iter().chain(added.into_iter().map(Item::Column)).chain(tail).collect())
    }
}
