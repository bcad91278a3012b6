//! The kernel's calls, and the parts of glibc that the library uses.

use core::arch::asm;
use core::ffi::{CStr, c_char, c_int, c_long, c_void};

#[cfg(target_arch = "x86_64")]
mod numbers {
    pub const FUTEX: i64 = 202;
    pub const GETRANDOM: i64 = 318;
    pub const NANOSLEEP: i64 = 35;
    pub const OPENAT: i64 = 257;
    pub const WRITE: i64 = 1;
    pub const CLOSE: i64 = 3;
}
#[cfg(target_arch = "aarch64")]
mod numbers {
    pub const FUTEX: i64 = 98;
    pub const GETRANDOM: i64 = 278;
    pub const NANOSLEEP: i64 = 101;
    pub const OPENAT: i64 = 56;
    pub const WRITE: i64 = 64;
    pub const CLOSE: i64 = 57;
}
pub use numbers::*;

// Before glibc 2.34, threads and `dlsym` had libraries of their own.
#[link(name = "c")]
#[link(name = "dl")]
#[link(name = "pthread")]
unsafe extern "C" {
    pub safe fn abort() -> !;
    pub safe fn getpid() -> c_int;
    pub safe fn malloc(size: usize) -> *mut c_void;
    pub fn realloc(old: *mut c_void, size: usize) -> *mut c_void;
    pub fn free(memory: *mut c_void);
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *const c_char;
    fn strdup(text: *const c_char) -> *const c_char;
    safe fn __errno_location() -> *mut c_int;
}

/// The address of the function that the library hides: in this version if it has one, else in its usual one.
pub fn find_next(name: &CStr, version: Option<&CStr>) -> *mut c_void {
    const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;
    // SAFETY: the names are C strings.
    unsafe {
        let versioned = version.map(|version| dlvsym(RTLD_NEXT, name.as_ptr(), version.as_ptr()));
        versioned.filter(|found| !found.is_null()).unwrap_or_else(|| dlsym(RTLD_NEXT, name.as_ptr()))
    }
}

/// The hidden function of this name. The caller vouches for its type.
macro_rules! next {
    ($name:literal as $type:ty) => {
        next!($name as $type, None)
    };
    ($name:literal as $type:ty, $version:expr) => {{
        use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        static FOUND: AtomicPtr<core::ffi::c_void> = AtomicPtr::new(core::ptr::null_mut());
        if FOUND.load(Relaxed).is_null() {
            FOUND.store($crate::sys::find_next($name, $version), Relaxed);
        }
        core::mem::transmute::<*mut core::ffi::c_void, Option<$type>>(FOUND.load(Relaxed))
            .unwrap_or_else(|| $crate::sys::abort())
    }};
}
pub(crate) use next;

/// Calls the kernel, and returns its negated error number on failure. glibc's `syscall` is hidden, and looking it up
/// could call an allocator that is itself waiting on this call.
///
/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn raw_call(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the registers of syscall(2). The instruction overwrites rcx and r11.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the registers of syscall(2).
    unsafe {
        asm!("svc 0", in("x8") number, inlateout("x0") a as isize => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}

/// As [`raw_call`], with a failure as C has it: -1 and `errno`.
///
/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn call(number: c_long, arguments: [usize; 6]) -> isize {
    // SAFETY: passed on from the caller.
    match unsafe { raw_call(number, arguments) } {
        error @ -4095..0 => {
            replace_errno(-error as c_int);
            -1
        }
        result => result,
    }
}

pub fn replace_errno(number: c_int) -> c_int {
    // SAFETY: glibc gives each thread an `errno` that lives as long as it does.
    unsafe { __errno_location().replace(number) }
}

/// Whether the operation is `FUTEX_WAIT` or `FUTEX_WAIT_BITSET`, whatever its flags.
pub fn is_futex_wait(operation: c_int) -> bool {
    matches!(operation & 0x7f, 0 | 9)
}

/// A copy of a variable, since some programs overwrite their environment to set a title. Only for use while loading.
pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: no other thread changes the environment while the program loads. The copy is never freed.
    unsafe {
        let copy = strdup(getenv(name.as_ptr()).as_ref()?);
        (!copy.is_null()).then(|| CStr::from_ptr(copy))
    }
}

pub fn number(name: &CStr) -> Option<u32> {
    variable(name)?.to_str().ok()?.parse().ok()
}
