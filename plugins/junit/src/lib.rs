//! JUnit XML whose producer no other plugin recognises.

mod id;

use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::shared::xml;
use flakehost_plugin::{Confidence, Hook, Info, Input, Outcome, Parsed, Plugin, text};
use foldhash::{HashMap, HashMapExt, HashSet};

/// The parser.
#[derive(Default)]
pub struct Junit;

flakehost_plugin::register!(Junit);

impl Plugin for Junit {
    fn info(&self) -> Info {
        Info::new("junit", env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .hooks([Hook::Parse])
            .markers(["<testsuite"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        if is_ours(input) {
            return Confidence::Sure;
        }
        Confidence::maybe_if(
            junit::head(input).is_some() || xml::root(input).is_some_and(|root| root.name == "testcase"),
        )
    }

    fn parse(&self, input: &Input) -> Parsed {
        if is_ours(input) {
            return junit::parse(input, Repeats::Distinct, |case| case.test(&*case.name).into());
        }
        let dir = input.dir.as_deref();
        let mut suites: Vec<Suite> = Vec::new();
        let mut count = 0;
        let mut parsed = junit::parse(input, Repeats::Distinct, |case| {
            let serial = case.suites.last().map_or(0, |suite| suite.serial);
            if suites.last().is_none_or(|suite| suite.serial != serial) {
                suites.push(Suite { serial, first_test: count, path: id::suite_path(case, dir) });
            }
            count += 1;
            let (id, leaf) = id::spell(case, dir);
            let mut test = case.test(id);
            if !leaf.is_empty() && leaf != test.id.as_str() {
                test.named(leaf);
            }
            test.file = id::file(case, dir);
            test.into()
        });
        tell_suites_apart(&mut parsed, &suites);
        warn_of_namesakes(&mut parsed);
        parsed
    }
}

/// Whether flakehost wrote it, and so named each case by its whole id. [`junit::head`] refuses no other `testsuites`.
fn is_ours(input: &Input) -> bool {
    xml::root(input).is_some_and(|root| root.name == "testsuites") && junit::head(input).is_none()
}

/// A stretch of tests that lie directly in one `testsuite` element.
struct Suite {
    serial: usize,
    first_test: usize,
    path: String,
}

/// Puts the suite in front of each id that two suites share, as with one suite a browser. Other ids go without, since
/// a suite's name often changes with the shard or the hour.
fn tell_suites_apart(parsed: &mut Parsed, suites: &[Suite]) {
    if suites.len() < 2 {
        return;
    }
    let path_of = |at: usize| &suites[suites.partition_point(|suite| suite.first_test <= at) - 1].path;
    let mut first = HashMap::with_capacity(parsed.tests.len());
    let firsts: Vec<usize> =
        parsed.tests.iter().enumerate().map(|(at, test)| *first.entry(test.id.as_str()).or_insert(at)).collect();
    let differs = |&(at, &first): &(usize, &usize)| at != first && path_of(at) != path_of(first);
    let shared: HashSet<usize> = firsts.iter().enumerate().filter(differs).map(|(_, &first)| first).collect();
    for (at, test) in parsed.tests.iter_mut().enumerate().filter(|(at, _)| shared.contains(&firsts[*at])) {
        let path = path_of(at);
        // An id without a class already starts with its innermost suite.
        let innermost = path.rsplit("::").next().unwrap_or("");
        let rest = test.id.as_str().strip_prefix(innermost).and_then(|rest| rest.strip_prefix("::"));
        let id = id::join(path, rest.unwrap_or(test.id.as_str()));
        test.name = test.name.take().or_else(|| Some(test.id.to_string()));
        test.id = id.into();
    }
}

fn warn_of_namesakes(parsed: &mut Parsed) {
    let failed: HashSet<&str> =
        parsed.tests.iter().filter(|test| test.ended_failed()).map(|test| test.id.as_str()).collect();
    let namesake =
        parsed.tests.iter().find(|test| failed.contains(test.id.as_str()) && test.outcome() == Outcome::Passed);
    if let Some(test) = namesake {
        parsed.warnings.push(format!(
            "`{}` both passes and fails, and nothing marks a retry, so it counts as failed; give each test its own \
             name, or have the runner write retries as <flakyFailure>",
            text::cut(test.id.as_str(), 200)
        ));
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&super::Junit, path)));
    }
}
