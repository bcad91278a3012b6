//! `flakehost ledger prune`.

use std::num::NonZero;

use anyhow::Result;
use flakehost_host::files::shown;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::commands::github::days_ago;
use crate::context::Context;
use crate::exit::Exit;

/// Drop old runs; diagnoses, verifications and runs with no date stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flakehost ledger prune --keep-days 90")]
pub struct Args {
    /// Keep the runs that started within this many days
    #[arg(long, value_name = "DAYS")]
    keep_days: NonZero<u32>,
    /// Say what would be dropped, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// What `ledger prune` did, or would do.
#[derive(Serialize, JsonSchema)]
struct Pruned {
    ledger: String,
    /// The time before which runs are dropped.
    before: String,
    removed: usize,
    kept: usize,
    /// A test that would look flaky without the old runs that name no revision, which are therefore kept.
    held_for: Option<String>,
    dry_run: bool,
    #[serde(skip)]
    next: Page,
}

json_document!(Pruned, "ledger-prune");

pub fn run(context: &Context, &Args { keep_days, dry_run }: &Args) -> Result<Vec<Exit>> {
    let (ledger, before) = (super::existing(context)?, days_ago(keep_days.get())?);
    let pruned = if dry_run { ledger.would_prune(before)? } else { ledger.prune(before)? };
    let mut next = Page::new();
    if dry_run && pruned.removed > 0 {
        next.text("To drop them:").command(&context.suggest(&[
            "ledger",
            "prune",
            "--keep-days",
            &keep_days.to_string(),
        ]));
    } else if pruned.kept > 0 {
        next.text("Next, score what is there:").command(&context.suggest(&["analyze"]));
    }
    context.emit(&Pruned {
        ledger: shown(&ledger.path, &context.dir),
        before: format!("{before:.0}"),
        removed: pruned.removed,
        kept: pruned.kept,
        held_for: pruned.held_for.map(String::from),
        dry_run,
        next,
    })?;
    Ok(vec![])
}

impl Document for Pruned {
    fn page(&self) -> Page {
        let (drop, keep) = if self.dry_run { ("Would drop", "keep") } else { ("Dropped", "kept") };
        let dropped = format!("{drop} {} older than {} from ", count(self.removed, "run"), self.before);
        let mut page = Page::new();
        page.text(Line::from(dropped).code(&self.ledger).text(format!(", and {keep} {}.", self.kept)));
        if let Some(test) = &self.held_for {
            page.text(
                Line::from("The old runs that name no commit stay for now: without them, the lasting failure of ")
                    .code(test)
                    .text(" would look like a flake."),
            );
        }
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
