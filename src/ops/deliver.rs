//! Where the rows of a command go: a stream, a file, sorted parts, or a file for each value of a column.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::convert::Conversion;
use super::partition::Namer;
use super::reread::Reread;
use super::source::Source;
use crate::frame::Frame;
use crate::table::Header;
use crate::{
    Balance, Compression, Config, Data, Encode, Encoder, Error, Format, Job, Output, OutputFormat, PartWriter, Report,
};
use crate::{Emitter, Result, TaskResult};

/// Where a built-in job writes.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// A file, or the folder for `parts` or `partition_by`. By default, standard output.
    pub path: Option<PathBuf>,
    /// Writes this many files, which in order are the whole result.
    pub parts: Option<usize>,
    /// Writes as many such files as it takes, each of up to this many bytes before compression.
    pub part_size: Option<u64>,
    /// `COL[:PERIOD],...`: writes a file for each value of these columns of the result, with a folder level for each.
    pub partition_by: Option<String>,
    /// Names those folders `COL=VALUE`, with one file in the last.
    pub hive: bool,
    /// The format of the result. By default that of the path's extension, else that of the input; but Parquet goes to
    /// standard output as CSV.
    pub format: Option<Format>,
    /// `COL:TYPE,...`: the types of these columns of the result. The others keep theirs, or get one that holds every cell.
    pub types: Option<String>,
    /// Writes Parquet with only the encodings of its first version, for Impala and for Spark before 3.3.
    pub parquet_v1: bool,
    /// `[NAME=]COL[:TYPE],...`: the only columns to write, for a job that moves or joins records.
    pub columns: Option<String>,
    /// `COL,...`: the columns to leave out, for such a job.
    pub drop: Option<String>,
    /// In place of standard output, the stream of [`ArrowOutput::of`](crate::arrow::ArrowOutput::of).
    #[cfg(feature = "parquet")]
    pub sink: Option<crate::columnar::stream::ArrowSink>,
}

/// Gives the lines that each file starts with. It is called once all the input has been read.
pub(super) type Heading = Arc<dyn Fn() -> Result<Vec<u8>> + Send + Sync>;

/// Writes rows that are made already.
#[derive(Clone)]
pub(super) struct Rows {
    /// What to end each with, unless they bring their own ends.
    pub(super) end: Option<u8>,
    pub(super) top: Heading,
}

/// Writes rows of CSV or TSV, with the quotes that a row needs to be read back as a record.
#[derive(Clone)]
struct ProtectedRows {
    rows: Rows,
    source: Source,
    /// A row that is only moved keeps its bytes, unless it is the last of a file.
    computed: bool,
    /// It is known once the first row comes.
    header: Option<Arc<Option<Header>>>,
    /// The length of the last row, if that can be taken back; and else the row, if it may need quotes.
    last_len: usize,
    held: Vec<u8>,
}

impl<V: Pair + ?Sized> OutputFormat<[u8], V> for ProtectedRows {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        OutputFormat::<[u8], ()>::begin(&mut self.rows, out)
    }

    #[inline]
    fn write(&mut self, key: &[u8], value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let (row, header) = match &self.header {
            Some(header) => (V::split(key, value).1, header),
            None => {
                let line = if self.computed { (self.rows.top)()? } else { self.source.table.header_line() };
                let header = Header::written(&line, &self.source.writer());
                (V::split(key, value).1, &*self.header.insert(Arc::new(header)))
            }
        };
        let Some(header) = &**header else { return Ok(out.put(row)?) };
        if !self.held.is_empty() {
            out.put(&std::mem::take(&mut self.held))?;
        }
        let protected = if self.computed { header.protect(row) } else { None };
        let row = protected.as_deref().unwrap_or(row);
        self.last_len = if row.len() <= out.room() { row.len() } else { 0 };
        if self.last_len == 0 && header.protect_last(row).is_some() {
            self.held = row.into();
            return Ok(());
        }
        Ok(out.put(row)?)
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let row = [out.take_back(std::mem::take(&mut self.last_len)), std::mem::take(&mut self.held)].concat();
        match self.header.as_deref().and_then(|header| header.as_ref()?.protect_last(&row)) {
            Some(protected) => out.put_last(row, protected),
            None => out.put(&row)?,
        }
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        OutputFormat::<[u8], ()>::end(&mut self.rows, out)
    }
}

impl OutputFormat<[u8], ()> for Rows {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        Ok(out.put(&(self.top)()?)?)
    }

    #[inline]
    fn write(&mut self, row: &[u8], (): &(), out: &mut PartWriter<'_>) -> TaskResult {
        out.put(row)?;
        Ok(self.end.map_or(Ok(()), |end| out.put(&[end]))?)
    }

    /// A job with no shuffle has begun its file before it read any row, so what only all of them show is checked here.
    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok((self.top)().map(drop)?)
    }
}

