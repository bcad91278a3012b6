//! What the quarantine commands print: some entries, and what there is to say of them.

use flakehost_core::rules::Quarantine;
use flakehost_gate::review::Concern;
use flakehost_plugin::drive::Snippet;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::today;

/// The entries that a `quarantine` command listed, proposed, added, removed or found fault with.
#[derive(Default, Serialize, JsonSchema)]
pub struct Listing {
    #[serde(skip)]
    pub headline: String,
    pub entries: Vec<EntryBody>,
    /// For a proposal: text that skips the tests in each harness's own config.
    pub snippets: Vec<SnippetBody>,
    #[serde(skip)]
    pub next: Page,
}

json_document!(Listing, "quarantine");

#[derive(Serialize, JsonSchema)]
pub struct EntryBody {
    test: String,
    /// The named suite in which it holds, or "" for runs without `--suite`. Null when it holds in every suite.
    suite: Option<String>,
    reason: String,
    owner: Option<String>,
    /// The last day on which the entry holds.
    expires: Option<String>,
    expired: bool,
    /// The failures that are excused. With none listed, any is.
    signatures: Vec<String>,
    /// From `check`: `expired`, `unmatched`, `always-fails` or `releasable`.
    concern: Option<&'static str>,
    /// The concern, in a sentence.
    advice: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SnippetBody {
    harness: String,
    file: String,
    text: String,
    note: String,
}

impl Listing {
    pub fn of(headline: String, entries: impl IntoIterator<Item = impl Into<EntryBody>>) -> Self {
        Self { headline, entries: entries.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl SnippetBody {
    pub fn new(harness: &str, Snippet { file, text, note, .. }: Snippet) -> Self {
        Self { harness: harness.into(), file, text, note }
    }
}

impl From<&Quarantine> for EntryBody {
    fn from(entry: &Quarantine) -> Self {
        Self {
            test: entry.test.clone(),
            suite: entry.suite.clone(),
            reason: entry.reason.clone(),
            owner: entry.owner.clone(),
            expires: entry.expires.map(|day| day.to_string()),
            expired: entry.is_expired(today()),
            signatures: entry.signatures.iter().map(ToString::to_string).collect(),
            concern: None,
            advice: None,
        }
    }
}

impl From<&(&Quarantine, Concern)> for EntryBody {
    fn from((entry, concern): &(&Quarantine, Concern)) -> Self {
        let (concern, advice) = match concern {
            Concern::Expired(day) => {
                ("expired", format!("It expired on {day}, and excuses nothing. Remove it, or add it again."))
            }
            Concern::Unmatched if entry.suite.is_some() => {
                ("unmatched", "It matches no test of its suite's latest runs. Remove it, or correct it.".into())
            }
            Concern::Unmatched => {
                ("unmatched", "It matches no test of the latest runs. Remove it, or correct its id.".into())
            }
            Concern::AlwaysFails(test) => {
                ("always-fails", format!("{test} now fails always: it is broken, not flaky."))
            }
            Concern::Releasable(0) => ("releasable", "Its fix is verified, so it can be released.".into()),
            Concern::Releasable(runs) => {
                ("releasable", format!("It has passed {} in a row, and can be released.", count(*runs, "run")))
            }
        };
        Self { concern: Some(concern), advice: Some(advice), ..(*entry).into() }
    }
}

impl EntryBody {
    fn page(&self) -> Page {
        let mut page = Page::new();
        if let Some(advice) = &self.advice {
            page.text(advice.as_str());
        }
        let until =
            self.expires.as_ref().map(|day| format!("{} {day}", if self.expired { "expired on" } else { "until" }));
        let suite = self.suite.as_deref().map(|name| match name {
            "" => "in runs without --suite".into(),
            name => format!("in suite {name}"),
        });
        let terms: Vec<String> = [Some(self.reason.clone()), suite, self.owner.clone(), until]
            .into_iter()
            .flatten()
            .filter(|t| !t.is_empty())
            .collect();
        if !terms.is_empty() {
            page.text(terms.join("; "));
        }
        match self.signatures.as_slice() {
            _ if self.expired || self.advice.is_some() => &mut page,
            [] => page.text("Excuses any failure."),
            signatures => page.text("Excuses only:").sample(&signatures.join("\n")),
        };
        page
    }
}

impl Document for Listing {
    fn page(&self) -> Page {
        let mut page = Page::new();
        page.text(self.headline.as_str());
        self.entries.iter().for_each(|entry| _ = page.details(Line::new().code(&entry.test), entry.page()));
        for SnippetBody { harness, file, text, note } in &self.snippets {
            page.text(Line::from(format!("To skip them in {harness} instead, add this to ")).code(file).text(":"))
                .sample(text);
            if !note.is_empty() {
                page.text(note.as_str());
            }
        }
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
