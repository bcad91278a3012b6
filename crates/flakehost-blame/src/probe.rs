//! Runs one test at any commit, and tells a test that is missing there from a commit that does not work.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use flakehost_core::Diagnosis;
use flakehost_host::guard::Guard;
use flakehost_host::process::{self, Status};
use flakehost_host::suite::{Execution, Suite};
use flakehost_host::{nearest, pick_test};
use flakehost_lab::{ExperimentRunner, Recheck, recheck_race};
use flakehost_plugin::{Attempt, Test, TestId};

use crate::run_result::{self, Roster, RunResult};
use crate::test_file::TestFile;
use crate::worktree::Worktree;

/// An old commit may hang. A run is ended after this long, or after ten times the longest so far if that is more.
const PATIENCE: Duration = Duration::from_secs(300);

/// How the test is run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting<'a> {
    Suite,
    Alone,
    Triggered(&'a Diagnosis),
}

pub struct Probe<'a, 's> {
    pub worktree: Worktree<'a, 's>,
    pub test: TestId,
    /// The test's file, from the command's folder.
    pub file: Option<String>,
    /// Whether no parser knew the output of the first run.
    pub is_unparsed: bool,
    roster: Roster,
    source: Option<TestFile>,
    /// The commit that `test` is of. None for the checkout.
    newest: Option<String>,
    /// Where a trigger's helpers are kept.
    state_dir: &'a Path,
    pub deadline: Instant,
    visit: Option<Visit<'s>>,
    /// How many times the command was started.
    pub starts: u32,
    pub latest_run: Duration,
    longest_run: Option<Duration>,
}

/// The commit that the worktree is at.
struct Visit<'s> {
    commit: String,
    dir: PathBuf,
    /// Or what every run would show, if none can be made.
    suite: Result<Suite<'s>, RunResult>,
    /// The ids that tests had here, where they differ.
    older_ids: HashMap<TestId, TestId>,
    guard: Option<Arc<Guard>>,
}

/// What a run showed, and the run itself if it could be started.
type Seen = (RunResult, Option<Execution>);

impl<'a, 's> Probe<'a, 's> {
    pub fn new(worktree: Worktree<'a, 's>, test: TestId, state_dir: &'a Path, deadline: Instant) -> Self {
        let (roster, latest_run) = Default::default();
        Self {
            worktree,
            test,
            file: None,
            is_unparsed: false,
            roster,
            source: None,
            newest: None,
            state_dir,
            deadline,
            visit: None,
            starts: 0,
            latest_run,
            longest_run: None,
        }
    }

