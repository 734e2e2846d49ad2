//! Writes SequenceFiles, in version 6 of their layout.

use super::codec::Codec;
use super::writable::{Class, Classes, Head, ToWritable};
use crate::base::memory::MIB;
use crate::{OutputFormat, PartWriter, TaskResult};

/// Hadoop draws a marker for each file. Ours is fixed, so that a job writes the same bytes every time.
const MARKER: [u8; 16] = *b"\x9c\x41\xe7\x0b\x5d\xd2\x86\x3f\xb8\x17\x6a\xf4\x2e\xc9\x73\xa5";
/// Stands where a record's length would, before a marker.
pub(super) const ESCAPE: [u8; 4] = [0xff; 4];
/// Hadoop's distance between markers, and its size of a block.
const MARKER_INTERVAL: usize = 100 << 10;
const BLOCK_SIZE: usize = 1_000_000;

/// What of a SequenceFile is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SequenceCompression {
    /// Nothing.
    #[default]
    None,
    /// Each value by itself.
    Record(Codec),
    /// About a megabyte of keys and values at a time.
    Block(Codec),
}

impl SequenceCompression {
    pub(super) fn codec(self) -> Option<Codec> {
        match self {
            Self::None => None,
            Self::Record(codec) | Self::Block(codec) => Some(codec),
        }
    }
}

/// Hadoop's SequenceFile as the format of an [`Output`](crate::Output). The classes of keys and values follow
/// from their types: see [`ToWritable`].
///
/// Each task starts a new block. So where a map-only job writes one file, the records are the same every time, but
/// the places of blocks and markers depend on the splits.
///
/// ```no_run
/// use millrace::streaming::{Codec, SequenceCompression, SequenceFile};
/// use millrace::{Config, Emitter, Files, Job, Output, Sum};
///
/// let lengths = |_: u64, line: &[u8], out: &mut Emitter<i32, i64>| out.emit(line.len() as i32, 1);
/// let format = SequenceFile::new(SequenceCompression::Block(Codec::Snappy));
/// Job::map(Files::lines(["books"]), lengths).reduce(Sum).write(&Config::new(), Output::folder("out", format))?;
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SequenceFile {
    compression: SequenceCompression,
    /// Set where keys and values come as the contents of classes that are known only at run time.
    classes: Option<Classes>,
    /// The bytes of the records since the last marker.
    unmarked: usize,
    /// The block being filled: the keys' lengths, the keys, the values' lengths, the values.
    block: [Vec<u8>; 4],
    records: i64,
}

impl SequenceFile {
    /// A format that compresses as told.
    pub fn new(compression: SequenceCompression) -> Self {
        Self { compression, ..Self::default() }
    }

    pub(crate) fn of_classes(classes: Classes, compression: SequenceCompression) -> Self {
        Self { classes: Some(classes), ..Self::new(compression) }
    }

    fn write_header(&self, (key, value): Classes, out: &mut PartWriter<'_>) -> TaskResult {
        let name = |name: &str| [&*Head::vlong(name.len() as i64), name.as_bytes()].concat();
        let codec = self.compression.codec();
        let flags = [codec.is_some(), matches!(self.compression, SequenceCompression::Block(_))].map(u8::from);
        let codec = codec.map(|codec| name(codec.java_name())).unwrap_or_default();
        let no_metadata = [0; 4];
        put_all(
            &[b"SEQ\x06", &name(key.java_name()), &name(value.java_name()), &flags, &codec, &no_metadata, &MARKER],
            out,
        )
    }

    fn write_record(&mut self, key: [&[u8]; 2], value: [&[u8]; 2], out: &mut PartWriter<'_>) -> TaskResult {
        if self.unmarked >= MARKER_INTERVAL {
            put_all(&[&ESCAPE, &MARKER], out)?;
            self.unmarked = 0;
        }
        let (key_len, len) = (length(key), length(key) + length(value));
        self.unmarked += 8 + len;
        let lengths = [len, key_len].map(|len| (len as u32).to_be_bytes());
        put_all(&[lengths.as_flattened(), key[0], key[1], value[0], value[1]], out)
    }

    /// Writes the block, with `last` after what it holds. A long record is so never copied.
    fn write_block(&mut self, codec: Codec, last: [[&[u8]; 2]; 4], out: &mut PartWriter<'_>) -> TaskResult {
        put_all(&[&ESCAPE, &MARKER, &Head::vlong(std::mem::take(&mut self.records))], out)?;
        for (held, [head, rest]) in self.block.iter_mut().zip(last) {
            let packed = codec.compression().compress(&[held, head, rest])?;
            put_all(&[&Head::vlong(packed.len() as i64), &packed], out)?;
            held.clear();
        }
        Ok(())
    }

    fn classes<K: ToWritable + ?Sized, V: ToWritable + ?Sized>(&self) -> Classes {
        self.classes.unwrap_or((K::CLASS, V::CLASS))
    }

    fn write_pair(&mut self, key: (Class, &[u8]), value: (Class, &[u8]), out: &mut PartWriter<'_>) -> TaskResult {
        let (key, value) = (key.0.stored(key.1), value.0.stored(value.1));
        let (key, value) = ([&*key.0, key.1], [&*value.0, value.1]);
        match self.compression {
            SequenceCompression::None => self.write_record(key, value, out),
            SequenceCompression::Record(codec) => {
                self.write_record(key, [&codec.compression().compress(&value)?, &[]], out)
            }
            SequenceCompression::Block(codec) => {
                let (key_len, value_len) = (Head::vlong(length(key) as i64), Head::vlong(length(value) as i64));
                let record = [[&*key_len, &[]], key, [&*value_len, &[]], value];
                self.records += 1;
                if self.block.iter().map(Vec::len).sum::<usize>() + length(key) + length(value) >= BLOCK_SIZE {
                    return self.write_block(codec, record, out);
                }
                for (held, parts) in self.block.iter_mut().zip(record) {
                    parts.iter().for_each(|part| held.extend_from_slice(part));
                }
                Ok(())
            }
        }
    }
}

fn length([head, rest]: [&[u8]; 2]) -> usize {
    head.len() + rest.len()
}

fn put_all(parts: &[&[u8]], out: &mut PartWriter<'_>) -> TaskResult {
    Ok(parts.iter().try_for_each(|part| out.put(part))?)
}

impl<K: ToWritable + ?Sized, V: ToWritable + ?Sized> OutputFormat<K, V> for SequenceFile {
    fn is_stateless(&self) -> bool {
        false
    }

    /// An encoder, and a block both plain and compressed.
    fn memory(&self) -> usize {
        self.compression.codec().map_or(0, |codec| codec.compression().encoder_memory() + 3 * MIB)
    }

    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        self.write_header(self.classes::<K, V>(), out)
    }

    fn write(&mut self, key: &K, value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let classes = self.classes::<K, V>();
        self.write_pair((classes.0, key.content().as_ref()), (classes.1, value.content().as_ref()), out)
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        match self.compression {
            SequenceCompression::Block(codec) if self.records > 0 => self.write_block(codec, [[&[]; 2]; 4], out),
            _ => Ok(()),
        }
    }
}
