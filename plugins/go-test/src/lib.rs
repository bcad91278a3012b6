//! `go test` and gotestsum. A test's id is `import/path::TestName/subtest`.

mod console;
mod drive;
mod events;
mod gotestsum;
mod message;
mod package;
mod pauses;
mod reach;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::{Confidence, Format, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct GoTest;

flakehost_plugin::register!(GoTest);

const REPORTING_FLAGS: &str = "-v -v=true -json -fullpath --format= --junitfile= --jsonfile= --no-color";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" *--- FAIL: ";
    let summary = r"(?:FAIL|ok  )\t";
    let output = r"=== RUN ";
    Framing::new(failure, summary).output(output).guests(["ginkgo"])
}

impl Plugin for GoTest {
    fn info(&self) -> Info {
        Info::new("go-test", env!("CARGO_PKG_VERSION"))
            .about("go test (plain, -v, -json), gotestsum and their JUnit reports")
            .id_pattern("::|/")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS.into_iter().chain([events::MARKER, gotestsum::MARKER]))
            .framing(framing())
            .reads(["go.mod"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        let text = input.text;
        Confidence::sure_if(match input.format {
            Format::Log => console::detect(text) || events::detect(text) || gotestsum::detect(text),
            Format::Json => events::detect(text),
            _ => report::detect(input),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.format == Format::Xml { report::parse(input) } else { console::parse(input.text) }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::Runner::of(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        flakehost_pauses::drive_with(request, drive::drive, |invocation| pauses::load(request, invocation))
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let text = format!("go test -skip '{}' ./...", drive::pattern(tests).replace('\'', r"'\''"));
        let note = "-skip needs Go 1.20, and also skips a test of the same name in another package.";
        (!tests.is_empty()).then(|| Snippet::new("your test command", text, note))
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("go test ./...", Confidence::sure_if(project.has("go.mod")))
    }
}

#[cfg(test)]
mod tests;
