//! Reads a side of a join into a [`Lookup`].

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Bitmap, Bloom, Lookup, UNMATCHED};
use crate::base::memory::{self, MIB};
use crate::frame::{Frame, Keys, Layout};
use crate::plan::{BATCH_ROWS, Pipeline, Run};
use crate::value::text::slice;
use crate::value::typed::packed::{self, Cell};
use crate::{Cells, Emitter, Encoder, Error, Report, Result};

impl Lookup {
    /// A filter of the keys of a `side`, which `pipeline` reads, unless it takes more than `limit`. It lets a few others pass.
    pub(in crate::ops::join) fn filter<'p>(
        (keys, side): (&'p [Keys; 2], usize),
        pipeline: Pipeline<'p>,
        limit: usize,
        run: &Run,
    ) -> Result<Option<Self>> {
        let (mut lookup, mut hashes) = (Self::default(), Vec::<u32>::new());
        let hasher = lookup.keys.clone();
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let mut hashes = keys[side].with_tokens(frame, |tokens| hasher.hashes(tokens));
            hashes.dedup();
            let hashes: &[u8] = bytemuck::cast_slice(&hashes);
            out.emit([&packed::frame(hashes)[..], hashes].concat(), ())
        });
        let mut is_full = false;
        let report = run.collect(job, |block| {
            is_full = (hashes.len() + block.len() / 4) * (4 + Bloom::BYTES) > limit;
            if is_full {
                return Err(too_large());
            }
            memory::reserve(&mut hashes, block.len() / 4);
            hashes
                .extend(packed::framed(block).flat_map(|own| own.as_chunks().0).map(|&hash| u32::from_ne_bytes(hash)));
            Ok(())
        });
        (lookup.side, lookup.bloom) = (side, Bloom::new(hashes.into_iter()));
        if is_full { Ok(None) } else { report.map(|_| Some(lookup)) }
    }

    /// Reads a `side` from `pipeline`, but for the rows whose keys are not in `filter`, unless it takes more than `limit`. With no
    /// `layout`, it keeps only their keys. Unless it `keeps_all`, it leaves out the rows that can have no match.
    pub(in crate::ops::join) fn build<'p>(
        (keys, side): (&'p [Keys; 2], usize),
        pipeline: Pipeline<'p>,
        (layout, keeps_all, filter): (Option<Layout>, bool, Option<Arc<Self>>),
        limit: usize,
        run: &Run,
    ) -> Result<Option<(Self, Report)>> {
        let has_rows = layout.is_some();
        // An entry is its key as a packed cell, and then the row.
        let job = pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
            let kept = filter.as_ref().map(|filter| filter.sift(keys, frame, out.task()));
            let frame = kept.as_ref().unwrap_or(frame);
            let (encoder, rows) =
                (keys[side].encoder(frame), layout.as_ref().map(|layout| layout.pack(frame)).transpose()?);
            let rows = rows.map(|rows| rows.into_cells(frame.len())).transpose()?;
            let is_kept = if keeps_all { vec![true; frame.len()] } else { encoder.completeness() };
            out.task().count("join", UNMATCHED[side], is_kept.iter().filter(|is_kept| !**is_kept).count() as i64);
            keys[side].with_tokens(frame, |tokens| {
                let write = |block: &mut Encoder<'_>| {
                    for row in (0..frame.len()).filter(|&row| is_kept[row]) {
                        let (key, row) = (tokens.get(row), rows.as_ref().map_or(&[][..], |rows| rows.get(row)));
                        block.array(((packed::head(key.len(), false).1 + key.len() + row.len()) as u32).to_le_bytes());
                        Cell::Text(key).encode(block);
                        block.raw(row);
                    }
                    Ok(())
                };
                out.emit_with(write, ())
            })
        });

        let mut lookup = Self::default();
        (lookup.side, lookup.starts, lookup.has_incomplete) = (side, vec![0], keeps_all);
        let integers = keys[side].number().map(|_| Integers { all: Vec::new(), ends: [i64::MAX, i64::MIN] });
        let (mut builder, mut is_full) =
            (Builder { lookup, has_rows, limit, integers, codes: Vec::new(), coded: 0 }, false);
        let report = run.collect(job, |block| {
            is_full = builder.add(block).is_none();
            if is_full { Err(too_large()) } else { Ok(()) }
        });
        if is_full {
            return Ok(None);
        }
        let report = report?;
        Ok(builder.finish().map(|lookup| (lookup, report)))
    }
}

