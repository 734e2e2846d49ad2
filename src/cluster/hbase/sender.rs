//! Sends mutations in batches that are safe to send twice.
//!
//! Every put of a job carries one timestamp, and every delete the millisecond before. So a batch that is repeated
//! leaves the same cells, and it does not matter whether a put or a delete arrives first.

use std::time::{Duration, SystemTime};

use super::Mutation;
use super::gateway::Gateway;
use super::mutation::{Change, Kind};
use super::thrift::{LIST, STRUCT, Writer};
use crate::base::error::Result;
use crate::base::memory::MIB;

const BATCH_SIZE: usize = MIB;
/// A region server warns of batches of more than 5000 rows, and can be set to refuse them.
const BATCH_ROWS: usize = 4000;
/// The values of `TDeleteType`.
const ALL_VERSIONS: i32 = 1;
const WHOLE_FAMILY: i32 = 2;

pub(super) struct Sender {
    gateway: Gateway,
    time: i64,
    puts: Batch,
    deletes: Batch,
}

#[derive(Default)]
struct Batch {
    items: Writer,
    len: usize,
}

impl Batch {
    fn add(&mut self, fields: impl FnOnce(&mut Writer) -> &mut Writer) {
        self.items.struct_item(fields);
        self.len += 1;
    }
}

impl Sender {
    pub(super) fn new(gateway: Gateway) -> Self {
        let time = gateway.table.timestamp.unwrap_or_else(|| {
            // So that these deletes reach the puts of a job that has only just ended.
            std::thread::sleep(Duration::from_millis(1));
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
        });
        Self { gateway, time, puts: Batch::default(), deletes: Batch::default() }
    }

    pub(super) fn add(&mut self, key: &[u8], mutation: &Mutation) -> Result<()> {
        let (time, before) = (self.time, self.time - 1);
        let puts = mutation.changes().filter(|change| change.kind == Kind::Put);
        if let count @ 1.. = puts.clone().count() {
            // A `TPut` of `TColumnValue`s.
            self.puts.add(|out| {
                puts.fold(out.binary(1, key).i64(3, time).list(2, STRUCT, count), |out, put| {
                    out.struct_item(|out| out.binary(1, put.family).binary(2, put.qualifier).binary(3, put.value))
                })
            });
        }
        // A `TDelete` has one type, so each change gets its own.
        for Change { kind, family, qualifier, .. } in mutation.changes() {
            match kind {
                Kind::Put => {}
                Kind::Delete => self.deletes.add(|out| {
                    out.binary(1, key).i32(4, ALL_VERSIONS).list(2, STRUCT, 1);
                    out.struct_item(|out| out.binary(1, family).binary(2, qualifier).i64(3, before))
                }),
                Kind::DeleteFamily => self.deletes.add(|out| {
                    out.binary(1, key).i32(4, WHOLE_FAMILY).list(2, STRUCT, 1);
                    out.struct_item(|out| out.binary(1, family).i64(3, before))
                }),
                Kind::DeleteRow => self.deletes.add(|out| out.binary(1, key).i64(3, before)),
            }
        }
        let is_full = |batch: &Batch| batch.len >= BATCH_ROWS || batch.items.0.len() >= BATCH_SIZE;
        if is_full(&self.puts) || is_full(&self.deletes) { self.flush() } else { Ok(()) }
    }

    /// Sends `mutation` in a batch of its own.
    pub(super) fn send_alone(&mut self, key: &[u8], mutation: Mutation) -> Result<()> {
        self.add(key, &mutation).and_then(|()| self.flush())
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        for (batch, method, value) in
            [(&mut self.puts, "putMultiple", None), (&mut self.deletes, "deleteMultiple", Some(LIST))]
        {
            if let Batch { items, len: len @ 1.. } = std::mem::take(batch) {
                let name = self.gateway.table.name.as_bytes();
                let call = Writer::call(method, |out| out.binary(1, name).list(2, STRUCT, len).put(&items.0));
                drop(items);
                self.gateway.insist("write", &call, value)?;
            }
        }
        Ok(())
    }
}
