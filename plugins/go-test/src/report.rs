//! The JUnit reports of gotestsum and go-junit-report.

use flakehost_plugin::shared::junit::{self, Entry, Repeats};
use flakehost_plugin::{Ending, Input, Outcome, Parsed, Test};

use crate::console::unterminated_result;
use crate::message::failure;
use crate::package::{Run, id, parents};

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| head.property("go.version").is_some())
}

pub fn parse(input: &Input) -> Parsed {
    let mut run = Run::default();
    let mut parsed = junit::parse(input, Repeats::Distinct, |case| {
        // The class is the package's last element in some versions and settings; the suite is its whole path.
        let package = if case.suite_name().is_empty() { &case.classname } else { case.suite_name() };
        let mut test = case.test(id(package, &case.name));
        if let Some(child) = case.failure() {
            let output = child.text();
            if unterminated_result(output.trim_end(), &case.name) == Some(Outcome::Passed)
                && child.element.value("message") == "Failed"
            {
                return Entry::Test(Test::new(test.id, Outcome::Passed));
            }
            let mut attempt = failure(&output);
            if child.element.value("message") == "No test result found" {
                attempt.outcome = attempt.outcome.max(Outcome::Crashed);
            }
            run.stopped_early |= attempt.outcome > Outcome::Failed;
            // Both tools write a package's own failure as a case. No rerun can select it.
            if case.name == "TestMain" || case.name == "Failure" || case.name.starts_with('[') {
                let why = attempt.message.as_deref().unwrap_or(&case.name);
                run.results.error(format!("{package} failed outside its tests: {why}"));
                attempt.outcome = Outcome::Errored;
            }
            test.attempts = vec![attempt];
        }
        Entry::Test(test)
    });
    let failed_parents = parents(parsed.tests.iter().filter(|test| test.ever_failed()).map(|test| test.id.as_str()));
    let counts = |test: &&Test| !test.ever_failed() || !failed_parents.contains(test.id.as_str());
    // Go gives each subtest a name of its own, so a repeated name is a rerun.
    for test in parsed.tests.iter().filter(counts) {
        let (package, name) = test.id.as_str().split_once("::").unwrap_or(("", test.id.as_str()));
        test.attempts.iter().for_each(|attempt| run.add(package, name, attempt.clone()));
    }
    run.cut_off = parsed.ending == Ending::CutOff;
    let joined = run.finish();
    (parsed.tests, parsed.ending) = (joined.tests, joined.ending);
    parsed.errors.extend(joined.errors);
    parsed
}
