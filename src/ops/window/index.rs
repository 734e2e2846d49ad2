//! What is known of the stored blocks without reading them: where their groups end, and the folds of those that lie in one group.
//!
//! A block's summary has the groups of its first and its last row, the clock of its last, and each call's fold of its rows if those groups
//! are the same. The summaries are the leaves of a binary tree, whose nodes have the folds of their children together. Like the blocks, all
//! that lies in temporary files.

use std::convert::Infallible;
use std::ops::Range;

use super::Task;
use super::block::Block;
use super::folds::{Fold, read_bytes, read_point, with_fold, write_point};
use crate::io::scratch::Scratch;
use crate::plan::{Observer, Stored};
use crate::value::distance::Point;
use crate::value::typed::packed::{self, Cell};
use crate::{Config, Result};

#[derive(Clone)]
pub(super) struct BlockSummarizer<'t, 'p>(pub(super) &'t Task<'p>);

/// Appends a fold as one cell.
fn push_fold(fold: &impl Fold, out: &mut Vec<u8>) {
    _ = packed::push_nested(out, |out| {
        fold.write(out);
        Ok::<_, Infallible>(())
    });
}

impl Observer for BlockSummarizer<'_, '_> {
    fn see(&mut self, bytes: &[u8], _: u64) -> Result<Vec<u8>> {
        let (task, rows, mut summary) = (self.0, packed::frames(bytes).collect::<Vec<_>>(), Vec::new());
        let Block { groups, clock, .. } = Block::new(task, bytes, vec![rows[0], rows[rows.len() - 1]], 0)?;
        groups.iter().for_each(|group| Cell::Text(group).push(&mut summary));
        write_point(clock.last().copied().flatten(), &mut summary);
        if groups[0] == groups[1] && task.has_folds() {
            let (len, block) = (rows.len(), Block::new(task, bytes, rows, 0)?);
            for (number, call) in task.calls.iter().enumerate() {
                with_fold!(call.function, F => push_fold(&block.fold::<F>(number, 0..len), &mut summary), summary.push(packed::NULL));
            }
        }
        Ok(summary)
    }
}

impl Task<'_> {
    fn has_folds(&self) -> bool {
        self.calls.iter().any(|call| with_fold!(call.function, _F => true, false))
    }
}

pub(super) struct BlockSummary<'n> {
    pub(super) groups: [&'n [u8]; 2],
    pub(super) last_clock: Option<Point>,
    folds: &'n [u8],
}

impl<'n> BlockSummary<'n> {
    fn of(mut cells: &'n [u8]) -> Self {
        Self { groups: [(); 2].map(|()| read_bytes(&mut cells)), last_clock: read_point(&mut cells), folds: cells }
    }
}

/// The cells of the folds of a node, and the row that they count from.
struct Node(Vec<u8>, u64);

impl Node {
    fn fold<F: Fold>(&self, call: usize) -> F {
        match packed::cells(&self.0).nth(call) {
            Some(Cell::Nested(mut cells)) => F::read(&mut cells, self.1),
            _ => F::default(),
        }
    }
}

pub(super) struct Index {
    pub(super) rows: Stored,
    /// The nodes above the leaves, level by level, and where each starts and ends.
    nodes: Scratch,
    places: Scratch,
}

impl Index {
    pub(super) fn new(rows: Stored, task: &Task<'_>, config: &Config) -> Result<Self> {
        let index = Self { rows, nodes: Scratch::new(config), places: Scratch::new(config) };
        let count = if task.has_folds() { index.rows.block_count() } else { 0 };
        for (level, number) in (1..usize::BITS).flat_map(|level| (0..count >> level).map(move |number| (level, number)))
        {
            let (earlier, later) = (index.node(level - 1, 2 * number)?, index.node(level - 1, 2 * number + 1)?);
            let mut cells = Vec::new();
            // No range has all of a block that has several groups.
            for (number, call) in task.calls.iter().enumerate().filter(|_| !earlier.0.is_empty() && !later.0.is_empty())
            {
                with_fold!(
                    call.function,
                    F => {
                        let mut fold = earlier.fold::<F>(number);
                        fold.add(&later.fold(number));
                        push_fold(&fold, &mut cells);
                    },
                    cells.push(packed::NULL)
                );
            }
            let start = index.nodes.append(&[&cells])?;
            index.places.append(&[bytemuck::bytes_of(&[start, start + cells.len() as u64])])?;
        }
        Ok(index)
    }

    /// The node of the blocks whose numbers give `number` when they are divided by two to the power of `level`.
    fn node(&self, level: u32, number: usize) -> Result<Node> {
        if level == 0 {
            return Ok(Node(BlockSummary::of(&self.rows.note(number)?).folds.into(), self.rows.rows_of(number).start));
        }
        let before: usize = (1..level).map(|lower| self.rows.block_count() >> lower).sum();
        let [start, end]: [u64; 2] = self.places.get(16 * (before + number) as u64)?;
        let mut cells = vec![0; (end - start) as usize];
        self.nodes.read_at(&mut cells, start).map(|()| Node(cells, 0))
    }

    /// A call's fold of some `blocks`, which lie in one group.
    pub(super) fn fold<F: Fold>(&self, call: usize, mut blocks: Range<usize>) -> Result<F> {
        let mut fold = F::default();
        while !blocks.is_empty() {
            let level = blocks.start.trailing_zeros().min(blocks.len().ilog2());
            fold.add(&self.node(level, blocks.start >> level)?.fold(call));
            blocks.start += 1 << level;
        }
        Ok(fold)
    }

    /// The farthest of the blocks that go on from the one numbered `from`, forward or `back`, whose summaries all pass `test`. No summary
    /// beyond one that fails may pass.
    pub(super) fn farthest(&self, from: usize, back: bool, test: impl Fn(BlockSummary<'_>) -> bool) -> Result<usize> {
        let block = |steps: usize| if back { from - steps } else { from + steps };
        let (mut passed, mut failed) = (0, if back { from + 1 } else { self.rows.block_count() - from });
        // The steps double until one fails, since most searches end at once.
        while failed - passed > 1 {
            let steps = (2 * passed + 1).min(passed.midpoint(failed));
            *if test(BlockSummary::of(&self.rows.note(block(steps))?)) { &mut passed } else { &mut failed } = steps;
        }
        Ok(block(passed))
    }
}
