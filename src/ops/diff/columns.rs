//! Matches the columns of the two inputs by their names, or by their places if one has no names.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{NEW, OLD};
use crate::frame::{Frame, Keys, Type, Whole};
use crate::ops::join::match_types;
use crate::ops::source::Source;
use crate::table::RowWriter;
use crate::table::loosely;
use crate::text::{as_text, json};
use crate::typed::{Field, Kind};
use crate::{Error, Format, Result, Schema};

/// The names of the two columns that the result starts with.
pub(super) const CHANGE: &[u8] = b"change";
pub(super) const CHANGED: &[u8] = b"changed";

/// How the rows of a side are made up.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    /// A line that is taken whole.
    Line,
    /// Fields, with the column of each that has a name.
    Fields { separator: Option<u8>, columns: Vec<usize> },
    /// JSON, with the column of each member's name.
    Members(HashMap<Vec<u8>, usize>),
}

pub(super) struct Column {
    pub(super) name: Vec<u8>,
    /// Whether each side has it. For JSON this is final only once all the records have been mapped.
    is_in: [AtomicBool; 2],
}

pub(super) struct Alignment {
    /// Equal values have equal keys on both sides.
    pub(super) keys: [Keys; 2],
    /// The named columns of the new input, and then those that only the old one has. Others are numbered after these.
    pub(super) columns: Vec<Column>,
    pub(super) shapes: [Shape; 2],
    /// The columns that are read as a part of the key, each with whether the key holds all of its value.
    pub(super) key_columns: Vec<(usize, bool)>,
    /// The columns that a typed input has as numbers. They are compared by value.
    pub(super) numbers: HashSet<usize>,
    /// Whether both inputs tell the empty string from null.
    pub(super) are_typed: bool,
    /// A writer in the dialect of the old input, or of the new one if that is empty.
    pub(super) writer: RowWriter,
}

impl Alignment {
    pub(super) fn new(sources: &[Source; 2], mut keys: [Keys; 2]) -> Result<Self> {
        let [old, new] = sources;
        match_types(&mut keys, [old.columns()?, new.columns()?]);
        // An empty input is like the other.
        let mut nothing = Schema::default();
        nothing.format = old.format();
        let schemas = [old.schema().or(new.schema()), new.schema().or(old.schema())];
        let schemas = schemas.map(|schema| schema.unwrap_or(&nothing));
        let writer = if old.schema().is_none() && old.format() == new.format() { new.writer() } else { old.writer() };

        let (is_whole, is_json) = (keys[OLD].is_whole_record(), schemas.map(|one| one.format == Format::JsonLines));
        let has_names = [OLD, NEW].map(|side| is_json[side] || schemas[side].header().is_some());
        if is_json.contains(&true) && has_names.contains(&false) {
            return Err(Error::usage("the members of JSON can be compared only with the columns of a header"));
        }
        let (columns, places) = match has_names {
            [true, true] => match_names(schemas.map(Schema::trimmed_names), is_json != [true; 2]),
            _ => {
                let names = schemas[if has_names[OLD] { OLD } else { NEW }].trimmed_names();
                match_names([names.clone(), names], false)
            }
        };
        let shapes = [OLD, NEW].map(|side| match schemas[side] {
            _ if is_json[side] => {
                let names = schemas[side].trimmed_names().into_iter().zip(places[side].iter().copied());
                Shape::Members(columns.iter().map(|column| column.name.clone()).zip(0..).chain(names).collect())
            }
            schema if is_whole && schema.format == Format::Lines && !has_names[side] => Shape::Line,
            schema => Shape::Fields { separator: schema.separator, columns: places[side].clone() },
        });

        let (mut typed, mut numbers) = (HashMap::new(), HashSet::new());
        for (field, &column) in [OLD, NEW].into_iter().flat_map(|side| schemas[side].fields().iter().zip(&places[side]))
        {
            field.refuse_variant()?;
            typed.insert(column, field).map_or(Ok(()), |old| old.check_unit(field))?;
            numbers.extend(field.kind.is_number().then_some(column));
        }
        let are_typed = schemas.iter().all(|schema| schema.format == Format::Parquet);
        let mut alignment = Self { keys, columns, shapes, key_columns: Vec::new(), numbers, are_typed, writer };
        if is_whole {
            alignment.compare_whole(schemas, has_names)?;
        }
        for side in [OLD, NEW] {
            alignment.find_key_columns(side, &sources[side])?;
        }
        Ok(alignment)
    }

