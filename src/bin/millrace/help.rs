//! The help that `-h` prints, which fits on a screen, and the hints for an option that a command lacks.

use clap::{Arg, Command};

/// The options that `-h` shows of those that the commands share.
const COMMON: [&str; 7] = ["format", "field-separator", "where", "let", "output", "to", "memory"];
const SHARED_HEADINGS: [&str; 3] = ["Input", "Output", "Resources"];
/// The options that it shows of GNU sort's order.
const COMMON_IN_SORT: [&str; 3] = ["key", "numeric-sort", "reverse"];

/// A command's examples and own options, and the commonest others, each in a few words.
pub fn brief(command: Command) -> String {
    let name = command.get_name().to_owned();
    let shorten = |option: Arg| {
        let long = option.get_long().unwrap_or_default();
        let is_shown = match option.get_help_heading() {
            None => !matches!(long, "help" | "version" | "files0-from"),
            Some("Aggregates") => true,
            Some(heading) if SHARED_HEADINGS.contains(&heading) => COMMON.contains(&long),
            Some(_) => COMMON_IN_SORT.contains(&long),
        };
        let help = option.get_help().map(ToString::to_string).unwrap_or_default();
        let end =
            [" [default", "; ", " Types", ", such as '", ", with any"].iter().filter_map(|mark| help.find(mark)).min();
        let help = &help[..end.unwrap_or(help.len())];
        let help = help.split_once(": ").filter(|_| help.len() > 76).map_or(help, |(start, _)| start);
        let is_hidden = option.is_hide_set() || !is_shown;
        let heading = option.get_help_heading().filter(|heading| SHARED_HEADINGS.contains(heading)).map(|_| "Also");
        let option = option.hide(is_hidden).hide_possible_values(true).hide_default_value(true);
        option.help(help.to_owned()).help_heading(heading)
    };
    let mut command = command
        .mut_args(shorten)
        .bin_name(format!("millrace {name}"))
        .help_template("{about}\nUsage: {usage}\n\n{before-help}{all-args}");
    let help = command.render_help().to_string();
    // The usage line names the files, and the options need no more headings than an empty line.
    let parts = help.trim_end().split("\n\n").filter(|part| !part.starts_with("Arguments:"));
    let parts: Vec<_> = parts.map(|part| part.trim_start_matches("Options:\n").trim_start_matches("Also:\n")).collect();
    format!("{}\n\n`millrace {name} --help` has every option in full.\n", parts.join("\n\n"))
}

/// What other tools call an option, and the options that may be meant, the likeliest first.
const OTHER_NAMES: [(&str, &[&str]); 12] = [
    ("-n --limit --top --head --head-count --rows", &["limit", "top"]),
    ("-k -g --key --keys --group --group-by --groupby --on", &["by"]),
    ("--sort --sort-by --order --order-by", &["order-by", "by"]),
    ("-d -F --delimiter --delim --sep --separator", &["field-separator"]),
    ("-c -f --cols --cut --fields --select", &["columns"]),
    ("--how", &["kind"]),
    ("--partition --over", &["per", "partition-by"]),
    ("--exclude --without", &["drop"]),
    ("-e --filter --grep --match", &["where"]),
    ("-j --jobs --threads --workers", &["parallel"]),
    ("-m --max-memory --memory-limit", &["memory"]),
    ("--tmp --tmpdir --tmp-dir", &["temp-dir"]),
];

/// What other tools have an option for, and a key has a type for.
const IN_KEYS: [(&str, &str); 3] =
    [("-r --reverse --desc --descending", "desc"), ("-i --ignore-case", "fold"), ("--numeric --numeric-sort", "num")];

/// What to do in place of `flag`, which the subcommand of `all` with this `name` does not have.
pub fn hint(all: &mut Command, name: &str, flag: &str) -> Option<String> {
    all.build();
    let has = |command: &Command, long: &str| command.get_arguments().any(|option| option.get_long() == Some(long));
    let (command, is_listed) = (all.find_subcommand(name)?, |flags: &str| flags.split(' ').any(|own| own == flag));
    let meant = OTHER_NAMES.iter().filter(|(flags, _)| is_listed(flags)).flat_map(|(_, longs)| *longs);
    if let Some(long) = meant.copied().find(|long| has(command, long)) {
        return Some(format!("did you mean --{long}?"));
    }
    if let Some((_, word)) = IN_KEYS.iter().find(|(flags, _)| is_listed(flags) && has(command, "by")) {
        return Some(format!("write it in the key, as in --by COL:{word}"));
    }
    let owners = all.get_subcommands().filter(|other| flag.strip_prefix("--").is_some_and(|long| has(other, long)));
    let owners: Vec<_> = owners.map(Command::get_name).collect();
    (!owners.is_empty()).then(|| format!("it is an option of {}", owners.join(", ")))
}

/// What other tools call a command, and what does that here.
const OTHER_COMMANDS: [(&str, &str); 7] = [
    ("head limit top show view preview", "select -n 10"),
    ("schema stats summary summarize info inspect columns headers types dtypes profile", "describe"),
    ("filter where cut cat convert", "select"),
    ("group groupby group-by aggregate", "agg"),
    ("pivot", "agg --pivot COL"),
    ("explode unnest", "select --explode COL"),
    ("rank lag cumsum", "window"),
];

/// What to run in place of the command `name`, which there is not.
pub fn command_hint(name: &str) -> Option<String> {
    let (_, meant) = OTHER_COMMANDS.iter().find(|(names, _)| names.split(' ').any(|own| own == name))?;
    Some(format!("try `{meant}`"))
}
