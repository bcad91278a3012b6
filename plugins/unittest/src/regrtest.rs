//! CPython's regrtest, which shows unittest's output only for the files that fail, and may run those again.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::{Ending, Outcome, Parsed, Test, text};

pub const RESULT: &str = "== Tests result: ";

flakehost_plugin::patterns! {
    /// `2 tests failed:`, and the indented names of their files
    FAILED_FILES = r"(?m)^ ?\d+ tests? failed:\n((?: {4,}\S.*\n)+)";
}

/// Whether this line, such as `0:18:50 Re-running 1 failed tests in verbose mode`, begins the retries.
pub fn starts_reruns(line: &str) -> bool {
    line.contains("Re-running ") && line.contains(" in verbose mode")
}

/// Adds the retries as attempts, and names each failed file in which no test was named.
pub fn conclude(log: &str, mut all: Parsed, reruns: Vec<Parsed>) -> Parsed {
    let is_regrtest = text::lines_with(log, RESULT).next().is_some();
    if !is_regrtest && reruns.is_empty() {
        return all;
    }
    let index: HashMap<_, _> = all.tests.iter().enumerate().map(|(at, test)| (test.id.clone(), at)).collect();
    for test in reruns.into_iter().flat_map(|run| run.tests) {
        match index.get(&test.id) {
            Some(&at) => all.tests[at].attempts.extend(test.attempts),
            None => all.tests.push(test),
        }
    }
    let (_, summary) = log.rsplit_once(RESULT).unwrap_or_default();
    let failed = all.tests.iter().filter(|test| test.ended_failed());
    let named: HashSet<String> = failed.flat_map(|test| test.id.as_str().split('.')).map(String::from).collect();
    let files = FAILED_FILES.captures(summary).and_then(|found| found.get(1)).map_or("", |files| files.as_str());
    let unnamed =
        files.split_whitespace().filter(|file| !file.rsplit('.').next().is_some_and(|leaf| named.contains(leaf)));
    all.tests.extend(unnamed.map(|file| Test::new(file, Outcome::Failed)));
    (all.ending, all.totals) = (if is_regrtest { Ending::Finished } else { Ending::CutOff }, None);
    all
}
