//! A user's regular expression, compiled and searched within a share of the budget.
//!
//! A short expression can be a large automaton: each `\w` of `\w{2,200}` is some hundred states, for all of Unicode.
//! Each thread that searches also has caches, which grow with the automaton. The fast search, a lazy DFA, needs a
//! second automaton and more caches, so it is used only where the share holds those too.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::captures::Captures;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchKind, hybrid};

use super::anchored::Anchored;
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::value::text::append;
use crate::{Cells, Config, Error, Result};

/// The automata and one thread's caches may take the budget divided by this.
const SHARE: usize = 4;
/// No budget admits a larger automaton, since it would take many seconds to build.
const MAX_AUTOMATON: usize = 256 * MIB;
/// The bytes for each state in the search without a DFA: two sets of states, each with the ends of a match.
const STATE_CACHE: usize = 48;
/// The table in which the backtracking search marks where it has been.
const BACKTRACK_CACHE: usize = 256 * KIB;

/// A compiled expression over bytes. A clone shares the automata.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    anchored: Option<Arc<Anchored>>,
    /// The caches that no thread is searching with. The regex's own pool would take a lock for each cell.
    caches: Arc<Mutex<Vec<Caches>>>,
    /// The most that the automata and one thread's caches take.
    memory: usize,
    /// It finds the first place at which a match may start, if each starts with one of a few texts.
    starts: Option<Prefilter>,
}

#[derive(Debug)]
struct Caches {
    general: meta::Cache,
    anchored: Option<hybrid::dfa::Cache>,
    captures: Captures,
}

/// Searches with one thread's caches, which go back to their pattern when it is dropped.
pub(crate) struct Searcher<'p> {
    pattern: &'p Pattern,
    caches: Option<Caches>,
}

