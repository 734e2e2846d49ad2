//! One try at a task: its name, its folder, its environment, and the report of its failure.

use std::fmt::Write;
use std::path::Path;

use tempfile::TempDir;

use super::child::{Child, Command};
use super::formats::HadoopSplit;
use super::framing::Cut;
use super::job::{Event, JobContext};
use super::names::variables;
use super::setup::Phase;
use crate::io::output::move_entries;
use crate::{BoxError, Error, ErrorKind, Result, TaskResult};

/// Linux refuses to start a program that has a longer variable.
const LONGEST_VARIABLE: usize = 127 << 10;

pub(super) struct Attempt<'j> {
    job: &'j JobContext<'j>,
    /// What a map task reads.
    split: Option<HadoopSplit>,
    task: usize,
    /// Counts from 0.
    number: u32,
    /// The child that runs or ran last. It has to end before its folder is removed, and so comes first.
    running: Option<(Child<'j>, &'j Command)>,
    folder: Option<TempDir>,
}

impl<'j> Attempt<'j> {
    pub(super) fn at_map(job: &'j JobContext<'j>, split: &HadoopSplit) -> Self {
        Self { split: Some(split.clone()), ..Self::at_reduce(job, split.number) }
    }

    pub(super) fn at_reduce(job: &'j JobContext<'j>, partition: usize) -> Self {
        Self { job, split: None, task: partition, number: 0, running: None, folder: None }
    }

    fn phase(&self) -> &'j Phase {
        if self.split.is_some() { &self.job.settings.map } else { &self.job.settings.reduce }
    }

    fn task_id(&self) -> String {
        format!("{}_{}_{:06}", self.job.id, if self.split.is_some() { 'm' } else { 'r' }, self.task)
    }

    fn id(&self) -> String {
        format!("attempt_{}_{}", self.task_id(), self.number)
    }

    /// Starts `command`, in place of the child before it.
    pub(super) fn start(&mut self, command: &'j Command, cut: &'j Cut) -> TaskResult<&mut Child<'j>> {
        self.running = None;
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => self.job.shipment.task_folder()?,
        };
        let [work, output, temporary] = ["work", "output", "tmp"].map(|name| folder.path().join(name));
        self.folder = Some(folder);
        let mut process = self.job.keeper.command(&command.words);
        process.current_dir(&work).env("PWD", &work).env("TMPDIR", temporary);
        let (own, settings) = (self.properties(&output), self.job.settings);
        // Hadoop adds the old name only to a task's own properties, so that `-numReduceTasks` leaves
        // `mapred_reduce_tasks` unset. We add it to those that the user defined as well.
        let shared = settings.properties.iter().map(|(name, value)| (&**name, value, settings.defined.contains(name)));
        for (name, value, with_old) in shared.chain(own.iter().map(|(name, value)| (*name, value, true))) {
            let value = &value[..value.floor_char_boundary(LONGEST_VARIABLE)];
            process.envs(variables(name, with_old).map(|name| (name, value)));
        }
        process.envs(self.phase().environment.iter().map(|(name, value)| (name, value)));
        Ok(&mut self.running.insert((Child::start(self.job, process, cut)?, command)).0)
    }

    #[inline]
    pub(super) fn child(&mut self) -> Option<&mut Child<'j>> {
        self.running.as_mut().map(|(child, _)| child)
    }

    /// The task's own properties.
    fn properties(&self, output: &Path) -> Vec<(&'static str, String)> {
        let mut properties = vec![
            ("mapreduce.job.id", format!("job_{}", self.job.id)),
            ("mapreduce.task.id", format!("task_{}", self.task_id())),
            ("mapreduce.task.attempt.id", self.id()),
            ("mapreduce.task.partition", self.task.to_string()),
            ("mapreduce.task.ismap", self.split.is_some().to_string()),
            ("mapreduce.task.output.dir", self.job.file_system.uri(output)),
        ];
        if let Some(split) = &self.split {
            properties.extend([
                ("mapreduce.map.input.file", self.job.file_system.uri(split.path())),
                ("mapreduce.map.input.start", split.range.start.to_string()),
                ("mapreduce.map.input.length", (split.range.end - split.range.start).to_string()),
            ]);
        }
        properties
    }

    /// Keeps the files that the children wrote to the task's output folder, and tells whether there were any.
    pub(super) fn succeed(mut self) -> Result<bool> {
        self.running = None;
        let mut any = false;
        if let Some(folder) = &self.folder {
            let _alone = self.job.committing.lock();
            any = move_entries(&folder.path().join("output"), &self.job.shipment.side_files())
                .map_err(|cause| Error::io("write", &self.job.settings.output, cause))?;
        }
        self.job.count_finished(self.split.is_some());
        Ok(any)
    }

    /// Reports a failure and becomes the next attempt. Fails if `error` is not the child's fault, or if this was
    /// the last attempt.
    pub(super) fn fail(&mut self, error: BoxError) -> Result<()> {
        let error = Error::from(error);
        if error.kind() != ErrorKind::User {
            return Err(error);
        }
        let input = match &self.split {
            Some(split) => {
                let (path, range) = (crate::base::web::without_query(split.path()), &split.range);
                format!("{}:{}+{}", path.display(), range.start, range.end - range.start)
            }
            None => format!("partition {}", self.task),
        };
        let running = self.running.take();
        let command = running.as_ref().map_or("a command".into(), |(_, command)| format!("`{}`", command.text));
        let mut summary = format!("{command} failed on {input}: {error}");
        let mut report = summary.clone();
        if let Some((child, command)) = running {
            child.log.status.iter().for_each(|status| report += &format!("\nIts last status: {status}"));
            if let Some(last) = child.log.tail.back() {
                let _ = write!(summary, "; its stderr ends: {last}");
                report += "\nThe end of its stderr:";
                child.log.tail.iter().for_each(|line| report += &format!("\n    {line}"));
            }
            command.doubts.iter().for_each(|doubt| summary += &format!("; {doubt}"));
        }
        (self.job.listener)(Event::AttemptFailed { id: &self.id(), report: &report });
        (self.folder, self.number) = (None, self.number + 1);
        if self.number < self.phase().max_attempts {
            return Ok(());
        }
        let attempts = if self.number == 1 { "its only attempt".into() } else { format!("{} attempts", self.number) };
        Err(Error::new(ErrorKind::User, format!("task_{} used up {attempts}: {summary}", self.task_id())))
    }
}
