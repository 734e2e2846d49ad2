//! The options that are steps after a command's own: `--having` is a filter, `--top` a sort with a limit, and `--columns` a projection.

use super::sort::Sort;
use crate::frame::{ColumnId, Key, Keys, Type};
use crate::plan::{Binder, Bound, Destination, Tables};
use crate::{Error, Result};

/// Which rows of a result are written, and in which order. Its columns are those of the result, such as `sum_amount`,
/// and have the types of their keys and aggregates.
#[derive(Clone, Debug, Default)]
pub struct Refinement {
    /// Tests, all of which a row has to pass.
    pub having: Vec<String>,
    /// `COL[:TYPE][:desc],...`. It also says which rows are the top ones. Ties stay in the order of their keys.
    pub order_by: Option<String>,
    /// `COL[:TYPE][:desc],...`. Writes the top rows for each value of these columns, in the order of those values.
    pub per: Option<String>,
}

impl Refinement {
    /// The rows of `result` that it chooses. Unless it names an order, the `top` ones have the highest values of `figure`.
    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        result: Bound,
        (top, figure): (Option<u64>, ColumnId),
        to: &Destination,
    ) -> Result<Bound> {
        if self.per.is_some() && top.is_none() {
            return Err(Error::usage("--per needs --top"));
        }
        let tables = Tables { filters: self.having.clone(), ..Tables::default() };
        let (mut input, columns) = (binder.filter(&tables, result, "--having")?, &mut binder.columns);
        let (keys, per) = (input.scope.ordering_keys(columns, self.order_by.as_deref())?, self.per.as_deref());
        let highest = Key { descending: true, ..Key::of(figure, columns[figure].profile.key_type) };
        let sort = Sort {
            keys: if self.order_by.is_some() { keys } else { Keys::new(vec![highest]) },
            per: input.scope.keys(columns, per, Type::Natural)?,
            by: Some(self.order_by.clone().unwrap_or_else(|| format!("{}:desc", columns[figure].name()))),
            unique: false,
            limit: top,
        };
        input.project(columns, to, false)?;
        let chosen = binder.finish(input);
        Ok(if self.order_by.is_some() || top.is_some() { sort.after(chosen, binder) } else { chosen })
    }
}

/// The columns of a computed `result` that `to` asks for.
pub(super) fn projected(binder: &mut Binder<'_>, result: Bound, to: &Destination) -> Result<Bound> {
    let mut input = binder.filter(&Tables::default(), result, "--where")?;
    input.scope.advice = Some("--columns and --drop name the result's columns");
    input.project(&mut binder.columns, to, false)?;
    Ok(binder.finish(input))
}
