//! Looks at all of an input of text, where its start has not been enough to bind a plan.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::scan::Text;
use super::tables::Tables;
use crate::base::sync::Locked;
use crate::format::text::folders::data_files;
use crate::format::text::loosely;
use crate::frame::evidence_of_fields;
use crate::value::Conventions;
use crate::value::text::as_text;
use crate::value::typed::Evidence;
use crate::{Batch, Config, Emitter, Error, Files, Input, Job, Result, Table, TaskResult};

/// The names in the headers of all the files that `table` reads, in the order in which they first come. There are none if a
/// file has no name in common with those before it, or one that is not unique.
pub(super) fn all_names(table: &Table, tables: &Tables, config: &Config) -> Result<Vec<String>> {
    let unfit = |why| Error::data(format!("cannot describe the input files: {why}"));
    let agreed = config.agree(|| {
        let (mut all, mut known, config) = (Vec::new(), HashSet::new(), config.undelegated().threads(1));
        for file in data_files(&tables.paths)?.into_iter().filter(|file| Tables::is_file(file)) {
            let own = table.for_rereading(true).in_folders(Vec::new());
            Files::new([file], own.clone()).open(&config)?;
            let Some(names) = own.schema().and_then(|schema| schema.header()) else { continue };
            let distinct: HashSet<_> = names.iter().map(|name| loosely(name)).collect();
            if distinct.len() < names.len() || (!known.is_empty() && distinct.is_disjoint(&known)) {
                return Ok(b"[]".into());
            }
            all.extend(
                names
                    .iter()
                    .filter(|name| known.insert(loosely(name)))
                    .map(|name| as_text(name.trim_ascii()).into_owned()),
            );
        }
        serde_json::to_vec(&all).map_err(unfit)
    })?;
    serde_json::from_slice(&agreed).map_err(unfit)
}

/// What all the cells of each field of `text` show: of the fields that are selected, or of `all`.
pub(super) fn all_values(
    text: &Text,
    tables: &Tables,
    all: bool,
    conventions: &Conventions,
    config: &Config,
) -> Result<Arc<[Option<Evidence>]>> {
    let look = || {
        let found = Mutex::new(Vec::<Option<Evidence>>::new());
        let add = |_: u64, batch: &Batch, _: &mut Emitter<'_, (), ()>| -> TaskResult {
            let (own, mut found) = (evidence_of_fields(batch, all, conventions), found.locked());
            for (field, evidence) in own {
                crate::base::memory::grow(&mut found, field + 1, None);
                found[field].get_or_insert_default().merge(evidence, 1);
            }
            Ok(())
        };
        let config = Config { checkpoint: None, is_streamed: false, ..config.undelegated() };
        Job::map(text.files(tables, text.table().for_rereading(true)), add).run(&config)?;
        Ok(std::mem::take(&mut *found.locked()))
    };
    #[cfg(feature = "yarn")]
    if config.is_delegated() {
        let unfit = |why| Error::data(format!("cannot describe the columns: {why}"));
        let agreed = config.agree(|| serde_json::to_vec(&look()?).map_err(unfit))?;
        return serde_json::from_slice::<Vec<_>>(&agreed).map(Into::into).map_err(unfit);
    }
    look().map(Into::into)
}
