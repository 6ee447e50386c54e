//! Prints an explanation when a signal ends the command.
//!
//! An I/O error in a mapped file raises `SIGBUS` in the middle of a copy, and Rust aborts when a small allocation
//! fails. Neither can be handled where it happens, so each becomes a message and exit status 2 here.

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// An abort is reported as lack of memory if a mapping of this size then fails.
const PROBE_BYTES: usize = 16 << 20;

/// What to say on `SIGBUS`. It is never freed.
static FILE_FAILURE: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

/// The message about a partly written file, printed on any fatal signal that is handled here, or null. It is never
/// freed.
static UNFINISHED: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

/// Installs a `SIGABRT` handler that reports lack of memory. An abort for any other reason proceeds as usual.
pub fn report_lack_of_memory() {
    extern "C" fn on_abort(_: c_int) {
        let was_refused = io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: a new mapping at no fixed address disturbs nothing.
        let probe = unsafe { libc::mmap(null_mut(), PROBE_BYTES, libc::PROT_NONE, flags, -1, 0) };
        if was_refused || probe == libc::MAP_FAILED {
            // SAFETY: the message is a C string literal.
            unsafe { exit_with(c"stridepack: out of memory; free some, or raise `ulimit -v`\n".as_ptr()) }
        }
    }
    handle(libc::SIGABRT, on_abort);
}

/// Installs a `SIGBUS` handler that blames the mapped file at `path`.
pub fn report_failure_of(path: &Path) {
    extern "C" fn on_bus_error(_: c_int) {
        // SAFETY: a C string was stored before this handler was set.
        unsafe { exit_with(FILE_FAILURE.load(Acquire)) }
    }
    let message = format!("stridepack: {}\n", cut_short(path));
    FILE_FAILURE.store(CString::new(message).unwrap_or_default().into_raw(), Release);
    handle(libc::SIGBUS, on_bus_error);
}

/// Installs handlers that print `unfinished` before `SIGINT`, `SIGTERM`, `SIGHUP` or `SIGQUIT` ends the command.
pub fn report_interruption(unfinished: &str) {
    extern "C" fn on_interruption(signal: c_int) {
        // SAFETY: a C string was stored before this handler was set, and a handler may make these calls.
        unsafe {
            print(UNFINISHED.load(Acquire));
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    let message = format!("stridepack: interrupted; {unfinished}\n")
        .replace(|it: char| it.is_control() && it != '\n', "?");
    UNFINISHED.store(CString::new(message).unwrap_or_default().into_raw(), Release);
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        if handle(signal, on_interruption) == libc::SIG_IGN {
            // SAFETY: `SIG_IGN` runs no code. The signal was ignored before, as under `nohup`, and must stay so.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }
}

/// The message for a file that no longer holds the items.
pub fn cut_short(path: &Path) -> String {
    let name = path.display();
    format!(
        "{name} was cut short while in use, or its disk failed; run again once nothing else is changing it"
    )
}

/// Installs `handler`, and returns the previous one.
fn handle(signal: c_int, handler: extern "C" fn(c_int)) -> libc::sighandler_t {
    // SAFETY: each of our handlers makes only system calls.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) }
}

/// # Safety
/// `message` is null or a C string.
unsafe fn print(message: *const c_char) {
    if !message.is_null() {
        // SAFETY: the caller passes null or a C string, and it is not null. `strlen` and `write` are async-signal-safe.
        unsafe { libc::write(libc::STDERR_FILENO, message.cast(), libc::strlen(message)) };
    }
}

/// # Safety
/// `message` is a C string.
unsafe fn exit_with(message: *const c_char) -> ! {
    // SAFETY: both are C strings or null, and a signal handler may call `_exit`.
    unsafe {
        print(message);
        print(UNFINISHED.load(Acquire));
        libc::_exit(2)
    }
}
