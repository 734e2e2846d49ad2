//! What the command tells a user who has not found an option yet.

use crate::common::Dir;
use crate::run::{complaint, printed};

#[test]
fn the_brief_help_fits_a_screen_and_starts_with_the_commands_own_options() {
    let dir = Dir::new();
    for (name, own) in [
        ("select", "--sample"),
        ("count", "--top"),
        ("agg", "--sum"),
        ("dedup", "--keep"),
        ("join", "--kind"),
        ("shuf", "--seed"),
        ("window", "--per"),
    ] {
        let help = printed(&dir, &format!("millrace {name} -h"));
        assert!(help.lines().count() <= 42 && help.lines().all(|line| line.len() <= 110), "{help}");
        assert!(help.rfind(own).unwrap() < help.rfind("--where").unwrap() && !help.contains("--checkpoint"), "{help}");
        assert!(printed(&dir, &format!("millrace {name} --help")).contains("--checkpoint"));
    }
    assert_eq!(printed(&dir, "printf '2K\\n3\\n' | millrace sort -h"), "3\n2K\n");
}

#[test]
fn an_unknown_option_gets_a_hint() {
    let dir = Dir::new();
    dir.write("-x", "");
    for (args, hint) in [
        ("count -n 5", "count has no option -n; did you mean --top?"),
        ("select --delimiter ,", "did you mean --field-separator?"),
        ("select --wehre a=1", "did you mean --where?"),
        ("agg -r", "as in --by COL:desc"),
        ("dedup --having a=1", "it is an option of count, agg"),
        ("count -x", "write ./-x"),
        ("count -Z", "count has no option -Z; see --help"),
    ] {
        let message = complaint(&dir, &format!("millrace {args}"));
        assert!(message.contains(hint) && !message.contains("-- -"), "{message}");
    }
}
