//! Runs a test until it fails, or has passed often enough.

use std::fmt;

use anyhow::{Result, anyhow};
use flakehost_core::{Diagnosis, History, Kind, Policy, analyze};
use flakehost_host::process::Status;
use flakehost_host::session::Session;
use flakehost_host::suite::{Ask, Execution, Suite};
use flakehost_plugin::{Outcome, Test, TestId};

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
    /// A run skipped the test, or did not have it.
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
    pub fn run(&self, mut history: History, passed: &dyn Fn(u64)) -> Result<(u64, Ending)> {
        self.keep_witness(&mut history);
        for clean in 0..self.runs {
            let execution = self.execute()?;
            if execution.status == Status::Interrupted {
                return Ok((clean, Ending::Interrupted));
            }
            let triggered = matches!(self.setting, Setting::Triggered(_));
            let mut run = self.session.describe(&execution, if triggered { Kind::Experiment } else { Kind::Plain })?;
            run.condition = triggered.then(|| self.setting.to_string());
            self.session.store(run.clone(), &execution)?;

            let (result, output) = (execution.reading.test(self.test.as_str()), run.output.clone());
            let mut inferred = || {
                let mut history = history.clone();
                run.kind = Kind::Plain;
                history.add(run.clone(), &execution.reading.sections);
                let analysis = analyze(&history, &Policy::default());
                let position = analysis.runs.iter().position(|entry| entry.run.id == run.id);
                analysis
                    .score(self.test.as_str())
                    .zip(position)
                    .is_some_and(|(score, at)| analysis.passed_in(score, at))
            };
            let ending = match (result, &execution.crash) {
                (Some(test), _) if test.ever_failed() => {
                    Ending::Failed { message: test.message().map(str::to_owned), output }
                }
                (_, Some(crash)) if !execution.empty => Ending::Crashed(crash.clone()),
                _ if result.map(Test::outcome) == Some(Outcome::Passed) || inferred() => {
                    passed(clean + 1);
                    continue;
                }
                _ => Ending::NotRun,
            };
            return Ok((clean, ending));
        }
        Ok((self.runs, Ending::Clean))
    }

    /// Of the ledger, only the test's last failure in a whole run is needed: unnamed passes are inferred against it.
    fn keep_witness(&self, history: &mut History) {
        let key = history.key(self.test.as_str());
        let has_failure = |entry: &&flakehost_core::Entry| entry.results.iter().any(|result| Some(result.test) == key);
        let whole =
            history.ordered().into_iter().filter(|entry| !entry.run.subset && entry.run.kind != Kind::Experiment);
        let witness = whole.rev().find(has_failure).map(|entry| entry.run.id.clone());
        history.retain(|run| Some(&run.id) == witness.as_ref());
    }

    fn execute(&self) -> Result<Execution> {
        let ask = match self.setting {
            Setting::Triggered(diagnosis) => {
                let execution = flakehost_lab::Rig::new(self.suite, self.session.root())?.run_triggered(diagnosis)?;
                return execution.map_err(|reason| {
                    anyhow!("cannot set up the trigger again: {reason}. Give --rate to verify without it")
                });
            }
            Setting::Alone => Ask::only(vec![self.test.clone()]),
            Setting::Suite => Ask { keep_going: true, ..Ask::default() },
        };
        let plan = self.suite.plan(&Ask { no_retries: true, ..ask })?;
        self.suite.execute(&plan.map_err(|reason| anyhow!("cannot run the test alone: {reason}. Leave out --alone"))?)
    }
}
