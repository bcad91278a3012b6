//! Runs a test until it fails, or has passed often enough.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use flakehost_core::evidence::outcome_in;
use flakehost_core::{Diagnosis, History, Kind};
use flakehost_host::guard::Guard;
use flakehost_host::process::Status;
use flakehost_host::session::Session;
use flakehost_host::suite::{Execution, RunRequest, Suite};
use flakehost_lab::{ExperimentRunner, Factor};
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::{Outcome, TestId};

use super::PauseNotMade;

/// How the test is run.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    /// As its rate was measured. A test that others pollute would pass alone without any fix.
    Suite,
    Alone,
    /// Under the trigger that a diagnosis confirmed.
    Triggered(Box<Diagnosis>),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Suite => f.write_str("in its suite"),
            Self::Alone => f.write_str("alone"),
            Self::Triggered(diagnosis) => write!(f, "under its confirmed trigger ({})", diagnosis.factor),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Clean,
    Failed {
        message: Option<String>,
        output: Option<String>,
    },
    /// A run skipped the test, did not have it, or printed its result from a cache.
    NotRun,
    Crashed(String),
    Interrupted,
}

pub struct Trial<'a, 's> {
    pub suite: &'a Suite<'s>,
    pub session: &'a Session,
    pub test: &'a TestId,
    pub setting: &'a Setting,
    pub runs: u64,
}

impl Trial<'_, '_> {
    /// Returns how many runs were clean, and how the trial ended. `passed` is told of each clean run.
    pub fn run(&self, history: History, passed: &dyn Fn(u64)) -> Result<(u64, Ending)> {
        self.run_guarded(history, Arc::new(Guard::none()), passed)
    }

    /// As [`run`](Self::run), with a guard that puts the project's files back after each run under a trigger.
    pub fn run_guarded(&self, history: History, guard: Arc<Guard>, passed: &dyn Fn(u64)) -> Result<(u64, Ending)> {
        let runner = ExperimentRunner::guarded(self.suite, self.session.state_dir(), guard);
        for clean in 0..self.runs {
            let execution = self.execute(&runner)?;
            if execution.status == Status::Interrupted {
                return Ok((clean, Ending::Interrupted));
            }
            let triggered = matches!(self.setting, Setting::Triggered(_));
            let mut run = self.session.describe(&execution, if triggered { Kind::Experiment } else { Kind::Plain })?;
            run.condition = triggered.then(|| self.setting.to_string());
            self.session.store(run.clone(), &execution)?;

            let (sections, output) = (&execution.reading.sections, run.output.clone());
            let result = execution.reading.test(self.test.as_str());
            let ending = match (result, &execution.crash) {
                (Some(test), _) if test.ever_failed() => {
                    Ending::Failed { message: test.message().map(str::to_owned), output }
                }
                (_, Some(crash)) if !execution.empty && !execution.is_replay() => Ending::Crashed(crash.clone()),
                _ if outcome_in(self.test.as_str(), &run, sections, &history) == Some(Outcome::Passed) => {
                    passed(clean + 1);
                    continue;
                }
                _ => Ending::NotRun,
            };
            return Ok((clean, ending));
        }
        Ok((self.runs, Ending::Clean))
    }

    fn execute(&self, runner: &ExperimentRunner) -> Result<Execution> {
        let ask = match self.setting {
            Setting::Triggered(diagnosis) => {
                self.suite.end_runs_once_failed(self.test.as_str());
                return runner.run_triggered(diagnosis)?.map_err(|Unsupported { reason, .. }| {
                    if diagnosis.factor == Factor::Delay.name() {
                        return PauseNotMade { reason, diagnosis: diagnosis.clone() }.into();
                    }
                    anyhow!("cannot set up the trigger again: {reason}. Give --rate to verify without it")
                });
            }
            Setting::Alone => RunRequest::only(vec![self.test.clone()]),
            Setting::Suite => RunRequest { keep_going: true, ..RunRequest::default() },
        };
        let plan = self.suite.plan(&RunRequest { no_retries: true, ..ask })?;
        let refused = |reason| anyhow!("cannot run the test alone: {reason}. Leave out --alone");
        self.suite.execute(&plan.map_err(refused)?)?.accepted().map_err(refused)
    }
}
