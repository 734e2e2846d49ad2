//! An open output, and the drains that write tasks' pairs to it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use super::folder::safe_name;
use super::ordered::{OrderedFile, PartWriter};
use super::staged::{self, Commit, Folder};
use super::writer::FileWriter;
use super::{Container, Naming, RowFormat, Settings, SizedParts, Target};
use crate::base::config::JointCommit;
use crate::base::error::{Error, Result};
use crate::base::sync::{Locked, unpoisoned};
use crate::io::compression::{Compression, Encoder, Finish, Spares};
use crate::shuffle::{Buffer, Drain, Runtime, TaskId, cannot_restart};

pub(crate) struct Sink<'a> {
    runtime: Arc<Runtime>,
    format: Box<dyn RowFormat + 'a>,
    compression: Option<Compression>,
    container: Option<Box<dyn Container>>,
    /// The memory of a file's encoder, and of each spare piece.
    piece: usize,
    spares: Spares,
    naming: Naming,
    /// The later files of a container that cuts its own parts, until it has been started.
    parts: Mutex<Option<SizedParts>>,
    /// What each open file holds on its way to another file system.
    file_memory: usize,
    place: Place<'a>,
    /// The files being written, by part.
    files: Mutex<HashMap<u64, Arc<OrderedFile<'a>>>>,
}

enum Place<'a> {
    /// The writer waits here until the last stage starts, so that an encoder takes no memory before then.
    Single {
        name: PathBuf,
        writer: Mutex<Option<Box<dyn Finish + 'a>>>,
        staged: Option<Commit>,
    },
    Parts(Box<dyn Folder>),
    /// A container that cuts its own parts shares it while it is open.
    ByKey(Arc<Box<dyn Folder>>),
}

struct Plain<W>(W);

impl<W: Write> Write for Plain<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<W: Write + Send> Finish for Plain<W> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

/// How many pieces may be compressed on helper threads: one more than there are threads, so that none runs dry, within
/// a quarter of the budget.
fn spare_pieces(each: usize, runtime: &Runtime) -> usize {
    let threads = runtime.config.helper_threads();
    let fitting = (runtime.budget.limit() / 4).checked_div(each).unwrap_or(0).saturating_sub(1);
    if threads == 0 { 0 } else { fitting.min(threads + 1) }
}

/// The name of a part of a result that is cut by size.
fn sized_part(prefix: &str, number: u64) -> Result<String> {
    // With a sixth digit, the order of the names would no longer be that of the parts.
    if number == 100_000 {
        return Err(Error::usage("the result needs more than 100000 parts, which is the limit; make them larger"));
    }
    Ok(format!("{prefix}{number:05}"))
}

/// The parts of `folder`, and what commits it.
fn sized_parts(folder: Box<dyn Folder>, naming: &Naming, size: u64) -> (SizedParts, Commit) {
    let (prefix, suffix) = (naming.prefix.clone().unwrap_or_default(), naming.suffix.clone());
    let (folder, mut count) = (Arc::new(Mutex::new(Some(folder))), 0);
    let open = folder.clone();
    let next = move || {
        let name = sized_part(&prefix, count)? + &suffix;
        count += 1;
        open.locked().as_ref().ok_or_else(Error::cancelled)?.create_file(&name, true)
    };
    (
        SizedParts { size, next: Box::new(next) },
        Box::new(move || folder.locked().take().map_or(Ok(()), |own| own.commit(true))),
    )
}

