//! `sort --by`: a stable sort of records by typed columns.

use super::check::{Check, Verdict};
use super::deliver::{Destination, Verbatim};
use super::tables::{Reader, Tables};
use crate::{Config, Data, Emitter, Encoder, Inputs, Job, Reducer, Report, Result, Row, TaskResult, Values};

/// A sort of tables. Every record comes out as it went in.
#[derive(Clone, Debug, Default)]
pub struct TableSort {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`. By default, the whole record.
    pub by: Option<String>,
    /// Keeps only the first record of each key.
    pub unique: bool,
}

impl TableSort {
    /// Sorts the records.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        let mut reader = Reader::new(&self.tables, to, config)?;
        let keys = reader.keys(self.by.as_deref())?;
        let source = reader.open_for_moving(to)?;
        let inputs = source.feed(Inputs::new(), move |row: &Row, _: u64, out: &mut Emitter<'_, [u8], [u8]>| {
            out.emit_with(|key| keys.encode(row, key).map(drop), Verbatim(row))
        });
        to.write_records(to.divide(Job::map_each(inputs)).reduce(Records { unique: self.unique }), &source, config)
    }

    /// Checks that the records are in order; strictly so if `unique`.
    pub fn check(&self, check: Check, config: &Config) -> Result<Verdict> {
        let mut reader = Reader::new(&self.tables, &Destination::default(), config)?;
        let keys = reader.keys(self.by.as_deref())?;
        let source = reader.open(false)?;
        let mut admitting = source.clone();
        let encode = move |row: &Row, key: &mut Vec<u8>| {
            if !admitting.admits(row)? {
                return Ok(false);
            }
            let encoded = Encoder::fill(key, |key| keys.encode(row, key).map(drop));
            Ok(encoded.map(|()| true).or_else(|error| admitting.skip(error.into()).map(|()| false))?)
        };
        let verdict = check.run(source.files(), encode, Row::text, self.unique, config)?;
        if verdict.disorder.is_some() {
            Ok(verdict)
        } else {
            Ok(Verdict { report: source.account(verdict.report)?, ..verdict })
        }
    }
}

/// Emits the values, which are records: all of them, or the first of each key.
#[derive(Clone)]
pub(super) struct Records {
    pub(super) unique: bool,
}

impl<K: Data + ?Sized> Reducer<K, [u8], [u8], ()> for Records {
    fn is_stateless(&self) -> bool {
        true
    }

    #[inline(always)]
    fn reduce(&mut self, _: &K, records: &mut Values<'_, K, [u8]>, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        while let Some(record) = records.next()? {
            out.emit(record, ())?;
            if self.unique {
                break;
            }
        }
        Ok(())
    }
}
