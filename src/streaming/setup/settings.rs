//! What a streaming job is to do, checked before any work starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use super::arguments::Arguments;
use super::classes::{self, Role, is_class_name};
use super::file_system::FileSystem;
use super::shipment::ShippedFile;
use super::values::Values;
use crate::streaming::builtin::Selection;
use crate::streaming::formats::{Classes, Subfolders, split_at_commas};
use crate::streaming::framing::{Cut, Feed, Framing};
use crate::streaming::key_fields::KeyFields;
use crate::streaming::{Class, Codec, HadoopFiles, HadoopFormat, SequenceCompression, SplitRule};
use crate::{Error, InputCommand, Result};

/// What maps or reduces.
pub(crate) enum Step {
    Identity,
    Command(String),
    Selection(Selection),
    Aggregate,
}

impl Step {
    pub(crate) fn command(&self) -> Option<&str> {
        if let Self::Command(text) = self { Some(text) } else { None }
    }
}

/// The map or the reduce.
pub(crate) struct Phase {
    pub(crate) step: Step,
    pub(crate) feed: Feed,
    pub(crate) cut: Cut,
    pub(crate) max_attempts: u32,
    /// The variables that the job sets outright.
    pub(crate) environment: Vec<(String, String)>,
}

impl Phase {
    /// The classes of the pairs that it makes of pairs of the classes `given`.
    pub(crate) fn classes(&self, given: Classes) -> Classes {
        match &self.step {
            Step::Identity | Step::Aggregate => given,
            Step::Command(_) => self.cut.framing.classes(),
            Step::Selection(selection) => selection.classes(),
        }
    }
}

/// Which files the output folder has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Parts { lazy: bool },
    ByKey { folders: bool, keep_key: bool },
}

pub(crate) struct Settings {
    pub(crate) properties: BTreeMap<String, String>,
    /// The properties that the user defined.
    pub(crate) defined: BTreeSet<String>,
    pub(crate) input: HadoopFiles,
    /// Whether keys and values are turned into text as they are read.
    pub(crate) as_text: bool,
    pub(crate) map: Phase,
    pub(crate) combiner: Option<(String, Cut)>,
    pub(crate) reduce: Phase,
    pub(crate) reducers: usize,
    pub(crate) comparator: Option<KeyFields>,
    pub(crate) partitioner: Option<KeyFields>,
    pub(crate) output: PathBuf,
    pub(crate) layout: Layout,
    /// Set if the output is SequenceFiles and not text.
    pub(crate) sequence: Option<SequenceCompression>,
    pub(crate) codec: Option<Codec>,
    pub(crate) output_separator: Vec<u8>,
    pub(crate) parcels: Vec<ShippedFile>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) exit_is_failure: bool,
    pub(crate) reporter_prefix: String,
}

