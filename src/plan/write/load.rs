//! A command's result as rows of an HBase table: the first field is the row's key, and the others are its cells.

use super::destination::{Destination, Pair};
use super::sink::{Kind, Sink};
use crate::cluster::hbase::{FieldWriter, Loader};
use crate::frame::{Columns, Form, Item, Relation, StepId, Target};
use crate::io::store;
use crate::plan::run::Run;
use crate::value::typed::packed::{self, Cell};
use crate::{Config, Error, Format, Job, OutputFormat, PartWriter, Report, Result, TaskResult};

impl Destination {
    /// The table that the path names, if it names one.
    pub(super) fn table(&self) -> Result<Option<Loader>> {
        let url = self.path.as_deref().filter(|path| store::is_table(path));
        if url.is_some() && (self.has_parts() || self.partition_by.is_some()) {
            return Err(Error::usage("--parts and --partition-by write a folder, and not a table"));
        }
        url.map(Loader::of_url).transpose()
    }
}

/// Loads lines that have no format, and so are split at tabs.
pub(super) fn lines(job: Job<'_, [u8], ()>, table: &Loader, config: &Config) -> Result<Report> {
    let mut writer = table.rows();
    let write = move |line: &[u8], (): &(), out: &mut PartWriter<'_>| -> TaskResult {
        Ok(writer.write(line.split(|&byte| byte == b'\t'), out)?)
    };
    job.write(config, table.output(write))
}

pub(super) fn sink(columns: &mut Columns, step: StepId, relation: &Relation, target: Option<Format>) -> Result<Sink> {
    if relation.format() == Format::Parquet || target.is_some() {
        return Err(Error::usage("a table is written from lines, CSV or TSV, and with no --to"));
    }
    let has_text = |item: &Item| {
        item.column()
            .map_or(!matches!(item, Item::Members(_)), |own| !matches!(columns[own].form, Form::Json | Form::Typed))
    };
    if relation.is_json() || !relation.items.iter().all(has_text) {
        return Err(Error::usage("JSON Lines cannot be written to a table, because its fields have no order"));
    }
    relation.read_all_fields(columns);
    let row = columns.row(step, relation, Target::Packed { is_result: true });
    Ok(Sink {
        cells: vec![row],
        typed: Vec::new(),
        levels: Vec::new(),
        format: relation.format(),
        kind: Kind::Cells,
        checks: Vec::new(),
    })
}

/// Loads rows of packed cells.
pub(super) fn cells<V: Pair + ?Sized>(
    job: Job<'_, [u8], V>,
    to: &Destination,
    run: &Run,
    config: &Config,
) -> Result<Report> {
    let table = to.table()?.ok_or_else(|| Error::usage("the output is no table"))?;
    job.write(config, table.output(Fields(table.rows(), run)))
}

#[derive(Clone)]
struct Fields<'r>(FieldWriter, &'r Run);

impl<V: Pair + ?Sized> OutputFormat<[u8], V> for Fields<'_> {
    fn write(&mut self, key: &[u8], value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let cells = packed::cells(V::row(key, value)).map(|cell| if let Cell::Text(text) = cell { text } else { &[] });
        self.1.sent.make_final();
        Ok(self.0.write(cells, out)?)
    }

    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok(self.1.check()?)
    }
}
