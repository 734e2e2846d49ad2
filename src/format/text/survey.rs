//! Reads the start of a table: its line ends, its separator, and which row is the header.
//!
//! A choice is made only on evidence, chiefly that the columns asked for are there. Without it, the error names the
//! option that settles the matter.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::column::{Column, loosely};
use super::format::ABSENT;
use super::header_row::{choose, drop_labels, evidence, has_row_names, is_numeric, is_one_decimal_column};
use super::json::{document, loose_columns};
use super::non_records::{Header, is_underlining};
use super::sample::{Body, SAMPLE_BYTES, Sample, SampleRow};
use super::syntax::{Quotes, SEPARATORS, Syntax, unnamed_escapes};
use super::{Format, Schema, Table, access_log};
use crate::base::error::{Assumed, Error, Result};
use crate::value::text::as_text;
use crate::value::text::json;

/// The parts of a file's start.
pub(super) struct Start {
    /// `None` if the file has no rows.
    pub(super) schema: Option<Schema>,
    pub(super) comments: Range<usize>,
    pub(super) header: Range<usize>,
    pub(super) records: usize,
}

/// Reads `head` from `at`. `None` asks for more of it.
pub(super) fn read(table: &Table, head: &[u8], mut at: usize, whole: bool) -> Result<Option<Start>> {
    if let Some(units) = head.first_chunk::<8>().filter(|_| table.format != Format::Lines)
        && [0, 1].into_iter().any(|high| units.iter().zip(0..).all(|(&byte, at)| (byte == 0) == (at % 2 == high)))
    {
        return Err(Error::data(
            "this looks like UTF-16 with no byte order mark; convert it with iconv, or save it as UTF-8",
        ));
    }
    let line_end = line_end(table, head);
    let mut schema = Schema { format: table.format, separator: table.separator, line_end, ..Schema::default() };
    let end = schema.end();
    let next_line = |at: usize| memchr::memchr(end, &head[at..]).map_or(head.len(), |end| at + end + 1);
    for _ in 0..table.skip_lines.unwrap_or(0).min(head.len()) {
        at = next_line(at);
    }
    if let (Format::Csv, [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, b'\r' | b'\n', ..]) =
        (table.format, &head[at..])
    {
        schema.separator = schema.separator.or(Some(*separator));
        at = next_line(at);
    }
    let (mut comments, mut last_comment) = (at..at, at..at);
    while at < head.len() && table.is_comment(&head[at..]) {
        (last_comment, at) = (at..next_line(at), next_line(at));
        if lists_fields(&head[last_comment.clone()]) {
            schema.fields_line = Some(head[last_comment.clone()].trim_ascii_end().into());
        }
    }
    comments.end = at;
    let mut start = Start { schema: None, comments, header: at..at, records: at };
    let (bytes, lines) = (&head[at..], memchr::memchr_iter(end, &head[..at]).count());
    if !whole && bytes.len() <= table.comments.iter().map(Vec::len).max().unwrap_or(0) {
        return Ok(None);
    }
    let mut header = table.header;
    if table.format == Format::Lines && header.is_none() && table.columns.iter().any(Column::is_surely_named) {
        if let Some(names) =
            names_in_comment(table, schema.fields_line.as_deref().unwrap_or(&head[last_comment.clone()]))
        {
            schema.names = Some(names);
        } else if let Some(format) = guess_format(table, Body { bytes, whole, lines, schema: &schema }) {
            schema.format = format;
        }
    }
    let is_undescribed =
        header.is_none() && table.separator.is_none() && table.columns.iter().all(|own| own.is_named() || own.optional);
    if table.may_be_table && is_undescribed && schema.format == table.format && schema.names.is_none() {
        let shown = shown_format(table, Body { bytes, whole, lines, schema: &schema });
        schema.format =
            shown.filter(|&shown| (shown, table.format) != (Format::Tsv, Format::Csv)).unwrap_or(table.format);
    }
    if matches!(table.format, Format::Csv | Format::Tsv) && schema.format == table.format && header.is_none() {
        let comment = schema.fields_line.as_deref().unwrap_or(&head[last_comment]);
        schema.names = names_above_numbers(table, comment, Body { bytes, whole, lines, schema: &schema });
        header = schema.names.is_some().then_some(false);
    }
    if let (Format::Lines, Some(why)) = (schema.format, &table.refusal_of_lines) {
        return Err(Error::usage(why.as_str()));
    }
    header = header.or(matches!(schema.format, Format::Csv | Format::Tsv).then_some(true));
    start.schema = match schema.format {
        Format::Lines if table.takes_whole_records() && header != Some(true) => Some(schema),
        Format::JsonLines if is_document(bytes, end, whole) => {
            let (records, mut lines) = (bytes.trim_ascii_start(), Vec::new());
            start.records = head.len() - records.strip_prefix(b"[").unwrap_or(records).len();
            if table.skip_footer.is_some_and(|rows| rows > 0) {
                return Err(Error::usage("--skip-footer drops lines, but the records of this JSON are not lines"));
            }
            let is_array = records.starts_with(b"[");
            if is_array && whole && !records.trim_ascii_end().ends_with(b"]") {
                return Err(document::cut_off());
            }
            document::to_lines(&head[start.records..], SAMPLE_BYTES, &mut lines);
            Some(json_schema(table, Schema { is_document: true, is_array, line_end: b"\n", ..schema }, &lines)?)
        }
        Format::JsonLines => Some(json_schema(table, schema, bytes)?),
        Format::AccessLog => Some(log_schema(table, schema, bytes)?),
        _ => return read_fields(table, Body { bytes, whole, lines, schema: &schema }, header == Some(true), start),
    };
    Ok(Some(start))
}

