//! Cleans a CI log once, for every parser, and finds its failed steps.

use std::ops::Range;

use flakehost_plugin::text;

/// A cleaned log.
#[derive(Debug, Clone, Default)]
pub struct Log {
    /// What parsers read.
    pub text: String,
    /// The failed steps' output within `text`; all of it when the steps are unknown.
    pub failed: Vec<Range<usize>>,
    /// Whether the job succeeded, when the log itself says.
    pub succeeded: Option<bool>,
    /// The errors that the CI service itself reported.
    pub annotations: Vec<String>,
    /// The first timestamp.
    pub started: Option<jiff::Timestamp>,
}

/// Removes what terminals and CI services add to a program's output.
pub fn clean(raw: String) -> Log {
    let mut log = Log::default();
    for line in plain(raw).lines() {
        let stamped = line.split_once("Z ").and_then(|(stamp, rest)| Some((format!("{stamp}Z").parse().ok()?, rest)));
        log.started = log.started.or(stamped.map(|(time, _)| time));
        let line = stamped.map_or(line, |(_, rest)| rest);
        log.annotations.extend(line.strip_prefix("##[error]").map(str::to_owned));
        log.text.extend([line, "\n"]);
    }
    log.failed.push(0..log.text.len());
    log
}

/// Removes only escapes, byte order marks and carriage returns.
pub fn plain(raw: String) -> String {
    raw.lines().map(|line| text::strip_escapes(line.trim_start_matches('\u{feff}')) + "\n").collect()
}

/// The last error lines, without secrets or personal details.
pub fn excerpt(log: &Log) -> String {
    let start = log.text.rmatch_indices('\n').nth(20).map_or(0, |(at, _)| at + 1);
    crate::redact::personal(&log.text[start..]).into_owned()
}
