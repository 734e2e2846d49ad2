//! The key on which a window or an as-of join measures a distance.

use crate::frame::{Check, Columns, Key, Scope, Type};
use crate::value::distance::Distance;
use crate::value::typed::Class;
use crate::{Error, Result};

/// `key` as the type on which a `distance` is measured, which has the same order.
pub(super) fn measured(key: &Key, distance: Distance, scope: &mut Scope, columns: &Columns) -> Result<Key> {
    let (class, name) = (columns[key.column].class(), &key.spelt);
    let kind = match (key.kind, class) {
        _ if columns.is_draft => key.kind,
        (kind @ (Type::Time | Type::TimeOfDay), _) => kind,
        (Type::Plain | Type::Text, Class::Time) => Type::Time,
        (Type::Num | Type::Json, _) | (Type::Plain, Class::Number) if !distance.is_duration => Type::Num,
        // It has no values.
        (Type::Plain | Type::Text, Class::Unknown) if key.type_name.is_none() => Type::Time,
        (_, Class::Number) if distance.is_duration => {
            let advice = format!("write {name}:time if they are Unix times, or leave the unit out of the distance");
            return Err(Error::usage(format!("{name} has numbers, and the distance is a duration")).advise(&advice));
        }
        _ => {
            let why =
                Error::usage(format!("a distance is measured on times or numbers, and {name} is not read as those"));
            return Err(why.advise(&format!("write {name}:time or {name}:num")));
        }
    };
    let key = Key { kind, ..key.clone() };
    scope.checks.push((Check::Key(key.clone()), true));
    Ok(key)
}
