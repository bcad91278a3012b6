//! `flakehost quarantine`: the tests whose known failures do not fail the gate.

pub mod edit;
mod listing;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use flakehost_core::rules::{Quarantine, literal, matches};
use flakehost_core::{Analysis, History, Policy, Score, Signature, Verdict, analyze};
use flakehost_gate::review::{Concern, review};
use flakehost_host::owners::Owners;
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_host::{nearest, pick_test};
use flakehost_plugin::{Hook, TestId};
use flakehost_report::words::{count, percent};
use jiff::ToSpan;
use jiff::civil::Date;

use self::listing::{Listing, SnippetBody};
use crate::context::{Context, today};
use crate::exit::Exit;
use crate::output;
use crate::values::{parse_date, parse_share};

const DEFAULT_DAYS: i64 = 30;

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
    /// Propose only the tests that fail at least this often, from 0 to 1
    #[arg(long, value_name = "RATE", default_value = "0.3", value_parser = parse_share)]
    min_score: f64,
    /// Write the proposed tests to .flake.toml as entries
    #[arg(long)]
    apply: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Excuse the failures that the ledger knows for a test
    #[command(
        after_help = "Example:\n  flakehost quarantine add 'tests/pay/*' --reason 'sandbox times out' --expires 14d"
    )]
    Add {
        /// A test's id, the end of it, or a pattern in which * stands for any text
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
        /// The test, as its entry spells it
        test: String,
    },
    /// Show every entry
    #[command(after_help = "Example:\n  flakehost quarantine list --json")]
    List,
    /// Show the entries that are expired, match no test, fail always or can be released
    #[command(after_help = "Exits 1 when a test fails always, and 3 when any other entry needs attention.\n\n\
                            Example:\n  flakehost quarantine check --markdown")]
    Check,
}

fn parse_expiry(text: &str) -> Result<Date, String> {
    let from_now = text.trim().parse::<jiff::Span>().ok().and_then(|span| today().checked_add(span).ok());
    let day = from_now.map_or_else(|| parse_date(text), Ok)?;
    if day < today() { Err(format!("{day} is in the past")) } else { Ok(day) }
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    ensure!(!args.apply || args.action.is_none(), "--apply writes the proposal, so it takes no command");
    let rules = context.config.rules();
    let listing = match args.action {
        None => propose(context, &args)?,
        Some(Action::Add { test, reason, owner, expires }) => add(context, test.trim(), reason, owner, expires)?,
        Some(Action::Remove { test }) => {
            let test = test.trim();
            let Some(entry) = rules.quarantine.iter().find(|entry| entry.is_for(test)) else {
                let near = nearest(test, rules.quarantine.iter().map(|entry| entry.test.as_str()));
                bail!(
                    "`{test}` has no entry. {}",
                    near.map_or("`flakehost quarantine list` shows them".into(), |near| format!(
                        "Did you mean `{near}`?"
                    ))
                );
            };
            edit::remove(&context.config_path, &entry.test)?;
            Listing {
                headline: "Released; its failures count again:".into(),
                entries: vec![entry.into()],
                ..Listing::default()
            }
        }
        Some(Action::List) => {
            let headline = format!("{} in quarantine.", count(rules.quarantine.len(), "test"));
            Listing { headline, entries: rules.quarantine.iter().map(Into::into).collect(), ..Listing::default() }
        }
        Some(Action::Check) => return check(context),
    };
    context.emit(&listing).map(|()| vec![])
}

/// An entry for the tests with these scores. What they did on revisions where they were simply broken is no flake.
fn entry(context: &Context, owners: &Owners, analysis: &Analysis, test: &str, scores: &[&Score]) -> Quarantine {
    let mut entry = Quarantine::default();
    for score in scores {
        let flaked = score.flaky_signatures().next().is_some();
        let known = score.signatures.iter().filter(|group| !flaked || group.flaky_failures > 0);
        entry.signatures.extend(known.map(|group| group.signature.clone()));
    }
    entry.signatures.sort();
    entry.signatures.dedup();
    let ran_in =
        scores.first().and_then(|score| analysis.runs[*score.failed_runs.last()?].run.environment.dir.as_deref());
    let file = scores.first().and_then(|score| score.file.as_deref());
    entry.owner = owners.of(&context.root.join(ran_in.unwrap_or("")), test, file).map(str::to_owned);
    (entry.test, entry.expires) = (test.to_owned(), today().checked_add(DEFAULT_DAYS.days()).ok());
    entry
}

