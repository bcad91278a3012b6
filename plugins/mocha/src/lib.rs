//! Mocha: its console, JSON and XML reporters. An id is the full title, as `--grep` sees it.

mod report;

use flakehost_plugin::drive::{
    Command, FailureExit, Invocation, Project, Request, Snippet, Suggestion, Unsupported, WORKER_SPLIT, Want,
};
use flakehost_plugin::shared::js::{self, Plan, Words, outline};
use flakehost_plugin::{Confidence, Format, Hook, Info, Input, Parsed, Plugin, Results, TestId, text};

#[derive(Default)]
pub struct Mocha;

flakehost_plugin::register!(Mocha);

const PROGRAMS: [&str; 3] = ["mocha", "_mocha", "ts-mocha"];
const CONFIGS: [&str; 7] =
    ["package.json", ".mocharc.js", ".mocharc.cjs", ".mocharc.json", ".mocharc.jsonc", ".mocharc.yaml", ".mocharc.yml"];

const REPORTING_FLAGS: &str = "-R= --reporter= -O= --reporter-option= --reporter-options= -c --color --colors \
    --no-color --no-colors --full-trace --inline-diffs --diff --no-diff --slow=";

impl Plugin for Mocha {
    fn info(&self) -> Info {
        Info::new("mocha", env!("CARGO_PKG_VERSION"))
            .about("Mocha: console, JSON, xunit and mocha-junit-reporter")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers([" passing ("])
            .reads(CONFIGS)
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Json => report::is_json(input.text),
            Format::Xml => report::is_xml(input),
            _ => text::lines_with(input.text, " passing (").any(|line| outline::is_summary(line.trim_end())),
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        match input.format {
            Format::Json => report::json(input),
            Format::Xml => report::xml(input),
            _ => {
                let mut results = Results::default();
                let ending = outline::read(&js::repair(input.text), "", &mut results);
                results.finish(ending)
            }
        }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        Confidence::sure_if(command.find(&PROGRAMS).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        flakehost_pauses::drive_node(request, |request| flakehost_leaks::drive_node(request, drive, |_| {}))
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let names = js::distinct(tests.iter().map(pattern)).join("|");
        let text = format!("\"grep\": {},\n\"invert\": true\n", js::quote(&format!("^({names})$")));
        (!tests.is_empty())
            .then(|| Snippet::new(".mocharc.json", text, "`invert` also turns round any other `--grep`."))
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "mocha", "mocha")
    }
}

fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let plan = Plan::of("Mocha", request, |want| !matches!(want, Want::Units(_)))?;
    let mut invocation = Invocation::new(&request.command.argv);
    invocation.goes_on = js::is_measured(request);
    invocation.failure_exit =
        if uses(request, "posix-exit-codes") { FailureExit::Codes(vec![1]) } else { FailureExit::Count };
    if request.earlier_order().is_some() && (uses(request, "parallel") || request.command.has_flag(&["-p"])) {
        invocation.order_not_kept = Some(WORKER_SPLIT.into());
    }
    let sealed = request.command.sealed;
    let mut words = if sealed { Words::default() } else { Words::of(request, &PROGRAMS, &["npx", "mocha"])? };
    if !sealed {
        steer(request, &plan, &mut words)?;
    }
    if plan.needs_helper() {
        plan.install(&mut invocation);
    }
    if plan.needs_helper() || !request.for_people {
        words.add([format!("--require={}", request.scratch_path("listener.cjs"))]);
        invocation.files.insert("listener.cjs".into(), include_str!("../helper/listener.cjs").into());
        invocation.reports.push("mocha-*.json".into());
    }
    if !sealed {
        invocation.argv = words.join();
    } else if !request.for_people {
        words.preload(request, "mocha", &[], &mut invocation);
    }
    Ok(invocation)
}

/// What `--grep` must match. A hook runs when the tests of its group do.
fn pattern(test: &TestId) -> String {
    outline::hook_group(test.as_str()).map_or_else(|| js::escape(test.as_str()), |group| js::escape(group) + ".*")
}

/// Whether this option is on the command line, or mentioned in Mocha's configuration.
fn uses(request: &Request, option: &str) -> bool {
    request.command.has_flag(&[&format!("--{option}")]) || is_configured(request, option)
}

fn is_configured(request: &Request, option: &str) -> bool {
    let keys = [format!("{option}:"), format!("\"{option}\":"), format!("'{option}':")];
    CONFIGS.iter().any(|file| keys.iter().any(|key| request.project.mentions(file, key)))
}

fn steer(request: &Request, plan: &Plan, words: &mut Words) -> Result<(), Unsupported> {
    words.remove_switches(&["--watch", "-w"]);
    if request.keep_going {
        words.remove_switches(&["--bail", "-b"]);
        words.add((!request.for_people).then_some("--no-bail"));
    }
    if request.no_retries {
        words.remove_options(&["--retries"]);
        words.add(["--retries=0"]);
    }
    if let Some(workers) = plan.workers.or(plan.needs_helper().then_some(1)) {
        if workers > 1 && plan.needs_helper() {
            return Err(Unsupported::want("Mocha in parallel mode", &Want::Sequence(Vec::new())));
        }
        words.remove_switches(&["--parallel", "-p"]);
        words.remove_options(&["--jobs", "-j"]);
        words.add((workers > 1).then_some("--parallel"));
        words.add([format!("--jobs={workers}")]);
    }
    if let Some(tests) = &plan.chosen {
        // An id names no file, so the user's files stay.
        words.remove_options(&["--grep", "-g", "--fgrep", "-f"]);
        words.remove_switches(&["--invert", "-i"]);
        if !plan.needs_helper() {
            if is_configured(request, "fgrep") {
                return Err(Unsupported::new("Mocha takes no `--grep` beside the `fgrep` in its configuration"));
            }
            // A configured `invert` would run every test but these.
            words.add((!request.for_people || is_configured(request, "invert")).then_some("--no-invert"));
            words.add(["--grep".into(), js::any_of(request, tests.iter().map(pattern))]);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Mocha, path)));
    }

    #[test]
    fn only_replaces_the_pattern_and_runs_a_hooks_group() {
        let only = Want::Only(vec!["sum (1)".into(), "db \"before all\" hook for \"reads\"".into()]);
        let mut request = Request::new(Command::new(["mocha", "-g", "slow", "-i", "test/"]), vec![only]);
        request.for_people = true;
        assert_eq!(Mocha.drive(&request).unwrap().argv, ["mocha", "test/", "--grep", r"^\W*(db.*|sum\W\(1\))\W*$"]);
    }
}