fn read_fields(table: &Table, body: Body<'_>, has_header: bool, mut start: Start) -> Result<Option<Start>> {
    let (mut schema, at) = (body.schema.clone(), start.records);
    let mut samples = samples(table, body, schema.format);
    if has_header && schema.separator.is_none() && is_one_decimal_column(body, &samples[0]) {
        samples = vec![body.sample(schema.format, Some(b';'), table.quotes)];
    }
    if samples[0].rows.is_empty() {
        // The reader reports an unclosed quote, and skips empty rows.
        let is_endless = body.bytes.contains(&schema.end()) && body.bytes.len() >= 1 << 20;
        if let Some(fault) = samples[0].fault.filter(|_| body.whole || is_endless) {
            return Err(fault.into_error(at as u64));
        }
        start.records += body.bytes.len();
        return Ok(body.whole.then_some(start));
    }
    if table.may_be_list && schema.format == Format::Lines && !has_header && is_list(table, body, &samples[0]) {
        let end = schema.end();
        let quotes = if body.bytes.starts_with(b"\"") { Quotes::Doubled } else { Quotes::None };
        let syntax = Syntax {
            separator: end,
            end,
            quotes,
            lenient: true,
            scarce: true,
            padded: true,
            width: 1,
            ..Syntax::default()
        };
        let selected = table.columns.iter().map(|column| if column.optional { ABSENT } else { 0 }).collect();
        start.schema = Some(Schema { separator: Some(end), syntax: Some(syntax), width: 1, selected, ..schema });
        return Ok(Some(start));
    }
    if schema.separator.is_none() && schema.format == Format::Lines && !table.columns.is_empty() {
        refuse_blanks_in_csv(body, &samples[0])?;
        refuse_blanks_in_tsv(table, body, &samples[0])?;
    }
    let row_names = samples.iter().find(|sample| has_header && has_row_names(body, sample));
    let (sample, row) =
        row_names.map_or_else(|| choose(table, body, &samples, has_header), |sample| Ok((sample, 0)))?;
    let first = &sample.rows[row];
    if has_header {
        schema.names = Some(row_names.map(|_| Vec::new()).into_iter().chain(first.cells.iter().cloned()).collect());
        (start.header, start.records) = (at + first.range.start..at + first.range.end, at + first.range.end);
    }
    let records = &sample.rows[row + usize::from(has_header)..];
    if let Some(names) = schema.names.as_mut().filter(|_| schema.format == Format::Lines) {
        drop_labels(names, records, !has_header)?;
    }
    schema.width = schema.names.as_ref().map_or(first.cells.len(), Vec::len);
    (schema.separator, schema.syntax) = (sample.separator(), sample.syntax);
    schema.syntax.iter_mut().for_each(|syntax| syntax.width = schema.width);
    if !has_header && let Some(syntax) = schema.syntax {
        // The first row may itself be the one that an escape has cut short.
        let hides_escapes = |row: &&SampleRow| {
            let (text, widths) = (row.range.start..row.range.end - 1, records.iter().map(|row| row.cells.len()));
            // If an escaped line end divides the only row, neither of its lines has the table's width.
            let is_torn = body.bytes[..text.end].ends_with(b"\\") && records.len() == 2 && syntax.separator == b'\t';
            widths
                .chain(is_torn.then_some(usize::MAX))
                .any(|width| Syntax { width, ..syntax }.hides_escapes(body.bytes, text.clone()))
        };
        if let Some(row) =
            records.iter().filter(|row| body.bytes[row.range.clone()].contains(&b'\\')).find(hides_escapes)
        {
            return Err(unnamed_escapes().at_offset((at + row.range.start) as u64));
        }
    }
    if has_header {
        let mut header = Header::new(&body.bytes[first.range.clone()], schema.syntax);
        header.has_preamble = row > 0 || table.skip_lines.is_some();
        schema.header_row = Some(Arc::new(header));
        let separator = schema.separator.unwrap_or(b' ');
        if let Some(dashes) = records.first().filter(|_| table.skip_lines != Some(0))
            && is_underlining(body.bytes[dashes.range.clone()].trim_ascii_end(), separator)
        {
            start.records = at + dashes.range.end;
        }
    }
    schema.selected = resolve(table, schema.names.as_deref())?;
    let counts = |field: &usize| {
        schema.separator == Some(b';') || (schema.separator == Some(b'\t') && schema.selected.contains(field))
    };
    let mut cells =
        sample.rows[row..].iter().flat_map(|row| row.cells.iter().zip(0..).filter(|(_, field)| counts(field)));
    schema.shows_decimal_commas = cells.any(|(cell, _)| has_decimal_comma(cell));
    start.schema = Some(schema);
    Ok(Some(start))
}

