//! What one file says.

use flakehost_core::Section;
use flakehost_plugin::{Cause, Outcome, Test};
use schemars::JsonSchema;
use serde::Serialize;

use crate::json::Json;
use crate::words::count;
use crate::{Document, Line, Page, Tone, json_document};

/// How many failed tests, and lines of each one's message, are shown as text.
const SHOWN: usize = 50;
const MESSAGE_LINES: usize = 8;

pub struct Report<'a> {
    pub sections: &'a [Section],
    pub complete: bool,
    pub cause: Option<&'a Cause>,
    /// The log's last error lines, without secrets.
    pub excerpt: Option<String>,
}

/// What one log or report says.
#[derive(Serialize, JsonSchema)]
struct Body<'a> {
    /// Whether every harness ran all of its tests and printed its final summary.
    complete: bool,
    tests: Vec<TestBody<'a>>,
    /// Why the job failed, when its failed tests are not the answer. A hypothesis.
    cause: Option<CauseBody<'a>>,
    /// The parsers that read the file.
    harnesses: Vec<&'a str>,
    /// Failures of the run itself, such as a collection error.
    errors: Vec<&'a str>,
    warnings: Vec<&'a str>,
    /// The log's last error lines, without secrets.
    excerpt: Option<&'a str>,
}

json_document!(Body<'_>, "parse");

#[derive(Serialize, JsonSchema)]
struct TestBody<'a> {
    id: &'a str,
    /// The leaf title.
    name: &'a str,
    harness: &'a str,
    /// Each of `passed`, `failed`, `errored`, `timed-out`, `crashed` or `skipped`.
    attempts: Vec<&'static str>,
    /// The latest failure's message.
    message: Option<&'a str>,
    file: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct CauseBody<'a> {
    category: &'a str,
    /// The deciding line.
    evidence: &'a str,
    hint: &'a str,
}

impl Report<'_> {
    fn tests(&self) -> impl Iterator<Item = (&str, &Test)> {
        self.sections.iter().flat_map(|section| section.parsed.tests.iter().map(|test| (&*section.harness, test)))
    }
}

fn outcomes(test: &Test) -> Vec<&'static str> {
    test.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect()
}

fn headline(Section { harness, parsed }: &Section) -> Line {
    let named = |wanted: fn(Outcome) -> bool| parsed.tests.iter().filter(|test| wanted(test.outcome())).count() as u64;
    let totals = parsed.totals.unwrap_or_default();
    let failed = named(Outcome::is_failure).max(totals.failed);
    let passed = named(|outcome| outcome == Outcome::Passed).max(totals.passed);
    let skipped = named(|outcome| outcome == Outcome::Skipped).max(totals.skipped);
    let line = Line::new().toned(Tone::Strong, format!("{harness}: "));
    let line = line.toned(if failed > 0 { Tone::Bad } else { Tone::Plain }, format!("{failed} failed"));
    line.text(format!(", {passed} passed, {skipped} skipped"))
}

impl Document for Report<'_> {
    fn page(&self) -> Page {
        let mut page = Page::new();
        for section in self.sections {
            page.text(headline(section));
            page.bullets(section.parsed.errors.iter().map(|e| Line::new().toned(Tone::Bad, "error: ").code(e)));
        }
        if self.sections.is_empty() {
            page.text("No test results.");
        } else if !self.complete {
            page.text(
                Line::new()
                    .toned(Tone::Warn, "The run is incomplete: ")
                    .text("tests that are not named may not have run."),
            );
        }
        let failing: Vec<&Test> = self.tests().map(|(_, test)| test).filter(|test| test.ever_failed()).collect();
        for test in failing.iter().take(SHOWN) {
            let tone = if test.ended_failed() { Tone::Bad } else { Tone::Warn };
            let mut inside = Page::new();
            if let Some(message) = test.message() {
                inside.sample(&message.lines().take(MESSAGE_LINES).collect::<Vec<_>>().join("\n"));
            }
            page.details(Line::new().toned(tone, outcomes(test).join(", ")).text(" ").code(&test.id), inside);
        }
        if failing.len() > SHOWN {
            page.text(format!("And {}; --json lists them all.", count(failing.len() - SHOWN, "more failed test")));
        }
        if let Some(cause) = self.cause {
            page.text(Line::from("Likely cause (a hypothesis): ").toned(Tone::Strong, &cause.category));
            page.sample(self.excerpt.as_deref().filter(|_| cause.category == "unknown").unwrap_or(&cause.evidence));
            if !cause.hint.is_empty() {
                page.text(cause.hint.as_str());
            }
        }
        page
    }

    fn json(&self) -> String {
        let tests = self.tests().map(|(harness, test)| TestBody {
            id: test.id.as_str(),
            name: test.name.as_deref().unwrap_or(test.id.as_str()),
            harness,
            attempts: outcomes(test),
            message: test.message(),
            file: test.file.as_deref(),
        });
        let parsed = || self.sections.iter().map(|section| &section.parsed);
        let body = Body {
            complete: self.complete,
            tests: tests.collect(),
            cause: self.cause.map(|c| CauseBody { category: &c.category, evidence: &c.evidence, hint: &c.hint }),
            harnesses: self.sections.iter().map(|section| section.harness.as_str()).collect(),
            errors: parsed().flat_map(|parsed| &parsed.errors).map(String::as_str).collect(),
            warnings: parsed().flat_map(|parsed| &parsed.warnings).map(String::as_str).collect(),
            excerpt: self.excerpt.as_deref(),
        };
        body.to_json()
    }
}
