//! Parquet files as one table. Its columns are those of all the files, matched by name, in the order in which they
//! first come; then those that the names of folders give.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::TimeUnit;
use parquet::basic::Type as Physical;

use super::footer::{File, FileSchema, LastSchema};
use super::thrift::Entry;
use super::{MAGIC, in_file, notes};
use crate::format::text::folders::{self, data_files};
use crate::io::store::{self, ReadAt};
use crate::value::text::is_missing_mark;
use crate::value::typed::{Field, Kind, TableNotes};
use crate::{Config, Error, Result};

/// A file of a dataset.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) path: PathBuf,
    /// A copy of a stream, whose footer comes last.
    pub(super) copy: Option<Arc<dyn ReadAt>>,
    /// The version that was first opened.
    pub(super) version: u64,
    /// A hash of its footer.
    pub(super) hash: u64,
    /// The columns in which it has text with no values, while other files have another type there.
    pub(super) void: Vec<String>,
}

pub(crate) struct Dataset {
    pub(super) members: Vec<Member>,
    pub(crate) fields: Arc<[Field]>,
    /// Each column that cannot be read, with the error of a job that needs it.
    pub(super) unreadable: Vec<(String, Error)>,
    /// The unit that INT96 times are read in. Spark reads no finer one than microseconds.
    pub(super) int96: TimeUnit,
    /// What all its files have noted alike, once they have been read.
    pub(super) notes: Option<TableNotes>,
    /// The [size](size_of_group) of all its row groups, and of the largest; and the most that an open file holds of its footer.
    pub(super) size: u64,
    pub(super) largest_group: u64,
    pub(super) longest_footer: usize,
    pub(super) last_schema: LastSchema,
}

/// About the bytes of the rows of a group that has so many `columns`.
pub(super) fn size_of_group(group: &Entry, columns: usize) -> u64 {
    group.bytes.max(group.rows.saturating_mul(5 * columns as u64)).clamp(1, 1 << 44)
}

/// A key for each of `fields`: its name, and how many before it have that too.
pub(super) fn keys(fields: &[Field]) -> impl Iterator<Item = (String, usize)> {
    let mut counts = HashMap::new();
    fields
        .iter()
        .map(move |field| (field.name.clone(), *counts.entry(&field.name).and_modify(|count| *count += 1).or_insert(0)))
}

impl Member {
    pub(super) fn is_read_once(path: &Path) -> bool {
        let is_special = || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
        path.as_os_str() == "-" || (!store::is_remote(path) && is_special()) || store::is_download(path)
    }

    fn new(path: PathBuf, config: &Config) -> Result<Self> {
        let is_stdin = path.as_os_str() == "-";
        if !Self::is_read_once(&path) {
            return Ok(Self { path, copy: None, version: 0, hash: 0, void: Vec::new() });
        }
        let (name, folder) = (if is_stdin { "standard input".into() } else { path }, &config.temp_dirs()[0]);
        let mut copy = tempfile::tempfile_in(folder).map_err(|cause| Error::io("create a file in", folder, cause))?;
        let stream: io::Result<Box<dyn Read>> = if is_stdin {
            Ok(Box::new(io::stdin()))
        } else if store::is_remote(&name) {
            store::open(&name).map(|file| Box::new(store::Section::from(file, 0)) as _)
        } else {
            std::fs::File::open(&name).map(|file| Box::new(file) as _)
        };
        stream
            .and_then(|mut stream| io::copy(&mut stream, &mut copy))
            .map_err(|cause| Error::io("copy", &name, cause))?;
        Ok(Self { path: name, copy: Some(Arc::new(copy)), version: 0, hash: 0, void: Vec::new() })
    }

    pub(super) fn is_stream(&self) -> bool {
        self.copy.is_some()
    }

    /// Notes in which of the columns `names` its statistics show nothing but nulls, or one mark such as `NA`.
    fn find_void(&mut self, names: &HashSet<String>, last: &LastSchema, config: &Config) -> Result<()> {
        let file = self.open(&self.path, config)?;
        let schema = file.schema(TimeUnit::Microsecond, last)?;
        let fields = &schema.fields;
        let mut is_void: Vec<_> =
            fields.iter().map(|field| field.kind == Kind::Text && names.contains(&field.name)).collect();
        for index in 0..if is_void.contains(&true) { file.groups().len() } else { 0 } {
            let metadata = file.group(index, &schema)?.metadata;
            for (leaf, chunk) in metadata.row_group(0).columns().iter().enumerate() {
                let has_no_values = chunk.statistics().is_some_and(|own| match own.min_bytes_opt() {
                    Some(least) => own.max_bytes_opt() == Some(least) && !least.is_empty() && is_missing_mark(least),
                    None => own.null_count_opt() == Some(chunk.num_values() as u64),
                });
                is_void[metadata.file_metadata().schema_descr().get_column_root_idx(leaf)] &= has_no_values;
            }
        }
        self.void =
            fields.iter().zip(is_void).filter(|(_, is_void)| *is_void).map(|(field, _)| field.name.clone()).collect();
        Ok(())
    }

