//! The C ABI by which flakehost calls a plugin that is a shared library. `include/flakehost_plugin.h` specifies it.
//!
//! An author needs only [`export!`](crate::export). The rest is for hosts.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, RwLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::drive::Unsupported;
use crate::launch::{Failed, TaskLog};
use crate::{Failure, Input, Plugin, TestId};

/// The version of the ABI. Fields, methods and enum values are added without changing it.
pub const VERSION: u32 = 1;

/// The name of the one symbol that a library of this ABI version exports.
pub fn symbol(version: u32) -> String {
    format!("flakehost_plugin_v{version}")
}

/// The reply is the method's answer, as JSON.
pub const OK: i32 = 0;
/// The reply is a sentence that says why `configure`, `drive`, `reach` or `relocate` cannot do what was asked.
pub const REFUSED: i32 = 1;
/// The plugin does not know the method, or a value in the request. The host does without.
pub const UNKNOWN: i32 = 2;
/// The plugin is at fault, and the reply is a sentence that says how.
pub const FAULT: i32 = 3;

/// The host's callback, which appends a copy of some bytes to the reply.
pub type Reply = unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, len: usize);

/// The type of the exported symbol. It returns [`OK`], [`REFUSED`], [`UNKNOWN`] or [`FAULT`].
pub type Entry = unsafe extern "C" fn(
    method: *const c_char,
    request: *const c_char,
    text: *const u8,
    text_len: usize,
    reply: Reply,
    context: *mut c_void,
) -> i32;

/// Makes a `cdylib` crate a library that flakehost can load. The type implements [`Plugin`] and [`Default`].
///
/// Use it once in a library. The crate may `#![forbid(unsafe_code)]`.
///
/// ```
/// #![forbid(unsafe_code)]
/// use flakehost_plugin::{Info, Plugin};
///
/// #[derive(Default)]
/// struct Tiny;
///
/// impl Plugin for Tiny {
///     fn info(&self) -> Info {
///         Info::new("tiny", "1.0.0")
///     }
/// }
///
/// flakehost_plugin::export!(Tiny);
/// ```
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        #[cfg(panic = "abort")]
        ::std::compile_error!("a panic in this plugin would abort flakehost: remove `panic = \"abort\"`");

        #[unsafe(no_mangle)]
        unsafe extern "C" fn flakehost_plugin_v1(
            method: *const ::std::ffi::c_char,
            request: *const ::std::ffi::c_char,
            text: *const u8,
            text_len: usize,
            reply: $crate::abi::Reply,
            context: *mut ::std::ffi::c_void,
        ) -> i32 {
            static EXPORTED: $crate::abi::Exported =
                $crate::abi::Exported::new(|| ::std::boxed::Box::new(<$plugin as ::std::default::Default>::default()));
            // SAFETY: the arguments are the host's, which keeps the header's promises.
            unsafe { EXPORTED.serve(method, request, text, text_len, reply, context) }
        }
    };
}

/// The library's side of the boundary: its one instance of the plugin.
#[doc(hidden)]
pub struct Exported {
    make: fn() -> Box<dyn Plugin>,
    instance: RwLock<Option<Box<dyn Plugin>>>,
}

/// A reply's JSON, or another status and its sentence.
type Answer = Result<String, (i32, String)>;

impl Exported {
    pub const fn new(make: fn() -> Box<dyn Plugin>) -> Self {
        Self { make, instance: RwLock::new(None) }
    }

    /// # Safety
    /// `method` and `request` end in NUL, `text` points to `text_len` bytes, and `reply` accepts `context`.
    #[allow(unsafe_code, reason = "the plugin boundary")]
    pub unsafe fn serve(
        &self,
        method: *const c_char,
        request: *const c_char,
        text: *const u8,
        text_len: usize,
        reply: Reply,
        context: *mut c_void,
    ) -> i32 {
        // SAFETY: the caller's promise; none of these borrows outlives the call.
        let (method, request, text) =
            unsafe { (CStr::from_ptr(method), CStr::from_ptr(request), std::slice::from_raw_parts(text, text_len)) };
        let call = || self.answer(method.to_bytes(), request.to_bytes(), str::from_utf8(text).map_err(fault)?);
        // The host has another copy of the standard library, which aborts on a panic that is not its own.
        let answer = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| Err(fault(panic_message(&*panic))));
        let (status, body) = answer.map_or_else(|other| other, |json| (OK, json));
        // SAFETY: the caller's promise; the host copies the bytes before it returns.
        unsafe { reply(context, body.as_ptr(), body.len()) };
        status
    }

    fn answer(&self, method: &[u8], request: &[u8], text: &str) -> Answer {
        if method == b"configure" {
            let mut plugin = (self.make)();
            plugin.configure(&read(request)?).map_err(|reason| (REFUSED, reason))?;
            *self.instance.write().unwrap_or_else(PoisonError::into_inner) = Some(plugin);
            return write(());
        }
        loop {
            if let Some(plugin) = &*self.instance.read().unwrap_or_else(PoisonError::into_inner) {
                return dispatch(plugin.as_ref(), method, request, text);
            }
            self.instance.write().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(self.make);
        }
    }
}

fn dispatch(plugin: &dyn Plugin, method: &[u8], request: &[u8], text: &str) -> Answer {
    let refused = |unsupported: Unsupported| (REFUSED, unsupported.reason);
    match method {
        b"info" => write(plugin.info()),
        b"detect" => write(plugin.detect(&Input { text, ..read(request)? })),
        b"parse" => write(plugin.parse(&Input { text, ..read(request)? })),
        b"classify" => write(plugin.classify(&Failure { text, ..read(request)? })),
        b"recognize" => write(plugin.recognize(&read(request)?)),
        b"drive" => write(plugin.drive(&read(request)?).map_err(refused)?),
        b"skip-snippet" => write(plugin.skip_snippet(&read::<Vec<TestId>>(request)?)),
        b"suggest" => write(plugin.suggest(&read(request)?)),
        b"reach" => write(plugin.reach(&read(request)?).map_err(refused)?),
        b"launch" => write(plugin.launch(&read(request)?)),
        b"inner-exit" => write(plugin.inner_exit(&Failed { text, ..read(request)? })),
        b"replayed" => write(plugin.replayed(&Input { text, ..read(request)? })),
        b"tasks" => write(plugin.tasks(&TaskLog { text, ..read(request)? })),
        b"relocate" => write(plugin.relocate(&read(request)?).map_err(refused)?),
        _ => Err((UNKNOWN, String::new())),
    }
}

/// A request that cannot be read comes from a later host: it holds a want or a format that this SDK never had.
fn read<T: DeserializeOwned>(request: &[u8]) -> Result<T, (i32, String)> {
    serde_json::from_slice(request).map_err(|error| (UNKNOWN, error.to_string()))
}

fn write(answer: impl Serialize) -> Answer {
    serde_json::to_string(&answer).map_err(fault)
}

fn fault(problem: impl ToString) -> (i32, String) {
    (FAULT, problem.to_string())
}

/// The text that a panic was raised with.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message")
}
