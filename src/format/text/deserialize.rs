//! Reads the selected columns of a row into a serde type.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::{Error as Misfit, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, Error as _, IntoDeserializer, Visitor};

use super::{Format, Row};
use crate::{Error, Result};

impl Row {
    /// Reads the selected columns into a struct or a map, by the names that they were selected by; or into a tuple, in
    /// their order.
    ///
    /// An `Option` is `None` if the column [is null](Self::is_null). An enum is read from the name of its variant, and a
    /// list, a map or a struct from JSON. A `&str` can borrow any value that has no escapes.
    ///
    /// ```
    /// use millrace::{Format, Table, testing};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Sale {
    ///     units: u32,
    ///     note: Option<String>,
    /// }
    ///
    /// let rows = testing::rows(Table::new(Format::Csv).select(["note", "units"]), "id,units,note\n1,3,\n")?;
    /// let sale: Sale = rows[0].deserialize()?;
    /// assert_eq!((sale.units, sale.note), (3, None));
    /// # Ok::<(), millrace::Error>(())
    /// ```
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        T::deserialize(Columns(self)).map_err(|why| Error::data(why.to_string()))
    }
}

struct Columns<'a>(&'a Row);

impl<'a> Columns<'a> {
    fn cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        let row = self.0;
        row.schema().selected_names.iter().enumerate().map(move |(column, name)| Cell { row, column, name })
    }
}

impl<'a> Deserializer<'a> for Columns<'a> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        MapDeserializer::new(self.cells().map(|cell| (cell.name, cell))).deserialize_any(visitor)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        SeqDeserializer::new(self.cells()).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct map
        struct enum identifier ignored_any
    }
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    row: &'a Row,
    column: usize,
    name: &'a str,
}

type Json<'a> = serde_json::Deserializer<serde_json::de::IoRead<&'a [u8]>>;

impl<'a> Cell<'a> {
    fn blame(self, why: impl Display) -> Misfit {
        Misfit::custom(format_args!("column {}: {why}", self.name))
    }

    fn text(self) -> Result<Cow<'a, str>, Misfit> {
        match self.row.get(self.column) {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        }
        .ok_or_else(|| self.blame("it is not UTF-8"))
    }

    fn parse<T: FromStr>(self) -> Result<T, Misfit> {
        let (text, wanted) = (self.text()?, std::any::type_name::<T>());
        text.trim().parse().map_err(|_| match self.row.is_null(self.column) {
            true => self.blame(format_args!("it is null, where a {wanted} is wanted; an Option takes that")),
            false => self.blame(format_args!("'{text:.60}' is no {wanted}")),
        })
    }

    fn is_json(self) -> bool {
        self.row.schema().format == Format::JsonLines
    }

    fn json<T>(self, read: impl FnOnce(&mut Json<'_>) -> serde_json::Result<T>) -> Result<T, Misfit> {
        let spelling = self.row.spelling(self.column);
        let mut json = Json::from_reader(if self.row.is_null(self.column) { b"null" } else { &spelling });
        read(&mut json).and_then(|value| json.end().map(|()| value)).map_err(|why| self.blame(why))
    }
}

impl<'a> IntoDeserializer<'a, Misfit> for Cell<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Defines the methods for the types that are parsed from text.
macro_rules! parsed {
    ($($method:ident => $visit:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
            visitor.$visit(self.parse()?).map_err(|why: Misfit| self.blame(why))
        }
    )*};
}

/// Defines the methods for the types that are read as JSON.
macro_rules! nested {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'a>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Misfit> {
            self.json(|json| json.$method($($name,)* visitor))
        }
    )*};
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.is_json() || self.row.is_null(self.column) {
            true => self.json(|json| json.deserialize_any(visitor)),
            false => self.deserialize_str(visitor),
        }
    }

    parsed! {
        deserialize_bool => visit_bool deserialize_f32 => visit_f32 deserialize_f64 => visit_f64
        deserialize_i8 => visit_i8 deserialize_i16 => visit_i16 deserialize_i32 => visit_i32
        deserialize_i64 => visit_i64 deserialize_i128 => visit_i128
        deserialize_u8 => visit_u8 deserialize_u16 => visit_u16 deserialize_u32 => visit_u32
        deserialize_u64 => visit_u64 deserialize_u128 => visit_u128
    }

    nested! {
        deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.text()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
        .map_err(|why: Misfit| self.blame(why))
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.row.get(self.column) {
            Cow::Borrowed(bytes) => visitor.visit_borrowed_bytes(bytes),
            Cow::Owned(bytes) => visitor.visit_byte_buf(bytes),
        }
        .map_err(|why: Misfit| self.blame(why))
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.row.is_null(self.column) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.is_json() {
            true => self.json(|json| json.deserialize_enum(name, variants, visitor)),
            false => visitor.visit_enum(self.text()?.into_deserializer()).map_err(|why: Misfit| self.blame(why)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { <W: Visitor<'a>> char unit unit_struct identifier }
}
