//! Changes the `[[quarantine]]` entries of `.flake.toml`, and nothing else in it.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result};
use flakehost_core::rules::Quarantine;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

const KEY: &str = "quarantine";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Adds entries. One for a test that has an entry updates it in place.
pub fn put(path: &Path, entries: &[Quarantine]) -> Result<()> {
    change(path, |tables, trailing| {
        for entry in entries {
            if position(tables, &entry.test).is_none() {
                // A new table is written before the file's closing comments, which would then seem to be about it.
                let mut table = Table::new();
                table.decor_mut().set_prefix(std::mem::take(trailing) + "\n");
                table["test"] = value(&entry.test);
                tables.push(table);
            }
            position(tables, &entry.test)
                .and_then(|at| tables.get_mut(at))
                .into_iter()
                .for_each(|table| fill(table, entry));
        }
    })
}

/// Removes a test's entries, with the comments directly above them.
pub fn remove(path: &Path, test: &str) -> Result<()> {
    change(path, |tables, trailing| {
        while let Some(at) = position(tables, test) {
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
    })
}

fn prefix(table: &Table) -> String {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n").to_owned()
}

fn position(tables: &ArrayOfTables, test: &str) -> Option<usize> {
    tables.iter().position(|table| table.get("test").and_then(Item::as_str) == Some(test))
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

/// Lets `edit` change the entries and the file's closing comments, and replaces the file in one step.
fn change(path: &Path, edit: impl FnOnce(&mut ArrayOfTables, &mut String)) -> Result<()> {
    let cannot = || format!("cannot change {}", path.display());
    let bytes = if path.exists() { fs::read(path).with_context(cannot)? } else { Vec::new() };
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
    edit(&mut tables, &mut trailing);
    *item = Item::ArrayOfTables(tables);
    document.set_trailing(trailing + &closing);

    let new = document.to_string();
    let new = if old.is_empty() { new.trim_start() } else { &new };
    let new = mark.to_owned() + &new.replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    if !path.exists() {
        return fs::write(path, new).with_context(cannot);
    }
    let path = dunce::canonicalize(path).with_context(cannot)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot)?;
    file.write_all(new.as_bytes())
        .and_then(|()| file.as_file().set_permissions(path.metadata()?.permissions()))
        .with_context(cannot)?;
    file.persist(&path).map(drop).with_context(cannot)
}
