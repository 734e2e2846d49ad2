//! One spelling for each JSON value, so that values are equal if their texts are.
//!
//! It has no white space, its members in the order of their names, the fewest escapes, and the shortest numbers.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use crate::Cells;
use crate::value::number::{Marks, Number};
use crate::value::text::json::{self, Child, Malformed};

/// The `values` of a column that is `spelt` so, with its arrays and objects in their canonical form.
pub(super) fn of_column<'a>(spelt: &Cells<'_>, values: Cells<'a>) -> Cells<'a> {
    let is_container = |value: &[u8]| matches!(value, [b'[' | b'{', ..]);
    if !spelt.iter().any(is_container) {
        return values;
    }
    let mut tree = Tree::default();
    Cells::written(values.len(), |row, out| {
        if !(is_container(spelt.get(row)) && tree.write(spelt.get(row), out)) {
            values.copy(row, out);
        }
    })
}

/// The canonical form of each record. A line that is not JSON stays as it is.
pub(super) fn of_records<'r>(count: usize, record: impl Fn(usize) -> &'r [u8]) -> Cells<'static> {
    let mut tree = Tree::default();
    Cells::written(count, |row, out| {
        if !tree.write(record(row).trim_ascii(), out) {
            out.extend_from_slice(record(row));
        }
    })
}

/// Whether two spellings are of the same value. An empty one is the same only as itself.
pub(crate) fn is_same_json(one: &[u8], other: &[u8]) -> bool {
    one == other || {
        let canonical = of_records(2, |index| [one, other][index]);
        canonical.get(0) == canonical.get(1)
    }
}

/// Whether `text` is a number with no sign, zero or exponent that it could do without.
#[inline]
pub(super) fn is_shortest_number(text: &[u8]) -> bool {
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = size.split_at(size.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let is_fraction = matches!(rest, [b'.', digits @ .., b'1'..=b'9'] if digits.iter().all(u8::is_ascii_digit));
    matches!(whole, [b'0'] | [b'1'..=b'9', ..]) && (rest.is_empty() || is_fraction) && text != b"-0"
}

fn shortest_string(spelt: &[u8]) -> Cow<'_, [u8]> {
    if !json::has_escapes(spelt) {
        return spelt.into();
    }
    let mut shortest = Vec::with_capacity(spelt.len());
    json::write_string(&json::unescape(spelt), &mut shortest);
    shortest.into()
}

/// The values inside one that is being written. A value is parsed once and copied once, however deep it lies.
#[derive(Default)]
struct Tree<'j> {
    /// Those of a container are together, and in their canonical order.
    children: Vec<Node<'j>>,
    /// The children of the containers that have not ended yet.
    open: Vec<Node<'j>>,
}

struct Node<'j> {
    /// It is empty in an array.
    name: Cow<'j, [u8]>,
    spelt: &'j [u8],
    children: Range<usize>,
}

impl<'j> Tree<'j> {
    /// Appends the canonical form of `value`, and tells whether that is JSON.
    fn write(&mut self, value: &'j [u8], out: &mut Vec<u8>) -> bool {
        self.children.clear();
        self.open.clear();
        let is_json = json::whole(value, |at| self.read(value, Cow::default(), at, 0)).is_ok();
        self.open.last().filter(|_| is_json).into_iter().for_each(|root| self.write_node(root, out));
        is_json
    }

    /// Adds the value that starts `at` to the open ones, and gives its end.
    #[inline(always)]
    fn read(&mut self, json: &'j [u8], name: Cow<'j, [u8]>, at: usize, depth: u32) -> Result<usize, Malformed> {
        let (end, children) = match json.get(at) {
            Some(b'{' | b'[') => self.read_container(json, at, depth)?,
            _ => (json::value_end(json, at, depth)?, 0..0),
        };
        self.open.push(Node { name, spelt: &json[at..end], children });
        Ok(end)
    }

    fn read_container(&mut self, json: &'j [u8], at: usize, depth: u32) -> Result<(usize, Range<usize>), Malformed> {
        let base = self.open.len();
        let end = json::each_child(json, at, depth, |child, at| {
            let name = if let Child::Member(name) = child { shortest_string(name) } else { Cow::default() };
            self.read(json, name, at, depth + 1)
        })?;
        if json[at] == b'{' {
            self.open[base..].sort_by(|one, other| one.name.iter().cmp(&*other.name));
        }
        let first = self.children.len();
        self.children.extend(self.open.drain(base..));
        Ok((end, first..self.children.len()))
    }

    fn write_node(&self, node: &Node<'_>, out: &mut Vec<u8>) {
        match node.spelt {
            [open @ (b'{' | b'['), .., close] => {
                out.push(*open);
                for (index, child) in self.children[node.children.clone()].iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    if *open == b'{' {
                        out.extend_from_slice(&child.name);
                        out.push(b':');
                    }
                    self.write_node(child, out);
                }
                out.push(*close);
            }
            value @ [b'"', ..] => out.extend_from_slice(&shortest_string(value)),
            value if is_shortest_number(value) && value.len() <= 20 => out.extend_from_slice(value),
            value => match Number::parse(value, Marks::Given(b'.')) {
                Ok(number) => write_number(&number, out),
                Err(_) => out.extend_from_slice(value),
            },
        }
    }
}

/// Writes a number in full if that takes up to 20 characters, else with an exponent.
fn write_number(number: &Number<'_>, out: &mut Vec<u8>) {
    let digits: Vec<u8> = number.digits().skip_while(|&digit| digit == 0).map(|digit| b'0' + digit).collect();
    let Some(last) = digits.iter().rposition(|&digit| digit != b'0') else { return out.push(b'0') };
    let (scale, digits) = (number.scale() - (digits.len() - 1 - last) as i64, &digits[..=last]);
    let (sign, start) = (if number.negative { "-" } else { "" }, out.len());
    if scale.abs() <= 20
        && let Ok(decimal) = crate::value::decimal::Decimal::of(number)
    {
        decimal.trimmed().write(out);
    }
    if !(1..=20).contains(&(out.len() - start)) {
        out.truncate(start);
        // Writing to a `Vec` cannot fail.
        _ = write!(out, "{sign}{}e{}", String::from_utf8_lossy(digits), -scale);
    }
}