    /// Opens it at `location`, which is its path unless it has been copied.
    pub(super) fn open(&self, location: &Path, config: &Config) -> Result<Arc<File>> {
        config.cancel.check()?;
        let bytes = match &self.copy {
            Some(copy) => copy.clone(),
            None => store::reopen(location, self.version).map_err(|cause| Error::io("open", &self.path, cause))?.into(),
        };
        File::open(&self.path, bytes, config).map(Arc::new)
    }
}

impl Dataset {
    /// Whether `path` is a local file that starts and ends as Parquet does.
    pub(crate) fn is_shown_by(path: &Path) -> bool {
        let is_marked = |len: u64| {
            let file = std::fs::File::open(path).ok()?;
            Some(file.fetch(0..5).ok()? == b"PAR1\x15" && file.fetch(len - 4..len).ok()? == MAGIC)
        };
        path.metadata().is_ok_and(|file| file.is_file() && file.len() >= 12 && is_marked(file.len()) == Some(true))
    }

    /// The table that the files of `paths` make. Their folders give it the columns that `levels` names.
    pub(crate) fn open(paths: &[PathBuf], levels: &[String], config: &Config) -> Result<Self> {
        #[cfg(feature = "yarn")]
        if config.is_delegated() {
            return Self::agreed(paths, levels, config);
        }
        Self::survey(paths, levels, config)
    }

    /// It has no columns until it has been [united](Self::unite).
    pub(super) fn of(members: Vec<Member>) -> Self {
        let (fields, unreadable, int96) = (Arc::default(), Vec::new(), TimeUnit::Microsecond);
        let (notes, size, largest_group, longest_footer, last_schema) = Default::default();
        Self { members, fields, unreadable, int96, notes, size, largest_group, longest_footer, last_schema }
    }

    /// Reads the footers of all the files.
    pub(super) fn survey(paths: &[PathBuf], levels: &[String], config: &Config) -> Result<Self> {
        let files = data_files(paths)?;
        let mut folder_columns = folders::columns(&files);
        folder_columns.retain(|(name, _)| levels.contains(name));
        let mut dataset = Self::of(files.into_iter().map(|path| Member::new(path, config)).collect::<Result<_>>()?);
        let mut range = Int96Range::default();
        let mixed = dataset.unite(&folder_columns, Some(&mut range), config)?;
        if !mixed.is_empty() {
            dataset.members.iter_mut().try_for_each(|member| member.find_void(&mixed, &dataset.last_schema, config))?;
            dataset.unite(&folder_columns, None, config)?;
        }
        match (range.far, range.fine) {
            (Some(far), Some(_)) => {
                let why =
                    "its INT96 times have both nanoseconds and years outside 1677 to 2262, which no other type holds";
                return Err(in_file(Error::data(why), &far));
            }
            (None, Some(_)) => {
                dataset.int96 = TimeUnit::Nanosecond;
                dataset.unite(&folder_columns, None, config)?;
            }
            _ => {}
        }
        Ok(dataset)
    }

