//! An open Parquet file. Its footer stays as bytes, which take a tenth of the memory of what they decode to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Schema as ArrowSchema, SchemaRef, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::thrift::{Entry, Outline};
use super::{MAGIC, calendar, damaged, decoding, in_file, notes};
use crate::base::memory::{MIB, advise_budget};
use crate::format::arrow::types;
use crate::io::store::ReadAt;
use crate::value::typed::Declared;
use crate::value::typed::{Field, Kind};
use crate::{Config, Error, ErrorKind, Result};

pub(super) struct File {
    pub(super) name: PathBuf,
    pub(super) bytes: Arc<dyn ReadAt>,
    /// Where its pages end, and its footer starts.
    pub(super) end: u64,
    pub(super) footer: Vec<u8>,
    outline: Outline,
}

/// The columns of a file.
pub(super) struct FileSchema {
    /// As their arrays are read.
    pub(super) stored: SchemaRef,
    pub(super) fields: Vec<Field>,
    /// The columns whose types cannot be read.
    pub(super) unreadable: Vec<String>,
    /// The [lasting](notes::lasting) notes of its writer.
    pub(super) notes: BTreeMap<String, String>,
    /// Whether its dates and times are in Spark's [legacy calendar](calendar).
    pub(super) is_legacy: bool,
}

impl File {
    pub(super) fn open(name: &Path, bytes: Arc<dyn ReadAt>, config: &Config) -> Result<Self> {
        let failed = |cause| Error::io("read", name, cause);
        let refused = |why: &str| in_file(Error::data(why), name);
        let len = bytes.len().map_err(failed)?;
        let tail = bytes.fetch(len.saturating_sub(8)..len).map_err(failed)?;
        let footer_len = match tail.split_first_chunk() {
            Some((footer_len, magic)) if magic == MAGIC => u64::from(u32::from_le_bytes(*footer_len)),
            Some((_, b"PARE")) => return Err(refused("the Parquet file is encrypted, which cannot be read")),
            _ if bytes.fetch(0..len.min(4)).map_err(failed)? == MAGIC => {
                return Err(refused("the Parquet file is cut off: it has no footer"));
            }
            _ => return Err(refused("it is not a Parquet file")),
        };
        let end = len.checked_sub(footer_len + 8).ok_or_else(|| damaged(name, "its footer is longer than it is"))?;
        if footer_len > (config.budget() / 8 + 4 * MIB) as u64 {
            let error = Error::new(ErrorKind::Budget, format!("its footer has {footer_len} bytes"));
            return Err(in_file(error.advise(&advise_budget(8 * footer_len as usize)), name));
        }
        let footer = bytes.fetch(end..end + footer_len).map_err(failed)?;
        let outline = Outline::of(&footer).ok_or_else(|| damaged(name, "its footer cannot be decoded"))?;
        Ok(Self { name: name.into(), bytes, end, footer, outline })
    }

    pub(super) fn groups(&self) -> &[Entry] {
        &self.outline.groups
    }

    /// The footer of a file that has only that row group, or none.
    pub(super) fn metadata(&self, group: Option<usize>) -> Result<ParquetMetaData> {
        let entry = group.map_or_else(Entry::default, |group| self.outline.groups[group].clone());
        let (before, after) = self.outline.around(&self.footer, entry.rows, group.is_some().into());
        let footer = [&before, &self.footer[entry.place], after].concat();
        decoding(&self.name, || ParquetMetaDataReader::decode_metadata(&footer).and_then(without_zero_offsets))
    }

    /// A whole file that has the same columns.
    #[cfg(feature = "yarn")]
    pub(super) fn without_rows(&self) -> Vec<u8> {
        let (before, after) = self.outline.around(&self.footer, 0, 0);
        [MAGIC, &before[..], after, &((before.len() + after.len()) as u32).to_le_bytes(), MAGIC].concat()
    }