/// With a file's name as the key.
impl OutputFormat<[u8], [u8]> for Rows {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        OutputFormat::<[u8], ()>::begin(self, out)
    }

    fn write(&mut self, _: &[u8], row: &[u8], out: &mut PartWriter<'_>) -> TaskResult {
        self.write(row, &(), out)
    }
}

/// The value of the pairs that a job ends in: nothing after a row, or a row after the path of its file.
pub(super) trait Pair: Data {
    const IS_NAMED: bool;

    /// The path and the row.
    fn split<'a>(key: &'a [u8], value: &'a Self) -> (&'a [u8], &'a [u8]);

    fn emit(path: &[u8], row: &[u8], out: &mut Emitter<'_, [u8], Self>) -> TaskResult;

    /// Where `writer` writes them, as `format`.
    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], Self> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], Self>>;
}

impl Pair for () {
    const IS_NAMED: bool = false;

    #[inline(always)]
    fn split<'a>(row: &'a [u8], (): &'a ()) -> (&'a [u8], &'a [u8]) {
        (&[], row)
    }

    #[inline(always)]
    fn emit(_: &[u8], row: &[u8], out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        out.emit(row, ())
    }

    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], ()> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], ()>> {
        to.output(writer, &suffix(format))
    }
}

impl Pair for [u8] {
    const IS_NAMED: bool = true;

    fn split<'a>(path: &'a [u8], row: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        (path, row)
    }

    fn emit(path: &[u8], row: &[u8], out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        out.emit(path, row)
    }

    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], [u8]> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], [u8]>> {
        let (path, compression) = to.folder(&suffix(format))?;
        let output = Output::by_key(path, writer).with_paths().suffix(suffix(format)).compress(compression);
        Ok(if to.hive { output.in_folders("part-00000") } else { output })
    }
}

/// What the names of files in `format` end in.
fn suffix(format: Format) -> String {
    if format.is_target() { format!(".{}", format.name()) } else { String::new() }
}

/// Fails if a file at `path` would pass for something else than its format, which has that `suffix`.
fn check_name(path: &Path, suffix: &str) -> Result<()> {
    match Compression::of_path(path) {
        _ if suffix != self::suffix(Format::Parquet) => crate::input::check_text_output(path),
        Some(_) => {
            Err(Error::usage("Parquet compresses its own pages, and no program reads it inside other compression"))
        }
        None => Ok(()),
    }
}

/// A key or value that a closure writes in place.
pub(super) struct EncodeWith<F>(pub(super) F);

impl<F: Fn(&mut Encoder<'_>) -> Result<()>> Encode<[u8]> for EncodeWith<F> {
    #[inline(always)]
    fn encode(&self, out: &mut Encoder<'_>, _: bool) -> Result<()> {
        self.0(out)
    }
}

/// A row of a frame as it was in its file, with a line end.
pub(super) struct Verbatim<'f, 'a>(pub(super) &'f Frame<'a>, pub(super) usize);

impl Encode<[u8]> for Verbatim<'_, '_> {
    #[inline(always)]
    fn encode(&self, out: &mut Encoder<'_>, _: bool) -> Result<()> {
        let (batch, row) = (self.0.batch, &self.0.rows[self.1]);
        match crate::text::slice(batch.data(), [row.start, row.stop]) {
            line @ [.., b'\n'] => out.raw(line),
            _ => [batch.text(row), batch.line_end(row)].into_iter().for_each(|part| out.raw(part)),
        }
        Ok(())
    }
}

