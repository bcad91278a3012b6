//! `flakehost quarantine`: the tests whose known failures do not fail the gate.

mod listing;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use flakehost_core::History;
use flakehost_core::renames::Move;
use flakehost_core::rules::{Quarantine, Rules};
use flakehost_gate::quarantine::{self, Change, Planner, Proposal};
use flakehost_gate::review::Concern;
use flakehost_host::project::{complete_id, find_test};
use flakehost_host::shared_file::LockedFile;
use flakehost_host::{nearest, pick_test};
use flakehost_plugin::{Hook, TestId};
use flakehost_report::words::{count, percent};
use jiff::civil::Date;

use self::listing::{Listing, SnippetBody};
use crate::audience::Audience;
use crate::config::Config;
use crate::context::{Context, today};
use crate::exit::Exit;
use crate::output;
use crate::suite::SuiteArgs;
use crate::values::{parse_date, parse_share};

/// Propose, add, remove, list and check quarantined tests
#[derive(clap::Args)]
#[command(after_help = "\
With no command, proposes the ledger's flaky tests.

Examples:
  flakehost quarantine --min-score 0.1 --apply
  flakehost quarantine add 'tests/test_pay.py::test_refund' --reason 'sandbox times out'")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Propose only the tests that have lately failed at least this often, from 0 to 1
    #[arg(long, value_name = "RATE", default_value = "0.3", value_parser = parse_share)]
    min_score: f64,
    /// Write the proposed tests to .flake.toml as entries
    #[arg(long)]
    apply: bool,
    /// Only this named suite [default: each suite in which the ledger saw the test flake, or else fail]
    #[arg(long, global = true, value_name = "NAME")]
    suite: Option<String>,
    #[command(flatten)]
    audience: Audience,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Excuse the failures that the ledger knows for a test
    #[command(
        after_help = "Example:\n  flakehost quarantine add 'tests/pay/*' --reason 'sandbox times out' --expires 14d"
    )]
    Add {
        /// A test's id, a part that only its id has, or a pattern in which * stands for any text
        test: String,
        /// Why, for whoever finds the entry
        #[arg(long)]
        reason: String,
        /// Who is to fix it [default: from CODEOWNERS]
        #[arg(long)]
        owner: Option<String>,
        /// The entry's last day, or how long it holds, such as 2027-02-01 or 14d [default: 30d]
        #[arg(long, value_name = "WHEN", value_parser = parse_expiry)]
        expires: Option<Date>,
    },
    /// Release a test
    #[command(after_help = "Example:\n  flakehost quarantine remove 'tests/pay/*'")]
    Remove {
        /// The test as its entry spells it, or a part that only one entry has
        test: String,
    },
    /// Show every entry
    #[command(after_help = "Example:\n  flakehost quarantine list --json")]
    List,
    /// Show the entries that are expired, match no test, fail always or can be released
    #[command(after_help = "Exits 1 when a test fails always, and 3 when any other entry needs attention.\n\n\
                            Example:\n  flakehost quarantine check --markdown")]
    Check {
        #[command(flatten)]
        audience: Audience,
    },
}

fn parse_expiry(text: &str) -> Result<Date, String> {
    let from_now = text.trim().parse::<jiff::Span>().ok().and_then(|span| today().checked_add(span).ok());
    let day = from_now.map_or_else(|| parse_date(text), Ok)?;
    if day < today() { Err(format!("{day} is in the past")) } else { Ok(day) }
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    ensure!(!args.apply || args.action.is_none(), "--apply writes the proposal, so it takes no command");
    let suite = args.suite.as_deref();
    let listing = match &args.action {
        None => propose(context, &args)?,
        Some(Action::Add { test, reason, owner, expires }) => {
            let history = context.history()?;
            let config = LockedConfig::open(context)?;
            let mut rules = config.rules.clone();
            context.follow_moves(&mut rules);
            let planner = planner(context, &history, &rules, suite)?;
            let addition =
                planner.add(&whole_id(context, &history, test.trim(), suite)?, reason, owner.as_deref(), *expires)?;
            addition.warnings.iter().for_each(output::warn);
            config.write(context, &addition.changes)?
        }
        Some(Action::Remove { test }) => remove(context, test.trim(), suite)?,
        Some(Action::List) => {
            let rules = context.config.rules();
            let entries = if suite.is_some() { rules.in_suite(suite) } else { rules }.quarantine;
            Listing::of(format!("{} in quarantine.", count(entries.len(), "test")), &entries)
        }
        Some(Action::Check { audience }) => return check(context, suite, audience),
    };
    context.emit(&listing).map(|()| vec![])
}

