//! `--columns` and `--drop`: the columns that a result keeps of each row, and those that it gains.

use std::collections::HashSet;

use super::bind::Input;
use super::write::{Destination, levels};
use crate::format::text::escapes::{find_unescaped, split_unescaped, unescape};
use crate::frame::{Check, Columns, Item, Key, Named, Type};
use crate::{Error, Result};

impl Input {
    /// Makes its rows those that `to` asks for. Unless that lists its columns, they gain the `--let`s if it `adds` those.
    /// It has to be the last that is asked of the input.
    pub(crate) fn project(&mut self, columns: &mut Columns, to: &Destination, adds: bool) -> Result<()> {
        let added = if adds { self.scope.lets.clone() } else { Vec::new() };
        let items = match (&to.columns, &to.drop) {
            (Some(_), Some(_)) => return Err(Error::usage("--columns and --drop do not go together")),
            (Some(list), None) => self.listed(columns, list)?,
            (None, None) if added.is_empty() => {
                self.context.levels = Some(levels(&mut self.scope, columns, to)?).filter(|levels| !levels.is_empty());
                return Ok(());
            }
            (None, list) => self.edited(columns, list.as_deref(), added)?,
        };
        let relation = &mut self.scope.relation;
        (relation.items, relation.verbatim) = (items, None);
        relation.omits_absent &= to.columns.is_none();
        Ok(())
    }

    /// A column of the result. A bad value in it counts only if a later step needs the column.
    fn kept(&mut self, columns: &mut Columns, name: Vec<u8>, key: Key) -> Result<Named> {
        let column = self.scope.shown(columns, &key)?;
        if key.type_name.is_some() || !columns[column].is_leaf() {
            self.scope.checks.push((Check::Key(key), false));
        }
        Ok(Named::new(name, column))
    }

    fn listed(&mut self, columns: &mut Columns, list: &str) -> Result<Vec<Item>> {
        let (mut items, mut taken) = (Vec::new(), HashSet::new());
        for spec in split_unescaped(list, b',') {
            let at = find_unescaped(spec, b"=");
            let key = self.scope.column(columns, at.map_or(spec, |at| spec[at + 1..].trim_start()), Type::Text)?;
            let name = at.map_or_else(|| unescape(key.spelt.trim()), |at| unescape(spec[..at].trim()));
            // A column that is given by its number may be wanted twice, where there is no header to clash in.
            if name.parse::<usize>().is_err() && !taken.insert(name.clone()) {
                return Err(Error::usage(format!("--columns has '{name}' twice; rename one, as in other={name}")));
            }
            self.scope.relation.given_names.extend(at.map(|_| name.clone().into()));
            let name = if at.is_some() { name.into() } else { key.name.clone() };
            items.push(Item::Column(self.kept(columns, name, key)?));
        }
        Ok(items)
    }

    fn edited(&mut self, columns: &mut Columns, list: Option<&str>, lets: Vec<Named>) -> Result<Vec<Item>> {
        let specs = list.into_iter().flat_map(|list| split_unescaped(list, b','));
        let dropped = specs.map(|spec| self.scope.column(columns, spec, Type::Text)).collect::<Result<Vec<_>>>()?;
        let mut added = Vec::new();
        for (index, Named { name, column }) in lets.iter().enumerate() {
            if lets[index + 1..].iter().all(|later| later.name != *name) && dropped.iter().all(|key| key.name != *name)
            {
                added.push(self.kept(columns, name.clone(), Key::of(*column, columns[*column].profile.key_type))?);
            }
        }
        self.scope.relation.read_all_fields(columns);
        let items = self.scope.edited(columns, &dropped, added)?;
        if items.is_empty() { Err(Error::usage("--drop leaves no column")) } else { Ok(items) }
    }
}
