//! The plan of each command.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use millrace::arrow::ArrowInput;
use millrace::ops::{self, Figure, JoinKind, Plan, Refinement, Tables};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::Error;
use crate::keywords::{Keywords, one_or_many};

/// The stream of an object that has `__arrow_c_stream__`.
fn stream(input: &Bound<'_, PyAny>) -> PyResult<ArrowInput> {
    let capsule = input.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a valid stream, which its consumer may move
    // out. That leaves a released one for the capsule to drop.
    #[expect(unsafe_code)]
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    if stream.release().is_none() {
        return Err(Error::new_err("the Arrow stream has been read already"));
    }
    let reader = RecordBatchStreamReader::try_new(crate::nulls::repaired(stream));
    reader.and_then(without_index).map_err(|why| Error::new_err(format!("the Arrow stream is no table: {why}")))
}

/// pandas exports the unnamed index of a filtered frame as a column, which would make all its rows differ.
fn without_index(reader: RecordBatchStreamReader) -> Result<ArrowInput, ArrowError> {
    let schema = reader.schema();
    let is_index = |name: &str| schema.metadata().contains_key("pandas") && name.starts_with("__index_level_");
    let kept: Vec<_> = (0..schema.fields().len()).filter(|&column| !is_index(schema.field(column).name())).collect();
    let schema = schema.project(&kept)?.into();
    Ok(ArrowInput::new(RecordBatchIterator::new(reader.map(move |batch| batch?.project(&kept)), schema)))
}

/// Adds `input` to `tables`.
fn add(input: &Bound<'_, PyAny>, tables: &mut Tables) -> PyResult<()> {
    if input.hasattr("__arrow_c_stream__")? {
        tables.streams.push(stream(input)?);
        tables.paths.push("-".into());
        return Ok(());
    }
    let paths = one_or_many::<PathBuf>(input).map_err(|_| {
        PyTypeError::new_err("an input is a path, a list of paths, or an object with __arrow_c_stream__")
    })?;
    if paths.is_empty() {
        return Err(Error::new_err("the list of inputs is empty"));
    }
    // To the library, `-` is standard input or a stream.
    tables.paths.extend(paths.into_iter().map(|path| if path.as_os_str() == "-" { "./-".into() } else { path }));
    Ok(())
}

fn refinement(given: &mut Keywords<'_>) -> PyResult<Refinement> {
    Ok(Refinement { having: given.list("having")?, order_by: given.joined("order_by")?, per: given.joined("per")? })
}

/// The aggregates, in the order of their keywords.
fn figures(given: &mut Keywords<'_>) -> PyResult<Vec<Figure>> {
    let mut figures = Vec::new();
    for name in given.names()? {
        if name == "count" {
            figures.extend(given.flag("count")?.then_some(Figure::Count));
        } else if let Some(figure) = Figure::named(&name) {
            figures.extend(given.list(&name)?.into_iter().map(figure));
        }
    }
    Ok(figures)
}

fn random_seed() -> u64 {
    RandomState::new().hash_one(())
}

fn word_count(tables: Tables, by: Option<String>, given: &mut Keywords<'_>) -> PyResult<ops::WordCount> {
    if by.is_none() && !(tables.streams.is_empty() && tables.filters.is_empty() && tables.format.is_none()) {
        return Err(Error::new_err("words counts all of a text, or with by one column of a table"));
    }
    Ok(ops::WordCount {
        paths: if by.is_some() { Vec::new() } else { tables.paths.clone() },
        column: by.map(|column| (tables, column)),
        fold: given.flag("fold")?,
        pattern: given.get("pattern")?,
        ngram: given.get("ngram")?.unwrap_or(1),
        top: given.get("top")?,
        refinement: refinement(given)?,
        ..Default::default()
    })
}