    /// Its columns, with those of the type INT96 in the unit `int96`.
    pub(super) fn schema(&self, int96: TimeUnit) -> Result<FileSchema> {
        let metadata = self.metadata(None)?;
        let (parquet, notes) = (metadata.file_metadata().schema_descr(), metadata.file_metadata().key_value_metadata());
        let plain = decoding(&self.name, || parquet_to_arrow_schema(parquet, None))?;
        let noted = notes.map_or(&[][..], Vec::as_slice);
        let original = noted.iter().any(|note| note.key == ARROW_SCHEMA_META_KEY);
        let original =
            original.then(|| decoding(&self.name, || parquet_to_arrow_schema(parquet, notes)).ok()).flatten();

        let (mut leaves, mut all, mut has_int96) = (parquet.columns().iter(), Vec::new(), false);
        let (mut fields, mut unreadable, table) = (Vec::new(), Vec::new(), Arc::default());
        for (index, (field, node)) in plain.fields().iter().zip(parquet.root_schema().get_fields()).enumerate() {
            let (mut annotations, mut is_int96) = (Vec::new(), false);
            let read = types::stored(field, &mut |leaf| {
                let Some(column) = leaves.next() else { return leaf.clone() };
                annotations.push(annotation(column));
                match (column.physical_type(), leaf) {
                    (Physical::INT96, _) => {
                        is_int96 = true;
                        DataType::Timestamp(int96, Some("UTC".into()))
                    }
                    // The crate reads a short decimal into 64 bits only from as many bytes or fewer.
                    (Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, &DataType::Decimal128(digits, scale))
                        if digits <= Kind::WORD_DIGITS && !(1..=8).contains(&column.type_length()) =>
                    {
                        DataType::Decimal256(digits, scale)
                    }
                    _ => leaf.clone(),
                }
            });
            let stored = types::stored(&read, &mut |leaf| match *leaf {
                DataType::Decimal256(digits @ ..=Kind::WORD_DIGITS, scale) => DataType::Decimal64(digits, scale),
                _ => leaf.clone(),
            });
            let original = original.as_ref().and_then(|schema| schema.fields().get(index)).filter(|_| !is_int96);
            mark_variants(node, &mut annotations.iter_mut(), None);
            if let (Some(original), [annotation @ None]) = (original, &mut annotations[..]) {
                *annotation = types::extension_annotations(original).pop().flatten();
            }
            let kind = types::kind_of(stored.data_type(), &mut annotations.iter());
            unreadable.extend(kind.is_none().then(|| field.name().clone()));
            has_int96 |= is_int96;
            all.push(read);
            let declared = Declared { stored, original: original.cloned(), annotations, table: Arc::clone(&table) };
            fields.push(Field {
                is_nullable: field.is_nullable(),
                declared: Some(Arc::new(declared)),
                ..Field::new(field.name(), kind.unwrap_or(Kind::Null))
            });
        }
        let (notes, is_legacy) = (notes::lasting(noted), calendar::is_legacy(noted, has_int96));
        Ok(FileSchema { stored: Arc::new(ArrowSchema::new(all)), fields, unreadable, notes, is_legacy })
    }
}

/// Some writers give a chunk with no dictionary the offset 0 for it, where no page can lie.
fn without_zero_offsets(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut metadata = metadata.into_builder();
    for mut group in metadata.take_row_groups() {
        for chunk in group.columns_mut().iter_mut().filter(|chunk| chunk.dictionary_page_offset() == Some(0)) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
        metadata = metadata.add_row_group(group);
    }
    Ok(metadata.build())
}

/// The annotation of a leaf, if Arrow's type does not tell it.
fn annotation(column: &ColumnDescPtr) -> Option<LogicalType> {
    use LogicalType::{Bson, Enum, Geography, Geometry, Json, Time, Uuid};
    use parquet::basic::ConvertedType;

    match (column.logical_type_ref(), column.converted_type()) {
        (Some(own @ (Bson | Enum | Geography(_) | Geometry(_) | Json | Time(_) | Uuid)), _) => Some(own.clone()),
        (None, ConvertedType::JSON) => Some(Json),
        (None, ConvertedType::ENUM) => Some(Enum),
        _ => None,
    }
}

/// Gives the leaf `metadata` of each VARIANT in `node` the annotation of its group. `outer` is that of `node`'s own parent.
fn mark_variants(node: &Type, leaves: &mut std::slice::IterMut<'_, Option<LogicalType>>, outer: Option<&LogicalType>) {
    match node {
        Type::GroupType { fields, basic_info } => {
            fields.iter().for_each(|field| mark_variants(field, leaves, basic_info.logical_type_ref()));
        }
        Type::PrimitiveType { .. } => {
            if let (Some(leaf), Some(LogicalType::Variant(_)), "metadata") = (leaves.next(), outer, node.name()) {
                *leaf = outer.cloned();
            }
        }
    }
}
