//! Matches the columns of the two inputs by their names, or by their places if one has no names.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{NEW, OLD};
use crate::format::text::loosely;
use crate::frame::{
    self, Assumption, ColumnId, Columns, Form, Frame, Item, Keys, Layout, Members, Named, Relation, StepId, Type,
};
use crate::ops::join::Sides;
use crate::value::text::{as_text, json};
use crate::value::typed::{Field, Kind};
use crate::{Error, Format, Result};

/// The names of the two columns that the result starts with.
pub(super) const CHANGE: &[u8] = b"change";
pub(super) const CHANGED: &[u8] = b"changed";

/// How the rows of a side are made up.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    /// A line that is taken whole.
    Line,
    /// Fields, with the column of each that has a name. If the rows are records of a file, they have that separator.
    Fields { separator: Option<u8>, columns: Vec<usize> },
    /// JSON, with the column of each member's name.
    Members(HashMap<Vec<u8>, usize>),
}

pub(super) struct Column {
    pub(super) name: Vec<u8>,
    /// Whether each side has it. For JSON this is final only once all the records have been mapped.
    is_in: [AtomicBool; 2],
}

impl Column {
    pub(super) fn is_shared(&self) -> bool {
        self.is_in.iter().all(|is_in| is_in.load(Relaxed))
    }

    /// Takes it to be in both sides, and tells whether that is news.
    pub(super) fn share(&self) -> bool {
        self.is_in.iter().filter(|is_in| !is_in.swap(true, Relaxed)).count() > 0
    }
}

pub(super) struct Alignment {
    /// Equal values have equal keys on both sides.
    pub(super) keys: [Keys; 2],
    /// The named columns of the new input, and then those that only the old one has. Others are numbered after these.
    pub(super) columns: Vec<Column>,
    pub(super) shapes: [Shape; 2],
    /// The columns that are read as a part of the key, each with whether the key holds all of its value.
    pub(super) key_columns: Vec<(usize, bool)>,
    /// If cells are compared by value, and not as they are spelt: the column of the plan that each side has for each of these.
    pub(super) sources: Option<[HashMap<usize, ColumnId>; 2]>,
    /// Whether both inputs tell the empty string from null.
    pub(super) are_typed: bool,
    /// The columns that the rows of each side are taken from: its fields and any tail, or the one with its text.
    pub(super) cells: [Vec<ColumnId>; 2],
    /// The fields that the result has before its tail; or none, if it has each row as a line or as an object of JSON.
    pub(super) width: Option<usize>,
    pub(super) is_json: bool,
    /// What an error calls the command, if it is one of several.
    pub(super) label: Option<String>,
}

