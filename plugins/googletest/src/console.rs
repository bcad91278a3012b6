//! Reads what a GoogleTest program prints.

use flakehost_plugin::text::{self, count_after};
use flakehost_plugin::{Attempt, Ending, Input, Outcome, Parsed, Results, Totals, patterns};

pub const MARKERS: [&str; 3] = ["[==========] ", "[ RUN      ] ", "[  FAILED  ] "];

patterns! {
    /// `[  FAILED  ] Small/Price.IsPositive/1, where GetParam() = -1 (0 ms)`, perhaps after output with no line end
    EVENT = r"\[( RUN      |       OK |  FAILED  |  SKIPPED )\] ([\w/:<>]+\.[^\s,]+)(?:, where .*?)?( \(\d+ ms\))?\s*$";
    /// `[==========] 9 tests from 4 test suites ran. (5 ms total)`
    BANNER = r"\[==========\] (Running )?(\d+) tests? from \d+ test ";
    /// `cart_test.cc:8: Failure`, or `cart_test.cc(8): error: ` on Windows
    LOCATION = r"^.*?(?::\d+|\(\d+\)|unknown file): (?:Failure$|error: )";
}

pub fn detect(log: &str) -> bool {
    MARKERS.iter().flat_map(|marker| text::lines_with(log, marker)).any(|l| EVENT.is_match(l) || BANNER.is_match(l))
}

/// The assertions in a test's output, without their locations; or all of it when there is none.
pub fn message(output: &str) -> String {
    let start = text::lines(output).find(|(_, line)| LOCATION.is_match(line)).map_or(0, |(at, _)| at);
    let lines = output[start..].lines().take(60).map(|line| LOCATION.replace(line, ""));
    lines.filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

#[derive(Default)]
struct Reader<'a> {
    results: Results,
    running: Option<&'a str>,
    /// Where the current test's output starts.
    output: usize,
    /// Whether a program has begun and not summed up.
    open: bool,
    /// Whether this is the second or a later round of `--gtest_repeat`.
    repeating: bool,
    /// What the last summary's count leaves for failures, once its passes and skips are taken away.
    totals: Option<Totals>,
    /// Whether a test was skipped from its declaration after a failure, as `--gtest_fail_fast` does.
    stopped: bool,
    failed: bool,
    is_own_run: bool,
    ending: Option<Ending>,
}

pub fn parse(input: &Input) -> Parsed {
    let log = input.text;
    let mut reader = Reader { is_own_run: input.dir.is_some(), ..Reader::default() };
    let mut repeated = false;
    for (at, line) in text::lines(log) {
        if let Some(round) = line.strip_prefix("Repeating all tests (iteration ") {
            reader.repeating = !round.starts_with("1)");
            repeated = true;
        } else if line.contains("Running main() from") {
            reader.repeating = false;
        } else if line.contains(" ] ") || line.contains("=] ") {
            reader.read(line, log.get(reader.output..at).unwrap_or(""), at + line.len());
        }
    }
    reader.abandon(log.get(reader.output..).unwrap_or(""));
    let mut parsed = reader.results.finish(reader.ending.unwrap_or(Ending::CutOff));
    parsed.totals = reader.totals.filter(|_| !repeated);
    parsed
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: &'a str, output: &str, end: usize) {
        if let Some(event) = EVENT.captures(line) {
            let (id, timed) = (event.get(2).map_or("", |id| id.as_str()), event.get(3).is_some());
            match event[1].trim() {
                "RUN" => {
                    self.crash(output);
                    (self.running, self.open) = (Some(id), true);
                }
                // A death test's child, or a test of a test, can print results of its own.
                _ if self.running.is_some_and(|running| running != id) => return,
                verdict if timed || self.running.is_some() => self.finish_test(id, verdict, output),
                "FAILED" if self.results.get(id).is_none() => self.note(id, Outcome::Failed.into()),
                _ => {}
            }
            self.output = end;
        } else if let Some(banner) = BANNER.captures(line) {
            if banner.get(1).is_some() {
                self.abandon(output);
                (self.open, self.stopped, self.failed) = (true, false, false);
            } else {
                self.crash(output);
                self.open = false;
                self.end(if self.stopped { Ending::StoppedEarly } else { Ending::Finished });
                *self.totals.get_or_insert_default() += Totals::new(0, banner[2].parse().unwrap_or(0), 0);
            }
            self.output = end;
        } else if line.contains("SetUpTestSuite or TearDownTestSuite") {
            let what = line.split_once("] ").map_or(line, |(_, suite)| suite).to_owned() + " failed";
            match what.split_once(": ").filter(|_| self.is_own_run) {
                // A retry can select the suite by this id.
                Some((suite, _)) => {
                    self.results.record(format!("{suite}.*"), Attempt::new(Outcome::Errored, &what));
                    self.end(Ending::StoppedEarly);
                }
                None => self.results.error(what),
            }
        } else if let Some(totals) = self.totals.as_mut().filter(|_| !self.open) {
            let (passed, skipped) = (count_after(line, "[  PASSED  ]"), count_after(line, "[  SKIPPED ]"));
            totals.failed = totals.failed.saturating_sub(passed).saturating_sub(skipped);
            *totals += Totals::new(passed, 0, skipped);
        }
    }

    fn finish_test(&mut self, id: &str, verdict: &str, output: &str) {
        self.running = None;
        let attempt = match verdict {
            "OK" => Outcome::Passed.into(),
            "SKIPPED" => Outcome::Skipped.into(),
            _ => Attempt::new(Outcome::Failed, &message(output)),
        };
        // Fail-fast looks like a GTEST_SKIP() with no reason, so only a pass afterwards tells them apart.
        match attempt.outcome {
            Outcome::Skipped => self.stopped |= self.failed && output.trim_end().ends_with(": Skipped"),
            outcome => (self.stopped, self.failed) = (false, self.failed || outcome.is_failure()),
        }
        self.note(id, attempt);
    }

    fn note(&mut self, id: &str, attempt: Attempt) {
        let test = if self.repeating { self.results.attempt(id, attempt) } else { self.results.record(id, attempt) };
        test.named(id.split_once('.').map_or(id, |(_, name)| name));
    }

    fn crash(&mut self, output: &str) {
        if let Some(id) = self.running.take() {
            self.note(id, Attempt::new(Outcome::Crashed, &message(output)));
        }
    }

    /// Closes a program that never reached its summary.
    fn abandon(&mut self, output: &str) {
        self.crash(output);
        if self.open {
            self.end(Ending::CutOff);
        }
    }

    fn end(&mut self, ending: Ending) {
        self.ending = self.ending.max(Some(ending));
    }
}
