//! Tells flakehost what happened, in lines such as `loaded 4711`, so that it knows whether a condition arrived.

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::sys::{self, next};

/// `O_WRONLY | O_APPEND | O_CLOEXEC`. The file is flakehost's, and is never made here.
const APPEND: usize = 0o2_002_001;
const AT_FDCWD: isize = -100;

static PATH: AtomicPtr<c_char> = AtomicPtr::new(core::ptr::null_mut());

pub fn init() {
    if let Some(path) = sys::variable(c"FLAKEHOST_PRELOAD_LOG") {
        PATH.store(path.as_ptr().cast_mut(), Relaxed);
        write("loaded", sys::getpid());
    }
}

/// Something that is logged the first time that it happens in a process.
pub struct Event(&'static str, AtomicBool);

impl Event {
    pub const fn new(name: &'static str) -> Self {
        Self(name, AtomicBool::new(false))
    }

    pub fn happened(&self) {
        if !self.1.swap(true, Relaxed) {
            write(self.0, sys::getpid());
        }
    }
}

fn write(event: &str, pid: c_int) {
    let path = PATH.load(Relaxed);
    if path.is_null() {
        return;
    }
    let digits = (0..=pid.max(1).ilog10()).rev().map(|place| b'0' + (pid / 10_i32.pow(place) % 10) as u8);
    let mut line = [0; 32];
    let bytes = event.bytes().chain(*b" ").chain(digits).chain(*b"\n");
    let length = line.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count();
    // SAFETY: the path is a C string that is never freed, the line has that length, and the descriptor is our own.
    unsafe {
        if let Ok(file) = sys::raw_call(sys::OPENAT, [AT_FDCWD as usize, path as usize, APPEND, 0, 0, 0]).try_into() {
            sys::raw_call(sys::WRITE, [file, line.as_ptr() as usize, length, 0, 0, 0]);
            sys::raw_call(sys::CLOSE, [file, 0, 0, 0, 0, 0]);
        }
    }
}

type Opaque = *const c_void;
type Spawn = unsafe extern "C" fn(*mut c_int, Opaque, Opaque, Opaque, Opaque, Opaque) -> c_int;

/// A process that is `spawned` and never `loaded` ran without the library, however briefly.
macro_rules! logged_spawn {
    ($function:ident, $name:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(
            pid: *mut c_int,
            a: Opaque,
            b: Opaque,
            c: Opaque,
            d: Opaque,
            e: Opaque,
        ) -> c_int {
            // SAFETY: the caller's own call. When it succeeds, it has set `pid` unless that is null.
            unsafe {
                let error = next!($name as Spawn)(pid, a, b, c, d, e);
                if error == 0 && !pid.is_null() {
                    write("spawned", *pid);
                }
                error
            }
        }
    };
}

logged_spawn!(posix_spawn, c"posix_spawn");
logged_spawn!(posix_spawnp, c"posix_spawnp");
