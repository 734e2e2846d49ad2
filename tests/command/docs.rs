//! Runs the `console` blocks of the README and of docs/, which also run each example program, and follows their links.

use std::path::Path;

use crate::common::Dir;
use crate::run::{printed, shell, text};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}

/// Runs each `$ ` line of a page in one copy of bench-data, and compares what it prints with the lines below it.
fn run_page(page: &str) {
    let dir = Dir::new();
    printed(
        &dir,
        &format!("mkdir bench-data; find '{ROOT}/bench-data' -maxdepth 1 -type f -exec cp {{}} bench-data \\;"),
    );
    let all = format!("\n{}", blocks(page, "console").concat());
    assert!(all.contains("\n$ "), "{page} has no examples");
    for example in all.split("\n$ ").skip(1) {
        let (script, expected) = example.split_once('\n').unwrap_or((example, ""));
        let script =
            script.replace("cargo run --release --example ", "command ").replace("cargo run --release --", "millrace");
        let output = shell(&dir, &format!("exec 2>&1; {script}"));
        assert_eq!(text(&output.stdout).trim_end(), expected.trim_end(), "{page}: {script}");
    }
}

#[test]
fn readme() {
    run_page("README.md");
}

#[test]
fn commands() {
    // The others have tests of their own: below, or beside the servers and scripts that they need.
    let elsewhere = ["cookbook", "tutorial", "streaming", "hbase", "hdfs", "s3", "databases", "yarn"];
    let files = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| elsewhere.iter().all(|name| path.file_stem().unwrap() != *name));
    let pages: Vec<_> = pages
        .map(|path| path.to_str().unwrap().to_owned())
        .filter(|page| !blocks(page, "console").is_empty())
        .collect();
    assert!(pages.len() >= 5);
    pages.iter().for_each(|page| run_page(page));
}

#[test]
fn cookbook() {
    run_page("docs/cookbook.md");
}

#[test]
fn tutorial() {
    run_page("docs/tutorial.md");
    let examples = std::fs::read_dir(Path::new(ROOT).join("examples")).unwrap();
    let bare = |code: &str| code.split_whitespace().collect::<String>();
    let sources: String =
        examples.map(|entry| bare(&std::fs::read_to_string(entry.unwrap().path()).unwrap())).collect();
    for code in blocks("docs/tutorial.md", "rust") {
        assert!(sources.contains(&bare(&code)), "no example has this code:\n{code}");
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let root = Path::new(ROOT);
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let anchor = |heading: &str| -> String {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    for page in docs.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            if !heading.is_empty() {
                let target = std::fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|line| anchor(line) == heading), "{}: {link}", page.display());
            }
        }
    }
}
