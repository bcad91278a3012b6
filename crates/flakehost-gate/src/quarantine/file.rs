//! Changes the `[[quarantine]]` entries of `.flake.toml`, and nothing else in it.

use anyhow::{Context as _, Result, ensure};
use flakehost_core::rules::{Quarantine, Rules};
use flakehost_host::shared_file::LockedFile;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::Change;

const KEY: &str = "quarantine";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Adds and updates entries, unless that makes more than `cap`. `rules` were read from the file while it was locked.
pub fn write(file: &LockedFile, rules: &Rules, changes: &[Change], cap: Option<usize>) -> Result<()> {
    let total = rules.quarantine.len() + changes.iter().filter(|change| change.replaces.is_none()).count();
    let cap = cap.unwrap_or(usize::MAX);
    ensure!(
        total <= cap,
        "that would make {total} entries, and max_quarantined is {cap}. `flakehost quarantine check` shows which can go"
    );
    edit(file, rules, |tables, trailing| {
        for Change { entry, replaces } in changes {
            if let Some(table) = replaces.and_then(|at| tables.get_mut(at)) {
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

/// Lets `change` alter the entries and the file's closing comments, and replaces the file in one step.
fn edit(file: &LockedFile, rules: &Rules, change: impl FnOnce(&mut ArrayOfTables, &mut String)) -> Result<()> {
    let cannot = || format!("cannot change {}", file.path().display());
    let bytes = file.read()?.unwrap_or_default();
    // A guess at another encoding could spoil the user's comments.
    let old = String::from_utf8(bytes).ok().with_context(|| format!("{}: save it as UTF-8 first", cannot()))?;
    let (mark, old) = old.split_at(if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 });
    let mut document: DocumentMut = old.replace("\r\n", "\n").parse().with_context(cannot)?;
    // The closing comments are next to the entries only when no other table comes between.
    let last_table = old.lines().map(str::trim_start).rfind(|line| line.starts_with('['));
    let are_last = !document.contains_key(KEY) || last_table.is_some_and(|header| header.contains(KEY));
    let mut closing = document.trailing().as_str().unwrap_or("").to_owned();
    let mut trailing = if are_last { std::mem::take(&mut closing) } else { String::new() };
    let item = document.entry(KEY).or_insert(Item::None);
    let mut tables = std::mem::take(item).into_array_of_tables().unwrap_or_default();
    // Entries are known by position, and an editor does not wait for the lock.
    let tests = tables.iter().map(|table| table.get("test").and_then(Item::as_str));
    let unchanged = tests.eq(rules.quarantine.iter().map(|entry| Some(entry.test.as_str())));
    ensure!(unchanged, "{}: it was edited meanwhile. Try again", cannot());
    change(&mut tables, &mut trailing);
    *item = Item::ArrayOfTables(tables);
    document.set_trailing(trailing + &closing);

    let new = document.to_string();
    let new = if old.is_empty() { new.trim_start() } else { &new };
    let new = mark.to_owned() + &new.replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    file.write(new.as_bytes())
}
