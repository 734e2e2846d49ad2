//! The input of a table command, as the user describes it.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::lakehouse;
use super::write::Destination;
use crate::format::text::folders::{self, FolderColumn, data_files};
use crate::io::store;
use crate::value::Conventions;
use crate::value::time::{self, Dates};
use crate::{Config, Error, Format, InputCommand, Quotes, Result, Table};

/// Files of records, and how to read them.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    /// The files, as [`Files`](crate::Files) takes them.
    pub paths: Vec<PathBuf>,
    /// Programs whose output is read too, as [`Files::commands`](crate::Files::commands) takes them.
    pub commands: Vec<InputCommand>,
    /// Arrow streams, each in place of the next `-` of `paths`. A table that is a stream has no other path.
    #[cfg(feature = "parquet")]
    pub streams: Vec<crate::format::arrow::ArrowInput>,
    /// By default, their extensions tell.
    pub format: Option<Format>,
    /// See [`Table::separator`].
    pub separator: Option<u8>,
    /// See [`Table::header`].
    pub header: Option<bool>,
    /// See [`Table::quotes`].
    pub quotes: Option<Quotes>,
    /// See [`Table::comment`]. Several prefixes have line feeds between them.
    pub comment: Option<Vec<u8>>,
    /// See [`Table::skip_lines`].
    pub skip_lines: Option<usize>,
    /// See [`Table::skip_footer`].
    pub skip_footer: Option<usize>,
    /// Takes no columns from the names of folders such as `year=2026`.
    pub no_hive: bool,
    /// Computed columns, each `NAME = EXPRESSION`.
    pub lets: Vec<String>,
    /// Tests such as `amount > 99 and country in (NO, SE)`, all of which a record has to pass.
    pub filters: Vec<String>,
    /// Drops a malformed record, or one with a value that is not of its type. The report counts them as
    /// `input`, `skipped`.
    pub skip_bad: bool,
    /// The marks of a missing value, in text too, in place of the usual ones such as `NA`.
    pub nulls: Vec<String>,
    /// The point or the comma.
    pub decimal_mark: Option<u8>,
    /// How to read dates that can be read two ways.
    pub dates: Option<Dates>,
    /// The zone of periods, and of times that name none, such as `Europe/Oslo` or `+05:30`. By default, UTC.
    pub zone: Option<String>,
}

/// The tab-separated formats of genomics: their extensions, and what their comments start with.
const GENOMIC: [(&[&str], &str); 3] =
    [(&["vcf", "gff", "gff3", "gtf"], "#"), (&["sam"], "@"), (&["bed"], "#\ntrack \nbrowser ")];

/// What the extensions of some files say.
#[derive(Clone, Default)]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Listing {
    /// `None` if no file has an extension.
    pub(crate) format: Option<Format>,
    /// The index in `GENOMIC`.
    genomic: Option<usize>,
    /// The columns that the names of their folders give.
    folder_columns: Vec<FolderColumn>,
    pub(super) has_several_files: bool,
    /// Whether their format is only taken to be that of another input.
    pub(crate) is_assumed: bool,
    /// If they have several formats: the files of each, in the order in which those first come.
    pub(super) formats: Vec<(Format, Vec<PathBuf>)>,
}

impl Listing {
    pub(crate) fn of_format(format: Format) -> Self {
        Self { format: Some(format), ..Self::default() }
    }

    /// Takes no columns from the folders that `path` itself spells out.
    pub(crate) fn ignore_folders_of(&mut self, path: &Path) {
        let levels = folders::levels(&path.join("file"));
        self.folder_columns.retain(|(name, _)| !levels.iter().any(|(level, _)| level == name));
    }

