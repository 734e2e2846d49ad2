//! The traits of keys and values.

use std::borrow::Borrow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::bytes::{Decoder, Encoder, malformed};
use super::describe::{Description, SQUARE};
use crate::base::error::Result;

/// Something that can be written where a `T` is expected: a `T`, or a borrowed form of one.
///
/// A job whose key is `(String, u64)` can emit `(&str, u64)`, and allocates nothing.
pub trait Encode<T: ?Sized> {
    /// Writes `self`. If it is the `last` thing in its key or value, it need not mark its end.
    fn encode(&self, out: &mut Encoder<'_>, last: bool) -> Result<()>;
}

/// A type that can be a key or a value: `str`, `[u8]`, or any [`Part`].
pub trait Data: Encode<Self> + 'static {
    /// The form that owns its contents.
    type Owned: Borrow<Self> + Clone + Send + 'static;

    /// Whether every value has the same encoded length. A combiner then works in place.
    const FIXED_WIDTH: bool = false;

    /// Reads a whole key or value. It borrows from `bytes`, or reuses the memory in `slot`.
    fn view<'a>(bytes: &'a [u8], slot: &'a mut Option<Self::Owned>) -> Result<&'a Self>;

    /// A copy that owns its contents.
    fn owned(&self) -> Self::Owned;

    /// Reads a whole key or value into a new copy.
    #[inline]
    fn read_owned(bytes: &[u8]) -> Result<Self::Owned> {
        Self::view(bytes, &mut None).map(Self::owned)
    }

    /// Reads a whole key or value over `old`, reusing its memory.
    fn read_over(bytes: &[u8], old: &mut Self::Owned) -> Result<()>;

    /// Fails if keys of this type would not sort or group as the type does.
    #[doc(hidden)]
    fn check_key() -> Result<()> {
        Ok(())
    }

    /// Writes `self` for a person to read.
    #[doc(hidden)]
    fn describe_data(&self, out: &mut Description) {
        out.opaque(self);
    }
}

/// A type that can be a key, a value, or a part of one: numbers, `String`, `Vec`, `Option`, `Reverse`,
/// `Duration`, arrays, tuples, types marked [`Serde`], and any other serde type in an [`AsSerde`].
pub trait Part: Encode<Self> + Clone + Send + 'static {
    /// Whether every value has the same encoded length.
    const FIXED_WIDTH: bool = false;

    /// Reads what [`Encode::encode`] wrote with the same `last`.
    fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self>;

    /// Decodes over `self`, reusing its memory.
    #[inline]
    fn decode_over(&mut self, input: &mut Decoder<'_>, last: bool) -> Result<()> {
        Self::decode(input, last).map(|value| *self = value)
    }

    /// Fails if the encoding would not sort or group as the type does.
    #[doc(hidden)]
    fn check_order() -> Result<()> {
        Ok(())
    }

    /// Writes `self` for a person to read.
    #[doc(hidden)]
    fn describe_part(&self, out: &mut Description) {
        out.opaque(self);
    }

    /// Writes a list for a person to read. `u8` overrides this, so that bytes read as text.
    #[doc(hidden)]
    fn describe_list(items: &[Self], out: &mut Description) {
        let mut list = out.list("", SQUARE);
        items.iter().for_each(|item| item.describe_part(list.item()));
    }

    /// Writes a list. `u8` overrides this, so that bytes are stored as strings are.
    #[doc(hidden)]
    fn encode_list(items: &[Self], out: &mut Encoder<'_>, _last: bool) -> Result<()> {
        for item in items {
            out.byte(1);
            item.encode(out, false)?;
        }
        out.byte(0);
        Ok(())
    }

    /// Appends what `encode_list` wrote to `items`.
    #[doc(hidden)]
    fn decode_list(items: &mut Vec<Self>, input: &mut Decoder<'_>, _last: bool) -> Result<()> {
        while input.byte()? == 1 {
            items.push(Self::decode(input, false)?);
        }
        Ok(())
    }
}

