//! The rules of evidence, under real pytest.

use serde_json::json;

use crate::support::{Done, Project};

/// Sets `RUN` to the number of this run.
const PRELUDE: &str = r#"
import os, pytest
with open(os.environ["STATE"] + "/runs", "a") as runs:
    runs.write("x")
    RUN = runs.tell()
"#;

fn project(tests: &str) -> Project {
    let project = Project::new();
    project.write("test_a.py", format!("{PRELUDE}{tests}\n")).write(".gitignore", "__pycache__\n");
    project
}

/// Runs pytest under flakehost, and again as logs that name no passes. Both must give these verdicts.
fn assert_verdicts(tests: &str, flags: &str, expected: &[&str]) {
    let driven = project(tests).sh(&format!("flakehost run -n 3 --keep-going --json -- pytest -q {flags}"));
    assert_eq!(driven.verdicts(), expected, "driven");
    let logged = project(tests)
        .sh(&format!("for n in 1 2 3; do pytest -q {flags} > $n.log; done; flakehost analyze *.log --json"));
    assert_eq!(logged.verdicts(), expected, "from logs");
}

#[test]
fn a_test_that_an_early_stop_kept_from_running_has_not_passed() {
    let tests = "def test_first(): assert RUN != 2\ndef test_second(): assert False";
    let driven = project(tests).sh("flakehost run -n 3 --json -- pytest -qx").expect(1);
    assert_eq!(driven.verdicts(), ["test_a.py::test_first flaky", "test_a.py::test_second broken"]);
    // No log ran to its end, so none shows that the first test passed.
    let logged = project(tests).sh("for n in 1 2 3; do pytest -qx > $n.log; done; flakehost analyze *.log --json");
    assert_eq!(logged.verdicts(), ["test_a.py::test_first broken", "test_a.py::test_second broken"]);
}

#[test]
fn a_skip_is_no_pass() {
    assert_verdicts(
        "def test_ok(): pass\ndef test_it():\n    if RUN == 2: pytest.skip()\n    assert False",
        "",
        &["test_a.py::test_it broken"],
    );
}

#[test]
fn a_whole_run_shows_a_pass_that_it_does_not_name() {
    assert_verdicts("def test_ok(): pass\ndef test_it(): assert RUN != 2", "", &["test_a.py::test_it flaky"]);
}

#[test]
fn an_exit_of_zero_in_mid_run_is_a_crash() {
    let tests = "def test_leaves():\n    if RUN == 2: os._exit(0)\ndef test_it(): assert False";
    let done = project(tests).sh("flakehost run -n 3 --keep-going --json -- pytest -q").expect(1);
    let summary = &done.json()["summary"];
    assert_eq!(json!([summary["green_runs"], summary["crashed_runs"]]), json!([0, 1]));
    assert!(done.verdicts().contains(&"test_a.py::test_it broken".to_owned()));
}

#[test]
fn a_report_that_a_dead_run_left_as_it_was_is_stale() {
    let project = project("if RUN == 2: os._exit(0)\ndef test_it(): pass");
    let done = project.sh("flakehost run --json -r r.xml -- pytest -q --junitxml=r.xml").expect(1).says("stale");
    assert_eq!(json!([done.json()["summary"]["runs"], done.json()["summary"]["green_runs"]]), json!([2, 1]));
}

#[test]
fn an_uncommitted_fix_between_two_batches_is_no_flake() {
    let project = project("def test_it(): assert False");
    project.commit();
    project.sh("flakehost run -n 2 -- pytest -q").expect(1);
    project.write("test_a.py", "def test_it(): pass\n").sh("flakehost run -n 2 -- pytest -q").expect(0);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(0).verdicts(), ["test_a.py::test_it fixed"]);
}

#[test]
fn failing_on_one_platform_is_broken_there() {
    let project = project("def test_it(): assert os.environ['ON'] == 'linux'");
    project.commit();
    project.sh("ON=windows flakehost run -n 2 --label os=windows -- pytest -q").expect(1);
    project.sh("ON=linux flakehost run -n 2 --label os=linux -- pytest -q").expect(0);
    project.flakehost(&["analyze"]).expect(1).says("0 flaky, 1 broken").says("broken on windows");
}

#[test]
fn a_hung_test_is_named() {
    let project = project("import signal\ndef test_hangs(): signal.pause()");
    let done = project.sh("flakehost run --json --timeout 10s -- pytest -q").expect(1).says("timed out");
    assert_eq!(done.verdicts(), ["test_a.py::test_hangs broken"]);
}

#[test]
fn eight_writers_and_a_torn_line_lose_nothing() {
    let project = project("def test_it(): pass");
    let batch = || project.sh("flakehost run -n 1 -- pytest -q -p no:cacheprovider");
    let done: Vec<Done> =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(batch)).map(|batch| batch.join().unwrap()).into());
    assert!(done.iter().all(|done| done.code == Some(0)), "{done:?}");
    project.sh(r#"printf '{"v":1,"run":{"id":"torn' >> .flake/runs.jsonl"#).expect(0);
    batch().expect(0);
    assert_eq!(project.flakehost(&["analyze", "--json"]).expect(0).says("skipped").json()["summary"]["runs"], 9);
}
