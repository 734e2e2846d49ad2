//! Parquet's encodings of integers: bit-packing, its hybrid with run lengths, and deltas.

use crate::codec::varint;
use crate::format::parquet::thrift::push_varint;

/// The bits that it takes to write `number`.
pub(super) fn bit_width(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()) as usize
}

/// Appends `width` bits of each value, the lowest first. Zeros fill the values up to a multiple of eight.
pub(super) fn bit_packed<T: Copy + Default + Into<u64>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    /// Eight values are stored a word at a time, which can pass their end by so much.
    const OVERRUN: usize = 16;
    let ((groups, rest), start) = (values.as_chunks::<8>(), out.len());
    let end = start + values.len().div_ceil(8) * width;
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default()));
    out.resize(end + OVERRUN, 0);
    for (index, group) in groups.iter().chain(&last).enumerate() {
        let room = &mut out[start + index * width..];
        if width <= 16 {
            let four = |values: &[T]| values.iter().rfold(0, |bits, &value| bits << width | value.into());
            let bits = u128::from(four(&group[..4])) | u128::from(four(&group[4..])) << (4 * width);
            room[..16].copy_from_slice(&bits.to_le_bytes());
            continue;
        }
        let mut carried = 0;
        for (&value, at) in group.iter().zip((0..).step_by(width)) {
            let bits = carried | u128::from(value.into()) << (at % 8);
            room[at / 8..][..16].copy_from_slice(&bits.to_le_bytes());
            carried = bits >> ((at % 8 + width) & 0x78);
        }
    }
    out.truncate(end);
}

/// Appends levels or dictionary indexes as runs, each of which is one value repeated or is bit-packed.
pub(super) fn hybrid<T: Copy + Default + Eq + Into<u64>>(mut values: &[T], width: usize, out: &mut Vec<u8>) {
    const BLOCK: usize = 16;
    let repeated = |block: &[T]| {
        let is_repeated = match block.first_chunk::<BLOCK>() {
            Some(whole) => whole.iter().fold(true, |all, &value| all & (value == whole[0])),
            None => block.iter().all(|&value| value == block[0]),
        };
        is_repeated.then_some(block[0])
    };
    while let Some(first) = values.chunks(BLOCK).next().map(repeated) {
        let (blocks, run) = (values.chunks(BLOCK).take_while(|block| repeated(block) == first).count(), values);
        let run = &run[..run.len().min(blocks * BLOCK)];
        values = &values[run.len()..];
        if let Some(value) = first {
            push_varint(2 * run.len() as u64, out);
            out.extend_from_slice(&value.into().to_le_bytes()[..width.div_ceil(8)]);
        } else {
            push_varint(2 * run.len().div_ceil(8) as u64 + 1, out);
            bit_packed(run, width, out);
        }
    }
}

/// Appends integers of `width` bytes as `DELTA_BINARY_PACKED`. Their differences wrap round at that width.
pub(super) fn deltas(values: &[i64], width: usize, out: &mut Vec<u8>) {
    const BLOCK: usize = 128;
    const MINIBLOCK: usize = 32;
    let wrapped = |value: i64| if width == 4 { i64::from(value as i32) } else { value };
    let zigzag = |value: i64| varint::zigzag(value.into()) as u64;
    let first = values.first().map_or(0, |&first| zigzag(wrapped(first)));
    for number in [BLOCK as u64, (BLOCK / MINIBLOCK) as u64, values.len() as u64, first] {
        push_varint(number, out);
    }
    for (before, after) in values.chunks(BLOCK).zip(values.get(1..).unwrap_or_default().chunks(BLOCK)) {
        let differences = || after.iter().zip(before).map(|(after, before)| wrapped(after.wrapping_sub(*before)));
        let (least, mut block) = (differences().fold(i64::MAX, i64::min), [0; BLOCK]);
        block.iter_mut().zip(differences()).for_each(|(above, own)| *above = own.wrapping_sub(least).cast_unsigned());
        push_varint(zigzag(least), out);
        let widths = out.len();
        out.extend_from_slice(&[0; BLOCK / MINIBLOCK]);
        for (index, miniblock) in block.chunks(MINIBLOCK).take(after.len().div_ceil(MINIBLOCK)).enumerate() {
            let bits = bit_width(miniblock.iter().fold(0, |all, above| all | above));
            out[widths + index] = bits as u8;
            bit_packed(miniblock, bits, out);
        }
    }
}
