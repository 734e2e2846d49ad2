//! A table as a job's output.
//!
//! The tasks' mutations wait in one unnamed file, and are sent when the job commits. So a job that fails changes
//! nothing, a task can be tried again, and a job can write the table that it reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::gateway::Gateway;
use super::mutation::Kind;
use super::row::excerpt;
use super::scanner::LONGEST_KEY;
use super::sender::Sender;
use super::table::Description;
use super::{Mutation, Table};
use crate::base::memory::KIB;
use crate::base::sync::Locked;
use crate::io::compression::Finish;
use crate::io::output::{Folder, Target};
use crate::io::store::Section;
use crate::{Config, Data, Error, Output, OutputFormat, PartWriter, Result, TaskResult};

impl Table {
    /// The table as a job's output. Each pair is a row's key, and the changes to that row.
    ///
    /// Nothing is sent until the job has succeeded; until then the changes wait in the job's temporary folder. A table
    /// cannot take them in one step, so a failure while they are sent leaves some of them made. Of two puts to one
    /// cell, the later in the output wins.
    pub fn output<K: Data + AsRef<[u8]> + ?Sized>(&self) -> Output<'static, K, Mutation> {
        let stage = Stage::new(self, Vec::new());
        stage.clone().output(move |key: &K, mutation: &Mutation, out: &mut PartWriter<'_>| -> TaskResult {
            Ok(stage.write(key.as_ref(), mutation, out)?)
        })
    }
}

/// Makes an output of a table, and writes mutations to its parts.
#[derive(Clone)]
pub(super) struct Stage {
    table: Table,
    /// Those that are known to be needed, and so can be checked before any work.
    families: Vec<Vec<u8>>,
    /// Set when the job opens its output.
    description: Arc<OnceLock<Description>>,
}

impl Stage {
    pub(super) fn new(table: &Table, families: Vec<Vec<u8>>) -> Self {
        Self { table: table.clone(), families, description: Arc::default() }
    }

    /// An output whose `format` has to write through [`write`](Self::write).
    pub(super) fn output<'a, K: Data + ?Sized, V: Data + ?Sized>(
        self,
        format: impl OutputFormat<K, V> + 'a,
    ) -> Output<'a, K, V> {
        Output::new(Target::Staged(Box::new(move |config| self.open(config))), format)
    }

    pub(super) fn open(&self, config: &Config) -> Result<Box<dyn Folder>> {
        if self.table.timestamp.is_some_and(|time| !(1..i64::MAX).contains(&time)) {
            return Err(Error::usage("a timestamp has to be from 1 up, and less than the largest 64-bit number"));
        }
        let _ = self.description.set(self.table.describe(&config.cancel)?);
        self.families.iter().try_for_each(|family| self.check_family(family))?;
        let folder = config.temp_dirs().swap_remove(0);
        let file = tempfile::tempfile_in(&folder).map_err(|cause| Error::io("create a file in", &folder, cause))?;
        let spool = Arc::new(Spool { file, parts: Mutex::default() });
        Ok(Box::new(Waiting { gateway: Gateway::new(&self.table, &config.cancel), folder, spool }))
    }

    fn check_family(&self, family: &[u8]) -> Result<()> {
        self.description.get().map_or(Ok(()), |table| table.check_family(family))
    }

    /// Refuses now what HBase would refuse when part of the output is written.
    pub(super) fn write(&self, key: &[u8], mutation: &Mutation, out: &mut PartWriter<'_>) -> Result<()> {
        if !(1..=LONGEST_KEY).contains(&key.len()) {
            let (table, key) = (&self.table, excerpt(key));
            return Err(Error::data(format!(
                "{key} cannot be a row's key in {table}: it takes 1 to {LONGEST_KEY} bytes"
            )));
        }
        let mut named = mutation.changes().filter(|change| change.kind != Kind::DeleteRow);
        named.try_for_each(|change| self.check_family(change.family))?;
        [key, &mutation.0].into_iter().try_for_each(|part| {
            out.put(&(part.len() as u32).to_le_bytes())?;
            out.put(&crc32fast::hash(part).to_le_bytes())?;
            out.put(part)
        })
    }
}

struct Spool {
    file: File,
    parts: Mutex<Parts>,
}

#[derive(Default)]
struct Parts {
    len: u64,
    /// Where each part's bytes are. A name comes after its length, which puts numbers in order.
    extents: BTreeMap<(usize, String), Vec<Range<u64>>>,
}

