//! The JSON of each kind of reply, with every field that GitHub's OpenAPI description requires.

use serde_json::{Value, json};

use super::world::{Artifact, Comment, Issue, JOB_TIME, Job, Pull, Run, World};

pub const REPOSITORY_ID: u64 = 4242;
/// A job's check run has an id of its own here, to catch a client that takes them for one.
pub const CHECK_RUN_OFFSET: u64 = 500_000;
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Gives each of the fields named in `names` this value.
fn fill(mut object: Value, names: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    names.split_whitespace().for_each(|name| object[name] = value.clone());
    object
}

/// Adds `url`, and `NAME_url` for each name, as addresses that no client should follow.
fn links(object: Value, names: &str) -> Value {
    let names: String = names.split_whitespace().map(|name| format!(" {name}_url")).collect();
    fill(object, &format!("url{names}"), "https://unused.invalid/")
}

fn entity(id: u64, object: Value, link_names: &str) -> Value {
    links(fill(fill(object, "id", id), "node_id", "N"), link_names)
}

fn dated(object: Value) -> Value {
    fill(object, "created_at updated_at", LONG_AGO)
}

fn web(world: &World, path: &str) -> String {
    format!("https://github.com/{}/{path}", world.name)
}

fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    let names =
        "avatar events followers following gists html organizations received_events repos starred subscriptions";
    entity(1, json!({ "login": login, "type": kind, "gravatar_id": null, "site_admin": false }), names)
}

pub fn profile(login: &str) -> Value {
    let profile = fill(dated(user(login)), "name company blog location email hireable bio", Value::Null);
    fill(fill(profile, "public_repos public_gists followers following", 0), "user_view_type", "public")
}

fn repository(world: &World, fork: Option<&str>) -> Value {
    let full_name = fork.unwrap_or(&world.name);
    let (owner, name) = full_name.split_once('/').unwrap();
    let repository = json!({
        "name": name, "full_name": full_name, "owner": user(owner), "private": false, "fork": fork.is_some(),
        "description": null,
    });
    let names = "archive assignees blobs branches collaborators comments commits compare contents contributors \
                 deployments downloads events forks git_commits git_refs git_tags hooks html issue_comment issue_events \
                 issues keys labels languages merges milestones notifications pulls releases stargazers statuses \
                 subscribers subscription tags teams trees";
    entity(REPOSITORY_ID + u64::from(fork.is_some()), repository, names)
}

pub fn full_repository(world: &World, fork: Option<&str>) -> Value {
    let full = fill(dated(links(repository(world, fork), "clone git ssh svn")), "pushed_at", LONG_AGO);
    let full = fill(full, "has_downloads has_projects has_wiki has_pages has_discussions archived disabled", false);
    let full =
        fill(fill(full, "homepage language mirror_url license", Value::Null), "has_issues", !world.issues_disabled);
    let counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count \
                  network_count subscribers_count";
    fill(fill(full, counts, 0), "default_branch", "main")
}

pub fn workflow(run: &Run) -> Value {
    let workflow =
        json!({ "name": run.workflow_name(), "path": format!(".github/workflows/{}", run.file()), "state": "active" });
    entity(run.workflow_id(), dated(workflow), "html badge")
}

pub fn run(world: &World, run: &Run, attempt: usize) -> Value {
    let finished = run.finished || attempt + 1 < run.attempts.len();
    let side = |branch: &str, sha: &str| json!({ "ref": branch, "sha": sha, "repo": links(json!({ "id": REPOSITORY_ID, "name": "shop" }), "") });
    // A fork's run lists no pull request.
    let pulls =
        world.pulls.iter().filter(|pull| run.fork.is_none() && pull.fork.is_none() && pull.branch == run.branch);
    let pulls = pulls.map(|pull| {
        let (head, base) = (side(&pull.branch, &pull.sha), side("main", "0"));
        links(json!({ "id": pull.number, "number": pull.number, "head": head, "base": base }), "")
    });
    let mut body = json!({
        "name": run.name(), "display_title": "A change", "run_number": 1, "run_attempt": attempt + 1,
        "path": format!(".github/workflows/{}", run.file()), "workflow_id": run.workflow_id(), "event": run.event,
        "status": if finished { "completed" } else { "in_progress" },
        "conclusion": finished.then(|| run.conclusion_of(attempt)),
        "head_branch": run.branch, "head_sha": run.sha, "head_commit": null,
        "created_at": run.created, "run_started_at": run.started(attempt), "updated_at": run.started(attempt) + JOB_TIME,
        "html_url": web(world, &format!("actions/runs/{}", run.id)), "pull_requests": pulls.collect::<Value>(),
    });
    body["repository"] = repository(world, None);
    body["head_repository"] = repository(world, run.fork.as_deref());
    entity(run.id, body, "jobs logs check_suite cancel rerun artifacts workflow")
}