    /// Finds the columns from the footers. Pages are read too, for the notes, if there is a `range` to find. Gives the
    /// names of those that are text in some files only.
    pub(super) fn unite(
        &mut self,
        folder_columns: &[(String, Kind)],
        mut range: Option<&mut Int96Range>,
        config: &Config,
    ) -> Result<HashSet<String>> {
        // Each column, with the first file that has it and the number that do.
        let (mut all, mut places) = (Vec::<(Field, PathBuf, usize)>::new(), HashMap::new());
        let mut mixed = HashSet::new();
        (self.size, self.unreadable) = Default::default();
        for member in &mut self.members {
            let file = member.open(&member.path, config)?;
            let schema = file.schema(self.int96, &self.last_schema)?;
            if let Some(range) = &mut range {
                range.add(&file, &schema, config)?;
                let own = notes::of_file(&file, &schema, config)?;
                notes::intersect(self.notes.get_or_insert_with(|| own.clone()), &own);
            }
            member.version = file.bytes.version();
            member.hash = file.hash;
            self.longest_footer = self.longest_footer.max(file.memory());
            for size in file.groups().iter().map(|group| size_of_group(group, schema.fields.len())) {
                (self.size, self.largest_group) = (self.size.saturating_add(size), self.largest_group.max(size));
            }
            let mut refuse = |name: &str, error| self.unreadable.push((name.into(), in_file(error, &member.path)));
            for name in &schema.unreadable {
                refuse(
                    name,
                    Error::data(format!("column {name} is an INTERVAL, or of another type that cannot be read")),
                );
            }
            for (key, field) in keys(&schema.fields).zip(&schema.fields) {
                let field = &if member.void.contains(&field.name) {
                    Field::new(&field.name, Kind::Null)
                } else {
                    field.clone()
                };
                let place = *places.entry(key).or_insert(all.len());
                all.extend((place == all.len()).then(|| (field.clone(), member.path.clone(), 0)));
                let ((known, first, count), name) = (&mut all[place], &field.name);
                *count += 1;
                if (known.kind == Kind::Text) != (field.kind == Kind::Text) {
                    mixed.insert(name.clone());
                }
                let differs = || {
                    Error::data(format!(
                        "column {name} is {} here, but {} in {}; write them alike with --types",
                        field.kind,
                        known.kind,
                        first.display()
                    ))
                };
                match known.check_unit(field).and_then(|()| united(known, field).ok_or_else(differs)) {
                    Ok(united) => *known = united,
                    Err(error) => refuse(name, error),
                }
            }
        }
        let is_lacking = |count: usize| count < self.members.len();
        let notes = Arc::new(self.notes.clone().unwrap_or_default());
        let all = all.into_iter().map(|(mut field, _, count)| {
            field.is_nullable |= is_lacking(count);
            field.declared.iter_mut().for_each(|declared| Arc::make_mut(declared).table = notes.clone());
            field
        });
        let levels = folder_columns.iter().filter(|(name, _)| !places.contains_key(&(name.clone(), 0)));
        self.fields = all.chain(levels.map(|(name, kind)| Field::new(name, kind.clone()))).collect();
        Ok(mixed)
    }
}

/// The column that holds the values of both, if there is one. A column of nulls is of any type.
fn united(one: &Field, other: &Field) -> Option<Field> {
    let is_nullable = one.is_nullable || other.is_nullable;
    // What a file notes of a column, as Polars lists the values of an enum, may be false of another file's.
    let [own, theirs] = [one, other].map(|field| {
        let declared = field.declared.as_ref()?;
        let notes = declared.original.as_ref().map(|original| original.metadata()).filter(|notes| !notes.is_empty());
        Some((
            declared.stored.data_type(),
            notes.and_then(|notes| notes.iter().find(|(key, _)| key.starts_with("_PL_ENUM"))),
        ))
    });
    match (&one.kind, &other.kind) {
        (Kind::Null, _) => Some(Field { is_nullable, ..other.clone() }),
        (_, Kind::Null) => Some(Field { is_nullable, ..one.clone() }),
        _ if one.kind != other.kind => {
            one.kind.widened(&other.kind).map(|kind| Field { is_nullable, ..Field::new(&one.name, kind) })
        }
        _ => Some(Field { is_nullable, declared: one.declared.clone().filter(|_| own == theirs), ..one.clone() }),
    }
}

/// An INT96 time has more range and precision together than any type of 64 bits, so its values decide which it becomes.
#[derive(Default)]
pub(super) struct Int96Range {
    /// A file with a time that nanoseconds do not reach, and one with a time that microseconds would cut.
    far: Option<PathBuf>,
    fine: Option<PathBuf>,
}

impl Int96Range {
    fn add(&mut self, file: &Arc<File>, schema: &Arc<FileSchema>, config: &Config) -> Result<()> {
        let has_int96 = schema.parquet.columns().iter().any(|column| column.physical_type() == Physical::INT96);
        for index in 0..if has_int96 { file.groups().len() } else { 0 } {
            config.cancel.check()?;
            file.group(index, schema)?.visit_int96(config, |nanos| {
                if i64::try_from(nanos).is_err() {
                    self.far.get_or_insert_with(|| file.name.clone());
                }
                if nanos % 1000 != 0 {
                    self.fine.get_or_insert_with(|| file.name.clone());
                }
            })?;
        }
        Ok(())
    }
}
