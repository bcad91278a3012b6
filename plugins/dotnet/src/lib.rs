//! `dotnet test`, on VSTest or Microsoft.Testing.Platform. An id is the test's qualified name.

mod console;
mod drive;
mod platform;
mod summary;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Dotnet;

flakehost_plugin::register!(Dotnet);

const REPORTING_FLAGS: &str = "-v= --verbosity= -l= --logger= --nologo --results-directory= --no-progress --no-ansi";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"  Failed .* \[.*\]\n  Error Message:";
    let summary = r"Failed! +- Failed: |Total tests: ";
    Framing::new(failure, summary)
}

impl Plugin for Dotnet {
    fn info(&self) -> Info {
        Info::new("dotnet", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .id_pattern(r"\.")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
            .reads(platform::FILES)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        console::parse(input.text)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let builds = |file: &String| [".sln", ".slnx", ".csproj", ".fsproj"].iter().any(|end| file.ends_with(end));
        Suggestion::new(
            "dotnet test",
            Confidence::sure_if(project.files.iter().filter(|f| !f.contains('/')).any(builds)),
        )
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::starts_tests(command))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Dotnet, path)));
}
