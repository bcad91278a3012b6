//! GoogleTest. An id is what `--gtest_filter` takes: `Small/Price.IsPositive/1`.

mod console;
mod drive;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Request, Snippet, Unsupported};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct GoogleTest;

flakehost_plugin::register!(GoogleTest);

flakehost_plugin::patterns! {
    /// `Note: Randomizing tests' orders with a seed of 1234 .`
    SEED = r"orders with a seed of ([0-9]+)";
}

const REPORTING_FLAGS: &str = "--gtest_color= --gtest_brief= --gtest_output= --gtest_print_time=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"\[  FAILED  \] \S+.* \([0-9]+ ms\)$";
    let summary = r"\[=+\] [0-9]+ tests? from .* ran";
    let start = r"\[=+\] Running ";
    let output = r"\[ RUN +\] ";
    Framing::new(failure, summary).start(start).output(output)
}

impl Plugin for GoogleTest {
    fn info(&self) -> Info {
        Info::new("googletest", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .id_pattern(r"\.")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { report::detect(input) })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input).with_seeds(input.text, &SEED) } else { report::parse(input) }
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let text = format!("GTEST_FILTER=-{}", drive::filter(tests));
        Some(Snippet::new("the test step's environment", text, "A --gtest_filter flag overrides it."))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        drive::recognize(command)
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(
        &GoogleTest,
        path
    )));
}
