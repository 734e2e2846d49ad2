//! The columns of a plan. Each is read from a file, made by a step or computed from others, and has one number in all steps.
//!
//! So renaming, dropping and reordering columns cost nothing when the plan runs, and a column that nothing asks for is never
//! read or computed.

use std::sync::Arc;

use foldhash::{HashSet, HashSetExt};

use super::expression::{Arithmetic, Choice, Constant, Function, List, Pattern, Test};
use super::guess::Guess;
use super::key::Type;
use super::members::{MemberEdit, MemberPath};
use super::profile::{Profile, Seen};
use super::read::{Read, Source};
use super::row::RowFormat;
use crate::value::Conventions;
use crate::value::period::Period;
use crate::value::typed::{Class, Field, Kind};
use crate::{Config, Error, Result};

pub(crate) type ColumnId = usize;
pub(crate) type StepId = usize;

/// How the values of a column are held in a batch, and when they cross a shuffle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Form {
    /// Cells of text, which are typed on demand. An empty one is null.
    #[default]
    Text,
    /// Values as JSON spells them.
    Json,
    /// Computed numbers, with all their digits and a decimal point.
    Number,
    /// Values of the type of its field.
    Typed,
    /// A row or a part of one, as a result has it.
    Written,
}

/// Where the values of a column come from.
#[derive(Clone, Default)]
pub(super) enum Node {
    Read(Read),
    /// A step makes them, as an aggregate does.
    #[default]
    Made,
    /// The table has no such column. It is this error if an expression turns out to need it.
    Absent(Arc<Error>),
    /// Its operand, in another form or under other conventions.
    Same,
    Constant(Box<Constant>),
    Listed(Arc<List>),
    Arithmetic(Arithmetic),
    Call(Function),
    Extract(Box<Pattern>),
    Replace(Box<Pattern>),
    Period(Period),
    /// Its first operand, which is a time, plus the seconds of its second; or minus those.
    Shifted {
        back: bool,
    },
    /// The [position](super::Frame::position) of each row of its step.
    Position,
    Choice(Box<Choice>),
    /// `true` or `false`.
    Truth(Box<Test>),
    /// Its first operand, or its second where that is null.
    Either,
    /// Its operand, with each mark of a missing value as null. Unless it is `as_it_is`, its values are in the plain spelling of their
    /// class.
    Respelt {
        as_it_is: bool,
    },
    /// The value at a place in each nested value of its operand, which is typed.
    Nested(super::nested::Place),
    /// The same values, with their second operand at that place.
    Replaced(super::nested::Place),
    /// Its operand as the type of its own field, which the user may have named.
    Cast {
        is_named: bool,
    },
    /// The one spelling of each JSON value.
    Canonical,
    Path(Arc<MemberPath>),
    Members(Arc<MemberEdit>),
    Row(Arc<RowFormat>),
}

#[derive(Clone, Default)]
pub(crate) struct Column {
    /// What a message calls it.
    pub(super) name: String,
    pub(super) node: Node,
    pub(super) operands: Vec<ColumnId>,
    /// The first step whose rows can have it.
    pub(crate) step: StepId,
    pub(crate) form: Form,
    /// Its type, if that is known before its values are.
    pub(crate) field: Option<Arc<Field>>,
    pub(crate) profile: Profile,
    pub(crate) conventions: Arc<Conventions>,
    /// Those of the columns of text that it has its values from.
    pub(super) guesses: Vec<Arc<Guess>>,
    /// What its values have shown so far, once it has been asked for by a user.
    pub(super) seen: Option<Arc<Seen>>,
    /// The same numbers as they are printed, if a step rounds them itself.
    pub(crate) rounded: Option<ColumnId>,
    /// The same cells with the fields after them that a time can take, if blanks split the fields.
    pub(super) as_time: Option<ColumnId>,
    /// How deep its expression nests, and how many more cells than one a value of it can be made of.
    depth: usize,
    more_pieces: usize,
}

impl Column {
    /// A column of `form` that `step` makes.
    pub(crate) fn made(name: &[u8], step: StepId, form: Form) -> Self {
        let profile = if form == Form::Number { Profile::of_class(Class::Number) } else { Profile::default() };
        Self { name: crate::value::text::as_text(name).into(), step, form, profile, ..Self::default() }
    }

    /// The same, with numbers of things.
    pub(crate) fn count(name: &[u8], step: StepId) -> Self {
        Self { field: Some(Arc::new(Field::new("", Kind::INT))), ..Self::made(name, step, Form::Number) }
    }

