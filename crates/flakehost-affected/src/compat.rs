//! The names that earlier releases had, kept so that code written against them compiles.

use anyhow::Result;
use flakehost_host::read::Reading;
use flakehost_plugin::{Outcome, TestId};

use crate::audit::{flaky_between, run_of};
// A type alias could not stand in for the constructor of a tuple struct.
pub use crate::recording::Recordings as Shelf;
use crate::recording::{Fallback, RecordingRun, Setup};
use crate::results::Check;
/// Deprecated: renamed to `FallbackKind`. A type alias would break an import of its variants.
pub use crate::results::FallbackKind as Doubt;
use crate::select::{Selection, Selector};

#[deprecated(note = "renamed to `Fallback`")]
pub type Doubted = Fallback;

#[deprecated(note = "renamed to `Setup`")]
pub type Surroundings = Setup;

#[deprecated(note = "renamed to `RecordingRun`")]
pub type Take<'a> = RecordingRun<'a>;

impl Check {
    #[deprecated(note = "use `Workspace::confirm`, which also sees how each test failed")]
    pub fn acquit(&mut self, again: &Reading) {
        let first = run_of(self.suspects().iter().map(|id| (id.as_str(), Outcome::Failed)));
        self.clear_flakes(&flaky_between(&first, &again.sections));
    }
}

impl Selection {
    #[deprecated(note = "renamed to `add_tests`")]
    pub fn learn<'t>(&mut self, tests: impl Iterator<Item = &'t TestId>) {
        self.add_tests(tests);
    }
}

impl Selector<'_> {
    #[deprecated(note = "renamed to `list_tests`")]
    pub fn spell_out(&self, selection: &mut Selection) -> Result<()> {
        self.list_tests(selection)
    }
}

/// Moved to `flakehost_github::selection`.
pub mod artifacts {
    use std::ops::Range;

    use anyhow::Result;
    use flakehost_github::api::{Repo, WorkflowRun};
    use flakehost_github::selection;
    use jiff::{SignedDuration, Timestamp};

    use crate::report::{Gathered, Results};

    #[deprecated(note = "moved to `flakehost_github::selection::period`")]
    pub fn period(repo: &Repo, own: Option<&WorkflowRun>, first: SignedDuration) -> Result<Range<Timestamp>> {
        selection::period(repo, own, first)
    }

    #[deprecated(note = "use `flakehost_github::selection::download` with `Gathered::add_archive`")]
    pub fn gather(repo: &Repo, workflows: &[u64], prefix: &str, period: &Range<Timestamp>) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        selection::download(repo, workflows, prefix, period, |artifact| {
            let mut origin = Results { name: artifact.name, run: artifact.run.to_string(), ..Results::default() };
            (origin.url, origin.from_fork) = (Some(artifact.url), artifact.from_fork);
            origin.superseded = artifact.superseded;
            gathered.add_archive(origin, artifact.files);
        })?;
        Ok(gathered)
    }
}

/// Moved to `flakehost_github::selection`.
pub mod issues {
    use anyhow::Result;
    use flakehost_github::api::Repo;
    use flakehost_github::selection::{self, MissIssues};

    use crate::report::Report;

    #[deprecated(note = "moved to `flakehost_github::selection::NEW_ISSUES`")]
    pub const NEW_ISSUES: usize = selection::NEW_ISSUES;

    #[deprecated(note = "use `Report::post_misses` with `flakehost_github::selection::MissIssues`")]
    pub fn open_misses(repo: &Repo, label: &str, report: &mut Report) -> Result<usize> {
        if report.misses.is_empty() {
            return Ok(0);
        }
        let mut issues = MissIssues::load(repo, label)?;
        report.post_misses(|test, commit, page| issues.post(test, commit, page))
    }

    #[deprecated(note = "moved to `flakehost_github::selection::comment`")]
    pub fn comment(repo: &Repo, label: &str, identity: &str, report: &Report) -> Result<String> {
        selection::comment(repo, label, identity, &report.findings())
    }
}

#[deprecated(note = "moved to `flakehost_host::repository`")]
pub fn is_hash(text: &str) -> bool {
    flakehost_host::repository::is_hash(text)
}

impl crate::repository::Repository {
    #[deprecated(note = "use the field `git`")]
    pub fn is_ancestor(&self, commit: &str) -> bool {
        self.git.is_ancestor(commit, &self.git.head)
    }

    #[deprecated(note = "use the field `git`")]
    pub fn fork_point(&self, base: &str) -> Option<String> {
        self.git.fork_point(&self.git.find(base)?, &self.git.head)
    }

    #[deprecated(note = "use the field `git`")]
    pub fn has_in_history(&self, commit: &str) -> bool {
        self.git.has_in_history(commit)
    }
}
