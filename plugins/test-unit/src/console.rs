//! test-unit's console: each fault between two rules and, under `--verbose`, a tree of every test.

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, Totals, patterns, text};

pub const MARKERS: [&str; 2] = [" omissions, ", "Loaded suite "];

patterns! {
    /// `8 tests, 3 assertions, 2 failures, 1 errors, 1 pendings, 1 omissions, 1 notifications`
    SUMMARY = r"^\d+ tests, \d+ assertions, \d+ failures, \d+ errors, \d+ pendings, \d+ omissions";
    /// `  when offline: `, in the tree
    SUITE = r"^((?:  )*)(\S.*):$";
    /// `  test_adds:\t\t.: (0.000284)`. After a long name there may be no tab
    STARTED = r"(?s)^((?:  )+)(?:(\S.*?):\t|(test.*?):[.FEPON](?:$|: \())";
    /// `.: (0.000284)`, after whatever the test printed
    ENDED = r"(\.?): \(\d+\.\d+\)$";
    /// `test_adds(CartTest): IOError: refused`, after `Error: `
    TITLE = r"(?s)^(.+?)\(([A-Z]\w*(?:::.*?)?)\)(?::(?: |\n|$)|\n|$)(.*)";
    /// `no carrier yet [test_ships(CartTest)]`, after `Omission: `
    OMITTED = r"(?s) \[(test.*?)\(([A-Z]\w*(?:::.*?)?)\)\](?:\n|$)";
    /// `test/cart_test.rb:10:in 'test_adds'`, and the source around it: `  => 10:     assert_equal 20, 19`
    SOURCE = r"^(?:\s*\S.*:\d+:in [`']|\s+(?:=> +)?\d+:(?: |$))";
    /// `Shop::CartTest`
    CONSTANT = r"^[A-Z]\w*(?:::[A-Z]\w*)*$";
}

pub fn detect(log: &str) -> bool {
    text::lines_with(log, " omissions, ").any(|line| SUMMARY.is_match(line))
        || log.contains("Loaded suite ") && log.contains("\nStarted\n") && !log.contains(" skips")
}

/// An id's class and test. The name of a `sub_test_case` may hold `#` too.
pub fn split(id: &str) -> (&str, &str) {
    id.find("#test").or(id.rfind('#')).map_or(("", id), |at| (&id[..at], &id[at + 1..]))
}

fn is_rule(line: &str) -> bool {
    line.len() >= 20 && line.bytes().all(|byte| byte == b'=')
}

#[derive(Default)]
struct Reader {
    results: Results,
    /// The classes around the current line of the tree, outermost first.
    suites: Vec<String>,
    /// The test that the tree has begun and not ended.
    running: Option<String>,
    is_open: bool,
}

pub fn parse(log: &str) -> Parsed {
    let (mut reader, mut ending) = (Reader::default(), None);
    let lines: Vec<&str> = log.lines().map(|line| line.trim_end_matches(' ')).filter(|line| !line.is_empty()).collect();
    let mut rest = &lines[..];
    while let [line, below @ ..] = rest {
        rest = below;
        if *line == "Started" {
            ending = ending.max(reader.is_open.then_some(Ending::CutOff));
            (reader.is_open, reader.running) = (true, None);
            reader.suites.clear();
        } else if line.contains(" omissions, ") && SUMMARY.is_match(line) {
            reader.results.count(totals(line));
            (ending, reader.is_open, reader.running) = (ending.max(Some(Ending::Finished)), false, None);
        } else if is_rule(line) && below.first().is_some_and(|first| label(first).is_some()) {
            let end = below.iter().position(|line| is_rule(line) || SUMMARY.is_match(line)).unwrap_or(below.len());
            reader.fault(&below[..end]);
            rest = &below[end..];
        } else if line.starts_with("SimpleCov failed with exit") {
            reader.results.error(*line);
        } else if reader.is_open {
            rest = &below[reader.tree(line, below)..];
        }
    }
    if let Some(id) = reader.running.take() {
        reader.note(&id, Attempt::new(Outcome::Crashed, "the test began and never ended"));
    }
    reader.results.finish(ending.filter(|_| !reader.is_open).unwrap_or(Ending::CutOff))
}

