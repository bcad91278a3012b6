//! A whole diagnosis of one test of a real suite.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use flakehost_core::Score;
use flakehost_plugin::TestId;
use flakehost_report::Page;

use crate::suite_executor::SuiteExecutor;
use crate::{
    DetailedReport, Executor, ExperimentRunner, Factor, FactorResult, Halt, Report, SearchOptions, Watcher, Witnesses,
    find_trigger_in_detail, leaks,
};

/// Searches for the test's trigger, and tries the command that reproduces it from the folder `from`.
pub fn diagnose(
    runner: ExperimentRunner,
    witnesses: Witnesses,
    test: TestId,
    options: &SearchOptions,
    budget: Duration,
    from: &Path,
    watcher: &dyn Watcher,
) -> Result<Report> {
    Ok(diagnose_in_detail(runner, witnesses, test, options, budget, from, watcher)?.report)
}

/// As [`diagnose`], and also says where in the code the trigger acts.
pub fn diagnose_in_detail(
    runner: ExperimentRunner,
    witnesses: Witnesses,
    test: TestId,
    options: &SearchOptions,
    budget: Duration,
    from: &Path,
    watcher: &dyn Watcher,
) -> Result<DetailedReport> {
    let mut executor = SuiteExecutor::new(runner, witnesses, test, budget, watcher);
    let (mut findings, mut details) = find_trigger_in_detail(&mut executor, options)?;
    // Beside another cause, a long pause that breaks the test is only a distraction.
    details.race.take_if(|_| findings.proofs().any(|proof| !matches!(proof.factor, Factor::Delay | Factor::CpuLoad)));
    if let Some(race) = &mut details.race {
        executor.complete(race, from)?;
        for (_, answer) in
            findings.answers.iter_mut().filter(|(factor, _)| *factor == Factor::Delay && race.is_confirmed)
        {
            if let FactorResult::Confirmed(confirmation) = answer {
                confirmation.trigger = race.trigger.clone();
            }
        }
    }
    let repro = findings.proofs().next().map(|confirmation| executor.repro(confirmation, from)).transpose()?;
    findings.out_of_time |= executor.left().is_zero();
    // The command to paste matters more, so the search for the state gets what is left.
    let found = findings.proofs().next().map(|confirmation| leaks::find(&mut executor, confirmation));
    details.state = match found.unwrap_or(Ok(None)) {
        Ok(answer) => answer,
        Err(Halt::Fault(error)) => Some(Err(format!("{error:#}"))),
        Err(Halt::OutOfTime) => Some(Err("the budget ran out".into())),
        Err(Halt::Interrupted) => {
            findings.interrupted = true;
            Some(Err("interrupted".into()))
        }
    };
    findings.starts = executor.starts();
    Ok(DetailedReport { report: Report { findings, repro, spent: executor.spent(), next: Page::new() }, details })
}

impl SearchOptions {
    /// Options for a test with this score in the ledger. With no seed, a random one is used.
    ///
    /// The signatures are those with which the test flakes, or with which it fails if it was never seen to flake.
    pub fn new(factors: &[Factor], score: Option<&Score>, seed: Option<u32>) -> Self {
        let has_flaked = score.is_some_and(|score| score.flaky_signatures().next().is_some());
        let groups = score.into_iter().flat_map(|score| &score.signatures);
        let telling = groups.filter(|group| group.sample.is_some() && (group.flaky_failures > 0 || !has_flaked));
        Self {
            factors: Factor::chosen(factors),
            signatures: telling.map(|group| group.signature.clone()).collect(),
            hunch: score.and_then(|score| Some(score.cause.as_ref()?.category.clone())),
            seed: seed.map_or_else(|| fastrand::u64(..), u64::from),
        }
    }
}

impl Report {
    /// Says what to do next. `suggest` spells a command of flakehost's for the same suite.
    pub fn suggest_next(&mut self, budget: Duration, suggest: &dyn Fn(&[&str]) -> String) {
        let test = self.findings.test.as_str();
        let longer = format!("{}m", (budget.as_secs().saturating_mul(4)).div_ceil(60).max(5));
        let (words, command): (_, &[&str]) = if self.repro.is_some() {
            ("Next, fix it, and confirm the fix under this trigger:", &["verify", test])
        } else if self.findings.out_of_time {
            ("The budget ran out. Next, give it more time:", &["diagnose", test, "--budget", &longer])
        } else {
            ("Next, collect its failures, with their messages:", &["run", "--shake", "-n", "30"])
        };
        self.next.text(words).command(&suggest(command));
    }
}