/// Whether lines have no column of the name that is asked for; or are asked for their first, and blanks split them unevenly.
fn is_list(table: &Table, body: Body<'_>, sample: &Sample) -> bool {
    let (schema, as_csv) = (body.schema, &samples(table, body, Format::Csv)[0]);
    if as_csv.score() == as_csv.rows.len() {
        return false;
    }
    let is_uneven = schema.separator.is_none() && sample.rows.iter().any(|row| row.cells.len() != sample.width);
    let mut wanted = table.columns.iter().filter(|column| !column.optional);
    schema.names.is_none() && wanted.all(|column| column.is_named() || (is_uneven && column.number == Some(1)))
}

/// The rows as each separator that `format` can have splits them, the likeliest first.
fn samples(table: &Table, body: Body<'_>, format: Format) -> Vec<Sample> {
    let separators = match (format, body.schema.separator) {
        (Format::Csv, None) => {
            let head = &body.bytes[..body.bytes.len().min(SAMPLE_BYTES)];
            SEPARATORS.iter().filter(|&&byte| byte == b',' || head.contains(&byte)).map(|&byte| Some(byte)).collect()
        }
        (Format::Tsv, None) => vec![Some(b'\t')],
        (_, given) => vec![given],
    };
    let mut samples: Vec<_> =
        separators.into_iter().map(|separator| body.sample(format, separator, table.quotes)).collect();
    samples.sort_by_key(|sample| std::cmp::Reverse(sample.score()));
    samples
}

fn resolve(table: &Table, names: Option<&[Vec<u8>]>) -> Result<Vec<usize>> {
    let field =
        |column: &Column| column.resolve(names).or_else(|error| if column.optional { Ok(ABSENT) } else { Err(error) });
    table.columns.iter().map(field).collect()
}

/// Whether a comment lists the fields, as it does in the logs of IIS, CloudFront and Zeek.
pub(super) fn lists_fields(comment: &[u8]) -> bool {
    comment.starts_with(b"#Fields:") || comment.starts_with(b"#fields\t")
}

