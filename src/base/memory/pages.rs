//! Large buffers straight from the kernel.
//!
//! An allocator keeps what is freed, which would count as resident beside the next phase's buffers.
//! These pages cost nothing until they are touched, and are gone when they are dropped.
#![expect(unsafe_code, reason = "returning pages and prefetching have no safe form")]

use std::ops::{Deref, DerefMut};

use memmap2::{MmapMut, UncheckedAdvice};

use crate::base::error::{Error, ErrorKind, Result};

/// Zeroed, page-aligned bytes.
pub(crate) struct Pages(MmapMut);

impl Pages {
    pub(crate) fn new(len: usize) -> Result<Self> {
        let map = MmapMut::map_anon(len.max(1)).map_err(|cause| {
            Error::new(ErrorKind::Budget, format!("cannot allocate {len} bytes: {cause}; lower --memory"))
        })?;
        // Huge pages save most page faults, and the TLB misses of a sort's scattered reads. A hint only.
        // Clearing one would take longer than all of a small job, so the start of the buffer has none.
        #[cfg(target_os = "linux")]
        if len >= 4 * super::MIB {
            let _ = map.advise_range(memmap2::Advice::HugePage, super::MIB, len - super::MIB);
        }
        Ok(Self(map))
    }

    /// Gives back the whole huge pages from `start`, which is 0 or an earlier result, to `end`. Tells where it got to.
    pub(crate) fn release_between(&mut self, start: usize, end: usize) -> usize {
        let base = self.0.as_ptr().addr();
        let end = ((base + end.min(self.0.len())) & !(2 * super::MIB - 1)).saturating_sub(base);
        // SAFETY: the range lies within our private map, starts and ends at pages, and nobody else has a reference.
        let released = end > start
            && unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) }.is_ok();
        if released { end } else { start }
    }

    /// Returns the pages after the first `keep` bytes to the kernel, and gives the size of what stays.
    pub(crate) fn release_after(&mut self, keep: usize) -> usize {
        let keep = keep.next_multiple_of(rustix::param::page_size());
        if keep < self.len() {
            // SAFETY: `&mut self` rules out any borrow of the bytes, which may now read as zeros. The range
            // starts on a page boundary and ends with the map.
            let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, keep, self.len() - keep) };
        }
        keep
    }
}

impl Deref for Pages {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Pages {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Asks the processor to load `items[index]` into its cache. Any index is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and has no visible effect, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
