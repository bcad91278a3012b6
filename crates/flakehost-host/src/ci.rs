//! What the CI service says of this job: which it is, where its page is, and which pull request it tests.

use flakehost_core::{Provenance, Run};
use serde_json::Value;

/// A service, by the variables that it sets. Of several for one fact, the first that is set counts.
struct Service {
    name: &'static str,
    sign: &'static str,
    job: &'static [&'static str],
    url: &'static [&'static str],
    pull_request: &'static [&'static str],
}

const GITHUB: &str = "github";
const SERVICES: [Service; 5] = [
    Service { name: GITHUB, sign: "GITHUB_ACTIONS", job: &["GITHUB_JOB"], url: &[], pull_request: &[] },
    Service {
        name: "gitlab",
        sign: "GITLAB_CI",
        job: &["CI_JOB_NAME"],
        url: &["CI_JOB_URL", "CI_PIPELINE_URL"],
        pull_request: &["CI_MERGE_REQUEST_IID", "CI_EXTERNAL_PULL_REQUEST_IID"],
    },
    Service {
        name: "buildkite",
        sign: "BUILDKITE",
        job: &["BUILDKITE_LABEL", "BUILDKITE_STEP_KEY"],
        url: &["BUILDKITE_BUILD_URL"],
        pull_request: &["BUILDKITE_PULL_REQUEST"],
    },
    Service {
        name: "circleci",
        sign: "CIRCLECI",
        job: &["CIRCLE_JOB"],
        url: &["CIRCLE_BUILD_URL"],
        pull_request: &["CIRCLE_PR_NUMBER", "CIRCLE_PULL_REQUEST"],
    },
    Service {
        name: "jenkins",
        sign: "JENKINS_URL",
        job: &["JOB_NAME"],
        url: &["BUILD_URL"],
        pull_request: &["CHANGE_ID", "ghprbPullId"],
    },
];

/// The first of these variables that is set to more than a way of saying no.
pub(crate) fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !["", "false", "0"].contains(&value.as_str()))
}

/// The event that started a GitHub workflow, or null.
pub(crate) fn github_event() -> Value {
    let read = || serde_json::from_slice(&std::fs::read(variable(&["GITHUB_EVENT_PATH"])?).ok()?).ok();
    read().unwrap_or_default()
}

fn service() -> Option<&'static Service> {
    SERVICES.iter().find(|service| variable(&[service.sign]).is_some())
}

/// Whether any CI service is running this program, a known one or not.
pub fn is_ci() -> bool {
    variable(&["CI"]).is_some() || service().is_some()
}

/// This job, when its service is a known one.
pub(crate) fn provenance() -> Option<Box<Provenance>> {
    let (service, mut found) = (service()?, Box::<Provenance>::default());
    (found.service, found.job, found.url) = (service.name.into(), variable(service.job), variable(service.url));
    // CircleCI gives the pull request's address.
    found.pull_request = variable(service.pull_request).and_then(|text| text.rsplit('/').next()?.parse().ok());
    if service.name == GITHUB {
        let of_ref = || variable(&["GITHUB_REF"])?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok();
        found.pull_request = of_ref().or_else(|| github_event()["pull_request"]["number"].as_u64());
        found.url = github_run();
    }
    if let (Some(url), Some(job)) = (&mut found.url, variable(&["BUILDKITE_JOB_ID"])) {
        *url += &format!("#{job}");
    }
    Some(found)
}

/// The page of this attempt of the workflow's run. A job is not told the address of its own.
fn github_run() -> Option<String> {
    let server = variable(&["GITHUB_SERVER_URL"]).unwrap_or("https://github.com".into());
    let (repository, run) = variable(&["GITHUB_REPOSITORY"]).zip(variable(&["GITHUB_RUN_ID"]))?;
    let attempt = variable(&["GITHUB_RUN_ATTEMPT"]).map(|attempt| format!("/attempts/{attempt}")).unwrap_or_default();
    Some(format!("{server}/{repository}/actions/runs/{run}{attempt}"))
}

/// Whether this job tests a pull request from a fork.
pub fn is_fork() -> bool {
    let differ = |a: Option<String>, b: Option<String>| a.zip(b).is_some_and(|(a, b)| a != b);
    // One address may be for HTTPS and the other for SSH.
    let repository = |name| {
        let address = variable(&[name])?.to_lowercase();
        Some(address.trim_end_matches(".git").rsplit(['/', ':']).take(2).collect::<Vec<_>>().join("/"))
    };
    let pull = &github_event()["pull_request"];
    let [head, base] = ["head", "base"].map(|side| &pull[side]["repo"]);
    let on_github = match (
        head["full_name"].as_str(),
        base["full_name"].as_str().map(String::from).or(variable(&["GITHUB_REPOSITORY"])),
    ) {
        (Some(head), Some(base)) => !head.eq_ignore_ascii_case(&base),
        _ => head["fork"] == true,
    };
    on_github
        || differ(variable(&["CI_MERGE_REQUEST_SOURCE_PROJECT_ID"]), variable(&["CI_MERGE_REQUEST_PROJECT_ID"]))
        || differ(repository("BUILDKITE_PULL_REQUEST_REPO"), repository("BUILDKITE_REPO"))
        || variable(&["CIRCLE_PR_NUMBER", "CHANGE_FORK"]).is_some()
}

/// In CI, says of a run that is read from files which job and branch it is of. Elsewhere files may be from anywhere.
pub fn describe(run: &mut Run, dir: &std::path::Path) {
    if is_ci() {
        (run.in_ci, run.provenance, run.branch) = (true, provenance(), crate::branch::current(dir));
    }
}