impl<'a> Sink<'a> {
    /// Fails at once if the output cannot be written, before the job has done any work.
    pub(crate) fn open(runtime: &Arc<Runtime>, mut settings: Settings<'a>) -> Result<Self> {
        let single = |name: &Path, writer: Box<dyn Finish + 'a>, staged| Place::Single {
            name: name.into(),
            writer: Mutex::new(Some(writer)),
            staged,
        };
        let continued =
            |stream: Box<dyn Finish + 'a>| settings.sent.iter().fold(stream, |stream, sent| sent.continued(stream));
        let (file_memory, mut parts) = (staged::memory(&settings.target), None);
        let place = match settings.target {
            // Opening a FIFO would wait for its reader, and then give that an empty result.
            Target::File(path)
                if runtime.config.plans_only && path.metadata().is_ok_and(|old| old.file_type().is_fifo()) =>
            {
                single(&path, Box::new(Plain(io::sink())), None)
            }
            Target::File(path) => {
                let is_stream = path != Path::new("/dev/null") && path.metadata().is_ok_and(|old| !old.is_file());
                settings.sent.iter().filter(|_| is_stream).for_each(|sent| sent.make_final());
                let (writer, commit) = staged::file(&path, runtime)?;
                single(&path, writer, Some(commit))
            }
            Target::Stdout => {
                // The standard library's handle would search every write for line ends.
                let name = Path::new("standard output");
                let stdout = io::stdout().flush().and_then(|()| io::stdout().as_fd().try_clone_to_owned());
                let stdout = File::from(stdout.map_err(|cause| Error::io("write", name, cause))?);
                single(name, continued(Box::new(FileWriter::appending(stdout, runtime))), None)
            }
            Target::Writer(writer) => single(Path::new("the output"), continued(Box::new(Plain(writer))), None),
            #[cfg(feature = "ops")]
            Target::Kept(scratch) => single(Path::new("the output"), Box::new(Plain(scratch)), None),
            Target::Parts(path)
                if settings.container.is_some()
                    && let Some(size) = settings.naming.part_size.take() =>
            {
                let (mut own, commit) =
                    sized_parts(staged::folder(&path, &settings.naming, runtime)?, &settings.naming, size);
                let (writer, name) = (own.next)()?;
                parts = Some(own);
                single(&name, writer, Some(commit))
            }
            Target::Parts(path) => Place::Parts(staged::folder(&path, &settings.naming, runtime)?),
            Target::ByKey(path) => Place::ByKey(Arc::new(staged::folder(&path, &settings.naming, runtime)?)),
            Target::Staged(_) if settings.compression.is_some() => {
                return Err(Error::usage("only files can be compressed"));
            }
            Target::Staged(open) => Place::Parts(open(&runtime.config)?),
        };
        let Settings { format, compression, container, naming, .. } = settings;
        let piece = container.as_ref().map_or(compression.map_or(0, Compression::encoder_memory), |own| own.memory());
        let spares = Spares::new(spare_pieces(piece, runtime), runtime.config.helper_threads());
        let (runtime, files, parts) = (runtime.clone(), Mutex::default(), Mutex::new(parts));
        Ok(Self { runtime, format, compression, container, piece, spares, naming, parts, file_memory, place, files })
    }

    /// The most workers that may write, and the memory of their encoders.
    pub(crate) fn encoders(&self) -> (usize, usize) {
        let piece = self.piece;
        let is_one_series = self.naming.part_size.is_some() && !matches!(self.place, Place::ByKey(_));
        let threads = if self.has_one_writer() || is_one_series { 1 } else { self.runtime.config.threads };
        let (encoder, spares) = (piece + self.file_memory, piece * spare_pieces(piece, &self.runtime));
        let shared = if matches!(self.place, Place::Single { .. }) { encoder } else { 0 };
        let each = encoder - shared + self.format.memory();
        if each == 0 {
            return (threads, shared + spares);
        }
        let workers = (self.runtime.budget.limit() / 8 / each).clamp(1, threads);
        (workers, shared + spares + workers * each)
    }

    /// Whether all the pairs go to one file, and not through a container.
    pub(crate) fn is_one_plain_file(&self) -> bool {
        matches!(self.place, Place::Single { .. }) && self.container.is_none()
    }

    /// Whether all tasks write through one clone of the format.
    fn has_one_writer(&self) -> bool {
        !self.format.is_stateless() && matches!(self.place, Place::Single { .. })
    }

    /// Whether each partition has to come from one task. A file by key always does.
    pub(crate) fn needs_whole_partitions(&self) -> bool {
        !self.format.is_stateless() && !matches!(self.place, Place::ByKey(_))
    }

    /// Writes the start of a single file. Its tasks then take the turns from 1.
    pub(crate) fn begin(&self) -> Result<()> {
        let Place::Single { name, writer, .. } = &self.place else { return Ok(()) };
        let Some(writer) = writer.locked().take() else { return Ok(()) };
        let file = self.in_order(name.clone(), writer, self.parts.locked().take())?;
        self.files.locked().insert(0, file.clone());
        if self.has_one_writer() { Ok(()) } else { self.alone(file, |format, out| format.begin(out)) }
    }

    /// A drain for one worker. By default, parts are named `prefix` and a number.
    pub(crate) fn drain<'s>(&'s self, prefix: &'s str, ahead: usize) -> Result<Box<dyn Drain + 's>> {
        let mut writer =
            Writer { sink: self, format: self.format.fresh(), out: PartWriter::new(&self.runtime, ahead)?, pairs: 0 };
        if self.has_one_writer()
            && let Some(file) = self.files.locked().remove(&0)
        {
            return writer.start(file, 0, 0).map(|()| Box::new(writer) as _);
        }
        Ok(match &self.place {
            Place::ByKey(folder) => Box::new(KeyDrain { writer, folder, task: 0, name: None, parts: 0, filled: 0 }),
            Place::Parts(folder) if let Some(size) = self.naming.part_size => {
                let prefix = self.naming.prefix.as_deref().unwrap_or(prefix);
                Box::new(SizeDrain { writer, folder: &**folder, prefix, size, parts: 0, filled: 0 })
            }
            _ => Box::new(PartDrain {
                writer,
                prefix: self.naming.prefix.as_deref().unwrap_or(prefix),
                task: TaskId::default(),
            }),
        })
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        if let Some(file) = unpoisoned(self.files.get_mut()).remove(&0) {
            self.alone(file.clone(), |format, out| format.end(out))?;
            file.close()?;
        }
        self.runtime.check()?;
        let mut adopted = false;
        match (&self.place, &self.naming.adopted) {
            (Place::Parts(folder), Some(source)) => adopted = folder.adopt(source)?,
            (Place::ByKey(folder), Some(source)) => adopted = folder.adopt(source)?,
            _ => {}
        }
        let commit: Commit = match self.place {
            Place::Single { staged: None, .. } => return Ok(()),
            Place::Single { staged: Some(commit), .. } => commit,
            Place::Parts(folder) => Box::new(move || folder.commit(!adopted)),
            Place::ByKey(folder) => Box::new(|| Arc::into_inner(folder).ok_or_else(Error::cancelled)?.commit(false)),
        };
        JointCommit::apply(self.runtime.config.joint_commit.as_ref(), commit)
    }

    /// Takes the next turn while no task is running.
    fn alone(
        &self,
        file: Arc<OrderedFile<'a>>,
        write: impl FnOnce(&mut dyn RowFormat, &mut PartWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut out = PartWriter::new(&self.runtime, 0)?;
        out.start(file.clone(), file.turn(), 0);
        write(&mut *self.format.fresh(), &mut out)?;
        out.end_turn(0).map(drop)
    }

    fn in_order(
        &self,
        name: PathBuf,
        writer: Box<dyn Finish + 'a>,
        parts: Option<SizedParts>,
    ) -> Result<Arc<OrderedFile<'a>>> {
        if let Some(container) = &self.container {
            let writer = container.wrap(&name, writer, self.spares.clone(), parts)?;
            return Ok(OrderedFile::new(name, writer));
        }
        let Some(format) = self.compression else { return Ok(OrderedFile::new(name, writer)) };
        let encoder = Encoder::new(format, &name, writer, self.spares.clone());
        let encoder = encoder.map_err(|cause| Error::io("write", &name, cause))?;
        Ok(OrderedFile::new(name, Box::new(encoder)))
    }

    fn file_name(&self, stem: &str) -> String {
        let extension = self.compression.map(|format| format!(".{}", format.extension())).unwrap_or_default();
        format!("{stem}{}{extension}", self.naming.suffix)
    }

    fn create_in(&self, folder: &dyn Folder, name: &str, sync: bool) -> Result<Arc<OrderedFile<'a>>> {
        let (writer, name) = folder.create_file(name, sync)?;
        self.in_order(name, writer, None)
    }
}

