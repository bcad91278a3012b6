//! Commands that are more than a runner: an excused test must hide no other step.

use super::{calls, gate, planned, quarantined, replan};
use crate::support::Project;

/// Each way to spell "the tests, then `./lint`".
const TESTS_THEN_LINT: [&str; 6] = [
    "./bats && ./lint",
    "./bats; s=$?; ./lint && exit $s",
    "sh -e ci.sh",
    "./ci.sh",
    "make check",
    "make -s test lint",
];

fn with_lint(plan: &[&str], config: &str, lint: u8) -> Project {
    let project = planned(plan, config);
    project.write("lint", format!("#!/bin/sh\necho >>\"$STATE/linted\"\nexit {lint}\n"));
    project.write("ci.sh", "#!/usr/bin/env bash\nset -e\n./bats\n./lint\n");
    project.write("Makefile", "check: test lint\ntest:\n\t./bats\nlint:\n\t./lint\n.PHONY: lint\n");
    project.sh("chmod +x lint ci.sh").expect(0);
    project
}

#[test]
fn a_later_step_gets_its_say_after_a_flake() {
    for command in TESTS_THEN_LINT {
        let project = with_lint(&["TP pay", "P adds"], "", 0);
        gate(&project, &["--", command]).expect(0).says("Reran the whole command: it has further steps");
        assert!(project.outside("state/linted").exists() && calls(&project) == [".", "."], "{command}");
        gate(&with_lint(&["TP pay", "P adds"], "", 1), &["--", command]).expect(1).says("and no test failed");
    }
}

#[test]
fn a_quarantined_failure_hides_no_failing_step() {
    for command in TESTS_THEN_LINT {
        for plan in ["T pay", "TP pay"] {
            gate(&with_lint(&[plan, "P adds"], &quarantined("pay"), 1), &["--", command]).expect(1);
        }
        gate(&with_lint(&["TP pay", "P adds"], &quarantined("pay"), 0), &["--", command]).expect(0);
    }
}

#[test]
fn a_test_that_always_fails_is_left_out_to_reach_the_end_or_the_user_must_vouch() {
    let project = with_lint(&["T pay", "P adds"], &quarantined("pay"), 0);
    gate(&project, &["--", "./bats && ./lint"]).expect(0).says("without the quarantined failures");
    assert!(project.outside("state/linted").exists());
    gate(&project, &["--", "./ci.sh"]).expect(1).says("never exited 0").says("--only-tests");
    gate(&project, &["--only-tests", "--", "./ci.sh"]).expect(0);
}

#[test]
fn steps_before_the_runner_change_nothing() {
    let project = with_lint(&["T pay", "TP adds"], &quarantined("pay"), 0);
    project.write("last.sh", "./lint\n./bats\n");
    for command in ["./lint && ./bats", "make test", "sh last.sh"] {
        gate(&project, &["--", command]).expect(0);
    }
    assert_eq!(calls(&project)[..2], [".", "^(adds|pay)$"]);
}

#[test]
fn a_swallowed_exit_code_hides_no_failed_test() {
    for command in ["./bats | cat", "./bats; true", "./bats || true"] {
        gate(&planned(&["N pay"], ""), &["--", command]).expect(1).says("it failed all 3 attempts");
        gate(&planned(&["TP pay"], ""), &["--", command]).expect(0).says("it passed on attempt 2");
    }
}

#[test]
fn a_rerun_can_fail_other_tests_but_not_for_ever() {
    gate(&planned(&["TP a", "PTP b"], ""), &["--", "./bats && true"]).expect(0).says("2 excused").says("in 3 runs");
    let project = planned(&["TPTPTPTPTP a", "PTPTPTPTPT b"], "");
    gate(&project, &["--", "./bats && true"]).expect(1);
    assert_eq!(calls(&project).len(), 3);
}

#[test]
fn a_runner_that_cannot_select_is_rerun_whole_and_a_build_error_in_it_counts() {
    let project = planned(&["TP adds", "T pay"], &quarantined("pay"));
    project.sh("cp bats suite").expect(0);
    gate(&project, &["--", "./suite"]).expect(0).says("Reran the whole command").says("they are unchecked");
    let lint = "./suite; echo 'src/a.ts(3,7): error TS2322: Type string is not assignable to type number.'; exit 1";
    gate(&project, &["--", lint]).expect(1).says("a build error beside its failed tests");
}

#[test]
fn two_tests_with_one_name_do_not_answer_for_each_other() {
    gate(&planned(&["N pay", "P pay"], ""), &[]).expect(1);
    let known = quarantined("pay") + "signatures = ['TimeoutError: no reply in N ms']";
    gate(&planned(&["T pay", "P pay"], &known), &[]).expect(0);
    for plan in [["T pay", "N pay"], ["N pay", "T pay"]] {
        gate(&planned(&plan, &known), &[]).expect(1).says("new signature");
    }
}

#[test]
fn a_stale_report_is_no_pass() {
    let project = Project::new();
    let case =
        r#"<testsuite name="s"><testcase classname="c" name="pay"><failure message="no"/></testcase></testsuite>"#;
    project.write("red.xml", case).write("once.sh", "[ -e r.xml ] && exit 0\ncp red.xml r.xml\nexit 1\n");
    gate(&project, &["-r", "r.xml", "--", "sh", "once.sh"]).expect(1).says("its report is stale");
}

#[test]
fn vouching_for_other_steps_does_not_skip_a_second_suite() {
    let project = planned(&["T pay"], &quarantined("pay"));
    project.write("more/plan", "N sums\n");
    gate(&project, &["--only-tests", "--", "./bats && cd more && ../bats"]).expect(1);
}

#[test]
fn a_test_that_needs_a_left_out_one_is_not_called_flaky() {
    let project = with_lint(&["T pay", "A reads"], &quarantined("pay"), 0);
    gate(&project, &["--", "./bats && ./lint"]).expect(1);
    assert_eq!(project.flakehost(&["analyze", "--json"]).verdicts(), ["pay broken", "reads suspect"]);
}

#[test]
fn a_quarantined_failure_neither_ends_a_burn_in_nor_fails_it() {
    for (command, old, new, code) in
        [("./bats && ./lint", "T pay", "P new", 0), ("./bats", "PT pay later", "PPT new", 3)]
    {
        let project = with_lint(&["P adds"], &quarantined("pay*"), 0);
        gate(&project, &["--", command]).expect(0);
        replan(&project, &["P adds", old, new]);
        gate(&project, &["--burn-in", "3", "--", command]).expect(code);
    }
}