/// The plan of `command`. Each of `inputs` that is no table is the result of that one of the `earlier` plans.
pub fn plan(
    command: &str,
    inputs: &[Bound<'_, PyAny>],
    mut earlier: [Option<Plan>; 2],
    given: &mut Keywords<'_>,
) -> PyResult<Plan> {
    let mut tables = given.tables()?;
    let reading = Tables { lets: Vec::new(), filters: Vec::new(), ..tables.clone() };
    for (side, (input, plan)) in inputs.iter().zip(&mut earlier).enumerate().filter(|(_, (_, plan))| plan.is_none()) {
        if inputs.len() == 1 || input.extract::<Vec<PathBuf>>().map_or(true, |paths| paths.len() < 2) {
            add(input, &mut tables)?;
            continue;
        }
        // A side has one path, so several files are read by a step of their own.
        let mut files = reading.clone();
        if side == 1 {
            files.format = given.format("right_format")?.or(files.format);
            files.header = given.get("right_header")?.or(files.header);
        }
        add(input, &mut files)?;
        *plan = Some(ops::Select { tables: files, ..Default::default() }.into());
    }
    if tables.paths.is_empty() && inputs.iter().any(|input| input.extract::<Vec<PathBuf>>().is_ok()) {
        let Tables { lets, filters, skip_bad, nulls, decimal_mark, dates, zone, .. } = tables;
        tables = Tables { lets, filters, skip_bad, nulls, decimal_mark, dates, zone, ..Tables::default() };
    }
    let mut plan = step(command, tables, given)?;
    if matches!(command, "select" | "sort" | "window" | "dedup" | "join" | "shuf") {
        plan = given.joined("columns")?.into_iter().fold(plan, Plan::columns);
        plan = given.joined("drop")?.into_iter().fold(plan, Plan::drop);
    }
    let [left, right] = earlier;
    Ok(left.into_iter().fold(right.into_iter().fold(plan, Plan::with_right), |plan, left| left.then(plan)))
}

fn step(command: &str, tables: Tables, given: &mut Keywords<'_>) -> PyResult<Plan> {
    let by = if matches!(command, "shuf" | "describe") { None } else { given.joined("by")? };
    Ok(match command {
        "select" => {
            let seed = given.get("seed")?.unwrap_or_else(|| if by.is_some() { 0 } else { random_seed() });
            let (limit, sample, explode) = (given.get("limit")?, given.get("sample")?, given.get("explode")?);
            Plan::from(ops::Select { tables, by, seed, limit, sample, explode })
        }
        "describe" => Plan::from(ops::Describe { tables, distinct: given.flag("distinct")? }),
        "window" => Plan::from(ops::Window {
            tables,
            by,
            per: given.joined("per")?,
            input_order: given.flag("input_order")?,
            having: given.list("having")?,
        }),
        "sort" => Plan::from(ops::TableSort {
            tables,
            by,
            unique: given.flag("unique")?,
            limit: given.get("limit")?,
            per: given.joined("per")?,
        }),
        "count" if given.flag("words")? => Plan::from(word_count(tables, by, given)?),
        "count" => Plan::from(ops::Aggregate {
            top: given.get("top")?,
            refinement: refinement(given)?,
            pivot: given.get("pivot")?,
            ..ops::Aggregate::count(tables, by)
        }),
        "agg" => {
            let counting = ops::Aggregate::count(tables, by);
            Plan::from(ops::Aggregate {
                whole_records: false,
                figures: figures(given)?,
                decimals: given.get("decimals")?.unwrap_or(counting.decimals),
                top: given.get("top")?,
                refinement: refinement(given)?,
                pivot: given.get("pivot")?,
                ..counting
            })
        }
        "dedup" => Plan::from(ops::Dedup {
            tables,
            by,
            keep: given.get("keep")?,
            near: given.get("near")?,
            dropped: given.get("dropped")?,
        }),
        "join" => {
            use JoinKind::{Anti, Full, Inner, Left, Right, Semi};
            let kinds =
                [("inner", Inner), ("left", Left), ("right", Right), ("full", Full), ("semi", Semi), ("anti", Anti)];
            Plan::from(ops::Join {
                tables,
                by,
                right_by: given.joined("right_by")?,
                right_format: given.format("right_format")?,
                right_header: given.get("right_header")?,
                right_filters: given.list("right_where")?,
                kind: given.choice("kind", &kinds)?.unwrap_or_default(),
                input_order: given.flag("input_order")?,
                as_of: given.get("as_of")?,
                right_as_of: given.get("right_as_of")?,
                within: given.distance("within")?,
            })
        }
        "diff" => Plan::from(ops::Diff {
            tables,
            by,
            right_format: given.format("right_format")?,
            right_header: given.get("right_header")?,
            right_filters: given.list("right_where")?,
        }),
        "shuf" => Plan::from(ops::Shuffle {
            tables,
            seed: given.get("seed")?.unwrap_or_else(random_seed),
            limit: given.get("limit")?,
        }),
        _ => return Err(Error::new_err(format!("there is no command {command}"))),
    })
}
