//! Reads the XML of `--output-junit`.

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Input, Outcome, Parsed};

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        let case = head.case;
        head.root.name == "testsuite"
            && head.root.has("disabled")
            && case.has("status")
            && case.value("name") == case.value("classname")
    })
}

pub fn parse(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let mut test = case.test(&*case.name);
        // A test that could not start fails the run, but is written as a skip.
        let reason = case.child("skipped").map(|skip| skip.element.value("message")).unwrap_or_default();
        let unstarted =
            ["Unable to find", "Fixture dependency", "Required Files"].iter().any(|r| reason.starts_with(r));
        if unstarted || test.ended_failed() {
            let output = case.child("system-out").map(junit::Child::text).unwrap_or_default();
            let message = crate::console::message(&output.lines().collect::<Vec<_>>());
            test.attempts = vec![Attempt::new(if unstarted { Outcome::Errored } else { Outcome::Failed }, &message)];
        }
        test.into()
    })
}