    /// Makes the key of a whole row its values in the columns that both sides have.
    fn compare_whole(&mut self, schemas: [&Schema; 2], has_names: [bool; 2]) -> Result<()> {
        let fields = match &self.shapes {
            [Shape::Fields { columns: old, .. }, Shape::Fields { columns: new, .. }] if has_names == [true; 2] => {
                // The new input's fields are the first columns.
                let mut shared: Vec<_> = old.iter().copied().zip(0..).filter(|(field, _)| *field < new.len()).collect();
                if shared.is_empty() {
                    return Err(Error::usage(
                        "the two inputs have no column in common; if they have no header, say --no-header",
                    ));
                }
                shared.sort_unstable();
                let (new, old) = shared.into_iter().unzip();
                [old, new]
            }
            [Shape::Fields { .. }, Shape::Fields { .. }] if schemas[OLD].format != schemas[NEW].format => {
                [(); 2].map(|()| (0..schemas[OLD].width.max(schemas[NEW].width)).collect())
            }
            [old, new] if std::mem::discriminant(old) == std::mem::discriminant(new) => {
                self.columns.iter().flat_map(|column| &column.is_in).for_each(|is_in| is_in.store(true, Relaxed));
                return Ok(());
            }
            _ => {
                let [old, new] = schemas.map(|schema| schema.format.name());
                return Err(Error::usage(format!("whole records of {old} and of {new} never match; say --by")));
            }
        };
        self.keys.iter_mut().zip(fields).for_each(|(keys, fields)| keys.whole = Whole::Fields(fields));
        Ok(())
    }

