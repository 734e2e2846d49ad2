//! Reads the start of a table: its line ends, its separator, and which row is the header.
//!
//! A choice is made only on evidence, chiefly that the columns asked for are there. Without it, the error names the
//! option that settles the matter.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::column::{Column, loosely};
use super::format::ABSENT;
use super::json::{document, loose_columns};
use super::sample::{Body, SAMPLE_BYTES, Sample, SampleRow};
use super::syntax::{Quotes, Syntax};
use super::{Format, Schema, Table, lines};
use crate::error::{Error, Result};
use crate::text::as_text;
use crate::text::json;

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
    let (mut comments, mut last_comment) = (at..at, at);
    while at < head.len() && table.is_comment(&head[at..]) {
        (last_comment, at) = (at, next_line(at));
    }
    comments.end = at;
    let mut start = Start { schema: None, comments, header: at..at, records: at };
    let bytes = &head[at..];
    if !whole && bytes.len() <= table.comments.iter().map(Vec::len).max().unwrap_or(0) {
        return Ok(None);
    }
    let mut header = table.header;
    if table.format == Format::Lines && header.is_none() && table.columns.iter().any(Column::is_surely_named) {
        if let (Some(names), false) = (names_in_comment(table, &head[last_comment..at]), last_comment == at) {
            schema.names = Some(names);
        } else if let Some(format) = guess_format(table, Body { bytes, whole, schema: &schema }) {
            schema.format = format;
        }
    }
    header = header.or(matches!(schema.format, Format::Csv | Format::Tsv).then_some(true));
    start.schema = match schema.format {
        Format::Lines if table.takes_whole_records() && header != Some(true) => Some(schema),
        Format::JsonLines if is_document(bytes, end, whole) => {
            let (records, mut lines) = (bytes.trim_ascii_start(), Vec::new());
            start.records = head.len() - records.strip_prefix(b"[").unwrap_or(records).len();
            let is_array = records.starts_with(b"[");
            if is_array && whole && !records.trim_ascii_end().ends_with(b"]") {
                return Err(document::cut_off());
            }
            document::to_lines(&head[start.records..], SAMPLE_BYTES, &mut lines);
            Some(json_schema(table, Schema { is_document: true, is_array, line_end: b"\n", ..schema }, &lines)?)
        }
        Format::JsonLines => Some(json_schema(table, schema, bytes)?),
        Format::AccessLog => Some(log_schema(table, schema)?),
        _ => return read_fields(table, Body { bytes, whole, schema: &schema }, header == Some(true), start),
    };
    Ok(Some(start))
}

