//! Fingerprints of 128 bits that stand for long keys.
//!
//! They are POLYVAL (RFC 8452) under a secret that is drawn for each job. Whatever two different keys of up to `n`
//! bytes are, the chance that they have the same fingerprint is at most `(n / 16 + 5) / 2^128`.

use polyval::universal_hash::UniversalHash;
use polyval::{Block, Polyval};

use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Fingerprinter(Polyval);

impl Fingerprinter {
    pub(super) fn new() -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)
            .map_err(|why| Error::new(ErrorKind::Io, format!("cannot draw random bytes: {why}")))?;
        Ok(Self(Polyval::new(&secret.into())))
    }

    #[inline]
    pub(super) fn of(&self, key: &[u8]) -> [u8; 16] {
        /// So many blocks are hashed side by side, in less time than two take one by one.
        const BLOCKS: usize = 4;
        // The message starts with the length, which tells apart keys that differ only in zeros at their end.
        let (mut hash, mut group) = (self.0.clone(), [[0; 16]; BLOCKS]);
        let (len, start) = group.as_flattened_mut().split_at_mut(4);
        let (first, rest) = key.split_at(key.len().min(start.len()));
        len.copy_from_slice(&(key.len() as u32).to_le_bytes());
        start[..first.len()].copy_from_slice(first);
        hash.update(&group.map(Block::from));
        if !rest.is_empty() {
            let (whole, last) = rest.split_at(rest.len() - rest.len() % size_of_val(&group));
            hash.update_padded(whole);
            group = Default::default();
            group.as_flattened_mut()[..last.len()].copy_from_slice(last);
            hash.update(&group.map(Block::from));
        }
        hash.finalize().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_and_each_byte_count() {
        let (hasher, mut all) = (Fingerprinter::new().unwrap(), std::collections::HashSet::new());
        for (len, at) in (1..200).flat_map(|len| (0..=len).map(move |at| (len, at))) {
            let key: Vec<_> = (0..len).map(|own| u8::from(own == at)).collect();
            assert!(all.insert(hasher.of(&key)), "byte {at} of {len}");
        }
    }
}
