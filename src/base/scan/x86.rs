//! The AVX-512, AVX2 and SSE2 kernels.
#![expect(unsafe_code, reason = "vector instructions need a run-time check that the compiler cannot see")]

use std::arch::x86_64::*;
use std::sync::LazyLock;

use bytemuck::cast;

use super::portable::{edges, find_by_masks};
use super::{Kernel, Target};

#[inline]
pub(super) fn find(data: &[u8], target: Target, out: &mut [u16]) -> usize {
    static BEST: LazyLock<Kernel> = LazyLock::new(|| supported()[0]);
    BEST(data, target, out)
}

#[inline(always)]
pub(super) fn widest<T>(work: impl FnOnce() -> T) -> T {
    /// Defines `$name`, which runs its work with `$feature`s, and `$test`, which tells whether it may.
    macro_rules! level {
        ($name:ident, $test:ident, $($feature:tt)+) => {
            $(#[target_feature(enable = $feature)])+
            fn $name<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            static $test: LazyLock<bool> = LazyLock::new(|| $(is_x86_feature_detected!($feature))&&+);
        };
    }
    level!(with_avx512, AVX512, "avx512bw" "avx512cd" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "movbe");
    level!(with_avx2, AVX2, "avx2" "bmi1" "bmi2" "lzcnt" "movbe");
    if *AVX512 {
        // SAFETY: the features were detected just above.
        unsafe { with_avx512(work) }
    } else if *AVX2 {
        // SAFETY: the features were detected just above.
        unsafe { with_avx2(work) }
    } else {
        work()
    }
}

/// The kernels that this processor can run, fastest first.
pub(super) fn supported() -> Vec<Kernel> {
    let mut kernels: Vec<Kernel> = Vec::new();
    let bits = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt");
    if bits && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi2") {
        // SAFETY: the features were detected just above.
        kernels.push(|data, target, out| unsafe { avx512(data, target, out) });
    }
    if bits && is_x86_feature_detected!("avx2") {
        // SAFETY: the features were detected just above.
        kernels.push(|data, target, out| unsafe { avx2(data, target, out) });
    }
    // SAFETY: every x86-64 processor has SSE2.
    kernels.push(|data, target, out| unsafe { sse2(data, target, out) });
    kernels
}

#[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,popcnt")]
fn avx512(data: &[u8], mut target: Target, out: &mut [u16]) -> usize {
    let lanes: __m512i = cast(std::array::from_fn::<u8, 64, _>(|lane| lane as u8));
    let mut count = 0;
    for (index, block) in data.chunks(64).enumerate() {
        let valid = u64::MAX >> (64 - block.len());
        // SAFETY: a masked load touches only the lanes in `valid`, and those lie inside `block`.
        let bytes = unsafe { _mm512_maskz_loadu_epi8(valid, block.as_ptr().cast()) };
        let equal = |byte: u8| _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(byte as i8));
        let mask = valid
            & match &mut target {
                Target::Bytes([a, b, c]) => equal(*a) | equal(*b) | equal(*c),
                Target::WordEdges { in_word } => {
                    let after_tab = _mm512_sub_epi8(bytes, _mm512_set1_epi8(9));
                    edges(equal(b' ') | _mm512_cmplt_epu8_mask(after_tab, _mm512_set1_epi8(5)), in_word)
                }
            };
        let [low, high]: [__m256i; 2] = cast(_mm512_maskz_compress_epi8(mask, lanes));
        let widen = |half| -> [u16; 32] {
            cast(_mm512_add_epi16(_mm512_cvtepu8_epi16(half), _mm512_set1_epi16((index * 64) as i16)))
        };
        let found = mask.count_ones() as usize;
        out[count..count + 32].copy_from_slice(&widen(low));
        if found > 32 {
            out[count + 32..count + 64].copy_from_slice(&widen(high));
        }
        count += found;
    }
    count
}

/// Defines a kernel on vectors of `$lanes` bytes from the few instructions that it needs.
macro_rules! mask_kernel {
    ($name:ident, $features:literal, $vector:ty, $lanes:literal, $splat:ident, $eq:ident, $or:ident, $sub:ident, $min:ident, $bits:ident) => {
        #[target_feature(enable = $features)]
        fn $name(data: &[u8], target: Target, out: &mut [u16]) -> usize {
            let equal = |bytes, byte: u8| $eq(bytes, $splat(byte as i8));
            let join = |mask: u64, tested| mask << $lanes | u64::from($bits(tested) as u32);
            let vectors = |block: &[u8; 64]| cast::<_, [$vector; 64 / $lanes]>(*block).into_iter().rev();
            let matches = |block: &[u8; 64], [a, b, c]: [u8; 3]| {
                vectors(block).map(|bytes| $or($or(equal(bytes, a), equal(bytes, b)), equal(bytes, c))).fold(0, join)
            };
            let is_space = |bytes| {
                let after_tab = $sub(bytes, $splat(9));
                $or(equal(bytes, b' '), $eq($min(after_tab, $splat(4)), after_tab))
            };
            find_by_masks(data, target, out, matches, |block| vectors(block).map(is_space).fold(0, join))
        }
    };
}