/// What stops the job that reads a side.
pub(in crate::ops::join) fn too_large() -> Error {
    Error::data("the side of a join does not fit in memory")
}

/// What a finished lookup has for each row beside its bytes, which is its place in `order` and its code.
const ROW_BYTES: usize = 12;
/// The same for each key, which is its entry in `firsts` and its flag.
const KEY_BYTES: usize = 5;
/// About what a dictionary takes for each short key.
const ENTRY_BYTES: usize = 24;

/// Fills a [`Lookup`]. Its methods give `None` once that would take more than the `limit`.
struct Builder {
    /// Until it is finished, its `firsts` has the number of rows of each key, or nothing if those are all one.
    lookup: Lookup,
    has_rows: bool,
    limit: usize,
    /// The keys so far, while they may yet make a bitmap and so need no hashing.
    integers: Option<Integers>,
    /// The code of each row's key. It is empty if no rows are kept, or if each row's code is its own number.
    codes: Vec<u32>,
    /// The number of the rows that have got a code.
    coded: usize,
}

struct Integers {
    all: Vec<i64>,
    /// The least and the greatest.
    ends: [i64; 2],
}

impl Builder {
    /// The bytes that it will take beside the dictionary of keys, if it gets no more rows.
    fn other_memory(&self) -> usize {
        let Self { lookup, integers, codes, .. } = self;
        let waiting =
            integers.as_ref().map_or(0, |own| memory::footprint(&own.all) + (ROW_BYTES + KEY_BYTES) * own.all.len());
        let later = ROW_BYTES * codes.len() + (KEY_BYTES + Bloom::BYTES) * lookup.keys.len();
        lookup.memory() - lookup.keys.memory() + later + waiting
    }

    /// Adds a `block` of entries.
    fn add(&mut self, block: &[u8]) -> Option<()> {
        for rows in packed::frames(block).collect::<Vec<_>>().chunks_mut(BATCH_ROWS) {
            let tokens = packed::take_texts(block, rows);
            let bytes = rows.iter().map(|[start, end]| (end - start) as usize).sum();
            if !self.add_integers(&tokens, bytes) {
                self.hash_integers()?;
                self.hash(&tokens, bytes)?;
            }
            if self.has_rows {
                let Lookup { starts, rows: all, .. } = &mut self.lookup;
                memory::reserve(starts, rows.len());
                memory::reserve(all, bytes);
                for &row in &*rows {
                    all.extend_from_slice(slice(block, row));
                    starts.push(all.len() as u32);
                }
            }
        }
        Some(())
    }

    /// Adds `tokens` to the integers, and tells whether it could. Their rows have so many `bytes`.
    fn add_integers(&mut self, tokens: &Cells<'_>, bytes: usize) -> bool {
        let (memory, limit) = (self.other_memory() + bytes + (ROW_BYTES + ENTRY_BYTES) * tokens.len(), self.limit);
        let Some(Integers { all, ends }) = &mut self.integers else { return false };
        let Some(more) = tokens.iter().map(Keys::integer_in).collect::<Option<Vec<_>>>() else { return false };
        let wider = more.iter().fold(*ends, |[least, most], &own| [least.min(own), most.max(own)]);
        // Keys that repeat may still fit a dictionary, which needs room beside these.
        if Bitmap::memory_for(wider) > limit.saturating_sub(memory).min(limit / 4) || 8 * all.len() > limit / 4 {
            return false;
        }
        memory::reserve(all, more.len());
        all.extend(more);
        *ends = wider;
        true
    }

