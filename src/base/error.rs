//! The one error type: what went wrong, where in the input, and why.

use std::any::Any;
use std::fmt::{self, Write as _};
use std::io;
use std::path::{Path, PathBuf};

use super::web::hide_queries;

use crate::base::spelling;

/// The result of a call into millrace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error at all, so that `?` works on everything in a mapper or reducer.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a mapper, reducer or format returns.
pub type TaskResult<T = ()> = std::result::Result<T, BoxError>;

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be opened, read or written.
    Io,
    /// The reader of the output went away.
    BrokenPipe,
    /// The input is malformed, or stored data is damaged.
    Data,
    /// A record or a decoder does not fit the memory budget.
    Budget,
    /// The job was set up in a way that cannot work.
    Usage,
    /// User code returned an error, which is this error's `source`.
    User,
    /// User code panicked.
    Panic,
    /// The job was cancelled.
    Cancelled,
}

/// A place in the input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file, where the input has files.
    pub file: Option<PathBuf>,
    /// The line, from 1, where the format has lines.
    pub line: Option<u64>,
    /// The offset of the record in its file, after decompression.
    pub offset: Option<u64>,
}

/// What a built-in job has assumed from the start of its input. An error that may come of that need not recur once all has been seen.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "ops"), allow(dead_code))]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Assumed {
    /// That all the files have the columns of the first.
    Headers,
    /// That the first values of a column show its type and its spelling.
    Types,
    /// That the first rows of a result show its columns and their types.
    Result,
}

/// Why a job failed. It prints as one line.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    place: Place,
    /// Whether `place` is final, even if it is empty.
    placed: bool,
    /// Whether it is about the values of one key, whatever its kind.
    of_key: bool,
    /// The step of a chain that it comes from.
    step: Option<String>,
    assumed: Option<Assumed>,
    message: String,
    source: Option<BoxError>,
}

impl Error {
    /// An error with a message that names the cause and, if there is one, the remedy.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            place: Place::default(),
            placed: false,
            of_key: false,
            step: None,
            assumed: None,
            message: message.into(),
            source: None,
        }))
    }

    /// An [`ErrorKind::Data`] error.
    #[cold]
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// An [`ErrorKind::Usage`] error.
    #[cold]
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// "cannot `action` `path`: `cause`".
    #[cold]
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let cause = match cause.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(cause) => cause,
        };
        let kind = if cause.kind() == io::ErrorKind::BrokenPipe { ErrorKind::BrokenPipe } else { ErrorKind::Io };
        let text = cause.to_string();
        let text = text.split(" (os error").next().unwrap_or_default();
        let mut error = Self::new(kind, format!("cannot {action} {}: {text}", path.display()));
        error.0.source = Some(cause.into());
        error
    }

    #[cold]
    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the job was cancelled")
    }

    #[cold]
    pub(crate) fn overflow() -> Self {
        let mut error = Self::data("a sum overflows its type; use a wider one");
        error.0.of_key = true;
        error
    }

    #[cold]
    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::new(ErrorKind::Panic, format!("panicked: {}", text.unwrap_or("no message")))
    }

    /// The same kind, place and message, without the source.
    pub(crate) fn copy(&self) -> Self {
        let copy = Self::new(self.kind(), self.0.message.clone()).at(self.0.place.clone());
        copy.in_step(self.0.step.as_deref()).assuming(self.0.assumed)
    }

    #[cold]
    pub(crate) fn assuming(mut self, assumed: impl Into<Option<Assumed>>) -> Self {
        self.0.assumed = assumed.into();
        self
    }

    #[cfg(any(feature = "ops", feature = "yarn"))]
    pub(crate) fn assumed(&self) -> Option<Assumed> {
        self.0.assumed
    }

    /// Names the step of a chain that it comes from, unless it has one.
    #[cold]
    pub(crate) fn in_step(mut self, step: Option<&str>) -> Self {
        self.0.step = self.0.step.take().or(step.map(Into::into));
        self
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn advise(mut self, advice: &str) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    /// Sets the place.
    #[must_use]
    pub fn at(mut self, place: Place) -> Self {
        self.0.place = place;
        self.0.placed = true;
        self
    }

    pub(crate) fn is_placed(&self) -> bool {
        self.0.placed
    }

    /// Tells where a reducer or a combiner failed. A pair has no file and offset any more, but it has its key.
    #[cold]
    pub(crate) fn at_key(self, role: &str, key: impl FnOnce() -> String) -> Self {
        if self.is_placed() || !(self.0.of_key || matches!(self.kind(), ErrorKind::User | ErrorKind::Panic)) {
            return self;
        }
        self.advise(&format!("in the {role}, at the key {}", key()))
    }

    /// Blames the record at `offset`, unless the error has its own place or no record can be at fault.
    pub(crate) fn blame(self, offset: Option<u64>, locate: impl FnOnce(Option<u64>) -> Place) -> Self {
        if self.0.placed || matches!(self.kind(), ErrorKind::Io | ErrorKind::BrokenPipe | ErrorKind::Cancelled) {
            return self;
        }
        let place = locate(self.0.place.offset.or(offset));
        self.at(place)
    }

    /// Sets the offset at which a format found a fault. The engine adds the file and the line.
    #[must_use]
    pub fn at_offset(mut self, offset: u64) -> Self {
        self.0.place.offset = Some(offset);
        self
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The record that was being read, if any.
    pub fn place(&self) -> &Place {
        &self.0.place
    }
}

impl From<BoxError> for Error {
    #[cold]
    fn from(error: BoxError) -> Self {
        // One of ours comes back bare, or inside an `io::Error` if it passed through a `Write`.
        let error = match error.downcast::<io::Error>().map(|error| error.downcast::<Self>()) {
            Ok(Ok(ours)) => return ours,
            Ok(Err(theirs)) => theirs.into(),
            Err(other) => other,
        };
        match error.downcast::<Self>() {
            Ok(ours) => *ours,
            Err(theirs) => {
                let mut error = Self::new(ErrorKind::User, theirs.to_string());
                error.0.source = Some(theirs);
                error
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            // Those messages are the caller's own.
            ErrorKind::User | ErrorKind::Panic => self.write_line(&self.0.message, f),
            _ => self.write_line(&spelling::for_library(&self.0.message), f),
        }
    }
}

impl Error {
    /// The line that it prints as, but with advice that names the options of the `millrace` command, and of a `Program`.
    pub fn for_command_line(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write_line(&self.0.message, f))
    }

    fn write_line(&self, message: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, place, .. } = &*self.0;
        let offset_helps = place.line.is_none() || matches!(kind, ErrorKind::User | ErrorKind::Panic);
        let parts = [
            self.0.step.clone().filter(|_| matches!(kind, ErrorKind::Data | ErrorKind::Usage)),
            place.file.as_ref().map(|file| file.display().to_string()),
            place.line.map(|line| format!("line {line}")),
            place.offset.filter(|_| offset_helps).map(|offset| format!("offset {offset}")),
        ];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let separator = if place.is_empty() { "" } else { ": " };
        // File names and values are the user's text: they must not break the line or drive the terminal.
        [&*hide_queries(&place, false), separator, &hide_queries(message, *kind == ErrorKind::Data)]
            .into_iter()
            .flat_map(str::chars)
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

/// The same line, since this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Runs `work`, and turns a panic into an error.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
