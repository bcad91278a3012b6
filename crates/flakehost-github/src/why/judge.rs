//! The rules that give each failure its verdict. Where they are in doubt, the answer is never a re-run.

use std::collections::HashSet;

use flakehost_core::judge::OutputFault;
use flakehost_core::known::{Flake, FlakeStatus, KnownFlakes};
use flakehost_core::rules::{RuleMatch, Rules};
use flakehost_core::{History, Run, Signature};
use flakehost_plugin::{Attempt, Outcome, Test};
use jiff::civil::Date;

use super::run::{FailedJob, Failures, Unexplained};
use super::{Finding, Recommendation, Report, Verdict};
use crate::inspect::JobResults;

const NEVER_FLAKY: &str = "The team lists it under never_flaky.";

/// A verdict, its evidence in words, and the pages that bear it out.
struct Ruling(Verdict, String, Vec<String>);

fn ruling(verdict: Verdict, evidence: &str) -> Ruling {
    Ruling(verdict, evidence.into(), Vec::new())
}

fn citing(verdict: Verdict, evidence: &str, job: &FailedJob) -> Ruling {
    Ruling(verdict, evidence.into(), job.url.iter().cloned().collect())
}

struct Judge<'a> {
    failures: &'a Failures,
    known: KnownFlakes<'a>,
    rules: &'a Rules,
    today: Date,
}

impl Failures {
    /// Judges the failures of a named suite, or of one whose name is not known. Runs that name no suite, as CI logs do
    /// not, may be of any.
    pub fn judge_in_suite(&self, history: &History, rules: &Rules, suite: Option<&str>) -> Report {
        let may_be_of_it =
            |run: &Run| suite.zip(run.environment.suite.as_deref()).is_none_or(|(ours, its)| ours == its);
        self.judge(&history.filtered(may_be_of_it), &rules.clone().in_suite(suite))
    }

    /// Judges each failure against what has flaked before and the team's rules.
    pub fn judge(&self, history: &History, rules: &Rules) -> Report {
        let judge = Judge {
            failures: self,
            known: KnownFlakes::new(history, self.scope.clone()),
            rules,
            today: crate::today(),
        };
        let mut findings: Vec<Finding> = self.now.iter().flat_map(|job| judge.findings(job)).collect();
        findings.extend(self.unexplained.as_ref().map(|why| {
            let workflow = self.run.as_ref().map(|run| run.workflow.clone()).unwrap_or_default();
            finding(
                &workflow,
                match why {
                    Unexplained::NeverStarted => {
                        ruling(Verdict::LooksReal, "The workflow could not start: check its file.")
                    }
                    Unexplained::NoFailedJob => ruling(Verdict::Unclear, "The run is red, but no job says why."),
                    Unexplained::TimedOut => ruling(Verdict::Unclear, "The run timed out, and no job says why."),
                    Unexplained::Cancelled => {
                        ruling(Verdict::Unclear, "The run was cancelled, so not all of its tests have run.")
                    }
                    Unexplained::NotApproved => {
                        ruling(Verdict::Unclear, "The run has not been approved, so its tests have not run.")
                    }
                    Unexplained::NoResult => {
                        ruling(Verdict::Unclear, "The run ended with neither a pass nor a failure.")
                    }
                },
            )
        }));
        findings.sort_by_key(|finding| finding.verdict);
        let any = |verdict| findings.iter().any(|finding| finding.verdict == verdict);
        let recommendation = match findings.first().map(|worst| worst.red_herring) {
            None => Recommendation::NothingFailed,
            _ if self.is_green => Recommendation::NothingFailed,
            Some(Some(false)) => Recommendation::Investigate,
            // On the default branch itself, there is nobody else to wait for.
            _ if self.is_default_branch && any(Verdict::AlreadyFailing) => Recommendation::Investigate,
            Some(None) => Recommendation::Unclear,
            Some(Some(true)) => Recommendation::Rerun,
        };
        Report {
            recommendation,
            run: self.run.clone(),
            finished: !self.unfinished,
            findings,
            ignored_jobs: self.ignored.clone(),
            rerun_started: false,
        }
    }
}

