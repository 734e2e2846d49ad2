//! Writes rows of text under their header, with the quotes that a row needs to be read back as a record.

use std::sync::Arc;

use super::destination::Pair;
use crate::format::text::{Header, RowWriter};
use crate::frame::Relation;
use crate::plan::run::Run;
use crate::{OutputFormat, PartWriter, Table, TaskResult};

/// The lines that each file starts with.
pub(super) enum Heading {
    /// Those of the files whose records are moved. A later file can add comments.
    Moved(Box<Table>),
    Computed(Vec<u8>),
}

impl Heading {
    /// The header of `relation` in `dialect`, if it has one there.
    pub(super) fn of(relation: &Relation, dialect: &RowWriter) -> Self {
        let (names, mut line) = (relation.names(), Vec::new());
        if relation.has_header && !dialect.is_json() && !names.is_empty() {
            for name in &names {
                dialect.write_name(name, &mut line);
                line.push(dialect.separator());
            }
            line.pop();
            line.extend_from_slice(if line.is_empty() && dialect.marks_blank_rows() { b"\"\"\n" } else { b"\n" });
        }
        Self::Computed(line)
    }
}

#[derive(Clone)]
pub(super) struct TextRows<'r> {
    heading: &'r Heading,
    /// What a reader would know the rows by that are no records, if quotes can prevent that.
    header: Option<Arc<Header>>,
    run: &'r Run,
    /// The length of the last row, if that can be taken back; and else the row, if it may need quotes.
    last_len: usize,
    held: Vec<u8>,
}

impl<'r> TextRows<'r> {
    pub(super) fn new(heading: &'r Heading, dialect: RowWriter, run: &'r Run) -> Self {
        let line = match heading {
            Heading::Moved(table) if table.has_no_footer() => Vec::new(),
            Heading::Moved(table) => table.header_line(),
            Heading::Computed(line) => line.clone(),
        };
        Self { heading, header: Header::written(&line, &dialect).map(Arc::new), run, last_len: 0, held: Vec::new() }
    }
}

impl<V: Pair + ?Sized> OutputFormat<[u8], V> for TextRows<'_> {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        self.run.columns.check()?;
        Ok(match self.heading {
            Heading::Moved(table) => out.put(&table.top()),
            Heading::Computed(line) => out.put(line),
        }?)
    }

    #[inline]
    fn write(&mut self, key: &[u8], value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let row = V::row(key, value);
        let Some(header) = &self.header else { return Ok(out.put(row)?) };
        if !self.held.is_empty() {
            out.put(&std::mem::take(&mut self.held))?;
        }
        // A record that is only moved keeps its bytes, unless it is the last of a file.
        let protected = if matches!(self.heading, Heading::Computed(_)) { header.protect(row) } else { None };
        let row = protected.as_deref().unwrap_or(row);
        self.last_len = if row.len() <= out.room() { row.len() } else { 0 };
        if self.last_len == 0 && header.protect_last(row).is_some() {
            self.held = row.into();
            return Ok(());
        }
        Ok(out.put(row)?)
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let row = [out.take_back(std::mem::take(&mut self.last_len)), std::mem::take(&mut self.held)].concat();
        match self.header.as_ref().and_then(|header| header.protect_last(&row)) {
            Some(protected) => out.put_last(row, protected),
            None => out.put(&row)?,
        }
        Ok(())
    }

    /// A job with no shuffle has begun its file before it read any row, so what only all of them show is checked here.
    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok(self.run.check()?)
    }
}
