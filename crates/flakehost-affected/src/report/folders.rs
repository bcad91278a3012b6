//! Results in a folder: `RUN/plan.json`, or `RUN/ARTIFACT/plan.json` as `gh run download` leaves them.

use std::path::Path;

use anyhow::{Result, ensure};
use flakehost_host::files::find;

use super::{Gathered, Results};
use crate::results::{self, CHECK_FILE, PLAN_FILE};

/// The name of results that lie in their run's own folder.
const UNNAMED: &str = "results";

/// Reads the results whose names have the prefix.
pub fn gather(dir: &Path, prefix: &str) -> Result<Gathered> {
    ensure!(dir.is_dir(), "{} is not a folder. Give --dir one that has a folder for each run", dir.display());
    let files = find(dir, &format!("**/{{{PLAN_FILE},{CHECK_FILE}}}"))?;
    let mut folders: Vec<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    let mut seen = std::collections::HashSet::new();
    folders.retain(|folder| seen.insert(*folder));

    let mut gathered = Gathered::default();
    for folder in folders {
        let mut parts = folder.strip_prefix(dir)?.iter().map(|part| part.to_string_lossy().into_owned());
        let run = parts.next().unwrap_or_else(|| dir.display().to_string());
        let name = parts.next().unwrap_or_else(|| UNNAMED.into());
        if name.starts_with(prefix) {
            let plan = gathered.readable(results::read(folder, PLAN_FILE));
            let check = gathered.readable(results::read(folder, CHECK_FILE));
            gathered.results.push(Results { name, run, plan, check, ..Results::default() });
        }
    }
    ensure!(
        !gathered.results.is_empty(),
        "no results in {}: it should have a folder for each run, with the {PLAN_FILE} or {CHECK_FILE} that \
         `flakehost affected run`, `check` or `record --check` left in --results",
        dir.display()
    );
    Ok(gathered)
}
