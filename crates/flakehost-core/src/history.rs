//! Every known run, with tests held by number so that thousands of runs fit in memory.

use std::borrow::Cow;
use std::sync::Arc;

use flakehost_plugin::{Attempt, Outcome, TestId};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{Bisection, Bits, Counts, Diagnosis, Note, Run, Section, Verification, evidence, redact};

/// A test's number within one [`History`].
pub type TestKey = usize;

/// What is known of a test apart from its results.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TestInfo {
    pub harness: Arc<str>,
    pub file: Option<String>,
    /// The test that has taken over this one's history.
    pub renamed_to: Option<TestKey>,
}

/// A result that was not a plain pass or skip.
#[derive(Debug, Clone, PartialEq)]
pub struct TestResult {
    pub test: TestKey,
    /// The attempts that ran; none is skipped.
    pub attempts: Vec<Attempt>,
}

impl TestResult {
    pub fn ended_failed(&self) -> bool {
        self.attempts.last().is_some_and(|attempt| attempt.outcome.is_failure())
    }

    pub fn failures(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.outcome.is_failure())
    }
}

/// A run and its tests.
#[derive(Debug, Clone)]
pub struct Entry {
    pub run: Run,
    /// The tests that were named as having run. Those without a [`TestResult`] passed at the first attempt.
    pub roster: Arc<Bits>,
    pub skipped: Arc<Bits>,
    pub results: Vec<TestResult>,
}

impl Entry {
    /// The test's result, unless it passed at the first attempt or did not run.
    pub fn result(&self, test: TestKey) -> Option<&TestResult> {
        self.results.iter().find(|result| result.test == test)
    }

    /// Whether the run neither crashed nor left a test failed.
    pub fn is_green(&self) -> bool {
        let unnamed = self.run.counts.iter().any(|counts| counts.unnamed_failures() > 0);
        let failed_job = self.run.ci.as_ref().is_some_and(|job| job.cause.is_some());
        self.run.crash.is_none() && !unnamed && !failed_job && !self.results.iter().any(TestResult::ended_failed)
    }
}

/// A set of runs and notes.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// Shared with copies of the history until one of them adds a test.
    tests: Arc<IndexMap<TestId, TestInfo, RandomState>>,
    harnesses: Vec<Arc<str>>,
    entries: Vec<Entry>,
    by_id: HashMap<String, usize>,
    notes: Vec<Note>,
    /// The positions of the notes on each test.
    notes_by_test: HashMap<TestId, Vec<usize>>,
}

impl History {
    /// Adds a run with what was read from it. Returns false, and changes nothing, when the run is known.
    pub fn add(&mut self, run: Run, sections: &[Section]) -> bool {
        !self.contains(&run.id) && {
            let entry = self.entry(run, sections);
            self.insert(entry)
        }
    }

    /// Numbers a run's tests, without adding the run. Each id must occur once in `sections`.
    pub fn entry(&mut self, mut run: Run, sections: &[Section]) -> Entry {
        let cached = evidence::is_cached(sections);
        run.counts = sections.iter().map(Counts::of).collect();
        run.counts.iter_mut().for_each(|counts| counts.finished &= !cached);
        let (mut roster, mut skipped, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let mut next = 0;
        for Section { harness, parsed } in sections {
            for test in &parsed.tests {
                // Runs mostly list their tests in one order, and comparing one id is cheaper than hashing it.
                let as_before = self.tests.get_index(next).is_some_and(|(id, _)| *id == test.id);
                let key = if as_before { next } else { self.intern(test.id.as_str(), harness) };
                next = key + 1;
                if test.outcome() == Outcome::Skipped || evidence::is_replayed_pass(test, cached) {
                    skipped.push(key);
                    continue;
                }
                roster.push(key);
                if test.attempts.len() > 1 || test.ended_failed() {
                    let ran = test.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Skipped);
                    results.push(TestResult { test: key, attempts: ran.cloned().collect() });
                    self.set_file(key, test.file.as_deref());
                }
            }
        }
        let shared = |keys: Vec<TestKey>, earlier: Option<&Arc<Bits>>| match (Bits::from_iter(keys), earlier) {
            (bits, Some(earlier)) if **earlier == bits => Arc::clone(earlier),
            (bits, _) => Arc::new(bits),
        };
        let last = self.entries.last();
        let (roster, skipped) = (shared(roster, last.map(|e| &e.roster)), shared(skipped, last.map(|e| &e.skipped)));
        Entry { run, roster, skipped, results }
    }

