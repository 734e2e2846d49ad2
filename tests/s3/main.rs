//! Object stores and the web, against real servers. `tests/s3/run` starts those, and runs the tests here, which are ignored otherwise.

mod azure;
#[path = "../common/mod.rs"]
mod common;
mod credentials;
mod faults;
mod google;
mod jobs;
mod providers;
mod roles;
#[path = "../command/run.rs"]
#[allow(dead_code, reason = "the command's own tests use the rest")]
mod run;
mod server;
mod web;