/// The names in a comment, such as VCF's `#CHROM` line, if it has those that are asked for.
fn names_in_comment(table: &Table, line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let line = table.comments.iter().find_map(|mark| line.strip_prefix(&mark[..]))?.trim_ascii();
    let names: Vec<_> = match table.separator {
        Some(separator) => line.split(|&byte| byte == separator).map(<[u8]>::to_vec).collect(),
        None => crate::base::scan::words(line).map(<[u8]>::to_vec).collect(),
    };
    evidence(table, &names).map(|_| names)
}

/// The names in a comment that is the header of CSV or TSV: it has one for each field, and the first row has a number.
fn names_above_numbers(table: &Table, comment: &[u8], body: Body<'_>) -> Option<Vec<Vec<u8>>> {
    let line = table.comments.iter().find_map(|mark| comment.strip_prefix(&mark[..]))?.trim_ascii();
    let sample = samples(table, body, table.format).swap_remove(0);
    let (first, separator) = (&sample.rows.first()?.cells, sample.separator()?);
    let names: Vec<_> = match lists_fields(comment) {
        true => crate::base::scan::words(line).skip(1).map(<[u8]>::to_vec).collect(),
        false => line.split(|&byte| byte == separator).map(|name| name.trim_ascii().to_vec()).collect(),
    };
    let has_number = |cells: &[Vec<u8>]| cells.iter().any(|cell| is_numeric(cell));
    (names.len() == first.len() && names.len() > 1 && has_number(first) && !has_number(&names)).then_some(names)
}

/// The format of lines, such as those of a pipe, whose first one has the columns that are asked for by name.
fn guess_format(table: &Table, body: Body<'_>) -> Option<Format> {
    let first = body.bytes.trim_ascii_start().split(|&byte| byte == body.schema.end()).next()?;
    if table.separator.is_none() && first.starts_with(b"{") && json::check(first).is_ok() {
        return Some(Format::JsonLines);
    }
    let samples = samples(table, body, Format::Csv);
    let headed =
        samples.iter().find(|sample| sample.rows.first().is_some_and(|row| evidence(table, &row.cells).is_some()))?;
    Some(if headed.separator() == Some(b'\t') { Format::Tsv } else { Format::Csv })
}

/// The format of lines that are plainly a table: objects of JSON, rows of one width under a row of names, or numbers under a name.
fn shown_format(table: &Table, body: Body<'_>) -> Option<Format> {
    let first = body.bytes.trim_ascii_start().split(|&byte| byte == body.schema.end()).next()?;
    if first.starts_with(b"{") {
        return json::check(first).is_ok().then_some(Format::JsonLines);
    }
    let is_table = |sample: &Sample| {
        let (Some((header, rows)), Some(syntax)) = (sample.rows.split_first(), sample.syntax) else { return false };
        let (names, mut seen) = (&header.cells, HashSet::new());
        let is_year = |name: &&Vec<u8>| matches!(name[..], [b'1', b'9', _, _] | [b'2', b'0', _, _]);
        let has_years = names.iter().filter(is_year).count() > 1;
        // Prose has a space after its commas, and a record has a number, a path or an address in it.
        let is_name = |(field, name): (usize, &Vec<u8>)| {
            let has_marks = matches!(name[..], [b' ' | b'/', ..])
                || name.iter().any(|byte| b"@=\t".contains(byte))
                || name.windows(2).any(|pair| pair == b"//");
            name.len() <= 100
                && !has_marks
                && (!is_numeric(name) || (has_years && is_year(&name)))
                && (field == 0 || !name.is_empty())
        };
        let is_shaped = match &names[..] {
            [name] => {
                let is_number = |row: &SampleRow| matches!(&row.cells[..], [cell] if cell.is_empty() || (is_numeric(cell) && !cell.contains(&b'\t')));
                !name.contains(&b' ') && !rows.is_empty() && rows.iter().all(is_number)
            }
            _ => sample.width == names.len() && 2 * sample.score() > sample.rows.len() && !syntax.padded,
        };
        is_shaped && names.iter().enumerate().all(is_name) && names.iter().all(|name| seen.insert(name))
    };
    let sample = samples(table, body, Format::Csv).into_iter().find(is_table)?;
    Some(if sample.separator() == Some(b'\t') { Format::Tsv } else { Format::Csv })
}

