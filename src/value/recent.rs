//! Remembers recent strings, so that most of their repeats can be dropped before a shuffle.

use std::borrow::Cow;

use super::dictionary::Dictionary;
use crate::Cells;

#[derive(Default)]
pub(crate) struct Recent {
    strings: Dictionary,
    /// How many rows those were found in.
    rows: usize,
    /// How many more rows are not looked at, because few of the last ones were repeats.
    pause: usize,
}

impl Recent {
    pub(crate) fn memory(&self) -> usize {
        self.strings.memory()
    }

    /// Which of so many `rows` have strings that it does not remember; `None` while looking is not worth it. When the strings fill
    /// `memory` bytes, it forgets them all.
    pub(crate) fn new_rows<'c>(
        &mut self,
        rows: usize,
        memory: usize,
        strings: impl FnOnce() -> Cow<'c, Cells<'c>>,
    ) -> Option<Vec<u32>> {
        let (known, is_full) = (self.strings.len(), !self.strings.has_room(memory));
        // Well before it is full, only strings that are nearly all new show that it is of no use.
        let is_futile =
            if is_full { 3 * known > 2 * self.rows } else { known > 1 << 17 && 100 * known > 99 * self.rows };
        if is_full || is_futile {
            *self = Self { pause: if is_futile { 32 * self.rows } else { 0 }, ..Self::default() };
        }
        if let Some(left) = self.pause.checked_sub(rows) {
            self.pause = left;
            return None;
        }
        self.rows += rows;
        // A dictionary numbers its strings as they come.
        let first = self.strings.len();
        let (mut codes, mut len) = (self.strings.encode(&strings()), 0);
        for row in 0..rows {
            let is_new = codes[row] as usize == first + len;
            codes[len] = row as u32;
            len += usize::from(is_new);
        }
        codes.truncate(len);
        Some(codes)
    }
}
