//! Inputs that are no files, and so can be read only from their start: a program's output, or a table's region.

use std::path::Path;
use std::sync::Arc;

use super::window::{Window, WindowLimits};
use super::{HadoopFormat, lines, xml};
use crate::io::compression::Lookahead;
use crate::io::store::Piece;
use crate::{Config, Error, InputCommand, Result, TaskResult};

type EachPair<'a> = dyn FnMut(u64, &[u8], &[u8]) -> TaskResult + 'a;

pub(super) enum Flow {
    Command(Box<(InputCommand, Config)>),
    Piece(Arc<dyn Piece>),
}

impl Flow {
    /// Fails unless it can be read in `format`.
    pub(super) fn check(&self, name: &Path, format: &HadoopFormat, delimiter: Option<&[u8]>) -> Result<()> {
        match (self, format, delimiter) {
            (Self::Command(_), HadoopFormat::Xml { .. }, _)
            | (Self::Command(_), HadoopFormat::Text | HadoopFormat::KeyValue(_), _)
            | (Self::Piece(_), HadoopFormat::Text | HadoopFormat::KeyValue(_), None) => Ok(()),
            _ => Err(Error::usage(format!(
                "{} is read as lines; use TextInputFormat or KeyValueTextInputFormat",
                name.display()
            ))),
        }
    }

    /// Calls `each` with the offset, key and value of each record.
    pub(super) fn read(
        &self,
        format: &HadoopFormat,
        delimiter: Option<&[u8]>,
        room: &WindowLimits,
        each: &mut EachPair<'_>,
    ) -> TaskResult {
        match self {
            Self::Command(command) => {
                let (name, mut from) = (command.0.label(), Lookahead::new(command.0.start(&command.1)?));
                let (unpacker, mut window) = (room.unpacker(&name), Window::new(room)?);
                if let Some(layer) = unpacker.inspect(&mut from)? {
                    from = unpacker.unpack(layer, from, None)?;
                }
                if let HadoopFormat::Xml { begin, end } = format {
                    let marks = (begin.as_bytes(), end.as_bytes());
                    return xml::read(&mut from, &mut window, marks, u64::MAX, |at, record| each(at, record, &[]));
                }
                lines::read(&mut from, &mut window, delimiter, u64::MAX, |at, line| format.pair_of_line(at, line, each))
            }
            Self::Piece(piece) => {
                let (permits, mut offset) = (|| room.permit(), 0);
                let mut chunks = piece.open(&permits);
                while let Some(chunk) = chunks.next()? {
                    for line in chunk.split_inclusive(|&byte| byte == b'\n') {
                        format.pair_of_line(offset, &line[..line.len() - 1], each)?;
                        offset += line.len() as u64;
                    }
                }
                Ok(())
            }
        }
    }
}
