//! Plans and checks, as people read them.

use std::collections::BTreeMap;

use flakehost_report::words::{count, percent};
use flakehost_report::{Line, Page, Table, Tone};

use crate::results::{Check, FallbackKind, Plan};

/// How many ids or reasons a page lists. The JSON has them all.
const ROWS: usize = 50;

fn and_more(page: &mut Page, all: usize) {
    if all > ROWS {
        page.text(Line::new().toned(Tone::Dim, format!("And {} more; --json lists them all.", all - ROWS)));
    }
}

/// A title and some ids, unless there are none.
pub fn listed(page: &mut Page, tone: Tone, title: &str, ids: &[String]) {
    if !ids.is_empty() {
        page.text(Line::new().toned(tone, title)).bullets(ids.iter().take(ROWS).map(|id| Line::new().code(id)));
        and_more(page, ids.len());
    }
}

fn share(selected: u64, total: u64) -> String {
    format!("{selected} of {} ({})", count(total, "test"), percent(selected as f64 / total.max(1) as f64))
}

impl Plan {
    /// What is selected, in a sentence.
    pub fn headline(&self) -> String {
        let changed = count(self.changed.len(), "changed file");
        match &self.fallback {
            Some(why) => format!("Every test is selected: {why}."),
            None if self.changed.is_empty() && self.selected.is_empty() => {
                "No test is selected: nothing has changed since the recording.".into()
            }
            None => format!("Selected {} for {changed}.", share(self.selected.len() as u64, self.total)),
        }
    }

    /// The headline, and what would make the next selection smaller.
    pub fn summary(&self) -> Page {
        let mut page = Page::new();
        page.text(Line::new().toned(Tone::Strong, self.headline()));
        if let Some(problem) = &self.incomplete {
            page.text(Line::new().toned(Tone::Warn, "The list of tests may be short: ").text(problem));
        }
        match self.fallback_kind {
            Some(FallbackKind::UnaccountedFile) => {
                page.text("If you know which tests such a file can reach, say so under [affected] in .flake.toml.")
            }
            Some(kind) if kind.lacks_recording() => page.text(
                Line::from("To select fewer, run ").code("flakehost affected record").text(" on the default branch."),
            ),
            _ => &mut page,
        };
        page
    }

    /// Each selected test, with its reason.
    pub fn tests(&self) -> Page {
        let (mut page, mut table) = (Page::new(), Table::new(&["Test", "Reason"]));
        if self.fallback.is_none() {
            self.selected
                .iter()
                .take(ROWS)
                .for_each(|test| table.row([Line::new().code(&test.id), (*test.reason).into()]));
            and_more(page.table(table), self.selected.len());
        }
        page
    }

    /// How many tests each reason selected.
    pub fn reasons(&self) -> Page {
        let mut counts = BTreeMap::<&str, usize>::new();
        self.selected
            .iter()
            .filter(|_| self.fallback.is_none())
            .for_each(|t| *counts.entry(&t.reason).or_default() += 1);
        let mut counts: Vec<(&str, usize)> = counts.into_iter().collect();
        counts.sort_by_key(|&(_, tests)| std::cmp::Reverse(tests));
        let (mut page, mut table) = (Page::new(), Table::new(&["Tests", "Reason"]).numeric(&[0]));
        counts.iter().take(ROWS).for_each(|&(reason, tests)| table.row([tests.to_string().into(), reason.into()]));
        and_more(page.table(table), counts.len());
        page
    }
}

impl Check {
    pub fn summary(&self) -> Page {
        let mut page = Page::new();
        let misses = if self.misses.len() == 1 { "1 miss".into() } else { format!("{} misses", self.misses.len()) };
        let failures = count(self.new_failures.len(), "new failure");
        match &self.unchecked {
            Some(why) if self.checked => page.text(format!("flakehost's own selection was not checked: {why}.")),
            Some(why) => {
                page.text(Line::new().toned(Tone::Warn, "The selection was not checked: ").text(why).text("."))
            }
            None => page.text(
                Line::new()
                    .toned(if self.misses.is_empty() { Tone::Good } else { Tone::Bad }, misses)
                    .text(format!(" among {failures}. The selection had {}.", share(self.selected, self.total))),
            ),
        };
        let suspected =
            if self.rerun { "Missed, and failed again:" } else { "Missed (not run again, so perhaps flaky):" };
        listed(&mut page, Tone::Bad, suspected, &self.misses);
        listed(&mut page, Tone::Warn, "Flaky: failed and passed on this revision:", &self.flaky);
        listed(&mut page, Tone::Dim, "Already failing in the recording:", &self.already_failing);

        let mut table = Table::new(&["Other selector", "Executed", "Misses"]).numeric(&[1, 2]);
        for other in &self.others {
            table.row([(*other.name).into(), other.executed.to_string().into(), other.misses.len().to_string().into()]);
        }
        page.table(table);
        for other in &self.others {
            listed(&mut page, Tone::Bad, &format!("Missed by {}:", other.name), &other.misses);
        }
        if !self.misses.is_empty() {
            listed(&mut page, Tone::Plain, "The selection was made for:", &self.changed);
            page.text("Next, fix the failure, and tie the test to the file that broke it with an [[affected.rule]].");
        }
        page
    }
}
