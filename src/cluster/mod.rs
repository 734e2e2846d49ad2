//! Hadoop's systems and the object stores, each behind a cargo feature.

#[cfg(feature = "s3")]
mod cloud;
#[cfg(feature = "hbase")]
pub mod hbase;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "yarn")]
pub mod yarn;

use crate::base::web;
use crate::io::store::{Scheme, Store};

/// What URLs lead to in this build.
pub(crate) const SCHEMES: &[Scheme] = &[
    Scheme {
        prefix: "hdfs:/",
        feature: "hdfs",
        store: Store::Files(cfg_select! { feature = "hdfs" => Some(&hdfs::Hdfs), _ => None }),
    },
    in_cloud("s3://"),
    in_cloud("gs://"),
    in_cloud("az://"),
    in_cloud(web::SCHEMES[0]),
    in_cloud(web::SCHEMES[1]),
    Scheme {
        prefix: "hbase://",
        feature: "hbase",
        store: Store::Table(cfg_select! { feature = "hbase" => Some(hbase::open_as_text), _ => None }),
    },
];

const fn in_cloud(prefix: &'static str) -> Scheme {
    Scheme {
        prefix,
        feature: "s3",
        store: Store::Files(cfg_select! { feature = "s3" => Some(&cloud::Cloud), _ => None }),
    }
}
