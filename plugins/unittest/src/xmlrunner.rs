//! The JUnit XML of unittest-xml-reporting.

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Input, Parsed};

use crate::id;

flakehost_plugin::patterns! {
    /// `tests.test_till.Till-20260222165213`
    STAMPED_SUITE = r"^[\w.]+-\d{14}$";
    /// `setUpClass (tests.test_till.Till)`
    FIXTURE = r"^(\w+) \(([\w.]+)\)$";
}

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| {
        let is_python = head.suite.value("file").ends_with(".py") && head.case.has("timestamp");
        is_python || STAMPED_SUITE.is_match(&head.suite.value("name"))
    })
}

pub fn parse(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        // A subtest's label follows the method's name.
        let id = match FIXTURE.captures(&case.name).filter(|found| id::is_fixture(&found[1])) {
            Some(found) => found[2].to_owned(),
            None => id::of(case.name.split(' ').next().unwrap_or(""), &case.classname),
        };
        let mut test = case.test(id);
        if let (Some(failure), Some(attempt)) = (case.failure(), test.attempts.last_mut()) {
            let message = id::message(&failure.text().trim().lines().collect::<Vec<_>>());
            if !message.is_empty() {
                *attempt = Attempt::new(attempt.outcome, &message);
            }
        }
        if case.file.len() > ".py".len() && !case.file.starts_with(['/', '.']) && !case.file.contains(':') {
            test.in_file(&case.file);
        }
        test.into()
    })
}
