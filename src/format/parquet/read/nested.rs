//! Puts nested values together from the entries of their leaves, from the inside out.
//!
//! Each field has a *slot* for every item of the nearest list round it, or else for every row.

use std::io;

use arrow_schema::{DataType, Field};

use super::chunk::count_of;
use super::corrupt;
use super::leaf::LeafRows;
use crate::value::typed::Series;

/// The levels that tell of a field in the entries of its leaves.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    /// An entry starts a slot if it repeats at no deeper level than the first, and is defined up to the second.
    repeated: u8,
    exists: u8,
    /// The definition level of what lies round the field, where that is not null.
    outer: u8,
}

impl Depth {
    /// The definition level of each entry that starts a slot, and its index.
    fn slots(self, leaf: &LeafRows) -> impl Iterator<Item = (usize, u8)> {
        let starts_slot = move |&(index, level): &(usize, u8)| {
            level >= self.exists && leaf.repetitions.get(index).is_none_or(|&own| own <= self.repeated)
        };
        leaf.definitions.iter().copied().enumerate().filter(starts_slot)
    }
}

/// Whether each of some `levels` is below `defined`, or nothing if none is.
fn nulls(levels: impl Iterator<Item = u8>, defined: u8) -> Vec<bool> {
    Some(levels.map(|level| level < defined).collect::<Vec<_>>()).filter(|own| own.contains(&true)).unwrap_or_default()
}

/// The value of `field` in each of its slots. It takes its `leaves`, each of which comes with the level of its values.
pub(super) fn assemble(
    field: &Field,
    depth: Depth,
    leaves: &mut std::vec::IntoIter<(LeafRows, u8)>,
) -> io::Result<Series<'static>> {
    let (first, highest) = leaves.as_slice().first().ok_or_else(|| corrupt("a group has no columns"))?;
    let (defined, is_full) = (
        depth.outer + u8::from(field.is_nullable()),
        count_of(&first.definitions, *highest) == first.definitions.len(),
    );
    let all = |fields: &[arrow_schema::FieldRef], depth: Depth, len: usize, leaves: &mut _| {
        let members = fields.iter().map(|field| assemble(field, depth, leaves)).collect::<io::Result<Vec<_>>>()?;
        let agree = members.iter().all(|member| member.len() == len);
        if agree { Ok(members) } else { Err(corrupt("the members of a nested column do not line up")) }
    };
    match field.data_type() {
        DataType::Struct(members) => {
            let levels: Vec<_> = depth.slots(first).map(|(_, level)| level).collect();
            let members = all(members, Depth { outer: defined, ..depth }, levels.len(), leaves)?;
            Ok(Series::of_structs(&members, levels.len(), nulls(levels.into_iter(), defined)))
        }
        DataType::List(item) | DataType::Map(item, _) => {
            let inner = Depth { repeated: depth.repeated + 1, exists: defined + 1, outer: defined + 1 };
            let (offsets, nulls) = if is_full && depth.repeated == 0 && !item.data_type().is_nested() {
                (memchr::memchr_iter(0, &first.repetitions).chain([first.repetitions.len()]).collect(), Vec::new())
            } else {
                let (mut items, mut count) = (inner.slots(first).peekable(), 0);
                let starts = depth.slots(first).map(|(index, _)| index).chain([usize::MAX]);
                let before = |start: usize| {
                    count += std::iter::from_fn(|| items.next_if(|(index, _)| *index < start)).count();
                    count
                };
                (starts.map(before).collect::<Vec<_>>(), nulls(depth.slots(first).map(|(_, level)| level), defined))
            };
            let fields = match (field.data_type(), item.data_type()) {
                (DataType::Map(..), DataType::Struct(pair)) => pair,
                _ => std::slice::from_ref(item),
            };
            Ok(Series::of_lists(&all(fields, inner, offsets[offsets.len() - 1], leaves)?, &offsets, nulls))
        }
        _ => {
            let is_null = |(_, level): (usize, u8)| level != *highest;
            let nulls: Vec<_> = if is_full { Vec::new() } else { depth.slots(first).map(is_null).collect() };
            let values = leaves.next().map(|(leaf, _)| leaf.values).unwrap_or_default();
            if !is_full && nulls.iter().filter(|is_null| !**is_null).count() != values.len() {
                return Err(corrupt("a nested column has levels that cannot be"));
            }
            Ok(Series::spread(values, nulls))
        }
    }
}
