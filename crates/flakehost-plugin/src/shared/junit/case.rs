//! One `testcase` element, and the attempts that it records.

use std::borrow::Cow;

use crate::shared::xml::{self, Content, Element, Node, Walk};
use crate::{Attempt, Outcome, Test, TestId, text};

/// A `testsuite` element round a case.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Suite<'a> {
    /// Its `name`, or empty text.
    pub name: Cow<'a, str>,
    /// Its tag, for other attributes.
    pub element: Element<'a>,
    /// Its place among the report's suites, from 1.
    pub serial: usize,
}

impl<'a> Suite<'a> {
    pub(super) fn new(element: Element<'a>, serial: usize) -> Self {
        Self { name: element.value("name"), element, serial }
    }
}

/// An element directly inside a case: `failure`, `skipped`, `system-out` and so on.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Child<'a> {
    /// Its tag.
    pub element: Element<'a>,
    /// What it holds.
    pub content: Content<'a>,
}

impl Child<'_> {
    /// Its own text, or else that of its `stackTrace`.
    pub fn text(&self) -> String {
        let own = self.content.text();
        if own.trim().is_empty() { self.content.child("stackTrace").text() } else { own }
    }

    /// Its `message` and text as one [`message`], or its `type` when it has neither.
    pub fn message(&self) -> String {
        let message = message(&self.element.value("message"), &self.text());
        if message.is_empty() { self.element.value("type").into() } else { message }
    }

    fn says(&self) -> Option<(When, Outcome)> {
        Some(match self.element.name {
            "failure" | "error" if self.element.value("type") == "flaky failure" => (When::Earlier, Outcome::Failed),
            "failure" => (When::Main, Outcome::Failed),
            "error" => (When::Main, Outcome::Errored),
            "skipped" => (When::Main, Outcome::Skipped),
            "flakyFailure" => (When::Earlier, Outcome::Failed),
            "flakyError" => (When::Earlier, Outcome::Errored),
            "rerunFailure" => (When::Later, Outcome::Failed),
            "rerunError" => (When::Later, Outcome::Errored),
            _ => return None,
        })
    }
}

/// Which attempt a child speaks of, beside the one that the case itself stands for.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Earlier,
    Main,
    Later,
}

/// A `testcase` element. An attribute that is missing is empty text.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Case<'a> {
    /// Its `name`.
    pub name: Cow<'a, str>,
    /// Its `classname`, or else its `class`.
    pub classname: Cow<'a, str>,
    /// Its `file`, as written.
    pub file: Cow<'a, str>,
    /// Its tag, for other attributes.
    pub element: Element<'a>,
    /// The suites round it, outermost first.
    pub suites: Vec<Suite<'a>>,
    /// The elements inside it.
    pub children: Vec<Child<'a>>,
    /// What its attributes alone say, unless that is a pass.
    status: Option<Outcome>,
    /// Whether `flaky="true"` says that it passed after its failures.
    flaky: bool,
}

impl<'a> Case<'a> {
    /// The test that this case records, with every attempt and its message. `flakyFailure`, `rerunFailure`,
    /// `flaky="true"` and their kin are read as retries.
    pub fn test(&self, id: impl Into<TestId>) -> Test {
        if self.children.is_empty() && !self.flaky {
            return Test::new(id, self.status.unwrap_or(Outcome::Passed));
        }
        Test { id: id.into(), name: None, file: None, attempts: self.attempts(), group: None, cached: false }
    }

    /// The name of the innermost suite, or empty text.
    pub fn suite_name(&self) -> &str {
        self.suites.last().map_or("", |suite| &suite.name)
    }

