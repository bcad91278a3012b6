//! The ways in which a terminal, Windows and a CI service change a text, and a small cleaner that undoes them.

use crate::{Format, text};

crate::patterns! {
    /// `2026-03-01T09:30:00.1234567Z `
    CI_TIMESTAMP = r"(?m)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ";
}

/// The text with `\n` line ends and no terminal escapes.
pub(super) fn plain(raw: &str) -> String {
    raw.lines().map(|line| text::strip_escapes(line) + "\n").collect()
}

/// The part of the host's cleaning that the disguises call for.
pub(super) fn clean(raw: &str) -> String {
    plain(&CI_TIMESTAMP.replace_all(raw.trim_start_matches('\u{feff}'), ""))
}

/// Each disguise of a clean text that its format can meet, with its name.
pub(super) fn disguises(text: &str, format: Format) -> Vec<(&'static str, String)> {
    let wrap = |before: &str, after: &str| text.lines().flat_map(|line| [before, line, after]).collect::<String>();
    let mut all = vec![("CRLF", wrap("", "\r\n"))];
    if format == Format::Log {
        all.push(("colour", wrap("\x1b[1;31m", "\x1b[0m\n")));
        all.push(("CI timestamps", wrap("2026-03-01T09:30:00.1234567Z ", "\n")));
    }
    all
}
