//! Runs the suite once, retries what may be retried, and gives an account of the result.

use std::collections::HashMap;

use anyhow::Result;
use flakehost_core::rules::Standing;
use flakehost_core::{History, Kind, Policy, analyze};
use flakehost_host::process::{Echo, Status};
use flakehost_host::session::Session;
use flakehost_host::suite::{Ask, Execution, Plan, Sequel, Suite};
use flakehost_plugin::drive::Unsupported;
use flakehost_plugin::{Ending, Outcome, Test, TestId};
use indexmap::IndexMap;

use crate::{Account, Decision, Finding, Options, ledger};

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

#[derive(Default)]
struct State {
    /// Every test with its harness, and its attempts over all runs.
    tests: IndexMap<TestId, (String, Test)>,
    /// For a failed test, how many retries it has had, and why the last gave no verdict.
    retries: HashMap<TestId, (u32, Option<String>)>,
    /// The tests that passed at their first targeted retry.
    passed_alone: Vec<TestId>,
    /// This gate's runs, from which the passes that a harness does not name are inferred.
    history: History,
    /// Whether some run has had every test.
    complete: bool,
    /// Whether some run has reached the end of the user's command.
    reached_the_end: bool,
    /// Why retries run the whole command.
    untargeted: Option<String>,
    account: Account,
}

impl State {
    fn failed(&self) -> impl Iterator<Item = &Test> {
        self.tests.values().map(|(_, test)| test).filter(|test| test.ended_failed())
    }

    fn may_go_on(&self) -> bool {
        self.account.refusals.is_empty() && !self.account.interrupted
    }
}

