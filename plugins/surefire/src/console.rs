//! Maven's console: the results of each class, then the `Results:` of each module.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::shared::junit;
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals, patterns, text};

use crate::name;

pub const COUNTS: &str = "Tests run: ";
pub const BANNER: &str = " T E S T S";

patterns! {
    /// `Tests run: 8, Failures: 1, Errors: 0, Skipped: 1, Time elapsed: 0.1 s <<< FAILURE! - in shop.CartTest`
    CLASS = r"^Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+,(?: Flakes: \d+,)? Time elapsed: .*?(?: --? in (.+))?$";
    /// `Tests run: 7, Failures: 1, Errors: 0, Skipped: 1, Flakes: 2`
    TOTAL = r"^Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$";
    /// `shop.CartTest.adds -- Time elapsed: 0.1 s <<< FAILURE!`; a pass has no arrows
    CASE = r"^(.+?)(?: --| ) Time elapsed: [\d.,]+ s(?:ec)?(?: +<<< (FAILURE|ERROR)!)?$";
    /// `  CartTest>BaseTest.adds:17->helper:3 expected 2`, in the closing list
    LISTED = r"^([A-Z][\w$]*)(?:>[\w$]+)?\.([\w$]+)(?:(?::\d+|->[\w$.]+)+| »|$) ?(.*)";
    /// `  adds(shop.CartTest): expected 2`, in the closing list before 2.13
    OLD_LISTED = r"^(\S.*?\([\w$]+(?:\.[\w$]+)+\))(?:: (.*))?$";
}

pub fn detect(text: &str) -> bool {
    // Ant prints the same counts behind `[junit]`.
    let is_counts = |line: &str| [&CLASS, &TOTAL].iter().any(|pattern| pattern.is_match(without_level(line).0));
    text::lines_with(text, COUNTS).any(is_counts)
        || text::lines_with(text, BANNER).any(|line| without_level(line).0.trim() == BANNER.trim())
}

/// A line without Maven's `[INFO]` and any time or module before it, and whether it had one.
fn without_level(line: &str) -> (&str, bool) {
    let start = text::cut(line, 64);
    let end = |at: usize| {
        ["[INFO]", "[ERROR]", "[WARNING]", "[WARN]"]
            .iter()
            .find(|level| line[at..].starts_with(*level))
            .map(|level| at + level.len())
    };
    match start.match_indices('[').find_map(|(at, _)| end(at)) {
        Some(end) => (line[end..].strip_prefix(' ').unwrap_or(&line[end..]).trim_end(), true),
        None => (line.trim_end(), false),
    }
}

#[derive(Default, PartialEq)]
enum List {
    #[default]
    None,
    Failures,
    Flakes,
}

/// One execution of the plugin, in one module.
#[derive(Default)]
struct Execution {
    tests: Vec<Test>,
    index: HashMap<String, usize>,
    begun: bool,
    class: String,
    list: List,
    /// The closing list's failures. They lack their packages, so they serve only a log that is cut at the top.
    listed: Vec<(String, String)>,
    /// The test whose `Run 1:` lines follow.
    rerun: Option<String>,
}

impl Execution {
    /// Rows of one test can share its name, so a pass hides no failure: only the list of flakes proves a retry.
    fn note(&mut self, id: &str, attempt: Attempt) -> &mut Test {
        self.begun = true;
        let at = *self.index.entry(id.to_owned()).or_insert(self.tests.len());
        match self.tests.get_mut(at) {
            None => self.tests.push(Test::new(id, attempt)),
            Some(test) if test.ever_failed() => test.attempts.extend(attempt.outcome.is_failure().then_some(attempt)),
            Some(test) if attempt.outcome > test.outcome() => test.attempts = vec![attempt],
            Some(_) => {}
        }
        let (class, method) = name::split(id);
        self.tests[at].named(if method.is_empty() { class } else { method })
    }

    fn flake(&mut self, line: &str) {
        let Some((_, run)) = line.trim_start().strip_prefix("Run ").and_then(|rest| rest.split_once(": ")) else {
            if !line.is_empty() && !line.starts_with([' ', '\t']) {
                self.rerun = Some(name::printed(line, ""));
            }
            return;
        };
        let Some(id) = self.rerun.clone() else { return };
        let known = self.index.get(&id).map(|&at| &mut self.tests[at]).filter(|test| test.ever_failed());
        match (known, run) {
            (Some(test), "PASS") if test.ended_failed() => test.attempts.push(Outcome::Passed.into()),
            (Some(test), _) if run != "PASS" && !test.ended_failed() => {
                test.attempts.push(Attempt::new(Outcome::Failed, run))
            }
            (None, _) if run != "PASS" => _ = self.note(&id, Attempt::new(Outcome::Failed, run)),
            _ => {}
        }
    }

    fn list(&mut self, line: &str) {
        let line = line.trim_start();
        let line = line.strip_prefix("Run 1: ").unwrap_or(line);
        if let Some(found) = LISTED.captures(line) {
            self.listed.push((name::id(&found[1], &found[2]), found[3].to_owned()));
        } else if let Some(found) = OLD_LISTED.captures(line) {
            self.listed.push((name::printed(&found[1], ""), found.get(2).map_or("", |why| why.as_str()).to_owned()));
        }
    }

