//! A streaming job from its start to its counters.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::SystemTime;

use super::builtin::AGGREGATE_MEMORY;
use super::child::{Child, Command, Keeper, files_named};
use super::formats::{Class, Classes, HadoopSplit, SequenceFile, TextParts, WindowLimits};
use super::keys::{HadoopPartitioner, Order};
use super::map::{StreamMapper, Tasks, combiner_memory, input_classes};
use super::reduce::StreamReducer;
use super::setup::{Arguments, FileSystem, Layout, Phase, Settings, Shipment, Step};
use crate::base::sync::Locked;
use crate::io::store;
use crate::{Config, Emitter, Error, Job, Output, OutputFormat, Report, Result, Signature, Tally};

/// The group of Hadoop's own counters.
pub(super) const FRAMEWORK: &str = "Map-Reduce Framework";

pub(super) type Out<'a> = Emitter<'a, [u8], [u8]>;
pub(super) type Listener<'a> = dyn Fn(Event<'_>) + Sync + 'a;

/// What a running [`StreamJob`] tells. It does so from any of its threads.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The input has been found and the output does not exist. An error before this means that the job could not
    /// start, and one after it that it failed.
    Started {
        /// Its name, such as `job_1798725600000_0001`.
        id: &'a str,
        /// The number of map tasks.
        splits: usize,
    },
    /// Something about a command looks like a slip.
    Warning(&'a str),
    /// The share of finished tasks has changed.
    Progress {
        /// In percent.
        map: usize,
        /// In percent.
        reduce: usize,
    },
    /// A line that a child wrote to stderr.
    Log(&'a str),
    /// A child's `reporter:status:`.
    Status(&'a str),
    /// An attempt has failed. Its task is tried again if it has attempts left.
    AttemptFailed {
        /// Its name, such as `attempt_1798725600000_0001_m_000000_0`.
        id: &'a str,
        /// Several lines: the command, its input, its exit status, and the end of its stderr.
        report: &'a str,
    },
}

/// A Hadoop Streaming job whose options have been checked.
pub struct StreamJob {
    settings: Settings,
    file_system: FileSystem,
}

/// What the tasks of a running job share.
pub(super) struct JobContext<'j> {
    /// What the names of the job, its tasks and their attempts have in common.
    pub(super) id: String,
    pub(super) settings: &'j Settings,
    pub(super) file_system: &'j FileSystem,
    pub(super) keeper: &'j Keeper,
    pub(super) listener: &'j Listener<'j>,
    pub(super) shipment: Shipment,
    pub(super) mapper: Option<Command>,
    pub(super) combiner: Option<Command>,
    pub(super) reducer: Option<Command>,
    /// The classes of the pairs that the map makes, and the encoding of their keys.
    pub(super) shuffled: Classes,
    pub(super) order: Order,
    pub(super) room: WindowLimits,
    pub(super) threads: usize,
    /// Held while an attempt hands over its side files.
    pub(super) committing: Mutex<()>,
    /// Of the maps and of the reduces: how many have finished, and how many there are.
    progress: Mutex<[(Tally, usize); 2]>,
}

impl StreamJob {
    /// Checks the options and properties. A Java class that is not built in is refused here.
    pub fn new(arguments: &Arguments, file_system: FileSystem) -> Result<Self> {
        Ok(Self { settings: Settings::new(arguments, &file_system)?, file_system })
    }

    /// The job's properties, under their new names.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.settings.properties
    }

    /// Runs the job. Each child is started through `keeper`, and `listener` is told what happens.
    pub fn run(mut self, config: &Config, keeper: &Keeper, listener: impl Fn(Event<'_>) + Sync) -> Result<Report> {
        let output = &self.settings.output;
        if self.output_exists(config)? {
            return Err(Error::usage(format!("the output {} exists; remove it, or name another", output.display())));
        }
        let room = WindowLimits::new(config);
        let (mut splits, list_memory) = self.settings.input.plan(config, &room)?;
        let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let id = format!("{millis}_{:04}", std::process::id() % 10_000);
        self.settings.properties.insert("mapreduce.job.maps".into(), splits.len().to_string());
        listener(Event::Started { id: &format!("job_{id}"), splits: splits.len() });

        let settings = &self.settings;
        let shuffled = map_classes(settings, &splits)?;
        let shipment = Shipment::new(&settings.parcels, &config.temp_dirs()[0])?;
        let resolve =
            |text: Option<&str>, phase| text.map(|text| resolve(text, phase, &shipment, &listener)).transpose();
        let job = JobContext {
            id,
            settings,
            file_system: &self.file_system,
            keeper,
            listener: &listener,
            mapper: resolve(settings.map.step.command(), &settings.map)?,
            combiner: resolve(settings.combiner.as_ref().map(|(command, _)| &**command), &settings.map)?,
            reducer: resolve(settings.reduce.step.command(), &settings.reduce)?,
            shipment,
            shuffled,
            order: match settings.reducers {
                0 => Order::Bytes,
                _ => Order::new(shuffled.0, settings.comparator.as_ref())?,
            },
            room,
            threads: config.max_threads(),
            committing: Mutex::default(),
            progress: Mutex::new([(Tally::default(), splits.len()), (Tally::default(), settings.reducers)]),
        };
        // Equal keys keep the order of the tasks, so that has to be the input's. But a map-only job's parts are
        // numbered as Hadoop numbers its tasks.
        if settings.reducers == 0 && matches!(settings.layout, Layout::Parts { .. }) {
            splits.sort_by_key(|split| split.number);
        }
        let config = config.clone().task_memory(job.task_memory(config, &splits));
        // The engine plans for one long record. A task can hold a second, on its way out of the child.
        let mut report =
            job.execute(&config, Tasks { splits: splits.into_iter(), memory: list_memory + job.room.longest })?;
        job.add_counters(&mut report);
        Ok(report)
    }

    /// Also fails if the output is on a system that cannot be reached, so that the job does not count as started.
    #[cfg_attr(not(feature = "hbase"), expect(unused_variables))]
    fn output_exists(&self, config: &Config) -> Result<bool> {
        let output = &self.settings.output;
        #[cfg(feature = "hbase")]
        if store::is_table(output) {
            return super::load::check(&self.settings, config).map(|()| false);
        }
        if !store::is_remote(output) {
            return Ok(output.symlink_metadata().is_ok());
        }
        match store::status(output) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io("create", output, cause)),
            status => Ok(status.is_ok()),
        }
    }
}

