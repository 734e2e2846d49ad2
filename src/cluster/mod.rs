//! Hadoop's systems and S3, each behind a cargo feature.

#[cfg(feature = "hbase")]
pub mod hbase;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "yarn")]
pub mod yarn;

use crate::io::store::{Scheme, Store};

/// What URLs lead to in this build.
pub(crate) const SCHEMES: &[Scheme] = &[
    Scheme {
        prefix: "hdfs:/",
        feature: "hdfs",
        store: Store::Files(cfg_select! { feature = "hdfs" => Some(&hdfs::Hdfs), _ => None }),
    },
    Scheme {
        prefix: "s3://",
        feature: "s3",
        store: Store::Files(cfg_select! { feature = "s3" => Some(&s3::S3), _ => None }),
    },
    Scheme {
        prefix: "hbase://",
        feature: "hbase",
        store: Store::Table(cfg_select! { feature = "hbase" => Some(hbase::open_as_text), _ => None }),
    },
];
