//! Scores a history with this project's plugins, and says what to do about the result.

use std::cell::LazyCell;
use std::sync::OnceLock;

use anyhow::Result;
use flakehost_core::{Analysis, History, Policy, Score, Verdict, Window};
use flakehost_host::owners::Owners;
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_host::{pick_test, repro};
use flakehost_plugin::{Failure, TestId};
use flakehost_report::Page;
use flakehost_report::analysis::{Care, Report};

use crate::context::{Context, today};
use crate::suite::SuiteArgs;

/// Scores a history, with causes and commands to paste.
pub fn analyze<'a>(context: &Context, history: &'a History) -> Result<Analysis<'a>> {
    analyze_within(context, history, &Window::default())
}

/// The same, for a history that was narrowed to `window`.
pub fn analyze_within<'a>(context: &Context, history: &'a History, window: &Window) -> Result<Analysis<'a>> {
    let fault = OnceLock::new();
    let classify =
        |message: &str| context.registry.classify(&Failure::test(message)).map_err(|found| fault.set(found)).ok()?;
    let mut analysis = flakehost_core::analyze(history, &Policy::new(&classify));
    fault.into_inner().map_or(Ok(()), Err)?;
    window.correct(&mut analysis);
    repro::fill(&mut analysis, &context.registry, &context.root, &context.dir)?;
    Ok(analysis)
}

/// An analysis with this project's owners and rules beside it.
pub fn report<'a>(context: &'a Context, analysis: &'a Analysis<'a>) -> Report<'a> {
    let (rules, owners, today) = (context.config.rules(), LazyCell::new(|| Owners::load(&context.root)), today());
    let care = move |score: &Score| {
        let id = score.id.as_str();
        let quarantine = rules.entries_for(id).min_by_key(|entry| entry.is_expired(today)).cloned();
        let by_file = || {
            let ran_in = score.failed_runs.last().and_then(|&at| analysis.runs[at].run.environment.dir.as_deref());
            owners.of(&context.root.join(ran_in.unwrap_or("")), id, score.file.as_deref()).map(str::to_owned)
        };
        Care {
            owner: quarantine.as_ref().and_then(|entry| entry.owner.clone()).or_else(by_file),
            expired: quarantine.as_ref().is_some_and(|entry| entry.is_expired(today)),
            never_flaky: rules.is_never_flaky(id),
            quarantine,
        }
    };
    Report { care: Box::new(care), ..Report::new(analysis) }
}

/// The command that takes the worst flaky test a step further.
pub fn next_step(context: &Context, suite: &SuiteArgs, analysis: &Analysis) -> Page {
    next_step_among(context, suite, &analysis.tests)
}

/// The same for some tests. When none is flaky, a suspect one is worth more runs.
pub fn next_step_among(context: &Context, suite: &SuiteArgs, scores: &[Score]) -> Page {
    let mut page = Page::new();
    let worst = |verdict| scores.iter().find(|score| score.verdict == verdict && *score.harness != *COMMAND_HARNESS);
    if let Some(score) = worst(Verdict::Flaky) {
        let (words, command) = match score.cause.as_ref().is_some_and(|cause| cause.confirmed) {
            true => ("Next, fix it, and confirm the fix:", "verify"),
            false => ("Next, prove what triggers it:", "diagnose"),
        };
        page.text(words).command(&suite.suggest(context, &[command, score.id.as_str()]));
    } else if worst(Verdict::Suspect).is_some() {
        page.text("Next, rerun one revision, to tell a flake from a bug:");
        page.command(&suite.suggest(context, &["run", "-n", "20"]));
    }
    page
}

/// The test that the user means. One that the history lacks is taken as it was typed.
pub fn resolve(history: &History, typed: &str) -> Result<TestId> {
    Ok(pick_test(typed, history.tests().map(|(id, _)| id))?.cloned().unwrap_or_else(|| typed.into()))
}
