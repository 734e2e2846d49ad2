//! The command's options as a caller of the library knows them.
//!
//! Advice in an error is written once, with the option. A program that has no such option is told the method instead.

/// An option as advice spells it, and the same in the library. Where one starts with another, the longer comes first.
const SETTINGS: [(&str, &str); 18] = [
    ("needs --memory of", "needs a Config::memory of"),
    ("needs --memory", "needs a Config::memory of"),
    ("--memory", "Config::memory"),
    ("--parallel", "Config::threads"),
    ("with -T", "with Config::temp_dir"),
    ("--checkpoint", "Config::checkpoint"),
    ("--no-mmap", "Config::map_input(false)"),
    ("--header", "Table::header(true)"),
    ("--no-header", "Table::header(false)"),
    ("--skip-lines", "Table::skip_lines"),
    ("--skip-footer", "Table::skip_footer"),
    ("--skip-bad", "Table::skip_malformed"),
    ("--quotes none", "Table::quotes(Quotes::None)"),
    ("--quotes doubled", "Table::quotes(Quotes::Doubled)"),
    ("--quotes escaped", "Table::quotes(Quotes::Escaped)"),
    ("--quotes", "Table::quotes"),
    ("--format", "Format"),
    ("or -t", "or Table::separator"),
];

/// `message`, with each option as the method or the field that sets it. The user's own text stays as it is.
pub(crate) fn for_library(message: &str) -> String {
    let (mut spelt, mut rest) = (String::new(), message);
    while !rest.is_empty() {
        if let Some((method, after)) = option_at(rest) {
            spelt += &method;
            rest = after;
        }
        // A value in quotes counts as one word.
        let quoted = ['\'', '"'].into_iter().find_map(|quote| rest.strip_prefix(quote)?.find(quote));
        let end = rest
            .match_indices(' ')
            .find(|&(at, _)| quoted.is_none_or(|len| at > len))
            .map_or(rest.len(), |(at, _)| at + 1);
        let (word, after) = rest.split_at(end);
        spelt += word;
        rest = after;
    }
    spelt
}

/// The library's name for the option that `text` starts with, and the text after that option.
fn option_at(text: &str) -> Option<(String, &str)> {
    let ends_word = |after: &str| after.is_empty() || after.starts_with([' ', ',', ';']);
    let setting = |&(option, method): &(&str, &str)| {
        text.strip_prefix(option).filter(|after| ends_word(after)).map(|after| (method.into(), after))
    };
    // The fields of the built-in jobs, and the methods of Arrow's builders, are named as the options are.
    SETTINGS.iter().find_map(setting).or_else(|| {
        let name = text.strip_prefix("--")?;
        let (name, after) =
            name.split_at(name.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(name.len()));
        (!name.is_empty() && ends_word(after)).then(|| (format!("`{}`", name.replace('-', "_")), after))
    })
}
