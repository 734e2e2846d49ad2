//! The keywords of a call. Each is taken once, and any that is left over is an error.

use std::path::PathBuf;

use millrace::ops::{Dates, Destination, Tables};
use millrace::program::{parse_memory, parse_size};
use millrace::{Config, Format, Quotes};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyMapping};

use crate::Error;

pub struct Keywords<'py> {
    command: String,
    left: Bound<'py, PyDict>,
    /// The names that the command has.
    asked: Vec<String>,
}

/// What pandas and Polars call a keyword, and those that may be meant, the likeliest first.
const OTHER_NAMES: [(&str, &[&str]); 11] = [
    ("on left_on key keys subset group_by groupby index order_by", &["by"]),
    ("right_on", &["right_by"]),
    ("how", &["kind"]),
    ("tolerance", &["within"]),
    ("over partition", &["per", "partition_by"]),
    ("n head n_rows nrows limit top", &["limit", "top"]),
    ("filter query", &["where"]),
    ("usecols select", &["columns"]),
    ("sep delimiter", &["separator"]),
    ("na_values null_values", &["null"]),
    ("path out file", &["output"]),
];

/// One value, or a sequence of them.
pub fn one_or_many<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<Vec<T>> {
    value.extract::<T>().map(|one| vec![one]).or_else(|_| value.extract())
}

/// `message`, with each option of the command that it names as its keyword.
pub fn respell(message: &str) -> String {
    let mut is_quoted = false;
    let respelt = message.split(' ').map(|word| match word.trim_end_matches([',', ';', ':']) {
        // What stands in quotes is the user's own text.
        bare if is_quoted || bare.starts_with('\'') => {
            is_quoted = !bare.ends_with('\'');
            word.into()
        }
        "-o" => word.replacen("-o", "output", 1),
        "-t" => word.replacen("-t", "separator", 1),
        "-T" => word.replacen("-T", "temp_dir", 1),
        "--parallel" => word.replacen("--parallel", "threads", 1),
        "--no-header" => word.replacen("--no-header", "header=False", 1),
        _ => match word.strip_prefix("--").filter(|name| name.starts_with(|first: char| first.is_ascii_lowercase())) {
            Some(name) => name.replace('-', "_"),
            None => word.into(),
        },
    });
    respelt.collect::<Vec<_>>().join(" ")
}

impl<'py> Keywords<'py> {
    pub fn new(command: &str, given: Bound<'py, PyDict>) -> Self {
        Self { command: command.into(), left: given, asked: Vec::new() }
    }

    /// The names that have not been taken, in the order of the call.
    pub fn names(&self) -> PyResult<Vec<String>> {
        self.left.keys().extract()
    }

    /// What `read` makes of a keyword, unless that is missing or `None`.
    fn take<T>(&mut self, name: &str, read: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>) -> PyResult<Option<T>> {
        self.asked.push(name.into());
        let Some(value) = self.left.get_item(name)? else { return Ok(None) };
        self.left.del_item(name)?;
        (!value.is_none()).then(|| read(&value)).transpose().map_err(|error| {
            let (py, message) = (value.py(), format!("{name}: {}", error.value(value.py())));
            if error.is_instance_of::<PyTypeError>(py) {
                PyTypeError::new_err(message)
            } else {
                Error::new_err(message)
            }
        })
    }

