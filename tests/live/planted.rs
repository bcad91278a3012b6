//! The runners whose suite in plugins/ has one flaky test with an awkward name, and some broken ones.

use crate::support::Project;

/// Finds the flaky test, runs it by its printed command, and has the gate retry it while the broken ones stay failed.
fn finds_selects_and_retries(plugin: &str, command: &str, flaky: &str, tests: u64) {
    let project = Project::copy_of(&format!("plugins/{plugin}/suite"));
    project.link_node_modules();
    let found = project.sh(&format!("flakehost run -n 2 --json -- {command}")).expect(1).json();
    assert_eq!((&found["summary"]["tests"], &found["summary"]["flaky"]), (&tests.into(), &1.into()));
    let test = found["tests"].as_array().unwrap().iter().find(|test| test["verdict"] == "flaky").unwrap();
    assert_eq!(test["id"], flaky);

    let once = test["repro"].as_str().unwrap().trim_start_matches("while ").trim_end_matches("; do :; done");
    project.sh(&format!(r#"rm -r "$STATE/flaky"; ! {once} && {once} && rm -r "$STATE/flaky" .flake"#)).expect(0);

    let gate = project.sh(&format!("flakehost gate --retries 1 --retry alone --json -- {command}")).expect(1).json();
    for test in gate["tests"].as_array().unwrap() {
        let second = if test["id"] == flaky { "passed" } else { "failed" };
        assert_eq!(test["attempts"], serde_json::json!(["failed", second]), "{test}");
    }
}

const SCENARIO: &str = "features/cart.feature::-syncs (it's [1] + a/b), #2 é";

#[test]
fn jasmine() {
    finds_selects_and_retries("jasmine", "jasmine", "cart syncs (it's [1] + a=b), now", 3);
}

#[test]
fn test_unit_under_rake() {
    finds_selects_and_retries("test-unit", "rake test", "CartTest::when offline#test: syncs (it's [1] + a/b), now", 6);
}

#[test]
fn cucumber() {
    finds_selects_and_retries("cucumber", "cucumber", SCENARIO, 4);
}

#[test]
fn behave() {
    finds_selects_and_retries("behave", "behave", SCENARIO, 5);
}