fn read_fields(table: &Table, body: Body<'_>, has_header: bool, mut start: Start) -> Result<Option<Start>> {
    let (mut schema, at) = (body.schema.clone(), start.records);
    let samples = samples(table, body, schema.format);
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
        row_names.map_or_else(|| choose(table, &samples, has_header, schema.format), |sample| Ok((sample, 0)))?;
    let first = &sample.rows[row];
    if has_header {
        schema.names = Some(row_names.map(|_| Vec::new()).into_iter().chain(first.cells.iter().cloned()).collect());
        (start.header, start.records) = (at + first.range.start..at + first.range.end, at + first.range.end);
    }
    schema.width = schema.names.as_ref().map_or(first.cells.len(), Vec::len);
    (schema.separator, schema.syntax) = (sample.separator(), sample.syntax);
    schema.syntax.iter_mut().for_each(|syntax| syntax.width = schema.width);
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
            b",;\t|".iter().filter(|&&byte| byte == b',' || head.contains(&byte)).map(|&byte| Some(byte)).collect()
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

/// How many of the columns that are asked for by name are among `names`; `None` unless all that have to be are.
fn evidence(table: &Table, names: &[Vec<u8>]) -> Option<usize> {
    let named = table.columns.iter().filter(|column| column.is_surely_named());
    let found = |column: &Column| column.resolve(Some(names)).map_or(column.optional.then_some(0), |_| Some(1));
    named.map(found).sum::<Option<usize>>().filter(|&found| found > 0)
}

/// The names in the last comment, such as VCF's `#CHROM` line, if it has those that are asked for.
fn names_in_comment(table: &Table, line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let line = table.comments.iter().find_map(|mark| line.strip_prefix(&mark[..]))?.trim_ascii();
    let names: Vec<_> = match table.separator {
        Some(separator) => line.split(|&byte| byte == separator).map(<[u8]>::to_vec).collect(),
        None => crate::scan::words(line).map(<[u8]>::to_vec).collect(),
    };
    evidence(table, &names).map(|_| names)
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
    for record in body[..body.len().min(SAMPLE_BYTES.max(first.len()))].split(|&byte| byte == end).take(100) {
        json::members(record, |name, _| {
            if names.len() < MOST_NAMES && seen.insert(name) {
                names.push(json::unescape(name));
            }
        });
    }
    schema.loose = loose_columns(first, &table.columns);
    (schema.names, schema.selected) = (Some(names), (0..table.columns.len()).collect());
    Ok(schema)
}

fn log_schema(table: &Table, schema: Schema) -> Result<Schema> {
    if table.header == Some(true) || table.separator.is_some() {
        return Err(Error::usage("an access log has no header and no separator"));
    }
    let names = lines::LOG_COLUMNS.map(Vec::from).to_vec();
    Ok(Schema { selected: resolve(table, Some(&names))?, width: names.len(), names: Some(names), ..schema })
}

/// Whether the header is one short because each row starts with its name, as R writes tables.
fn has_row_names(body: Body<'_>, sample: &Sample) -> bool {
    let [header, rows @ ..] = &sample.rows[..] else { return false };
    // R quotes the names of the rows if it quotes those of the columns, and writes no empty cell for a missing value.
    let is_quoted = |row: &SampleRow| body.bytes[row.range.start] == b'"';
    let is_from_r = if is_quoted(header) { rows.iter().all(is_quoted) } else { sample.separator() == Some(b'\t') };
    let mut names = HashSet::new();
    is_from_r
        && sample.syntax.is_some()
        && header.cells.len() > 1
        && rows.first().is_some_and(|first| first.range.start == header.range.end)
        && rows.iter().all(|row| row.cells.len() == header.cells.len() + 1 && names.insert(&row.cells[0]))
        && 10 * rows.iter().filter(|row| row.cells.last().is_some_and(Vec::is_empty)).count() < rows.len()
}

/// The sample with the right separator, and its row that is the header, or else the first record.
fn choose<'s>(table: &Table, samples: &'s [Sample], has_header: bool, format: Format) -> Result<(&'s Sample, usize)> {
    let best = &samples[0];
    let titles = |sample: &Sample| if has_header && table.skip_lines.is_none() { sample.first_regular() } else { 0 };
    if has_header {
        let samples = || samples.iter().filter(|sample| !sample.rows.is_empty());
        // A title can be the very word that a column is called, so a first row of one cell is tried last.
        let first_rows =
            |sample: &'s Sample| (!sample.rows[0].has_one_cell()).then_some(0).into_iter().chain([titles(sample)]);
        let likely = samples().flat_map(|sample| first_rows(sample).map(move |row| (sample, row)));
        let mut candidates = likely.chain(samples().map(|sample| (sample, 0)));
        let named = candidates.find(|(sample, row)| evidence(table, &sample.rows[*row].cells).is_some());
        if named.is_some() || table.columns.iter().any(Column::is_surely_named) {
            return Ok(named.unwrap_or((best, titles(best))));
        }
    }
    if table.header.is_none() && format != Format::Lines && table.columns.iter().any(|column| !column.optional) {
        return Err(Error::usage("columns are given by number alone, so say --header or --no-header"));
    }
    if let Some(rival) = samples.get(1).filter(|rival| rival.score() > 0 && rival.score() == best.score()) {
        let [one, two] = [best, rival].map(|sample| char::from(sample.separator().unwrap_or(b' ')));
        return Err(Error::data(format!("its fields could be split at {one:?} or at {two:?}; say which with -t")));
    }
    let (row, first) = (titles(best), &best.rows[0]);
    if row == 0 || first.cells.len() > best.width || format == Format::Lines {
        return Ok((best, 0));
    }
    // One cell with an empty row under it is a title. Anything else might as well be the header.
    if first.has_one_cell() && best.rows[row - 1].range.end < best.rows[row].range.start {
        return Ok((best, row));
    }
    Err(Error::data(format!(
        "its first row has fewer cells than the rest; say --skip-lines {row} if that is a title, or else --skip-lines 0"
    )))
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
            return Err(Error::data(format!("its columns are {later}, but those of the first input are {first}")));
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
