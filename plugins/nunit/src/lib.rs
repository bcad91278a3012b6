//! The XML of NUnit 2 and 3, which Pester and Unity write too.

use flakehost_plugin::shared::junit;
use flakehost_plugin::shared::xml::{self, Content, Element, Node, Walk};
use flakehost_plugin::{Attempt, Confidence, Ending, Hook, Info, Input, Outcome, Parsed, Plugin, Test, text};

/// The parser.
#[derive(Default)]
pub struct Nunit;

flakehost_plugin::register!(Nunit);

impl Plugin for Nunit {
    fn info(&self) -> Info {
        Info::new("nunit", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse])
            .markers(["<test-suite "])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(xml::root(input).is_some_and(|root| match root.name {
            "test-run" | "test-suite" => {
                root.has("testcasecount") || root.has("total") || input.text.contains("<test-case ")
            }
            "test-results" => root.has("total") || input.text.contains("<test-case "),
            _ => false,
        }))
    }

    fn parse(&self, input: &Input) -> Parsed {
        let mut walk = Walk::new(input.text);
        let mut parsed = Parsed::default();
        let mut suites: Vec<Suite> = Vec::new();
        let (mut failures, mut ending) = (0, Ending::Finished);
        while let Some(node) = walk.next() {
            match node {
                Node::Open(element) => match element.name {
                    "test-case" => {
                        let test = test(element, walk.content());
                        failures += usize::from(test.ended_failed());
                        parsed.tests.push(test);
                    }
                    "test-run" | "test-suite" => {
                        parsed.started =
                            parsed.started.or_else(|| Some(element.get("start-time")?.replacen(' ', "T", 1)));
                        if element.value("label") == "Cancelled" || element.value("result") == "Cancelled" {
                            ending = Ending::StoppedEarly;
                        }
                        suites.push(Suite { element, why: Content::default(), failures_before: failures });
                    }
                    "test-results" => {
                        let time = element.get("date").zip(element.get("time"));
                        parsed.started = time.map(|(date, time)| format!("{date}T{time}"));
                    }
                    "failure" | "reason" => {
                        let why = walk.content();
                        suites.last_mut().into_iter().for_each(|suite| suite.why = why);
                    }
                    "output" => _ = walk.content(),
                    _ => {}
                },
                Node::Close("test-run" | "test-suite") => {
                    if let Some(error) = suites.pop().and_then(|suite| suite.error(failures)) {
                        parsed.errors.push(error);
                        failures += 1;
                    }
                }
                Node::Close(_) => {}
            }
        }
        let mut parsed = walk.finish(parsed);
        parsed.ending = parsed.ending.max(ending);
        parsed
    }
}

/// An assembly, namespace or fixture that is being read.
struct Suite<'a> {
    element: Element<'a>,
    why: Content<'a>,
    failures_before: usize,
}

impl Suite<'_> {
    /// Its own failure, apart from those of its tests: it could not be loaded, or its teardown failed.
    fn error(&self, failures: usize) -> Option<String> {
        let own = failures == self.failures_before || self.element.value("site") == "TearDown";
        (own && outcome(self.element).is_failure()).then(|| {
            let name = self.element.value("name");
            format!("the suite `{}` failed outside any test: {}", text::cut(&name, 200), message(self.why))
        })
    }
}

fn test(element: Element, content: Content) -> Test {
    let outcome = outcome(element);
    let why = content.children().find(|(child, _)| matches!(child.name, "failure" | "reason") && outcome.is_failure());
    let attempt = Attempt::new(outcome, &why.map(|(_, why)| message(why)).unwrap_or_default());
    let name = element.value("name");
    let (id, leaf) = match element.get("fullname") {
        Some(id) => (id, &*name),
        // Version 2 has only the qualified name, whose arguments may hold dots.
        None => {
            let dot = name.split('(').next().and_then(|method| method.rfind('.'));
            (name.clone(), dot.map_or(&*name, |dot| &name[dot + 1..]))
        }
    };
    let mut test = Test::new(if id.trim().is_empty() { "(unnamed)" } else { &id }, attempt);
    test.named(leaf);
    test
}

fn message(why: Content) -> String {
    junit::message("", &text::dedent(why.child("message").text().lines()))
}

fn outcome(element: Element) -> Outcome {
    let is = |key, word: &str| element.value(key).eq_ignore_ascii_case(word);
    match &*element.value("result") {
        "Passed" | "Success" | "Warning" => Outcome::Passed,
        "Cancelled" => Outcome::Crashed,
        "Error" | "NotRunnable" | "Invalid" => Outcome::Errored,
        result if result.starts_with("Fail") => match &*element.value("label") {
            "Cancelled" => Outcome::Crashed,
            "Error" | "Invalid" => Outcome::Errored,
            _ => Outcome::Failed,
        },
        "" if is("executed", "false") => Outcome::Skipped,
        "" if is("success", "true") => Outcome::Passed,
        "" if is("success", "false") => Outcome::Failed,
        _ => Outcome::Skipped,
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&super::Nunit, path)));
    }
}
