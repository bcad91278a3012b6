//! The issue that `track` keeps.

use flakehost::core::{Bisection, Commit, Note};

use super::stand_in::*;
use crate::support::{Done, Project, shop};

/// A stand-in whose token may not read contents, and a folder that is no checkout.
fn bare() -> (GitHub, Project) {
    let github = GitHub::start();
    github.world().denied = vec!["contents=read"];
    let project = github.serve(Project::new());
    (github, project)
}

fn track(project: &Project, run: &str) -> Done {
    project.flakehost(&["track", run, "--repo", "acme/shop", "--marker", "Browser step:"])
}

/// The first three cells of each row of an issue's table.
fn rows(github: &GitHub, number: usize) -> Vec<String> {
    let body = github.world().issues[number - 1].body.clone().unwrap();
    body.lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split(" | [run").next().unwrap()[2..].into())
        .collect()
}

#[test]
fn each_run_gets_a_comment_and_is_counted_once() {
    let (github, project) = bare();
    let browser = Job::failed("e2e", "Browser step: log in\nError: no button for @team <!-- x -->");
    let first = Run::new(9, [failing("test", "test_pay"), browser, Job::lost("docs"), Job::failed("ci-ok", "")]);
    let first = github.add(first.rerun(["test", "e2e", "docs", "ci-ok"].map(Job::passed)));
    assert_eq!(track(&project, &first).expect(0).says("Reported in").stderr, "");
    track(&project, &github.add(flake(3, "test_pay"))).expect(0);

    let issues = github.world().issues.clone();
    let comments = github.world().comments.clone();
    assert_eq!((issues.len(), comments.len(), &issues[0].labels), (1, 2, &vec!["flaky-tests".to_owned()]));
    let text = format!("{}\n\n=====\n\n{}", issues[0].body.as_ref().unwrap(), comments[0].body);
    let filters = vec![(r"\d{4}-\d\d-\d\d", "YYYY-MM-DD"), (r"rows \S+", "rows …")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(text) });

    github.take_requests();
    track(&project, &first).expect(0).says("Already reported");
    assert!(github.take_requests().iter().all(|seen| seen.line.starts_with("GET")));
}

#[test]
fn a_run_that_did_not_pass_on_re_run_writes_nothing() {
    let (github, project) = bare();
    let still_red = Run::new(3, [failing("a", "test_a"), failing("b", "test_b")]).rerun([Job::passed("a")]);
    let paperwork = Run::new(3, [Job::failed("changelog", "no entry")]).rerun([Job::passed("changelog")]);
    for run in [Run::new(3, [Job::passed("test")]), still_red, paperwork] {
        track(&project, &github.add(run)).expect(0).says("nothing to track");
    }
    track(&project, &github.add(Run { finished: false, ..flake(3, "test_a") })).expect(2).says("has not finished");
    assert!(github.world().issues.is_empty());
}

#[test]
fn a_team_s_own_issue_keeps_its_text_and_nobody_else_s_writing_counts() {
    let (github, project) = bare();
    let run = github.add(flake(3, "test_pay"));
    let forged = "<!-- flakehost:flaky-tests:start -->\n<!-- flakehost:flaky-tests:end -->";
    github.world().add_issue("stranger", "Flaky tests", Some(forged), &[]);
    github.world().add_pull(None, "topic", "abc");
    github.world().issues[1].labels.push("flaky-tests".into());
    let number = github.world().add_issue("maintainer", "Unreliable tests", Some("Our notes.\r\n"), &["flaky-tests"]);
    github.world().add_comment(number, "stranger", &format!("<!-- flakehost:track run={run} -->"));
    track(&project, &run).expect(0);
    assert_eq!(rows(&github, 3), ["`CI / test` | `t.py::test_pay` | 1"]);
    assert!(github.world().issues[2].body.as_ref().unwrap().starts_with("Our notes.\r\n"));
}

#[test]
fn an_issue_whose_label_was_dropped_is_found_and_a_lost_count_is_made_good() {
    let (github, project) = bare();
    github.world().drops_labels = true;
    github.fail("PATCH", 1, Fault::Status(422));
    track(&project, &github.add(flake(9, "test_pay"))).expect(2);
    assert!(rows(&github, 1).is_empty());
    let twin = github.world().comments[0].body.clone();
    github.world().add_comment(1, BOT, &twin);
    track(&project, &github.add(flake(3, "test_pay"))).expect(0);
    assert_eq!(rows(&github, 1), ["`CI / test` | `t.py::test_pay` | 2"]);
    assert_eq!(github.world().issues.len(), 1);
}

#[test]
fn issues_about_single_tests_are_left_alone() {
    let (github, project) = bare();
    for title in ["test_a flakes", "test_b flakes"] {
        github.world().add_issue("maintainer", title, None, &["flaky-tests"]);
    }
    track(&project, &github.add(flake(3, "test_pay"))).expect(0);
    assert_eq!(rows(&github, 3).len(), 1);
}

