//! Puts packed rows of another table beside the rows of a frame, as a join does.

use super::pipeline::{BATCH_BYTES, BATCH_ROWS, Next};
use crate::TaskResult;
use crate::base::memory;
use crate::frame::{Data, Frame, Layout};
use crate::value::text::Span;

/// Rows of a frame, each with the place of a packed row. An empty place stands for nulls.
pub(crate) struct JoinBuilder<'b, 'a> {
    frame: &'b Frame<'a>,
    layout: &'b Layout,
    rows: Vec<u32>,
    places: Vec<Span>,
    /// About the bytes that the pairs take once a later step writes them, and those that each has of the frame.
    bytes: usize,
    repeated: usize,
}

impl<'b, 'a> JoinBuilder<'b, 'a> {
    /// The packed rows have `layout`. If a row of `frame` may come again, it `repeats`.
    pub(crate) fn new(frame: &'b Frame<'a>, layout: &'b Layout, repeats: bool) -> Self {
        let (rows, places) = (Vec::with_capacity(frame.len()), Vec::with_capacity(frame.len()));
        Self { frame, layout, rows, places, bytes: 0, repeated: if repeats { frame.longest_row() } else { 0 } }
    }

    /// Pairs a `row` with the one at `place` in `packed`. Tells whether that has filled a batch, which it has given to `next`.
    #[inline(always)]
    pub(crate) fn add(&mut self, row: u32, packed: &[u8], place: Span, next: Next<'_>) -> TaskResult<bool> {
        memory::prefetch(packed, place[0] as usize);
        self.rows.push(row);
        self.places.push(place);
        self.bytes += self.repeated + (place[1] - place[0]) as usize;
        if self.rows.len() < BATCH_ROWS && self.bytes < 4 * BATCH_BYTES {
            return Ok(false);
        }
        self.flush(packed, next).map(|()| true)
    }

    /// Gives `next` the pairs so far.
    pub(crate) fn flush(&mut self, packed: &[u8], next: Next<'_>) -> TaskResult {
        if !self.rows.is_empty() {
            let batch = self.layout.unpack(self.frame.columns, (packed, self.places.split_off(0)), 0)?;
            next(&self.frame.joined(&self.rows, Some(Data::Columns(&batch, self.layout))))?;
        }
        self.rows.clear();
        self.bytes = 0;
        Ok(())
    }
}
