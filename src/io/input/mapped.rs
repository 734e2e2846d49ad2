//! A mapped stretch of a file, which survives the file shrinking.
//!
//! Touching a page past the end of a file raises SIGBUS. The handler puts zeros there and marks the map,
//! and whoever read the map asks [`Mapped::is_whole`] before trusting what it read.
#![expect(unsafe_code, reason = "mapping a file and handling a signal have no safe form")]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use memmap2::{Mmap, MmapOptions};

/// The addresses of a live map. `end` is 0 while the slot is free.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    faulted: AtomicBool,
}

static SLOTS: [Slot; 1 << 14] =
    [const { Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), faulted: AtomicBool::new(false) } }; 1 << 14];
/// The handler that was there before, and the page size.
static BEFORE: OnceLock<(libc::sigaction, usize)> = OnceLock::new();

pub(super) struct Mapped {
    map: Mmap,
    slot: &'static Slot,
}

impl Mapped {
    pub(super) fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        BEFORE.get_or_init(install_handler);
        // SAFETY: another process can change the bytes under us. They are only ever treated as data, behind
        // bounds checks, and a shrinking file is caught by the handler.
        let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file)? };
        // An `end` of 1 claims a slot and matches no address.
        let slot = SLOTS.iter().find(|slot| slot.end.compare_exchange(0, 1, SeqCst, SeqCst).is_ok());
        let slot = slot.ok_or_else(|| io::Error::other("too many splits are mapped"))?;
        slot.faulted.store(false, SeqCst);
        slot.start.store(map.as_ptr().addr(), SeqCst);
        slot.end.store(map.as_ptr().addr() + len, SeqCst);
        Ok(Self { map, slot })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Faults all the pages in, so that a reader's prefetches find them. Each fault maps its neighbours too, which takes less time than
    /// `MADV_POPULATE_READ` does, since that also looks each page up.
    pub(super) fn populate(&self) {
        const FAULT_AROUND: usize = 64 << 10;
        std::hint::black_box(self.map.iter().step_by(FAULT_AROUND).fold(0, |all, byte| all | byte));
    }

    /// Whether every page that was touched was really there.
    pub(super) fn is_whole(&self) -> bool {
        !self.slot.faulted.load(SeqCst)
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.slot.end.store(0, SeqCst);
    }
}

fn install_handler() -> (libc::sigaction, usize) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let (mut ours, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &raw const ours, &raw mut before);
        (before, rustix::param::page_size())
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((before, page)) = BEFORE.get() else { return };
    // SAFETY: the kernel passes a valid `info` to a SA_SIGINFO handler.
    let (address, code) = unsafe { ((*info).si_addr().addr(), (*info).si_code) };
    // A signal that a process has sent has no address.
    let is_fault = (1..=libc::BUS_OBJERR + 1).contains(&code);
    let holds_address = |slot: &&Slot| address < slot.end.load(SeqCst) && address >= slot.start.load(SeqCst);
    if let Some(slot) = SLOTS.iter().find(holds_address).filter(|_| is_fault) {
        slot.faulted.store(true, SeqCst);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
        // SAFETY: the page belongs to a map of ours, which the faulting thread keeps alive. mmap is a bare
        // system call, and so safe in a handler.
        let zeros = unsafe { libc::mmap((address & !(page - 1)) as *mut c_void, *page, libc::PROT_READ, flags, -1, 0) };
        if zeros != libc::MAP_FAILED {
            return;
        }
    }
    pass_on(before, is_fault, signal, info, context);
}

/// Does with a signal that is not ours what would have been done without us, and stays the handler if the process lives.
fn pass_on(before: &libc::sigaction, is_fault: bool, signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: `before` is what sigaction gave us, so its handler has the signature that its flags say. sigaction and
    // raise are safe in a handler.
    unsafe {
        let mut ours = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut ours);
        match before.sa_sigaction {
            libc::SIG_IGN if !is_fault => return,
            // The signal is blocked until this handler returns, and then ends the process.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
                return;
            }
            handler if before.sa_flags & libc::SA_SIGINFO != 0 => {
                transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
        // Rust's own handler resets the signal, so that a fault is fatal when its instruction runs again. A signal
        // that was sent does not come again.
        if !is_fault {
            libc::sigaction(signal, &raw const ours, std::ptr::null_mut());
        }
    }
}
