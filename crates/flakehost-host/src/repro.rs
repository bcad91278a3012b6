//! Spells, for each flaky test, a loop that runs just that test until it fails.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use flakehost_core::{Analysis, Verdict, package};

use crate::command::CommandLine;
use crate::project::is_no_selector;
use crate::read::Reader;
use crate::registry::Registry;
use crate::suite::{COMMAND_HARNESS, RunRequest, Spec, Suite};

/// Nobody reads further, and each command costs a call to a plugin.
const MOST: usize = 1000;

/// The command of a named suite, or of the one with no name, and its folder, as the project's config has them.
pub type Configured<'a> = dyn Fn(Option<&str>) -> Option<(String, Option<String>)> + 'a;

/// Fills in the `repro` of the worst tests, for a person in the folder `from`.
pub fn fill(analysis: &mut Analysis, registry: &Registry, root: &Path, from: &Path) -> Result<()> {
    fill_with(analysis, registry, root, from, &|_| None)
}

/// As [`fill`]. A pulled run's command is never used: the config's stands in for it, or else the runner's plain one.
pub(crate) fn fill_with(
    analysis: &mut Analysis,
    registry: &Registry,
    root: &Path,
    from: &Path,
    configured: &Configured,
) -> Result<()> {
    // Spelling a command must leave nothing behind, so one that needs helper files gives way to a plainer one.
    let helpers = tempfile::tempdir()?;
    let (mut suites, reader) = (HashMap::new(), Reader::new(registry).in_project(root));
    let unfilled = analysis.tests.iter_mut().filter(|score| score.repro.is_none() && score.verdict != Verdict::Fixed);
    for score in unfilled.take(MOST) {
        let Some(run) = score.failed_runs.last().map(|&at| &analysis.runs[at].run) else { continue };
        let (own, dir) = match run.pulled {
            true if is_no_selector(score.id.as_str()) => continue,
            true => configured(run.environment.suite.as_deref()).unwrap_or_default(),
            false => {
                (run.command.clone().filter(|_| run.ci.is_none()).unwrap_or_default(), run.environment.dir.clone())
            }
        };
        let (own, dir) = (own.as_str(), dir.as_deref().map_or(root, Path::new));
        let (mut only, package) = (RunRequest::default(), package::split(score.id.as_str()).0);
        if *score.harness != *COMMAND_HARNESS {
            only = RunRequest { keep_going: false, ..RunRequest::only(vec![score.id.clone()]) };
        }
        for (command, ask) in [(own, &only), ("", &only), (own, &RunRequest::default())] {
            let key = (command.to_owned(), dir.to_owned(), score.harness.clone(), package.map(str::to_owned));
            if !suites.contains_key(&key) {
                let dir = match package.filter(|_| command.is_empty()) {
                    Some(package) => root.join(package),
                    None if own.is_empty() => from.to_owned(),
                    None => root.join(dir),
                };
                let spec = Spec { command: CommandLine::script(command), dir, ..Spec::default() };
                let suite = Suite::new(spec, reader.clone())?.for_test(score.id.as_str())?;
                suite.assume_harness(&score.harness);
                suites.insert(key.clone(), suite);
            }
            let suite = &suites[&key];
            // In another folder, a selection would pick the test's namesake, or nothing.
            if package
                .is_some_and(|package| !ask.wants.is_empty() && !suite.runner_dir().starts_with(root.join(package)))
            {
                continue;
            }
            let speaks_these_ids =
                ask.wants.is_empty() || suite.harness().is_some_and(|entry| *entry.info.name == *score.harness);
            let pasted = if speaks_these_ids { suite.paste(ask, &[], &[], helpers.path(), from)?.ok() } else { None };
            if let Some(line) = pasted.filter(|line| !line.contains(&*helpers.path().to_string_lossy())) {
                score.repro =
                    Some(if score.verdict == Verdict::Broken { line } else { format!("while {line}; do :; done") });
                break;
            }
        }
    }
    Ok(())
}
