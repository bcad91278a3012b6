//! Jest: its console, its `--json` report and jest-junit's XML. An id is `file > full name`, the name as `-t` sees it.

mod console;
mod drive;
mod reach;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Confidence, Format, Framing, Hook, Info, Input, Outcome, Parsed, Plugin, TestId};

#[derive(Default)]
pub struct Jest;

flakehost_plugin::register!(Jest);

/// The title under which Jest reports a file that could not be loaded, or whose `afterAll` threw.
const FILE_FAILED: &str = "Test suite failed to run";

flakehost_plugin::patterns! {
    /// `Seed:        -1234567`
    SEED = r"\nSeed: +(-?[0-9]+)";
}

const REPORTING_FLAGS: &str = "--verbose --colors --no-colors --color --no-color --json --outputFile= --reporters= \
    --useStderr --noStackTrace --expand --showSeed --logHeapUsage --testLocationInResults --coverageReporters=";

impl Plugin for Jest {
    fn info(&self) -> Info {
        Info::new("jest", env!("CARGO_PKG_VERSION"))
            .about("Jest: console, --json and jest-junit")
            .id_pattern(r"^[^>]+\.\w+( > |$)")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(["Test Suites: ", "PASS ", "FAIL ", console::NO_TESTS])
            .framing(Framing::new(r"  (?:● |console\.[a-z]+$)", r"Test Suites: "))
            .reads(["package.json"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Json => report::is_json(input.text),
            Format::Xml => report::is_xml(input),
            _ => console::detect(input.text),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        match input.format {
            Format::Json => report::json(input),
            Format::Xml => report::xml(input),
            _ => console::parse(input).with_seeds(input.text, &SEED),
        }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["jest"]).is_some() || drive::is_react_script(command))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        flakehost_pauses::drive_node(request, |request| flakehost_leaks::drive_node(request, drive::drive, |_| {}))
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let files = js::distinct(tests.iter().map(|test| js::split(test.as_str()).0));
        let pattern = |file| format!("<rootDir>/{}$", js::escape(file).replace(r"\/", "/"));
        // Setting the key drops its default.
        let patterns = ["/node_modules/".to_owned()].into_iter().chain(files.into_iter().map(pattern));
        let entries: Vec<String> = patterns.map(|pattern| js::quote(&pattern)).collect();
        js::skip_files("jest.config.js", "testPathIgnorePatterns", &entries, tests)
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "jest", "jest").or_else(|| js::suggest(project, "react-scripts", "react-scripts test"))
    }
}

fn id(file: &str, full_name: &str) -> TestId {
    [file, js::SEPARATOR, full_name.trim()].concat().into()
}

/// A failed attempt. The console leaves out a plain `Error: `, so every source does.
fn failure<'a>(lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    let message = js::message(lines);
    let message = message.strip_prefix("Error: ").unwrap_or(&message);
    let timeouts = ["thrown: \"Exceeded timeout of", "Timeout - Async callback", ": Timeout - Async callback"];
    let timed_out = timeouts.iter().any(|start| message.starts_with(start));
    Attempt::new(if timed_out { Outcome::TimedOut } else { Outcome::Failed }, message)
}

/// The attempt and the run-level error for a file that failed outside its tests.
fn file_failure<'a>(file: &str, lines: impl IntoIterator<Item = &'a str>) -> (Attempt, String) {
    let message = failure(lines).message.unwrap_or_default();
    let error = format!("{file} failed to run: {}", message.lines().next().unwrap_or("no reason was given"));
    (Attempt::new(Outcome::Errored, &message), error)
}

#[cfg(test)]
mod tests;
