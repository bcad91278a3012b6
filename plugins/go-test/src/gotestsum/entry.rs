//! One result as gotestsum prints it.

use std::collections::HashSet;

use flakehost_plugin::{Attempt, Outcome};

use crate::console::{outcome, unterminated_result};
use crate::message::{failure, is_crash};
use crate::package::parents;

pub struct Entry {
    pub package: String,
    pub name: String,
    /// 0 for the first run, then the number of the rerun.
    pub round: u64,
    pub outcome: Outcome,
    pub output: String,
}

impl Entry {
    pub fn new(word: &str, package: &str, name: &str, round: Option<&str>) -> Self {
        let round = round.and_then(|round| round.parse().ok()).unwrap_or(0);
        Self { package: package.into(), name: name.into(), round, outcome: outcome(word), output: String::new() }
    }

    pub fn shows_crash(&self) -> bool {
        self.outcome.is_failure() && self.output.lines().any(is_crash)
    }

    pub fn attempt(&self) -> Attempt {
        let torn = unterminated_result(self.output.trim_end(), &self.name).filter(|_| self.outcome == Outcome::Crashed);
        match torn.unwrap_or(self.outcome) {
            _ if self.shows_crash() => failure(&self.output),
            outcome if outcome.is_failure() => {
                Attempt::new(outcome, &failure(&self.output).message.unwrap_or_default())
            }
            outcome => outcome.into(),
        }
    }

    /// Every failure is rerun in the next round, so it passed if neither it nor a parent is listed there.
    pub fn passed_its_rerun(&self, runs: u64, listed: &HashSet<String>) -> bool {
        let next = self.round.saturating_add(1);
        // Older versions do not escape the name, and then rerun nothing.
        let selectable = !self.name.contains(['+', '*', '?', '(', ')', '[', ']', '{', '^', '$', '|', '\\']);
        let mut chain = parents([&*self.name]).into_iter().chain([&*self.name]);
        self.outcome == Outcome::Failed
            && next < runs
            && selectable
            && !chain.any(|name| listed.contains(&key(&self.package, next, name)))
    }

    pub fn key(&self) -> String {
        key(&self.package, self.round, &self.name)
    }
}

fn key(package: &str, round: u64, name: &str) -> String {
    format!("{package} {round} {name}")
}