/// The config, locked and read again: another command may have changed it since this one started.
struct LockedConfig {
    file: LockedFile,
    rules: Rules,
    cap: Option<usize>,
}

impl LockedConfig {
    fn open(context: &Context) -> Result<Self> {
        let file = LockedFile::open(&context.config_path)?;
        let config = Config::load_or_default(&context.config_path)?;
        Ok(Self { file, rules: config.rules(), cap: config.gate.max_quarantined })
    }

    fn write(&self, context: &Context, changes: &[Change]) -> Result<Listing> {
        quarantine::write(&self.file, &self.rules, changes, self.cap)?;
        let headline = format!(
            "Quarantined in {}. The tests still run, and are recorded.",
            flakehost_host::files::shown(&context.config_path, &context.dir)
        );
        let mut listing = Listing::of(headline, changes.iter().map(|change| &change.entry));
        let gate = suggest(context, &["gate"], changes.first().and_then(|change| named_suite(&change.entry)));
        listing.next.text("Next, commit that file, and run your tests in CI with:").command(&gate);
        Ok(listing)
    }
}

fn planner<'a>(
    context: &'a Context,
    history: &'a History,
    rules: &'a Rules,
    suite: Option<&'a str>,
) -> Result<Planner<'a>> {
    let suites: Vec<&str> = context.config.suite.keys().map(String::as_str).collect();
    Planner::new(history, rules, &context.root, &suites, today()).for_suite(suite)
}

/// What was typed, if it is a pattern or the ledger can explain it. Else it must be, or lead to, a whole id.
fn whole_id(context: &Context, history: &History, typed: &str, suite: Option<&str>) -> Result<String> {
    if typed.is_empty() || typed.contains('*') || find_test(history, typed)?.is_some() {
        return Ok(typed.into());
    }
    let names = context.config.suite.keys().map(|name| Some(name.clone())).chain([None]);
    let names = names.filter(|name| suite.is_none_or(|chosen| chosen == name.as_deref().unwrap_or_default()));
    let opened = names.filter_map(|suite| SuiteArgs { suite, ..SuiteArgs::default() }.open(context).ok());
    complete_id(typed, &opened.map(|opened| opened.suite).collect::<Vec<_>>(), &context.registry, &context.root)
}

fn named_suite(entry: &Quarantine) -> Option<&str> {
    entry.suite.as_deref().filter(|name| !name.is_empty())
}

fn suggest(context: &Context, words: &[&str], suite: Option<&str>) -> String {
    context
        .suggest(&words.iter().copied().chain(suite.into_iter().flat_map(|name| ["--suite", name])).collect::<Vec<_>>())
}

/// The command that removes an entry, and no other suite's.
pub fn suggest_removal(context: &Context, entry: &Quarantine) -> String {
    suggest(context, &["quarantine", "remove", &entry.test], entry.suite.as_deref())
}

/// Removes the entries that hold in a suite and are for just a test with one of these ids.
pub fn release(context: &Context, ids: &[TestId], suite: Option<&str>) -> Result<()> {
    let LockedConfig { file, rules, .. } = LockedConfig::open(context)?;
    let is_meant = |entry: &Quarantine| ids.iter().any(|id| entry.is_for(id.as_str())) && entry.holds_in(suite);
    quarantine::remove(&file, &rules, is_meant).map(drop)
}

/// Gives the entries of moved tests their new ids, and says how many there were.
pub fn rename(context: &Context, change: &Move) -> Result<usize> {
    let LockedConfig { file, rules, .. } = LockedConfig::open(context)?;
    quarantine::rename(&file, &rules, change)
}

fn remove(context: &Context, typed: &str, suite: Option<&str>) -> Result<Listing> {
    let LockedConfig { file, rules, .. } = LockedConfig::open(context)?;
    let is_in_suite = |entry: &Quarantine| suite.is_none() || entry.suite.as_deref() == suite;
    let spelled: BTreeSet<TestId> =
        rules.quarantine.iter().filter(|entry| is_in_suite(entry)).map(|entry| (&entry.test).into()).collect();
    let is_whole = typed.is_empty() || rules.quarantine.iter().any(|entry| entry.is_for(typed));
    let test = if is_whole { typed } else { pick_test(typed, &spelled)?.map_or(typed, TestId::as_str) };
    // An entry may still have the id from before its test's file moved.
    let moves = context.follow_moves(&mut rules.clone());
    let is_moved =
        |entry: &Quarantine| moves.iter().any(|one| one.apply_to_pattern(&entry.test).as_deref() == Some(test));
    let is_meant = |entry: &Quarantine| (entry.is_for(test) || is_moved(entry)) && is_in_suite(entry);
    let removed = quarantine::remove(&file, &rules, is_meant)?;
    if removed.is_empty() {
        let place = suite.map(|name| format!(" with the suite `{name}`")).unwrap_or_default();
        let near = nearest(test, rules.quarantine.iter().map(|entry| entry.test.as_str())).filter(|&near| near != test);
        let hint =
            near.map_or("`flakehost quarantine list` shows them".into(), |near| format!("Did you mean `{near}`?"));
        bail!("`{test}` has no entry{place}. {hint}");
    }
    Ok(Listing::of("Released; its failures count again:".into(), removed))
}

