//! The groups of a hash aggregate: the number of each row's, and the key of each number.

use super::picks::first_rows;
use super::slots::Slots;
use crate::base::memory;
use crate::frame::{ColumnId, Frame, Keys, Type, encode_bare, encode_plain};
use crate::value::dictionary::Dictionary;
use crate::{Cells, Encoder, Result};

#[derive(Default)]
pub(super) struct Groups {
    pub(super) dictionary: Dictionary,
    identity: Identity,
    /// The encoded keys end to end, and where each ends, if the dictionary has their spellings.
    keys: Vec<u8>,
    ends: Vec<u32>,
    slots: Slots,
}

/// What the dictionary has of each key.
#[derive(Clone, Copy, Default)]
enum Identity {
    #[default]
    Encoded,
    /// The key's one part, which is text.
    Text,
    /// The same, for a [plain](Type::Plain) value.
    Plain,
    /// How its parts are spelt, which spares encoding the key in all but the group's first row. The reducer merges
    /// the groups whose keys are equal but spelt differently.
    Spelling,
}

impl Groups {
    pub(super) fn len(&self) -> usize {
        self.dictionary.len()
    }

    /// The bytes that it takes beside its dictionary.
    pub(super) fn memory_of_keys(&self) -> usize {
        memory::footprint(&self.keys) + memory::footprint(&self.ends) + self.slots.memory()
    }

    /// The number of each row's group. `spelling` has the columns that show the keys, if the result keeps their cells. A small
    /// share of `memory` is for its [`Slots`].
    pub(super) fn number(
        &mut self,
        keys: &Keys,
        frame: &Frame<'_>,
        spelling: Option<&[ColumnId]>,
        memory: usize,
    ) -> Result<Vec<u32>> {
        let Some(slots) = self.slots.of(keys, frame, memory / 48) else {
            return self.number_by_hash(keys, frame, spelling);
        };
        let mut known = std::mem::take(&mut self.slots.groups);
        let groups = frame.remembered(&slots, &mut known, |new| self.number_by_hash(keys, new, spelling));
        self.slots.groups = known;
        groups
    }

    fn number_by_hash(&mut self, keys: &Keys, frame: &Frame<'_>, spelling: Option<&[ColumnId]>) -> Result<Vec<u32>> {
        // A period is cheaper to encode than to spell.
        let needs_encoding = keys.parts.iter().any(|key| matches!(key.kind, Type::Period(_)));
        let groups = match spelling.filter(|_| !needs_encoding) {
            Some(shown) => match &shown
                .iter()
                .map(|&column| frame.carried(column).identities(frame.len()))
                .collect::<Vec<_>>()[..]
            {
                [only] => self.dictionary.encode(only),
                all => self.dictionary.encode(&Cells::joined(&all.iter().map(|cells| &**cells).collect::<Vec<_>>())),
            },
            None => {
                let encoder = keys.encoder(frame);
                let Some(texts) = encoder.as_texts().filter(|texts| texts.len() > 1) else {
                    self.identity = match encoder.as_text() {
                        Some(_) if keys.parts[0].kind == Type::Plain => Identity::Plain,
                        Some(_) => Identity::Text,
                        None => Identity::Encoded,
                    };
                    return Ok(self.dictionary.encode(&encoder.identities()));
                };
                self.dictionary.encode(&Cells::joined(&texts))
            }
        };
        self.identity = Identity::Spelling;
        if self.ends.len() < self.len() {
            let (encoder, mut key) = (keys.encoder(frame), Vec::new());
            for row in first_rows(&groups, self.ends.len()..self.len()) {
                Encoder::fill(&mut key, encoder.writer(row))?;
                memory::reserve(&mut self.keys, key.len());
                self.keys.extend_from_slice(&key);
                self.ends.push(self.keys.len() as u32);
            }
        }
        Ok(groups)
    }

    /// Writes a group's key. If there are no keys, that is empty.
    #[inline(always)]
    pub(super) fn write_key(&self, group: usize, key: &mut Encoder<'_>) -> Result<()> {
        match self.identity {
            Identity::Encoded if self.len() == 0 => {}
            Identity::Encoded => key.raw(self.dictionary.get(group)),
            Identity::Text => _ = encode_bare(self.dictionary.get(group), key),
            Identity::Plain => _ = encode_plain(self.dictionary.get(group), false, key),
            Identity::Spelling => {
                let start = group.checked_sub(1).map_or(0, |before| self.ends[before]);
                key.raw(&self.keys[start as usize..self.ends[group] as usize]);
            }
        }
        Ok(())
    }
}
