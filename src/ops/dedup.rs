//! `dedup`: a shuffle finds the record to keep for each key, and a [second pass](super::second_pass) gives those back in
//! input order.
//!
//! A long key travels as its fingerprint, and a record as its position. Where the input can be read only once, the
//! records travel instead, so that the combiner drops most duplicates early, and a second shuffle puts them in order.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{fstat, stat};

use super::deliver::{Destination, EncodeWith};
use super::fingerprint::Fingerprinter;
use super::keep::Keep;
use super::near::Near;
use super::plan::Plan;
use super::plan::handover::Rows;
use super::plan::pipeline::Feed;
use super::plan::step::{Outcome, Request, Step, summary};
use super::projection::{Projected, ProjectedRow};
use super::second_pass::{Preparation, SecondPass, checksum};
use super::sort::Records;
use super::source::{FrameMapper, Reader, Source, each_row};
use super::tables::Tables;
use crate::frame::{Frame, Keys, encode_bare};
use crate::table::Need;
use crate::{Combiner, Config, Emitter, Encode, Encoder, Error, Format, Job, Reducer, Report, Result};
use crate::{TaskResult, Values, store};

/// Up to here, a key costs less to shuffle than to fingerprint.
const SHORT: usize = 32;
/// A key starts with one of these if it is not the row's own: a fingerprint, or a position, which no other row has.
const FINGERPRINT: u8 = 1;
const UNIQUE: u8 = 2;
/// No record that travels ends in this. Before it is only the record's line end, because the key is its text.
const IN_KEY: u8 = 1;

/// Keeps one record for each key, in input order. It is a [`Dedup`] with only these fields.
pub fn dedup(tables: &Tables, by: Option<&str>, keep: &str, to: &Destination, config: &Config) -> Result<Report> {
    Dedup { tables: tables.clone(), by: by.map(Into::into), keep: Some(keep.into()), ..Dedup::default() }
        .run(to, config)
}

