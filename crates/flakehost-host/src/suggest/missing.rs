//! Tells what keeps a command from starting, without running its tests.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::command::Step;
use crate::process::{self, Launch};
use crate::registry::Registry;

const CHECK_TIME: Duration = Duration::from_secs(20);
/// What a shell does itself.
const BUILT_IN: &str = ". : [ cd command echo eval exec exit export false printf set source test time true umask unset";

/// What is missing for `command` to start in `dir`, a clause for each thing.
pub(super) fn missing(registry: &Registry, dir: &Path, command: &str) -> Result<Vec<String>> {
    let suite = super::open(registry, dir, command)?;
    let mut missing = Vec::new();
    for step in suite.steps_that_must_start() {
        let reason = absent_program(step, dir).or_else(|| failed_check(step));
        missing.extend(reason.filter(|reason| !missing.contains(reason)));
    }
    Ok(missing)
}

fn absent_program(step: &Step, dir: &Path) -> Option<String> {
    let is_there = |(program, folders): &&(String, Vec<PathBuf>)| {
        BUILT_IN.split(' ').any(|known| known == program)
            || [&step.site.dir, dir].iter().any(|dir| which::which_in(program, std::env::var_os("PATH"), dir).is_ok())
            || folders.iter().any(|folder| folder.join(program).exists())
    };
    let (program, folders) = step.around.programs.iter().find(|program| !is_there(program))?;
    Some(match folders.first() {
        _ if program.contains(['/', '\\']) => format!("there is no program at `{program}`"),
        Some(folder) => format!("`{program}` is neither in {} nor on PATH", crate::files::shown(folder, dir)),
        None => format!("`{program}` is not on PATH"),
    })
}

fn failed_check(step: &Step) -> Option<String> {
    let fails = |argv: &[String]| {
        let launch =
            Launch { argv: argv.into(), dir: step.site.dir.clone(), timeout: Some(CHECK_TIME), ..Launch::default() };
        process::run(&launch).is_ok_and(|finished| matches!(finished.status, process::Status::Exited(1..)))
    };
    step.around.checks.iter().find(|check| fails(&check.argv)).map(|check| check.missing.clone())
}