impl Settings {
    pub(crate) fn new(arguments: &Arguments, file_system: &FileSystem) -> Result<Self> {
        let given = Given { arguments, values: Values::of(arguments)? };
        let values = &given.values;
        let file_system = &file_system.with_default(values.text("fs.defaultFS"))?;
        let required =
            |name| arguments.one(name).ok_or_else(|| Error::usage(format!("-{name} is required; see -help")));
        if !arguments.has("input-command") {
            required("input")?;
        }
        let output = file_system.default_path(required("output")?)?;
        let inputs = arguments.all("input").flat_map(uris_in).map(|uri| file_system.default_path(uri));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        for pair in ["job.output.key", "job.output.value", "map.output.key", "map.output.value"] {
            values.parsed(&format!("mapreduce.{pair}.class"), "one of Hadoop's own Writable classes", Class::named)?;
        }

        let (format, as_text) = given.input_format()?;
        let mut map = given.phase("map", "mapper", &classes::MAPPER, format != HadoopFormat::Text)?;
        map.feed.as_text = as_text;
        if values.flag("stream.map.input.ignoreKey", format == HadoopFormat::Text)? {
            map.feed.separator = None;
        }
        let reducers = values.number("mapreduce.job.reduces", 0)?.unwrap_or(1);
        let mut reduce = given.phase("reduce", "reducer", &classes::REDUCER, true)?;
        if reducers == 0 {
            reduce.step = Step::Identity;
        }
        let combiner = given.combiner(&reduce.step)?.filter(|_| reducers > 0);
        let (layout, is_sequence) = given.output_format()?;
        let (codec, sequence) = given.compression()?;

        let mut properties = values.all.clone();
        let uris: Vec<_> = inputs.iter().map(|path| file_system.uri(path)).collect();
        properties.insert("mapreduce.input.fileinputformat.inputdir".into(), uris.join(","));
        properties.insert("mapreduce.output.fileoutputformat.outputdir".into(), file_system.uri(&output));
        properties.insert("mapreduce.job.reduces".into(), reducers.to_string());
        properties.entry("mapreduce.job.name".into()).or_insert("streamjob".into());
        let timeout = values.number("mapreduce.task.timeout", 0)?.unwrap_or(600_000);
        Ok(Self {
            properties,
            defined: values.defined.clone(),
            input: given.input(inputs, format)?,
            as_text,
            combiner: combiner.map(|command| (command.into(), map.cut.for_combiner(&reduce.feed))),
            map,
            reduce,
            reducers,
            comparator: given.comparator()?,
            partitioner: given.partitioner()?,
            output,
            layout,
            sequence: is_sequence.then_some(sequence),
            codec,
            output_separator: values.separator("mapreduce.output.textoutputformat.separator"),
            parcels: ShippedFile::list(arguments, values, file_system)?,
            timeout: (timeout > 0).then(|| Duration::from_millis(timeout)),
            exit_is_failure: values.flag("stream.non.zero.exit.is.failure", true)?,
            reporter_prefix: values.text("stream.stderr.reporter.prefix").unwrap_or("reporter:").into(),
        })
    }
}

struct Given<'a> {
    arguments: &'a Arguments,
    values: Values,
}

