//! Reads what `bazel test` prints.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::text::{self, count_after, count_before};
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, Totals, patterns};

pub const MARKERS: [&str; 7] = [
    " out of ",
    "= Test output for ",
    "FAIL: //",
    " PASSED in ",
    " FAILED in ",
    "FAILED TO BUILD",
    "Couldn't start the build",
];

/// A count in a log must not decide how much memory is taken; Bazel itself allows ten attempts.
const MAX_ATTEMPTS: u64 = 100;

patterns! {
    /// `//shop:cart_test   (cached) PASSED in 0.1s`
    STATUS = r"^((?:@[^/\s]*)?//\S*:\S+) +(\((?:\d+/\d+ )?cached\) )?(PASSED|FLAKY|TIMEOUT|FAILED TO BUILD|FAILED|NO STATUS|SKIPPED|INCOMPLETE|REMOTE[ _]FAILURE)\b(.*)";
    /// `FAIL: //shop:cart_test (Exit 1) (see /out/test.log)`
    NOTICE = r"^(FAIL|TIMEOUT): ((?:@[^/\s]*)?//\S*:\S+) \(";
    /// `==================== Test output for //shop:cart_test (shard 1 of 2):`
    OUTPUT = r"^=+ Test output for (\S+?)(?: \(.*\))?:$";
    /// `Executed 2 out of 3 tests: 2 tests pass and 1 fails locally.`
    SUMMARY = r"^Executed \d+ out of \d+ tests?: ";
    /// `--- FAIL: TestAdds (0.00s)`, `E   AssertionError` or `cart_test.cc:8: Failure`
    FAILURE_LINE = r"FAIL|Failure|Error\b|Exception\b|\berror:|panic";
}

pub fn detect(log: &str) -> bool {
    let lines = |marker| text::lines_with(log, marker).map(str::trim);
    lines("Executed ").any(|line| SUMMARY.is_match(line))
        || lines("= Test output for ").any(|line| OUTPUT.is_match(line))
        || lines("FAIL: ").any(|line| NOTICE.is_match(line))
        || ["PASSED in ", "FAILED "].into_iter().flat_map(lines).any(|line| STATUS.is_match(line))
        || log.contains("Couldn't start the build. Unable to run tests")
}

/// One `bazel test` command.
#[derive(Default)]
struct Run<'a> {
    start: usize,
    results: Results,
    /// Failures announced on the way, which stand unless the closing list says otherwise.
    notices: Vec<(&'a str, Outcome)>,
    outputs: HashMap<&'a str, Vec<&'a str>>,
    printing: Option<&'a str>,
    unfinished: bool,
}

pub fn parse(log: &str) -> Parsed {
    let mut parsed = Parsed::default();
    let mut endings = Vec::new();
    let mut run = Run::default();
    for (at, raw) in text::lines(log) {
        let line = raw.trim();
        if line.starts_with("Executed ") && SUMMARY.is_match(line) {
            let totals = totals(line);
            let skipped = line.contains(" skipped");
            endings.push(if run.unfinished || skipped && !run.names_skips() {
                Ending::StoppedEarly
            } else {
                Ending::Finished
            });
            *parsed.totals.get_or_insert_default() += totals;
            std::mem::replace(&mut run, Run { start: at, ..Run::default() }).close(at, &mut parsed);
        } else if line.starts_with("INFO: Analy") && run.is_empty() {
            run.start = at;
        } else {
            run.read(raw);
        }
    }
    if !run.is_empty() {
        endings.push(Ending::CutOff);
        run.close(log.len(), &mut parsed);
    }
    parsed.ending = endings.into_iter().max().unwrap_or(Ending::CutOff);
    parsed
}

/// A cached pass did not run, so it counts as skipped.
fn totals(summary: &str) -> Totals {
    let sum = |words: &[&str]| words.iter().map(|word| count_before(summary, word)).fold(0, u64::saturating_add);
    let failed = sum(&["fails locally", "fail locally", "fails remotely", "fail remotely"]);
    let passed = sum(&["test passes", "tests pass"]).min(count_after(summary, "Executed").saturating_sub(failed));
    Totals::new(passed, failed, count_after(summary, "out of").saturating_sub(passed).saturating_sub(failed))
}

