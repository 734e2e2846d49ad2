//! What the tasks of a job find out about the columns, merged.

use std::sync::Mutex;

use crate::base::sync::Locked;
use crate::io::scratch::Scratch;
use crate::value::typed::Evidence;
use crate::{Config, Result};

/// The evidence of each place in a row that has been looked at.
pub(super) type Found = Vec<Option<Evidence>>;

pub(super) struct Findings<'f> {
    merged: Mutex<Found>,
    /// How deep in a record the values of a place lie.
    depth: &'f (dyn Fn(usize) -> usize + Sync),
    /// On a cluster, what the tasks have found waits here. Their job has to keep it.
    pub(super) notes: Scratch,
    is_delegated: bool,
}

impl<'f> Findings<'f> {
    pub(super) fn new(depth: &'f (dyn Fn(usize) -> usize + Sync), config: &Config) -> Self {
        Self { merged: Mutex::default(), depth, notes: Scratch::new(config), is_delegated: config.is_delegated() }
    }

    pub(super) fn add(&self, own: Found) -> Result<()> {
        match self.is_delegated {
            #[cfg(feature = "yarn")]
            true => self.notes.add_note(&serde_json::to_vec(&own).map_err(unfit)?)?,
            _ => self.merge(&mut self.merged.locked(), own),
        }
        Ok(())
    }

    fn merge(&self, merged: &mut Found, own: Found) {
        self.add_to(merged, own.into_iter().enumerate().filter_map(|(place, own)| Some((place, own?))));
    }

    /// Adds the evidence of some places to what a task has found.
    pub(super) fn add_to(&self, merged: &mut Found, more: impl IntoIterator<Item = (usize, Evidence)>) {
        for (place, evidence) in more {
            crate::base::memory::grow(merged, place + 1, None);
            merged[place].get_or_insert_default().merge(evidence, (self.depth)(place));
        }
    }

    /// All of it, once the job has ended.
    pub(super) fn take(&self, config: &Config) -> Result<Found> {
        config.agree_on(|| {
            let merged = &mut *self.merged.locked();
            #[cfg(feature = "yarn")]
            self.notes
                .for_each_note(|note| serde_json::from_slice(note).map(|own| self.merge(merged, own)).map_err(unfit))?;
            Ok(std::mem::take(merged))
        })
    }
}

#[cfg(feature = "yarn")]
fn unfit(why: serde_json::Error) -> crate::Error {
    crate::Error::data(format!("cannot describe the columns: {why}"))
}
