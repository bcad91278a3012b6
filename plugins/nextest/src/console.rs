//! nextest's status lines. The libtest output between them is captured output, which no other parser may read.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals, text};

use crate::message;

pub const MARKERS: [&str; 6] =
    [" PASS [ ", " FAIL [ ", "Summary [", " tests across ", " test across ", "Nextest run ID"];

/// The width to which nextest pads a status.
const STATUS_WIDTH: usize = 12;
/// More tries than anyone configures.
const MOST_TRIES: usize = 1000;

flakehost_plugin::patterns! {
    /// `Starting 4 tests across 1 binary (2 tests skipped)`
    STARTING = r"^ *Starting \d+ tests? across \d+ binar";
    /// `Summary [   0.298s] 2/4 tests run: 2 passed (1 flaky), 0 skipped`
    SUMMARY = r"^ *Summary \[ *[\d.]+s\] (\d+)(/\d+)? (tests?|stress run iterations?)(?: run)?: ";
    /// `  stdout ───`, `──── STDERR:  shop tests::pay`, `--- TRY 1 STDOUT:  shop tests::pay ---`
    OUTPUT_HEADING = r"^( *(\S{2,} )?(stdout|stderr|output) [^\w\s]{2,}$|\S{3,} (TRY \d+ )?(STDOUT|STDERR|OUTPUT):)";
}

/// A line such as `TRY 2 PASS [   0.010s] (1/4) shop tests::pay`.
struct Status<'a> {
    /// Its words, without the try's number.
    word: &'a str,
    try_number: usize,
    /// The round of a stress run.
    round: usize,
    id: &'a str,
    is_indented: bool,
}

fn leading_number(text: &str) -> Option<usize> {
    text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn status(line: &str) -> Option<Status<'_>> {
    let (label, rest) = line.split_at(text::cut(line, 40).find(" [")?);
    let (time, mut rest) = rest[2..].split_once("] ")?;
    let is_time =
        time.trim_start_matches([' ', '>']).trim_end_matches('s').bytes().all(|b| b.is_ascii_digit() || b == b'.');
    let words = label.trim_start();
    if !is_time || time.len() < 9 || words.is_empty() || words.contains(char::is_lowercase) {
        return None;
    }
    let (word, try_number) = match words.split_once(' ') {
        Some(("TRY", rest)) => (rest.split_once(' ')?.1, leading_number(rest)?),
        Some((word @ ("FLAKY" | "FLKY-FL"), tries)) => (word, leading_number(tries)?),
        // Before 0.9.30, `1/3 RETRY` was a failed try.
        Some((tries, "RETRY")) => ("FAIL", leading_number(tries)?),
        _ => (words, 1),
    };
    let mut round = 0;
    if let Some((count, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        (round, rest) = (leading_number(count)?, after);
    }
    let id = rest.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(rest, |(_, id)| id).trim_start();
    let is_indented = label.len() > STATUS_WIDTH && label.starts_with(' ');
    Some(Status { word, try_number: try_number.clamp(1, MOST_TRIES), round, id, is_indented })
}

/// What a status says of its try: nothing, for one such as `SLOW`.
fn outcome(word: &str) -> Option<Outcome> {
    const SIGNALS: [&str; 13] =
        ["ABRT", "SEGV", "BUS", "ILL", "FPE", "TRAP", "KILL", "TERM", "INT", "HUP", "QUIT", "PIPE", "ALRM"];
    Some(match word {
        "PASS" | "LEAK" | "FLAKY" | "FLKY-FL" | "TIMEOUT-PASS" | "TMPASS" | "SLOW+TMPASS" => Outcome::Passed,
        "FAIL" | "FAIL + LEAK" | "FL+LK" | "LEAK-FAIL" | "LKFAIL" => Outcome::Failed,
        "XFAIL" => Outcome::Errored,
        "TIMEOUT" | "TMT" => Outcome::TimedOut,
        "SKIP" => Outcome::Skipped,
        _ if word.starts_with("SIG") || word.starts_with("ABORT") || SIGNALS.contains(&word) => Outcome::Crashed,
        _ => return None,
    })
}

pub fn detect(log: &str) -> bool {
    let is_ours = |line: &str| {
        let is_result = status(line).is_some_and(|found| outcome(found.word).is_some() && found.id.contains(' '));
        is_result || STARTING.is_match(line) || SUMMARY.is_match(line)
    };
    MARKERS.iter().any(|marker| text::lines_with(log, marker).any(is_ours))
}

/// A test's tries by round and number, as the summary repeats them.
type Tries = BTreeMap<(usize, usize), Attempt>;

#[derive(Default)]
struct Run<'a> {
    tests: Vec<(String, Tries)>,
    index: HashMap<String, usize>,
    /// The failed try whose output is being shown.
    writer: Option<(usize, (usize, usize))>,
    output: Vec<&'a str>,
    in_output: bool,
    cancelled: bool,
    ending: Ending,
    totals: Option<Totals>,
    errors: Vec<String>,
    span: Option<Range<usize>>,
}

