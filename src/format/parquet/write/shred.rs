//! Takes nested values apart into those of their leaves, with the levels that tell where each stood.

use parquet::schema::types::Type;

use super::chunk::{Chunk, Compressor, Levels, STEP, null_level};
use crate::Cells;
use crate::value::text::{Span, slice};
use crate::value::typed::block::Indexed;
use crate::value::typed::packed::{Cell, Run};
use crate::value::typed::{Kind, Series, Stored};

/// The items of lists go to their leaves so many at a time, however long a list is.
const ITEMS: usize = 1024;

/// The chunks of some leaves, and what compresses their pages.
type Leaves<'c, 'l> = (&'c mut [Chunk<'l>], &'c mut Compressor);

/// Adds the `rows` of a column to the chunks of its `leaves`. `node` is its place in the schema, and what lies round that has the given
/// definition and repetition level.
pub(super) fn shred(
    (kind, node): (&Kind, &Type),
    rows: Indexed<'_>,
    levels: &Levels,
    [defined, repeated]: [u8; 2],
    leaves: Leaves<'_, '_>,
) -> Result<(), String> {
    if !kind.is_nested() {
        return leaves.0[0].add(rows, levels, leaves.1);
    }
    let Series { values: Stored::Bytes(Cells { bytes, mut spans }), nulls, .. } = rows.into_series() else {
        unreachable!("a nested value is no word")
    };
    let (defined, mut own) = (defined + u8::from(node.is_optional()), levels.clone());
    for row in (0..nulls.len()).filter(|&row| nulls[row]) {
        own.lacking.resize(spans.len(), None);
        own.lacking[row] = Some(null_level(levels, row, node.is_optional(), defined)?);
    }
    if let Kind::Struct(_) = kind {
        return shred_members((kind, node), (&bytes, &mut spans), &own, [defined, repeated], leaves);
    }
    let (node, around, width) = (&*node.get_fields()[0], [defined + 1, repeated + 1], kind.members().len());
    let mut items = Items {
        kind,
        node,
        around,
        bytes: &bytes,
        leaves,
        spans: Vec::new(),
        words: Vec::new(),
        levels: Levels::default(),
    };
    for (row, &[mut start, end]) in spans.iter().enumerate() {
        let mut repetition = Some(own.repetitions.get(row).copied().unwrap_or(0));
        if let Some(run) = Run::of(slice(&bytes, [start, end])) {
            items.add_run(run, repetition.unwrap_or(0))?;
            continue;
        } else if !items.words.is_empty() {
            items.flush()?;
        }
        // A list that has no items still takes one place.
        let lacking = own.lacking.get(row).copied().flatten().or((start == end).then_some(defined));
        while repetition.is_some() || start < end {
            let mut rest = slice(&bytes, [start, end]);
            (0..width).for_each(|_| _ = Cell::take(&mut rest));
            items.spans.push([std::mem::replace(&mut start, end - rest.len() as u32), start]);
            items.levels.lacking.push(lacking);
            items.levels.repetitions.push(repetition.take().unwrap_or(repeated + 1));
            if items.spans.len() == ITEMS {
                items.flush()?;
            }
        }
    }
    items.flush()
}

/// The same for the members of some packed `structs`, which lie in `bytes`. An item of a list is like a struct of one member.
fn shred_members(
    (kind, node): (&Kind, &Type),
    (bytes, structs): (&[u8], &mut [Span]),
    levels: &Levels,
    around: [u8; 2],
    (mut chunks, compressor): Leaves<'_, '_>,
) -> Result<(), String> {
    kind.members().into_iter().zip(node.get_fields()).try_for_each(|(kind, node)| {
        let own = chunks.split_off_mut(..kind.leaves().len()).unwrap_or_default();
        shred((kind, node), Series::take(kind, bytes, structs)?.into(), levels, around, (own, compressor))
    })
}

/// The items of some lists on the way to their leaves: either packed ones, or the words of [runs](Run).
struct Items<'i, 'c, 'l> {
    kind: &'i Kind,
    node: &'i Type,
    around: [u8; 2],
    bytes: &'i [u8],
    leaves: Leaves<'c, 'l>,
    spans: Vec<Span>,
    words: Vec<i64>,
    levels: Levels,
}

impl Items<'_, '_, '_> {
    /// Adds a list whose first item has this `repetition` level.
    fn add_run(&mut self, run: Run<'_>, repetition: u8) -> Result<(), String> {
        let mut start = 0;
        while start < run.len() {
            if !self.spans.is_empty() || self.words.len() == STEP {
                self.flush()?;
            }
            let end = run.len().min(start + STEP - self.words.len());
            run.read(start..end, &mut self.words);
            self.levels.repetitions.extend((start == 0).then_some(repetition));
            self.levels.repetitions.resize(self.words.len(), self.around[1]);
            start = end;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), String> {
        let (levels, (chunks, compressor)) = (std::mem::take(&mut self.levels), &mut self.leaves);
        if !self.words.is_empty() {
            let words = std::mem::replace(&mut self.words, Vec::with_capacity(STEP));
            chunks[0].add(Series::from(Stored::Words(words)).into(), &levels, compressor)?;
        } else if !self.spans.is_empty() {
            shred_members(
                (self.kind, self.node),
                (self.bytes, &mut self.spans),
                &levels,
                self.around,
                (chunks, compressor),
            )?;
        }
        self.spans.clear();
        Ok(())
    }
}
