//! A user's regular expression, compiled and searched within a share of the budget.
//!
//! A short expression can be a large automaton: each `\w` of `\w{2,200}` is some hundred states, for all of Unicode.
//! Each thread that searches also has caches, which grow with the automaton. The fast search, a lazy DFA, needs a
//! second automaton and more caches, so it is used only where the share holds those too.

use std::sync::{Arc, Mutex};

use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter::Searcher;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, PatternID, hybrid};

use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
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
    /// The caches that no thread is searching with. The regex's own pool would take a lock for each cell.
    caches: Arc<Mutex<Vec<meta::Cache>>>,
    /// The most that the automata and one thread's caches take.
    memory: usize,
    /// It finds the first place at which a match may start, if each starts with one of a few texts.
    starts: Option<Prefilter>,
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
        Ok(Self { regex, caches: Arc::default(), memory, starts })
    }

    /// Finds the first match and its groups. From a known start that takes one pass over the text, and else three.
    #[inline]
    fn search(&self, cache: &mut meta::Cache, input: &Input<'_>, captures: &mut Captures) {
        if let Some(starts) = self.starts.as_ref().filter(|_| !input.is_done()) {
            let Some(first) = starts.find(input.haystack(), input.get_span()) else { return captures.clear() };
            self.regex.search_captures_with(
                cache,
                &input.clone().range(first.start..).anchored(Anchored::Yes),
                captures,
            );
            if captures.is_match() {
                return;
            }
        }
        self.regex.search_captures_with(cache, input, captures);
    }

    fn with_cache<T>(&self, search: impl FnOnce(&mut meta::Cache) -> T) -> T {
        let idle = self.caches.locked().pop();
        let mut cache = idle.unwrap_or_else(|| self.regex.create_cache());
        let found = search(&mut cache);
        self.caches.locked().push(cache);
        found
    }

    /// Whether it matches anywhere in each cell.
    pub(super) fn matches(&self, cells: &Cells<'_>) -> Vec<bool> {
        self.with_cache(|cache| {
            let is_match = |text: &[u8]| self.regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some();
            cells.in_utf8().iter().map(is_match).collect()
        })
    }

    /// What its first group matches in each cell, or the whole of it if it has no group.
    pub(super) fn extract(&self, cells: &Cells<'_>) -> Cells<'static> {
        let (cells, mut captures) = (cells.in_utf8(), self.regex.create_captures());
        self.with_cache(|cache| {
            Cells::written(cells.len(), |row, out| {
                let text = cells.get(row);
                self.search(cache, &Input::new(text), &mut captures);
                let found = captures.get_group(usize::from(captures.group_len() > 1));
                out.extend_from_slice(found.map_or(&[], |found| &text[found.range()]));
            })
        })
    }

    /// The cells with `with` in place of each match. In that, `$1` stands for what the first group has matched, and so on for the groups
    /// that there are. The second result is the first row for which the cells have grown past `limit` bytes.
    pub(super) fn replace(&self, cells: &Cells<'_>, with: &Cells<'_>, limit: usize) -> (Cells<'static>, Option<usize>) {
        let (mut captures, mut too_long) = (self.regex.create_captures(), None);
        let (cells, with) = (cells.in_utf8(), with.in_utf8());
        let groups = captures.group_info().group_len(PatternID::ZERO);
        let replaced = self.with_cache(|cache| {
            Cells::written(cells.len(), |row, out| {
                let (text, with, start) = (cells.get(row), with.get(row), out.len());
                let (mut searcher, mut copied) = (Searcher::new(Input::new(text)), 0);
                while !text.is_empty()
                    && out.len() <= limit
                    && let Some(found) = searcher.advance(|input| {
                        self.search(cache, input, &mut captures);
                        Ok(captures.get_match())
                    })
                {
                    // An empty match can lie inside a character.
                    if found.is_empty() && text.get(found.end()).is_some_and(|byte| byte & 0xc0 == 0x80) {
                        continue;
                    }
                    out.extend_from_slice(&text[std::mem::replace(&mut copied, found.end())..found.start()]);
                    let mut rest = with;
                    while let [byte, after @ ..] = rest {
                        rest = after;
                        match (byte, after) {
                            (b'$', [digit @ b'1'..=b'9', after @ ..]) if usize::from(digit - b'0') < groups => {
                                out.extend(
                                    captures.get_group((digit - b'0').into()).map_or(&[][..], |own| &text[own.range()]),
                                );
                                rest = after;
                            }
                            _ => out.push(*byte),
                        }
                    }
                }
                out.extend_from_slice(&text[copied..]);
                if out.len() > limit {
                    too_long.get_or_insert(row);
                    out.truncate(start);
                }
            })
        });
        (replaced, too_long)
    }

    /// The most that a task needs to search.
    pub(crate) fn memory(&self) -> usize {
        self.memory
    }

    /// The matches in `text`, from left to right.
    pub(crate) fn find_iter<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.regex.find_iter(text).map(|found| &text[found.range()])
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
