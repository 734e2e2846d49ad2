//! Decodes the independent pieces of a file side by side: BGZF blocks, zstd frames, bzip2 and xz blocks.
//!
//! Each piece is made into a whole stream of its format, which the ordinary decoder reads and checks. At anything
//! unexpected the file is decoded again from its start, in one go, and reading goes on where it had got to. So the
//! bytes and the errors are always those of the ordinary decoder.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use super::{Codec, Lookahead, Reader};
use crate::base::memory::KIB;
use crate::base::pipeline::{Pipeline, Sender};
use crate::base::sync::Locked;

/// What a thread decodes at once.
const CHUNK: usize = 256 * KIB;

/// Cuts compressed data into pieces without decoding it.
pub(crate) trait Splitter: Send {
    /// The next piece of `raw`, as a whole stream. It may fail for one that is longer than `max_len`.
    fn next_piece(&mut self, raw: &mut Lookahead<'_>, max_len: usize) -> io::Result<Option<Vec<u8>>>;
}

/// Gives the compressed bytes again, from their start.
pub(crate) type Reopen = Box<dyn Fn() -> Lookahead<'static> + Send>;

pub(crate) struct Parallel {
    codec: &'static dyn Codec,
    reopen: Reopen,
    window: usize,
    delivered: u64,
    mode: Mode,
}

enum Mode {
    InPieces(Box<Pieces>),
    InOne(Reader<'static>),
}

/// A buffer, and how much of it is filled.
type Chunk = (Vec<u8>, usize);

struct Pieces {
    codec: &'static dyn Codec,
    raw: Lookahead<'static>,
    /// `None` after the last piece.
    splitter: Option<Box<dyn Splitter>>,
    pipeline: Pipeline<io::Result<Chunk>>,
    /// The compressed lengths of the pieces that are under way, and the most that they may add up to.
    lengths: VecDeque<usize>,
    max_packed: usize,
    threads: usize,
    /// The window of each thread's decoder.
    window: usize,
    chunk: Chunk,
    taken: usize,
    free: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Parallel {
    /// A decoder of `raw` that takes at most `memory` and `threads`; the ordinary one if more cannot help.
    pub(crate) fn decoder(
        codec: &'static dyn Codec,
        raw: Lookahead<'static>,
        reopen: Reopen,
        window: usize,
        (memory, threads): (usize, usize),
    ) -> io::Result<Reader<'static>> {
        // zstd's limit is a power of two, and xz's has to hold the decoder's tables too.
        let own_window = codec.window(raw.buffered()).next_power_of_two() + 512 * KIB;
        let each = codec.decoder_memory(own_window) + CHUNK;
        let threads = threads.min(memory / 3 / each);
        let Some(splitter) = codec.splitter(raw.buffered()).filter(|_| threads > 1) else {
            return codec.decoder(raw, window);
        };
        // The splitter holds one more piece, twice.
        let max_packed = memory / 4;
        let pipeline = Pipeline::new(threads, memory - threads * each - max_packed / 2 * 3);
        let (lengths, chunk, free) = Default::default();
        let splitter = Some(splitter);
        let pieces = Pieces {
            codec,
            raw,
            splitter,
            pipeline,
            lengths,
            max_packed,
            threads,
            window: own_window,
            chunk,
            taken: 0,
            free,
        };
        Ok(Box::new(Self { codec, reopen, window, delivered: 0, mode: Mode::InPieces(Box::new(pieces)) }))
    }
}

impl Read for Parallel {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let in_pieces = match &mut self.mode {
            Mode::InPieces(pieces) => pieces.read(out),
            Mode::InOne(decoder) => return decoder.read(out),
        };
        if let Ok(len) = in_pieces {
            self.delivered += len as u64;
            return Ok(len);
        }
        // The pieces give their memory back first.
        self.mode = Mode::InOne(Box::new(io::empty()));
        let mut decoder = Lookahead::new(self.codec.decoder((self.reopen)(), self.window)?);
        decoder.skip(self.delivered)?;
        self.mode = Mode::InOne(Box::new(decoder));
        self.read(out)
    }
}

impl Pieces {
    fn start_more(&mut self) -> io::Result<()> {
        let longest = self.lengths.iter().max().map_or(0, |len| *len);
        while let Some(splitter) = &mut self.splitter
            && self.lengths.len() < 4 * self.threads
            && self.lengths.iter().sum::<usize>() + longest.max(self.lengths.back().map_or(0, |len| *len))
                <= self.max_packed
        {
            let Some(piece) = splitter.next_piece(&mut self.raw, self.max_packed / 2)? else {
                self.splitter = None;
                break;
            };
            self.lengths.push_back(piece.len());
            let (codec, window, free) = (self.codec, self.window, self.free.clone());
            self.pipeline.push(move |out| {
                if let Err(cause) = decode(codec, piece, window, &free, out) {
                    out.send(Err(cause), 0);
                }
            });
        }
        Ok(())
    }
}

fn decode(
    codec: &dyn Codec,
    piece: Vec<u8>,
    window: usize,
    free: &Mutex<Vec<Vec<u8>>>,
    out: &Sender<'_, io::Result<Chunk>>,
) -> io::Result<()> {
    let mut decoder = Lookahead::new(codec.decoder(Lookahead::of_bytes(piece), window)?);
    loop {
        let mut buffer = free.locked().pop().unwrap_or_default();
        buffer.resize(CHUNK, 0);
        let len = decoder.fill(&mut buffer)?;
        if !out.send(Ok((buffer, len)), CHUNK) || len < CHUNK {
            return Ok(());
        }
    }
}

impl Read for Pieces {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.chunk.1 {
            self.start_more()?;
            match self.pipeline.receive().transpose()? {
                Some(chunk) => {
                    self.free.locked().push(std::mem::replace(&mut self.chunk, chunk).0);
                    self.taken = 0;
                }
                None if self.lengths.pop_front().is_some() => {}
                None => break,
            }
        }
        (&self.chunk.0[self.taken..self.chunk.1]).read(out).inspect(|len| self.taken += len)
    }
}
