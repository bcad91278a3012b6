//! The record, run, check and report actions, with their own scripts run as GitHub would.

use std::collections::HashMap;

use crate::actions::action::{self, Ran};
use crate::actions::stand_in::{Artifact, GitHub, Job, Run, TOKEN};
use crate::support::Project;

/// The inputs that an action gave to another, if it used that one.
fn used<'a>(ran: &'a Ran, other: &str) -> Option<&'a HashMap<String, String>> {
    ran.used.iter().find(|(name, _)| name.starts_with(other)).map(|(_, inputs)| inputs)
}

/// A project whose flakehost prints its arguments, and then runs this script.
fn with_stand_in(script: &str) -> Project {
    let project = Project::new();
    project
        .write("stand-in", format!("#!/bin/sh\nprintf '%s\\n' \"$@\"\n{script}\n"))
        .sh("chmod +x stand-in")
        .expect(0);
    let binary = project.path("stand-in").display().to_string();
    project.env("FLAKEHOST_BIN", binary)
}

#[test]
fn a_recording_is_saved_only_from_the_default_branch_and_even_when_a_test_failed() {
    let project = with_stand_in("[ -e uncollectable ] || echo x >>\"$FLAKEHOST_RECORDINGS/recording\"; exit 1");
    let record = |with: &[(&str, &str)]| {
        action::run(&project, "record", &[&[("github.sha", "c0ffee"), ("github.run_attempt", "2")], with].concat())
    };
    let ran = record(&[]);
    let (restored, saved) = (used(&ran, "actions/cache/restore").unwrap(), used(&ran, "actions/cache/save").unwrap());
    assert_eq!(
        (ran.done.code, &*saved["key"], &saved["path"]),
        (Some(1), "flakehost-Linux--c0ffee-1-2", &restored["path"])
    );
    assert_eq!(restored["restore-keys"], "flakehost-Linux--c0ffee-\nflakehost-Linux--\n");
    assert_eq!(used(&ran, "actions/upload-artifact").unwrap()["name"], "affected-flakehost-Linux");
    assert!(used(&record(&[("github.server_url", "https://acme.ghe.com")]), "actions/upload-artifact").is_some());
    let on_server = record(&[("github.server_url", "https://git.example.com")]);
    assert_eq!(
        (used(&on_server, "actions/upload-artifact"), &on_server.outputs["artifact"]),
        (None, &ran.outputs["artifact"])
    );
    on_server.done.says("actions/upload-artifact@v3");

    for (with, is_saved) in [
        (&[("github.event_name", "schedule"), ("github.event.repository.default_branch", "")][..], true),
        (&[("github.ref", "refs/heads/topic")], false),
        (&[("github.ref", "refs/tags/main")], false),
        (&[("github.event_name", "pull_request_target")], false),
        (&[("github.event_name", "workflow_run")], false),
    ] {
        assert_eq!(used(&record(with), "actions/cache/save").is_some(), is_saved, "{with:?}");
    }
    project.write("uncollectable", "");
    assert!(used(&record(&[]), "actions/cache/save").is_none());
}

#[test]
fn a_prefix_that_could_restore_another_s_recordings_is_refused() {
    let project = with_stand_in("");
    let run = |prefix| action::run(&project, "run", &[("github.sha", "c0ffee"), ("key-prefix", prefix)]);
    let (short, long) = (run("py-3.1"), run("py-3.1-slow"));
    let [short, long] = [&short, &long].map(|ran| used(ran, "actions/cache/restore").unwrap());
    assert!(short["key"].starts_with(&short["restore-keys"]) && !long["key"].starts_with(&short["restore-keys"]));
    for prefix in ["py--slow", "py-", "", "..", "a/b", "a,b", "a\nkey=b"] {
        let ran = run(prefix);
        assert!(ran.used.is_empty(), "{prefix:?}");
        ran.done.expect(2).says("key-prefix must be");
    }
}

