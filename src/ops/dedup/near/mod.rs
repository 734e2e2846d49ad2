//! `dedup --near`: finds the records whose texts are near-duplicates of one that is kept.
//!
//! 1. The mapper stores each text's set of shingles, and emits a key for each band of its MinHash signature.
//! 2. Among the texts that share a key, those whose signatures are alike become candidate pairs (`buckets.rs`).
//! 3. Each pair is checked once, by the Jaccard similarity of its two sets. Those that pass are the edges of a graph.
//! 4. Each connected component of that graph is a cluster (`clusters.rs`), of which all but one record are dropped.
//!
//! A text is known by its offset in the store. Offsets depend on the threads, so no choice is made by them.

mod buckets;
mod clusters;
mod minhash;
mod shingles;
mod store;

use self::buckets::Buckets;
use self::clusters::Graph;
use self::minhash::Bands;
use self::shingles::Shingles;
use self::store::ShingleStore;
use super::keep::Keep;
use super::second_pass::checksum;
use crate::base::scan;
use crate::frame::{Frame, Keys, Type};
use crate::io::scratch::Scratch;
use crate::plan::{Entries, FrameMapper, MergedReport, PerTask, Pipeline};
use crate::{Config, Emitter, Encoder, Error, Job, Output, PartWriter, Reducer, Result, TaskResult, Values};

/// What a task holds at most: a piece of a text with its shingles, or two sets.
const TASK_MEMORY: usize = 3 << 20;

/// A search for near-duplicates.
#[derive(Clone)]
pub(super) struct Near {
    /// One column, or the whole record.
    text: Keys,
    threshold: f64,
    keep: Keep,
    store: ShingleStore,
}

impl Near {
    /// Fails unless a search can compare `text` at `threshold`.
    pub(super) fn check(text: &Keys, threshold: f64) -> Result<()> {
        if !(threshold > 0.0 && threshold <= 1.0) {
            return Err(Error::usage(format!(
                "--near {threshold}: expected a similarity above 0 and up to 1, such as 0.8"
            )));
        }
        if text.parts.len() > 1
            || text
                .parts
                .iter()
                .any(|key| key.type_name.is_some() && !matches!(key.kind, Type::Text | Type::Fold | Type::Norm))
        {
            return Err(Error::usage("--near compares the text of one column; --let can make one of several"));
        }
        Ok(())
    }

    pub(super) fn new(text: &Keys, threshold: f64, keep: &Keep, config: &Config) -> Self {
        Self { text: text.clone(), threshold, keep: keep.clone(), store: ShingleStore::new(config) }
    }

    /// Finds the clusters among the rows of `pipeline`, and gives the job that emits the rows that are to be dropped.
    pub(super) fn losers<'p>(
        self,
        pipeline: Pipeline<'p>,
        reports: &MergedReport,
        config: &Config,
    ) -> Result<Job<'p, u64, [u8]>> {
        let sketcher =
            Sketcher { near: self.clone(), bands: Bands::for_threshold(self.threshold), shingles: PerTask::new() };
        let checker = Checker { near: self.clone(), sets: Default::default(), counts: [0; 2] };
        let graph = Graph::new(config, reports);
        let config = &config.clone().task_memory(config.task_memory + TASK_MEMORY);
        let keys = pipeline.filling(&self.store.0).job(sketcher);
        let keys = if config.is_delegated() { through_list(keys, reports, config)? } else { keys };
        let similar = keys.reduce(Buckets::new(&self.store, self.threshold)).reduce(checker);
        reports.add(graph.add_edges(similar, config)?);
        reports.add_spilled(self.store.spilled());
        Ok(graph.components()?.reduce(Losers { near: self, counts: [0; 2] }))
    }
}