    /// The same, with values of JSON.
    pub(crate) fn json(name: &[u8], step: StepId) -> Self {
        Self { profile: Profile::of_json(), ..Self::made(name, step, Form::Json) }
    }

    /// The same, with the values of a typed table.
    pub(crate) fn typed(field: &Field, step: StepId) -> Self {
        let made = Self::made(field.name.as_bytes(), step, Form::Typed);
        Self { field: Some(Arc::new(field.clone())), profile: Profile::of_kind(&field.kind), ..made }
    }

    /// A column that `step` makes of some of the values of this one.
    pub(crate) fn like(&self, step: StepId) -> Self {
        let Self { name, form, field, profile, conventions, guesses, .. } = self.clone();
        let field = field.map(|field| Arc::new(Field::clone(&field).nullable()));
        Self { name, step, form, field, profile, conventions, guesses, ..Self::default() }
    }

    /// The field of a sum of its numbers, or of another aggregate of them, if its own type settles that.
    pub(crate) fn field_of_figure(&self, is_sum: bool) -> Option<Arc<Field>> {
        let kind = match self.field.as_ref()?.kind {
            Kind::Float { .. } => Kind::FLOAT,
            Kind::Decimal { precision, scale } if is_sum => {
                Kind::Decimal { precision: precision.max(Kind::MOST_DIGITS), scale }
            }
            _ => return None,
        };
        Some(Field::new("", kind).into())
    }

    pub(crate) fn named(self, name: &[u8]) -> Self {
        Self { name: crate::value::text::as_text(name).into(), ..self }
    }

    pub(crate) fn under(self, conventions: &Arc<Conventions>) -> Self {
        Self { conventions: conventions.clone(), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn class(&self) -> Class {
        self.profile.inferred.class
    }

    /// The type of its values, if they are [typed](Form::Typed).
    #[inline]
    pub(crate) fn kind(&self) -> Option<&Kind> {
        self.field.as_ref().filter(|_| self.form == Form::Typed).map(|field| &field.kind)
    }

    /// Whether its type is inferred from text.
    pub(crate) fn is_inferred(&self) -> bool {
        !self.guesses.is_empty()
    }

    /// Whether it is no expression: a file or a step has its values.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self.node, Node::Read(_) | Node::Made)
    }
}

/// The place of a step in its plan.
#[derive(Clone, Copy, Default)]
struct Link {
    /// The step that reads its rows, and whether that can give a row that has none of them.
    reader: Option<StepId>,
    is_optional: bool,
}

/// All the columns of a plan, and the tree of the steps that they come from.
pub(crate) struct Columns {
    columns: Vec<Column>,
    links: Vec<Link>,
    pub(super) sources: Vec<Source>,
    /// Whether this is the first of the two bindings, which only notes the names that the inputs are asked for.
    pub(crate) is_draft: bool,
    pub(super) config: Config,
    /// What a task needs to search with the regular expressions.
    pub(crate) search_memory: usize,
    pub(super) expectations: Vec<super::expected::Expectation>,
}

impl std::ops::Index<ColumnId> for Columns {
    type Output = Column;

    #[inline]
    fn index(&self, column: ColumnId) -> &Column {
        &self.columns[column]
    }
}

impl std::ops::IndexMut<ColumnId> for Columns {
    fn index_mut(&mut self, column: ColumnId) -> &mut Column {
        &mut self.columns[column]
    }
}

impl Columns {
    /// Expressions nest no deeper than this, which bounds the stack.
    pub(super) const MAX_DEPTH: usize = 64;
    /// Without a limit, a chain of `concat` could double the length of a value at each step.
    const MAX_PIECES: usize = 128;

    pub(crate) fn new(config: &Config, is_draft: bool) -> Self {
        let (columns, links, sources, search_memory, expectations) = Default::default();
        Self { columns, links, sources, is_draft, config: config.clone(), search_memory, expectations }
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter()
    }

    pub(crate) fn push(&mut self, column: Column) -> ColumnId {
        self.columns.push(column);
        self.columns.len() - 1
    }

    /// Adds a column of `form` that the plan itself computes from `operands`, from `step` on.
    pub(super) fn derive(&mut self, step: StepId, form: Form, node: Node, operands: Vec<ColumnId>) -> ColumnId {
        let name = operands.first().map(|&first| self[first].name.clone()).unwrap_or_default();
        let conventions = operands.first().map(|&first| self[first].conventions.clone()).unwrap_or_default();
        self.push(Column { name, node, operands, step, form, conventions, ..Column::default() })
    }

