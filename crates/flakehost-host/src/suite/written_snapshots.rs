//! Finds the failed tests that wrote the snapshot which they lacked, where their messages do not say so plainly.
//!
//! Such a test passes next time by comparing its output with itself. The finding goes into the failure's message, from
//! which the gate and the ledger's verdicts both read it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use flakehost_core::{Section, evidence, redact};
use flakehost_plugin::{Test, text};

use crate::git;

/// What projects call the files that hold a test's expected output.
const SNAPSHOT_WORDS: [&str; 7] = ["snap", "golden", "baseline", "cassette", "expected", "approved", "reference"];
/// What they call the files in which a failed comparison leaves the other side, for a person to look at.
const COMPARISON_WORDS: [&str; 7] = ["actual", "received", "diff", "obtained", ".new", ".pending", "fail"];
/// The clock that stamps files lags the precise one by up to this.
const CLOCK_LAG: Duration = Duration::from_millis(20);
/// Leaves room for the finding in the part of a message that the ledger stores.
const MESSAGE_BYTES: usize = 1500;

pub(super) fn mark(sections: &mut [Section], dir: &Path, started: SystemTime) {
    let tests = sections.iter_mut().flat_map(|section| &mut section.parsed.tests);
    let mut failed = tests.filter(|test| test.ended_failed()).peekable();
    let files = if failed.peek().is_some() { new_snapshots(dir, started) } else { Vec::new() };
    for test in failed {
        let Some(file) = files.iter().find(|file| is_its_own(test, file)) else { continue };
        for attempt in test.attempts.iter_mut().filter(|attempt| attempt.outcome.is_failure()) {
            if !evidence::wrote_its_snapshot(attempt) {
                let message = text::cut(attempt.message.as_deref().unwrap_or("It failed."), MESSAGE_BYTES);
                let finding = format!("A snapshot was missing, and this run wrote it: {}", redact::secrets(file));
                attempt.message = Some(format!("{message}\n{finding}"));
            }
        }
    }
}

/// The snapshots that were made since then, and that git would add.
fn new_snapshots(dir: &Path, since: SystemTime) -> Vec<String> {
    let untracked = git::run(dir, &["ls-files", "--others", "--exclude-standard", "-z"]).unwrap_or_default();
    let is_new = |file: &&str| {
        let made = dir.join(file).symlink_metadata().and_then(|meta| meta.created().or_else(|_| meta.modified()));
        made.is_ok_and(|made| made + CLOCK_LAG >= since)
    };
    let is_snapshot = |file: &&str| {
        let name = file.rsplit('/').next().unwrap_or(file);
        has_any(file, &SNAPSHOT_WORDS) && !has_any(name, &COMPARISON_WORDS) && !file.contains("cache")
    };
    untracked.split('\0').filter(is_snapshot).filter(is_new).map(str::to_owned).collect()
}

/// Whether the failure speaks of the file or of its kind, or the file is named after the test.
fn is_its_own(test: &Test, file: &str) -> bool {
    let (message, name) = (test.message().unwrap_or(""), file.rsplit('/').next().unwrap_or(file));
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let title = letters(test.name.as_deref().unwrap_or(test.id.as_str()));
    let title = title.strip_prefix("test").unwrap_or(&title);
    // Every other assertion says "expected".
    let mut kinds = SNAPSHOT_WORDS.iter().filter(|word| !["expected", "reference"].contains(word));
    message.contains(name)
        || kinds.any(|word| has_any(message, &[word]))
        || (title.len() > 3 && letters(name).contains(title))
}

fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}
