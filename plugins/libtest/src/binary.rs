//! The output of one test binary. A child process can write into the middle of a result line, so the closing list of
//! failures and the counts outrank those lines.

use std::collections::{HashMap, HashSet};

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals, text};

use crate::message;

flakehost_plugin::patterns! {
    /// `src/lib.rs - Cart::add (line 12)`
    DOCTEST = r"^(.+?) - (.*?) ?\(line \d+\)$";
}

/// How many lines after a panic can belong to its message.
const PANIC_LINES: usize = 60;

#[derive(Default)]
pub struct Binary<'a> {
    /// The count in `running 3 tests`.
    pub announced: Option<u64>,
    /// Whether the results are over, and captured output is being shown.
    pub in_details: bool,
    /// Runs that began and ended inside this one. They are a test's own output, unless this one never ends.
    pub inner: Vec<Parsed>,
    /// Each test's name, and its outcome when that could be read.
    lines: Vec<(&'a str, Option<Outcome>)>,
    output: HashMap<&'a str, Vec<&'a str>>,
    writer: Option<&'a str>,
    closing_list: Option<Vec<&'a str>>,
    overflowed: Option<&'a str>,
    /// Runs that began in captured output, and have not ended there.
    pub quoted: usize,
}

fn outcome(status: &str) -> Option<Outcome> {
    match status.split([' ', ',']).next()? {
        "ok" | "bench:" => Some(Outcome::Passed),
        "FAILED" => Some(Outcome::Failed),
        "ignored" => Some(Outcome::Skipped),
        _ => None,
    }
}

/// The name in a result line, without the note on how the test is run.
fn plain_name(name: &str) -> &str {
    let name = name.trim_end();
    [" - should panic", " - compile fail", " - compile"].iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name)
}

/// A test by its printed name. A doctest's id leaves out its line, which moves with every edit.
pub fn test(name: &str, attempt: impl Into<Attempt>) -> Test {
    let Some(found) = name.ends_with(')').then(|| DOCTEST.captures(name)).flatten() else {
        let mut test = Test::new(name, attempt);
        test.name = name.rsplit_once("::").map(|(_, leaf)| leaf.to_owned());
        return test;
    };
    let (file, item) = (text::relative(&found[1], None), &found[2]);
    let mut test = Test::new(format!("{file} - {}", if item.is_empty() { "(crate)" } else { item }), attempt);
    test.named(if item.is_empty() { &file } else { item }).in_file(&file);
    test
}

impl<'a> Binary<'a> {
    pub fn of(announced: Option<u64>) -> Self {
        Self { announced, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.announced.is_none() && self.lines.is_empty() && self.overflowed.is_none()
    }

    pub fn read(&mut self, line: &'a str) {
        let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
        if line == "failures:" || line == "successes:" || line == "failures (time limit exceeded):" {
            self.in_details = true;
            self.writer = None;
            let earlier = self.closing_list.take().filter(|_| line.contains('('));
            self.closing_list = (line != "successes:").then(|| earlier.unwrap_or_default());
        } else if let Some(name) = heading {
            (self.in_details, self.writer, self.closing_list) = (true, Some(name), None);
            self.output.insert(name, Vec::new());
        } else if let Some(list) = &mut self.closing_list {
            list.extend(line.strip_prefix("    "));
        } else if self.in_details {
            self.output.entry(self.writer.unwrap_or_default()).or_default().push(line);
        } else {
            self.read_result(line);
        }
    }

    fn read_result(&mut self, line: &'a str) {
        let result = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ").or(rest.split_once(" ...")));
        if let Some((name, status)) = result {
            self.lines.push((plain_name(name), outcome(status)));
            self.read_panic(status);
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            self.lines.push((plain_name(name), Some(Outcome::Failed)));
        } else if let Some((_, known)) = self.lines.last_mut().filter(|_| line == "ok" || line == "FAILED") {
            *known = outcome(line);
            self.writer = None;
        } else {
            self.read_panic(line);
        }
    }

    /// Under `--nocapture`, a panic comes between the results.
    fn read_panic(&mut self, line: &'a str) {
        if let Some((name, _)) = message::thread(line, "has overflowed its stack") {
            self.overflowed = Some(name);
        } else if let Some((name, _)) = message::thread(line, "panicked at ") {
            self.writer = Some(name);
        }
        let output = self.writer.map(|name| self.output.entry(name).or_default());
        if let Some(output) = output.filter(|output| output.len() < PANIC_LINES) {
            output.push(line);
        }
    }

    fn attempt(&self, name: &str, outcome: Outcome) -> Attempt {
        let output = outcome.is_failure().then(|| self.output.get(name)).flatten();
        output.map_or(outcome.into(), |output| Attempt::new(outcome, &message::of(output)))
    }

    /// The run that ended with these counts.
    pub fn finish(mut self, totals: Totals, filtered_out: u64) -> Parsed {
        let listed = self.closing_list.take().unwrap_or_default();
        let mut failures: HashSet<&str> = listed.iter().copied().collect();
        let is_list_whole = listed.len() as u64 == totals.failed;
        // With more result lines than tests, some are a child's, and only a clear `ok` is a pass.
        let unclear = (is_list_whole && self.lines.len() as u64 <= totals.all()).then_some(Outcome::Passed);
        let mut tests = Vec::with_capacity(self.lines.len());
        for &(name, shown) in &self.lines {
            let outcome = match shown {
                _ if failures.remove(name) => Some(Outcome::Failed),
                Some(Outcome::Failed) if is_list_whole => unclear,
                _ => shown.or(unclear),
            };
            tests.extend(outcome.map(|outcome| test(name, self.attempt(name, outcome))));
        }
        let unseen = listed.into_iter().filter(|name| failures.contains(name));
        tests.extend(unseen.map(|name| test(name, self.attempt(name, Outcome::Failed))));

        let stopped = self.announced.is_some_and(|announced| announced > totals.all());
        let mut parsed = Parsed::new(tests, if stopped { Ending::StoppedEarly } else { Ending::Finished });
        let named = parsed.tests.iter().filter(|test| test.ended_failed()).count() as u64;
        if named != totals.failed {
            parsed.warnings.push(format!("a test binary counted {} failed, but named {named}", totals.failed));
        }
        parsed.deselected = filtered_out;
        parsed.totals = Some(Totals::new(totals.passed, totals.failed, totals.skipped.saturating_add(filtered_out)));
        parsed
    }

    /// The run that never printed its counts, and the runs that followed it.
    pub fn cut_off(self) -> Vec<Parsed> {
        let running = self.lines.last().filter(|(_, shown)| shown.is_none() && !self.in_details).map(|(name, _)| *name);
        let victim = self.overflowed.filter(|name| !["main", "<unknown>", "<unnamed>"].contains(name)).or(running);
        let ended = self.lines.iter().filter_map(|&(name, shown)| Some((name, shown?)));
        let mut tests: Vec<Test> = ended.map(|(name, outcome)| test(name, self.attempt(name, outcome))).collect();
        let why = if self.overflowed.is_some() { "stack overflow" } else { "the test binary ended during this test" };
        tests.extend(victim.map(|name| test(name, Attempt::new(Outcome::Crashed, why))));
        [Parsed::new(tests, Ending::CutOff)].into_iter().chain(self.inner).collect()
    }
}