fn propose(context: &Context, args: &Args) -> Result<Listing> {
    let (history, suite) = (args.audience.history_with_runs(context)?.0, args.suite.as_deref());
    ensure!(
        !history.is_empty(),
        "{} has no runs. Find flaky tests with `flakehost run` first",
        context.ledger().path.display()
    );
    let locked = args.apply.then(|| LockedConfig::open(context)).transpose()?;
    let mut rules = locked.as_ref().map_or_else(|| context.config.rules(), |config| config.rules.clone());
    context.follow_moves(&mut rules);
    let Proposal { changes, by_harness, rarer, inactive, .. } =
        planner(context, &history, &rules, suite)?.propose(args.min_score);
    if let Some(config) = locked.filter(|_| !changes.is_empty()) {
        return config.write(context, &changes);
    }

    let headline = format!(
        "Proposed: {} with a failure rate of {} or more.",
        count(changes.len(), "flaky test"),
        percent(args.min_score)
    );
    let mut listing = Listing::of(headline, changes.iter().map(|change| &change.entry));
    for (harness, tests) in &by_harness {
        let plugin = context.registry.get(harness).filter(|entry| entry.info.has(Hook::SkipSnippet));
        let snippet = plugin.map(|entry| entry.call(|plugin| plugin.skip_snippet(tests))).transpose()?.flatten();
        listing.snippets.extend(snippet.map(|snippet| SnippetBody::new(harness, snippet)));
    }
    if rarer > 0 {
        listing.next.text(format!(
            "Left out: {} with a lower or unknown rate. --min-score 0 takes them in.",
            count(rarer, "flaky test")
        ));
    }
    if inactive > 0 {
        listing.next.text(format!("Left out as quiet or gone: {}.", count(inactive, "flaky test")));
    }
    if changes.is_empty() && rarer + inactive == 0 {
        let add = suggest(context, &["quarantine", "add", "TEST", "--reason", "WHY"], suite);
        listing.next.text("To quarantine a test that has failed only when shaken, or not here:").command(&add);
    }
    if !changes.is_empty() {
        let apply = suggest(context, &["quarantine", "--min-score", &args.min_score.to_string(), "--apply"], suite);
        listing
            .next
            .text("A skipped test shows nothing. To keep them running, and excuse only their known failures:")
            .command(&apply);
    }
    Ok(listing)
}

fn check(context: &Context, suite: Option<&str>, audience: &Audience) -> Result<Vec<Exit>> {
    let (history, rules, config) = (audience.history(context)?.0, context.config.rules(), &context.config.gate);
    if history.is_empty() && !rules.quarantine.is_empty() {
        output::warn("the ledger has no runs, so only the dates were checked");
    }
    let concerns = planner(context, &history, &rules, suite)?.check(config.release_after);
    let over_cap = config.max_quarantined.filter(|&cap| rules.quarantine.len() > cap);
    let entries = rules.quarantine.iter().filter(|entry| suite.is_none() || entry.holds_in(suite)).count();
    let headline = format!("{} in quarantine; {}.", count(entries, "test"), count(concerns.len(), "concern"));
    let mut listing = Listing::of(headline, &concerns);
    over_cap.iter().for_each(|cap| {
        _ = listing.next.text(format!("That is more than max_quarantined ({cap}), so the gate refuses to run."))
    });
    if let Some((entry, _)) = concerns.iter().find(|(_, concern)| !matches!(concern, Concern::AlwaysFails(_))) {
        listing.next.text("To release one:").command(&suggest_removal(context, entry));
    }
    context.emit(&listing)?;
    let exit = |(_, concern): &(_, Concern)| {
        if matches!(concern, Concern::AlwaysFails(_)) { Exit::Broken } else { Exit::Flaky }
    };
    Ok(concerns.iter().map(exit).chain(over_cap.map(|_| Exit::Flaky)).collect())
}
