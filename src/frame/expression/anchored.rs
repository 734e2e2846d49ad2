//! Finds the matches of a regular expression where they lie close together, as words do.
//!
//! The general search finds the end of a match and then goes back for its start, and each call of it costs as much as a word does. This
//! one skips to the first byte that can start a match, and follows a lazy DFA from there.

use std::ops::Range;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::start;
use regex_syntax::hir::{Hir, HirKind, Repetition};

/// The general search skips a longer stretch more quickly.
const NEARBY: usize = 32;

#[derive(Debug)]
pub(super) struct Anchored {
    dfa: DFA,
    /// Whether a match can start with each byte.
    starts: [bool; 256],
    /// Whether a match is all the characters of one class that follow each other, as for `\w+`. In ASCII that needs no DFA.
    is_run: bool,
}

fn anchored() -> start::Config {
    start::Config::new().anchored(regex_automata::Anchored::Yes)
}

impl Anchored {
    /// `None` if `expression` can match the empty text, or looks at what lies round a match. Its cache has up to so many `bytes`.
    pub(super) fn new(expression: &Hir, bytes: usize) -> Option<Self> {
        let properties = expression.properties();
        properties.minimum_len().filter(|&len| len > 0 && properties.look_set().is_empty())?;
        let settings = NFA::config().utf8(false).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(settings).build_from_hir(expression).ok()?;
        let dfa = DFA::builder().configure(DFA::config().cache_capacity(bytes)).build_from_nfa(nfa).ok()?;
        let (mut cache, mut starts) = (dfa.create_cache(), [false; 256]);
        for (byte, can_start) in (0..=u8::MAX).zip(&mut starts) {
            let state = dfa.start_state(&mut cache, &anchored()).ok()?;
            *can_start = !dfa.next_state(&mut cache, state, byte).ok()?.is_dead();
        }
        let is_run = matches!(expression.kind(), HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub })
            if matches!(sub.kind(), HirKind::Class(_)) || sub.properties().maximum_len() == Some(1));
        Some(Self { dfa, starts, is_run })
    }

    pub(super) fn cache(&self) -> Cache {
        self.dfa.create_cache()
    }

    /// The first match from `from` on, if it lies at the first byte that can start one, and that is near. Else a place before which no
    /// match starts.
    #[inline(always)]
    pub(super) fn find_nearby(&self, cache: &mut Cache, text: &[u8], from: usize) -> Result<Range<usize>, usize> {
        let near = &text[from..text.len().min(from + NEARBY)];
        let start = from + near.iter().position(|&byte| self.starts[usize::from(byte)]).ok_or(from + near.len())?;
        if self.is_run {
            let len =
                text[start..].iter().take_while(|&&byte| byte.is_ascii() & self.starts[usize::from(byte)]).count();
            if text.get(start + len).is_none_or(u8::is_ascii) {
                return Ok(start..start + len);
            }
        }
        self.end_of_match(cache, text, start).map(|end| start..end).ok_or(start)
    }

    #[inline(never)]
    fn end_of_match(&self, cache: &mut Cache, text: &[u8], start: usize) -> Option<usize> {
        let (mut state, mut end) = (self.dfa.start_state(cache, &anchored()).ok()?, None);
        for (at, &byte) in (start..).zip(&text[start..]) {
            state = self.dfa.next_state(cache, state, byte).ok()?;
            if state.is_dead() {
                return end;
            }
            // A state shows a match one byte after its end.
            end = if state.is_match() { Some(at) } else { end };
        }
        if self.dfa.next_eoi_state(cache, state).ok()?.is_match() { Some(text.len()) } else { end }
    }
}
