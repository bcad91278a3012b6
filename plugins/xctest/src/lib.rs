//! XCTest and Swift Testing. An id is `Class/method`, without the module, which only some forms print.

mod console;
mod drive;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct XcTest;

flakehost_plugin::register!(XcTest);

const REPORTING_FLAGS: &str = "-v --verbose -quiet --xunit-output= -resultBundlePath=";

impl Plugin for XcTest {
    fn info(&self) -> Info {
        Info::new("xctest", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input.text)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("swift test", Confidence::sure_if(project.has("Package.swift")))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::is_swift_test(command) || drive::is_xcodebuild_test(command))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&XcTest, path)));
}