    /// Follows this test of the newest revision, which ran in `dir` among `all`.
    pub fn follow<'t>(&mut self, test: &Test, all: impl IntoIterator<Item = &'t Test>, dir: &Path) {
        let id = test.id.as_str();
        let starts = id.match_indices([':', ' ']).map(|(at, _)| &id[..at]);
        self.file =
            test.file.as_deref().into_iter().chain(starts).find(|file| dir.join(file).is_file()).map(String::from);
        let (top, own_dir) = (&self.worktree.places.checkout, self.worktree.own_dir());
        self.source =
            self.file.as_ref().and_then(|file| TestFile::new(test, file, dir, own_dir.strip_prefix(top).ok()?));
        (self.test, self.roster) = (test.id.clone(), Roster::of(all));
    }

    /// Whether time is up, or the user has asked to stop.
    pub fn must_stop(&self) -> bool {
        process::interrupted() || Instant::now() >= self.deadline
    }

    /// Makes the first run, at the newest commit, and learns the test's whole id from it. Gives none if it was stopped.
    pub fn first_run(&mut self, commit: &str, alone: bool) -> Result<Option<RunResult>> {
        self.newest = Some(commit.into());
        self.enter(commit);
        let mut seen = self.execute(if alone { Setting::Alone } else { Setting::Suite })?;
        if alone && matches!(seen.0, RunResult::Nothing(_)) && !self.must_stop() {
            seen = self.execute(Setting::Suite)?;
        }
        let tests: Vec<&Test> = seen.1.iter().flat_map(|run| run.reading.tests()).map(|(_, test)| test).collect();
        self.is_unparsed = seen.1.as_ref().is_some_and(|run| !run.recognized);
        let picked = pick_test(self.test.as_str(), tests.iter().map(|test| &test.id))?;
        let test = tests.iter().find(|test| Some(&test.id) == picked && !self.is_unparsed);
        let mut result = seen.0.clone();
        if let Some(((test, run), dir)) =
            test.zip(seen.1.as_ref()).zip(self.visit.as_ref().map(|visit| visit.dir.clone()))
        {
            self.follow(test, tests.iter().copied(), &dir);
            result = self.read(run)?;
        }
        match result {
            RunResult::Nothing(_) | RunResult::Absent if self.must_stop() => Ok(None),
            RunResult::Nothing(why) => bail!(
                "cannot run `{}` at {commit:.8}: {why}\nOnly committed files are there. If the project must be installed \
                 or built first, give that command as --setup",
                self.test
            ),
            RunResult::Absent => {
                let near = nearest(self.test.as_str(), tests.iter().map(|test| test.id.as_str()));
                let near = near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
                bail!(
                    "{commit:.8} has no test `{}`.{near} The test must be committed, and --bad must have it",
                    self.test
                )
            }
            result => Ok(Some(result)),
        }
    }

    /// Runs the test at a commit. Gives none if it was stopped.
    pub fn run(&mut self, commit: &str, setting: Setting) -> Result<Option<RunResult>> {
        if self.must_stop() {
            return Ok(None);
        }
        self.enter(commit);
        let result = match (self.execute(setting)?, setting) {
            ((result @ (RunResult::Passed | RunResult::Failed(_)), _), _) => result,
            _ if self.must_stop() => return Ok(None),
            (whole, Setting::Suite) => self.look_for_test(whole, &[])?.0,
            // Only the whole suite can show whether a test is gone, or has another id.
            ((first, _), _) => {
                let (whole, polluters) = (self.execute(Setting::Suite)?, polluters(setting));
                match self.look_for_test(whole, &polluters)? {
                    (result @ (RunResult::Absent | RunResult::Nothing(_)), _) => result,
                    (_, true) => self.execute(setting)?.0,
                    (whole, false) if setting == Setting::Alone => whole,
                    _ => first,
                }
            }
        };
        Ok(Some(result)
            .filter(|result| matches!(result, RunResult::Passed | RunResult::Failed(_)) || !self.must_stop()))
    }

    /// Whether a new search, which pauses the test at every line that it reaches at this commit, finds no race.
    pub fn lacks_race(&mut self, commit: &str, diagnosis: &Diagnosis) -> bool {
        self.enter(commit);
        let Some(Visit { suite: Ok(suite), older_ids, guard, .. }) = &mut self.visit else { return false };
        let guard = guard.get_or_insert_with(|| Guard::open(&self.worktree.places.worktree, &[]).into());
        let runner = ExperimentRunner::guarded(suite, self.state_dir, Arc::clone(guard));
        let left = self.deadline.saturating_duration_since(Instant::now());
        let Ok(Recheck::Gone(passes)) = recheck_race(runner, &with_ids(diagnosis, older_ids), left) else {
            return false;
        };
        self.starts += passes;
        true
    }

    /// What a run of the whole suite shows once tests are known by their older ids, and whether any has one.
    fn look_for_test(&mut self, (result, run): Seen, polluters: &[&TestId]) -> Result<(RunResult, bool)> {
        let Some((run, visit)) = run.zip(self.visit.as_mut()) else { return Ok((result, false)) };
        let known = visit.older_ids.len();
        let wanted = polluters.iter().copied().chain([&self.test]);
        visit.older_ids.extend(wanted.filter_map(|test| Some((test.clone(), self.roster.older_id(test, &run)?))));
        let has_moved = visit.older_ids.len() > known;
        let lacks_polluter = polluters.iter().any(|test| RunResult::of(visit.id_of(test), &run) == RunResult::Absent);
        let (commit, has_older_id) = (visit.commit.clone(), visit.older_ids.contains_key(&self.test));
        let source = self.source.as_ref().filter(|_| !has_older_id);
        let result = match self.read(&run)? {
            // A command that names the test's file crashes where there is none.
            RunResult::Nothing(_) if source.is_some() && self.find_file(&commit).is_none() => RunResult::Absent,
            RunResult::Absent => source
                .and_then(|source| source.passed_over(&self.find_file(&commit)?, &run))
                .map_or(RunResult::Absent, RunResult::Nothing),
            RunResult::Passed if lacks_polluter => RunResult::Absent,
            result => result,
        };
        Ok((result, has_moved))
    }

    fn enter(&mut self, commit: &str) {
        if self.visit.as_ref().is_some_and(|visit| visit.commit == commit) {
            return;
        }
        self.visit = None;
        let nothing = |error: anyhow::Error| RunResult::Nothing(format!("{error:#}"));
        let checked_out = self.worktree.check_out(commit);
        let earlier = checked_out.as_ref().is_ok_and(|dir| !dir.is_dir()).then(|| self.find_file(commit)).flatten();
        let moved_dir = self.source.as_ref().zip(earlier.as_deref()).and_then(|(now, then)| now.folder_of(then));
        let (dir, suite) = match checked_out.map(|dir| moved_dir.unwrap_or(dir)) {
            Ok(dir) if dir.is_dir() => (dir.clone(), self.worktree.set_up(dir, self.deadline).map_err(nothing)),
            Ok(dir) if earlier.is_some() => (dir, Err(RunResult::Nothing("the project was in another folder".into()))),
            Ok(dir) => (dir, Err(RunResult::Absent)),
            Err(error) => (PathBuf::new(), Err(nothing(error))),
        };
        self.visit = Some(Visit { commit: commit.into(), dir, suite, older_ids: HashMap::new(), guard: None });
    }

    /// Where the test's file is in the worktree, which is at this commit.
    fn find_file(&self, commit: &str) -> Option<PathBuf> {
        self.source.as_ref()?.at(commit, self.newest.as_deref(), &self.worktree.places)
    }

    fn execute(&mut self, setting: Setting) -> Result<Seen> {
        let visit = self.visit.as_mut().ok_or_else(|| anyhow!("no commit is checked out"))?;
        let left = self.deadline.saturating_duration_since(Instant::now());
        let limit = self.longest_run.map_or(left, |longest| left.min(PATIENCE.max(longest * 10)));
        let test = visit.id_of(&self.test).clone();
        let suite = match &mut visit.suite {
            Ok(suite) => suite,
            Err(result) => return Ok((result.clone(), None)),
        };
        let executed = match setting {
            Setting::Triggered(diagnosis) => {
                let guard = visit.guard.get_or_insert_with(|| Guard::open(&self.worktree.places.worktree, &[]).into());
                let own = suite.spec.timeout;
                suite.spec.timeout = Some(own.map_or(limit, |own| own.min(limit)));
                let runner = ExperimentRunner::guarded(suite, self.state_dir, Arc::clone(guard));
                let triggered = runner.run_triggered(&with_ids(diagnosis, &visit.older_ids));
                drop(runner);
                suite.spec.timeout = own;
                match triggered {
                    Ok(Err(unsupported)) => {
                        self.starts += 1;
                        return Ok((RunResult::NoTrigger(unsupported.reason), None));
                    }
                    triggered => triggered.and_then(|run| Ok(run?)),
                }
            }
            _ => run_result::execute(suite, (setting == Setting::Alone).then_some(&test), limit),
        };
        let run = match executed {
            Ok(run) => run,
            Err(error) => return Ok((RunResult::Nothing(format!("{error:#}")), None)),
        };
        (self.starts, self.latest_run) = (self.starts + 1, run.duration);
        match run.status {
            // The test that was running when it was stopped is not to blame for that.
            Status::Interrupted | Status::TimedOut(_) if self.must_stop() => {
                return Ok((RunResult::Nothing("it was stopped".into()), None));
            }
            Status::TimedOut(_) => {}
            _ => self.longest_run = self.longest_run.max(Some(run.duration)),
        }
        Ok((self.read(&run)?, Some(run)))
    }

    /// What a run in the worktree shows. It is an error if the test may have run the checkout's code.
    fn read(&self, run: &Execution) -> Result<RunResult> {
        let test = self.visit.as_ref().map_or(&self.test, |visit| visit.id_of(&self.test));
        match RunResult::of(test, run) {
            RunResult::Passed => self.worktree.check(run).map(|()| RunResult::Passed),
            RunResult::Failed(Attempt { outcome, message, .. }) => {
                let message = self.worktree.places.to_checkout(&message.unwrap_or_default());
                self.worktree.check(run).map(|()| RunResult::Failed(Attempt::new(outcome, &message)))
            }
            other => Ok(other),
        }
    }
}

impl Visit<'_> {
    fn id_of<'t>(&'t self, test: &'t TestId) -> &'t TestId {
        self.older_ids.get(test).unwrap_or(test)
    }
}

/// The other tests that a trigger runs.
fn polluters<'a>(setting: Setting<'a>) -> Vec<&'a TestId> {
    let Setting::Triggered(diagnosis) = setting else { return Vec::new() };
    diagnosis
        .culprits
        .iter()
        .filter(|test| diagnosis.trigger.values().any(|json| json.contains(&as_json(test))))
        .collect()
}

fn with_ids(diagnosis: &Diagnosis, older_ids: &HashMap<TestId, TestId>) -> Diagnosis {
    let mut diagnosis = diagnosis.clone();
    for (new, old) in older_ids {
        diagnosis.trigger.values_mut().for_each(|json| *json = json.replace(&as_json(new), &as_json(old)));
    }
    diagnosis.test = older_ids.get(&diagnosis.test).unwrap_or(&diagnosis.test).clone();
    diagnosis
}

fn as_json(test: &TestId) -> String {
    serde_json::Value::from(test.as_str()).to_string()
}
