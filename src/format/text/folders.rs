//! The columns that the names of folders give, as in `year=2026/country=NO/`, and those that only other files have.
//!
//! A file of text that lacks them is read twice over, a batch at a time: as it is, to find where its rows end; and then as
//! a copy in which each row has the added cells.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::batch::{Batch, Layout};
use super::{Format, Table, loosely};
use crate::base::error::{Error, Result, TaskResult};
use crate::base::percent;
use crate::format::text::{Label, RowWriter};
use crate::io::input::InputFormat;
use crate::value::Conventions;
use crate::value::typed::{Evidence, Kind};

/// What Hive, and every program since, calls the folder of a null.
pub(crate) const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name and the value of a folder. A null has no value.
pub(crate) type Level = (String, Option<Vec<u8>>);

/// Each such folder in the path of `file`.
pub(crate) fn levels(file: &Path) -> Vec<Level> {
    let level = |folder: &std::ffi::OsStr| {
        let folder = folder.as_encoded_bytes();
        let (name, value) = folder.split_at(memchr::memchr(b'=', folder).filter(|&at| at > 0)?);
        let value = Some(&value[1..]).filter(|value| *value != HIVE_NULL.as_bytes());
        Some((String::from_utf8_lossy(&percent::decode(name)).into(), value.map(percent::decode)))
    };
    let mut folders = Vec::new();
    for folder in crate::base::web::without_query(file).parent().into_iter().flatten() {
        if folder == ".." { _ = folders.pop() } else { folders.push(folder) }
    }
    folders.into_iter().filter_map(level).collect()
}

/// The value that `levels` give a column. Of two levels with its name, the inner one holds.
pub(crate) fn value_of<'l>(levels: &'l [Level], name: &str) -> Option<&'l [u8]> {
    levels.iter().rfind(|(own, _)| own == name)?.1.as_deref()
}

/// The files of `paths` that are to be read as a table.
pub(crate) fn data_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    crate::io::input::list_data_files(paths, |file| Format::of_path(file).is_some())
}

/// The name of each level in the paths of `files`, and the type that holds its values.
pub(crate) fn columns<'f>(files: impl IntoIterator<Item = &'f PathBuf>) -> Vec<(String, Kind)> {
    let mut found: Vec<(String, Evidence)> = Vec::new();
    for (name, value) in files.into_iter().flat_map(|file| levels(file)) {
        let level = found.iter().position(|(own, _)| *own == name).unwrap_or(found.len());
        found.extend((level == found.len()).then(|| (name, Evidence::default())));
        value.iter().for_each(|value| found[level].1.add_text(value, &Conventions::default()));
    }
    found.into_iter().map(|(name, evidence)| (name, evidence.kind_as_spelt())).collect()
}

/// The name of a column that folders give to text, and whether JSON gets its values as numbers.
pub(crate) type FolderColumn = (String, bool);

/// What is added to the rows of one file.
pub(super) struct Addition {
    /// The reader of the file as it is.
    pub(super) bare: Table,
    /// The cells, each after a separator.
    cells: Vec<u8>,
}

impl Addition {
    /// Copies the rows of `batch` with the cells added. Gives where each starts in `copy`.
    fn extend(&self, batch: &Batch, copy: &mut Vec<u8>) -> Vec<u32> {
        let schema = batch.schema();
        let extend = |row| {
            let (start, text) = (copy.len() as u32, batch.text(row));
            match text.trim_ascii().strip_suffix(b"}").map(<[u8]>::trim_ascii_end) {
                _ if schema.format != Format::JsonLines => {
                    copy.extend_from_slice(text);
                    copy.extend((row.fields as usize..schema.width).filter_map(|_| schema.separator));
                    copy.extend_from_slice(&self.cells);
                }
                Some(open) => copy.extend([open, &self.cells[usize::from(open == b"{")..], b"}"].concat()),
                None => copy.extend_from_slice(text),
            }
            copy.extend_from_slice(batch.line_end(row));
            start
        };
        batch.rows().iter().map(extend).collect()
    }
}

impl Table {
    /// Gives the rows of each file the columns that it lacks of those that folders name, if it has names for its own.
    pub(crate) fn in_folders(self, columns: Vec<FolderColumn>) -> Self {
        let has_names = matches!(self.format, Format::Csv | Format::Tsv | Format::JsonLines);
        Self { folder_columns: if has_names { columns.into() } else { Arc::default() }, ..self }
    }

