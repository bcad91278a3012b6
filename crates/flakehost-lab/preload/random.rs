//! Answers requests for random bytes from a seed.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::log::Event;
use crate::sys;

const GRND_NONBLOCK: u32 = 1;
const GRND_INSECURE: u32 = 4;
const GETENTROPY_LIMIT: usize = 256;
const EIO: c_int = 5;
const UNSEEDED: u64 = u64::MAX;

static HASH_SEED: AtomicU64 = AtomicU64::new(UNSEEDED);
static RANDOM_SEED: AtomicU64 = AtomicU64::new(UNSEEDED);
/// Requests are counted by their length, so that a temporary file's name does not change the next UUID.
static REQUESTS: [AtomicU64; 61] = [const { AtomicU64::new(0) }; 61];
static FORKS: AtomicU64 = AtomicU64::new(0);
static HASHED: Event = Event::new("hash");
static DREW: Event = Event::new("random");

unsafe extern "C" {
    /// What `pthread_atfork` calls. The last argument names a library that may be unloaded.
    safe fn __register_atfork(
        before: Option<extern "C" fn()>,
        in_parent: Option<extern "C" fn()>,
        in_child: Option<extern "C" fn()>,
        library: Option<&c_void>,
    ) -> c_int;
}

pub fn init() {
    HASH_SEED.store(sys::number(c"FLAKEHOST_HASH_SEED").map_or(UNSEEDED, u64::from), Relaxed);
    if let Some(seed) = sys::number(c"FLAKEHOST_RANDOM_SEED") {
        RANDOM_SEED.store(seed.into(), Relaxed);
        __register_atfork(Some(count_fork), None, Some(reseed_child), None);
    }
}

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// Forked workers must not draw the same ids as each other.
extern "C" fn reseed_child() {
    RANDOM_SEED.store(mix(mix(RANDOM_SEED.load(Relaxed)) ^ FORKS.load(Relaxed)), Relaxed);
}

/// One step of the SplitMix64 generator.
fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

/// The state from which a request is answered, if its kind is seeded.
fn state_for(length: usize, flags: u32) -> Option<u64> {
    let seeded = |seed: &AtomicU64, event: &Event| {
        Some(seed.load(Relaxed)).filter(|&seed| seed != UNSEEDED).inspect(|_| event.happened()).map(mix)
    };
    match (length, flags) {
        // How Rust and CPython ask for the keys of their hash tables. Every thread gets the same, so the order in which
        // threads ask does not matter.
        (16, GRND_INSECURE) | (24, GRND_NONBLOCK) => seeded(&HASH_SEED, &HASHED),
        _ => seeded(&RANDOM_SEED, &DREW)
            .map(|seed| mix(seed ^ length as u64) ^ REQUESTS[length % REQUESTS.len()].fetch_add(1, Relaxed)),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, flags: u32) -> isize {
    // The kernel answers first, so that a bad request fails as it would have.
    // SAFETY: the caller's own call.
    let filled = unsafe { sys::call(sys::GETRANDOM, [buffer as usize, length, flags as usize, 0, 0, 0]) };
    if filled > 0
        && let Some(mut state) = state_for(length, flags)
    {
        // SAFETY: the kernel has just written this many bytes there.
        for chunk in unsafe { core::slice::from_raw_parts_mut(buffer, filled as usize) }.chunks_mut(8) {
            state = mix(state);
            chunk.iter_mut().zip(state.to_le_bytes()).for_each(|(place, byte)| *place = byte);
        }
    }
    filled
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getentropy(buffer: *mut u8, length: usize) -> c_int {
    if length > GETENTROPY_LIMIT {
        sys::replace_errno(EIO);
        return -1;
    }
    // SAFETY: the caller's buffer has this length. The kernel fills so short a one whole.
    if unsafe { getrandom(buffer, length, 0) } < 0 { -1 } else { 0 }
}