impl<'a> Run<'a> {
    /// Returns whether the line is nextest's.
    fn read(&mut self, line: &'a str) -> bool {
        let words = line.trim_start();
        let is_quoted = self.in_output && line.starts_with("        ");
        if let Some(status) = status(line).filter(|status| !(self.in_output && status.is_indented)) {
            self.end_output();
            self.note(&status);
        } else if let Some(found) =
            (words.starts_with("Summary") && !is_quoted).then(|| SUMMARY.captures(line)).flatten()
        {
            self.end_output();
            let is_partial = found.get(2).is_some_and(|all| all.as_str()[1..] != found[1]);
            self.ending = if is_partial { Ending::StoppedEarly } else { Ending::Finished };
            let (run, passed) = (found[1].parse().unwrap_or(0u64), text::count_before(line, "passed"));
            let totals = Totals::new(passed, run.saturating_sub(passed), text::count_before(line, "skipped"));
            self.totals = found[3].starts_with("test").then_some(totals);
        } else if !is_quoted && (words.starts_with("Cancelling due to") || words.starts_with("Canceling due to")) {
            self.end_output();
            self.cancelled = true;
        } else if line == "error: test run failed" {
            self.end_output();
        } else if self.span.is_some() && OUTPUT_HEADING.is_match(line) {
            self.in_output = true;
        } else if self.in_output {
            self.output.push(line);
        } else {
            return false;
        }
        true
    }

    fn note(&mut self, status: &Status) {
        if status.word.starts_with("SETUP ") && !["SETUP PASS", "SETUP SLOW", "SETUP LEAK"].contains(&status.word) {
            self.errors.push(format!("a setup script failed: {}", status.id));
        }
        let (Some(outcome), Some((binary, name))) = (outcome(status.word), status.id.split_once(' ')) else { return };
        // A test that nextest killed when it cancelled the run might have passed.
        if self.cancelled && ["TERM", "INT", "HUP", "KILL"].contains(&status.word.trim_start_matches("SIG")) {
            return;
        }
        let id = [binary, " ", name.trim_start()].concat();
        let at = *self.index.entry(id.clone()).or_insert(self.tests.len());
        if at == self.tests.len() {
            self.tests.push((id, BTreeMap::new()));
        }
        let (tries, key) = (&mut self.tests[at].1, (status.round, status.try_number));
        // A quiet profile shows only the last try.
        for earlier in 1..status.try_number {
            tries.entry((status.round, earlier)).or_insert(Outcome::Failed.into());
        }
        let attempt = tries.entry(key).or_insert(outcome.into());
        attempt.outcome = attempt.outcome.max(outcome);
        self.writer = outcome.is_failure().then_some((at, key));
    }

    fn end_output(&mut self) {
        let attempt = self.writer.and_then(|(at, key)| self.tests[at].1.get_mut(&key));
        if let Some(attempt) = attempt.filter(|attempt| attempt.message.is_none() && !self.output.is_empty()) {
            // nextest's own remarks may follow, indented less.
            let margin = self.output.iter().find(|line| !line.is_empty()).map_or(0, |line| text::indent(line));
            let output = self.output.iter().copied().filter(|line| line.is_empty() || text::indent(line) >= margin);
            let output = output.filter(|line| !line.starts_with('─'));
            *attempt = Attempt::new(attempt.outcome, &message::of(&text::dedent(output)));
        }
        self.output.clear();
        self.in_output = false;
    }

    fn finish(mut self, all: &mut Parsed) {
        self.end_output();
        let Some(span) = self.span else { return };
        all.owned.push(span);
        all.ending = all.ending.max(self.ending);
        all.errors.extend(self.errors);
        if let Some(totals) = self.totals {
            *all.totals.get_or_insert_default() += totals;
        }
        for (id, tries) in self.tests {
            // Each round of a stress run is a run of its own: a later pass must not hide an earlier failure.
            let mut rounds: BTreeMap<usize, Vec<Attempt>> = BTreeMap::new();
            tries.into_iter().for_each(|((round, _), attempt)| rounds.entry(round).or_default().push(attempt));
            for attempts in rounds.into_values() {
                let mut test = Test::new(&id, Outcome::Skipped);
                test.attempts = attempts;
                all.tests.push(test);
            }
        }
    }
}

pub fn parse(log: &str) -> Parsed {
    let mut all = Parsed::new(Vec::new(), Ending::Finished);
    let mut run = Run::default();
    for (start, line) in text::lines(log) {
        let end = (start + line.len() + 1).min(log.len());
        let line = line.trim_end();
        let begins = line.trim_start().starts_with("Starting") && text::indent(line) <= 4 && STARTING.is_match(line);
        if begins {
            std::mem::take(&mut run).finish(&mut all);
        }
        if begins || run.read(line) {
            run.span.get_or_insert(start..end).end = end;
        }
    }
    run.finish(&mut all);
    if all.owned.is_empty() {
        all.ending = Ending::CutOff;
    }
    all
}
