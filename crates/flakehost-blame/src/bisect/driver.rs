//! Makes the runs that the search asks for, under one setting, and goes further back in history when it must.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::Result;
use flakehost_core::{Diagnosis, Signature, stats};
use flakehost_host::files;
use flakehost_report::words::percent;

use super::earlier::Earlier;
use super::journal::Journal;
use super::range::Range;
use super::stay::Stay;
use super::{Bisect, Event};
use crate::probe::{Probe, Setting};
use crate::run_result::RunResult;
use crate::search::{CONFIDENCE, Conclusion, Posterior, State, Tally};
use crate::worktree::without_ending;

/// After this many clean runs at the bad commit, the test is taken not to fail here. They rule out a rate of 2%.
const CLEAN_RUNS: u32 = 150;
/// A ledger that shows a rarer flake gets more, up to this many.
const MOST_CLEAN_RUNS: u32 = 3000;
const CLEAN_TRIGGERED_RUNS: u32 = 10;
/// A commit is skipped after this many runs in a row that crashed, or that failed in another way. One at which the test
/// has run before gets three times as many.
const MOST_CRASHES: u32 = 2;
const MOST_OTHER_FAILURES: u32 = 6;
/// The search goes no further back behind this many commits that do not work.
const MOST_SKIPPED_AT_START: usize = 8;
const RUNS_A_LINE: u32 = 25;

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Found(usize),
    Unchanged,
    /// The commits that would settle it were skipped.
    Blocked,
    NeverFailed,
    /// By the budget, or by the user.
    Stopped,
}

pub struct Driver<'a, 's> {
    bisect: &'a Bisect<'a, 's>,
    earlier: &'a Earlier,
    pub probe: Probe<'a, 's>,
    pub range: Range<'a>,
    pub journal: Journal,
    pub setting: Setting<'a>,
    suspicion: Vec<f64>,
    /// The commit from which on a trigger could be set up.
    suspect: Option<String>,
    /// Why the trigger could not be set up at some commits.
    no_trigger: BTreeMap<String, String>,
    /// Those of them at which a new search found no race.
    pub without_race: Vec<String>,
    /// For each commit, its latest runs in a row that showed nothing.
    blanks: HashMap<String, u32>,
    pub other_failures: u32,
    pub notes: Vec<String>,
}

impl<'a, 's> Driver<'a, 's> {
    pub fn new(
        bisect: &'a Bisect<'a, 's>,
        probe: Probe<'a, 's>,
        range: Range<'a>,
        journal: Journal,
        earlier: &'a Earlier,
        notes: Vec<String>,
    ) -> Self {
        let (no_trigger, without_race, blanks, suspect, other_failures) = Default::default();
        let (setting, suspicion) = (Setting::Suite, vec![1.0; range.commits.len()]);
        Self {
            bisect,
            earlier,
            probe,
            range,
            journal,
            setting,
            suspicion,
            suspect,
            no_trigger,
            without_race,
            blanks,
            other_failures,
            notes,
        }
    }

    /// Starts on another setting, whose runs are counted apart.
    pub fn choose(&mut self, setting: Setting<'a>) {
        self.setting = setting;
        (self.no_trigger, self.without_race, self.blanks, self.other_failures) = Default::default();
        self.weigh();
    }

    pub fn note(&mut self, note: String) {
        (self.bisect.tell)(Event::Note(&note));
        self.notes.push(note);
    }

    fn weigh(&mut self) {
        let (dir, top) = (&self.bisect.suite.spec.dir, &self.probe.worktree.places.checkout);
        let file = self.probe.file.as_ref().map(|file| files::shown(&dir.join(file), top));
        self.suspicion = self.earlier.suspicion(&self.range, file.as_deref());
        if let Some(at) = self.range.commits.iter().position(|commit| Some(commit) == self.suspect.as_ref()) {
            self.suspicion[at] += self.suspicion[1..].iter().sum::<f64>();
        }
    }

