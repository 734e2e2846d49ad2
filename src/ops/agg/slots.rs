//! Finds the group of a row with no hash, where each part of its key is a code or lies in a short range of words.
//!
//! The parts are the axes of an array that has the group of each key that has been met.

use std::borrow::Cow;

use crate::base::memory;
use crate::base::scan::widest;
use crate::frame::{Frame, Key, Keys, Type, UNKNOWN};
use crate::value::period::Period;
use crate::value::small::POWERS;
use crate::value::time::DAY;
use crate::value::typed::Kind;

/// An array that has an axis of codes is cleared for each dictionary, so it has to be small beside a row group.
const MOST_WITH_CODES: u64 = 1 << 17;

#[derive(Default)]
pub(super) struct Slots {
    axes: Vec<Axis>,
    pub(super) groups: Vec<u32>,
    /// How many more frames are not looked at, because the last one had too many keys.
    pause: u32,
}

/// Its first value, or the [id](crate::value::typed::Entries::id) of its dictionary; and its length, of which the last place is for null.
#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Words(i64, u64),
    Codes(u64, u64),
}

/// What tells one part of the keys in a frame.
enum Part<'f> {
    /// With the nulls, and the least and the greatest of the others.
    Words(Cow<'f, [i64]>, &'f [bool], [i64; 2]),
    Codes(Cow<'f, [u32]>, Axis),
}

impl Axis {
    fn len(self) -> u64 {
        let (Self::Words(_, len) | Self::Codes(_, len)) = self;
        len
    }
}

impl<'f> Part<'f> {
    fn codes(key: &Key, frame: &'f Frame<'_>) -> Option<Self> {
        let (entries, codes) = frame.coded_source(|| vec![key.column])?;
        Some(Self::Codes(codes, Axis::Codes(entries.id, entries.values.len() as u64)))
    }

    fn words(key: &Key, frame: &'f Frame<'_>) -> Option<Self> {
        let own = &frame.columns[key.column];
        // Times have the same period if they have the same quotient by this.
        let divisor = match (key.kind, own.kind()?) {
            (_, Kind::Float { .. }) => return None,
            (Type::Period(period), &Kind::Timestamp { digits, .. }) if own.conventions.zone.is_none() => {
                let seconds = match period {
                    Period::Span(seconds) => seconds,
                    Period::Hour => 3600,
                    _ => DAY,
                };
                seconds * POWERS[usize::from(digits)]
            }
            _ => 1,
        };
        let (words, nulls) = frame.words(key.column)?;
        let widen = |[least, most]: [i64; 2], word: i64| [least.min(word), most.max(word)];
        let ends = match nulls {
            [] => widest(
                #[inline(always)]
                || words.iter().copied().fold([i64::MAX, i64::MIN], widen),
            ),
            _ => {
                let some = words.iter().zip(nulls).find(|(_, is_null)| !**is_null).map_or(0, |(word, _)| *word);
                let present = words.iter().zip(nulls).map(|(&word, &is_null)| if is_null { some } else { word });
                widest(
                    #[inline(always)]
                    || present.fold([some; 2], widen),
                )
            }
        };
        let ends = ends.map(|word| word.div_euclid(divisor));
        let words = match divisor {
            1 => words.into(),
            _ if ends[0] == ends[1] => vec![ends[0]; words.len()].into(),
            _ => words.iter().map(|word| word.div_euclid(divisor)).collect(),
        };
        Some(Self::Words(words, nulls, ends))
    }

    /// The axis that it needs. One of words takes in the `old` one, with some room to grow.
    fn axis(&self, old: Option<&Axis>) -> Option<Axis> {
        let [least, most] = match self {
            Self::Codes(_, axis) => return Some(*axis),
            Self::Words(.., ends) => ends.map(i128::from),
        };
        let (first, last) = match old {
            Some(&axis @ Axis::Words(first, len)) => {
                let (first, last, room) =
                    (i128::from(first), i128::from(first) + i128::from(len) - 2, i128::from(len) / 2);
                if first <= least && most <= last {
                    return Some(axis);
                }
                (if least < first { least - room } else { first }, if most > last { most + room } else { last })
            }
            _ => (least, most),
        };
        Some(Axis::Words(first.try_into().ok()?, (last - first + 2).try_into().ok()?))
    }
}

impl Slots {
    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.groups)
    }

    /// The place of each row's key in its [`groups`](Self::groups), unless there would have to be more than the `most`.
    pub(super) fn of(&mut self, keys: &Keys, frame: &Frame<'_>, most: usize) -> Option<Vec<u32>> {
        if self.pause > 0 || frame.len() == 0 {
            self.pause = self.pause.saturating_sub(1);
            return None;
        }
        // Words keep their places from one dictionary to the next, but codes lie closer together.
        let words = |key: &Key| Part::words(key, frame).or_else(|| Part::codes(key, frame));
        let codes = |key: &Key| Part::codes(key, frame).or_else(|| Part::words(key, frame));
        let had_only_codes = !self.axes.is_empty() && self.axes.iter().all(|axis| matches!(axis, Axis::Codes(..)));
        let ways: [&dyn Fn(&Key) -> _; 2] = if had_only_codes { [&codes, &words] } else { [&words, &codes] };
        let found = ways.into_iter().find_map(|part| {
            let parts = keys.parts.iter().map(part).collect::<Option<Vec<_>>>()?;
            let has_codes = parts.iter().any(|part| matches!(part, Part::Codes(..)));
            let most = (most as u64).min(if has_codes { MOST_WITH_CODES } else { u64::MAX });
            let size = |axes: &[Axis]| axes.iter().try_fold(1_u64, |size, axis| size.checked_mul(axis.len()));
            let axes = |old: &[Axis]| {
                let axes = parts
                    .iter()
                    .enumerate()
                    .map(|(index, part)| part.axis(old.get(index)))
                    .collect::<Option<Vec<_>>>()?;
                Some((size(&axes).filter(|&size| size <= most)?, axes))
            };
            // Starting anew pays only if clearing the array costs little for each row.
            let anew = || axes(&[]).filter(|(size, _)| self.axes.is_empty() || *size <= MOST_WITH_CODES / 4);
            Some((axes(&self.axes).or_else(anew)?, parts))
        });
        let Some(((size, axes), parts)) = found else {
            self.pause = 16;
            return None;
        };
        if axes != self.axes {
            self.groups.clear();
            memory::grow(&mut self.groups, size as usize, UNKNOWN);
            self.axes = axes;
        }
        let mut slots = vec![0_u32; frame.len()];
        for (part, axis) in parts.iter().zip(&self.axes) {
            let len = axis.len() as u32;
            widest(
                #[inline(always)]
                || match (part, *axis) {
                    (Part::Words(words, nulls, _), Axis::Words(first, _)) => {
                        let place = |word: &i64| word.wrapping_sub(first) as u32;
                        if nulls.is_empty() {
                            return slots
                                .iter_mut()
                                .zip(&**words)
                                .for_each(|(slot, word)| *slot = *slot * len + place(word));
                        }
                        for ((slot, word), &is_null) in slots.iter_mut().zip(&**words).zip(*nulls) {
                            *slot = *slot * len + if is_null { len - 1 } else { place(word) };
                        }
                    }
                    (Part::Codes(codes, _), _) => {
                        slots.iter_mut().zip(&**codes).for_each(|(slot, code)| *slot = *slot * len + code)
                    }
                    (Part::Words(..), Axis::Codes(..)) => unreachable!("each part has made its own axis"),
                },
            );
        }
        Some(slots)
    }
}
