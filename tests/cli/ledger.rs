//! `ledger` and `export`, and the stored formats that every later version must open.

#![cfg(unix)]

mod export;
mod frozen;
mod safety;
mod team;
mod upkeep;

use jiff::{SignedDuration, Timestamp};

use crate::support::Project;

/// A JUnit report of a run so many days ago. A test with a message failed.
pub fn report(days_ago: i64, tests: &[(&str, &str)]) -> String {
    let case = |(name, message): &(&str, &str)| {
        let [name, message] = [*name, *message].map(quick_xml::escape::escape);
        let failure = if message.is_empty() { String::new() } else { format!("<failure>{message}</failure>") };
        format!("<testcase name=\"{name}\">{failure}</testcase>")
    };
    let started = Timestamp::now() - SignedDuration::from_hours(days_ago * 24);
    format!("<testsuite timestamp=\"{started}\">{}</testsuite>", tests.iter().map(case).collect::<String>())
}

/// Adds a run of one commit to a ledger.
fn store(project: &Project, ledger: &str, days_ago: i64, tests: &[(&str, &str)]) {
    project.write("report.xml", report(days_ago, tests));
    project.flakehost(&["ingest", "report.xml", "--commit", "abc", "--ledger", ledger]).expect(0);
}

fn append(project: &Project, ledger: &str, text: &str) {
    project.write(ledger, project.read(ledger) + text);
}
