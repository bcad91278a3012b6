//! The side report of helper/reporter.mjs, and the reports of Vitest's own `json` and `junit` reporters.

use std::sync::Arc;

use flakehost_plugin::shared::js;
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, text};
use serde::Deserialize;

use crate::{errored, failure, file_error, unhandled_error};

#[derive(Deserialize)]
struct SideReport {
    stopped: bool,
    /// Whether each file had its own modules and globals.
    #[serde(default)]
    isolated: bool,
    #[serde(default)]
    parallel: bool,
    seed: Option<String>,
    unhandled: Vec<String>,
    files: Vec<SideFile>,
}

#[derive(Deserialize)]
struct SideFile {
    id: String,
    path: String,
    error: Option<String>,
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    success: bool,
    test_results: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    message: String,
    assertion_results: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Case {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

const SIDE_REPORT: &str = r#"{"flakehost":"vitest""#;

pub fn is_json(text: &str) -> bool {
    // The format is Jest's, without that count.
    let start = text::cut(text, 2000);
    start.starts_with(SIDE_REPORT) || (start.contains("\"numTotalTestSuites\"") && !start.contains("\"numRuntimeError"))
}

pub fn json(input: &Input) -> Parsed {
    if input.text.starts_with(SIDE_REPORT) {
        js::read_json(input.text, side_report)
    } else {
        js::read_json(input.text, |report| own_report(report, input))
    }
}

fn add_file_error(id: &str, path: &str, message: &str, parsed: &mut Parsed) {
    let attempt = errored(message.lines());
    parsed.errors.push(file_error(id, &attempt));
    let mut test = Test::new(id, attempt);
    test.in_file(path);
    parsed.tests.push(test);
}

fn side_report(report: SideReport) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), if report.stopped { Ending::StoppedEarly } else { Ending::Finished });
    parsed
        .ordering
        .extend((report.parallel && !report.isolated).then(|| (crate::drive::SHARED_WORKERS.into(), String::new())));
    report.seed.inspect(|seed| parsed.add_seed(seed));
    for file in report.files {
        let group = report.isolated.then(|| Arc::from(file.path.replace('\\', "/")));
        for mut test in file.tests.into_iter().filter(|test| !test.attempts.is_empty()) {
            for attempt in &mut test.attempts {
                let Some(message) = attempt.message.take() else { continue };
                let read = if attempt.outcome == Outcome::Errored { errored } else { failure };
                *attempt = read(message.lines());
            }
            test.in_file(&file.path).group.clone_from(&group);
            parsed.tests.push(test);
        }
        if let Some(error) = file.error {
            add_file_error(&file.id, &file.path, &error, &mut parsed);
        }
    }
    parsed.errors.extend(report.unhandled.iter().map(|error| unhandled_error(&errored(error.lines()))));
    parsed
}

fn own_report(report: Report, input: &Input) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    for file in report.test_results {
        let path = text::relative(&file.name, input.dir.as_deref());
        for case in file.assertion_results {
            let mut failures = case.failure_messages.iter().flatten().map(|message| failure(message.lines()));
            let attempts: Vec<Attempt> = match case.status.as_str() {
                // The errors of a test that passed are those of its earlier attempts.
                "passed" => failures.chain([Outcome::Passed.into()]).collect(),
                "failed" => vec![failures.next().unwrap_or(Outcome::Failed.into())],
                _ => vec![Outcome::Skipped.into()],
            };
            let groups = case.ancestor_titles.iter().filter(|title| !title.is_empty());
            let titles: Vec<&str> = [&path].into_iter().chain(groups).chain([&case.title]).map(AsRef::as_ref).collect();
            let mut test = Test::new(titles.join(js::SEPARATOR), Outcome::Skipped);
            test.named(&case.title).in_file(&path).attempts = attempts;
            parsed.tests.push(test);
        }
        if !file.message.is_empty() {
            add_file_error(&path, &path, &file.message, &mut parsed);
        }
    }
    parsed.warnings.extend(input.dir.is_none().then(|| js::ABSOLUTE_PATHS.into()));
    if !report.success && !parsed.tests.iter().any(Test::ended_failed) {
        parsed.errors.push("Vitest failed the run although no test failed".into());
    }
    parsed
}

pub fn is_xml(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| head.root.value("name") == "vitest tests")
}

pub fn xml(input: &Input) -> Parsed {
    let mut errors = Vec::new();
    let mut parsed = junit::parse(input, Repeats::Distinct, |case| {
        // The suite's name is always the file; `classname` can be a template.
        let file = text::relative(case.suite_name(), input.dir.as_deref());
        let details = case.failure().map(|child| child.text()).filter(|text| !text.trim().is_empty());
        let mut test = case.test([&file, js::SEPARATOR, &case.name].concat());
        test.named(case.name.rsplit(js::SEPARATOR).next().unwrap_or_default());
        if let (Some(details), Some(last)) = (details, test.attempts.last_mut()) {
            *last = failure(details.lines());
            if case.name == case.suite_name() {
                errors.push(file_error(&file, last));
                test = Test::new(&file, errored(details.lines()));
            }
        }
        test.in_file(&file);
        test.into()
    });
    parsed.errors.append(&mut errors);
    parsed
}
