//! An open Parquet file. Its footer is decoded a row group at a time, and a long one is not kept in memory.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Schema as ArrowSchema, SchemaRef, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, Type};
use twox_hash::XxHash3_64;

use super::read::Group;
use super::thrift::{Cursor, Entry, FooterLayout};
use super::{MAGIC, calendar, damaged, decoding, in_file, notes};
use crate::base::memory::{MIB, advise_budget};
use crate::base::sync::Locked;
use crate::format::arrow::types;
use crate::io::store::ReadAt;
use crate::value::typed::Declared;
use crate::value::typed::{Field, Kind};
use crate::{Config, Error, ErrorKind, Result};

/// A longer footer is read in pieces of this size.
const LONG_FOOTER: usize = MIB;

pub(super) struct File {
    pub(super) name: PathBuf,
    pub(super) bytes: Arc<dyn ReadAt>,
    /// Where its pages end, and its footer starts.
    pub(super) end: u64,
    /// The hash of its footer.
    pub(super) hash: u64,
    outline: FooterLayout,
    /// The footer before the list of its row groups, and after that. Unless it is long, the first goes on to its end.
    start: Vec<u8>,
    tail: Vec<u8>,
}

/// The columns of the last file that was asked for them. The next file of a dataset mostly has the same.
#[derive(Default)]
pub(super) struct LastSchema(Mutex<Option<FromFooter>>);

/// A footer with no row groups, a unit for INT96, and the columns that those give.
type FromFooter = (Vec<u8>, TimeUnit, Arc<FileSchema>);

