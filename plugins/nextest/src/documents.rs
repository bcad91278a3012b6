//! nextest's JUnit report, and its list of tests in JSON.

use flakehost_plugin::shared::junit::{self, Child, Entry, Repeats};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, text};
use serde_json::Value;

use crate::message;

pub const LIST_MARKER: &str = r#"{"rust-build-meta":"#;
const SETUP_SCRIPT: &str = "@setup-script:";

pub fn is_report(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        // The root's name is a setting, so a renamed report is known by its run id and its `::` paths.
        let is_rust = head.case.value("name").contains("::") || head.suite.value("name").contains("::");
        head.root.value("name") == "nextest-run"
            || head.suite.value("name").starts_with(SETUP_SCRIPT)
            || (head.root.has("uuid") && head.case.has("timestamp") && is_rust)
    })
}

pub fn report(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let mut test = case.test([&case.classname, " ", &case.name].concat());
        if case.classname.starts_with(SETUP_SCRIPT) {
            let error = || Entry::Error(format!("the setup script {} failed", case.name));
            return if test.ended_failed() { error() } else { Entry::Ignored };
        }
        let is_failure = |child: &&Child| ["ailure", "rror"].iter().any(|end| child.element.name.ends_with(end));
        let attempts = test.attempts.iter_mut().filter(|attempt| attempt.outcome.is_failure());
        for (attempt, child) in attempts.zip(case.children.iter().filter(is_failure)) {
            let kind = child.element.value("type");
            let outcome = match () {
                () if kind.contains("timeout") => Outcome::TimedOut,
                () if kind.contains("abort") => Outcome::Crashed,
                () => attempt.outcome,
            };
            // An abort's reason is only in the captured output, which a retry holds itself.
            let retried = child.content.child("system-err").text();
            let own = case.child("system-err").filter(|_| retried.is_empty()).map_or(retried, Child::text);
            let texts = [child.text(), own];
            let message =
                texts.iter().map(|text| message::of(text)).find(|found| !found.is_empty()).unwrap_or_default();
            *attempt = Attempt::new(
                outcome,
                if message.is_empty() { attempt.message.as_deref().unwrap_or("") } else { &message },
            );
        }
        test.into()
    })
}

pub fn list_line(output: &str) -> Option<&str> {
    text::lines_with(output, LIST_MARKER).find(|line| line.starts_with(LIST_MARKER))
}

/// The tests that the filters match, as skips.
pub fn list(output: &str) -> Parsed {
    let Some(list) = list_line(output).and_then(|line| serde_json::from_str::<Value>(line).ok()) else {
        return Parsed::default();
    };
    let mut tests = Vec::new();
    for (binary, suite) in list["rust-suites"].as_object().into_iter().flatten() {
        let cases = suite["testcases"].as_object().into_iter().flatten();
        let chosen = cases.filter(|(_, case)| case["filter-match"]["status"] == "matches");
        tests.extend(chosen.map(|(name, _)| Test::new(format!("{binary} {name}"), Outcome::Skipped)));
    }
    Parsed::new(tests, Ending::Finished)
}
