//! The dictionary of a column chunk. One that is too large for memory waits in a temporary file.

use std::io::{self, BufWriter, Read, Write};
use std::rc::Rc;

use super::body::WINDOW;
use super::physical::LeafType;
use super::values::Values;
use super::{Temporary, corrupt};
use crate::Config;
use crate::io::store::{ReadAt, Section};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Entries, Series, Stored};

pub(super) struct Dictionary {
    place: Place,
    len: usize,
    /// The bytes of its longest entry.
    pub(super) longest: usize,
}

enum Place {
    Memory(Rc<Entries>),
    /// The entries as packed cells, and where each starts in eight bytes.
    Files {
        cells: Temporary,
        starts: Temporary,
    },
}

impl Dictionary {
    /// Reads `len` entries into memory.
    pub(super) fn held(mut values: Values, len: usize, leaf: &LeafType) -> io::Result<Self> {
        let values = leaf.typed(values.read(len, usize::MAX, leaf)?)?;
        Ok(Self { len, longest: values.longest(), place: Place::Memory(Entries::new(values)) })
    }

    /// The same, into temporary files.
    pub(super) fn spilled(mut values: Values, len: usize, leaf: &LeafType, config: &Config) -> io::Result<Self> {
        let (cells, starts) = (Temporary::new(config)?, Temporary::new(config)?);
        let mut list = BufWriter::new(&starts);
        let (mut left, mut longest, mut end, mut block) = (len, 0, 0_u64, Vec::new());
        while left > 0 {
            let some = Series::from(leaf.typed(values.read(left.min(2048), WINDOW, leaf)?)?);
            for row in 0..some.len() {
                list.write_all(&(end + block[..].len() as u64).to_ne_bytes())?;
                some.cell(row).push(&mut block);
            }
            (&cells).write_all(&block)?;
            (left, longest, end) =
                (left - some.len(), longest.max(some.values.longest()), end + block[..].len() as u64);
            block.clear();
        }
        list.write_all(&end.to_ne_bytes())?;
        list.into_inner()?;
        Ok(Self { len, longest, place: Place::Files { cells, starts } })
    }

    /// Its entries, if they are in memory.
    pub(super) fn entries(&self) -> Option<&Rc<Entries>> {
        if let Place::Memory(entries) = &self.place { Some(entries) } else { None }
    }

    pub(super) fn check(&self, codes: &[u32]) -> io::Result<()> {
        let highest = crate::base::scan::widest(
            #[inline(always)]
            || codes.iter().fold(0, |highest, &code| highest.max(code)),
        );
        if codes.is_empty() || (highest as usize) < self.len {
            Ok(())
        } else {
            Err(corrupt("an index lies outside its dictionary"))
        }
    }

    /// A copy of the entries with these `codes`, which have been [checked](Self::check).
    pub(super) fn gather(&self, codes: &[u32], leaf: &LeafType) -> io::Result<Stored<'static>> {
        let (cells, starts) = match &self.place {
            Place::Memory(entries) => return Ok(entries.values.select(Some(codes)).into_owned()),
            Place::Files { cells, starts } => (cells, starts),
        };
        let mut packed = Vec::new();
        for at in codes.iter().map(|&code| 8 * u64::from(code)) {
            let [start, end] = bytemuck::pod_read_unaligned(&starts.fetch(at..at + 16)?);
            Section { file: cells, at: start, end }.read_to_end(&mut packed)?;
        }
        let mut rest = &packed[..];
        leaf.unpack(codes.len(), || Cell::take(&mut rest))
    }
}
