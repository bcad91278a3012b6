//! Which runs follow the first, so that an excused failure hides nothing else.

use anyhow::Result;
use flakehost_host::suite::{Ask, Execution, Plan, Sequel, Steered};
use flakehost_plugin::drive::{Unsupported, Want};
use flakehost_plugin::{Failure, TestId};
use flakehost_report::words::count;

use super::Gate;
use super::state::State;
use crate::decision::Trail;

/// Linux refuses one argument above 128 KiB, and Windows a whole command line above 32 KiB.
const COMMAND_BYTES: usize = if cfg!(windows) { 30_000 } else { 120_000 };
const STOPPED_EARLY: &str = "the run stopped early, so some tests never ran";

fn ids<'a>(trails: impl Iterator<Item = &'a Trail>) -> Vec<TestId> {
    trails.map(|trail| trail.test.id.clone()).collect()
}

impl<'s> Gate<'_, 's> {
    /// Retries until each failure is settled, and the command is known to have nothing else wrong with it.
    pub(super) fn retry(&self, sequel: Sequel, state: &mut State) -> Result<()> {
        let options = self.options;
        // Whole runs that no failed test calls for.
        let mut spare = options.retries.max(1);
        // A whole rerun can fail tests that had passed, each with retries of its own, so the rounds need a limit too.
        for _ in 0..=options.retries.saturating_mul(3) {
            let unexcused = state.failed().filter(|trail| !options.is_quarantined(trail)).count();
            if unexcused > options.max_failures {
                let (failed, limit) = (count(unexcused, "test"), options.max_failures);
                state.account.mass_failure =
                    Some(format!("{failed} failed, more than {limit}: a mass failure is not retried."));
                return Ok(());
            }
            // Quarantined tests are retried only for the ledger's sake.
            let are_few = state.failed().count() <= options.max_failures;
            let open = || {
                state
                    .failed()
                    .filter(|trail| trail.retries < options.retries && !trail.is_new && options.bar(trail).is_none())
            };
            let deciding = ids(open().filter(|trail| !options.is_quarantined(trail)));
            let open = if are_few { ids(open()) } else { deciding.clone() };
            let can_pass = deciding.len() == unexcused && state.tests.values().all(|t| options.bar(t).is_none());
            let doubt = doubt(sequel, state).filter(|_| can_pass && (unexcused > 0 || spare > 0));
            if !state.may_go_on() || (open.is_empty() && doubt.is_none()) {
                break;
            }
            let targeted = match doubt {
                Some(doubt) => Err(Unsupported::new(doubt)),
                None => self.only(&open, sequel, state)?,
            };
            match targeted {
                Ok(plan) => {
                    let retry = self.execute(plan, &format!("retrying {}", count(open.len(), "failed test")), state)?;
                    retry.iter().for_each(|retry| state.settle(&open, retry, true));
                }
                // A whole run is worth its time only while the gate can still pass.
                Err(reason) if can_pass && (unexcused > 0 || doubt.is_some()) => {
                    spare -= u32::from(unexcused == 0);
                    state.note(format!("Reran the whole command: {reason}."));
                    let rerun = self.rerun(sequel, state)?;
                    rerun.iter().for_each(|rerun| state.settle(&deciding, rerun, false));
                }
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// A run of just these tests.
    pub(super) fn only(&self, ids: &[TestId], sequel: Sequel, state: &State) -> Steered<Plan<'s>> {
        let foreign = |name: &str| ids.iter().map(|id| &state.tests[id].harness).find(|harness| *harness != name);
        let reason = match (&state.untargeted, self.suite.harness().and_then(|entry| foreign(&entry.info.name))) {
            (Some(reason), _) => reason.clone(),
            (_, Some(harness)) => format!("the tests that {harness} named cannot be selected"),
            _ if sequel != Sequel::Nothing => held_back(sequel).into(),
            _ => return self.selection(&Ask { gating: true, ..Ask::only(ids.to_vec()) }),
        };
        Ok(Err(Unsupported::new(reason)))
    }

    fn selection(&self, ask: &Ask) -> Steered<Plan<'s>> {
        let fits = |plan: &Plan| plan.launch.argv.iter().map(String::len).sum::<usize>() < COMMAND_BYTES;
        Ok(self.suite.plan(ask)?.and_then(|plan| {
            if fits(&plan) { Ok(plan) } else { Err(Unsupported::new("the tests do not fit on a command line")) }
        }))
    }

    /// Runs the whole command again, without fail-fast, and without any quarantined failure that holds it back.
    pub(super) fn rerun(&self, sequel: Sequel, state: &mut State) -> Result<Option<Execution>> {
        let is_left_out = |trail: &&Trail| trail.test.ended_failed() && self.options.is_quarantined(trail);
        let left_out = ids(state.tests.values().filter(is_left_out));
        let mut wants = Vec::new();
        if sequel != Sequel::Nothing && !state.succeeded && !left_out.is_empty() {
            wants.push(Want::Except(left_out));
            // A list would empty any second suite in a script, which has not named its tests yet.
            let rest = ids(state.tests.values().filter(|trail| !is_left_out(trail)));
            wants.extend((state.complete && !self.suite.is_hidden() && !rest.is_empty()).then_some(Want::Only(rest)));
        }
        let mut narrowed = None;
        for want in wants {
            let ask = Ask { keep_going: true, wants: vec![want], ..Ask::default() };
            narrowed = narrowed.or(self.selection(&ask)?.ok());
        }
        let (plan, what) = match narrowed {
            Some(plan) => (plan, "rerunning the whole command, without the quarantined failures"),
            None => {
                let ask = Ask { keep_going: true, gating: true, ..Ask::default() };
                (self.suite.plan(&ask)??, "rerunning the whole command")
            }
        };
        let execution = self.execute(plan, what, state)?;
        execution.iter().for_each(|execution| state.count_as_whole(execution));
        Ok(execution)
    }

    /// Refuses a build whose failed tests are all excused, unless they are all that made the command fail.
    pub(super) fn explain_the_exit(&self, sequel: Sequel, first: &Execution, state: &mut State) -> Result<()> {
        if !self.can_pass(state) || state.succeeded {
            return Ok(());
        }
        let refusal = match sequel {
            _ if !state.complete => Some("The suite stopped early, so some tests never ran.".into()),
            Sequel::Nothing => return self.ask_the_runner(first, state),
            Sequel::More | Sequel::Wrapped => Some(format!(
                "The command never exited 0, and {}: a quarantined failure may hide another. Give the tests a gate of \
                 their own, or give --only-tests if nothing else in the command can fail.",
                held_back(sequel)
            )),
            Sequel::Unknown => {
                state.note("The command never exited 0. If it has other steps than its tests, they are unchecked.");
                let log = first.reading.log.as_ref().map_or("", |log| &log.text);
                let cause = self.suite.reader.registry.classify(&Failure::job(log))?;
                let error = cause.filter(|cause| cause.category == "build");
                error.map(|cause| format!("The run has a build error beside its failed tests: {}", cause.evidence))
            }
        };
        state.account.refusals.extend(refusal);
        Ok(())
    }

    /// A test that failed and passed within one run may be a retry that the runner forgave, or a repeat that it did
    /// not. Beside another failure the exit code cannot tell, so such tests are run by themselves.
    fn ask_the_runner(&self, first: &Execution, state: &mut State) -> Result<()> {
        let mixed = first.reading.tests().map(|(_, test)| &state.tests[&test.id]);
        let mixed = ids(mixed.filter(|t| t.test.ever_failed() && !t.failed_a_run && !self.options.is_quarantined(t)));
        if !mixed.is_empty()
            && let Ok(plan) = self.only(&mixed, Sequel::Nothing, state)?
        {
            self.execute(plan, "checking that the runner excuses the tests that it tried twice", state)?;
        }
        Ok(())
    }

    pub(super) fn can_pass(&self, state: &State) -> bool {
        state.may_go_on() && state.failed().all(|trail| self.options.is_quarantined(trail))
    }
}

/// What only a whole run can clear up.
fn doubt(sequel: Sequel, state: &State) -> Option<&'static str> {
    match sequel {
        _ if !state.complete => Some(STOPPED_EARLY),
        _ if sequel != Sequel::Nothing && !state.succeeded => Some(held_back(sequel)),
        _ => None,
    }
}

fn held_back(sequel: Sequel) -> &'static str {
    match sequel {
        Sequel::More => "it has further steps after its tests",
        Sequel::Wrapped => "flakehost cannot see what it does besides its tests",
        Sequel::Nothing | Sequel::Unknown => "its tests cannot be selected",
    }
}