impl Spool {
    fn parts(&self) -> MutexGuard<'_, Parts> {
        self.parts.locked()
    }

    /// Gives `each` the keys and mutations in the order of the output. The file is in `folder`.
    fn read(&self, folder: &Path, mut each: impl FnMut(&[u8], &Mutation) -> Result<()>) -> Result<()> {
        let extents = self.parts().extents.clone().into_values().flatten();
        let sections = extents.map(|extent| Section { file: &self.file, at: extent.start, end: extent.end });
        let mut from = BufReader::with_capacity(256 * KIB, Joined { current: None, rest: sections });
        let (mut key, mut mutation) = (Vec::new(), Mutation::new());
        let unreadable = |cause| Error::io("read a temporary file in", folder, cause);
        while !from.fill_buf().map_err(unreadable)?.is_empty() {
            read_part(&mut from, &mut key).and_then(|()| read_part(&mut from, &mut mutation.0)).map_err(unreadable)?;
            each(&key, &mutation)?;
        }
        Ok(())
    }

    /// The size of the largest cell that is put, its row's key, and a mutation that puts it alone.
    fn largest_cell(&self, folder: &Path) -> Result<Option<(usize, Vec<u8>, Mutation)>> {
        let mut largest: Option<(usize, _, _)> = None;
        self.read(folder, |key, mutation| {
            for put in mutation.changes().filter(|change| change.kind == Kind::Put) {
                let size = key.len() + put.family.len() + put.qualifier.len() + put.value.len();
                if largest.as_ref().is_none_or(|(most, ..)| size > *most) {
                    largest = Some((size, key.to_vec(), Mutation::new().put(put.family, put.qualifier, put.value)));
                }
            }
            Ok(())
        })?;
        Ok(largest)
    }
}

struct Part {
    spool: Arc<Spool>,
    name: String,
    extents: Vec<Range<u64>>,
}

impl Write for Part {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let extent = {
            let len = &mut self.spool.parts().len;
            *len += bytes.len() as u64;
            *len - bytes.len() as u64..*len
        };
        self.spool.file.write_all_at(bytes, extent.start)?;
        match self.extents.last_mut() {
            Some(last) if last.end == extent.start => last.end = extent.end,
            _ => self.extents.push(extent),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Part {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.spool.parts().extents.insert((self.name.len(), self.name), self.extents);
        Ok(())
    }
}

/// The mutations so far, and where they are to go.
struct Waiting {
    gateway: Gateway,
    folder: PathBuf,
    spool: Arc<Spool>,
}

impl Folder for Waiting {
    fn create_file(&self, name: &str, _: bool) -> Result<(Box<dyn Finish>, PathBuf)> {
        let part = Part { spool: self.spool.clone(), name: name.into(), extents: Vec::new() };
        Ok((Box::new(part), format!("a temporary file in {}", self.folder.display()).into()))
    }

    fn remove_file(&self, name: &str) -> Result<()> {
        self.spool.parts().extents.remove(&(name.len(), name.into()));
        Ok(())
    }

    fn adopt(&self, source: &Path) -> Result<bool> {
        match source.read_dir().map_err(|cause| Error::io("list", source, cause))?.next() {
            Some(_) => Err(Error::usage("a task wrote a side file, which a table cannot hold")),
            None => Ok(false),
        }
    }

    fn commit(self: Box<Self>, _: bool) -> Result<()> {
        let mut sender = Sender::new(self.gateway);
        // The gateway does not tell how large a cell may be. So the largest goes ahead alone, and if HBase refuses it
        // nothing has been written. It is sent again in its turn, so the order of puts to one cell still holds.
        if let Some((size, key, cell)) = self.spool.largest_cell(&self.folder)? {
            sender.send_alone(&key, cell).map_err(|error| {
                let limits = "hbase.client.keyvalue.maxsize and hbase.server.keyvalue.maxsize";
                let cell = format!("the largest cell, of {size} bytes in the row {}", excerpt(&key));
                error.advise(&format!("only {cell}, was sent, and HBase limits a cell by {limits}"))
            })?;
        }
        let sent = self.spool.read(&self.folder, |key, mutation| sender.add(key, mutation));
        sent.and_then(|()| sender.flush()).map_err(|error| error.advise("some rows may have been written"))
    }
}

fn read_part(from: &mut impl Read, out: &mut Vec<u8>) -> io::Result<()> {
    let mut header = [[0; 4]; 2];
    from.read_exact(header.as_flattened_mut())?;
    let [len, checksum] = header.map(u32::from_le_bytes);
    out.clear();
    from.take(len.into()).read_to_end(out)?;
    let is_whole = out.len() == len as usize && crc32fast::hash(out) == checksum;
    if is_whole { Ok(()) } else { Err(io::Error::other("its checksum is wrong")) }
}

/// Readers, one after another.
struct Joined<I: Iterator> {
    current: Option<I::Item>,
    rest: I,
}

impl<I: Iterator<Item: Read>> Read for Joined<I> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            if let len @ 1.. = self.current.as_mut().map_or(Ok(0), |current| current.read(out))? {
                return Ok(len);
            }
            self.current = self.rest.next();
            if self.current.is_none() {
                return Ok(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_damaged_part_is_not_sent() {
        let stored = [&3_u32.to_le_bytes()[..], &crc32fast::hash(b"row").to_le_bytes(), b"row"].concat();
        let mut part = Vec::new();
        super::read_part(&mut &*stored, &mut part).unwrap();
        assert_eq!(part, b"row");
        for at in 0..stored.len() {
            let mut damaged = stored.clone();
            damaged[at] ^= 4;
            assert!(super::read_part(&mut &*damaged, &mut part).is_err());
        }
    }
}