impl Given<'_> {
    /// An option such as `-mapper`, or else the property that it would set.
    fn option(&self, name: &str) -> Option<&str> {
        self.arguments.one(name).or(self.values.text(&format!("mapred.{name}.class")))
    }

    /// The input format, and whether it turns its records into text.
    fn input_format(&self) -> Result<(HadoopFormat, bool)> {
        let values = &self.values;
        let class = self.arguments.one("inputformat").map(|name| classes::INPUT_FORMAT.find(name)).transpose()?;
        let reader = self.arguments.one("inputreader").and_then(|reader| reader.split(',').next());
        let format = match (class, reader) {
            (None | Some("StreamInputFormat"), Some(_)) | (Some("StreamInputFormat"), None)
                if let Some(reader) = reader.or(values.text("stream.recordreader.class")) =>
            {
                classes::READER.find(reader)?;
                let mark = |name| {
                    let mark = values.text(&format!("stream.recordreader.{name}")).filter(|mark| !mark.is_empty());
                    mark.map(Into::into).ok_or_else(|| Error::usage(format!("StreamXmlRecordReader needs {name}=MARK")))
                };
                HadoopFormat::Xml { begin: mark("begin")?, end: mark("end")? }
            }
            (Some(class), Some(_)) => {
                return Err(Error::usage(format!("{class} does not use an -inputreader; drop one")));
            }
            (None | Some("TextInputFormat"), _) => HadoopFormat::Text,
            (Some("NLineInputFormat"), _) => {
                HadoopFormat::NLine(values.number("mapreduce.input.lineinputformat.linespermap", 1)?.unwrap_or(1))
            }
            (Some("KeyValueTextInputFormat" | "StreamInputFormat"), _) => {
                let name = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
                HadoopFormat::KeyValue(
                    *values.separator(name).first().ok_or_else(|| Error::usage(format!("{name} is empty")))?,
                )
            }
            (Some(_), _) => HadoopFormat::Sequence,
        };
        Ok((format, class == Some("SequenceFileAsTextInputFormat")))
    }

    fn input(&self, paths: Vec<PathBuf>, format: HadoopFormat) -> Result<HadoopFiles> {
        let (values, default) = (&self.values, SplitRule::default());
        let rule = SplitRule {
            min_size: values.size("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(default.min_size),
            maps: values.number("mapreduce.job.maps", 0)?,
            block_size: values.size("dfs.blocksize")?.unwrap_or(default.block_size),
        };
        // Hadoop's other formats make their line readers without it.
        let delimiter = values.text("textinputformat.record.delimiter").filter(|_| format == HadoopFormat::Text);
        let mut input = HadoopFiles::new(paths, format).splits(rule).delimiter(delimiter.unwrap_or_default());
        input = input.commands(self.arguments.all("input-command").map(InputCommand::shell));
        if values.flag("mapreduce.input.fileinputformat.input.dir.recursive", false)? {
            input.subfolders = Subfolders::Read;
        } else if values.flag("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", false)? {
            input.subfolders = Subfolders::Skip;
        }
        Ok(input)
    }

    /// `phase` is `map` or `reduce`. `keyed` tells whether the keys that it is given are fields of their own.
    fn phase(&self, phase: &str, option: &str, role: &Role, keyed: bool) -> Result<Phase> {
        let values = &self.values;
        let step = match self.option(option) {
            None => Step::Identity,
            Some(name) if phase == "reduce" && name.eq_ignore_ascii_case("aggregate") => Step::Aggregate,
            Some(command) if !is_class_name(command) => Step::Command(command.into()),
            Some(class) => match role.find(class)? {
                "FieldSelectionMapReduce" => {
                    let spec = values.text(&format!("mapreduce.fieldsel.{phase}.output.key.value.fields.spec"));
                    let separator = values.sought_separator("mapreduce.fieldsel.data.field.separator")?;
                    Step::Selection(Selection::parse(spec.unwrap_or("0-:"), separator, keyed, phase == "map")?)
                }
                "ValueAggregatorReducer" => Step::Aggregate,
                _ => Step::Identity,
            },
        };
        let framing = |pipe| {
            let expected = "text, rawbytes, typedbytes or keyonlytext";
            let named = values.parsed(&format!("stream.{phase}.{pipe}"), expected, Framing::named);
            named.map(|framing| framing.unwrap_or(Framing::Text))
        };
        let separator = Some(values.separator(&format!("stream.{phase}.input.field.separator")));
        let cut = Cut {
            framing: framing("output")?,
            separator: values.sought_separator(&format!("stream.{phase}.output.field.separator"))?,
            key_fields: values.number(&format!("stream.num.{phase}.output.key.fields"), 1)?.unwrap_or(1),
            otherwise: None,
        };
        let max_attempts = values.number(&format!("mapreduce.{phase}.maxattempts"), 1)?.unwrap_or(4);
        let feed = Feed { framing: framing("input")?, separator, as_text: false };
        Ok(Phase { step, feed, cut, max_attempts, environment: self.environment(phase)? })
    }

    /// The variables of `mapreduce.map.env` or its twin, and then those of `-cmdenv`.
    fn environment(&self, phase: &str) -> Result<Vec<(String, String)>> {
        let name = format!("mapreduce.{phase}.env");
        let listed = self.values.text(&name).or(self.values.text("mapred.child.env")).unwrap_or_default();
        let single = self.values.all.iter().filter_map(|(property, value)| {
            Some(format!("{}={value}", property.strip_prefix(&name)?.strip_prefix('.')?))
        });
        let listed = listed.split(',').map(str::trim).filter(|pair| !pair.is_empty()).map(Into::into);
        let pairs =
            listed.chain(single).map(|pair| with_variables(&pair)).chain(self.arguments.all("cmdenv").map(Into::into));
        let split = |pair: String| match pair.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
            _ => Err(Error::usage(format!("the environment setting {pair} is not NAME=VALUE"))),
        };
        pairs.map(split).collect()
    }

    /// The combiner, if it is a command. The built-in ones cannot change a result, and need not run.
    fn combiner(&self, reducer: &Step) -> Result<Option<&str>> {
        let class = match self.option("combiner") {
            Some("aggregate") => "ValueAggregatorCombiner",
            Some(name) if is_class_name(name) => classes::COMBINER.find(name)?,
            command => return Ok(command),
        };
        if class == "ValueAggregatorCombiner" && !matches!(reducer, Step::Aggregate) {
            return Err(Error::usage("ValueAggregatorCombiner works only with -reducer aggregate"));
        }
        Ok(None)
    }

    fn key_fields(&self, options: &str) -> Result<KeyFields> {
        KeyFields::parse(options, &self.values.sought_separator("mapreduce.map.output.key.field.separator")?)
    }

    fn comparator(&self) -> Result<Option<KeyFields>> {
        let class =
            self.values.text("mapreduce.job.output.key.comparator.class").map(|name| classes::COMPARATOR.find(name));
        let options = self.values.text("mapreduce.partition.keycomparator.options").unwrap_or_default();
        (class.transpose()? == Some("KeyFieldBasedComparator")).then(|| self.key_fields(options)).transpose()
    }

    fn partitioner(&self) -> Result<Option<KeyFields>> {
        let class = self.option("partitioner").map(|name| classes::PARTITIONER.find(name));
        let options = match self.values.number::<u32>("num.key.fields.for.partition", 0)? {
            Some(0) => String::new(),
            Some(count) => format!("-k1,{count}"),
            None => self.values.text("mapreduce.partition.keypartitioner.options").unwrap_or_default().into(),
        };
        (class.transpose()? == Some("KeyFieldBasedPartitioner")).then(|| self.key_fields(&options)).transpose()
    }

    /// The layout, and whether the files are SequenceFiles.
    fn output_format(&self) -> Result<(Layout, bool)> {
        let class = classes::OUTPUT_FORMAT.find(self.arguments.one("outputformat").unwrap_or("TextOutputFormat"))?;
        let in_folders = |text: &str| matches!(text, "file" | "folder").then_some(text == "folder");
        let layout = match self.values.parsed("millrace.output.by.key", "file or folder", in_folders)? {
            Some(folders) => Layout::ByKey { folders, keep_key: self.values.flag("millrace.output.keep.key", true)? },
            // Hadoop's `Multiple` formats open a file when they have a pair for it.
            None => Layout::Parts { lazy: self.arguments.has("lazyOutput") || class.starts_with("Multiple") },
        };
        Ok((layout, class.contains("SequenceFile")))
    }

    /// The codec of the output, and how a SequenceFile would use it.
    fn compression(&self) -> Result<(Option<Codec>, SequenceCompression)> {
        let (values, name) = (&self.values, "mapreduce.output.fileoutputformat.compress");
        if !values.flag(name, false)? {
            return Ok((None, SequenceCompression::None));
        }
        let expected = "one of Hadoop's own codecs, such as org.apache.hadoop.io.compress.GzipCodec";
        let codec = values.parsed(&format!("{name}.codec"), expected, Codec::named)?.unwrap_or(Codec::Deflate);
        let sequence = values.parsed(&format!("{name}.type"), "NONE, RECORD or BLOCK", |text| match text {
            "NONE" => Some(SequenceCompression::None),
            "RECORD" => Some(SequenceCompression::Record(codec)),
            "BLOCK" => Some(SequenceCompression::Block(codec)),
            _ => None,
        });
        Ok((Some(codec), sequence?.unwrap_or(SequenceCompression::Record(codec))))
    }
}

/// The items of a comma list. A table's URL has commas of its own, so it takes the rest of the list.
fn uris_in(list: &str) -> Vec<&str> {
    let (mut uris, mut rest) = (Vec::new(), list);
    for uri in split_at_commas(list) {
        if crate::io::store::is_table(uri.as_ref()) {
            uris.push(rest);
            break;
        }
        uris.push(uri);
        rest = rest.get(uri.len() + 1..).unwrap_or_default();
    }
    uris
}

/// Replaces each `$NAME` by that environment variable.
fn with_variables(text: &str) -> String {
    let mut pieces = text.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        done + &if name.is_empty() { "$".into() } else { std::env::var(name).unwrap_or_default() } + rest
    })
}
