//! The state of a group: slots of fixed sizes, so that two states nearly always combine in place.
//!
//! | Slot | Bytes |
//! |---|---|
//! | count | a `u64` |
//! | sum | an `i128` of units, and their scale |
//! | pick | a rank in 16, a position in 8, a length, up to 23 of text, and a bound; the least rank and position win |
//!
//! What does not fit its slot marks it as wide, and follows the slots, after its length in four bytes.

use std::ops::Range;

use super::brief::Brief;
use crate::ops::keys::{Key, Keys, MISSING, Type};
use crate::ops::render::{Label, RowWriter};
use crate::ops::value::decimal::{Decimal, Fixed};
use crate::ops::value::short::Short;
use crate::{Encoder, Format, Result, Row};

pub(super) const COUNT: usize = 8;
pub(super) const SUM: usize = 17;
pub(super) const PICK: usize = 56;
const RANK: usize = 16;
pub(super) const POSITION: Range<usize> = RANK..RANK + 8;
/// The offset of a pick's length, which its text follows.
const LEN: usize = POSITION.end;
/// Where a pick ends with an `i64`: a short number that is more than this is sure to lose to it.
pub(super) const BOUND: usize = PICK - 8;
/// In place of a scale or a length.
pub(super) const EMPTY: u8 = 255;
const WIDE: u8 = 254;

pub(super) enum Counted {
    Records,
    /// The cells that have a value of the key's type.
    Values(Key),
    /// The cells that have a number that arithmetic takes.
    Numbers(Key),
}

pub(super) enum Pick {
    /// The first cell that sorts first by this key.
    Best(Key),
    /// The first or the last cell with a value.
    End { key: Key, last: bool },
    /// The same cell as an encoded key.
    EncodedEnd { key: Key, last: bool },
    /// The first row's key, rendered.
    Spelling(Keys, Vec<Label>),
}

/// What each slot holds.
#[derive(Default)]
pub(super) struct Layout {
    counts: Vec<Counted>,
    /// A column, and whether its values are squared.
    sums: Vec<(Key, bool)>,
    picks: Vec<Pick>,
}

impl Layout {
    pub(super) fn count(&mut self, counted: Counted) -> usize {
        let same = |known: &Counted| matches!((known, &counted), (Counted::Records, Counted::Records));
        self.counts.iter().position(same).unwrap_or_else(|| {
            self.counts.push(counted);
            self.counts.len() - 1
        })
    }

    pub(super) fn sum(&mut self, key: &Key, squared: bool) -> usize {
        self.sums.iter().position(|sum| (sum.0.column, sum.1) == (key.column, squared)).unwrap_or_else(|| {
            self.sums.push((key.clone(), squared));
            self.sums.len() - 1
        })
    }

    pub(super) fn pick(&mut self, pick: Pick) -> usize {
        self.picks.push(pick);
        self.picks.len() - 1
    }

    pub(super) fn pick_at(&self, index: usize) -> &Pick {
        &self.picks[index]
    }

    #[inline(always)]
    pub(super) fn shape(&self) -> Shape {
        let sums = COUNT * self.counts.len();
        let picks = sums + SUM * self.sums.len();
        Shape { sums, picks, width: picks + PICK * self.picks.len() }
    }

    /// The brief form of a row, if the slots allow one. JSON spells a number in more ways than it can tell.
    pub(super) fn brief(&self, format: Format) -> Option<Brief> {
        let mut brief = Brief::default();
        for counted in &self.counts {
            match counted {
                Counted::Records => {}
                Counted::Numbers(key) => _ = brief.column(key)?,
                Counted::Values(_) => return None,
            }
        }
        brief.sums =
            self.sums.iter().map(|(key, squared)| Some((brief.column(key)?, *squared))).collect::<Option<_>>()?;
        let column = |pick: &Pick| match pick {
            Pick::Best(key) if key.kind == Type::Num && format != Format::JsonLines => {
                Some((brief.column(key)?, key.descending))
            }
            _ => None,
        };
        brief.picks = self.picks.iter().map(column).collect::<Option<_>>()?;
        Some(brief).filter(|brief| brief.len() < self.shape().width)
    }
}

/// Where the sums and the picks start, and where the slots end.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) sums: usize,
    pub(super) picks: usize,
    pub(super) width: usize,
}

#[derive(Clone)]
pub(super) enum Total {
    Fixed(Fixed),
    Wide(Decimal),
}

