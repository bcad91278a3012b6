//! The JUnit XML reader that harness plugins share. A plugin recognises its own reports by their [`head`], and
//! [`parse`]s them by saying how its ids are spelled and what a repeated case means.
//!
//! ```
//! use flakehost_plugin::shared::junit::{self, Repeats};
//! use flakehost_plugin::{Input, Outcome};
//!
//! let input = Input::new(
//!     r#"<testsuite name="tiny">
//!          <testcase classname="math" name="adds"><failure message="1 != 2"/></testcase>
//!          <testcase classname="math" name="adds"/>
//!        </testsuite>"#,
//! );
//! assert!(junit::head(&input).is_some_and(|head| head.suite.value("name") == "tiny"));
//!
//! let parsed = junit::parse(&input, Repeats::Retries, |case| {
//!     let mut test = case.test([&case.classname, "::", &case.name].concat());
//!     test.named(&case.name);
//!     test.into()
//! });
//! assert_eq!(parsed.tests[0].id.as_str(), "math::adds");
//! assert_eq!(parsed.tests[0].message(), Some("1 != 2"));
//! assert_eq!(parsed.tests[0].outcome(), Outcome::Passed);
//! ```

mod case;
mod head;
mod repeats;
#[cfg(test)]
mod tests;

pub use case::{Case, Child, Suite, message};
pub use head::{Head, head};
pub use repeats::Repeats;

use crate::shared::xml::{Element, Node, Walk};
use crate::{Input, Parsed, Test};

/// What a `testcase` element stands for.
#[derive(Debug)]
#[non_exhaustive]
pub enum Entry {
    /// A test, usually from [`Case::test`].
    Test(Test),
    /// A failure of the run written as if it were a test, such as a file that did not compile.
    Error(String),
    /// Nothing of interest, such as a setup script that passed.
    Ignored,
}

impl From<Test> for Entry {
    fn from(test: Test) -> Self {
        Self::Test(test)
    }
}

/// Reads a report with any root and any nesting, calling `spell` once for each `testcase`.
///
/// A cut-off report keeps what was read, but not a last case that might yet have failed. A failure outside any case
/// goes to [`Parsed::errors`], as do failures that the report counts while it names none. `totals` is left empty,
/// because a report names its passes and its counts are often wrong.
pub fn parse<'a>(input: &Input<'a>, repeats: Repeats, mut spell: impl FnMut(&Case<'a>) -> Entry) -> Parsed {
    let mut walk = Walk::new(input.text);
    let mut parsed = Parsed::default();
    let mut case = Case::default();
    // The serial number of each test's suite: a retry never crosses from one suite element to another.
    let mut homes = Vec::new();
    let (mut suites_seen, mut counted_failures, mut any_failure) = (0, 0, false);

    while let Some(node) = walk.next() {
        match node {
            Node::Open(element) if element.name == "testcase" => {
                case.read(element, &mut walk);
                let failed = case.ever_failed();
                any_failure |= failed;
                if walk.is_broken() && !failed {
                    break;
                }
                match spell(&case) {
                    Entry::Test(test) => {
                        parsed.tests.push(test);
                        homes.push(case.suites.last().map_or(0, |suite| suite.serial));
                    }
                    Entry::Error(error) => parsed.errors.push(error),
                    Entry::Ignored => {}
                }
            }
            Node::Open(element) if matches!(element.name, "testsuite" | "testsuites") => {
                parsed.started = parsed.started.or_else(|| timestamp(element));
                counted_failures =
                    counted_failures.max(element.count("failures").saturating_add(element.count("errors")));
                if element.name == "testsuite" {
                    suites_seen += 1;
                    case.suites.push(Suite::new(element, suites_seen));
                }
            }
            Node::Open(element) if matches!(element.name, "error" | "failure") => {
                let message = Child { element, content: walk.content() }.message();
                let suite = crate::text::cut(case.suite_name(), 200);
                parsed.errors.push(format!("the suite `{suite}` failed outside any test: {message}"));
            }
            Node::Open(element) if matches!(element.name, "system-out" | "system-err" | "properties") => {
                walk.content();
            }
            Node::Close("testsuite") => _ = case.suites.pop(),
            _ => {}
        }
    }

    if counted_failures > 0 && !any_failure && parsed.errors.is_empty() && !walk.is_broken() {
        parsed.errors.push(format!("the report counts {counted_failures} failed, but names no failure"));
    }
    parsed.tests = repeats.join(parsed.tests, &homes);
    walk.finish(parsed)
}

fn timestamp(element: Element) -> Option<String> {
    element.get("timestamp").filter(|time| !time.is_empty()).map(Into::into)
}
