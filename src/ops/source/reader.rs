//! Gathers the columns that a step needs of one input, and then makes a [`Source`] of that.

use std::sync::Arc;

use super::{Checks, Origin, Source};
#[cfg(feature = "parquet")]
use crate::columnar::parquet::Dataset;
use crate::frame::{Columns, Key, Keys, Mention, Type};
use crate::ops::deliver::Destination;
use crate::ops::plan::Plan;
use crate::ops::plan::handover::{Receiver, Rows, Wanted};
use crate::ops::plan::run::Run;
use crate::ops::plan::step::Request;
use crate::ops::projection::{Handover, Projection};
use crate::ops::tables::{Named, Tables};
use crate::table::Need;
use crate::typed::Field;
use crate::{Error, Format, Result, Table};

pub(crate) struct Reader {
    tables: Tables,
    table: Table,
    format: Format,
    target: Option<Format>,
    #[cfg(feature = "parquet")]
    dataset: Option<Arc<Dataset>>,
    /// The plan whose result it reads in place of files, and what that is told of the destination.
    input: Option<(Arc<Plan>, Destination)>,
    run: Arc<Run>,
    label: Option<String>,
    options: Option<&'static str>,
    columns: Columns,
    checks: Checks,
    /// The least that its step needs of whole rows, whatever becomes of them.
    rows: Rows,
    sees_order: bool,
}

impl Reader {
    /// The reader of a step's only input.
    pub(crate) fn new(tables: &Tables, request: &Request<'_>) -> Result<Self> {
        Self::of_side(tables, Self::named(tables, request, 0)?, request, 0)
    }

    /// What the names of the files on one `side` of a step say.
    pub(crate) fn named(tables: &Tables, request: &Request<'_>, side: usize) -> Result<Named> {
        match &request.inputs[side] {
            Some(plan) => plan.format(request.run).map(Named::of_format),
            None => request.run.named(tables),
        }
    }

    pub(crate) fn of_side(tables: &Tables, mut named: Named, request: &Request<'_>, side: usize) -> Result<Self> {
        let (config, nowhere) = (&request.run.config(), Destination::default());
        let to = if side == 0 { request.to } else { &nowhere };
        let test_option = if request.options.is_some() { "--having" } else { "--where" };
        let columns = Columns::new(&tables.lets, (test_option, &tables.filters), tables.conventions()?, config)?;
        let format = named.format.unwrap_or_default();
        let mut reader = Self {
            tables: tables.clone(),
            table: Table::new(format),
            format,
            target: None,
            #[cfg(feature = "parquet")]
            dataset: None,
            input: None,
            run: request.run.clone(),
            label: request.label.map(Into::into),
            options: request.options,
            columns,
            checks: Checks::default(),
            rows: Rows::None,
            sees_order: true,
        };
        if let Some(plan) = &request.inputs[side] {
            let to = Destination { path: to.path.clone(), format: to.format, ..Destination::default() };
            return Ok(Self { input: Some((plan.clone(), to)), ..reader });
        }
        // A file that is rewritten in its place gains no columns.
        to.path.iter().filter(|path| tables.paths.contains(path)).for_each(|path| named.ignore_folders_of(path));
        #[cfg(feature = "parquet")]
        let folder_names = named.folder_names();
        (reader.table, reader.format, reader.target) = tables.table(named, to)?;
        if reader.format == Format::Parquet && !tables.commands.is_empty() {
            return Err(Error::usage("Parquet is not read from --input-command; pipe it in, with --format parquet"));
        }
        #[cfg(feature = "parquet")]
        if !tables.streams.is_empty() && (tables.streams.len() > 1 || tables.paths != [std::path::Path::new("-")]) {
            return Err(Error::usage("an Arrow stream is a table by itself, whose one path is -"));
        } else if reader.format == Format::Parquet && tables.streams.is_empty() {
            reader.dataset = Some(Arc::new(Dataset::open(&tables.paths, &folder_names, config)?));
        }
        #[cfg(not(feature = "parquet"))]
        if reader.format == Format::Parquet {
            return Err(crate::ops::tables::lacks_parquet());
        }
        Ok(reader)
    }

    /// The columns of a typed table, which are known before it is read.
    fn fields(&self) -> Option<Arc<[Field]>> {
        #[cfg(feature = "parquet")]
        return (self.dataset.as_ref().map(|dataset| dataset.fields.clone())).or(self
            .tables
            .streams
            .first()
            .map(|stream| stream.fields.clone()));
        #[cfg(not(feature = "parquet"))]
        None
    }