#[test]
fn each_input_arrives_as_one_argument() {
    let project = with_stand_in("");
    let shared =
        [("github.sha", "c0ffee"), ("command", "pytest -k \"$(a) b\""), ("env", "A\r\n\nB"), ("results", "my results")];
    let own = [("full", "a b.xml\nc*.xml"), ("other", "theirs=t.xml"), ("rerun", "false"), ("upload", "false")];
    let ran = action::run(&project, "check", &[shared, own].concat());
    let results = project.path("my results").display().to_string();
    assert_eq!((&ran.outputs["results"], used(&ran, "actions/upload-artifact")), (&results, None));
    let printed = ran.done.expect(0).stdout;
    let printed: Vec<&str> = printed.lines().filter(|line| !line.starts_with("--recordings=")).collect();
    let own = ["affected", "check", "--full=a b.xml", "--full=c*.xml", "--other=theirs=t.xml", "--no-rerun"];
    assert_eq!(
        printed,
        [&own[..], &[&format!("--results={results}"), "--env=A", "--env=B", "--", shared[1].1]].concat()
    );
    action::run(&project, "record", &[shared[0], ("fail-on-miss", "yes")]).done.expect(2).says("must be true or false");
}

/// The test reads a file outside the repository, which no recording can see, so selection misses it.
#[test]
fn a_miss_goes_from_a_push_through_its_artifact_to_an_issue() {
    let github = GitHub::start();
    let project = github.serve(Project::new());
    project.write(".gitignore", "__pycache__\n").write("cart.py", "def total():\n    return 1\n");
    project.write("test_cart.py", "import cart\n\ndef test_total():\n    assert cart.total() > 0\n");
    let outside = "import os\n\ndef test_rates():\n    assert not os.path.exists(os.environ['STATE'] + '/broken')\n";
    let base = project.write("test_rates.py", outside).commit();
    let act = |name: &str, commit: &str, with: &[(&str, &str)]| {
        action::run(&project, name, &[&[("github.sha", commit), ("command", "pytest -q")], with].concat())
    };
    let upload = |ran: &Ran, hours_ago| {
        let inputs = used(ran, "actions/upload-artifact").unwrap();
        let read = |file| Some((file, std::fs::read_to_string(format!("{}/{file}", inputs["path"])).ok()?));
        let files: Vec<_> = ["plan.json", "check.json"].into_iter().filter_map(read).collect();
        let files: Vec<_> = files.iter().map(|(file, text)| (*file, text.as_str())).collect();
        github.add(Run::new(hours_ago, [Job::passed("test")]).artifact(Artifact::zip(&inputs["name"], &files)));
    };
    let first = act("record", &base, &[("check", "true")]);
    assert!(first.done.code == Some(0) && used(&first, "actions/cache/save").is_some(), "{first:?}");
    upload(&first, 3);

    let change = project.write("cart.py", "def total():\n    return 2\n").write("../state/broken", "").commit();
    let pull = act("run", &change, &[("base", &base), ("github.event_name", "pull_request")]);
    assert!(pull.done.code == Some(0) && pull.summary.contains("1 of 2"), "{pull:?}");
    upload(&pull, 2);
    project.sh("pytest -q -p no:cacheprovider --junitxml \"$STATE/full.xml\"").expect(1);
    let audit = act("check", &change, &[("base", &base), ("full", "../state/full.xml"), ("fail-on-miss", "true")]);
    assert!(audit.done.code == Some(1) && audit.summary.contains("test_rates"), "{audit:?}");

    let push = act("record", &change, &[("check", "true"), ("fail-on-miss", "true")]);
    assert!(push.done.code == Some(1) && used(&push, "actions/cache/save").is_some(), "{push:?}");
    assert!(push.summary.contains("test_rates"), "{push:?}");
    upload(&push, 1);

    let own = github.add(Run { workflow: "Report".into(), finished: false, ..Run::new(0, [Job::passed("report")]) });
    let report =
        action::run(&project, "report", &[("github.token", TOKEN), ("github.run_id", &own), ("workflow", "CI")]);
    for row in ["| `affected-flakehost-Linux` | 1 | 50% | 0 |", "| `affected-flakehost-Linux` | 1 of 2 | 1 | 0 | 1 |"] {
        assert!(report.summary.contains(row), "{report:?}");
    }
    let titles: Vec<String> = github.world().issues.iter().map(|issue| issue.title.clone()).collect();
    assert_eq!(titles, ["Test selection missed test_rates.py::test_rates", "Test selection reports"]);
}