    pub fn setting_name(&self) -> &'static str {
        match self.setting {
            Setting::Suite => "suite",
            Setting::Alone => "alone",
            Setting::Triggered(_) => "trigger",
        }
    }

    /// The failures that count. With none, all do.
    pub fn signatures(&self) -> Vec<Signature> {
        match self.setting {
            _ if self.bisect.options.any_signature => Vec::new(),
            Setting::Triggered(diagnosis) => diagnosis.signature.iter().cloned().collect(),
            _ => self
                .journal
                .signature
                .iter()
                .map(|text| Signature::stored(text))
                .chain(self.earlier.signatures.clone())
                .collect(),
        }
    }

    pub fn tallies(&self) -> Vec<Tally> {
        self.tallies_with(State::Skipped)
    }

    /// With this state for the commits at which the trigger could not be set up.
    fn tallies_with(&self, no_trigger: State) -> Vec<Tally> {
        let tally = |commit: &String| match self.journal.get(self.setting_name(), commit) {
            tally if self.without_race.contains(commit) => Tally { state: State::Absent, ..tally },
            tally if self.no_trigger.contains_key(commit) => Tally { state: no_trigger, ..tally },
            tally => tally,
        };
        self.range.commits.iter().map(tally).collect()
    }

    pub fn posterior(&self) -> Posterior<'_> {
        self.posterior_of(self.tallies())
    }

    /// Once a trigger has worked here too, the runs that confirmed it say how often it does.
    fn posterior_of(&self, mut tallies: Vec<Tally>) -> Posterior<'_> {
        if let (Setting::Triggered(diagnosis), Some(bad @ Tally { failures: 1.., .. })) =
            (self.setting, tallies.last_mut())
        {
            bad.failures += diagnosis.failures;
            bad.passes += diagnosis.runs.saturating_sub(diagnosis.failures);
        }
        Posterior::new(&self.range.graph, &self.suspicion, tallies)
    }

    pub fn run(&mut self) -> Result<Ending> {
        let mut stay = Stay::default();
        loop {
            // Taking a commit without the trigger for one without the flake finds where the trigger begins. Whether
            // that is where the flake begins is asked afterwards.
            let tallies = self.tallies_with(State::Absent);
            let (oldest, newest) = (tallies[0], tallies[tallies.len() - 1]);
            let has_failed = tallies.iter().any(|tally| tally.failures > 0);
            if !has_failed && (newest.passes >= self.patience() || newest.state != State::Open) {
                return Ok(Ending::NeverFailed);
            }
            let posterior = self.posterior_of(tallies);
            let (conclusion, next) = (posterior.conclusion(), posterior.next_run(stay.at, stay.move_cost()));
            let (leader, chance) = (0..).zip(posterior.chances).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
            let may_be_older = match &conclusion {
                Some(Conclusion::OneOf(commits)) => commits[0] == 0 && commits.len() <= MOST_SKIPPED_AT_START,
                Some(conclusion) => *conclusion == Conclusion::Unchanged,
                None => oldest.failures > 0,
            };
            if may_be_older && self.go_further_back() {
                stay = Stay::default();
                continue;
            }
            let at = match (conclusion, next) {
                (Some(Conclusion::Found(at)), _) => return Ok(Ending::Found(at)),
                (Some(Conclusion::Unchanged), _) => return Ok(Ending::Unchanged),
                (None, Some(at)) => at,
                _ => return Ok(Ending::Blocked),
            };
            let leader = if leader == 0 { "no change".into() } else { format!("{:.8}", self.range.commits[leader]) };
            let standing =
                if has_failed { format!("{leader} leads with {}", percent(chance)) } else { "no failure yet".into() };
            let words = format!("{:.8}: run {}; {standing}", self.range.commits[at], self.probe.starts + 1);
            (self.bisect.tell)(Event::Progress {
                words: &words,
                is_worth_a_line: stay.at != Some(at) || stay.runs.is_multiple_of(RUNS_A_LINE),
            });

            let began = Instant::now();
            let Some(result) = self.probe.run(&self.range.commits[at], self.setting)? else {
                return Ok(Ending::Stopped);
            };
            stay.add(at, began.elapsed());
            self.record(at, result)?;
        }
    }

    fn patience(&self) -> u32 {
        let needed = self
            .earlier
            .least_rate
            .filter(|&rate| rate > 0.0)
            .map(|rate| stats::clean_runs_needed(rate, 1.0 - CONFIDENCE));
        match self.setting {
            Setting::Triggered(_) => CLEAN_TRIGGERED_RUNS,
            _ => needed.unwrap_or(0).clamp(CLEAN_RUNS.into(), MOST_CLEAN_RUNS.into()) as u32,
        }
    }

    fn go_further_back(&mut self) -> bool {
        let Some(longer) = self.bisect.options.good.is_none().then(|| self.range.longer()).flatten() else {
            return false;
        };
        let words =
            format!("The flake may be older than {:.8}. Going back to {:.8}.", self.range.good(), longer.good());
        (self.bisect.tell)(Event::Note(&words));
        self.range = longer;
        self.weigh();
        true
    }

    pub fn record(&mut self, at: usize, result: RunResult) -> Result<()> {
        let (setting, commit) = (self.setting_name(), self.range.commits[at].clone());
        let knows_none = self.signatures().is_empty() && !self.bisect.options.any_signature && setting != "trigger";
        if let (RunResult::Failed(first), true) = (&result, knows_none) {
            self.journal.signature = Some(Signature::of(first).to_string());
        }
        if let Some(failed) = result.failed_like(&self.signatures()) {
            self.blanks.remove(&commit);
            return self.journal.update(setting, &commit, |tally| {
                *(if failed { &mut tally.failures } else { &mut tally.passes }) += 1
            });
        }
        let has_run = self.journal.get(setting, &commit).runs() > 0;
        let (most, why) = match result {
            RunResult::Absent if !has_run => {
                return self.journal.update(setting, &commit, |tally| tally.state = State::Absent);
            }
            RunResult::NoTrigger(why) if !has_run => {
                self.no_trigger.insert(commit, why);
                return Ok(());
            }
            RunResult::Failed(other) => {
                self.other_failures += 1;
                (MOST_OTHER_FAILURES, format!("it fails in another way: {}", Signature::of(&other)))
            }
            // The whole suite has been tried too.
            RunResult::Nothing(why) if self.setting != Setting::Suite => (1, why),
            RunResult::Nothing(why) | RunResult::NoTrigger(why) => (MOST_CRASHES, why),
            RunResult::Absent | RunResult::Passed => (MOST_CRASHES, "the test does not always run".into()),
        };
        let blanks = self.blanks.entry(commit.clone()).or_default();
        *blanks += 1;
        if *blanks >= if has_run { 3 * most } else { most } {
            let why = without_ending(&why).to_owned();
            (self.bisect.tell)(Event::Note(&format!("Skipped {commit:.8}: {why}")));
            self.journal.reasons.insert(commit.clone(), why);
            self.journal.update(setting, &commit, |tally| tally.state = State::Skipped)?;
        }
        Ok(())
    }

    /// A commit that brings a race often brings the line to pause too. Its parents are then searched for any race.
    pub fn search_parents_for_race(&mut self, at: usize, diagnosis: &Diagnosis) {
        let parents = self.range.graph.parents(at).iter().map(|&parent| self.range.commits[parent].clone());
        for parent in parents.filter(|parent| self.no_trigger.contains_key(parent)).collect::<Vec<_>>() {
            let words = format!("{parent:.8}: the pause cannot be made, so searching for any race");
            (self.bisect.tell)(Event::Progress { words: &words, is_worth_a_line: true });
            if self.probe.lacks_race(&parent, diagnosis) {
                self.notes.push(format!(
                    "The pause cannot be made at its parent, {parent:.8}. A new search found no race there."
                ));
                self.without_race.push(parent);
            }
        }
    }

    /// Why an ending does not hold, if it rests on commits at which the trigger could not be set up.
    pub fn doubt_for_want_of_trigger(&mut self, ending: &Ending) -> Option<String> {
        let why = self.no_trigger.values().next()?.split(';').next()?.to_owned();
        let holds = self.posterior().conclusion();
        match *ending {
            Ending::Found(at) if holds == Some(Conclusion::Found(at)) => None,
            Ending::Unchanged if holds == Some(Conclusion::Unchanged) => None,
            Ending::Found(at) => {
                let suspect = self.suspect.insert(self.range.commits[at].clone());
                Some(format!("The trigger makes it fail from {suspect:.8} on. It cannot be set up before that ({why})"))
            }
            _ => Some(format!("The trigger cannot be set up at some commits ({why})")),
        }
    }
}