impl Total {
    pub(super) fn decimal(self) -> Decimal {
        match self {
            Self::Fixed(fixed) => fixed.into(),
            Self::Wide(decimal) => decimal,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Fixed(one), Self::Fixed(two)) if let Some(sum) = one.plus(*two) => Self::Fixed(sum),
            _ => Self::Wide(self.decimal().plus(&other.decimal())),
        }
    }
}

/// A picked cell.
#[derive(Clone, Copy)]
pub(super) struct Picked<'a> {
    /// Perhaps with zeros after it, which change no comparison: no rank is the start of another.
    pub(super) rank: &'a [u8],
    pub(super) position: &'a [u8],
    pub(super) text: &'a [u8],
}

#[inline(always)]
pub(super) fn read_fixed(slot: &[u8; SUM]) -> Fixed {
    Fixed { units: bytemuck::pod_read_unaligned(&slot[..16]), scale: slot[16] }
}

#[inline(always)]
pub(super) fn write_fixed(fixed: Fixed, slot: &mut [u8]) {
    slot[..16].copy_from_slice(&fixed.units.to_ne_bytes());
    slot[16] = fixed.scale;
}

fn append_wide(state: &mut Vec<u8>, bytes: &[u8]) {
    state.extend_from_slice(&(bytes.len() as u32).to_ne_bytes());
    state.extend_from_slice(bytes);
}

pub(super) fn write_total(state: &mut Vec<u8>, at: usize, total: Option<Total>) {
    match total {
        Some(Total::Fixed(fixed)) => write_fixed(fixed, &mut state[at..]),
        None => write_fixed(Fixed { units: 0, scale: EMPTY }, &mut state[at..]),
        Some(Total::Wide(decimal)) => {
            write_fixed(Fixed { units: 0, scale: WIDE }, &mut state[at..]);
            append_wide(state, &decimal.to_bytes());
        }
    }
}

pub(super) fn write_pick(state: &mut Vec<u8>, at: usize, Picked { rank, position, text }: Picked<'_>) {
    let slot = &mut state[at..at + PICK];
    slot.fill(0);
    slot[BOUND..].copy_from_slice(&i64::MAX.to_ne_bytes());
    slot[POSITION].copy_from_slice(position);
    if rank.len() <= RANK && text.len() < BOUND - LEN {
        slot[..rank.len()].copy_from_slice(rank);
        slot[LEN] = text.len() as u8;
        slot[LEN + 1..][..text.len()].copy_from_slice(text);
    } else {
        slot[LEN] = WIDE;
        append_wide(state, rank);
        append_wide(state, text);
    }
}

/// Makes the state of one row.
#[derive(Clone, Default)]
pub(super) struct StateWriter {
    state: Vec<u8>,
    rank: Vec<u8>,
    key: Option<RowWriter>,
}

impl StateWriter {
    pub(super) fn write(&mut self, layout: &Layout, row: &Row, position: u64) -> Result<&[u8]> {
        let shape = layout.shape();
        self.state.resize(shape.width, 0);
        for (index, counted) in layout.counts.iter().enumerate() {
            let counts = match counted {
                Counted::Records => true,
                Counted::Numbers(key) => key.short(row).is_some() || total_of(key, row, false)?.is_some(),
                Counted::Values(key) => key.encode(row, &mut Encoder::over(&mut []))?,
            };
            self.state[COUNT * index..][..COUNT].copy_from_slice(&u64::from(counts).to_le_bytes());
        }
        for (index, (key, squared)) in layout.sums.iter().enumerate() {
            let at = shape.sums + SUM * index;
            match key
                .short(row)
                .map(Short::fixed)
                .and_then(|fixed| if *squared { fixed.squared() } else { Some(fixed) })
            {
                Some(fixed) => write_fixed(fixed, &mut self.state[at..at + SUM]),
                None => write_total(&mut self.state, at, total_of(key, row, *squared)?),
            }
        }
        for (index, pick) in layout.picks.iter().enumerate() {
            self.write_pick(shape.picks + PICK * index, pick, row, position)?;
        }
        Ok(&self.state)
    }

