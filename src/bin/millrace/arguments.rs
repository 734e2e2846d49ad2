//! A pass over a command's words before clap reads them, for the rules that clap lacks.
//!
//! No repeated option is dropped: it adds to a list, or says the same again, or is refused. The options that only
//! size the work follow GNU sort instead. `sort` and `validate` also get GNU sort's abbreviations and old keys.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, ArgAction, Command};
use millrace::{Error, Result};

use crate::gnu_syntax::{self, only};

/// Checks the `words` that follow the name of `command`, and respells them so that clap reads them rightly. Words that
/// make no sense are passed on for clap to report. The command must let an option override itself. Only if it `is_alone`
/// do its words name a checkpoint's job.
pub fn normalize(
    command: &Command,
    words: impl IntoIterator<Item = OsString>,
    is_alone: bool,
) -> Result<Vec<OsString>> {
    let is_gnu = matches!(command.get_name(), "sort" | "validate");
    let (mut words, mut normal, mut given) = (words.into_iter().peekable(), Vec::new(), Given::default());
    while let Some(word) = words.next_if(|word| word != "--") {
        let old_key = if is_gnu { gnu_syntax::old_key(&word, &mut words)? } else { None };
        let options = match (old_key, word.as_bytes()) {
            (Some(key), _) => {
                given.meanings.push(("key", format!("--key={key}").into()));
                normal.push(format!("--key={key}").into());
                continue;
            }
            (_, [b'-', b'-', long @ ..]) => long_option(command, long, is_gnu).map(|option| vec![option]),
            // `-h` is left as it is, since it asks for a shorter help than `--help`.
            (_, [b'-', letters @ ..]) if !matches!(letters, b"" | b"h") => short_options(command, letters),
            _ => None,
        };
        let Some(options) = options else {
            given.meanings.push(("", word.clone()));
            normal.push(word);
            continue;
        };
        for (option, attached) in options {
            let detached = words.next_if(|_| attached.is_none() && needs_value(option));
            given.add(option, attached.or(detached.as_deref()))?;
            normal.extend([spell(option, attached)].into_iter().chain(detached));
        }
    }
    // Of several budgets clap keeps the last, and GNU sort the largest.
    normal.extend(given.largest_budget.filter(|_| given.budgets > 1).map(|(_, word)| word));
    let rest: Vec<_> = words.collect();
    if is_alone && given.values.contains_key("checkpoint") {
        given.meanings.extend(rest.iter().skip(1).map(|file| ("", file.clone())));
        normal.push(format!("--job-name={} {}", command.get_name(), job_name(given.meanings)).into());
    }
    Ok(normal.into_iter().chain(rest).collect())
}

/// Moves `words` up to a `then` that is no option's value to `own`, or to `shared` if they are options of the whole chain.
/// Gives the words after that `then`.
pub fn take_step<'w>(
    command: &Command,
    words: &'w [OsString],
    own: &mut Vec<OsString>,
    shared: &mut Vec<OsString>,
) -> Option<&'w [OsString]> {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let options = match word.as_bytes() {
            b"then" => return Some(words.as_slice()),
            b"--" => {
                own.extend([word].into_iter().chain(words).cloned());
                break;
            }
            [b'-', b'-', long @ ..] => {
                long_option(command, long, command.get_name() == "sort").map(|option| vec![option])
            }
            [b'-', letters @ ..] if !matches!(letters, b"" | b"h") => short_options(command, letters),
            _ => None,
        };
        own.extend(options.is_none().then(|| word.clone()));
        for (option, attached) in options.into_iter().flatten() {
            let is_shared = matches!(option.get_help_heading(), Some("Output" | "Resources"));
            let detached = (attached.is_none() && needs_value(option)).then(|| words.next().cloned()).flatten();
            let list = if is_shared { &mut *shared } else { &mut *own };
            list.extend([spell(option, attached)].into_iter().chain(detached));
        }
    }
    None
}

/// What tells a checkpoint's job from another, however its options are spelt and ordered.
fn job_name(mut meanings: Vec<(&str, OsString)>) -> String {
    meanings.sort_by_key(|(list, _)| *list);
    meanings.iter().map(|(_, word)| format!("{}\n", word.as_bytes().escape_ascii())).collect()
}

/// An option, and the value that is in the same word.
type Found<'a, 'w> = (&'a Arg, Option<&'w OsStr>);

fn needs_value(option: &Arg) -> bool {
    option.get_num_args().is_some_and(|values| values.min_values() > 0)
}

