//! Decompresses a raw block of snappy or LZ4 as a stream. The libraries for those need all the output in memory.
//!
//! Both formats are a series of literals, and of copies of earlier output.

use std::io::{self, Read};

use super::body::Body;
use super::corrupt;
use crate::base::memory::KIB;

/// No copy of LZ4 reaches further back, nor one that snappy's own library has made.
const USUAL_HISTORY: usize = 64 * KIB;
/// So much is decompressed at a time.
const STEP: usize = 256 * KIB;
/// Short literals and copies are moved in whole words, which can pass their end by up to this much.
const OVERRUN: usize = 80;
pub(super) const MEMORY: usize = USUAL_HISTORY + STEP;

pub(super) struct Lz77 {
    open: Box<dyn Fn() -> Body>,
    is_snappy: bool,
    /// The most output that may be kept for copies.
    longest_history: usize,
    history: usize,
    state: State,
}

#[derive(Default)]
struct State {
    input: Body,
    /// The recent output, of which that from `given` to `end` has not been read. `dropped` bytes came before it.
    out: Vec<u8>,
    given: usize,
    end: usize,
    dropped: u64,
    /// What is left of the literal and of the copy that are under way.
    literal: usize,
    copy: usize,
    offset: usize,
    /// LZ4's token, while the copy that it tells of has not been read.
    token: Option<u8>,
}

impl Lz77 {
    /// `open` gives the compressed block.
    pub(super) fn new(open: impl Fn() -> Body + 'static, is_snappy: bool, longest_history: usize) -> io::Result<Self> {
        let (open, history, state) = (Box::new(open), USUAL_HISTORY, State::default());
        let mut decoder = Self { open, is_snappy, longest_history, history, state };
        decoder.start().map(|()| decoder)
    }

    fn start(&mut self) -> io::Result<()> {
        self.state = State { input: (self.open)(), out: vec![0; self.history + STEP + OVERRUN], ..State::default() };
        if self.is_snappy { self.state.input.varint().map(drop) } else { Ok(()) }
    }

    /// Decompresses more, once all so far has been read.
    fn step(&mut self) -> io::Result<()> {
        let (state, full) = (&mut self.state, self.history + STEP);
        let gone = state.end.saturating_sub(self.history);
        state.out.copy_within(gone..state.end, 0);
        (state.end, state.dropped) = (state.end - gone, state.dropped + gone as u64);
        state.given = state.end;
        while state.end < full {
            if state.literal > 0 {
                let len = state.literal.min(full - state.end);
                state.input.copy_to(len as u64, &mut &mut state.out[state.end..])?;
                (state.end, state.literal) = (state.end + len, state.literal - len);
            } else if state.copy > 0 && !(1..=state.end).contains(&state.offset) {
                return self.start_again();
            } else if state.copy > 0 {
                let (from, last) = (state.end - state.offset, full.min(state.end + state.copy));
                state.copy -= last - state.end;
                while state.end < last {
                    let len = (state.end - from).min(last - state.end);
                    state.out.copy_within(from..from + len, state.end);
                    state.end += len;
                }
            } else if state.input.left() == 0 {
                break;
            } else if !self.is_snappy {
                state.read_lz4()?;
            } else if !state.run_snappy(full)? {
                state.read_snappy()?;
            }
        }
        Ok(())
    }

    /// Decompresses the block once more up to here, with a history that is long enough for the copy that is due.
    #[cold]
    fn start_again(&mut self) -> io::Result<()> {
        let State { offset, dropped, given, end, .. } = self.state;
        if offset == 0 || offset as u64 > dropped + end as u64 {
            return Err(corrupt("a page cannot be decompressed"));
        } else if offset > self.longest_history {
            return Err(super::too_large("a page needs a window of", offset as u64));
        }
        self.history = offset.next_power_of_two().min(self.longest_history);
        self.start()?;
        io::copy(&mut self.by_ref().take(dropped + given as u64), &mut io::sink())?;
        if self.state.given == self.state.end { self.step() } else { Ok(()) }
    }
}

impl State {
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

    /// Carries out snappy's common elements up to the first other one, and tells whether there were any.
    fn run_snappy(&mut self, full: usize) -> io::Result<bool> {
        let (input, out, mut at, mut end) = (self.input.peek(1)?, &mut self.out[..], 0, self.end);
        while end < full
            && let Some(element) = input[at..].first_chunk::<OVERRUN>()
        {
            let (kind, bits) = (usize::from(element[0] & 3), usize::from(element[0] >> 2));
            if kind == 0 && bits < 60 {
                out[end..end + 16].copy_from_slice(&element[1..17]);
                if bits >= 16 {
                    out[end + 16..end + 64].copy_from_slice(&element[17..65]);
                }
                (at, end) = (at + 2 + bits, end + 1 + bits);
                continue;
            }
            let (len, high) =
                std::hint::select_unpredictable(kind == 1, (4 + bits % 8, bits / 8), (bits + 1, element[2].into()));
            let offset = high << 8 | usize::from(element[1]);
            if !(1..=2).contains(&kind) || !(1..=end).contains(&offset) {
                break;
            } else if len <= offset.min(16) {
                out.copy_within(end - offset..end - offset + 16, end);
            } else if offset >= 8 {
                (end..end + len).step_by(8).for_each(|to| out.copy_within(to - offset..to - offset + 8, to));
            } else {
                (end..end + len).for_each(|to| out[to] = out[to - offset]);
            }
            (at, end) = (at + 1 + kind, end + len);
        }
        self.input.consume(at);
        self.end = end;
        Ok(at > 0)
    }
}

impl Read for Lz77 {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.state.given == self.state.end {
            self.step()?;
        }
        let State { out: recent, given, end, .. } = &mut self.state;
        (&recent[*given..*end]).read(out).inspect(|len| *given += len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streamed(block: Vec<u8>, is_snappy: bool) -> io::Result<Vec<u8>> {
        let (open, mut out) = (move || Body::streamed(io::Cursor::new(block.clone()), block.len() as u64), Vec::new());
        Lz77::new(open, is_snappy, 4 << 20)?.take(8 << 20).read_to_end(&mut out).map(|_| out)
    }

    #[test]
    fn it_gives_what_the_libraries_have_compressed_and_survives_damage() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..12 {
            let (mut plain, len) = (vec![0], rng.usize(..900_000));
            while plain.len() < len {
                let (back, count) = (1 + rng.usize(..plain.len().min(1 << rng.clone().u32(..17))), 1 << rng.u32(..10));
                let is_copy = rng.bool();
                (0..rng.usize(..count))
                    .for_each(|_| plain.push(if is_copy { plain[plain.len() - back] } else { rng.u8(..) }));
            }
            let snappy = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            for (mut block, is_snappy) in [(snappy, true), (lz4_flex::block::compress(&plain), false)] {
                assert!(streamed(block.clone(), is_snappy).unwrap() == plain);
                let at = rng.usize(..block.len());
                block[at] = !block[at];
                _ = streamed(block, is_snappy);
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
