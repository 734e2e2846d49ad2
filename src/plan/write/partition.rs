//! `--partition-by` and `--hive`: names the file of each row of a result.

use std::fmt::Write;

use super::destination::Destination;
use crate::format::text::folders::HIVE_NULL;
use crate::frame::{ColumnId, Columns, Frame, Key, Scope, Type};
use crate::io::output::{NO_KEY, safe_name};
use crate::plan::mapper::{EncodeWith, FrameMapper, each_row};
use crate::{Emitter, Encode, Encoder, Error, Result};

/// One level of folders.
#[derive(Clone)]
pub(in crate::plan) struct Level {
    pub(super) column: ColumnId,
    /// What the names of its folders start with under `--hive`.
    label: Option<String>,
    /// The column of the result whose values those names then tell in full.
    pub(super) replaces: Option<Vec<u8>>,
}

/// Finds the columns to partition by.
pub(in crate::plan) fn levels(scope: &mut Scope, columns: &mut Columns, to: &Destination) -> Result<Vec<Level>> {
    let keys = scope.keys(columns, to.partition_by.as_deref(), Type::Text)?;
    let level = |key: &Key| {
        if !matches!(key.kind, Type::Text | Type::Period(_)) {
            return Err(Error::usage("--partition-by takes text, or a time as a period such as its day or month"));
        }
        let is_whole = to.hive && key.kind == Type::Text && scope.lets.iter().all(|own| own.name != key.name);
        Ok(Level {
            column: scope.shown(columns, key)?,
            label: to.hive.then(|| label(key)),
            replaces: is_whole.then(|| key.name.clone()),
        })
    };
    keys.parts.iter().map(level).collect()
}

/// Emits the cell of each row in the column `row` under the path of its file, without any extension.
pub(super) fn namer(levels: &[Level], row: ColumnId) -> impl FrameMapper<[u8], [u8]> {
    move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
        let (rows, mut path) = (frame.rendered(row)?, String::new());
        let values: Vec<_> = levels.iter().map(|level| &frame.text(level.column).values).collect();
        each_row(frame, |row| {
            path.clear();
            for (index, (level, value)) in levels.iter().zip(values.iter().map(|values| values.get(row))).enumerate() {
                path.extend((index > 0).then_some('/'));
                match &level.label {
                    Some(label) => {
                        path.push_str(label);
                        // Spark cannot read a folder with nothing after its `=`, and writes the empty string as a null too.
                        escape(if value.is_empty() { HIVE_NULL.as_bytes() } else { value }, &mut path);
                    }
                    None => path.push_str(&safe_name(value)),
                }
            }
            let write = |value: &mut Encoder<'_>| {
                value.array(NO_KEY);
                rows.row(row).encode(value, true)
            };
            out.emit(path.as_bytes(), EncodeWith(write))
        })
    }
}

/// A period is not the column that it is of.
fn label(key: &Key) -> String {
    let mut name = key.name.clone();
    if let (Type::Period(_), Some(period)) = (key.kind, &key.type_name) {
        name.extend([b"_", period.as_bytes()].concat());
    }
    let mut label = String::new();
    // A name that starts with a dot would be hidden.
    let hidden = name.first().filter(|&&first| first == b'.');
    hidden.into_iter().for_each(|first| _ = write!(label, "%{first:02X}"));
    escape(&name[usize::from(hidden.is_some())..], &mut label);
    label + "="
}

fn escape(text: &[u8], out: &mut String) {
    for &byte in text {
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~' => out.push(byte.into()),
            // Writing to a `String` cannot fail.
            _ => _ = write!(out, "%{byte:02X}"),
        }
    }
}
