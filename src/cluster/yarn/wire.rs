//! Pairs on their way from mappers to reducers, as records of Hadoop's `rawbytes`.
//!
//! A record's value is a compressed batch of pairs. Its key names the reducer, the map task and the batch, so
//! Hadoop's sort restores input order. Each map task ends with an empty record for each reducer, and a reducer
//! that misses any record fails.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use crate::base::memory::{KIB, MIB};
use crate::{Config, Emitter, Error, Input, InputSize, Result, Split, TaskResult};

pub(super) const BATCH_SIZE: usize = 256 * KIB;
/// The most that a mapper holds for all its reducers.
const HELD: usize = 4 * MIB;
/// The bytes at the start of a key that Hadoop's `BinaryPartitioner` is to hash.
pub(super) const TAG_LEN: usize = 4;

/// Bytes that hash to `reducer`. The hash starts at 1, and takes in each byte as a digit in base 31.
fn tag(reducer: usize, reducers: usize) -> [u8; TAG_LEN] {
    let digits = (reducer + reducers - 31_usize.pow(TAG_LEN as u32) % reducers) % reducers;
    [3, 2, 1, 0].map(|place| (digits / 31_usize.pow(place) % 31) as u8)
}

fn key(tag: [u8; TAG_LEN], map: usize, batch: u64) -> Vec<u8> {
    [&tag[..], &(map as u64).to_be_bytes(), &batch.to_be_bytes()].concat()
}

/// Writes a length, and that many bytes.
pub(super) fn write_field(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&i32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes())?;
    out.write_all(bytes)
}

pub(super) fn read_field(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut len, mut bytes) = ([0; 4], Vec::new());
    from.read_exact(&mut len)?;
    let len = u32::from_be_bytes(len) as usize;
    if from.take(len as u64).read_to_end(&mut bytes)? == len {
        Ok(bytes)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// Pairs, as fields.
#[derive(Clone, Default)]
pub(super) struct Batch(Vec<u8>);

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        write_field(&mut self.0, key).and_then(|()| write_field(&mut self.0, value))
    }

    /// Empties the batch into its compressed form, which is never empty.
    pub(super) fn pack(&mut self) -> Vec<u8> {
        lz4_flex::block::compress_prepend_size(&std::mem::take(&mut self.0))
    }

    pub(super) fn unpack(packed: &[u8]) -> Result<Self> {
        lz4_flex::block::decompress_size_prepended(packed).map(Self).map_err(|_| damaged())
    }

    pub(super) fn emit(&self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        fn field(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
            let (len, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
            rest.split_at_checked(u32::from_be_bytes(*len) as usize).ok_or_else(damaged)
        }
        let mut rest = &self.0[..];
        while !rest.is_empty() {
            let (key, after_key) = field(rest)?;
            let (value, after_value) = field(after_key)?;
            out.emit(key, value)?;
            rest = after_value;
        }
        Ok(())
    }
}

fn damaged() -> Error {
    Error::data("pairs were lost or damaged on their way between tasks")
}

fn broken(action: &str, cause: io::Error) -> Error {
    Error::io(action, Path::new("Hadoop's pipe"), cause)
}

/// A map task's end of the wire.
pub(super) struct Sender<W> {
    out: W,
    map: usize,
    /// For each reducer, its next batch and that one's number.
    batches: Vec<(Batch, u64)>,
    held: usize,
}

impl<W: Write> Sender<W> {
    pub(super) fn new(out: W, map: usize, reducers: usize) -> Self {
        Self { out, map, batches: vec![Default::default(); reducers], held: 0 }
    }

