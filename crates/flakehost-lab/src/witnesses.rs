//! The runs against which a pass is inferred when the output names only failures.

use std::path::Path;

use flakehost_core::evidence::outcome_in;
use flakehost_core::{Environment, History, Kind, Run};
use flakehost_host::suite::{Execution, Spec};
use flakehost_host::{files, redact, unique_id};
use flakehost_plugin::{Outcome, TestId};

/// The ledger's runs, and those of this diagnosis in which the test failed.
#[derive(Default)]
pub struct Witnesses {
    history: History,
    command: Option<String>,
    environment: Environment,
}

impl Witnesses {
    /// For runs of `spec` in the project at `root`.
    pub fn new(history: History, spec: &Spec, mut environment: Environment, root: &Path) -> Self {
        environment.dir = (spec.dir != root).then(|| files::shown(&spec.dir, root));
        Self { history, command: Some(redact::secrets(spec.command.as_str()).into_owned()), environment }
    }

    /// How the test ended in this run, if the run shows it. A failure becomes a witness for later runs.
    pub(crate) fn outcome(&mut self, test: &TestId, execution: &Execution) -> Option<Outcome> {
        let mut run = Run::new(unique_id(), Kind::Plain);
        (run.command, run.environment) = (self.command.clone(), self.environment.clone());
        (run.subset, run.crash) = (execution.subset, execution.crash.clone());
        let outcome = outcome_in(test.as_str(), &run, &execution.reading.sections, &self.history);
        if outcome.is_some_and(Outcome::is_failure) && !run.subset {
            self.history.add(run, &execution.reading.sections);
        }
        outcome
    }
}
