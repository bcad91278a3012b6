//! The report of `run` and `analyze`.

mod comparison;
mod details;
mod html;
mod json;
mod origin;
mod page;
mod shaken;

use flakehost_core::rules::Quarantine;
use flakehost_core::{Analysis, Score};
use jiff::Timestamp;

#[allow(deprecated)]
pub use crate::compat::Care;
pub use json::Body;
pub use origin::BisectionBody;
pub use shaken::{Shaken, ShakenRun, ShakenTest, Under};

use crate::json::Json;
use crate::{Document, Page};

pub struct Report<'a> {
    pub analysis: &'a Analysis<'a>,
    /// Whether Ctrl-C ended the batch before its last run.
    pub interrupted: bool,
    /// What `--shake` found.
    pub shaken: Option<Shaken>,
    /// What the user can do next.
    pub next: Page,
    /// Looks up a test's owner and rules.
    pub care: Box<dyn Fn(&Score) -> OwnerAndRules + 'a>,
    /// The time before which runs were left out.
    pub since: Option<Timestamp>,
    /// The one test that was asked about.
    pub only: Option<Only>,
}

/// A test's owner, and the `[[quarantine]]` or `[[never_flaky]]` entry that names it.
#[derive(Debug, Clone, Default)]
pub struct OwnerAndRules {
    pub owner: Option<String>,
    pub quarantine: Option<Quarantine>,
    /// Whether that entry has expired.
    pub expired: bool,
    pub never_flaky: bool,
}

#[derive(Debug, Clone)]
pub struct Only {
    pub id: String,
    /// How many runs ran it. It is given here because a test that never failed has no score.
    pub runs: u64,
}

impl<'a> Report<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let care = Box::new(|_: &Score| OwnerAndRules::default());
        Self { analysis, interrupted: false, shaken: None, next: Page::new(), care, since: None, only: None }
    }

    /// All that is known of one of its tests.
    pub fn story(&self, score: &Score) -> Page {
        details::story(self, score)
    }

    /// The scores that were asked for, worst first.
    pub fn tests(&self) -> impl Iterator<Item = &'a Score> {
        self.analysis.tests.iter().filter(|score| self.only.as_ref().is_none_or(|only| only.id == score.id.as_str()))
    }
}

impl Document for Report<'_> {
    fn page(&self) -> Page {
        self.only.as_ref().map_or_else(|| page::page(self), |only| details::page(self, only))
    }

    fn json(&self) -> String {
        Body::of(self).to_json()
    }

    fn html(&self) -> String {
        match self.only {
            Some(_) if self.tests().next().is_none() => self.page().html(),
            _ => html::html(self),
        }
    }
}
