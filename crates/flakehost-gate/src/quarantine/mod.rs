//! Works out quarantine entries from the ledger, and writes them to the config.
//!
//! Two suites can hold different tests with one id, so an entry is made for each suite apart, from that suite's runs.

mod add;
mod file;
mod lookup;
mod propose;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Result, ensure};
use flakehost_core::rules::{Quarantine, Rules};
use flakehost_core::{Analysis, Entry, History, Run, Score};
use flakehost_host::nearest;
use flakehost_host::owners::Owners;
use jiff::ToSpan;
use jiff::civil::Date;

pub use add::Addition;
pub use file::{remove, rename, write};
pub use lookup::Lookup;
pub use propose::Proposal;

use crate::review::{Concern, review};

const DEFAULT_DAYS: i64 = 30;

/// An entry to write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change {
    pub entry: Quarantine,
    /// The position of the entry that it updates.
    replaces: Option<usize>,
}

/// A project's entries and runs. The suite that is run without `--suite` has the empty name here, as in an entry.
pub struct Planner<'a> {
    history: &'a History,
    rules: &'a Rules,
    root: &'a Path,
    owners: Owners,
    today: Date,
    /// Those of the config and of the ledger.
    named_suites: BTreeSet<&'a str>,
    /// The only suite to look at.
    chosen: Option<&'a str>,
    /// Each entry's position, by its test and suite.
    positions: HashMap<(&'a str, Option<&'a str>), usize>,
}

impl<'a> Planner<'a> {
    /// For the project at `root`, whose config names `suites`.
    pub fn new(history: &'a History, rules: &'a Rules, root: &'a Path, suites: &[&'a str], today: Date) -> Self {
        let in_ledger = history.ordered().into_iter().filter_map(|entry| entry.run.environment.suite.as_deref());
        let named_suites = in_ledger.chain(suites.iter().copied()).collect();
        let entries = rules.quarantine.iter().enumerate().rev();
        let positions = entries.map(|(at, entry)| ((entry.test.as_str(), entry.suite.as_deref()), at)).collect();
        Self { history, rules, root, owners: Owners::load(root), today, named_suites, chosen: None, positions }
    }

    /// Looks only at one suite, if one is given.
    pub fn for_suite(self, suite: Option<&'a str>) -> Result<Self> {
        let name = suite.unwrap_or_default();
        ensure!(
            self.has_suite(name),
            "neither the config nor the ledger has a suite `{name}`.{}",
            nearest(name, self.named_suites.iter().copied())
                .map_or(" Check the name".into(), |near| format!(" Did you mean `{near}`?"))
        );
        Ok(Self { chosen: suite, ..self })
    }

    /// Each entry that needs attention, with why. `release_after` is as for [`review`].
    pub fn check(&self, release_after: Option<u64>) -> Vec<(&'a Quarantine, Concern)> {
        let mut concerns = review(self.rules, self.history, self.today, release_after);
        let in_no_suite = |entry: &&Quarantine| entry.suite.as_deref().is_some_and(|name| !self.has_suite(name));
        concerns.extend(self.rules.quarantine.iter().filter(in_no_suite).map(|entry| (entry, Concern::Unmatched)));
        concerns.retain(|(entry, _)| self.chosen.is_none() || entry.holds_in(self.chosen));
        concerns
    }

    fn has_suite(&self, name: &str) -> bool {
        name.is_empty() || self.named_suites.contains(name)
    }

    /// Of the suites to look at, those with a run that `wanted` accepts.
    fn suites_with(&self, wanted: impl Fn(&Entry) -> bool) -> BTreeSet<&'a str> {
        let suites = self.history.ordered().into_iter().filter(|entry| wanted(entry)).map(|entry| suite_of(&entry.run));
        suites.filter(|&suite| self.chosen.is_none_or(|chosen| chosen == suite)).collect()
    }

    /// An entry for the tests with these scores. What they did on revisions where they were simply broken is no flake.
    fn entry(&self, test: &str, suite: Option<&str>, analysis: &Analysis, scores: &[&Score]) -> Quarantine {
        let mut entry = Quarantine::default();
        for score in scores {
            let flaked = score.flaky_signatures().next().is_some();
            let known = score.signatures.iter().filter(|group| !flaked || group.flaky_failures > 0);
            entry.signatures.extend(known.map(|group| group.signature.clone()));
        }
        entry.signatures.sort();
        entry.signatures.dedup();
        let ran_in =
            scores.first().and_then(|score| analysis.runs[*score.failed_runs.last()?].run.environment.dir.as_deref());
        let file = scores.first().and_then(|score| score.file.as_deref());
        entry.owner = self.owners.of(&self.root.join(ran_in.unwrap_or("")), test, file).map(str::to_owned);
        (entry.test, entry.expires) = (test.to_owned(), self.today.checked_add(DEFAULT_DAYS.days()).ok());
        // A project with one suite has nothing to tell apart.
        entry.suite = suite.filter(|_| !self.named_suites.is_empty()).map(str::to_owned);
        entry
    }

    /// The change that writes an entry, and the entry that it renews: one for the same suite, or else an expired one
    /// for every suite. `renewed` has the positions of those that other changes have taken.
    fn change(&self, entry: Quarantine, renewed: &mut BTreeSet<usize>) -> (Change, Option<&'a Quarantine>) {
        let position = |suite| self.positions.get(&(entry.test.as_str(), suite)).copied();
        let expired = || position(None).filter(|&at| self.rules.quarantine[at].is_expired(self.today));
        let old = position(entry.suite.as_deref()).or_else(expired);
        let replaces = old.filter(|&at| renewed.insert(at));
        (Change { entry, replaces }, old.map(|at| &self.rules.quarantine[at]))
    }
}

fn suite_of(run: &Run) -> &str {
    run.environment.suite.as_deref().unwrap_or_default()
}

/// The runs of one suite.
pub(crate) fn runs_of<'a>(history: &'a History, suite: &str) -> Cow<'a, History> {
    history.filtered(|run| suite_of(run) == suite)
}