/// How the first line ends. Old Macs, and spreadsheets on new ones when asked, end lines with CR alone.
fn line_end(table: &Table, head: &[u8]) -> &'static [u8] {
    let mut quoted = false;
    let unquoted_end = |byte: &u8| {
        quoted ^= *byte == b'"' && table.format == Format::Csv;
        !quoted && *byte == b'\n'
    };
    let line_feed = head.iter().position(unquoted_end);
    let lone_return = || head.windows(2).any(|pair| pair[0] == b'\r' && pair[1] != b'\n');
    let has_fields = table.format != Format::Lines || !table.columns.is_empty();
    match line_feed.or_else(|| memchr::memchr(b'\n', head).filter(|_| !lone_return())) {
        // Python's csv module writes this on Windows, to a file that was opened as text.
        Some(end) if has_fields && head[..end].ends_with(b"\r\r") => b"\r\r\n",
        Some(end) if head[..end].ends_with(b"\r") => b"\r\n",
        None if has_fields && head.contains(&b'\r') => b"\r",
        _ => b"\n",
    }
}

/// Whether JSON is one array of objects, or starts with a value that spans lines.
fn is_document(body: &[u8], end: u8, whole: bool) -> bool {
    let mut lines = body.split(|&byte| byte == end).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let is_list = first.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
    match json::check(first) {
        Ok(()) => (is_list || first == b"[]") && whole && lines.next().is_none(),
        Err(_) => {
            let mut record = Vec::new();
            document::to_lines(
                &body.trim_ascii_start()[..body.trim_ascii_start().len().min(SAMPLE_BYTES)],
                1,
                &mut record,
            );
            is_list
                || first == b"["
                || first == b"{"
                || (first.starts_with(b"{") && json::check(record.trim_ascii()).is_ok())
        }
    }
}

fn json_schema(table: &Table, mut schema: Schema, body: &[u8]) -> Result<Schema> {
    /// The names are for messages, and for the columns of a table that is made of the records.
    const MOST_NAMES: usize = 20_000;
    if table.header == Some(true) || table.separator.is_some() {
        return Err(Error::usage("JSON Lines has no header and no separator"));
    }
    let (body, end) = (body.trim_ascii_start(), schema.end());
    let first = body.split(|&byte| byte == end).next().unwrap_or_default();
    let is_parsed = !table.takes_whole_records() && !table.skip_malformed;
    let mut sample = body[..body.len().min(SAMPLE_BYTES.max(first.len()))].split(|&byte| byte == end).take(100);
    if is_parsed
        && !first.is_empty()
        && !sample.any(|line| line.trim_ascii_start().starts_with(b"{") || json::check(line).is_ok())
    {
        return Err(Error::data(
            "its first lines are not JSON; say what they are with --format, or in a join --right-format",
        ));
    }
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    let records = body[..body.len().min(SAMPLE_BYTES.max(first.len()))].split(|&byte| byte == end);
    for record in records.clone().take(100) {
        json::members(record, |name, _| {
            if names.len() < MOST_NAMES && seen.insert(name) {
                names.push(json::unescape(name));
            }
        });
    }
    schema.loose = loose_columns(records, &table.columns);
    (schema.names, schema.selected) = (Some(names), (0..table.columns.len()).collect());
    Ok(schema)
}

fn log_schema(table: &Table, schema: Schema, body: &[u8]) -> Result<Schema> {
    if table.header == Some(true) || table.separator.is_some() {
        return Err(Error::usage("an access log has no header and no separator"));
    }
    let lines = body[..body.len().min(SAMPLE_BYTES)].split(|&byte| byte == schema.end()).map(<[u8]>::trim_ascii_end);
    let log = table
        .schema()
        .map_or_else(|| access_log::Shape::of(lines, &table.columns, table.all_fields), |first| first.log);
    let names = log.names();
    Ok(Schema { log, selected: resolve(table, Some(&names))?, width: names.len(), names: Some(names), ..schema })
}

