//! A noisy binary search over commits: what the runs so far show, and which commit to run next.
//!
//! Nothing here runs a test, so the error rates can be measured by simulation. Each commit stands for a hypothesis: the
//! test fails at one rate on that commit and its descendants, and at a clearly lower one elsewhere. The good commit
//! stands for the hypothesis that there is only one rate.

mod graph;
mod rates;
mod skips;

use serde::{Deserialize, Serialize};

pub use graph::Graph;
use rates::Fit;

/// How likely a conclusion must be.
pub const CONFIDENCE: f64 = 0.95;
/// A commit is run again, to save a checkout and a build, while it tells at least this share of what the best would.
const LOYALTY: f64 = 0.85;
/// In a longer range, only about this many commits are weighed as the next to run.
const MOST_CHOICES: usize = 128;

/// What the runs at one commit showed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub passes: u32,
    pub failures: u32,
    pub state: State,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Open,
    /// The test cannot fail here, since it does not exist.
    Absent,
    /// Runs here show nothing.
    Skipped,
}

impl Tally {
    pub fn runs(&self) -> u32 {
        self.passes + self.failures
    }
}

/// What the search has come to.
#[derive(Debug, Clone, PartialEq)]
pub enum Conclusion {
    Found(usize),
    Unchanged,
    /// It is one of these, and the commits that would tell them apart were skipped. 0 stands for no change.
    OneOf(Vec<usize>),
}

/// How likely each hypothesis is, given some runs.
pub struct Posterior<'a> {
    graph: &'a Graph,
    tallies: Vec<Tally>,
    /// By commit. The first is the chance that none made a difference.
    pub chances: Vec<f64>,
    fits: Vec<Fit>,
}

impl<'a> Posterior<'a> {
    /// `suspicion` weighs the commits against each other before any run. Its first value is not read.
    pub fn new(graph: &'a Graph, suspicion: &[f64], mut tallies: Vec<Tally>) -> Self {
        let sampled: Vec<usize> = (0..graph.len()).filter(|&at| tallies[at].runs() > 0).collect();
        for (at, tally) in tallies.iter_mut().enumerate().filter(|(_, tally)| tally.state == State::Absent) {
            // A test that was taken out and put back clears no commit.
            if sampled.iter().any(|&older| graph.has(at, older)) {
                tally.state = State::Skipped;
            }
        }
        skips::fill_stretches(&mut tallies);
        let sum = |commits: &mut dyn Iterator<Item = &usize>| {
            commits
                .fold([0, 0], |[failures, passes], &at| [failures + tallies[at].failures, passes + tallies[at].passes])
        };
        let all = sum(&mut sampled.iter());
        let mut fits = vec![Fit::unchanged(all)];
        let mut latest: Option<([u32; 2], Fit)> = None;
        for culprit in 1..graph.len() {
            let after = sum(&mut sampled.iter().filter(|&&at| graph.has(at, culprit)));
            // Neighbours with no run between them fit alike.
            let same = latest.filter(|(counts, _)| *counts == after).map(|(_, fit)| fit);
            let fit = same.unwrap_or_else(|| Fit::changed([all[0] - after[0], all[1] - after[1]], after));
            latest = Some((after, fit));
            fits.push(fit);
        }
        let prior = prior(graph, suspicion, &tallies);
        let logs: Vec<f64> = prior.iter().zip(&fits).map(|(prior, fit)| prior.ln() + fit.log_likelihood).collect();
        let best = logs.iter().copied().fold(f64::MIN, f64::max);
        let weights: Vec<f64> = logs.iter().map(|log| (log - best).exp()).collect();
        let total: f64 = weights.iter().sum();
        Self { graph, tallies, chances: weights.iter().map(|weight| weight / total).collect(), fits }
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        self.tallies.iter().find(|tally| tally.failures > 0)?;
        // A commit cannot be told from a parent that was skipped.
        let mut group_of: Vec<usize> = Vec::new();
        let mut chances = vec![0.0; self.graph.len()];
        for at in 0..self.graph.len() {
            let skipped = self.graph.parents(at).iter().find(|&&parent| self.tallies[parent].state == State::Skipped);
            group_of.push(skipped.map_or(at, |&parent| group_of[parent]));
            chances[group_of[at]] += self.chances[at];
        }
        match self.chances.iter().position(|&chance| chance >= CONFIDENCE) {
            Some(0) => Some(Conclusion::Unchanged),
            Some(at) => Some(Conclusion::Found(at)),
            None => {
                let group = chances.iter().position(|&chance| chance >= CONFIDENCE)?;
                Some(Conclusion::OneOf((0..self.graph.len()).filter(|&at| group_of[at] == group).collect()))
            }
        }
    }

