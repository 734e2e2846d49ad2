//! Memory that decoders take turns at.

use std::sync::{Arc, Condvar, Mutex};

use crate::base::sync::{Locked, unpoisoned};

pub(crate) struct Allowance {
    pub(crate) total: usize,
    free: Mutex<usize>,
    returned: Condvar,
}

/// Some bytes of an allowance, until it is dropped.
pub(crate) struct Turn(Arc<Allowance>, usize);

impl Allowance {
    pub(crate) fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, free: Mutex::new(total), returned: Condvar::new() })
    }

    /// Waits for `bytes`, unless there can never be so many.
    pub(crate) fn take(self: &Arc<Self>, bytes: usize) -> Option<Turn> {
        (bytes <= self.total).then(|| self.take_up_to(bytes))
    }

    /// Waits for `bytes`, or for all that there is.
    pub(crate) fn take_up_to(self: &Arc<Self>, bytes: usize) -> Turn {
        let bytes = bytes.min(self.total);
        *unpoisoned(self.returned.wait_while(self.free.locked(), |free| *free < bytes)) -= bytes;
        Turn(self.clone(), bytes)
    }

    /// Waits until no decoder is open.
    pub(crate) fn wait_for_all(self: &Arc<Self>) {
        drop(self.take_up_to(self.total));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0.free.locked() += self.1;
        self.0.returned.notify_all();
    }
}
