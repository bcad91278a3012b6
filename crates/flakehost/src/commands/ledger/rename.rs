//! `flakehost ledger rename`.

use anyhow::Result;
use flakehost_core::Note;
use flakehost_host::rename::Renaming;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::commands::quarantine;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// Give a test's history, diagnosis and quarantine to its new id
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger rename test_refund test_full_refund
  flakehost ledger rename tests/test_pay.py tests/billing/test_pay.py")]
pub struct Args {
    /// A test's id, a part that only its id has, or the start of several ids, such as their file
    old: String,
    /// What that has become
    new: String,
}

/// What `ledger rename` did.
#[derive(Serialize, JsonSchema)]
struct Renamed {
    old: String,
    new: String,
    /// The ledger's tests that have a new id.
    tests: usize,
    /// The quarantine entries that were changed.
    entries: usize,
    #[serde(skip)]
    next: Page,
}

json_document!(Renamed, "ledger-rename");

pub fn run(context: &Context, args: &Args) -> Result<Vec<Exit>> {
    let history = context.ledger().load()?.history;
    let Renaming { note, change, tests, warnings, .. } =
        Renaming::plan(history, &context.config.rules(), &context.root, args.old.trim(), args.new.trim())?;
    warnings.iter().for_each(output::warn);
    let mut writer = context.writable_ledger()?.writer()?;
    let entries = quarantine::rename(context, &change)?;
    writer.note(Note::Rename(note))?;

    let mut next = Page::new();
    let commit = if entries > 0 { "commit the config, and " } else { "" };
    next.text(format!("If your team shares a ledger, {commit}send it the new name:"));
    next.command(&context.suggest(&["ledger", "push"]));
    context.emit(&Renamed { old: change.old, new: change.new, tests, entries, next }).map(|()| vec![])
}

impl Document for Renamed {
    fn page(&self) -> Page {
        let entries = format!("{} quarantine {}", self.entries, if self.entries == 1 { "entry" } else { "entries" });
        let line = Line::from("Renamed ").code(&self.old).text(" to ").code(&self.new);
        Page::new()
            .text(line.text(format!(": {} and {entries}.", count(self.tests, "test"))))
            .append(self.next.clone())
            .clone()
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