    pub fn get<T: FromPyObjectOwned<'py>>(&mut self, name: &str) -> PyResult<Option<T>> {
        self.take(name, |value| value.extract().map_err(Into::into))
    }

    pub fn flag(&mut self, name: &str) -> PyResult<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    /// An option that the command lets one repeat.
    pub fn list<T: FromPyObjectOwned<'py>>(&mut self, name: &str) -> PyResult<Vec<T>> {
        Ok(self.take(name, one_or_many)?.unwrap_or_default())
    }

    /// Such an option, whose values are parts of one list with commas.
    pub fn joined(&mut self, name: &str) -> PyResult<Option<String>> {
        self.list::<String>(name).map(|parts| (!parts.is_empty()).then(|| parts.join(",")))
    }

    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        self.take(name, |value| {
            let word = value.extract::<String>()?;
            choices.iter().find(|(own, _)| *own == word).map(|(_, value)| *value).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                Error::new_err(format!("'{word}' is none of {}", names.join(", ")))
            })
        })
    }

    pub fn format(&mut self, name: &str) -> PyResult<Option<Format>> {
        self.choice(name, &Format::ALL.map(|format| (format.name(), format)))
    }

    /// A number of bytes, or text that `parse` reads as one.
    fn size<T: FromPyObjectOwned<'py>>(
        &mut self,
        name: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> PyResult<Option<T>> {
        self.take(name, |value| match value.is_instance_of::<PyInt>() {
            true => value.extract().map_err(Into::into),
            false => parse(&value.extract::<String>()?).map_err(Error::new_err),
        })
    }

    /// A number, text such as `1h`, or a `timedelta`.
    pub fn distance(&mut self, name: &str) -> PyResult<Option<String>> {
        self.take(name, |value| match value.hasattr("total_seconds")? {
            true => Ok(format!("{}s", value.call_method0("total_seconds")?)),
            false => Ok(value.to_string()),
        })
    }

    /// The computed columns: each `NAME = EXPRESSION`, or a mapping from names to expressions.
    fn lets(&mut self) -> PyResult<Vec<String>> {
        // A dot is left as it is, since it leads to a member.
        let escaped = |name: String| {
            let needs_it = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '.';
            name.chars().flat_map(|c| needs_it(c).then_some('\\').into_iter().chain([c])).collect::<String>()
        };
        let lets = self.take("let", |value| {
            let Ok(mapping) = value.cast::<PyMapping>() else { return one_or_many(value) };
            let pairs = mapping.items()?.extract::<Vec<(String, String)>>()?;
            Ok(pairs.into_iter().map(|(name, expression)| format!("{} = {expression}", escaped(name))).collect())
        });
        lets.map(Option::unwrap_or_default)
    }

    fn positive(&mut self, name: &str) -> PyResult<Option<usize>> {
        Ok(self.get::<std::num::NonZeroU16>(name)?.map(|count| count.get().into()))
    }

    /// `config`, with the keywords of resources.
    pub fn config(&mut self, config: Config) -> PyResult<Config> {
        let config = self.size("memory", parse_memory)?.into_iter().fold(config, Config::memory);
        let config = self.positive("threads")?.into_iter().fold(config, Config::threads);
        Ok(self.list::<PathBuf>("temp_dir")?.into_iter().fold(config, Config::temp_dir))
    }

    /// Where the result goes, with all its columns.
    pub fn destination(&mut self) -> PyResult<Destination> {
        Ok(Destination {
            path: self.get("output")?,
            parts: self.positive("parts")?,
            part_size: self.size("part_size", parse_size)?,
            partition_by: self.joined("partition_by")?,
            hive: self.flag("hive")?,
            overwrite: self.flag("overwrite")?,
            overwrite_partitions: self.flag("overwrite_partitions")?,
            format: self.format("to")?,
            types: self.joined("types")?,
            parquet_v1: self.flag("parquet_v1")?,
            ..Destination::default()
        })
    }

    /// How to read the inputs, which it has none of yet.
    pub fn tables(&mut self) -> PyResult<Tables> {
        let byte = |value: &Bound<'py, PyAny>| match value.extract::<String>()?.as_bytes() {
            &[byte] => Ok(byte),
            _ => Err(Error::new_err("expected one ASCII character")),
        };
        let quotes = [
            ("doubled", Quotes::Doubled),
            ("backslash", Quotes::Backslash),
            ("none", Quotes::None),
            ("escaped", Quotes::Escaped),
        ];
        let dates = [("dmy", Dates::DayFirst), ("mdy", Dates::MonthFirst), ("unix", Dates::Unix)];
        let comments = self.list::<String>("comment")?;
        if comments.iter().any(String::is_empty) {
            return Err(Error::new_err("comment: every line starts with an empty prefix"));
        }
        Ok(Tables {
            format: self.format("format")?,
            separator: self.take("separator", byte)?,
            header: self.get("header")?,
            quotes: self.choice("quotes", &quotes)?,
            comment: (!comments.is_empty()).then(|| comments.join("\n").into_bytes()),
            skip_lines: self.get("skip_lines")?,
            skip_footer: self.get("skip_footer")?,
            no_hive: self.flag("no_hive")?,
            lets: self.lets()?,
            filters: self.list("where")?,
            skip_bad: self.flag("skip_bad")?,
            nulls: self.list("null")?,
            decimal_mark: self.choice("decimal_mark", &[(".", b'.'), (",", b',')])?,
            dates: self.choice("dates", &dates)?,
            zone: self.get("tz")?,
            ..Tables::default()
        })
    }

    pub fn finish(&self) -> PyResult<()> {
        let Some(name) = self.names()?.into_iter().next() else { return Ok(()) };
        let meant = OTHER_NAMES
            .iter()
            .filter(|(names, _)| names.split(' ').any(|own| own == name))
            .flat_map(|(_, meant)| *meant);
        let hint = meant.copied().find(|meant| self.asked.iter().any(|own| own == meant));
        let hint = hint.map(|meant| format!("; did you mean '{meant}'?")).unwrap_or_default();
        Err(PyTypeError::new_err(format!("{}() got an unexpected keyword argument '{name}'{hint}", self.command)))
    }
}
