//! Hadoop Streaming's command line, as given.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::{Error, Result};

/// What web pages and word processors make of a `-`.
const DASHES: [char; 7] = ['-', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{2212}'];

#[derive(Clone, Copy, PartialEq)]
enum Arity {
    Nothing,
    /// One word, and the option cannot be given again with another.
    One,
    /// One word each time.
    Each,
    /// The words up to the next option.
    Many,
}

const OPTIONS: [(&str, Arity); 29] = [
    ("input", Arity::Many),
    ("input-command", Arity::Each),
    ("output", Arity::One),
    ("mapper", Arity::One),
    ("combiner", Arity::One),
    ("reducer", Arity::One),
    ("file", Arity::Many),
    ("files", Arity::Each),
    ("archives", Arity::Each),
    ("cacheFile", Arity::Many),
    ("cacheArchive", Arity::Many),
    ("libjars", Arity::Each),
    ("numReduceTasks", Arity::One),
    ("partitioner", Arity::One),
    ("inputformat", Arity::One),
    ("outputformat", Arity::One),
    ("inputreader", Arity::One),
    ("io", Arity::One),
    ("lazyOutput", Arity::Nothing),
    ("cmdenv", Arity::Each),
    ("D", Arity::Each),
    ("jobconf", Arity::Each),
    ("conf", Arity::Each),
    ("additionalconfspec", Arity::Each),
    ("verbose", Arity::Nothing),
    ("dfs", Arity::One),
    ("fs", Arity::One),
    ("jt", Arity::One),
    ("help", Arity::Nothing),
];

/// The options of a streaming job, sorted but not yet checked.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    values: BTreeMap<&'static str, Vec<String>>,
    /// The caller's own options, with their values.
    pub own: Vec<String>,
}

impl Arguments {
    /// Reads what would follow `hadoop jar hadoop-streaming.jar`. `own` is asked about each option that is not
    /// Hadoop's, such as `--memory`: if it is the caller's, it tells whether it takes a value.
    pub fn parse(words: Vec<OsString>, own: impl Fn(&str) -> Option<bool>) -> Result<Self> {
        let text = |word: OsString| word.into_string().map_err(|word| Error::usage(format!("{word:?} is not UTF-8")));
        let mut words = words.into_iter().map(text).collect::<Result<Vec<_>>>()?.into_iter().peekable();
        let mut parsed = Self::default();
        while let Some(word) = words.next() {
            let bare = word.trim_start_matches(DASHES);
            if bare.len() == word.len() {
                return Err(Error::usage(format!("{word} belongs to no option; a command with spaces needs quotes")));
            }
            let (name, attached) = match bare.strip_prefix('D').filter(|pair| !pair.is_empty()) {
                Some(pair) => ("D", Some(pair)),
                None => bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value))),
            };
            let name = if matches!(name, "info" | "h") { "help" } else { name };
            let Some(&(name, takes)) = OPTIONS.iter().find(|(known, _)| *known == name) else {
                let takes_value = own(word.split('=').next().unwrap_or_default());
                let takes_value =
                    takes_value.ok_or_else(|| Error::usage(format!("there is no option {word}; see -help")))?;
                let value = words.next_if(|_| takes_value && attached.is_none());
                parsed.own.extend([word].into_iter().chain(value));
                continue;
            };
            let values = parsed.values.entry(name).or_default();
            if takes == Arity::Nothing {
                continue;
            }
            let is_value = |word: &String| !OPTIONS.iter().any(|(name, _)| word.strip_prefix(DASHES) == Some(name));
            let value = attached.map(Into::into).or_else(|| words.next_if(is_value));
            let value = value.ok_or_else(|| Error::usage(format!("-{name} needs a value")))?;
            if let Some(first) = values.first().filter(|first| takes == Arity::One && **first != value) {
                return Err(Error::usage(format!("-{name} is given twice, as {first} and as {value}")));
            }
            values.push(value);
            values
                .extend(std::iter::from_fn(|| words.next_if(|word| takes == Arity::Many && !word.starts_with(DASHES))));
        }
        Ok(parsed)
    }

    /// Whether an option, such as `verbose` or `help`, was given.
    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values.get(name).into_iter().flatten().map(String::as_str)
    }

    pub(super) fn one(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }
}
