//! HDFS, YARN and an HBase gateway that take only tickets of a real KDC. The principal is not the user of this machine.

use crate::common::Dir;
use crate::run::{complaint, printed};

/// `script`, in a shell that has a ticket.
fn secured(script: &str) -> String {
    format!("source \"$TEST_KERBEROS/hadoop/env\"; {script}")
}

#[test]
#[ignore = "needs Kerberos"]
fn files_are_read_and_written_as_the_principal() {
    let dir = Dir::new();
    let script = "seq 200000 | millrace sort -n -o hdfs:///user/analyst/numbers
                  millrace select hdfs:///user/analyst/numbers | cmp - <(seq 200000)
                  hadoop fs -cat numbers | cmp - <(seq 200000); hadoop fs -stat %u numbers";
    assert_eq!(printed(&dir, &secured(script)), "analyst\n");
    let denied = complaint(&dir, &secured("seq 3 | millrace sort -o hdfs:///numbers"));
    assert!(denied.contains("Permission denied: user=analyst"), "{denied}");
    let unknown = complaint(&dir, &secured("KRB5CCNAME=absent millrace count hdfs:///user/analyst/numbers"));
    assert!(unknown.contains("Kerberos failed") && unknown.ends_with("run kinit"), "{unknown}");
}

#[test]
#[ignore = "needs Kerberos"]
#[cfg(feature = "yarn")]
fn tasks_read_and_write_with_the_tokens_of_their_job() {
    let script = "seq 20000 | millrace sort -o hdfs:///user/analyst/in
                  millrace sort -n hdfs:///user/analyst/in --parts 1 -o hdfs:///user/analyst/out --cluster yarn
                  millrace select hdfs:///user/analyst/out | cmp - <(seq 20000); hadoop fs -stat %u out/part-r-00000";
    assert_eq!(printed(&Dir::new(), &secured(script)), "analyst\n");
}

#[test]
#[ignore = "needs Kerberos"]
fn a_secured_hbase_gateway_is_refused_as_that() {
    let script = "millrace count \"hbase://127.0.0.1:$(< \"$TEST_KERBEROS/hbase/port\")/t?columns=a:b\"";
    let message = complaint(&Dir::new(), script);
    assert!(message.contains("the gateway asks for Kerberos"), "{message}");
}