    /// [`keys`](Self::keys) for a job whose result is in their order. A whole typed record is its columns, each by its type.
    pub(crate) fn ordered_keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        if specs.is_none() && self.input.is_some() && self.format == Format::Parquet {
            return Err(Error::usage("typed rows that come from another step need --by"));
        }
        let numbers = self.fields().filter(|fields| !fields.is_empty()).map(|fields| 1..=fields.len());
        let all = numbers.map(|numbers| numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(","));
        self.keys(specs.or(all.as_deref()))
    }

    /// The format that the options and the extensions name. The input may turn out to be another if that is `Lines`.
    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Changes how the table is read.
    pub(crate) fn with_table(self, change: impl FnOnce(Table) -> Table) -> Self {
        Self { table: change(self.table), ..self }
    }

    /// Selects `COL[:TYPE][:desc]`, which is of type `kind` unless it says otherwise.
    pub(crate) fn key(&mut self, spec: &str, kind: Type) -> Result<Key> {
        self.columns.key(spec, kind).inspect(|key| self.checks.keys.push(key.clone()))
    }

    /// Selects a list of keys. None stands for the whole record.
    pub(crate) fn keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        self.columns.keys(specs).inspect(|keys| self.checks.keys.extend_from_slice(&keys.parts))
    }

    /// Says that the numbers of a key will be computed with.
    pub(crate) fn computes_with(&mut self, key: &Key) {
        self.checks.operands.push(key.column);
    }

    /// Says that the step needs the text of each record, or all its fields.
    pub(crate) fn needs_records(&mut self, rows: Rows) {
        self.rows = self.rows.max(rows);
    }

    /// Says that the step's result is the same for any order of its input.
    pub(crate) fn ignores_order(&mut self) {
        self.sees_order = false;
    }

    /// Has the step before it cut its result into the parts that `to` asks for.
    pub(crate) fn pass_on_parts(&mut self, to: &Destination) {
        self.input.iter_mut().for_each(|(_, own)| (own.parts, own.part_size) = (to.parts, to.part_size));
    }

    /// Reads those of these columns that the input has, for a later step.
    pub(crate) fn read_for_next(&mut self, columns: Vec<(String, Mention)>) -> Result<()> {
        columns.iter().try_for_each(|(spelt, mention)| self.columns.read(spelt, *mention).map(drop))
    }

    /// Whether blanks may split its fields. A time then spans several, so no field can be handed over by itself.
    pub(crate) fn is_split_at_blanks(&self) -> bool {
        self.format == Format::Lines && self.tables.separator.is_none_or(|separator| separator == b' ')
    }

    /// The source of a step whose rows are its records, with the columns that `request` names. It `adds` the computed ones
    /// to those, if it names none. Unless it `chooses` among the records, it takes all that pass the tests.
    pub(crate) fn open_for_moving(mut self, request: &Request<'_>, adds: bool, chooses: bool) -> Result<Source> {
        let (to, added) = (request.to, if adds { self.columns.computed_names() } else { Vec::new() });
        let projection = Projection::new(to, &added, |spec, kind| self.key(spec, kind))?;
        let wanted = request.wanted.clone().map(|wanted| {
            let is_json = self.format == Format::JsonLines;
            let hides = projection.as_ref().is_some_and(|own| is_json && own.hides_members(&wanted));
            wanted.split_if(hides || self.is_split_at_blanks())
        });
        if let Some(wanted) = &wanted {
            self.read_for_next(wanted.reads(projection.as_ref().map_or(0, Projection::shift)))?;
        }
        let writes_rows = wanted.as_ref().is_none_or(|wanted| wanted.rows != Rows::None);
        let (mut rows, mut partition_keys) = (Rows::None, Vec::new());
        if writes_rows && projection.as_ref().is_some_and(Projection::keeps_others) {
            (self.table, rows) = (self.table.all_fields(), Rows::Split);
        } else if writes_rows && projection.is_none() {
            // Lines whose fields nothing else asks for have to be split for a conversion.
            let is_split = self.format == Format::Lines && self.tables.separator.is_some();
            if (is_split || self.format == Format::AccessLog) && self.target.is_some() {
                self.table = self.table.all_fields();
            }
            (rows, partition_keys) = (Rows::Moved, to.partition_keys(|spec, kind| self.key(spec, kind))?);
        }
        let takes_all = rows == Rows::Moved && !chooses && self.tables.filters.is_empty();
        let need = match (self.rows, rows) {
            (Rows::Split, _) => Need::Records,
            _ if takes_all => Need::Records,
            (Rows::None, Rows::None) => Need::Selected,
            _ => Need::Fields,
        };
        let mut source = self.open(rows)?.needing(need);
        (source.partition_keys, source.projection) = (partition_keys, projection.map(Arc::new));
        source.handover = wanted.map(|wanted| Arc::new(Handover::new(wanted)));
        Ok(source)
    }

    /// The source of a step that needs so much of whole `rows`.
    pub(crate) fn open(mut self, rows: Rows) -> Result<Source> {
        self.needs_records(rows);
        let table = self.fields().into_iter().fold(self.columns.select_in(self.table.clone()), Table::with_fields);
        let (mut target, mut origin) = (self.target, Origin::Files);
        #[cfg(feature = "parquet")]
        if let Some(dataset) = self.dataset {
            origin = Origin::Dataset(dataset);
        }
        if let Some((plan, to)) = &self.input {
            let (columns, refines) = (self.columns.mentions(), self.options.is_some());
            let wanted = Wanted { columns, rows: self.rows, sees_order: self.sees_order, refines };
            let step = plan.prepare(to, Some(wanted), &self.run)?;
            target = step.sources.first().filter(|_| !step.is_plain_text).map_or(to.target(), |source| source.target);
            origin = Origin::Step(Receiver::new(step, &table, self.label.clone(), self.options));
        }
        let mut source =
            Source::new((self.tables, table, self.format), origin, (self.columns, self.checks), self.label);
        source.target = target;
        Ok(source.needing(if self.rows == Rows::None { Need::Selected } else { Need::Records }))
    }
}
