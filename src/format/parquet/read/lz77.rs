//! Decompresses a raw block of snappy or LZ4 as a stream, or one of snappy at once. The libraries for those need all the output in memory.
//!
//! Both formats are a series of literals, and of copies of earlier output.

use std::io::{self, Read};

use super::body::{Body, undecompressable};
use super::snappy::{self, OVERRUN};
use crate::base::memory::KIB;

/// No copy of LZ4 reaches further back, nor one that snappy's own library has made.
const USUAL_HISTORY: usize = 64 * KIB;
/// So much is decompressed at a time.
const STEP: usize = 256 * KIB;
pub(super) const MEMORY: usize = USUAL_HISTORY + STEP;

pub(super) struct Lz77 {
    open: Box<dyn Fn() -> Body>,
    is_snappy: bool,
    /// The most output that may be kept for copies.
    longest_history: usize,
    history: usize,
    /// The recent output, of which that from `given` to the state's end has not been read. `dropped` bytes came before it.
    out: Vec<u8>,
    given: usize,
    dropped: u64,
    state: State,
}

#[derive(Default)]
struct State {
    input: Body,
    /// Where the output so far ends in its buffer.
    end: usize,
    /// What is left of the literal and of the copy that are under way.
    literal: usize,
    copy: usize,
    offset: usize,
    /// LZ4's token, while the copy that it tells of has not been read.
    token: Option<u8>,
}

/// Whether a `block` of snappy decompresses to exactly the first `len` bytes of `out`, which has [`OVERRUN`] more.
pub(super) fn decompress_snappy(block: Body, out: &mut [u8], len: usize) -> bool {
    let mut state = State { input: block, ..State::default() };
    state.input.varint().is_ok_and(|declared| declared == len as u64)
        && state.fill(out, len, true).is_ok()
        && (state.end, state.literal, state.copy, state.input.left()) == (len, 0, 0, 0)
}

impl Lz77 {
    /// `open` gives the compressed block.
    pub(super) fn new(open: impl Fn() -> Body + 'static, is_snappy: bool, longest_history: usize) -> io::Result<Self> {
        let (open, history, (out, given, dropped, state)) = (Box::new(open), USUAL_HISTORY, Default::default());
        let mut decoder = Self { open, is_snappy, longest_history, history, out, given, dropped, state };
        decoder.start().map(|()| decoder)
    }

    fn start(&mut self) -> io::Result<()> {
        (self.out, self.given, self.dropped) = (vec![0; self.history + STEP + OVERRUN], 0, 0);
        self.state = State { input: (self.open)(), ..State::default() };
        if self.is_snappy { self.state.input.varint().map(drop) } else { Ok(()) }
    }

    /// Decompresses more, once all so far has been read.
    fn step(&mut self) -> io::Result<()> {
        let (state, full) = (&mut self.state, self.history + STEP);
        let gone = state.end.saturating_sub(self.history);
        self.out.copy_within(gone..state.end, 0);
        (state.end, self.dropped) = (state.end - gone, self.dropped + gone as u64);
        self.given = state.end;
        state.fill(&mut self.out, full, self.is_snappy)?;
        if state.end < full && state.copy > 0 { self.start_again() } else { Ok(()) }
    }

    /// Decompresses the block once more up to here, with a history that is long enough for the copy that is due.
    #[cold]
    fn start_again(&mut self) -> io::Result<()> {
        let Self { dropped, given, state: State { offset, end, .. }, .. } = *self;
        if offset == 0 || offset as u64 > dropped + end as u64 {
            return Err(undecompressable());
        } else if offset > self.longest_history {
            return Err(super::too_large("a page needs a window of", offset as u64));
        }
        self.history = offset.next_power_of_two().min(self.longest_history);
        self.start()?;
        io::copy(&mut self.by_ref().take(dropped + given as u64), &mut io::sink())?;
        if self.given == self.state.end { self.step() } else { Ok(()) }
    }
}

impl State {
    /// Decompresses until `out` is `full`, the input ends, or a copy is due whose source is not in `out`.
    fn fill(&mut self, out: &mut [u8], full: usize, is_snappy: bool) -> io::Result<()> {
        while self.end < full {
            if self.literal > 0 {
                let len = self.literal.min(full - self.end);
                self.input.copy_to(len as u64, &mut &mut out[self.end..])?;
                (self.end, self.literal) = (self.end + len, self.literal - len);
            } else if self.copy > 0 && (1..=self.end).contains(&self.offset) {
                let (from, last) = (self.end - self.offset, full.min(self.end + self.copy));
                self.copy -= last - self.end;
                while self.end < last {
                    let len = (self.end - from).min(last - self.end);
                    out.copy_within(from..from + len, self.end);
                    self.end += len;
                }
            } else if self.copy > 0 || self.input.left() == 0 {
                break;
            } else if !is_snappy {
                self.read_lz4()?;
            } else if let (read @ 1.., end) = snappy::run(self.input.peek(1)?, out, self.end, full) {
                self.input.consume(read);
                self.end = end;
            } else {
                self.read_snappy()?;
            }
        }
        Ok(())
    }

