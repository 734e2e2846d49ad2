//! The columns that a job reads or computes. Every part of an expression is one, so a frame can keep each.
//!
//! Whether a word is a column, and what a column's values look like, shows only in the input. So the expressions are
//! parsed twice: first to learn which columns to ask the table for, and then [bound](Columns::bind) to what it has.

use jiff::tz::TimeZone;

use super::expression::{Arithmetic, Choice, Constant, Function, List, Parser, Pattern, Test, both_spellings};
use super::key::{Key, Keys, Type};
use super::profile::{ColumnProfile, Looks, Seen};
use crate::table::escapes::{split_unescaped, unescape};
use crate::typed::Field;
use crate::value::period::Period;
use crate::value::time::Dates;
use crate::{Config, Error, Format, Result, Schema, Signature, Table};

pub(crate) type ColumnId = usize;

/// What the user has said about the spelling of values.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conventions {
    pub(crate) decimal_mark: Option<u8>,
    pub(crate) dates: Option<Dates>,
    pub(crate) zone: Option<TimeZone>,
}

/// A test that an earlier step may make too, to drop rows early.
#[derive(Clone, PartialEq)]
pub(crate) struct Condition {
    text: String,
    /// The columns that it looks at, as they are spelt.
    pub(crate) columns: Vec<String>,
    conventions: Conventions,
}

/// Where the values of a column come from.
#[derive(Clone)]
pub(super) enum Node {
    /// One of the table's selected columns.
    Read(usize),
    /// A name that the user has given to another column.
    Alias(ColumnId),
    Constant(Constant),
    Listed(std::sync::Arc<List>),
    Arithmetic(Arithmetic),
    Call(Function, Vec<ColumnId>),
    Extract(ColumnId, Pattern),
    Period(ColumnId, Period),
    Choice(Box<Choice>),
    /// `true` or `false`.
    Truth(Test),
}

impl Node {
    /// Whether its values are numbers by their making.
    pub(super) fn is_numeric(&self) -> bool {
        match self {
            Self::Constant(constant) => constant.is_numeric,
            Self::Call(function, _) => function.is_numeric(),
            _ => matches!(self, Self::Arithmetic(..)),
        }
    }

    pub(super) fn is_json_literal(&self) -> bool {
        self.is_numeric() || matches!(self, Self::Truth(_))
    }
}

/// How surely a word names a column.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Need {
    /// The word is a column only if the table has one of exactly that name.
    Exact,
    /// The word is a column under one reading of the expression.
    Optional,
    Required,
}

#[derive(Clone)]
struct Read {
    spelt: String,
    need: Need,
    column: ColumnId,
    seen: Seen,
}

#[derive(Clone)]
struct Column {
    name: String,
    node: Node,
    profile: ColumnProfile,
    /// How deep its expression nests.
    depth: usize,
    /// How many cells and constants one of its values can be made of.
    pieces: usize,
    /// Whether its numbers come from a division, and so are rounded when they are printed.
    is_approximate: bool,
}

#[derive(Clone)]
pub(crate) struct Columns {
    columns: Vec<Column>,
    reads: Vec<Read>,
    /// The name, the column and the text of each `--let`.
    lets: Vec<(String, ColumnId, String)>,
    /// How many of those a name can stand for. An expression sees only the ones before it.
    visible_lets: usize,
    /// The option that the tests were given with, and their texts.
    test_option: &'static str,
    tests: Vec<String>,
    pub(super) filter: Option<Test>,
    pub(super) conventions: Conventions,
    pub(super) config: Config,
    /// What a task needs to search with the regular expressions.
    pub(super) search_memory: usize,
    /// Once it is bound: whether the input has shown each selected column.
    present: Option<Vec<bool>>,
    /// Once it is bound: the names that the input has shown, for a message to suggest.
    pub(super) known_names: Vec<Vec<u8>>,
    /// Whether the input has a header, so that `known_names` lists all its columns.
    pub(super) has_header: bool,
    /// The columns that the expressions have turned out to need.
    pub(super) used: Vec<ColumnId>,
    /// The bare words that are values because the first records have no column of that name.
    pub(super) taken_as_text: Vec<ColumnId>,
}

