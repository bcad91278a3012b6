//! An issue that takes no more comments is continued in a new one.

use anyhow::Result;
use flakehost_plugin::patterns;

use super::issues::BODY_LIMIT;
use super::model::Issue;
use super::repo::Repo;

patterns! {
    /// `<!-- flakehost:continues first=4 previous=90 -->`
    MARKER = r"(?m)^<!-- flakehost:continues first=([0-9]{1,19}) previous=([0-9]{1,19}) -->";
}

/// The numbers of the issues that one goes on from.
#[derive(Clone, Copy)]
pub(crate) struct Continues {
    first: u64,
    pub previous: u64,
}

impl Continues {
    pub fn of(issue: &Issue) -> Option<Self> {
        let (_, [first, previous]) = MARKER.captures(&issue.body)?.extract();
        Some(Self { first: first.parse().ok()?, previous: previous.parse().ok()? })
    }
}

impl Repo {
    /// The open issue that goes on from a full one. If there is none it is opened, with the body that `body` makes
    /// around the words that it is given. The full one then points to it, and is closed if it is ours.
    pub(crate) fn continuation(
        &self,
        full: &Issue,
        label: &str,
        body: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Issue> {
        let (first, previous) = (Continues::of(full).map_or(full.number, |earlier| earlier.first), full.number);
        let goes_on = |issue: &Issue| {
            issue.state == "open" && issue.number > previous && Continues::of(issue).is_some_and(|of| of.first == first)
        };
        let next = match self.own_issues()?.into_iter().rfind(goes_on) {
            Some(next) => next,
            None => {
                let marker = format!("<!-- flakehost:continues first={first} previous={previous} -->");
                let words = format!("{marker}\nContinued from #{previous}, which takes no more comments.");
                self.create_issue(&full.title, &body(&words)?, &[label])?
            }
        };
        let (full, pointer) = (self.issue(previous)?, format!("\n\nContinued in #{}.", next.number));
        if full.state == "open" && !full.body.contains(pointer.trim()) {
            let pointed = Some(full.body.clone() + &pointer).filter(|body| body.len() <= BODY_LIMIT);
            self.revise_issue(previous, None, &pointed.unwrap_or(full.body), !self.is_ours(&full.user)?)?;
        }
        Ok(next)
    }
}