impl<'s> Gate<'_, 's> {
    pub fn run(&self) -> Result<Account> {
        let mut state = State::default();
        let first = self.execute(self.suite.plain_plan()?, Kind::Plain, &mut state)?;
        state.account.empty = first.empty;
        if !first.recognized && !first.status.is_success() {
            state.tests.clear();
            state.account.refusals.push(format!(
                "The command {}, and no parser named a test. Have it write JUnit XML to {{out}}, or add a [[parser]].",
                first.status
            ));
        }
        self.retry(&mut state)?;
        self.finish_the_command(&mut state)?;
        let burnt_in = self.burn_in(&first, &mut state)?;
        Ok(self.account(state, &burnt_in))
    }

    /// Makes one run, stores it, and takes in its attempts.
    fn execute(&self, mut plan: Plan, kind: Kind, state: &mut State) -> Result<Execution> {
        plan.launch.echo = self.echo;
        let execution = self.suite.execute(&plan)?;
        if execution.status == Status::Interrupted {
            state.account.interrupted = true;
            return Ok(execution);
        }
        execution.warnings.iter().for_each(|warning| (self.tell)(Event::Warning(warning)));
        let run = self.session.describe(&execution, kind)?;
        state.history.add(run.clone(), &execution.reading.sections);
        self.session.store(run, &execution)?;

        state.account.runs += 1;
        state.complete |= !execution.subset && execution.reading.is_complete();
        state.reached_the_end |= execution.status.is_success() && !execution.empty;
        // A selection that matched nothing says nothing against the suite; its tests just stay failed.
        if !(execution.subset && execution.empty) {
            let which = if kind == Kind::Plain { "The run" } else { "A retry" };
            state.account.refusals.extend(fault_of(&execution).map(|fault| format!("{which} {fault}")));
        }
        for (harness, test) in execution.reading.tests() {
            match state.tests.get_mut(&test.id) {
                Some((_, known)) => {
                    known.attempts.extend(test.attempts.iter().filter(|a| a.outcome != Outcome::Skipped).cloned())
                }
                None => _ = state.tests.insert(test.id.clone(), (harness.to_owned(), test.clone())),
            }
        }
        Ok(execution)
    }

    fn is_quarantined(&self, test: &Test) -> bool {
        matches!(self.options.standing(test), Standing::Excused(_))
    }

    fn retry(&self, state: &mut State) -> Result<()> {
        let mut tried_to_complete = false;
        // A whole rerun can fail tests that had passed, each with retries of its own, so the rounds need a limit too.
        for _ in 0..=self.options.retries.saturating_mul(2) {
            let unexcused = state.failed().filter(|test| !self.is_quarantined(test)).count();
            if unexcused > self.options.max_failures {
                let limit = self.options.max_failures;
                state.account.mass_failure =
                    Some(format!("{unexcused} tests failed, more than {limit}: a mass failure is not retried."));
                break;
            }
            let has_retries =
                |test: &&Test| state.retries.get(&test.id).map_or(0, |&(used, _)| used) < self.options.retries;
            let open: Vec<&Test> =
                state.failed().filter(|test| self.options.bar(test).is_none()).filter(has_retries).collect();
            let deciding = open.iter().filter(|test| !self.is_quarantined(test)).count();
            let ids: Vec<TestId> = open.iter().map(|test| test.id.clone()).collect();
            // The rest of the suite is worth running only while the gate can still pass.
            let must_complete = !state.complete && deciding == unexcused && (deciding > 0 || !tried_to_complete);
            if !state.may_go_on() || (ids.is_empty() && !must_complete) {
                break;
            }
            let plan = match (must_complete, self.only(&ids, state)?) {
                (false, Ok(plan)) => {
                    (self.tell)(Event::Running(&format!(
                        "retrying {}",
                        flakehost_report::words::count(ids.len(), "failed test")
                    )));
                    plan
                }
                // Quarantined tests are retried for the ledger's sake, which is not worth a whole run.
                (false, Err(_)) if deciding == 0 => break,
                (false, Err(reason)) => self.whole(&format!("Reran the whole command: {reason}."), state)?,
                (true, _) => {
                    self.whole("The run stopped early, so the whole command was rerun without fail-fast.", state)?
                }
            };
            tried_to_complete |= must_complete;
            let execution = self.execute(plan, Kind::Retry, state)?;
            if !state.account.interrupted {
                settle(&ids, &execution, state);
            }
        }
        if state.may_go_on() && !state.complete && state.failed().all(|test| self.is_quarantined(test)) {
            state.account.refusals.push("The suite stopped early, so some tests never ran.".into());
        }
        Ok(())
    }

    /// A run of just these tests.
    fn only(&self, ids: &[TestId], state: &State) -> Result<Result<Plan<'s>, Unsupported>> {
        let foreign = |name: &str| ids.iter().map(|id| &state.tests[id].0).find(|harness| *harness != name);
        match (&state.untargeted, self.suite.harness().and_then(|entry| foreign(&entry.info.name))) {
            (Some(reason), _) => Ok(Err(Unsupported::new(reason))),
            (None, Some(harness)) => {
                Ok(Err(Unsupported::new(format!("the tests that {harness} named cannot be selected"))))
            }
            // A second suite in the script never ran after the first failed, and a selection would empty it.
            (None, None) if self.suite.is_hidden() => {
                Ok(Err(Unsupported::new("the tests are run by a script or Makefile, which may hold other suites")))
            }
            (None, None) => self.suite.plan(&Ask::only(ids.to_vec())),
        }
    }

    fn whole(&self, why: &str, state: &mut State) -> Result<Plan<'s>> {
        (self.tell)(Event::Running("rerunning the whole command"));
        if !state.account.notes.iter().any(|note| note == why) {
            state.account.notes.push(why.into());
        }
        Ok(self.suite.plan(&Ask { keep_going: true, ..Ask::default() })??)
    }

    /// In `test && lint`, a quarantined failure keeps `lint` from running. A run of one passing test lets it.
    fn finish_the_command(&self, state: &mut State) -> Result<()> {
        let only_quarantined = state.failed().all(|test| self.is_quarantined(test));
        if !state.may_go_on() || state.reached_the_end || !only_quarantined || self.suite.sequel() == Sequel::Nothing {
            return Ok(());
        }
        let passing = state
            .tests
            .values()
            .map(|(_, test)| test)
            .find(|test| !test.ever_failed() && test.outcome() == Outcome::Passed);
        let plan =
            passing.map(|test| self.only(std::slice::from_ref(&test.id), state)).transpose()?.and_then(Result::ok);
        let tried = plan.is_some();
        if let Some(plan) = plan {
            (self.tell)(Event::Running("running the rest of the command, which a quarantined failure held back"));
            self.execute(plan, Kind::Retry, state)?;
        }
        if state.may_go_on() && !state.reached_the_end {
            if tried || self.suite.sequel() == Sequel::More {
                let refusal = "A quarantined failure kept the rest of the command from running. Give each step a gate of its own.";
                state.account.refusals.push(refusal.into());
            } else {
                state.account.notes.push("If the command has further steps after its tests, they did not run.".into());
            }
        }
        Ok(())
    }

    /// Reruns the tests that are new, and returns them.
    fn burn_in(&self, first: &Execution, state: &mut State) -> Result<Vec<TestId>> {
        if self.options.burn_in == 0 || !state.may_go_on() || state.failed().any(|test| !self.is_quarantined(test)) {
            return Ok(Vec::new());
        }
        let ran = state.tests.values().map(|(_, test)| test);
        let new = ledger::new_tests(self.before, self.session.environment(), ran).filter(|_| first.recognized);
        let Some(new) = new else {
            state.account.notes.push("No burn-in: the ledger has no earlier list of this suite's tests.".into());
            return Ok(Vec::new());
        };
        for round in 1..=self.options.burn_in {
            if new.is_empty() || !state.may_go_on() {
                break;
            }
            (self.tell)(Event::Running(&format!("burn-in {round}/{}", self.options.burn_in)));
            let plan = match self.only(&new, state)? {
                Ok(plan) => plan,
                Err(reason) => self.whole(&format!("Burn-in reran the whole command: {reason}."), state)?,
            };
            let execution = self.execute(plan, Kind::Retry, state)?;
            let left_out = new
                .iter()
                .find(|id| execution.reading.test(id.as_str()).is_none_or(|t| t.outcome() == Outcome::Skipped));
            if let Some(id) = left_out.filter(|_| state.may_go_on()) {
                state.account.refusals.push(format!("Burn-in did not run the new test {id}."));
            }
        }
        state.account.burnt_in = new.len();
        Ok(new)
    }

    fn account(&self, state: State, burnt_in: &[TestId]) -> Account {
        let State { tests, retries, passed_alone, mut account, .. } = state;
        let nothing_earlier = History::default();
        let before =
            analyze(if self.options.fail_on_new_flakes { self.before } else { &nothing_earlier }, &Policy::default());
        for (harness, test) in tests.into_values() {
            if !test.ever_failed() {
                account.others.push((harness, test));
                continue;
            }
            let unproven = retries.get(&test.id).and_then(|(_, why)| why.as_deref());
            let decision = match self.options.decide(&test, unproven, &before) {
                Decision::Retried | Decision::NewFlake(_) | Decision::Failed(_)
                    if burnt_in.contains(&test.id) && self.options.bar(&test).is_none() =>
                {
                    Decision::NewFlake("it is new, and did not pass every run of its burn-in".into())
                }
                decision => decision,
            };
            let expired = match self.options.standing(&test) {
                Standing::Expired(entry) => Some(entry.clone()),
                _ => None,
            };
            let earlier = || ledger::failed_only_in_suite(self.before, self.session.environment(), test.id.as_str());
            let passed_only_alone = if passed_alone.contains(&test.id) { 1 + earlier() } else { 0 };
            account.findings.push(Finding { harness, test, decision, expired, passed_only_alone });
        }
        account
    }
}

