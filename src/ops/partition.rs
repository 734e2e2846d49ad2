//! `--partition-by` and `--hive`: names the file of each row of a result, which is read back for that.

use std::fmt::Write;
use std::sync::Arc;

use super::deliver::Destination;
use super::reread::Reread;
use super::source::PerTask;
use crate::frame::{Columns, Frame, Key, Type};
use crate::output::safe_name;
use crate::table::escapes::split_unescaped;
use crate::table::folders::HIVE_NULL;
use crate::{Batches, Config, Emitter, Error, Format, InputFormat, Mapper, Result, Schema, Table, TaskResult};

impl Destination {
    /// Selects the columns to partition by.
    pub(super) fn partition_keys(&self, mut select: impl FnMut(&str, Type) -> Result<Key>) -> Result<Vec<Key>> {
        let specs = self.partition_by.iter().flat_map(|specs| split_unescaped(specs, b','));
        let keys = specs.map(|spec| select(spec, Type::Text)).collect::<Result<Vec<_>>>()?;
        if keys.iter().any(|key| !matches!(key.kind, Type::Text | Type::Period(_))) {
            return Err(Error::usage("--partition-by takes text, or a time as a period such as its day or month"));
        }
        Ok(keys)
    }
}

/// Emits each row of a result under the path of its file, without any extension.
#[derive(Clone)]
pub(super) struct Namer {
    result: Reread,
    /// The columns to partition by, among the source's if the rows are its records.
    keys: Vec<Key>,
    columns: Arc<Columns>,
    is_hive: bool,
    reader: PerTask<(Table, Batches, Columns)>,
    /// The rows that wait to be read as a batch, and where each ends.
    rows: Vec<u8>,
    ends: Vec<usize>,
}

impl Namer {
    pub(super) fn new(result: Reread, to: &Destination, config: &Config) -> Result<Self> {
        let mut columns = Columns::new(&[], ("", &[]), result.source.tables().conventions()?, config)?;
        let own = to.partition_keys(|spec, kind| columns.key(spec, kind))?;
        let keys = if result.computed { own } else { result.source.partition_keys.clone() };
        let (columns, rows, ends) = (Arc::new(columns), Vec::new(), Vec::new());
        Ok(Self { result, keys, columns, is_hive: to.hive, reader: PerTask::new(), rows, ends })
    }

    /// The columns whose values the names of the folders tell in full.
    pub(super) fn told(&self) -> Vec<String> {
        let computed = if self.result.computed { Vec::new() } else { self.result.source.computed_names() };
        let is_told = |key: &&Key| self.is_hive && key.kind == Type::Text && !computed.contains(&key.name());
        self.keys.iter().filter(is_told).map(|key| key.spelt.clone()).collect()
    }

    fn flush(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let Self { result, keys, columns, is_hive, reader, rows, ends } = self;
        let (table, batches, columns) = reader.get_or_make(|| {
            if !result.computed {
                let table = &result.source.table;
                return Ok((table.clone(), table.for_rereading().batches(), result.source.columns()?.clone()));
            }
            let table = result.table_like(rows, |table| columns.select_in(table));
            let table = table.map_err(|error| error.advise("--partition-by takes columns of the result"))?;
            // Which rows come first depends on the threads, so nothing is inferred from them.
            let mut schema = table.schema().cloned().unwrap_or_default();
            schema.sample.iter_mut().for_each(Vec::clear);
            let is_absent =
                |key: &&Key| columns.selected(key.column).and_then(|at| schema.present.get(at)) == Some(&false);
            if let Some(key) = keys.iter().find(is_absent) {
                let name = key.name();
                return Err(Error::usage(format!(
                    "--partition-by takes a column of the result, which has no '{name}'"
                )));
            }
            columns.bind(&table, &schema, &[]).map(|columns| (table.clone(), table.batches(), columns))
        })?;
        let labels: Vec<_> = keys.iter().map(|key| is_hive.then(|| label(key, columns, table.schema()))).collect();
        // A row whose cells are all empty is no record to the reader.
        let blank = path(&labels, |_| None);
        let mut paths = vec![None; ends.len()];
        batches.read(rows, 0, |_, batch| {
            let frame = Frame::new(batch, columns, 0);
            let fault = keys.iter().find_map(|key| frame.faults(key).first());
            fault.map_or(Ok(()), |&fault| Err(frame.explain(fault).at(Default::default())))?;
            let values: Vec<_> =
                keys.iter().map(|key| (key.cells(&frame, Format::Lines), key.presence(&frame))).collect();
            for row in 0..frame.len() {
                let value = |level: usize| values[level].1[row].then(|| values[level].0.get(row));
                paths[ends.partition_point(|&end| end as u64 <= frame.position(row))] = Some(path(&labels, value));
            }
            Ok(())
        })?;
        let mut start = 0;
        for (path, end) in paths.iter().zip(ends.drain(..)) {
            out.emit(path.as_ref().unwrap_or(&blank).as_bytes(), &rows[std::mem::replace(&mut start, end)..end])?;
        }
        *rows = Vec::new();
        Ok(())
    }
}

/// What the names of a key's folders start with under `--hive`. A period is not the column that it is of.
fn label(key: &Key, columns: &Columns, schema: Option<&Schema>) -> String {
    let mut name = schema.map_or_else(|| key.name().into(), |schema| columns.name_in(key.column, schema));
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

/// A level for each of `labels`, named by its `value`.
fn path<'v>(labels: &[Option<String>], value: impl Fn(usize) -> Option<&'v [u8]>) -> String {
    let mut path = String::new();
    for (level, label) in labels.iter().enumerate() {
        path.extend((level > 0).then_some('/'));
        match label {
            Some(label) => {
                path.push_str(label);
                // Spark cannot read a folder with nothing after its `=`, and writes the empty string as a null too.
                escape(value(level).filter(|value| !value.is_empty()).unwrap_or(HIVE_NULL.as_bytes()), &mut path);
            }
            None => path.push_str(&safe_name(value(level).unwrap_or_default())),
        }
    }
    path
}

impl Mapper<(Vec<u8>, ()), [u8], [u8]> for Namer {
    fn map(&mut self, _: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.rows.extend_from_slice(row);
        self.ends.push(self.rows.len());
        if self.rows.len() < 32 << 10 { Ok(()) } else { self.flush(out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        if self.ends.is_empty() { Ok(()) } else { self.flush(out) }
    }
}
