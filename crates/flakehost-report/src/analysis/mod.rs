//! The report of `run` and `analyze`.

mod html;
mod json;
mod page;
mod shaken;
mod story;

use flakehost_core::rules::Quarantine;
use flakehost_core::{Analysis, Score};
use jiff::Timestamp;

pub use json::Body;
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
    /// Looks up what the team has said of a test.
    pub care: Box<dyn Fn(&Score) -> Care + 'a>,
    /// The time before which runs were left out.
    pub since: Option<Timestamp>,
    /// The one test that was asked about.
    pub only: Option<Only>,
}

/// Who looks after a test, and which standing rule names it.
#[derive(Debug, Clone, Default)]
pub struct Care {
    pub owner: Option<String>,
    pub quarantine: Option<Quarantine>,
    /// Whether that entry has expired.
    pub expired: bool,
    pub never_flaky: bool,
}

#[derive(Debug, Clone)]
pub struct Only {
    pub id: String,
    /// The runs that name it as having run. A test that never failed has no score to say so.
    pub runs: u64,
}

impl<'a> Report<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let care = Box::new(|_: &Score| Care::default());
        Self { analysis, interrupted: false, shaken: None, next: Page::new(), care, since: None, only: None }
    }

    /// The scores that were asked for, worst first.
    pub fn tests(&self) -> impl Iterator<Item = &'a Score> {
        self.analysis.tests.iter().filter(|score| self.only.as_ref().is_none_or(|only| only.id == score.id.as_str()))
    }
}

impl Document for Report<'_> {
    fn page(&self) -> Page {
        self.only.as_ref().map_or_else(|| page::page(self), |only| story::page(self, only))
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
