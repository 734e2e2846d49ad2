//! `--overwrite`, `--overwrite-partitions`, and `--part-size` within partitions.

use std::time::Instant;

use crate::common::Dir;
use crate::run::{command, complaint, given, printed};

const FORMATS: &[&str] = if cfg!(feature = "parquet") { &["csv", "parquet"] } else { &["csv"] };

/// Each file under `folder`, with a checksum.
fn contents(dir: &Dir, folder: &str) -> String {
    printed(dir, &format!("cd {folder}; find . ! -type d -exec cksum {{}} + | sort -k3"))
}

#[test]
fn only_the_partitions_of_the_result_are_replaced() {
    for (format, layout) in FORMATS.iter().flat_map(|format| [(format, "--hive"), (format, "")]) {
        let dir = given("a.csv", "day,n\n1,10\n2,20\n2,21\n").and("b.csv", "day,n\n2,22\n3,30\n").0;
        let to = format!("-o out --to {format} --partition-by day {layout}");
        let rows = || printed(&dir, "millrace sort --by n --columns day,n out --to csv");
        printed(&dir, &format!("millrace select a.csv {to} --overwrite-partitions"));
        assert!(complaint(&dir, &format!("millrace select b.csv {to}")).contains("--overwrite"));
        for _ in 0..2 {
            printed(&dir, &format!("millrace select b.csv {to} --overwrite-partitions"));
            assert_eq!(rows(), "day,n\n1,10\n2,22\n3,30\n");
        }
        printed(&dir, &format!("millrace select out --where 'day > 1' {to} --overwrite"));
        assert_eq!(
            (rows(), dir.list(".")),
            ("day,n\n2,22\n3,30\n".into(), ["a.csv", "b.csv", "out"].map(String::from).into())
        );
    }
}

#[test]
fn a_folder_is_compacted_in_place_and_partitions_have_parts() {
    for format in FORMATS {
        let dir = Dir::new();
        printed(&dir, "(echo k,n; seq 60000 | awk '{print $1 % 2 \",\" int(rand() * 1000000)}') > a.csv");
        printed(
            &dir,
            &format!(
                "millrace sort --by k,n a.csv -o sorted.csv; millrace select a.csv --to {format} --parts 9 -o out"
            ),
        );
        printed(&dir, "millrace select out -o out --overwrite");
        assert_eq!(dir.list("out"), ["_SUCCESS".into(), format!("part-r-00000.{format}")]);
        printed(&dir, "millrace select out -o out --overwrite --partition-by k --hive --part-size 40K");
        let sizes = printed(&dir, "stat -c %s out/k=1/*");
        assert!(
            sizes.lines().count() > 1 && sizes.lines().all(|size| size.parse::<u32>().unwrap() <= 40 << 10),
            "{sizes}"
        );
        printed(&dir, "millrace sort --by k,n --columns k,n out --to csv | cmp - sorted.csv");
    }
}

#[test]
fn nothing_else_is_deleted() {
    for foreign in [
        "echo x > out/notes.csv",
        "echo x > out/k=1/.env",
        "mkdir out/.git; echo x > out/.git/HEAD",
        "ln -s ../a.csv out/link.csv",
    ] {
        let dir = given("a.csv", "k,n\n1,2\n").0;
        let job = "millrace select a.csv -o out --partition-by k --hive";
        printed(&dir, &format!("{job}; {foreign}"));
        let before = contents(&dir, ".");
        for option in ["--overwrite", "--overwrite-partitions"] {
            assert!(complaint(&dir, &format!("{job} {option}")).contains("would be lost"), "{foreign}");
            assert_eq!(contents(&dir, "."), before);
        }
    }
    let dir = given("a.csv", "k,n\n1,2\n").and("bad.csv", "k,n\n1,2,3\n").0;
    printed(&dir, "millrace select a.csv -o out --partition-by k --hive");
    let before = contents(&dir, ".");
    assert!(
        complaint(&dir, "millrace select a.csv -o out --partition-by n --hive --overwrite-partitions")
            .contains("another way")
    );
    assert!(complaint(&dir, "millrace select bad.csv -o out --partition-by k --hive --overwrite").contains("line 2"));
    assert_eq!(contents(&dir, "."), before);
}

