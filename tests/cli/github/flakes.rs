//! The issues that `track` keeps for the ledger's flakes.

use flakehost::core::{Note, Rename, Revision, Verification};
use jiff::{Timestamp, ToSpan};

use super::lines;
use super::stand_in::*;
use crate::support::{Project, shop};

fn weeks() -> (GitHub, Project) {
    let github = GitHub::start();
    let project = github.serve(shop::weeks()).env("GITHUB_REPOSITORY", "acme/shop");
    (github, project)
}

/// What was done about each test, but for those that were left alone.
fn track(project: &Project, options: &[&str]) -> Vec<String> {
    let done = project.flakehost(&[&["track", "--json"], options].concat()).expect(0).json();
    let all = lines(&done["tests"], &["action", "id"]).into_iter();
    all.filter(|line| !line.starts_with("unchanged")).map(|line| line.replace(".py::test", "")).collect()
}

fn verify(project: &Project, test: &str) {
    let fix = Verification { test: test.into(), at: Timestamp::now(), clean_runs: 29, confidence: 0.95 };
    shop::writer(project).note(Note::Verification(fix)).unwrap();
}

/// Has a test fail and pass on a new commit, so many minutes from now.
fn flake(project: &Project, test: &str, minutes: i64) {
    for (number, message) in [Some("timed out"), None].into_iter().enumerate() {
        let mut run = shop::run(1000 + 2 * minutes as usize + number);
        (run.started, run.revision) = (Some(Timestamp::now() + minutes.minutes()), Some(Revision::commit("abc")));
        run.subset = true;
        shop::store(&mut shop::writer(project), run, vec![shop::test(test, message)]);
    }
}

#[test]
fn each_live_flake_above_the_threshold_gets_one_issue_and_the_worst_go_first() {
    let (github, project) = weeks();
    assert_eq!(track(&project, &["--dry-run", "--min-rate", "0.4"]), ["opened worse"]);
    assert!(github.world().issues.is_empty());
    assert_eq!(track(&project, &["--max-new", "2"]), ["opened worse", "opened steady", "waiting new"]);
    assert_eq!([track(&project, &[]), track(&project, &[])], [vec!["opened new"], vec![]]);

    let issue = github.world().issues[0].clone();
    assert_eq!((&*issue.title, &issue.labels), ("Flaky test: worse.py::test", &vec!["flaky-tests".to_owned()]));
    let filters = vec![(r"\d{4}-\d\d-\d\d \d\d:\d\d", "TIME")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(issue.body.unwrap()) });
}

#[test]
fn an_issue_closes_when_the_fix_is_verified_and_reopens_when_the_flake_returns() {
    let (github, project) = weeks();
    let only_worse = ["--min-rate", "0.4"];
    track(&project, &only_worse);
    github.world().issues[0].body.as_mut().unwrap().push_str("\r\nA note of ours.");
    verify(&project, "worse.py::test");
    assert_eq!([track(&project, &only_worse), track(&project, &only_worse)], [vec!["closed worse"], vec![]]);
    assert!(!github.world().issues[0].open);

    // Whoever reopens it has the last word, until there is news.
    github.world().issues[0].open = true;
    assert_eq!(track(&project, &only_worse), [""; 0]);
    github.world().issues[0].open = false;
    let rename =
        Rename { old: "worse.py".into(), new: "moved.py".into(), at: Timestamp::now(), is_file: false, pulled: false };
    shop::writer(&project).note(Note::Rename(rename)).unwrap();
    flake(&project, "moved.py::test", 1);
    assert_eq!(track(&project, &only_worse), ["reopened moved"]);

    let issues = github.world().issues.clone();
    let comments = github.world().comments.clone();
    assert!(issues.len() == 1 && issues[0].open && issues[0].title.contains("moved.py"));
    assert!(issues[0].body.as_ref().unwrap().ends_with("A note of ours."));
    assert!(
        comments.len() == 2
            && comments[0].body.contains("with 29 clean runs")
            && comments[1].body.contains("flaked again")
    );
}

#[test]
fn an_issue_that_a_person_closed_reopens_only_for_a_later_flake_and_never_if_dismissed() {
    let (github, project) = weeks();
    track(&project, &["--max-new", "2"]);
    github.world().issues[0].close("completed");
    github.world().issues[1].close("not_planned");
    assert_eq!(track(&project, &["--max-new", "0"]), ["waiting new"]);
    flake(&project, "worse.py::test", 1);
    flake(&project, "steady.py::test", 2);
    assert_eq!(track(&project, &["--max-new", "0"]), ["reopened worse", "waiting new"]);
}

#[test]
fn a_stranger_s_marker_and_a_hostile_name_steer_nothing() {
    let github = GitHub::start();
    let project = github.serve(shop::hostile()).env("GITHUB_REPOSITORY", "acme/shop");
    let marker = format!("<!-- flakehost:flake {} -->", flakehost::core::digest([shop::HOSTILE[0]]));
    github.world().add_issue("stranger", "Mine", Some(&marker), &[]);
    assert_eq!([5, 0].map(|opened| track(&project, &["--min-flakes", "1"]).len() == opened), [true; 2]);
    let issues = github.world().issues.clone();
    assert!(issues[1..].iter().all(|issue| issue.body.as_ref().unwrap().matches("<!--").count() == 2));
    Project::new().flakehost(&["track"]).expect(2).says("flakehost ledger pull");
}
