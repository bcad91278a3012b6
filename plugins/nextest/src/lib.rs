//! The cargo-nextest plugin. A test's id is its binary's id, a space and its name, as nextest prints them.

mod console;
mod documents;
mod drive;
mod message;
mod reach;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::{Confidence, Format, Hook, Info, Input, Parsed, Plugin, Test, TestId};

const CONFIG: &str = ".config/nextest.toml";

/// The plugin.
#[derive(Default)]
pub struct Nextest;

flakehost_plugin::register!(Nextest);

const REPORTING_FLAGS: &str = "-v --verbose --color= --cargo-quiet --status-level= --final-status-level= \
    --failure-output= --success-output= --hide-progress-bar --show-progress= --no-output-indent";

impl Plugin for Nextest {
    fn info(&self) -> Info {
        Info::new("nextest", env!("CARGO_PKG_VERSION"))
            .about("cargo-nextest: console, retries and JUnit XML")
            .id_pattern(" ")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .priority(10)
            .markers(console::MARKERS.into_iter().chain([documents::LIST_MARKER]))
            .reads([CONFIG])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Xml => documents::is_report(input),
            _ => documents::list_line(input.text).is_some() || (input.is_log() && console::detect(input.text)),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut parsed = match input.format {
            Format::Xml => documents::report(input),
            _ if input.is_log() && console::detect(input.text) => console::parse(input.text),
            _ => documents::list(input.text),
        };
        parsed.tests.iter_mut().for_each(name_leaf);
        parsed
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(drive::start(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let filter = serde_json::Value::from(format!("not ({})", drive::filterset(tests)));
        let note = "It skips exactly these tests; --ignore-default-filter runs them again.";
        (!tests.is_empty())
            .then(|| Snippet::new(CONFIG, format!("[profile.default]\ndefault-filter = {filter}\n"), note))
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        Suggestion::new("cargo nextest run --no-fail-fast", Confidence::sure_if(project.has(CONFIG)))
    }
}

fn name_leaf(test: &mut Test) {
    let name = test.id.as_str().split_once(' ').map(|(_, name)| name);
    test.name = name.and_then(|name| name.rsplit("::").next()).map(String::from);
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Nextest, path)));
}

#[test]
fn conforms() {
    flakehost_plugin::kit::assert_conforms(&Nextest, concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"));
}