/// A worker's format and buffer.
struct Writer<'s, 'a> {
    sink: &'s Sink<'a>,
    format: Box<dyn RowFormat + 's>,
    out: PartWriter<'a>,
    pairs: u64,
}

impl<'a> Writer<'_, 'a> {
    fn start(&mut self, file: Arc<OrderedFile<'a>>, turn: u64, task: u64) -> Result<()> {
        (self.format, self.pairs) = (self.sink.format.fresh(), 0);
        self.out.start(file, turn, task);
        if turn == 0 { self.format.begin(&mut self.out) } else { Ok(()) }
    }

    fn stop(&mut self, ends_file: bool) -> Result<()> {
        self.format.flush(&mut self.out)?;
        if ends_file {
            self.format.end(&mut self.out)?;
        }
        self.out.end_turn(self.pairs)?.filter(|_| ends_file).map_or(Ok(()), |file| file.close())
    }
}

/// Writes all tasks as one.
impl Drain for Writer<'_, '_> {
    fn begin(&mut self, _: TaskId) -> Result<()> {
        Ok(())
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        self.pairs += buffer.rows() as u64;
        self.format.write_all(buffer, &mut self.out)
    }

    fn finish(&mut self) -> Result<()> {
        self.stop(true)
    }
}

/// Writes each task to its part, or all of them to the single file.
struct PartDrain<'s, 'a> {
    writer: Writer<'s, 'a>,
    prefix: &'s str,
    task: TaskId,
}

