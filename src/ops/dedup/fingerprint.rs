//! Fingerprints of 128 bits that stand for long keys.
//!
//! They are POLYVAL (RFC 8452) under a secret that is drawn for each job. Whatever two different keys of up to `n`
//! bytes are, the chance that they have the same fingerprint is at most `(n / 16 + 2) / 2^128`.

use polyval::Polyval;
use polyval::universal_hash::UniversalHash;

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
        let mut hash = self.0.clone();
        hash.update_padded(key);
        // The length tells apart keys that differ only in zeros at their end.
        hash.update(&[(key.len() as u128).to_le_bytes().into()]);
        hash.finalize().into()
    }
}
