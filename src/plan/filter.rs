//! The step before each command's own. It lets through the rows that pass `--where` and have no bad value.

use super::pipeline::{Next, Pipeline};
use super::step::{Call, Needs, Operator};
use crate::frame::{Check, Condition, Fault, Frame};
use crate::{Error, Result, Tally, TaskResult};

pub(super) struct Filter {
    pub(super) conditions: Vec<Condition>,
    /// Each with whether it is made even if no later step needs its column.
    pub(super) checks: Vec<(Check, bool)>,
    /// If bad rows are skipped: how many have been.
    pub(super) skipped: Option<Tally>,
    pub(super) label: Option<String>,
}

impl Filter {
    fn active_checks(&self, call: &Call<'_>) -> Vec<&Check> {
        if self.skipped.is_some() {
            return self.checks.iter().map(|(check, _)| check).collect();
        }
        let needed =
            call.columns().closure(if self.checks.iter().all(|own| own.1) { &[] } else { &call.wanted.columns });
        let is_active = |(check, is_sure): &&(Check, bool)| {
            if *is_sure { !call.wanted.is_repeated } else { needed.contains(&check.column()) }
        };
        self.checks.iter().filter(is_active).map(|(check, _)| check).collect()
    }

    /// Calls `next` with the rows that pass the `checks`.
    pub(super) fn check(frame: &Frame<'_>, checks: &[&Check], skipped: Option<&Tally>, next: Next<'_>) -> TaskResult {
        let mut faults = Vec::new();
        checks.iter().for_each(|check| frame.check(check, &mut faults));
        if faults.is_empty() {
            next(frame)
        } else {
            Self::sift(frame, (vec![true; frame.len()], faults), checks, skipped, next)
        }
    }

    /// Calls `next` with the rows that are to be kept and have no fault. Unless such rows are `skipped`, none after the first is
    /// kept, and that is an error.
    fn sift(
        frame: &Frame<'_>,
        (mut keep, mut faults): (Vec<bool>, Vec<Fault>),
        checks: &[&Check],
        skipped: Option<&Tally>,
        next: Next<'_>,
    ) -> TaskResult {
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        for fault in faults {
            let Some(skipped) = skipped.filter(|_| fault.is_bad_data()) else {
                keep[fault.row..].fill(false);
                frame.with_rows(&keep, next)?;
                return Err(frame.explain_check(fault, checks.iter().copied()).into());
            };
            keep[fault.row] = false;
            skipped.add(1);
        }
        frame.with_rows(&keep, next)
    }
}

impl Operator for Filter {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        self.conditions.iter().map(|condition| format!("where {}", condition.text)).collect()
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        let tested = self.conditions.iter().flat_map(|condition| condition.columns.iter().copied());
        let columns = tested.chain(self.active_checks(call).into_iter().map(Check::column)).collect();
        Needs { columns, sees_order: call.wanted.sees_order, passes_tests: true }
    }

    fn conditions(&self) -> Option<&[Condition]> {
        Some(&self.conditions)
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (pipeline, mut checks) = (call.input(0).start()?, self.active_checks(call));
        checks.retain(|check| check.can_fail(call.columns()));
        if self.conditions.is_empty() && checks.is_empty() {
            return Ok(pipeline);
        }
        let skipped =
            self.skipped.as_ref().map(|own| if call.wanted.is_repeated { Tally::default() } else { own.clone() });
        skipped.iter().for_each(|skipped| skipped.set(0));
        Ok(pipeline.counting(skipped.clone()).then(move |frame, next| {
            let mut check = |frame: &Frame<'_>| Self::check(frame, &checks, skipped.as_ref(), next);
            let passed = match (!self.conditions.is_empty()).then(|| frame.passing(&self.conditions)) {
                Some(passing) => Self::sift(frame, (passing.values, passing.faults), &[], skipped.as_ref(), &mut check),
                None => check(frame),
            };
            passed.map_err(|error| Error::from(error).in_step(self.label.as_deref()).into())
        }))
    }
}
