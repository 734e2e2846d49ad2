//! The connected components of a graph of any size.
//!
//! Edges that fit the budget go through union-find. More are halved: the components of the first half are contracted to
//! their roots in the second half, and the components of that then rename those roots. Each of these steps is a join.

use std::ops::Range;

use crate::io::scratch::Scratch;
use crate::job::fill_once;
use crate::plan::{Entries, MergedReport};
use crate::{Config, Emitter, Inputs, Job, Output, PartWriter, Report, Result, Split, TaskResult, Values};

/// Two nodes: an edge, or a node that is no root and its root.
type Pair = [u64; 2];
const PAIR: u64 = size_of::<Pair>() as u64;
/// Union-find needs a name and a parent for each end of an edge.
const EDGE_MEMORY: usize = 2 * (size_of::<u64>() + size_of::<u32>());

pub(super) struct Graph<'a> {
    config: &'a Config,
    reports: &'a MergedReport,
    edges: Scratch,
}

fn pairs(bytes: &[u8]) -> impl Iterator<Item = Pair> {
    bytes.chunks_exact(PAIR as usize).map(bytemuck::pod_read_unaligned)
}

/// The pairs with these numbers.
fn some(list: &Scratch, numbers: Range<u64>) -> Entries {
    Entries::new(list, numbers, PAIR)
}

fn all(list: &Scratch) -> Entries {
    some(list, 0..list.len() / PAIR)
}

fn append(job: Job<'_, u64, u64>, list: &Scratch, config: &Config) -> Result<Report> {
    let pair = |one: &u64, other: &u64, out: &mut PartWriter<'_>| -> TaskResult {
        Ok(out.put(bytemuck::bytes_of(&[*one, *other]))?)
    };
    job.write(config, Output::kept(list, pair))
}

impl<'a> Graph<'a> {
    pub(super) fn new(config: &'a Config, reports: &'a MergedReport) -> Self {
        Self { config, reports, edges: Scratch::new(config) }
    }

    /// Runs a job whose pairs are edges.
    pub(super) fn add_edges(&self, edges: Job<'_, u64, u64>, config: &Config) -> Result<Report> {
        append(edges, &self.edges, config)
    }

    /// The job that emits each node that is no root under the root of its component.
    pub(super) fn components<'j>(self) -> Result<Job<'j, u64, u64>> {
        let roots = self.roots(&self.edges, 0..self.edges.len() / PAIR)?;
        self.reports.add_spilled(self.edges.spilled() + roots.spilled());
        Ok(Job::map(all(&roots).input(), |_: u64, bytes: &[u8], out: &mut Emitter<'_, u64, u64>| {
            pairs(bytes).try_for_each(|[node, root]| out.emit(root, node))
        }))
    }

    /// Each node of some edges that is no root, with its root.
    fn roots(&self, edges: &Scratch, Range { start, end }: Range<u64>) -> Result<Scratch> {
        let fitting = if self.config.always_spill { 64 } else { (self.config.budget() / 2 / EDGE_MEMORY).min(1 << 30) };
        if end - start <= fitting as u64 {
            let roots = Scratch::new(self.config);
            fill_once(&roots, self.config, || self.union_find(&some(edges, start..end), &roots))?;
            return Ok(roots);
        }
        let middle = start.midpoint(end);
        let first = self.roots(edges, start..middle)?;
        let [renamed, contracted] = [(); 2].map(|()| Scratch::new(self.config));
        self.rename(some(edges, middle..end), 0, &first, &renamed)?;
        self.rename(all(&renamed), 1, &first, &contracted)?;
        self.reports.add_spilled(first.spilled() + renamed.spilled() + contracted.spilled());
        drop(renamed);
        let second = self.roots(&contracted, 0..contracted.len() / PAIR)?;
        self.rename(all(&first), 1, &second, &second)?;
        Ok(second)
    }

    /// Adds `edges` to `list`, each with its root in place of the node at one `end`. It drops those that become loops.
    fn rename(&self, edges: Entries, end: usize, roots: &Scratch, list: &Scratch) -> Result<()> {
        type Tagged = (bool, u64);
        let inputs = Inputs::new()
            .with(all(roots).input(), |_: u64, bytes: &[u8], out: &mut Emitter<'_, u64, Tagged>| {
                pairs(bytes).try_for_each(|[node, root]| out.emit(node, (true, root)))
            })
            .with(edges.input(), move |_: u64, bytes: &[u8], out: &mut Emitter<'_, u64, Tagged>| {
                pairs(bytes).try_for_each(|edge| out.emit(edge[end], (false, edge[1 - end])))
            });
        let join = move |node: &u64, values: &mut Values<'_, u64, Tagged>, out: &mut Emitter<'_, u64, u64>| {
            let mut name = *node;
            while let Some(&(is_root, other)) = values.next()? {
                match end {
                    _ if is_root => name = other,
                    _ if name == other => {}
                    0 => out.emit(name, other)?,
                    _ => out.emit(other, name)?,
                }
            }
            Ok(())
        };
        append(Job::map_each(inputs).reduce(join), list, self.config).map(|report| self.reports.add(report))
    }

    fn union_find(&self, edges: &Entries, roots: &Scratch) -> Result<()> {
        let each_edge = |each: &mut dyn FnMut(Pair)| {
            edges.read(|_, bytes| {
                pairs(bytes).for_each(&mut *each);
                Ok(self.config.cancel.check()?)
            })
        };
        let mut nodes = Vec::with_capacity(2 * (edges.size() / PAIR) as usize);
        each_edge(&mut |edge| nodes.extend(edge))?;
        nodes.sort_unstable();
        nodes.dedup();
        let mut parents: Vec<u32> = (0..nodes.len() as u32).collect();
        each_edge(&mut |edge| {
            let [one, other] = edge.map(|node| find(&mut parents, nodes.partition_point(|&less| less < node)));
            parents[one.max(other)] = one.min(other) as u32;
        })?;
        let mut found = Vec::new();
        for (index, &node) in nodes.iter().enumerate() {
            let root = nodes[find(&mut parents, index)];
            found.extend((root != node).then_some([node, root]));
            if found.len() == 4096 || index + 1 == nodes.len() {
                roots.append(&[bytemuck::cast_slice(&std::mem::take(&mut found))])?;
            }
        }
        Ok(())
    }
}

/// The root of a node. The path to it is halved on the way.
fn find(parents: &mut [u32], mut node: usize) -> usize {
    while parents[node] as usize != node {
        parents[node] = parents[parents[node] as usize];
        node = parents[node] as usize;
    }
    node
}
