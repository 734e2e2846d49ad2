//! Writes a zip archive of one deflated file, without seeking.
//!
//! The checksum and the lengths follow the data. As in Java's archives, the Zip64 forms appear only where a number
//! does not fit 32 bits.

use std::path::Path;

use super::deflate::Totals;
use super::encoder::{Framing, Piece};

pub(super) struct Archive {
    /// That of the file inside.
    name: Vec<u8>,
    totals: Totals,
}

/// Joins little-endian numbers, each of which comes with its width in bytes.
fn fields(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|(number, width)| number.to_le_bytes().into_iter().take(*width)).collect()
}

impl Archive {
    pub(super) fn named(archive: &Path) -> Self {
        let name = archive.file_stem().unwrap_or_default().to_string_lossy().as_bytes().into();
        Self { name, totals: Totals::default() }
    }

    /// What the two headers share: the version that it takes to read the file, the flags for late lengths and a name
    /// in UTF-8, deflate as the method, and the first moment of 1980 as the time.
    fn common(version: u64) -> Vec<u8> {
        fields(&[(version, 2), (0x0808, 2), (8, 2), (0, 2), (0x21, 2)])
    }

    fn local_header(&self) -> Vec<u8> {
        let name_len = fields(&[(self.name.len() as u64, 2), (0, 2)]);
        [&b"PK\x03\x04"[..], &Self::common(20), &[0; 12], &name_len, &self.name].concat()
    }
}

impl Framing for Archive {
    fn header(&mut self) -> Vec<u8> {
        self.local_header()
    }

    fn add(&mut self, piece: &mut Piece) {
        self.totals.add(piece);
    }

    fn trailer(&mut self) -> Vec<u8> {
        const MAX: u64 = u32::MAX as u64;
        let (crc, plain, packed) = (self.totals.crc.clone().finalize().into(), self.totals.plain, self.totals.packed);
        let is_large = plain.max(packed) >= MAX;
        let (version, width) = if is_large { (45, 8) } else { (20, 4) };
        let descriptor = [&b"PK\x07\x08"[..], &fields(&[(crc, 4), (packed, width), (plain, width)])].concat();

        let extra = if is_large { fields(&[(1, 2), (16, 2), (plain, 8), (packed, 8)]) } else { Vec::new() };
        let short = |len| (if is_large { MAX } else { len }, 4);
        let lengths = [(crc, 4), short(packed), short(plain), (self.name.len() as u64, 2), (extra.len() as u64, 2)];
        // The zeros stand for no comment, the first disk, no attributes and a file at the archive's start.
        let (made_by, common) = (fields(&[(version, 2)]), Self::common(version));
        let entry = [&b"PK\x01\x02"[..], &made_by, &common, &fields(&lengths), &[0; 14], &self.name, &extra].concat();

        let (start, len) = (packed + (self.local_header().len() + descriptor.len()) as u64, entry.len() as u64);
        let end64 = fields(&[(44, 8), (45, 2), (45, 2), (0, 8), (1, 8), (1, 8), (len, 8), (start, 8)]);
        let end64 = [&b"PK\x06\x06"[..], &end64, b"PK\x06\x07", &fields(&[(0, 4), (start + len, 8), (1, 4)])].concat();
        let end = fields(&[(0, 4), (1, 2), (1, 2), (len, 4), (start.min(MAX), 4), (0, 2)]);
        [&descriptor[..], &entry, if start >= MAX { &end64 } else { &[] }, b"PK\x05\x06", &end].concat()
    }
}
