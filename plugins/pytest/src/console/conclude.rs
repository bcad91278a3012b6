//! Reconciles a session's statuses, tracebacks, summary and footer into one result for each test.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Totals, text};

use super::line::{self, Status};
use super::session::{Block, Section, Session};
use crate::{id, message};

impl Session<'_> {
    pub fn finish(mut self, footer: Option<&str>) -> Option<Parsed> {
        if !self.begun && footer.is_none() {
            return None;
        }
        let count = |words: &[&str]| -> Option<u64> {
            let parts = footer?.split(" in ").next()?.split(", ").filter_map(|part| part.split_once(' '));
            let counts = parts.filter(|(_, word)| words.contains(word)).filter_map(|(n, _)| n.parse::<u32>().ok());
            Some(counts.map(u64::from).sum())
        };
        let letters = |kinds: &str| self.letters.chars().filter(|letter| kinds.contains(*letter)).count() as u64;
        let passed = count(&["passed", "xpassed"]).unwrap_or(letters(".X"));
        let skipped = count(&["skipped", "xfailed"]).unwrap_or(letters("sx"));
        let failed = count(&["failed", "error", "errors", "subtests failed"]).unwrap_or(letters("FE"));
        let is_verbose = self.has_header && !self.results.tests().is_empty();

        let (named, also_passed) = self.name_failures(footer.map(|_| failed));
        self.add_reruns();
        // `-qq` prints no footer.
        let is_quiet = !self.has_header && self.reached_last_test && named >= failed;
        let ending = match footer {
            None if !is_quiet && !self.stopped => Ending::CutOff,
            _ if self.stopped => Ending::StoppedEarly,
            _ => Ending::Finished,
        };
        if ending == Ending::CutOff {
            self.blame_running();
        }
        if footer.is_some() || is_quiet {
            let listed = id::count(self.results.tests());
            let unnamed = failed.saturating_sub(named);
            // The footer counts reports, not tests: a pass with a teardown error is in it twice.
            let passed = passed.saturating_sub(also_passed);
            let passed = if is_verbose && self.running.is_empty() { listed.passed } else { passed };
            let deselected = count(&["deselected"]).unwrap_or(0);
            self.results.count(Totals::new(passed, listed.failed + unnamed, skipped + deselected));
            self.results.deselect(deselected);
            if unnamed > 0 {
                self.results.warn(format!("pytest counted {unnamed} more failed than it named; add -rfE to name them"));
            }
        }
        if count(&["rerun"]) > Some(0) && self.results.tests().iter().all(|test| test.attempts.len() < 2) {
            self.results.warn("pytest retried tests without naming them; add -v or -rR");
        }
        let mut parsed = self.results.finish(ending);
        parsed.errors = self.errors;
        Some(parsed)
    }

    /// Records the summary and the tracebacks. Returns how many failed reports they and the statuses account for, and
    /// how many of their tests the footer also counts as passed.
    fn name_failures(&mut self, counted: Option<u64>) -> (u64, u64) {
        let blocks = std::mem::take(&mut self.blocks);
        let mut by_title: HashMap<(String, Outcome), VecDeque<usize>> = HashMap::new();
        for (at, block) in blocks.iter().enumerate() {
            by_title.entry((block.title().to_owned(), block.outcome)).or_default().push_back(at);
        }
        let summary = std::mem::take(&mut self.summary);
        let failures = summary.iter().filter(|(status, _)| outcome_of(*status).is_some_and(Outcome::is_failure));
        // In CI the summary holds whole messages, whose later lines can imitate its own.
        let mut surplus = counted.map_or(0, |counted| (failures.count() as u64).saturating_sub(counted));
        let (mut named, mut also_passed) = (0, 0);
        for (status, text) in summary {
            let Some(outcome) = outcome_of(status) else { continue };
            let mut is_known = |id: &str| {
                let id = id::normalize(id);
                by_title.contains_key(&(id::heading(&id), outcome)) || self.results.get(&id).is_some()
            };
            let ends: Vec<usize> =
                line::id_ends(text).filter(|&end| text[end..].is_empty() || text[end..].starts_with(" - ")).collect();
            let known = ends.iter().rfind(|&&end| is_known(&text[..end]));
            let balanced =
                ends.iter().find(|&&end| text[..end].matches('[').count() == text[..end].matches(']').count());
            // Older versions follow the id with a bare message, and a cut line may end anywhere.
            let Some(end) = known.or(balanced).or(ends.first()).copied().or(line::id_ends(text).next()) else {
                continue;
            };
            let id = id::normalize(&text[..end]);
            let is_test = id.contains("::");
            if !outcome.is_failure() {
                if is_test && self.results.get(&id).is_none() {
                    self.results.record(id, outcome);
                }
                continue;
            }
            if known.is_none() && surplus > 0 && !blocks.is_empty() {
                surplus -= 1;
                continue;
            }
            let block = by_title.get_mut(&(id::heading(&id), outcome)).and_then(|found| blocks.get(found.pop_front()?));
            let brief = text[end..].strip_prefix(" - ").unwrap_or("");
            let message = block.map(|block| message::of(&block.lines)).filter(|message| !message.is_empty());
            let is_new = self.results.get(&id).is_none_or(|test| !test.ever_failed());
            let after_pass = block.is_some_and(|block| block.heading.starts_with("ERROR at teardown"));
            also_passed += u64::from(is_new && (after_pass || status == Status::SubtestFailed));
            if brief.starts_with("contains ") && brief.contains("failed subtest") {
                also_passed = also_passed.saturating_sub(1);
            }
            named += 1;
            self.fail(&id, outcome, message.as_deref().unwrap_or(brief));
        }
        let named = named.max(self.failed_statuses);
        let unclaimed: BTreeSet<usize> = by_title.into_values().flatten().collect();
        let unclaimed = unclaimed.into_iter().map(|at| &blocks[at]);
        (named + self.name_by_heading(unclaimed, counted.map_or(u64::MAX, |n| n.saturating_sub(named))), also_passed)
    }

    /// Uses tracebacks that the summary does not mention, and names up to `missing` more tests from them.
    fn name_by_heading<'b>(&mut self, blocks: impl Iterator<Item = &'b Block<'b>>, missing: u64) -> u64 {
        let failed = self.results.tests().iter().filter(|test| test.ever_failed());
        let mut known: HashMap<String, VecDeque<String>> = HashMap::new();
        for test in failed {
            known.entry(id::heading(test.id.as_str())).or_default().push_back(test.id.to_string());
        }
        let mut named = 0;
        for block in blocks {
            let message = message::of(&block.lines);
            if let Some(ids) = known.get_mut(block.title()) {
                ids.rotate_left(1);
                if let Some(test) = ids.back().and_then(|id| self.results.get(id)) {
                    test.explain(&message);
                }
            } else if let Some(id) = block.id().filter(|_| named < missing) {
                named += 1;
                self.fail(&id, block.outcome, &message);
            }
        }
        named
    }

    fn fail(&mut self, id: &str, outcome: Outcome, message: &str) {
        if !id.contains("::") {
            self.errors.push(message::uncollected(id, message));
            // xdist blames a worker, such as `gw1`, when the workers collected different tests.
            if id.is_empty() || id.strip_prefix("gw").is_some_and(|number| number.parse::<u32>().is_ok()) {
                self.stopped = true;
                return;
            }
        }
        self.results.record(id, message::attempt(outcome, message));
    }

    /// Puts the attempts that `-rR` lists before the last one, which passed unless it is known to have failed.
    fn add_reruns(&mut self) {
        let mut shown: HashSet<String> = HashSet::new();
        shown
            .extend(self.results.tests().iter().filter(|test| test.attempts.len() > 1).map(|test| test.id.to_string()));
        for id in self.reruns.iter().map(|id| id::normalize(id)).filter(|id| !shown.contains(id)) {
            let all_named = self.section == Section::Summary || !self.letters.contains(['F', 'E']);
            match self.results.get(&id) {
                Some(test) => test.attempts.insert(0, Outcome::Failed.into()),
                None if all_named => self.results.record(id, Outcome::Failed).attempts.push(Outcome::Passed.into()),
                None => _ = self.results.record(id, Outcome::Failed),
            }
        }
    }

    fn blame_running(&mut self) {
        let attempt = match self.timed_out {
            true => Attempt::new(Outcome::TimedOut, "Timeout: pytest-timeout ended the process"),
            false => Attempt::new(Outcome::Crashed, "pytest ended while this test was running"),
        };
        // In a serial run, an earlier test's status was only lost in its output.
        let mut running: Vec<_> =
            self.running.iter().filter(|(id, _)| self.has_workers || self.latest == Some(id)).collect();
        running.sort_by_key(|(_, order)| **order);
        for (id, _) in running.into_iter().filter(|_| self.section == Section::Progress) {
            let id = id::normalize(id);
            match self.retrying.contains(&id) {
                true => self.results.attempt(id, attempt.clone()),
                false => self.results.record(id, attempt.clone()),
            };
        }
    }
}

