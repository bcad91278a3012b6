//! `gate --base`.

use serde_json::Value;

use super::{calls, gate, planned, replan};
use crate::support::{Done, Project};

/// Fails every third run, and does so for longer than any comparison lasts.
fn often(name: &str) -> String {
    format!("{} {name}", "TPP".repeat(80))
}

/// A project whose branch `topic` changes the plan of `main`.
fn change(base: &[&str], change: &[&str]) -> Project {
    let project = planned(base, "");
    project.sh("git switch -qc topic").expect(0);
    replan(&project, change);
    project
}

fn compare(project: &Project) -> Done {
    gate(project, &["--base", "main", "--json"])
}

fn comparison(done: Done) -> Value {
    done.json()["tests"][0]["comparison"].clone()
}

#[test]
fn a_flake_that_the_change_brought_fails_the_build_with_both_counts() {
    let project = change(&["P pays"], &[&often("pays")]);
    let found = comparison(compare(&project).expect(3).says("this change brought it").says("new-flake"));
    assert_eq!((&found["change"]["failures"], &found["base"]["failures"]), (&8.into(), &0.into()));
    project.sh("rm \"$STATE\"/*; flakehost gate --base main --exit flaky=0").expect(1);
}

#[test]
fn uncommitted_edits_are_a_change() {
    let project = planned(&["P pays"], "");
    project.write("plan", often("pays") + "\n");
    compare(&project).expect(3);
    // Having flaked on the default branch does not spare them the comparison.
    project.sh("rm \"$STATE\"/*").expect(0);
    compare(&project).expect(3);
}

#[test]
fn a_test_that_the_base_has_and_does_not_run_is_not_new() {
    for (moved, verdict) in [("true", "unclear"), ("git mv pay.py paid.py", "unclear"), ("git rm -q pay.py", "brought")]
    {
        let project = planned(&["P ships"], "");
        project.write("pay.py", "def refund(): ...\n").commit();
        project.sh(&format!("git switch -qc topic && {moved}")).expect(0);
        let file = if moved == "true" { "pay.py" } else { "paid.py" };
        if verdict == "brought" {
            project.write(file, "from till import *\n");
        }
        replan(&project, &["P ships", &format!("TP {file}::refund")]);
        assert_eq!(comparison(compare(&project))["verdict"], verdict, "{moved}");
    }
}

#[test]
fn a_new_test_that_flakes_is_the_change_s_own() {
    compare(&change(&["P ships"], &["P ships", "TP pays"])).expect(3).says("the base has no such test");
}

#[test]
fn an_old_flake_is_excused_although_the_base_has_since_fixed_it() {
    let project = change(&[&often("pays")], &[&often("pays"), "P ships"]);
    project.sh("git switch -q main && echo 'P pays' >plan && git commit -qam fix && git switch -q topic").expect(0);
    assert_eq!(comparison(compare(&project).expect(0).says("the base has it too"))["verdict"], "also-on-base");
}

#[test]
fn with_no_telling_the_plain_rule_decides() {
    compare(&change(&["P pays"], &["TP pays"])).expect(0).says("no telling").says("0 of 20 runs here");
    compare(&change(&["K pays"], &[&often("pays")])).expect(0).says("no telling").says("on the base, the run crashed");
    compare(&planned(&[&often("pays")], "")).expect(0).says("the base is the commit under test");
}

#[test]
fn a_test_that_is_broken_on_the_base_too_still_fails() {
    let done =
        compare(&change(&["N pays"], &["N pays", "P ships"])).expect(1).says("it fails every time on the base too");
    assert_eq!(comparison(done)["verdict"], "broken-on-base");
    compare(&change(&["P pays"], &["N pays"])).expect(1).says("it did not fail on the base");
}

#[test]
fn a_green_build_and_a_known_flake_are_not_compared() {
    let project = planned(&["TPTP pays"], "");
    gate(&project, &[]).expect(0);
    project.sh("git switch -qc topic && git commit -q --allow-empty -m more").expect(0);
    for runs in [2, 1] {
        let before = calls(&project).len();
        assert_eq!(
            (compare(&project).expect(0).json()["base"].clone(), calls(&project).len() - before),
            (Value::Null, runs)
        );
    }
}

#[test]
fn a_base_that_does_not_exist_is_refused_before_any_run() {
    let project = planned(&["P pays"], "");
    gate(&project, &["--base", "nowhere"]).expect(2).says("--base `nowhere` names no commit");
    assert!(!project.outside("state/calls").exists());
}

#[test]
fn a_shallow_clone_of_a_branch_fetches_its_base() {
    let project = change(&["P pays"], &[&often("pays")]);
    let clone = "git clone -q --depth 1 --branch topic \"file://$PWD\" ../clone && cd ../clone";
    project.sh(&format!("{clone} && flakehost gate --base origin/main")).expect(3);
}

#[test]
fn the_comparison_leaves_the_user_s_report_as_the_plain_gate_does() {
    let project = change(&["P pays"], &[&often("pays")]);
    let report = r#"echo "<testsuite><testcase name='run $(wc -l <"$STATE/calls")'/></testsuite>" >report.xml"#;
    project.write("bats", project.read("bats").replace("n=0 status=0", &format!("{report}\nn=0 status=0")));
    gate(&project, &[]).expect(0);
    let plain = project.read("report.xml");
    project.sh("rm -r \"$STATE\"/* .flake report.xml").expect(0);
    compare(&project).expect(3);
    assert_eq!(project.read("report.xml"), plain);
}