impl<'a> Run<'a> {
    fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.outputs.is_empty() && self.results.tests().is_empty() && !self.unfinished
    }

    fn names_skips(&self) -> bool {
        self.results.tests().iter().any(|test| test.outcome() == Outcome::Skipped)
    }

    fn read(&mut self, raw: &'a str) {
        let line = raw.trim();
        if line.starts_with("====")
            && let Some((_, [label])) = OUTPUT.captures(line).map(|found| found.extract())
        {
            self.printing = Some(label);
        } else if line.len() == 80 && line.bytes().all(|byte| byte == b'=') {
            self.printing = None;
        } else if let Some(label) = self.printing {
            self.outputs.entry(label).or_default().push(raw);
        } else if line.starts_with(['/', '@'])
            && let Some(found) = STATUS.captures(line)
        {
            let (label, status) = (&found[1], &found[3]);
            let replayed = found.get(2).is_some_and(|cached| cached.as_str() == "(cached) ");
            self.status(
                label,
                if replayed && matches!(status, "PASSED" | "FLAKY") { "SKIPPED" } else { status },
                &found[4],
            );
            if let Some(test) = self.results.get(label) {
                test.cached = replayed;
            }
        } else if line.starts_with(['F', 'T'])
            && let Some((_, [kind, label])) = NOTICE.captures(line).map(|found| found.extract())
        {
            self.notices.push((label, if kind == "FAIL" { Outcome::Failed } else { Outcome::TimedOut }));
        } else if line.starts_with("ERROR: Couldn't start the build")
            || line.starts_with("ERROR: Build did NOT complete")
            || line.starts_with("FAILED: Build did NOT complete")
        {
            self.results.error(line);
            self.unfinished = true;
        }
    }

    fn status(&mut self, label: &str, status: &str, details: &str) {
        let outcome = match status {
            "PASSED" => Outcome::Passed,
            "FLAKY" => {
                for _ in 0..count_after(details, "failed in").clamp(1, MAX_ATTEMPTS) {
                    self.results.attempt(label, Outcome::Failed);
                }
                self.results.attempt(label, Outcome::Passed);
                return;
            }
            // "FAILED in 1 out of 4" counts shards as well as runs, so it proves no pass.
            "FAILED" => Outcome::Failed,
            "TIMEOUT" => Outcome::TimedOut,
            "SKIPPED" => Outcome::Skipped,
            "NO STATUS" | "INCOMPLETE" => {
                self.unfinished = true;
                Outcome::Skipped
            }
            _ => {
                self.unfinished = true;
                return self.results.error(format!("{label}: {status}"));
            }
        };
        self.results.record(label, outcome);
    }

    fn close(mut self, end: usize, parsed: &mut Parsed) {
        for &(label, outcome) in &self.notices {
            if self.results.get(label).is_none_or(|test| test.outcome() == Outcome::Skipped) {
                self.results.record(label, outcome);
            }
        }
        for (label, output) in &self.outputs {
            let start =
                output.iter().position(|line| FAILURE_LINE.is_match(line)).unwrap_or(output.len().saturating_sub(10));
            if let Some(test) = self.results.get(label) {
                // Each attempt prints the failure again, which must not change its signature.
                let mut seen = HashSet::new();
                let message =
                    text::dedent(output.iter().skip(start).copied().filter(|line| seen.insert(*line)).take(40));
                let failures = test.attempts.iter_mut().filter(|attempt| attempt.outcome.is_failure());
                failures.for_each(|attempt| *attempt = Attempt::new(attempt.outcome, &message));
            }
        }
        let run = self.results.finish(Ending::Finished);
        parsed.tests.extend(run.tests);
        parsed.errors.extend(run.errors);
        parsed.owned.push(self.start..end);
    }
}
