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

use super::chunk::{Buffers, Chunk, Compressor, DICTIONARY_VALUES, Levels, Limits, STEP};
use super::leaf::Leaf;
use super::shred::shred;
use crate::base::memory::{KIB, MIB};
use crate::format::parquet::thrift::{Cursor, FooterLayout};
use crate::value::typed::block::Indexed;
use crate::value::typed::groups::{Band, RowGroup};
use crate::value::typed::{Field, Kind};
use crate::{Error, Result};

/// What the next page of a leaf may hold. The leaves of one column share the second, down to the third.
const PAGE_BYTES: usize = 512 * KIB;
const COLUMN_BYTES: usize = 4 * MIB;
const LEAST_PAGE: usize = KIB;
/// A column with more leaves than this has no dictionaries, which would have to fit in memory together.
const MOST_DICTIONARIES: usize = 32;
/// A step of rows ends once its cells have this many bytes.
const STEP_BYTES: usize = 256 * KIB;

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
    notes: Vec<KeyValue>,
}

/// The memory that encoding takes, which is used again for the next row group.
pub(super) struct Workspace {
    compressor: Compressor,
    buffers: Buffers,
}

impl Workspace {
    pub(super) fn new(plan: &Plan) -> io::Result<Self> {
        Ok(Self { compressor: Compressor::new(plan.compression)?, buffers: Buffers::default() })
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
            field.kind.leaves().into_iter().map(move |kind| (kind, categories.unwrap_or_default()))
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
    ) -> io::Result<(Vec<u8>, FooterLayout)> {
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
        FooterLayout::of(Cursor::new(&footer))
            .map(|outline| (footer, outline))
            .ok_or_else(|| io::Error::other("its columns nest too deep"))
    }

    /// The same for a file that has no row groups, with its notes.
    pub(super) fn last_footer(&self) -> io::Result<(Vec<u8>, FooterLayout)> {
        self.footer(Vec::new(), Some(self.notes.clone()).filter(|notes| !notes.is_empty()))
    }

    /// Writes some `rows` of `group` as a row group. The offsets in its entry count from its own start.
    pub(super) fn encode(
        &self,
        (group, rows): (&RowGroup, Range<usize>),
        space: &mut Workspace,
        out: &mut dyn Write,
    ) -> io::Result<RowGroupMetaData> {
        let (mut entries, mut has_nan, mut offset, mut next) = (Vec::new(), Vec::new(), 0, 0);
        while next < self.layout.fields.len() {
            let band = group.band(next..self.layout.fields.len())?;
            for column in band.columns.clone() {
                let blame = |why| io::Error::other(self.layout.fields[column].blame(why).at(Default::default()));
                for chunk in self.chunks(&band, column, rows.clone(), space).map_err(blame)? {
                    has_nan.push(chunk.bounds.has_nan);
                    let entry;
                    (entry, space.buffers) = chunk.finish(offset, &space.compressor, out)?;
                    offset += entry.compressed_size();
                    entries.push(entry);
                }
            }
            next = band.columns.end;
        }
        // A NaN is sorted among the nulls, which is not the order that a footer can tell of.
        let order = self.layout.order.iter().map(|&(column, descending)| (self.first_leaves[column], descending));
        let sorted = order.take_while(|&(leaf, _)| !has_nan[leaf]);
        let sorted: Vec<_> = sorted
            .map(|(leaf, descending)| SortingColumn { column_idx: leaf as i32, descending, nulls_first: false })
            .collect();
        let entry = RowGroupMetaData::builder(self.parquet.clone())
            .set_num_rows(rows.len() as i64)
            .set_total_byte_size(entries.iter().map(|entry| entry.uncompressed_size()).sum())
            .set_sorting_columns((!sorted.is_empty()).then_some(sorted));
        Ok(entry.set_column_metadata(entries).build()?)
    }

    /// The chunks that have some `rows` of a column.
    fn chunks(
        &self,
        band: &Band<'_>,
        column: usize,
        rows: Range<usize>,
        space: &mut Workspace,
    ) -> Result<Vec<Chunk<'_>>, String> {
        let (leaves, Workspace { compressor, buffers }) =
            (&self.leaves[self.first_leaves[column]..self.first_leaves[column + 1]], space);
        let limits = Limits {
            dictionary_values: if leaves.len() > MOST_DICTIONARIES {
                0
            } else {
                DICTIONARY_VALUES / leaves.len().div_ceil(2).max(1)
            },
            page_bytes: (COLUMN_BYTES / leaves.len().max(1)).clamp(LEAST_PAGE, PAGE_BYTES),
        };
        let mut chunks: Vec<_> = leaves.iter().map(|leaf| Chunk::new(leaf, limits, std::mem::take(buffers))).collect();
        let (kind, node) = (&self.layout.fields[column].kind, &*self.parquet.root_schema().get_fields()[column]);
        let mut add =
            |rows: Indexed<'_>| shred((kind, node), rows, &Levels::default(), [0; 2], (&mut chunks, compressor));
        // Nulls take no bytes here, but a level in each leaf.
        let step = (COLUMN_BYTES / 4 / leaves.len().max(1)).clamp(64, STEP);
        for first in rows.clone().step_by(step) {
            let (some, mut bytes, mut ends) =
                (band.column(column, kind, first..rows.end.min(first + step)), 0, vec![0]);
            for (row, len) in some.lengths().unwrap_or_default().into_iter().enumerate() {
                if bytes >= STEP_BYTES {
                    ends.push(row);
                    bytes = 0;
                }
                bytes += len as usize;
            }
            ends.push(some.len());
            match ends[..] {
                [_, _] => add(some)?,
                _ => ends.windows(2).try_for_each(|ends| add(some.slice(ends[0]..ends[1])))?,
            }
        }
        chunks.iter_mut().try_for_each(|chunk| chunk.end_dictionary(compressor)).map(|()| chunks)
    }
}
