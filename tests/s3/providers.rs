//! What some servers of S3's protocol demand, and others do not.

use std::sync::mpsc;

use crate::server::{Bucket, Fate, refusal, relay};

#[test]
#[ignore = "needs S3"]
fn parts_are_of_one_size_and_each_has_a_checksum() {
    let bucket = Bucket::made_with("-H x-amz-bucket-object-lock-enabled:true");
    let retention = "<Rule><DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention></Rule>";
    let enabled = "<ObjectLockEnabled>Enabled</ObjectLockEnabled>";
    bucket.dir.write("lock", format!("<ObjectLockConfiguration>{enabled}{retention}</ObjectLockConfiguration>"));
    bucket.curl("-X PUT --data-binary @lock", "?object-lock=");
    let (report, sizes) = mpsc::channel();
    // MinIO checks a checksum that is there, and Amazon also refuses a part that has none.
    let endpoint = relay(move |head| match head.starts_with("put") {
        true if !head.contains("\ncontent-md5:") => refusal(400, "InvalidRequest"),
        true => {
            let size = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            report.send(size.parse::<usize>().unwrap()).unwrap();
            Fate::Pass
        }
        false => Fate::Pass,
    });
    let setup = format!("AWS_ENDPOINT_URL={endpoint} MILLRACE_UPLOAD_PART_MIB=5");
    bucket.run(&format!("seq 2500000 > in; {setup} millrace sort -n in -o $B/out"));
    let (input, mut sizes) = (bucket.dir.read("in"), sizes.try_iter().collect::<Vec<_>>());
    sizes.sort_unstable();
    assert_eq!(sizes, [input.len() % (5 << 20), 5 << 20, 5 << 20, 5 << 20]);
    assert!(bucket.curl("", "/out") == input);
}

#[test]
#[ignore = "needs S3"]
fn a_folder_is_written_where_uploads_take_no_condition() {
    let bucket = Bucket::new();
    let has_condition = |head: &str| head.contains("\nif-none-match:");
    let endpoint = relay(move |head| if has_condition(head) { refusal(400, "NotImplemented") } else { Fate::Pass });
    bucket.run(&format!("echo a | AWS_ENDPOINT_URL={endpoint} millrace sort --parts 1 -o $B/out"));
    assert_eq!(bucket.run("millrace sort $B/out"), "a\n");
}
