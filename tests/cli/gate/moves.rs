//! A test's history, quarantine and diagnosis follow it when it moves.

use serde_json::json;

use super::share::{elsewhere, with_origin};
use super::{gate, planned, quarantined, replan};
use crate::support::Project;

const OLD: &str = "t/pay.py::refund";
const NEW: &str = "t/bill/pay.py::refund";

fn flaked(project: Project) -> Project {
    project.write("t/pay.py", "def refund(): ...\n").commit();
    project.flakehost(&["run", "-n", "2"]).expect(3);
    project
}

fn move_file(project: &Project, letters: &str) {
    project.sh("mkdir t/bill && git mv t/pay.py t/bill && rm -f \"$STATE\"/*").expect(0);
    replan(project, &[&format!("{letters} {NEW}"), "P adds"]);
}

fn scored(project: &Project) -> Vec<String> {
    let tests = project.flakehost(&["analyze", "--json"]).json()["tests"].as_array().unwrap().clone();
    tests
        .iter()
        .map(|test| format!("{} {} {}", test["id"], test["failures"], test["activity"]).replace('"', ""))
        .collect()
}

#[test]
fn a_flake_stays_known_and_keeps_its_diagnosis_when_its_file_moves() {
    let project = flaked(planned(&[&format!("TP {OLD}"), "P adds"], ""));
    let diagnosis = json!({"test": OLD, "at": "2026-01-01T00:00:00Z", "factor": "order", "category": "c", "finding": "",
        "hint": "", "culprits": [], "repro": format!("run x/t/pay.py {OLD}"), "trigger": {}, "failures": 9, "runs": 9});
    project.write(
        ".flake/runs.jsonl",
        format!("{}{}\n", project.read(".flake/runs.jsonl"), json!({"v": 1, "diagnosis": diagnosis})),
    );
    move_file(&project, "TP");
    gate(&project, &["--fail-on-new-flakes", "--burn-in", "2"]).expect(0).says("is a known flake");
    assert_eq!(scored(&project), [format!("{NEW} 2 active")]);
    for typed in [OLD, "refund"] {
        project.flakehost(&["analyze", "--test", typed]).expect(3).says(&format!("run x/t/pay.py {NEW}"));
    }
}

#[test]
fn an_id_that_spells_its_file_as_a_module_or_a_folder_follows_too() {
    for (old, new) in [("t.pay.Case.refund", "bill.pay.Case.refund"), ("shop/t::refund", "shop/bill::refund")] {
        let project = flaked(planned(&[&format!("TP {old}"), "P adds"], ""));
        project.sh("git mv t bill").expect(0);
        replan(&project, &[&format!("TP {new}"), "P adds"]);
        gate(&project, &["--fail-on-new-flakes"]).expect(0);
        assert_eq!(scored(&project), [format!("{new} 2 active")]);
    }
}

#[test]
fn rules_follow_a_moved_file_until_they_are_brought_up_to_date() {
    let project = flaked(planned(&[&format!("TP {OLD}")], &quarantined(OLD)));
    move_file(&project, "T");
    gate(&project, &[]).expect(0).says("flakehost ledger rename t/pay.py t/bill/pay.py");
    project
        .flakehost(&["ledger", "rename", "t/pay.py", "t/bill/pay.py"])
        .expect(0)
        .says("1 test and 1 quarantine entry");
    assert!(project.read(".flake.toml").contains(NEW) && !gate(&project, &[]).expect(0).stderr.contains("rename"));

    let project = flaked(planned(&[&format!("TP {OLD}")], "[[never_flaky]]\ntest = 't/pay.py*' # money\n"));
    move_file(&project, "TP");
    gate(&project, &[]).expect(1).says("never_flaky");
    project.flakehost(&["ledger", "rename", "t/pay.py", "t/bill/pay.py"]).expect(0);
    assert!(project.read(".flake.toml").contains("test = \"t/bill/pay.py*\" # money"));
}

#[test]
fn a_copy_is_no_move() {
    let project = flaked(planned(&[&format!("TP {OLD}")], &quarantined(OLD)));
    move_file(&project, "T");
    project.write("t/pay.py", "another file\n").commit();
    gate(&project, &[]).expect(1);
}

