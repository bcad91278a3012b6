//! ExUnit. An id is the heading of a failure: `test adds tax (Shop.CartTest)`.

mod console;
mod drive;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct ExUnit;

flakehost_plugin::register!(ExUnit);

flakehost_plugin::patterns! {
    /// `Running ExUnit with seed: 1234`, or `Randomized with seed 1234`
    SEED = r"(?:Running ExUnit with seed:|Randomized with seed) ([0-9]+)";
}

const REPORTING_FLAGS: &str = "--color --no-color --formatter=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" +[0-9]+\) (?:doc)?test .*\)\n +\S+\.exs:";
    let summary = r"(?:[0-9]+ [a-z]+, )+[0-9]+ failures?";
    Framing::new(failure, summary)
}

impl Plugin for ExUnit {
    fn info(&self) -> Info {
        Info::new("exunit", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .id_pattern(r"\(")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
            .reads(drive::SETTINGS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { report::detect(input) })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input).with_seeds(input.text, &SEED) } else { report::parse(input) }
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("mix test", Confidence::sure_if(project.has("mix.exs")))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::mix(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&ExUnit, path)));
}