fn finding(job: &str, Ruling(verdict, evidence, examples): Ruling) -> Finding {
    let (job, red_herring) = (job.into(), verdict.red_herring());
    Finding { job, test: None, verdict, red_herring, evidence, cause: None, message: None, url: None, examples }
}

impl Judge<'_> {
    fn findings(&self, job: &FailedJob) -> Vec<Finding> {
        let (results, mut findings) = (&job.results, Vec::new());
        for test in results.tests().filter(|test| test.ended_failed()) {
            if !results.interrupted || self.rules.is_never_flaky(test.id.as_str()) {
                let message = test.message().and_then(|message| message.lines().next()).map(Into::into);
                let found = finding(&job.name, self.test(job, test));
                findings.push(Finding { test: Some(test.id.to_string()), message, url: job.url.clone(), ..found });
            }
        }
        let error = results.parsed.iter().find_map(|(_, parsed)| parsed.errors.first());
        let of_job = if results.failed().next().is_none() { Some(self.job(job)) } else { beside_tests(results) };
        findings.extend(of_job.map(|ruling| {
            let named = results.cause.as_ref().filter(|cause| cause.category == "build").map(|cause| &cause.evidence);
            let message =
                named.or(error).and_then(|text| text.lines().next()).or(results.first_error()).map(Into::into);
            Finding {
                cause: Some(results.category().into()),
                message,
                url: job.url.clone(),
                ..finding(&job.name, ruling)
            }
        }));
        findings
    }

    fn test(&self, own: &FailedJob, test: &Test) -> Ruling {
        let signature = signature_of(test);
        let standing = self.rules.standing(test.id.as_str(), &signature, self.today);
        let failing = |job: &&FailedJob| job.results.failed().any(|other| other.id == test.id);
        if standing == RuleMatch::NeverFlaky {
            return ruling(Verdict::LooksReal, NEVER_FLAKY);
        }
        let fails_alike = |job: &&FailedJob| {
            job.results.failed().any(|other| other.id == test.id && signature_of(other).matches(&signature))
        };
        // What fails there on a nightly compiler excuses nothing in a job that passes there.
        let comparable =
            |job: &&FailedJob| job.name == own.name || !self.failures.passing_on_default_branch.contains(&own.name);
        if let Some(job) = self.failures.on_default_branch.iter().filter(comparable).find(fails_alike) {
            return citing(Verdict::AlreadyFailing, "The default branch's latest run fails it too.", job);
        }
        if let Some(job) = self.failures.earlier.iter().find(failing) {
            return citing(Verdict::LooksReal, "It failed on an earlier attempt of this run too.", job);
        }
        let excuse = match standing {
            RuleMatch::Excused(_) => ruling(Verdict::KnownFlaky, "It is quarantined."),
            _ => self.by_history(test, &signature, standing),
        };
        if self.failures.earlier_unread && excuse.0 != Verdict::LooksReal {
            return ruling(
                Verdict::Unclear,
                "It has flaked, but an earlier attempt failed too and its log is missing.",
            );
        }
        excuse
    }

    fn by_history(&self, test: &Test, signature: &Signature, standing: RuleMatch) -> Ruling {
        let flakes = self.known.flakes(test.id.as_str());
        let examples = flakes.iter().rev().filter(|flake| flake.entry.run.ci.is_some());
        let examples = examples.filter_map(|flake| flake.entry.run.output.clone()).take(3).collect();
        // However many jobs and attempts of one run recovered, that is one occasion.
        let occasion =
            |flake: &Flake| flake.entry.run.ci.as_ref().map_or(flake.entry.run.id.clone(), |ci| ci.run_id.to_string());
        let times = flakes.iter().map(occasion).collect::<HashSet<_>>().len();
        let (verdict, evidence) = match (self.known.status(test.id.as_str(), signature), standing) {
            (_, RuleMatch::NewSignature(_)) if times == 0 => {
                (Verdict::LooksReal, "It is quarantined, but for another failure.")
            }
            (_, RuleMatch::Expired(_)) if times == 0 => {
                (Verdict::LooksReal, "Its quarantine has expired, and it has not been seen flaking.")
            }
            (FlakeStatus::VerifiedFixed, _) => (Verdict::LooksReal, "It has not flaked since its fix was verified."),
            (FlakeStatus::OtherSignature, _) => {
                (Verdict::LooksReal, "It has flaked before, but never with this signature.")
            }
            (FlakeStatus::OnlyOnThisBranch, _) => {
                (Verdict::Unclear, "It has flaked, but only on this branch, so the change may have brought the flake.")
            }
            (FlakeStatus::AgedOut, _) => (Verdict::Unclear, "It used to flake, but has long been clean."),
            (FlakeStatus::PassesOnlyAlone, _) => {
                (Verdict::Unclear, "It has flaked, but in its latest builds it passed only alone.")
            }
            (FlakeStatus::Known | FlakeStatus::OnOneOtherBranch, _) if times == 1 => {
                (Verdict::ProbablyFlaky, "It failed and then passed on the same code once before.")
            }
            (FlakeStatus::OnOneOtherBranch, _) => {
                (Verdict::ProbablyFlaky, "It has flaked on one other branch, but not on the default branch.")
            }
            (FlakeStatus::Known, _) => {
                let evidence = format!("It failed and then passed on the same code {times} times.");
                return Ruling(Verdict::KnownFlaky, evidence, examples);
            }
            _ => (Verdict::LooksReal, "It has never been seen flaking."),
        };
        Ruling(verdict, evidence.into(), examples)
    }

    /// Judges a job that named no failed test.
    fn job(&self, job: &FailedJob) -> Ruling {
        let results = &job.results;
        let same_fault = |other: &&FailedJob| other.name == job.name && other.results.category() == results.category();
        if job.is_policy_check {
            return ruling(
                Verdict::PolicyCheck,
                "It checks the pull request, not the code, so a re-run changes nothing.",
            );
        }
        if results.is_infrastructure() && results.has_weak_cause() {
            let why = format!("Its log hints at {}, but a bug can leave the same sign.", results.category());
            return ruling(Verdict::Unclear, &why);
        }
        if results.is_infrastructure() {
            return match self.failures.earlier.iter().find(same_fault) {
                Some(earlier) => {
                    citing(Verdict::Unclear, "An earlier attempt of this run met the same fault.", earlier)
                }
                None => ruling(
                    Verdict::Infrastructure,
                    &format!("Its cause lies outside the code: {}.", results.category()),
                ),
            };
        }
        let has_errors = results.parsed.iter().any(|(_, parsed)| !parsed.errors.is_empty());
        if results.category() != "build" && !has_errors {
            let why = if results.has_log {
                "The log names no failed test and no known cause."
            } else {
                "The job's log is missing."
            };
            return ruling(Verdict::Unclear, why);
        }
        let error = |results: &JobResults| {
            results.first_error().map(|line| Signature::of(&Attempt::new(Outcome::Failed, line)))
        };
        let mut alike = self.failures.on_default_branch.iter().filter(same_fault);
        match alike.find(|other| error(results).is_some() && error(&other.results) == error(results)) {
            Some(other) => {
                citing(Verdict::AlreadyFailing, "The default branch's latest run has the same error.", other)
            }
            None => ruling(Verdict::LooksReal, "The code does not build, load or pass its static checks."),
        }
    }
}

/// What else is wrong with a job whose failed tests might all be excused.
fn beside_tests(results: &JobResults) -> Option<Ruling> {
    let error =
        || ruling(Verdict::LooksReal, "Beside its failed tests, the job has an error that no test answers for.");
    Some(match OutputFault::find(results.parsed.iter().map(|(_, parsed)| parsed), results.unnamed_failures) {
        _ if results.category() == "build" => error(),
        None => return None,
        Some(OutputFault::UnnamedFailures(_)) => {
            ruling(Verdict::Unclear, "The log counts more failures than it names.")
        }
        Some(OutputFault::CutOff) => ruling(Verdict::Unclear, "The tests stopped before their summary."),
        Some(_) => error(),
    })
}

fn signature_of(test: &Test) -> Signature {
    let failures = || test.attempts.iter().rev().filter(|attempt| attempt.outcome.is_failure());
    let informative = failures().find(|attempt| attempt.message.is_some()).or(failures().next());
    Signature::of(informative.unwrap_or(&Outcome::Failed.into()))
}