/// Runs a job to its end, and gives one that emits the same pairs. On a cluster, what tasks store can be read only by a later job.
fn through_list<'p>(
    keys: Job<'_, u64, (u64, u32)>,
    reports: &MergedReport,
    config: &Config,
) -> Result<Job<'p, u64, (u64, u32)>> {
    const ENTRY: usize = size_of::<[u64; 3]>();
    let write = |&key: &u64, &(offset, digest): &(u64, u32), out: &mut PartWriter<'_>| -> TaskResult {
        Ok(out.put(bytemuck::bytes_of(&[key, offset, digest.into()]))?)
    };
    let list = Scratch::new(config);
    reports.add(keys.write(config, Output::kept(&list, write))?);
    let entries = Entries::new(&list, 0..list.len() / ENTRY as u64, ENTRY as u64);
    Ok(Job::map(entries.input(), |_: u64, bytes: &[u8], out: &mut Emitter<'_, u64, (u64, u32)>| {
        let mut entries = bytes.chunks_exact(ENTRY).map(bytemuck::pod_read_unaligned::<[u64; 3]>);
        entries.try_for_each(|[key, offset, digest]| out.emit(key, (offset, digest as u32)))
    }))
}

/// Stores each text, and emits its offset and digest under each of its keys.
#[derive(Clone)]
struct Sketcher {
    near: Near,
    bands: Bands,
    shingles: PerTask<Shingles>,
}

impl FrameMapper<u64, (u64, u32)> for Sketcher {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, u64, (u64, u32)>) -> TaskResult {
        let Self { near, bands, shingles } = self;
        let shingles = shingles.get_or_make(|| Ok::<_, Error>(Shingles::default()))?;
        let (texts, claims) = (frame.text(near.text.parts[0].column), near.keep.claims(frame));
        let (mut entries, mut pairs, mut claim) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..frame.len() {
            let text = texts.values.get(row);
            // A record with a missing value is kept, but an empty line is a record like any other.
            if text.is_empty() && !near.text.is_whole {
                continue;
            }
            let signature = scan::widest(
                #[inline(always)]
                || shingles.read(text),
            );
            claim.clear();
            Encoder::fill(&mut claim, |out| {
                claims.write(row, out, |out| {
                    out.array(checksum(frame, row));
                    Ok(())
                })
            })?;
            let (offset, digest) = (entries.len() as u64, shingles.digest);
            store::write_entry(&signature.sketch(), shingles, &claim, &mut entries);
            pairs.extend(bands.keys(&signature, digest).map(|key| (key, offset, digest as u32)));
        }
        let base = near.store.append(&entries)?;
        pairs.into_iter().try_for_each(|(key, offset, digest)| out.emit(key, (base + offset, digest)))
    }
}

/// Emits the candidate pairs that are similar enough.
#[derive(Clone)]
struct Checker {
    near: Near,
    sets: [store::Set; 2],
    counts: [i64; 2],
}

impl Reducer<(u64, u64), (), u64, u64> for Checker {
    fn is_stateless(&self) -> bool {
        true
    }

    fn reduce(
        &mut self,
        &(one, other): &(u64, u64),
        _: &mut Values<'_, (u64, u64), ()>,
        out: &mut Emitter<'_, u64, u64>,
    ) -> TaskResult {
        out.task().check()?;
        let [ones, others] = &mut self.sets;
        self.near.store.read_set(one, ones)?;
        self.near.store.read_set(other, others)?;
        let is_similar = ones.is_similar(others, self.near.threshold);
        self.counts = [self.counts[0] + 1, self.counts[1] + i64::from(is_similar)];
        if is_similar { out.emit(one, other) } else { Ok(()) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, u64>) -> TaskResult {
        out.task().count("dedup", "checked_pairs", self.counts[0]);
        out.task().count("dedup", "similar_pairs", self.counts[1]);
        Ok(())
    }
}

/// Emits the position and the checksum of each record of a cluster but the one to keep.
#[derive(Clone)]
struct Losers {
    near: Near,
    counts: [i64; 2],
}

impl Reducer<u64, u64, u64, [u8]> for Losers {
    fn is_stateless(&self) -> bool {
        true
    }

    fn reduce(
        &mut self,
        root: &u64,
        others: &mut Values<'_, u64, u64>,
        out: &mut Emitter<'_, u64, [u8]>,
    ) -> TaskResult {
        let mut best = self.near.store.claim(*root)?;
        self.counts[0] += 1;
        while let Some(&other) = others.next()? {
            let mut loser = self.near.store.claim(other)?;
            if loser < best {
                std::mem::swap(&mut loser, &mut best);
            }
            let (position, checksum) = self.near.keep.read(&loser)?;
            out.emit(position, checksum)?;
            self.counts[1] += 1;
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        out.task().count("dedup", "clusters", self.counts[0]);
        out.task().count("dedup", "dropped", self.counts[1]);
        Ok(())
    }
}
