//! The factor `delay` on planted races under real runners, and `verify` under the pause that it finds.

use serde_json::Value;

use crate::support::Project;

fn planted(language: &str) -> Project {
    let project = Project::copy_of(&format!("tests/live/diagnose/races/{language}")).bare_pytest();
    if language == "js" {
        project.link_node_modules();
    }
    project.commit();
    project
}

/// Asserts that the race is pinned to the line that has `mark`, and that the printed command fails.
#[track_caller]
fn pins(project: &Project, arguments: &str, mark: &str) -> Value {
    let before = project.sh("git status --porcelain").stdout;
    let found = project.sh(&format!("flakehost diagnose --json --seed 1 --budget 20m {arguments}")).expect(0).json();
    assert_eq!(found["factor"], "delay", "{found:#}");
    project.sh(&format!("sed -n {}p {}", found["site"]["line"], found["site"]["file"])).says(mark);
    assert_eq!(project.sh("git status --porcelain").stdout, before);
    project.sh(found["repro"].as_str().unwrap()).expect(1);
    found
}

#[test]
fn a_thread_is_paused_first_of_all_and_verify_follows_its_line() {
    let project = planted("python");
    let found = pins(&project, "test_races.Races.test_thread -- python -m unittest", "late thread");
    assert_eq!(found["ruled_out"], Value::Array(Vec::new()));
    assert_eq!(found["site"]["thread"], "the thread of work");

    let verify = |edit: &str| {
        project.sh(&format!("sed -i '{edit}' test_races.py")).expect(0);
        project.sh("flakehost verify test_races.Races.test_thread -- python -m unittest")
    };
    verify("1a # An edit that only moves the race.").expect(3);
    // The pause now falls on a harmless line with the same text.
    let twin = r#"s/^\( *\)ready.set()/\1results.append("done")  # late thread\n\1results.clear()\n&/"#;
    verify(twin).expect(3).says("still races");
    project.sh("git checkout -q test_races.py").expect(0);
    verify(r#"s/results.append(.*/results.extend(["done"])/"#).expect(3).says("never reached").says("still races");
    // The fix: the result is saved before the event is set.
    verify(r#"s/ready.set()/results.append("done")  # late thread/; s/results.extend(.*/ready.set()/"#).expect(0);
    // The same fix in other words.
    verify(r#"s/results.append(.*/results.insert(0, "done")/"#).expect(0).says("a new search");
}

#[test]
fn pytest_defers_a_task() {
    let arguments = "test_races.py::Races::test_task --factor delay -- pytest -q";
    pins(&planted("python"), arguments, "late task");
}

#[test]
fn pytest_pauses_a_thread_on_a_python_that_has_monitoring() {
    let arguments = "test_races.py::Races::test_thread --factor delay -- python3.12 -m pytest -q";
    pins(&planted("python"), arguments, "late thread");
}

#[test]
fn jest() {
    pins(&planted("js"), "'globals.test.js > saves' --factor delay -- jest globals", "late timer");
}

#[test]
fn vitest() {
    pins(&planted("js"), "'vitest.spec.mjs > saves' --factor delay -- vitest run vitest", "late timer");
}

#[test]
fn mocha() {
    pins(&planted("js"), "saves --factor delay -- mocha globals.test.js", "late timer");
}

#[test]
fn node_test() {
    pins(&planted("js"), "saves --factor delay -- node --test node.cjs", "late timer");
}

#[test]
fn go() {
    pins(&planted("go"), "TestGoroutine --factor delay -- go test ./...", "late goroutine");
}