impl Alignment {
    /// It compares whole rows if the sides have no keys.
    pub(super) fn new(sides: &mut Sides, is_whole: bool, all: &mut Columns) -> Result<Self> {
        let widest = sides.inputs.iter_mut().filter_map(|input| input.scope.relation.width_mut().copied()).max();
        for width in sides.inputs.iter_mut().filter_map(|input| input.scope.relation.width_mut()) {
            *width = widest.unwrap_or(*width);
        }
        if is_whole {
            sides.take_rows_whole(all);
        }
        // An empty input is like the other.
        let (own, is_json) = (sides.relations(), sides.dialect().is_json());
        let like = [OLD, NEW]
            .map(|side| if own[side].is_known() || !own[1 - side].is_known() { own[side] } else { own[1 - side] });
        let (are_json, has_names) = (like.map(Relation::is_json), like.map(|one| one.is_json() || one.has_header));
        if are_json.contains(&true) && has_names.contains(&false) && own[OLD].is_known() {
            return Err(Error::usage("the members of JSON can be compared only with the columns of a header"));
        }
        let names = [OLD, NEW].map(|side| if has_names[side] { like[side].names() } else { Vec::new() });
        let (columns, places) = match has_names {
            [true, true] => match_names(names.clone(), are_json != [true; 2]),
            _ => match_names([(); 2].map(|()| names[usize::from(!has_names[OLD])].clone()), false),
        };

        let shapes = [OLD, NEW].map(|side| match like[side] {
            _ if are_json[side] => {
                let names = names[side].iter().cloned().zip(places[side].iter().copied());
                Shape::Members(columns.iter().map(|column| column.name.clone()).zip(0..).chain(names).collect())
            }
            one if is_whole && !one.has_fields() => Shape::Line,
            one => {
                let separator = one.verbatim.and_then(|own| all.table(own.source).schema()?.separator);
                Shape::Fields { separator, columns: places[side].clone() }
            }
        });
        let items = [OLD, NEW].map(|side| match shapes[side] {
            Shape::Fields { .. } => own[side].fixed_items(all),
            _ => vec![Item::Column(Named::new("", own[side].record(all, sides.inputs[side].scope.step)))],
        });
        let widths = items.each_ref().map(|items| items.iter().filter(|item| matches!(item, Item::Column(_))).count());
        let has_fields = !is_json && !shapes.contains(&Shape::Line);
        let mut alignment = Self {
            keys: sides.keys.clone(),
            width: has_fields
                .then(|| if has_names == [true; 2] { columns.len() } else { widths[OLD].max(widths[NEW]) }),
            columns,
            shapes,
            key_columns: Vec::new(),
            sources: None,
            are_typed: like.iter().all(|one| one.format() == Format::Parquet),
            cells: items.each_ref().map(|items| items.iter().filter_map(Item::column).collect()),
            is_json,
            label: sides.inputs[OLD].scope.label.clone(),
        };

        let mut typed = HashMap::new();
        for (column, own) in [OLD, NEW].into_iter().flat_map(|side| alignment.fields(side)).collect::<Vec<_>>() {
            let Some(field) = &all[own].field else { continue };
            field.refuse_variant()?;
            typed.insert(column, field).map_or(Ok(()), |old| old.check_unit(field))?;
        }
        if !is_whole {
            alignment.find_key_columns(all);
        } else if own.iter().all(|one| one.is_known()) {
            alignment.compare_whole(own.map(Relation::format), has_names, widths)?;
        } else {
            alignment.share_all_columns();
        }
        if !sides.are_in_one_text_format() && own.iter().all(|one| one.is_known()) {
            let sources = [OLD, NEW].map(|side| alignment.fields(side).collect::<HashMap<_, _>>());
            for &column in alignment.cells.iter().flatten() {
                all.profile(column);
                all.rely(column, Assumption::Class)?;
            }
            alignment.sources = Some(sources);
            if is_whole {
                all.match_by_value(&mut alignment.keys)?;
            }
        }
        Ok(alignment)
    }

    /// The column that each field of a side is, here and in the plan.
    fn fields(&self, side: usize) -> impl Iterator<Item = (usize, ColumnId)> {
        let fields =
            self.cells[side].iter().enumerate().filter(move |_| matches!(self.shapes[side], Shape::Fields { .. }));
        fields.map(move |(field, &own)| (self.column_of_field(side, field), own))
    }

    fn share_all_columns(&self) {
        self.columns.iter().for_each(|column| _ = column.share());
    }

    /// Makes the key of a whole row its values in the columns that both sides have.
    fn compare_whole(&mut self, formats: [Format; 2], has_names: [bool; 2], widths: [usize; 2]) -> Result<()> {
        let fields: [Vec<_>; 2] = match &self.shapes {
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
            [Shape::Fields { .. }, Shape::Fields { .. }]
                if formats[OLD] != formats[NEW] || has_names.contains(&true) =>
            {
                widths.map(|width| (0..width).collect())
            }
            [old, new] if std::mem::discriminant(old) == std::mem::discriminant(new) => {
                self.share_all_columns();
                return Ok(());
            }
            _ => {
                let [old, new] = formats.map(Format::name);
                return Err(Error::usage(format!("whole records of {old} and of {new} never match; say --by")));
            }
        };
        self.keys = [OLD, NEW].map(|side| Keys::whole(fields[side].iter().map(|&field| self.cells[side][field])));
        Ok(())
    }