impl Columns {
    /// Expressions nest no deeper than this, which bounds the stack.
    pub(super) const MAX_DEPTH: usize = 64;
    /// Without a limit, a chain of `concat` could double the length of a value at each step.
    const MAX_PIECES: usize = 128;

    /// The columns that `lets`, each `NAME = EXPRESSION`, and the `tests` of `test_option` need.
    pub(crate) fn new(
        lets: &[String],
        (test_option, tests): (&'static str, &[String]),
        conventions: Conventions,
        config: &Config,
    ) -> Result<Self> {
        let (columns, reads, used) = Default::default();
        let mut this = Self {
            columns,
            reads,
            lets: Vec::new(),
            visible_lets: 0,
            test_option,
            tests: tests.to_vec(),
            filter: None,
            conventions,
            config: config.clone(),
            search_memory: 0,
            present: None,
            known_names: Vec::new(),
            has_header: false,
            used,
            taken_as_text: Vec::new(),
        };
        for text in lets {
            let name = Parser::name_of_let(text)?;
            let column = this.add(&name, Node::Constant(Constant::default()), &[])?;
            this.lets.push((name, column, text.clone()));
        }
        this.parse().map(|()| this)
    }

    fn parse(&mut self) -> Result<()> {
        (self.used, self.taken_as_text, self.search_memory) = Default::default();
        for (index, (_, column, text)) in self.lets.clone().into_iter().enumerate() {
            self.visible_lets = index;
            let value = Parser::new(self, "--let", &text).value_of_let()?;
            let (value, depth) = (self.resolve(value), self.columns[value].depth);
            (self.columns[column].node, self.columns[column].depth) = (Node::Alias(value), depth);
        }
        self.visible_lets = self.lets.len();
        let tests = self
            .tests
            .clone()
            .iter()
            .map(|text| Parser::new(self, self.test_option, text).test(text))
            .collect::<Result<Vec<_>>>()?;
        self.filter = (!tests.is_empty()).then_some(Test::All(tests));
        Ok(())
    }

    /// Adds a column that is computed from `operands`.
    pub(super) fn add(&mut self, name: &str, node: Node, operands: &[ColumnId]) -> Result<ColumnId> {
        let depth = operands.iter().map(|&operand| self.columns[operand].depth + 1).max().unwrap_or(0);
        if depth > Self::MAX_DEPTH {
            return Err(Error::usage(format!(
                "an expression nests more than {} deep, which is the limit",
                Self::MAX_DEPTH
            )));
        }
        let pieces = operands.iter().map(|&operand| self.columns[self.resolve(operand)].pieces);
        let pieces =
            if matches!(node, Node::Call(Function::Concat, _)) { pieces.sum() } else { pieces.max().unwrap_or(1) };
        if pieces > Self::MAX_PIECES {
            return Err(Error::usage(format!(
                "concat joins more than {} texts in all, which is the limit",
                Self::MAX_PIECES
            )));
        }
        let looks = match &node {
            node if node.is_numeric() => Looks::Number,
            Node::Choice(choice) => {
                choice.branches().map(|branch| self.looks(branch)).reduce(Looks::with).unwrap_or_default()
            }
            Node::Period(..) => Looks::Time,
            _ => Looks::Unknown,
        };
        let any_approximate = || operands.iter().any(|&operand| self.is_approximate(operand));
        let is_approximate = match &node {
            Node::Arithmetic(arithmetic) => arithmetic.is_division() || any_approximate(),
            Node::Call(Function::Abs, _) => any_approximate(),
            Node::Choice(choice) => choice.branches().any(|branch| self.is_approximate(branch)),
            _ => false,
        };
        self.columns.push(Column {
            is_approximate,
            name: name.into(),
            node,
            profile: ColumnProfile { looks, ..ColumnProfile::default() },
            depth,
            pieces,
        });
        Ok(self.columns.len() - 1)
    }

    /// The column that a name, a number or a path stands for.
    pub(super) fn named(&mut self, spelt: &str, need: Need) -> Result<ColumnId> {
        let name = unescape(spelt);
        if let Some((_, column, _)) = self.lets[..self.visible_lets].iter().rfind(|(own, ..)| own == name.trim()) {
            return Ok(*column);
        }
        self.read(spelt, need)
    }

    /// The same among the columns of the input alone.
    pub(crate) fn read(&mut self, spelt: &str, need: Need) -> Result<ColumnId> {
        let name = unescape(spelt);
        if let Some(read) = self.reads.iter_mut().find(|read| read.spelt == spelt) {
            read.need = if need > read.need { need } else { read.need };
            return Ok(read.column);
        }
        if self.present.is_some() {
            return Err(Error::usage(format!("there is no column '{name}'")));
        }
        let column = self.add(&name, Node::Read(self.reads.len()), &[])?;
        self.reads.push(Read { spelt: spelt.into(), need, column, seen: Seen::default() });
        Ok(column)
    }

    /// Selects `COL[:TYPE][:desc]`, which is of type `kind` unless it says otherwise.
    pub(crate) fn key(&mut self, spec: &str, kind: Type) -> Result<Key> {
        let key = Key::parse(spec, kind)?;
        Ok(Key { column: self.named(&key.spelt, Need::Required)?, ..key })
    }

    /// The name of each `--let`.
    pub(crate) fn computed_names(&self) -> Vec<String> {
        self.lets.iter().map(|(name, ..)| name.clone()).collect()
    }

    /// Selects a list of keys. None stands for the whole record.
    pub(crate) fn keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        let specs = specs.into_iter().flat_map(|specs| split_unescaped(specs, b','));
        specs.map(|spec| self.key(spec, Type::Natural)).collect::<Result<_>>().map(Keys::new)
    }