fn search_path(phase: &Phase) -> std::ffi::OsString {
    let set = phase.environment.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    // Hadoop looks on its own PATH, and `env` in a script looks on the child's.
    let paths: Vec<_> = std::env::var_os("PATH").into_iter().chain(set).collect();
    paths.join(":".as_ref())
}

fn resolve(text: &str, phase: &Phase, shipment: &Shipment, listener: &Listener<'_>) -> Result<Command> {
    let command = Command::resolve(text, shipment, &search_path(phase))?;
    command.doubts.iter().for_each(|doubt| listener(Event::Warning(&format!("`{text}`: {doubt}"))));
    Ok(command)
}

fn map_classes(settings: &Settings, splits: &[HadoopSplit]) -> Result<Classes> {
    let given = |split| input_classes(split, settings.as_text);
    let first = splits.first().map_or((Class::Text, Class::Text), given);
    if let (Step::Identity, Some(other)) = (&settings.map.step, splits.iter().find(|split| given(split) != first)) {
        return Err(Error::data(format!("{} holds other classes than the files before it", other.path().display())));
    }
    let classes = settings.map.classes(first);
    if matches!(settings.reduce.step, Step::Aggregate) && classes != (Class::Text, Class::Text) {
        return Err(Error::usage("aggregate needs keys and values that are text"));
    }
    if settings.combiner.as_ref().is_some_and(|(_, cut)| cut.framing.classes() != classes) {
        return Err(Error::usage("the combiner would change the classes of the mapper's keys or values"));
    }
    Ok(classes)
}

