//! gotestsum's own lines: the results of its `testname` format, and the summary that ends every format.

mod entry;

use std::collections::{BTreeMap, HashMap, HashSet};

use flakehost_plugin::{Attempt, Outcome, patterns, text};

use self::entry::Entry;
use crate::package::{Run, id, parents};

pub const MARKER: &str = "DONE ";

patterns! {
    /// `DONE 2 runs, 9 tests, 1 skipped, 2 failures in 0.4s`
    DONE = r"^DONE (?:(\d+) runs, )?\d+ tests?(?:, \d+ \w+)* in [\d.hm]+s";
    /// `=== FAIL: cart TestAdd/empty (re-run 1) (0.00s)`; a package's own failure has no test
    ENTRY = r"^=== (FAIL|SKIP): (\S+) (\S*) (?:\(re-run (\d+)\) )?\(([\w.-]+)\)$";
    /// `PASS cart.TestAdd/empty (re-run 1) (0.00s)`
    RESULT = r"^(PASS|FAIL|SKIP) (?:(\S*?)\.)??((?:Test|Example|Fuzz)\S*) (?:\(re-run (\d+)\) )?\([\d.]+s\)$";
}

pub fn detect(text: &str) -> bool {
    text::lines_with(text, MARKER).any(|line| DONE.is_match(line))
        || text::lines_with(text, "=== FAIL: ").any(|line| ENTRY.is_match(line))
}

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Outside,
    Entries,
    Errors,
}

#[derive(Default)]
pub struct Summary {
    section: Section,
    results: Vec<Entry>,
    /// Each summary's entries, and its number of runs.
    done: Vec<(Vec<Entry>, u64)>,
    entries: Vec<Entry>,
    errors: Vec<String>,
}

impl Summary {
    pub fn names_tests(&self) -> bool {
        !self.results.is_empty()
    }

    /// Takes the line if it is gotestsum's.
    pub fn read(&mut self, line: &str) -> bool {
        if line.starts_with(MARKER)
            && let Some(found) = DONE.captures(line)
        {
            let runs = found.get(1).and_then(|runs| runs.as_str().parse().ok()).unwrap_or(1);
            self.done.push((std::mem::take(&mut self.entries), runs));
            self.section = Section::Outside;
        } else if line.starts_with("=== ")
            && let Some(found) = ENTRY.captures(line)
        {
            let mut entry = Entry::new(&found[1], &found[2], &found[3], found.get(4).map(|round| round.as_str()));
            if matches!(&found[5], "unknown" | "panic") {
                entry.outcome = Outcome::Crashed;
            }
            self.entries.push(entry);
            self.section = Section::Entries;
        } else if line == "=== Errors" {
            self.section = Section::Errors;
        } else if line == "=== Failed" || line == "=== Skipped" {
            self.section = Section::Outside;
        } else if self.section == Section::Errors {
            self.errors.extend((!line.is_empty() && self.errors.len() < 10).then(|| line.to_owned()));
        } else if let Some(entry) = self.entries.last_mut().filter(|_| self.section == Section::Entries) {
            entry.output.extend([line, "\n"]);
        } else if line.starts_with(['P', 'F', 'S'])
            && let Some(found) = RESULT.captures(line)
        {
            let package = found.get(2).map_or(".", |package| package.as_str());
            self.results.push(Entry::new(&found[1], package, &found[3], found.get(4).map(|round| round.as_str())));
        } else {
            return false;
        }
        true
    }

    /// Adds what the `go test` output in the same log has not told already.
    pub fn finish(mut self, text: &str, run: &mut Run) {
        run.cut_off |= self.done.is_empty() || !self.entries.is_empty();
        let aborted = text.contains("rerun aborted");
        run.stopped_early |= aborted;
        if !self.errors.is_empty() {
            run.results.error(self.errors.join("\n"));
        }
        let told = Told::of(run);
        self.done.push((self.entries, 1));
        let mut tests = BTreeMap::<(&str, &str), Vec<(u64, Attempt)>>::new();
        for (entries, runs) in &self.done {
            let keys: Vec<String> = entries.iter().filter(|entry| entry.outcome.is_failure()).map(Entry::key).collect();
            let parents = parents(keys.iter().map(String::as_str));
            let listed: HashSet<String> = entries.iter().map(Entry::key).collect();
            let died: HashSet<&str> =
                entries.iter().filter(|entry| entry.shows_crash()).map(|entry| &*entry.package).collect();
            run.stopped_early |= !died.is_empty();
            for entry in entries.iter().filter(|entry| !parents.contains(&*entry.key())) {
                let attempt = entry.attempt();
                run.stopped_early |= attempt.outcome > Outcome::Failed;
                if entry.name.is_empty() {
                    let why = attempt.message.unwrap_or_default();
                    run.results.error(format!("{} failed outside its tests: {why}", entry.package));
                    continue;
                }
                // When a binary dies, every test without a result is listed, also those that were over or waiting.
                if entry.outcome == Outcome::Crashed && !entry.shows_crash() && died.contains(&*entry.package) {
                    continue;
                }
                let attempts = tests.entry((&entry.package, &entry.name)).or_default();
                attempts.push((entry.round, attempt));
                if !aborted && self.results.is_empty() && entry.passed_its_rerun(*runs, &listed) {
                    attempts.push((entry.round + 1, Outcome::Passed.into()));
                }
            }
        }
        let keys: Vec<String> =
            self.results.iter().filter(|entry| entry.outcome.is_failure()).map(Entry::key).collect();
        let (parents, summarized) =
            (parents(keys.iter().map(String::as_str)), tests.keys().copied().collect::<HashSet<_>>());
        for entry in &self.results {
            let test = (&*entry.package, &*entry.name);
            if entry.outcome == Outcome::Passed || !summarized.contains(&test) && !parents.contains(&*entry.key()) {
                tests.entry(test).or_default().push((entry.round, entry.outcome.into()));
            }
        }
        for ((package, name), mut attempts) in tests {
            let package = told.import_path(package, name);
            if !told.ids.contains(&id(package, name)) {
                attempts.sort_by_key(|(round, attempt)| (*round, attempt.outcome.is_failure()));
                attempts.into_iter().for_each(|(_, attempt)| run.add(package, name, attempt));
            }
        }
    }
}

/// The tests that were read from `go test`'s own output, where packages have their full paths.
struct Told {
    ids: HashSet<String>,
    packages_by_test: HashMap<String, Vec<String>>,
}

impl Told {
    fn of(run: &Run) -> Self {
        let ids: HashSet<String> = run.results.tests().iter().map(|test| test.id.to_string()).collect();
        let mut packages_by_test = HashMap::<_, Vec<_>>::new();
        for (package, name) in ids.iter().filter_map(|id| id.split_once("::")) {
            packages_by_test.entry(name.to_owned()).or_default().push(package.to_owned());
        }
        Self { ids, packages_by_test }
    }

    /// gotestsum leaves the module's path out.
    fn import_path<'a>(&'a self, package: &'a str, name: &str) -> &'a str {
        let fits =
            |full: &&String| package == "." || full.strip_suffix(package).is_some_and(|module| module.ends_with('/'));
        let known = self.packages_by_test.get(name).into_iter().flatten();
        known.filter(fits).min_by_key(|full| (full.len(), *full)).map_or(package, String::as_str)
    }
}
