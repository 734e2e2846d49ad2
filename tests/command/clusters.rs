//! What `--cluster` refuses before it needs a cluster.

use crate::common::Dir;
use crate::run::{complaint, shell, text};

#[test]
fn what_is_missing_is_one_line() {
    let dir = Dir::new();
    let needed = if cfg!(feature = "yarn") { "needs Hadoop's mapred command" } else { "--features yarn" };
    let bare = "env -u HADOOP_HOME PATH= \"$(command -v millrace)\"";
    assert!(complaint(&dir, &format!("{bare} count --cluster yarn /dev/null")).contains(needed));
    for cluster in ["--cluster yarn", "-jt 127.0.0.1:1"] {
        let output = shell(&dir, &format!("{bare} stream {cluster} -input in -output out"));
        let message = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.lines().count() == 1 && message.contains(needed),
            "{message}"
        );
    }
}

#[test]
fn other_commands_are_refused_by_name() {
    let dir = Dir::new();
    for (command, name) in [
        ("gen text 1K", "gen"),
        ("validate", "validate"),
        ("count --plan", "--plan"),
        ("count --checkpoint kept", "--checkpoint"),
        ("sort -c", "a check of the order"),
        ("sort --files0-from list", "--files0-from"),
    ] {
        let message = complaint(&dir, &format!("millrace {command} --cluster yarn"));
        assert!(message.contains(&format!("{name} cannot run on a cluster")), "{message}");
    }
    assert!(complaint(&dir, "millrace count --cluster-set a=b").contains("needs --cluster"));
}
