//! The two inputs of a join that pairs rows, and how their rows are mapped.
//!
//! A value is a byte of flags, the length of the rendered key, that key, and the row's other cells.

use std::sync::Arc;

use super::{INCOMPLETE, LEFT};
use crate::ops::deliver::Written;
use crate::ops::keys::Keys;
use crate::ops::render::{self, RowWriter};
use crate::ops::tables::Source;
use crate::{Emitter, Encoder, Error, Format, Result, Row, Schema, TaskResult};

pub(super) struct Sides {
    pub(super) left: (Source, Keys),
    pub(super) right: (Source, Keys),
}

/// The fields of a side that are not its key.
pub(super) fn others<'s>(schema: &'s Schema, keys: &'s Keys, fields: usize) -> impl Iterator<Item = usize> + 's {
    let fields = if keys.is_whole_record() { 0 } else { fields };
    (0..fields).filter(|&field| keys.0.iter().all(|key| schema.selected[key.column] != field))
}

impl Sides {
    /// A writer in the dialect of the left input, or of the right if that is empty.
    pub(super) fn writer(&self) -> RowWriter {
        RowWriter::new(self.left.0.format(), self.left.0.table.schema().or(self.right.0.table.schema()))
    }

    pub(super) fn header(&self) -> Result<Vec<u8>> {
        self.left.0.check().and(self.right.0.check())?;
        let widths = [&self.left.0, &self.right.0].map(|side| side.table.schema().map(|schema| schema.width));
        if let ([Some(left), Some(right)], true) =
            (widths, self.left.1.is_whole_record() && self.left.0.format() == Format::Csv)
            && left != right
        {
            return Err(Error::usage(format!("whole records of {left} and of {right} columns never match; say --by")));
        }
        let (first, keys) = if self.left.0.table.schema().is_some() { &self.left } else { &self.right };
        Ok(RowWriter::header(first.format(), first.table.schema(), |schema| {
            let key_names = keys.0.iter().map(|key| render::name_of(key, schema)).collect();
            let mut names = if keys.is_whole_record() { render::all_names(schema) } else { key_names };
            for (side, (source, keys)) in [&self.left, &self.right].into_iter().enumerate() {
                let Some(schema) = source.table.schema() else { continue };
                let own = render::all_names(schema);
                for field in others(schema, keys, own.len()) {
                    let mut name = own[field].clone();
                    while side == 1 && (names.contains(&name) || (name != own[field] && own.contains(&name))) {
                        name.extend_from_slice(b"_right");
                    }
                    names.push(name);
                }
            }
            names
        }))
    }

    pub(super) fn mapper(
        self: &Arc<Self>,
        side: u8,
    ) -> impl FnMut(&Row, u64, &mut Emitter<'_, [u8], [u8]>) -> TaskResult + Clone + use<> {
        let (sides, labels, mut writer) = (self.clone(), render::labels(&self.left.1), None);
        move |row, _, out| {
            let keys = if side == LEFT { &sides.left.1 } else { &sides.right.1 };
            let writer = writer.get_or_insert_with(|| sides.writer());
            writer.start();
            match row.schema().format {
                _ if !keys.is_whole_record() => writer.key_of(row, keys, &labels)?,
                Format::Csv => (0..row.schema().width).for_each(|field| writer.spelt(&[], &row.field(field))),
                _ => writer.rendered(row.text()),
            }
            let key_len = writer.bytes.len() as u32;
            if !writer.is_json() {
                let schema = row.schema();
                others(schema, keys, width_of(row, side)?).for_each(|field| writer.spelt(&[], &row.field(field)));
            } else if !keys.is_whole_record() {
                list_members(row, keys, &mut writer.bytes)?;
            }
            let complete = std::cell::Cell::new(true);
            let value = Written(|value: &mut Encoder<'_>| {
                value.byte(side | if complete.get() { 0 } else { INCOMPLETE });
                value.array(key_len.to_le_bytes());
                value.raw(&writer.bytes);
                Ok(())
            });
            out.emit_with(|key| keys.encode(row, key).map(|all| complete.set(all)), value)
        }
    }
}

/// How many fields of `row` are joined. Bare lines can be ragged; in a table, a longer left row would put the right
/// row's cells under the wrong columns.
#[inline]
fn width_of(row: &Row, side: u8) -> Result<usize> {
    let (schema, found) = (row.schema(), row.len());
    let is_table = schema.names.is_some() || schema.format != Format::Lines;
    if found <= schema.width || (is_table && (schema.width..found).all(|extra| row.field(extra).is_empty())) {
        return Ok(schema.width);
    }
    if is_table && side == LEFT {
        let error = Error::data(format!("the row has {found} fields, but the first has {}", schema.width));
        return Err(error.advise("the right columns would not line up; --skip-bad drops such rows"));
    }
    Ok(found)
}

/// Appends the members of a JSON record that are not its key: the lengths of name and value, then both.
fn list_members(row: &Row, keys: &Keys, out: &mut Vec<u8>) -> Result<()> {
    if !row.text().trim_ascii_start().starts_with(b"{") {
        return Err(Error::data("the record is no JSON object, so it has no members to join"));
    }
    row.json_members(|name, value| {
        let is_key = keys.0.iter().any(|key| match row.spelling(key.column) {
            null if null.is_empty() => name[1..name.len() - 1].eq_ignore_ascii_case(key.name().as_bytes()),
            spelt => std::ptr::eq(&*spelt, value),
        });
        if !is_key {
            [bytemuck::bytes_of(&[name.len() as u32, value.len() as u32]), name, value]
                .iter()
                .for_each(|part| out.extend_from_slice(part));
        }
    });
    Ok(())
}

pub(super) fn members(mut list: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
    std::iter::from_fn(move || {
        let (lengths, rest) = list.split_first_chunk::<8>()?;
        let [name_len, value_len] = bytemuck::cast::<_, [u32; 2]>(*lengths).map(|len| len as usize);
        list = &rest[name_len + value_len..];
        Some(rest[..name_len + value_len].split_at(name_len))
    })
}

/// A value's flags, rendered key and other cells.
#[inline]
pub(super) fn parts(value: &[u8]) -> (u8, &[u8], &[u8]) {
    let (key, rest) = value[5..].split_at(bytemuck::pod_read_unaligned::<u32>(&value[1..5]).to_le() as usize);
    (value[0], key, rest)
}
