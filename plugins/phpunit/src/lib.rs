//! PHPUnit, and ParaTest, Pest and `artisan test`, which are built on it.

mod console;
mod drive;
mod ids;
mod paratest;
mod report;
mod titles;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Framing, Hook, Info, Input, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct PhpUnit;

flakehost_plugin::register!(PhpUnit);

flakehost_plugin::patterns! {
    /// `Random Seed:   1234`
    SEED = r"Random (?:Order )?[Ss]eed: +([0-9]+)";
}

const REPORTING_FLAGS: &str = "-v --verbose --testdox --teamcity --colors --colors=always --colors=never \
    --colors=auto --columns= --log-junit= --display-skipped --display-incomplete --display-warnings \
    --display-deprecations";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"There (?:was|were) [0-9]+ (?:failure|error)";
    let summary = r"Tests: [0-9]+, Assertions: |OK \([0-9]+ test";
    let start = r".*?(?<own>PHPUnit [0-9].* by Sebastian)";
    let output = r"Runtime: +PHP|PHPUnit [0-9].* by Sebastian";
    Framing::new(failure, summary).start(start).output(output)
}

impl Plugin for PhpUnit {
    fn info(&self) -> Info {
        Info::new("phpunit", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .id_pattern("::| > ")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(framing())
            .reads(drive::CONFIGS.into_iter().chain(paratest::FILES))
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(if input.is_log() { console::detect(input.text) } else { report::detect(input) })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input.text).with_seeds(input.text, &SEED) } else { report::parse(input) }
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let configured = drive::CONFIGS.iter().any(|file| project.has(file));
        Suggestion::new(drive::usual_program(project), Confidence::sure_if(configured))
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::program(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&PhpUnit, path)));
}
