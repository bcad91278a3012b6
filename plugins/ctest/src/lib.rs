//! CTest. An id is the name given to `add_test`; what a test prints is its message, never more tests.

mod console;
mod drive;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct CTest;

flakehost_plugin::register!(CTest);

const REPORTING_FLAGS: &str = "-V -VV --verbose --extra-verbose --output-on-failure --progress --output-junit= \
    --output-log=";

impl Plugin for CTest {
    fn info(&self) -> Info {
        Info::new("ctest", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .priority(50)
            .markers(console::MARKERS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { report::detect(input) })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input.text) } else { report::parse(input) }
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("ctest --test-dir build", Confidence::maybe_if(project.has("CMakeLists.txt")))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["ctest"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&CTest, path)));
}
