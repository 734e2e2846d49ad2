//! Refuses a serde type as a key if its encoding would not sort, or group, as its derived `Ord` does.
//!
//! Serde's data model hides a `Reverse`, a path, a set and an enum's discriminants. But a deserializer is told the
//! Rust type of everything that it is asked for. So before any work, the type is deserialized from made-up values,
//! round after round, until each variant has been chosen and each field has come first. A round that a type ends by
//! rejecting its made-up value so hides none of the other fields.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use crate::base::error::{Error, Result};

/// Parts of the names of types that cannot be in a key, each with the reason and the remedy.
const REFUSED: [(&str, &str); 5] = [
    ("core::cmp::Reverse<", "serde hides its Reverse; give that field #[serde(with = \"millrace::descending\")]"),
    ("std::path::Path", "a path compares by component, but is written as text; use a String or a Vec<String>"),
    ("HashSet<", UNORDERED),
    ("IndexSet<", UNORDERED),
    ("BinaryHeap<", UNORDERED),
];
const UNORDERED: &str = "equal sets can list their items in different orders; use a BTreeSet or a sorted Vec";
/// A round in a recursive type ends at this depth.
const MAX_DEPTH: usize = 32;
const MAX_ROUNDS: usize = 10_000;

pub(super) fn check<T: DeserializeOwned>() -> Result<()> {
    let mut survey = Survey::default();
    for _ in 0..MAX_ROUNDS {
        let _ = Probe { survey: &mut survey, depth: 0 }.part(std::marker::PhantomData::<T>);
        if let Some(why) = survey.refusal {
            return Err(Error::usage(format!("{} cannot be a key: {why}", type_name::<T>())));
        }
        if survey.choices.values().all(|(made, possible)| made >= possible) {
            break;
        }
    }
    Ok(())
}

/// What the rounds so far have found, by the name of each type.
#[derive(Default)]
struct Survey {
    /// How many choices have been made for a type, and how many different ones there are.
    choices: HashMap<&'static str, (usize, usize)>,
    /// The discriminant of each variant, by its place in the declaration.
    discriminants: HashMap<&'static str, BTreeMap<usize, i128>>,
    refusal: Option<String>,
}

/// A deserializer that makes values up.
struct Probe<'s> {
    survey: &'s mut Survey,
    depth: usize,
}

fn end_round<T>() -> Result<T> {
    Err(Error::data(""))
}

impl Probe<'_> {
    /// Looks at the type `T`, and gives the probe for what is inside it.
    fn enter<T>(&mut self) -> Result<Probe<'_>> {
        if let Some((_, why)) = REFUSED.iter().find(|(name, _)| type_name::<T>().contains(name)) {
            self.survey.refusal = Some((*why).into());
        }
        if self.survey.refusal.is_some() || self.depth == MAX_DEPTH {
            return end_round();
        }
        Ok(Probe { survey: self.survey, depth: self.depth + 1 })
    }

    fn part<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.enter::<S::Value>()?)
    }

    /// A number below `possible`: the next in turn for the type `T`.
    fn choose<T>(&mut self, possible: usize) -> usize {
        let (made, _) = self.survey.choices.entry(type_name::<T>()).or_insert((0, possible));
        *made += 1;
        (*made - 1) % possible.max(1)
    }

    /// A derived `Ord` goes by discriminant, and the encoding by place.
    fn note_variant<T>(&mut self, place: usize, value: &T) {
        let mut discriminant = Discriminant(0);
        std::mem::discriminant(value).hash(&mut discriminant);
        let seen = self.survey.discriminants.entry(type_name::<T>()).or_default();
        seen.insert(place, discriminant.0);
        if !seen.values().is_sorted() {
            let remedy = "declare its variants in the order of their discriminants";
            self.survey.refusal = Some(format!("{} would sort by declaration; {remedy}", type_name::<T>()));
        }
    }
}

/// Takes the number that a `std::mem::Discriminant` hashes as, which is the only way to read it.
struct Discriminant(i128);

macro_rules! take_integers {
    ($($method:ident $type:ty),+) => {$(
        fn $method(&mut self, value: $type) {
            self.0 = value as i128;
        }
    )+};
}

impl Hasher for Discriminant {
    take_integers!(write_u8 u8, write_u16 u16, write_u32 u32, write_u64 u64, write_usize usize);
    take_integers!(write_i8 i8, write_i16 i16, write_i32 i32, write_i64 i64, write_isize isize, write_i128 i128);

    fn write(&mut self, _: &[u8]) {}

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}

macro_rules! make_up {
    ($($($method:ident)+ => $visit:ident($($value:expr)?);)+) => {$(
        make_up!(@each ($visit($($value)?)) $($method)+);
    )+};
    (@each $call:tt $($method:ident)+) => {$(
        make_up!(@one $call $method);
    )+};
    (@one ($visit:ident($($value:expr)?)) $method:ident) => {
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
            self.enter::<V::Value>()?;
            visitor.$visit($($value)?)
        }
    };
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    make_up! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => visit_u8(1);
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => visit_i8(1);
        deserialize_f32 deserialize_f64 => visit_f32(1.0);
        deserialize_bool => visit_bool(true);
        deserialize_char deserialize_str deserialize_string => visit_str("1");
        deserialize_bytes deserialize_byte_buf => visit_bytes(b"1");
        deserialize_unit => visit_unit();
    }

    // The encoder and the decoder refuse these themselves.
    serde::forward_to_deserialize_any!(map identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        end_round()
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self.enter::<V::Value>()?)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    /// A derived visitor tells the inner type only if it is given a list, which not every other visitor takes.
    fn deserialize_newtype_struct<V: Visitor<'de>>(mut self, name: &str, visitor: V) -> Result<V::Value> {
        if name != super::descending::NAME && self.choose::<V::Value>(2) == 1 {
            return self.deserialize_tuple(1, visitor);
        }
        visitor.visit_newtype_struct(self.enter::<V::Value>()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(1, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(mut self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Parts { probe: self.enter::<V::Value>()?, names: &[], next: 0, left: len })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(mut self, _: &str, names: &[&str], visitor: V) -> Result<V::Value> {
        // Each variant of an enum has a visitor of its own.
        let next = self.choose::<V>(names.len());
        visitor.visit_map(Parts { probe: self.enter::<V::Value>()?, names, next, left: names.len() })
    }

    fn deserialize_enum<V: Visitor<'de>>(mut self, _: &str, variants: &[&str], visitor: V) -> Result<V::Value> {
        let place = self.choose::<V::Value>(variants.len());
        let value = visitor.visit_enum(Variant { probe: self.enter::<V::Value>()?, place })?;
        self.note_variant(place, &value);
        Ok(value)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The items of a list, or the fields of a struct, from the `next` name round to the one before it.
struct Parts<'s, 'n> {
    probe: Probe<'s>,
    names: &'n [&'n str],
    next: usize,
    left: usize,
}

impl Parts<'_, '_> {
    fn advance(&mut self) -> bool {
        self.left.checked_sub(1).map(|left| (self.left, self.next) = (left, self.next + 1)).is_some()
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance().then(|| self.probe.part(seed)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()
            .then(|| seed.deserialize(self.names[self.next % self.names.len()].into_deserializer()))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.probe.part(seed)
    }
}

struct Variant<'s> {
    probe: Probe<'s>,
    place: usize,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(IntoDeserializer::<Error>::into_deserializer(self.place as u32))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value> {
        self.probe.part(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self.probe, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self.probe, "", names, visitor)
    }
}
