//! The encodings of the standard types.

use std::cmp::Reverse;
use std::time::Duration;

use super::bytes::{Decoder, Encoder, malformed};
use super::data::{Encode, Part};
use super::describe::{Description, ROUND};
use crate::base::error::Result;

/// Implements `Encode<$target>` for each source type, and for a reference to it.
macro_rules! encode {
    ($generics:tt $($source:ty),+ => $target:ty, |$this:ident, $out:ident, $last:pat_param| $body:expr) => {$(
        encode!(@one $generics $source => $target, |$this, $out, $last| $body);
    )+};
    (@one [$($generics:tt)*] $source:ty => $target:ty, |$this:ident, $out:ident, $last:pat_param| $body:expr) => {
        impl<$($generics)*> Encode<$target> for $source {
            #[inline(always)]
            fn encode(&self, $out: &mut Encoder<'_>, $last: bool) -> Result<()> {
                let $this = self;
                $body
            }
        }

        impl<$($generics)*> Encode<$target> for &$source {
            #[inline(always)]
            fn encode(&self, out: &mut Encoder<'_>, last: bool) -> Result<()> {
                <$source as Encode<$target>>::encode(self, out, last)
            }
        }
    };
}

/// A type of fixed width, given its mapping to and from an unsigned integer of the same order, and the method
/// that describes it.
macro_rules! scalar {
    ($type:ty as $bits:ty, $describe:ident, $to_bits:expr, $from_bits:expr $(, $($more:tt)+)?) => {
        encode!([] $type => $type, |this, out, _| {
            out.array(<$bits>::to_be_bytes($to_bits(*this)));
            Ok(())
        });

        impl Part for $type {
            const FIXED_WIDTH: bool = true;

            #[inline(always)]
            fn decode(input: &mut Decoder<'_>, _: bool) -> Result<Self> {
                $from_bits(<$bits>::from_be_bytes(input.array()?))
            }

            fn describe_part(&self, out: &mut Description) {
                out.$describe(self);
            }

            $($($more)+)?
        }
    };
}

macro_rules! integers {
    ($($type:ty as $bits:ty),+) => {$(
        // `MIN` is the sign bit of a signed type, and zero for an unsigned one.
        scalar!($type as $bits, debug, |value| (value ^ <$type>::MIN) as $bits, |bits| Ok(bits as $type ^ <$type>::MIN));
    )+};
}

macro_rules! floats {
    ($($type:ty as $bits:ty),+) => {$(
        scalar!(
            $type as $bits,
            float,
            |value: $type| if value.is_sign_negative() { !value.to_bits() } else { (-value).to_bits() },
            |bits: $bits| Ok(if bits.leading_zeros() == 0 { -<$type>::from_bits(bits) } else { <$type>::from_bits(!bits) })
        );
    )+};
}

integers!(u16 as u16, u32 as u32, u64 as u64, u128 as u128, usize as usize);
integers!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, i128 as u128, isize as usize);
floats!(f32 as u32, f64 as u64);
scalar!(bool as u8, debug, u8::from, |bits| Ok(bits == 1));
scalar!(char as u32, debug, u32::from, |bits| char::from_u32(bits).ok_or_else(malformed));
scalar! {
    u8 as u8,
    debug,
    u8::from,
    Ok,
    #[inline(always)]
    fn encode_list(items: &[u8], out: &mut Encoder<'_>, last: bool) -> Result<()> {
        if last {
            out.raw(items)
        } else {
            out.delimited(items)
        }
        Ok(())
    }
    #[inline]
    fn decode_list(items: &mut Vec<u8>, input: &mut Decoder<'_>, last: bool) -> Result<()> {
        input.string(last, items)
    }
    fn describe_list(items: &[u8], out: &mut Description) {
        out.bytes(items);
    }
}

encode!([] [u8], Vec<u8> => [u8], |this, out, last| u8::encode_list(this, out, last));
encode!([const N: usize] [u8; N] => [u8], |this, out, last| u8::encode_list(this, out, last));
encode!([] str, String => [u8], |this, out, last| u8::encode_list(this.as_bytes(), out, last));
encode!([] str, String => str, |this, out, last| u8::encode_list(this.as_bytes(), out, last));
encode!([] str, String => String, |this, out, last| u8::encode_list(this.as_bytes(), out, last));
encode!([T: Part] [T], Vec<T> => Vec<T>, |this, out, last| T::encode_list(this, out, last));

impl Part for String {
    fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self> {
        Self::from_utf8(Vec::decode(input, last)?).map_err(|_| malformed())
    }

    fn decode_over(&mut self, input: &mut Decoder<'_>, last: bool) -> Result<()> {
        let mut bytes = std::mem::take(self).into_bytes();
        bytes.decode_over(input, last)?;
        *self = Self::from_utf8(bytes).map_err(|_| malformed())?;
        Ok(())
    }

    fn describe_part(&self, out: &mut Description) {
        out.debug(self);
    }
}

impl<T: Part> Part for Vec<T> {
    fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self> {
        let mut items = Self::new();
        T::decode_list(&mut items, input, last).map(|()| items)
    }

    fn decode_over(&mut self, input: &mut Decoder<'_>, last: bool) -> Result<()> {
        self.clear();
        T::decode_list(self, input, last)
    }

    fn check_order() -> Result<()> {
        T::check_order()
    }

    fn describe_part(&self, out: &mut Description) {
        T::describe_list(self, out);
    }
}

