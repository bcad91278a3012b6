//! Playwright Test: its console, JSON and JUnit reporters. An id is `[project] › file's name › group › title`. It has
//! no folders, since the console counts them from the working folder and the reports from the tests' own.

mod console;
mod report;

use flakehost_plugin::drive::{
    Command, EnvMode, Invocation, Project, RANDOM_ORDER, Request, Snippet, Suggestion, Unsupported, WORKER_SPLIT, Want,
};
use flakehost_plugin::shared::js::{self, Plan, Words};
use flakehost_plugin::{Attempt, Confidence, Format, Framing, Hook, Info, Input, Outcome, Parsed, Plugin, TestId};

#[derive(Default)]
pub struct Playwright;

flakehost_plugin::register!(Playwright);

const SEPARATOR: &str = " › ";

const PACKAGES: [&str; 2] = ["@playwright/test", "playwright"];

/// The first version that has `--shuffle`.
const SHUFFLES_SINCE: (u32, u32) = (1, 64);

/// The key in a run's ordering that holds its number of workers, when it had several.
const WORKERS: &str = "workers";

const ONE_VALUE: &str = "-c -j -G -u --config --workers --grep-invert --reporter --add-reporter --browser --output \
    --global-timeout --max-failures --repeat-each --retries --timeout --trace --tsconfig --update-snapshots \
    --update-source-method --test-list-invert --last-failed-file";

const REPORTING_FLAGS: &str = "--reporter= --add-reporter= --quiet";

/// Where the console shows what the tests printed.
fn framing() -> Framing {
    let failure = r"  [0-9]+\) .*:[0-9]+:[0-9]+ › ";
    let summary = r"  [0-9]+ failed$";
    let output = r"Running [0-9]+ tests? using ";
    Framing::new(failure, summary).output(output)
}

impl Plugin for Playwright {
    fn info(&self) -> Info {
        Info::new("playwright", env!("CARGO_PKG_VERSION"))
            .about("Playwright Test: console, JSON and JUnit, with projects and retries")
            .id_pattern(" › ")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers([" test using ", " tests using ", " › "])
            .framing(framing())
            .reads(["package.json".into(), js::manifest(PACKAGES[0]), js::manifest(PACKAGES[1])])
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
            _ => console::parse(input),
        }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        let next = command.find(&["playwright"]).and_then(|at| command.argv.get(at + 1));
        Confidence::sure_if(next.is_some_and(|word| word == "test"))
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        let can = |want: &Want| {
            matches!(want, Want::Only(_) | Want::Workers(_) | Want::List | Want::Shuffled(_) | Want::SameOrder(_))
        };
        let plan = Plan::of("Playwright", request, can)?;
        let mut invocation = Invocation::new(&request.command.argv).fails_with([1]);
        if let Some(order) = request.earlier_order() {
            let is_shuffled = request.command.argv.iter().any(|word| word == "--shuffle");
            let lost = is_shuffled.then_some(RANDOM_ORDER).or(order.ordering.get(WORKERS).map(|_| WORKER_SPLIT));
            invocation.order_not_kept = lost.map(String::from);
        }
        if !request.for_people {
            invocation.env("PW_TEST_REPORTER", EnvMode::Set, request.scratch_path("reporter.cjs"));
            // After a failure the HTML reporter would otherwise serve its page until it is stopped.
            invocation.env("PLAYWRIGHT_HTML_OPEN", EnvMode::Set, "never");
            invocation.files.insert("reporter.cjs".into(), include_str!("../helper/reporter.cjs").into());
            invocation.reports.push("playwright-*.json".into());
        }
        if request.command.sealed {
            return Ok(invocation);
        }
        let mut words = Words::of(request, &["playwright"], &["npx", "playwright", "test"])?;
        words.subcommand(&["test"]);
        if request.keep_going {
            words.remove_switches(&["-x"]);
            words.remove_options(&["--max-failures"]);
            words.add((!request.for_people).then_some("--max-failures=0"));
        }
        if request.no_retries {
            words.remove_options(&["--retries"]);
            words.add(["--retries=0"]);
        }
        if let Some(workers) = plan.workers {
            words.remove_options(&["--workers", "-j"]);
            words.add([format!("--workers={workers}")]);
        }
        if let Some(seed) = plan.shuffle {
            let version = PACKAGES.iter().find_map(|package| js::version(&request.project, package));
            if version.is_some_and(|version| version < SHUFFLES_SINCE) {
                return Err(Unsupported::want("Playwright before 1.64", &Want::Shuffled(seed)));
            }
            words.remove_switches(&["--shuffle"]);
            words.add([format!("--shuffle={seed}")]);
        }
        words.add(plan.list.then_some("--list"));
        if request.earlier_order().is_some() {
            // This reads the failures of the latest run, which is by now a retry.
            words.remove_switches(&["--last-failed"]);
        }
        if let Some(tests) = plan.chosen {
            words.remove_options(&["--grep", "-g", "--shard", "--test-list"]);
            words.remove_switches(&["--last-failed", "--only-changed"]);
            words.remove_positionals(|flag| {
                if flag == "--project" { usize::MAX } else { js::is_among(flag, ONE_VALUE).into() }
            });
            // Naming the files spares loading the others. They go first, or `--project` would swallow them.
            let files = js::distinct(tests.iter().map(|test| format!("{}$", js::escape(parts(test).1))));
            words.args.splice(..0, files);
            words.add(["--grep".into(), pattern(&tests)]);
        }
        invocation.argv = words.join();
        Ok(invocation)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let text = format!("grepInvert: {},\n", pattern(tests));
        (!tests.is_empty()).then(|| Snippet::new("playwright.config.ts", text, ""))
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        js::suggest(project, "@playwright/test", "playwright test")
    }
}

