//! Table commands that `then` joins, and the running of their plan.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use millrace::ops::Plan;
use millrace::{Error, Result};

use crate::options::OutputOptions;
use crate::{arguments, help};

const TABLE_COMMANDS: [&str; 10] =
    ["describe", "select", "sort", "count", "agg", "window", "dedup", "join", "diff", "shuf"];

/// Where a command stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Alone,
    /// It is the first of a chain, and so names the inputs.
    First,
    Later,
}

/// The words of each command in `words`, which follow the program's name. The options of the output and of resources go to
/// the last.
pub fn split(commands: &mut clap::Command, words: &[OsString]) -> Result<Vec<Vec<OsString>>> {
    let is_table_command = |name: &&OsString| TABLE_COMMANDS.iter().any(|own| own == name);
    if words.first().filter(is_table_command).is_none() || words.iter().all(|word| word != "then") {
        return Ok(vec![words.into()]);
    }
    let (mut steps, mut shared, mut rest) = (Vec::new(), Vec::new(), Some(words));
    while let Some(words) = rest {
        let name = words.first().filter(is_table_command);
        let Some((name, command)) = name.and_then(|name| Some((name, commands.find_subcommand_mut(name)?))) else {
            let error = Error::usage(format!("after `then` comes one of {}", TABLE_COMMANDS.join(", ")));
            let hint = words.first().and_then(|word| help::command_hint(word.to_str()?));
            return Err(error.advise(hint.as_deref().unwrap_or("for a file called then, write ./then")));
        };
        command.build();
        let mut own = vec![name.clone()];
        // The result before a join or a diff is its left input.
        own.extend((!steps.is_empty() && (name == "join" || name == "diff")).then(|| "-".into()));
        rest = arguments::take_step(command, &words[1..], &mut own, &mut shared);
        steps.push(own);
    }
    steps.last_mut().into_iter().for_each(|last| _ = last.splice(1..1, std::mem::take(&mut shared)));
    Ok(steps)
}

/// Runs `plan`. Its exit code is 1 if it ends in a diff that finds a difference.
pub fn run(plan: &Plan, output: OutputOptions, place: Place, is_diff: bool) -> Result<ExitCode> {
    let (mut found, explains) = (None, output.job.plan && place != Place::Alone);
    output.run(|to, config| {
        if explains {
            let written = writeln!(std::io::stdout(), "{}", plan.explain(to, config)?);
            return written
                .map(|()| Default::default())
                .map_err(|cause| Error::io("write", "standard output".as_ref(), cause));
        }
        Ok(found.insert(plan.compare(to, config)?).report.clone())
    })?;
    let Some(found) = found.filter(|found| is_diff && !found.is_empty()) else { return Ok(ExitCode::SUCCESS) };
    for (input, columns) in [("old", found.removed_columns), ("new", found.added_columns)] {
        for column in columns {
            let _ = writeln!(std::io::stderr(), "millrace: only the {input} input has the column {column}");
        }
    }
    Ok(ExitCode::FAILURE)
}
