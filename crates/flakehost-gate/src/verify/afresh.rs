//! Checks the fix of a race by a new search. The edit may have rewritten the paused line, or moved the race past it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flakehost_core::Diagnosis;
use flakehost_host::guard::Guard;
use flakehost_lab::{ExperimentRunner, Factor, Recheck, recheck_race};
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone};

use super::{Ending, Setting, Trial, Verdict};

const BUDGET: Duration = Duration::from_mins(10);

/// The error of a trial whose pause was not made. Its passes show nothing.
#[derive(Debug)]
pub struct PauseNotMade {
    pub(super) reason: String,
    pub(super) diagnosis: Box<Diagnosis>,
}

impl fmt::Display for PauseNotMade {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot set up the trigger again: {}", self.reason)
    }
}

impl std::error::Error for PauseNotMade {}

/// What a new search for the race found.
pub struct Search {
    reason: String,
    result: Recheck,
}

impl PauseNotMade {
    /// Pauses the test at every line that it now reaches.
    pub fn search_afresh(self, trial: &Trial, guard: Arc<Guard>) -> Result<Search> {
        trial.search(&self.diagnosis, self.reason, guard)
    }
}

impl Trial<'_, '_> {
    /// Searches afresh after clean runs under a pause, which was made at only one line and its first arrivals. Gives the
    /// search if it found a race or was interrupted.
    pub fn search_beyond_pause(&self, guard: Arc<Guard>, starting: impl FnOnce()) -> Result<Option<Search>> {
        let Setting::Triggered(diagnosis) = self.setting else { return Ok(None) };
        if diagnosis.factor != Factor::Delay.name() {
            return Ok(None);
        }
        starting();
        let reason = "an edit can move a race away from the line that was paused".into();
        let search = self.search(diagnosis, reason, guard)?;
        Ok(matches!(search.result, Recheck::Remains(_) | Recheck::Interrupted).then_some(search))
    }

    fn search(&self, diagnosis: &Diagnosis, reason: String, guard: Arc<Guard>) -> Result<Search> {
        let runner = ExperimentRunner::guarded(self.suite, self.session.state_dir(), guard);
        Ok(Search { result: recheck_race(runner, diagnosis, BUDGET)?, reason })
    }
}

impl Search {
    /// How many runs were clean, and how the search ended.
    pub fn ending(&self) -> (u64, Ending) {
        match &self.result {
            Recheck::Gone(passes) => ((*passes).into(), Ending::Clean),
            Recheck::Remains(finding) => (0, Ending::Failed { message: Some(finding.plain()), output: None }),
            Recheck::Interrupted => (0, Ending::Interrupted),
            _ => (0, Ending::NotRun),
        }
    }
}

/// The verdict that a new search gave.
pub struct Searched(pub Verdict, pub Search);

impl Document for Searched {
    fn page(&self) -> Page {
        let Self(verdict, Search { reason, result }) = self;
        let opening = |tone, word: &str| Line::new().toned(tone, word).text(": ").code(&verdict.test);
        let mut page = Page::new();
        page.text(match result {
            Recheck::Gone(passes) => opening(Tone::Good, "Fixed")
                .text(format!(" passed {} of a new search for its race, which found none.", count(*passes, "run"))),
            Recheck::Remains(finding) => opening(Tone::Bad, "Not fixed").text(" still races. ").then(finding.clone()),
            Recheck::Unclear(why) => opening(Tone::Warn, "Unclear")
                .text(format!(" could not be searched for its race: {why}. Give --rate to verify it by plain runs.")),
            _ => return verdict.page(),
        });
        page.text(format!("The search was needed because {reason}.")).append(verdict.next.clone());
        page
    }

    fn json(&self) -> String {
        self.0.json()
    }
}