#[test]
fn a_huge_run_fits_both_limits() {
    let (github, project) = bare();
    let names: Vec<String> = (0..13).map(|n| format!("shard {n}")).collect();
    let tests: Vec<String> = (0..10).map(|n| format!("test_{n}[{}]", "x".repeat(600))).collect();
    let output = pytest(&tests.iter().map(|test| (test.as_str(), TIMEOUT)).collect::<Vec<_>>());
    let run = Run::new(3, Vec::from_iter(names.iter().map(|name| Job::failed(name, &output))));
    track(&project, &github.add(run.rerun(Vec::from_iter(names.iter().map(|name| Job::passed(name)))))).expect(0);
    assert!((90..=100).contains(&rows(&github, 1).len()));
}

#[test]
fn a_repository_without_issues_is_told_what_to_do() {
    let (github, project) = bare();
    github.world().issues_disabled = true;
    track(&project, &github.add(flake(3, "test_pay"))).expect(2).says("turn them on");
}

#[test]
fn the_comment_names_the_commit_that_a_bisection_found() {
    let (github, project) = bare();
    let tracked = project.flakehost(&["track", &github.add(flake(3, "test_pay")), "--repo", "acme/shop", "--json"]);
    let test = tracked.json()["jobs"][0]["tests"][0].as_str().unwrap().into();
    let culprit = Some(Commit { hash: "c0ffee1234".into(), author: "tests".into(), subject: "Ask @team".into() });
    let (at, good, bad) = (jiff::Timestamp::now(), "a".into(), "b".into());
    let bisection = Bisection { test, at, good, bad, culprit, probability: 0.97, runs: 40 };
    shop::writer(&project).note(Note::Bisection(bisection)).unwrap();

    track(&project, &github.add(flake(4, "test_pay"))).expect(0).says("Brought by c0ffee12");
    let comment = github.world().comments[1].body.clone();
    assert!(comment.contains("Brought by `c0ffee12` of `tests`") && comment.contains("`Ask @team`"), "{comment}");
}

#[test]
fn a_row_is_of_a_workflow_s_file_whatever_its_runs_are_called() {
    let (github, project) = bare();
    let titled = |title: &str| github.add(Run { title: Some(title.into()), ..flake(3, "test_pay") });
    // An issue with a row for each title.
    let row = |title: &str, times| {
        format!(
            "| `{title} / test` | `t.py::test_pay` | {times} | [run {}](https://x.example/), 2026-01-01 |\n",
            titled(title)
        )
    };
    let body = format!(
        "<!-- flakehost:flaky-tests:start -->\n{}{}<!-- flakehost:flaky-tests:end -->",
        row("Add tax", 1),
        row("Fix tax", 2)
    );
    github.world().add_issue(BOT, "Flaky tests", Some(&body), &["flaky-tests"]);
    for title in ["Drop tax", "Round tax"] {
        track(&project, &titled(title)).expect(0);
    }
    assert_eq!(rows(&github, 1), ["`CI / test` | `t.py::test_pay` | 5"]);

    let named = |file: &str| Run { workflow: file.into(), workflow_name: Some("Tests".into()), ..flake(2, "test_pay") };
    track(&project, &github.add(named("CI"))).expect(0);
    assert_eq!(rows(&github, 1), ["`Tests / test` | `t.py::test_pay` | 6"]);
    for file in ["Nightly", "CI"] {
        track(&project, &github.add(named(file))).expect(0);
    }
    let expected =
        ["`Tests (ci.yml) / test` | `t.py::test_pay` | 7", "`Tests (nightly.yml) / test` | `t.py::test_pay` | 1"];
    assert_eq!(rows(&github, 1), expected);
}

#[test]
fn a_full_issue_hands_its_count_to_a_new_one() {
    for (author, stays_open) in [(BOT, false), ("maintainer", true)] {
        let (github, project) = bare();
        let [first, second, third] = [9, 8, 7].map(|hours| github.add(flake(hours, "test_pay")));
        let number = github.world().add_issue(author, "Flaky tests", Some("Our notes."), &["flaky-tests"]);
        track(&project, &first).expect(0);
        github.world().fill_with_comments(number);
        track(&project, &second).expect(0).says("issues/2");
        track(&project, &first).expect(0).says("Already reported");
        project.flakehost(&["track", &third, "--repo", "acme/shop", "--issue", "1"]).expect(0).says("issues/2");

        assert_eq!(rows(&github, 2), ["`CI / test` | `t.py::test_pay` | 3"]);
        let issues = github.world().issues.clone();
        let old = issues[0].body.as_ref().unwrap();
        assert!(old.starts_with("Our notes.") && old.ends_with("-->\n\nContinued in #2."), "{old}");
        assert_eq!((issues.len(), issues[0].open), (2, stays_open));
    }
}
