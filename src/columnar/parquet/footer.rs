//! An open Parquet file. Its footer stays as bytes, which take a tenth of the memory of what they decode to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Schema as ArrowSchema, SchemaRef, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::ColumnDescPtr;

use super::thrift::{Entry, Outline};
use super::{MAGIC, damaged, decoding, in_file};
use crate::columnar::types;
use crate::memory::{MIB, advise_budget};
use crate::store::ReadAt;
use crate::typed::Declared;
use crate::typed::{Field, Kind};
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
        decoding(&self.name, || ParquetMetaDataReader::decode_metadata(&footer))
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
        let noted = || notes.into_iter().flatten();
        let original = noted().any(|note| note.key == ARROW_SCHEMA_META_KEY);
        let original =
            original.then(|| decoding(&self.name, || parquet_to_arrow_schema(parquet, notes)).ok()).flatten();
        let notes = noted().filter(|note| note.key != ARROW_SCHEMA_META_KEY);
        let notes = notes.filter_map(|note| Some((note.key.clone(), note.value.clone()?))).collect();
        let table = Arc::new((plain.fields().iter().map(|field| field.name().clone()).collect(), notes));

        let (mut leaves, mut all) = (parquet.columns().iter(), Vec::new());
        let (mut fields, mut unreadable) = (Vec::new(), Vec::new());
        for (index, field) in plain.fields().iter().enumerate() {
            let (mut annotations, mut is_rescaled) = (Vec::new(), false);
            let stored = types::stored(field, &mut |leaf| {
                let column = leaves.next();
                annotations.push(column.and_then(annotation));
                let is_int96 = column.is_some_and(|column| column.physical_type() == Physical::INT96);
                is_rescaled |= is_int96 && int96 != TimeUnit::Nanosecond;
                if is_int96 { DataType::Timestamp(int96, None) } else { leaf.clone() }
            });
            let kind = types::kind_of(stored.data_type(), &mut annotations.iter());
            unreadable.extend(kind.is_none().then(|| field.name().clone()));
            let original = original.as_ref().and_then(|schema| schema.fields().get(index)).filter(|_| !is_rescaled);
            all.push(stored.clone());
            fields.push(Field {
                is_nullable: field.is_nullable(),
                declared: Some(Arc::new(Declared {
                    stored,
                    original: original.cloned(),
                    annotations,
                    table: table.clone(),
                })),
                ..Field::new(field.name(), kind.unwrap_or(Kind::Null))
            });
        }
        Ok(FileSchema { stored: Arc::new(ArrowSchema::new(all)), fields, unreadable })
    }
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