    /// The commit to run next, if any would tell anything. The latest run was at `current`, and leaving it costs as
    /// much time as `move_cost` more runs there.
    pub fn next_run(&self, current: Option<usize>, move_cost: f64) -> Option<usize> {
        let last = self.graph.len() - 1;
        // Until the test has failed, nothing shows that it can.
        if self.tallies.iter().all(|tally| tally.failures == 0) {
            return (self.tallies[last].state == State::Open).then_some(last);
        }
        let best = self.best_run()?;
        let is_worth_staying = |&at: &usize| {
            self.tallies[at].state == State::Open && self.gain(at) * (1.0 + move_cost) >= LOYALTY * self.gain(best)
        };
        Some(current.filter(is_worth_staying).unwrap_or(best))
    }

    fn best_run(&self) -> Option<usize> {
        let open = self.choices().into_iter().filter(|&at| self.tallies[at].state == State::Open);
        let gains = open
            .map(|at| (self.gain(at) * skips::worth_trying(&self.tallies, at), at))
            .filter(|&(gain, _)| gain > 1e-9);
        gains.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at)
    }

    /// How much a run at this commit is expected to tell about the culprit: the mutual information of the two.
    fn gain(&self, at: usize) -> f64 {
        let (mut failing, mut noise) = (0.0, 0.0);
        for (culprit, (chance, fit)) in self.chances.iter().zip(&self.fits).enumerate() {
            let side = if self.graph.has(at, culprit) { &fit.after } else { &fit.before };
            (failing, noise) = (failing + chance * side.rate, noise + chance * side.entropy);
        }
        rates::entropy(failing) - noise
    }

    /// Every commit, or else both ends and those at which the chances add up to each of some equal steps.
    fn choices(&self) -> Vec<usize> {
        let last = self.graph.len() - 1;
        if last <= MOST_CHOICES {
            return (0..=last).collect();
        }
        let (mut choices, mut sum) = (vec![0, last], 0.0);
        for at in 1..=last {
            sum += self.chances[at] / (1.0 - self.chances[0]);
            if sum >= 2.0 / MOST_CHOICES as f64 {
                choices.extend(self.graph.parents(at).iter().copied().chain([at]));
                sum = 0.0;
            }
        }
        choices.sort_unstable();
        choices.dedup();
        choices
    }
}

/// A commit that lacks the test clears itself and its ancestors. What was the chance of no change then goes to the
/// commits that may have added the test.
fn prior(graph: &Graph, suspicion: &[f64], tallies: &[Tally]) -> Vec<f64> {
    let total: f64 = suspicion[1..].iter().sum();
    // The fewer the suspects, the more easily chance would convict one, so the more weight goes to no change: from a
    // fifth among 64 suspects to a half among 10.
    let concentration = suspicion[1..].iter().map(|weight| (weight / total).powi(2)).sum::<f64>().sqrt();
    let unchanged = (1.6 * concentration).clamp(0.2, 0.5);
    let mut prior: Vec<f64> = suspicion.iter().map(|weight| (1.0 - unchanged) * weight / total).collect();
    prior[0] = unchanged;
    let absent: Vec<usize> = (0..graph.len()).filter(|&at| tallies[at].state == State::Absent).collect();
    let is_cleared = |at: usize| absent.iter().any(|&newer| graph.has(newer, at));
    (0..graph.len()).filter(|&at| is_cleared(at)).for_each(|at| prior[at] = 0.0);
    if is_cleared(0) {
        let present: Vec<usize> = (0..graph.len()).filter(|&at| tallies[at].runs() > 0).collect();
        let may_add = |&at: &usize| !is_cleared(at) && present.iter().all(|&newer| graph.has(newer, at));
        let adding: Vec<usize> = (0..graph.len()).filter(may_add).collect();
        adding.iter().for_each(|&at| prior[at] += unchanged / adding.len() as f64);
    }
    prior
}