    /// Adds a part of a user's expression. It has the name, the step and the conventions of `place`.
    pub(super) fn compute(&mut self, place: Column, node: Node, operands: Vec<ColumnId>) -> Result<ColumnId> {
        let depth = operands.iter().map(|&operand| self[operand].depth + 1).max().unwrap_or(0);
        if depth > Self::MAX_DEPTH {
            let limit = Self::MAX_DEPTH;
            return Err(Error::usage(format!("an expression nests more than {limit} deep, which is the limit")));
        }
        let pieces = operands.iter().map(|&operand| 1 + self[operand].more_pieces);
        let pieces =
            if matches!(node, Node::Call(Function::Concat)) { pieces.sum() } else { pieces.max().unwrap_or(1) };
        if pieces > Self::MAX_PIECES {
            let limit = Self::MAX_PIECES;
            return Err(Error::usage(format!("concat joins more than {limit} texts in all, which is the limit")));
        }
        let (form, profile) = self.type_of(&node, &operands);
        let profile = Profile { prints_comma: place.profile.prints_comma, ..profile };
        let branches = if let Node::Choice(choice) = &node { &choice.branches[..] } else { &[] };
        let guesses = branches.iter().flat_map(|&branch| self[branch].guesses.clone()).collect();
        let kind = if let Node::Call(function) = node { function.result().1 } else { None };
        let field = kind.map(|kind| Field::new(place.name(), kind).into());
        // The column of a window function comes from a later step.
        let step = operands.iter().fold(place.step, |step, &operand| step.max(self[operand].step));
        Ok(self.push(Column {
            node,
            operands,
            step,
            form,
            field,
            profile,
            guesses,
            depth,
            more_pieces: pieces - 1,
            ..place
        }))
    }

    /// What the values of an expression are like.
    fn type_of(&self, node: &Node, operands: &[ColumnId]) -> (Form, Profile) {
        let decimals = |of: &[ColumnId]| of.iter().find_map(|&operand| self[operand].profile.decimals);
        let number = |decimals| (Form::Number, Profile { decimals, ..Profile::of_class(Class::Number) });
        match node {
            Node::Constant(constant) if constant.is_numeric => number(None),
            Node::Arithmetic(arithmetic) if arithmetic.is_division() => number(Some(crate::value::decimal::DECIMALS)),
            Node::Arithmetic(_) | Node::Call(Function::Abs) => number(decimals(operands)),
            Node::Call(function) if function.result().0 == Form::Number => number(None),
            Node::Call(function) if let (form, Some(kind)) = function.result() => (form, Profile::of_kind(&kind)),
            Node::Shifted { .. } => (Form::Text, Profile::of_class(Class::Time)),
            Node::Period(_) => (Form::Text, Profile { key_type: Type::Text, ..Profile::of_class(Class::Time) }),
            Node::Truth(_) => (Form::Json, Profile { key_type: Type::Text, ..Profile::of_class(Class::Bool) }),
            Node::Choice(choice) => {
                let [one, two] = choice.branches.map(|branch| &self[branch]);
                let mut profile = one.profile.with(&two.profile);
                let is_null = |own: &Column| matches!(&own.node, Node::Constant(constant) if constant.is_empty());
                // Nothing tells what computed text is like.
                let is_computed_text = |own: &Column| {
                    own.class() == Class::Unknown && own.guesses.is_empty() && own.kind().is_none() && !is_null(own)
                };
                if (is_computed_text(one) || is_computed_text(two)) && profile.key_type != Type::Text {
                    profile.key_type = if profile.inferred.class == Class::Number { Type::Json } else { Type::Text };
                }
                let form = match [one.form, two.form] {
                    [Form::Number, Form::Number] => Form::Number,
                    [Form::Number, _] | [_, Form::Number] if is_null(one) || is_null(two) => Form::Number,
                    [Form::Text, Form::Text] => Form::Text,
                    _ => Form::Json,
                };
                (form, profile)
            }
            _ => (Form::Text, Profile::default()),
        }
    }

