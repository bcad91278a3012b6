//! The report of `--json`, and jest-junit's when it names files.

use std::collections::HashMap;

use flakehost_plugin::shared::js;
use flakehost_plugin::shared::junit::{self, Entry, Repeats};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, TestId, text};
use serde::Deserialize;

use crate::{FILE_FAILED, failure, file_failure, id};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    /// Added by the helper that reaches a sealed command.
    cwd: Option<String>,
    /// Added by the sequencer when it runs each test several times.
    repeated: bool,
    num_total_test_suites: usize,
    start_time: Option<u64>,
    success: bool,
    was_interrupted: bool,
    test_results: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Case {
    full_name: String,
    title: Option<String>,
    status: String,
    invocations: Option<usize>,
    failure_messages: Option<Vec<String>>,
    retry_reasons: Option<Vec<String>>,
}

pub fn is_json(text: &str) -> bool {
    text::cut(text, 2000).contains("\"numRuntimeErrorTestSuites\"")
}

pub fn json(input: &Input) -> Parsed {
    js::read_json(input.text, |report| read_report(report, input))
}

fn read_report(report: Report, input: &Input) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    let dir = report.cwd.as_deref().or(input.dir.as_deref());
    for file in &report.test_results {
        read_file(file, &text::relative(&file.name, dir), input, &mut parsed);
    }
    parsed.warnings.extend(dir.is_none().then(|| js::ABSOLUTE_PATHS.into()));
    let stopped = report.was_interrupted || report.test_results.len() < report.num_total_test_suites;
    if !report.success && !stopped && !parsed.tests.iter().any(Test::ended_failed) {
        parsed.errors.push("Jest failed the run although no test failed".into());
    }
    if report.repeated {
        parsed.tests = join_repeats(parsed.tests);
    }
    if stopped {
        parsed.ending = Ending::StoppedEarly;
    }
    parsed.started = report.start_time.map(|time| time.to_string());
    parsed
}

fn read_file(file: &File, path: &str, input: &Input, parsed: &mut Parsed) {
    let first = parsed.tests.len();
    for case in &file.assertion_results {
        let Some(title) = &case.title else { continue };
        let last = match case.status.as_str() {
            "passed" => Outcome::Passed.into(),
            "failed" => failure(case.failure_messages.iter().flatten().take(1).flat_map(|message| message.lines())),
            _ => Outcome::Skipped.into(),
        };
        let mut test = Test::new(id(path, &case.full_name), last);
        let reason = |at| case.retry_reasons.as_ref().and_then(|reasons| reasons.get(at));
        let retries = case.invocations.unwrap_or(1).clamp(1, js::RETRY_LIMIT) - 1;
        let earlier = |at| reason(at).map_or(Attempt::from(Outcome::Failed), |reason: &String| failure(reason.lines()));
        test.named(title).in_file(path).attempts.splice(..0, (0..retries).map(earlier));
        parsed.tests.push(test);
    }
    let heading = file.message.lines().position(|line| text::strip_escapes(line).trim() == format!("● {FILE_FAILED}"));
    let unexplained = !file.assertion_results.iter().any(|case| case.status == "failed");
    if file.status == "failed" && (heading.is_some() || unexplained) {
        let (attempt, error) = file_failure(path, file.message.lines().skip(heading.map_or(0, |at| at + 1)));
        // In a run of our own, a failure after the file's tests, as in `afterAll`, goes to the last of them. The file's
        // own id never passes, so a flake under it could not be told from a bug.
        let last = parsed.tests[first..].iter_mut().rfind(|test| test.outcome() != Outcome::Skipped);
        if let Some(last) = last.filter(|test| input.dir.is_some() && !test.ever_failed()) {
            last.attempts = vec![attempt];
            parsed.ending = Ending::StoppedEarly;
            return;
        }
        let mut test = Test::new(path, attempt);
        test.in_file(path);
        parsed.tests.push(test);
        parsed.errors.push(error);
    }
}

fn join_repeats(tests: Vec<Test>) -> Vec<Test> {
    let (mut joined, mut places) = (Vec::<Test>::new(), HashMap::<TestId, usize>::new());
    for test in tests {
        let place = *places.entry(test.id.clone()).or_insert(joined.len());
        match joined.get_mut(place) {
            Some(first) => first.attempts.extend(test.attempts),
            None => joined.push(test),
        }
    }
    joined
}

/// Whether this is jest-junit's report with its default names and `addFileAttribute`. Without the file there is no id.
pub fn is_xml(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        let class = head.case.value("classname");
        head.root.value("name") == "jest tests"
            && head.case.has("file")
            && (class == head.case.value("name") || class == FILE_FAILED)
    })
}

pub fn xml(input: &Input) -> Parsed {
    let mut errors = Vec::new();
    let mut parsed = junit::parse(input, Repeats::Distinct, |case| {
        let file = text::relative(&case.file, input.dir.as_deref());
        let details = case.failure().map(|child| child.text());
        let mut test = case.test(id(&file, &case.name));
        if case.classname == FILE_FAILED {
            // The same failure is written a second time as a `failure` that holds JSON.
            let Some(details) = details.filter(|_| case.child("error").is_some()) else { return Entry::Ignored };
            let (attempt, error) = file_failure(&file, details.lines().filter(|line| !line.contains(FILE_FAILED)));
            errors.push(error);
            test = Test::new(&file, attempt);
        } else {
            let title = case.name.strip_prefix(case.suite_name()).filter(|rest| rest.starts_with(' '));
            test.named(title.unwrap_or(&case.name).trim());
            if let (Some(details), Some(last)) = (details, test.attempts.last_mut()) {
                *last = failure(details.lines());
            }
        }
        test.in_file(&file);
        test.into()
    });
    parsed.errors.append(&mut errors);
    parsed
}
