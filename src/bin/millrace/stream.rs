//! `millrace stream`: Hadoop Streaming's options in, its log and its exit codes out.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::{CommandFactory, Parser};
use millrace::program::{self, Cluster, JobOptions};
use millrace::streaming::{Arguments, Event, FileSystem, Keeper, StreamJob, processor_time};
use millrace::{Counters, Error};

/// With this, the process is the keeper of the command that follows.
const KEEP: &str = "--keep-child";

/// Hadoop's exit codes: for bad usage or a failed task, and for a job that could not start.
const FAILED: u8 = 1;
const NOT_STARTED: u8 = 5;

const HELP: &str = "\
Examples:
  millrace stream -input logs -output counts -files mapper.py,reducer.py -mapper mapper.py -reducer reducer.py
  millrace stream -input 'logs/2026-*' -output errors -mapper 'sed -n /ERROR/p' -reducer NONE --memory 1G

Runs a Hadoop Streaming job

Usage: millrace stream -input PATH... -output DIR [-mapper COMMAND] [-reducer COMMAND] [OPTIONS]

Hadoop's options, in any order:
  -input PATH...            Files, folders or globs, also as a comma list; or an hbase:// table
  --input-command COMMAND   What a shell command prints, as one more split
  -output DIR               A folder that does not exist yet, or an hbase:// table
  -mapper COMMAND           A command, which gets no shell, or a built-in Java class
  -combiner COMMAND         Runs on each map task's sorted output
  -reducer COMMAND          Also NONE or aggregate [default: copy the sorted pairs]
  -numReduceTasks N         The number of partitions [default: 1]
  -files PATH[#NAME],...    Files for each task's folder; also -file and -cacheFile
  -archives PATH[#NAME],... Archives to unpack there; also -cacheArchive
  -partitioner CLASS        HashPartitioner or KeyFieldBasedPartitioner
  -inputformat CLASS        TextInputFormat, KeyValueTextInputFormat, NLineInputFormat,
                            SequenceFileInputFormat or SequenceFileAsTextInputFormat
  -inputreader SPEC         StreamXmlRecordReader,begin=MARK,end=MARK
  -outputformat CLASS       TextOutputFormat, SequenceFileOutputFormat or MultipleTextOutputFormat
  -io FRAMING               text, rawbytes, typedbytes or keyonlytext
  -lazyOutput               Write no empty parts
  -cmdenv NAME=VALUE        Set a variable for the commands
  -D NAME=VALUE             Set a property; also -jobconf
  -conf FILE                Read properties from XML; also -additionalconfspec
  -fs hdfs://HOST:PORT      Where plain paths are; also -dfs HOST:PORT [default: local]
  -jt HOST:PORT             Run on the YARN cluster of this resource manager [default: local]
  -verbose                  Show the properties, and each status that a task reports

{all-args}";

#[derive(Parser)]
#[command(name = "millrace stream", no_binary_name = true, disable_help_flag = true, help_template = HELP)]
#[command(args_override_self = true)]
struct StreamOptions {
    #[command(flatten)]
    job: JobOptions,
}

/// What `--help` prints.
pub fn help() -> String {
    StreamOptions::command().render_help().to_string()
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    match args.split_first() {
        Some((first, command)) if first == KEEP => Keeper::main(command),
        _ => run(args, FileSystem::default()),
    }
}

/// Runs the job that `args` describe, with its URIs in `file_system`.
pub fn run(args: Vec<OsString>, file_system: FileSystem) -> ExitCode {
    let started = AtomicBool::new(false);
    let (arguments, mut options) = match prepare(args) {
        Ok(Some(prepared)) => prepared,
        Ok(None) => {
            return StreamOptions::command().print_help().map_or(ExitCode::from(FAILED), |()| ExitCode::SUCCESS);
        }
        Err(error) => return fail(&error, FAILED),
    };
    if options.cluster.cluster.is_some() {
        return run_on_cluster(&arguments, &options);
    }
    let (job, verbose) = match StreamJob::new(&arguments, file_system) {
        Ok(job) => (job, arguments.has("verbose")),
        Err(error) => return fail(&error, FAILED),
    };
    if verbose {
        job.properties().iter().for_each(|(name, value)| log("INFO", &format!("{name}={value}")));
    }
    let output = job.properties().get("mapreduce.output.fileoutputformat.outputdir").cloned().unwrap_or_default();
    // Hadoop's lines of progress take the place of the bar.
    options.own_progress = true;
    let quiet = options.quiet;
    let listener = |event: Event<'_>| match event {
        Event::Started { .. } if options.plan => {}
        Event::Started { id, splits } => {
            started.store(true, Relaxed);
            log("INFO", &format!("number of splits:{splits}"));
            log("INFO", &format!("Running job: {id}"));
        }
        Event::Progress { map, reduce } if !quiet => log("INFO", &format!(" map {map}% reduce {reduce}%")),
        Event::Status(status) if verbose => log("INFO", &format!("Status: {status}")),
        Event::Progress { .. } | Event::Status(_) => {}
        Event::Warning(warning) => log("WARN", warning),
        Event::Log(line) => say(line),
        Event::AttemptFailed { id, report } => log("INFO", &format!("Task Id : {id}, Status : FAILED\n{report}")),
    };
    let result = options.supervise(false, |config| {
        let keeper =
            Keeper::this_program(["stream", KEEP]).map_err(|cause| Error::io("find", "millrace".as_ref(), cause))?;
        let mut report = job.run(&config, &keeper, listener)?;
        let (ours, theirs) = processor_time();
        report.counters.add("Millrace", "Own CPU time (ms)", ours.as_millis() as i64);
        report.counters.add("Millrace", "Children's CPU time (ms)", theirs.as_millis() as i64);
        Ok(report)
    });
    match result {
        Ok(report) => {
            log("INFO", &counter_block(&report.counters));
            log("INFO", &format!("Output directory: {output}"));
            ExitCode::SUCCESS
        }
        Err(error) => fail(&error, if started.into_inner() { FAILED } else { NOT_STARTED }),
    }
}

/// Hands the job to the user's Hadoop. Its log is held back until the job runs, so that a refusal is one line.
#[cfg(feature = "yarn")]
fn run_on_cluster(arguments: &Arguments, options: &JobOptions) -> ExitCode {
    let (mut held, mut started) = (Vec::new(), false);
    let relay = |line: &str, is_running: bool| {
        started = is_running;
        if !(options.quiet && line.contains("% reduce ")) {
            held.push(line.to_owned());
        }
        if started || arguments.has("verbose") {
            held.drain(..).for_each(|line| say(&line));
        }
    };
    let result = options.supervise(false, |config| {
        millrace::cluster::yarn::Hadoop::find()?.stream(arguments, &options.cluster.cluster_set, &config, relay)
    });
    match result {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) if started || error.kind() == millrace::ErrorKind::Usage => fail(&error, FAILED),
        Err(error) => fail(&error, NOT_STARTED),
    }
}

