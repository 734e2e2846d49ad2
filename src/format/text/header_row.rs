//! Chooses the separator of a table, and the row that is its header among the titles and notes above it.

use std::collections::HashSet;

use super::column::Column;
use super::sample::{Body, Sample, SampleRow};
use super::{Format, Table};
use crate::base::error::{Error, Result};

/// A preamble has no more rows than this.
const LONGEST_PREAMBLE: usize = 30;

/// How many of the columns that are asked for by name are among `names`; `None` unless all that have to be are.
pub(super) fn evidence(table: &Table, names: &[Vec<u8>]) -> Option<usize> {
    let named = table.columns.iter().filter(|column| column.is_surely_named());
    let found = |column: &Column| column.resolve(Some(names)).map_or(column.optional.then_some(0), |_| Some(1));
    named.map(found).sum::<Option<usize>>().filter(|&found| found > 0)
}

/// Whether the header is one short because each row starts with its name, as R writes tables.
pub(super) fn has_row_names(body: Body<'_>, sample: &Sample) -> bool {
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

/// The sample whose separator is meant, and the row of it that is the header, or else the first record.
pub(super) fn choose<'s>(
    table: &Table,
    body: Body<'_>,
    samples: &'s [Sample],
    has_header: bool,
) -> Result<(&'s Sample, usize)> {
    let (format, may_have_title) = (body.schema.format, has_header && table.skip_lines.is_none());
    let titles = |sample: &Sample| if may_have_title { sample.first_regular() } else { 0 };
    if has_header {
        let likeliest = &samples[0];
        let samples = || samples.iter().filter(|sample| !sample.rows.is_empty());
        // A title can be the very word that a column is called, so a first row of one cell is tried last.
        let first_rows = |sample: &'s Sample| {
            let under_preamble = later_header(sample, 0).filter(|_| may_have_title);
            (!sample.rows[0].has_one_cell()).then_some(0).into_iter().chain([titles(sample)]).chain(under_preamble)
        };
        let likely = samples().flat_map(|sample| first_rows(sample).map(move |row| (sample, row)));
        let mut candidates = likely.chain(samples().map(|sample| (sample, 0)));
        let named = candidates.find(|(sample, row)| evidence(table, &sample.rows[*row].cells).is_some());
        if named.is_some() || table.columns.iter().any(Column::is_surely_named) {
            return Ok(named.unwrap_or((likeliest, titles(likeliest))));
        }
    }
    let is_open = table.header.is_none() && body.schema.names.is_none();
    if is_open && format != Format::Lines && table.columns.iter().any(|column| !column.optional) {
        return Err(Error::usage("columns are given by number alone, so say --header or --no-header"));
    }
    let best = by_separator(samples, has_header)?;
    let (mut row, first) = (titles(best), &best.rows[0]);
    if first.cells.len() > best.width || format == Format::Lines {
        row = 0;
    }
    let skipping = |row: usize| body.lines_before(&best.rows[row]);
    if let Some(later) = later_header(best, row).filter(|_| may_have_title && format != Format::Lines) {
        let lines = skipping(later);
        return Err(Error::data(format!(
            "line {} looks like its header; say --skip-lines {lines} if the lines above it are a preamble, or else \
             --skip-lines 0",
            lines + 1
        )));
    }
    // One cell with an empty row under it is a title. Anything else might as well be the header.
    if row == 0 || (first.has_one_cell() && best.follows_gap(row)) {
        return Ok((best, row));
    }
    Err(Error::data(format!(
        "its first row has fewer cells than the rest; say --skip-lines {} if that is a title, or else --skip-lines 0",
        skipping(row)
    )))
}

/// The sample that RFC 4180 reads, unless another separator fits as well; else the one that fits best.
fn by_separator(samples: &[Sample], has_header: bool) -> Result<&Sample> {
    let is_rival = |other: &Sample, commas: &Sample| match &other.rows[..] {
        _ if commas.width > 1 => other.is_strict && other.width > 1,
        [first, ..] if first.cells.len() > 1 || !has_header => other.score() > 0,
        // The one column may be a title above a table that has another separator.
        [first, rest @ ..] => {
            let row = other.first_regular();
            let is_sentence = first.cells[0].contains(&b' ') && other.score() == rest.len();
            row > 0 && (is_sentence || other.follows_gap(row) || numeric_columns(other, row).next().is_some())
        }
        [] => false,
    };
    let (commas, others): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| sample.separator() == Some(b','));
    if let [commas] = commas[..]
        && commas.is_strict
        && !others.iter().any(|other| is_rival(other, commas))
    {
        return Ok(commas);
    }
    let best = &samples[0];
    // Where two separators split as many rows alike, the quotes may show which is meant.
    match samples.get(1).filter(|rival| rival.score() > 0 && rival.score() == best.score()) {
        Some(rival) if rival.is_strict != best.is_strict => Ok(if rival.is_strict { rival } else { best }),
        Some(rival) => {
            let [one, two] = [best, rival].map(|sample| char::from(sample.separator().unwrap_or(b' ')));
            Err(Error::data(format!("its fields could be split at {one:?} or at {two:?}; say which with -t")))
        }
        None => Ok(best),
    }
}

