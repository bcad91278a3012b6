//! Runs the suite once, retries what may be retried, and gives an account of the result.

mod burn_in;
mod retry;
mod state;

use anyhow::Result;
use flakehost_core::rules::Standing;
use flakehost_core::{History, Kind, Policy, analyze};
use flakehost_host::process::{Echo, Status};
use flakehost_host::session::Session;
use flakehost_host::suite::{Ask, Execution, Plan, Sequel, Suite};

use self::state::State;
use crate::{Account, Finding, Options, ledger};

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
    pub fn run(&self) -> Result<Account> {
        let mut state = State::default();
        let ran = self.run_all(&mut state);
        state.whole_run.take().and_then(|(_, kept)| kept).unwrap_or_default().restore()?;
        ran.map(|()| self.account(state))
    }

    fn run_all(&self, state: &mut State) -> Result<()> {
        let plan = self.suite.plan(&Ask { gating: true, ..Ask::default() })??;
        let Some(first) = self.execute(plan, "", state)? else { return Ok(()) };
        state.count_as_whole(&first);
        state.account.empty = first.empty;
        if !first.recognized {
            let advice = "no parser named a test. Have it write JUnit XML to {out}, or add a [[parser]].";
            state.tests.clear();
            if first.status.is_success() {
                state.note(format!("The command passed, but {advice}"));
            } else {
                state.account.refusals.push(format!("The command {}, and {advice}", first.status));
            }
            return Ok(());
        }
        let is_settled = state.succeeded && self.options.burn_in == 0 && state.failed().next().is_none();
        if is_settled || !state.may_go_on() {
            return Ok(());
        }
        let sequel = if self.options.only_tests { Sequel::Nothing } else { self.suite.sequel()? };
        self.retry(sequel, state)?;
        self.burn_in(sequel, state)?;
        self.explain_the_exit(sequel, &first, state)
    }

    /// Makes one run, stores it, and takes in its attempts. `what` announces any but the first. Ctrl-C gives none.
    fn execute(&self, mut plan: Plan, what: &str, state: &mut State) -> Result<Option<Execution>> {
        let is_first = state.account.runs == 0;
        if !is_first {
            (self.tell)(Event::Running(what));
        }
        if let Some((started, kept)) = state.whole_run.as_mut().filter(|_| plan.subset) {
            kept.get_or_insert_with(|| self.suite.keep_reports(*started));
        }
        plan.launch.echo = self.echo;
        let execution = self.suite.execute(&plan)?;
        if execution.status == Status::Interrupted {
            state.account.interrupted = true;
            return Ok(None);
        }
        if !execution.subset {
            state.whole_run = Some((execution.started, None));
        }
        execution.warnings.iter().for_each(|warning| (self.tell)(Event::Warning(warning)));
        let run = self.session.describe(&execution, if is_first { Kind::Plain } else { Kind::Retry })?;
        state.history.add(run.clone(), &execution.reading.sections);
        self.session.store(run, &execution)?;
        state.add(&execution, if is_first { "The run" } else { "A rerun" });
        Ok(Some(execution))
    }

    fn account(&self, State { tests, mut account, .. }: State) -> Account {
        let nothing_earlier = History::default();
        let needs_history = self.options.fail_on_new_flakes && tests.values().any(|trail| trail.test.ever_failed());
        let before = analyze(if needs_history { self.before } else { &nothing_earlier }, &Policy::default());
        for trail in tests.into_values() {
            if !trail.test.ever_failed() {
                account.others.push((trail.harness, trail.test));
                continue;
            }
            let decision = self.options.decide(&trail, &before);
            let expired = match self.options.standing(&trail.test) {
                Standing::Expired(entry) => Some(entry.clone()),
                _ => None,
            };
            let id = trail.test.id.as_str();
            let earlier = || ledger::failed_only_in_suite(self.before, self.session.environment(), id);
            let passed_only_alone = if trail.passed_alone { 1 + earlier() } else { 0 };
            let (harness, test) = (trail.harness, trail.test);
            account.findings.push(Finding { harness, test, decision, expired, passed_only_alone });
        }
        account
    }
}