impl Destination {
    /// Prepares the last shuffle of a job for parts that have nearly as many keys each.
    pub(super) fn divide<'a, K: Data + ?Sized, V: Data + ?Sized>(&self, job: Job<'a, K, V>) -> Job<'a, K, V> {
        self.parts.into_iter().fold(job, |job, count| job.even_partitions(count, Balance::Keys))
    }

    /// The same for a shuffle that combines nothing, and makes a row of each pair.
    pub(super) fn divide_records<'a, K: Data + ?Sized, V: Data + ?Sized>(&self, job: Job<'a, K, V>) -> Job<'a, K, V> {
        self.parts.into_iter().fold(job, |job, count| job.even_partitions(count, Balance::Pairs))
    }

    /// Whether the result is cut into parts, each of which is begun only once all the input has been read.
    pub(super) fn has_parts(&self) -> bool {
        self.parts.is_some() || self.part_size.is_some()
    }

    /// The folder, and the compression that its name asks for.
    fn folder(&self, suffix: &str) -> Result<(&PathBuf, Option<Compression>)> {
        let path =
            self.path.as_ref().filter(|path| path.as_os_str() != "-").ok_or_else(|| {
                Error::usage("--parts, --part-size and --partition-by write a folder; name it with -o")
            })?;
        if (self.has_parts() && self.partition_by.is_some()) || (self.parts.is_some() && self.part_size.is_some()) {
            return Err(Error::usage("--parts, --part-size and --partition-by do not go together"));
        }
        check_name(path, suffix)?;
        Ok((path, Compression::of_path(path)))
    }

    /// A stream, a file, or parts whose names end in `suffix`.
    fn output<'a>(&self, writer: impl OutputFormat<[u8], ()> + 'a, suffix: &str) -> Result<Output<'a, [u8], ()>> {
        #[cfg(feature = "parquet")]
        if let Some(sink) = &self.sink {
            if self.path.is_some() || self.has_parts() || self.format != Some(Format::Parquet) {
                return Err(Error::usage("a result that is an Arrow stream has no path, parts or other format"));
            }
            return Ok(Output::writer(sink.pipe.clone(), writer));
        }
        Ok(match (&self.path, self.has_parts()) {
            (_, true) => {
                let (path, compression) = self.folder(suffix)?;
                Output::folder(path, writer).suffix(suffix).compress(compression).part_size(self.part_size)
            }
            (Some(path), false) if path.as_os_str() != "-" => {
                check_name(path, suffix)?;
                Output::file(path, writer)
            }
            _ => Output::stdout(writer),
        })
    }

    /// Runs a job whose rows are lines into a stream, a file, or parts whose names end in `suffix`.
    pub(super) fn write(&self, job: Job<'_, [u8], ()>, rows: Rows, suffix: &str, config: &Config) -> Result<Report> {
        if self.format.is_some() || self.types.is_some() {
            return Err(Error::usage("the result is plain lines, so --to and --types have no columns to convert"));
        }
        #[cfg(feature = "hbase")]
        if let Some(table) = self.table()? {
            return super::load::lines(job, &table, rows, config);
        }
        let (job, rows) = match rows.end.filter(|_| self.part_size.is_some()) {
            // A row's end counts towards the size of its part.
            Some(end) => {
                let ended = move |_: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], ()>| {
                    let write = |ended: &mut Encoder<'_>| {
                        ended.raw(row);
                        ended.byte(end);
                        Ok(())
                    };
                    out.emit_with(write, ())
                };
                (job.then(ended), Rows { end: None, ..rows })
            }
            None => (job, rows),
        };
        job.write(config, self.output(rows, suffix)?)
    }

    /// The format that it names, itself or by its extension.
    pub(super) fn target(&self) -> Option<Format> {
        self.format.or_else(|| Format::of_path(self.path.as_deref()?))
    }

    /// Fails if a job could not start to write there. That is asked ahead of the jobs that come before that one.
    pub(super) fn check(&self, config: &Config) -> Result<()> {
        let (rows, format) = (Rows { end: None, top: Arc::new(|| Ok(Vec::new())) }, self.target().unwrap_or_default());
        match &self.path {
            Some(path) if crate::store::is_table(path) => Ok(()),
            Some(_) if self.partition_by.is_some() => <[u8]>::output(self, rows, format)?.check(config),
            Some(_) => <()>::output(self, rows, format)?.check(config),
            None => Ok(()),
        }
    }

    /// Runs a job whose rows are in the format of `source`, and are `computed` or moved.
    pub(super) fn write_table(
        &self,
        job: Job<'_, [u8], ()>,
        source: &Source,
        computed: bool,
        top: Heading,
        config: &Config,
    ) -> Result<Report> {
        if self.hive && self.partition_by.is_none() {
            return Err(Error::usage("--hive needs --partition-by"));
        }
        let result = Reread { source: source.clone(), computed, top: top.clone() };
        #[cfg(feature = "hbase")]
        if let Some(table) = self.table()? {
            return super::load::records(job, &table, result, config);
        }
        let (own, rows) = (result.format(), Rows { end: None, top });
        let target = source.target.unwrap_or(own);
        let is_converted = target != own || own == Format::Parquet || self.types.is_some();
        let conversion = |told| Conversion::new(result.clone(), target, self, told);
        let namer = self.partition_by.is_some().then(|| Namer::new(result.clone(), self, config)).transpose()?;
        let is_protected =
            matches!(own, Format::Csv | Format::Tsv) && (computed || source.tables().skip_footer != Some(0));
        let protected = |rows| ProtectedRows {
            rows,
            source: source.clone(),
            computed,
            header: None,
            last_len: 0,
            held: Vec::new(),
        };
        if self.parquet_v1 && target != Format::Parquet {
            return Err(Error::usage("--parquet-v1 needs a result in Parquet"));
        }
        match (namer, is_converted) {
            (None, false) if is_protected => job.write(config, <()>::output(self, protected(rows), own)?),
            (Some(namer), false) if is_protected => {
                job.then(namer).write(config, <[u8]>::output(self, protected(rows), own)?)
            }
            (None, false) => job.write(config, <()>::output(self, rows, own)?),
            (None, true) => conversion(Vec::new())?.write(job, self, config),
            (Some(namer), false) => job.then(namer).write(config, <[u8]>::output(self, rows, own)?),
            (Some(namer), true) => conversion(namer.told())?.write(job.then(namer), self, config),
        }
    }
}