    /// The columns that are read, in the order in which a table is asked for them.
    pub(crate) fn mentions(&self) -> Vec<(String, Need)> {
        self.reads.iter().map(|read| (read.spelt.clone(), read.need)).collect()
    }

    /// The first column that is read whose spelling and number among the selected ones pass `test`.
    pub(crate) fn find_read(&self, test: impl Fn(&str, usize) -> bool) -> Option<Key> {
        let (read, _) = self.reads.iter().zip(0..).find(|(read, selected)| test(&read.spelt, *selected))?;
        Some(Key { spelt: read.spelt.clone(), ..Key::of(read.column, Type::Natural) })
    }

    /// Asks `table` for the columns that are read.
    pub(crate) fn select_in(&self, table: Table) -> Table {
        self.reads.iter().fold(table, |table, read| match read.need {
            Need::Required => table.select([&read.spelt]),
            need => table.select_optional(&read.spelt, need == Need::Exact),
        })
    }

    /// What a task needs to compute the columns.
    pub(crate) fn task_memory(&self) -> usize {
        self.search_memory
    }

    /// The columns as they are in a table whose first file has `schema`, or to which an earlier step has `given` profiles.
    pub(crate) fn bind(&self, table: &Table, schema: &Schema, given: &[ColumnProfile]) -> Result<Self> {
        let mut bound = Self { present: Some(schema.present.clone()), ..self.clone() };
        (bound.known_names, bound.has_header) = (schema.trimmed_names(), schema.header().is_some());
        for (selected, (read, sample)) in self.reads.iter().zip(&schema.sample).enumerate() {
            let seen = || ColumnProfile::of(sample, schema, &self.conventions);
            let mut profile = given.get(selected).cloned().unwrap_or_else(seen);
            // A test may let through the rows of one currency only.
            profile.currency = profile.currency.filter(|_| self.tests.is_empty());
            let profile =
                schema.fields().get(schema.selected[selected]).into_iter().fold(profile, ColumnProfile::in_field);
            let column = &mut bound.columns[read.column];
            (column.is_approximate, column.profile) = (profile.is_approximate, profile);
        }
        bound.parse()?;
        bound.used_reads().try_for_each(|selected| table.check_named(selected))?;
        let mut fields = bound.used_reads().filter_map(|selected| schema.fields().get(schema.selected[selected]));
        fields.try_for_each(Field::refuse_variant)?;
        drop(fields);
        Ok(bound)
    }

