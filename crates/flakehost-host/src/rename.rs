//! Works out what a person means by renaming one test, or the start of several ids, to another.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use flakehost_core::renames::{Move, prefixes};
use flakehost_core::rules::Rules;
use flakehost_core::{History, Note, Rename, redact};

use crate::project::find_test;
use crate::{moves, nearest, pick_test};

#[derive(Debug)]
#[non_exhaustive]
pub struct Renaming {
    /// For the ledger.
    pub note: Rename,
    /// For the config.
    pub change: Move,
    /// How many of the ledger's tests it renames.
    pub tests: usize,
    pub warnings: Vec<String>,
}

impl Renaming {
    /// For a history as it was loaded, in the project at `root`.
    pub fn plan(mut history: History, rules: &Rules, root: &Path, old: &str, new: &str) -> Result<Self> {
        ensure!(!old.is_empty() && !new.is_empty(), "give the old id and the new one");
        let mut before = history.clone();
        moves::follow(&mut before, root);
        let change = resolve(&before, rules, &redact::name(old), &redact::name(new))?;
        let Move { old, new, .. } = &change;
        ensure!(old != new, "`{old}` is its id already");
        let note =
            Rename { old: old.into(), new: new.into(), at: jiff::Timestamp::now(), is_file: false, pulled: false };
        history.add_note(Note::Rename(note.clone()));
        moves::follow(&mut history, root);

        let touched: Vec<(&str, String)> =
            before.tests().filter_map(|(id, _)| Some((id.as_str(), change.apply(id.as_str())?))).collect();
        let is_joined = |(old, new): &&(&str, String)| history.key(old).is_none_or(|old| history.key(new) == Some(old));
        let tests = touched.iter().filter(is_joined).count();
        ensure!(
            tests > 0 || touched.is_empty(),
            "one run had both `{old}` and `{new}`, so they are not the same. Nothing was renamed"
        );
        let mut warnings = Vec::new();
        if !touched.is_empty() && touched.iter().all(|(_, new)| before.key(new).is_none()) {
            warnings.push(format!("no run has `{new}` yet. If that is a slip, rename it back"));
        }
        let mut rules = rules.clone();
        let followed: Vec<_> =
            rules.never_flaky.iter().filter_map(|pattern| change.apply_to_pattern(pattern)).collect();
        rules.never_flaky.extend(followed);
        let loses_its_rule = |(old, new): &&(&str, String)| rules.is_never_flaky(old) && !rules.is_never_flaky(new);
        warnings.extend(touched.iter().find(loses_its_rule).map(|(old, new)| {
            format!("`{old}` is listed under [[never_flaky]], and `{new}` is not. Add an entry for it if it needs one")
        }));
        Ok(Self { note, change, tests, warnings })
    }
}

fn resolve(history: &History, rules: &Rules, old: &str, new: &str) -> Result<Move> {
    let change = |old: &str, new: &str| Move { old: old.into(), new: new.into(), pulled: false };
    let ids = || history.tests().map(|(id, _)| id);
    let entries = rules.quarantine.iter().map(|entry| entry.test.trim_end_matches('*'));
    let (folder, new_folder) = (old.trim_end_matches('/'), new.trim_end_matches('/'));
    let starts_so = |id: &str| prefixes(id).any(|start| start == folder);
    if history.key(old).is_none() && ids().map(|id| id.as_str()).chain(entries).any(starts_so) {
        return Ok(change(folder, new_folder));
    }
    let Some(found) = ids().find(|id| id.as_str() == old).or(find_test(history, old)?) else {
        let near = nearest(old, ids().map(|id| id.as_str())).map(|id| format!(" Did you mean `{id}`?"));
        bail!(
            "neither the ledger nor the quarantine has a test `{old}`.{}",
            near.unwrap_or(" `flakehost ledger pull` brings the team's tests".into())
        );
    };
    // A short form of the old id is most likely to be replaced by the new one.
    let replaced = found.as_str().rsplit_once(old).map_or(new.into(), |(start, end)| format!("{start}{new}{end}"));
    if history.key(&replaced).is_some() {
        return Ok(change(found.as_str(), &replaced));
    }
    let known = pick_test(new, ids().filter(|&id| id != found))?;
    let is_whole = prefixes(new).next() != Some(new);
    Ok(change(found.as_str(), known.map_or(if is_whole { new } else { &replaced }, |id| id.as_str())))
}
