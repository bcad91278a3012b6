//! Formats where a flake came from: what `bisect` concluded, and the commits around the first failure.

use flakehost_core::{Bisection, Commit, Onset, Score, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::words::percent;
use crate::{Line, Page};

/// What `flakehost bisect` concluded.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BisectionBody {
    /// `found`, or `unchanged` when no commit from `good` to `bad` made a difference.
    status: &'static str,
    commit: Option<String>,
    author: Option<String>,
    subject: Option<String>,
    probability: f64,
    good: String,
    bad: String,
}

impl From<&Bisection> for BisectionBody {
    fn from(Bisection { culprit, probability, good, bad, .. }: &Bisection) -> Self {
        let of_culprit = |field: fn(&Commit) -> &String| culprit.as_ref().map(field).cloned();
        Self {
            status: if culprit.is_some() { "found" } else { "unchanged" },
            commit: of_culprit(|commit| &commit.hash),
            author: of_culprit(|commit| &commit.author),
            subject: of_culprit(|commit| &commit.subject),
            probability: *probability,
            good: good.clone(),
            bad: bad.clone(),
        }
    }
}

impl BisectionBody {
    /// The conclusion in a sentence. The author and the subject are code, so that on GitHub they mention nobody.
    pub fn line(&self) -> Line {
        let likely = format!(" ({} likely, by bisection)", percent(self.probability));
        match (&self.commit, &self.author, &self.subject) {
            (Some(commit), Some(author), Some(subject)) => {
                let line = Line::from("Brought by ").then(short(commit)).text(" of ").code(author);
                line.text(likely).text(": ").code(subject)
            }
            _ => {
                let range = Line::from("No commit from ").then(short(&self.good)).text(" to ").then(short(&self.bad));
                range.text(" made a difference").text(likely).text(".")
            }
        }
    }
}

fn short(commit: &str) -> Line {
    Line::new().code(format!("{commit:.8}"))
}

/// Only what narrows the search: a bisection, or else a flake's onset with both of its ends.
pub(super) fn brief(score: &Score) -> Page {
    let is_bounded = score.verdict == Verdict::Flaky && score.onset.last_clean.is_some();
    if score.bisection.is_none() && is_bounded { section(score) } else { bisection(score) }
}

fn bisection(score: &Score) -> Page {
    let mut page = Page::new();
    if let Some(bisection) = score.bisection.as_deref() {
        page.text(BisectionBody::from(bisection).line());
    }
    page
}

/// The stored bisection, and the commits around the first failure.
pub(super) fn section(score: &Score) -> Page {
    let mut page = bisection(score);
    match &score.onset {
        Onset { last_clean: Some(clean), first_failing: Some(failing), .. } => {
            let clean = Line::from("Last clean commit: ").then(short(clean));
            page.text(clean.text(". First failing commit: ").then(short(failing)).text("."));
        }
        Onset { first_failing: Some(failing), .. } => {
            page.text(Line::from("First failing commit: ").then(short(failing)).text(". No clean one is recorded."));
        }
        _ => {}
    }
    page
}