pub fn job(world: &World, run: &Run, attempt: usize, job: &Job) -> Value {
    let step = |number, name: &str, conclusion| json!({ "number": number, "name": name, "status": "completed", "conclusion": conclusion });
    let steps = job.step.iter().flat_map(|name| [step(1, "Set up job", "success"), step(4, name, job.conclusion)]);
    let body = json!({
        "run_id": run.id, "run_attempt": attempt + 1, "head_sha": run.sha, "head_branch": run.branch,
        "workflow_name": run.name(), "name": job.name,
        "status": if job.conclusion.is_empty() { "in_progress" } else { "completed" },
        "conclusion": Some(job.conclusion).filter(|conclusion| !conclusion.is_empty()),
        "created_at": run.started(attempt), "started_at": run.started(job.ran_in),
        "completed_at": run.started(job.ran_in) + JOB_TIME, "labels": [job.runs_on], "steps": steps.collect::<Value>(),
        "html_url": web(world, &format!("actions/runs/{}/job/{}", run.id, job.id)),
        "check_run_url": format!("{}/repos/{}/check-runs/{}", world.api, world.name, job.id + CHECK_RUN_OFFSET),
    });
    entity(job.id, fill(body, "runner_id runner_name runner_group_id runner_group_name", Value::Null), "run")
}

pub fn annotation(message: &str) -> Value {
    let note = json!({ "path": ".github", "blob_href": "", "annotation_level": "failure", "message": message });
    fill(fill(note, "start_line end_line", 1), "start_column end_column title raw_details", Value::Null)
}

pub fn artifact(run: &Run, artifact: &Artifact) -> Value {
    let body = json!({
        "name": artifact.name, "size_in_bytes": artifact.bytes.len(), "expired": artifact.expired,
        "created_at": run.started(artifact.attempt) + JOB_TIME / 2, "expires_at": null, "updated_at": null,
    });
    entity(artifact.id, body, "archive_download")
}

pub fn issue(world: &World, issue: &Issue) -> Value {
    let mut body = json!({
        "number": issue.number, "title": issue.title, "body": issue.body, "user": user(&issue.author),
        "labels": issue.labels.iter().map(|name| json!({ "name": name })).collect::<Value>(),
        "state": if issue.open { "open" } else { "closed" }, "locked": false, "comments": 0,
        "html_url": web(world, &format!("issues/{}", issue.number)),
    });
    if issue.is_pull {
        body["pull_request"] = links(json!({}), "diff html patch");
    }
    let mut body = fill(dated(body), "assignee closed_at milestone", Value::Null);
    if let Some((at, reason)) = issue.closed.as_ref().filter(|_| !issue.open) {
        (body["closed_at"], body["state_reason"]) = (json!(format!("{at:.0}")), json!(reason));
    }
    entity(issue.number, body, "comments events labels repository")
}

pub fn comment(world: &World, comment: &Comment) -> Value {
    let html_url = web(world, &format!("issues/{}#issuecomment-{}", comment.issue, comment.id));
    entity(
        comment.id,
        dated(json!({ "body": comment.body, "user": user(&comment.author), "html_url": html_url })),
        "issue",
    )
}

pub fn pull(world: &World, pull: &Pull) -> Value {
    let side = |fork: Option<&str>, branch: &str, sha: &str| {
        let label = format!("{}:{branch}", fork.unwrap_or(&world.name).split('/').next().unwrap());
        json!({ "label": label, "ref": branch, "sha": sha, "repo": full_repository(world, fork), "user": null })
    };
    let related = "comments commits statuses html issue review_comments review_comment self";
    let body = json!({
        "number": pull.number, "state": "open", "locked": false, "title": "A change", "labels": [],
        "author_association": "NONE", "_links": fill(json!({}), related, json!({ "href": "" })),
        "head": side(pull.fork.as_deref(), &pull.branch, &pull.sha), "base": side(None, "main", "0"),
    });
    let body =
        fill(dated(body), "assignee body closed_at merge_commit_sha merged_at milestone user auto_merge", Value::Null);
    entity(pull.number, body, "comments commits diff html issue patch review_comment review_comments statuses")
}
