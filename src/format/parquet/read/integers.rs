//! Decodes Parquet's encodings of integers: bit-packing, its hybrid with run lengths, and deltas.

use std::io;

use super::body::{Body, SLACK};
use super::corrupt;
use crate::format::parquet::thrift::signed;

/// A level or an index into a dictionary.
pub(super) trait Index: Copy + Default + PartialEq {
    fn of(bits: u64) -> Self;

    /// Unpacks groups of eight from `bytes`, which has [`SLACK`] after them.
    fn unpack(bytes: &[u8], width: usize, out: &mut [[Self; 8]]);
}

/// With the width known to the compiler, each value takes a load, a shift and a mask.
fn unpack<T: Index, const WIDTH: usize>(bytes: &[u8], out: &mut [[T; 8]]) {
    for (index, group) in out.iter_mut().enumerate() {
        let bytes = &bytes[index * WIDTH..][..WIDTH + 8];
        *group = std::array::from_fn(|lane| {
            let word: u64 = bytemuck::pod_read_unaligned(&bytes[lane * WIDTH / 8..][..8]);
            T::of(u64::from_le(word) >> (lane * WIDTH % 8) & ((1 << WIDTH) - 1))
        });
    }
}

macro_rules! index {
    ($type:ty: $($width:literal)+) => {
        impl Index for $type {
            #[inline(always)]
            fn of(bits: u64) -> Self {
                bits as Self
            }

            fn unpack(bytes: &[u8], width: usize, out: &mut [[Self; 8]]) {
                match width {
                    $($width => unpack::<Self, $width>(bytes, out),)+
                    _ => out.fill([0; 8]),
                }
            }
        }
    };
}

