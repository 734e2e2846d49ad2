//! The type in which the values of two tables are matched.

use super::column::{ColumnId, Columns, Form};
use super::guess::Assumption;
use super::key::{Keys, Type};
use crate::value::typed::{Ambiguity, Class, Kind};
use crate::{Error, Result};

impl Columns {
    /// The type in which equal values of `both` columns are equal keys. The inner error says why there is none.
    pub(crate) fn common_type(&mut self, both: [ColumnId; 2]) -> Result<Result<Type>> {
        both.into_iter().for_each(|column| self.profile(column));
        let [one, two] = both.map(|column| &self[column]);
        let (types, classes) = ([one, two].map(|own| own.profile.key_type), [one.class(), two.class()]);
        if both.iter().any(|&column| self.is_of_lines(column)) {
            let are_text = [one, two].iter().all(|own| own.form == Form::Text) || types == [Type::Text; 2];
            return Ok(Ok(if are_text { Type::Text } else { Type::Json }));
        }
        let is_alike = types[0] == types[1] && (classes[0] == classes[1] || types[0] == Type::Text);
        both.iter()
            .try_for_each(|&column| self.rely(column, if is_alike { Assumption::Key } else { Assumption::Class }))?;
        let is_empty = |side: usize| {
            classes[side] == Class::Unknown
                && (self[both[side]].is_inferred() || !self.is_present(both[side]) || self[both[side]].kind().is_some())
        };
        // Such values have one spelling, which finds the same ones among text.
        let is_plain = |side: usize| {
            types[side] == Type::Plain
                || matches!(self[both[side]].field.as_ref().map(|own| &own.kind), Some(Kind::Int { .. } | Kind::Date))
        };
        let doubt = [one, two]
            .into_iter()
            .find_map(|own| own.profile.inferred.doubt.filter(|&doubt| doubt != Ambiguity::OnlyMarks));
        let (name, other) = (&one.name, &two.name);
        let why = match (classes, doubt) {
            _ if is_empty(0) || is_empty(1) => return Ok(Ok(types[usize::from(is_empty(0))])),
            _ if is_alike && (types[0] != Type::Text || classes[0] == classes[1]) => return Ok(Ok(types[0])),
            (_, Some(doubt)) if !is_alike => format!("column {name}: {}", doubt.explain(name)),
            ([Class::Number, Class::Number], _) => return Ok(Ok(Type::Num)),
            ([Class::Time, Class::Time], _) => return Ok(Ok(Type::Time)),
            ([Class::TimeOfDay, Class::TimeOfDay], _) => return Ok(Ok(Type::TimeOfDay)),
            ([Class::Bool, Class::Bool], _) => return Ok(Ok(Type::Bool)),
            _ if types.contains(&Type::Json) => return Ok(Ok(Type::Json)),
            _ if is_alike || (0..2).any(|side| types[side] == Type::Text && is_plain(1 - side)) => {
                return Ok(Ok(Type::Text));
            }
            // Nothing tells what computed text is like.
            ([Class::Unknown, _] | [_, Class::Unknown], _) => {
                return Ok(Ok(if classes.contains(&Class::Number) { Type::Json } else { Type::Text }));
            }
            ([left, right], _) => {
                let advice = if classes.contains(&Class::Time) { "time" } else { "num" };
                format!(
                    "{name} has {left} on the left, and {other} has {right} on the right; write {name}:text or {name}:{advice}"
                )
            }
        };
        Ok(Err(Error::data(why).assuming(both.into_iter().find_map(|column| self.assumed(column)))))
    }

    /// Has the whole rows that `keys` stand for compared by value. Two columns that have no type in common stay text.
    pub(crate) fn match_by_value(&mut self, [ones, others]: &mut [Keys; 2]) -> Result<()> {
        for (one, other) in ones.parts.iter_mut().zip(&mut others.parts) {
            one.kind = self.common_type([one.column, other.column])?.unwrap_or(Type::Text);
            other.kind = one.kind;
        }
        Ok(())
    }
}