    /// The column that has the value of `first`, or of `second` in a row of `step` where that is null.
    pub(crate) fn either(&mut self, step: StepId, [first, second]: [ColumnId; 2]) -> ColumnId {
        [first, second].into_iter().for_each(|column| self.profile(column));
        let (one, two) = (&self[first], &self[second]);
        let kind = one.kind().zip(two.kind()).and_then(|(one, two)| one.widened(two));
        let mut column = match (one.form, one.kind()) == (two.form, two.kind()) {
            true => one.like(step),
            false if let Some(kind) = kind => Column::typed(&Field::new(one.name.clone(), kind), step),
            false if one.form == Form::Json => Column { field: None, ..one.like(step) },
            false => {
                Column { conventions: one.conventions.clone(), ..Column::made(one.name.as_bytes(), step, Form::Text) }
            }
        };
        if column.form != Form::Typed {
            column.profile = Profile { prints_comma: column.profile.prints_comma, ..one.profile.with(&two.profile) };
        }
        column.guesses = [&one.guesses[..], &two.guesses].concat();
        self.push(Column { node: Node::Either, operands: vec![first, second], ..column })
    }

    /// Adds the column that has the position of each row of `step`.
    pub(crate) fn positions(&mut self, step: StepId) -> ColumnId {
        self.push(Column { node: Node::Position, ..Column::typed(&Field::new("position", Kind::INT), step) })
    }

    /// Adds a step that reads the rows of `inputs`. Each comes with whether the step can give a row that has none of its.
    pub(crate) fn add_step(&mut self, inputs: &[(StepId, bool)]) -> StepId {
        for &(input, is_optional) in inputs {
            self.links[input] = Link { reader: Some(self.links.len()), is_optional };
        }
        self.links.push(Link::default());
        self.links.len() - 1
    }

    /// `step`, and then each step that its rows go through.
    pub(super) fn way_from(&self, step: StepId) -> impl Iterator<Item = StepId> {
        std::iter::successors(Some(step), |&step| self.links[step].reader)
    }

    pub(super) fn input_count(&self, step: StepId) -> usize {
        self.links.iter().filter(|link| link.reader == Some(step)).count()
    }

    /// Whether an outer join can leave a column null in the result.
    pub(crate) fn may_lack(&self, column: ColumnId) -> bool {
        self.way_from(self[column].step).any(|step| self.links[step].is_optional)
    }

    /// The columns that `wanted` are, or are computed from, which the rows of `step` can have.
    pub(crate) fn supplied_by(&self, step: StepId, wanted: &[ColumnId]) -> Vec<ColumnId> {
        self.parts_of(wanted, |column| self.way_from(column.step).any(|own| own == step))
    }

    /// Whether the rows of `step` have all that it takes to compute `wanted`.
    pub(crate) fn can_compute(&self, step: StepId, wanted: &[ColumnId]) -> bool {
        let comes_through = |column: &Column| self.way_from(column.step).any(|own| own == step);
        // Even a constant of the other side of a join is null in a row that lacks that side.
        let is_later = |column: &Column| self.way_from(step).any(|own| own == column.step);
        let parts = self.parts_of(wanted, |column| column.is_leaf() || comes_through(column) || !is_later(column));
        parts.iter().all(|&part| comes_through(&self[part]))
    }

    /// The first columns that pass `test` on each way from `wanted` down to their operands, in the order of their numbers.
    pub(crate) fn parts_of(&self, wanted: &[ColumnId], test: impl Fn(&Column) -> bool) -> Vec<ColumnId> {
        let mut parts = Vec::new();
        self.visit(wanted, |column| {
            let is_part = test(&self[column]);
            parts.extend(is_part.then_some(column));
            !is_part
        });
        parts.sort_unstable();
        parts
    }

    /// `wanted`, and all the columns that they are computed from.
    pub(crate) fn closure(&self, wanted: &[ColumnId]) -> HashSet<ColumnId> {
        self.visit(wanted, |_| true)
    }

    /// Calls `descends` once with each of `wanted`, and with the operands of those for which it gives true.
    fn visit(&self, wanted: &[ColumnId], mut descends: impl FnMut(ColumnId) -> bool) -> HashSet<ColumnId> {
        let (mut visited, mut pending) = (HashSet::new(), wanted.to_vec());
        while let Some(column) = pending.pop() {
            if visited.insert(column) {
                let Column { operands, rounded, as_time, .. } = &self[column];
                pending.extend(rounded.iter().chain(as_time));
                pending.extend(descends(column).then_some(operands).into_iter().flatten());
            }
        }
        visited
    }
}
