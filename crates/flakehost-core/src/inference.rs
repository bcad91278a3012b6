//! When a test's absence from a run means that it passed. Otherwise absence is unknown.

use flakehost_plugin::Totals;
use foldhash::{HashMap, HashSet};

use crate::timeline::{Runs, Timeline};
use crate::{Bits, Counts, Entry, Run};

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
    /// The runs of each class, by its command.
    classes: HashMap<Command<'a>, HashMap<Class<'a>, Bits>>,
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
                inference.classes.entry(class.command).or_default().entry(class).or_default().insert(at);
            }
        }
        inference
    }

    /// The runs in which the test must have passed, unless they name it.
    pub fn passes(&self, runs: &Runs, harness: &str, timeline: &Timeline) -> Bits {
        if self.classes.is_empty() && self.recoveries.is_empty() {
            return Bits::default();
        }
        let failed = || timeline.failed_runs().map(|at| &runs.entries[at].run);
        let mut witnesses = HashMap::<Command, HashSet<&Counts>>::default();
        for run in failed().filter(|run| !run.subset) {
            witnesses
                .entry(command(run))
                .or_default()
                .extend(run.counts.iter().find(|counts| counts.harness == harness));
        }
        let covering = witnesses.iter().flat_map(|(command, seen)| {
            let classes = self.classes.get(command).into_iter().flatten();
            classes.filter(|(class, _)| class.harness == harness && seen.iter().any(|counts| covers(class, counts)))
        });
        let recovered: Bits = failed().filter_map(|run| self.recoveries.get(run.id.as_str()).copied()).collect();
        Bits::union(covering.map(|(_, runs)| runs).chain([&recovered]))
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
