//! The commands when GitHub, the token or the network lets them down.

use super::stand_in::*;
use super::{checkout, lines};
use crate::support::Project;

#[test]
fn a_scan_rides_out_limits_errors_dropped_connections_and_a_rename() {
    let (github, project) = checkout();
    github.add(flake(3, "test_pay"));
    github.world().former_name = Some("acme/shop".into());
    github.world().name = "acme/store".into();
    github.fail("/actions/runs?", 1, Fault::PrimaryLimit(0));
    github.fail("/actions/runs?", 1, Fault::SecondaryLimit(Some(1)));
    github.fail("/jobs?", 1, Fault::Status(502));
    github.fail("/logs", 1, Fault::Drop);
    github.fail("/annotations", 1, Fault::CutReply);
    let done = project.flakehost(&["scan", "--json"]).expect(3).says("waiting 1 s for GitHub's rate limit");
    assert_eq!(
        (&done.json()["repository"], done.json()["tests"][0]["failures"].as_u64()),
        (&"acme/store".into(), Some(1))
    );
    assert!(github.world().faults.is_empty());
}

#[test]
fn a_day_of_over_a_thousand_runs_is_read_to_its_start() {
    let (github, project) = checkout();
    github.add(flake(23, "test_pay"));
    let start = ago(22);
    for n in 0..1100 {
        github.add(Run { created: start + jiff::SignedDuration::from_secs(n * 5), ..Run::new(0, []) });
    }
    let found = project.flakehost(&["scan", "--json", "--days", "1"]).expect(3).json();
    assert_eq!(found["summary"]["runs"], 1101);
}

#[test]
fn a_scan_that_gives_up_resumes_without_asking_twice() {
    let (github, project) = checkout();
    let older = github.add(flake(9, "test_old"));
    github.add(flake(3, "test_new"));
    github.fail(&format!("/runs/{older}/jobs"), 1, Fault::PrimaryLimit(600));
    project.flakehost(&["scan", "--max-wait", "10s"]).expect(2).says("raise --max-wait");
    assert_eq!(project.flakehost(&["scan", "--json"]).expect(3).json()["tests"].as_array().unwrap().len(), 2);
    assert_eq!(github.take_requests().iter().filter(|seen| seen.line.ends_with("/logs")).count(), 4);
}

#[test]
fn an_expired_log_or_a_missing_permission_costs_only_its_part_of_the_answer() {
    let (github, project) = checkout();
    let expired = Job { log_expired: true, ..failing("old", "test_gone") };
    github.add(Run::new(9, [expired, Job::lost("docs")]).rerun(["old", "docs"].map(Job::passed)));
    github.add(flake(3, "test_pay"));
    github.world().denied = vec!["checks=read", "contents=read"];
    let done = project.flakehost(&["scan", "--json"]).expect(3);
    assert_eq!(done.stderr.matches("the token needs the permission `checks: read`").count(), 1, "{}", done.stderr);
    assert_eq!(lines(&done.json()["jobs"], &["job", "cause"]), ["docs unknown", "old unknown"]);

    github.world().denied.clear();
    let found = project.flakehost(&["scan", "--json"]).expect(3).json();
    assert_eq!(lines(&found["jobs"], &["job", "cause"]), ["docs runner-lost", "old unknown"]);
    assert_eq!(found["summary"]["missing_logs"], 1);

    github.world().denied = vec!["actions=read"];
    project.flakehost(&["scan"]).expect(2).says("needs the permission `actions: read`");
}

#[test]
fn a_run_that_cannot_be_read_is_left_out_aloud() {
    let (github, project) = checkout();
    github.add(flake(3, "test_pay"));
    github.fail("/logs", 5, Fault::Status(500));
    project.flakehost(&["scan"]).expect(0).says("Runs that could not be read (scan again to add them): 1");
    project.flakehost(&["scan"]).expect(3);
}

#[test]
fn each_mistake_in_a_call_gets_its_next_step() {
    let github = GitHub::start();
    let project = github.serve(Project::new());
    project.flakehost(&["scan"]).expect(2).says("name it as OWNER/REPO");
    project.flakehost(&["scan", "acme/private"]).expect(2).says("check its name, and that the token may see it");
    project.flakehost(&["why", "7", "--repo", "acme/shop"]).expect(2).says("has no run 7");
    project.flakehost(&["why", "--repo", "acme/shop"]).expect(2).says("name the run");
    let with_password = github.url.replace("://", "://me:hunter2@");
    assert!(
        !project.flakehost(&["scan", "acme/shop", "--api-url", &with_password]).expect(2).stderr.contains("hunter2")
    );
    let done = project.env("GH_TOKEN", "stale-token").flakehost(&["scan", "acme/shop"]).expect(2).says("set GH_TOKEN");
    assert!(!done.stderr.contains("stale-token"));
}

#[cfg(unix)]
#[test]
fn the_token_comes_from_either_variable_or_from_gh() {
    let github = GitHub::start();
    let project = github.serve(Project::new());
    project.write("bin/gh", format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo {TOKEN}\n"));
    let scan = |variables: &str| {
        project.sh(&format!("chmod +x bin/gh; PATH=$PWD/bin:$PATH {variables} flakehost scan acme/shop"))
    };
    scan("GITHUB_TOKEN=wrong").expect(0);
    scan("GH_TOKEN= GITHUB_TOKEN=wrong").expect(2);
    scan("GH_TOKEN=").expect(0);
    scan(&format!("GH_TOKEN=wrong GH_ENTERPRISE_TOKEN={TOKEN}")).expect(0);
}

#[test]
fn no_secret_reaches_the_output_or_the_ledger_and_the_cache_can_be_turned_off() {
    let (github, project) = checkout();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let leaky = Job::failed("test", &pytest(&[("test_pay", &format!("AuthError: {secret} was refused"))]));
    github.add(Run::new(3, [leaky]).rerun([Job::passed("test")]));
    let done = project.flakehost(&["scan", "--no-cache", "-v"]).expect(3).says("AuthError");
    let written = [done.stdout, done.stderr, project.read(".flake/runs.jsonl")].concat();
    assert!(!written.contains(&secret) && !written.contains(TOKEN) && !project.outside("cache").exists());
    assert_eq!(github.world().tokens_sent_to_storage, 0);
}
