//! A stored block, with what the calls need of its rows.

use std::ops::Range;

use super::Task;
use crate::frame::{Aggregation, Carried, Data, Frame, Keys, Numbers, WindowCall, WindowFunction};
use crate::value::distance::Point;
use crate::value::text::Span;
use crate::value::typed::Series;
use crate::{Cells, Result};

pub(super) struct Block {
    /// The numbers of its rows among all.
    pub(super) rows: Range<u64>,
    /// Where each run of rows that are in one group starts, and then where the last ends.
    pub(super) bounds: Vec<usize>,
    /// What tells the groups of its first and its last row from others.
    pub(super) groups: [Vec<u8>; 2],
    /// For each row, if a call needs it: its key within its group, and where the first part of that lies.
    pub(super) order: Cells<'static>,
    pub(super) clock: Vec<Option<Point>>,
    pub(super) operands: Vec<Operand>,
    /// About the bytes that it takes.
    pub(super) memory: usize,
}

/// The operand of a call, in those forms that the call needs.
#[derive(Default)]
pub(super) struct Operand {
    pub(super) presence: Vec<bool>,
    pub(super) numbers: Numbers,
    pub(super) keys: Cells<'static>,
    pub(super) cells: Series<'static>,
    /// The longest gap within a session.
    pub(super) gap: Point,
}

impl Operand {
    fn of(call: &WindowCall, frame: &Frame<'_>) -> Self {
        let mut operand = Self::default();
        match (call.function, &call.operand) {
            (WindowFunction::Session(gap), _) => operand.gap = gap.size,
            (WindowFunction::Aggregate(Aggregation::Count, _) | WindowFunction::Fill, Some(key)) => {
                operand.presence = key.presence(frame);
            }
            (WindowFunction::Aggregate(Aggregation::Best, _), Some(key)) => {
                operand.keys = Keys::new(vec![key.clone()]).preferring_words(frame.columns).encoder(frame).cells()
            }
            (WindowFunction::Aggregate(..), Some(key)) => operand.numbers = frame.numbers(key.column).values.clone(),
            _ => {}
        }
        if let Some(key) = call.operand.as_ref().filter(|_| call.function.gives_cells()) {
            operand.cells = match frame.carried(key.column) {
                Carried::Series(series) => series.select(None).into_owned(),
                Carried::Cells(cells) => cells.compacted().into(),
            };
        }
        operand
    }
}

impl Block {
    /// The block of the packed `rows` that lie in `bytes`, the first of which has the number `first`.
    pub(super) fn new(task: &Task<'_>, bytes: &[u8], rows: Vec<Span>, first: u64) -> Result<Self> {
        let batch = task.layout.unpack(task.columns, (bytes, rows), first)?;
        let (frame, len) = (Frame::new(task.columns, Data::Columns(&batch, &task.layout), 0), batch.len);
        let encoder = task.per.encoder(&frame);
        let (groups, mut bounds) = (encoder.identities(), vec![0]);
        let ends = [0, len - 1].map(|row| groups.get(row).to_vec());
        if ends[0] != ends[1] {
            bounds.extend((1..len).filter(|&row| groups.get(row - 1) != groups.get(row)));
        }
        bounds.push(len);
        let order = task.by.map(|by| by.encoder(&frame).cells()).unwrap_or_default();
        let operands: Vec<_> = task.calls.iter().map(|call| Operand::of(call, &frame)).collect();
        let own = |operand: &Operand| 16 * len + operand.keys.bytes.len() + operand.cells.values.bytes();
        Ok(Self {
            rows: first..first + len as u64,
            bounds,
            memory: 48 * len
                + ends[0].len()
                + ends[1].len()
                + order.bytes.len()
                + operands.iter().map(own).sum::<usize>(),
            groups: ends,
            order,
            clock: task.clock.map(|key| frame.points(key)).transpose()?.unwrap_or_default(),
            operands,
        })
    }

    /// Its runs of rows that are in one group.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds.windows(2).map(|ends| ends[0]..ends[1])
    }

    /// The place in it of the row that has a `number`.
    #[inline(always)]
    pub(super) fn place(&self, number: u64) -> usize {
        (number - self.rows.start) as usize
    }
}
