//! Makes threads late, only where the scheduler could: as they start, and as they wake.
//!
//! Pauses in two threads can cancel out, so one side is paused at a time. A *starter* is a thread that has started
//! another, and a *worker* is one that has not.

use core::ffi::{CStr, c_int, c_uint, c_void};
use core::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use crate::log::Event;
use crate::sys::{self, next};

/// More would slow a busy thread, or a compiler, without end.
const PAUSES_A_THREAD: usize = 16;
/// A thread's state is this flag, and its pauses so far in the lower bits.
const IS_STARTER: usize = 1 << 16;
const EAGAIN: c_int = 11;
const EINTR: isize = 4;

#[derive(Clone, Copy)]
enum Point {
    Start = 1,
    Starter,
    WorkerWakeUp,
    StarterWakeUp,
}

/// The [`Point`] at which threads are paused, or 0.
static POINT: AtomicU8 = AtomicU8::new(0);
static MILLISECONDS: AtomicU32 = AtomicU32::new(0);
static STATE_KEY: AtomicU32 = AtomicU32::new(0);
static STARTED: Event = Event::new("thread");

unsafe extern "C" {
    safe fn pthread_key_create(key: &mut c_uint, destructor: Option<extern "C" fn(usize)>) -> c_int;
    fn pthread_getspecific(key: c_uint) -> usize;
    fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
    fn pthread_mutex_unlock(mutex: Opaque) -> c_int;
    fn pthread_mutex_lock(mutex: Opaque) -> c_int;
}

pub fn init() {
    let point = match sys::variable(c"FLAKEHOST_LATE").map(CStr::to_bytes) {
        Some(b"start") => Point::Start,
        Some(b"starter") => Point::Starter,
        Some(b"worker-wake-up") => Point::WorkerWakeUp,
        Some(b"starter-wake-up") => Point::StarterWakeUp,
        _ => return,
    };
    let mut key = 0;
    if pthread_key_create(&mut key, None) == 0 {
        STATE_KEY.store(key, Relaxed);
        MILLISECONDS.store(sys::number(c"FLAKEHOST_LATE_MS").unwrap_or(0), Relaxed);
        POINT.store(point as u8, Relaxed);
    }
}

/// Changes this thread's state, and returns the new one. It stays 0 when no thread is to be paused.
fn update_state(change: impl FnOnce(usize) -> usize) -> usize {
    if POINT.load(Relaxed) == 0 {
        return 0;
    }
    let key = STATE_KEY.load(Relaxed);
    // SAFETY: `init` made the key before it set the point. The value is a number, and has no destructor.
    unsafe {
        let state = change(pthread_getspecific(key));
        pthread_setspecific(key, state);
        state
    }
}

fn is_due(point: Point) -> bool {
    POINT.load(Relaxed) == point as u8 && update_state(|state| state) % IS_STARTER < PAUSES_A_THREAD
}

fn pause_at(point: Point) {
    if is_due(point) {
        update_state(|state| state + 1);
        let milliseconds = i64::from(MILLISECONDS.load(Relaxed));
        let mut left = [milliseconds / 1000, milliseconds % 1000 * 1_000_000];
        let time = left.as_mut_ptr() as usize;
        // SAFETY: two 64-bit numbers are a `timespec`, which the kernel reads and then overwrites with what is left.
        while unsafe { sys::raw_call(sys::NANOSLEEP, [time, time, 0, 0, 0, 0]) } == -EINTR {}
    }
}

/// The point that this thread is at when it wakes.
fn wake_up() -> Point {
    if update_state(|state| state) & IS_STARTER == 0 { Point::WorkerWakeUp } else { Point::StarterWakeUp }
}

pub fn woke() {
    pause_at(wake_up());
}

type Opaque = *mut c_void;
/// `pthread_exit` and cancellation unwind through this. They may, since no frame of ours has anything to drop.
type Routine = unsafe extern "C" fn(Opaque) -> Opaque;
type Create = unsafe extern "C" fn(Opaque, Opaque, Routine, Opaque) -> c_int;

unsafe extern "C" fn start_late(start: Opaque) -> Opaque {
    pause_at(Point::Start);
    // SAFETY: `pthread_create` below allocated this pair for this thread alone, from its caller's arguments.
    unsafe {
        let (routine, argument) = start.cast::<(Routine, Opaque)>().read();
        sys::free(start);
        routine(argument)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(thread: Opaque, attributes: Opaque, routine: Routine, argument: Opaque) -> c_int {
    // SAFETY: that is the function's type.
    let create = unsafe { next!(c"pthread_create" as Create) };
    STARTED.happened();
    update_state(|state| state | IS_STARTER);
    if POINT.load(Relaxed) != Point::Start as u8 {
        // SAFETY: the caller's own call.
        let error = unsafe { create(thread, attributes, routine, argument) };
        pause_at(Point::Starter);
        return error;
    }
    let start = sys::malloc(size_of::<(Routine, Opaque)>());
    if start.is_null() {
        return EAGAIN;
    }
    // SAFETY: `start` has room for the pair. The new thread frees it, and if there is none, this one does.
    unsafe {
        start.cast::<(Routine, Opaque)>().write((routine, argument));
        let error = create(thread, attributes, start_late, start);
        if error != 0 {
            sys::free(start);
        }
        error
    }
}

/// Defines a function that waits, and wakes late when the wait succeeds.
macro_rules! wakes_late {
    ($function:ident($($argument:ident: $type:ty),*), $name:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($($argument: $type),*) -> c_int {
            // SAFETY: the caller's own call.
            let result = unsafe { next!($name as unsafe extern "C" fn($($type),*) -> c_int)($($argument),*) };
            if result == 0 {
                woke();
            }
            result
        }
    };
}

wakes_late!(nanosleep(time: Opaque, left: Opaque), c"nanosleep");
wakes_late!(clock_nanosleep(clock: c_int, flags: c_int, time: Opaque, left: Opaque), c"clock_nanosleep");
wakes_late!(usleep(microseconds: c_uint), c"usleep");
wakes_late!(sem_wait(semaphore: Opaque), c"sem_wait");

/// Defines a wait on a condition variable. A late thread has been woken but has not yet taken the lock back.
macro_rules! relocks_late {
    ($function:ident($($argument:ident: $type:ty),*), $name:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(condition: Opaque, mutex: Opaque, $($argument: $type),*) -> c_int {
            type Wait = unsafe extern "C" fn(Opaque, Opaque, $($type),*) -> c_int;
            // SAFETY: the caller's own call. When it succeeds this thread holds the mutex, as it does again on return.
            unsafe {
                let result = next!($name as Wait, CONDITION_VERSION)(condition, mutex, $($argument),*);
                if result != 0 || !is_due(wake_up()) {
                    return result;
                }
                pthread_mutex_unlock(mutex);
                woke();
                pthread_mutex_lock(mutex)
            }
        }
    };
}

/// On x86-64, glibc also has these functions for an older kind of condition variable, and may offer those first.
const CONDITION_VERSION: Option<&CStr> = Some(c"GLIBC_2.3.2");

relocks_late!(pthread_cond_wait(), c"pthread_cond_wait");
relocks_late!(pthread_cond_timedwait(until: Opaque), c"pthread_cond_timedwait");
relocks_late!(pthread_cond_clockwait(clock: c_int, until: Opaque), c"pthread_cond_clockwait");
