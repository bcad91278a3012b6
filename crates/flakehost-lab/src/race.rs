//! A race that a pause brought out, and how it is reported.

use std::path::Path;

use flakehost_host::redact;
use flakehost_plugin::pause::Site;
use flakehost_plugin::text;
use flakehost_report::{Line, Page, Tone};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Condition;
use crate::pauses::{place, source_lines};

const LINES_AROUND: u32 = 2;
const SOURCE_COLUMNS: usize = 160;
const OTHER_THREADS: usize = 3;

/// The line at which a pause makes the test fail.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Race {
    /// Where the longest pause is.
    pub site: Site,
    /// The least pause at which it failed.
    pub margin_ms: u32,
    /// Whether it was confirmed. One that takes a long pause, for a failure never seen without one, is not.
    pub is_confirmed: bool,
    /// Where the other threads were when the pause ended.
    pub meanwhile: Vec<Site>,
    pub trigger: Condition,
    /// The command to paste, for a race that was not confirmed.
    pub(crate) repro: Option<String>,
    /// Whether the search ended before it could be confirmed. The margin may then be shorter than it says.
    pub(crate) is_cut_short: bool,
    pub(crate) source: String,
}

impl Race {
    pub(crate) fn new(trigger: Condition, margin_ms: u32, seen: &[Site]) -> Self {
        let pauses = trigger.pauses.iter().flat_map(|pauses| &pauses.at);
        let site = pauses.max_by_key(|pause| pause.micros).map(|pause| pause.site.clone()).unwrap_or_default();
        let mut meanwhile: Vec<Site> = Vec::new();
        for other in seen.iter().rev().filter(|other| **other != site) {
            if meanwhile.len() < OTHER_THREADS && meanwhile.iter().all(|known| known.thread != other.thread) {
                meanwhile.push(other.clone());
            }
        }
        Self {
            site,
            margin_ms,
            is_confirmed: false,
            meanwhile,
            trigger,
            repro: None,
            is_cut_short: false,
            source: String::new(),
        }
    }

    /// Reads the source around the line, from the folder that the tests run in.
    pub(crate) fn read_source(&mut self, dir: &Path) {
        let at = self.site.line;
        let near =
            source_lines(dir, &self.site).into_iter().zip(1..).filter(|&(_, line)| at.abs_diff(line) <= LINES_AROUND);
        let show = |(code, line): (String, u32)| {
            let code = redact::secrets(&code);
            format!("{} {line:>4} | {}", if line == at { '>' } else { ' ' }, text::cut(code.trim_end(), SOURCE_COLUMNS))
        };
        self.source = near.map(show).collect::<Vec<_>>().join("\n");
    }

    /// The finding, in one sentence.
    pub(crate) fn finding(&self) -> Line {
        let Self { site, margin_ms, .. } = self;
        let (start, verb) = if site.wake { ("It fails when the wait at ", "ends") } else { ("It fails when ", "runs") };
        let line = Line::from(start).code(place(site)).text(format!(" {verb} {margin_ms} ms late in {}", site.thread));
        let pauses = self.trigger.pauses.iter().flat_map(|pauses| &pauses.at);
        let others = pauses.map(|pause| &pause.site).filter(|&other| other != site);
        let add = |line: Line, other: &Site| {
            line.text(", and ").code(place(other)).text(format!(" is late in {}", other.thread))
        };
        others.fold(line, add).text(".")
    }

    /// The source around the line, and where the other threads were.
    pub(crate) fn show(&self, page: &mut Page) {
        if !self.source.is_empty() {
            page.text(Line::from("In ").code(&self.site.file).text(":")).sample(&self.source);
        }
        for other in &self.meanwhile {
            let words = if other.wake { "Meanwhile, the wait at " } else { "Meanwhile, " };
            page.text(Line::from(words).code(place(other)).text(format!(
                " {} in {}.",
                if other.wake { "ended" } else { "was reached" },
                other.thread
            )));
        }
    }

    pub(crate) fn show_unconfirmed(&self, page: &mut Page) {
        page.text(Line::new().toned(Tone::Warn, "Unconfirmed").text(": ").then(self.finding()));
        self.show(page);
        page.text(if self.is_cut_short {
            "The search ended before this could be confirmed."
        } else {
            "A pause that long breaks many sound tests, so this may not be your flake."
        });
        if let Some(command) = &self.repro {
            page.text("See whether this is the failure that you know:").command(command);
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SiteBody<'a> {
    file: &'a str,
    line: u32,
    /// The least pause at which the test failed.
    margin_ms: u32,
    /// The thread, task or callback that was paused.
    thread: &'a str,
    /// Where the other threads were when the pause ended, as `file:line`.
    meanwhile: Vec<String>,
}

impl<'a> SiteBody<'a> {
    pub fn new(race: &'a Race) -> Self {
        let Site { file, line, thread, .. } = &race.site;
        Self {
            file,
            line: *line,
            margin_ms: race.margin_ms,
            thread,
            meanwhile: race.meanwhile.iter().map(place).collect(),
        }
    }
}