/// The id of a test. Tags are left out, as only the console shows them all.
fn id(project: &str, file: &str, titles: &str) -> TestId {
    let project = (!project.is_empty()).then(|| format!("[{project}]"));
    let place = project.as_deref().into_iter().chain([js::file_name(file)]);
    place.chain(titles.split(SEPARATOR).map(without_tags)).collect::<Vec<_>>().join(SEPARATOR).into()
}

fn without_tags(mut title: &str) -> &str {
    while let Some((before, _)) = title.rsplit_once(' ').filter(|(_, word)| word.starts_with('@')) {
        title = before;
    }
    title.trim_end()
}

fn leaf(id: &TestId) -> &str {
    id.as_str().rsplit(SEPARATOR).next().unwrap_or_default()
}

/// An id's project, file and titles.
fn parts(id: &TestId) -> (Option<&str>, &str, &str) {
    let named = id.as_str().strip_prefix('[').and_then(|rest| rest.split_once("] › "));
    let rest = named.map_or(id.as_str(), |(_, rest)| rest);
    let (file, titles) = rest.split_once(SEPARATOR).unwrap_or((rest, ""));
    (named.map(|(project, _)| project), file, titles)
}

/// A regular expression literal for `--grep`, which sees the project, the file, the titles and their tags, joined by
/// spaces. Written so, it is case-sensitive.
fn pattern(tests: &[TestId]) -> String {
    let one = |test| {
        let (project, file, titles) = parts(test);
        // A space in an id may stand for a tab or a line break.
        let titles: Vec<String> = titles.split(SEPARATOR).map(|title| js::escape(title).replace(' ', r"\W")).collect();
        let project = project.map(|project| js::escape(project) + " ").unwrap_or_default();
        format!(r"{project}(.*[\\\/])?{}\s+{}", js::escape(file), titles.join(r"( @\S+| ›)*\s+"))
    };
    format!(r"/^ *({})( +@\S+)*\s*$/", js::distinct(tests.iter().map(one)).join("|"))
}

fn failure<'a>(lines: impl IntoIterator<Item = &'a str>) -> Attempt {
    let is_footer =
        |line: &str| ["Error Context: ", "attachment #"].iter().any(|start| line.trim_start().starts_with(start));
    let message = js::message(lines.into_iter().take_while(|line| !is_footer(line)));
    Attempt::new(if message.starts_with("Test timeout of ") { Outcome::TimedOut } else { Outcome::Failed }, &message)
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::kit;

    use super::*;

    #[test]
    fn fixtures() {
        insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Playwright, path)));
    }

    #[test]
    fn only_replaces_the_selection() {
        let command = Command::new("playwright test e2e -c a.ts -g old --project a b".split(' '));
        let request = Request::new(command, vec![Want::Only(vec!["[a] › x.ts › sum (1)".into()])]);
        let expected =
            r"playwright test x\.ts$ -c a.ts --project a b --grep /^ *(a (.*[\\\/])?x\.ts\s+sum\W\(1\))( +@\S+)*\s*$/";
        assert_eq!(Playwright.drive(&request).unwrap().argv.join(" "), expected);
    }

    #[test]
    fn only_a_version_that_can_is_asked_to_shuffle() {
        let shuffles = |version: &str| {
            let mut request = Request::new(Command::new(["playwright", "test"]), vec![Want::Shuffled(1)]);
            request.project.texts.insert(js::manifest("@playwright/test"), format!(r#"{{"version": "{version}"}}"#));
            Playwright.drive(&request).is_ok()
        };
        assert_eq!(["1.9.0", "1.63.2", "1.64.0", "2.0.0"].map(shuffles), [false, false, true, true]);
    }

    #[test]
    fn a_failed_step_counts_under_its_test() {
        let log = "  1) a.ts:3:1 › pays › open the form ──\n\n    Error: gone\n\n  1 failed\n    a.ts:3:1 › pays ──\n";
        let parsed = Playwright.parse(&Input::log(log));
        assert_eq!(parsed.tests.len(), 1);
        assert_eq!((parsed.tests[0].id.as_str(), parsed.tests[0].message()), ("a.ts › pays", Some("Error: gone")));
    }
}