    pub(super) fn push(&mut self, reducer: usize, key: &[u8], value: &[u8]) -> Result<()> {
        let batch = &mut self.batches[reducer].0;
        let before = batch.len();
        batch.push(key, value).map_err(|cause| broken("write", cause))?;
        self.held += batch.len() - before;
        if batch.len() >= BATCH_SIZE {
            self.flush(reducer)?;
        }
        if self.held >= HELD {
            (0..self.batches.len()).try_for_each(|reducer| self.flush(reducer))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        (0..self.batches.len()).try_for_each(|reducer| self.flush(reducer).and_then(|()| self.send(reducer, &[])))?;
        self.out.flush().map_err(|cause| broken("write", cause))
    }

    fn flush(&mut self, reducer: usize) -> Result<()> {
        let batch = &mut self.batches[reducer].0;
        if batch.len() == 0 {
            return Ok(());
        }
        self.held -= batch.len();
        let packed = batch.pack();
        self.send(reducer, &packed)
    }

    fn send(&mut self, reducer: usize, value: &[u8]) -> Result<()> {
        let key = key(tag(reducer, self.batches.len()), self.map, self.batches[reducer].1);
        self.batches[reducer].1 += 1;
        [&key, value].iter().try_for_each(|field| write_field(&mut self.out, field)).map_err(|why| broken("write", why))
    }
}

/// A reduce task's end of the wire, as an input whose records are batches.
pub(super) struct Receiver<R> {
    from: R,
    tag: [u8; TAG_LEN],
    maps: usize,
    /// The map task and the batch that are due.
    next: (usize, u64),
}

impl<R: BufRead> Receiver<R> {
    pub(super) fn new(from: R, reducer: usize, reducers: usize, maps: usize) -> Self {
        Self { from, tag: tag(reducer, reducers), maps, next: (0, 0) }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let failed = |cause| broken("read", cause);
        while self.next.0 < self.maps {
            let (map, batch) = self.next;
            if read_field(&mut self.from).map_err(failed)? != key(self.tag, map, batch) {
                return Err(damaged());
            }
            let packed = read_field(&mut self.from).map_err(failed)?;
            if !packed.is_empty() {
                self.next = (map, batch + 1);
                return Batch::unpack(&packed).map(Some);
            }
            self.next = (map + 1, 0);
        }
        if self.from.fill_buf().map_err(failed)?.is_empty() { Ok(None) } else { Err(damaged()) }
    }
}

impl<R: BufRead + Send> Input for Receiver<R> {
    type Record = Batch;
    type Split = Batches;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        Ok(InputSize { memory: 4 * BATCH_SIZE, ..InputSize::default() })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Batches>> {
        let mut split = Batches { batches: Vec::new(), size: 0 };
        while split.size < size
            && let Some(batch) = self.next_batch()?
        {
            split.size += batch.len();
            split.batches.push(batch);
        }
        Ok(Some(split).filter(|split| split.size > 0))
    }
}

pub(super) struct Batches {
    batches: Vec<Batch>,
    size: usize,
}

impl Split for Batches {
    type Record = Batch;

    fn size(&self) -> u64 {
        self.size as u64
    }

    fn read(&self, mut each: impl FnMut(u64, &Batch) -> TaskResult) -> TaskResult {
        self.batches.iter().try_for_each(|batch| each(0, batch))
    }
}

/// The mapper of an input of batches.
pub(super) fn emit_batch(_: u64, batch: &Batch, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
    batch.emit(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_hashes_to_its_reducer() {
        for reducers in [1, 2, 31, 32, 961, 100_000] {
            let hash = |reducer| tag(reducer, reducers).iter().fold(1, |hash, &byte| 31 * hash + usize::from(byte));
            assert!((0..reducers).all(|reducer| hash(reducer) % reducers == reducer));
        }
    }

    #[test]
    fn a_reducer_notices_what_is_missing_or_repeated() {
        let sent = |map| {
            let mut bytes = Vec::new();
            let mut sender = Sender::new(&mut bytes, map, 1);
            (0..3).for_each(|_| sender.push(0, b"\n\t\0", &[7; BATCH_SIZE]).unwrap());
            sender.finish().unwrap();
            bytes
        };
        let received = |bytes: &[u8]| {
            let mut receiver = Receiver::new(bytes, 0, 1, 2);
            std::iter::from_fn(|| receiver.next_batch().transpose()).collect::<Result<Vec<_>>>().map(|all| all.len())
        };
        let whole = [sent(0), sent(1)].concat();
        assert_eq!(received(&whole).unwrap(), 6);
        assert!((0..whole.len()).step_by(97).all(|len| received(&whole[..len]).is_err()));
        for maps in [&[0][..], &[1], &[1, 0], &[0, 1, 1]] {
            assert!(received(&maps.iter().flat_map(|&map| sent(map)).collect::<Vec<_>>()).is_err());
        }
    }
}
