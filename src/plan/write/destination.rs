//! Where the rows of a command go: a stream, a file, sorted parts, or a file for each value of a column.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::screen::Screen;
use crate::format::text::Top;
use crate::format::text::escapes::split_unescaped;
use crate::io::output::{Overwrite, find_files};
use crate::plan::step::Parts;
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, Number};
use crate::value::time;
use crate::{
    Compression, Config, Data, Emitter, Encoder, Error, Format, Job, Output, OutputFormat, PartWriter, Report, Result,
    TaskResult,
};

/// Where a built-in job writes.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// A file, or the folder for `parts` or `partition_by`. By default, standard output.
    pub path: Option<PathBuf>,
    /// Writes this many files, which in order are the whole result.
    pub parts: Option<usize>,
    /// Writes as many such files as it takes, each of up to this many bytes; with `partition_by`, in each partition. Text is counted before compression.
    pub part_size: Option<u64>,
    /// `COL[:PERIOD],...`: writes a file for each value of these columns of the result, with a folder level for each.
    pub partition_by: Option<String>,
    /// Names those folders `COL=VALUE`, with one file in the last.
    pub hive: bool,
    /// Replaces a local folder that is there, as a whole and at once. It may be the input. One that holds other files than a dataset's
    /// is refused. With no parts or partitions, the new folder has one file.
    pub overwrite: bool,
    /// Replaces in that way each partition that the result has, and keeps the others.
    pub overwrite_partitions: bool,
    /// Writes an aligned table, in place of text in a format.
    pub screen: Option<Screen>,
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
    pub sink: Option<crate::format::arrow::ArrowSink>,
}

/// Writes plain lines under those that stay on top, and ends each with any `end`.
#[derive(Clone)]
struct PlainLines<'t> {
    end: Option<u8>,
    top: &'t Top,
}

impl OutputFormat<[u8], ()> for PlainLines<'_> {
    fn begin(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        Ok(out.put(&self.top.bytes())?)
    }

    #[inline]
    fn write(&mut self, line: &[u8], (): &(), out: &mut PartWriter<'_>) -> TaskResult {
        out.put(line)?;
        Ok(self.end.map_or(Ok(()), |end| out.put(&[end]))?)
    }
}

/// The value of the pairs that a job ends in: nothing after a row, or a row after the path of its file.
pub(super) trait Pair: Data {
    fn row<'a>(key: &'a [u8], value: &'a Self) -> &'a [u8];

    /// Where `writer` writes them, as `format`.
    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], Self> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], Self>>;
}

impl Pair for () {
    #[inline(always)]
    fn row<'a>(row: &'a [u8], (): &'a ()) -> &'a [u8] {
        row
    }

    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], ()> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], ()>> {
        // Rows that have waited in a temporary file are written by a map, but their parts are named like any others.
        Ok(to.output(writer, &suffix(format))?.prefix("part-r-"))
    }
}

impl Pair for [u8] {
    fn row<'a>(_: &'a [u8], row: &'a [u8]) -> &'a [u8] {
        row
    }

    fn output<'a>(
        to: &Destination,
        writer: impl OutputFormat<[u8], [u8]> + 'a,
        format: Format,
    ) -> Result<Output<'a, [u8], [u8]>> {
        let (path, compression) = to.folder(&suffix(format))?;
        let output = Output::by_path(path, writer).suffix(suffix(format)).compress(compression);
        let output = output.part_size(to.part_size).overwriting(to.overwriting()?);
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
        _ if suffix != self::suffix(Format::Parquet) => crate::io::input::check_text_output(path),
        Some(_) => {
            Err(Error::usage("Parquet compresses its own pages, and no program reads it inside other compression"))
        }
        None => Ok(()),
    }
}

/// The same bytes for each spelling of a number, a time or a boolean in the name of a partition.
fn canonical(value: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(number) = Number::parse(value, Marks::Given(b'.')).and_then(|number| Decimal::of(&number)) {
        number.trimmed().write(&mut bytes);
    } else if let Some(time) = time::parse_iso(value).map(|time| time.instant(None)) {
        bytes = format!("time {} {}", time.seconds, time.nanos).into();
    } else {
        let is_boolean = value.eq_ignore_ascii_case(b"true") || value.eq_ignore_ascii_case(b"false");
        bytes = if is_boolean { value.to_ascii_lowercase() } else { value.into() };
    }
    bytes
}

impl Destination {
    /// `config` with a list of what the folder has now, if that is to be overwritten by a plan that reads `inputs`.
    pub(crate) fn prepared(&self, config: &Config, inputs: &[PathBuf]) -> Result<Config> {
        let folder = self.path.as_ref().filter(|path| (self.overwrite || self.overwrite_partitions) && path.is_dir());
        let found = folder.map(|path| find_files(path, inputs).map_err(|cause| Error::io("replace", path, cause)));
        Ok(Config { overwritten: found.transpose()?.map(Arc::new), ..config.clone() })
    }

