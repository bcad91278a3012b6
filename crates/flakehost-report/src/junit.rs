//! One JUnit report for many attempts, in Surefire's dialect. Each case is named by its whole id.

use std::collections::BTreeMap;

use flakehost_plugin::{Attempt, Outcome, Test};
use quick_xml::escape::escape;

pub struct Case<'a> {
    pub harness: &'a str,
    pub test: &'a Test,
    /// Why a test that ended failed does not fail the build. It is then written as skipped.
    pub excuse: Option<String>,
}

impl<'a> From<(&'a str, &'a Test)> for Case<'a> {
    fn from((harness, test): (&'a str, &'a Test)) -> Self {
        Self { harness, test, excuse: None }
    }
}

impl Case<'_> {
    fn outcome(&self) -> Outcome {
        if self.excuse.is_some() && self.test.ended_failed() { Outcome::Skipped } else { self.test.outcome() }
    }
}

/// A report of these cases. Each of `errors`, a failure of the run itself, is a case too: CI servers show no other.
pub fn write<'a>(cases: impl IntoIterator<Item = Case<'a>>, errors: &[String]) -> String {
    let as_test = |(at, error): (usize, &String)| {
        Test::new(format!("run error {}", at + 1), Attempt::new(Outcome::Errored, error))
    };
    let errors: Vec<Test> = errors.iter().enumerate().map(as_test).collect();
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    cases.into_iter().for_each(|case| suites.entry(case.harness).or_default().push(case));
    errors.iter().for_each(|test| suites.entry("flakehost").or_default().push(("flakehost", test).into()));

    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"flakehost\" {}>\n",
        counts(suites.values().flatten())
    );
    for (harness, cases) in &suites {
        xml += &format!("  <testsuite name=\"{}\" {}>\n", text(harness), counts(cases.iter()));
        xml.extend(cases.iter().map(case));
        xml += "  </testsuite>\n";
    }
    crate::actions::inert_markup(&(xml + "</testsuites>"))
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case<'a>>) -> String {
    let outcomes: Vec<Outcome> = cases.map(Case::outcome).collect();
    let count = |wanted: Outcome| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    let (tests, errors, skipped) = (outcomes.len(), count(Outcome::Errored), count(Outcome::Skipped));
    let failures = tests - errors - skipped - count(Outcome::Passed);
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

fn case(case: &Case) -> String {
    let failures = case.test.attempts.iter().filter(|attempt| attempt.outcome.is_failure());
    let children: String = match case.outcome() {
        Outcome::Skipped => child("skipped", case.excuse.as_deref().unwrap_or(""), case.test.message().unwrap_or("")),
        outcome => (failures.enumerate())
            .map(|(at, attempt)| {
                let names = match (outcome, at) {
                    (Outcome::Passed, _) => ["flakyFailure", "flakyError"],
                    (_, 0) => ["failure", "error"],
                    _ => ["rerunFailure", "rerunError"],
                };
                let message = attempt.message.as_deref().unwrap_or("");
                child(
                    names[usize::from(attempt.outcome == Outcome::Errored)],
                    message.lines().next().unwrap_or(""),
                    message,
                )
            })
            .collect(),
    };
    let file = case.test.file.as_deref().map(|file| format!(" file=\"{}\"", text(file))).unwrap_or_default();
    let open =
        format!("    <testcase classname=\"{}\" name=\"{}\"{file}", text(case.harness), text(case.test.id.as_str()));
    if children.is_empty() { open + "/>\n" } else { format!("{open}>\n{children}    </testcase>\n") }
}

fn child(name: &str, summary: &str, details: &str) -> String {
    format!("      <{name} message=\"{}\">{}</{name}>\n", text(summary), text(details))
}

/// XML 1.0 has no way to write most control characters.
fn text(raw: &str) -> String {
    escape(crate::printable(raw).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}
