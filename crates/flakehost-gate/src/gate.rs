//! Makes the runs that the retry loop asks for, stores them, and tells the loop what they showed.

use std::cell::LazyCell;
use std::collections::HashSet;

use anyhow::Result;
use flakehost_core::judge::{CommandShape, Doubt, Judgement};
use flakehost_core::known::{FlakeStatus, KnownFlakes};
use flakehost_core::{Entry, History, Kind, Run, Signature, evidence, package, rules};
use flakehost_host::process::{Echo, Status};
use flakehost_host::session::Session;
use flakehost_host::suite::{Execution, Plan, PlanOrUnsupported, RunRequest, SavedReports, Suite, TaskRun};
use flakehost_plugin::drive::{RunOrder, Want};
use flakehost_plugin::{Failure, Outcome, Test, TestId};
use flakehost_report::words::count;
use jiff::Timestamp;

use crate::retry::{Capabilities, Observation, RetryState, Selectable, Step};
use crate::{Account, Options, RetryMode, ledger};

/// Something for the user to see while the gate works.
pub enum Event<'a> {
    /// A further run is about to start, for this reason.
    Running(&'a str),
    Warning(&'a str),
}

pub struct Gate<'a, 's> {
    pub suite: &'a Suite<'s>,
    pub session: &'a Session,
    /// The ledger as it was before the first run.
    pub before: &'a History,
    pub options: &'a Options,
    /// Where the suite's output is passed through to.
    pub echo: Echo,
    pub tell: &'a dyn Fn(Event),
}

impl Gate<'_, '_> {
    /// Runs the suite and its retries in the default way.
    pub fn run(&self) -> Result<Account> {
        self.run_with(RetryMode::default())
    }

    pub fn run_with(&self, mode: RetryMode) -> Result<Account> {
        self.run_loading(mode, &|| self.before)
    }

    /// As [`run_with`](Self::run_with), but the earlier runs come from `before`, which a green build need not call.
    pub fn run_loading<'h>(&self, mode: RetryMode, before: &dyn Fn() -> &'h History) -> Result<Account> {
        // Scoring the ledger takes time, which a green build need not spend.
        let known = LazyCell::new(|| KnownFlakes::new(before(), self.session.scope()));
        let mut build = Build {
            gate: self,
            before: &|| before(),
            known: &|| &*known,
            account: Account::default(),
            history: History::default(),
            order: RunOrder::default(),
            whole_run: None,
        };
        let ran = build.run(mode);
        build.whole_run.and_then(|(_, kept)| kept).unwrap_or_default().restore()?;
        ran.map(|()| build.account)
    }
}

/// One gate's runs.
struct Build<'a, 's> {
    gate: &'a Gate<'a, 's>,
    before: &'a dyn Fn() -> &'a History,
    known: &'a dyn Fn() -> &'a KnownFlakes<'a>,
    account: Account,
    /// The runs so far, against which the passes that a harness does not name are inferred.
    history: History,
    /// The first run's.
    order: RunOrder,
    /// When the latest whole run began, and its reports once a smaller run has followed it.
    whole_run: Option<(Timestamp, Option<SavedReports>)>,
}

