//! The logs of web servers: `[vhost] host ident user [time] "request" status bytes ["referer" "agent"] [extra ...]`.

use std::net::IpAddr;
use std::ops::Range;

use super::batch::Layout;
use super::column::Column;
use crate::base::scan::nearest;

/// The columns that every log has.
const COLUMNS: [&str; 10] =
    ["host", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent"];
const MOST_EXTRAS: usize = 64;

/// The columns that a log has after those: `extra1` and so on, and then `vhost`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape {
    extras: usize,
    has_vhost: bool,
    /// Whether all the columns are written, so that a line which has more would lose those.
    is_complete: bool,
}

impl Shape {
    /// It has the columns that its first `lines` have, and those that are `wanted`.
    pub(super) fn of<'a>(lines: impl Iterator<Item = &'a [u8]>, wanted: &[Column], is_complete: bool) -> Self {
        let mut shape = Self { is_complete, ..Self::default() };
        for (line, entry) in lines.take(100).filter_map(|line| Some((line, Entry::parse(line)?))) {
            shape.extras = shape.extras.max(extras(line, entry.end).take(MOST_EXTRAS).count());
            shape.has_vhost |= !entry.vhost.is_empty();
        }
        for column in wanted.iter().filter(|column| !column.exact) {
            let by_name = || column.name.strip_prefix("extra")?.parse().ok();
            let extra = column.number.map(|number| number.saturating_sub(COLUMNS.len())).or_else(by_name);
            shape.extras = shape.extras.max(extra.filter(|&extra| extra <= MOST_EXTRAS).unwrap_or(0));
            shape.has_vhost |= column.name == "vhost";
        }
        shape
    }

    pub(super) fn names(self) -> Vec<Vec<u8>> {
        let extras = (1..=self.extras).map(|number| format!("extra{number}").into());
        COLUMNS.map(Vec::from).into_iter().chain(extras).chain(self.has_vhost.then(|| b"vhost".into())).collect()
    }

    /// Adds the fields of the `line` at `start`. It adds nothing, and gives the reason, if that does not fit.
    pub(super) fn split(self, line: &[u8], start: usize, layout: &mut Layout) -> Result<(), String> {
        let entry = Entry::parse(line).ok_or("the line is not in the common or the combined log format");
        let Entry { fields, vhost, end } = entry?;
        let has_more = || extras(line, end).skip(self.extras).any(|extra| !extra.is_empty());
        if self.is_complete && ((!self.has_vhost && !vhost.is_empty()) || has_more()) {
            let advice = "name all the columns with --columns, such as vhost or extra1";
            return Err(format!("the line has a field that the first lines lack; {advice}"));
        }
        layout.bounds.extend_from_slice(
            fields.map(|field| Layout::bounds_of(start + field.start, start + field.end)).as_flattened(),
        );
        let mut push = |field: Range<usize>| layout.push_field(start + field.start, start + field.end);
        extras(line, end).chain(std::iter::repeat(0..0)).take(self.extras).for_each(&mut push);
        self.has_vhost.then_some(vhost).into_iter().for_each(push);
        Ok(())
    }
}

/// Where the parts of a line lie.
struct Entry {
    fields: [Range<usize>; COLUMNS.len()],
    vhost: Range<usize>,
    /// Where the last of `fields` ends, with any closing quote.
    end: usize,
}

impl Entry {
    #[inline]
    fn parse(line: &[u8]) -> Option<Self> {
        let (mut vhost, mut host) = (0..0, word(line, 0)?);
        let mut ident = word(line, host.end + 1)?;
        let mut user = until(line, b'[', ident.end + 1).filter(|user| user.len() > 1)?;
        // A user's name can have spaces, but then the ident before it is `-`. So any other extra word is in front.
        if line[ident.clone()] != *b"-" && line[user.start..user.end - 1].contains(&b' ') {
            let first = str::from_utf8(&line[host.clone()]).ok()?;
            let is_client = first.ends_with(',') || first.parse::<IpAddr>().is_ok();
            (vhost, host, ident) = (host, ident, word(line, user.start)?);
            user.start = ident.end + 1;
            (line[ident] == *b"-" && !is_client && user.len() > 1).then_some(())?;
        }
        let time = until(line, b']', user.end + 1)?;
        let request = quoted(line, time.end + 2)?;
        let status = word(line, request.end + 2)?;
        let bytes = word(line, status.end + 1)?;
        let referer = quoted(line, bytes.end + 1);
        let agent = referer.as_ref().and_then(|referer| quoted(line, referer.end + 2));
        let end = agent.as_ref().or(referer.as_ref()).map_or(bytes.end, |last| last.end + 1);

        // A request that is not `METHOD path`, such as the `-` of a timeout, has none of its three parts.
        let (mut method, mut path, mut protocol) = (0..0, 0..0, 0..0);
        if let Some(first) = until(line, b' ', request.start).filter(|first| first.end < request.end) {
            (path, method) = (first.end + 1..request.end, first);
            let last_space = line[path.clone()].iter().rposition(|&byte| byte == b' ').map(|at| path.start + at);
            if let Some(space) = last_space.filter(|&space| line[space + 1..].starts_with(b"HTTP/")) {
                (path.end, protocol) = (space, space + 1..request.end);
            }
        }
        let (user, referer, agent) = (user.start..user.end - 1, referer.unwrap_or_default(), agent.unwrap_or_default());
        let fields = [host, user, time, method, path, protocol, status, unless_dash(line, bytes), referer, agent];
        Some(Self { fields, vhost, end })
    }
}

/// The words and the quoted texts from `at` on.
fn extras(line: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        at += line.get(at..)?.iter().position(|byte| !byte.is_ascii_whitespace())?;
        let field = quoted(line, at).or_else(|| word(line, at))?;
        at = field.end + 1;
        Some(unless_dash(line, field))
    })
}

/// A server writes `-` where it has no value.
fn unless_dash(line: &[u8], field: Range<usize>) -> Range<usize> {
    if line[field.clone()] == *b"-" { 0..0 } else { field }
}

#[inline(always)]
fn until(line: &[u8], byte: u8, from: usize) -> Option<Range<usize>> {
    Some(from..from + nearest(line.get(from..)?, [byte; 2])?)
}

#[inline(always)]
fn word(line: &[u8], from: usize) -> Option<Range<usize>> {
    until(line, b' ', from).or((from < line.len()).then_some(from..line.len()))
}

/// The text inside the quotes that open at `open`. Servers write a quote inside them as `\"` or as `\x22`.
#[inline(always)]
fn quoted(line: &[u8], open: usize) -> Option<Range<usize>> {
    let mut at = open + usize::from(line.get(open) == Some(&b'"'));
    while at > open {
        at += nearest(line.get(at..)?, *b"\"\\")?;
        if line[at] == b'"' {
            return Some(open + 1..at);
        }
        at += 2;
    }
    None
}
