//! A ledger's history as it reads from one checkout: with moved tests joined, and output that can be reached from here.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use flakehost_core::{History, Note, Run, package, redact};
use flakehost_plugin::TestId;

use crate::registry::Registry;
use crate::suite::Suite;
use crate::{git, moves, pick_test, suggest};

/// Fits a history that was just loaded to the project at `root`.
pub fn adopt(history: &mut History, root: &Path) {
    moves::follow(history, root);
    history.retain(|run| {
        run.output = reachable_output(run, root);
        true
    });
}

/// A path on a machine that is gone gives way to the job's page.
fn reachable_output(run: &mut Run, root: &Path) -> Option<String> {
    let (output, page) = (run.output.take()?, run.provenance.as_ref().and_then(|job| job.url.as_ref()));
    match page {
        _ if output.starts_with("https://") || output.starts_with("http://") => Some(output),
        _ if run.pulled => page.cloned(),
        Some(page) if !root.join(&output).exists() => Some(page.clone()),
        _ => Some(output),
    }
}

/// The test that a person means by an id, a part of one, or an id that it had before it moved.
pub fn find_test<'a>(history: &'a History, typed: &str) -> Result<Option<&'a TestId>> {
    let ids =
        |moved: bool| history.tests().filter(move |(_, info)| info.renamed_to.is_some() == moved).map(|(id, _)| id);
    let by_part = || {
        Ok::<_, anyhow::Error>(if let Some(id) = pick_test(typed, ids(false))? {
            Some(id)
        } else {
            pick_test(typed, ids(true))?
        })
    };
    let key =
        if let Some(key) = history.key(typed) { Some(key) } else { by_part()?.and_then(|id| history.key(id.as_str())) };
    let found = match key {
        Some(key) => Some(history.test(key).0),
        // A test that was only ever diagnosed is in no run.
        None => pick_test(
            typed,
            history
                .notes()
                .iter()
                .filter(|note| !matches!(note, Note::Rename(_)))
                .map(Note::test)
                .collect::<BTreeSet<_>>(),
        )?,
    };
    let has_run_here = |key| {
        let mut own = history.ordered().into_iter().filter(|entry| !entry.run.pulled);
        history.former_ids(key).next().is_none() && own.any(|entry| entry.roster.contains(key))
    };
    let forged =
        found.filter(|id| id.as_str() != typed && is_no_selector(id.as_str()) && !key.is_some_and(has_run_here));
    ensure!(
        forged.is_none(),
        "`{}` stands for `{}`, which a runner could take for an option or a file outside the project. Type the whole id if you mean it",
        redact::name(typed),
        forged.map_or("", TestId::as_str)
    );
    Ok(found)
}

/// The whole id for what a person typed, when no run has shown the test. It is an error if that can only be a short form.
///
/// `suites` are those that the config of the project at `root` has. With none, the harness is guessed from its files.
pub fn complete_id(typed: &str, suites: &[Suite], registry: &Registry, root: &Path) -> Result<String> {
    // A report's ids may be those of its format, and not the harness's.
    let has_own_ids = |suite: &&Suite| suite.spec.reports.is_empty() || !typed.contains("::");
    let mut harnesses: Vec<_> =
        suites.iter().map(|suite| Some(suite).filter(has_own_ids).and_then(Suite::harness)).collect();
    if suites.is_empty() {
        harnesses.extend(suggest::commands(registry, root)?.iter().map(|(name, _)| registry.get(name)));
    }
    let patterns = harnesses.iter().map(|&entry| regex::Regex::new(entry?.info.id_pattern.as_deref()?).ok());
    let patterns: Vec<_> = patterns.collect::<Option<_>>().unwrap_or_default();
    ensure!(
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.is_match(typed)),
        "`{typed}` is not a whole id, and the ledger has no test that it could be short for. Give the id as the runner prints it, or bring the team's tests with `flakehost ledger pull`"
    );

    if package::split(typed).0.is_some() {
        return Ok(typed.into());
    }
    // The file may lack its folders.
    let file = typed.split("::").next().and_then(|start| start.split(" > ").next()).unwrap_or(typed);
    let dirs: Vec<&Path> =
        if suites.is_empty() { vec![root] } else { suites.iter().map(|suite| &*suite.spec.dir).collect() };
    if patterns.is_empty() || !file.contains('.') || dirs.iter().any(|dir| dir.join(file).exists()) {
        return Ok(typed.into());
    }
    let listed = dirs
        .iter()
        .filter_map(|dir| git::run(dir, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).ok());
    let (listed, end): (String, _) = (listed.collect(), format!("/{file}"));
    let whole = listed
        .split('\0')
        .filter(|path| path.ends_with(&end))
        .map(|path| TestId::from(format!("{path}{}", &typed[file.len()..])));
    let whole: BTreeSet<TestId> = whole.collect();
    Ok(pick_test(typed, &whole)?.map_or(typed, TestId::as_str).into())
}

/// Whether a runner that is given this id could do more than pick one of the project's tests.
pub(crate) fn is_no_selector(id: &str) -> bool {
    let id = package::split(id).1;
    let file = id.split("::").next().unwrap_or(id);
    // A label such as `//shop:cart` is no path.
    let is_label = file.contains("//") && file.contains(':');
    id.starts_with('-')
        || (!is_label && (id.starts_with(['@', '/', '\\']) || file.split(['/', '\\']).any(|part| part == "..")))
}
