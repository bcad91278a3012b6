//! Reads the XML of `--gtest_output`.

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Attempt, Input, Outcome, Parsed};

pub fn detect(input: &Input) -> bool {
    junit::head(input).is_some_and(|head| head.root.value("name") == "AllTests" && head.case.has("status"))
}

pub fn parse(input: &Input) -> Parsed {
    junit::parse(input, Repeats::Distinct, |case| {
        let failures = case.children.iter().filter(|child| child.element.name == "failure");
        // Each failure opens with a line that is only its location.
        let texts: Vec<String> =
            failures.map(|f| f.text().trim().lines().skip(1).collect::<Vec<_>>().join("\n")).collect();
        let message = crate::console::message(&texts.join("\n"));
        if case.name.is_empty() {
            return junit::Entry::Error(format!("{} failed outside any test: {message}", case.suite_name()));
        }
        let mut test = case.test(format!("{}.{}", case.suite_name(), case.name));
        if !message.is_empty() {
            test.attempts = vec![Attempt::new(Outcome::Failed, &message)];
        }
        test.named(&case.name);
        test.into()
    })
}
