//! Jasmine on Node.js. An id is a spec's full name, as `--filter` sees it.

mod console;

use flakehost_plugin::drive::{
    Command, FailureExit, Invocation, Project, Request, Suggestion, Unsupported, WORKER_SPLIT, Want,
};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::{Attempt, Confidence, Framing, Hook, Info, Input, Outcome, Parsed, Plugin};

/// The plugin.
#[derive(Default)]
pub struct Jasmine;

flakehost_plugin::register!(Jasmine);

const SIDE_REPORT: &str = r#"{"flakehost":"jasmine""#;

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"Failures:\n1\) ";
    let summary = r"[0-9]+ specs?, [0-9]+ failure";
    let start = r"Started$";
    Framing::new(failure, summary).start(start).output(start)
}

impl Plugin for Jasmine {
    fn info(&self) -> Info {
        Info::new("jasmine", env!("CARGO_PKG_VERSION"))
            .about("Jasmine's console")
            .hooks([Hook::Parse, Hook::Drive, Hook::Suggest])
            .reporting_flags(["--color", "--no-color", "--reporter="])
            .markers(console::MARKERS)
            .framing(framing())
            .reads(["package.json".into(), js::manifest("jasmine")])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(input.text.starts_with(SIDE_REPORT) || input.is_log() && console::detect(input.text))
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input.text) } else { js::read_json(input.text, side_report) }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&["jasmine"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let can = |want: &Want| matches!(want, Want::Only(_) | Want::Shuffled(_) | Want::SameOrder(_));
        let plan = Plan::of("Jasmine", request, can)?;
        let is_old = js::version(&request.project, "jasmine").is_some_and(|(major, _)| major < 4);
        let mut invocation = Invocation::new(&request.command.argv).fails_with([if is_old { 1 } else { 3 }]);
        invocation.goes_on = js::is_measured(request);
        let sealed = request.command.sealed;
        let mut words = if sealed { Words::default() } else { Words::of(request, &["jasmine"], &["npx", "jasmine"])? };
        if request.command.has_flag(&["--parallel"]) {
            // The side report is not written, and the console does not show that a failure stopped the run.
            invocation.failure_exit = FailureExit::Unknown;
            invocation.order_not_kept = request.earlier_order().map(|_| WORKER_SPLIT.into());
            if let Some(seed) = plan.shuffle {
                return Err(Unsupported::want("Jasmine in parallel mode", &Want::Shuffled(seed)));
            }
        } else if !request.for_people {
            words.add([format!("--require={}", request.scratch_path("reporter.cjs"))]);
            invocation.files.insert("reporter.cjs".into(), include_str!("../helper/reporter.cjs").into());
            invocation.reports.push("jasmine-*.json".into());
        }
        if sealed {
            invocation.drop_seed(request);
            if !invocation.reports.is_empty() {
                words.preload(request, "jasmine", &[], &mut invocation);
            }
            return Ok(invocation);
        }
        if request.keep_going {
            words.remove_switches(&["--fail-fast"]);
        }
        // A seed is text to Jasmine, so its leading zeros count.
        let earlier =
            invocation.earlier_seed(request).and_then(|_| request.earlier_order()?.ordering.get("seed").cloned());
        if let Some(seed) = plan.shuffle.map(|seed| seed.to_string()).or(earlier) {
            words.remove_options(&["--random", "--seed"]);
            words.add(["--random=true".into(), format!("--seed={seed}")]);
        }
        if let Some(tests) = &plan.chosen {
            words.remove_options(&["--filter", "--filter-path"]);
            words
                .add([format!("--filter={}", js::any_of(request, tests.iter().map(|test| js::escape(test.as_str()))))]);
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "jasmine", "jasmine")
    }
}

fn side_report(mut parsed: Parsed) -> Parsed {
    parsed.tests.retain(|test| !test.attempts.is_empty());
    for attempt in parsed.tests.iter_mut().flat_map(|test| &mut test.attempts) {
        let message = attempt.message.take().unwrap_or_default();
        *attempt = if attempt.outcome.is_failure() { failure(&message) } else { attempt.outcome.into() };
    }
    parsed
}

fn failure(message: &str) -> Attempt {
    let outcome = match message {
        _ if message.starts_with("Error: Timeout - Async ") => Outcome::TimedOut,
        _ if message.starts_with("Not run because a beforeAll") => Outcome::Errored,
        _ => Outcome::Failed,
    };
    Attempt::new(outcome, message)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::drive::RunOrder;
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Jasmine, path)));
    }

    #[test]
    fn a_rerun_keeps_the_zeros_of_its_seed() {
        let order = RunOrder::new(Vec::new(), [("seed".into(), "00950".into())].into());
        let run = Jasmine.drive(&Request::new(Command::new(["jasmine"]), vec![Want::SameOrder(order)])).unwrap();
        assert_eq!(run.argv[2..], ["--random=true", "--seed=00950"]);
    }

    #[test]
    fn the_exit_code_for_failures_depends_on_the_version() {
        let mut request = Request::new(Command::new(["jasmine"]), Vec::new());
        assert_eq!(Jasmine.drive(&request).unwrap().failure_exit, FailureExit::Codes(vec![3]));
        request.project.texts.insert(js::manifest("jasmine"), r#"{"version": "3.10.0"}"#.into());
        assert_eq!(Jasmine.drive(&request).unwrap().failure_exit, FailureExit::Codes(vec![1]));
    }
}
