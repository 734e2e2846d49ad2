//! Reducers whose results are rows, which the next steps of a plan get a batch at a time.

use super::pipeline::{BATCH_BYTES, BATCH_ROWS, Runner};
use crate::value::text::{Span, slice};
use crate::value::typed::packed;
use crate::{Data, Emitter, Encode, Encoder, Job, Reducer, Task, TaskResult, Values};

/// A [`Reducer`] whose results are rows in some [layout](crate::frame::Layout).
pub(crate) trait RowReducer<K: Data + ?Sized, V: Data + ?Sized>: Clone + Send + Sync {
    fn reduce(&mut self, key: &K, values: &mut Values<'_, K, V>, rows: &mut RowSink<'_, '_, '_>) -> TaskResult;

    /// See [`Reducer::is_stateless`].
    fn is_stateless(&self) -> bool {
        true
    }

    /// See [`Reducer::copies`].
    fn copies(&self) -> usize {
        0
    }

    fn cleanup(&mut self, _: &mut RowSink<'_, '_, '_>) -> TaskResult {
        Ok(())
    }
}

/// What becomes of the rows of a reducer.
#[derive(Clone)]
pub(super) enum Consumer<'p> {
    /// Each is emitted as it is.
    Rows,
    /// They are emitted in blocks, each row [framed](packed::framed).
    Blocks,
    Stages(Box<Runner<'p, [u8], ()>>),
}

/// The rows that wait to make a batch.
#[derive(Clone)]
struct Waiting<'p> {
    consumer: Consumer<'p>,
    bytes: Vec<u8>,
    rows: Vec<Span>,
    /// So many bytes make one.
    batch_bytes: usize,
}

/// Takes the rows of a reducer.
pub(crate) struct RowSink<'s, 'e, 'p> {
    waiting: &'s mut Waiting<'p>,
    out: &'s mut Emitter<'e, [u8], ()>,
}

impl RowSink<'_, '_, '_> {
    pub(crate) fn task(&mut self) -> &mut Task {
        self.out.task()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: &[u8]) -> TaskResult {
        if matches!(self.waiting.consumer, Consumer::Rows) { self.out.emit(row, ()) } else { self.hold(row) }
    }

    /// Takes the row that is these `parts`, end to end.
    pub(crate) fn push_parts(&mut self, parts: &[&[u8]]) -> TaskResult {
        if !matches!(self.waiting.consumer, Consumer::Rows) {
            return self.hold(&parts.concat());
        }
        let write = |row: &mut Encoder<'_>| {
            parts.iter().for_each(|part| row.raw(part));
            Ok(())
        };
        self.out.emit_with(write, ())
    }

    fn hold(&mut self, row: &[u8]) -> TaskResult {
        if row.len() < self.waiting.batch_bytes {
            return self.write(|bytes| {
                bytes.extend_from_slice(row);
                Ok(())
            });
        }
        self.flush()?;
        consume(&mut self.waiting.consumer, row, &[[0, row.len() as u32]], self.out)
    }

    /// Takes the row that `write` appends.
    #[inline(always)]
    pub(crate) fn write(&mut self, write: impl FnOnce(&mut Vec<u8>) -> crate::Result<()>) -> TaskResult {
        let Waiting { bytes, rows, batch_bytes, .. } = self.waiting;
        let start = bytes.len() as u32;
        write(bytes)?;
        rows.push([start, bytes.len() as u32]);
        if rows.len() < BATCH_ROWS && bytes.len() < *batch_bytes { Ok(()) } else { self.flush() }
    }

    #[inline(never)]
    fn flush(&mut self) -> TaskResult {
        let Waiting { consumer, bytes, rows, batch_bytes } = self.waiting;
        // The last cells too are read a word at a time.
        bytes.extend_from_slice(&[0; 32]);
        consume(consumer, bytes, rows, self.out)?;
        rows.clear();
        bytes.clear();
        bytes.shrink_to(4 * *batch_bytes);
        Ok(())
    }
}

fn consume(consumer: &mut Consumer<'_>, bytes: &[u8], rows: &[Span], out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
    match consumer {
        Consumer::Rows => rows.iter().try_for_each(|&row| out.emit(slice(bytes, row), ())),
        Consumer::Blocks => emit_block(bytes, rows, out),
        Consumer::Stages(runner) => runner.push_reduced(bytes, rows, out),
    }
}

/// Emits the `rows` that lie in `bytes` as one pair, each [framed](packed::framed).
pub(super) fn emit_block(bytes: &[u8], rows: &[Span], out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
    struct Block<'b>(&'b [u8], &'b [Span]);
    impl Encode<[u8]> for Block<'_> {
        fn encode(&self, out: &mut Encoder<'_>, _: bool) -> crate::Result<()> {
            for row in self.1.iter().map(|&row| slice(self.0, row)) {
                out.array(packed::frame(row));
                out.raw(row);
            }
            Ok(())
        }
    }
    if rows.is_empty() { Ok(()) } else { out.emit(Block(bytes, rows), ()) }
}

#[derive(Clone)]
struct Adapter<'p, R>(R, Waiting<'p>);

impl<K: Data + ?Sized, V: Data + ?Sized, R: RowReducer<K, V>> Reducer<K, V, [u8], ()> for Adapter<'_, R> {
    fn is_stateless(&self) -> bool {
        self.0.is_stateless()
    }

    fn copies(&self) -> usize {
        self.0.copies() + usize::from(matches!(self.1.consumer, Consumer::Stages(_)))
    }

    #[inline(always)]
    fn reduce(&mut self, key: &K, values: &mut Values<'_, K, V>, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.0.reduce(key, values, &mut RowSink { waiting: &mut self.1, out })
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        let mut rows = RowSink { waiting: &mut self.1, out };
        self.0.cleanup(&mut rows)?;
        rows.flush()?;
        if let Consumer::Stages(runner) = &mut self.1.consumer { runner.finish(out) } else { Ok(()) }
    }
}

pub(super) fn reduce<'p, K: Data + ?Sized, V: Data + ?Sized>(
    job: Job<'p, K, V>,
    reducer: impl RowReducer<K, V> + 'p,
    consumer: Consumer<'p>,
    batch_bytes: usize,
) -> Job<'p, [u8], ()> {
    job.reduce(Adapter(reducer, Waiting { consumer, bytes: Vec::new(), rows: Vec::new(), batch_bytes }))
}

/// The job that emits each row of `reducer`, for a command on plain lines.
pub(crate) fn reduce_to_lines<'p>(
    job: Job<'p, [u8], [u8]>,
    reducer: impl RowReducer<[u8], [u8]> + 'p,
) -> Job<'p, [u8], ()> {
    reduce(job, reducer, Consumer::Rows, BATCH_BYTES)
}

/// Gives the values, which are rows: all of them, or the first of each key.
#[derive(Clone)]
pub(crate) struct Records {
    pub(crate) unique: bool,
}

impl<K: Data + ?Sized> RowReducer<K, [u8]> for Records {
    #[inline(always)]
    fn reduce(&mut self, _: &K, records: &mut Values<'_, K, [u8]>, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        while let Some(record) = records.next()? {
            rows.push(record)?;
            if self.unique {
                break;
            }
        }
        Ok(())
    }
}
