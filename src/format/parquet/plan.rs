//! What the files of a Parquet output have in common, and how a row group of theirs is encoded.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::Schema as ArrowSchema;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::{Compression, LogicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter};
use parquet::file::metadata::{RowGroupMetaData, SortingColumn};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use super::chunk::{Buffers, Chunk, Compressor, DICTIONARY_VALUES, Levels, Limits};
use super::leaf::Leaf;
use super::shred::{leaves, shred};
use super::thrift::Outline;
use crate::base::memory::{KIB, MIB};
use crate::value::dictionary::Dictionary;
use crate::value::text::Span;
use crate::value::typed::{Field, Kind, packed};
use crate::{Cells, Error, Result};

/// Columns are encoded side by side while they have no more than so many leaves.
const BAND: usize = 16;
/// What the next pages of those leaves may hold together, and the least for one.
const BAND_BYTES: usize = 4 * MIB;
const LEAST_PAGE: usize = KIB;
/// Rows are taken apart so many at a time, which keeps them in the cache.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 256 * KIB;

/// How Thrift starts the first and the second member of Parquet's union `ColumnOrder`.
const TYPE_ORDER: u8 = 0x1c;
const TOTAL_ORDER: u8 = 0x2c;

/// What the rows of an output are.
pub(crate) struct Layout {
    pub(crate) fields: Vec<Field>,
    /// The columns that they are sorted by, each with whether it is descending.
    pub(crate) order: Vec<(usize, bool)>,
    /// Whether only the encodings of Parquet's first version are used.
    pub(crate) is_v1: bool,
}

pub(super) struct Plan {
    layout: Layout,
    pub(super) parquet: SchemaDescPtr,
    leaves: Vec<Leaf>,
    /// The first leaf of each column, and then the number of all.
    first_leaves: Vec<usize>,
    pub(super) compression: Compression,
    pub(super) notes: Vec<KeyValue>,
}

/// The memory that encoding takes, which is used again for the next row group.
pub(super) struct Workspace {
    compressor: Compressor,
    buffers: Vec<Buffers>,
    /// Where each row lies. Encoding takes the cells off them.
    pub(super) rows: Vec<Span>,
}

impl Workspace {
    pub(super) fn new(plan: &Plan) -> io::Result<Self> {
        Ok(Self { compressor: Compressor::new(plan.compression)?, buffers: Vec::new(), rows: Vec::new() })
    }
}

pub(super) fn failed(why: impl std::fmt::Display) -> Error {
    Error::data(format!("cannot write Parquet: {why}"))
}

/// `node` with one of the `annotations` on each of its leaves.
fn annotated(
    node: &TypePtr,
    annotations: &mut std::slice::Iter<'_, Option<LogicalType>>,
) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    let is_variant = |annotation: &LogicalType| matches!(annotation, LogicalType::Variant(_));
    Ok(Arc::new(match &**node {
        Type::GroupType { fields, .. } => {
            let (mut members, mut variant) = (Vec::new(), None);
            for field in fields {
                let next = annotations.as_slice().first().filter(|_| field.is_primitive());
                variant = variant.or(next.cloned().flatten().filter(is_variant));
                members.push(annotated(field, annotations)?);
            }
            if variant.is_none() {
                return Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields: members }));
            }
            let group = Type::group_type_builder(info.name()).with_repetition(info.repetition()).with_fields(members);
            group.with_id(info.has_id().then(|| info.id())).with_logical_type(variant).build()?
        }
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let annotation = annotations.next().cloned().flatten().filter(|annotation| !is_variant(annotation));
            let Some(annotation) = annotation else { return Ok(node.clone()) };
            let leaf = Type::primitive_type_builder(info.name(), *physical_type).with_repetition(info.repetition());
            leaf.with_length(*type_length)
                .with_id(info.has_id().then(|| info.id()))
                .with_logical_type(Some(annotation))
                .build()?
        }
    }))
}