    fn find_key_columns(&mut self, side: usize, source: &Source) -> Result<()> {
        let (Some(schema), read) = (source.schema(), source.columns()?) else { return Ok(()) };
        for key in &self.keys[side].parts {
            let column = read.selected(key.column).and_then(|selected| match &self.shapes[side] {
                Shape::Members(columns) => columns.get(key.name().as_bytes()).copied(),
                _ => Some(self.column_of_field(side, schema.selected[selected])),
            });
            let found = column.map(|column| (column, !matches!(key.kind, Type::Period(_))));
            self.key_columns.extend(found.filter(|found| !self.key_columns.contains(found)));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn column_of_field(&self, side: usize, field: usize) -> usize {
        let named = if let Shape::Fields { columns, .. } = &self.shapes[side] { &columns[..] } else { &[] };
        named.get(field).copied().unwrap_or_else(|| self.columns.len() + field - named.len())
    }

    /// Notes the columns that records of JSON show to be on both sides, and tells whether there were any.
    ///
    /// Between two inputs of JSON, a member is on one side only if all the records of that have it, and none of the other.
    /// So the order of the records does not matter.
    pub(super) fn note_members(&self, side: usize, frame: &Frame<'_>) -> bool {
        let (Shape::Members(columns), mut is_news) = (&self.shapes[side], false) else { return false };
        let are_both_json = matches!(self.shapes[1 - side], Shape::Members(_));
        let is_open = |&index: &usize| match self.columns[index].is_in.each_ref().map(|is_in| is_in.load(Relaxed)) {
            [true, true] => false,
            is_in => are_both_json || !is_in[side],
        };
        let (open, mut counts) =
            ((0..self.columns.len()).filter(is_open).collect::<Vec<_>>(), vec![0; self.columns.len()]);
        if open.is_empty() {
            return false;
        }
        for row in 0..frame.len() {
            json::members(frame.record(row), |name, _| {
                columns.get(&*json::unquoted(name)).into_iter().for_each(|&column| counts[column] += 1);
            });
        }
        for index in open {
            let is_in = &self.columns[index].is_in;
            let is_shared = if is_in[side].load(Relaxed) { counts[index] < frame.len() } else { counts[index] > 0 };
            if is_shared {
                is_in.iter().for_each(|is_in| is_news |= !is_in.swap(true, Relaxed));
            }
        }
        is_news
    }

    /// Whether different cells in `column` make a row a changed one.
    pub(super) fn is_compared(&self, column: usize) -> bool {
        let is_in_both = |column: &Column| column.is_in.iter().all(|is_in| is_in.load(Relaxed));
        self.columns.get(column).is_none_or(is_in_both) && !self.key_columns.contains(&(column, true))
    }

    /// The names of the columns that the other side lacks.
    pub(super) fn only_in(&self, side: usize) -> Vec<String> {
        let only = self.columns.iter().filter(|column| !column.is_in[1 - side].load(Relaxed));
        only.map(|column| as_text(&column.name).into_owned()).collect()
    }

    /// What the result calls a column. It gains `_` if it has the name of one of the first two.
    pub(super) fn name_in_result(&self, name: &[u8]) -> Vec<u8> {
        let mut unique = name.to_vec();
        if [CHANGE, CHANGED].contains(&name) {
            let taken: HashSet<_> = self.columns.iter().map(|column| &column.name[..]).chain([name]).collect();
            while taken.contains(&unique[..]) {
                unique.push(b'_');
            }
        }
        unique
    }

    /// The types of the result's columns. One has the type that all the sides that have it agree on.
    pub(super) fn fields(&self, sources: &[Source; 2]) -> Vec<Field> {
        let typed = [OLD, NEW].map(|side| {
            let fields = sources[side].schema().map_or(&[][..], Schema::fields).iter().enumerate();
            fields.map(|(field, own)| (self.column_of_field(side, field), own)).collect::<HashMap<_, _>>()
        });
        let field = |(index, column): (usize, &Column)| {
            let mut sides = [NEW, OLD]
                .into_iter()
                .filter(|&side| column.is_in[side].load(Relaxed))
                .map(|side| typed[side].get(&index));
            let first = sides
                .next()
                .flatten()
                .filter(|first| sides.all(|other| other.is_some_and(|other| other.kind == first.kind)));
            first.map_or_else(Field::open, |&first| first.clone().nullable())
        };
        vec![Field::new("", Kind::Text); 2].into_iter().chain(self.columns.iter().enumerate().map(field)).collect()
    }

    pub(super) fn header(&self) -> Vec<u8> {
        if self.columns.is_empty() || self.writer.is_json() {
            return Vec::new();
        }
        self.writer.clone().header(&self.result().1)
    }

    /// The writer of the result, and the names of its columns as far as it has those.
    pub(super) fn result(&self) -> (&RowWriter, Vec<Vec<u8>>) {
        let names = self.columns.iter().map(|column| self.name_in_result(&column.name));
        (&self.writer, [CHANGE.to_vec(), CHANGED.to_vec()].into_iter().chain(names).collect())
    }
}

/// The columns of both sides, and which of them each name of each side is. A name matches the same one, or else, if
/// `is_loose`, one in another case. Repeated names match in their order.
fn match_names([old, new]: [Vec<Vec<u8>>; 2], is_loose: bool) -> (Vec<Column>, [Vec<usize>; 2]) {
    let column = |name: &Vec<u8>, side| Column { name: name.clone(), is_in: [OLD, NEW].map(|of| (of == side).into()) };
    let mut columns: Vec<_> = new.iter().map(|name| column(name, NEW)).collect();
    let mut places = vec![None; old.len()];
    for &is_loose in &[false, true][..1 + usize::from(is_loose)] {
        let spell = |name: &[u8]| if is_loose { loosely(name).into() } else { name.to_vec() };
        let mut unmatched = HashMap::<_, VecDeque<_>>::new();
        for (index, column) in columns.iter().enumerate().filter(|(_, column)| !column.is_in[OLD].load(Relaxed)) {
            unmatched.entry(spell(&column.name)).or_default().push_back(index);
        }
        for (place, name) in places.iter_mut().zip(&old).filter(|(place, _)| place.is_none()) {
            *place = unmatched.get_mut(&spell(name)).and_then(VecDeque::pop_front);
            place.inspect(|&place| columns[place].is_in[OLD].store(true, Relaxed));
        }
    }
    let add = |(place, name): (Option<usize>, &Vec<u8>)| {
        place.unwrap_or_else(|| {
            columns.push(column(name, OLD));
            columns.len() - 1
        })
    };
    let places = places.into_iter().zip(&old).map(add).collect();
    (columns, [places, (0..new.len()).collect()])
}
