//! A test's failures grouped by signature, and the cause that their messages suggest.

use flakehost_plugin::{Attempt, Cause, Outcome};
use foldhash::HashMap;

use crate::timeline::{Runs, Timeline};
use crate::{Diagnosis, Signature};

/// Names the likely cause of a failure from its message.
pub type Classifier<'a> = dyn Fn(&str) -> Option<Cause> + Sync + 'a;

/// The failures of one test that share a signature.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SignatureGroup {
    pub signature: Signature,
    pub failures: u64,
    /// How many of them were on a revision on which the test also passed.
    pub flaky_failures: u64,
    /// The latest such failure's message.
    pub sample: Option<String>,
    /// Where that run's output is.
    pub output: Option<String>,
}

/// Why a test probably fails.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LikelyCause {
    pub category: String,
    pub confidence: f64,
    /// The failures whose messages say so or, when confirmed, the failures under the trigger.
    pub supporting_runs: u64,
    /// Whether an experiment showed it. A cause read from text is only a hypothesis.
    pub confirmed: bool,
    /// The matching line, or the experiment's finding.
    pub evidence: String,
    pub hint: String,
}

impl From<&Diagnosis> for LikelyCause {
    fn from(diagnosis: &Diagnosis) -> Self {
        Self {
            category: diagnosis.category.clone(),
            confidence: 1.0,
            supporting_runs: diagnosis.failures.into(),
            confirmed: true,
            evidence: diagnosis.finding.clone(),
            hint: diagnosis.hint.clone(),
        }
    }
}

/// Remembers what each message came to, since tests often fail with the same words.
pub(crate) struct Explainer<'a> {
    classify: &'a Classifier<'a>,
    seen: HashMap<(Option<&'a str>, Outcome), Meaning>,
}

type Meaning = (Signature, Option<Cause>);

impl<'a> Explainer<'a> {
    pub fn new(classify: &'a Classifier<'a>) -> Self {
        Self { classify, seen: HashMap::default() }
    }

    fn read(&mut self, attempt: &'a Attempt) -> &Meaning {
        let message = attempt.message.as_deref();
        let fresh = || (Signature::of(attempt), message.and_then(self.classify));
        self.seen.entry((message, attempt.outcome)).or_insert_with(fresh)
    }

    /// The signature groups, commonest first, and the cause with the most support.
    pub fn explain(
        &mut self,
        runs: &Runs,
        timeline: &Timeline<'a>,
        flaked_runs: &[usize],
    ) -> (Vec<SignatureGroup>, Option<LikelyCause>) {
        let mut groups = indexmap::IndexMap::<Signature, SignatureGroup, foldhash::fast::RandomState>::default();
        let mut causes: Vec<LikelyCause> = Vec::new();
        for &(at, result) in timeline.results.iter().rev() {
            let flaky_failures = u64::from(flaked_runs.binary_search(&at).is_ok());
            for attempt in result.failures() {
                let (signature, cause) = self.read(attempt);
                if let Some(group) = groups.get_mut(signature) {
                    group.failures += 1;
                    group.flaky_failures += flaky_failures;
                } else {
                    let (sample, output) = (attempt.message.clone(), runs.entries[at].run.output.clone());
                    let group =
                        SignatureGroup { signature: signature.clone(), failures: 1, flaky_failures, sample, output };
                    groups.insert(signature.clone(), group);
                }
                cause.iter().for_each(|cause| support(&mut causes, cause));
            }
        }
        let mut groups: Vec<SignatureGroup> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.failures));
        let best = causes.into_iter().rev().max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        let failures = timeline.failures() as f64;
        (groups, best.map(|cause| LikelyCause { confidence: cause.confidence / failures, ..cause }))
    }
}

/// Adds one failure's vote. Until the votes are in, `confidence` is their sum.
fn support(causes: &mut Vec<LikelyCause>, vote: &Cause) {
    if let Some(cause) = causes.iter_mut().find(|cause| cause.category == vote.category) {
        cause.supporting_runs += 1;
        cause.confidence += vote.confidence;
    } else {
        let Cause { category, evidence, confidence, hint, .. } = vote.clone();
        causes.push(LikelyCause { category, confidence, supporting_runs: 1, confirmed: false, evidence, hint });
    }
}