index!(u8: 1 2 3 4 5 6 7 8);
index!(u32: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// Reads runs, each of which is one value repeated or is bit-packed.
#[derive(Default)]
pub(super) struct Hybrid<T> {
    body: Body,
    width: usize,
    /// What is left of the run: so many times `value`, or so many packed groups of eight.
    repeats: u64,
    value: T,
    groups: u64,
    /// The last group that was unpacked, and how many of its values are still to come.
    group: [T; 8],
    unread: usize,
}

impl<T: Index> Hybrid<T> {
    pub(super) fn new(body: Body, width: usize) -> io::Result<Self> {
        if width > 8 * size_of::<T>() {
            return Err(corrupt("a page has indexes of too many bits"));
        }
        Ok(Self { body, width, ..Self::default() })
    }

    /// Values that are bit-packed with no runs, as plain booleans are.
    pub(super) fn packed(body: Body, width: usize) -> Self {
        Self { body, width, groups: u64::MAX, ..Self::default() }
    }

    /// Zeros without end, as the levels of a column that needs none are.
    pub(super) fn zeros() -> Self {
        Self { repeats: u64::MAX, ..Self::default() }
    }

    /// Appends the next `count` values.
    pub(super) fn read(&mut self, count: usize, out: &mut Vec<T>) -> io::Result<()> {
        let start = out.len();
        out.resize(start + count, T::default());
        let mut out = &mut out[start..];
        while !out.is_empty() {
            let len = if self.unread > 0 {
                let len = self.unread.min(out.len());
                out[..len].copy_from_slice(&self.group[8 - self.unread..][..len]);
                self.unread -= len;
                len
            } else if self.repeats > 0 {
                let len = self.repeats.min(out.len() as u64) as usize;
                out[..len].fill(self.value);
                self.repeats -= len as u64;
                len
            } else if let groups @ 1.. = self.groups.min(out.len() as u64 / 8) as usize {
                T::unpack(self.body.take(groups * self.width)?, self.width, out[..8 * groups].as_chunks_mut().0);
                self.groups -= groups as u64;
                8 * groups
            } else {
                self.advance().map(|()| 0)?
            };
            out = &mut out[len..];
        }
        Ok(())
    }

    /// Passes over the next `count` values if they are one run of `value`, and tells whether they are.
    pub(super) fn skip_run_of(&mut self, value: T, count: usize) -> bool {
        let is_run = self.unread == 0 && self.repeats >= count as u64 && self.value == value;
        self.repeats -= if is_run { count as u64 } else { 0 };
        is_run
    }

    pub(super) fn skip(&mut self, count: usize) -> io::Result<()> {
        let mut count = count as u64;
        while count > 0 {
            if let len @ 1.. = count.min(self.unread as u64) {
                (self.unread, count) = (self.unread - len as usize, count - len);
            } else if let len @ 1.. = count.min(self.repeats) {
                (self.repeats, count) = (self.repeats - len, count - len);
            } else if let groups @ 1.. = self.groups.min(count / 8) {
                self.body.skip(groups * self.width as u64)?;
                (self.groups, count) = (self.groups - groups, count - 8 * groups);
            } else {
                self.advance()?;
            }
        }
        Ok(())
    }

    /// Unpacks one more group, or else starts the next run.
    #[inline]
    fn advance(&mut self) -> io::Result<()> {
        if self.groups > 0 {
            // Some writers leave out the bytes of the last group that no value needs.
            let (len, mut bytes) =
                (self.body.left().clamp(self.width.min(1) as u64, self.width as u64), [0; 32 + SLACK]);
            bytes[..len as usize].copy_from_slice(&self.body.take(len as usize)?[..len as usize]);
            T::unpack(&bytes, self.width, std::slice::from_mut(&mut self.group));
            (self.groups, self.unread) = (self.groups - 1, 8);
            return Ok(());
        }
        match self.body.varint()? {
            head if head % 2 == 1 => self.groups = head / 2,
            head => (self.repeats, self.value) = (head / 2, T::of(self.body.number(self.width.div_ceil(8))?)),
        }
        Ok(())
    }
}

/// Reads `DELTA_BINARY_PACKED`, in which each value is the one before it, the least difference of its block, and some bits.
pub(super) struct Deltas {
    pub(super) body: Body,
    /// The number of the values that have not been decoded.
    left: u64,
    last: i64,
    least: i64,
    /// The widths of the block's miniblocks, the next of those, and how many groups of 32 values each has.
    widths: Vec<u8>,
    next: usize,
    groups_in_miniblock: u64,
    /// What is left of the miniblock.
    groups: u64,
    /// The values that have been decoded and not read.
    ready: Vec<i64>,
}

impl Deltas {
    pub(super) fn new(mut body: Body) -> io::Result<Self> {
        let (block, miniblocks, count, last) = (body.varint()?, body.varint()?, body.varint()?, signed(body.varint()?));
        if !(1..=1 << 16).contains(&miniblocks) || block == 0 || block % (32 * miniblocks) != 0 {
            return Err(corrupt("a page has deltas in blocks of an impossible size"));
        }
        let (widths, ready) = (vec![0; miniblocks as usize], (count > 0).then_some(last).into_iter().collect());
        let (left, next, groups_in_miniblock) = (count.saturating_sub(1), widths.len(), block / miniblocks / 32);
        Ok(Self { body, left, last, least: 0, widths, next, groups_in_miniblock, groups: 0, ready })
    }

    /// The number of the values that have not been read.
    pub(super) fn len(&self) -> u64 {
        self.left + self.ready.len() as u64
    }

    pub(super) fn read(&mut self, count: usize) -> io::Result<Vec<i64>> {
        if count as u64 > self.len() {
            return Err(super::body::ends_early());
        }
        let mut values = std::mem::take(&mut self.ready);
        values.reserve(count + 32);
        while values.len() < count {
            self.decode_group(&mut values)?;
        }
        self.ready = values.split_off(count);
        Ok(values)
    }

    /// Once all has been read: the bytes that follow.
    pub(super) fn into_rest(mut self) -> io::Result<Body> {
        let padding = self.groups.saturating_mul(4 * u64::from(self.widths[self.next - 1]));
        self.body.skip(padding).map(|()| self.body)
    }

    #[inline(always)]
    fn decode_group(&mut self, out: &mut Vec<i64>) -> io::Result<()> {
        if self.groups == 0 {
            if self.next == self.widths.len() {
                self.least = signed(self.body.varint()?);
                self.widths.copy_from_slice(&self.body.take(self.next)?[..self.next]);
                self.next = 0;
            }
            (self.groups, self.next) = (self.groups_in_miniblock, self.next + 1);
        }
        let (width, len, mut short) =
            (usize::from(self.widths[self.next - 1]), self.left.min(32) as usize, [[0; 8]; 4]);
        // Some writers do not fill up their last miniblock.
        let needed = ((len * width).div_ceil(8) as u64).max(self.body.left()).min(4 * width as u64) as usize;
        let (bytes, least, mut last) = (self.body.take(needed)?, self.least, self.last);
        let mut add = |delta: u64| {
            last = last.wrapping_add(least.wrapping_add_unsigned(delta));
            last
        };
        if width <= 32 && needed == 4 * width {
            u32::unpack(bytes, width, &mut short);
            out.extend(short.as_flattened()[..len].iter().map(|&delta| add(delta.into())));
        } else if width <= 64 {
            out.extend((0..len).map(|index| index * width).map(|bit| {
                let word: u128 = bytemuck::pod_read_unaligned(&bytes[bit / 8..][..16]);
                add((u128::from_le(word) >> (bit % 8)) as u64 & u64::MAX >> (64 - width))
            }));
        } else {
            return Err(corrupt("a page has deltas of too many bits"));
        }
        (self.last, self.groups, self.left) = (last, self.groups - 1, self.left - len as u64);
        Ok(())
    }
}