impl JobContext<'_> {
    pub(super) fn count_finished(&self, is_map: bool) {
        let percent =
            |all: &[(Tally, usize); 2]| all.each_ref().map(|(done, count)| 100 * done.get() as usize / count.max(&1));
        let progress = &*self.progress.locked();
        let before = percent(progress);
        progress[usize::from(!is_map)].0.add(1);
        if let [map, reduce] = percent(progress)
            && [map, reduce] != before
        {
            (self.listener)(Event::Progress { map, reduce });
        }
    }

    /// Adds what the map's pairs depend on: the properties, the shipped files, and the files that a command names.
    pub(super) fn sign(&self, signature: &mut Signature) -> Result<()> {
        signature.keep(&self.progress.locked()[0].0);
        self.settings.properties.iter().flat_map(|(name, value)| [name, value]).for_each(|text| signature.add(text));
        self.shipment.sign(signature)?;
        let environment = &self.settings.map.environment;
        let words = self.mapper.iter().chain(&self.combiner).flat_map(|command| &command.words);
        let words = words.map(|word| word.to_string_lossy()).chain(environment.iter().map(|(_, value)| value.into()));
        let named = files_named(&words.collect::<Vec<_>>(), &search_path(&self.settings.map));
        self.mapper.iter().chain(&self.combiner).for_each(|command| signature.add(&command.text));
        named.iter().filter(|path| !self.shipment.holds(path)).try_for_each(|path| signature.add_file(path))
    }

    /// What the hungrier of a map task and a reduce task needs.
    fn task_memory(&self, config: &Config, splits: &[HadoopSplit]) -> usize {
        let settings = self.settings;
        let reader = splits.iter().map(HadoopSplit::memory).max().unwrap_or(0);
        let map = reader + self.combiner.as_ref().map_or(0, |_| combiner_memory(config));
        let reduce = if let Step::Aggregate = settings.reduce.step { AGGREGATE_MEMORY } else { 0 };
        Child::MEMORY + self.room.usual + map.max(reduce)
    }

    fn execute(&self, config: &Config, tasks: Tasks) -> Result<Report> {
        let settings = self.settings;
        let mut job = Job::map(tasks, StreamMapper(self));
        if settings.reducers > 0 {
            let (class, order, fields) = (self.shuffled.0, &self.order, settings.partitioner.as_ref());
            job = job
                .partition_by(settings.reducers, HadoopPartitioner { class, order, fields })
                .reduce(StreamReducer::new(self));
        }
        let made = settings.reduce.classes(self.shuffled);
        #[cfg(feature = "hbase")]
        if store::is_table(&settings.output) {
            return job.write(config, super::load::output(&settings.output, made)?.adopt(self.shipment.side_files()));
        }
        let written =
            if let Layout::ByKey { keep_key: false, .. } = settings.layout { (Class::Null, made.1) } else { made };
        let output = match (settings.sequence, settings.codec) {
            (Some(compression), _) => self.output(SequenceFile::of_classes(written, compression), made.0),
            (None, codec) => (self.output(TextParts::new(written, &settings.output_separator), made.0))
                .compress(codec.map(super::Codec::compression)),
        };
        job.write(config, output.adopt(self.shipment.side_files()))
    }

    fn output<'a>(&self, format: impl OutputFormat<[u8], [u8]> + 'a, keys: Class) -> Output<'a, [u8], [u8]> {
        let path = &self.settings.output;
        // Only damaged typed bytes fail to print, and a child's have been checked.
        let name = move |key: &[u8], _: &[u8], name: &mut Vec<u8>| drop(keys.write_text(key, name));
        match self.settings.layout {
            Layout::Parts { lazy: false } => Output::folder(path, format).prefix("part-"),
            Layout::Parts { lazy: true } => Output::folder(path, format).prefix("part-").skip_empty_parts(),
            Layout::ByKey { folders: false, .. } => Output::by_name(path, format, name),
            Layout::ByKey { folders: true, .. } => Output::by_name(path, format, name).in_folders("part-00000"),
        }
    }

    /// Adds the counters of Hadoop's that no task keeps.
    fn add_counters(&self, report: &mut Report) {
        let counters = &mut report.counters;
        for name in ["Map input records", "Map output records"] {
            counters.add(FRAMEWORK, name, 0);
        }
        counters.add("Job Counters", "Launched map tasks", report.splits as i64);
        counters.add("Job Counters", "Launched reduce tasks", self.settings.reducers as i64);
        counters.add("File Input Format Counters", "Bytes Read", report.input_bytes as i64);
        counters.add("File Output Format Counters", "Bytes Written", report.output_bytes as i64);
        report.input_records = counters.get(FRAMEWORK, "Map input records") as u64;
    }
}
