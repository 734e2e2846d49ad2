//! Jobs against real servers. `tests/cluster/run` starts those, and runs the tests here that are ignored otherwise.

#[path = "../common/mod.rs"]
mod common;
mod hbase;
mod hdfs;
mod kerberos;
mod plans;
mod postgres;
#[path = "../command/run.rs"]
#[allow(dead_code, reason = "the command's own tests use the rest")]
mod run;
mod together;
#[cfg(feature = "yarn")]
mod yarn;
