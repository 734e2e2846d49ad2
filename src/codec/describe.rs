//! Keys and values as their types would print them, for errors and for the test drivers.
//!
//! No bound asks a key for `Debug`, and that would print bytes as a list of numbers.

use std::fmt::{self, Debug, Write};

use serde::{Serialize, ser};

use super::data::{Data, encode_to_vec};
use crate::base::error::{Error, Result};

/// An error shows this many bytes of a key.
const SHOWN_IN_ERRORS: usize = 200;

/// The text of a key or value, with its floats known apart.
pub struct Description {
    text: String,
    limit: usize,
    /// The floats, each with its range in `text`.
    floats: Vec<(f64, std::ops::Range<usize>)>,
    /// Whether a type that cannot describe itself is shown by its encoding.
    pub(crate) is_opaque: bool,
}

impl Write for Description {
    /// Fails once the text is full, so that no more of a long value is formatted.
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.limit - self.text.len();
        self.text.push_str(&text[..text.floor_char_boundary(room)]);
        if text.len() <= room {
            return Ok(());
        }
        self.limit = self.text.len();
        Err(fmt::Error)
    }
}

impl Description {
    fn up_to(limit: usize) -> Self {
        Self { text: String::new(), limit, floats: Vec::new(), is_opaque: false }
    }

    /// All of a pair.
    pub(crate) fn of_pair<K: Data + ?Sized, V: Data + ?Sized>(key: &K, value: &V) -> Self {
        let mut out = Self::up_to(usize::MAX);
        out.put("(");
        key.describe_data(&mut out);
        out.put(", ");
        value.describe_data(&mut out);
        out.put(")");
        out
    }

    /// The start of a key, for an error.
    pub(crate) fn of_key<K: Data + ?Sized>(key: &K) -> String {
        let mut out = Self::up_to(SHOWN_IN_ERRORS);
        key.describe_data(&mut out);
        if out.text.len() == out.limit { out.text + "..." } else { out.text }
    }

    /// The same, of a key that is encoded.
    pub(crate) fn of_encoded<K: Data + ?Sized>(bytes: &[u8]) -> String {
        K::view(bytes, &mut None).map_or_else(|_| Self::of_key(bytes), Self::of_key)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether the two have floats, and differ only in floats that are `alike`.
    pub(crate) fn differs_only_in_floats(&self, other: &Self, alike: impl Fn(f64, f64) -> bool) -> bool {
        !self.floats.is_empty()
            && self.between_floats().eq(other.between_floats())
            && self.floats.iter().zip(&other.floats).all(|(ours, theirs)| alike(ours.0, theirs.0))
    }

    fn between_floats(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.floats.iter().map(|(_, range)| range.end));
        let ends = self.floats.iter().map(|(_, range)| range.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    pub(super) fn put(&mut self, text: &str) {
        let _ = self.write_str(text);
    }

    pub(super) fn debug(&mut self, value: &(impl Debug + ?Sized)) {
        let _ = write!(self, "{value:?}");
    }

    pub(super) fn float(&mut self, value: &(impl Debug + Copy + Into<f64>)) {
        let start = self.text.len();
        self.debug(value);
        self.floats.push(((*value).into(), start..self.text.len()));
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        let _ = write!(self, "b\"{}\"", bytes.escape_ascii());
    }

    pub(super) fn opaque<T: Data + ?Sized>(&mut self, value: &T) {
        let mut bytes = Vec::new();
        let _ = encode_to_vec(value, &mut bytes);
        self.put("encoded as ");
        self.bytes(&bytes);
        self.is_opaque = true;
    }

    /// Starts a list of items after `name`, between two `brackets`.
    pub(super) fn list(&mut self, name: &str, brackets: [&'static str; 2]) -> List<'_> {
        self.put(name);
        self.put(brackets[0]);
        List { out: self, separator: "", end: brackets[1] }
    }
}

pub(super) const ROUND: [&str; 2] = ["(", ")"];
pub(super) const SQUARE: [&str; 2] = ["[", "]"];
const CURLY: [&str; 2] = [" { ", " }"];

/// Items with commas between them. Dropping it writes the closing bracket.
pub struct List<'a> {
    out: &'a mut Description,
    separator: &'static str,
    end: &'static str,
}

impl List<'_> {
    /// Where to write the next item.
    pub(super) fn item(&mut self) -> &mut Description {
        self.out.put(std::mem::replace(&mut self.separator, ", "));
        self.out
    }
}

impl Drop for List<'_> {
    fn drop(&mut self) {
        self.out.put(self.end);
    }
}

/// Methods of a serializer that write one thing with a method of the description.
macro_rules! leaves {
    ($($method:ident($($parameter:tt: $type:ty),*) => $write:ident($value:expr);)+) => {$(
        fn $method(self, $($parameter: $type),*) -> Result<()> {
            self.$write($value);
            Ok(())
        }
    )+};
}

/// Methods of a serializer that start a list.
macro_rules! lists {
    ($($associated:ident $method:ident($($parameter:tt: $type:ty),*) => $name:expr, $brackets:expr;)+) => {$(
        type $associated = List<'a>;

        fn $method(self, $($parameter: $type),*) -> Result<List<'a>> {
            Ok(self.list($name, $brackets))
        }
    )+};
}