    /// The names of the columns that folders give.
    #[cfg(feature = "parquet")]
    pub(crate) fn folder_names(&self) -> Vec<String> {
        self.folder_columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Takes files whose extensions say nothing to be in the format of `other`.
    pub(crate) fn assume(&mut self, other: &Self) {
        if self.format.is_none() {
            (self.format, self.genomic, self.is_assumed) = (other.format, other.genomic, other.format.is_some());
        }
    }
}

impl Tables {
    /// The way in which it reads values, which is the `inherited` one where it names none itself.
    pub(super) fn conventions(&self, inherited: &Conventions) -> Result<Conventions> {
        let zone = |name: &String| {
            time::parse_zone(name).ok_or_else(|| {
                Error::usage(format!("--tz {name}: expected a zone such as Europe/Oslo, or an offset such as +05:30"))
            })
        };
        let zone = self.zone.as_ref().map(zone).transpose()?.or(inherited.zone.clone());
        let (decimal_mark, dates) = (self.decimal_mark.or(inherited.decimal_mark), self.dates.or(inherited.dates));
        let nulls = if self.nulls.is_empty() {
            inherited.nulls.clone()
        } else {
            self.nulls.iter().map(|mark| mark.trim().into()).collect()
        };
        Ok(Conventions { decimal_mark, dates, nulls, zone: zone.filter(|zone| *zone != TimeZone::UTC) })
    }

    /// Whether it names an input, or says how that is laid out.
    pub(crate) fn describes_files(&self) -> bool {
        let Self { paths, commands, format, separator, header, quotes, comment, skip_lines, skip_footer, .. } = self;
        !(paths.is_empty() && commands.is_empty() && comment.is_none() && !self.no_hive && !self.is_stream())
            || (format, separator, header, quotes, skip_lines, skip_footer)
                != (&None, &None, &None, &None, &None, &None)
    }

    /// The same with no computed columns and no tests, for a command that adds those itself.
    pub(crate) fn without_expressions(&self) -> Self {
        Self { lets: Vec::new(), filters: Vec::new(), ..self.clone() }
    }

    pub(crate) fn has_same_files(&self, other: &Self) -> bool {
        let files = |own: &Self| (own.format, own.no_hive, own.is_stream());
        self.paths == other.paths && files(self) == files(other)
    }

    /// The bytes of its files, if they are all regular and local ones, and so can be read again.
    pub(crate) fn local_size(&self) -> Option<u64> {
        self.paths.iter().all(|path| !store::is_remote(path)).then(|| self.size())?
    }

    /// The same for files anywhere.
    pub(super) fn size(&self) -> Option<u64> {
        let size =
            |path: &PathBuf| store::status(path).ok().filter(|own| own.kind == store::Kind::File).map(|own| own.len);
        let are_files = self.commands.is_empty() && self.paths.iter().all(|path| path.as_os_str() != "-");
        are_files.then(|| data_files(&self.paths).ok())??.iter().map(size).sum()
    }

    /// Whether `path` is no stream and no table of another system.
    pub(super) fn is_file(path: &Path) -> bool {
        let is_special = || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
        !(path.as_os_str() == "-" || store::is_table(path) || is_special() || store::is_download(path))
    }

    /// Whether each of several processes can read a share of it.
    pub(super) fn can_be_shared(&self) -> bool {
        self.commands.is_empty() && self.paths.iter().all(|path| Self::is_file(path))
    }

    pub(super) fn reads_stdin(&self) -> bool {
        !self.is_stream() && self.paths.iter().filter(|path| path.as_os_str() == "-").count() > self.commands.len()
    }

    /// The left and the right input, each with only its own path, stream and command. Those that are not `named` have none.
    pub(crate) fn sides(&self, command: &str, named: [bool; 2]) -> Result<[Self; 2]> {
        let wrong = |why: &str| Err(Error::usage(format!("a {command} has two inputs{why}")));
        if self.paths.len() != named.iter().filter(|&&is_named| is_named).count() {
            return wrong(if named == [true; 2] { "" } else { "; after another step, it names only the right one" });
        }
        let piped = self.paths.iter().filter(|path| path.as_os_str() == "-").count();
        #[cfg(feature = "parquet")]
        let mut streams = self.streams.iter().cloned();
        #[cfg(feature = "parquet")]
        let Some(piped) = piped.checked_sub(streams.len()) else {
            return wrong("; write - for each that is an Arrow stream");
        };
        if self.commands.len() > piped {
            return wrong("; write - for each that is an input command");
        }
        if piped > self.commands.len() + 1 {
            return Err(Error::usage(format!("only one input of a {command} can be standard input")));
        }
        let (mut paths, mut commands) = (self.paths.iter().cloned(), self.commands.iter().cloned());
        Ok(named.map(|is_named| {
            let paths: Vec<_> = paths.by_ref().take(is_named.into()).collect();
            let piped = usize::from(paths == [Path::new("-")]);
            Self {
                paths,
                commands: commands.by_ref().take(piped).collect(),
                #[cfg(feature = "parquet")]
                streams: streams.by_ref().take(piped).collect(),
                ..self.clone()
            }
        }))
    }

