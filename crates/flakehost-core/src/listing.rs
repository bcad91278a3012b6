//! Which tests a suite has now, and which are gone.
//!
//! A suite may run in shards, and the latest revision's shards may not all have finished. So a test is gone only when a
//! later revision has run the test's own command, in as many shards as before, and none of them had it.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::{Bits, Counts, Entry, Environment, Kind};

/// A build can be cancelled, so the usual number of shards is the most that so many revisions in a row had.
const USUAL_OF: usize = 4;
/// How many later revisions are searched for one that ran a test's command.
const LATER: usize = 50;

impl Entry {
    /// Whether the run named every test that passed in it.
    pub fn names_its_passes(&self) -> bool {
        let named_all = |counts: &Counts| counts.totals.is_none_or(|totals| totals.passed <= counts.named_passes);
        self.run.counts.iter().all(named_all) && !self.roster.is_empty()
    }

    /// Whether the run had all of its command's tests, and named each.
    pub fn is_full_list(&self) -> bool {
        let run = &self.run;
        let finished = run.crash.is_none() && run.counts.iter().all(|counts| counts.finished);
        !run.subset && run.kind != Kind::Experiment && finished && self.names_its_passes()
    }
}

/// The tests that some runs named, as having run or as skipped.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Listing {
    pub current: Bits,
    pub gone: Bits,
}

type Command<'a> = (&'a Environment, Option<&'a str>);

/// One suite's runs on one revision.
#[derive(Default)]
struct Build<'a> {
    /// The positions of its first run and its last.
    span: (usize, usize),
    entries: Vec<&'a Entry>,
    /// Of the full lists: their commands, and the environment, first test and size of each that differs.
    commands: HashSet<Command<'a>>,
    shards: HashSet<(&'a Environment, Option<usize>, usize)>,
}

impl Build<'_> {
    fn size(&self) -> usize {
        self.shards.iter().map(|&(.., size)| size).sum()
    }
}

impl Listing {
    /// For runs that are in order, oldest first.
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut suites = HashMap::<_, HashMap<_, Build>>::default();
        for (at, entry @ Entry { run, roster, .. }) in entries.into_iter().enumerate() {
            let builds = suites.entry((&run.environment.suite, &run.environment.dir)).or_default();
            let build = builds.entry(&run.revision).or_insert_with(|| Build { span: (at, at), ..Build::default() });
            build.span.1 = at;
            build.entries.push(entry);
            if entry.is_full_list() && run.kind != Kind::Ci {
                build.commands.insert(command(entry));
                build.shards.insert((&run.environment, roster.iter().next(), roster.len()));
            }
        }
        let parts: Vec<Self> =
            suites.into_values().map(|builds| Self::of_suite(builds.into_values().collect())).collect();
        let current = Bits::union(parts.iter().map(|part| &part.current));
        Self { gone: Bits::union(parts.iter().map(|part| &part.gone)).without(&current), current }
    }

    fn of_suite(mut builds: Vec<Build>) -> Self {
        builds.sort_by_key(|build| Reverse(build.span.1));
        let (mut seen, mut gone, mut visited) = (Bits::default(), Bits::default(), HashSet::default());
        for (at, build) in builds.iter().enumerate() {
            let usual = builds[at..].iter().take(USUAL_OF).map(|build| build.shards.len()).max().unwrap_or(0);
            // A command that picks its own tests, as by what changed, can run very few.
            let is_whole = |later: &&Build| {
                later.span.0 > build.span.1 && later.shards.len() >= usual && 2 * later.size() >= build.size()
            };
            let (mut last_here, mut missed) = (Vec::new(), Vec::new());
            for &entry in &build.entries {
                let sets = [&entry.roster, &entry.skipped].into_iter().filter(|set| visited.insert(Arc::as_ptr(set)));
                for tests in sets.map(|set| set.without(&seen)).filter(|tests| !tests.is_empty()) {
                    let mut later = builds[..at].iter().rev().take(LATER).filter(is_whole);
                    missed.extend(later.any(|later| later.commands.contains(&command(entry))).then(|| tests.clone()));
                    last_here.push(tests);
                }
            }
            seen.add_all(&Bits::union(&last_here));
            gone.add_all(&Bits::union(&missed));
        }
        Self { current: seen.without(&gone), gone }
    }
}

fn command(Entry { run, .. }: &Entry) -> Command<'_> {
    (&run.environment, run.command_key.as_deref().or(run.command.as_deref()))
}