    fn write_pick(&mut self, at: usize, pick: &Pick, row: &Row, position: u64) -> Result<()> {
        let (key, position) = match pick {
            Pick::Spelling(keys, labels) => {
                let writer = self.key.get_or_insert_with(|| RowWriter::new(row.schema().format, Some(row.schema())));
                writer.start();
                writer.key_of(row, keys, labels)?;
                write_pick(
                    &mut self.state,
                    at,
                    Picked { rank: &[], position: &position.to_be_bytes(), text: &writer.bytes },
                );
                return Ok(());
            }
            Pick::Best(key) => {
                Encoder::fill(&mut self.rank, |rank| key.encode(row, rank).map(drop))?;
                (key, position)
            }
            Pick::EncodedEnd { key, last } => {
                Encoder::fill(&mut self.rank, |text| key.encode(row, text).map(drop))?;
                let rank = [if self.rank == [MISSING] { MISSING } else { 0 }];
                let position = if *last { !position } else { position }.to_be_bytes();
                write_pick(&mut self.state, at, Picked { rank: &rank, position: &position, text: &self.rank });
                return Ok(());
            }
            Pick::End { key, last } => {
                self.rank.clear();
                self.rank.push(if key.is_missing(&row.get(key.column)) { MISSING } else { 0 });
                (key, if *last { !position } else { position })
            }
        };
        let text = if row.schema().format == Format::JsonLines { row.spelling(key.column) } else { key.cell(row) };
        let text = if self.rank == [MISSING] { &[] } else { &*text };
        write_pick(&mut self.state, at, Picked { rank: &self.rank, position: &position.to_be_bytes(), text });
        Ok(())
    }
}

fn total_of(key: &Key, row: &Row, squared: bool) -> Result<Option<Total>> {
    let cell = row.get(key.column);
    if key.is_missing(&cell) {
        return Ok(None);
    }
    let number = key.number(Some(row), &cell)?;
    if let Some(fixed) = Fixed::of(&number).and_then(|fixed| if squared { fixed.squared() } else { Some(fixed) }) {
        return Ok(Some(Total::Fixed(fixed)));
    }
    let decimal = Decimal::of(&number).map_err(|why| key.refuse(Some(row), &cell, why))?;
    Ok(Some(Total::Wide(if squared { decimal.times(&decimal) } else { decimal })))
}

/// Reads a state.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub(super) shape: Shape,
    pub(super) bytes: &'a [u8],
}

impl<'a> State<'a> {
    #[inline]
    pub(super) fn count(self, index: usize) -> u64 {
        bytemuck::pod_read_unaligned::<u64>(&self.bytes[COUNT * index..][..COUNT]).to_le()
    }

    pub(super) fn sums(self) -> &'a [[u8; SUM]] {
        self.bytes[self.shape.sums..self.shape.picks].as_chunks().0
    }

    pub(super) fn picks(self) -> &'a [[u8; PICK]] {
        self.bytes[self.shape.picks..self.shape.width].as_chunks().0
    }

    /// What follows the slots, after the first `sums` and `picks` have had theirs.
    fn wide_after(self, sums: usize, picks: usize) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = &self.bytes[self.shape.width..];
        let all = std::iter::from_fn(move || {
            let (len, after) = rest.split_first_chunk()?;
            let (bytes, after) = after.split_at(u32::from_ne_bytes(*len) as usize);
            rest = after;
            Some(bytes)
        });
        let wide_sums = self.sums()[..sums].iter().filter(|slot| slot[16] == WIDE).count();
        all.skip(wide_sums + 2 * self.picks()[..picks].iter().filter(|slot| slot[LEN] == WIDE).count())
    }

    #[inline]
    pub(super) fn sum(self, index: usize) -> Option<Total> {
        match read_fixed(&self.sums()[index]) {
            Fixed { scale: EMPTY, .. } => None,
            Fixed { scale: WIDE, .. } => {
                self.wide_after(index, 0).next().map(|bytes| Total::Wide(Decimal::from_bytes(bytes)))
            }
            fixed => Some(Total::Fixed(fixed)),
        }
    }

    #[inline]
    pub(super) fn pick(self, index: usize) -> Picked<'a> {
        let slot = &self.picks()[index];
        if slot[LEN] != WIDE {
            return Picked {
                rank: &slot[..RANK],
                position: &slot[POSITION],
                text: &slot[LEN + 1..][..slot[LEN].into()],
            };
        }
        let mut wide = self.wide_after(self.sums().len(), index);
        Picked {
            rank: wide.next().unwrap_or_default(),
            position: &slot[POSITION],
            text: wide.next().unwrap_or_default(),
        }
    }
}