impl PartDrain<'_, '_> {
    fn file_name(&self) -> String {
        self.writer.sink.file_name(&format!("{}{:05}", self.prefix, self.task.part))
    }
}

impl Drain for PartDrain<'_, '_> {
    fn begin(&mut self, task: TaskId) -> Result<()> {
        self.task = task;
        let sink = self.writer.sink;
        let mut files = sink.files.locked();
        let (file, turn) = match &sink.place {
            Place::Parts(folder) => {
                let file = match files.entry(task.part) {
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(new) => new.insert(sink.create_in(&**folder, &self.file_name(), true)?),
                };
                (file.clone(), task.turn)
            }
            _ => (files[&0].clone(), task.index + 1),
        };
        drop(files);
        self.writer.start(file, turn, task.index)
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        self.writer.drain(buffer)
    }

    fn restart(&mut self) -> Result<()> {
        let sink = self.writer.sink;
        let (Place::Parts(folder), 0, true) = (&sink.place, self.task.turn, self.task.ends_part) else {
            return Err(cannot_restart());
        };
        sink.files.locked().remove(&self.task.part);
        folder.remove_file(&self.file_name())?;
        self.begin(self.task)
    }

    fn end(&mut self) -> Result<()> {
        let sink = self.writer.sink;
        let (Place::Parts(folder), true) = (&sink.place, self.task.ends_part) else { return self.writer.stop(false) };
        self.writer.stop(true)?;
        let file = sink.files.locked().remove(&self.task.part);
        let unwanted = sink.naming.skip_empty && file.is_some_and(|file| file.pairs.load(SeqCst) == 0);
        if unwanted { folder.remove_file(&self.file_name()) } else { Ok(()) }
    }
}

/// Writes all tasks in turn, and starts a new part whenever the next pair would make one too large.
struct SizeDrain<'s, 'a> {
    writer: Writer<'s, 'a>,
    folder: &'s dyn Folder,
    prefix: &'s str,
    size: u64,
    /// How many parts have been started, and the size of the last so far.
    parts: u64,
    filled: u64,
}

