//! Ginkgo's console: a block for each spec that it reports, then each suite's list of failures and its counts.

use std::collections::HashMap;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Test, Totals, patterns, text};

use crate::block::{self, Block};

pub const MARKERS: [&str; 5] = ["Running Suite: ", " Passed | ", "Summarizing ", "Ginkgo ran ", "• [FAILED]"];

const DIVIDER: &str = "------------------------------";

patterns! {
    /// `FAIL! -- 2 Passed | 1 Failed | 1 Pending | 0 Skipped`, or `FAIL! - Interrupted by User -- 2 Passed | …`
    COUNTS = r"^(?:SUCCESS|FAIL)!(?: - (.+?))? -- (?:\d+ Passed \| \d+ Failed|A BeforeSuite)";
    /// `  [FAIL] Cart [It] adds tax`; version 1 has `[Fail]`, `[Panic!]` and `[Timeout...]`
    LISTED = r"^\s*\[(FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED|ABORTED)\] (.+)$";
    /// `Summarizing 2 Failures:`
    SUMMARIZING = r"^Summarizing \d+ Failures?:$";
}

pub fn detect(text: &str) -> bool {
    text.contains("Running Suite: ") && text.contains("Random Seed: ")
        || text::lines_with(text, " Passed | ").any(|line| COUNTS.is_match(line))
        || text::lines_with(text, "Summarizing ").any(|line| SUMMARIZING.is_match(line))
        || text.contains("\nGinkgo ran ")
        || text.contains("\n• [FAILED] [")
}

#[derive(Default)]
struct Suite {
    blocks: Vec<Block>,
    listing: bool,
    listed: Vec<(String, Outcome)>,
    /// Version 1 lists a spec once for each attempt.
    lists_attempts: bool,
    planned: Option<u64>,
}

impl Suite {
    fn finish(self, failed: Option<u64>, parsed: &mut Parsed) {
        let (mut failures, mut others) = (Vec::new(), Vec::new());
        for block in self.blocks {
            match block {
                Block::Failed { title, message } => failures.push((title, message)),
                Block::Passed { title } => others.push(Test::new(title, Outcome::Passed)),
                Block::Flaky { title, attempts } => {
                    let mut test = Test::new(title, Outcome::Passed);
                    test.attempts.splice(..0, vec![Outcome::Failed.into(); attempts - 1]);
                    others.push(test);
                }
            }
        }
        let mut listed = self.listed;
        if listed.is_empty() {
            failures.retain(|(title, _)| title.is_some());
            listed.extend(failures.iter().filter_map(|(title, _)| Some((title.clone()?, Outcome::Failed))));
        }
        // The list follows the order of the blocks, and a log that is cut at the top lacks the first blocks.
        let lacking = listed.len().checked_sub(failures.len());
        let (mut tests, mut index) = (Vec::<Test>::new(), HashMap::new());
        for (at, (title, outcome)) in listed.into_iter().enumerate() {
            let message =
                lacking.and_then(|lacking| failures.get(at.checked_sub(lacking)?)).map_or("", |(_, message)| message);
            let attempt = Attempt::new(outcome, message);
            if block::is_suite_node(&title) {
                parsed.errors.push(format!("{title} failed: {message}"));
            } else if let Some(test) =
                index.get(&title).filter(|_| self.lists_attempts).and_then(|&at| tests.get_mut::<usize>(at))
            {
                test.attempts.push(attempt);
            } else {
                index.insert(title.clone(), tests.len());
                tests.push(Test::new(title, attempt));
            }
        }
        if self.lists_attempts {
            // Only the specs that used up their attempts are counted as failed; the others passed in the end.
            let most = if failed == Some(0) {
                usize::MAX
            } else {
                tests.iter().map(|test| test.attempts.len()).max().unwrap_or(0)
            };
            if failed == Some(tests.iter().filter(|test| test.attempts.len() == most).count() as u64) {
                tests
                    .iter_mut()
                    .filter(|test| test.attempts.len() < most)
                    .for_each(|test| test.attempts.push(Outcome::Passed.into()));
            }
            others.retain(|test| !index.contains_key(test.id.as_str()));
        }
        parsed.tests.extend(others.into_iter().chain(tests));
    }
}

pub fn parse(text: &str) -> Parsed {
    let mut parsed = Parsed::new(Vec::new(), Ending::Finished);
    let (mut suite, mut lines, mut start) = (Suite::default(), Vec::new(), None);
    for (at, line) in text::lines(text) {
        let line = line.trim_end();
        let is_list = line.starts_with("Summarizing ") && SUMMARIZING.is_match(line);
        let is_ran = line.starts_with("Ran ") && line.contains(" Specs in ");
        if line == DIVIDER || is_list || is_ran || line.starts_with("Will run ") {
            suite.blocks.extend(block::read(&lines));
            lines.clear();
            suite.listing = is_list;
            start = start.or(Some(at));
            if line.starts_with("Will run ") {
                suite.planned = Some(text::count_after(line, "Will run"));
            } else if is_ran && suite.planned.is_some_and(|planned| text::count_after(line, "Ran") < planned) {
                // A spec that skips itself also lowers the count, but then nothing need have failed.
                parsed.ending =
                    if suite.listed.is_empty() { parsed.ending } else { parsed.ending.max(Ending::StoppedEarly) };
            }
        } else if suite.listing
            && let Some(found) = LISTED.captures(line)
        {
            suite.lists_attempts = found[1].contains(char::is_lowercase);
            let outcome = if found[1].starts_with('T') { Outcome::TimedOut } else { Outcome::Failed };
            suite.listed.push((block::unmarked(&found[2]), outcome));
        } else if line.starts_with(['S', 'F'])
            && line.contains("! -")
            && let Some(found) = COUNTS.captures(line)
        {
            let count = |word| text::count_before(line, word);
            let skipped = count("Pending").saturating_add(count("Skipped"));
            *parsed.totals.get_or_insert_default() += Totals::new(count("Passed"), count("Failed"), skipped);
            if let Some(reason) = found.get(1) {
                parsed.errors.push(reason.as_str().to_owned());
                parsed.ending = parsed.ending.max(Ending::StoppedEarly);
            }
            std::mem::take(&mut suite).finish(Some(count("Failed")), &mut parsed);
        } else if line.starts_with("Ginkgo ran ") {
            // Under Ginkgo's own command, the Go test that runs the suite is no test that could be run again.
            parsed.owned.extend(start.take().map(|start| start..at));
            if suite.planned.is_none() {
                // A succinct suite has no counts.
                suite.blocks.extend(block::read(&std::mem::take(&mut lines)));
                std::mem::take(&mut suite).finish(None, &mut parsed);
            }
        } else if line.starts_with("Failed to compile ") || line.starts_with("Detected Programmatic Focus") {
            parsed.errors.push(line.to_owned());
        } else if line.starts_with("Running Suite: ") && suite.planned.is_some() {
            parsed.ending = Ending::CutOff;
            std::mem::take(&mut suite).finish(None, &mut parsed);
        } else {
            lines.push(line);
        }
    }
    suite.blocks.extend(block::read(&lines));
    if suite.planned.is_some() || !suite.blocks.is_empty() || suite.listing {
        parsed.ending = Ending::CutOff;
    }
    suite.finish(None, &mut parsed);
    // Ordinary Go tests beside the suite can fail too, and those are for the Go parser to name.
    let failed_suites = text::lines_with(text, "FAIL! -").count().max(text::lines_with(text, "Summarizing ").count());
    if text::lines_with(text, "--- FAIL: ").count() > failed_suites {
        parsed.owned.clear();
    }
    parsed
}
