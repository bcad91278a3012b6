//! Tells the user's edits from the tests' changes, when both happen during a run.
//!
//! No system says who wrote a file, but tests repeat themselves and people do not. A change is taken for the user's
//! when another run of the same kind left that path alone. Any other change is put back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub path: PathBuf,
    pub is_new: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub put_back: Vec<PathBuf>,
    /// The user's edits during this run.
    pub leave: Vec<PathBuf>,
    /// The user's edits that were put back after an earlier run, when there was nothing to compare it with.
    pub give_back: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Authorship {
    /// In how many runs each path changed and was put back.
    counts: HashMap<PathBuf, u32>,
    users: HashSet<PathBuf>,
    /// The paths that had changed in the middle of an earlier run.
    midway: HashSet<PathBuf>,
    /// For each kind of run that has been seen, the changes of its first run that await a second.
    undecided: HashMap<String, Vec<Change>>,
    /// Whether the tests have been seen to pick other paths in each run: among the existing ones, and among new ones.
    is_erratic: [bool; 2],
}

impl Authorship {
    /// Notes a path that changed while no test ran.
    pub fn edited(&mut self, path: PathBuf) {
        if !self.counts.contains_key(&path) {
            self.users.insert(path);
        }
    }

    pub fn is_users(&self, path: &PathBuf) -> bool {
        self.users.contains(path)
    }

    pub fn seen_midway(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.midway.extend(paths);
    }

    /// Notes a change that the end of the run will not see. If an earlier run made it too, it is a test's.
    pub fn put_back_midway(&mut self, path: &PathBuf) {
        *self.counts.entry(path.clone()).or_default() += 1 + u32::from(self.midway.contains(path));
    }

    /// Whether the path was put back just once, so that nothing shows who changed it.
    pub fn is_doubtful(&self, path: &PathBuf) -> bool {
        self.counts.get(path) == Some(&1)
    }

    /// Judges one run's changes. A run with no kind, such as one that was cut short, is like no other.
    pub fn judge(&mut self, kind: Option<&str>, changes: Vec<Change>) -> Verdict {
        let mut verdict = Verdict::default();
        let mut surprises = BTreeSet::new();
        for change in changes {
            if let Some(count) = self.counts.get_mut(&change.path) {
                *count += 1;
                verdict.put_back.push(change.path);
            } else if self.users.contains(&change.path) {
                verdict.leave.push(change.path);
            } else {
                surprises.insert(change);
            }
        }
        let earlier = kind.and_then(|kind| self.undecided.insert(kind.into(), Vec::new()));
        let mut unrepeated = earlier.clone().unwrap_or_default();
        unrepeated.retain(|change| self.is_doubtful(&change.path));
        if !unrepeated.is_empty() && !surprises.is_empty() {
            unrepeated.iter().chain(&surprises).for_each(|change| self.is_erratic[usize::from(change.is_new)] = true);
        }
        for Change { path, .. } in unrepeated.into_iter().filter(|change| !self.is_erratic[usize::from(change.is_new)])
        {
            self.counts.remove(&path);
            self.users.insert(path.clone());
            verdict.give_back.push(path);
        }
        for change in surprises {
            if earlier.is_some() && !self.is_erratic[usize::from(change.is_new)] {
                self.users.insert(change.path.clone());
                verdict.leave.push(change.path);
                continue;
            }
            self.counts.insert(change.path.clone(), 1);
            verdict.put_back.push(change.path.clone());
            let first_run = kind.filter(|_| earlier.is_none()).and_then(|kind| self.undecided.get_mut(kind));
            first_run.into_iter().for_each(|undecided| undecided.push(change.clone()));
        }
        verdict.put_back.sort();
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is its kind and its changes, where `+` marks a new path. Returns what was left or given back after each.
    fn kept(runs: &[(&str, &str)]) -> Vec<String> {
        let mut authorship = Authorship::default();
        let judge = |&(kind, changes): &(&str, &str)| {
            let change = |path: &str| Change { path: path.into(), is_new: path.starts_with('+') };
            let verdict = authorship.judge(Some(kind), changes.split_whitespace().map(change).collect());
            verdict.leave.iter().chain(&verdict.give_back).map(|path| path.display().to_string()).collect()
        };
        runs.iter().map(judge).collect()
    }

    #[test]
    fn an_edit_beside_the_tests_usual_changes_is_left() {
        assert_eq!(kept(&[("a", "db"), ("a", "db src"), ("b", "db src")]), ["", "src", "src"]);
    }

    #[test]
    fn an_edit_during_a_first_run_is_given_back_after_the_second_of_its_kind() {
        assert_eq!(kept(&[("a", "db src"), ("b", ""), ("a", "db")]), ["", "", "src"]);
    }

    #[test]
    fn what_only_another_kind_of_run_changes_is_put_back() {
        assert_eq!(kept(&[("passed", ""), ("failed", "env"), ("passed", ""), ("failed", "env")]), [""; 4]);
    }

    #[test]
    fn tests_that_pick_new_names_do_not_hide_an_edit() {
        assert_eq!(kept(&[("a", "+1"), ("a", "+2"), ("a", "+3 src"), ("a", "+4")]), ["", "", "src", ""]);
    }
}