impl SizeDrain<'_, '_> {
    fn next_part(&mut self) -> Result<()> {
        if self.parts > 0 {
            self.writer.stop(true)?;
        }
        let sink = self.writer.sink;
        let file = sink.create_in(self.folder, &sink.file_name(&sized_part(self.prefix, self.parts)?), true)?;
        self.writer.start(file, 0, 0)?;
        (self.parts, self.filled) = (self.parts + 1, self.writer.out.len());
        Ok(())
    }
}

impl Drain for SizeDrain<'_, '_> {
    fn begin(&mut self, _: TaskId) -> Result<()> {
        Ok(())
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        for (key, value) in buffer.pairs() {
            let len = (key.len() + value.len()) as u64;
            if self.parts == 0 || self.filled + len > self.size {
                self.next_part()?;
            }
            self.writer.format.write(key, value, &mut self.writer.out)?;
            (self.filled, self.writer.pairs) = (self.filled + len, self.writer.pairs + 1);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if self.parts == 0 {
            self.next_part()?;
        }
        self.writer.stop(true)
    }
}

/// Writes pairs that come sorted by file name: the key is the name, and the value is the length of the real
/// key in four bytes, that key, and its value.
struct KeyDrain<'s, 'a> {
    writer: Writer<'s, 'a>,
    folder: &'s Arc<Box<dyn Folder>>,
    task: u64,
    name: Option<Vec<u8>>,
    /// If each name has parts of a size: how many have been started for this one, and the size of the last so far.
    parts: u64,
    filled: u64,
}

impl KeyDrain<'_, '_> {
    /// Starts the next file for `name`.
    fn start(&mut self, name: &[u8]) -> Result<()> {
        self.parts = if self.name.as_deref() == Some(name) { self.parts + 1 } else { 0 };
        self.end()?;
        let (sink, folder) = (self.writer.sink, &***self.folder);
        let stem: String = if sink.naming.has_paths { String::from_utf8_lossy(name).into() } else { safe_name(name) };
        let file = match (sink.naming.part_size, &sink.naming.inner) {
            (Some(size), _) if sink.container.is_some() => {
                let (folder, suffix, mut numbers) = (self.folder.clone(), sink.naming.suffix.clone(), 0..);
                let mut next = move || {
                    folder.create_file(
                        &(sized_part(&format!("{stem}/part-"), numbers.next().unwrap_or(0))? + &suffix),
                        false,
                    )
                };
                let (writer, name) = next()?;
                sink.in_order(name, writer, Some(SizedParts { size, next: Box::new(next) }))
            }
            (Some(_), _) => {
                sink.create_in(folder, &sink.file_name(&sized_part(&format!("{stem}/part-"), self.parts)?), false)
            }
            (None, Some(file)) => sink.create_in(folder, &sink.file_name(&format!("{stem}/{file}")), false),
            (None, None) => sink.create_in(folder, &sink.file_name(&stem), false),
        };
        self.writer.start(file?, 0, self.task)?;
        (self.name, self.filled) = (Some(name.to_vec()), self.writer.out.len());
        Ok(())
    }
}

impl Drain for KeyDrain<'_, '_> {
    fn begin(&mut self, task: TaskId) -> Result<()> {
        self.task = task.index;
        Ok(())
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        let sink = self.writer.sink;
        let size = sink.naming.part_size.filter(|_| sink.container.is_none()).unwrap_or(u64::MAX);
        for (name, pair) in buffer.pairs() {
            let (key_len, pair) = pair.split_at(4);
            let (key, value) = pair.split_at(bytemuck::pod_read_unaligned::<u32>(key_len) as usize);
            if self.name.as_deref() != Some(name) || self.filled + value.len() as u64 > size {
                self.start(name)?;
            }
            self.writer.format.write(key, value, &mut self.writer.out)?;
            (self.filled, self.writer.pairs) = (self.filled + value.len() as u64, self.writer.pairs + 1);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.name.take().map_or(Ok(()), |_| self.writer.stop(true))
    }
}