fn write(context: &Context, entries: Vec<Quarantine>) -> Result<Listing> {
    let (old, cap) = (context.config.rules().quarantine, context.config.gate.max_quarantined.unwrap_or(usize::MAX));
    let total = old.len() + entries.iter().filter(|entry| old.iter().all(|known| known.test != entry.test)).count();
    ensure!(
        total <= cap,
        "that would make {total} entries, and max_quarantined is {cap}. `flakehost quarantine check` shows which can go"
    );
    edit::put(&context.config_path, &entries)?;
    let headline = format!(
        "Quarantined in {}. The tests still run, and are recorded.",
        flakehost_host::files::shown(&context.config_path, &context.dir)
    );
    let mut listing = Listing { headline, entries: entries.iter().map(Into::into).collect(), ..Listing::default() };
    listing.next.text("Next, commit that file, and run your tests in CI with:").command(&context.suggest(&["gate"]));
    Ok(listing)
}

fn add(context: &Context, test: &str, reason: String, owner: Option<String>, expires: Option<Date>) -> Result<Listing> {
    let (history, rules) = (context.history()?, context.config.rules());
    ensure!(!test.is_empty() && !reason.trim().is_empty(), "give a test's id, and a --reason");
    // A star in the id of a known test is no wildcard.
    let is_pattern = test.contains('*') && history.key(test).is_none();
    // Only the end of an id stands for it: `test_pay` must never excuse `test_payroll`.
    let endings = history.tests().map(|(id, _)| id).filter(|id| !is_pattern && id.as_str().ends_with(test));
    let id = pick_test(test, endings)?.map_or(test, TestId::as_str).to_owned();
    ensure!(!rules.is_never_flaky(&id), "`{id}` is listed under [[never_flaky]], which no quarantine overrides");
    let test = &if history.key(&id).is_some() { literal(&id) } else { id.clone() };
    let analysis = analyze(&history, &Policy::default());
    let scores: Vec<&Score> = analysis.tests.iter().filter(|score| matches(test, score.id.as_str())).collect();
    let provoked = if scores.is_empty() { provoked(&history, &id) } else { BTreeSet::new() };
    if scores.is_empty() && provoked.is_empty() {
        let near =
            nearest(test, analysis.tests.iter().map(|score| score.id.as_str())).filter(|_| history.key(&id).is_none());
        let near = near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
        output::warn(format_args!(
            "the ledger knows no failure of `{test}`, so the entry has no signature to hold it to.{near}"
        ));
    }
    for score in scores.iter().filter(|score| score.verdict == Verdict::Broken) {
        output::warn(format_args!(
            "`{}` fails in every run of its latest revision: it looks broken, not flaky",
            score.id
        ));
    }
    let mut entry = entry(context, &Owners::load(&context.root), &analysis, test, &scores);
    entry.signatures.extend(provoked);
    let old = rules.quarantine.into_iter().find(|old| old.test == *test).unwrap_or_default();
    let kept: Vec<_> = old.signatures.into_iter().filter(|signature| !entry.signatures.contains(signature)).collect();
    entry.signatures.extend(kept);
    (entry.reason, entry.owner, entry.expires) =
        (reason, owner.or(old.owner).or(entry.owner), expires.or(entry.expires));
    write(context, vec![entry])
}

/// How a test failed under its confirmed trigger, or else when it was shaken.
fn provoked(history: &History, id: &str) -> BTreeSet<Signature> {
    if let Some(signature) = history.diagnosis(id).and_then(|diagnosis| diagnosis.signature.clone()) {
        return [signature].into();
    }
    let key = history.key(id);
    let results = history.ordered().into_iter().flat_map(|entry| &entry.results);
    let own = results.filter(|result| Some(result.test) == key);
    own.flat_map(|result| result.failures().map(Signature::of)).collect()
}

