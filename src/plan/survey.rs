//! Looks at all of an input of text, where its start has not been enough to bind a plan.

use std::collections::HashSet;
use std::sync::Arc;

use super::findings::{Findings, Found};
use super::scan::Text;
use super::tables::Tables;
use crate::format::text::folders::data_files;
use crate::format::text::loosely;
use crate::frame::evidence_of_fields;
use crate::value::Conventions;
use crate::value::text::as_text;
use crate::value::typed::Evidence;
use crate::{Batch, Config, Emitter, Files, Input, Job, Mapper, Output, PartWriter, Result, Table, TaskResult};

/// The names in the headers of all the files that `table` reads, in the order in which they first come. There are none if a
/// file has no name in common with those before it, or one that is not unique.
pub(super) fn all_names(table: &Table, tables: &Tables, config: &Config) -> Result<Vec<String>> {
    config.agree_on(|| {
        let (mut all, mut known, config) = (Vec::new(), HashSet::new(), config.undelegated().threads(1));
        for file in data_files(&tables.paths)?.into_iter().filter(|file| Tables::is_file(file)) {
            let own = table.for_rereading(true).in_folders(Vec::new());
            Files::new([file], own.clone()).open(&config)?;
            let Some(names) = own.schema().and_then(|schema| schema.header()) else { continue };
            let distinct: HashSet<_> = names.iter().map(|name| loosely(name)).collect();
            if distinct.len() < names.len() || (!known.is_empty() && distinct.is_disjoint(&known)) {
                return Ok(Vec::new());
            }
            all.extend(
                names
                    .iter()
                    .filter(|name| known.insert(loosely(name)))
                    .map(|name| as_text(name.trim_ascii()).into_owned()),
            );
        }
        Ok(all)
    })
}

/// What all the cells of each field of `text` show: of the fields that are selected, or of `all`.
pub(super) fn all_values(
    text: &Text,
    tables: &Tables,
    all: bool,
    conventions: &Conventions,
    config: &Config,
) -> Result<Arc<[Option<Evidence>]>> {
    let findings = Findings::new(&|_| 1, config);
    let add = Surveyor { findings: &findings, all, conventions, found: Vec::new() };
    let job = Job::map(text.files(tables, text.table().for_rereading(true)), add);
    let nothing = |(): &(), (): &(), _: &mut PartWriter<'_>| -> TaskResult { Ok(()) };
    job.write(
        &Config { checkpoint: None, is_streamed: false, ..config.clone() },
        Output::kept(&findings.notes, nothing),
    )?;
    findings.take(config).map(Into::into)
}

#[derive(Clone)]
struct Surveyor<'s> {
    findings: &'s Findings<'s>,
    all: bool,
    conventions: &'s Conventions,
    found: Found,
}

impl Mapper<Batch, (), ()> for Surveyor<'_> {
    fn map(&mut self, _: u64, batch: &Batch, _: &mut Emitter<'_, (), ()>) -> TaskResult {
        self.findings.add_to(&mut self.found, evidence_of_fields(batch, self.all, self.conventions));
        Ok(())
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, (), ()>) -> TaskResult {
        Ok(self.findings.add(std::mem::take(&mut self.found))?)
    }
}
