//! `bisect` on a real repository: the range to search, and how to run the test there.

mod driver;
mod earlier;
mod journal;
mod range;
mod report;
mod stay;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flakehost_core::{Diagnosis, Environment, History, Note, Policy, Signature, analyze, digest};
use flakehost_host::command::CommandLine;
use flakehost_host::pick_test;
use flakehost_host::repository::Repository;
use flakehost_host::suite::Suite;
use flakehost_lab::Factor;
use flakehost_plugin::TestId;
use flakehost_report::words::count;

use crate::probe::{Probe, Setting};
use crate::run_result::{self, RunResult};
use crate::worktree::Worktree;
use driver::{Driver, Ending};
use earlier::Earlier;
use journal::Journal;
use range::Range;
pub use report::{Report, Status};

/// In a slower suite the test is run alone, if it flakes so.
const QUICK_SUITE: Duration = Duration::from_secs(10);
/// How many plain runs check the parent of a commit that was found under a seed.
const RUNS_WITHOUT_SEED: u32 = 5;

/// What the user asked for.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// With none, the search goes back as far as it must.
    pub good: Option<String>,
    /// HEAD by default.
    pub bad: Option<String>,
    pub setup: Option<CommandLine>,
    pub budget: Duration,
    pub alone: bool,
    pub no_trigger: bool,
    pub any_signature: bool,
    /// Whether to forget the runs of an unfinished bisection.
    pub fresh: bool,
}

/// Something for the user to see while the search goes on.
pub enum Event<'a> {
    Note(&'a str),
    /// A run is about to start. It is worth a line of a log at another commit, and now and then at the same one.
    Progress {
        words: &'a str,
        is_worth_a_line: bool,
    },
}

pub struct Bisect<'a, 's> {
    pub suite: &'a Suite<'s>,
    pub environment: &'a Environment,
    pub history: &'a History,
    pub state_dir: &'a Path,
    pub options: &'a Options,
    pub tell: &'a dyn Fn(Event),
}

impl Bisect<'_, '_> {
    /// `test` is an id, or a part that only one test's id has.
    pub fn run(&self, test: TestId) -> Result<Report> {
        let (began, options) = (Instant::now(), self.options);
        // A test that has only been diagnosed is in none of the ledger's runs.
        let noted: BTreeSet<&TestId> = self.history.notes().iter().filter_map(diagnosed_test).collect();
        let is_unknown = self.history.key(test.as_str()).is_none();
        let test = pick_test(test.as_str(), noted.into_iter().filter(|_| is_unknown))?.cloned().unwrap_or(test);
        let repository = crate::open_repository(&self.suite.spec.dir)?;
        let mut earlier =
            Earlier::of(self.history, &analyze(self.history, &Policy::default()), &test, self.environment);
        earlier.diagnosis.take_if(|_| options.no_trigger || options.alone);
        let mut notes = Vec::new();
        let range = self.range(&repository, &earlier, &mut notes)?;
        let mut journal = Journal::open(self.state_dir, &self.key(&test, &earlier))?;
        if options.fresh {
            journal.clear();
        }
        if let runs @ 1.. = journal.all_runs() {
            (self.tell)(Event::Note(&format!(
                "Going on from {} of an unfinished search. --fresh starts anew.",
                count(runs, "run")
            )));
        }

        let worktree = Worktree::create(self.suite, &repository.top, options.setup.as_ref())?;
        let probe = Probe::new(worktree, test, self.state_dir, began + options.budget);
        let mut driver = Driver::new(self, probe, range, journal, &earlier, notes);
        let ending = self.search(&mut driver, earlier.diagnosis.as_ref())?;
        if driver.probe.worktree.had_other_dependencies {
            driver.notes.push(
                "The lock files change in this range, but every commit ran with the checkout's dependencies. To blame an \
                 upgrade too, give the install command as --setup."
                    .into(),
            );
        }
        let report = Report::new(&driver, &ending, began.elapsed());
        if ending != Ending::Stopped {
            driver.journal.clear();
        }
        Ok(report)
    }