/// What a fault means for its test, and the text after its label.
fn label(line: &str) -> Option<(Option<Outcome>, &str)> {
    let (label, rest) = line.split_once(": ")?;
    match label {
        "Failure" | "Error" => Some((Some(Outcome::Failed), rest)),
        "Pending" | "Omission" => Some((Some(Outcome::Skipped), rest)),
        "Notification" => Some((None, rest)),
        _ => None,
    }
}

impl Reader {
    fn note(&mut self, id: &str, attempt: impl Into<Attempt>) {
        self.results.record(id, attempt).named(split(id).1);
    }

    /// Reads a line of the tree, and returns how many of the lines below it were part of the test's name.
    fn tree(&mut self, line: &str, below: &[&str]) -> usize {
        let (mut line, mut taken) = (line.to_owned(), 0);
        if self.running.is_none() {
            if !self.suites.is_empty()
                && line.trim_start().starts_with("test")
                && !STARTED.is_match(&line)
                && !line.ends_with(':')
            {
                taken = below.iter().take(20).position(|line| line.contains(":\t")).map_or(0, |at| at + 1);
                below[..taken].iter().for_each(|more| line = format!("{line}\n{more}"));
            }
            if let Some((_, [indent, name])) = STARTED.captures(&line).map(|found| found.extract()) {
                self.running = self.suites.get(indent.len() / 2 - 1).map(|class| format!("{class}#{name}"));
            } else if let Some((_, [indent, name])) = SUITE.captures(&line).map(|found| found.extract()) {
                self.enter(indent.len() / 2, name);
            }
        }
        if let Some(end) = ENDED.captures(&line)
            && let Some(id) = self.running.take()
        {
            // A fault that was noted before is worse than either.
            self.note(&id, if end[1].is_empty() { Outcome::Skipped } else { Outcome::Passed });
        }
        taken
    }

    /// The tree shows a subclass under its parent by its full name, and an inner class by the rest of its name.
    fn enter(&mut self, depth: usize, name: &str) {
        if depth <= self.suites.len() {
            self.suites.truncate(depth);
            let is_full = CONSTANT.is_match(name) && (name.contains("::") || name.contains("Test"));
            let parent = self.suites.last().filter(|_| !is_full);
            self.suites.push(parent.map_or_else(|| name.to_owned(), |parent| format!("{parent}::{name}")));
        }
    }

    fn fault(&mut self, block: &[&str]) {
        let Some((Some(outcome), first)) = block.first().and_then(|line| label(line)) else { return };
        let rest = block[1..].iter().copied().filter(|line| !SOURCE.is_match(line));
        let whole = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
        let found = if block[0].starts_with("Omission") { OMITTED.captures(&whole) } else { TITLE.captures(&whole) };
        let printed = found.as_ref().map(|found| format!("{}#{}", &found[2], &found[1]));
        let message = found.as_ref().and_then(|found| found.get(3)).map_or(&*whole, |message| message.as_str());
        match self.running.clone().or(printed) {
            Some(id) if outcome.is_failure() => self.note(&id, Attempt::new(outcome, &text::dedent(message.lines()))),
            Some(id) => self.note(&id, outcome),
            // A class's `startup` or `shutdown` failed.
            None if outcome.is_failure() => self.results.error(first),
            None => {}
        }
    }
}

fn totals(line: &str) -> Totals {
    let sum = |words: [&str; 2]| text::count_before(line, words[0]).saturating_add(text::count_before(line, words[1]));
    let (failed, skipped) = (sum(["failures", "errors"]), sum(["pendings", "omissions"]));
    Totals::new(text::count_before(line, "tests").saturating_sub(failed).saturating_sub(skipped), failed, skipped)
}
