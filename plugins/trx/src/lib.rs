//! TRX, the report of `dotnet test`, VSTest and MSTest.

use flakehost_plugin::shared::junit;
use flakehost_plugin::shared::xml::{self, Element, Node, Walk};
use flakehost_plugin::{Attempt, Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Test};
use foldhash::HashMap;

/// The parser.
#[derive(Default)]
pub struct Trx;

flakehost_plugin::register!(Trx);

impl Plugin for Trx {
    fn info(&self) -> Info {
        Info::new("trx", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse])
            .markers(["<TestRun "])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(xml::root(input).is_some_and(|root| root.name == "TestRun"))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut walk = Walk::new(input.text);
        let mut parsed = Parsed::default();
        let mut rows = Rows::default();
        let mut classes = HashMap::default();
        let (mut definition, mut summary) = (Element::default(), None);
        while let Some(node) = walk.next() {
            let element = match node {
                Node::Open(element) => element,
                Node::Close(name) if is_result(name) => {
                    rows.close();
                    continue;
                }
                Node::Close(_) => continue,
            };
            match element.name {
                name if is_result(name) => rows.open(element),
                "Output" => rows.explain(&walk.content().child("ErrorInfo").child("Message").text()),
                "Times" => parsed.started = element.get("start").map(Into::into),
                "UnitTest" => definition = element,
                "TestMethod" => _ = classes.insert(definition.value("id"), element.value("className")),
                "ResultSummary" => summary = Some(outcome(element)),
                "RunInfo" if outcome(element).is_failure() => {
                    let text = walk.content().child("Text").text();
                    parsed.errors.extend((!repeats_a_result(&text)).then(|| junit::message(&text, "")));
                }
                _ => {}
            }
        }
        while !rows.open.is_empty() {
            rows.close();
        }

        for Row { element, attempt, .. } in rows.done {
            let class = classes.get(&element.value("testId")).map_or("", |class| class);
            parsed.tests.push(test(class, &element.value("testName"), attempt));
        }
        if summary.is_some_and(Outcome::is_failure)
            && parsed.errors.is_empty()
            && !parsed.tests.iter().any(Test::ever_failed)
        {
            parsed.errors.push("the report says that the run failed, but names no failure".into());
        }
        let stopped = matches!(summary, Some(Outcome::Crashed | Outcome::TimedOut | Outcome::Errored))
            || parsed.errors.iter().any(|error| error.contains("run was aborted"));
        let mut parsed = walk.finish(parsed);
        parsed.ending = parsed.ending.max(if stopped { Ending::StoppedEarly } else { Ending::Finished });
        parsed
    }
}

/// One result element.
struct Row<'a> {
    element: Element<'a>,
    attempt: Attempt,
    /// The worst outcome of its data rows, if it has any.
    inner: Option<Outcome>,
}

/// Results nest. The data rows count, and their parent only when it failed without them.
#[derive(Default)]
struct Rows<'a> {
    open: Vec<Row<'a>>,
    done: Vec<Row<'a>>,
}

impl<'a> Rows<'a> {
    fn open(&mut self, element: Element<'a>) {
        self.open.push(Row { element, attempt: outcome(element).into(), inner: None });
    }

    fn explain(&mut self, message: &str) {
        if let Some(row) = self.open.last_mut().filter(|row| row.attempt.outcome.is_failure()) {
            row.attempt = Attempt::new(row.attempt.outcome, &junit::message("", message));
        }
    }

    fn close(&mut self) {
        let Some(row) = self.open.pop() else { return };
        if let Some(parent) = self.open.last_mut() {
            parent.inner = parent.inner.max(row.inner).max(Some(row.attempt.outcome));
        }
        if row.inner.is_none_or(|inner| row.attempt.outcome.is_failure() && !inner.is_failure()) {
            self.done.push(row);
        }
    }
}

fn is_result(name: &str) -> bool {
    name.ends_with("TestResult") || name == "TestResultAggregation"
}

fn outcome(element: Element) -> Outcome {
    match &*element.value("outcome") {
        "Passed" | "PassedButRunAborted" | "Completed" | "Warning" => Outcome::Passed,
        "NotExecuted" | "Inconclusive" | "Pending" | "InProgress" | "None" | "Skipped" => Outcome::Skipped,
        "Failed" => Outcome::Failed,
        "Timeout" => Outcome::TimedOut,
        "Aborted" | "Disconnected" => Outcome::Crashed,
        // `Error` is the default, and old versions leave the attribute out for it.
        _ => Outcome::Errored,
    }
}

/// Whether a run's error only says that a test failed: xUnit.net logs one for each, and the testing platform gives its
/// exit code for failed tests.
fn repeats_a_result(error: &str) -> bool {
    error.trim_end().ends_with("[FAIL]") || error.starts_with("Exit code indicates failure: '2'")
}

/// Some adapters qualify a test's name and others do not. Old ones follow the class with its assembly.
fn test(class: &str, name: &str, attempt: Attempt) -> Test {
    let class = flakehost_plugin::text::cut(class, 500).split(',').next().unwrap_or("");
    let leaf = name.strip_prefix(class).and_then(|leaf| leaf.strip_prefix(['.', '(']));
    let mut test = match leaf {
        None if !class.is_empty() => Test::new([class, ".", name].concat(), attempt),
        _ => Test::new(if name.trim().is_empty() { "(unnamed)" } else { name }, attempt),
    };
    test.named(name.strip_prefix(class).and_then(|leaf| leaf.strip_prefix('.')).unwrap_or(name));
    test
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&super::Trx, path)));
    }
}
