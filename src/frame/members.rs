//! The columns that are computed from JSON objects: the value at a path, and an object's members after some edits.

use std::collections::HashSet;

use super::relation::Members;
use super::{ColumnId, Frame};
use crate::format::text::escapes::{find_unescaped, unescape};
use crate::format::text::{Label, PathFinder, loosely};
use crate::value::text::json;
use crate::{Cells, Error, Result, Tally};

/// What the members of an object start with in place of a comma, if one has a name that the first objects lack.
pub(super) const UNEXPECTED: u8 = b';';

/// Whether the whole of `path` is the member `name`.
pub(super) fn is_named(path: &str, name: &[u8]) -> bool {
    loosely(unescape(path).as_bytes()) == loosely(name)
}

/// A path into JSON values that no reader of a file has looked for.
pub(super) struct MemberPath {
    finder: PathFinder,
    /// Whether the first records are known to have it.
    pub(super) is_present: bool,
    /// The values that have been searched, and those that had it.
    counts: [Tally; 2],
}

impl MemberPath {
    pub(super) fn new(path: &str, is_present: bool) -> Self {
        Self { finder: PathFinder::new(path), is_present, counts: Default::default() }
    }

    pub(super) fn cells(&self, objects: &Cells<'_>) -> Cells<'static> {
        let mut found = 0;
        let cells = Cells::written(objects.len(), |row, out| {
            let value = self.finder.find(objects.get(row));
            found += u64::from(value.is_some());
            out.extend_from_slice(value.filter(|value| *value != b"null").unwrap_or_default());
        });
        self.counts.iter().zip([objects.len() as u64, found]).for_each(|(tally, count)| tally.add(count));
        cells
    }

    pub(super) fn check_found(&self) -> Result<()> {
        match self.counts.each_ref().map(Tally::get).into() {
            (1.., 0) => Err(Error::usage(format!("no record has column '{}'", self.finder.name()))),
            _ => Ok(()),
        }
    }
}

/// A member that is left out: the name that its whole path can be; and the first step of that path, with the rest.
struct Dropped {
    name: Vec<u8>,
    inner: Option<(Vec<u8>, Box<Self>)>,
}

impl Dropped {
    fn of(path: &str) -> Self {
        let inner = |at: usize| (unescape(&path[..at]).into(), Box::new(Self::of(&path[at + 1..])));
        Self { name: unescape(path).into(), inner: find_unescaped(path, b".").map(inner) }
    }
}

type Name = Vec<u8>;

/// [`Members`], ready to be written.
pub(super) struct MemberEdit {
    dropped: Vec<Dropped>,
    /// The name of each member that is set, and how the result spells that.
    set: Vec<(Vec<u8>, Label)>,
    /// Whether the first objects show each of those names to be a path. It is then set only in an object that a record has.
    is_path: Vec<bool>,
    renamed: Vec<(Vec<u8>, Label)>,
    /// For a side of a join: the names that are known not to clash with the other's, in their usual order and as a set.
    expected: Option<(Vec<Name>, HashSet<Name>)>,
}

impl From<&Members> for MemberEdit {
    fn from(members: &Members) -> Self {
        let renamed: Vec<_> =
            members.renamed.iter().flatten().map(|[old, new]| (old.clone(), Label::new(new))).collect();
        let label =
            |name: &Vec<u8>| renamed.iter().find(|(old, _)| old == name).map_or(Label::new(name), |own| own.1.clone());
        // A name is matched by case only if the first objects do not have it as it is spelt.
        let respelt = |mut dropped: Dropped| {
            for name in [&mut dropped.name].into_iter().chain(dropped.inner.iter_mut().map(|inner| &mut inner.0)) {
                let similar = members.known.iter().find(|known| loosely(known) == loosely(name));
                similar.filter(|_| !members.known.contains(name)).into_iter().for_each(|known| name.clone_from(known));
            }
            dropped
        };
        Self {
            dropped: members.dropped.iter().map(|path| respelt(Dropped::of(path))).collect(),
            set: members.set.iter().map(|set| (set.name.clone(), label(&set.name))).collect(),
            is_path: members.set.iter().map(|set| members.is_path(&set.name)).collect(),
            expected: members
                .renamed
                .as_ref()
                .map(|_| (members.known.clone(), members.known.iter().cloned().collect())),
            renamed,
        }
    }
}

impl MemberEdit {
    /// The members of each row, each after a comma. `operands` are the objects, and then the values that are set.
    pub(super) fn cells(&self, frame: &Frame<'_>, operands: &[ColumnId]) -> Cells<'static> {
        let (objects, dropped) = (frame.json(operands[0]), self.dropped.iter().collect::<Vec<_>>());
        let values: Vec<_> = operands[1..].iter().map(|&operand| frame.json(operand)).collect();
        let [mut is_placed, mut is_inside] = [(); 2].map(|()| vec![false; self.set.len()]);
        Cells::written(frame.len(), |row, out| {
            let (start, mut place, mut is_expected) = (out.len(), 0, true);
            let mut set = |index: usize, out: &mut Vec<u8>| {
                if !std::mem::replace(&mut is_placed[index], true) {
                    write_member(&self.set[index].1.0, values[index].get(row), &[], out);
                }
            };
            json::members(objects.get(row), |label, value| {
                let name = &*json::unquoted(label);
                if let Some((usual, all)) = &self.expected {
                    is_expected &= usual.get(place).is_some_and(|own| own == name) || all.contains(name);
                    place += 1;
                }
                let mut edited = None::<Vec<u8>>;
                for (index, (path, _)) in self.set.iter().enumerate().filter(|_| value.starts_with(b"{")) {
                    if let Some([b'.', path @ ..]) = path.strip_prefix(name) {
                        edited = Some(with_member(edited.as_deref().unwrap_or(value), path, values[index].get(row)));
                        is_inside[index] = true;
                    }
                }
                match self.set.iter().position(|(own, _)| own == name) {
                    Some(index) => set(index, out),
                    None => {
                        let value = edited.as_deref().unwrap_or(value);
                        let label = self.renamed.iter().find(|(old, _)| old == name).map_or(label, |(_, new)| &new.0);
                        write_unless_dropped((name, label, value), &dropped, out);
                    }
                }
            });
            (0..self.set.len())
                .filter(|&index| !is_inside[index] && !self.is_path[index])
                .for_each(|index| set(index, out));
            is_placed.fill(false);
            is_inside.fill(false);
            out.get_mut(start).filter(|_| !is_expected).into_iter().for_each(|comma| *comma = UNEXPECTED);
        })
    }
}

#[inline]
fn write_unless_dropped((name, label, value): (&[u8], &[u8], &[u8]), dropped: &[&Dropped], out: &mut Vec<u8>) {
    if dropped.iter().all(|own| own.name != name) {
        let is_it = |(head, _): &&(Vec<u8>, _)| head == name && value.starts_with(b"{");
        let inner: Vec<_> = dropped.iter().filter_map(|own| Some(&*own.inner.as_ref().filter(is_it)?.1)).collect();
        write_member(label, value, &inner, out);
    }
}

/// Writes a comma and a member, without the members inside it that are `dropped`.
#[inline]
fn write_member(label: &[u8], value: &[u8], dropped: &[&Dropped], out: &mut Vec<u8>) {
    [b",", label, b":"].into_iter().for_each(|part| out.extend_from_slice(part));
    if dropped.is_empty() {
        return out.extend_from_slice(if value.is_empty() { b"null" } else { value });
    }
    let start = out.len();
    json::members(value, |label, value| write_unless_dropped((&json::unquoted(label), label, value), dropped, out));
    out.resize(out.len().max(start + 1), 0);
    out[start] = b'{';
    out.push(b'}');
}

/// `object` with `value` at `path`.
#[cold]
fn with_member(object: &[u8], path: &[u8], value: &[u8]) -> Vec<u8> {
    let (mut out, mut is_placed) = (Vec::new(), false);
    json::members(object, |label, own| {
        let edited = match path.strip_prefix(&*json::unquoted(label)) {
            Some([]) => Some(value.to_vec()),
            Some([b'.', rest @ ..]) => {
                Some(if own.starts_with(b"{") { with_member(own, rest, value) } else { own.to_vec() })
            }
            _ => None,
        };
        is_placed |= edited.is_some();
        write_member(label, edited.as_deref().unwrap_or(own), &[], &mut out);
    });
    if !is_placed && !path.contains(&b'.') {
        write_member(&Label::new(path).0, value, &[], &mut out);
    }
    [b"{", out.get(1..).unwrap_or_default(), b"}"].concat()
}

/// A joined `object` in which a name that comes again has gained a suffix.
#[cold]
pub(super) fn with_unique_names(object: &[u8]) -> Vec<u8> {
    let (mut all, mut taken, mut out) = (HashSet::new(), HashSet::new(), Vec::new());
    json::members(object, |label, _| _ = all.insert(json::unquoted(label).into_owned()));
    json::members(object, |label, value| {
        let name = json::unquoted(label);
        let unique = super::relation::unique_name(&name, &taken, &all);
        write_member(&if unique == *name { label.into() } else { Label::new(&unique).0 }, value, &[], &mut out);
        taken.insert(unique);
    });
    [b"{", out.get(1..).unwrap_or_default(), b"}"].concat()
}
