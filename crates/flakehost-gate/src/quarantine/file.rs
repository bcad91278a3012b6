//! Changes the rules of `.flake.toml`, and nothing else in it.

use anyhow::{Context as _, Result, ensure};
use flakehost_core::renames::Move;
use flakehost_core::rules::{Quarantine, Rules};
use flakehost_host::shared_file::LockedFile;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::Change;

const KEY: &str = "quarantine";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Adds and updates entries, unless that makes more than `cap`. `rules` were read from the file while it was locked.
pub fn write(file: &LockedFile, rules: &Rules, changes: &[Change], cap: Option<usize>) -> Result<()> {
    // What a change renews may be an entry that only follows a moved test, and is not in the file.
    let is_new = |change: &Change| change.replaces.is_none_or(|at| at >= rules.quarantine.len());
    let total = rules.quarantine.len() + changes.iter().filter(|change| is_new(change)).count();
    let cap = cap.unwrap_or(usize::MAX);
    ensure!(
        total <= cap,
        "that would make {total} entries, and max_quarantined is {cap}. `flakehost quarantine check` shows which can go"
    );
    edit(file, rules, |tables, trailing| {
        for Change { entry, replaces } in changes {
            if let Some(table) = replaces.filter(|&at| at < rules.quarantine.len()).and_then(|at| tables.get_mut(at)) {
                fill(table, entry);
                continue;
            }
            // A new table is written before the file's closing comments, which would then seem to be about it.
            let mut table = Table::new();
            table.decor_mut().set_prefix(std::mem::take(trailing) + "\n");
            table["test"] = value(&entry.test);
            fill(&mut table, entry);
            tables.push(table);
        }
    })
}

/// Removes the entries that `unwanted` accepts, with the comments directly above them, and returns them. `rules` were
/// read from the file while it was locked.
pub fn remove<'a>(
    file: &LockedFile,
    rules: &'a Rules,
    unwanted: impl Fn(&Quarantine) -> bool,
) -> Result<Vec<&'a Quarantine>> {
    let removed: Vec<_> = rules.quarantine.iter().enumerate().filter(|(_, entry)| unwanted(entry)).collect();
    if removed.is_empty() {
        return Ok(Vec::new());
    }
    edit(file, rules, |tables, trailing| {
        for &(at, _) in removed.iter().rev() {
            let above = prefix(&tables.remove(at));
            let kept = above.rfind("\n\n").map_or("", |blank| &above[..=blank]);
            match tables.get_mut(at) {
                Some(next) => {
                    let joined = format!("{kept}{}", prefix(next));
                    next.decor_mut().set_prefix(joined);
                }
                None => trailing.insert_str(0, kept),
            }
        }
    })?;
    Ok(removed.into_iter().map(|(_, entry)| entry).collect())
}

/// Gives the `[[quarantine]]` and `[[never_flaky]]` entries of moved tests their new ids, and says how many there were of
/// the first kind. `rules` were read from the file while it was locked.
pub fn rename(file: &LockedFile, rules: &Rules, change: &Move) -> Result<usize> {
    let is_moved = |pattern: &&String| change.apply_to_pattern(pattern).is_some();
    let entries = rules.quarantine.iter().map(|entry| &entry.test).filter(is_moved).count();
    if entries == 0 && !rules.never_flaky.iter().any(|pattern| is_moved(&pattern)) {
        return Ok(0);
    }
    edit_document(file, |document, _| {
        for key in [KEY, "never_flaky"] {
            for at in 0.. {
                let Some(old) =
                    document.get_mut(key).and_then(|entries| entries.get_mut(at)?.get_mut("test")?.as_value_mut())
                else {
                    break;
                };
                if let Some(new) = old.as_str().and_then(|pattern| change.apply_to_pattern(pattern)) {
                    let decor = old.decor().clone();
                    *old = new.into();
                    *old.decor_mut() = decor;
                }
            }
        }
        Ok(())
    })?;
    Ok(entries)
}

fn prefix(table: &Table) -> String {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n").to_owned()
}

fn fill(table: &mut Table, entry: &Quarantine) {
    let mut signatures: Array = entry.signatures.iter().map(|signature| signature.as_str()).collect();
    if signatures.len() > 1 {
        signatures.iter_mut().for_each(|signature| signature.decor_mut().set_prefix("\n  "));
        signatures.set_trailing_comma(true);
        signatures.set_trailing("\n");
    }
    let expires = entry.expires.and_then(|day| day.to_string().parse::<toml_edit::Datetime>().ok());
    let fields = [
        ("suite", entry.suite.as_ref().map(value)),
        ("reason", Some(value(&entry.reason))),
        ("owner", entry.owner.as_ref().map(value)),
        ("expires", expires.map(value)),
        ("signatures", (!signatures.is_empty()).then(|| value(signatures))),
    ];
    for (key, mut new) in fields.into_iter().filter_map(|(key, new)| Some((key, new?))) {
        if let (Some(old), Some(new)) = (table.get(key).and_then(Item::as_value), new.as_value_mut()) {
            *new.decor_mut() = old.decor().clone();
        }
        table[key] = new;
    }
}

/// Lets `change` alter the entries and the file's closing comments.
fn edit(file: &LockedFile, rules: &Rules, change: impl FnOnce(&mut ArrayOfTables, &mut String)) -> Result<()> {
    edit_document(file, |document, old| {
        // The closing comments are next to the entries only when no other table comes between.
        let last_table = old.lines().map(str::trim_start).rfind(|line| line.starts_with('['));
        let are_last = !document.contains_key(KEY) || last_table.is_some_and(|header| header.contains(KEY));
        let mut closing = document.trailing().as_str().unwrap_or("").to_owned();
        let mut trailing = if are_last { std::mem::take(&mut closing) } else { String::new() };
        let item = document.entry(KEY).or_insert(Item::None);
        let mut tables = std::mem::take(item).into_array_of_tables().unwrap_or_default();
        // Entries are known by position, and an editor does not wait for the lock.
        let tests = tables.iter().map(|table| table.get("test").and_then(Item::as_str));
        ensure!(
            tests.eq(rules.quarantine.iter().map(|entry| Some(entry.test.as_str()))),
            "it was edited meanwhile. Try again"
        );
        change(&mut tables, &mut trailing);
        *item = Item::ArrayOfTables(tables);
        document.set_trailing(trailing + &closing);
        Ok(())
    })
}

/// Lets `change` alter the document, whose text it is also given, and replaces the file in one step.
fn edit_document(file: &LockedFile, change: impl FnOnce(&mut DocumentMut, &str) -> Result<()>) -> Result<()> {
    let cannot = || format!("cannot change {}", file.path().display());
    let bytes = file.read()?.unwrap_or_default();
    // A guess at another encoding could spoil the user's comments.
    let old = String::from_utf8(bytes).ok().with_context(|| format!("{}: save it as UTF-8 first", cannot()))?;
    let (mark, old) = old.split_at(if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 });
    let mut document: DocumentMut = old.replace("\r\n", "\n").parse().with_context(cannot)?;
    change(&mut document, old).with_context(cannot)?;

    let new = document.to_string();
    let new = if old.is_empty() { new.trim_start() } else { &new };
    let new = mark.to_owned() + &new.replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    file.write(new.as_bytes())
}
