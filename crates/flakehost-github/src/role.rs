//! Red jobs that ran no tests: roll-ups of other jobs' results, and policy checks such as of a pull request's title.

use flakehost_plugin::patterns;

use crate::api::{Job, Repo};

patterns! {
    /// `All checks passed`, `ci-ok`, `alls-green`, `Required checks`, `conclusion`, `CI status`
    ROLL_UP_NAME = r"(?ix)^(.*\ /\ )?(
        alls?[\ _-](required[\ _-])?((ci|checks?|jobs?|tests?|builds?)[\ _-])*(have[\ _-])?(green|good|ok|pass(ed)?|done|succe\w+|complete\w*)
        | (ci|checks?|tests?|builds?|pipeline|workflow|matrix|final|overall|merge|pr)[\ _-](ok|green|gate|status|results?|success|pass(ed)?|summary|done|complete\w*|required)([\ _-]check)?
        | (all[\ _-])?required([\ _-](status[\ _-])?(checks?|jobs?))?([\ _-]pass(ed)?)?
        | conclusion | roll-?up | results? | success | status([\ _-]check)?
    )$";
    /// `Run re-actors/alls-green@v1`, `"result": "failure"`, `One or more required jobs failed`
    ROLL_UP_LOG = r#"(?i)Run re-actors/alls-green|"result": ?"(failure|cancelled)"|\b(required|dependent|needed|upstream|one or more|some) jobs? (have |has )?(failed|did not (pass|succeed))"#;
    /// `Validate PR title`, `require-label`, `DCO`, `changelog`
    POLICY_NAME = r"(?ix)\b(
        (pr|pull[\ -]request)[\ -](title|description|body|template|labels?|size|checklist)
        | (semantic|conventional)[\ -](pr|pull[\ -]requests?|commits?|title) | commit-?lint | commit[\ -]messages?
        | (check|verify|validate|require[ds]?|enforce)[\ -](for[\ -])?(pr[\ -])?(title|labels?|milestone|approvals?|reviews?|changelog|changeset)
        | (title|labels?|milestone|approvals?|changelog|changeset)[\ -](check(er)?|required|enforcer|entry)
        | dco | cla(assistant)? | signed-off(-by)? | sign-?off | do[\ -]not[\ -]merge | linked[\ -]issue
    )\b | ^(changelog|changeset|labels?|wip|approval)$";
}

/// A job that only compares other jobs' results is done within this, set-up included.
const ROLL_UP_SECONDS: u64 = 30;
const ROLL_UP_LINES: usize = 3;

/// What a log alone suggests of a roll-up.
#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct RollUpHints {
    mentions_other_jobs: bool,
    nearly_silent: bool,
}

impl RollUpHints {
    pub fn of(raw_log: &str, failed_output: &str) -> Self {
        let lines = failed_output.lines().filter(|line| !line.trim().is_empty());
        Self {
            mentions_other_jobs: raw_log.len() < 100_000 && ROLL_UP_LOG.is_match(raw_log),
            nearly_silent: lines.take(ROLL_UP_LINES + 1).count() <= ROLL_UP_LINES,
        }
    }
}

/// Whether a job that named no test and no cause failed only because another of its attempt did.
pub(crate) fn is_roll_up(job: &Job, roll_up_hints: RollUpHints, jobs: &[Job]) -> bool {
    let red_others =
        || jobs.iter().filter(|other| other.attempt() == job.attempt() && other.name != job.name && other.is_red());
    let waited = || red_others().any(|other| other.completed_at.is_some() && other.completed_at <= job.started_at);
    let brief = job.seconds().is_some_and(|seconds| seconds <= ROLL_UP_SECONDS);
    let says_so = ROLL_UP_NAME.is_match(job.name.trim()) || roll_up_hints.mentions_other_jobs;
    (says_so && red_others().next().is_some()) || (brief && roll_up_hints.nearly_silent && waited())
}

/// Whether a job that named no test checks something that a person can change without a new commit.
pub(crate) fn is_policy_check(repo: &Repo, job: &Job) -> bool {
    let named = |name: &str| POLICY_NAME.is_match(&name.replace('_', "-"));
    // With `run-name`, a job has its run's title here, which may quote any commit.
    let names_workflow = |name: &str| named(name) && repo.workflows().iter().any(|workflow| workflow.name == name);
    named(&job.name) || job.failed_step().is_some_and(named) || job.workflow_name.as_deref().is_some_and(names_workflow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_jobs_are_not_taken_for_roll_ups_or_policy_checks() {
        for name in ["All checks passed", "ci-ok", "alls-green", "Required checks", "conclusion", "tests / CI Status"] {
            assert!(ROLL_UP_NAME.is_match(name), "{name}");
        }
        for name in ["Validate PR title", "require-label", "DCO", "changelog", "Semantic Pull Request"] {
            assert!(POLICY_NAME.is_match(name), "{name}");
        }
        for name in ["check", "all tests", "test (status)", "build", "clang", "label-printer tests", "changelog parser"]
        {
            assert!(!ROLL_UP_NAME.is_match(name) && !POLICY_NAME.is_match(name), "{name}");
        }
    }
}
