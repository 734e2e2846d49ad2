//! The columns of a join that the next step wants, and the side that each comes from.

use std::borrow::Cow;

use super::JoinKind;
use super::sides::{Bound, LEFT, RIGHT, Sides};
use crate::frame::{Frame, Key, Mention, Type};
use crate::ops::plan::handover::{Offer, Shape, Slot, Wanted};
use crate::ops::projection::offer;
use crate::table::escapes::unescape;
use crate::table::loosely;
use crate::{Cells, Format, Result, Schema};

/// What a right column gains whose name is taken.
pub(super) const SUFFIX: &str = "_right";

/// Where a column of the result comes from.
#[derive(Clone)]
pub(super) enum Route {
    /// A part of the key.
    Key(usize),
    Column(usize, Key),
}

/// What each side has to read, so as to have the `wanted` columns under whatever names the result gives them.
pub(super) fn reads(wanted: &Wanted, keys: usize) -> Vec<(String, Mention)> {
    let unsuffixed = |(spelt, mention): (String, Mention)| {
        let names = std::iter::successors(Some(spelt), |spelt| spelt.trim_end().strip_suffix(SUFFIX).map(Into::into));
        names.filter(|name| !name.is_empty()).map(move |name| (name, mention))
    };
    wanted.reads(keys).into_iter().flat_map(unsuffixed).collect()
}

impl Sides {
    /// Gives `bound` the shape of the result, and the cells that each side hands over.
    pub(super) fn bind_handover(&self, wanted: &Wanted, bound: &mut Bound) -> Result<()> {
        let (format, mut names) = (bound.writer.format(), self.names(bound)?);
        let (fields, routes) = if format == Format::JsonLines {
            names = self.member_names();
            let routes =
                wanted.columns.iter().map(|(spelt, _)| self.route_member(spelt)).collect::<Result<Vec<_>>>()?;
            // The members have no places, but their cells come by side, and the key's first.
            let side = |route: &Route| if let Route::Column(side, _) = route { 1 + side } else { 0 };
            let field = |(index, route): (usize, &Option<Route>)| Some(side(route.as_ref()?) * routes.len() + index);
            (routes.iter().enumerate().map(field).collect(), routes)
        } else {
            let fields = wanted.fields(&names, format, 0)?;
            let routes = fields.iter().map(|field| field.map_or(Ok(None), |field| self.route(field, bound)));
            let routes = routes.collect::<Result<_>>()?;
            (fields, routes)
        };
        let route = |field: usize| routes[fields.iter().position(|own| *own == Some(field))?].clone();
        let offer = |field: usize| {
            let (side, key, is_key) = match route(field)? {
                Route::Key(part) => (LEFT, bound.keys[LEFT].parts[part].clone(), true),
                Route::Column(side, key) => (side, key, false),
            };
            let (source, nothing) = (&self.sources[side], Schema::default());
            let offer = offer(&key, side, format, (source.columns().ok()?, source.schema().unwrap_or(&nothing)));
            // A part of the key can come from either side.
            let origin = offer.origin.filter(|_| !is_key || !matches!(self.kind, JoinKind::Right | JoinKind::Full));
            let is_mixed = origin.is_none() && key.kind == Type::Json && format != Format::JsonLines;
            let profile = if is_mixed { Default::default() } else { offer.profile.clone().rounded() };
            Some(if is_key { Offer { profile, origin } } else { offer })
        };
        let has_header =
            self.sources.iter().find_map(|source| source.schema()).is_some_and(|own| own.header().is_some());
        let schema = Schema::of_written(&bound.writer, &names, has_header, &self.fields(bound));
        let shape = Shape::new(schema, wanted, &fields, offer);
        for (slot, route) in shape.slots.iter().filter_map(|&slot| Some((slot, route(slot.field)?))) {
            if matches!((&route, self.kind), (Route::Key(_), JoinKind::Right | JoinKind::Full)) {
                bound.handed[RIGHT].push((slot, route.clone()));
                bound.right_keys += 1;
            }
            bound.handed[if let Route::Column(side, _) = route { side } else { LEFT }].push((slot, route));
        }
        bound.shape = Some(shape);
        Ok(())
    }

    /// Where a field of a result with fixed columns comes from, if that is read.
    fn route(&self, field: usize, bound: &Bound) -> Result<Option<Route>> {
        let Some(mut place) = field.checked_sub(bound.labels.len()) else { return Ok(Some(Route::Key(field))) };
        for (side, (source, others)) in self.sources.iter().zip(&bound.others).enumerate() {
            let (Some(name), Some(schema)) = (others.names.get(place), source.schema()) else {
                place = place.saturating_sub(others.names.len());
                continue;
            };
            let own = others.runs.iter().cloned().flatten().nth(place);
            let is_it = |spelt: &str, selected: usize| match own {
                Some(own) => schema.selected[selected] == own,
                None => schema.present[selected] && loosely(unescape(spelt).as_bytes()) == loosely(name),
            };
            return Ok(source.columns()?.find_read(is_it).map(|key| Route::Column(side, key)));
        }
        Ok(None)
    }

    /// The same for a member of JSON. The first records show which side has it.
    fn route_member(&self, spelt: &str) -> Result<Option<Route>> {
        let is_named = |key: &Key, spelt: &str| loosely(key.name().as_bytes()) == loosely(unescape(spelt).as_bytes());
        if let Some(part) = self.keys[LEFT].parts.iter().position(|key| is_named(key, spelt)) {
            return Ok(Some(Route::Key(part)));
        }
        let columns = [self.sources[LEFT].columns()?, self.sources[RIGHT].columns()?];
        let read = |side: usize, spelt: &str| columns[side].find_read(|own, _| own == spelt);
        let present = |side: usize, spelt: &str| {
            let is_key = self.keys[side].parts.iter().any(|key| is_named(key, spelt));
            read(side, spelt)
                .filter(|key| columns[side].is_present(key.column) && !is_key)
                .map(|key| Route::Column(side, key))
        };
        let renamed = || present(RIGHT, spelt.strip_suffix(SUFFIX).filter(|bare| present(LEFT, bare).is_some())?);
        let absent = || read(LEFT, spelt).map(|key| Route::Column(LEFT, key));
        Ok(present(LEFT, spelt).or_else(|| present(RIGHT, spelt)).or_else(renamed).or_else(absent))
    }

    /// The names that the first records of a result in JSON have.
    fn member_names(&self) -> Vec<Vec<u8>> {
        let mut names: Vec<_> = self.keys[LEFT].parts.iter().map(|key| key.name().into_bytes()).collect();
        for (source, keys) in self.sources.iter().zip(&self.keys) {
            let own = source.schema().map(Schema::trimmed_names).unwrap_or_default();
            for mut name in own.into_iter().filter(|name| keys.parts.iter().all(|key| key.name().as_bytes() != name)) {
                while names.contains(&name) {
                    name.extend_from_slice(SUFFIX.as_bytes());
                }
                names.push(name);
            }
        }
        names
    }
}

impl Bound {
    /// The cells that the rows of a `side` hand over.
    pub(super) fn handed_cells<'f, 'a>(&self, side: usize, frame: &'f Frame<'a>) -> Vec<Cow<'f, Cells<'a>>> {
        let cells = |(slot, route): &(Slot, Route)| match route {
            Route::Key(part) => self.key_cells(side, *part, frame),
            Route::Column(_, key) => slot.cells(key, frame, self.writer.format()),
        };
        self.handed[side].iter().map(cells).collect()
    }
}