    /// Adds an entry whose keys are this history's. Returns false, and changes nothing, when the run is known.
    pub fn insert(&mut self, entry: Entry) -> bool {
        !self.contains(&entry.run.id) && {
            self.by_id.insert(entry.run.id.clone(), self.entries.len());
            self.entries.push(entry);
            true
        }
    }

    /// The key of a test, which is added if it is new. A secret in an id that an old ledger holds is masked.
    pub fn intern(&mut self, id: &str, harness: &str) -> TestKey {
        self.tests.get_index_of(id).unwrap_or_else(|| {
            let harness = self.harnesses.iter().find(|known| ***known == *harness).cloned().unwrap_or_else(|| {
                let new: Arc<str> = harness.into();
                self.harnesses.push(Arc::clone(&new));
                new
            });
            let slot = Arc::make_mut(&mut self.tests).entry(redact::name(id).as_ref().into());
            let key = slot.index();
            slot.or_insert(TestInfo { harness, file: None, renamed_to: None });
            key
        })
    }

    /// Notes a test's source file, when there is one.
    pub fn set_file(&mut self, key: TestKey, file: Option<&str>) {
        if file.is_some() && self.tests[key].file.as_deref() != file {
            Arc::make_mut(&mut self.tests)[key].file = file.map(str::to_owned);
        }
    }

    pub fn add_note(&mut self, mut note: Note) {
        note.mask_ids();
        let positions = self.notes_by_test.entry(note.test().clone()).or_default();
        if positions.iter().all(|&at| self.notes[at] != note) {
            positions.push(self.notes.len());
            self.notes.push(note);
        }
    }

    pub(crate) fn replace_notes(&mut self, notes: Vec<Note>) {
        (self.notes, self.notes_by_test) = Default::default();
        notes.into_iter().for_each(|note| self.add_note(note));
    }

    /// Gives each of some tests' places in the runs to another test, which has none in those same runs.
    pub(crate) fn rekey(&mut self, targets: &HashMap<TestKey, TestKey>) {
        let (sources, mut changed): (Bits, _) = (targets.keys().copied().collect(), HashMap::default());
        for entry in &mut self.entries {
            for set in [&mut entry.roster, &mut entry.skipped] {
                // The old set is held, so that no other takes its address.
                let (_, new) = changed.entry(Arc::as_ptr(set)).or_insert_with(|| {
                    let moved: Bits = set.within(&sources).iter().map(|key| targets[&key]).collect();
                    let new = (!moved.is_empty()).then(|| Arc::new(Bits::union([&set.without(&sources), &moved])));
                    (Arc::clone(set), new)
                });
                new.iter().for_each(|new| *set = Arc::clone(new));
            }
            entry
                .results
                .iter_mut()
                .for_each(|result| result.test = *targets.get(&result.test).unwrap_or(&result.test));
        }
        targets.iter().for_each(|(&old, &new)| Arc::make_mut(&mut self.tests)[old].renamed_to = Some(new));
    }

