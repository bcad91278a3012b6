//! The report of `run` and `analyze`.

mod json;
mod page;

use flakehost_core::Analysis;

pub use json::Body;

use crate::json::Json;
use crate::{Document, Page};

pub struct Report<'a> {
    pub analysis: &'a Analysis<'a>,
    /// Whether Ctrl-C ended the batch before its last run.
    pub interrupted: bool,
    /// What the user can do next.
    pub next: Page,
}

impl<'a> Report<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Self { analysis, interrupted: false, next: Page::new() }
    }
}

impl Document for Report<'_> {
    fn page(&self) -> Page {
        page::page(self)
    }

    fn json(&self) -> String {
        Body::of(self).to_json()
    }
}
