//! Tables whose columns have types. Their batches have a [`Series`] for each column, and their records are packed rows.

use std::sync::Arc;

use super::batch::{Batch, Layout, MAX_BYTES, MAX_ROWS};
use super::format::ABSENT;
use super::{Format, Schema, Table};
use crate::error::TaskResult;
use crate::text::RowSpan;
use crate::typed::packed::Cell;
use crate::typed::{Field, Series};

/// What a job needs of the rows of a typed table. No more is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    /// The columns that it has selected.
    Selected,
    /// All the columns.
    Fields,
    /// Those, and each row as a record.
    Records,
}

impl Schema {
    /// The columns of a typed table. Any other has none.
    #[inline]
    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }
}

impl Table {
    /// A reader of packed rows that have `fields`, with the columns that this one has selected.
    pub(crate) fn with_fields(self, fields: Arc<[Field]>) -> Self {
        let names: Vec<_> = fields.iter().map(|field| field.name.clone().into_bytes()).collect();
        let selected: Vec<_> =
            self.columns.iter().map(|column| column.resolve(Some(&names)).unwrap_or(ABSENT)).collect();
        let schema = Arc::new(Schema {
            format: Format::Parquet,
            line_end: b"\n",
            width: names.len(),
            names: Some(names),
            sample: vec![Vec::new(); selected.len()],
            present: selected.iter().map(|&field| field != ABSENT).collect(),
            selected,
            fields,
            ..Schema::default()
        });
        let table = Self { format: Format::Parquet, schema: schema.clone(), shared: Arc::default(), ..self };
        table.shared.first.get_or_init(|| schema);
        table
    }

    /// Calls `each` with the batches of the packed rows in `data`.
    pub(super) fn read_packed(
        &self,
        data: &[u8],
        offset: u64,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let (fields, mut next) = (self.schema.fields(), 0);
        let mut layout = Layout { paired: true, ..Layout::default() };
        while next < data.len() {
            let (mut rests, first) = (Vec::new(), next);
            layout.clear();
            while next < data.len() && rests.len() < MAX_ROWS && next - first < MAX_BYTES {
                let mut rest = &data[next..];
                rests.push(rest);
                fields.iter().for_each(|_| _ = Cell::take(&mut rest));
                if !rest.starts_with(b"\n") {
                    return Err("a row does not have the columns of its table".into());
                }
                let place = [next, data.len() - rest.len()].map(|at| at as u32);
                layout.rows.push(span(place, layout.rows.len(), fields.len(), place[0]));
                next = place[1] as usize + 1;
            }
            let mut series = vec![Series::default(); fields.len()];
            for (index, field) in fields.iter().enumerate() {
                if self.all_fields || self.schema.selected.contains(&index) {
                    let unpacked = Series::unpack(&field.kind, rests.len(), |row| Cell::take(&mut rests[row]));
                    series[index] = unpacked.map_err(|why| field.blame(why))?;
                } else {
                    rests.iter_mut().for_each(|rest| _ = Cell::take(rest));
                }
            }
            Batch::lend_typed((data, offset), &layout, (&series, None), &self.schema, each)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn span([start, end]: [u32; 2], index: usize, fields: usize, offset: u32) -> RowSpan {
    RowSpan { start, end, stop: end + 1, first: index as u32, fields: fields as u32, offset }
}

/// Makes batches of series, and keeps its buffers from one to the next.
#[derive(Default)]
#[cfg(feature = "parquet")]
pub(crate) struct TypedRows {
    data: Vec<u8>,
    layout: Layout,
}

#[cfg(feature = "parquet")]
impl TypedRows {
    /// Calls `each` with the batch of so many `rows`, the first of which has `offset`. Its records are empty unless
    /// they are `packed`.
    pub(crate) fn lend(
        &mut self,
        (series, rows, offset): (&[Series], usize, u64),
        packed: bool,
        schema: &Arc<Schema>,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let Self { data, layout } = self;
        layout.paired = true;
        if packed {
            let places =
                crate::typed::pack_series(&series.iter().collect::<Vec<_>>(), rows, data).into_iter().enumerate();
            layout.clear();
            layout.rows.extend(places.map(|(row, place)| span(place, row, series.len(), row as u32)));
        } else if layout.rows.len() != rows {
            (*data, layout.rows) =
                (vec![b'\n'], (0..rows).map(|row| span([0; 2], row, series.len(), row as u32)).collect());
        }
        Batch::lend_typed((data, offset), layout, (series, None), schema, each)
    }
}
