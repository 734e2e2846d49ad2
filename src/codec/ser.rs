//! Writes serde's data model in the one encoding.

use serde::{Serialize, ser};

use super::bytes::Encoder;
use super::data::Encode;
use crate::base::error::{Error, Result};

pub(super) struct Serializer<'s, 'a>(pub(super) &'s mut Encoder<'a>);

impl ser::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::data(message.to_string())
    }
}

impl Serializer<'_, '_> {
    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Serializer(self.0))
    }

    #[inline]
    fn variant(self, index: u32) -> Self {
        self.0.array(index.to_be_bytes());
        self
    }
}

macro_rules! scalars {
    ($($method:ident $type:ty),+) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<()> {
            Encode::<$type>::encode(&value, self.0, false)
        }
    )+};
}

impl ser::Serializer for Serializer<'_, '_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128);
    scalars!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    scalars!(serialize_f32 f32, serialize_f64 f64, serialize_bool bool, serialize_char char);

    #[inline]
    fn serialize_str(self, value: &str) -> Result<()> {
        self.serialize_bytes(value.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        self.0.delimited(value);
        Ok(())
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_u8(0)
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<()> {
        self.0.byte(1);
        self.part(value)
    }

    fn serialize_unit(self) -> Result<()> {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Result<()> {
        self.serialize_u32(index)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(mut self, name: &str, value: &T) -> Result<()> {
        if name == super::descending::NAME {
            return self.0.reversed(|out| value.serialize(Serializer(out)));
        }
        self.part(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, index: u32, _: &str, value: &T) -> Result<()> {
        self.variant(index).part(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: &str, index: u32, _: &str, _: usize) -> Result<Self> {
        Ok(self.variant(index))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        if self.0.in_key() {
            return Err(Error::usage("a key cannot hold a map, which has no order; use a sorted list of pairs"));
        }
        Ok(self)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: &str, index: u32, _: &str, _: usize) -> Result<Self> {
        Ok(self.variant(index))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl ser::SerializeSeq for Serializer<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.0.byte(1);
        self.part(value)
    }

    fn end(self) -> Result<()> {
        self.0.byte(0);
        Ok(())
    }
}

impl ser::SerializeMap for Serializer<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.part(value)
    }

    fn end(self) -> Result<()> {
        ser::SerializeSeq::end(self)
    }
}

/// A fixed number of parts, one after another.
macro_rules! fixed_parts {
    ($($trait:ident $method:ident $($name:ident)?),+) => {$(
        impl ser::$trait for Serializer<'_, '_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                self.part(value)
            }

            $(fn skip_field(&mut self, $name: &'static str) -> Result<()> {
                Err(Error::usage(format!("field {} is skipped at times, so it could not be read back", $name)))
            })?

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )+};
}

fixed_parts!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);
fixed_parts!(SerializeStruct serialize_field _name, SerializeStructVariant serialize_field _name);