impl Pattern {
    /// Compiles `text` for a job that has `config`. An error starts with `what`, such as the name of the option.
    pub(crate) fn new(what: &str, text: &str, ignore_case: bool, with_groups: bool, config: &Config) -> Result<Self> {
        let share = (config.budget() / SHARE).min(MAX_AUTOMATON);
        let too_large = || {
            let more = if share < MAX_AUTOMATON { "raise --memory, or " } else { "" };
            Error::usage(format!("{what}: the regular expression takes more than {} MiB", share / MIB))
                .advise(&format!("{more}lower its counts, or start it with (?-u) for classes of ASCII alone"))
        };
        // The parser draws the expression on the lines above the cause.
        let parsed = syntax::parse_with(text, &syntax::Config::new().utf8(false).case_insensitive(ignore_case));
        let parsed = parsed.map_err(|why| {
            let why = why.to_string();
            Error::usage(format!("{what}: {}", why.lines().last().unwrap_or_default().trim_start_matches("error: ")))
        })?;
        let groups = if with_groups { WhichCaptures::All } else { WhichCaptures::Implicit };
        let measure = |reverse: bool| {
            let captures = if reverse { WhichCaptures::None } else { groups };
            let settings = NFA::config().utf8(false).reverse(reverse).which_captures(captures);
            let mut compiler = thompson::Compiler::new();
            compiler.configure(settings.nfa_size_limit(Some(share))).build_from_hir(&parsed).ok().and_then(Size::of)
        };
        let forward = measure(false).ok_or_else(too_large)?;
        let without_dfa = forward.bytes + forward.states * STATE_CACHE * forward.groups + BACKTRACK_CACHE;
        if without_dfa > share {
            return Err(too_large());
        }
        let dfa_states = (config.budget() / config.max_threads() / 64).clamp(256 * KIB, 2 * MIB);
        let with_dfa = measure(true).map(|reverse| {
            let cache = dfa_states + forward.least_dfa_cache.max(reverse.least_dfa_cache);
            (without_dfa + reverse.bytes + 2 * cache, cache)
        });
        let (memory, dfa_cache) = with_dfa.filter(|(memory, _)| *memory <= share).unwrap_or((without_dfa, 0));
        let settings = meta::Config::new()
            .utf8_empty(false)
            .which_captures(groups)
            .nfa_size_limit(Some(share))
            .hybrid(dfa_cache > 0)
            .hybrid_cache_capacity(dfa_cache);
        let regex = Regex::builder().configure(settings).build_from_hir(&parsed).map_err(|_| too_large())?;
        let starts = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &parsed).filter(Prefilter::is_fast);
        let memory = memory + starts.as_ref().map_or(0, Prefilter::memory_usage);
        // The anchored search fills no groups, so it serves only a pattern whose one group is the whole match.
        let anchored = (dfa_cache > 0 && forward.groups == 1 && memory + forward.bytes + dfa_cache <= share)
            .then(|| Anchored::new(&parsed, dfa_cache).map(Arc::new))
            .flatten();
        let memory = memory + anchored.as_ref().map_or(0, |_| forward.bytes + dfa_cache);
        Ok(Self { regex, anchored, caches: Arc::default(), memory, starts })
    }

    pub(crate) fn searcher(&self) -> Searcher<'_> {
        Searcher { pattern: self, caches: None }
    }

    /// Whether it matches anywhere in each cell.
    pub(super) fn matches(&self, cells: &Cells<'_>) -> Vec<bool> {
        let mut searcher = self.searcher();
        let cache = &mut searcher.caches().general;
        let is_match = |text: &[u8]| self.regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some();
        cells.in_utf8().iter().map(is_match).collect()
    }

    /// What its first group matches in each cell, or the whole of it if it has no group.
    pub(super) fn extract(&self, cells: &Cells<'_>) -> Cells<'static> {
        let (mut cells, mut searcher) = (cells.in_utf8(), self.searcher());
        let has_groups = self.regex.captures_len() > 1;
        for span in &mut cells.spans {
            let whole = searcher.find(&cells.bytes[span[0] as usize..span[1] as usize], 0);
            let Range { start, end } = if has_groups { whole.and(searcher.group(1)) } else { whole }.unwrap_or(0..0);
            *span = [start, end].map(|at| span[0] + at as u32);
        }
        cells
    }

    /// The cells with `with` in place of each match. In that, `$1` stands for what the first group has matched, and so on for the groups
    /// that there are. The second result is the first row for which the cells have grown past `limit` bytes.
    pub(super) fn replace(&self, cells: &Cells<'_>, with: &Cells<'_>, limit: usize) -> (Cells<'static>, Option<usize>) {
        let (cells, with, groups) = (cells.in_utf8(), with.in_utf8(), self.regex.captures_len());
        let (mut searcher, mut too_long) = (self.searcher(), None);
        let replaced = Cells::written_in(2 * cells.bytes.len(), cells.len(), |row, out| {
            let (text, start, first) = (cells.get(row), out.len(), cells.spans[row][0]);
            let copy = |part: Range<usize>, out: &mut Vec<u8>| {
                append(&cells.bytes, [part.start, part.end].map(|at| first + at as u32), out);
            };
            let (mut copied, mut last) = (0, None);
            while !text.is_empty()
                && out.len() <= limit
                && let Some(found) = searcher.find_after(text, last)
            {
                last = Some(found.end);
                // An empty match can lie inside a character.
                if found.is_empty() && text.get(found.end).is_some_and(|byte| byte & 0xc0 == 0x80) {
                    continue;
                }
                copy(std::mem::replace(&mut copied, found.end)..found.start, out);
                let mut rest = with.get(row);
                while let [byte, after @ ..] = rest {
                    rest = after;
                    match (byte, after) {
                        (b'$', [digit @ b'1'..=b'9', after @ ..]) if usize::from(digit - b'0') < groups => {
                            copy(searcher.group((digit - b'0').into()).unwrap_or(0..0), out);
                            rest = after;
                        }
                        _ => out.push(*byte),
                    }
                }
            }
            copy(copied..text.len(), out);
            if out.len() > limit {
                too_long.get_or_insert(row);
                out.truncate(start);
            }
        });
        (replaced, too_long)
    }

    /// The most that a task needs to search.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }
}

