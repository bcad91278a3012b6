//! `affected run`: runs the tests that a change can reach.

use std::collections::HashSet;

use anyhow::Result;
use flakehost_core::{Kind, Run};
use flakehost_host::process::{Echo, Status};
use flakehost_host::read::Reading;
use flakehost_host::session::Session;
use flakehost_host::suite::{Execution, RunRequest, Suite};
use flakehost_plugin::TestId;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document, junit};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pages::listed;
use crate::results::{FallbackKind, Plan};
use crate::select::Selection;
use crate::workspace::{Observer, Workspace};

/// What `affected run` selected, and how those tests did.
#[derive(Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Ran {
    #[serde(flatten)]
    pub plan: Plan,
    /// How many tests passed or failed in the first run.
    executed: u64,
    /// The tests that failed in it.
    failed: Vec<String>,
    /// The tests that both failed and passed, with -n or --shake.
    pub flaky: Vec<String>,
    /// Why it failed with no test to blame.
    pub crash: Option<String>,
    #[serde(skip)]
    pub reading: Reading,
    /// The first run, unless nothing was selected.
    #[serde(skip)]
    pub first: Option<Run>,
    /// The tests and groups that the harness was asked for. None is the whole suite.
    #[serde(skip)]
    pub targets: Option<Vec<TestId>>,
    /// The report of the runs after the first.
    #[serde(skip)]
    pub reruns: Page,
}

json_document!(Ran, "affected-run");

impl Ran {
    /// What to ask of the harness to run the same tests again.
    pub fn ask(&self) -> RunRequest {
        ask(self.targets.clone())
    }

    /// Whether a test failed that no further run showed to be flaky.
    pub fn has_real_failures(&self) -> bool {
        self.failed.iter().any(|id| !self.flaky.contains(id))
    }
}

impl Workspace<'_> {
    /// Selects, and runs the selection once. Returns none when it is interrupted.
    pub fn run(&self, session: &Session, echo: Echo, observer: &dyn Observer) -> Result<Option<Ran>> {
        let mut selection = self.select()?;
        if selection.targets.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Some(Ran { plan: selection.plan, targets: selection.targets, ..Ran::default() }));
        }
        let execution = execute(self.suite, &mut selection, echo, observer)?;
        if execution.status == Status::Interrupted {
            return Ok(None);
        }
        let mut first = session.describe(&execution, Kind::Plain)?;
        session.store(first.clone(), &execution)?;
        first.crash = self.crash(&execution)?;
        observer.finished(&execution);
        selection.add_tests(execution.reading.tests().map(|(_, test)| &test.id));
        // A selected package may have nothing to do but build.
        let only_built = execution.empty && execution.status.is_success() && selection.targets.is_some();
        Ok(Some(Ran {
            plan: selection.plan,
            executed: execution.reading.executed().count() as u64,
            failed: execution.reading.failed().map(|test| test.id.to_string()).collect(),
            crash: first.crash.clone().filter(|_| !only_built),
            reading: execution.reading,
            first: Some(first),
            targets: selection.targets,
            ..Ran::default()
        }))
    }
}

fn ask(targets: Option<Vec<TestId>>) -> RunRequest {
    targets.map_or_else(|| RunRequest { keep_going: true, ..RunRequest::default() }, RunRequest::only)
}

/// Runs the selection, or everything if the harness cannot run just that.
fn execute(suite: &Suite, selection: &mut Selection, echo: Echo, observer: &dyn Observer) -> Result<Execution> {
    let mut plan = match suite.plan(&ask(selection.targets.clone()))? {
        Ok(plan) => plan,
        Err(refusal) if selection.targets.is_none() => return Err(refusal.into()),
        Err(refusal) => {
            selection.fall_back((FallbackKind::CannotSelect, refusal.reason));
            return execute(suite, selection, echo, observer);
        }
    };
    observer.starting(&format!("flakehost: {}", selection.plan.headline()));
    plan.launch.echo = echo;
    let execution = suite.execute(&plan)?;
    if execution.rejected.is_some() {
        // This time the plan is refused, and everything runs.
        return execute(suite, selection, echo, observer);
    }
    let named: HashSet<&TestId> = execution.reading.tests().map(|(_, test)| &test.id).collect();
    // An id that differs from one listing to the next selects nothing.
    match selection.expected.iter().find(|id| !named.contains(id)).filter(|_| execution.is_green() || execution.empty) {
        Some(absent) => {
            selection.fall_back((FallbackKind::CannotSelect, format!("{absent} was selected, and did not run")));
            execute(suite, selection, echo, observer)
        }
        None => Ok(execution),
    }
}

impl Document for Ran {
    fn page(&self) -> Page {
        let mut page = self.plan.summary();
        page.append(self.plan.reasons());
        if let Some(crash) = &self.crash {
            page.text(Line::new().toned(Tone::Bad, "The run failed: ").text(crash));
        }
        if !self.reruns.blocks.is_empty() {
            page.append(self.reruns.clone());
        } else if !self.failed.is_empty() {
            let title = format!("{} of {} failed:", self.failed.len(), count(self.executed, "test"));
            listed(&mut page, Tone::Bad, &title, &self.failed);
            page.text("Next, fix that, or give -n 5 to tell a flake from a bug.");
        } else if self.crash.is_none() && self.executed > 0 {
            page.text(Line::new().toned(Tone::Good, format!("{} passed.", count(self.executed, "test"))));
        }
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }

    fn junit(&self) -> Option<String> {
        Some(junit::write(self.reading.tests().map(Into::into), self.crash.as_slice()))
    }
}
