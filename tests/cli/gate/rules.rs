//! What the gate excuses, and what it refuses.

use serde_json::json;

use super::{calls, gate, planned, quarantined, replan};
use crate::support::Project;

#[test]
fn a_green_suite_runs_once_with_its_output_passed_through() {
    let project = planned(&["P adds", "S later"], "");
    gate(&project, &[]).expect(0).says("ok 1 adds").says("Gate passed: 0 failed, 0 excused, 1 passed, in 1 run");
    assert_eq!(calls(&project), ["."]);
}

#[test]
fn the_failures_are_retried_alone_and_then_in_their_unit_and_each_attempt_is_recorded() {
    let project = planned(&["TP pay", "P pay twice", "TTP it's (a+b) [1]"], "");
    let done = gate(&project, &["--json", "--label", "py=3.12"]).expect(0);
    assert_eq!(calls(&project), [".", r"^(it's \(a\+b\) \[1\]|pay)$", r"^(it's \(a\+b\) \[1\])$", "."]);
    assert_eq!(done.json()["tests"][1]["attempts"], json!(["failed", "failed", "passed", "passed"]));
    let ledger = project.flakehost(&["analyze", "--json"]).expect(3);
    assert_eq!(ledger.verdicts(), ["it's (a+b) [1] flaky", "pay flaky"]);
    assert_eq!(ledger.json()["summary"]["runs"], 1);
    let commit = project.sh("git rev-parse HEAD").stdout;
    assert!([commit.trim(), "3.12"].iter().all(|fact| project.read(".flake/runs.jsonl").contains(fact)));
}

#[test]
fn a_test_has_as_many_retries_as_were_asked_for() {
    for (args, config, code, runs) in [
        (&[][..], "", 1, 3),
        (&["--retries", "0"], "", 1, 1),
        (&[], "[gate]\nretries = 3", 0, 4),
        (&["--retries", "1"], "[gate]\nretries = 3", 1, 2),
    ] {
        let project = planned(&["TTTP pay"], config);
        gate(&project, args).expect(code);
        assert_eq!(calls(&project).len(), runs, "{args:?} {config}");
    }
}

#[test]
fn exit_codes_can_fail_the_build_on_an_excuse() {
    gate(&planned(&["TP pay"], ""), &["--fail-on-flaky"]).expect(3).says("Gate failed").says("on excused failures");
    gate(&planned(&["T pay"], &quarantined("pay")), &["--exit", "quarantined=9"]).expect(9);
}

#[test]
fn a_retry_that_skips_or_misses_the_test_is_no_pass() {
    gate(&planned(&["TS pay", "P adds"], ""), &[]).expect(1).says("the retry skipped it, which is no pass");
    let project = planned(&["T- pay", "P adds"], "");
    gate(&project, &[]).expect(1).says("the retry did not run it, which is no pass");
    assert_eq!(calls(&project), [".", "^(pay)$", ".", "."]);
}

#[test]
fn a_failure_that_no_test_explains_is_never_excused() {
    for (plan, words) in [
        (&["XP adds"][..], "and no test failed"),
        (&["TP pay", "KP adds"], "The run crashed"),
        (&["TKP pay"], "A rerun crashed"),
        (&["TP pay", "P adds", "TXP sums"], "A rerun crashed"),
    ] {
        gate(&planned(plan, ""), &[]).expect(1).says(words);
    }
    gate(&planned(&["T pay", "K adds"], &quarantined("*")), &[]).expect(1).says("The run crashed");
    gate(&planned(&["- pay"], ""), &[]).expect(2).says("had no tests");
    gate(&Project::new(), &["--", "sh", "-c", "exit 4"]).expect(1).says("no parser named a test");
    gate(&Project::new(), &["--", "true"]).expect(0).says("no parser named a test");
    gate(&Project::new(), &["--", "no-such-runner"]).expect(2).says("no-such-runner");
}

