//! Masks secrets in text that is about to be stored or shown.
//!
//! A message loses all that might be a secret. A name, such as a test's id, loses only what surely is one, and each mask
//! has a short hash of what it hides, so that two names stay two.

mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Deref;

use flakehost_plugin::text::{MESSAGE_LIMIT, cut};

use shapes::{CERTAIN, HINTS, IN_MESSAGES, IN_NAMES, MAYBE_CUT, SURELY_CUT, Shape};

const MASK: &str = "[redacted]";
/// How both kinds of mask start.
const MASK_START: &str = "[redacted";
const HASHED_MASK_START: &str = "[redacted-";
/// No length limit, in the host or a plugin, is lower than this.
const SHORTEST_LIMIT: usize = 150;
/// How far past a cut a secret is looked for. It is more than the length of a private key.
const MARGIN: usize = 8 << 10;

/// Text that has been through redaction. Code that stores or shows text asks for this type instead of a string.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redacted<'a>(Cow<'a, str>);

impl<'a> Redacted<'a> {
    /// See [`secrets`].
    pub fn message(text: &'a str) -> Self {
        Self(secrets(text))
    }

    /// See [`name`].
    pub fn name(text: &'a str) -> Self {
        Self(name(text))
    }

    /// A JSON text in which each string, whether key or value, is masked as a [`name`].
    pub fn json(text: &'a str) -> Self {
        let (mut masked, mut done, mut next) = (String::new(), 0, 0);
        while let Some(string) = next_json_string(text, next) {
            next = string.end;
            if !HINTS.is_match(&text[string.clone()]) {
                continue;
            }
            let value: String = serde_json::from_str(&text[string.clone()]).unwrap_or_default();
            if let Cow::Owned(value) = name(&value) {
                masked.extend([&text[done..string.start], &serde_json::Value::from(value).to_string()]);
                done = string.end;
            }
        }
        Self(if done == 0 { text.into() } else { (masked + &text[done..]).into() })
    }
}

impl Deref for Redacted<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<Redacted<'a>> for Cow<'a, str> {
    fn from(text: Redacted<'a>) -> Self {
        text.0
    }
}

/// Where the first string literal from `from` on is, with its quotes.
fn next_json_string(text: &str, from: usize) -> Option<std::ops::Range<usize>> {
    let start = from + text[from..].find('"')?;
    let mut at = start + 1;
    loop {
        at += text.as_bytes().get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if text.as_bytes()[at] == b'"' {
            return Some(start..at + 1);
        }
        at += 2;
    }
}

/// A message, a log or a command line, with tokens, passwords, keys and the credentials in URLs replaced by
/// `[redacted]`.
pub fn secrets(text: &str) -> Cow<'_, str> {
    // A cut falls back to a character's start, and the message may then have been trimmed.
    let is_at_limit = (MESSAGE_LIMIT - 4..=MESSAGE_LIMIT).contains(&text.len());
    mask_all(text, IN_MESSAGES.iter().chain(is_at_limit.then_some(&SURELY_CUT)), |_| MASK.into())
}

/// An id, a path or any other text that must keep its identity, with each secret replaced by a mask such as
/// `[redacted-5e884898]`. The same secret has the same mask on every machine.
pub fn name(text: &str) -> Cow<'_, str> {
    mask_all(text, &IN_NAMES, hashed_mask)
}

/// The value of a label, masked also when only its key shows that it is a secret.
pub fn label(key: &str, value: &str) -> String {
    let assignment = format!("{key}={value}");
    let masked = mask_all(&assignment, &IN_MESSAGES, hashed_mask);
    masked.strip_prefix(&assignment[..=key.len()]).map_or_else(|| name(value).into_owned(), str::to_owned)
}

/// Whether [`name`] has hidden a part of this text.
pub fn is_masked(name: &str) -> bool {
    name.contains(HASHED_MASK_START)
}

/// At most the first `bytes` of a log, cleaned by `clean` and without secrets, not even one that the cut goes through.
pub fn head(text: &str, bytes: usize, clean: fn(String) -> String) -> String {
    cut(&secrets(&clean(cut(text, bytes.saturating_add(MARGIN)).to_owned())), bytes).to_owned()
}

/// About the last `bytes` of a log, as [`head`] gives its first.
pub fn tail(text: &str, bytes: usize, clean: fn(String) -> String) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(bytes.saturating_add(MARGIN)));
    let masked = secrets(&clean(text[start..].to_owned())).into_owned();
    // The margin is dropped unread, since it may itself start in the middle of a secret.
    let margin = if start > 0 { MARGIN.min(masked.len() / 2) } else { 0 };
    masked[masked.ceil_char_boundary(masked.len().saturating_sub(bytes).max(margin))..].to_owned()
}

fn hashed_mask(secret: &str) -> String {
    format!("{HASHED_MASK_START}{:.8}]", crate::digest([secret]))
}

fn mask_all(text: &str, shapes: impl IntoIterator<Item = &'static Shape>, mask: fn(&str) -> String) -> Cow<'_, str> {
    if !HINTS.is_match(text) {
        return text.into();
    }
    let shapes = CERTAIN.iter().chain(shapes).chain((text.len() >= SHORTEST_LIMIT).then_some(&MAYBE_CUT));
    shapes.fold(text.into(), |text, shape| if shape.0.is_match(&text) { mask_shape(text, shape, mask) } else { text })
}

fn mask_shape<'a>(text: Cow<'a, str>, (pattern, is_secret): &Shape, mask: fn(&str) -> String) -> Cow<'a, str> {
    let (mut masked, mut done) = (String::new(), 0);
    let found = pattern.captures_iter(&text).filter(|found| is_secret(&text, found));
    let is_mask = |value: &str| value.starts_with(MASK_START) || MASK_START.starts_with(value);
    for secret in found.filter_map(|found| found.iter().flatten().last()).filter(|secret| !is_mask(secret.as_str())) {
        masked.extend([&text[done..secret.start()], &mask(secret.as_str())]);
        done = secret.end();
    }
    if done == 0 { text } else { (masked + &text[done..]).into() }
}