/// The removal of duplicates. The records that are kept come out as they were, in input order. The report counts the
/// others as `dedup`, `dropped`.
#[derive(Clone, Debug, Default)]
pub struct Dedup {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE],...`. By default, the whole record. Records with a missing part in their key are all kept.
    pub by: Option<String>,
    /// `first`, which is the default, `last`, `min:COL[:TYPE]` or `max:COL[:TYPE]`. Ties keep the earlier record.
    pub keep: Option<String>,
    /// Also drops near-duplicates: records whose sets of 5-word runs in the one column of `by` have at least this Jaccard
    /// similarity, directly or through others.
    pub near: Option<f64>,
    /// A file for the records that are dropped. It appears just before the result does, once both are whole.
    pub dropped: Option<PathBuf>,
}

impl Dedup {
    /// Removes the duplicates.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        let (to, config) = (request.to.clone(), &request.run.config());
        let mut reader = Reader::new(&self.tables, request)?;
        let dropped = self.dropped.as_deref().map(|path| self.destination_of_dropped(path, request)).transpose()?;
        let keys = reader.keys(self.by.as_deref())?;
        let keep = Keep::parse(self.keep.as_deref().unwrap_or("first"), &mut reader)?;
        let near = self.near.map(|threshold| Near::new(keys.clone(), threshold, keep.clone(), config)).transpose()?;
        let is_whole = keys.is_whole_record();
        reader.needs_records(if is_whole {
            Rows::Split
        } else if dropped.is_some() {
            Rows::Moved
        } else {
            Rows::None
        });
        let source = reader.open_for_moving(request, false, false)?;
        // Runs that outlast this process can depend neither on its secret nor on its list of positions.
        let is_local = config.runs_at_once() || (config.plans_only && config.checkpoint.is_none());
        let fingerprinter = is_local.then(Fingerprinter::new).transpose()?;
        let mut exact = Exact { keys, keep, fingerprinter, carried: None };
        let needs_pass = near.is_some() || dropped.is_some();
        if needs_pass && !is_local {
            return Err(Error::usage("--near and --dropped run in one process, with no --checkpoint and no --cluster"));
        }
        let dropped = dropped.map(|(to, target)| {
            let mut whole = source.whole();
            whole.target = target;
            request.run.deferred_commit().map(|commit| (to, whole, commit))
        });
        let dropped = dropped.transpose()?;

        Ok(Step::moving(summary("dedup", self.by.as_deref()), &source, move |source, run| {
            let (config, outputs) = (run.config(), [source].into_iter().chain(dropped.as_ref().map(|own| &own.1)));
            let keyed = source.clone().needing(if is_whole { Need::Records } else { Need::Selected });
            let pass = if is_local { SecondPass::over_files(&keyed, run)? } else { None };
            let Some(pass) = pass.or_else(|| needs_pass.then(|| SecondPass::over_copies(outputs, &config))) else {
                exact.carried = Some(source.clone());
                let winners = exact.winners(source.job(run, exact.clone())?);
                return Ok(Feed::Rows(to.divide(winners).reduce(Records { unique: false })));
            };

            // A search for near-duplicates lists the records to drop, and an exact one those to keep.
            let lists_kept = near.is_none();
            let mut first: Preparation = match near {
                Some(near) => Box::new(near.lister(&pass, run)?),
                None => {
                    let (winners, list, run) =
                        (exact.winners(pass.first(run, exact.clone())?), pass.lister(), run.clone());
                    Box::new(move |config| list(winners, config).map(|report| run.ledger.add(report)))
                }
            };
            if let Some((dropped, whole, commit)) = dropped {
                let (records, run) = (pass.records((1, &whole), !lists_kept, &dropped, first)?, run.clone());
                first = Box::new(move |config| {
                    let (config, outcome) = (Config { joint_commit: Some(commit), ..config.clone() }, whole.clone());
                    let (typed, top) = (whole.clone(), Arc::new(move || outcome.top()));
                    let result = whole.with_result(true, move || typed.types());
                    run.ledger.add(dropped.write_table(records, &result, whole.is_computed(), top, &config)?);
                    Ok(())
                });
            }
            let records = pass.records((0, source), lists_kept, &to, first)?;
            run.finally(move |report| report.spilled_bytes += pass.spilled());
            Ok(Feed::Rows(records))
        }))
    }

    /// The destination of `--dropped`, and the format that its name asks for.
    fn destination_of_dropped(&self, path: &Path, request: &Request<'_>) -> Result<(Destination, Option<Format>)> {
        let (to, paths) = (request.to, request.run.paths());
        let output = to.path.as_deref().unwrap_or("-".as_ref());
        let inputs = paths.iter().filter(|input| input.as_os_str() != "-" && !store::is_table(input));
        let inputs = inputs.map(crate::input::list_files).collect::<Result<Vec<_>>>()?;
        let own = resolved(path);
        let is_redirected = |stream: BorrowedFd<'_>| match (stat(path), fstat(stream)) {
            (Ok(file), Ok(open)) => path.is_file() && (file.st_dev, file.st_ino) == (open.st_dev, open.st_ino),
            _ => false,
        };
        if own == resolved(output)
            || inputs.iter().flatten().any(|input| own == resolved(input))
            || is_redirected(rustix::stdio::stdin())
            || is_redirected(rustix::stdio::stdout())
        {
            let path = path.display();
            return Err(Error::usage(format!("--dropped {path}: that is an input or the output; name another file")));
        }
        let parquet_v1 = to.parquet_v1 && Format::of_path(path) == Some(Format::Parquet);
        let dropped = Destination { path: Some(path.into()), parquet_v1, ..Destination::default() };
        self.tables.table(Reader::named(&self.tables, request, 0)?, &dropped).map(|(.., target)| (dropped, target))
    }
}

/// The one name of a file that may not be there yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

/// Emits each row's [claim](super::keep) under its key. The claim ends in the record, or in its checksum.
#[derive(Clone)]
struct Exact {
    keys: Keys,
    keep: Keep,
    fingerprinter: Option<Fingerprinter>,
    /// The source whose rows the claims end in, unless they end in checksums.
    carried: Option<Source>,
}

impl Exact {
    /// The job that emits what each winning claim ends in, under its position.
    fn winners(&self, claims: Job<'static, [u8], [u8]>) -> Job<'static, u64, [u8]> {
        let winner =
            Winner { keep: self.keep.clone(), has_records: self.carried.is_some(), best: Vec::new(), count: 0 };
        claims.combine(Least).reduce(winner)
    }
}

impl FrameMapper<[u8], [u8]> for Exact {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let (encoder, claims, batch) = (self.keys.encoder(frame), self.keep.claims(frame), frame.batch);
        let (identities, is_complete) = (encoder.identities(), encoder.completeness());
        let rows = self.carried.as_ref().map(|source| source.project(frame)).transpose()?;
        let is_by_text = self.keys.is_whole_record()
            && matches!(rows, Some(Projected::Verbatim(_)))
            && matches!(batch.schema().format, Format::Lines | Format::Tsv);
        // The reducer takes the winners off again.
        out.task().count("dedup", "dropped", frame.len() as i64);
        each_row(
            frame,
            #[inline(always)]
            |row| {
                let identity = identities.get(row);
                let fingerprint =
                    self.fingerprinter.as_ref().filter(|_| identity.len() > SHORT).map(|hasher| hasher.of(identity));
                let write_key = |key: &mut Encoder<'_>| {
                    match fingerprint {
                        _ if !is_complete[row] => {
                            key.byte(UNIQUE);
                            key.array(frame.position(row).to_be_bytes());
                        }
                        Some(fingerprint) => {
                            key.byte(FINGERPRINT);
                            key.array(fingerprint);
                        }
                        None => _ = encode_bare(identity, key),
                    }
                    Ok(())
                };
                let write_end = |value: &mut Encoder<'_>| {
                    match &rows {
                        None => value.array(checksum(frame, row)),
                        Some(_) if is_by_text && fingerprint.is_none() => {
                            value.raw(batch.line_end(&frame.rows[row]));
                            value.byte(IN_KEY);
                        }
                        Some(rows) => ProjectedRow(rows, row).encode(value, true)?,
                    }
                    Ok(())
                };
                out.emit_with(write_key, EncodeWith(|value: &mut Encoder<'_>| claims.write(row, value, write_end)))
            },
        )
    }
}

#[derive(Clone)]
struct Least;

impl Combiner<[u8]> for Least {
    #[inline]
    fn combine(&mut self, least: &mut Vec<u8>, value: &[u8]) -> TaskResult {
        if value < &**least {
            value.clone_into(least);
        }
        Ok(())
    }

    #[inline]
    fn combine_in_place(&mut self, least: &mut [u8], value: &[u8]) -> bool {
        let stays = *least <= *value;
        if !stays && least.len() == value.len() {
            least.copy_from_slice(value);
        }
        stays || least.len() == value.len()
    }
}

/// Emits what the least claim of each key ends in, under its position.
#[derive(Clone)]
struct Winner {
    keep: Keep,
    has_records: bool,
    best: Vec<u8>,
    count: i64,
}

impl Reducer<[u8], [u8], u64, [u8]> for Winner {
    fn is_stateless(&self) -> bool {
        true
    }

    fn copies(&self) -> usize {
        1
    }

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, u64, [u8]>,
    ) -> TaskResult {
        values.next()?.unwrap_or_default().clone_into(&mut self.best);
        while let Some(value) = values.next()? {
            Least.combine(&mut self.best, value)?;
        }
        self.count += 1;
        let (position, rest) = self.keep.read(&self.best)?;
        let record = EncodeWith(|record: &mut Encoder<'_>| {
            match rest {
                [line_end @ .., IN_KEY] if self.has_records => {
                    [&key[1..], line_end].into_iter().for_each(|part| record.raw(part));
                }
                _ => record.raw(rest),
            }
            Ok(())
        });
        out.emit(position, record)
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        out.task().count("dedup", "dropped", -self.count);
        Ok(())
    }
}