/// The columns of a file.
pub(super) struct FileSchema {
    pub(super) parquet: SchemaDescPtr,
    /// As Arrow has them, which tells what can be null.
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
        let (len, most) = (footer_len as usize, config.budget() / 8 + 4 * MIB);
        let fetch = |place: Range<usize>| {
            bytes.fetch(end + place.start as u64..end + place.end.min(len) as u64).map_err(failed)
        };
        let undecodable = || damaged(name, "its footer cannot be decoded");
        if len <= LONG_FOOTER {
            let start = fetch(0..len)?;
            let outline = FooterLayout::of(Cursor::new(&start)).ok_or_else(undecodable)?;
            let (hash, tail) = (XxHash3_64::oneshot(&start), start[outline.list.end..].into());
            return Ok(Self { name: name.into(), bytes, end, hash, outline, start, tail });
        }
        let (mut hasher, mut failure) = (XxHash3_64::new(), None);
        (0..len).step_by(LONG_FOOTER).try_for_each(|at| fetch(at..at + LONG_FOOTER).map(|part| hasher.write(&part)))?;
        let mut window = |at: usize| fetch(at..at + LONG_FOOTER).map_err(|error| failure = Some(error)).ok();
        let outline =
            FooterLayout::of(Cursor::fetching(len, &mut window)).ok_or_else(|| failure.unwrap_or_else(undecodable))?;
        let longest =
            len - outline.list.len() + outline.groups.iter().map(|group| group.place.len()).max().unwrap_or(0);
        if longest > most {
            let error = Error::new(ErrorKind::Budget, format!("its footer has {longest} bytes for one row group"));
            return Err(in_file(error.advise(&advise_budget(8 * longest)), name));
        }
        let (start, tail) = (fetch(0..outline.list.start)?, fetch(outline.list.end..len)?);
        Ok(Self { name: name.into(), bytes, end, hash: hasher.finish(), outline, start, tail })
    }

    /// The bytes that it holds.
    pub(super) fn memory(&self) -> usize {
        [&self.start, &self.tail].into_iter().map(Vec::len).sum::<usize>() + size_of_val(self.groups())
    }

    pub(super) fn groups(&self) -> &[Entry] {
        &self.outline.groups
    }

    /// One of its row groups. `schema` is its own.
    pub(super) fn group(self: &Arc<Self>, index: usize, schema: &Arc<FileSchema>) -> Result<Group> {
        let Entry { place, rows, .. } = self.outline.groups[index].clone();
        let fetch = || self.bytes.fetch(self.end + place.start as u64..self.end + place.end as u64);
        let entry = self.start.get(place.clone()).map_or_else(fetch, |held| Ok(held.into()));
        let entry = entry.map_err(|cause| Error::io("read", &self.name, cause))?;
        let footer = [&self.outline.head(&self.start, rows, 1)[..], &entry, &self.tail].concat();
        let options = ParquetMetaDataOptions::new().with_schema(schema.parquet.clone());
        let metadata =
            decoding(&self.name, || ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options)))?;
        if metadata.num_row_groups() != 1 || metadata.row_group(0).num_rows() as u64 != rows {
            return Err(damaged(&self.name, "its footer cannot be decoded"));
        }
        Ok(Group { file: self.clone(), schema: schema.clone(), metadata })
    }

    /// The footer of a file that has the same columns, and no rows.
    fn bare_footer(&self) -> Vec<u8> {
        [&self.outline.head(&self.start, 0, 0)[..], &self.tail].concat()
    }

    /// The whole of such a file.
    #[cfg(feature = "yarn")]
    pub(super) fn without_rows(&self) -> Vec<u8> {
        let footer = self.bare_footer();
        [MAGIC, &footer[..], &(footer[..].len() as u32).to_le_bytes(), MAGIC].concat()
    }

    /// Its columns, with those of the type INT96 in the unit `int96`.
    pub(super) fn schema(&self, int96: TimeUnit, last: &LastSchema) -> Result<Arc<FileSchema>> {
        let (footer, last) = (self.bare_footer(), &mut *last.0.locked());
        if let Some((.., schema)) = last.as_ref().filter(|(own, unit, _)| (own, *unit) == (&footer, int96)) {
            return Ok(schema.clone());
        }
        let schema = Arc::new(self.decode_schema(&footer, int96)?);
        Ok(last.insert((footer, int96, schema)).2.clone())
    }

    fn decode_schema(&self, footer: &[u8], int96: TimeUnit) -> Result<FileSchema> {
        let metadata = decoding(&self.name, || ParquetMetaDataReader::decode_metadata(footer))?;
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
            let stored = types::stored(field, &mut |leaf| {
                let Some(column) = leaves.next() else { return leaf.clone() };
                annotations.push(annotation(column));
                match (column.physical_type(), leaf) {
                    (_, &DataType::Decimal256(digits @ ..=Kind::WORD_DIGITS, scale)) => {
                        DataType::Decimal64(digits, scale)
                    }
                    (Physical::INT96, _) => {
                        is_int96 = true;
                        DataType::Timestamp(int96, Some("UTC".into()))
                    }
                    _ => leaf.clone(),
                }
            });
            let original = original.as_ref().and_then(|schema| schema.fields().get(index)).filter(|_| !is_int96);
            mark_variants(node, &mut annotations.iter_mut(), None);
            if let (Some(original), [annotation @ None]) = (original, &mut annotations[..]) {
                *annotation = types::extension_annotations(original).pop().flatten();
            }
            let kind = types::kind_of(stored.data_type(), &mut annotations.iter());
            unreadable.extend(kind.is_none().then(|| field.name().clone()));
            has_int96 |= is_int96;
            all.push(stored.clone());
            let declared = Declared { stored, original: original.cloned(), annotations, table: Arc::clone(&table) };
            fields.push(Field {
                is_nullable: field.is_nullable(),
                declared: Some(Arc::new(declared)),
                ..Field::new(field.name(), kind.unwrap_or(Kind::Null))
            });
        }
        let (notes, is_legacy) = (notes::lasting(noted), calendar::is_legacy(noted, has_int96));
        let parquet = metadata.file_metadata().schema_descr_ptr();
        Ok(FileSchema { parquet, stored: Arc::new(ArrowSchema::new(all)), fields, unreadable, notes, is_legacy })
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
