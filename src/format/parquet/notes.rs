//! The notes in a footer, and which of them stay true when a job drops or moves rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::KeyValue;
use parquet::file::serialized_reader::SerializedPageReader;
use serde_json::Value;

use super::chunk::{DICTIONARY_BYTES, DICTIONARY_VALUES};
use super::decoding;
use super::footer::{File, FileSchema};
use super::pages::Pages;
use crate::value::typed::{Kind, TableNotes};
use crate::{Config, Result};

/// The keys that start with these describe the bytes or the rows of one file.
const OF_ONE_FILE: [&str; 8] = [
    ARROW_SCHEMA_META_KEY,
    "org.apache.spark.version",
    "org.apache.spark.legacy",
    "org.apache.spark.timeZone",
    "org.apache.hudi",
    "hoodie_",
    "dataset-toolkit.num_row_groups",
    "dataset-toolkit.rowgroups",
];

/// What the `notes` of a file say that is true of any of its rows, in any order.
pub(super) fn lasting(notes: &[KeyValue]) -> BTreeMap<String, String> {
    let kept = notes.iter().filter(|note| !OF_ONE_FILE.iter().any(|start| note.key.starts_with(start)));
    let cleaned = |note: &KeyValue| {
        let clean = match &*note.key {
            "geo" => without_extent,
            "pandas" => without_row_labels,
            _ => return note.value.clone(),
        };
        let mut value = serde_json::from_str(note.value.as_ref()?).ok()?;
        clean(&mut value);
        Some(value.to_string())
    };
    kept.filter_map(|note| Some((note.key.clone(), cleaned(note)?))).collect()
}

/// GeoParquet lists the bounding box and the types of the geometries that a file has. An empty list stands for any.
fn without_extent(geo: &mut Value) {
    let columns = geo.get_mut("columns").and_then(Value::as_object_mut).into_iter().flatten();
    for column in columns.filter_map(|(_, column)| column.as_object_mut()) {
        column.remove("bbox");
        column.get_mut("geometry_types").into_iter().for_each(|types| *types = Value::Array(Vec::new()));
    }
}

/// pandas stores an index that is a range as its ends, and so labels the rows by their places.
fn without_row_labels(pandas: &mut Value) {
    if let Some(indexes) = pandas.get_mut("index_columns").and_then(Value::as_array_mut) {
        indexes.retain(Value::is_string);
    }
}

/// The notes of a `file` that has `schema`.
pub(super) fn of_file(file: &Arc<File>, schema: &FileSchema, config: &Config) -> Result<TableNotes> {
    let mut notes = TableNotes {
        columns: schema.fields.iter().map(|field| field.name.clone()).collect(),
        entries: schema.notes.clone(),
        categories: BTreeMap::new(),
    };
    for (column, field) in schema.fields.iter().enumerate() {
        let original = field.declared.as_ref().and_then(|declared| declared.original.as_ref());
        if matches!(field.kind, Kind::Text | Kind::Binary)
            && original.is_some_and(|original| original.dict_is_ordered() == Some(true))
            && let Some(values) = first_dictionary(file, column, config)?
        {
            notes.categories.insert(field.name.clone(), values);
        }
    }
    Ok(notes)
}

/// Keeps what `notes` have in common with those of one more file.
pub(super) fn intersect(notes: &mut TableNotes, other: &TableNotes) {
    notes.entries.retain(|key, value| other.entries.get(key) == Some(value));
    notes.categories.retain(|name, values| other.categories.get(name) == Some(values) || !other.columns.contains(name));
}

/// The values in the dictionary of a column of bytes, in the first row group, if a dictionary that we write can hold them.
/// Arrow's writers put all the values of a category there, in their order.
fn first_dictionary(file: &Arc<File>, column: usize, config: &Config) -> Result<Option<Vec<Vec<u8>>>> {
    let Some(group) = file.groups().first() else { return Ok(None) };
    let (metadata, pages) = (file.metadata(Some(0))?, Pages::new(file, Vec::new())?);
    let parquet = metadata.file_metadata().schema_descr();
    let leaf = (0..parquet.num_columns()).find(|&leaf| parquet.get_column_root_idx(leaf) == column);
    let Some(chunk) = leaf.and_then(|leaf| metadata.row_group(0).columns().get(leaf)) else { return Ok(None) };
    if pages.survey(chunk, group.rows)?.memory > config.budget() as u64 / 2 {
        return Ok(None);
    }
    let read = || SerializedPageReader::new(Arc::new(pages), chunk, group.rows as usize, None)?.get_next_page();
    let Some(Page::DictionaryPage { buf, num_values, .. }) = decoding(&file.name, read)? else { return Ok(None) };
    let mut rest = &buf[..];
    let next = |_| {
        let (len, after) = rest.split_first_chunk()?;
        let (value, after) = after.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        rest = after;
        Some(value.to_vec())
    };
    let fits = num_values as usize <= DICTIONARY_VALUES / 2 && buf.len() <= DICTIONARY_BYTES / 2;
    Ok(fits.then(|| (0..num_values).map(next).collect()).flatten())
}
