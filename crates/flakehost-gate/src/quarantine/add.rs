//! `quarantine add`: entries for a test that a person names.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use flakehost_core::rules::{Quarantine, literal, matches};
use flakehost_core::{Bits, History, Policy, Score, Signature, Verdict, analyze, redact};
use flakehost_host::nearest;
use flakehost_host::project::find_test;
use flakehost_plugin::TestId;
use jiff::civil::Date;

use super::{Change, Planner, runs_of};

/// The entries for one test, and what its user should know of them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Addition {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

/// What a suite's runs show of a test, from the weakest reason to quarantine it there to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    NoFailure,
    Broken,
    FailedInExperiment,
    Failed,
    Flaked,
}

/// The entry for one suite.
struct Candidate {
    entry: Quarantine,
    seen: Seen,
    broken: Vec<TestId>,
}

impl<'a> Planner<'a> {
    /// An entry for each suite in which the test flaked or, with no flake known, in which it failed. `typed` is an id,
    /// a part of one, or a pattern.
    pub fn add(&self, typed: &str, reason: &str, owner: Option<&str>, expires: Option<Date>) -> Result<Addition> {
        ensure!(!typed.is_empty() && !reason.trim().is_empty(), "give a test's id, and a --reason");
        // The config is committed, so it gets the masked id too.
        let typed = redact::name(typed);
        let id = self.resolve(&typed)?;
        ensure!(
            !self.rules.is_never_flaky(id),
            "`{id}` is listed under [[never_flaky]], which no quarantine overrides"
        );
        let test = if self.history.key(id).is_some() { literal(id) } else { id.to_owned() };

        let (mut addition, mut renewed) = (Addition::default(), BTreeSet::new());
        for Candidate { entry, seen, broken } in self.candidates(&test, id) {
            let (mut change, old) = self.change(entry, &mut renewed);
            let (entry, old) = (&mut change.entry, old.cloned().unwrap_or_default());
            // The signatures of an entry for every suite may be another suite's.
            if old.suite == entry.suite || entry.signatures.is_empty() {
                let kept: Vec<_> = old.signatures.into_iter().filter(|old| !entry.signatures.contains(old)).collect();
                entry.signatures.extend(kept);
            }
            entry.owner = owner.map(str::to_owned).or(old.owner).or(entry.owner.take());
            (entry.reason, entry.expires) = (reason.to_owned(), expires.or(entry.expires));
            addition.warnings.extend(self.warnings(entry, id, seen, &broken));
            addition.changes.push(change);
        }
        Ok(addition)
    }

    /// A part of an id stands for it, but not one that ends within a word: `test_pay` must never excuse `test_payroll`.
    fn resolve<'t>(&'t self, typed: &'t str) -> Result<&'t str> {
        // A star in the id of a known test is no wildcard.
        if typed.contains('*') && self.history.key(typed).is_none() {
            return Ok(typed);
        }
        let Some(id) = find_test(self.history, typed)?.map(TestId::as_str) else { return Ok(typed) };
        let cuts_a_word = |(at, _): (usize, &str)| {
            let next = id[at + typed.len()..].chars().next();
            typed.ends_with(char::is_alphanumeric) && next.is_some_and(|next| next.is_lowercase() || next.is_numeric())
        };
        ensure!(
            self.history.key(typed).is_some() || !id.contains(typed) || !id.match_indices(typed).all(cuts_a_word),
            "no test is called `{typed}`. Did you mean `{id}`? Give that, or the whole id of the test that you mean"
        );
        Ok(id)
    }

