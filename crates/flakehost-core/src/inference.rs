//! When a test's absence from a run means that it passed. Otherwise absence is unknown.

use flakehost_plugin::Totals;
use foldhash::{HashMap, HashSet};

use crate::timeline::{Runs, Timeline};
use crate::{Bits, Counts, Entry, Run, TestKey};

/// Runs of one command whose summaries are alike and count passes that they do not name.
#[derive(PartialEq, Eq, Hash)]
struct Class<'a> {
    harness: &'a str,
    command: Command<'a>,
    tests: u64,
    skipped: u64,
}

impl<'a> Class<'a> {
    /// None unless the whole command ran to its summary, named every failure, and left passes unnamed.
    fn of(run: &'a Run, counts: &'a Counts) -> Option<Self> {
        let totals = counts.totals.filter(|_| counts.finished && run.crash.is_none() && !run.subset)?;
        let class =
            Self { harness: &counts.harness, command: command(run), tests: totals.all(), skipped: totals.skipped };
        (totals.failed == counts.named_failures && totals.passed > counts.named_passes).then_some(class)
    }
}

/// Whether a run with these counts passed a test that it does not name, and that failed in the run `failed`.
pub(crate) fn shows_a_pass(run: &Run, counts: &Counts, failed: &Run) -> bool {
    let seen = failed.counts.iter().find(|seen| seen.harness == counts.harness && !failed.subset);
    Class::of(run, counts)
        .zip(seen)
        .is_some_and(|(class, seen)| class.command == command(failed) && covers(&class, seen))
}

/// A command line, with the suite and folder that it ran in.
type Command<'a> = [Option<&'a str>; 3];

fn command(run: &Run) -> Command<'_> {
    [&run.command, &run.environment.suite, &run.environment.dir].map(Option::as_deref)
}

pub(crate) struct Inference<'a> {
    classes: HashMap<Class<'a>, Vec<usize>>,
    /// For a failed CI job, the position of the re-run that passed.
    recoveries: HashMap<&'a str, usize>,
}

impl<'a> Inference<'a> {
    pub fn new(runs: &Runs<'a>) -> Self {
        let mut inference = Self { classes: HashMap::default(), recoveries: HashMap::default() };
        for (at, Entry { run, .. }) in runs.entries.iter().copied().enumerate() {
            if let Some(failed) = run.ci.as_ref().and_then(|job| job.recovers.as_deref()) {
                inference.recoveries.insert(failed, at);
            }
            for class in run.counts.iter().filter_map(|counts| Class::of(run, counts)) {
                inference.classes.entry(class).or_default().push(at);
            }
        }
        inference
    }

    /// The runs that do not name the test, and in which it must have passed.
    pub fn passes(&self, runs: &Runs, test: TestKey, harness: &str, timeline: &Timeline) -> Bits {
        if self.classes.is_empty() && self.recoveries.is_empty() {
            return Bits::default();
        }
        let failed = || timeline.failed_runs().map(|at| &runs.entries[at].run);
        let witnesses: HashSet<(Command, &Counts)> = (failed().filter(|run| !run.subset))
            .filter_map(|run| Some((command(run), run.counts.iter().find(|counts| counts.harness == harness)?)))
            .collect();
        let covering = self.classes.iter().filter(|(class, _)| {
            class.harness == harness
                && witnesses.iter().any(|(ran, counts)| *ran == class.command && covers(class, counts))
        });
        let recovered = failed().filter_map(|run| self.recoveries.get(run.id.as_str()));
        let absent = |&at: &usize| !runs.entries[at].roster.contains(test) && !runs.entries[at].skipped.contains(test);
        covering.flat_map(|(_, positions)| positions).chain(recovered).copied().filter(absent).collect()
    }
}

/// Whether the runs of a class ran every test of the run in which the test was seen to fail.
fn covers(class: &Class, seen: &Counts) -> bool {
    let totals = seen.totals.unwrap_or(Totals::new(seen.named_passes, seen.named_failures, 0));
    // With no command on record, only an equal number of tests says that two whole logs are of one suite.
    let enough = if class.command[0].is_none() && seen.finished {
        class.tests == totals.all()
    } else {
        class.tests >= totals.all()
    };
    enough && class.skipped <= totals.skipped
}
