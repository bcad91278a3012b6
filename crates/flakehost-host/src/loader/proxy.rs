//! A [`Plugin`] whose hooks are calls into a library, so that nothing downstream knows it from a built-in.

#![allow(unsafe_code, reason = "the plugin boundary")]

use std::ffi::{CStr, CString, c_void};
use std::panic::resume_unwind;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::{
    Cause, Confidence, Failure, Info, Input, Parsed, Plugin, Settings, TestId, abi, kit, launch, reach, relocate, text,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most bytes of a malformed reply that an error quotes.
const QUOTED_BYTES: usize = 120;

/// A library's entry point. A fault in the library unwinds from the hook, as a built-in's panic does.
pub(super) struct Proxy(abi::Entry);

/// Why a call gave no answer.
enum NoAnswer {
    Refused(String),
    Unknown,
    Fault(String),
}

impl Proxy {
    /// # Safety
    /// `entry` keeps the promises of flakehost_plugin.h, and is never unloaded.
    pub(super) unsafe fn new(entry: abi::Entry) -> Self {
        Self(entry)
    }

    pub(super) fn handshake(&self) -> Result<Info, String> {
        self.call(c"info", (), "").map_err(|no| no.into_fault("info"))
    }

    fn call<T: DeserializeOwned>(&self, method: &CStr, request: impl Serialize, text: &str) -> Result<T, NoAnswer> {
        unsafe extern "C" fn append(context: *mut c_void, bytes: *const u8, len: usize) {
            if !bytes.is_null() {
                // SAFETY: `context` is the vector below, and the library promises `len` bytes.
                unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, len)) }
            }
        }
        let request = serde_json::to_vec(&request).expect("a request is plain data");
        let request = CString::new(request).expect("JSON escapes NUL");
        // An empty `str` may dangle, and C functions such as `memchr` want a real address even for no bytes.
        let start = if text.is_empty() { request.as_ptr().cast() } else { text.as_ptr() };
        let mut reply = Vec::<u8>::new();
        // SAFETY: every pointer outlives the call, and `new` was promised a sound entry point.
        let status =
            unsafe { (self.0)(method.as_ptr(), request.as_ptr(), start, text.len(), append, (&raw mut reply).cast()) };
        let reply_text = || String::from_utf8_lossy(&reply).replace(char::is_control, " ");
        let malformed = |why: String| {
            let (method, reply_text) = (method.to_string_lossy(), reply_text());
            NoAnswer::Fault(format!("it answered `{method}` with `{}`: {why}", text::cut(&reply_text, QUOTED_BYTES)))
        };
        match status {
            abi::OK => serde_json::from_slice(&reply).map_err(|error| malformed(error.to_string())),
            abi::REFUSED => Err(NoAnswer::Refused(reply_text())),
            abi::UNKNOWN => Err(NoAnswer::Unknown),
            abi::FAULT => Err(NoAnswer::Fault(reply_text())),
            other => Err(malformed(format!("there is no status {other}"))),
        }
    }

    /// For a method that a plugin may do without.
    fn optional<T: DeserializeOwned + Default>(&self, method: &CStr, request: impl Serialize, text: &str) -> T {
        self.call(method, request, text).unwrap_or_else(|no| match no {
            NoAnswer::Unknown => T::default(),
            other => unwind(other.into_fault(&method.to_string_lossy())),
        })
    }

    /// For a method that may refuse. `unknown` is the reason when the library does not understand the request.
    fn refusable<T: DeserializeOwned>(
        &self,
        method: &CStr,
        request: impl Serialize,
        unknown: &str,
    ) -> Result<T, String> {
        self.call(method, request, "").map_err(|no| match no {
            NoAnswer::Refused(reason) => reason,
            NoAnswer::Unknown => unknown.to_owned(),
            NoAnswer::Fault(fault) => unwind(fault),
        })
    }
}

impl NoAnswer {
    fn into_fault(self, method: &str) -> String {
        match self {
            Self::Refused(reason) => format!("it refused `{method}`: {reason}"),
            Self::Unknown => format!("it does not know `{method}`"),
            Self::Fault(fault) => fault,
        }
    }
}

fn unwind(fault: String) -> ! {
    resume_unwind(Box::new(fault))
}

const TOO_OLD: &str = "the plugin does not know this request; a newer build of it may";

impl Plugin for Proxy {
    fn info(&self) -> Info {
        self.handshake().unwrap_or_else(|fault| unwind(fault))
    }

    fn configure(&mut self, settings: &Settings) -> Result<(), String> {
        self.refusable::<serde::de::IgnoredAny>(c"configure", settings, "it has no settings").map(drop)
    }

    fn detect(&self, input: &Input) -> Confidence {
        self.optional(c"detect", input, input.text)
    }

    fn parse(&self, input: &Input) -> Parsed {
        let parsed = self.call(c"parse", input, input.text).unwrap_or_else(|no| unwind(no.into_fault("parse")));
        kit::malformed(&parsed, input.text).map_or(parsed, |fault| unwind(fault))
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        let cause = self.optional::<Option<Cause>>(c"classify", failure, failure.text)?;
        kit::malformed_cause(&cause).map_or(Some(cause), |fault| unwind(fault))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        self.optional(c"recognize", command, "")
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        self.refusable(c"drive", request, TOO_OLD).map_err(Unsupported::new)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        self.optional(c"skip-snippet", tests, "")
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        self.optional(c"suggest", project, "")
    }

    fn reach(&self, question: &reach::Question) -> Result<reach::Answer, Unsupported> {
        self.refusable(c"reach", question, TOO_OLD).map_err(Unsupported::new)
    }

    fn launch(&self, question: &launch::Question) -> launch::Launcher {
        self.optional(c"launch", question, "")
    }

    fn inner_exit(&self, failed: &launch::Failed) -> Option<launch::Exit> {
        self.optional(c"inner-exit", failed, failed.text)
    }

    fn replayed(&self, input: &Input) -> bool {
        self.optional(c"replayed", input, input.text)
    }

    fn tasks(&self, log: &launch::TaskLog) -> launch::Tasks {
        self.optional(c"tasks", log, log.text)
    }

    fn relocate(&self, question: &relocate::Question) -> Result<relocate::Answer, Unsupported> {
        self.refusable(c"relocate", question, TOO_OLD).map_err(Unsupported::new)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::c_char;

    use flakehost_plugin::drive::Want;

    use super::*;

    /// Answers as a library does whose SDK is older than the request.
    unsafe extern "C" fn knows_nothing(
        _: *const c_char,
        _: *const c_char,
        _: *const u8,
        _: usize,
        _: abi::Reply,
        _: *mut c_void,
    ) -> i32 {
        abi::UNKNOWN
    }

    #[test]
    fn what_an_old_library_does_not_know_is_no_fault() {
        // SAFETY: the function reads none of its arguments.
        let old = unsafe { Proxy::new(knows_nothing) };
        let request = Request::new(Command::new(["t"]), vec![Want::Units(vec!["a".into()])]);
        assert_eq!(old.drive(&request), Err(Unsupported::new(TOO_OLD)));
        assert_eq!(old.launch(&launch::Question::new(["t"])), launch::Launcher::default());
        assert!(!old.replayed(&Input::log("")));
    }
}
