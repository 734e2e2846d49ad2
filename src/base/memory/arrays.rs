//! Vectors that grow large and are read at random, such as the states of a hash aggregate.
#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "advice on a vector's pages has no safe form"))]

use super::{KIB, MIB};

const HUGE_PAGE: usize = 2 * MIB;
/// From this size on, a vector is put on huge pages.
const LARGE: usize = MIB;

/// Makes room for `more` items. A large vector is put on huge pages, which saves most page faults and TLB misses.
#[inline(always)]
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        enlarge(items, more);
    }
}

#[cold]
fn enlarge<T>(items: &mut Vec<T>, more: usize) {
    /// The allocator puts its own header before the items.
    const HEADER: usize = 256;
    let bytes = size_of::<T>() * (items.len() + more).max(2 * items.capacity());
    if bytes < LARGE {
        return items.reserve(more);
    }
    // The kernel aligns a mapping that is a whole number of huge pages. The allocator would have a single one in its heap.
    let capacity = ((bytes + HEADER).next_multiple_of(HUGE_PAGE).max(2 * HUGE_PAGE) - HEADER) / size_of::<T>();
    // The allocator moves the pages of a mapping, unless the items are aligned. Where it would copy, the advice has to come first.
    if size_of::<T>() * items.capacity() >= HUGE_PAGE && align_of::<T>() <= 16 {
        items.reserve_exact(capacity - items.len());
        advise_huge_pages(items);
    } else {
        let mut larger = Vec::with_capacity(capacity);
        advise_huge_pages(&mut larger);
        larger.append(items);
        *items = larger;
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn advise_huge_pages<T>(items: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const MADV_COLLAPSE: libc::c_int = 25;
        let (start, page) = (items.as_mut_ptr().cast::<libc::c_void>(), rustix::param::page_size());
        let before = start.addr() % page;
        let (start, len) = (start.wrapping_byte_sub(before), before + size_of::<T>() * items.capacity());
        // SAFETY: the pages are mapped, since the vector lies in them, and neither advice changes a byte.
        unsafe {
            libc::madvise(start, len, libc::MADV_HUGEPAGE);
            libc::madvise(start, len.min(HUGE_PAGE), MADV_COLLAPSE);
        }
    }
}

/// Lengthens `items` to `len` with copies of `item`, unless it is that long.
#[inline(always)]
pub(crate) fn grow<T: Clone>(items: &mut Vec<T>, len: usize, item: T) {
    if len > items.len() {
        reserve(items, len - items.len());
        items.resize(len, item);
    }
}

/// The memory that a vector has touched, if it has never been longer.
#[inline]
pub(crate) fn footprint<T>(items: &Vec<T>) -> usize {
    let (used, room) = (size_of::<T>() * items.len(), size_of::<T>() * items.capacity());
    if room >= LARGE { (used + 1).next_multiple_of(HUGE_PAGE) } else { used }
}

/// Fetches the item that a loop over `indexes` will want a few turns after `turn`, unless all fit the cache.
#[inline(always)]
pub(crate) fn prefetch_ahead<T>(items: &[T], indexes: &[u32], turn: usize) {
    if size_of_val(items) > 32 * KIB
        && let Some(&index) = indexes.get(turn + 24)
    {
        super::prefetch(items, index as usize);
    }
}
