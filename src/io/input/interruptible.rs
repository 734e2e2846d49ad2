//! Reads a pipe or a terminal, which can be silent for long, so that the job still hears that it is cancelled.

use std::io::{self, Read};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::base::config::Cancel;

pub(super) struct Interruptible<R>(pub(super) R, pub(super) Cancel);

impl<R: Read + AsFd> Read for Interruptible<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        loop {
            self.1.check().map_err(io::Error::other)?;
            if !matches!(poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&pause)), Ok(0) | Err(Errno::INTR)) {
                return self.0.read(out);
            }
        }
    }
}