/// The options themselves refuse a cluster that the build lacks.
#[cfg(not(feature = "yarn"))]
fn run_on_cluster(_: &Arguments, options: &JobOptions) -> ExitCode {
    let refusal = options.supervise(false, |_| Ok(Default::default()));
    refusal.map_or_else(|error| fail(&error, FAILED), |_| ExitCode::from(FAILED))
}

/// Hadoop's options and our own; or `None` if help was asked for.
fn prepare(args: Vec<OsString>) -> Result<Option<(Arguments, JobOptions)>, Error> {
    let mut own = StreamOptions::command();
    own.build();
    let takes_value = |word: &str| {
        let is_named = |option: &&clap::Arg| {
            option.get_long().is_some_and(|long| word == format!("--{long}"))
                || option.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        own.get_arguments().find(is_named).map(|option| option.get_action().takes_values())
    };
    let arguments = Arguments::parse(args, takes_value)?;
    if arguments.has("help") {
        return Ok(None);
    }
    let words = crate::arguments::normalize(&own, arguments.own.iter().map(OsString::from), true)?;
    let mut options = StreamOptions::try_parse_from(words).map_err(|usage| {
        Error::usage(usage.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    if arguments.resource_manager().is_some() {
        options.job.cluster.cluster = Some(Cluster::Yarn);
    }
    Ok(Some((arguments, options.job)))
}

fn fail(error: &Error, code: u8) -> ExitCode {
    let _ = program::fail("millrace stream", error);
    ExitCode::from(code)
}

fn counter_block(counters: &Counters) -> String {
    let (mut block, mut last_group) = (format!("Counters: {}", counters.iter().count()), None);
    for (group, name, value) in counters.iter() {
        if last_group.replace(group) != Some(group) {
            block += &format!("\n\t{group}");
        }
        block += &format!("\n\t\t{name}={value}");
    }
    block
}

/// Writes a record in the shape of Hadoop's log, which clients parse.
fn log(level: &str, message: &str) {
    say(&format!("{} {level} millrace: {message}", jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ")));
}

/// One write, so that the lines of several tasks do not mix.
fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