encode!([T, S: Encode<T>] Option<S> => Option<T>, |this, out, last| {
    out.byte(this.is_some().into());
    this.as_ref().map_or(Ok(()), |value| value.encode(out, last))
});

impl<T: Part> Part for Option<T> {
    fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self> {
        (input.byte()? == 1).then(|| T::decode(input, last)).transpose()
    }

    fn check_order() -> Result<()> {
        T::check_order()
    }

    fn describe_part(&self, out: &mut Description) {
        match self {
            Some(value) => value.describe_part(out.list("Some", ROUND).item()),
            None => out.put("None"),
        }
    }
}

encode!([T, S: Encode<T>] Reverse<S> => Reverse<T>, |this, out, _| out.reversed(|out| this.0.encode(out, false)));

impl<T: Part> Part for Reverse<T> {
    const FIXED_WIDTH: bool = T::FIXED_WIDTH;

    fn decode(input: &mut Decoder<'_>, _: bool) -> Result<Self> {
        input.reversed(|input| T::decode(input, false)).map(Reverse)
    }

    fn decode_over(&mut self, input: &mut Decoder<'_>, _: bool) -> Result<()> {
        input.reversed(|input| self.0.decode_over(input, false))
    }

    fn check_order() -> Result<()> {
        T::check_order()
    }

    fn describe_part(&self, out: &mut Description) {
        self.0.describe_part(out.list("Reverse", ROUND).item());
    }
}

encode!([] () => (), |_this, _out, _| Ok(()));

impl Part for () {
    const FIXED_WIDTH: bool = true;

    #[inline(always)]
    fn decode(_: &mut Decoder<'_>, _: bool) -> Result<()> {
        Ok(())
    }

    fn describe_part(&self, out: &mut Description) {
        out.debug(self);
    }
}

encode!([] Duration => Duration, |this, out, last| {
    Encode::<(u64, u32)>::encode(&(this.as_secs(), this.subsec_nanos()), out, last)
});

impl Part for Duration {
    const FIXED_WIDTH: bool = true;

    #[inline]
    fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self> {
        let (seconds, nanos) = <(u64, u32)>::decode(input, last)?;
        Self::from_secs(seconds).checked_add(Self::from_nanos(nanos.into())).ok_or_else(malformed)
    }

    fn describe_part(&self, out: &mut Description) {
        out.debug(self);
    }
}

encode!([T: Part, const N: usize] [T; N] => [T; N], |this, out, _| {
    this.iter().try_for_each(|item| Encode::<T>::encode(item, out, false))
});

impl<T: Part, const N: usize> Part for [T; N] {
    const FIXED_WIDTH: bool = T::FIXED_WIDTH;

    #[inline]
    fn decode(input: &mut Decoder<'_>, _: bool) -> Result<Self> {
        let mut failure = None;
        let items = [(); N].map(|()| T::decode(input, false).map_err(|error| failure = Some(error)).ok());
        failure.map_or_else(|| Ok(items.map(|item| item.expect("no item has failed"))), Err)
    }

    #[inline]
    fn decode_over(&mut self, input: &mut Decoder<'_>, _: bool) -> Result<()> {
        self.iter_mut().try_for_each(|item| item.decode_over(input, false))
    }

    fn check_order() -> Result<()> {
        T::check_order()
    }

    fn describe_part(&self, out: &mut Description) {
        T::describe_list(self, out);
    }
}

/// Calls the macro `$each` for tuples of 1 to 12 parts, with their length and each part's index and two type names.
macro_rules! for_each_tuple {
    ($each:ident) => {
        for_each_tuple!(@grow $each [] 1 0 A SA, 2 1 B SB, 3 2 C SC, 4 3 D SD, 5 4 E SE, 6 5 F SF, 7 6 G SG, 8 7 H SH,
            9 8 I SI, 10 9 J SJ, 11 10 K SK, 12 11 L SL,);
    };
    (@grow $each:ident [$($done:tt)*]) => {};
    (@grow $each:ident [$($done:tt)*] $len:literal $index:tt $target:ident $source:ident, $($rest:tt)*) => {
        $each!($len: $($done)* $index $target $source);
        for_each_tuple!(@grow $each [$($done)* $index $target $source,] $($rest)*);
    };
}
pub(crate) use for_each_tuple;

macro_rules! tuple {
    ($len:literal: $($index:tt $target:ident $source:ident),+) => {
        encode!([$($target, $source: Encode<$target>),+] ($($source,)+) => ($($target,)+), |this, out, last| {
            $(this.$index.encode(out, last && $index + 1 == $len)?;)+
            Ok(())
        });

        impl<$($target: Part),+> Part for ($($target,)+) {
            const FIXED_WIDTH: bool = $($target::FIXED_WIDTH)&&+;

            #[inline]
            fn decode(input: &mut Decoder<'_>, last: bool) -> Result<Self> {
                Ok(($($target::decode(input, last && $index + 1 == $len)?,)+))
            }

            #[inline]
            fn decode_over(&mut self, input: &mut Decoder<'_>, last: bool) -> Result<()> {
                $(self.$index.decode_over(input, last && $index + 1 == $len)?;)+
                Ok(())
            }

            fn check_order() -> Result<()> {
                $($target::check_order()?;)+
                Ok(())
            }

            fn describe_part(&self, out: &mut Description) {
                let mut list = out.list("", ROUND);
                $(self.$index.describe_part(list.item());)+
            }
        }
    };
}

for_each_tuple!(tuple);
