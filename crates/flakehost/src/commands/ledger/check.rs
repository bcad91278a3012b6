//! `flakehost ledger check`.

use anyhow::Result;
use flakehost_host::files::shown;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::exit::Exit;

/// How many lines of each fault the text names. JSON has them all.
const NAMED_LINES: usize = 10;

/// Look for damage in the ledger; exit 1 if there is any
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger check
  flakehost ledger check --repair")]
pub struct Args {
    /// First move the lines that are no record to a .damaged file beside the ledger
    #[arg(long)]
    repair: bool,
}

/// What `ledger check` found. Lines are numbered from 1.
#[derive(Serialize, JsonSchema)]
struct Checked {
    ledger: String,
    /// Whether no line is damaged, orphaned or altered.
    sound: bool,
    bytes: usize,
    runs: usize,
    tests: usize,
    /// Diagnoses and verifications.
    notes: usize,
    /// When the first and the last run started.
    oldest: Option<String>,
    newest: Option<String>,
    /// Records of a kind that a later release wrote.
    unknown_records: usize,
    /// Runs of which there are differing accounts. The first is the one that is read.
    retold_runs: usize,
    /// Lines that are no record.
    damaged_lines: Vec<usize>,
    /// Lines of runs whose list of tests is missing.
    orphaned_lines: Vec<usize>,
    /// Lines of rosters whose tests are not the ones that their id was made from.
    altered_lines: Vec<usize>,
    /// How many lines `--repair` moved, and to which file.
    moved_lines: usize,
    moved_to: Option<String>,
    #[serde(skip)]
    next: Page,
}

json_document!(Checked, "ledger-check");

pub fn run(context: &Context, args: &Args) -> Result<Vec<Exit>> {
    let ledger = super::existing(context)?;
    let moved_lines = if args.repair { ledger.repair()? } else { 0 };
    let health = ledger.check()?;
    let sound = health.is_sound();

    let mut next = Page::new();
    if !health.damaged_lines.is_empty() {
        next.text("To set the damaged lines aside:").command(&context.suggest(&["ledger", "check", "--repair"]));
    }
    if !health.orphaned_lines.is_empty() {
        next.text("Any copy that still has the missing lists restores them:");
        next.command(&context.suggest(&["ledger", "merge", "COPY.jsonl"]));
    }
    if !health.altered_lines.is_empty() {
        next.text("Undo the edit, or restore the file from a copy.");
    }
    context.emit(&Checked {
        ledger: shown(&ledger.path, &context.dir),
        sound,
        bytes: health.bytes,
        runs: health.runs,
        tests: health.tests,
        notes: health.notes,
        oldest: health.oldest.map(|at| format!("{at:.0}")),
        newest: health.newest.map(|at| format!("{at:.0}")),
        unknown_records: health.unknown_records,
        retold_runs: health.retold_runs,
        damaged_lines: health.damaged_lines,
        orphaned_lines: health.orphaned_lines,
        altered_lines: health.altered_lines,
        moved_lines,
        moved_to: (moved_lines > 0).then(|| shown(&ledger.damaged_path(), &context.dir)),
        next,
    })?;
    Ok(Vec::from_iter((!sound).then_some(Exit::Broken)))
}

impl Document for Checked {
    fn page(&self) -> Page {
        let mut page = Page::new();
        if let Some(file) = &self.moved_to {
            page.text(
                Line::from(format!("Moved {} to ", count(self.moved_lines, "damaged line"))).code(file).text("."),
            );
        }
        let (tone, state) = if self.sound { (Tone::Good, "sound") } else { (Tone::Bad, "damaged") };
        let span = self.oldest.as_ref().zip(self.newest.as_ref());
        let span = span.map(|(oldest, newest)| format!(", from {oldest:.10} to {newest:.10}")).unwrap_or_default();
        let holds = format!(": {} of {}{span}.", count(self.runs, "run"), count(self.tests, "test"));
        page.text(Line::new().code(&self.ledger).text(" is ").toned(tone, state).text(holds));

        let faults = [
            (&self.damaged_lines, "not a record, and skipped when read"),
            (&self.orphaned_lines, "the run's list of tests is missing, so only its failures count"),
            (&self.altered_lines, "the list of tests was changed after it was written"),
        ];
        let faults = faults.into_iter().filter(|(lines, _)| !lines.is_empty());
        let remarks = [
            (self.unknown_records, "record", "from a later flakehost: kept, and not read"),
            (self.retold_runs, "run", "stored in differing ways: the first is read"),
        ];
        let remarks = remarks.into_iter().filter(|&(number, ..)| number > 0);
        page.bullets(
            (faults.map(|(lines, fault)| format!("{}: {fault}", named(lines))))
                .chain(remarks.map(|(number, noun, remark)| format!("{} {remark}", count(number, noun))))
                .map(Line::from),
        );
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

/// `Line 3`, `Lines 3, 8 and 12 more`.
fn named(lines: &[usize]) -> String {
    let numbers: Vec<String> = lines.iter().take(NAMED_LINES).map(usize::to_string).collect();
    let more =
        if lines.len() > NAMED_LINES { format!(" and {} more", lines.len() - NAMED_LINES) } else { String::new() };
    format!("{} {}{more}", if lines.len() == 1 { "Line" } else { "Lines" }, numbers.join(", "))
}