/// Marks a type as a key or value that is encoded through serde.
///
/// As a key it sorts as a derived `Ord` would: by field, and by variant in the order of declaration. A key is refused
/// if it holds what serde would write in another order: a map, a `HashSet`, a path, an enum whose discriminants do not
/// ascend, or a `Reverse` that is not marked [`descending`](crate::descending). An `Ord` that is written by hand is
/// never called, so a type that serializes itself as text sorts as that text.
///
/// The encoding does not describe itself, so `flatten`, `untagged` and `skip_serializing_if` are refused too.
///
/// ```
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Visit {
///     page: String,
///     seconds: f32,
/// }
///
/// impl millrace::Serde for Visit {}
/// ```
pub trait Serde: Serialize + DeserializeOwned + Clone + Send + 'static {}

/// A serde type of another crate, which you cannot mark [`Serde`] yourself, as a key or value.
///
/// ```
/// use std::net::Ipv4Addr;
/// use millrace::{AsSerde, Config};
///
/// let addresses = [Ipv4Addr::new(10, 0, 0, 10), Ipv4Addr::new(10, 0, 0, 9)];
/// let mut sorted = millrace::sort(&Config::new(), addresses.map(AsSerde))?;
/// assert_eq!(sorted.next().unwrap()?.0, addresses[1]);
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AsSerde<T>(pub T);

impl<T: Serialize> Serialize for AsSerde<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(out)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for AsSerde<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(Self)
    }
}

impl<T: Serialize + DeserializeOwned + Clone + Send + 'static> Serde for AsSerde<T> {}

impl<T: Serde> Encode<T> for T {
    #[inline]
    fn encode(&self, out: &mut Encoder<'_>, _last: bool) -> Result<()> {
        self.serialize(super::ser::Serializer(out))
    }
}

impl<T: Serde> Encode<T> for &T {
    #[inline]
    fn encode(&self, out: &mut Encoder<'_>, last: bool) -> Result<()> {
        T::encode(self, out, last)
    }
}

impl<T: Serde> Part for T {
    #[inline]
    fn decode(input: &mut Decoder<'_>, _last: bool) -> Result<Self> {
        T::deserialize(super::de::Deserializer(input))
    }

    fn check_order() -> Result<()> {
        super::order::check::<T>()
    }

    fn describe_part(&self, out: &mut Description) {
        out.is_opaque |= self.serialize(&mut *out).is_err();
    }
}

impl<T: Part> Data for T {
    type Owned = T;
    const FIXED_WIDTH: bool = <T as Part>::FIXED_WIDTH;

    #[inline]
    fn view<'a>(bytes: &'a [u8], slot: &'a mut Option<T>) -> Result<&'a T> {
        match slot {
            Some(old) => Self::read_over(bytes, old).map(|()| &*old),
            None => Ok(slot.insert(Self::read_owned(bytes)?)),
        }
    }

    fn owned(&self) -> T {
        self.clone()
    }

    #[inline]
    fn read_owned(bytes: &[u8]) -> Result<T> {
        T::decode(&mut Decoder::new(bytes), true)
    }

    #[inline]
    fn read_over(bytes: &[u8], old: &mut T) -> Result<()> {
        old.decode_over(&mut Decoder::new(bytes), true)
    }

    fn check_key() -> Result<()> {
        T::check_order()
    }

    fn describe_data(&self, out: &mut Description) {
        self.describe_part(out);
    }
}

impl Data for [u8] {
    type Owned = Vec<u8>;

    #[inline]
    fn view<'a>(bytes: &'a [u8], _: &'a mut Option<Vec<u8>>) -> Result<&'a Self> {
        Ok(bytes)
    }

    fn owned(&self) -> Vec<u8> {
        self.to_vec()
    }

    fn read_over(bytes: &[u8], old: &mut Vec<u8>) -> Result<()> {
        Vec::read_over(bytes, old)
    }

    fn describe_data(&self, out: &mut Description) {
        out.bytes(self);
    }
}

impl Data for str {
    type Owned = String;

    #[inline]
    fn view<'a>(bytes: &'a [u8], _: &'a mut Option<String>) -> Result<&'a Self> {
        Self::from_utf8(bytes).map_err(|_| malformed())
    }

    fn owned(&self) -> String {
        self.to_owned()
    }

    fn read_over(bytes: &[u8], old: &mut String) -> Result<()> {
        String::read_over(bytes, old)
    }

    fn describe_data(&self, out: &mut Description) {
        out.debug(self);
    }
}

/// Replaces the contents of `out` with the encoding of a value.
pub(crate) fn encode_to_vec<T: Data + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    Encoder::fill(out, |encoder| {
        encoder.end_key();
        value.encode(encoder, true)
    })
}
