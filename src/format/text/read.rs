//! Turns a split into batches, by the reader of its format, and leaves out the rows that are no records.

use super::batch::{Batch, Decoding, Layout, MAX_BYTES, MAX_FIELDS, MAX_ROWS};
use super::delimited::{Delimited, reorder};
use super::non_records::{Header, Repetition, is_row_count};
use super::survey::lists_fields;
use super::{Format, Schema, Table, json};
use crate::base::error::{Error, Result, TaskResult};
use crate::base::scan::{self, Positions};
use crate::value::text::RowSpan;

/// The bytes of a split, and how far they have been read.
pub(super) struct Split<'a> {
    pub(super) data: &'a [u8],
    /// Where `data` lies in its file.
    pub(super) offset: u64,
    /// Where the next row starts.
    pub(super) next: usize,
}

impl Split<'_> {
    /// Adds the next row, which has its line end at `stop` and the bounds from `first` on, and moves past it.
    #[inline(always)]
    pub(super) fn end_row(&mut self, schema: &Schema, stop: usize, first: usize, layout: &mut Layout) -> Result<()> {
        let start = self.next;
        if layout.bounds.len() - first > (MAX_FIELDS << usize::from(layout.paired)) + 1 {
            let error = Error::data(format!("the row has more than {MAX_FIELDS} fields, which is the limit"));
            return Err(error.at_offset(self.offset + start as u64));
        }
        self.next = self.data.len().min(stop + 1);
        layout.push_row([start, schema.text_end(self.data, start, stop), self.next], first);
        Ok(())
    }

    /// Fills `layout` with rows that are not split into fields. `stops` are their line ends.
    fn take_whole_lines(&mut self, schema: &Schema, stops: &mut Positions<'_>, layout: &mut Layout) {
        let (data, mut next) = (self.data, self.next);
        let (limit, mut count) = (data.len().min(next + MAX_BYTES), 0);
        layout.rows.resize(MAX_ROWS, RowSpan::default());
        for row in layout.rows.iter_mut() {
            if next >= limit {
                break;
            }
            let (start, stop) = (next, stops.next().unwrap_or(data.len()));
            (next, count) = (data.len().min(stop + 1), count + 1);
            let [start, end, stop] = [start, schema.text_end(data, start, stop), next].map(|at| at as u32);
            *row = RowSpan { start, end, stop, first: 0, fields: 0, offset: start };
        }
        layout.rows.truncate(count);
        self.next = next;
    }
}

#[expect(clippy::large_enum_variant, reason = "a split has only one")]
enum Reader<'a> {
    Delimited(Delimited<'a>),
    /// The line ends, and what finds the columns of JSON.
    Lines(Positions<'a>, Option<json::Finder<'a>>),
}