    /// Gives the rows of each file those of the columns `names` that it lacks, ahead of any that folders name.
    pub(crate) fn with_columns(self, names: Vec<String>) -> Self {
        let is_own =
            |(name, _): &&FolderColumn| names.iter().all(|own| loosely(own.as_bytes()) != loosely(name.as_bytes()));
        let of_folders: Vec<_> = self.folder_columns.iter().filter(is_own).cloned().collect();
        Self { folder_columns: names.into_iter().map(|name| (name, false)).chain(of_folders).collect(), ..self }
    }

    /// Begins a file whose folders have names that give columns.
    pub(super) fn begin_in_folders(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        let (levels, columns) = (std::mem::take(&mut self.levels), self.folder_columns.clone());
        let mut bare = Self { columns: Vec::new(), shared: Arc::default(), ..self.clone() };
        if self.format != Format::JsonLines {
            (bare.all_fields, bare.header) = (true, self.header.or(Some(true)));
        }
        let Some(skip) = bare.begin_as_it_is(head, whole)? else { return Ok(None) };
        let (schema, dialect) = (bare.schema.clone(), RowWriter::new(self.format, Some(&bare.schema)));
        let names: Vec<_> = schema.names.iter().flatten().map(|name| loosely(name)).collect();
        let added: Vec<_> = columns.iter().filter(|(name, _)| !names.contains(&loosely(name.as_bytes()))).collect();
        if added.is_empty() || schema.is_document || schema.names.is_none() {
            return self.begin_as_it_is(head, whole);
        }
        let (mut start, mut cells) = (head[..skip].to_vec(), Vec::new());
        if !dialect.is_json() {
            start.truncate(start.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')).map_or(0, |last| last + 1));
            for (name, _) in &added {
                start.push(dialect.separator());
                dialect.write(name.as_bytes(), &mut start);
            }
            start.extend_from_slice(schema.line_end);
        }
        for (name, is_number) in added {
            let value = value_of(&levels, name).unwrap_or_default();
            cells.push(dialect.separator());
            if !dialect.is_json() {
                dialect.write(value, &mut cells);
                continue;
            }
            let spelt =
                if *is_number { value.into() } else { Label::new(crate::value::text::as_text(value).as_bytes()).0 };
            cells.extend(
                [&Label::new(name.as_bytes()).0[..], b":", if value.is_empty() { b"null" } else { &spelt }].concat(),
            );
        }
        let (addition, records) = (Addition { bare, cells }, &head[skip..]);
        let records = &records[..if whole { records.len() } else { addition.bare.cut(records) }];
        let records = &records[..records.len() - addition.bare.footer(records, true).map_or(0, |footer| footer.len)];
        // A fault in these rows is met again when they are read.
        _ = addition.bare.read_batches(records, 0, &mut |batch| {
            addition.extend(batch, &mut start);
            Ok(())
        });
        self.begin_as_it_is(&start, true)?;
        self.addition = Some(Arc::new(addition));
        Ok(Some(skip))
    }

    /// Calls `each` with the batches of `data`, whose rows gain the cells of `addition`.
    pub(super) fn read_with(
        &self,
        addition: &Addition,
        data: &[u8],
        offset: u64,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let (mut copy, mut layout) = (Vec::new(), Layout::default());
        let bare = Self { shared: self.shared.clone(), ..addition.bare.clone() };
        let read = bare.read_batches(data, offset, &mut |own| {
            copy.clear();
            let starts = addition.extend(own, &mut copy);
            let source =
                |at: u64| &own.rows()[starts.partition_point(|&start| u64::from(start) <= at).saturating_sub(1)];
            let mut failure = None;
            let read = self.read_as_it_is(&copy, 0, &mut |batch| {
                let found = batch.layout();
                layout.rows.clone_from(&found.rows);
                layout.bounds.clone_from(&found.bounds);
                (layout.paired, layout.decoding) = (found.paired, found.decoding);
                layout.rows.iter_mut().for_each(|row| row.offset = source(row.offset.into()).offset);
                Batch::lend((batch.data(), offset), &layout, &self.schema, each).map_err(|error| {
                    failure = Some(error);
                    "the batch was refused".into()
                })
            });
            failure.map_or(Ok(()), Err)?;
            read.map_err(Error::from).map_err(|error| {
                let at = own.offset_of(source(error.place().offset.unwrap_or(0)));
                error.at_offset(at).into()
            })
        });
        read.map(drop)
    }
}
