//! One test's passes and failures over an ordered list of runs.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::{Bits, Entry, Environment, Kind, TestResult};

/// The runs being scored, oldest first, and how they group. A run is known by its position here.
pub(crate) struct Runs<'a> {
    pub entries: Vec<&'a Entry>,
    /// Each environment with its runs.
    pub environments: Vec<(&'a Environment, Bits)>,
    /// For each run, the position of its environment.
    pub environment_of: Vec<usize>,
    /// For each run, a number for the code that it tested and where: its revision, environment and CI run.
    pub version_of: Vec<usize>,
    /// For each run, its cell: the runs whose results can be compared, since they also share a command.
    pub cell_of: Vec<usize>,
    pub cells: Vec<Bits>,
    /// The runs that were not picked for their outcome, and so give a denominator.
    pub unbiased: Bits,
}

impl<'a> Runs<'a> {
    pub fn new(entries: Vec<&'a Entry>) -> Self {
        let mut environments = BTreeMap::<&Environment, Vec<usize>>::new();
        let (mut versions, mut version_of) = (HashMap::default(), Vec::new());
        // Runs with no command key were all taken as one command, and a later run of the same words joins them.
        let mut unkeyed = HashSet::default();
        for (at, Entry { run, .. }) in entries.iter().copied().enumerate() {
            environments.entry(&run.environment).or_default().push(at);
            // Two CI runs of one commit may have tested different merges, so only the attempts of one are compared.
            let (version, next) =
                ((&run.environment, &run.revision, run.ci.as_ref().map(|job| job.run_id)), versions.len());
            version_of.push(*versions.entry(version).or_insert(next));
            unkeyed.extend(run.command_key.is_none().then_some((version_of[at], &run.command)));
        }
        let (mut known, mut cell_of, mut cells) = (HashMap::default(), Vec::new(), Vec::<Vec<usize>>::new());
        for (at, Entry { run, .. }) in entries.iter().copied().enumerate() {
            let key = run.command_key.as_ref().filter(|_| !unkeyed.contains(&(version_of[at], &run.command)));
            let cell = *known.entry((version_of[at], key.map(|key| (key, run.in_ci)))).or_insert(cells.len());
            cells.resize_with(cells.len().max(cell + 1), Vec::new);
            cells[cell].push(at);
            cell_of.push(cell);
        }
        let unbiased = (0..entries.len()).filter(|&at| entries[at].run.kind != Kind::Ci).collect();
        let mut environment_of = vec![0; entries.len()];
        for (environment, runs) in environments.values().enumerate() {
            runs.iter().for_each(|&at| environment_of[at] = environment);
        }
        let environments = environments.into_iter().map(|(place, runs)| (place, Bits::from_iter(runs))).collect();
        let cells = cells.into_iter().map(Bits::from_iter).collect();
        Self { entries, environments, environment_of, version_of, cell_of, cells, unbiased }
    }
}

/// What one test did, run by run.
#[derive(Clone, Default)]
pub(crate) struct Timeline<'a> {
    /// The runs in which it passed at the first attempt.
    pub passes: Bits,
    /// Its other results, by rising position.
    pub results: Vec<(usize, &'a TestResult)>,
}

/// Attempts in a row with one outcome.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Streak {
    pub failed: bool,
    pub length: u64,
}

impl<'a> Timeline<'a> {
    /// The part that lies in these runs.
    pub fn within(&self, runs: &Bits) -> Self {
        let results = self.results.iter().filter(|(at, _)| runs.contains(*at)).copied().collect();
        Self { passes: self.passes.within(runs), results }
    }

    /// The part from a position on.
    pub fn since(&self, start: usize) -> Self {
        let results = self.results[self.results.partition_point(|&(at, _)| at < start)..].to_vec();
        Self { passes: self.passes.not_below(start), results }
    }

    /// Changes between pass and fail.
    pub fn flips(&self) -> u64 {
        self.streaks().len().saturating_sub(1) as u64
    }

    /// Its parts in those groups of runs in which it has a result, by rising group. `group_of` has each run's group.
    pub fn split<'r>(&self, group_of: &[usize], runs_of: impl Fn(usize) -> &'r Bits) -> Vec<(usize, Self)> {
        let mut results = self.results.clone();
        results.sort_by_key(|&(at, _)| group_of[at]);
        let part = |results: &[(usize, &'a TestResult)]| {
            let group = group_of[results[0].0];
            (group, Self { passes: self.passes.within(runs_of(group)), results: results.to_vec() })
        };
        results.chunk_by(|a, b| group_of[a.0] == group_of[b.0]).map(part).collect()
    }

    pub fn failures(&self) -> u64 {
        self.results.iter().map(|(_, result)| result.failures().count() as u64).sum()
    }

    pub fn attempts(&self) -> u64 {
        (self.passes.len() + self.results.iter().map(|(_, result)| result.attempts.len()).sum::<usize>()) as u64
    }

    /// The positions of the runs in which an attempt failed.
    pub fn failed_runs(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.results.iter().filter(|(_, result)| result.failures().next().is_some()).map(|&(at, _)| at)
    }

    /// The position of the latest run that had the test.
    pub fn latest(&self) -> Option<usize> {
        self.passes.falling().next().max(self.results.last().map(|&(at, _)| at))
    }

    /// Whether any attempt in this run passed.
    pub fn passed_in(&self, run: usize) -> bool {
        let result = || self.results.binary_search_by_key(&run, |&(at, _)| at).ok().map(|found| self.results[found].1);
        self.passes.contains(run) || result().is_some_and(|r| r.attempts.iter().any(|a| !a.outcome.is_failure()))
    }

    pub fn streaks(&self) -> Vec<Streak> {
        let mut streaks: Vec<Streak> = Vec::new();
        let mut extend = |failed: bool, length: usize| match streaks.last_mut() {
            _ if length == 0 => {}
            Some(last) if last.failed == failed => last.length += length as u64,
            _ => streaks.push(Streak { failed, length: length as u64 }),
        };
        let mut from = 0;
        for &(at, result) in &self.results {
            extend(false, self.passes.count_in(from..at));
            result.attempts.iter().for_each(|attempt| extend(attempt.outcome.is_failure(), 1));
            from = at + 1;
        }
        extend(false, self.passes.count_in(from..usize::MAX));
        streaks
    }

    /// Whether each of the latest attempts failed, oldest first.
    pub fn strip(&self, length: usize) -> Vec<bool> {
        let streaks = self.streaks();
        let attempts =
            streaks.iter().rev().flat_map(|streak| std::iter::repeat_n(streak.failed, streak.length as usize));
        let mut strip: Vec<bool> = attempts.take(length).collect();
        strip.reverse();
        strip
    }
}