impl<'s> Build<'_, 's> {
    fn run(&mut self, mode: RetryMode) -> Result<()> {
        let mut plan = self.gate.suite.plan(&RunRequest { gating: true, ..RunRequest::default() })??;
        let Some((first, run)) = self.execute(&mut plan, |_, _| {})? else { return Ok(()) };
        (self.account.empty, self.account.first_run) = (first.empty, Some((first.started, first.duration)));
        if !first.recognized {
            self.judge_by_exit_code(first.status);
            return Ok(());
        }
        self.refuse_unknown_packages(&first);
        let Options { max_failures, burn_in, .. } = *self.gate.options;
        let is_mass_failure = first.reading.failed().count() > max_failures;
        let tasks = if is_mass_failure || first.is_green() { None } else { self.gate.suite.split(&first)? };
        match tasks.filter(|tasks| burn_in == 0 || tasks.iter().all(|(suite, _)| suite.is_some())) {
            Some(tasks) => self.decide_tasks(mode, tasks, &first, &run),
            None => self.decide(mode, plan, first, &run),
        }
    }

    /// A launcher that does not name its packages must not switch off a `never_flaky` entry for one of them.
    fn refuse_unknown_packages(&mut self, first: &Execution) {
        let Gate { suite, options, .. } = self.gate;
        let entries = options.rules.never_flaky.iter().map(|pattern| package::split(pattern));
        let entries: Vec<(&str, &str)> = entries.filter_map(|(package, own)| Some((package?, own))).collect();
        let failed =
            first.reading.tests().map(|(_, test)| test).filter(|test| test.ever_failed() && suite.runs_tasks());
        let mut unplaced = failed.map(|test| test.id.as_str()).filter(|id| package::split(id).0.is_none());
        let found = unplaced.find_map(|id| Some((id, entries.iter().find(|(_, own)| rules::matches(own, id))?.0)));
        self.account.refusals.extend(found.map(|(id, package)| {
            format!(
                "The output does not show the package of {id}, which may be {package} and so under [[never_flaky]]."
            )
        }));
    }

    /// Decides each task as if it were the whole build, so that only those which failed run again.
    fn decide_tasks(&mut self, mode: RetryMode, tasks: Vec<TaskRun<'s>>, first: &Execution, run: &Run) -> Result<()> {
        self.whole_run = Some((first.started, Some(self.gate.suite.keep_reports(first.started))));
        for (suite, share) in tasks {
            let gate = Gate { suite: suite.as_ref().unwrap_or(self.gate.suite), ..*self.gate };
            // Passes are inferred from a runner's summary, and so against the task's own.
            let mut history = History::default();
            history.add(run.clone(), &share.reading.sections);
            let account = std::mem::take(&mut self.account);
            let (before, known, order) = (&|| (self.before)(), &|| (self.known)(), RunOrder::default());
            let mut build = Build { gate: &gate, before, known, account, history, order, whole_run: None };
            let plan = gate.suite.plan(&RunRequest { gating: true, ..RunRequest::default() })??;
            let decided = build.decide(mode, plan, share, run);
            self.account = build.account;
            build.whole_run.and_then(|(_, kept)| kept).unwrap_or_default().restore()?;
            decided?;
        }
        Ok(())
    }

    /// Makes the runs that decide a build, after its first.
    fn decide(&mut self, mode: RetryMode, plan: Plan, first: Execution, run: &Run) -> Result<()> {
        let mut options = self.gate.options.clone();
        if !options.rules.never_flaky.is_empty() && first.reading.tests().any(|(_, test)| test.ever_failed()) {
            options.rules.follow_renames((self.before)());
        }
        let mut state = RetryState::new(&options, mode, self.capabilities(&plan, &first)?);
        state.record(&Step::First, &self.observe(&Step::First, &first, run, &state)?);
        drop((plan, first));

        self.run_until_decided(&mut state)?;
        if let Some(new) = self.new_tests(&state) {
            state.mark_as_new(&new);
            self.account.burnt_in += new.len();
            self.run_until_decided(&mut state)?;
        }
        state.conclude(&mut self.account, |test| (self.known)().builds_passed_only_alone(test));
        self.account.known_flakes.retain(|test| (self.known)().has_flaked_as_committed(test.as_str()));
        Ok(())
    }

    fn judge_by_exit_code(&mut self, status: Status) {
        let advice = "no parser named a test. Have it write JUnit XML to {out}, or add a [[parser]].";
        if status.is_success() {
            self.note(format!("The command passed, but {advice}"));
        } else {
            self.account.refusals.push(format!("The command {status}, and {advice}"));
        }
    }

    /// Learns from the first run how the command can be steered.
    fn capabilities(&mut self, plan: &Plan, first: &Execution) -> Result<Capabilities> {
        let Gate { suite, options, .. } = self.gate;
        if first.is_green() && options.burn_in == 0 {
            return Ok(Capabilities::default());
        }
        let ordering = first.reading.sections.iter().flat_map(|section| section.parsed.ordering.clone());
        self.order =
            RunOrder::new(first.reading.tests().map(|(_, test)| test.id.clone()).collect(), ordering.collect());
        // Later steps would run after a few tests as if the suite had passed, so such a command is only rerun whole.
        let selectable = match (suite.shape()?, suite.harness()) {
            (CommandShape::LaterSteps, _) if !options.only_tests => Selectable::Nothing(Doubt::LaterSteps.to_string()),
            (CommandShape::Wrapped, _) if !options.only_tests => Selectable::Nothing(Doubt::Wrapped.to_string()),
            (shape, Some(entry)) if shape == CommandShape::RunnerLast || options.only_tests => {
                Selectable::TestsOf(entry.info.name.clone())
            }
            _ => Selectable::default(),
        };
        Ok(Capabilities { isolation: plan.isolation().clone(), selectable, task: suite.task_name().map(str::to_owned) })
    }

    fn run_until_decided(&mut self, state: &mut RetryState) -> Result<()> {
        while let Some((step, reason)) = state.next_step().filter(|_| !self.account.interrupted) {
            let (mut plan, step) = match self.plan(step.clone(), state)? {
                Ok(planned) => planned,
                Err(unsupported) => {
                    state.cannot_run(&step, unsupported.reason);
                    continue;
                }
            };
            self.announce(&step, &reason, state.unit_noun(), &state.whole());
            let describe = |run: &mut Run, execution: &Execution| {
                run.kind = Kind::Retry;
                run.alone = match &step {
                    Step::Alone { covers_whole_units, .. } => !covers_whole_units,
                    _ if state.has_fewer_tests(&step, &execution.reading.sections) => true,
                    Step::Command { without } => !without.is_empty(),
                    _ => run.alone,
                };
                run.trusted_alone = if run.alone { state.trusted_alone() } else { Vec::new() };
            };
            if let Some((execution, run)) = self.execute(&mut plan, describe)? {
                state.record(&step, &self.observe(&step, &execution, &run, state)?);
            }
        }
        Ok(())
    }

    /// Plans a step. When quarantined failures cannot be left out, the step that comes back leaves out none.
    fn plan(&mut self, step: Step, state: &RetryState) -> PlanOrUnsupported<(Plan<'s>, Step)> {
        let only = |tests: Vec<TestId>| RunRequest { gating: true, ..RunRequest::only(tests) };
        let whole = |wants: Vec<Want>| RunRequest { wants, keep_going: true, gating: true, ..RunRequest::default() };
        let plan = match &step {
            Step::Alone { failed, skipped, .. } => self.gate.suite.plan(&only([&failed[..], skipped].concat()))?,
            Step::BurnIn { tests, whole: false, .. } => self.gate.suite.plan(&only(tests.clone()))?,
            Step::Units(units) => {
                self.plan_in_order(RunRequest { no_thresholds: true, ..whole(vec![Want::Units(units.clone())]) })?
            }
            Step::Command { without } if !without.is_empty() => {
                let mut wants = vec![Want::Except(without.clone())];
                // A list would empty any second suite in a script, which has not named its tests yet.
                let rest = state.all_tests_but(without).filter(|_| !self.gate.suite.is_hidden());
                wants.extend(rest.map(Want::Only));
                for want in wants {
                    // With `gating`, the plugin could add the left-out tests back to a list.
                    if let Ok(plan) = self.plan_in_order(RunRequest { gating: false, ..whole(vec![want]) })? {
                        return Ok(Ok((plan, step)));
                    }
                }
                return self.plan(Step::Command { without: Vec::new() }, state);
            }
            _ => self.plan_in_order(whole(Vec::new()))?,
        };
        Ok(plan.map(|plan| (plan, step)))
    }

    /// Plans a rerun in the first run's order, as far as the plugin can keep it.
    fn plan_in_order(&mut self, ask: RunRequest) -> PlanOrUnsupported<Plan<'s>> {
        let mut in_order = ask.clone();
        in_order.wants.push(Want::SameOrder(self.order.clone()));
        let (plan, lost) = match self.gate.suite.plan(&in_order)? {
            Ok(plan) => {
                let lost = plan
                    .order_not_kept()
                    .map(|part| format!("The rerun could not repeat all of the first run: {part}."));
                (Ok(plan), lost)
            }
            Err(_) => {
                let lost = "The rerun may not have had the first run's order, seed or split among workers.";
                (self.gate.suite.plan(&ask)?, Some(lost.into()))
            }
        };
        lost.into_iter().filter(|_| plan.is_ok()).for_each(|lost| self.note(lost));
        Ok(plan)
    }

    fn announce(&mut self, step: &Step, reason: &str, unit: &str, all: &str) {
        let (running, ran) = match step {
            Step::Alone { failed, skipped, .. } => {
                let beside =
                    if skipped.is_empty() { String::new() } else { format!(", beside {} skipped", skipped.len()) };
                (format!("retrying {}{beside}", count(failed.len(), "failed test")), None)
            }
            Step::Units(units) => {
                let units =
                    if let [only] = &units[..] { format!("the {unit} {only}") } else { count(units.len(), unit) };
                (format!("rerunning {units}"), Some(format!("Reran {units}: {reason}.")))
            }
            Step::BurnIn { round, whole, .. } => (
                format!("burn-in {round}/{}", self.gate.options.burn_in),
                whole.then(|| format!("Burn-in reran {all}: {reason}.")),
            ),
            Step::Command { without } if !without.is_empty() => (
                format!("rerunning {all}, without the quarantined failures"),
                Some(format!("Reran {all} without the quarantined failures: {reason}.")),
            ),
            _ => (format!("rerunning {all}"), Some(format!("Reran {all}: {reason}."))),
        };
        (self.gate.tell)(Event::Running(&running));
        ran.into_iter().for_each(|note| self.note(note));
    }

    /// Makes one run and stores it. `describe` may edit the run first. Returns none if it was interrupted,
    /// or if the runner rejected its steering.
    fn execute(
        &mut self,
        plan: &mut Plan,
        describe: impl FnOnce(&mut Run, &Execution),
    ) -> Result<Option<(Execution, Run)>> {
        let Gate { suite, session, echo, tell, .. } = *self.gate;
        if let Some((started, kept)) = self.whole_run.as_mut().filter(|_| plan.subset) {
            kept.get_or_insert_with(|| suite.keep_reports(*started));
        }
        plan.launch.echo = echo;
        let execution = suite.execute(plan)?;
        if execution.status == Status::Interrupted {
            self.account.interrupted = true;
            return Ok(None);
        }
        if let Some(rejected) = &execution.rejected {
            // The step is planned again, and then refused.
            self.note(format!("A run was given up: {rejected}."));
            return Ok(None);
        }
        if !execution.subset {
            self.whole_run = Some((execution.started, None));
        }
        self.account.runs += 1;
        execution.warnings.iter().for_each(|warning| tell(Event::Warning(warning)));
        let mut run = session.describe(&execution, Kind::Plain)?;
        describe(&mut run, &execution);
        if execution.is_replay() {
            // It passes the build as it would with no gate, but is no further run of the suite.
            (run.kind, run.crash) = (Kind::Retry, None);
            self.note("The results came from a cache, so the ledger counts none of them.".into());
        }
        session.store(run.clone(), &execution)?;
        // All of one task is a part of the suite to the ledger, and the whole of what is decided here.
        run.subset = execution.subset;
        self.history.add(run.clone(), &execution.reading.sections);
        Ok(Some((execution, run)))
    }

    fn observe<'e>(
        &self,
        step: &Step,
        execution: &'e Execution,
        run: &Run,
        state: &RetryState,
    ) -> Result<Observation<'e>> {
        let (reading, suite) = (&execution.reading, self.gate.suite);
        // A selection that matched nothing says nothing against the suite; its tests just stay failed.
        let matched_nothing = match step {
            Step::Alone { .. } | Step::Units(_) => {
                !reading.has_results() && matches!(execution.status, Status::Exited(0..=128))
            }
            _ => execution.subset && execution.empty && execution.status.is_success(),
        };
        let judgement =
            if matched_nothing { Judgement::Green } else { suite.judge(execution, self.gate.options.only_tests)? };
        let tests = || reading.tests().map(|(_, test)| test);
        let ids = |tests: &mut dyn Iterator<Item = &Test>| tests.map(|test| test.id.clone()).collect::<HashSet<_>>();
        let known_flakes = ids(&mut tests().filter(|test| test.ever_failed() && self.is_known_flake(test)));
        let is_newly_skipped = |test: &&Test| {
            test.outcome() == Outcome::Skipped
                && !known_flakes.is_empty()
                && (self.known)().usually_runs(test.id.as_str())
        };
        let is_inferred = |id: &&TestId| {
            reading.test(id.as_str()).is_none()
                && evidence::outcome_in(id.as_str(), run, &reading.sections, &self.history) == Some(Outcome::Passed)
        };
        let log = reading.log.as_ref().filter(|_| judgement == Judgement::Unexplained(Doubt::UnknownRunner));
        let cause = log.map(|log| suite.reader.registry.classify(&Failure::job(&log.text))).transpose()?.flatten();
        Ok(Observation {
            sections: &reading.sections,
            newly_skipped: ids(&mut tests().filter(is_newly_skipped)),
            inferred_passes: state.failed_tests().filter(is_inferred).cloned().collect(),
            build_error: cause.filter(|cause| cause.category == "build").map(|cause| cause.evidence),
            known_flakes,
            judgement,
        })
    }

    fn is_known_flake(&self, test: &Test) -> bool {
        let mut failures = test.attempts.iter().filter(|attempt| attempt.outcome.is_failure());
        (self.before)().key(test.id.as_str()).is_some()
            && failures
                .all(|failure| (self.known)().status(test.id.as_str(), &Signature::of(failure)) == FlakeStatus::Known)
    }

    /// The tests that are due a burn-in, once the build would otherwise pass.
    fn new_tests(&mut self, state: &RetryState) -> Option<Vec<TestId>> {
        if self.gate.options.burn_in == 0 || self.account.interrupted || !state.has_passed() {
            return None;
        }
        if !self.history.ordered().into_iter().any(Entry::names_its_passes) {
            self.note("No burn-in: the runner does not name the tests that pass.".into());
            return None;
        }
        let new = ledger::new_tests((self.before)(), self.gate.session, state.unquarantined_tests());
        if new.is_none() {
            self.note("No burn-in: the ledger has no earlier list of this suite's tests.".into());
        }
        new
    }

    fn note(&mut self, note: String) {
        if !self.account.notes.contains(&note) {
            self.account.notes.push(note);
        }
    }
}
