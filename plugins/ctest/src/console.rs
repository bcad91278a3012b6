//! Reads what `ctest` prints.

use std::collections::BTreeSet;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, Test, patterns, text};
use indexmap::IndexMap;

pub const MARKERS: [&str; 4] = ["Test project ", "% tests passed", "The following tests FAILED:", ".***"];

patterns! {
    /// `    Start  2: adds tax`
    START = r"^Start +(\d+): (.+)$";
    /// `2/5 Test  #2: adds tax ......***Failed    0.01 sec`; a repeat has no `2/5`
    RESULT = r"^(?:(\d+/\d+) +)?(?:Test|MemCheck) +#(\d+): (.+?) \.+ *(Passed |[\w ]*\*\*\*.*)";
    /// `  Test #1: adds`, from `ctest -N`
    LISTED = r"^Test +#(\d+): (.+?)(?: \(Disabled\))?$";
    /// `75% tests passed, 1 tests failed out of 4`
    SUMMARY = r"^\d+% tests passed(?:, \d+ tests? failed)? out of \d+";
    /// `  6 - hangs (Timeout)`, perhaps followed by labels
    FAILED = r"^(\d+) - (.+) \(([^()]+)\)[^()]*$";
    /// `cart_test.cc:8: Failure`
    FAILURE_LINE = r"(?i)\b(?:fail(?:ed|ure)|error|exception|assert\w*|panic\w*|fatal)\b|\wError\b";
    /// `[       OK ] Cart.Adds (0 ms)`
    PROGRESS = r"^\[(?:[-=]{10}| RUN +| +OK | +PASSED +)\]";
}

pub fn detect(log: &str) -> bool {
    let has = |marker, pattern: &flakehost_plugin::regex::Regex| {
        text::lines_with(log, marker).any(|line| pattern.is_match(line.trim()))
    };
    has("% tests passed", &SUMMARY)
        || has(" Test ", &RESULT)
        || log.contains("The following tests FAILED:")
        || log.contains("Test project ") && (has("Start ", &START) || has(" #", &LISTED) || log.contains(NO_TESTS))
}

const NO_TESTS: &str = "No tests were found!!!";

/// A test's output from its first line that reads as a failure on, or its end when it has none.
pub fn message(output: &[&str]) -> String {
    let lines: Vec<&str> = output.iter().copied().filter(|l| !l.trim().is_empty() && !PROGRESS.is_match(l)).collect();
    let start = lines.iter().position(|line| FAILURE_LINE.is_match(line)).unwrap_or(lines.len().saturating_sub(10));
    text::dedent(lines.into_iter().skip(start).take(40))
}

/// The outcome for a status in a result line, in the closing list or in a report.
pub fn outcome(status: &str) -> Outcome {
    let status = status.rsplit("***").next().unwrap_or(status);
    match status.split_whitespace().next().unwrap_or("") {
        "Passed" => Outcome::Passed,
        "Skipped" => Outcome::Skipped,
        "Not" if status.contains("(Disabled)") => Outcome::Skipped,
        "Not" | "BAD_COMMAND" => Outcome::Errored,
        "Timeout" => Outcome::TimedOut,
        "Failed" | "" => Outcome::Failed,
        _ => Outcome::Crashed,
    }
}

/// One test of a run, which may share its name with another.
#[derive(Default)]
struct Entry<'a> {
    name: &'a str,
    tries: Vec<(Outcome, Vec<&'a str>)>,
    /// What `-V` has shown of the try that is under way.
    running: Option<Vec<&'a str>>,
}

#[derive(Default)]
struct Run<'a> {
    entries: IndexMap<&'a str, Entry<'a>>,
    /// The number of the test whose output follows its result.
    printing: Option<&'a str>,
    /// The two halves of the latest `2/5`.
    reached: usize,
    planned: usize,
    start: usize,
    end: Option<usize>,
    in_closing_list: bool,
}

