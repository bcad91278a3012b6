//! A run that a failing test printed is not the suite's own.
//!
//! Each log in nested/ is from a real runner. Its suite has the tests `good`, `outer` and `second`. The last two fail,
//! and `outer` prints a failed run of the same runner, or of six others, or has it in its message.

use serde_json::Value;

use crate::support::{Project, repository};

fn read(log: &str) -> String {
    std::fs::read_to_string(repository().join("tests/cli/nested").join(log)).unwrap()
}

fn parse(log: &str) -> Value {
    Project::new().write("job.log", log).flakehost(&["parse", "job.log", "--json"]).expect(0).json()
}

/// The tests other than `good`, each as its harness and its short name.
fn others(parsed: &Value) -> Vec<String> {
    let short = |test: &Value| {
        let id = test["id"].as_str().unwrap().to_lowercase();
        let name = ["good", "outer", "second"].into_iter().find(|name| id.ends_with(name)).unwrap_or(&id);
        (name != "good").then(|| format!("{} {name}", test["harness"].as_str().unwrap()))
    };
    let mut tests: Vec<String> = parsed["tests"].as_array().unwrap().iter().filter_map(short).collect();
    tests.sort();
    tests
}

#[test]
fn only_the_outer_run_is_read() {
    let logs: Vec<_> = std::fs::read_dir(repository().join("tests/cli/nested")).unwrap().flatten().collect();
    assert!(!logs.is_empty());
    for name in logs.iter().map(|log| log.file_name().into_string().unwrap()) {
        let parsed = parse(&read(&name));
        let harness = parsed["tests"][0]["harness"].as_str().unwrap();
        assert_eq!(others(&parsed), [format!("{harness} outer"), format!("{harness} second")], "{name}");
        assert_eq!((&parsed["complete"], &parsed["errors"]), (&true.into(), &Value::Array(Vec::new())), "{name}");
    }
}

#[test]
fn a_run_after_the_summary_is_read() {
    let parsed = parse(&(read("pytest-others-printed.log") + &read("jest-itself-printed.log")));
    assert_eq!(others(&parsed), ["jest outer", "jest second", "pytest outer", "pytest second"]);
}

#[test]
fn a_run_that_died_among_its_failures_hides_nothing() {
    let whole = read("pytest-itself-in-message.log");
    let died = &whole[..whole.find("E  ").unwrap()];
    let parsed = parse(&format!("{died}\n{}{whole}", read("jest-itself-printed.log")));
    assert!(others(&parsed).contains(&"jest outer".into()), "{parsed}");
}