    fn find_key_columns(&mut self, all: &Columns) {
        for side in [OLD, NEW] {
            for key in &self.keys[side].parts {
                let column = match &self.shapes[side] {
                    Shape::Members(columns) => {
                        columns.get(&key.name).copied().filter(|_| all[key.origin(all)].is_leaf())
                    }
                    _ => self.fields(side).find(|&(_, own)| own == key.origin(all)).map(|(column, _)| column),
                };
                let found = column.map(|column| (column, !matches!(key.kind, Type::Period(_))));
                self.key_columns.extend(found.filter(|found| !self.key_columns.contains(found)));
            }
        }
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
        let (open, mut counts) = (self.open_members(side), vec![0; self.columns.len()]);
        if open.is_empty() {
            return false;
        }
        for record in frame.json(self.cells[side][0]).iter() {
            json::members(record, |name, _| {
                columns.get(&*json::unquoted(name)).into_iter().for_each(|&column| counts[column] += 1);
            });
        }
        for index in open {
            let is_in = &self.columns[index].is_in;
            let is_shared = if is_in[side].load(Relaxed) { counts[index] < frame.len() } else { counts[index] > 0 };
            is_news |= is_shared && self.columns[index].share();
        }
        is_news
    }

    /// The columns that the records of a side may yet show to be in both.
    pub(super) fn open_members(&self, side: usize) -> Vec<usize> {
        let are_json = [side, 1 - side].map(|side| matches!(self.shapes[side], Shape::Members(_)));
        let is_open = |own: &Column| !own.is_shared() && (are_json[1] || !own.is_in[side].load(Relaxed));
        (0..self.columns.len()).filter(|&index| are_json[0] && is_open(&self.columns[index])).collect()
    }

    /// Whether different cells in `column` make a row a changed one.
    pub(super) fn is_compared(&self, column: usize) -> bool {
        self.columns.get(column).is_none_or(Column::is_shared) && !self.key_columns.contains(&(column, true))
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

    /// The columns of the result, which `step` makes, and the layout of its rows.
    pub(super) fn result(&self, sides: &Sides, step: StepId, all: &mut Columns) -> (Relation, Layout) {
        let names: Vec<_> = self.columns.iter().map(|column| self.name_in_result(&column.name)).collect();
        let mut made: Vec<_> = [CHANGE, CHANGED].map(|name| frame::Column::made(name, step, Form::Text)).into();
        made.iter_mut().for_each(|column| column.field = Some(Field::new("", Kind::Text).into()));
        let own = [OLD, NEW].map(|side| self.fields(side).collect::<HashMap<_, _>>());
        for index in 0..self.width.unwrap_or(0) {
            let sides: Vec<_> = [NEW, OLD].iter().filter_map(|&side| own[side].get(&index).copied()).collect();
            sides.iter().for_each(|&column| all.profile(column));
            // A column has the type that all the sides that have it agree on.
            let is_like = |first: &&frame::Column| sides.iter().all(|&other| all[other].kind() == first.kind());
            let like = sides
                .first()
                .map(|&first| &all[first])
                .filter(is_like)
                .filter(|first| self.are_typed || first.form == Form::Text);
            let name = names.get(index).cloned().unwrap_or_else(|| (index + 3).to_string().into());
            made.push(
                like.map_or_else(|| frame::Column::made(b"", step, Form::Text), |first| first.like(step)).named(&name),
            );
        }
        let mut columns: Vec<_> = made.into_iter().map(|column| all.push(column)).collect();
        let mut items: Vec<_> =
            columns.iter().map(|&column| Item::Column(Named::new(all[column].name(), column))).collect();
        let rest =
            all.push(frame::Column::made(b"record", step, if self.is_json { Form::Json } else { Form::Written }));
        columns.push(rest);
        match self.width {
            None if self.is_json => items.push(Item::Members(Members::new(rest, None, names))),
            None => items.push(Item::Column(Named::new("", rest))),
            Some(_) if sides.relations().iter().any(|own| !own.has_header || own.format() == Format::Lines) => {
                items.push(Item::Tail(rest))
            }
            Some(_) => {}
        }
        items.extend(
            sides
                .relations()
                .into_iter()
                .flat_map(|own| own.items.clone())
                .filter(|item| matches!(item, Item::Unknown(_))),
        );
        let has_header = !self.columns.is_empty() && !self.is_json;
        (Relation { items, has_header, ..Relation::new(sides.dialect()) }, Layout::new(columns))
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
