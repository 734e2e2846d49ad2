//! Chooses candidate pairs among the texts that share a key, with a bounded amount of work for each text.
//!
//! Texts come in input order, and each is compared by its sketch with a window of earlier ones. In a small bucket every
//! pair that may be similar is a candidate. In a large one, texts that are surely similar form a clique, and one pair
//! is enough to join a text to a clique.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::minhash::{Bands, Sketch, agreement, agreement_at};
use super::store::ShingleStore;
use crate::{Emitter, Reducer, TaskResult, Values};

/// A bucket is small up to so many texts.
const SMALL: usize = 8;
const WINDOW: usize = 256;
/// In a large bucket, a text is paired with members of this many cliques at most.
const MOST_PAIRS: usize = 16;

#[derive(Clone)]
struct Member {
    text: u64,
    digest: u32,
    /// The first text of its clique.
    clique: u64,
    sketch: Sketch,
}

#[derive(Clone)]
pub(super) struct Buckets {
    store: ShingleStore,
    /// Below the first agreement a pair is hardly ever similar, and from the second on it hardly ever is not.
    possible: u8,
    sure: u8,
    window: VecDeque<Member>,
    /// The agreement with each member that may be similar, and its place in the window.
    matches: Vec<(u8, usize)>,
    /// How often a text was not paired with all that may be similar, because its bucket was too large.
    crowded: i64,
}

impl Buckets {
    pub(super) fn new(store: &ShingleStore, threshold: f64) -> Self {
        let [possible, sure] = [-4.0, 2.5].map(|deviations| agreement_at(threshold, deviations));
        Self { store: store.clone(), possible, sure, window: VecDeque::new(), matches: Vec::new(), crowded: 0 }
    }

    #[inline(always)]
    fn add(&mut self, (text, digest): (u64, u32), out: &mut Emitter<'_, (u64, u64), ()>) -> TaskResult {
        // An exact copy of a member is already paired with that, under the key of their digest.
        if self.window.iter().any(|member| member.digest == digest) {
            return Ok(());
        }
        let (sketch, is_small, mut clique) = (self.store.sketch(text)?, self.window.len() < SMALL, None);
        self.matches.clear();
        for (place, member) in self.window.iter().enumerate() {
            if is_small || clique != Some(member.clique) {
                let agreement = agreement(&sketch, &member.sketch);
                self.matches.extend((agreement >= self.possible).then_some((agreement, place)));
                clique = clique.or((agreement >= self.sure).then_some(member.clique));
            }
        }
        for _ in 0..if is_small { SMALL } else { MOST_PAIRS } {
            let best = self.matches.iter().min_by_key(|&&(agreement, place)| (Reverse(agreement), place));
            let Some(&(_, best)) = best else { break };
            out.emit((self.window[best].text, text), ())?;
            let is_apart = |place: usize| is_small || self.window[place].clique != self.window[best].clique;
            self.matches.retain(|&(_, place)| place != best && is_apart(place));
        }
        self.crowded += i64::from(!self.matches.is_empty() || self.window.len() == WINDOW);
        if is_small || clique.is_none() {
            if self.window.len() == WINDOW {
                self.window.pop_front();
            }
            self.window.push_back(Member { text, digest, clique: clique.unwrap_or(text), sketch });
        }
        Ok(())
    }
}

impl Reducer<u64, (u64, u32), (u64, u64), ()> for Buckets {
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &u64,
        texts: &mut Values<'_, u64, (u64, u32)>,
        out: &mut Emitter<'_, (u64, u64), ()>,
    ) -> TaskResult {
        let Some(&(first, first_digest)) = texts.next()? else { return Ok(()) };
        self.window.clear();
        while let Some(&(text, digest)) = texts.next()? {
            if Bands::is_of_digest(*key) {
                out.emit((first, text), ())?;
            } else if digest != first_digest {
                if self.window.is_empty() {
                    self.add((first, first_digest), out)?;
                }
                self.add((text, digest), out)?;
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, (u64, u64), ()>) -> TaskResult {
        out.task().count("dedup", "crowded", std::mem::take(&mut self.crowded));
        Ok(())
    }
}