    /// Keeps only the runs that `keep` accepts. It may change them, but not their ids.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Run) -> bool) {
        self.entries.retain_mut(|entry| keep(&mut entry.run));
        if self.entries.len() < self.by_id.len() {
            self.by_id = self.entries.iter().enumerate().map(|(at, entry)| (entry.run.id.clone(), at)).collect();
        }
    }

    /// A history of only the runs that `keep` accepts, with the same keys and notes.
    pub fn filtered(&self, keep: impl Fn(&Run) -> bool) -> Cow<'_, Self> {
        if self.entries.iter().all(|entry| keep(&entry.run)) {
            return Cow::Borrowed(self);
        }
        let mut part = Self { tests: Arc::clone(&self.tests), harnesses: self.harnesses.clone(), ..Self::default() };
        self.entries.iter().filter(|entry| keep(&entry.run)).for_each(|entry| _ = part.insert(entry.clone()));
        self.notes.iter().for_each(|note| part.add_note(note.clone()));
        Cow::Owned(part)
    }

    pub fn contains(&self, run_id: &str) -> bool {
        self.by_id.contains_key(run_id)
    }

    pub fn get(&self, run_id: &str) -> Option<&Entry> {
        self.by_id.get(run_id).map(|&at| &self.entries[at])
    }

    /// The runs, oldest first, whatever the order in which they were added.
    pub fn ordered(&self) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self.entries.iter().collect();
        entries.sort_by_key(|&Entry { run, .. }| (run.started, run.sequence, &run.id));
        entries
    }

    /// The runs, in no particular order.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.entries().map(|entry| &entry.run)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The key of the test that has this id, or had it before it moved.
    pub fn key(&self, id: &str) -> Option<TestKey> {
        let key = self.tests.get_index_of(id).or_else(|| self.tests.get_index_of(&*redact::name(id)))?;
        Some(self.tests[key].renamed_to.unwrap_or(key))
    }

    /// The id that a test has now.
    pub fn current_id<'a>(&'a self, id: &'a str) -> &'a str {
        self.key(id).map_or(id, |key| self.test(key).0.as_str())
    }

    /// The ids that a test had before it moved.
    pub fn former_ids(&self, key: TestKey) -> impl Iterator<Item = &TestId> {
        self.tests().filter(move |(_, info)| info.renamed_to == Some(key)).map(|(id, _)| id)
    }

    /// The test with a key from this history.
    pub fn test(&self, key: TestKey) -> (&TestId, &TestInfo) {
        self.tests.get_index(key).expect("keys come from this history")
    }

    /// Every test, in the order of their keys.
    pub fn tests(&self) -> impl ExactSizeIterator<Item = (&TestId, &TestInfo)> {
        self.tests.iter()
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    pub(crate) fn notes_on(&self, test: &str) -> impl Iterator<Item = &Note> {
        self.notes_by_test.get(self.current_id(test)).into_iter().flatten().map(|&at| &self.notes[at])
    }

    /// The latest diagnosis of a test that was pulled from a shared ledger. It has no trigger.
    pub fn pulled_diagnosis(&self, test: &str) -> Option<&Diagnosis> {
        let diagnoses = self.notes_on(test).filter_map(|note| match note {
            Note::PulledDiagnosis(diagnosis) => Some(diagnosis),
            _ => None,
        });
        diagnoses.max_by_key(|diagnosis| diagnosis.at)
    }

    /// The latest confirmed diagnosis of a test, but never one that was pulled: this one's trigger may be set up.
    pub fn diagnosis(&self, test: &str) -> Option<&Diagnosis> {
        let diagnoses = self.notes_on(test).filter_map(|note| match note {
            Note::Diagnosis(diagnosis) => Some(diagnosis),
            _ => None,
        });
        diagnoses.max_by_key(|diagnosis| diagnosis.at)
    }

    /// The latest fix of a test that `verify` accepted.
    pub fn verification(&self, test: &str) -> Option<&Verification> {
        let fixes = self.notes_on(test).filter_map(|note| match note {
            Note::Verification(verification) => Some(verification),
            _ => None,
        });
        fixes.max_by_key(|verification| verification.at)
    }

    /// The latest bisection of a test that named a commit, or else the latest. A verified fix outdates those before it.
    pub fn bisection(&self, test: &str) -> Option<&Bisection> {
        let fixed = self.verification(test).map(|fix| fix.at);
        let bisections = self.notes_on(test).filter_map(|note| match note {
            Note::Bisection(bisection) if Some(bisection.at) > fixed => Some(bisection),
            _ => None,
        });
        bisections.max_by_key(|bisection| (bisection.culprit.is_some(), bisection.at))
    }
}
