//! A first look at a file: `describe`, the aligned table, and the hints for the commands of other programs.

use crate::run::{complaint, given, printed};

#[test]
fn describe_has_a_row_for_each_column() {
    let case = given("a.csv", "n,day,word,nothing\n10,2026-03-14,b,\n9,NA,a\x1b[2J,\n");
    let expected = "column,type,values,missing,min,max,mean
n,int64,2,0,9,10,9.500000
day,date,1,1,2026-03-14,2026-03-14,
word,text,2,0,a\\u{1b}[2J,b,
nothing,text,0,2,,,
";
    case.gives("describe a.csv", expected);
    #[cfg(feature = "parquet")]
    printed(&case.0, "millrace select a.csv -o a.parquet");
    #[cfg(feature = "parquet")]
    case.gives("describe a.parquet", expected);
}

#[test]
fn a_table_is_aligned_and_cut_and_has_no_control_characters() {
    let case = given("a.csv", "name,n\n日本,5\n\"a\x1b\nb\",1200\nthe longest name of them all,\n");
    let shown = |columns: usize| printed(&case.0, &format!("COLUMNS={columns} millrace select a.csv --to table"));
    let wide = "name                             n\n日本                             5\na\\u{1b}\\nb                    1200\nthe longest name of them all\n";
    assert_eq!(shown(80), wide);
    assert_eq!(shown(18), "name             n\n日本             5\na\\u{1b}\\nb    1200\nthe longest…\n");

    let at_terminal = "COLUMNS=80 python3 -c 'import pty; pty.spawn([\"millrace\", \"select\", \"a.csv\"])'";
    assert_eq!(printed(&case.0, at_terminal).replace('\r', ""), wide);
    assert_eq!(printed(&case.0, "millrace select a.csv"), case.0.read("a.csv"));
}

#[test]
fn the_commands_of_other_programs_get_a_hint() {
    let dir = given("a.csv", "n\n1\n").0;
    for (command, meant) in [("head", "select -n"), ("schema", "describe"), ("stats", "describe")] {
        assert!(complaint(&dir, &format!("millrace {command} a.csv")).contains(meant), "{command}");
    }
}