impl Table {
    /// Calls `each` with the batches of `data`, which lies at `offset` in its file. Gives whether any row had each
    /// selected column, if there were rows that no header vouches for.
    pub(super) fn read_batches(
        &self,
        data: &[u8],
        offset: u64,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult<Option<Vec<bool>>> {
        if !self.schema.is_document {
            return self.read_rows(data, offset, each);
        }
        let (mut done, mut lines, mut found) = (0, Vec::new(), None::<Vec<bool>>);
        while done < data.len() {
            json::document::to_lines(&data[done..], 4 * MAX_BYTES, &mut lines);
            if let Some(here) = self.read_rows(&lines, offset + done as u64, each)? {
                found.get_or_insert(here.clone()).iter_mut().zip(here).for_each(|(found, here)| *found |= here);
            }
            done += lines.len();
        }
        if self.schema.is_array && json::document::is_cut_off(data) {
            return Err(json::document::cut_off().at_offset(offset + data.len() as u64 - 1).into());
        }
        Ok(found)
    }

    fn read_rows(
        &self,
        data: &[u8],
        offset: u64,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult<Option<Vec<bool>>> {
        let (schema, mut split) = (&*self.schema, Split { data, offset, next: 0 });
        let wanted = match schema.format {
            Format::Lines if !self.all_fields && schema.header().is_none() => {
                schema.selected.iter().filter(|&&field| field < MAX_FIELDS).max().map_or(0, |last| last + 1)
            }
            _ => usize::MAX,
        };
        // A record that is only moved has no need to be JSON.
        let is_parsed = schema.format == Format::JsonLines && (schema.is_document || !self.takes_whole_records());
        let mut reader = match &schema.syntax {
            Some(syntax) => Reader::Delimited(Delimited::new(schema, syntax, wanted)),
            None => Reader::Lines(
                scan::positions(data, [schema.end(); 3]),
                is_parsed.then(|| json::Finder::new(&self.columns, &schema.loose)),
            ),
        };
        let (mut layout, mut copy, mut reordered) = (Layout::default(), Vec::new(), Layout::default());
        let mut widest = None;
        while split.next < data.len() {
            let filled = match &mut reader {
                Reader::Delimited(reader) => reader.fill(&mut split, &mut layout),
                Reader::Lines(stops, finder) => self.fill_by_lines(&mut split, stops, finder, wanted, &mut layout),
            };
            if let Reader::Lines(_, Some(json::Finder { respelt: Some(column), .. })) = reader {
                let name = &self.columns[column].name;
                let why = format!(
                    "some records have '{name}', but the first spell it in another case; give the spelling of those, or make them all alike"
                );
                return Err(Error::data(why).into());
            }
            // The rows before a fault come first: one of them may have an earlier fault.
            let kept = self.keep_records(&split, &mut layout);
            if schema.header().is_none() {
                widest = widest.max(layout.rows.iter().map(|row| row.fields as usize).max());
            }
            if let Some(order) = &schema.order {
                reorder((data, &layout), order, schema, &mut copy, &mut reordered);
                Batch::lend((&copy, offset), &reordered, &self.schema, each)?;
            } else {
                Batch::lend((data, offset), &layout, &self.schema, each)?;
            }
            kept.and(filled)?;
        }
        Ok(widest.map(|widest| match reader {
            Reader::Lines(_, Some(finder)) => finder.found,
            _ => schema.selected.iter().map(|&field| field < widest).collect(),
        }))
    }

    #[inline(never)]
    fn fill_by_lines(
        &self,
        split: &mut Split<'_>,
        stops: &mut Positions<'_>,
        finder: &mut Option<json::Finder<'_>>,
        wanted: usize,
        layout: &mut Layout,
    ) -> Result<()> {
        let (schema, data, begun) = (&*self.schema, split.data, split.next);
        layout.clear();
        (layout.paired, layout.decoding) =
            (true, if finder.is_some() { Decoding::Unescaped } else { Decoding::Literal });
        if finder.is_none() && (schema.format == Format::JsonLines || (schema.format == Format::Lines && wanted == 0)) {
            split.take_whole_lines(schema, stops, layout);
            return Ok(());
        }
        while split.next < data.len() && !layout.is_full(split.next) {
            let (start, stop, first) = (split.next, stops.next().unwrap_or(data.len()), layout.bounds.len());
            let line = &data[start..schema.text_end(data, start, stop)];
            let fault = match (schema.format, &mut *finder) {
                (Format::JsonLines | Format::AccessLog, _) if line.trim_ascii_start().is_empty() => None,
                (_, Some(finder)) => finder.split(data, start..start + line.len(), layout).err().map(not_json),
                (Format::AccessLog, _) => schema.log.split(line, start, layout).err(),
                _ => {
                    split_at_blanks(line, start, wanted, layout);
                    None
                }
            };
            match fault {
                None => split.end_row(schema, stop, first, layout)?,
                Some(why) => {
                    self.malformed(split.offset + start as u64, format!("{why}; --skip-bad drops such lines"))?;
                    split.next = data.len().min(stop + 1);
                }
            }
        }
        if finder.is_some() && memchr::memchr(b'\\', &data[begun..split.next]).is_none() {
            layout.decoding = Decoding::Stripped;
        }
        Ok(())
    }

    /// Drops empty rows, comments, repeated headers and skipped rows. If a row is malformed, it drops that and all after it, and fails.
    #[inline(never)]
    fn keep_records(&self, split: &Split<'_>, layout: &mut Layout) -> Result<()> {
        let (schema, data) = (&*self.schema, split.data);
        let (has_comments, header) = (self.has_comments_anywhere(), self.repeatable_header());
        if schema.format == Format::Lines && self.takes_whole_records() && !has_comments && header.is_none() {
            return Ok(());
        }
        let is_checked = schema.header().is_some() && schema.format != Format::Lines;
        let widest = if is_checked { schema.width as u32 } else { u32::MAX };
        // Nearly every row is told by its first byte.
        let separator = schema.separator.unwrap_or(b' ');
        let is_ordinary = |row: &RowSpan| {
            let first = data[row.start as usize];
            (first > b' ')
                & (first != separator)
                & (row.fields <= widest)
                & ((first != b'(') | (row.fields > 1))
                & !header.is_some_and(|header| header.may_repeat(first, (row.end - row.start) as usize))
        };
        if !has_comments && layout.rows.iter().all(is_ordinary) {
            return Ok(());
        }
        let (mut rows, mut result) = (std::mem::take(&mut layout.rows), Ok(()));
        rows.retain(|row| {
            result.is_ok()
                && ((!has_comments && is_ordinary(row))
                    || self.is_record(split, layout, row, widest).unwrap_or_else(|error| {
                        result = Err(error);
                        false
                    }))
        });
        layout.rows = rows;
        result
    }

    fn has_comments_anywhere(&self) -> bool {
        self.comments_anywhere || self.schema.fields_line.is_some()
    }

    /// The header, unless the user has said that no line is to be skipped.
    fn repeatable_header(&self) -> Option<&Header> {
        self.schema.header_row.as_deref().filter(|_| self.skip_lines != Some(0))
    }

    fn is_record(&self, split: &Split<'_>, layout: &Layout, row: &RowSpan, widest: u32) -> Result<bool> {
        let (text, offset) = (&split.data[row.start as usize..row.end as usize], split.offset + u64::from(row.start));
        let schema = &*self.schema;
        if self.has_comments_anywhere() && self.is_comment(text) {
            let why = match &schema.fields_line {
                _ if text.starts_with(b"##FASTA") => "sequences follow the features here, and are no records",
                Some(first) if lists_fields(text) && text.trim_ascii_end() != first => {
                    "a header lists other fields here"
                }
                _ => return Ok(false),
            };
            return Err(Error::data(format!("{why}; cut the file at this line")).at_offset(offset));
        }
        match self.repeatable_header().and_then(|header| header.repetition(text)) {
            Some(Repetition::Certain) if self.skip_footer.is_some_and(|rows| rows > 0) => {
                let why = "the header comes again, so a footer may stand above it; give each file by itself";
                return Err(Error::data(why).at_offset(offset));
            }
            Some(Repetition::Certain) => return Ok(false),
            Some(Repetition::Doubtful) => {
                let advice = "if files were put end to end, give each by itself; if it is a record, say --skip-lines 0";
                return Err(Error::data(format!("the row looks like the header again; {advice}")).at_offset(offset));
            }
            None => {}
        }
        if schema.header_row.is_some() && schema.width > 1 && self.skip_footer != Some(0) && is_row_count(text) {
            return Ok(false);
        }
        if is_blank(text, schema.separator, schema.width) {
            return Ok(schema.format == Format::Lines && self.takes_whole_records() && !self.has_comments_anywhere());
        }
        let is_empty = |field: u32| {
            let field = crate::value::text::slice(split.data, layout.field(row, field as usize));
            self.schema.syntax.is_some_and(|syntax| syntax.value(field).is_empty())
        };
        if (widest..row.fields).all(is_empty) {
            return Ok(true);
        }
        let advice = "quote a value that holds the separator, or drop such rows with --skip-bad";
        self.malformed(offset, format!("the row has {} fields, but the header has {widest}; {advice}", row.fields))
            .map(|()| false)
    }

    /// Fails on a row, or counts it as skipped.
    #[cold]
    fn malformed(&self, offset: u64, why: String) -> Result<()> {
        if !self.skip_malformed {
            return Err(Error::data(why).at_offset(offset));
        }
        self.shared.skipped.add(1);
        Ok(())
    }
}

/// Adds the first `wanted` fields of the line at `start`, which runs of blanks divide.
#[inline(always)]
fn split_at_blanks(line: &[u8], start: usize, wanted: usize, layout: &mut Layout) {
    if wanted > 0 {
        for word in scan::words_of_line(line).take(wanted.min(MAX_FIELDS + 1)) {
            layout.push_field(start + word.start, start + word.end);
        }
    }
}

#[cold]
fn not_json(fault: crate::value::text::json::Malformed) -> String {
    format!("the line is not JSON: {} at byte {}", fault.why, fault.at + 1)
}

/// Whether `text` is an empty line, or what a spreadsheet writes for an empty row.
pub(super) fn is_blank(text: &[u8], separator: Option<u8>, width: usize) -> bool {
    let spaces_too = width > 1 || separator.is_none();
    text.iter().all(|&byte| Some(byte) == separator || (spaces_too && matches!(byte, b' ' | b'\t' | b'\r')))
}