    /// The first child with this name.
    pub fn child(&self, name: &str) -> Option<&Child<'a>> {
        self.children.iter().find(|child| child.element.name == name)
    }

    /// The first `failure` or `error`.
    pub fn failure(&self) -> Option<&Child<'a>> {
        self.children.iter().find(|child| matches!(child.element.name, "failure" | "error"))
    }

    pub(super) fn ever_failed(&self) -> bool {
        let outcomes = self.children.iter().filter_map(Child::says).map(|(_, outcome)| outcome);
        outcomes.chain(self.status).any(Outcome::is_failure)
    }

    fn attempts(&self) -> Vec<Attempt> {
        let said = |wanted: When| {
            let all = self.children.iter().filter_map(|child| Some((child.says()?, child)));
            all.filter(move |((when, _), _)| *when == wanted).map(|((_, outcome), child)| (outcome, child))
        };
        let attempt = |(outcome, child): (Outcome, &Child)| {
            // Surefire times each retry. The case's own time is that of the attempt that it stands for.
            let is_main = child.says().is_some_and(|(when, _)| when == When::Main);
            let time = if is_main { self.element.value("time") } else { child.element.value("time") };
            let seconds = time.trim().parse().ok();
            if outcome.is_failure() { Attempt::new(outcome, &child.message()).lasting(seconds) } else { outcome.into() }
        };
        let mut attempts: Vec<Attempt> = said(When::Earlier).map(attempt).collect();
        let worst = said(When::Main).min_by_key(|(outcome, _)| std::cmp::Reverse(*outcome)).map(attempt);
        match worst {
            Some(worst) if self.flaky && worst.outcome.is_failure() && said(When::Later).next().is_none() => {
                attempts.extend(said(When::Main).map(attempt));
                attempts.push(Outcome::Passed.into());
            }
            Some(worst) if worst.outcome.is_failure() => attempts.push(worst),
            _ if said(When::Later).next().is_some() => {}
            _ => attempts.push(self.status.map(Attempt::from).or(worst).unwrap_or(Outcome::Passed.into())),
        }
        attempts.extend(said(When::Later).map(attempt));
        attempts
    }

    /// Becomes the case that `walk` has just opened, reusing its buffers.
    pub(super) fn read(&mut self, element: Element<'a>, walk: &mut Walk<'a>) {
        let (mut name, mut classname, mut class, mut file) = ("", "", "", "");
        (self.element, self.status, self.flaky) = (element, None, false);
        for (key, value) in element.escaped() {
            match key {
                "name" => name = value,
                "classname" => classname = value,
                "class" => class = value,
                "file" => file = value,
                "status" | "result" => self.status = self.status.max(status(value)),
                "flaky" => self.flaky = value == "true",
                _ => {}
            }
        }
        self.name = xml::unescape(name);
        self.classname = xml::unescape(if classname.is_empty() { class } else { classname });
        self.file = xml::unescape(file);
        self.children.clear();
        while let Some(Node::Open(element)) = walk.next() {
            self.children.push(Child { element, content: walk.content() });
        }
    }
}

/// What a `status` or `result` attribute says. One that sounds good, such as `run`, proves nothing.
fn status(word: &str) -> Option<Outcome> {
    let is = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    if is(&["notrun", "skipped", "skip", "suppressed", "disabled", "ignored", "pending", "todo"]) {
        Some(Outcome::Skipped)
    } else if is(&["failed", "fail", "failure"]) {
        Some(Outcome::Failed)
    } else if is(&["timedout", "timeout"]) {
        Some(Outcome::TimedOut)
    } else {
        is(&["error", "errored", "panicked"]).then_some(Outcome::Errored)
    }
}

/// Joins a failure's summary and its details, without saying the summary twice and without `at …` stack frames.
pub fn message(summary: &str, details: &str) -> String {
    let summary = xml::plain(text::cut(summary.trim(), text::MESSAGE_LIMIT));
    let details = text::cut(details.trim(), 16 * text::MESSAGE_LIMIT);
    let headline = summary.lines().next().unwrap_or("");
    let repeated = details.lines().take(2).any(|line| line.contains(headline));
    let lines = if repeated { "" } else { &summary }.lines().chain(details.lines());
    let joined = text::dedent(lines.filter(|line| !is_frame(line)));
    text::cut(&joined, text::MESSAGE_LIMIT).to_owned()
}

/// `at` starts a sentence too, so a line that is not indented must also end like a call.
fn is_frame(line: &str) -> bool {
    let frame = line.trim_start();
    frame.starts_with("at ") && (frame.len() < line.len() || frame.ends_with(')'))
        || frame.starts_with("... ") && frame.ends_with(" more")
}