#[rustfmt::skip]
mask_kernel!(avx2, "avx2,bmi1,popcnt", __m256i, 32,
    _mm256_set1_epi8, _mm256_cmpeq_epi8, _mm256_or_si256, _mm256_sub_epi8, _mm256_min_epu8, _mm256_movemask_epi8);
#[rustfmt::skip]
mask_kernel!(sse2, "sse2", __m128i, 16,
    _mm_set1_epi8, _mm_cmpeq_epi8, _mm_or_si128, _mm_sub_epi8, _mm_min_epu8, _mm_movemask_epi8);

/// The kernel for [`delimiters`](super::delimiters()).
#[cfg(feature = "tables")]
pub(super) static DELIMITERS: LazyLock<super::delimiters::Kernel> = LazyLock::new(|| delimiter_kernels()[0]);

/// The kernels for [`delimiters`](super::delimiters()) that this processor can run, fastest first.
#[cfg(feature = "tables")]
pub(super) fn delimiter_kernels() -> Vec<super::delimiters::Kernel> {
    use std::ops::Range;

    use super::delimiters::{Delimiters, Kernel, Punctuation, SLACK, by_masks, list_by_table, portable};

    /// A product with no carries by all ones has the parity of the bits up to each.
    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn parities(bits: u64) -> u64 {
        _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1))) as u64
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,bmi2,pclmulqdq,popcnt")]
    fn avx512(data: &[u8], block: Range<usize>, marks: Punctuation, out: &mut [u32]) -> Delimiters {
        let lanes: __m512i = cast(std::array::from_fn::<u8, 64, _>(|lane| lane as u8));
        let equal = |bytes: &[u8; 64], byte: u8| _mm512_cmpeq_epi8_mask(cast(*bytes), _mm512_set1_epi8(byte as i8));
        let list = |mask: u64, base: u32, is_dense: bool, room: &mut [u32; SLACK]| {
            let [first, second, third, fourth]: [__m128i; 4] = cast(_mm512_maskz_compress_epi8(mask, lanes));
            let widen = |quarter| cast(_mm512_add_epi32(_mm512_cvtepu8_epi32(quarter), _mm512_set1_epi32(base as i32)));
            let room = room.as_chunks_mut::<16>().0;
            room[0] = widen(first);
            // The stores take most of the time. In dense text, a branch on the count alone would often be mispredicted.
            if mask.count_ones() | (32 * u32::from(is_dense)) > 16 {
                room[1] = widen(second);
                if mask.count_ones() > 32 {
                    (room[2], room[3]) = (widen(third), widen(fourth));
                }
            }
        };
        by_masks(data, block, marks, out, equal, list, |bits| parities(bits))
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,pclmulqdq,popcnt")]
    fn avx2(data: &[u8], block: Range<usize>, marks: Punctuation, out: &mut [u32]) -> Delimiters {
        let equal = |bytes: &[u8; 64], byte: u8| {
            let bits = |half| _mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8))) as u32;
            let [low, high]: [__m256i; 2] = cast(*bytes);
            u64::from(bits(low)) | u64::from(bits(high)) << 32
        };
        by_masks(data, block, marks, out, equal, list_by_table, |bits| parities(bits))
    }

    let mut kernels: Vec<Kernel> = Vec::new();
    let bits = is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("pclmulqdq")
        && is_x86_feature_detected!("popcnt");
    if bits && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi2") {
        // SAFETY: the features were detected just above.
        kernels.push(|data, block, marks, out| unsafe { avx512(data, block, marks, out) });
    }
    if bits && is_x86_feature_detected!("avx2") {
        // SAFETY: the features were detected just above.
        kernels.push(|data, block, marks, out| unsafe { avx2(data, block, marks, out) });
    }
    kernels.push(portable);
    kernels
}

/// The position of the first quote, backslash or control character.
#[cfg(feature = "tables")]
#[inline(always)]
pub(super) fn json_mark(block: &[u8; 16]) -> Option<usize> {
    let bytes: __m128i = cast(*block);
    // SAFETY: every x86-64 processor has SSE2.
    let marks = unsafe {
        let equal = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
        let is_control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
        _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(equal(b'"'), equal(b'\\')), is_control))
    };
    (marks != 0).then(|| marks.trailing_zeros() as usize)
}