    /// The tests that a row has to pass, each by itself, as far as they look only at columns that are read.
    pub(crate) fn conditions(&self) -> Vec<Condition> {
        let mut trial = self.clone();
        let texts = self.tests.iter().flat_map(|text| Parser::conjuncts(text));
        texts.filter_map(|text| Some(trial.condition(text)?.1)).collect()
    }

    fn condition(&mut self, text: &str) -> Option<(Test, Condition)> {
        self.used.clear();
        let test = Parser::new(self, self.test_option, text).test(text).ok()?;
        let spelt = |&column: &ColumnId| match self.columns[column].node {
            Node::Read(selected) => Some(self.reads[selected].spelt.clone()),
            _ => None,
        };
        let columns = self.used.iter().map(spelt).collect::<Option<_>>()?;
        Some((test, Condition { text: text.trim().into(), columns, conventions: self.conventions.clone() }))
    }

    /// The same columns, with those of a later step's `conditions` that mean the same here in place of their own tests.
    pub(crate) fn with_conditions(&self, conditions: &[Condition]) -> Option<Self> {
        let mut other = Self { visible_lets: 0, tests: Vec::new(), ..self.clone() };
        let mut tests = Vec::new();
        for condition in conditions {
            if let Some((test, _)) = other.condition(&condition.text).filter(|(_, here)| here == condition) {
                tests.push(test);
                other.tests.push(condition.text.clone());
            }
        }
        (!tests.is_empty()).then(|| Self { filter: Some(Test::All(tests)), ..other })
    }

    /// The texts of its tests.
    pub(crate) fn tests(&self) -> &[String] {
        &self.tests
    }

    fn used_reads(&self) -> impl Iterator<Item = usize> {
        self.used.iter().filter_map(|&column| self.selected(column))
    }

    /// Fails on what can be known only once all the rows of `table` have been read.
    pub(crate) fn check(&self, table: &Table) -> Result<()> {
        self.used_reads().try_for_each(|selected| table.check_found(selected))?;
        let is_found = |word: &&ColumnId| self.selected(**word).is_some_and(|selected| table.has_found(selected));
        if let Some(name) = self.taken_as_text.iter().find(is_found).map(|&word| self.name(word)) {
            let advice = both_spellings(name);
            return Err(
                Error::data(format!("{name} was taken as text, but later records have such a column")).advise(&advice)
            );
        }
        self.reads.iter().try_for_each(|read| read.seen.check(self.name(read.column)))
    }

