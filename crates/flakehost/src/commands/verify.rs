//! `flakehost verify`: did my fix work?

use anyhow::{Context as _, Result};
use flakehost_core::{Environment, History, LeftOut, Note, Verification};
use flakehost_gate::verify::{Ending, PauseNotMade, Search, Searched, Setting, Target, Trial, Verdict};
use flakehost_host::guard::Guard;
use flakehost_host::{ci, nearest};
use flakehost_plugin::TestId;
use flakehost_report::words::count;

use super::ledger::Sharing;
use super::quarantine;
use crate::audience::Audience;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::progress::Progress;
use crate::suite::SuiteArgs;
use crate::values::parse_share;

/// More runs than this are worth a word on how to need fewer.
const MANY_RUNS: u64 = 30;

/// Check a fix: run a flaky test until its earlier failure rate is ruled out
#[derive(clap::Args)]
#[command(after_help = "\
Exits 0 when the fix holds, and 3 at the first failure.

Examples:
  flakehost verify 'tests/test_pay.py::test_refund'
  flakehost verify refund --rate 0.2 --confidence 0.99 -- npm test")]
pub struct Args {
    /// The test's id, or a part of it that only one test in the ledger has
    test: String,
    /// How sure to be, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value = "0.95", value_parser = parse_confidence)]
    confidence: f64,
    /// The rate at which it used to fail, from 0 to 1 [default: from the ledger]
    #[arg(long, value_parser = parse_rate)]
    rate: Option<f64>,
    /// Run the test by itself: quicker, but blind to a failure that other tests cause
    #[arg(long)]
    alone: bool,
    /// Remove its quarantine entry if the fix holds
    #[arg(long)]
    release: bool,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    audience: Audience,
    #[command(flatten)]
    suite: SuiteArgs,
}

fn parse_confidence(text: &str) -> Result<f64, String> {
    parse_share(text).and_then(|share| {
        if (0.5..1.0).contains(&share) { Ok(share) } else { Err("give at least 0.5, and less than 1".into()) }
    })
}

