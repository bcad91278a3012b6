//! Vitest: its console, JSON and JUnit reporters. An id is `[project] file > group > title`, where a title of `*`
//! stands for any titles: the tests of a group whose hook threw, or groups that the console did not name.

mod console;
mod drive;
mod reach;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::reach::{Answer, Question};
use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Confidence, Format, Framing, Hook, Info, Input, Outcome, Parsed, Plugin, TestId};

#[derive(Default)]
pub struct Vitest;

flakehost_plugin::register!(Vitest);

flakehost_plugin::patterns! {
    /// `Running tests with seed "1234"`
    SEED = r#"Running tests with seed "([0-9]+)""#;
}

const REPORTING_FLAGS: &str = "--reporter= --outputFile= --color --no-color --silent --hideSkippedTests \
    --logHeapUsage --coverage.reporter=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"⎯+ Failed (?:Tests|Suites) |std(?:out|err) \| ";
    let summary = r" Test Files  ";
    let start = r" RUN  v[0-9]";
    Framing::new(failure, summary).start(start)
}

impl Plugin for Vitest {
    fn info(&self) -> Info {
        Info::new("vitest", env!("CARGO_PKG_VERSION"))
            .about("Vitest: console, JSON and JUnit, with projects")
            .id_pattern(r"^[^>]+\.\w+( > |$)")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest, Hook::Reach])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(["Test Files  ", "RUN  v", "FAIL  "])
            .framing(framing())
            .reads(["package.json".into(), js::manifest("vitest")])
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
        Confidence::sure_if(command.find(&["vitest"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        flakehost_pauses::drive_node(request, |request| flakehost_leaks::drive_node(request, drive::drive, |_| {}))
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        // `testNamePattern` sees no file names, so it would also skip a namesake in another file.
        let names: Option<Vec<String>> = tests.iter().map(|test| Parts::of(test.as_str()).pattern()).collect();
        if let Some(names) = names.filter(|names| !names.is_empty()) {
            let text = format!("testNamePattern: /^(?!\\s*({})$)/,\n", js::distinct(names).join("|"));
            let note = "Put this under `test`. It also skips any test with the same full name in another file.";
            return Some(Snippet::new("vitest.config.js", text, note));
        }
        let files = js::distinct(tests.iter().map(|test| Parts::of(test.as_str()).file));
        let glob = |file: &str| js::quote(&js::escape(file).replace(r"\/", "/").replace(r"\.", "."));
        let entries: Vec<String> =
            [js::quote("**/node_modules/**")].into_iter().chain(files.into_iter().map(glob)).collect();
        js::skip_files("vitest.config.js", "exclude", &entries, tests)
    }

    fn reach(&self, question: &Question) -> Result<Answer, Unsupported> {
        reach::reach(question)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "vitest", "vitest run")
    }
}

/// An id, taken apart.
struct Parts<'a> {
    project: Option<&'a str>,
    file: &'a str,
    titles: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(id: &'a str) -> Self {
        let (place, titles) = js::split(id);
        match place.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
            Some((project, file)) => Self { project: Some(project), file, titles },
            None => Self { project: None, file: place, titles },
        }
    }

    /// What `-t` must match.
    fn pattern(&self) -> Option<String> {
        self.titles.map(js::titles_pattern)
    }
}

fn failure<'a>(lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    let message = js::message(lines);
    let timed_out =
        ["Error: Test timed out in ", "Error: Hook timed out in "].iter().any(|start| message.starts_with(start));
    Attempt::new(if timed_out { Outcome::TimedOut } else { Outcome::Failed }, &message)
}

fn errored<'a>(lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    Attempt::new(Outcome::Errored, &js::message(lines))
}

fn first_line(attempt: &Attempt) -> &str {
    attempt.message.as_deref().and_then(|message| message.lines().next()).unwrap_or("no reason was given")
}

fn file_error(file: &str, attempt: &Attempt) -> String {
    format!("{file} failed to run: {}", first_line(attempt))
}

fn unhandled_error(attempt: &Attempt) -> String {
    format!("unhandled error: {}", first_line(attempt))
}

#[cfg(test)]
mod tests;