fn propose(context: &Context, args: &Args) -> Result<Listing> {
    let (history, rules, owners) = (context.history()?, context.config.rules(), Owners::load(&context.root));
    ensure!(
        !history.is_empty(),
        "{} has no runs. Find flaky tests with `flakehost run` first",
        context.ledger().path.display()
    );
    let analysis = analyze(&history, &Policy::default());
    let is_open = |id: &str| !rules.is_never_flaky(id) && rules.entries_for(id).all(|entry| entry.is_expired(today()));
    let open = analysis
        .with_verdict(Verdict::Flaky)
        .filter(|score| is_open(score.id.as_str()) && *score.harness != *COMMAND_HARNESS);
    let (chosen, rarer): (Vec<&Score>, Vec<&Score>) =
        open.partition(|score| score.rate.unwrap_or(0.0) >= args.min_score);
    let describe = |&score: &&Score| {
        let mut entry = entry(context, &owners, &analysis, &literal(score.id.as_str()), &[score]);
        entry.reason = format!("flaky: failed {} of {}", score.failures, count(score.runs, "run"));
        // Renewing an expired entry keeps what people wrote in it.
        if let Some(old) = rules.quarantine.iter().find(|old| old.test == entry.test && !old.reason.is_empty()) {
            (entry.reason, entry.owner) = (old.reason.clone(), old.owner.clone().or(entry.owner));
        }
        entry
    };
    let entries: Vec<Quarantine> = chosen.iter().map(describe).collect();
    if args.apply && !entries.is_empty() {
        return write(context, entries);
    }

    let headline = format!(
        "Proposed: {} with a failure rate of {} or more.",
        count(entries.len(), "flaky test"),
        percent(args.min_score)
    );
    let mut listing = Listing { headline, entries: entries.iter().map(Into::into).collect(), ..Listing::default() };
    let mut by_harness = BTreeMap::<&str, Vec<TestId>>::new();
    chosen.iter().for_each(|score| by_harness.entry(&score.harness).or_default().push(score.id.clone()));
    for (harness, tests) in by_harness {
        let plugin = context.registry.get(harness).filter(|entry| entry.info.has(Hook::SkipSnippet));
        let snippet = plugin.map(|entry| entry.call(|plugin| plugin.skip_snippet(&tests))).transpose()?.flatten();
        listing.snippets.extend(snippet.map(|snippet| SnippetBody::new(harness, snippet)));
    }
    if !rarer.is_empty() {
        listing.next.text(format!(
            "Left out: {} with a lower or unknown rate. --min-score 0 takes them in.",
            count(rarer.len(), "flaky test")
        ));
    }
    if chosen.is_empty() && rarer.is_empty() {
        let add = context.suggest(&["quarantine", "add", "TEST", "--reason", "WHY"]);
        listing.next.text("To quarantine a test that has failed only when shaken, or not here:").command(&add);
    }
    if !chosen.is_empty() {
        let apply = context.suggest(&["quarantine", "--min-score", &args.min_score.to_string(), "--apply"]);
        listing
            .next
            .text("A skipped test shows nothing. To keep them running, and excuse only their known failures:")
            .command(&apply);
    }
    Ok(listing)
}

fn check(context: &Context) -> Result<Vec<Exit>> {
    let (history, rules, config) = (context.history()?, context.config.rules(), &context.config.gate);
    if history.is_empty() && !rules.quarantine.is_empty() {
        output::warn("the ledger has no runs, so only the dates were checked");
    }
    let concerns = review(&rules, &history, today(), config.release_after);
    let over_cap = config.max_quarantined.filter(|&cap| rules.quarantine.len() > cap);
    let headline =
        format!("{} in quarantine; {}.", count(rules.quarantine.len(), "test"), count(concerns.len(), "concern"));
    let mut listing = Listing { headline, entries: concerns.iter().map(Into::into).collect(), ..Listing::default() };
    over_cap.iter().for_each(|cap| {
        _ = listing.next.text(format!("That is more than max_quarantined ({cap}), so the gate refuses to run."))
    });
    if let Some((entry, _)) = concerns.iter().find(|(_, concern)| !matches!(concern, Concern::AlwaysFails(_))) {
        listing.next.text("To release one:").command(&context.suggest(&["quarantine", "remove", &entry.test]));
    }
    context.emit(&listing)?;
    let exit = |(_, concern): &(_, Concern)| {
        if matches!(concern, Concern::AlwaysFails(_)) { Exit::Broken } else { Exit::Flaky }
    };
    Ok(concerns.iter().map(exit).chain(over_cap.map(|_| Exit::Flaky)).collect())
}