    fn candidates(&self, test: &str, id: &str) -> Vec<Candidate> {
        let tests = self.history.tests().enumerate();
        let keys: Bits = tests.filter(|(_, (id, _))| matches(test, id.as_str())).map(|(key, _)| key).collect();
        let failed_in = self.suites_with(|entry| entry.results.iter().any(|result| keys.contains(result.test)));
        let of_suite = |&suite: &&str| self.candidate(test, id, Some(suite), &runs_of(self.history, suite));
        let mut candidates: Vec<Candidate> = failed_in.iter().map(of_suite).collect();
        let strongest = candidates.iter().map(|candidate| candidate.seen).max();
        candidates.retain(|candidate| Some(candidate.seen) == strongest);
        if !candidates.is_empty() {
            return candidates;
        }

        // Reports and CI logs that were read without a suite's name may be of any.
        let unattributed = self.history.filtered(|run| run.environment.suite.is_none() && run.command.is_none());
        let suites = self.suites_without_a_failure(test, &keys).into_iter();
        suites.map(|suite| self.candidate(test, id, suite, &unattributed)).collect()
    }

    /// The suite that was asked for; else those of the test's entries; else the only one that has it; else every suite.
    fn suites_without_a_failure(&self, test: &str, keys: &Bits) -> BTreeSet<Option<&'a str>> {
        let entries = self.rules.quarantine.iter().filter(|entry| entry.test == test);
        let of_entries: BTreeSet<_> = entries.map(|entry| entry.suite.as_deref()).collect();
        if self.chosen.is_none() && !of_entries.is_empty() {
            return of_entries;
        }
        let having = self.suites_with(|entry| keys.without(&entry.roster) != *keys);
        [self.chosen.or(having.first().copied().filter(|_| having.len() == 1))].into()
    }

    fn candidate(&self, test: &str, id: &str, suite: Option<&str>, history: &History) -> Candidate {
        let analysis = analyze(history, &Policy::default());
        let scores: Vec<&Score> = analysis.tests.iter().filter(|score| matches(test, score.id.as_str())).collect();
        let mut entry = self.entry(test, suite, &analysis, &scores);
        if scores.is_empty() {
            entry.signatures.extend(experiment_signatures(history, id));
        }
        let seen = |score: &&Score| match score.verdict {
            _ if score.flaky_signatures().next().is_some() => Seen::Flaked,
            Verdict::Broken | Verdict::Fixed => Seen::Broken,
            _ => Seen::Failed,
        };
        let unscored = if entry.signatures.is_empty() { Seen::NoFailure } else { Seen::FailedInExperiment };
        let broken = scores.iter().filter(|score| score.verdict == Verdict::Broken).map(|score| score.id.clone());
        Candidate { entry, seen: scores.iter().map(seen).max().unwrap_or(unscored), broken: broken.collect() }
    }

    fn warnings(
        &self,
        Quarantine { test, suite, signatures, .. }: &Quarantine,
        id: &str,
        seen: Seen,
        broken: &[TestId],
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        if seen == Seen::NoFailure && signatures.is_empty() {
            let runs = self.history.ordered().into_iter().filter(|_| self.history.key(id).is_none());
            let failed: Bits = runs.flat_map(|entry| &entry.results).map(|result| result.test).collect();
            let near = nearest(test, failed.iter().map(|key| self.history.test(key).0.as_str()));
            let near = near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
            warnings.push(format!(
                "the ledger knows no failure of `{test}`, so the entry has no signature to hold it to.{near}"
            ));
        }
        let reach = match suite.as_deref() {
            None if !self.named_suites.is_empty() => Some("in every suite"),
            Some("") if self.chosen.is_none() => Some("only in runs without --suite"),
            _ => None,
        };
        warnings
            .extend(reach.map(|reach| format!("the entry holds {reach}. `--suite NAME` makes one for a named suite")));
        let looks_broken = |id| format!("`{id}` fails in every run of its latest revision: it looks broken, not flaky");
        warnings.extend(broken.iter().map(looks_broken));
        warnings
    }
}

/// How a test failed under its confirmed trigger, or else when it was shaken.
fn experiment_signatures(history: &History, id: &str) -> BTreeSet<Signature> {
    if let Some(signature) = history.diagnosis(id).and_then(|diagnosis| diagnosis.signature.clone()) {
        return [signature].into();
    }
    let key = history.key(id);
    let results = history.ordered().into_iter().flat_map(|entry| &entry.results);
    let own = results.filter(|result| Some(result.test) == key);
    own.flat_map(|result| result.failures().map(Signature::of)).collect()
}
