//! `affected` on a harness that is known only by a `[[parser]]`: recordings, git, and the audit.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::{Project, repository};

/// Tests `cart` and `tax` pass while the file of their name says `ok`, and `$STATE/NAME` is absent. A file in
/// `$STATE/once` fails its test one time.
fn shop() -> Project {
    let script = r#"for test in cart tax; do
        if grep -q ok $test && ! [ -e "$STATE/$test" ] && ! rm "$STATE/once/$test" 2>/dev/null
        then echo "PASS $test"; else echo "FAIL $test"; code=1; fi
    done; echo END; exit $code"#;
    let config = r#"
        [run]
        command = "sh test.sh"

        [[parser]]
        name = "mine"
        passed = '^PASS (?<id>\w+)'
        failed = '^FAIL (?<id>\w+)'
        finished = '^END'

        [affected]
        env = ["REGION"]
        ignore = ["*.md"]
        rule = [{ paths = "cart", tests = "cart" }, { paths = ["tax"], tests = ["t*"] }, { paths = "old", tests = "gone" }]
    "#;
    let project = Project::new();
    project.write("test.sh", script).write(".flake.toml", config).write("cart", "ok").write("tax", "ok").commit();
    project
}

fn recorded() -> Project {
    let project = shop();
    project.sh("flakehost affected record").expect(0).says("2 tests");
    project
}

const PLAN: &str = "flakehost affected plan --json --allow-incomplete-discovery";

/// The selected ids, or the kind of doubt that selected everything.
#[track_caller]
fn planned(project: &Project, script: &str) -> Value {
    let plan = project.sh(script).expect(0).json();
    let ids = plan["selected"].as_array().unwrap().iter().map(|test| test["id"].clone());
    if plan["fallback"].is_null() { ids.collect() } else { plan["fallback_kind"].clone() }
}

#[test]
fn rules_select_and_a_file_that_none_covers_selects_everything() {
    let project = recorded();
    project.write("tax", "ok!").write("docs/a.md", "words");
    project.sh("flakehost affected plan").expect(2).says("--allow-incomplete-discovery");
    assert_eq!(planned(&project, PLAN), json!(["tax"]));
    project.write("old", "its rule names no test");
    assert_eq!(planned(&project, PLAN), "cannot-select");
    project.write("Makefile", "");
    assert_eq!(planned(&project, PLAN), "config-changed");
}

#[test]
fn a_harness_that_cannot_run_a_selection_runs_everything() {
    let project = recorded();
    project.write("tax", "bad");
    project
        .sh("flakehost affected run --allow-incomplete-discovery --results out")
        .expect(1)
        .says("1 of 2 tests failed");
    assert!(
        project.read("out/junit.xml").contains("<failure") && project.read("out/plan.json").contains("cannot-select")
    );
}

#[test]
fn a_recording_that_is_missing_damaged_or_from_elsewhere_selects_everything() {
    assert_eq!(planned(&shop(), PLAN), "no-recording");
    let project = recorded();
    assert_eq!(planned(&project, PLAN), json!([]));
    for other in [format!("{PLAN} --label py=3.12"), format!("REGION=eu {PLAN}"), format!("{PLAN} -- sh -e test.sh")] {
        assert_eq!(planned(&project, &other), "other-environment", "{other}");
    }
    for damage in [r#"{"format": 2}"#, r#"{"format": 1, "com"#] {
        project.sh(&format!("for file in .flake/recordings/*; do echo '{damage}' > $file; done")).expect(0);
        assert_eq!(planned(&project, PLAN), "unusable-recording");
    }
}

#[test]
fn the_frozen_recording_opens() {
    let project = recorded();
    let commit = project.sh("git rev-parse HEAD").stdout;
    let plan = project.sh(PLAN).json();
    let frozen = std::fs::read_to_string(repository().join("tests/frozen-v1/recording.json")).unwrap();
    let here = frozen.replace("COMMIT", commit.trim()).replace("ENVIRONMENT", plan["environment"].as_str().unwrap());
    project.sh("rm .flake/recordings/*").expect(0);
    project.write(".flake/recordings/frozen.json", here);
    assert_eq!(planned(&project, PLAN), json!(["cart"]));
    assert_eq!(project.sh("flakehost affected record --check --json").json()["check"]["changed"], json!(["tax"]));
}

#[test]
fn a_recording_whose_commit_was_rewritten_selects_everything() {
    let project = recorded();
    project.sh("git commit -q --amend -m other").expect(0);
    assert_eq!(planned(&project, PLAN), "commit-gone");
}

#[test]
fn the_tree_is_compared_with_the_recording_as_well_as_with_the_base() {
    let project = recorded();
    let base = project.write("cart", "ok, merged since").commit();
    project.write("tax", "ok, mine").commit();
    assert_eq!(planned(&project, &format!("{PLAN} --base {base}")), json!(["cart", "tax"]));
    project.sh("flakehost affected record").expect(0);
    assert_eq!(planned(&project, &format!("{PLAN} --base {base}")), json!(["tax"]));
    assert_eq!(planned(&project, &format!("{PLAN} --base nowhere")), "no-base");
}