fn outcome_of(status: Status) -> Option<Outcome> {
    match status {
        Status::Ended(outcome) => Some(outcome),
        Status::SubtestFailed => Some(Outcome::Failed),
        Status::Rerun | Status::SubtestOther => None,
    }
}

impl<'a> Block<'a> {
    /// The heading as [`id::heading`] would give it: without a phase before it or a subtest's label after it.
    fn title(&self) -> &'a str {
        let prefixes = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting ", "[doctest] "];
        let title = prefixes.iter().find_map(|prefix| self.heading.strip_prefix(prefix)).unwrap_or(self.heading);
        match title.split_once(' ') {
            Some((name, label)) if !name.contains('[') && label.starts_with(['[', '(']) => name,
            _ => title,
        }
    }

    /// The test's id, taking its file from the traceback's first frame.
    fn id(&self) -> Option<String> {
        if self.heading.starts_with("ERROR collecting ") {
            return Some(id::normalize(self.title()));
        }
        let mut files = self.lines.iter().filter_map(|line| Some(message::LOCATION.captures(line)?.get(1)?.as_str()));
        let file =
            files.find(|file| !file.starts_with('/') && !file.contains("-packages") && !file.contains("conftest"))?;
        Some(id::from_heading(&text::relative(file, None), self.title()))
    }
}
