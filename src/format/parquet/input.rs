//! A dataset as the input of a job. A split is a row group, or a range of the rows of a large one.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::dataset::{Dataset, keys, size_of_group};
use super::footer::{File, FileSchema};
use super::read::{Group, Pool, Reader};
use super::{calendar, statistics};
use crate::base::memory::MIB;
use crate::format::text::folders;
use crate::value::typed::packed::Cell;
use crate::value::typed::{ColumnBatch, Decoded, Field, Kind, Series};
use crate::{Config, Error, Input, InputSize, Place, Result, Signature, Split, TaskResult};

/// A row group is cut into splits of this size or more. Each decodes the dictionaries and a page of every column anew.
const SPLIT_SIZE: u64 = 32 * MIB as u64;

/// So many rows of a row group stand for it in a sample.
const SAMPLE_ROWS: u64 = 1024;

/// Takes a batch of two rows, the least and the greatest values of a row group, and tells whether to read the group.
pub(crate) type Pruner = Box<dyn Fn(&ColumnBatch<'_>) -> bool + Send + Sync>;

/// The row groups of a file that are to be read.
pub(super) struct RowGroupSelection {
    pub(super) member: usize,
    /// Where the file is read from and the position of its first row, if the files before it are not all read.
    pub(super) location: Option<(PathBuf, u64)>,
    /// A group is among them if the sizes of those before it add up to a number in this range.
    pub(super) groups: Range<u64>,
    /// Whether only the first rows of each are read.
    pub(super) is_sample: bool,
}

pub(crate) struct RowGroups {
    pub(super) dataset: Arc<Dataset>,
    /// What has not been begun, and the size of all.
    pub(super) portions: VecDeque<RowGroupSelection>,
    pub(super) size: u64,
    /// The table's columns that are read, in order.
    wanted: Arc<[usize]>,
    pruner: Option<Pruner>,
    /// Set once it is open.
    shared: Option<(Arc<Pool>, Arc<Config>)>,
    /// The file that is being cut, with its next row group.
    file: Option<(Arc<Open>, usize)>,
    /// The row group that is being cut, with its next split.
    group: Option<(Arc<Group>, u64)>,
    /// The rows of the files before, and of this file's row groups before.
    base: u64,
    first: u64,
    /// The size of those row groups.
    passed: u64,
}

/// A file, and where it has the columns of the table.
struct Open {
    portion: RowGroupSelection,
    file: Arc<File>,
    schema: Arc<FileSchema>,
    /// The file's columns that are read, in order.
    read: Vec<usize>,
    /// Each wanted column of the table, and where its values come from.
    wanted: Vec<(usize, Origin)>,
}

enum Origin {
    /// Its place among the columns that are read.
    Read(usize),
    /// The file lacks it. The name of a folder may give it a value.
    Constant(Option<Vec<u8>>),
}

impl Open {
    /// So many `rows` from `start` on of the wanted column at `place`. `fields` are those of the table.
    fn decode(&self, (reader, fields): (&Reader, &[Field]), place: usize, start: u64, rows: usize) -> Result<Decoded> {
        let (field, origin) = (&fields[self.wanted[place].0], &self.wanted[place].1);
        let series = match *origin {
            Origin::Read(index) => match (reader.take(index, start, rows)?, &self.schema.fields[self.read[index]].kind)
            {
                (decoded, own) if *own == field.kind => return Ok(decoded),
                (decoded, own) => decoded.select(None).widened(own, &field.kind).map(Series::into_owned),
            },
            Origin::Constant(ref value) => {
                Series::unpack(&field.kind, rows, |_| value.as_deref().map_or(Cell::Null, Cell::Text))
            }
        };
        series.map(Decoded::Plain).map_err(|why| field.blame(why))
    }
}

impl RowGroups {
    /// Reads the `wanted` columns of `dataset`.
    pub(crate) fn new(dataset: Arc<Dataset>, wanted: Arc<[usize]>, pruner: Option<Pruner>) -> Self {
        let whole = |member| RowGroupSelection { member, location: None, groups: 0..u64::MAX, is_sample: false };
        let (portions, size) = ((0..dataset.members.len()).map(whole).collect(), dataset.size);
        let (shared, file, group, base, first, passed) = Default::default();
        Self { dataset, portions, size, wanted, pruner, shared, file, group, base, first, passed }
    }

    fn begin_file(&self, portion: RowGroupSelection, config: &Config) -> Result<Open> {
        let member = &self.dataset.members[portion.member];
        let file = member.open(portion.location.as_ref().map_or(&member.path, |(path, _)| path), config)?;
        if file.hash != member.hash {
            return Err(Error::io("read", &file.name, std::io::Error::other("it changed after the job had started")));
        }
        let schema = file.schema(self.dataset.int96, &self.dataset.last_schema)?;
        let own: HashMap<_, _> = keys(&schema.fields).zip(0..).collect();
        let (keys, levels): (Vec<_>, _) = (keys(&self.dataset.fields).collect(), folders::levels(&member.path));
        let column_of = |key: &(String, usize)| {
            own.get(key)
                .copied()
                .filter(|&column: &usize| schema.fields[column].kind != Kind::Null && !member.void.contains(&key.0))
        };
        let mut read: Vec<_> = self.wanted.iter().filter_map(|&index| column_of(&keys[index])).collect();
        read.sort_unstable();
        let origin = |key: &(String, usize)| match column_of(key) {
            Some(column) => Origin::Read(read.partition_point(|&own| own < column)),
            None => Origin::Constant(folders::value_of(&levels, &key.0).map(Vec::from)),
        };
        let wanted = self.wanted.iter().map(|&index| (index, origin(&keys[index]))).collect();
        Ok(Open { portion, file, schema, read, wanted })
    }

    /// Whether the statistics of a row group leave it open that a row counts.
    fn may_count(&self, open: &Open, group: &Group) -> Result<bool> {
        let Some(pruner) = &self.pruner else { return Ok(true) };
        let (chunks, writer) = (group.metadata.row_group(0).columns(), group.metadata.file_metadata().created_by());
        let roots: Vec<_> = (0..chunks.len()).map(|leaf| open.schema.parquet.get_column_root_idx(leaf)).collect();
        let series = open.wanted.iter().map(|(index, origin)| {
            let kind = &self.dataset.fields[*index].kind;
            let is_sure = |[least, _]: &[Cell<'_>; 2]| !(open.schema.is_legacy && calendar::is_ancient(kind, *least));
            let bounds = match *origin {
                Origin::Read(index) if open.schema.fields[open.read[index]].kind == *kind => {
                    let chunk = roots.binary_search(&open.read[index]).ok().map(|leaf| &chunks[leaf]);
                    chunk.and_then(|chunk| statistics::bounds(chunk, kind, writer.unwrap_or_default())).filter(is_sure)
                }
                Origin::Constant(Some(ref value)) => Some([Cell::Text(value); 2]),
                _ => None,
            };
            Series::unpack(kind, 2, |row| bounds.map_or(Cell::Null, |bounds| bounds[row]))
        });
        let columns = series.collect::<Result<Vec<_>, _>>();
        Ok(columns.ok().is_none_or(|columns| pruner(&ColumnBatch::new(columns, 2))))
    }
}

impl Input for RowGroups {
    type Record = ColumnBatch<'static>;
    type Split = RowRange;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let Dataset { fields, unreadable, largest_group, longest_footer, .. } = &*self.dataset;
        let is_wanted = |name: &String| self.wanted.iter().any(|&index| fields[index].name == *name);
        if let Some((_, error)) = unreadable.iter().find(|(name, _)| is_wanted(name)) {
            return Err(error.copy());
        }
        // A plan sets room aside for one record of the longest size. That is part of the pool, as a record lies in a page.
        let (budget, spare) = (config.budget() as u64, config.max_record() as u64);
        let share = largest_group / fields.len().max(1) as u64 * self.wanted.len() as u64;
        // Decoded, a dictionary takes several times its bytes. Readers that have too little memory take turns.
        let wanted = (4 * share).saturating_mul(config.max_threads() as u64);
        let memory = wanted.saturating_sub(spare).min(budget / 8);
        self.shared = Some((Pool::new(memory + spare), Arc::new(config.clone())));
        Ok(InputSize { bytes: Some(self.size), splits: None, memory: memory as usize + longest_footer })
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::io::input::Divisible> {
        Ok(self)
    }

    fn next_split(&mut self, _: usize) -> Result<Option<RowRange>> {
        let (pool, config) =
            self.shared.clone().ok_or_else(|| Error::usage("an input was read before it was opened"))?;
        loop {
            let Some((open, index)) = self.file.clone().filter(|(open, index)| *index < open.file.groups().len())
            else {
                (self.base, self.file) = (self.base.wrapping_add(std::mem::take(&mut self.first)), None);
                let Some(portion) = self.portions.pop_front() else { return Ok(None) };
                (self.base, self.passed) = (portion.location.as_ref().map_or(self.base, |(_, base)| *base), 0);
                self.file = Some((Arc::new(self.begin_file(portion, &config)?), 0));
                continue;
            };
            let entry = &open.file.groups()[index];
            let size = size_of_group(entry, open.schema.fields.len());
            let (most, count) = if open.portion.is_sample { (1, SAMPLE_ROWS) } else { (entry.rows >> 16, u64::MAX) };
            let (splits, count) = ((size / SPLIT_SIZE).min(most).max(1).min(entry.rows), entry.rows.min(count));
            let cut = match self.group.take() {
                None if open.portion.groups.contains(&self.passed) => {
                    let group = open.file.group(index, &open.schema)?;
                    self.may_count(&open, &group)?.then(|| (Arc::new(group), 0))
                }
                cut => cut,
            };
            let Some((group, split)) = cut.filter(|(_, split)| *split < splits) else {
                (self.first, self.file) = (self.first.wrapping_add(entry.rows), Some((open.clone(), index + 1)));
                self.passed += size;
                continue;
            };
            self.group = Some((group.clone(), split + 1));
            let each = count / splits;
            let rows = split * each..if split + 1 == splits { count } else { (split + 1) * each };
            let (fields, size, base, first) = (self.dataset.fields.clone(), size / splits, self.base, self.first);
            return Ok(Some(RowRange { open, group, rows, size, base, first, fields, pool, config }));
        }
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.dataset.members.iter().try_for_each(|member| {
            if member.is_stream() {
                return Err(Signature::refuse(&member.path.display().to_string()));
            }
            signature.add(member.hash.to_le_bytes());
            signature.add_file(&member.path)
        })
    }
}

/// Some rows of a row group. The offset of a row is its number in its file, from 0.
pub(crate) struct RowRange {
    open: Arc<Open>,
    group: Arc<Group>,
    rows: Range<u64>,
    size: u64,
    base: u64,
    /// The offset of the first row of the group.
    first: u64,
    /// Those of the table.
    fields: Arc<[Field]>,
    pool: Arc<Pool>,
    config: Arc<Config>,
}

impl RowRange {
    /// The column that takes the fewest bytes, whose pages confirm the number of rows if no other is read.
    fn cheapest(&self) -> Option<usize> {
        let (parquet, schema) = (self.group.metadata.file_metadata().schema_descr(), &self.open.schema);
        let chunks = self.group.metadata.row_group(0).columns().iter().enumerate();
        let sizes = chunks.map(|(leaf, chunk)| (chunk.uncompressed_size(), parquet.get_column_root_idx(leaf)));
        sizes
            .filter(|(_, column)| !schema.unreadable.contains(&schema.fields[*column].name))
            .min()
            .map(|(_, column)| column)
    }

    fn read_batches(&self, each: &mut dyn FnMut(&ColumnBatch<'static>) -> TaskResult) -> TaskResult {
        let columns =
            if self.open.read.is_empty() { self.cheapest().into_iter().collect() } else { self.open.read.clone() };
        let (reader, mut rows) =
            (Rc::new(self.group.reader(&columns, self.rows.clone(), &self.pool, &self.config)?), self.rows.clone());
        while !rows.is_empty() {
            self.config.cancel.check()?;
            let ((len, longest), start) = (reader.fit(rows.clone(), self.config.max_record())?, rows.start);
            let (open, reader, fields) = (self.open.clone(), reader.clone(), self.fields.clone());
            let decode = move |place| open.decode((&reader, &fields), place, start, len);
            ColumnBatch::deferred(self.open.wanted.len(), len, decode)
                .at(self.first + start, longest)
                .lend(&mut *each)?;
            rows.start += len as u64;
        }
        Ok(())
    }
}

impl Split for RowRange {
    type Record = ColumnBatch<'static>;

    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, mut each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult {
        self.read_batches(&mut |batch| each(batch.offset, batch))
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.open.file.name)
    }

    fn base(&self) -> u64 {
        self.base
    }

    /// A row stands for a line.
    fn locate(&self, offset: Option<u64>) -> Place {
        Place { file: self.file().map(Into::into), line: offset.map(|row| row + 1), offset: None }
    }
}
