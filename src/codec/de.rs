//! Reads serde's data model from the one encoding.

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::bytes::Decoder;
use super::data::Part;
use crate::base::error::{Error, Result};

pub(super) struct Deserializer<'d, 'a>(pub(super) &'d mut Decoder<'a>);

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::data(message.to_string())
    }
}

/// Types that `Part` decodes already.
macro_rules! parts {
    ($($method:ident $visit:ident),+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(Part::decode(self.0, false)?)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Deserializer<'_, '_> {
    type Error = Error;

    parts!(deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64);
    parts!(deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32, deserialize_i64 visit_i64);
    parts!(deserialize_u128 visit_u128, deserialize_i128 visit_i128, deserialize_f32 visit_f32, deserialize_f64 visit_f64);
    parts!(deserialize_bool visit_bool, deserialize_char visit_char, deserialize_str visit_string);
    parts!(deserialize_string visit_string, deserialize_bytes visit_byte_buf, deserialize_byte_buf visit_byte_buf);
    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(Error::usage("a key or value cannot be of a type that needs a self-describing format (flatten, untagged)"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.byte()? == 1 { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value> {
        if name == super::descending::NAME {
            return self.0.reversed(|input| visitor.visit_newtype_struct(Deserializer(input)));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { input: self.0, left: None })
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { input: self.0, left: Some(len) })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Items { input: self.0, left: None })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value> {
        // Aliases make `fields` longer than the struct, but a struct's visitor stops by itself.
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// A known number of items, or a list in which a byte announces each.
struct Items<'d, 'a> {
    input: &'d mut Decoder<'a>,
    left: Option<usize>,
}

impl<'de> de::SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let more = match self.left {
            Some(left) => left > 0,
            None => self.input.byte()? == 1,
        };
        self.left = self.left.map(|left| left.saturating_sub(1));
        more.then(|| seed.deserialize(Deserializer(self.input))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(Deserializer(self.input))
    }
}

impl<'de> de::EnumAccess<'de> for Deserializer<'_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        let index = IntoDeserializer::<Error>::into_deserializer(u32::decode(self.0, false)?);
        Ok((seed.deserialize(index)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Deserializer<'_, '_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
