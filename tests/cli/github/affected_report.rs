//! `affected report`, from folders and from artifacts.

use flakehost_affected::results::{Check, FallbackKind, Plan, Selected};
use flakehost_report::json::Json;
use serde_json::Value;

use super::stand_in::*;
use super::{checkout, lines};
use crate::support::{Done, FLAKEHOST, Project};

const LABELS: [&str; 4] = ["--report-label", "selection", "--miss-label", "missed"];

fn plan(selected: usize, kind: Option<FallbackKind>) -> String {
    let selected = (0..selected).map(|n| Selected { id: format!("test_{n}"), reason: "changed".into() }).collect();
    let fallback = kind.map(|kind| kind.describe().into());
    Plan { selected, total: 10, fallback, fallback_kind: kind, ..Plan::default() }.to_json()
}

fn check(commit: &str, misses: &[&str]) -> String {
    let misses: Vec<String> = misses.iter().map(|&test| test.into()).collect();
    let (new_failures, flaky) = ([&misses[..], &["selected".into()]].concat(), vec!["wobbles".into()]);
    let (commit, changed) = (Some(commit.into()), vec!["rates.csv".into()]);
    Check { checked: true, rerun: true, misses, new_failures, flaky, commit, changed, ..Check::default() }.to_json()
}

fn checked(commit: &str, misses: &[&str]) -> Artifact {
    Artifact::zip("affected-linux", &[("check.json", &check(commit, misses))])
}

fn push(hours_ago: i64, commit: &str, misses: &[&str]) -> Run {
    Run::new(hours_ago, [Job::passed("test")]).artifact(checked(commit, misses))
}

/// Makes a report in a run of its own workflow that started so many hours ago, and ends that run as the report did.
fn report_at(github: &GitHub, project: &Project, hours_ago: i64) -> Done {
    let own = Run { workflow: "Report".into(), finished: false, ..Run::new(hours_ago, [Job::running("report")]) };
    let mut command = project.command(FLAKEHOST);
    let done =
        Done::of(command.env("GITHUB_RUN_ID", github.add(own)).args(["affected", "report", "--json"]).args(LABELS));
    let mut world = github.world();
    let own = world.runs.last_mut().unwrap();
    (own.finished, own.attempts[0][0].conclusion) = (true, if done.code == Some(0) { "success" } else { "failure" });
    done
}

fn missed(report: &Value) -> Vec<String> {
    lines(&report["misses"], &["test"])
}

#[test]
fn a_folder_of_runs_gives_a_row_for_each_name_and_asks_github_nothing() {
    let (github, project) = checkout();
    let unchecked = Check { unchecked_kind: Some(FallbackKind::NoBase), ..Check::default() }.to_json();
    for (file, text) in [
        ("1/linux/plan.json", plan(1, None)),
        ("1/windows/plan.json", plan(0, Some(FallbackKind::NoRecording))),
        ("2/linux/plan.json", format!("\u{feff}{}", plan(4, None).replace('\n', "\r\n"))),
        ("3/linux/plan.json", plan(10, Some(FallbackKind::ConfigChanged))),
        ("4/linux/check.json", check("a1b2c3d4e5", &["t.py::test_tax"])),
        ("5/linux/check.json", unchecked),
        ("6/check.json", check("f6e5d4c3b2", &[])),
    ] {
        project.write(&format!("runs/{file}"), text);
    }
    let report =
        project.flakehost(&["affected", "report", "--dir", "runs", "--json", "--miss-label", ""]).expect(0).json();
    let selections = lines(&report["pull_requests"], &["name", "runs", "selected_share", "without_recording"]);
    assert_eq!(selections, ["linux 3 0.5 0", "windows 1 1.0 1"]);
    let checks = lines(&report["pushes"], &["name", "runs", "checked", "new_failures", "flaky", "misses"]);
    assert_eq!(checks, ["linux 2 1 2 1 1", "results 1 1 1 1 0"]);
    let text = project.flakehost(&["affected", "report", "--dir", "runs"]).expect(0).stdout;
    let snapshots = crate::support::repository().join("snapshots");
    insta::with_settings!({ snapshot_path => snapshots, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("affected-report", text);
    });
    assert!(github.take_requests().is_empty());

    project.write("runs/7/check.json", "{").write("runs/8/plan.json", plan(1, None).replace("/v1", "/v2"));
    let done = project.flakehost(&["affected", "report", "--dir", "runs"]).expect(2);
    done.says("7/check.json is not what").says("Upgrade flakehost").says("t.py::test_tax");
    project.flakehost(&["affected", "report", "--dir", ".git"]).expect(2).says("no results in .git");
}

