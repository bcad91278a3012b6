//! Node's own test runner: its spec, TAP and JUnit reporters. An id is the titles joined by ` > `, with no file,
//! which the console shows only for failures.

mod console;

use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Project, RANDOM_ORDER, Request, Suggestion, Unsupported, Want,
};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::shared::junit::{self, Repeats};
use flakehost_plugin::{Confidence, Format, Framing, Hook, Info, Input, Parsed, Plugin};

#[derive(Default)]
pub struct NodeTest;

flakehost_plugin::register!(NodeTest);

const PROGRAMS: [&str; 2] = ["node", "tsx"];

const REPORTING_FLAGS: &str = "--test-reporter= --test-reporter-destination=";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r" *not ok .*\n +---\n +duration_ms";
    let summary = r"# duration_ms ";
    let start = r"TAP version 13$";
    Framing::new(failure, summary).start(start).output(start)
}

impl Plugin for NodeTest {
    fn info(&self) -> Info {
        Info::new("node-test", env!("CARGO_PKG_VERSION"))
            .about("node --test: the spec, TAP and JUnit reporters")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers([" duration_ms ", " failing tests:", "failureType: '"])
            .framing(framing())
            .reads(["package.json"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Log => console::detect(input.text),
            _ => junit::head(input).is_some() && input.text.contains("<!-- duration_ms "),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() {
            return console::parse(input);
        }
        junit::parse(input, Repeats::Distinct, |case| {
            let titles: Vec<&str> = case.suites.iter().map(|suite| &*suite.name).chain([&*case.name]).collect();
            let mut test = case.test(titles.join(js::SEPARATOR));
            test.named(&case.name);
            let cause = case.failure().and_then(|failure| Some(failure.text().split_once("cause: ")?.1.to_owned()));
            if let (Some(cause), Some(last)) =
                (cause, test.attempts.last_mut().filter(|last| last.outcome.is_failure()))
            {
                *last = console::failure(&cause.lines().collect::<Vec<_>>());
            }
            test.into()
        })
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&PROGRAMS).is_some() && command.has_flag(&["--test"]))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        flakehost_pauses::drive_node(request, |request| {
            flakehost_leaks::drive_node(request, drive, |invocation| {
                invocation.files.insert("watch-leaks.cjs".into(), include_str!("../helper/watch-leaks.cjs").into());
                let option = format!("--require {}", js::quote(&request.scratch_path("watch-leaks.cjs")));
                invocation.env("NODE_OPTIONS", EnvMode::AppendWords, option);
            })
        })
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let uses = project.mentions("package.json", " --test\"") || project.mentions("package.json", " --test ");
        js::suggest(project, "", "node").filter(|_| uses)
    }
}

fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("node --test", request, |want| {
        matches!(want, Want::Only(_) | Want::RandomSeed(_) | Want::Workers(_) | Want::SameOrder(_))
    })?;
    let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
    invocation.goes_on = js::is_measured(request);
    let has = |flag| request.command.has_flag(&[flag]);
    if request.earlier_order().is_some() && has("--test-randomize") && !has("--test-random-seed") {
        invocation.order_not_kept = Some(RANDOM_ORDER.into());
    }
    if request.command.sealed {
        return Ok(invocation);
    }
    let mut words = Words::of(request, &PROGRAMS, &["node", "--test"])?;
    // Node reads no flag after the first file.
    let mut flags = Vec::new();
    if request.no_thresholds {
        words.remove_options(&["--test-coverage-lines", "--test-coverage-branches", "--test-coverage-functions"]);
    }
    if let Some(seed) = plan.random_seed {
        // Node passes --require on to the process of each file. To V8, a seed of 0 is none.
        let script = format!("require(\"node:v8\").setFlagsFromString(\"--random-seed={}\");\n", seed % (1 << 30) + 1);
        invocation.files.insert("seed.cjs".into(), script);
        flags.push(format!("--require={}", request.scratch_path("seed.cjs")));
    }
    if let Some(workers) = plan.workers {
        words.remove_options(&["--test-concurrency"]);
        flags.push(format!("--test-concurrency={workers}"));
    }
    if let Some(tests) = plan.chosen {
        if tests.iter().any(|test| js::is_script(test.as_str()) && !test.as_str().contains(' ')) {
            return Err(Unsupported::new("node --test cannot select a file by its name alone"));
        }
        words.remove_options(&["--test-name-pattern", "--test-shard"]);
        // A subtest exists only once its parent runs, so every title on the way must match, and any of them may
        // itself hold the separator.
        let titles = tests.iter().flat_map(|test| {
            let parts: Vec<&str> = test.as_str().split(js::SEPARATOR).collect();
            let runs = (1..=parts.len().min(3)).flat_map(|length| parts.windows(length));
            runs.map(|run| pattern(&run.join(js::SEPARATOR))).collect::<Vec<_>>()
        });
        flags.push(format!("--test-name-pattern={}", js::any_of(request, titles)));
    }
    words.args.splice(..0, flags);
    invocation.argv = words.join();
    Ok(invocation)
}

/// A pattern for a title. TAP spells a tab as `\t`, and a title may also hold those two characters.
fn pattern(title: &str) -> String {
    let either = |pattern: String, letter| pattern.replace(&format!(r"\\{letter}"), &format!(r"(\\{letter}|\W)"));
    ['b', 'f', 'n', 'r', 't', 'v'].into_iter().fold(js::escape(title), either)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&NodeTest, path)));
    }

    #[test]
    fn only_puts_its_pattern_before_the_files() {
        let command = Command::new(["node", "--test", "--test-name-pattern=old", "test/"]);
        let mut request = Request::new(command, vec![Want::Only(vec!["sum (1)".into()])]);
        request.for_people = true;
        assert_eq!(
            NodeTest.drive(&request).unwrap().argv,
            ["node", r"--test-name-pattern=^\W*(sum\W\(1\))\W*$", "--test", "test/"]
        );
    }

    #[test]
    fn newer_versions_print_errors_only_at_the_end() {
        let log = "▶ cart\n  ✖ pays (1.5ms)\n✖ cart (2.5ms)\nℹ fail 1\nℹ duration_ms 9.5\n\n✖ failing tests:\n\n\
            test at a.test.js:3:1\n✖ pays (1.5ms)\n  Error: declined\n";
        let parsed = NodeTest.parse(&Input::log(log));
        assert_eq!(parsed.tests.len(), 1);
        assert_eq!((parsed.tests[0].id.as_str(), parsed.tests[0].message()), ("cart > pays", Some("Error: declined")));
    }
}
