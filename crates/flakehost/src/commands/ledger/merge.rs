//! `flakehost ledger merge`.

use anyhow::Result;
use flakehost_host::files::shown;
use flakehost_host::ledger::Ledger;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::exit::Exit;
use crate::files;

/// Add other ledgers to this one; their order and repeats make no difference
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger merge ledgers/
  flakehost ledger merge linux.jsonl windows.jsonl --ledger all.jsonl")]
pub struct Args {
    /// Ledgers, globs of them, or folders with .jsonl files at any depth; they are not changed
    #[arg(required = true, value_name = "LEDGER")]
    others: Vec<String>,
}

/// What `ledger merge` did.
#[derive(Serialize, JsonSchema)]
struct Merged {
    ledger: String,
    /// The ledgers that were read.
    sources: Vec<String>,
    /// Runs that were new.
    added: usize,
    /// Runs that the ledger had already.
    known: usize,
    /// Runs that it has now.
    runs: usize,
    /// Lines of the sources that are no record. They are kept as they are.
    damaged_lines: usize,
    #[serde(skip)]
    next: Page,
}

json_document!(Merged, "ledger-merge");

pub fn run(context: &Context, args: &Args) -> Result<Vec<Exit>> {
    let others = Ledger::find_all(&context.dir, &args.others)?;
    let ledger = context.writable_ledger()?;
    let merged = ledger.merge(&others)?;
    files::warn(&merged.warnings);

    let mut next = Page::new();
    if !merged.warnings.is_empty() {
        next.text("To set the damaged lines aside:").command(&context.suggest(&["ledger", "check", "--repair"]));
    }
    next.text("Next, score them:").command(&context.suggest(&["analyze"]));
    context.emit(&Merged {
        ledger: shown(&ledger.path, &context.dir),
        sources: others.iter().map(|other| shown(&other.path, &context.dir)).collect(),
        added: merged.added,
        known: merged.known,
        runs: merged.runs,
        damaged_lines: merged.warnings.len(),
        next,
    })?;
    Ok(vec![])
}

impl Document for Merged {
    fn page(&self) -> Page {
        let added = format!("Added {} from {} to ", count(self.added, "run"), count(self.sources.len(), "ledger"));
        let known = if self.known > 0 { format!("; it had {} already", self.known) } else { String::new() };
        let mut page = Page::new();
        page.text(
            Line::from(added).code(&self.ledger).text(format!("{known}. It now has {}.", count(self.runs, "run"))),
        );
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
