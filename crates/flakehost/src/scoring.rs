//! Scores a history with this project's plugins, and says what to do about the result.

use std::sync::OnceLock;

use anyhow::Result;
use flakehost_core::{Analysis, History, Policy, Verdict};
use flakehost_host::repro;
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_plugin::Failure;
use flakehost_report::Page;

use crate::context::Context;
use crate::suite::SuiteArgs;

/// Scores a history, with causes and commands to paste.
pub fn analyze<'a>(context: &Context, history: &'a History) -> Result<Analysis<'a>> {
    let fault = OnceLock::new();
    let classify =
        |message: &str| context.registry.classify(&Failure::test(message)).map_err(|found| fault.set(found)).ok()?;
    let mut analysis = flakehost_core::analyze(history, &Policy::new(&classify));
    fault.into_inner().map_or(Ok(()), Err)?;
    repro::fill(&mut analysis, &context.registry, &context.root, &context.dir)?;
    Ok(analysis)
}

/// The command that takes the worst flaky test a step further.
pub fn next_step(context: &Context, suite: &SuiteArgs, analysis: &Analysis) -> Page {
    let mut page = Page::new();
    let worst = analysis.with_verdict(Verdict::Flaky).find(|score| *score.harness != *COMMAND_HARNESS);
    if let Some(score) = worst {
        let (words, command) = match score.cause.as_ref().is_some_and(|cause| cause.confirmed) {
            true => ("Next, fix it, and confirm the fix:", "verify"),
            false => ("Next, prove what triggers it:", "diagnose"),
        };
        page.text(words).command(&suite.suggest(context, &[command, score.id.as_str()]));
    }
    page
}