pub fn parse(log: &str) -> Parsed {
    let mut runs = Vec::new();
    let mut run = Run::default();
    for (at, raw) in text::lines(log) {
        let line = raw.trim();
        if line.starts_with("Test project ") || run.end.is_some() && line.starts_with("Start ") && START.is_match(line)
        {
            runs.push(std::mem::replace(&mut run, Run { start: at, ..Run::default() }));
        }
        run.read(raw, at);
    }
    runs.push(run);
    runs.retain(|run| !run.entries.is_empty() || run.end.is_some());

    let mut parsed = Parsed::new(Vec::new(), runs.iter().map(Run::ending).max().unwrap_or(Ending::CutOff));
    let mut latest = Results::default();
    for (index, run) in runs.iter().enumerate() {
        let next = runs.get(index + 1).map_or(log.len(), |next| next.start);
        parsed.owned.push(run.start..run.end.unwrap_or(next));
        // `ctest || ctest --rerun-failed` is a retry; any other second run may be of another build.
        let failed: BTreeSet<&str> =
            latest.tests().iter().filter(|t| t.ended_failed()).map(|t| t.id.as_str()).collect();
        let retry = failed.len() < latest.tests().len() && failed == run.entries.values().map(|e| e.name).collect();
        if !retry {
            parsed.tests.extend(std::mem::take(&mut latest).finish(Ending::Finished).tests);
        }
        let mut seen = BTreeSet::new();
        for test in run.entries.values().filter_map(Entry::test) {
            if seen.insert(test.id.clone()) {
                test.attempts.into_iter().for_each(|attempt| _ = latest.attempt(test.id.clone(), attempt));
            } else {
                parsed.tests.push(test);
            }
        }
    }
    parsed.tests.extend(latest.finish(Ending::Finished).tests);
    let unbuilt = parsed.tests.iter().filter(|test| test.id.as_str().contains("_NOT_BUILT"));
    parsed.errors = unbuilt.map(|test| format!("{} stands for a test program that was not built", test.id)).collect();
    parsed
}

impl<'a> Run<'a> {
    fn read(&mut self, raw: &'a str, at: usize) {
        let line = raw.trim();
        if line == "The following tests FAILED:" {
            (self.in_closing_list, self.end) = (true, self.end.or(Some(at)));
        } else if self.in_closing_list {
            match FAILED.captures(line).map(|found| found.extract()) {
                Some((_, [number, name, status])) if self.entry(number, name).tries.is_empty() => {
                    self.entry(number, name).tries.push((outcome(status), Vec::new()));
                    self.entry(number, name).running = None;
                }
                Some(_) => {}
                // Standard error's "Errors while running CTest" can land inside the list.
                None => {
                    self.in_closing_list = line.is_empty()
                        || line.contains("CTest")
                        || line.contains("--rerun")
                        || line.starts_with("Output from")
                }
            }
        } else if self.end.is_some() {
        } else if line.starts_with("Start ")
            && let Some((_, [number, name])) = START.captures(line).map(|c| c.extract())
        {
            self.entry(number, name).running = Some(Vec::new());
            self.printing = None;
        } else if line.contains(" #")
            && let Some(found) = RESULT.captures(line)
        {
            let part = |group| found.get(group).map_or("", |part| part.as_str());
            if let Some((reached, planned)) = part(1).split_once('/') {
                (self.reached, self.planned) = (reached.parse().unwrap_or(0), planned.parse().unwrap_or(0));
            }
            self.printing = Some(part(2));
            let entry = self.entry(part(2), part(3));
            entry.tries.push((outcome(part(4)), entry.running.take().unwrap_or_default()));
        } else if line.contains("% tests passed") && SUMMARY.is_match(line)
            || line == NO_TESTS
            || self.printing.is_none() && line.starts_with("Total Tests: ")
        {
            self.end = Some(at);
        } else if self.printing.is_none()
            && line.starts_with("Test ")
            && let Some((_, [number, name])) = LISTED.captures(line).map(|c| c.extract())
        {
            self.entry(number, name).tries.push((Outcome::Skipped, Vec::new()));
        } else {
            self.keep_output(raw);
        }
    }

    fn entry(&mut self, number: &'a str, name: &'a str) -> &mut Entry<'a> {
        self.entries.entry(number).or_insert_with(|| Entry { name, ..Entry::default() })
    }

    fn keep_output(&mut self, line: &'a str) {
        if let Some((number, rest)) = line.split_once(": ")
            && let Some(output) = self.entries.get_mut(number).and_then(|entry| entry.running.as_mut())
        {
            if !["Test command: ", "Working Directory: ", "Test timeout "].iter().any(|own| rest.starts_with(own)) {
                output.push(rest);
            }
        } else if line.starts_with("The following tests passed:")
            || line.strip_prefix("test ").is_some_and(|n| n.parse::<u32>().is_ok())
        {
            self.printing = None;
        } else if let Some((outcome, output)) =
            self.printing.and_then(|number| self.entries.get_mut(number)?.tries.last_mut())
            && outcome.is_failure()
        {
            output.push(line);
        }
    }

    fn ending(&self) -> Ending {
        match self.end {
            None => Ending::CutOff,
            Some(_) if self.reached < self.planned => Ending::StoppedEarly,
            Some(_) => Ending::Finished,
        }
    }
}

impl Entry<'_> {
    fn test(&self) -> Option<Test> {
        let unfinished = self.running.iter().map(|output| (Outcome::Crashed, output));
        let mut attempts =
            self.tries.iter().map(|(outcome, output)| (*outcome, output)).chain(unfinished).map(|(outcome, output)| {
                if outcome.is_failure() { Attempt::new(outcome, &message(output)) } else { outcome.into() }
            });
        let mut test = Test::new(self.name, attempts.next()?);
        test.attempts.extend(attempts);
        Some(test)
    }
}
