//! The memory that all the readers of a job share.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use crate::base::memory::{Allowance, KIB, MIB, Turn};
use crate::base::sync::Locked;

/// The allocator is quick enough with smaller buffers. Larger ones it would take from the kernel each time.
const LEAST_SPARE: usize = 32 * KIB;

pub(in crate::format::parquet) struct Pool {
    leased: Arc<Allowance>,
    /// Buffers that have been given back, and the bytes that they may have together.
    spares: Mutex<Vec<Vec<u8>>>,
    spare_bytes: usize,
}

/// Bytes that go back to their pool, if they have one.
#[derive(Default)]
pub(super) struct Buffer(Vec<u8>, Option<Arc<Pool>>);

impl Pool {
    pub(in crate::format::parquet) fn new(size: u64) -> Arc<Self> {
        let spare_bytes = (size as usize / 6).min(64 * MIB);
        Arc::new(Self { leased: Allowance::new(size as usize - spare_bytes), spares: Mutex::default(), spare_bytes })
    }

    /// What can be leased in all.
    pub(super) fn size(&self) -> u64 {
        self.leased.total as u64
    }

    /// Waits for `bytes`, or for all that there is.
    pub(super) fn lease(&self, bytes: u64) -> Turn {
        self.leased.take_up_to(bytes as usize)
    }

    /// At least `len` bytes of any value, which a lease has made room for.
    pub(super) fn buffer(self: &Arc<Self>, len: usize) -> Buffer {
        if len < LEAST_SPARE {
            return vec![0; len].into();
        }
        // The pages of a column are nearly of one size, so rounding lets one buffer serve them all.
        let (len, spares) = (len.next_multiple_of(len.next_power_of_two() / 8), &mut *self.spares.locked());
        let spare = spares.iter().rposition(|spare| spare.len() == len).map(|index| spares.remove(index));
        Buffer(spare.unwrap_or_else(|| vec![0; len]), Some(self.clone()))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(pool) = self.1.as_ref().filter(|pool| self.0.len() <= pool.spare_bytes) else { return };
        let spares = &mut *pool.spares.locked();
        spares.push(std::mem::take(&mut self.0));
        while spares.iter().map(Vec::len).sum::<usize>() > pool.spare_bytes {
            spares.remove(0);
        }
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes, None)
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    #[inline(always)]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