/// Fails if `body`, which `blanks` has split at blanks, is plainly CSV or JSON.
fn refuse_blanks_in_csv(body: Body<'_>, blanks: &Sample) -> Result<()> {
    let first = body.bytes[blanks.rows[0].range.clone()].trim_ascii();
    let mut is_json = false;
    json::members(first, |_, _| is_json = first.ends_with(b"}"));
    let blanks_fit = blanks.score() == blanks.rows.len() || first.contains(&b'\t');
    let is_csv = [b',', b';'].into_iter().any(|separator| {
        // Prose and logs have commas too, but with a space after, and fewer than they have blanks.
        if blanks_fit || !first.contains(&separator) || first.windows(2).any(|pair| pair == [separator, b' ']) {
            return false;
        }
        let sample = body.sample(Format::Csv, Some(separator), None);
        sample.rows.len() > 1 && sample.score() == sample.rows.len() && blanks.rows[0].cells.len() <= 2 * sample.width
    });
    let format = if is_json { "jsonl" } else { "csv" };
    if is_json || is_csv {
        let advice = format!("say --format {format}, or -t ' ' to split it at spaces after all");
        return Err(Error::usage(format!(
            "this looks like {format}, but its fields would be split at blanks; {advice}"
        )));
    }
    Ok(())
}

/// Fails if every row has the same tabs, and splitting at those would make the selected columns other than `blanks`.
fn refuse_blanks_in_tsv(table: &Table, body: Body<'_>, blanks: &Sample) -> Result<()> {
    let tabs = body.sample(Format::Lines, Some(b'\t'), Some(Quotes::None));
    let fields =
        || table.columns.iter().filter_map(|column| column.number?.checked_sub(1)).filter(|&field| field < tabs.width);
    let differs = |(tabs, blanks): (&SampleRow, &SampleRow)| {
        fields().any(|field| tabs.cells[field].trim_ascii() != blanks.cells.get(field).map_or(&[][..], Vec::as_slice))
    };
    let regular = tabs.rows.len() > 1 && tabs.score() == tabs.rows.len() && blanks.score() < blanks.rows.len();
    if regular && tabs.rows.iter().zip(&blanks.rows).any(differs) {
        return Err(Error::usage(
            "this looks tab-separated, but its fields would be split at blanks; say -t '\\t', or -t ' '",
        ));
    }
    Ok(())
}

/// Whether `cell` is a number, perhaps with a unit, whose comma cannot be a thousands mark.
fn has_decimal_comma(cell: &[u8]) -> bool {
    let text = as_text(cell);
    let Some((whole, fraction)) = text.trim_matches(|c: char| !c.is_alphanumeric()).split_once(',') else {
        return false;
    };
    let digits =
        |text: &str, also: u8| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == also);
    digits(whole, b'.') && digits(fraction, b'0') && (fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0'))
}

/// Makes a `later` file's rows stand with those of the `first`, or fails if they cannot.
pub(super) fn align(first: &Schema, later: &mut Schema, uses_fields: bool) -> Result<()> {
    if first.end() != later.end() {
        return Err(Error::data("some inputs end their lines with CR alone, and others do not; save them alike"));
    }
    if first.format != later.format {
        let [first, later] = [first.format, later.format].map(Format::name);
        return Err(Error::data(format!("it is {later}, but the first input is {first}")));
    }
    let names = |schema: &Schema| schema.header().into_iter().flatten().map(|name| loosely(name)).collect::<Vec<_>>();
    let (wanted, own) = (names(first), names(later));
    if wanted != own || first.selected != later.selected {
        let mut fields: HashMap<_, _> = own.iter().zip(0..).collect();
        later.order = wanted.iter().map(|name| fields.remove(name)).collect();
        if later.order.is_none() || own.len() != wanted.len() || own.is_empty() {
            let [first, later] = [wanted, own].map(|names| names.join(", "));
            let error = Error::data(format!("its columns are {later}, but those of the first input are {first}"));
            return Err(error.assuming(Assumed::Headers));
        }
        (later.names, later.selected) = (first.names.clone(), first.selected.clone());
    }
    let [wants_padding, has_padding] = [first, &*later].map(|schema| schema.syntax.is_some_and(|syntax| syntax.padded));
    if wants_padding != has_padding && first.separator == later.separator {
        later.order = later.order.take().or_else(|| Some((0..later.width).collect()));
    }
    later.gains_padding = wants_padding;
    if first.separator != later.separator && (uses_fields || first.width > 1) {
        let [first, later] = [first.separator, later.separator].map(|separator| char::from(separator.unwrap_or(b' ')));
        return Err(Error::data(format!(
            "its fields are split at {later:?}, but those of the first input at {first:?}"
        )));
    }
    Ok(())
}