fn long_names(option: &Arg) -> impl Iterator<Item = &str> {
    option.get_long().into_iter().chain(option.get_all_aliases().into_iter().flatten())
}

/// Reads `NAME` or `NAME=VALUE`. An abbreviation that GNU sort knows means what it does there, whatever other options
/// start with it.
fn long_option<'a, 'w>(command: &'a Command, word: &'w [u8], is_gnu: bool) -> Option<Found<'a, 'w>> {
    let mut parts = word.splitn(2, |&byte| byte == b'=');
    let (name, value) = (str::from_utf8(parts.next()?).ok()?, parts.next().map(OsStr::from_bytes));
    let named = |name: &str| command.get_arguments().find(|option| long_names(option).any(|long| long == name));
    let abbreviated =
        || only(command.get_arguments().filter(|option| long_names(option).any(|long| long.starts_with(name))));
    let as_in_gnu = || gnu_syntax::long_option(name).filter(|_| is_gnu).and_then(named);
    Some((named(name).or_else(as_in_gnu).or_else(abbreviated)?, value))
}

/// Reads letters such as `nrk2`. An `=` before a value is dropped, unless it is the whole value, as in `-t=`.
fn short_options<'a, 'w>(command: &'a Command, mut letters: &'w [u8]) -> Option<Vec<Found<'a, 'w>>> {
    let mut options = Vec::new();
    while let [letter, rest @ ..] = letters {
        let option = command.get_arguments().find(|option| option.get_short() == Some(char::from(*letter)))?;
        if needs_value(option) && !rest.is_empty() {
            let value = rest.strip_prefix(b"=").filter(|value| !value.is_empty()).unwrap_or(rest);
            options.push((option, Some(OsStr::from_bytes(value))));
            break;
        }
        options.push((option, None));
        letters = rest;
    }
    Some(options)
}

/// The option as one word, with its full name.
fn spell(option: &Arg, value: Option<&OsStr>) -> OsString {
    let short = || format!("-{}", option.get_short().unwrap_or_default());
    let mut word = OsString::from(option.get_long().map_or_else(short, |long| format!("--{long}")));
    value.into_iter().for_each(|value| word.extend([OsStr::new("="), value]));
    word
}

/// The options met so far.
#[derive(Default)]
struct Given<'a> {
    /// The value of each option that can have only one, by the option's id.
    values: HashMap<&'a str, OsString>,
    /// For a pair such as `--header` and `--no-header`, the name that was given, by the name without `no-`.
    switches: HashMap<&'a str, &'a str>,
    /// Each word that a checkpoint's runs may depend on, after the list in which its order matters.
    meanings: Vec<(&'a str, OsString)>,
    budgets: usize,
    /// The bytes of the largest budget, and a word that sets it.
    largest_budget: Option<(usize, OsString)>,
}

impl<'a> Given<'a> {
    fn add(&mut self, option: &'a Arg, value: Option<&OsStr>) -> Result<()> {
        let (id, long) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        // A checkpoint knows the budget by its size.
        if !["checkpoint", "memory", "output", "parallel", "quiet", "split_size", "stats", "temp_dir"].contains(&id) {
            let list = option.get_help_heading().filter(|heading| *heading == "Aggregates").unwrap_or(long);
            self.meanings.push((list, spell(option, value)));
        }
        match (id, option.get_action(), value) {
            ("memory", _, Some(_)) => {
                let word = spell(option, value);
                let alone = Command::new("").no_binary_name(true).arg(option.clone()).try_get_matches_from([&word]);
                let bytes = alone.ok().and_then(|matches| matches.get_one::<usize>(id).copied());
                self.largest_budget = self.largest_budget.take().max(bytes.map(|bytes| (bytes, word)));
                self.budgets += 1;
            }
            // The last one holds, as in GNU sort. No result depends on them.
            ("parallel" | "max_fan_in", ..) => {}
            (_, ArgAction::Set, Some(value)) => {
                let first = self.values.entry(id).or_insert_with(|| value.into());
                if first != value {
                    let name =
                        option.get_short().map_or_else(|| format!("--{long}"), |short| format!("-{short} (--{long})"));
                    let message = format!("{name} is given twice, as {first:?} and as {value:?}");
                    return Err(Error::usage(message).advise("it takes one value"));
                }
            }
            (_, ArgAction::SetTrue, _) => {
                let first = *self.switches.entry(long.trim_start_matches("no-")).or_insert(long);
                if first != long {
                    return Err(Error::usage(format!("--{first} and --{long} do not go together")));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
