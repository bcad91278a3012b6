//! The plugin for `cargo test`: Rust's built-in harness, doctests included.

mod binary;
mod console;
mod drive;
mod message;
mod reach;
mod target;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct Libtest;

flakehost_plugin::register!(Libtest);

const REPORTING_FLAGS: &str = "-q --quiet -v --verbose --color= --format= --message-format= --show-output";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"---- .* std(?:out|err) ----$";
    let summary = r"test result: ";
    let start = r"running [0-9]+ tests?$";
    Framing::new(failure, summary).start(start)
}

impl Plugin for Libtest {
    fn info(&self) -> Info {
        Info::new("libtest", env!("CARGO_PKG_VERSION"))
            .about("cargo test: unit tests, integration tests and doctests")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
            .reads(["Cargo.toml"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        if input.is_log() { console::detect(input.text) } else { Confidence::No }
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input)
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::start(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        drive::skip_snippet(tests)
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let scope = if project.mentions("Cargo.toml", "[workspace]") { " --workspace" } else { "" };
        let has_own_runner = project.has(".config/nextest.toml");
        let confidence =
            if has_own_runner { Confidence::Maybe } else { Confidence::sure_if(project.has("Cargo.toml")) };
        Suggestion::new(&format!("cargo test{scope} --no-fail-fast"), confidence)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Libtest, path)));
}

#[test]
fn conforms() {
    flakehost_plugin::kit::assert_conforms(&Libtest, concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"));
}