/// Whether a cell is a number or a date, by its look alone.
pub(super) fn is_numeric(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit) && !cell.iter().any(u8::is_ascii_alphabetic)
}

/// Whether `text` is a number such as `-1502,5`.
pub(super) fn is_decimal_with_comma(text: &[u8]) -> bool {
    let mut parts = text.strip_prefix(b"-").unwrap_or(text).split(|&byte| byte == b',');
    parts.clone().count() == 2 && parts.all(|part| !part.is_empty() && part.iter().all(u8::is_ascii_digit))
}

/// Whether `commas` has one name above numbers with decimal commas, as a sheet of one column is saved in much of Europe.
pub(super) fn is_one_decimal_column(body: Body<'_>, commas: &Sample) -> bool {
    let [first, rows @ ..] = &commas.rows[..] else { return false };
    let mut split = rows.iter().filter(|row| row.cells.len() > 1).peekable();
    commas.separator() == Some(b',')
        && first.cells.len() == 1
        && split.peek().is_some()
        && split.all(|row| is_decimal_with_comma(body.bytes[row.range.clone()].trim_ascii_end()))
}

/// The columns in which `row` is like a header: it has only words, and the next five cells under that word are numbers.
fn numeric_columns(sample: &Sample, row: usize) -> impl Iterator<Item = usize> {
    let names = &sample.rows[row].cells;
    let below = sample.rows[row + 1..].iter().take_while(move |below| below.cells != *names);
    let is_word = |cell: &Vec<u8>| !is_numeric(cell) && (cell.is_empty() || !crate::value::text::is_missing_mark(cell));
    let width = if names.iter().all(is_word) { names.len() } else { 0 };
    (0..width).filter(move |&column| {
        let cells = below.clone().filter_map(|row| row.cells.get(column)).filter(|cell| !cell.is_empty());
        !names[column].is_empty() && cells.clone().next().is_some() && cells.take(5).all(|cell| is_numeric(cell))
    })
}

/// A row under `first` that is more like a header than that is, as the row under a bank's notes on the account is.
///
/// Such a row stands out, by an empty row above it or by its many cells. And either it has words above numbers, or it is
/// the first after a gap under a label such as `Account:`.
fn later_header(sample: &Sample, first: usize) -> Option<usize> {
    let filled = |row: usize| sample.rows[row].cells.iter().filter(|cell| !cell.is_empty()).count();
    let is_label = sample.rows[first].cells.first().is_some_and(|cell| cell.ends_with(b":"));
    let is_note = is_label || sample.rows[first].cells.iter().any(|cell| is_numeric(cell));
    (first + 1..sample.rows.len().min(LONGEST_PREAMBLE)).find(|&row| {
        let cells = &sample.rows[row].cells;
        let has_no_number = |column: usize| {
            !sample.rows[first..row].iter().filter_map(|above| above.cells.get(column)).any(|cell| is_numeric(cell))
        };
        let is_under_labels =
            is_label && sample.follows_gap(row) && !cells.iter().any(|cell| is_numeric(cell) || cell.ends_with(b":"));
        // A header may leave one column without a name.
        let unnamed = usize::from(row == first + 1 && !is_note && filled(first) > 1);
        (sample.follows_gap(row) || (first..row).all(|above| filled(row) > filled(above) + unnamed))
            && filled(row) > 1
            && *cells != sample.rows[first].cells
            && (is_under_labels || numeric_columns(sample, row).any(|column| is_note || has_no_number(column)))
    })
}

/// Takes the comment mark or the label off the `names` of a header such as `# x y z` or `#Fields: date time`, if the `rows`
/// under it have no field for that. It fails if a header that is a comment still has too many names.
pub(super) fn drop_labels(names: &mut Vec<Vec<u8>>, rows: &[SampleRow], is_comment: bool) -> Result<()> {
    let is_label = |name: &&Vec<u8>| {
        let word = &name[name.iter().take_while(|byte| b"#%/!;".contains(byte)).count()..];
        !name.is_empty() && (word.is_empty() || word.ends_with(b":") || word.eq_ignore_ascii_case(b"fields"))
    };
    let is_comment =
        is_comment || names.first().is_some_and(|first| first.starts_with(b"#") || first.starts_with(b"%"));
    let widths = || rows.iter().map(|row| row.cells.len());
    let usual = widths().max_by_key(|&width| (widths().filter(|&own| own == width).count(), width));
    let excess = names.len().saturating_sub(usual.unwrap_or(usize::MAX));
    names.drain(..names.iter().take(excess).take_while(is_label).count());
    match widths().max() {
        Some(widest) if is_comment && widest < names.len() => Err(Error::data(format!(
            "its header is a comment with {} names, but the rows have {widest} fields; give the columns by number, with \
             --comment and --no-header",
            names.len()
        ))),
        _ => Ok(()),
    }
}