    fn read_lz4(&mut self) -> io::Result<()> {
        let length = |input: &mut Body, nibble: u8| {
            let (mut len, mut goes_on) = (usize::from(nibble), nibble == 15);
            while goes_on {
                let more = input.byte()?;
                (len, goes_on) = (len + usize::from(more), more == u8::MAX);
            }
            Ok::<_, io::Error>(len)
        };
        if let Some(token) = self.token.take() {
            self.offset = self.input.number(2)? as usize;
            self.copy = 4 + length(&mut self.input, token & 15)?;
        } else {
            let token = *self.token.insert(self.input.byte()?);
            self.literal = length(&mut self.input, token >> 4)?;
        }
        Ok(())
    }

    fn read_snappy(&mut self) -> io::Result<()> {
        let tag = usize::from(self.input.byte()?);
        match (tag & 3, tag >> 2) {
            (0, len @ ..60) => self.literal = len + 1,
            (0, bytes) => self.literal = self.input.number(bytes - 59)? as usize + 1,
            (1, bits) => (self.copy, self.offset) = (4 + bits % 8, (bits / 8) << 8 | usize::from(self.input.byte()?)),
            (kind, len) => (self.copy, self.offset) = (len + 1, self.input.number(2 * kind - 2)? as usize),
        }
        Ok(())
    }
}

impl Read for Lz77 {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.given == self.state.end {
            self.step()?;
        }
        (&self.out[self.given..self.state.end]).read(out).inspect(|len| self.given += len)
    }
}

#[cfg(test)]
mod tests {
    use super::super::body::SLACK;
    use super::*;

    fn streamed(block: Vec<u8>, is_snappy: bool) -> io::Result<Vec<u8>> {
        let (open, mut out) = (move || Body::streamed(io::Cursor::new(block.clone()), block.len() as u64), Vec::new());
        Lz77::new(open, is_snappy, 4 << 20)?.take(8 << 20).read_to_end(&mut out).map(|_| out)
    }

    #[test]
    fn it_gives_what_the_libraries_do_also_of_damaged_blocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..12 {
            let (mut plain, len) = (vec![0], rng.usize(..900_000));
            while plain.len() < len {
                let (back, count) = (1 + rng.usize(..plain.len().min(1 << rng.clone().u32(..17))), 1 << rng.u32(..10));
                let is_copy = rng.bool();
                (0..rng.usize(..count))
                    .for_each(|_| plain.push(if is_copy { plain[plain.len() - back] } else { rng.u8(..) }));
            }
            let (snappy, len) = (snap::raw::Encoder::new().compress_vec(&plain).unwrap(), plain.len());
            for (mut block, is_snappy) in [(snappy, true), (lz4_flex::block::compress(&plain), false)] {
                assert!(streamed(block.clone(), is_snappy).unwrap() == plain);
                let at = rng.usize(..block.len());
                block[at] = !block[at];
                let expected = match is_snappy {
                    true => snap::raw::Decoder::new().decompress_vec(&block).ok(),
                    false => lz4_flex::block::decompress(&block, len).ok(),
                };
                let is_whole = |own: &Vec<u8>| own.len() == len;
                let found = streamed(block, is_snappy).ok().filter(is_whole);
                // A stream does not use the length that snappy's first three bytes declare.
                assert!(found == expected.filter(is_whole) || (is_snappy && at < 3));
            }
        }
    }

    #[test]
    fn a_whole_block_of_snappy_is_taken_and_refused_as_the_library_does() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..600 {
            let (width, bits, mut last) = (rng.usize(1..=8), rng.u32(1..24), 0_u64);
            let mut plain = Vec::new();
            for _ in 0..rng.usize(..4000) {
                last = last * (round % 2) + rng.u64(..1 << bits);
                plain.extend(&last.to_le_bytes()[..width].repeat(if rng.u8(..) < 4 { rng.usize(..40) } else { 1 }));
            }
            let mut block = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            for _ in 0..4 {
                let (body, mut out) = ([&block[..], &[0; SLACK]].concat(), vec![7; plain.len() + OVERRUN]);
                let is_whole = decompress_snappy(Body::whole(body.into(), block.len()), &mut out, plain.len());
                let expected =
                    snap::raw::Decoder::new().decompress_vec(&block).ok().filter(|own| own.len() == plain.len());
                assert!(is_whole.then(|| &out[..plain.len()]) == expected.as_deref(), "round {round}");
                let at = rng.usize(..block.len());
                block[at] ^= 1 << rng.u32(..8);
            }
        }
    }

    #[test]
    fn a_copy_of_snappy_may_reach_far_back() {
        let literal: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20).collect();
        let length = [0x8a, 0x80, 0x40];
        let block = [&length[..], &[62 << 2, 255, 255, 15], &literal, &[9 << 2 | 3, 0, 0, 16, 0]].concat();
        assert!(streamed(block, true).unwrap() == [&literal, &literal[..10]].concat());
    }
}
