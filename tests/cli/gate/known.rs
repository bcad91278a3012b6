//! A known flake costs one short retry, and only the team's history makes a flake known.

use super::{calls, gate, planned, replan};
use crate::support::Project;

/// A project whose `pay` has flaked on the default branch, and which has gone on to this plan on another.
fn after_a_flake(plan: &[&str]) -> Project {
    let project = planned(&["TP pay", &plan[1..].join("\n").replace("D ", "d ")], "");
    project.flakehost(&["run", "-n", "2"]).expect(3);
    project.sh("git checkout -qb change; rm \"$STATE\"/*").expect(0);
    replan(&project, plan);
    project
}

#[test]
fn a_known_flake_is_retried_once_beside_the_skipped_tests() {
    let project = after_a_flake(&["TP pay", "P adds", "S later"]);
    gate(&project, &["--fail-on-new-flakes"]).expect(0).says("it passed on attempt 2, alone, and is a known flake");
    assert_eq!(calls(&project), [".", "^(later|pay)$"]);
    gate(&after_a_flake(&["TP pay", "P adds", "D ships"]), &[]).expect(1).says("NameError");
}

#[test]
fn a_known_flake_with_another_signature_is_new() {
    let project = after_a_flake(&["NP pay", "P adds"]);
    gate(&project, &["--fail-on-new-flakes"]).expect(3);
    assert_eq!(calls(&project), [".", "^(pay)$", "."]);
}

#[test]
fn a_known_flake_that_passes_only_alone_counts_as_new_after_two_builds() {
    let project = after_a_flake(&["O pay", "P adds"]);
    assert_eq!([(); 4].map(|()| gate(&project, &[]).code.unwrap()), [0, 0, 1, 1]);
}

#[test]
fn a_verified_fix_is_no_longer_excused() {
    let project = after_a_flake(&["P pay", "P adds"]);
    project.flakehost(&["verify", "pay", "--rate", "0.9"]).expect(0);
    replan(&project, &["O pay", "P adds"]);
    gate(&project, &[]).expect(1);
}

#[test]
fn a_change_cannot_make_its_own_flake_known_however_its_branch_is_named() {
    let flaky = "TPTPTPTP pay";
    let twice = |project: &Project| [(); 2].map(|()| gate(project, &["--fail-on-new-flakes"]).code.unwrap());
    for checkout in ["git checkout -qb change", "git checkout -q --detach"] {
        let project = planned(&["P pay"], "");
        project.sh(checkout).expect(0);
        replan(&project, &[flaky]);
        assert_eq!(twice(&project), [3, 3], "{checkout}");
    }
    for (name, branch, second) in [
        ("GITHUB_HEAD_REF", "main", 3),
        ("GITHUB_REF_NAME", "change", 3),
        ("CI_DEFAULT_BRANCH", "trunk", 3),
        ("CIRCLE_BRANCH", "main", 0),
    ] {
        assert_eq!(twice(&planned(&[flaky], "").env(name, branch)), [3, second], "{name}");
    }
}

#[test]
fn a_pull_request_cannot_make_its_flake_known_through_the_merge_queue_or_a_comment() {
    let own = "GITHUB_HEAD_REF=change";
    let queued = |entry| format!("GITHUB_EVENT_NAME=merge_group GITHUB_REF_NAME=gh-readonly-queue/main/pr-7-{entry}");
    for builds in
        [[own, &queued("a"), &queued("b")], ["GITHUB_EVENT_NAME=issue_comment GITHUB_REF_NAME=main", own, own]]
    {
        let project = planned(&["P pay"], "");
        project.sh("git checkout -qb change").expect(0);
        replan(&project, &["TPTPTP pay"]);
        for variables in builds {
            project.sh(&format!("CI=true {variables} flakehost gate --fail-on-new-flakes")).expect(3);
        }
    }
    let project = planned(&["TPTP pay"], "").env("GITHUB_EVENT_NAME", "issue_comment").env("GITHUB_REF_NAME", "main");
    assert_eq!([(); 2].map(|()| gate(&project, &["--fail-on-new-flakes"]).code.unwrap()), [3, 0]);
}

#[test]
fn an_edit_that_git_status_hides_is_another_revision() {
    let submodule = "git init -q ../lib && touch ../lib/a && git -C ../lib add . && git -C ../lib commit -qm a &&
        git -c protocol.file.allow=always submodule -q add ../lib && git config submodule.lib.ignore dirty &&
        git commit -qm lib";
    for (hide, file) in [
        ("git update-index --skip-worktree a", "a"),
        ("git update-index --assume-unchanged a", "a"),
        (submodule, "lib/a"),
    ] {
        let project = planned(&["TTP pay"], "");
        project.write("a", "").commit();
        project.sh(hide).expect(0);
        project.flakehost(&["run", "-n", "2"]).expect(1);
        project.write(file, "the fix").flakehost(&["run", "-n", "2"]).expect(0);
        assert_eq!(project.flakehost(&["analyze", "--json"]).json()["tests"][0]["verdict"], "fixed", "{hide}");
    }
}
