//! A job's result as an iterator, while the job runs.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::pairs::Frames;
use crate::base::config::{Cancel, Config};
use crate::base::error::{Error, ErrorKind, Result, TaskResult, catch};
use crate::codec::Data;
use crate::shuffle::Report;

/// How many writes of the job can wait for the reader.
const WAITING_WRITES: usize = 2;
/// How often a reader that waits looks whether the job is cancelled.
const TICK: Duration = Duration::from_millis(20);
/// How long a drop waits for the job to stop. Only user code that does not return takes longer.
const STOPPING: Duration = Duration::from_secs(1);

/// The pairs of [`Job::stream`](super::Job::stream), in order. It ends after an error.
///
/// Dropping it stops the job, which gives back its memory and its disk space.
#[must_use = "the job starts when the first pair is asked for"]
pub struct PairStream<K: ?Sized, V: ?Sized> {
    source: BackgroundJob,
    frames: Frames,
    types: PhantomData<fn(&K, &V)>,
}

/// A job on a thread of its own, and what it writes.
pub(crate) struct BackgroundJob {
    /// The job, until it is started.
    job: Option<Box<dyn FnOnce() + Send>>,
    /// `None` once the job has ended, or failed.
    messages: Option<Receiver<Message>>,
    cancel: Cancel,
    pub(crate) report: Option<Report>,
    /// It is called before each wait.
    pub(crate) watch: Option<Box<dyn FnMut() -> TaskResult + Send>>,
}

enum Message {
    Bytes(Vec<u8>),
    End(Box<Result<Report>>),
}

/// Where the job writes. A write waits while the reader is behind.
#[derive(Clone)]
pub(crate) struct Pipe(SyncSender<Message>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Message::Bytes(bytes.into())).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> PairStream<K, V> {
    pub(super) fn new(config: &Config, run: impl FnOnce(&Config, Pipe) -> Result<Report> + Send + 'static) -> Self {
        Self { source: BackgroundJob::new(config, run), frames: Frames::default(), types: PhantomData }
    }

    /// What the job did, once it has succeeded and all its pairs have been read.
    pub fn report(&self) -> Option<&Report> {
        self.source.report.as_ref()
    }
}

impl BackgroundJob {
    pub(crate) fn new(config: &Config, run: impl FnOnce(&Config, Pipe) -> Result<Report> + Send + 'static) -> Self {
        let (cancel, (sender, messages)) = (config.cancel.child(), mpsc::sync_channel(WAITING_WRITES));
        let config = Config { is_streamed: true, ..config.clone().cancel_with(cancel.clone()) };
        let job = move || drop(sender.send(Message::End(Box::new(catch(|| run(&config, Pipe(sender.clone())))))));
        Self { job: Some(Box::new(job)), messages: Some(messages), cancel, report: None, watch: None }
    }

    /// Appends the job's next write to `bytes`, and tells whether there was one.
    pub(crate) fn read(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        if let Some(job) = self.job.take() {
            let started = std::thread::Builder::new().name("millrace".into()).spawn(job);
            started.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start a thread: {cause}")))?;
        }
        while let Some(messages) = &self.messages {
            self.cancel.check()?;
            self.watch.iter_mut().try_for_each(|watch| watch())?;
            match messages.recv_timeout(TICK) {
                Ok(Message::Bytes(more)) => {
                    bytes.extend(more);
                    return Ok(true);
                }
                Ok(Message::End(ended)) => (self.messages, self.report) = (None, Some((*ended)?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::cancelled()),
            }
        }
        Ok(false)
    }

    /// Cancels the job, and waits for its end.
    pub(crate) fn stop(&mut self) {
        self.job = None;
        self.cancel.cancel();
        let (Some(messages), deadline) = (self.messages.take(), Instant::now() + STOPPING) else { return };
        while messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
    }
}

impl Drop for BackgroundJob {
    fn drop(&mut self) {
        self.stop();
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Iterator for PairStream<K, V> {
    type Item = Result<(K::Owned, V::Owned)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.frames.next_pair::<K, V>(|bytes| self.source.read(bytes)).inspect_err(|_| self.source.stop()).transpose()
    }
}
