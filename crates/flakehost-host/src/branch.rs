//! Which branch is under test and which is the default, as the CI service or git says.

use std::path::Path;

use flakehost_core::known::{MERGE_QUEUE, Scope};

use crate::ci::{github_event, variable};
use crate::git;

/// The variables that name a pull request's own branch: on GitHub, GitLab and Jenkins.
const PULL_REQUEST_BRANCH: [&str; 3] = ["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CHANGE_BRANCH"];
/// Those that name the branch or tag of any build: on GitHub, GitLab, Buildkite and CircleCI.
const BRANCH: [&str; 4] = ["GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH", "CIRCLE_BRANCH"];
/// Those that say that it is a pull request's: on Buildkite, and for a fork on CircleCI.
const PULL_REQUEST: [&str; 2] = ["BUILDKITE_PULL_REQUEST", "CIRCLE_PR_NUMBER"];
const DEFAULT_BRANCH: [&str; 2] = ["CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH"];
/// Stands for every commit that is checked out with no branch, and is not on the default branch.
const DETACHED: &str = "(detached)";

/// The branch under test in `dir`. None when neither CI nor git can tell.
pub(crate) fn current(dir: &Path) -> Option<String> {
    if let Some(branch) = variable(&PULL_REQUEST_BRANCH) {
        return Some(scope(dir).name_of_change(branch));
    }
    let on_github = || Some(variable(&["GITHUB_REF"])?.trim_start_matches("refs/heads/").to_owned());
    let on_jenkins = || {
        let branch = variable(&["JENKINS_URL"]).and(variable(&["BRANCH_NAME", "GIT_BRANCH"]))?;
        Some(branch.trim_start_matches("origin/").to_owned())
    };
    let of_build = variable(&BRANCH).or_else(on_github).or_else(on_jenkins);
    if let Some(branch) = of_build.clone().filter(|_| variable(&PULL_REQUEST).is_some()) {
        return Some(scope(dir).name_of_change(branch));
    }
    if of_build.as_ref().is_some_and(|branch| branch.starts_with("gh-readonly-queue/")) {
        return Some(MERGE_QUEUE.into());
    }
    // Such a workflow belongs to the default branch, and may have checked out the code of the run that set it off.
    let trigger = &github_event()["workflow_run"];
    if let (Some(branch), Some(commit)) = (trigger["head_branch"].as_str(), trigger["head_sha"].as_str())
        && git::run(dir, &["rev-parse", "HEAD"]).is_ok_and(|head| head.trim() == commit)
    {
        return Some(if trigger["event"] == "push" { branch.into() } else { scope(dir).name_of_change(branch.into()) });
    }
    let of_checkout = || symbolic_ref(dir, "HEAD", "refs/heads/").or_else(|| detached(dir));
    match of_build {
        Some(branch) if has_other_code(dir, &branch) => {
            Some(scope(dir).name_of_change(of_checkout().unwrap_or(DETACHED.into())))
        }
        of_build => of_build.or_else(of_checkout),
    }
}

/// A workflow that a comment or a person sets off runs as the default branch, and often checks out a pull request.
fn has_other_code(dir: &Path, branch: &str) -> bool {
    let tests_its_ref = variable(&["GITHUB_EVENT_NAME"]).is_none_or(|event| ["push", "schedule"].contains(&&*event));
    if tests_its_ref || !scope(dir).is_default_branch(branch) {
        return false;
    }
    let is_head = |commit: &String| git::run(dir, &["rev-parse", "HEAD"]).map_or(true, |head| head.trim() == commit);
    let own = variable(&["GITHUB_SHA"]);
    !own.as_ref().is_some_and(is_head) && detached(dir).map_or(own.is_some(), |holder| holder != branch)
}

/// The default branch, and the one under test in `dir`.
pub fn checked_out(dir: &Path) -> Scope {
    let mut scope = scope(dir);
    scope.branch = current(dir);
    scope
}

/// A scope that knows only the default branch.
pub(crate) fn scope(dir: &Path) -> Scope {
    let on_github = || github_event()["repository"]["default_branch"].as_str().map(str::to_owned);
    let mut scope = Scope::default();
    scope.default_branch = (variable(&DEFAULT_BRANCH).or_else(on_github))
        .or_else(|| symbolic_ref(dir, "refs/remotes/origin/HEAD", "refs/remotes/origin/"));
    scope
}

fn symbolic_ref(dir: &Path, name: &str, prefix: &str) -> Option<String> {
    Some(git::run(dir, &["symbolic-ref", "--quiet", name]).ok()?.trim().strip_prefix(prefix)?.to_owned())
}

fn detached(dir: &Path) -> Option<String> {
    let names = scope(dir).default_branch.map_or(vec!["main".into(), "master".into()], |name| vec![name]);
    let refs =
        names.iter().flat_map(|name| ["heads", "remotes/origin"].map(|kind| (name, format!("refs/{kind}/{name}"))));
    let mut refs =
        refs.filter(|(_, full)| git::run(dir, &["show-ref", "--verify", "--quiet", full]).is_ok()).peekable();
    refs.peek()?;
    let holding = refs.find(|(_, full)| git::run(dir, &["merge-base", "--is-ancestor", "HEAD", full]).is_ok());
    Some(holding.map_or(DETACHED.into(), |(name, _)| name.clone()))
}
