//! Takes nested values apart into the cells of their leaves, with the levels that tell where each stood.

use parquet::schema::types::Type;

use super::chunk::{Chunk, Compressor, Levels, null_level};
use crate::Cells;
use crate::value::text::Span;
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{Kind, Series, Stored};

/// The items of lists go to their leaves so many at a time, however long a list is.
const ITEMS: usize = 1024;

/// The kinds of the values inside one of `kind`. An item of a list, or an entry of a map, is like a struct of those.
fn members(kind: &Kind) -> Vec<&Kind> {
    match kind {
        Kind::List(item) => vec![item],
        Kind::Map(pair) => pair.iter().collect(),
        Kind::Struct(members) => members.iter().map(|(_, kind)| kind).collect(),
        _ => Vec::new(),
    }
}

/// The kinds of the leaves of a column, in order.
pub(super) fn leaves(kind: &Kind) -> Vec<&Kind> {
    if kind.is_nested() { members(kind).into_iter().flat_map(leaves).collect() } else { vec![kind] }
}

/// Adds the `cells` of a column to the `chunks` of its leaves. `node` is its place in the schema, and what lies round
/// that has the given definition and repetition level.
pub(super) fn shred(
    (kind, node): (&Kind, &Type),
    cells: &Cells<'_>,
    levels: &Levels,
    [defined, repeated]: [u8; 2],
    (chunks, compressor): (&mut [Chunk<'_>], &mut Compressor),
) -> Result<(), String> {
    if !kind.is_nested() {
        return chunks[0].add(cells, levels, compressor);
    }
    let Series { values: Stored::Bytes(Cells { bytes, mut spans }), nulls, .. } = Series::of_cells(kind, cells)? else {
        unreachable!("a nested value is no word")
    };
    let (members, defined, mut own) = (members(kind), defined + u8::from(node.is_optional()), levels.clone());
    own.lacking.resize(spans.len(), None);
    for row in (0..nulls.len()).filter(|&row| nulls[row]) {
        own.lacking[row] = Some(null_level(levels, row, node.is_optional(), defined)?);
    }
    let mut shred_members = |node: &Type, structs: &mut [Span], levels: &Levels, around: [u8; 2]| {
        let mut rest = &mut *chunks;
        members.iter().zip(node.get_fields()).try_for_each(|(&kind, node)| {
            let chunks = rest.split_off_mut(..leaves(kind).len()).unwrap_or_default();
            shred((kind, node), &packed::take_column(&bytes, structs), levels, around, (chunks, compressor))
        })
    };
    if let Kind::Struct(_) = kind {
        return shred_members(node, &mut spans, &own, [defined, repeated]);
    }
    let (mut items, mut levels) = (Vec::new(), Levels::default());
    for (row, &[mut start, end]) in spans.iter().enumerate() {
        // A list that has no items still takes one place.
        let lacking = own.lacking[row].or((start == end).then_some(defined));
        let mut repetition = Some(own.repetitions.get(row).copied().unwrap_or(0));
        while repetition.is_some() || start < end {
            let mut rest = &bytes[start as usize..end as usize];
            members.iter().for_each(|_| _ = Cell::take(&mut rest));
            items.push([std::mem::replace(&mut start, end - rest.len() as u32), start]);
            levels.lacking.push(lacking);
            levels.repetitions.push(repetition.take().unwrap_or(repeated + 1));
            if items.len() == ITEMS || (start == end && row + 1 == spans.len()) {
                shred_members(&node.get_fields()[0], &mut items, &levels, [defined + 1, repeated + 1])?;
                items.clear();
                levels.lacking.clear();
                levels.repetitions.clear();
            }
        }
    }
    Ok(())
}
