//! Ginkgo 1 and 2. A spec's id is its full text: its containers' and its own.

mod block;
mod console;
mod drive;

use flakehost_plugin::drive::{Command, Invocation, Request, Unsupported};
use flakehost_plugin::shared::junit::{self, Entry, Repeats};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Ginkgo;

flakehost_plugin::register!(Ginkgo);

flakehost_plugin::patterns! {
    /// `Random Seed: 1234`
    SEED = r"Random Seed: ([0-9]+)";
}

const REPORTING_FLAGS: &str = "-v --v -vv --vv -succinct --succinct -no-color --no-color -trace --trace \
    --junit-report= --json-report=";

impl Plugin for Ginkgo {
    fn info(&self) -> Info {
        Info::new("ginkgo", env!("CARGO_PKG_VERSION"))
            .about("Ginkgo 1 and 2: console output, and the JUnit report of version 2")
            .hooks([Hook::Parse, Hook::Drive])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .priority(10)
            .markers(console::MARKERS)
            .reads(["go.mod"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        let is_report = || junit::head(input).is_some_and(|head| head.property("SuiteSucceeded").is_some());
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { is_report() })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() {
            return console::parse(input.text).with_seeds(input.text, &SEED);
        }
        junit::parse(input, Repeats::Distinct, |case| {
            let test = case.test(case.name.strip_prefix("[It] ").unwrap_or(&case.name));
            match (block::is_suite_node(&case.name), test.ever_failed()) {
                (false, _) => test.into(),
                (true, true) => Entry::Error(format!("{} failed: {}", case.name, test.message().unwrap_or_default())),
                (true, false) => Entry::Ignored,
            }
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["ginkgo"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[cfg(test)]
mod tests;