#[test]
fn ctrl_c_in_a_retry_is_never_green() {
    let project = planned(&["TI pay"], &quarantined("pay"));
    gate(&project, &["--write", "junit=all.xml"]).expect(130).says("Gate interrupted");
    assert!(project.read("all.xml").contains("The gate was interrupted."));
}

#[test]
fn a_mass_failure_is_not_retried_and_quarantined_tests_are_no_part_of_one() {
    let plan: Vec<String> = (0..11).map(|n| format!("TP pay {n}")).collect();
    let plan: Vec<&str> = plan.iter().map(String::as_str).collect();
    let project = planned(&plan, "");
    gate(&project, &[]).expect(1).says("11 tests failed, more than 10: a mass failure is not retried");
    assert_eq!(calls(&project).len(), 1);
    gate(&planned(&plan, "[gate]\nmax_failures = 11"), &[]).expect(0);
    gate(&planned(&plan, &quarantined("pay 1*")), &[]).expect(0);
    gate(&planned(&plan[..2], ""), &["--max-failures", "1"]).expect(1);
}

#[test]
fn never_flaky_beats_a_retry_and_a_quarantine() {
    let project = planned(&["TP bill twice"], &(quarantined("bill twice") + "[[never_flaky]]\ntest = \"bill*\""));
    gate(&project, &["--exit", "flaky=0"]).expect(1).says("[[never_flaky]]");
    assert_eq!(calls(&project).len(), 1);
}

#[test]
fn only_matching_errors_are_retried() {
    gate(&planned(&["TP pay"], ""), &["--retry-on", "ECONN", "--retry-on", r"no reply in \d+"]).expect(0);
    gate(&planned(&["NP pay"], "[gate]\nretry_on = 'Timeout'"), &[]).expect(1).says("matches no retry-on pattern");
    gate(&planned(&["TNP pay"], "[gate]\nretry_on = ['Timeout']"), &[]).expect(1);
    gate(&planned(&["P pay"], "[gate]\nretry_on = '('"), &[]).expect(2).says("line 4");
}

#[test]
fn a_rerun_for_one_test_does_not_excuse_another_that_may_not_be_retried() {
    let (whole, config) = (["--", "./bats && true"], quarantined("sums") + "signatures = ['TimeoutError: x']");
    gate(&planned(&["TP pay", "NP sums"], "[gate]\nretry_on = 'Timeout'"), &whole).expect(1).says("retry-on");
    gate(&planned(&["TP pay", "NP sums"], &config), &whole).expect(1).says("new signature");
}

#[test]
fn a_flake_that_the_ledger_has_not_seen_can_fail_the_build() {
    let project = planned(&["TPTPNP pay"], "[gate]\nfail_on_new_flakes = true\n[exit]\nflaky = 0");
    gate(&project, &[]).expect(1).says("has not seen it flake");
    gate(&project, &[]).expect(0);
    gate(&project, &[]).expect(1).says("has not seen it flake in this way");
    gate(&planned(&["TP pay"], ""), &["--fail-on-new-flakes"]).expect(3);
}

#[test]
fn burn_in_reruns_only_new_tests_and_a_second_try_does_not_let_one_in() {
    let (project, burn_in) = (planned(&["P adds"], ""), ["--burn-in", "3"]);
    gate(&project, &burn_in).expect(0).says("the ledger has no earlier list");
    replan(&project, &["P adds", "P adds tax"]);
    gate(&project, &burn_in).expect(0).says("Burn-in covered 1 new test");
    assert_eq!(calls(&project)[1..], [".", "^(adds tax)$", "^(adds tax)$", "^(adds tax)$"]);
    gate(&project, &burn_in).expect(0).says("in 1 run");

    replan(&project, &["P adds", "P adds tax", "PPTPPTP pay"]);
    gate(&project, &burn_in).expect(3).says("a new test must pass every run");
    gate(&project, &burn_in).expect(3).says("a new test must pass every run");
    replan(&project, &["P adds", "PS shy"]);
    gate(&project, &burn_in).expect(1).says("Burn-in did not run the new test shy");
}