    fn range<'r>(&self, repository: &'r Repository, earlier: &Earlier, notes: &mut Vec<String>) -> Result<Range<'r>> {
        let bad = crate::find_commit(repository, "--bad", self.options.bad.as_deref().unwrap_or("HEAD"))?;
        let is_edited = || {
            repository.git(&["status", "--porcelain", "--untracked-files=no"]).is_some_and(|edits| !edits.is_empty())
        };
        if self.options.bad.is_none() && is_edited() {
            notes.push(
                "Your uncommitted edits were left out. `flakehost gate --base HEAD` compares them with HEAD.".into(),
            );
        }
        let Some(name) = &self.options.good else {
            return match earlier
                .last_clean
                .as_ref()
                .filter(|clean| **clean != bad && repository.is_ancestor(clean, &bad))
            {
                Some(clean) => Range::between(repository, clean, &bad).or_else(|_| Range::latest(repository, &bad)),
                None => Range::latest(repository, &bad),
            };
        };
        let good = crate::find_commit(repository, "--good", name)?;
        let fork = repository
            .fork_point(&good, &bad)
            .with_context(|| format!("--good `{name}` has no history in common with {bad:.8}"))?;
        ensure!(
            fork != bad,
            "--good `{name}` is not older than the bad commit, {bad:.8}. Give one from before the flake"
        );
        if fork != good {
            notes.push(format!("`{name}` is on another branch, so the search began at {fork:.8}, where the two part."));
        }
        Range::between(repository, &fork, &bad)
    }

    /// The same for searches whose runs can be compared, whatever their ranges.
    fn key(&self, test: &TestId, earlier: &Earlier) -> String {
        let (spec, options) = (&self.suite.spec, self.options);
        let trigger = earlier.diagnosis.as_ref().map(|diagnosis| &diagnosis.trigger);
        let mut signatures = earlier.signatures.clone();
        signatures.sort();
        let how = (&spec.dir, &options.setup, options.any_signature, self.environment, trigger, signatures);
        digest([test.as_str(), spec.command.as_str(), &format!("{how:?}")])
    }

    fn search<'h>(&self, driver: &mut Driver<'h, '_>, diagnosis: Option<&'h Diagnosis>) -> Result<Ending> {
        let bad = driver.range.bad().to_owned();
        (self.tell)(Event::Progress { words: &format!("{bad:.8}: the first run"), is_worth_a_line: true });
        let Some(first) = driver.probe.first_run(&bad, self.options.alone)? else { return Ok(Ending::Stopped) };
        if driver.probe.is_unparsed {
            driver.note("No parser knows the command's output, so the whole command stands for the test.".into());
        }
        let suite_time = driver.probe.latest_run;
        if let Some(diagnosis) = diagnosis {
            driver.choose(Setting::Triggered(diagnosis));
            if let Some(ending) = self.search_triggered(driver, diagnosis)? {
                return Ok(ending);
            }
        }
        driver.choose(if self.options.alone { Setting::Alone } else { Setting::Suite });
        let is_slow = suite_time > QUICK_SUITE && driver.journal.runs("suite") == 0;
        let is_alone = self.options.alone
            || driver.journal.runs("alone") > 0
            || (is_slow && {
                let until = Instant::now() + (2 * suite_time).max(self.options.budget / 20);
                let signatures = driver.signatures();
                run_result::flakes_alone(&signatures, until, || driver.probe.run(&bad, Setting::Alone))?
            });
        if is_alone && !self.options.alone {
            driver.choose(Setting::Alone);
        } else {
            driver.record(driver.range.commits.len() - 1, first)?;
        }
        driver.run()
    }

    /// Gives none if the trigger cannot settle it, and plain runs must.
    fn search_triggered(&self, driver: &mut Driver, diagnosis: &Diagnosis) -> Result<Option<Ending>> {
        let ending = driver.run()?;
        if let (&Ending::Found(at), true) = (&ending, diagnosis.factor == Factor::Delay.name()) {
            driver.search_parents_for_race(at, diagnosis);
        }
        let why = match &ending {
            Ending::Stopped => None,
            Ending::NeverFailed => {
                Some(format!("The confirmed trigger does not make it fail at {:.8}", driver.range.bad()))
            }
            _ if let Some(doubt) = driver.doubt_for_want_of_trigger(&ending) => Some(doubt),
            &Ending::Found(at) if is_seeded(diagnosis) && self.parent_flakes(driver, at)? => {
                Some(format!("{:.8} only changes which seed makes it fail", driver.range.commits[at]))
            }
            _ => None,
        };
        let Some(why) = why else { return Ok(Some(ending)) };
        driver.note(format!("{why}, so the search went on without the trigger."));
        Ok(None)
    }

    /// A seed that fails at one commit may pass at the one before, which is just as flaky.
    fn parent_flakes(&self, driver: &mut Driver, at: usize) -> Result<bool> {
        let Some(&parent) = driver.range.graph.parents(at).first() else { return Ok(false) };
        let signatures: Vec<Signature> = driver.signatures();
        for _ in 0..RUNS_WITHOUT_SEED {
            match driver.probe.run(&driver.range.commits[parent], Setting::Alone)? {
                Some(RunResult::Passed) => {}
                other => return Ok(other.and_then(|result| result.failed_like(&signatures)) == Some(true)),
            }
        }
        Ok(false)
    }
}

fn diagnosed_test(note: &Note) -> Option<&TestId> {
    if let Note::Diagnosis(diagnosis) = note { Some(&diagnosis.test) } else { None }
}

fn is_seeded(diagnosis: &Diagnosis) -> bool {
    diagnosis.trigger.keys().any(|key| key.ends_with("seed"))
}
