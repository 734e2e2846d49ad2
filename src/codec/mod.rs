//! Typed keys and values as bytes.
//!
//! There is one encoding. Encoded keys compare with `memcmp` as the typed keys compare with `Ord`, so
//! one sort and one merge serve every job.
//!
//! | Type | Bytes |
//! |---|---|
//! | integers, `char`, `bool` | big-endian, with the sign bit flipped |
//! | floats | as integers that order like `total_cmp` |
//! | strings, bytes | with 0 and 1 escaped, then a 0; bare at the very end of a key or value |
//! | `Option`, `Vec` | a 1 before each item; a 0 for `None` and after the last item |
//! | tuples, arrays, structs | the parts in order |
//! | `Duration` | its seconds in eight bytes, then its nanoseconds in four |
//! | enums | the variant's number in four bytes, then its parts |
//! | `Reverse` | the inner bytes, inverted |

mod bytes;
mod data;
mod de;
pub mod descending;
mod describe;
mod order;
mod parts;
mod ser;
#[cfg(feature = "ops")]
pub(crate) mod varint;

pub use bytes::{Decoder, Encoder};
pub(crate) use data::encode_to_vec;
pub use data::{AsSerde, Data, Encode, Part, Serde};
pub(crate) use describe::Description;
pub(crate) use parts::for_each_tuple;
