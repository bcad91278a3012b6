//! The first step from a user's text to any medium: no secrets, and no control characters.

use std::borrow::Cow;
use std::ops::Deref;

use flakehost_core::redact::Redacted;

/// Redacted text with nothing that could steer a terminal or reorder what is shown. Line breaks stay.
pub(crate) struct Printable<'a>(Cow<'a, str>);

impl<'a> Printable<'a> {
    /// Text that may hold a test's id, which must keep its spelling.
    pub fn name(text: &'a str) -> Self {
        Self::new(Redacted::name(text))
    }

    pub fn message(text: &'a str) -> Self {
        Self::new(Redacted::message(text))
    }

    fn new(text: Redacted<'a>) -> Self {
        let steers =
            |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if !text.contains(steers) {
            return Self(text.into());
        }
        Self(text.replace('\t', "    ").replace('\r', "").replace(steers, "\u{fffd}").into())
    }
}

impl Deref for Printable<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Text without secrets, and with nothing that could steer a terminal or reorder what is shown. Line breaks stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    Printable::name(text).0
}
