//! The side report of helper/listener.cjs, Mocha's `json` and `xunit` reporters, and mocha-junit-reporter.

use flakehost_plugin::shared::js::{self, outline};
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Ending, Input, Outcome, Parsed, Test, text};
use serde::Deserialize;

const SIDE_REPORT: &str = r#"{"flakehost":"mocha""#;

#[derive(Deserialize)]
struct Report {
    passes: Vec<Case>,
    failures: Vec<Case>,
    pending: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Case {
    title: String,
    full_title: String,
    current_retry: usize,
    err: Error,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Error {
    stack: String,
}

pub fn is_json(text: &str) -> bool {
    let start = text::cut(text, 1000);
    start.starts_with(SIDE_REPORT) || ["\"stats\"", "\"passes\"", "\"tests\": ["].iter().all(|key| start.contains(key))
}

pub fn json(input: &Input) -> Parsed {
    if input.text.starts_with(SIDE_REPORT) {
        js::read_json(input.text, side_report)
    } else {
        js::read_json(input.text, own_report)
    }
}

fn side_report(mut parsed: Parsed) -> Parsed {
    parsed.tests.retain(|test| !test.attempts.is_empty());
    for test in &mut parsed.tests {
        test.file = test.file.as_deref().map(|file| text::relative(file, None));
        for attempt in test.attempts.iter_mut().filter(|attempt| attempt.outcome.is_failure()) {
            let in_hook = attempt.outcome == Outcome::Errored;
            *attempt = outline::failure(test.id.as_str(), attempt.message.take().unwrap_or_default().lines());
            if in_hook && attempt.outcome == Outcome::Failed {
                attempt.outcome = Outcome::Errored;
            }
        }
    }
    parsed
}

fn own_report(report: Report) -> Parsed {
    let lists =
        [(report.passes, Outcome::Passed), (report.failures, Outcome::Failed), (report.pending, Outcome::Skipped)];
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    for (cases, outcome) in lists {
        for case in cases {
            let failure = || outline::failure(&case.full_title, case.err.stack.lines());
            let mut test = Test::new(&case.full_title, if outcome.is_failure() { failure() } else { outcome.into() });
            let earlier = vec![Outcome::Failed.into(); case.current_retry.min(js::RETRY_LIMIT)];
            test.named(&case.title).attempts.splice(..0, earlier);
            parsed.tests.push(test);
        }
    }
    if parsed.tests.iter().any(|test| outline::hook_group(test.id.as_str()).is_some()) {
        parsed.ending = Ending::StoppedEarly;
    }
    parsed
}

pub fn is_xml(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| head.root.value("name") == "Mocha Tests")
}

pub fn xml(input: &Input) -> Parsed {
    let is_xunit = junit::head(input).is_some_and(|head| head.root.name == "testsuite");
    junit::parse(input, Repeats::Distinct, |case| {
        // mocha-junit-reporter holds the full title in one attribute and the leaf in the other, either way round.
        let (full, leaf) = match (&*case.classname, &*case.name) {
            (group, leaf) if is_xunit => (format!("{group} {leaf}"), leaf),
            (full, leaf) if full.ends_with(leaf) => (full.to_owned(), leaf),
            (leaf, full) => (full.to_owned(), leaf),
        };
        let mut test = case.test(full);
        test.named(leaf);
        test.into()
    })
}