#[test]
fn a_push_tells_the_move_to_clones_that_have_no_history() {
    let project = flaked(with_origin(&[&format!("TP {OLD}")], "").env("CI", "true"));
    move_file(&project, "TP");
    project.sh("git push -q origin main && flakehost ledger push").expect(0).says("2 new runs and 1 note");
    let script = "git clone -q --depth 1 \"file://$PWD/../origin.git\" ../job && flakehost -C ../job gate --share --fail-on-new-flakes";
    elsewhere(&project, script).expect(0).says("is a known flake");
}

#[test]
fn a_near_match_is_only_suggested_and_a_deleted_test_is_ranked_last() {
    let project = planned(&["TTTP test_refund", "TP test_login", "P test_adds", "P test_tax"], "");
    project.flakehost(&["run", "-n", "4"]).expect(3);
    replan(&project, &["P test_refunds", "P test_login", "P test_adds", "P test_tax"]);
    gate(&project, &[]).expect(0);
    assert_eq!(scored(&project), ["test_login 1 active", "test_refund 3 gone"]);
    project.flakehost(&["analyze"]).says("Gone: the suite").says("flakehost ledger rename test_refund test_refunds");
    project.flakehost(&["quarantine"]).expect(0).says("Proposed: 0").says("quiet or gone: 1");

    let rename = |old, new| project.flakehost(&["ledger", "rename", old, new]);
    rename("login", "adds").expect(2).says("they are not the same");
    rename("test_loggin", "x").expect(2).says("Did you mean `test_login`?");
    rename("refund", "refund_slip").expect(0).says("no run has `test_refund_slip` yet");
    rename("test_refund_slip", "test_refund").expect(0);
    rename("test_refund", "refunds").expect(0);
    assert_eq!(scored(&project), ["test_refunds 3 active", "test_login 1 active"]);
}

#[test]
fn quarantine_add_resolves_a_short_form_or_refuses_it() {
    let project = Project::new();
    project.write(".flake.toml", "[run]\ncommand = 'pytest'\n").write("tests/test_pay.py", "").commit();
    let quarantine = |words: &str| project.sh(&format!("flakehost quarantine {words} --json"));
    let added =
        |typed| quarantine(&format!("add {typed} --reason slow")).expect(0).json()["entries"][0]["test"].clone();
    for typed in ["test_refund", "Pay::test_refund"] {
        quarantine(&format!("add {typed} --reason slow")).expect(2).says("not a whole id");
    }
    assert_eq!(
        [added("tests/test_pay.py::test_a"), added("test_pay.py::test_b")],
        ["tests/test_pay.py::test_a", "tests/test_pay.py::test_b"]
    );
    quarantine("remove test_pay").expect(2).says("could be several");
    quarantine("remove test_b").expect(0);

    project.write("a.xml", "<testsuite><testcase classname='t' name='test_payroll_run'/></testsuite>");
    project.flakehost(&["ingest", "a.xml"]).expect(0);
    assert_eq!(added("payroll"), "t::test_payroll_run");
    quarantine("add test_pay --reason slow").expect(2).says("Did you mean `t::test_payroll_run`?");
}

#[test]
fn never_flaky_follows_the_files_of_a_folder_that_it_names() {
    let project = planned(&["P adds"], "[[never_flaky]]\ntest = 't/*'\n");
    project.write("t/pay.py", "def refund(): ...\n").commit();
    project.sh("git mv t bill").expect(0);
    replan(&project, &["TP bill/pay.py::refund"]);
    gate(&project, &[]).expect(1).says("never_flaky");
}

#[test]
fn never_flaky_follows_a_rename_that_only_the_ledger_knows() {
    let project = flaked(planned(&[&format!("TP {OLD}")], &format!("[[never_flaky]]\ntest = '{OLD}'\n")));
    let rename = json!({"v": 1, "rename": {"old": OLD, "new": NEW, "at": "2026-01-01T00:00:00Z"}});
    project.write(".flake/runs.jsonl", format!("{}{rename}\n", project.read(".flake/runs.jsonl")));
    replan(&project, &[&format!("TP {NEW}")]);
    gate(&project, &[]).expect(1).says("never_flaky");
}
