//! The notes in a footer, and which of them stay true when a job drops or moves rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::file::metadata::KeyValue;
use serde_json::Value;

use super::footer::{File, FileSchema};
use super::write::{DICTIONARY_BYTES, DICTIONARY_VALUES};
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
pub(super) fn of_file(file: &Arc<File>, schema: &Arc<FileSchema>, config: &Config) -> Result<TableNotes> {
    let mut notes = TableNotes {
        columns: schema.fields.iter().map(|field| field.name.clone()).collect(),
        entries: schema.notes.clone(),
        categories: BTreeMap::new(),
    };
    for (column, field) in schema.fields.iter().enumerate() {
        let original = field.declared.as_ref().and_then(|declared| declared.original.as_ref());
        if matches!(field.kind, Kind::Text | Kind::Binary)
            && original.is_some_and(|original| original.dict_is_ordered() == Some(true))
            && let Some(values) = first_dictionary(file, schema, column, config)?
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
fn first_dictionary(
    file: &Arc<File>,
    schema: &Arc<FileSchema>,
    column: usize,
    config: &Config,
) -> Result<Option<Vec<Vec<u8>>>> {
    let leaf = (0..schema.parquet.num_columns()).find(|&leaf| schema.parquet.get_column_root_idx(leaf) == column);
    let Some(leaf) = leaf.filter(|_| !file.groups().is_empty()) else { return Ok(None) };
    let values = file.group(0, schema)?.dictionary(leaf, DICTIONARY_BYTES / 4, config)?;
    Ok(values.filter(|values| values.len() <= DICTIONARY_VALUES / 4))
}
