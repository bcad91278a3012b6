//! Spells, for each flaky test, a loop that runs just that test until it fails.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use flakehost_core::{Analysis, Verdict};

use crate::command::CommandLine;
use crate::read::Reader;
use crate::registry::Registry;
use crate::suite::{COMMAND_HARNESS, RunRequest, Spec, Suite};

/// Nobody reads further, and each command costs a call to a plugin.
const MOST: usize = 1000;

/// Fills in the `repro` of the worst tests, for a person in the folder `from`.
pub fn fill(analysis: &mut Analysis, registry: &Registry, root: &Path, from: &Path) -> Result<()> {
    // Spelling a command must leave nothing behind, so one that needs helper files gives way to a plainer one.
    let helpers = tempfile::tempdir()?;
    let mut suites = HashMap::new();
    let unfilled = analysis.tests.iter_mut().filter(|score| score.repro.is_none() && score.verdict != Verdict::Fixed);
    for score in unfilled.take(MOST) {
        let Some(run) = score.failed_runs.last().map(|&at| &analysis.runs[at].run) else { continue };
        let own = run.command.as_deref().filter(|_| run.ci.is_none()).unwrap_or("");
        let dir = run.environment.dir.as_deref().map_or(root, Path::new);
        let mut only = RunRequest::default();
        if *score.harness != *COMMAND_HARNESS {
            only = RunRequest { keep_going: false, ..RunRequest::only(vec![score.id.clone()]) };
        }
        for (command, ask) in [(own, &only), ("", &only), (own, &RunRequest::default())] {
            let key = (command, dir, score.harness.clone());
            if !suites.contains_key(&key) {
                let dir = if own.is_empty() { from.to_owned() } else { root.join(dir) };
                let suite = Suite::new(
                    Spec { command: CommandLine::script(command), dir, ..Spec::default() },
                    Reader::new(registry),
                )?;
                suite.assume_harness(&score.harness);
                suites.insert(key.clone(), suite);
            }
            let suite = &suites[&key];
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