    fn finish(mut self, failed: u64) -> Vec<Test> {
        let short = |id: &str| (name::simple(name::split(id).0).to_owned(), name::bare(name::split(id).1).to_owned());
        let named = || self.tests.iter().filter(|test| test.ended_failed());
        if (named().count() as u64) < failed {
            let mut seen: HashSet<_> = named().map(|test| short(test.id.as_str())).collect();
            for (id, why) in std::mem::take(&mut self.listed) {
                if seen.insert(short(&id)) {
                    self.note(&id, Attempt::new(Outcome::Failed, &why));
                }
            }
        }
        self.tests
    }
}

pub fn parse(text: &str) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    let (mut execution, mut crashed) = (Execution::default(), false);
    let mut lines = text::lines(text).map(|(_, line)| without_level(line)).peekable();
    while let Some((line, has_level)) = lines.next() {
        if line.starts_with(COUNTS) {
            if TOTAL.is_match(line) {
                let count = |label| text::count_after(line, label);
                let (failed, skipped) = (count("Failures:").saturating_add(count("Errors:")), count("Skipped:"));
                let passed = count("Tests run:").saturating_sub(failed).saturating_sub(skipped);
                *parsed.totals.get_or_insert_default() += Totals::new(passed, failed, skipped);
                parsed.tests.extend(std::mem::take(&mut execution).finish(failed));
            } else if let Some(found) = CLASS.captures(line) {
                execution.begun = true;
                found.get(1).inspect(|class| execution.class = class.as_str().to_owned());
            }
        } else if let Some(class) = line.strip_prefix("Running ").filter(|class| !class.contains(' ')) {
            execution.class = class.to_owned();
        } else if line.contains(" Time elapsed: ")
            && let Some(found) = CASE.captures(line)
        {
            let id = name::printed(found[1].trim(), &execution.class);
            let attempt = if found.get(2).is_some() {
                let is_trace = |(line, has_level): &(&str, bool)| {
                    !has_level
                        && !line.contains("Time elapsed: ")
                        && !line.starts_with("Running ")
                        && !line.starts_with("Results")
                };
                let trace = std::iter::from_fn(|| lines.next_if(is_trace)).map(|(line, _)| line);
                Attempt::new(if id.contains('#') { Outcome::Failed } else { Outcome::Errored }, &message(trace))
            } else {
                Outcome::Passed.into()
            };
            execution.note(&id, attempt);
        } else if line == BANNER {
            execution.begun = true;
        } else if matches!(line, "Failures:" | "Errors:" | "Tests in error:") {
            execution.list = List::Failures;
        } else if let Some(first) = line.strip_prefix("Failed tests:") {
            execution.list = List::Failures;
            execution.list(first);
        } else if matches!(line, "Flakes:" | "Flaked tests:") {
            execution.list = List::Flakes;
        } else if !crashed
            && (line.contains("The forked VM terminated without") || line.contains("There was a timeout"))
            && has_level
        {
            crashed = true;
            let at = line.find("The forked VM").or_else(|| line.find("There was a timeout")).unwrap_or(0);
            parsed.errors.push(line[at..].to_owned());
        } else if line == "Crashed tests:" {
            let error = lines.peek().map(|(class, _)| format!("the JVM died in {class}"));
            parsed.errors.extend(error.filter(|error| !parsed.errors.contains(error)));
        } else if line.starts_with("Failed to execute goal ") && !is_about_tests(line) {
            parsed.errors.push(text::cut(line, 500).to_owned());
        } else if has_level && line.ends_with(" SKIPPED") && (line.contains("..") || line.len() > 55) {
            // A module in the reactor's summary, which Maven left out after a failure.
            parsed.ending = parsed.ending.max(Ending::StoppedEarly);
        } else if execution.list == List::Flakes {
            execution.flake(line);
        } else if execution.list == List::Failures {
            execution.list(line);
        }
    }
    if crashed {
        parsed.ending = Ending::StoppedEarly;
    }
    if execution.begun || parsed.totals.is_none() {
        parsed.ending = Ending::CutOff;
    }
    parsed.tests.extend(execution.finish(u64::MAX));
    parsed
}

/// Since Surefire 3, nothing follows the project's name when tests failed.
fn is_about_tests(line: &str) -> bool {
    (line.contains("-surefire-plugin:") || line.contains("-failsafe-plugin:"))
        && (line.contains("There are test failures") || line.ends_with(':'))
}

/// The exception and its causes. The trace ends at the first blank line after a frame; test output may follow.
fn message<'a>(trace: impl Iterator<Item = &'a str>) -> String {
    let mut framed = false;
    let own = trace.take_while(|line| {
        framed |= line.trim_start().starts_with("at ");
        !(framed && line.is_empty())
    });
    junit::message("", &own.collect::<Vec<_>>().join("\n"))
}