    pub(crate) fn parts(&self) -> Parts {
        Parts { count: self.parts, are_wanted: self.has_parts() }
    }

    /// Whether the result is cut into parts, each of which is begun only once all the input has been read.
    pub(crate) fn has_parts(&self) -> bool {
        self.parts.is_some() || self.size_of_parts().is_some()
    }

    /// The most bytes of a part, if the result is one series of parts that are cut by that.
    pub(super) fn size_of_parts(&self) -> Option<u64> {
        const UNLIMITED: u64 = 1 << 60;
        let is_folder = |path: &PathBuf| match path.metadata() {
            Ok(metadata) => metadata.is_dir(),
            Err(_) => {
                path.as_os_str() != "-"
                    && (path.extension().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/"))
            }
        };
        let is_one_part = self.overwrite && self.parts.is_none() && self.path.as_ref().is_some_and(is_folder);
        self.part_size.or(is_one_part.then_some(UNLIMITED)).filter(|_| self.partition_by.is_none())
    }

    fn overwriting(&self) -> Result<Option<Overwrite>> {
        match (self.overwrite, self.overwrite_partitions, &self.partition_by) {
            (true, true, _) => Err(Error::usage("--overwrite and --overwrite-partitions do not go together")),
            (_, true, None) => Err(Error::usage("--overwrite-partitions needs --partition-by")),
            (_, true, Some(columns)) => {
                Ok(Some(Overwrite::Partitions { levels: split_unescaped(columns, b',').count(), canonical }))
            }
            (is_whole, ..) => Ok(is_whole.then_some(Overwrite::Folder)),
        }
    }

    /// The folder, and the compression that its name asks for.
    fn folder(&self, suffix: &str) -> Result<(&PathBuf, Option<Compression>)> {
        let path =
            self.path.as_ref().filter(|path| path.as_os_str() != "-").ok_or_else(|| {
                Error::usage("--parts, --part-size and --partition-by write a folder; name it with -o")
            })?;
        if self.parts.is_some() && (self.partition_by.is_some() || self.part_size.is_some()) {
            return Err(Error::usage("--parts goes with neither --part-size nor --partition-by"));
        } else if path.is_dir() && !self.overwrite && !self.overwrite_partitions {
            let why = format!("the output folder {} exists", path.display());
            return Err(Error::usage(why).advise("remove it, name another, or say --overwrite"));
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
        let overwrite = self.overwriting()?;
        Ok(match (&self.path, self.has_parts()) {
            (_, true) => {
                let (path, compression) = self.folder(suffix)?;
                Output::folder(path, writer)
                    .suffix(suffix)
                    .compress(compression)
                    .part_size(self.size_of_parts())
                    .overwriting(overwrite)
            }
            (Some(path), false) if path.as_os_str() != "-" => {
                check_name(path, suffix)?;
                Output::file(path, writer)
            }
            _ => Output::stdout(writer),
        })
    }

    /// Fails if it asks for what only a result with columns has.
    pub(crate) fn check_plain(&self) -> Result<()> {
        if self.format.is_some() || self.types.is_some() || self.screen.is_some_and(|own| own.is_forced) {
            return Err(Error::usage("the result is plain lines, so --to and --types have no columns to convert"));
        }
        Ok(())
    }

    /// Runs a job whose pairs are plain lines without their `end`.
    pub(crate) fn write_lines(&self, job: Job<'_, [u8], ()>, end: u8, top: &Top, config: &Config) -> Result<Report> {
        self.check_plain()?;
        #[cfg(feature = "hbase")]
        if let Some(table) = self.table()? {
            return super::load::lines(job, &table, config);
        }
        let (job, end) = match self.size_of_parts().map(|_| end) {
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
                (job.then(ended), None)
            }
            None => (job, Some(end)),
        };
        job.write(config, self.output(PlainLines { end, top }, "")?)
    }

    /// The format that it names, itself or by its extension.
    pub(crate) fn target(&self) -> Option<Format> {
        self.format.or_else(|| Format::of_path(self.path.as_deref()?))
    }

    /// Fails if a job could not start to write there. That is asked ahead of the jobs that come before that one.
    pub(in crate::plan) fn check(&self, config: &Config) -> Result<()> {
        fn open<V: Pair + ?Sized>(to: &Destination, config: &Config) -> Result<()> {
            let nothing = |_: &[u8], _: &V, _: &mut PartWriter<'_>| -> TaskResult { Ok(()) };
            V::output(to, nothing, to.target().unwrap_or_default())?.check(config)
        }
        config.agree_on(|| match &self.path {
            Some(path) if crate::io::store::is_table(path) => Ok(()),
            Some(_) if self.partition_by.is_some() => open::<[u8]>(self, config),
            Some(_) => open::<()>(self, config),
            None => Ok(()),
        })
    }
}
