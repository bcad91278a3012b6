//! AVA's console: a line for each test, then each failure in full between two rules, then the counts.

use flakehost_plugin::shared::js;
use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, Totals, patterns, text};

/// The rule, also as a Windows console garbles it, and what a run without one prints.
pub const MARKERS: [&str; 7] =
    ["  ─\n", "  ΓöÇ\n", "  ÔöÇ\n", "  â”€\n", " [fail]: ", "t find any ", "while running tests"];

const RULE: &str = "  ─";

/// What follows the title in a failure's line, unless the assertion has a message of its own.
const STOCK_MESSAGES: [&str; 4] =
    [" Error thrown in test", " Rejected promise returned by test", " Test timeout exceeded", " Test finished without"];

patterns! {
    /// `  2 tests failed`, `  1 uncaught exception`
    COUNT = r"^  (\d+) (?:(?:test|hook)s? (?:failed|passed|skipped|todo|remained pending after a timeout)|known failures?|unhandled rejections?|uncaught exceptions?)(?: \[[\d:]+\])?$";
    /// What follows the cross when a file or the run has failed: `load.js exited with a non-zero exit code: 1`
    RUN_ERROR = r"^(?:\S+ exited (?:with a non-zero|due to)|No tests found in |Internal error|Error in shared worker|Exiting due to |Line numbers for )";
    /// The same when tests were left unrun: `1 test remaining in hooks.js`
    UNFINISHED = r"^(?:\d+ tests? remaining in |Timed out while running tests)";
    /// `cart › beforeEach hook for adds`
    EACH_HOOK = r"^(.* › )?(?:beforeEach|afterEach|afterEach\.always) hook for (.+)$";
    /// `cart › before hook`
    FILE_HOOK = r"(?:^| › )(?:before|after|after\.always) hook$";
    /// `test/cart.js:6` and `6: test("adds", …`, above a failure's message
    SOURCE = r"^\s*(?:\S+\.\w+:\d+$|\d+:(?: |$))";
    /// A thrown error as AVA prints it: a stock line, then `TypeError {`, and its fields
    THROWN = r#"(?s)^(?:Error thrown in test|Rejected promise returned by test\. Reason):\n(\w+)[^\n]*\{\n(?:.*?\n)?  message: ['"`]([^\n]*?)(?:['"`],|␊)"#;
    /// ` (1.2s)`, ` (1m 3s)`
    DURATION = r" \((?:[\d.]+(?:ms|s|m|h) ?)+\)$";
}

pub fn detect(log: &str) -> bool {
    let has_count = || log.split("  ─\n").skip(1).any(|below| below.lines().take(8).any(|line| COUNT.is_match(line)));
    has_count()
        || ["  ✘ [fail]: ", " Couldn’t find any matching tests", " Couldn’t find any files to test"]
            .iter()
            .any(|sign| log.contains(sign))
}

/// One run, until its counts have been read.
#[derive(Default)]
struct Run<'a> {
    /// Each result's line. That of a failure has the start of its message after the title.
    results: Vec<(&'a str, Outcome)>,
    /// The lines after the first rule.
    details: Option<Vec<&'a str>>,
    counts: Vec<&'a str>,
    errors: Vec<&'a str>,
    stopped: bool,
    /// Whether the lines are those of a stray error, where a dash marks no skipped test.
    in_error: bool,
}

pub fn parse(log: &str) -> Parsed {
    let (mut all, mut ending, mut run) = (Results::default(), None, Run::default());
    for line in log.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        if run.details.is_some() && COUNT.is_match(line) {
            run.counts.push(line);
            continue;
        }
        if !run.counts.is_empty() {
            ending = ending.max(Some(std::mem::take(&mut run).finish(&mut all)));
        }
        if line.contains(" Couldn’t find any ") {
            (ending, run) = (ending.max(Some(Ending::Finished)), Run::default());
        } else {
            run.read(line);
        }
    }
    // Lines that only look like results may follow a finished run, but a failure is AVA's own.
    if !run.counts.is_empty() || ending.is_none() || log.contains("[fail]: ") && run.has_failure() {
        ending = ending.max(Some(run.finish(&mut all)));
    }
    all.finish(ending.unwrap_or_default())
}

impl<'a> Run<'a> {
    fn has_failure(&self) -> bool {
        self.results.iter().any(|(_, outcome)| outcome.is_failure())
    }

