//! Reruns the tests that are new, to catch a flake before it is merged.

use std::collections::HashSet;

use anyhow::Result;
use flakehost_host::suite::Sequel;

use super::Gate;
use super::state::State;
use crate::ledger;

impl Gate<'_, '_> {
    pub(super) fn burn_in(&self, sequel: Sequel, state: &mut State) -> Result<()> {
        let rounds = self.options.burn_in;
        if rounds == 0 || !self.can_pass(state) {
            return Ok(());
        }
        if !state.history.ordered().into_iter().any(ledger::names_its_passes) {
            state.note("No burn-in: the runner does not name the tests that pass.");
            return Ok(());
        }
        let ran = state.tests.values().filter(|trail| !self.options.is_quarantined(trail)).map(|trail| &trail.test);
        let Some(new) = ledger::new_tests(self.before, self.session, ran) else {
            state.note("No burn-in: the ledger has no earlier list of this suite's tests.");
            return Ok(());
        };
        new.iter().for_each(|id| state.tests[id].is_new = true);
        state.account.burnt_in = new.len();
        for round in 1..=rounds {
            if new.is_empty() || !state.may_go_on() || new.iter().any(|id| state.tests[id].test.ever_failed()) {
                break;
            }
            let execution = match self.only(&new, sequel, state)? {
                Ok(plan) => self.execute(plan, &format!("burn-in {round}/{rounds}"), state)?,
                Err(reason) => {
                    state.note(format!("Burn-in reran the whole command: {reason}."));
                    self.rerun(sequel, state)?
                }
            };
            let Some(execution) = execution.filter(|_| state.may_go_on()) else { break };
            let ran: HashSet<&str> = execution.reading.executed().collect();
            if let Some(id) = new.iter().find(|id| !ran.contains(id.as_str())) {
                state.account.refusals.push(format!("Burn-in did not run the new test {id}."));
            }
        }
        // An old flake that a whole run stirred up gets its retries.
        self.retry(sequel, state)
    }
}
