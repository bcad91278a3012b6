//! The JSON report, which helper/reporter.cjs also writes, and the JUnit report.

use flakehost_plugin::shared::js;
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Test, text};
use serde::Deserialize;

use crate::{SEPARATOR, WORKERS, failure, id, leaf};

#[derive(Deserialize)]
struct Report {
    suites: Vec<Suite>,
    errors: Vec<Error>,
    /// Only in the helper's report.
    workers: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    title: String,
    specs: Vec<Spec>,
    suites: Vec<Suite>,
}

#[derive(Deserialize)]
struct Spec {
    title: String,
    /// Only in the helper's report.
    path: Option<String>,
    tests: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Case {
    project_name: String,
    expected_status: String,
    results: Vec<Try>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Try {
    status: String,
    error: Error,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Error {
    message: String,
}

pub fn is_json(text: &str) -> bool {
    let start = text::cut(text, 4000);
    start.starts_with(r#"{"flakehost":"playwright""#)
        || (start.contains("\"forbidOnly\"") && start.contains("\"config\""))
}

pub fn json(input: &Input) -> Parsed {
    js::read_json(input.text, |report: Report| {
        let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
        parsed
            .ordering
            .extend(report.workers.filter(|&count| count > 1).map(|count| (WORKERS.into(), count.to_string())));
        for file in &report.suites {
            read_suite(file, &file.title, "", &mut parsed);
        }
        for error in report.errors {
            let first = js::message(error.message.lines().take(1));
            if first.starts_with("Testing stopped early") {
                parsed.ending = Ending::StoppedEarly;
            } else {
                parsed.errors.push(format!("an error outside the tests: {first}"));
            }
        }
        parsed
    })
}

fn read_suite(suite: &Suite, file: &str, groups: &str, parsed: &mut Parsed) {
    for (spec, case) in suite.specs.iter().flat_map(|spec| spec.tests.iter().map(move |case| (spec, case))) {
        let id = id(&case.project_name, file, &[groups, &spec.title].concat());
        let mut test = Test::new(id.clone(), Outcome::Skipped);
        if !case.results.is_empty() {
            test.attempts = case.results.iter().map(|result| attempt(result, &case.expected_status)).collect();
        }
        if case.expected_status == "passed" && test.outcome() == Outcome::Skipped {
            parsed.ending = Ending::StoppedEarly;
        }
        test.named(leaf(&id)).file = spec.path.as_deref().map(|path| text::relative(path, None));
        parsed.tests.push(test);
    }
    for inner in &suite.suites {
        let groups = if inner.title.is_empty() { groups.into() } else { [groups, &inner.title, SEPARATOR].concat() };
        read_suite(inner, file, &groups, parsed);
    }
}

fn attempt(result: &Try, expected: &str) -> Attempt {
    match (result.status.as_str(), expected) {
        ("passed", "failed") => Attempt::new(Outcome::Failed, "Expected to fail, but passed."),
        ("passed", _) => Outcome::Passed.into(),
        ("skipped" | "interrupted", _) | ("failed", "failed") => Outcome::Skipped.into(),
        _ => failure(result.error.message.lines()),
    }
}

pub fn is_xml(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        let file = head.suite.value("name");
        head.root.has("id")
            && head.suite.has("hostname")
            && js::is_script(&file)
            && head.case.value("classname") == file
    })
}

pub fn xml(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let project = case.suites.last().map(|suite| suite.element.value("hostname")).unwrap_or_default();
        let titles = case.name.strip_prefix(&format!("[{project}] ")).unwrap_or(&case.name);
        let id = id(&project, case.suite_name(), titles);
        let mut test = case.test(id.clone());
        test.named(leaf(&id));
        if let (Some(child), Some(last)) = (case.failure(), test.attempts.last_mut()) {
            // The text is the console's: a heading, and then the error.
            let details = child.text();
            let is_heading =
                details.lines().find(|line| !line.trim().is_empty()).is_some_and(|line| line.contains(SEPARATOR));
            let error =
                details.trim_start().lines().skip(1).take_while(|line| !line.trim_start().starts_with("Retry #"));
            if is_heading {
                *last = failure(error);
            }
        }
        test.into()
    })
}
