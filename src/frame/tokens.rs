//! Keys that are only tested for equality, as those of a hash table are. Integers then need no ordered encoding.

use super::key::{Keys, Type};
use super::numbers::Value;
use super::{ColumnId, Frame};
use crate::Cells;
use crate::value::small::Small;
use crate::value::typed::Kind;

/// The bytes of an integer in a token. Two such fit the head of a [dictionary](crate::value::dictionary).
const WIDTH: usize = 7;
/// It stands for a missing value, and for a number that is no integer of 64 bits.
const NO_INTEGER: i64 = i64::MIN;

fn fits(integer: i64) -> bool {
    integer << 8 >> 8 == integer
}

/// The integer that a number is equal to.
fn integer_of(value: &Value<'_>) -> Option<i64> {
    let power = |exponent: i64| 10_i64.checked_pow(exponent.try_into().ok()?);
    let (units, scale) = match *value {
        Value::Small(Small { units, scale }) => (units, i64::from(scale)),
        Value::Long(long) => (i64::try_from(long.size).ok()? * if long.negative { -1 } else { 1 }, 0),
        Value::Wide(ref number) => {
            let digits: Vec<_> = number.digits().collect();
            let len = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
            let size =
                digits[..len].iter().try_fold(0_i64, |size, &digit| size.checked_mul(10)?.checked_add(digit.into()))?;
            (if number.negative { -size } else { size }, number.scale().checked_sub((digits.len() - len) as i64)?)
        }
    };
    match scale {
        _ if units == 0 || scale == 0 => Some(units),
        1.. => power(scale).filter(|power| units % power == 0).map(|power| units / power),
        _ => units.checked_mul(power(scale.checked_neg()?)?),
    }
}

impl Frame<'_> {
    /// The integer that each number of a column is equal to. Any other value has one that [fits](fits) no token.
    pub(crate) fn integers(&self, column: ColumnId) -> Vec<i64> {
        let is_integer = matches!(self.columns[column].kind(), Some(Kind::Int { is_signed: true, .. }));
        let typed = is_integer.then(|| self.series(column)?.0.map_words(NO_INTEGER, |word| word));
        typed.flatten().unwrap_or_else(|| {
            let numbers = &self.numbers(column).values;
            let other = |row| numbers.get(row).and_then(|value| integer_of(&value)).unwrap_or(NO_INTEGER);
            numbers
                .small
                .iter()
                .enumerate()
                .map(|(row, own)| if own.scale == 0 { own.units } else { other(row) })
                .collect()
        })
    }
}

impl Keys {
    /// The column of a key that is one number.
    pub(crate) fn number(&self) -> Option<ColumnId> {
        self.parts.first().filter(|key| key.kind == Type::Num && self.parts.len() == 1).map(|key| key.column)
    }

    /// The integer that the token of such a key stands for, if it is one.
    pub(crate) fn integer_in(token: &[u8]) -> Option<i64> {
        let mut bytes = [0; 8];
        (token.len() == WIDTH).then(|| bytes[1..].copy_from_slice(token)).map(|()| i64::from_le_bytes(bytes) >> 8)
    }

    /// The tokens of keys that have the integers of each of `parts`, as far as those [fit](fits).
    pub(crate) fn tokens_of(parts: &[impl AsRef<[i64]>]) -> Cells<'static> {
        let (rows, len) = (parts[0].as_ref().len(), WIDTH * parts.len());
        // A token is read as a word of 16 bytes, also at the end.
        let mut bytes = vec![0; rows * len + 16];
        for (place, integers) in parts.iter().enumerate() {
            for (token, integer) in bytes.chunks_exact_mut(len).zip(integers.as_ref()) {
                token[WIDTH * place..][..WIDTH].copy_from_slice(&integer.to_le_bytes()[..WIDTH]);
            }
        }
        let spans = (0..rows as u32).map(|row| [row, row + 1].map(|at| at * len as u32)).collect();
        Cells { bytes: bytes.into(), spans }
    }

    /// Calls `take` with bytes for each row that are equal if the keys are.
    pub(crate) fn with_tokens<T>(&self, frame: &Frame<'_>, take: impl FnOnce(&Cells<'_>) -> T) -> T {
        if self.parts.is_empty() || self.parts.iter().any(|key| key.kind != Type::Num) {
            return take(&self.encoder(frame).identities());
        }
        let (parts, len): (Vec<_>, _) =
            (self.columns().map(|column| frame.integers(column)).collect(), WIDTH * self.parts.len());
        let Cells { bytes, mut spans } = Self::tokens_of(&parts);
        let mut bytes = bytes.into_owned();
        if !parts.iter().all(|integers| integers.iter().fold(true, |all, &own| all & fits(own))) {
            let keys = self.encoder(frame).cells();
            for (row, span) in spans.iter_mut().enumerate().filter(|(row, _)| parts.iter().any(|own| !fits(own[*row])))
            {
                // No encoded key is the start of another, so one more byte keeps it apart from the tokens of integers.
                let (start, key) = (bytes.len() as u32, keys.get(row));
                bytes.extend(key.iter().chain((key.len() == len).then_some(&0)));
                *span = [start, bytes.len() as u32];
            }
        }
        take(&Cells { bytes: bytes.into(), spans })
    }
}
