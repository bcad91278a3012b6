//! What `TextTestRunner` prints. Docstrings and a test's own output land between its name and its status, so the
//! closing tracebacks and counts outrank the lines of `-v`.

use flakehost_plugin::{Attempt, Confidence, Ending, Outcome, Parsed, Results, Totals, text};

use crate::{id, regrtest};

pub const MARKERS: [&str; 8] = [
    " tests in ",
    "Ran 1 test in ",
    ") ... ok",
    ") ... FAIL",
    ") ... ERROR",
    "=\nFAIL: ",
    "=\nERROR: ",
    regrtest::RESULT,
];
pub const DIED: &str = "Python ended while this test was running";

flakehost_plugin::patterns! {
    /// `Ran 4 tests in 0.005s`
    RAN = r"^Ran (\d+) tests? in -?\d+\.\d+s$";
    /// `test_change (tests.test_till.Till.test_change)`, and what follows
    TEST = r"^([\w.]+) \(([\w.<>-]*)\)(.*)$";
    /// `FAIL: `, or `ERROR [0.012s]: ` from xmlrunner, and what follows
    HEADING = r"^(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (.+)$";
}

fn is_rule(line: &str, rule: char) -> bool {
    line.len() == 70 && line.chars().all(|c| c == rule)
}

/// The method, id and remainder of a line that starts a test under `-v`.
fn started(line: &str) -> Option<(&str, String, &str)> {
    let found = line.contains(" (").then(|| TEST.captures(line))??;
    let (method, owner, rest) = (found.get(1)?.as_str(), &found[2], found.get(3)?.as_str());
    let is_test = method.starts_with("test") || rest.starts_with(" ...") || owner.ends_with(&format!(".{method}"));
    let is_dotted = owner.contains('.') && !owner.starts_with(|c: char| c.is_ascii_digit());
    (is_test && (is_dotted || id::is_fixture(method)) && (rest.is_empty() || rest.starts_with(" ...")))
        .then(|| (method, id::of(method, owner), rest))
}

/// Before Python 3.11, a test whose subtests failed printed no status, and the next one began on its line.
fn started_after_others(line: &str) -> Option<(&str, String, &str)> {
    started(&line[line.rfind("... test")? + "... ".len()..])
}

fn status(line: &str) -> Option<Outcome> {
    let status = line.rsplit(" ... ").next()?;
    match status.split(" (").next()? {
        "ok" => Some(Outcome::Passed),
        "FAIL" | "unexpected success" => Some(Outcome::Failed),
        "ERROR" => Some(Outcome::Errored),
        "expected failure" | "skip" | "SKIP" => Some(Outcome::Skipped),
        _ => (status.contains("skipped '") || status.contains("skipped \"")).then_some(Outcome::Skipped),
    }
}

pub fn detect(log: &str) -> Confidence {
    let any = |literal, test: fn(&str) -> bool| text::lines_with(log, literal).any(|line| test(line.trim_end()));
    let is_heading = |line: &str| HEADING.captures(line).is_some_and(|found| started(&found[2]).is_some());
    Confidence::sure_if(
        any("Ran ", |line| RAN.is_match(line))
            || any(") ... ", |line| started(line).is_some() && status(line).is_some())
            || any(regrtest::RESULT, |line| line.starts_with(regrtest::RESULT))
            || any("FAIL: ", is_heading)
            || any("ERROR: test", is_heading),
    )
}

/// One traceback: its test, its outcome, and its lines once the rule under the heading has passed.
struct Block<'a> {
    id: String,
    outcome: Outcome,
    lines: Option<Vec<&'a str>>,
}

#[derive(Default)]
struct Run<'a> {
    started: Vec<(String, Option<Outcome>)>,
    blocks: Vec<Block<'a>>,
    in_block: bool,
    /// Failed fixtures, which `Ran` does not count.
    fixtures: u64,
    /// Whether a fixture kept tests from running.
    lost_tests: bool,
    ran: Option<u64>,
}

