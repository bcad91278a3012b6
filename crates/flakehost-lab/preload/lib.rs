//! The library that experiments preload into a test's processes. It stands between them and glibc.
//!
//! | Variable | Effect |
//! |---|---|
//! | `FLAKEHOST_HASH_SEED=N` | Fixes the keys of hash tables |
//! | `FLAKEHOST_RANDOM_SEED=N` | Fixes the other random bytes that the system hands out |
//! | `FLAKEHOST_FILE_ORDER=sorted`, `reversed` | Lists folders in that order |
//! | `FLAKEHOST_LATE=start`, `starter`, `worker-wake-up`, `starter-wake-up` | Pauses threads there, for `FLAKEHOST_LATE_MS` |
//! | `FLAKEHOST_PRELOAD_LOG=FILE` | Appends what happened in each process to that file |
//!
//! It runs inside any program, in allocators and after `fork` too, so it has no `std` and takes no lock. Each exported
//! function has the contract of the C function of its name.

#![no_std]
#![deny(clippy::undocumented_unsafe_blocks)]

mod folders;
mod log;
mod random;
mod sys;
mod threads;

use core::ffi::{c_int, c_long};

#[used]
// SAFETY: the loader calls each entry of this section as a C function, and ignores arguments that it does not take.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

/// Reads the settings before the program can change its environment.
extern "C" fn on_load() {
    log::init();
    random::init();
    folders::init();
    threads::init();
}

/// Rust calls `getrandom` and `futex` through this. It is variadic in C, which on the supported processors passes
/// integers just as a fixed list does.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
    if number == sys::GETRANDOM {
        // SAFETY: these are the caller's arguments for that call.
        return unsafe { random::getrandom(a as *mut u8, b, c as u32) };
    }
    // SAFETY: the caller's own call, unchanged.
    let result = unsafe { sys::call(number, [a, b, c, d, e, f]) };
    if number == sys::FUTEX && result == 0 && sys::is_futex_wait(b as c_int) {
        threads::woke();
    }
    result
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::abort()
}