/// What is wrong with a run beyond its failed tests.
fn fault_of(Execution { crash, reading, status, .. }: &Execution) -> Option<String> {
    match (crash, reading.errors().next(), reading.unnamed_failures()) {
        (Some(crash), ..) => Some(format!("crashed: {crash}")),
        (_, Some(error), _) => Some(format!("failed outside its tests: {error}")),
        (.., unnamed @ 1..) => Some(format!("counts {unnamed} more failed tests than it names.")),
        _ if reading.ending() == Ending::CutOff => Some(format!("crashed: it {status} in the middle of a test.")),
        _ => None,
    }
}

/// Works out what a retry showed of the tests that it was for.
fn settle(ids: &[TestId], retry: &Execution, state: &mut State) {
    let analysis = analyze(&state.history, &Policy::default());
    for id in ids {
        let (used, unproven) = state.retries.entry(id.clone()).or_default();
        let inferred =
            || analysis.score(id.as_str()).is_some_and(|score| analysis.passed_in(score, analysis.runs.len() - 1));
        *unproven = match retry.reading.test(id.as_str()).map(Test::outcome) {
            Some(Outcome::Skipped) => Some("the retry skipped it, which is no pass".into()),
            Some(outcome) => {
                state
                    .passed_alone
                    .extend((retry.subset && *used == 0 && outcome == Outcome::Passed).then(|| id.clone()));
                None
            }
            None if inferred() => {
                state.tests[id].1.attempts.push(Outcome::Passed.into());
                None
            }
            None => {
                if retry.subset && retry.reading.ending() != Ending::StoppedEarly {
                    state.untargeted = Some("a targeted retry did not name the tests that it was for".into());
                }
                Some("the retry did not run it, which is no pass".into())
            }
        };
        *used += 1;
    }
}
