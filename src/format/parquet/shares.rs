//! A dataset divided among the processes of a cluster. A share is some row groups of a file.
//!
//! Only the submitter reads every footer. It tells the tasks which files there are, and gives them one footer for each
//! set of columns that a file has, from which they find the same table.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::TimeUnit;
use serde::{Deserialize, Serialize};

use super::dataset::{Dataset, Member, size_of_group};
use super::input::{RowGroupSelection, RowGroups};
use crate::format::text::folders;
use crate::io::input::{Divisible, InputFile, Share, refuse};
use crate::value::typed::TableNotes;
use crate::{Config, Error, Input, Result, Signature};

#[derive(Serialize, Deserialize)]
struct Description {
    /// Each file, with the hash of its footer and its columns that are [void](Member::void).
    members: Vec<(OsString, u64, Vec<String>)>,
    /// Some of those, each with a file that has its columns and no rows.
    patterns: Vec<(usize, Vec<u8>)>,
    has_nanoseconds: bool,
    notes: Option<TableNotes>,
    largest_group: u64,
    longest_footer: usize,
}

impl Dataset {
    /// The dataset that the submitter has opened.
    pub(super) fn agreed(paths: &[PathBuf], levels: &[String], config: &Config) -> Result<Self> {
        let (mut opened, unfit) = (None, |why| Error::data(format!("cannot describe the Parquet files: {why}")));
        let agreed = config.agree(|| {
            if let Some(path) = paths.iter().find(|path| Member::is_read_once(path)) {
                return Err(refuse(format!("{}, which is no regular file,", path.display())));
            }
            serde_json::to_vec(&opened.insert(Self::survey(paths, levels, config)?).describe(config)?).map_err(unfit)
        })?;
        opened.map_or_else(|| Self::described(serde_json::from_slice(&agreed).map_err(unfit)?, levels, config), Ok)
    }

    fn describe(&self, config: &Config) -> Result<Description> {
        let (mut patterns, mut seen) = (Vec::new(), HashSet::new());
        for (index, member) in self.members.iter().enumerate() {
            let file = member.open(&member.path, config)?;
            let schema = file.schema(self.int96, &self.last_schema)?;
            if seen.insert((
                &member.void,
                schema.stored.clone(),
                schema.fields.iter().map(|own| own.kind.to_string()).collect::<Vec<_>>(),
            )) {
                patterns.push((index, file.without_rows()));
            }
        }
        Ok(Description {
            members: self.members.iter().map(|own| (own.path.clone().into(), own.hash, own.void.clone())).collect(),
            patterns,
            has_nanoseconds: self.int96 == TimeUnit::Nanosecond,
            notes: self.notes.clone(),
            largest_group: self.largest_group,
            longest_footer: self.longest_footer,
        })
    }

    fn described(description: Description, levels: &[String], config: &Config) -> Result<Self> {
        let Description { members, patterns, has_nanoseconds, notes, largest_group, longest_footer } = description;
        let member =
            |(path, hash, void): (OsString, _, _)| Member { path: path.into(), copy: None, version: 0, hash, void };
        let members: Vec<_> = members.into_iter().map(member).collect();
        let pattern =
            |(index, bytes): (usize, Vec<u8>)| Member { copy: Some(Arc::new(bytes)), ..members[index].clone() };
        let mut dataset = Self::of(patterns.into_iter().map(pattern).collect());
        (dataset.int96, dataset.notes) = (if has_nanoseconds { TimeUnit::Nanosecond } else { dataset.int96 }, notes);
        let mut folder_columns = folders::columns(members.iter().map(|member| &member.path));
        folder_columns.retain(|(name, _)| levels.contains(name));
        dataset.unite(&folder_columns, None, config)?;
        Ok(Self { members, largest_group, longest_footer, ..dataset })
    }
}

impl Divisible for RowGroups {
    fn survey(&mut self, config: &Config, _: u64) -> Result<Vec<InputFile>> {
        self.open(config)?;
        let (dataset, mut base) = (&self.dataset, 0_u64);
        let survey = |(number, member): (usize, &Member)| {
            let (file, mut cuts) = (member.open(&member.path, config)?, vec![0]);
            let (columns, first) = (file.schema(dataset.int96, &dataset.last_schema)?.fields.len(), base);
            for group in file.groups() {
                cuts.push(cuts[cuts.len() - 1] + size_of_group(group, columns));
                base = base.wrapping_add(group.rows);
            }
            Ok(InputFile::cut(&member.path, number, first, cuts))
        };
        dataset.members.iter().enumerate().map(survey).collect()
    }

    fn assign(&mut self, shares: Vec<Share>) {
        self.size = shares.iter().map(Share::size).sum();
        let portion = |Share { number, location, base, range, is_sample, .. }| {
            Some(RowGroupSelection {
                member: number,
                location: Some((location.into(), base)),
                groups: range?,
                is_sample,
            })
        };
        self.portions = shares.into_iter().filter_map(portion).collect();
    }

    fn sign_format(&self, _: &mut Signature) {}
}
