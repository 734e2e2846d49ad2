//! `gs://`. fake-gcs-server has no multipart uploads, so writing is tried on MinIO, whose protocol for them is the same.

use crate::common::Dir;
use crate::run::{complaint, printed};
use crate::server::{Bucket, refused_without_request};

#[test]
#[ignore = "needs fake-gcs-server"]
fn files_and_folders_are_read_as_their_local_copies_are() {
    let dir = Dir::new();
    let setup = "export STORAGE_EMULATOR_HOST=${TEST_GS:?}";
    printed(
        &dir,
        r#"mkdir -p in/sub; millrace gen tera 3M -o in/tera; seq 9999 | gzip > in/sub/n.gz
        curl -sSf -d '{"name": "tests"}' $TEST_GS/storage/v1/b
        for name in in/tera in/sub/n.gz; do
            curl -sSf --data-binary @$name "$TEST_GS/upload/storage/v1/b/tests/o?uploadType=media&name=$name"
        done"#,
    );
    for path in ["in", "in/tera"] {
        printed(&dir, &format!("{setup}; cmp <(millrace sort gs://tests/{path}) <(millrace sort {path})"));
    }
    assert!(complaint(&dir, &format!("{setup}; millrace sort gs://tests/i")).contains("No such file"));
}

#[test]
#[ignore = "needs S3"]
fn a_job_writes_all_of_its_output_or_none() {
    let (bucket, setup) = (Bucket::public(), "export STORAGE_EMULATOR_HOST=$AWS_ENDPOINT_URL; G=gs:${B#s3:}");
    bucket.run(&format!(
        "{setup}; seq 1000000 > in; MILLRACE_UPLOAD_PART_MIB=5 millrace sort -n in -o $G/file
        millrace sort /dev/null -o $G/empty; millrace sort in --parts 1 -o $G/folder
        if millrace stream -input in -output $G/out -mapper cat -reducer 'sh -c \"cat; exit 1\"'; then false; fi"
    ));
    bucket.holds(&["empty", "file", "folder/_SUCCESS", "folder/part-r-00000"], &["file", "out/part-00000"]);
    assert!(bucket.curl("", "/file") == bucket.dir.read("in"));
}

#[test]
#[ignore = "needs S3"]
fn without_credentials_no_request_is_made() {
    let job = |own| format!("HOME=$PWD GCE_METADATA_HOST={own} GCE_METADATA_IP={own} GOOGLE_BASE_URL=http://{own}");
    refused_without_request(|own| format!("{} millrace sort gs://b/in", job(own)), "there are no Google credentials");
}