    /// Gives up the bitmap.
    fn hash_integers(&mut self) -> Option<()> {
        let Some(Integers { all, .. }) = self.integers.take() else { return Some(()) };
        all.chunks(BATCH_ROWS).try_for_each(|some| self.hash(&Keys::tokens_of(&[some]), memory::footprint(&all)))
    }

    /// Gives the next rows the codes of their `tokens` in the dictionary, which has to leave `spare` bytes.
    fn hash(&mut self, tokens: &Cells<'_>, spare: usize) -> Option<()> {
        let more = spare + tokens.iter().map(|token| token.len() + ROW_BYTES + ENTRY_BYTES).sum::<usize>();
        let known = self.lookup.keys.len();
        self.lookup.keys.has_room(self.limit.saturating_sub(self.other_memory() + more)).then(|| {
            let codes = self.lookup.keys.encode(tokens);
            let len = self.lookup.keys.len();
            let repeats = !self.lookup.firsts.is_empty() || len - known < codes.len();
            if repeats {
                memory::grow(&mut self.lookup.firsts, known, 1);
                memory::grow(&mut self.lookup.firsts, len, 0);
            }
            // A dictionary numbers keys as they come, so only a repeat parts a row from its own number.
            self.note(&codes, repeats);
        })
    }

    /// Notes the `codes` of the next rows. Those that are `out_of_order` are not the rows' own numbers.
    fn note(&mut self, codes: &[u32], out_of_order: bool) {
        let counts = &mut self.lookup.firsts;
        if !counts.is_empty() {
            codes.iter().for_each(|&code| counts[code as usize] = counts[code as usize].saturating_add(1));
        }
        if self.has_rows && out_of_order {
            let before = self.codes.len() as u32..self.coded as u32;
            memory::reserve(&mut self.codes, before.len() + codes.len());
            self.codes.extend(before.chain(codes.iter().copied()));
        }
        self.coded += codes.len();
    }

    fn finish(mut self) -> Option<Lookup> {
        // Beyond the cache, a bitmap must not be larger than a dictionary would be.
        let is_dense = |own: &mut Integers| Bitmap::memory_for(own.ends) <= ENTRY_BYTES * own.all.len() + 2 * MIB;
        let len = if let Some(Integers { all, ends }) = self.integers.take_if(is_dense) {
            let bitmap = Bitmap::new(&all, ends);
            let (len, out_of_order) = (bitmap.len(), !all.is_sorted_by(|one, next| one < next));
            memory::grow(&mut self.lookup.firsts, if len < all.len() { len } else { 0 }, 0);
            for some in all.chunks(BATCH_ROWS).filter(|_| out_of_order) {
                self.note(&bitmap.codes(some.iter().copied()), true);
            }
            self.lookup.bitmap = Some(bitmap);
            len
        } else {
            self.hash_integers()?;
            (self.lookup.bloom, self.lookup.is_selective) = (Bloom::new(self.lookup.keys.own_hashes()), true.into());
            self.lookup.keys.len()
        };
        self.lookup.matched = (0..len).map(|_| AtomicBool::new(false)).collect();
        self.sort_rows();
        Some(self.lookup)
    }

    /// Puts the rows in the order of their codes.
    fn sort_rows(&mut self) {
        let (Lookup { firsts, order, starts, .. }, codes) = (&mut self.lookup, &self.codes);
        // Each key is given its end, and goes back to its start as its rows are placed.
        let mut total = 0_u32;
        for count in &mut *firsts {
            let start = total;
            total = total.wrapping_add(*count);
            *count = if self.has_rows { total } else { start };
        }
        firsts.extend((!firsts.is_empty()).then_some(total));
        if codes.is_empty() {
            return;
        }
        memory::grow(order, codes.len(), [0; 2]);
        for (row, &code) in codes.iter().enumerate().rev() {
            let place = firsts.get_mut(code as usize).map_or(code, |first| {
                *first -= 1;
                *first
            });
            order[place as usize] = [starts[row], starts[row + 1]];
        }
        *starts = Vec::new();
    }
}