#[test]
fn each_report_takes_over_where_the_last_successful_one_started() {
    let (github, project) = checkout();
    github.add(push(80, "a", &["before the first period"]));
    github.add(push(60, "b", &["first"]));
    github.add(push(30, "c", &["second"]));
    github.add(Run { finished: false, ..push(29, "d", &["unfinished"]) });
    assert_eq!(missed(&report_at(&github, &project, 48).expect(0).json()), ["first"]);

    github.fail("/zip", 1, Fault::Status(404));
    let failed = report_at(&github, &project, 24).expect(2).says("the next report covers these runs").json();
    assert!(failed["undownloaded"][0].as_str().unwrap().contains("affected-linux") && failed["comment"].is_null());

    github.add(push(5, "e", &["third"]));
    github.add(Run::new(4, [Job::passed("test")]).artifact(Artifact { expired: true, ..checked("f", &["expired"]) }));
    github.add(Run::new(4, [Job::passed("test")]).artifact(Artifact { name: "other".into(), ..checked("f", &["x"]) }));
    assert_eq!(missed(&report_at(&github, &project, 2).expect(0).json()), ["second", "third"]);
    assert_eq!(report_at(&github, &project, 0).expect(0).json()["runs"], 0);

    let world = github.world();
    assert_eq!(
        world.issues.iter().map(|issue| &*issue.labels[0]).collect::<Vec<_>>(),
        ["missed", "selection", "missed", "missed"]
    );
    assert_eq!(world.comments.iter().map(|comment| comment.issue).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_first_report_that_failed_is_made_good() {
    let (github, project) = checkout();
    github.add(push(40, "a", &["test_tax"]));
    github.world().denied = vec!["issues=write"];
    assert_eq!(missed(&report_at(&github, &project, 30).expect(2).json()), ["test_tax"]);
    github.world().denied.clear();
    assert_eq!(missed(&report_at(&github, &project, 1).expect(0).json()), ["test_tax"]);
}

#[test]
fn a_run_that_is_rerun_counts_once_and_keeps_its_miss() {
    let (github, project) = checkout();
    let again = |run: Run| run.rerun([Job::passed("test")]).artifact(Artifact { attempt: 1, ..checked("a", &[]) });
    github.add(again(push(3, "a", &["test_tax"])));
    // Its first attempt ended before the period, and its second within it.
    github.add(again(Run { created: ago(24) - jiff::SignedDuration::from_mins(15), ..push(0, "b", &["reported"]) }));
    github.add(Run { workflow: "Docs".into(), ..push(1, "c", &["elsewhere"]) });
    let report = project.flakehost(&["affected", "report", "--json", "--workflow", "ci.yml"]).expect(0).json();
    assert_eq!((lines(&report["pushes"], &["runs"]), missed(&report)), (vec!["2".into()], vec!["test_tax".into()]));
    assert!(github.world().issues.is_empty(), "without a label, nothing is posted");
}

#[test]
fn a_missed_test_gets_one_issue_ever_and_its_name_stays_text() {
    let (github, project) = checkout();
    github.world().drops_labels = true;
    let test = "t.py::test[@team `x` <b>\n::error::y]";
    let report = || project.flakehost(&[&["affected", "report", "--dir", "runs"], &LABELS[..]].concat()).expect(0);
    project.write("runs/1/check.json", check("a1", &[test])).write("runs/2/check.json", check("b2", &[test]));
    github.fail("POST", 1, Fault::DropReply);
    report().says("2 times");
    let first = github.world().issues.clone();
    let body = first[0].body.as_ref().unwrap();
    assert!(body.contains("`` t.py::test[@team `x` <b> ::error::y] `` newly failed") && body.contains("`rates.csv`"));
    assert_eq!((&*first[0].title, first.len()), ("Test selection missed t.py::test[@team `x` <b> ::error::y]", 2));

    github.world().issues[0].open = false;
    report();
    assert_eq!(github.world().comments.len(), 1);
    project.write("runs/3/check.json", check("c3", &[test]));
    report();
    report();
    let world = github.world();
    assert_eq!((world.issues.len(), world.comments.iter().map(|c| c.issue).collect()), (2, vec![2, 1, 2]));
}

#[test]
fn a_fork_can_neither_open_issues_nor_hold_up_the_reports() {
    let (github, project) = checkout();
    let of_fork = |run: Run| Run { fork: Some("guest/shop".into()), ..run.pull_request("main") };
    github.add(of_fork(push(3, "a", &["made up"])));
    github
        .add(of_fork(Run::new(2, [Job::passed("test")]).artifact(Artifact::zip("affected-x", &[("plan.json", "[")]))));
    let report = report_at(&github, &project, 0).expect(0).json();
    assert!(report["misses"][0]["issue"].is_null() && report["unreadable"][0].is_string());
    assert_eq!(github.world().issues.len(), 1);
    assert!(github.world().comments[0].body.contains("from a fork"));
}

#[test]
fn a_flood_of_misses_opens_a_bounded_number_of_issues() {
    let (github, project) = checkout();
    let tests: Vec<String> = (0..2000).map(|n| format!("tests/test_everything.py::test_number_{n}")).collect();
    github.add(push(1, "a", &tests.iter().map(String::as_str).collect::<Vec<_>>()));
    report_at(&github, &project, 0).expect(0).says("opened 30 issues; 1970 more misses are only listed");
    assert_eq!(github.world().issues.len(), 31);
    assert!(github.world().comments[0].body.contains("The rest is left out"));
}

#[test]
fn a_green_run_whose_report_failed_covers_nothing() {
    let (github, project) = checkout();
    github.add(push(9, "a1", &["t.py::test_tax"]));
    let allowed = Run::new(5, [Job::failed("report", "")]);
    github.add(Run { workflow: "Report".into(), conclusion: Some("success"), ..allowed });
    assert_eq!(missed(&report_at(&github, &project, 1).expect(0).json()), ["t.py::test_tax"]);
}

#[test]
fn full_issues_hold_up_no_report() {
    let (github, project) = checkout();
    github.add(push(9, "a1", &["t.py::test_tax"]));
    report_at(&github, &project, 8).expect(0);
    [1, 2].into_iter().for_each(|number| github.world().fill_with_comments(number));
    for hours in [6, 3] {
        github.add(push(hours, &format!("b{hours}"), &["t.py::test_tax"]));
        let report = report_at(&github, &project, hours - 1).expect(0).json();
        assert!(report["comment"].as_str().unwrap().contains("/issues/3#"), "{report}");
    }
    assert_eq!(github.world().issues.iter().map(|issue| issue.open).collect::<Vec<_>>(), [true, false, true]);
}
