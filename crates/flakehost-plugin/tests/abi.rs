//! What an exported plugin answers to a host that is newer than its SDK, and when it panics.

#![allow(unsafe_code, reason = "the test is the host's side of the boundary")]

use std::ffi::{CStr, c_void};

use flakehost_plugin::drive::{Invocation, Request, Unsupported};
use flakehost_plugin::{Info, Input, Parsed, Plugin, abi};

#[derive(Default)]
struct Eager;

flakehost_plugin::export!(Eager);

impl Plugin for Eager {
    fn info(&self) -> Info {
        Info::new("eager", "1")
    }

    fn parse(&self, input: &Input) -> Parsed {
        panic!("cannot read {}", input.text)
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        Ok(Invocation::new(&request.command.argv))
    }
}

fn call(method: &CStr, request: &CStr, text: &[u8]) -> (i32, String) {
    unsafe extern "C" fn keep(context: *mut c_void, bytes: *const u8, len: usize) {
        // SAFETY: `context` is the vector below.
        unsafe { (*context.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes, len)) }
    }
    let (entry, mut reply): (abi::Entry, _) = (flakehost_plugin_v1, Vec::<u8>::new());
    // SAFETY: every pointer outlives the call.
    let status =
        unsafe { entry(method.as_ptr(), request.as_ptr(), text.as_ptr(), text.len(), keep, (&raw mut reply).cast()) };
    (status, String::from_utf8(reply).unwrap())
}

#[test]
fn a_new_field_is_ignored_but_a_new_want_or_method_is_not() {
    assert_eq!(call(c"drive", cr#"{"wants": ["list"], "mood": 1}"#, b"").0, abi::OK);
    assert_eq!(call(c"drive", cr#"{"wants": ["list", {"underwater": 3}]}"#, b"").0, abi::UNKNOWN);
    assert_eq!(call(c"divine", c"null", b"").0, abi::UNKNOWN);
}

#[test]
fn a_panic_and_a_refusal_stay_inside_and_leave_the_plugin_working() {
    assert_eq!(call(c"parse", c"{}", b"this"), (abi::FAULT, "cannot read this".into()));
    assert_eq!(call(c"parse", c"{}", b"\xff").0, abi::FAULT);
    assert_eq!(call(c"configure", cr#"{"depth": 1}"#, b""), (abi::REFUSED, "it has no setting `depth`".into()));
    assert_eq!(call(c"detect", c"{}", b""), (abi::OK, "\"no\"".into()));
}