    /// Whether the format, or else the name or the first bytes of the first file, say that they are Parquet.
    pub fn are_parquet(&self) -> bool {
        let first = || data_files(&self.paths).ok().and_then(|files| files.into_iter().next());
        let is_shown = |file: PathBuf| Format::of_path(&file) == Some(Format::Parquet) || shows_parquet(&file);
        self.format.map_or_else(|| first().is_some_and(is_shown), |format| format == Format::Parquet)
    }

    /// Whether it is an Arrow stream. That is read as Parquet is, whatever format is named.
    fn is_stream(&self) -> bool {
        #[cfg(feature = "parquet")]
        return !self.streams.is_empty();
        #[cfg(not(feature = "parquet"))]
        false
    }

    /// What the extensions of its files say. It is an error if they disagree, and some have no names for their columns.
    pub(crate) fn named(&self, config: &Config) -> Result<Listing> {
        if self.is_stream() {
            return Ok(Listing::of_format(Format::Parquet));
        }
        // A task on a cluster cannot look into the submitter's folders.
        config.agree_on(|| self.look_at_names())
    }

    fn look_at_names(&self) -> Result<Listing> {
        // The messages below show paths.
        self.paths.iter().filter(|path| store::is_remote(path)).try_for_each(|path| store::url(path).map(drop))?;
        let (mut first, mut genomic) = (None::<(Format, PathBuf)>, None);
        // Once a file with no telling name has turned out not to be Parquet, no other is looked into.
        let mut is_text = false;
        // A table of another system can be read in more than one format.
        let files: Vec<_> = data_files(&self.paths)?.into_iter().filter(|file| !store::is_table(file)).collect();
        lakehouse::refuse(&self.paths, &files)?;
        let folder_columns = folders::columns(files.iter().filter(|_| !self.no_hive));
        let folder_columns = folder_columns.into_iter().map(|(name, kind)| (name, kind.is_number())).collect();
        let (has_several_files, mut formats) = (files.len() > 1, Vec::<(Format, Vec<PathBuf>)>::new());
        let mut disagreement = None;
        for path in &files {
            let file = path.clone();
            #[cfg(feature = "compression")]
            let file = Format::of_path(&file)
                .is_none()
                .then(|| crate::io::input::archive::name_inside(&file))
                .flatten()
                .unwrap_or(file);
            // A pipe has no extension to disagree with.
            let extension = Format::extension_of(&file);
            let is_unnamed =
                Format::of_path(&file).is_none() && first.as_ref().is_none_or(|first| first.0 == Format::Parquet);
            let shown = (is_unnamed && !std::mem::replace(&mut is_text, true) && shows_parquet(&file))
                .then_some(Format::Parquet);
            is_text &= shown.is_none();
            let Some(extension) = extension.or(shown.map(|_| String::new())) else { continue };
            genomic = genomic.or(GENOMIC.iter().position(|(extensions, _)| extensions.contains(&&*extension)));
            let format = Format::of_path(&file).or(shown).unwrap_or_default();
            let (first_format, first_file) = first.get_or_insert_with(|| (format, file.clone()));
            if *first_format != format && self.format.is_none() {
                disagreement
                    .get_or_insert_with(|| disagree(&first_file.display(), *first_format, &file.display(), format));
            }
            match formats.iter_mut().find(|(own, _)| *own == format) {
                Some((_, paths)) => paths.push(path.clone()),
                None => formats.push((format, vec![path.clone()])),
            }
        }
        // Only tables that name their columns can be united.
        let have_names = formats.iter().all(|(format, _)| format.is_target()) && self.header != Some(false);
        let are_all =
            formats.iter().map(|(_, paths)| paths.len()).sum::<usize>() == files.len() && self.can_be_shared();
        match disagreement {
            Some(error) if !(have_names && are_all) => return Err(error),
            Some(_) => {}
            None => formats.clear(),
        }
        Ok(Listing {
            format: first.map(|(format, _)| format),
            genomic,
            folder_columns,
            has_several_files,
            formats,
            is_assumed: false,
        })
    }

