//! Scores a history with this project's plugins, and says what to do about the result.

use anyhow::Result;
use flakehost_core::{Activity, Analysis, History, Score, Verdict, Window};
use flakehost_gate::quarantine::Lookup;
use flakehost_host::command::CommandLine;
use flakehost_host::project::find_test;
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_plugin::TestId;
use flakehost_report::Page;
use flakehost_report::analysis::Report;

use crate::config::suite::OneOrMore;
use crate::context::{Context, today};
use crate::suite::SuiteArgs;

/// Scores a history, with causes and commands to paste.
pub fn analyze<'a>(context: &Context, history: &'a History) -> Result<Analysis<'a>> {
    analyze_within(context, history, &Window::default())
}

/// The same, for a history that was narrowed to `window`.
pub fn analyze_within<'a>(context: &Context, history: &'a History, window: &Window) -> Result<Analysis<'a>> {
    let Context { config, registry, root, dir, .. } = context;
    let configured = |name: Option<&str>| {
        let suite =
            name.map_or(Some(Default::default()), |name| config.suite.get(name).cloned())?.or(config.run.clone());
        let command = match suite.command? {
            OneOrMore::One(script) => CommandLine::typed(&script),
            OneOrMore::More(words) => CommandLine::words(words),
        };
        Some((command.as_str().to_owned(), suite.dir.map(|dir| dir.0)))
    };
    flakehost_host::scoring::analyze_with(history, window, registry, root, dir, &configured)
}

/// An analysis with this project's owners and rules beside it.
pub fn report<'a>(context: &'a Context, analysis: &'a Analysis<'a>) -> Report<'a> {
    let lookup = Lookup::new(context.rules(), &context.root, today());
    let care = move |score: &Score| lookup.of(analysis, score);
    Report { care: Box::new(care), ..Report::new(analysis) }
}

/// The command that takes the worst flaky test a step further.
pub fn next_step(context: &Context, suite: &SuiteArgs, analysis: &Analysis) -> Page {
    let worst =
        analysis.tests.iter().find(|score| score.verdict == Verdict::Flaky && score.activity == Activity::Active);
    let name = worst.and_then(|score| analysis.runs[*score.failed_runs.last()?].run.environment.suite.as_ref());
    next_step_among(
        context,
        &suite.for_suite(name.filter(|name| context.config.suite.contains_key(*name))),
        &analysis.tests,
    )
}

/// The same for some tests. When none is flaky, a suspect one is worth more runs.
pub fn next_step_among(context: &Context, suite: &SuiteArgs, scores: &[Score]) -> Page {
    let mut page = Page::new();
    if let Some((old, new)) = scores.iter().find_map(|score| Some((&score.id, score.likely_successor.as_ref()?))) {
        let rename = context.suggest(&["ledger", "rename", old.as_str(), new.as_str()]);
        page.text("If a test that is gone was only renamed, give it its history:").command(&rename);
    }
    let active =
        || scores.iter().filter(|score| score.activity == Activity::Active && *score.harness != *COMMAND_HARNESS);
    let worst = |verdict| active().find(|score| score.verdict == verdict);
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
    Ok(find_test(history, typed)?.cloned().unwrap_or_else(|| flakehost_core::redact::name(typed).as_ref().into()))
}
