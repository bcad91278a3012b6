//! `affected record`: runs the full suite, checks the last selection against it, and saves the recording.

use anyhow::Result;
use flakehost_core::Kind;
use flakehost_host::process::{Echo, Status};
use flakehost_host::read::Reading;
use flakehost_host::session::Session;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document, junit};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pages::listed;
use crate::recording::{Fallback, Recording, RecordingRun};
use crate::results::{Check, FallbackKind, Plan};
use crate::select::Selector;
use crate::workspace::{Observer, Workspace};

/// What `affected record` saved.
#[derive(Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Recorded {
    commit: String,
    environment: String,
    /// The recording's file. Null when the run was not of the whole suite.
    pub saved: Option<String>,
    /// Why nothing was saved.
    pub problem: Option<String>,
    tests: u64,
    pub failed: Vec<String>,
    /// With --check.
    pub check: Option<Check>,
    #[serde(skip)]
    reading: Reading,
    /// Whether a parser knew the output.
    #[serde(skip)]
    pub recognized: bool,
    /// The command that shows what a change reaches.
    #[serde(skip)]
    pub next: String,
}

json_document!(Recorded, "affected-record");

/// What a run is to be checked against. It is worked out first, as the tests may change the tree.
#[non_exhaustive]
pub enum Baseline {
    /// A recording of this very revision, with its verdict.
    Verdict(Box<Recording>),
    Plan(Box<Plan>),
    Nothing(Fallback),
}

impl Baseline {
    fn check(self, full: &Reading) -> Check {
        match self {
            Self::Nothing(fallback) => Check::without_selection(full, fallback),
            Self::Verdict(earlier) => Check::repeated(&earlier, full).unwrap_or_default(),
            Self::Plan(plan) => {
                let mut check = Check::of(full, &plan.already_failing);
                check.audit(&plan, None);
                check
            }
        }
    }
}

impl Workspace<'_> {
    pub fn baseline(&self) -> Result<Baseline> {
        let Self { repository, setup, recordings, .. } = self;
        let edits = repository.edits()?;
        let is_this = |recording: &Recording| recording.is_of(&repository.git.head, &edits);
        let has_verdict = |recording: &Recording| recording.verdict.as_ref().is_some_and(|verdict| verdict.checked);
        if let Some(earlier) = recordings.usable(setup).flatten().find(is_this).filter(has_verdict) {
            return Ok(Baseline::Verdict(Box::new(earlier)));
        }
        let recording = recordings.best(setup, repository, |recording| !is_this(recording));
        let named = self.options.base.as_deref();
        let selector = Selector { base: named.or(Some("HEAD^")), allow_incomplete: true, ..self.selector() };
        let plan = selector.select(recording.as_ref())?.plan;
        Ok(match plan.fallback_kind.zip(plan.fallback.clone()) {
            Some((FallbackKind::NoBase, _)) if named.is_none() => {
                Baseline::Nothing((FallbackKind::NoBase, "this commit has no parent commit".into()))
            }
            Some((kind, why)) if kind.lacks_recording() || kind == FallbackKind::NoBase => {
                Baseline::Nothing((kind, why))
            }
            _ => Baseline::Plan(Box::new(plan)),
        })
    }

    /// Runs the whole suite, and saves its recording. Returns none when it is interrupted.
    pub fn record(
        &self,
        session: &Session,
        baseline: Option<Baseline>,
        echo: Echo,
        observer: &dyn Observer,
    ) -> Result<Option<Recorded>> {
        let Self { suite, repository, setup, .. } = self;
        let edits = repository.edits()?;
        let mut run = RecordingRun::new(suite, repository, &self.sources)?;
        run.plan.launch.echo = echo;
        let execution = suite.execute(&run.plan)?;
        if execution.status == Status::Interrupted {
            return Ok(None);
        }
        session.store(session.describe(&execution, Kind::Plain)?, &execution)?;
        observer.finished(&execution);

        let recording = run.finish(&execution, &repository.git.head, edits, setup.clone());
        let (full, problem) = (&execution.reading, recording.as_ref().err().cloned());
        let incomplete = problem.clone().map(|problem| Baseline::Nothing((FallbackKind::IncompleteDiscovery, problem)));
        let mut check = baseline.map(|baseline| incomplete.unwrap_or(baseline).check(full));
        if let Some(check) = &mut check {
            check.commit = Some(repository.git.head.clone());
            if check.has_suspects() && !check.rerun {
                self.rerun(session, full, check, observer)?;
            }
        }
        let mut saved = None;
        if let Ok(mut recording) = recording {
            if run.lacks_trace(&recording) {
                observer.warn("the run could not be traced, so every change will select every test");
            }
            recording.verdict.clone_from(&check);
            saved = Some(self.recordings.save(&recording)?.to_string_lossy().into_owned());
        }
        Ok(Some(Recorded {
            commit: repository.git.head.clone(),
            environment: setup.environment.clone(),
            saved,
            problem,
            tests: full.tests().count() as u64,
            failed: full.failed().map(|test| test.id.to_string()).collect(),
            check,
            recognized: execution.recognized,
            reading: execution.reading,
            next: String::new(),
        }))
    }
}

impl Document for Recorded {
    fn page(&self) -> Page {
        let mut page = Page::new();
        if let Some(problem) = &self.problem {
            page.text(Line::new().toned(Tone::Bad, "Nothing was recorded: ").text(problem));
            page.text("Any earlier recording stays. Next, fix the suite, and record again.");
            return page;
        }
        let what = format!("Recorded {} at {:.8} on {}", count(self.tests, "test"), self.commit, self.environment);
        page.text(Line::new().toned(Tone::Strong, what).text("."));
        listed(&mut page, Tone::Bad, "These failed, and are selected until a recording has them pass:", &self.failed);
        match &self.check {
            Some(check) => page.append(check.summary()),
            None => page.text("Next, after a change, see what it reaches:").command(&self.next),
        };
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }

    fn junit(&self) -> Option<String> {
        Some(junit::write(self.reading.tests().map(Into::into), self.problem.as_slice()))
    }
}