#[test]
fn a_shallow_clone_is_deepened_to_its_base() {
    let project = recorded();
    project.sh("git checkout -qb topic").expect(0);
    project.write("tax", "ok, mine");
    project.sh("for n in $(seq 20); do git commit -qam $n --allow-empty; done").expect(0);
    project.sh("git clone -q --depth 1 --branch topic \"file://$PWD\" ../clone").expect(0);
    let plan = format!("cd ../clone && {PLAN} --base origin/main --recordings ../work/.flake/recordings");
    assert_eq!(planned(&project, &plan), json!(["tax"]));
}

#[test]
fn a_failure_is_saved_and_is_selected_until_it_is_fixed() {
    let project = shop();
    project.write("cart", "bad").commit();
    project.sh("flakehost affected record --fail-on-test-failure").expect(1);
    assert_eq!(planned(&project, PLAN), json!(["cart"]));
}

#[test]
fn a_check_on_a_push_tells_a_miss_from_a_flake_and_remembers() {
    let (project, check) = (shop(), "flakehost affected record --check --fail-on-miss --json");
    let first = project.sh(check).expect(0).json();
    assert_eq!((&first["check"]["unchecked_kind"], first["saved"].is_string()), (&"no-recording".into(), true));

    project.write("tax", "ok, 2").write("../state/once/cart", "").commit();
    let flaked = &project.sh(check).expect(0).json()["check"];
    assert_eq!((&flaked["misses"], &flaked["flaky"]), (&json!([]), &json!(["cart"])));
    assert_eq!(project.sh("flakehost analyze --json").verdicts(), ["cart flaky"]);

    // Its failure in that recording was a flake, and so excuses no later one.
    project.write("tax", "ok, broken").write("../state/cart", "").commit();
    assert_eq!(project.sh(check).expect(0).json()["check"]["new_failures"], json!(["cart"]));
    project.sh("rm \"$STATE/cart\"").expect(0);
    project.commit();
    project.sh(check).expect(0);

    project.write("tax", "ok, 3").write("../state/cart", "").commit();
    for _attempt in 0..2 {
        assert_eq!(project.sh(check).expect(1).json()["check"]["misses"], json!(["cart"]));
    }
    project.write("tax", "ok, 4").commit();
    assert_eq!(project.sh(check).expect(0).json()["check"]["already_failing"], json!(["cart"]));
}

fn junit(cases: &[(&str, &str)]) -> String {
    let cases: String =
        cases.iter().map(|(name, inner)| format!("<testcase name='{name}'>{inner}</testcase>")).collect();
    format!("<testsuite>{cases}</testsuite>")
}

#[test]
fn any_selector_is_audited_from_reports_alone() {
    let project = Project::new();
    project.write("full.xml", junit(&[("cart", "<failure/>"), ("tax", "<failure/>"), ("ship", "")]));
    project.write("good.xml", junit(&[("cart", "<failure/>"), ("tax", "<failure/>")]));
    project.write("poor.xml", junit(&[("cart", "<failure/>"), ("tax", "<skipped/>")]));
    let check = "flakehost affected check --full full.xml --fail-on-miss --other good=good.xml";
    project.sh(check).expect(0);
    let others = &project.sh(&format!("{check} --other poor=poor.xml --json")).expect(1).json()["others"];
    assert_eq!((&others[0]["misses"], &others[1]["misses"]), (&json!([]), &json!(["tax"])));
    project.write("full.xml", "not a report").sh(check).expect(2).says("full.xml");
}

#[test]
fn a_stored_plan_is_checked_and_its_suspects_are_run_again() {
    let project = recorded();
    project.write("tax", "ok, 2").commit();
    project.sh(&format!("{PLAN} --results ../results")).expect(0);
    project.write("../full.xml", junit(&[("cart", "<failure/>"), ("tax", "")]));
    let check = "flakehost affected check --full ../full.xml --results ../results --fail-on-miss --json";
    assert_eq!(project.sh(&format!("{check} --no-rerun")).expect(1).json()["misses"], json!(["cart"]));
    assert_eq!(project.sh(check).expect(0).json()["flaky"], json!(["cart"]));
    assert_eq!(project.sh("flakehost analyze --json").verdicts(), ["cart flaky"]);

    // A pass on other code says nothing of the failure.
    project.write("cart", "ok, fixed").sh(check).expect(1).says("another revision");
}

#[test]
fn a_checkout_that_cannot_hold_state_keeps_recordings_and_results_beside_the_ledger() {
    let project = shop();
    project.write(".flake", "").commit();
    project.sh("flakehost affected record --ledger ../runs.jsonl").expect(0);
    project.write("tax", "ok!");
    assert_eq!(planned(&project, &format!("{PLAN} --ledger ../runs.jsonl")), json!(["tax"]));
    project.sh("flakehost affected run --allow-incomplete-discovery --ledger ../runs.jsonl").expect(0);
    assert!(project.read("../runs.jsonl.state/results/junit.xml").contains("tax"));
}