impl Plan {
    pub(super) fn new(layout: Layout, compression: Compression) -> Result<Self, ParquetError> {
        let (stored, annotations): (Vec<_>, Vec<_>) = layout.fields.iter().map(Field::stored).unzip();
        let ends = annotations.iter().scan(0, |end, own| {
            *end += own.len();
            Some(*end)
        });
        let first_leaves = [0].into_iter().chain(ends).collect();
        let root = ArrowSchemaConverter::new()
            .with_coerce_types(true)
            .schema_root("schema")
            .convert(&ArrowSchema::new(stored))?
            .root_schema_ptr();
        let parquet = Arc::new(SchemaDescriptor::new(annotated(&root, &mut annotations.concat().iter())?));

        // What a writer has noted of a table, such as pandas of its index, holds only for the same columns.
        let declared = || layout.fields.iter().filter_map(|field| field.declared.as_ref());
        let is_whole = |names: &Vec<String>| names.iter().eq(layout.fields.iter().map(|field| &field.name));
        let table =
            declared().next().map(|declared| &*declared.table).filter(|_| declared().count() == layout.fields.len());
        let noted =
            table.filter(|table| is_whole(&table.columns)).map(|table| table.entries.clone()).unwrap_or_default();
        let mut notes: Vec<_> = noted.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
        if declared().any(|declared| declared.original.is_some()) {
            let original =
                ArrowSchema::new_with_metadata(layout.fields.iter().map(Field::original).collect::<Vec<_>>(), noted);
            notes.push(KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&original)));
        }
        let kinds = layout.fields.iter().flat_map(|field| {
            let categories = field.declared.as_ref().and_then(|declared| declared.categories());
            leaves(&field.kind).into_iter().map(move |kind| (kind, categories.unwrap_or_default()))
        });
        let leaf = |((kind, categories), column): ((&Kind, &[Vec<u8>]), &ColumnDescPtr)| Leaf {
            categories: categories.into(),
            is_v1: layout.is_v1,
            ..Leaf::new(kind.clone(), column.clone())
        };
        let leaves = kinds.zip(parquet.columns()).map(leaf).collect();
        let plan = Self { layout, parquet, leaves, first_leaves, compression, notes };
        // This refuses columns that nest too deep for their levels to fit a byte.
        plan.footer(Vec::new(), None)?;
        Ok(plan)
    }

    /// The footer of a file that has `groups`, without its length and the magic.
    pub(super) fn footer(
        &self,
        groups: Vec<RowGroupMetaData>,
        notes: Option<Vec<KeyValue>>,
    ) -> io::Result<(Vec<u8>, Outline)> {
        let writer = Some(concat!("millrace version ", env!("CARGO_PKG_VERSION")).into());
        let metadata = ParquetMetaData::new(FileMetaData::new(1, 0, writer, notes, self.parquet.clone(), None), groups);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish()?;
        footer.truncate(footer.len() - 8);
        // The footer ends in the order of each leaf's bounds, in three bytes. Floats are given the order of their type in
        // place of IEEE's total order, which few readers know.
        let end = footer.len() - 1;
        for order in footer[..end].rchunks_exact_mut(3).take(self.leaves.len()) {
            if !matches!(order, [TYPE_ORDER | TOTAL_ORDER, 0, 0]) {
                return Err(io::Error::other("the parquet crate has not ended a footer in the orders of its columns"));
            }
            order[0] = TYPE_ORDER;
        }
        Outline::of(&footer)
            .map(|outline| (footer, outline))
            .ok_or_else(|| io::Error::other("its columns nest too deep"))
    }

    /// Writes the packed `rows` that `space` lists as a row group. The offsets in its entry count from its own start.
    pub(super) fn encode(
        &self,
        rows: &[u8],
        space: &mut Workspace,
        out: &mut dyn Write,
    ) -> io::Result<RowGroupMetaData> {
        let mut sample: Vec<_> = space.rows.iter().copied().step_by(space.rows.len().div_ceil(BATCH_ROWS)).collect();
        let (mut entries, mut has_nan, mut offset, mut band) = (Vec::new(), Vec::new(), 0, 0..0);
        while band.end < self.layout.fields.len() {
            let fits = |end: &usize| self.first_leaves[*end] - self.first_leaves[band.end] <= BAND;
            band = band.end..(band.end + 1..self.first_leaves.len()).take_while(fits).last().unwrap_or(band.end + 1);
            let (mut chunks, leaves) = (Vec::new(), self.first_leaves[band.end] - self.first_leaves[band.start]);
            for column in band.clone() {
                let (cells, own) = (packed::take_column(rows, &mut sample), &self.leaves[self.leaves_of(column)]);
                // A sample does not show the leaves of a nested column, whose dictionaries have to fit in memory together.
                let has_dictionary = match own {
                    _ if self.layout.fields[column].kind.is_nested() => own.len() <= 2 * BAND,
                    _ => own.iter().any(|leaf| !leaf.categories.is_empty()) || repeats(cells),
                };
                let limits = Limits {
                    dictionary_values: if has_dictionary {
                        DICTIONARY_VALUES / own.len().div_ceil(4).max(1)
                    } else {
                        0
                    },
                    page_bytes: (BAND_BYTES / leaves.max(BAND)).max(LEAST_PAGE),
                };
                let chunk = |leaf| Chunk::new(leaf, limits, space.buffers.pop().unwrap_or_default());
                chunks.extend(own.iter().map(chunk));
            }
            self.fill(band.clone(), rows, space, &mut chunks)?;
            let mut spent = Vec::new();
            for chunk in chunks {
                has_nan.push(chunk.bounds.has_nan);
                let (entry, buffers) = chunk.finish(offset, &mut space.compressor, out)?;
                offset += entry.compressed_size();
                entries.push(entry);
                spent.push(buffers);
            }
            // With one band, each column gets the buffers again that have grown to suit it. Otherwise all would grow.
            if band.len() == self.layout.fields.len() {
                space.buffers.extend(spent.into_iter().rev());
            }
        }
        // A NaN is sorted among the nulls, which is not the order that a footer can tell of.
        let order = self.layout.order.iter().map(|&(column, descending)| (self.first_leaves[column], descending));
        let sorted = order.take_while(|&(leaf, _)| !has_nan[leaf]);
        let sorted: Vec<_> = sorted
            .map(|(leaf, descending)| SortingColumn { column_idx: leaf as i32, descending, nulls_first: false })
            .collect();
        let entry = RowGroupMetaData::builder(self.parquet.clone())
            .set_num_rows(space.rows.drain(..).len() as i64)
            .set_total_byte_size(entries.iter().map(|entry| entry.uncompressed_size()).sum())
            .set_sorting_columns((!sorted.is_empty()).then_some(sorted));
        Ok(entry.set_column_metadata(entries).build()?)
    }

    fn leaves_of(&self, column: usize) -> Range<usize> {
        self.first_leaves[column]..self.first_leaves[column + 1]
    }

    /// Takes the cells of the columns of `band` off the rows, and adds them to the `chunks` of their leaves.
    fn fill(
        &self,
        band: Range<usize>,
        bytes: &[u8],
        Workspace { compressor, rows, .. }: &mut Workspace,
        chunks: &mut [Chunk<'_>],
    ) -> io::Result<()> {
        let mut rest = &mut rows[..];
        while let Some(&[start, _]) = rest.first() {
            let len = rest[..rest.len().min(BATCH_ROWS)].partition_point(|[_, end]| end - start <= BATCH_BYTES as u32);
            let batch;
            (batch, rest) = rest.split_at_mut(len.max(1));
            let mut next = &mut *chunks;
            for column in band.clone() {
                let (field, node) = (&self.layout.fields[column], &self.parquet.root_schema().get_fields()[column]);
                let own = next.split_off_mut(..self.leaves_of(column).len()).unwrap_or_default();
                let cells = packed::take_column(bytes, batch);
                shred((&field.kind, node), &cells, &Levels::default(), [0; 2], (own, compressor))
                    .map_err(|why| io::Error::other(field.blame(why).at(Default::default())))?;
            }
        }
        Ok(())
    }
}

/// Whether enough of some packed cells are alike for a dictionary to be of use.
fn repeats(mut sample: Cells<'_>) -> bool {
    sample.spans.retain(|&[start, end]| start < end && sample.bytes[start as usize] != packed::NULL);
    // The start of a long cell stands for it, so that the sample takes little memory.
    sample.spans.iter_mut().for_each(|[start, end]| *end = (*end).min(*start + KIB as u32));
    let mut distinct = Dictionary::default();
    distinct.encode(&sample);
    100 * distinct.len() <= 95 * sample.len()
}
