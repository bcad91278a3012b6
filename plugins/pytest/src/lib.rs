//! The pytest plugin: reads its console output and JUnit XML, and steers it through a small injected helper.

mod args;
mod console;
mod drive;
pub mod helper;
mod id;
mod junit;
mod message;
mod project;
mod reach;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::{Confidence, Format, Framing, Hook, Info, Input, Parsed, Plugin, TestId};

/// The plugin.
#[derive(Default)]
pub struct Pytest;

flakehost_plugin::register!(Pytest);

flakehost_plugin::patterns! {
    /// `Using --randomly-seed=1234`
    SEED = r"Using --randomly-seed=([0-9]+)";
}

const REPORTING_FLAGS: &str = "-q -qq --quiet -v -vv -vvv --verbose -ra -rA -rf -rs -rfE -r= --tb= --color= \
    --durations= --durations-min= --no-header --no-summary --disable-warnings -l --showlocals --full-trace \
    --show-capture= --junitxml= --junit-xml= --junit-prefix= --cov-report=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"=+ (?:FAILURES|ERRORS) =";
    let summary = concat!(
        r"(?:=+ )?(?:no tests ran|[0-9]+ [a-z ]+(?:, [0-9]+ [a-z ]+)*)",
        r" in [0-9.]+(?:s| seconds)(?: \(.*\))?(?: =+)?$"
    );
    let start = r"(?:[^E\n].*?)??(?<own>=+ test session starts =)|[.FEsxX]+ +\[ *[0-9]+%\]$";
    Framing::new(failure, summary).start(start)
}

impl Plugin for Pytest {
    fn info(&self) -> Info {
        Info::new("pytest", env!("CARGO_PKG_VERSION"))
            .about("pytest, with xdist, rerunfailures, subtests and timeout: console and JUnit XML")
            .id_pattern(r"^[^:]*\.\w+(::|$)|^::")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .reads(project::FILES)
            .variables([helper::NO_AUTOLOAD])
            .framing(framing())
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Xml => junit::detect(input),
            Format::Json => report::detect(input.text),
            _ => console::detect(input.text),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        match input.format {
            Format::Xml => junit::parse(input),
            Format::Json => report::parse(input.text),
            _ => console::parse(input.text).with_seeds(input.text, &SEED),
        }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(args::start(command).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let drive = |request: &Request| {
            let (module, source) = flakehost_leaks::PYTEST;
            flakehost_leaks::drive_python(request, drive::drive, |it| helper::load(it, request, module, source))
        };
        flakehost_pauses::drive_with(request, drive, |invocation| {
            helper::load(invocation, request, flakehost_pauses::PYTHON_MODULE, flakehost_pauses::PYTHON);
            Ok(())
        })
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        project::skip_snippet(tests)
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        project::suggest(project)
    }
}

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(flakehost_plugin::kit::snapshot(&Pytest, path)));
}

#[test]
fn conforms() {
    flakehost_plugin::kit::assert_conforms(&Pytest, concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"));
}
