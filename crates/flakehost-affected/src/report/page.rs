//! A report, and a missed test's issue, as pages.

use flakehost_plugin::text::cut;
use flakehost_report::json::Json;
use flakehost_report::words::{count, percent};
use flakehost_report::{Document, Line, Page, Table, Tone};

use super::{Miss, Reason, Report, Sighting};

/// The most bytes of an id or a path that are shown, so that one cannot crowd out the rest.
const NAME_BYTES: usize = 500;

impl Document for Report {
    fn page(&self) -> Page {
        let mut page = self.findings();
        if let Some(url) = &self.comment {
            page.text(Line::from("Posted as ").link("a comment", url));
        }
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

impl Report {
    /// The page, without the advice that is only for whoever ran the command.
    pub fn findings(&self) -> Page {
        let mut page = Page::new();
        let period = self.since.as_ref().zip(self.until.as_ref());
        let period =
            period.map(|(since, until)| format!(" that completed from {since} to {until}")).unwrap_or_default();
        page.text(self.headline().text(format!(" Results of {}{period}.", count(self.runs, "run"))));
        let left_out: Vec<Line> = self.undownloaded.iter().chain(&self.unreadable).map(|why| name(why)).collect();
        if !left_out.is_empty() {
            page.heading("Left out").bullets(left_out);
        }
        if !self.pull_requests.is_empty() {
            page.heading("Pull requests").table(self.selections());
        }
        if !self.pushes.is_empty() {
            page.heading("Pushes").table(self.checks());
        }
        if !self.misses.is_empty() {
            page.heading("Missed tests").bullets(self.misses.iter().map(Miss::line));
        }
        page
    }

    fn headline(&self) -> Line {
        let checked: usize = self.pushes.iter().map(|row| row.checked).sum();
        let is_whole = self.undownloaded.is_empty() && self.unreadable.is_empty();
        let (tone, words) = match self.misses.len() {
            0 if checked == 0 => (Tone::Warn, "No selection was checked against a full run.".into()),
            0 if is_whole => (Tone::Good, format!("No test was missed in {}.", count(checked, "check"))),
            0 => (Tone::Warn, format!("No miss in the {} that could be read.", count(checked, "check"))),
            missed => (Tone::Bad, format!("Selection missed {}.", count(missed, "test"))),
        };
        Line::new().toned(tone, words)
    }

    fn selections(&self) -> Table {
        let mut table = Table::new(&["Name", "Runs", "Selected", "No recording", "Ran everything"]).numeric(&[1, 2, 3]);
        for row in &self.pull_requests {
            let figures = [row.runs.to_string(), percent(row.selected_share), row.without_recording.to_string()];
            table.row([name(&row.name)].into_iter().chain(figures.map(Line::from)).chain([reasons(&row.reasons)]));
        }
        table
    }

    fn checks(&self) -> Table {
        let headers = ["Name", "Checked", "New failures", "Flaky", "Misses", "Not checked"];
        let mut table = Table::new(&headers).numeric(&[1, 2, 3, 4]);
        for row in &self.pushes {
            table.row([
                name(&row.name),
                format!("{} of {}", row.checked, row.runs).into(),
                row.new_failures.to_string().into(),
                row.flaky.to_string().into(),
                Line::new().toned(if row.misses > 0 { Tone::Bad } else { Tone::Plain }, row.misses),
                reasons(&row.reasons),
            ]);
        }
        table
    }
}

impl Miss {
    fn line(&self) -> Line {
        let mut line = name(&self.test);
        if let Some(latest) = self.seen.last() {
            let often = if self.seen.len() > 1 { format!(", {} times, last", self.seen.len()) } else { String::new() };
            line = line.text(often).then(latest.place()).text(if latest.from_fork { ", from a fork" } else { "" });
        }
        self.issue.iter().fold(line, |line, url| line.text("; ").link("its issue", url))
    }

    pub(super) fn page(&self, seen: &Sighting) -> Page {
        let mut page = Page::new();
        page.text(
            name(&self.test).text(" newly failed").then(seen.place()).text(", and selection would not have run it."),
        );
        page.text(match seen.rerun {
            true => "It failed again when it was rerun.",
            false => "It was not rerun, so it could be a flake.",
        });
        if !seen.changed.is_empty() {
            let since = seen.recording.iter().fold(Line::from("Changed"), |line, commit| {
                line.text(" since the recording of ").code(format!("{commit:.8}"))
            });
            page.text(since.text(":")).bullets(seen.changed.iter().map(|file| name(file)));
        }
        page.text(
            Line::from("Find what the test depends on that the recording did not see. Name it under ")
                .code("[affected]")
                .text(" in ")
                .code(".flake.toml")
                .text(", and then see that the same change selects the test:"),
        );
        page.command("flakehost affected plan");
        page
    }
}

impl Sighting {
    /// ` in NAME at COMMIT (run)`.
    fn place(&self) -> Line {
        let line = Line::from(" in ").then(name(&self.name));
        let line = self.commit.iter().fold(line, |line, commit| line.text(" at ").code(format!("{commit:.8}")));
        match &self.url {
            Some(url) => line.text(", ").link(format!("run {}", self.run), url),
            None => line.text(", run ").code(&self.run),
        }
    }
}

fn name(text: &str) -> Line {
    Line::new().code(cut(text, NAME_BYTES))
}

fn reasons(reasons: &[Reason]) -> Line {
    let each: Vec<String> =
        reasons.iter().map(|reason| format!("{} ({})", reason.kind.describe(), reason.runs)).collect();
    if each.is_empty() { "never".into() } else { each.join(", ").into() }
}