    fn read(&mut self, line: &'a str) {
        if let Some(details) = &mut self.details {
            self.stopped |= line.starts_with("  `--fail-fast` is on.");
            return details.push(line);
        }
        if line == RULE {
            self.details = Some(Vec::new());
        }
        let Some((mark, rest)) = line.strip_prefix("  ").and_then(|line| line.split_once(' ')) else { return };
        let without = |labels: &[&str]| labels.iter().find_map(|label| rest.strip_prefix(label));
        self.in_error = matches!(mark, "Uncaught" | "Unhandled") || self.in_error && !"✔√✘✖×".contains(mark);
        match mark {
            "-" if self.in_error && !rest.starts_with('[') => {}
            "✔" | "√" => self.results.push(match without(&["[expected fail] "]) {
                Some(title) => (title, Outcome::Skipped),
                None => (DURATION.find(rest).map_or(rest, |time| &rest[..time.start()]), Outcome::Passed),
            }),
            "-" => self.results.push((without(&["[skip] ", "[todo] "]).unwrap_or(rest), Outcome::Skipped)),
            "◌" => self.results.push((rest, Outcome::TimedOut)),
            "✘" | "✖" | "×" => match without(&["[fail]: ", "[unexpected pass]: "]) {
                None if RUN_ERROR.is_match(rest) => self.errors.push(rest),
                None if UNFINISHED.is_match(rest) => self.stopped = true,
                labelled => self.results.push((labelled.unwrap_or(rest), Outcome::Failed)),
            },
            _ => {}
        }
    }

    fn count(&self, words: &[&str]) -> u64 {
        let lines = self.counts.iter().filter(|line| words.iter().any(|word| line.contains(word)));
        lines.filter_map(|line| COUNT.captures(line)?[1].parse().ok()).fold(0, u64::saturating_add)
    }

    /// Each failure's title and message. Only its heading among the details shows where the title ends.
    fn failures(&self) -> Vec<(&'a str, String)> {
        let details = self.details.as_deref().unwrap_or_default();
        let (mut from, mut found) = (0, Vec::new());
        for &(line, _) in self.results.iter().filter(|(_, outcome)| *outcome == Outcome::Failed) {
            let is_heading = |heading: &&str| {
                let rest = heading.strip_prefix("  ").and_then(|title| line.strip_prefix(title));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
            };
            let at = details[from..].iter().position(is_heading).map(|at| from + at);
            let guess = || STOCK_MESSAGES.iter().find_map(|stock| Some(line.split_once(stock)?.0)).unwrap_or(line);
            found.push((at.map_or_else(guess, |at| &details[at][2..]), line, at));
            from = at.map_or(from, |at| at + 1);
        }
        let explain = |(index, &(title, line, at)): (usize, &(&'a str, &str, Option<usize>))| {
            let Some(at) = at else { return (title, line[title.len()..].to_owned()) };
            let end = found[index + 1..].iter().find_map(|next| next.2).unwrap_or(details.len());
            let block =
                details[at + 1..end].iter().copied().take_while(|line| *line != RULE && !line.starts_with("  › "));
            let is_log = |line: &&str| text::indent(line) > 2;
            let message = js::message(block.skip_while(is_log).skip_while(|line| SOURCE.is_match(line)));
            (title, THROWN.captures(&message).map(|error| format!("{}: {}", &error[1], &error[2])).unwrap_or(message))
        };
        found.iter().enumerate().map(explain).collect()
    }

    fn finish(self, all: &mut Results) -> Ending {
        let (failed, mut hooks) = (self.count(&["test failed", "tests failed"]), self.count(&["hook"]));
        let (mut failures, mut totals) = (self.failures().into_iter(), Totals::new(0, failed, 0));
        for &(line, outcome) in &self.results {
            totals.passed += u64::from(outcome == Outcome::Passed);
            totals.skipped += u64::from(outcome == Outcome::Skipped);
            let failure = if outcome == Outcome::Failed { failures.next() } else { None };
            let (title, message) = failure.unwrap_or((line, String::new()));
            let may_be_hook = outcome == Outcome::Failed && hooks > 0;
            let (id, outcome) = match EACH_HOOK.captures(title).filter(|_| may_be_hook) {
                Some(hook) => {
                    (format!("{}{}", hook.get(1).map_or("", |file| file.as_str()), &hook[2]), Outcome::Errored)
                }
                None if may_be_hook && (failed == 0 || FILE_HOOK.is_match(title)) => {
                    all.error(format!("{title}: {message}"));
                    hooks -= 1;
                    continue;
                }
                None => (title.to_owned(), outcome),
            };
            hooks -= u64::from(outcome == Outcome::Errored);
            // A test whose hook failed is still listed as pending at a timeout.
            if outcome != Outcome::TimedOut || all.get(&id).is_none() {
                all.record(&id, Attempt::new(outcome, &message))
                    .named(id.rsplit(crate::SEPARATOR).next().unwrap_or(&id));
            }
        }
        let strays = self.counts.iter().filter(|line| line.contains(" un") || hooks > 0 && line.contains("hook"));
        self.errors.iter().chain(strays).for_each(|error| all.error(error.trim()));
        if self.counts.is_empty() {
            return Ending::CutOff;
        }
        all.count(totals);
        if self.stopped { Ending::StoppedEarly } else { Ending::Finished }
    }
}