impl<'a> Run<'a> {
    fn read(&mut self, line: &'a str, previous: &str) {
        if let Some(found) = previous.ends_with('=').then(|| HEADING.captures(line)).flatten() {
            let (method, id) = match TEST.captures(&found[2]) {
                Some(test) => (test[1].to_owned(), id::of(&test[1], &test[2])),
                // nose prints the id itself, and a doctest its file.
                None => (String::new(), found[2].split(" (").next().unwrap_or("").to_owned()),
            };
            self.fixtures += u64::from(id::is_fixture(&method));
            self.lost_tests |= id::is_fixture(&method) && method.starts_with("setUp");
            let outcome = if &found[1] == "ERROR" { Outcome::Errored } else { Outcome::Failed };
            let lines = found[1].starts_with('U').then(|| vec!["unexpected success"]);
            self.in_block = true;
            self.blocks.push(Block { id, outcome, lines });
        } else if let Some(block) = self.blocks.last_mut().filter(|_| self.in_block) {
            match &mut block.lines {
                Some(lines) if !is_rule(line, '-') && !is_rule(line, '=') => lines.push(line),
                None if is_rule(line, '-') => block.lines = Some(Vec::new()),
                _ => {}
            }
        } else if let Some((method, id, rest)) = started_after_others(line).or_else(|| started(line)) {
            if !id::is_fixture(method) {
                self.started.push((id, status(rest)));
            }
        } else if let (Some((_, known)), Some(status)) = (self.started.last_mut(), status(line)) {
            *known = Some(status).max(known.filter(|known| *known != Outcome::Passed || status != Outcome::Skipped));
        }
    }

    fn finish(self, verdict: Option<&str>) -> Option<Parsed> {
        if self.started.is_empty() && self.blocks.is_empty() && self.ran.is_none() {
            return None;
        }
        let count = |label: &str| {
            let parts = verdict.and_then(|verdict| verdict.split_once('(')).map_or("", |(_, parts)| parts);
            let value = parts.split([',', ')']).find_map(|part| part.trim().strip_prefix(label)?.strip_prefix('='));
            value.and_then(|value| value.parse::<u32>().ok()).map_or(0, u64::from)
        };
        let counted = count("failures") + count("errors") + count("unexpected successes");
        let all_shown = verdict.is_some() && self.blocks.len() as u64 >= counted;
        let mut results = Results::default();
        let last = self.started.len().saturating_sub(1);
        for (at, (id, shown)) in self.started.into_iter().enumerate() {
            let attempt = match shown {
                Some(Outcome::Skipped) => Outcome::Skipped.into(),
                _ if all_shown => Outcome::Passed.into(),
                Some(outcome) => outcome.into(),
                None if at == last && self.ran.is_none() && self.blocks.is_empty() => {
                    Attempt::new(Outcome::Crashed, DIED)
                }
                None => continue,
            };
            results.record(id, attempt);
        }
        let failed = |results: &Results| results.tests().iter().filter(|test| test.ended_failed()).count() as u64;
        let blocks = self.blocks.len() as u64;
        for block in self.blocks {
            results.record(block.id, Attempt::new(block.outcome, &id::message(&block.lines.unwrap_or_default())));
        }
        let (Some(ran), Some(_)) = (self.ran, verdict) else { return Some(results.finish(Ending::CutOff)) };
        // The counts are of subtests, and ours of tests.
        let without_block = results.tests().iter().filter(|test| test.ended_failed() && test.message().is_none());
        let failed = failed(&results) + counted.saturating_sub(blocks + without_block.count() as u64);
        let skipped = count("skipped") + count("SKIP") + count("expected failures");
        let passed = ran.saturating_add(self.fixtures).saturating_sub(failed + skipped);
        results.count(Totals::new(passed, failed, skipped));
        Some(results.finish(if self.lost_tests { Ending::StoppedEarly } else { Ending::Finished }))
    }
}

pub fn parse(log: &str) -> Parsed {
    let (mut runs, mut first_rerun) = (Vec::new(), None);
    let (mut run, mut previous) = (Run::default(), "");
    // What pytest quotes from a failed test's output is not a run of its own.
    let mut is_quoted = false;
    for (_, line) in text::lines(log) {
        let line = line.trim_end();
        if line.starts_with("--") && line.contains("- Captured std") {
            is_quoted = true;
        } else if is_quoted {
            is_quoted = !(line.starts_with("==") && line.contains(' '));
        } else if let Some(found) = line.starts_with("Ran ").then(|| RAN.captures(line)).flatten() {
            if run.ran.is_some() {
                runs.extend(std::mem::take(&mut run).finish(None));
            }
            (run.ran, run.in_block) = (found[1].parse().ok(), false);
        } else if run.ran.is_some() && is_verdict(line) {
            runs.extend(std::mem::take(&mut run).finish(Some(line)));
        } else if regrtest::starts_reruns(line) {
            runs.extend(std::mem::take(&mut run).finish(None));
            first_rerun = first_rerun.or(Some(runs.len()));
        } else {
            run.read(line, previous);
        }
        previous = line;
    }
    runs.extend(run.finish(None));
    let reruns = runs.split_off(first_rerun.unwrap_or(runs.len()));
    regrtest::conclude(log, id::join(runs), reruns)
}

fn is_verdict(line: &str) -> bool {
    ["OK", "FAILED", "NO TESTS RAN"].contains(&line.split(" (").next().unwrap_or(line))
}