    pub(crate) fn sign(&self, signature: &mut Signature) {
        self.reads.iter().for_each(|read| read.seen.sign(signature));
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn is_bound(&self) -> bool {
        self.present.is_some()
    }

    /// Whether the input is known to have a column.
    pub(crate) fn is_present(&self, column: ColumnId) -> bool {
        let is_read = |selected: usize| self.present.as_ref().is_some_and(|present| present[selected]);
        self.is_bound()
            && (matches!(self.columns[column].node, Node::Alias(_)) || self.selected(column).is_none_or(is_read))
    }

    /// The column that an alias stands for.
    #[inline]
    pub(super) fn resolve(&self, column: ColumnId) -> ColumnId {
        if let Node::Alias(target) = self.columns[column].node { target } else { column }
    }

    pub(super) fn node(&self, column: ColumnId) -> &Node {
        &self.columns[self.resolve(column)].node
    }

    /// Its number among the table's selected columns, unless it is computed.
    pub(crate) fn selected(&self, column: ColumnId) -> Option<usize> {
        if let Node::Read(selected) = self.node(column) { Some(*selected) } else { None }
    }

    pub(super) fn name(&self, column: ColumnId) -> &str {
        &self.columns[column].name
    }

    /// A column's name in a result: the header's, without spaces round it; else the user's.
    pub(crate) fn name_in(&self, column: ColumnId, schema: &Schema) -> Vec<u8> {
        let in_header = match self.columns[column].node {
            Node::Read(selected) => schema.header().and_then(|names| names.get(schema.selected[selected])),
            _ => None,
        };
        in_header.map_or_else(|| self.name(column).into(), |name| name.trim_ascii().to_vec())
    }

    pub(super) fn profile(&self, column: ColumnId) -> &ColumnProfile {
        &self.columns[self.resolve(column)].profile
    }

    /// The profile that the [cells](Key::cells) of `key` have for the next step, in a result of `format`. This table has the
    /// schema `own`.
    pub(crate) fn profile_in(&self, key: &Key, format: Format, own: &Schema) -> ColumnProfile {
        let (natural, profile) = (self.natural_type(key.column), self.profile(key.column));
        let mut handed = profile.clone();
        if let Type::Period(_) = key.kind {
            handed = ColumnProfile::default();
            (handed.looks, handed.key_type) = (Looks::Time, Some(Type::Time));
        } else if self.selected(key.column).is_none() && natural == Type::Num {
            let has_commas = self.writes_decimal_commas(own.format, own.separator);
            handed = ColumnProfile::of_numbers(has_commas, self.is_approximate(key.column));
        } else if self.selected(key.column).is_none() && format == Format::JsonLines {
            handed.key_type = Some(natural);
        }
        handed.is_json = format == Format::JsonLines;
        handed.is_typed_json &= handed.is_json;
        handed
    }

    /// Whether a column's numbers come from a division, and so are rounded when they are printed.
    pub(crate) fn is_approximate(&self, column: ColumnId) -> bool {
        self.columns[self.resolve(column)].is_approximate
    }

    pub(super) fn looks(&self, column: ColumnId) -> Looks {
        self.profile(column).looks
    }

    /// What the values of a column that is read have shown so far.
    pub(super) fn seen(&self, column: ColumnId) -> Option<&Seen> {
        self.selected(column).map(|selected| &self.reads[selected].seen)
    }

    /// The type of a key that names none.
    pub(super) fn natural_type(&self, column: ColumnId) -> Type {
        match self.node(column) {
            Node::Read(_) if let Some(given) = self.profile(column).key_type => given,
            Node::Read(_) if let Some(natural) = self.profile(column).natural => natural,
            Node::Read(_) if self.profile(column).is_typed_json => Type::Json,
            // The text of a quotient is rounded, so it must not be the key.
            Node::Choice(choice)
                if self.is_approximate(column)
                    && choice.branches().all(|branch| self.looks(branch) == Looks::Number) =>
            {
                Type::Num
            }
            Node::Choice(choice) if choice.branches().any(|branch| self.natural_type(branch) != Type::Text) => {
                Type::Json
            }
            node if node.is_numeric() => Type::Num,
            _ => Type::Text,
        }
    }

    pub(crate) fn zone(&self) -> Option<&TimeZone> {
        self.conventions.zone.as_ref()
    }

    /// Whether the computed numbers of a result get the decimal comma that the user has said the input has.
    pub(crate) fn writes_decimal_commas(&self, format: Format, separator: Option<u8>) -> bool {
        let would_split = format != Format::Csv && separator == Some(b',');
        self.conventions.decimal_mark == Some(b',')
            && !matches!(format, Format::JsonLines | Format::Parquet)
            && !would_split
    }

    /// Whether a point in a number is a decimal point, whatever the column.
    pub(crate) fn has_plain_numbers(&self) -> bool {
        self.conventions.decimal_mark != Some(b',')
    }

    /// The column that the [cells](Key::cells) of `key` make in a result, for a table that has `schema`.
    pub(crate) fn field_of(&self, key: &Key, schema: &Schema) -> Field {
        let field = self.selected(key.column).and_then(|selected| schema.fields().get(schema.selected[selected]));
        match field {
            _ if matches!(key.kind, Type::Period(_)) => Field::open(),
            Some(field) => field.clone(),
            None if self.node(key.column).is_numeric() => Field::figure(),
            None => Field::open(),
        }
    }
}
