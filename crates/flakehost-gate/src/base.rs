//! Compares a build's failures with the change's base. That can take an excuse away, and never gives one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flakehost_blame::compare::{Base, Comparer, Comparison, Sides, Verdict};
use flakehost_host::command::CommandLine;
use flakehost_host::process;
use flakehost_plugin::Test;

use crate::{Account, Decision, Event, Finding, Gate};

/// What a build is compared with, and how.
pub struct BaseOptions {
    pub base: Base,
    /// For all tests together, and for the base's setup.
    pub budget: Duration,
    pub setup: Option<CommandLine>,
}

impl Gate<'_, '_> {
    /// Runs the flakes that are not known, and the tests that failed every attempt, on the base too. A flake that the
    /// change brought is no longer excused.
    pub fn compare_with_base(&self, account: &mut Account, options: &BaseOptions) -> Result<()> {
        let is_new_flake = |finding: &Finding| {
            matches!(finding.decision, Decision::Retried | Decision::NewFlake(_))
                && !account.known_flakes.contains(&finding.test.id)
        };
        let always_failed = |finding: &Finding| {
            !finding.is_excused() && finding.test.attempts.iter().all(|attempt| attempt.outcome.is_failure())
        };
        let is_wanted =
            |finding: &&Finding| is_new_flake(finding) || (always_failed(finding) && account.mass_failure.is_none());
        let mut wanted: Vec<Test> =
            account.findings.iter().filter(is_wanted).map(|finding| finding.test.clone()).collect();
        let Some((started, suite_time)) = account.first_run.filter(|_| !wanted.is_empty() && !account.interrupted)
        else {
            return Ok(());
        };
        wanted.sort_by_key(Test::ended_failed);

        let reports = self.suite.keep_reports(started);
        let mut comparisons = Vec::new();
        let compared = self.compare(account, options, &wanted, suite_time, &mut comparisons);
        reports.restore()?;
        account.interrupted |= process::interrupted();
        let why = compared.err().map(|error| format!("{error:#}")).unwrap_or_default();
        comparisons.resize(wanted.len(), Comparison::impossible(&why));
        for (test, comparison) in wanted.into_iter().zip(comparisons) {
            let finding = account.findings.iter_mut().find(|finding| finding.test.id == test.id);
            if let Some(finding) =
                finding.filter(|it| it.decision == Decision::Retried && comparison.verdict == Verdict::Brought)
            {
                finding.decision = Decision::NewFlake("it passed on a retry".into());
            }
            account.comparisons.insert(test.id, comparison);
        }
        Ok(())
    }

    /// Adds a comparison for each test in turn. The error says why the rest have none.
    fn compare(
        &self,
        account: &mut Account,
        BaseOptions { base, budget, setup }: &BaseOptions,
        wanted: &[Test],
        suite_time: Duration,
        comparisons: &mut Vec<Comparison>,
    ) -> Result<()> {
        let deadline = Instant::now() + *budget;
        let commit = &*account.base.insert(base.fork_point()?);
        let revision = self.session.revision();
        ensure!(revision.commit != *commit || revision.edits.is_some(), "the base is the commit under test");
        let others = account.others.iter().map(|(_, test)| test);
        let tests: Vec<&Test> = account.findings.iter().map(|finding| &finding.test).chain(others).collect();
        let (suite, setup, state_dir) = (self.suite, setup.as_ref(), self.session.state_dir());
        let mut comparer = Comparer::new(Sides { suite, tests: &tests, suite_time, base, commit, setup, state_dir })?;
        let compared = wanted.iter().zip((1..=wanted.len() as u32).rev()).try_for_each(|(test, shares)| {
            (self.tell)(Event::Running(&format!("comparing {} with the base, {commit:.8}", test.id)));
            comparer.compare(test, deadline, shares).map(|comparison| comparisons.push(comparison))
        });
        account.runs += comparer.starts();
        compared
    }
}