impl<'a> ser::Serializer for &'a mut Description {
    type Ok = ();
    type Error = Error;

    leaves! {
        serialize_u8(value: u8) => debug(&value);
        serialize_u16(value: u16) => debug(&value);
        serialize_u32(value: u32) => debug(&value);
        serialize_u64(value: u64) => debug(&value);
        serialize_u128(value: u128) => debug(&value);
        serialize_i8(value: i8) => debug(&value);
        serialize_i16(value: i16) => debug(&value);
        serialize_i32(value: i32) => debug(&value);
        serialize_i64(value: i64) => debug(&value);
        serialize_i128(value: i128) => debug(&value);
        serialize_f32(value: f32) => float(&value);
        serialize_f64(value: f64) => float(&value);
        serialize_bool(value: bool) => debug(&value);
        serialize_char(value: char) => debug(&value);
        serialize_str(value: &str) => debug(value);
        serialize_bytes(value: &[u8]) => bytes(value);
        serialize_none() => put("None");
        serialize_unit() => put("()");
        serialize_unit_struct(name: &str) => put(name);
        serialize_unit_variant(_: &str, _: u32, name: &str) => put(name);
    }

    lists! {
        SerializeSeq serialize_seq(_: Option<usize>) => "", SQUARE;
        SerializeTuple serialize_tuple(_: usize) => "", ROUND;
        SerializeTupleStruct serialize_tuple_struct(name: &str, _: usize) => name, ROUND;
        SerializeTupleVariant serialize_tuple_variant(_: &str, _: u32, name: &str, _: usize) => name, ROUND;
        SerializeMap serialize_map(_: Option<usize>) => "", ["{", "}"];
        SerializeStruct serialize_struct(name: &str, _: usize) => name, CURLY;
        SerializeStructVariant serialize_struct_variant(_: &str, _: u32, name: &str, _: usize) => name, CURLY;
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.serialize_newtype_struct("Some", value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<()> {
        let name = if name == super::descending::NAME { "Reverse" } else { name };
        value.serialize(self.list(name, ROUND).item())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, name: &str, value: &T) -> Result<()> {
        value.serialize(self.list(name, ROUND).item())
    }
}

macro_rules! items {
    ($($trait:ident $method:ident $($name:ident)?),+) => {$(
        impl ser::$trait for List<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                let out = self.item();
                $(out.put(&format!("{}: ", $name));)?
                value.serialize(out)
            }

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )+};
}

items!(SerializeSeq serialize_element, SerializeTuple serialize_element, SerializeTupleStruct serialize_field);
items!(SerializeTupleVariant serialize_field, SerializeStruct serialize_field name);
items!(SerializeStructVariant serialize_field name);

impl ser::SerializeMap for List<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        key.serialize(self.item())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.out.put(": ");
        value.serialize(&mut *self.out)
    }

    fn end(self) -> Result<()> {
        Ok(())
    }
}