#[test]
fn files_of_any_name_are_replaced_only_if_the_job_reads_them() {
    let dir = given("days/monday.csv", "n\n1\n").and("days/tuesday.csv", "n\n2\n").0;
    assert!(complaint(&dir, "millrace select days/monday.csv -o days --overwrite").contains("tuesday.csv"));
    assert!(complaint(&dir, "cd days; millrace select . -o . --overwrite").contains("working directory"));
    printed(&dir, "millrace select days/*.csv -o days --overwrite; millrace select days -o new --overwrite");
    assert_eq!(printed(&dir, "cat days/* new/*"), "n\n1\n2\nn\n1\n2\n");
}

#[test]
fn a_file_that_arrives_during_the_job_is_kept() {
    let dir = given("out/part-0.csv", "n\n1\n").0;
    let late = "--input-command 'echo n; echo 2 | tee out/part-1.csv' --format csv";
    assert!(complaint(&dir, &format!("millrace select {late} -o out --overwrite")).contains("part-1.csv was written"));
    assert_eq!(dir.list("out"), ["part-0.csv", "part-1.csv"]);
}

#[test]
fn a_partition_is_not_added_beside_another_spelling_of_its_value() {
    for (old, new) in [("1.0", "1"), ("True", "true"), ("2026-01-01%2010%3A00%3A00.000000", "2026-01-01T10:00:00")] {
        let dir = given(&format!("out/k={old}/0.csv"), "n\n1\n").and("a.csv", format!("k,n\n{new},2\n")).0;
        let message = complaint(&dir, "millrace select a.csv -o out --partition-by k --hive --overwrite-partitions");
        assert!(message.contains(old) && dir.list("out").len() == 1, "{message}");
    }
    let dir = given("a.csv", "k,n\nx,2\n").0;
    printed(&dir, "millrace select a.csv -o out.gz --partition-by k; mv out.gz out");
    assert!(
        complaint(&dir, "millrace select a.csv -o out --partition-by k --overwrite-partitions").contains("x.csv.gz")
    );
}

#[test]
fn a_killed_job_leaves_the_old_folder_or_partition_or_the_whole_new_one() {
    let (dir, rng) = (Dir::new(), &mut fastrand::Rng::with_seed(1));
    let to = "--partition-by k --hive --part-size 20K -o";
    printed(&dir, "(echo k,n; seq 40000 | awk '{print $1 % 8 \",\" $1}') > new.csv; head -n 9000 new.csv > old.csv");
    printed(&dir, &format!("millrace select old.csv {to} old; millrace select new.csv {to} new"));
    for (option, units) in
        [("--overwrite", vec![String::new()]), ("--overwrite-partitions", (0..8).map(|k| format!("k={k}")).collect())]
    {
        let job = format!("select new.csv {to} out {option}");
        let mut longest = None;
        for _ in 0..20 {
            printed(&dir, "rm -rf out; cp -r old out");
            let (start, mut child) = (Instant::now(), command(&dir, job.split(' ')).spawn().unwrap());
            if let Some(longest) = longest {
                std::thread::sleep(std::time::Duration::mul_f64(longest, rng.f64()));
                child.kill().unwrap();
            }
            child.wait().unwrap();
            longest.get_or_insert(start.elapsed());
            for unit in &units {
                let [old, new, out] = ["old", "new", "out"].map(|folder| contents(&dir, &format!("{folder}/{unit}")));
                assert!(out == old || out == new, "{option} {unit}: {out}");
            }
        }
        printed(&dir, &format!("millrace {job}"));
        assert_eq!((contents(&dir, "out"), dir.list(".").len()), (contents(&dir, "new"), 5));
    }
}
