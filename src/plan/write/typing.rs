//! Gives one column of a result its type: the one that the user has named, or else the one that all its values show.

use crate::base::error::Assumed;
use crate::frame::{ColumnId, Columns, Form, StepId};
use crate::value::number::Marks;
use crate::value::text::as_text;
use crate::value::typed::{Ambiguity, Class, Evidence, Field, Inference, Kind, Setting};
use crate::{Error, Format, Result};

pub(super) struct Typing<'t> {
    columns: &'t mut Columns,
    step: StepId,
    column: ColumnId,
    field: Field,
    evidence: Evidence,
    inference: Inference,
}

impl<'t> Typing<'t> {
    /// `evidence` is that of the cells in the result. The rows that were left out may have shown more of how those are spelt.
    pub(super) fn new(
        columns: &'t mut Columns,
        step: StepId,
        (column, name): (ColumnId, &[u8]),
        evidence: &Evidence,
        setting: Setting,
    ) -> Self {
        let (own, mut evidence) = (&columns[column], evidence.clone());
        evidence.adopt_spelling(&own.profile.inferred);
        let setting = Setting { is_complete: own.profile.inferred.marks != Marks::Open, ..setting };
        let inference = evidence.inference(setting, &own.conventions);
        Self { field: Field::new(as_text(name), Kind::Text), columns, step, column, evidence, inference }
    }

    /// The same values in the plain spelling of a `class`.
    fn respell(&mut self, class: Class, form: Form) {
        if self.evidence.has_values() {
            let Inference { marks, order, .. } = self.inference;
            let own = &mut self.columns[self.column].profile.inferred;
            (own.marks, own.order) = (marks, order);
        }
        self.column = self.columns.respelt(self.step, self.column, class, form);
    }

    fn cast(mut self, kind: Kind, is_named: bool) -> (ColumnId, Field) {
        self.field.kind = kind;
        (self.columns.cast(self.step, self.column, &self.field, is_named), self.field)
    }

    /// As the type that the user has named, which is a decimal that fits it if there is none.
    pub(super) fn named(mut self, kind: Option<Kind>) -> Result<(ColumnId, Field)> {
        let own = &self.columns[self.column];
        let fitting = || match own.field.as_ref().map(|field| &field.kind) {
            Some(kind @ Kind::Decimal { .. }) => Some(kind.clone()),
            Some(Kind::Int { .. }) => Some(Kind::Decimal { precision: Kind::MOST_DIGITS, scale: 0 }),
            Some(Kind::Text) | None => {
                self.evidence.decimal(if own.form == Form::Number { Marks::Point } else { self.inference.marks })
            }
            Some(_) => None,
        };
        let kind =
            kind.or_else(fitting).ok_or_else(|| self.field.blame("say its digits, as in decimal(18,2)".into()))?;
        let (class, is_text) = (
            Inference::of_kind(&kind).class,
            own.form != Form::Number && own.kind().is_none_or(|own| *own == Kind::Text),
        );
        if is_text && class != Class::Text {
            // A time with no zone is what the clocks show, wherever they are.
            let has_zone = matches!(kind, Kind::Timestamp { is_utc: true, .. });
            self.respell(class, Form::Text);
            if !has_zone {
                std::sync::Arc::make_mut(&mut self.columns[self.column].conventions).zone = None;
            }
        }
        Ok(self.cast(kind, true))
    }

    /// As the type that it has, or that holds all its values in `format`.
    pub(super) fn natural(mut self, format: Format) -> Result<(ColumnId, Field)> {
        let (own, inference, is_json) = (&self.columns[self.column], self.inference, format == Format::JsonLines);
        let (form, conventions) = (own.form, own.conventions.clone());
        if let Some(known) = &own.field {
            let is_nullable = known.is_nullable || self.columns.may_lack(self.column);
            return Ok((self.column, Field { name: self.field.name, is_nullable, ..Field::clone(known) }));
        } else if form == Form::Number {
            return Ok((self.column, Field { kind: self.evidence.kind_of_figures(), ..self.field }));
        } else if format != Format::Parquet && !(is_json && form == Form::Text) {
            return Ok((self.column, self.field));
        }
        // As text, such values would be read in another way, or ordered in another. JSON's dates are text anyway.
        if let Some(doubt) = inference
            .doubt
            .filter(|&doubt| doubt == Ambiguity::DecimalMark || (doubt == Ambiguity::OrderOfDates && !is_json))
        {
            let name = &self.field.name;
            let why = format!("column {name}: {}, or keep it as it is with --types {name}:text", doubt.explain(name));
            return Err(Error::data(why).assuming(Assumed::Types));
        }
        let (kind, is_respelt) = (
            self.evidence.kind(&inference, &conventions),
            self.evidence.needs_respelling(&inference, &conventions, is_json),
        );
        let class = if inference.doubt.is_some() || kind == Kind::Text && inference.class != Class::Unknown {
            Class::Text
        } else {
            inference.class
        };
        if is_json && kind.is_number() && self.evidence.has_infinity() {
            let name = &self.field.name;
            return Err(self.field.blame(format!("JSON has no infinity; keep it as it is with --types {name}:text")));
        } else if is_json && (is_respelt || kind == Kind::Bool) {
            self.respell(class, Form::Json);
        } else if is_json && kind.is_number() {
            // A number keeps its spelling.
            self.columns[self.column].form = Form::Json;
        } else if is_respelt && !kind.is_nested() {
            self.respell(class, if class == Class::Text { form } else { Form::Text });
        }
        Ok(match self.columns[self.column].form {
            Form::Json if !is_json => self.cast(kind, false),
            _ => (self.column, Field { kind, ..self.field }),
        })
    }
}
