//! Turns at the budget's room for one long record.

use std::sync::{Arc, Condvar, Mutex};

use crate::base::sync::{Locked, unpoisoned};

/// Lets one split at a time be longer than planned: the budget has room for one long record.
#[derive(Default)]
pub(crate) struct Gate {
    taken: Mutex<bool>,
    freed: Condvar,
}

pub(crate) struct Permit(Arc<Gate>);

impl Gate {
    pub(crate) fn enter(gate: &Arc<Self>) -> Permit {
        let taken = gate.taken.locked();
        *unpoisoned(gate.freed.wait_while(taken, |taken| *taken)) = true;
        Permit(gate.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.0.taken.locked() = false;
        self.0.freed.notify_one();
    }
}
