//! `flakehost gate`: the test step of a CI job.

use std::cell::LazyCell;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flakehost_blame::compare::Base;
use flakehost_core::History;
use flakehost_gate::{Account, BaseOptions, Decision, Event, Finding, Gate, Options, RetryMode};
use flakehost_host::process::Echo;
use flakehost_report::Document;
use regex::Regex;

use super::ledger::Sharing;
use crate::config::suite::OneOrMore;
use crate::context::{Context, today};
use crate::exit::Exit;
use crate::globals::Format;
use crate::output;
use crate::suite::{AllSuitesArg, Opened, SetupArg, SuiteArgs};
use crate::values::parse_duration;

const DEFAULT_RETRIES: u32 = 2;
const DEFAULT_MAX_FAILURES: usize = 10;

/// Run the suite, retry its failures, and fail unless each is excused
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost gate --share --write junit=results.xml
  flakehost gate --base origin/main -- pytest -q
  flakehost gate --retry-on 'timed out|ECONNRESET' --burn-in 5 -- npm test")]
pub struct Args {
    /// How many times a failed test is retried alone, and its unit rerun [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// What must pass to excuse a new flake: its whole file, package or suite, or just the test [default: unit]
    #[arg(long, value_name = "HOW", ignore_case = true, value_parser = PossibleValuesParser::new(["unit", "alone"]).map(retry_mode))]
    retry: Option<RetryMode>,
    /// Do not retry when more tests than this fail [default: 10]
    #[arg(long, value_name = "N")]
    max_failures: Option<usize>,
    /// Retry only the failures whose message matches; repeatable
    #[arg(long, value_name = "REGEX")]
    retry_on: Vec<Regex>,
    /// Fail on a flake that is not known from the default branch or two others
    #[arg(long)]
    fail_on_new_flakes: bool,
    /// Rerun the tests that are new since the ledger's last roster this many times
    #[arg(long, value_name = "N")]
    burn_in: Option<u32>,
    /// Vouch that the command fails only when a test does, so that it need never exit 0
    #[arg(long)]
    only_tests: bool,
    /// Run a flake that is not known on this revision too, and fail if the change brought it
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// How long the comparison with --base may take
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration, requires = "base")]
    budget: Duration,
    #[command(flatten)]
    setup: SetupArg,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    all: AllSuitesArg,
    #[command(flatten)]
    suite: SuiteArgs,
}

fn retry_mode(word: String) -> RetryMode {
    if word.eq_ignore_ascii_case("alone") { RetryMode::Alone } else { RetryMode::Unit }
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let suites = args.all.each(context, &args.suite);
    let prepare = |suite: &SuiteArgs| {
        let (options, opened) = (options(context, &args, suite)?, suite.open(context)?);
        let base = args.base.as_deref().map(|name| Base::find(&opened.suite.spec.dir, name)).transpose()?;
        let base = base.map(|base| BaseOptions { base, budget: args.budget, setup: args.setup.or_configured(&opened) });
        Ok((options, opened, base))
    };
    let prepared = suites.iter().map(prepare).collect::<Result<Vec<_>>>()?;
    args.sharing.pull(context);
    // A document for a program has stdout to itself.
    let echo = if context.globals.format() == Format::Text { Echo::Stdout } else { Echo::Stderr };
    let is_annotated = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let (mut account, mut annotations, mut diagnose) = (Account::default(), Vec::new(), None);
    for (suite, (options, opened, base)) in suites.iter().zip(&prepared) {
        suite.announce(suites.len());
        let own =
            decide(context, args.retry.unwrap_or(context.config.gate.retry), options, opened, base.as_ref(), echo)?;
        let command = |finding: &Finding| suite.suggest(context, &["diagnose", finding.test.id.as_str()]);
        diagnose = diagnose.or(own.worth_diagnosing().map(command));
        annotations.extend(is_annotated.then(|| own.annotations_from_root(&opened.suite)).into_iter().flatten());
        match suites.len() {
            1 => account = own,
            _ => account.add(suite.suite.as_deref().unwrap_or("[run]"), own),
        }
        if account.interrupted {
            break;
        }
    }
    args.sharing.push(context);

    let exits = outcomes(context, &account);
    account.strict = exits.iter().any(|&exit| context.exit_code(exit) != 0);
    diagnose.iter().for_each(|command| _ = account.next.text("Next, prove what triggers it:").command(command));
    output::note("");
    context.emit(&account)?;
    output::job_summary(&account.page());
    if is_annotated {
        output::annotations(&annotations, echo)?;
    }
    Ok(exits)
}

/// Runs one suite, with its retries.
fn decide(
    context: &Context,
    mode: RetryMode,
    options: &Options,
    opened: &Opened,
    base: Option<&BaseOptions>,
    echo: Echo,
) -> Result<Account> {
    let session = opened.session(context)?;
    let (before, unread) = (LazyCell::new(context.history_before(&session)?), History::default());
    let tell = |event: Event| match event {
        Event::Running(what) => output::note(format_args!("\nflakehost: {what}")),
        Event::Warning(warning) => output::warn(warning),
    };
    let gate = Gate { suite: &opened.suite, session: &session, before: &unread, options, echo, tell: &tell };
    let mut account = gate.run_loading(mode, &|| &before)?;
    base.map(|base| gate.compare_with_base(&mut account, base)).transpose()?;
    Ok(account)
}

fn options(context: &Context, args: &Args, suite: &SuiteArgs) -> Result<Options> {
    let (config, rules) = (&context.config.gate, context.config.rules());
    let (entries, cap) = (rules.quarantine.len(), config.max_quarantined.unwrap_or(usize::MAX));
    ensure!(
        entries <= cap,
        "{} has {entries} quarantine entries, and max_quarantined is {cap}. `flakehost quarantine check` shows which can go",
        context.config_path.display()
    );
    let configured = config.retry_on.clone().into_iter().flat_map(OneOrMore::into_vec).map(|pattern| pattern.0);
    Ok(Options {
        retries: args.retries.or(config.retries).unwrap_or(DEFAULT_RETRIES),
        max_failures: args.max_failures.or(config.max_failures).unwrap_or(DEFAULT_MAX_FAILURES),
        retry_on: if args.retry_on.is_empty() { configured.collect() } else { args.retry_on.clone() },
        fail_on_new_flakes: args.fail_on_new_flakes || config.fail_on_new_flakes,
        burn_in: args.burn_in.unwrap_or(config.burn_in),
        only_tests: args.only_tests || config.only_tests,
        rules: context.rules_with_warnings().in_suite(suite.suite.as_deref()),
        today: today(),
    })
}

fn outcomes(context: &Context, account: &Account) -> Vec<Exit> {
    let of_tests = account.findings.iter().map(|finding| match finding.decision {
        Decision::Retried => Exit::Retried,
        Decision::Quarantined(_) => Exit::Quarantined,
        // The user asked for this to fail, even where other commands pass on flaky tests.
        Decision::NewFlake(_) if context.exit_code(Exit::Flaky) != 0 => Exit::Flaky,
        Decision::NewFlake(_) | Decision::Failed(_) => Exit::Broken,
    });
    let of_run = [
        (account.interrupted, Exit::Interrupted),
        (account.empty, Exit::Error),
        (!account.refusals.is_empty(), Exit::Crashed),
    ];
    of_tests.chain(of_run.into_iter().filter_map(|(occurred, exit)| occurred.then_some(exit))).collect()
}