impl Searcher<'_> {
    #[inline(always)]
    fn caches(&mut self) -> &mut Caches {
        let Pattern { regex, anchored, caches, .. } = self.pattern;
        let new = || Caches {
            general: regex.create_cache(),
            anchored: anchored.as_ref().map(|own| own.cache()),
            captures: regex.create_captures(),
        };
        self.caches.get_or_insert_with(|| caches.locked().pop().unwrap_or_else(new))
    }

    /// The next match in `text` after the one that has its end at `last`, or the first. An empty one does not lie at that end.
    #[inline(always)]
    pub(crate) fn find_after(&mut self, text: &[u8], last: Option<usize>) -> Option<Range<usize>> {
        let found = self.find(text, last.unwrap_or(0))?;
        if Some(found.end) == last { self.find_anywhere(text, found.end + 1) } else { Some(found) }
    }

    /// The first match that starts at `from` or later.
    #[inline(always)]
    fn find(&mut self, text: &[u8], mut from: usize) -> Option<Range<usize>> {
        if let Some((anchored, cache)) = self.pattern.anchored.as_ref().zip(self.caches().anchored.as_mut()) {
            match anchored.find_nearby(cache, text, from) {
                Ok(found) => return Some(found),
                Err(rest) => from = Some(rest).filter(|&rest| rest < text.len())?,
            }
        }
        self.find_anywhere(text, from)
    }

    /// The same by the general search, which finds the groups too. From a known start that takes one pass over the text, and else three.
    #[inline(never)]
    fn find_anywhere(&mut self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let (Pattern { regex, starts, .. }, Caches { general, captures, .. }) = (self.pattern, self.caches());
        let mut input = Input::new(text).range(Some(from).filter(|&from| from <= text.len())?..);
        if let Some(starts) = starts {
            input.set_start(starts.find(text, input.get_span())?.start);
            regex.search_captures_with(general, &input.clone().anchored(regex_automata::Anchored::Yes), captures);
        }
        if starts.is_none() || !captures.is_match() {
            regex.search_captures_with(general, &input, captures);
        }
        captures.get_match().map(|found| found.range())
    }

    /// What a group has matched in the last match. Groups are numbered from 1.
    #[inline(always)]
    fn group(&mut self, number: usize) -> Option<Range<usize>> {
        self.caches().captures.get_group(number).map(|found| found.range())
    }
}

/// Caches cannot be shared, so a clone takes its own when it first searches.
impl Clone for Searcher<'_> {
    fn clone(&self) -> Self {
        self.pattern.searcher()
    }
}

impl Drop for Searcher<'_> {
    fn drop(&mut self) {
        self.pattern.caches.locked().extend(self.caches.take());
    }
}

/// The size of an automaton.
struct Size {
    bytes: usize,
    states: usize,
    groups: usize,
    /// The smallest cache with which a lazy DFA can be built on it.
    least_dfa_cache: usize,
}

impl Size {
    fn of(nfa: NFA) -> Option<Self> {
        let dfa = hybrid::dfa::Config::new().unicode_word_boundary(true).starts_for_each_pattern(true);
        let least_dfa_cache = dfa.get_minimum_cache_capacity(&nfa).ok()?;
        Some(Self {
            bytes: nfa.memory_usage(),
            states: nfa.states().len(),
            groups: nfa.group_info().all_group_len(),
            least_dfa_cache,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_matches_that_the_library_finds_by_itself() {
        let (mut rng, pieces) =
            (fastrand::Rng::with_seed(1), ["a", "b", "ab", " ", "é", "Я", "1", "\n", "............"]);
        for text in [
            r"\w+", "a|ab", "ab|a", "a+?", "a*", "", r"\bab", "^a", "b$", "[ab]+1", "(a)(b)?", "(?i)я+", " +", "[^a]",
            "[^a]+", "é+", "(?:a|)+",
        ] {
            let pattern = Pattern::new("", text, false, true, &Config::new()).unwrap();
            let mut searcher = pattern.searcher();
            for _ in 0..500 {
                let line: String = (0..rng.usize(..30)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
                let first = searcher.find_after(line.as_bytes(), None);
                let found = std::iter::successors(first, |last| searcher.find_after(line.as_bytes(), Some(last.end)));
                assert!(found.eq(pattern.regex.find_iter(&line).map(|own| own.range())), "{text} in {line:?}");
            }
        }
    }
}
