//! Bazel. An id is a test target's label; what the target prints is its message, never more tests.

mod console;
mod drive;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Bazel;

flakehost_plugin::register!(Bazel);

const REPORTING_FLAGS: &str = "--test_output= --test_summary= --color= --curses= --noshow_progress \
    --verbose_failures";

impl Plugin for Bazel {
    fn info(&self) -> Info {
        Info::new("bazel", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .priority(60)
            .markers(console::MARKERS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input.text)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let found = ["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"].iter().any(|file| project.has(file));
        Suggestion::new("bazel test //...", Confidence::sure_if(found))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::verb(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Bazel, path)));
}