    /// The table that reads it, with what its extensions have `named` in place of the options that are not given;
    /// its format; and that of the result, if that is not to follow from it.
    pub(crate) fn table(&self, named: &Listing, to: &Destination) -> Result<(Table, Format, Option<Format>)> {
        to.path.iter().filter(|path| store::is_remote(path)).try_for_each(|path| store::url(path).map(drop))?;
        let output = to.path.as_deref().filter(|path| !store::is_table(path));
        let output = output.and_then(|path| Some((path, Format::of_path(path)?)));
        let of_store = self.paths.iter().any(|path| store::is_table(path)).then_some(match output {
            Some((_, Format::Tsv)) => Format::Tsv,
            _ => Format::Csv,
        });
        let of_stream = self.is_stream().then_some(Format::Parquet);
        let format = of_stream.or(self.format).or(named.format).or(of_store).unwrap_or_default();
        let genomic = named.genomic.filter(|_| format == Format::Lines).map(|index| GENOMIC[index].1);
        let separator = self.separator.or(genomic.map(|_| b'\t'));
        let mut table = separator.into_iter().fold(Table::new(format), Table::separator);
        let target = match (to.format, output) {
            (Some(wanted), Some((path, own))) if wanted != own => {
                let (path, own, wanted) = (path.display(), own.name(), wanted.name());
                return Err(Error::usage(format!("{path} would pass for {own}, but --to says {wanted}")));
            }
            (Some(wanted), _) | (_, Some((_, wanted @ Format::Parquet))) => Some(wanted),
            (_, Some((_, wanted))) if format == Format::Parquet => Some(wanted),
            // The user has said what the files with that extension really are.
            (_, Some((_, wanted)))
                if self.format.is_some() && (named.format == Some(wanted) || format == Format::Lines) =>
            {
                None
            }
            (_, Some((path, wanted))) if format == Format::Lines => match (wanted, separator) {
                (Format::Tsv, None | Some(b'\t')) | (Format::Csv, Some(b',' | b';')) => None,
                _ => {
                    // A column that is asked for by name may yet show that the lines are a table.
                    let (path, name) = (path.display(), wanted.name());
                    table = table.refusing_lines(format!(
                        "the input is lines but {path} is {name}; say --format if they are alike, or --to {name} to convert"
                    ));
                    Some(wanted)
                }
            },
            (_, Some((_, wanted))) => Some(wanted),
            (_, None) => {
                (format == Format::Parquet && to.path.as_ref().is_none_or(|path| path == "-")).then_some(Format::Csv)
            }
        };
        if format == Format::Parquet && self.skip_footer.is_some_and(|rows| rows > 0) {
            return Err(Error::usage("--skip-footer is for text; every row of Parquet or Arrow is a record"));
        }
        table = self.skip_footer.into_iter().fold(table.in_folders(named.folder_columns.clone()), Table::skip_footer);
        let is_piped = self.paths.iter().all(|path| !Self::is_file(path));
        let is_open = named.is_assumed || self.format.or(named.format).is_none();
        table = if is_piped && is_open && format != Format::Tsv { table.or_table() } else { table };
        table = self.header.into_iter().fold(table, Table::header);
        table = self.quotes.or(genomic.map(|_| Quotes::None)).into_iter().fold(table, Table::quotes);
        table = self.skip_lines.into_iter().fold(table, Table::skip_lines);
        let comments = self.comment.as_deref().or(genomic.map(str::as_bytes));
        table = comments.into_iter().flat_map(|marks| marks.split(|&byte| byte == b'\n')).fold(table, Table::comment);
        table = if genomic.is_some() && self.comment.is_none() { table.comments_anywhere() } else { table };
        Ok((if self.skip_bad { table.skip_malformed() } else { table }, format, target))
    }
}

#[cfg(feature = "parquet")]
fn shows_parquet(file: &Path) -> bool {
    crate::format::parquet::Dataset::is_shown_by(file)
}

#[cfg(not(feature = "parquet"))]
fn shows_parquet(_: &Path) -> bool {
    false
}

#[cfg(not(feature = "parquet"))]
pub(super) const LACKS_PARQUET: &str = "this build has no Parquet; it needs the cargo feature parquet";

fn disagree(one: &dyn std::fmt::Display, format: Format, other: &dyn std::fmt::Display, other_format: Format) -> Error {
    let (format, other_format) = (format.name(), other_format.name());
    Error::usage(format!("{one} is {format} but {other} is {other_format}; say --format if they are alike"))
}