fn parse_rate(text: &str) -> Result<f64, String> {
    parse_share(text)
        .and_then(|share| if share > 0.0 { Ok(share) } else { Err("no number of runs rules out a rate of 0".into()) })
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let opened = args.suite.open(context)?;
    args.sharing.pull(context);
    let (mut history, left_out) = args.audience.history(context)?;
    let test = crate::scoring::resolve(&history, args.test.trim())?;
    let opened = opened.for_test(&test)?;
    let diagnosis = history.diagnosis(test.as_str()).filter(|_| args.rate.is_none() && !args.alone).cloned();
    let former = history.key(test.as_str()).into_iter().flat_map(|key| history.former_ids(key));
    let ids: Vec<TestId> = former.chain([&test]).cloned().collect();
    let is_shared = history.runs().any(|run| run.pulled);
    if diagnosis.is_none() && history.pulled_diagnosis(test.as_str()).is_some() {
        output::note("Its diagnosis was pulled, so that trigger is not set up. `flakehost diagnose` finds it here.");
    }
    let of_ci = (args.rate.is_none() && diagnosis.is_none())
        .then(|| rate_in_ci(&history, &test, &opened.environment, args.confidence))
        .flatten();
    let target = match (args.rate, &diagnosis) {
        (Some(rate), _) => Some(Target::of_rate(rate, args.confidence)),
        (None, Some(found)) => Target::of_counts(found.failures.into(), found.runs.into(), args.confidence),
        (None, None) => of_ci
            .as_ref()
            .map(|(target, _)| *target)
            .or_else(|| Target::of_history(&mut history, test.as_str(), &opened.environment, args.confidence)),
    };
    let target = target.with_context(|| {
        let near = nearest(test.as_str(), history.tests().map(|(id, _)| id.as_str())).filter(|&near| near != test.as_str());
        format!(
            "the ledger has no failure rate for `{test}` in this environment.{} Give the rate at which it used to fail, as in --rate 0.1{}",
            near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default(),
            if left_out == LeftOut::default() { "" } else { ", or count other branches and machines with --all-runs" }
        )
    })?;
    let setting = diagnosis
        .map_or(if args.alone { Setting::Alone } else { Setting::Suite }, |found| Setting::Triggered(found.into()));
    if let Some(key) = history.key(test.as_str()).filter(|_| opened.suite.harness().is_none()) {
        opened.suite.assume_harness(&history.test(key).1.harness);
    }

    let session = opened.session(context)?;
    output::note(format_args!("{} needed, {setting}.", count(target.runs, "clean run")));
    if target.runs > MANY_RUNS && setting == Setting::Suite {
        output::note("After `flakehost diagnose` on the code that failed, a few runs under the trigger are enough.");
    }
    let guard =
        if matches!(setting, Setting::Triggered(_)) { context.guard(&opened.suite) } else { Guard::none().into() };
    let progress = Progress::new(target.runs);
    let passed = |clean: u64| progress.step(clean, format_args!("run {clean}/{}: passed", target.runs));
    let trial = Trial { suite: &opened.suite, session: &session, test: &test, setting: &setting, runs: target.runs };
    let ended = trial.run_guarded(history, guard.clone(), &passed);
    drop(progress);
    let ended = ended.and_then(|ended| {
        let say = || output::note("It passed under the confirmed pause. The new code is now searched for the race.");
        let search = if ended.1 == Ending::Clean { trial.search_beyond_pause(guard.clone(), say)? } else { None };
        Ok((search.as_ref().map_or(ended, Search::ending), search))
    });
    let ended = ended.or_else(|error| {
        let not_made: PauseNotMade = error.downcast()?;
        output::note("The confirmed pause was never reached, so the new code is searched for the race afresh.");
        not_made.search_afresh(&trial, guard.clone()).map(|search| (search.ending(), Some(search)))
    });
    guard.finish().iter().for_each(output::note);
    let ((clean_runs, ending), search) = ended?;

    let mut verdict =
        Verdict { test, target, confidence: args.confidence, setting, clean_runs, ending, next: Default::default() };
    if let Some((_, place)) = &of_ci {
        verdict
            .next
            .text(format!("The earlier rate is CI's, on {place}. This machine may provoke the failure less often."));
    }
    let exits = match verdict.ending {
        Ending::Clean => {
            accept(context, &args, &mut verdict, &session, &ids)?;
            if is_shared && !args.sharing.is_on() {
                verdict.next.text("Then tell the team's ledger:").command(&context.suggest(&["ledger", "push"]));
            }
            vec![]
        }
        Ending::Failed { .. } => {
            let diagnose = args.suite.suggest(context, &["diagnose", verdict.test.as_str()]);
            verdict.next.text("Next, find what still triggers it:").command(&diagnose);
            vec![Exit::Flaky]
        }
        Ending::NotRun => vec![Exit::Unclear],
        Ending::Crashed(_) => vec![Exit::Crashed],
        Ending::Interrupted => vec![Exit::Interrupted],
    };
    args.sharing.push(context);
    match search {
        Some(search) => context.emit(&Searched(verdict, search)),
        None => context.emit(&verdict.measured_in_ci(of_ci.map(|(_, place)| place))),
    }
    .map(|()| exits)
}

/// Outside CI, the rate to rule out is CI's, if the test has failed there. A laptop's own passes would only thin it.
fn rate_in_ci(history: &History, test: &TestId, here: &Environment, confidence: f64) -> Option<(Target, Environment)> {
    (!ci::is_ci()).then(|| Target::of_ci(history, test.as_str(), here.suite.as_deref(), confidence))?
}

fn accept(
    context: &Context,
    args: &Args,
    verdict: &mut Verdict,
    session: &flakehost_host::session::Session,
    ids: &[TestId],
) -> Result<()> {
    let (test, clean_runs) = (verdict.test.clone(), verdict.clean_runs.try_into().unwrap_or(u32::MAX));
    session.note(Note::Verification(Verification {
        test,
        at: jiff::Timestamp::now(),
        clean_runs,
        confidence: args.confidence,
    }))?;
    let suite = args.suite.suite.as_deref();
    match context
        .config
        .rules()
        .in_suite(suite)
        .quarantine
        .iter()
        .find(|entry| ids.iter().any(|id| entry.is_for(id.as_str())))
    {
        Some(_) if args.release => {
            quarantine::release(context, ids, suite)?;
            verdict.next.text("Its quarantine entry is removed.");
        }
        Some(entry) => {
            let remove = quarantine::suggest_removal(context, entry);
            verdict.next.text("Next, release it from quarantine:").command(&remove);
        }
        None => {}
    }
    Ok(())
}
