//! A new flake is excused only when its unit passes again, whole.

use super::{calls, gate, planned, quarantined};
use crate::support::Project;

fn verdicts(project: &Project) -> Vec<String> {
    project.flakehost(&["analyze", "--json"]).verdicts()
}

#[test]
fn a_polluted_test_fails_the_build_and_is_not_called_flaky() {
    let project = planned(&["P sets up", "O reads"], "");
    let done = gate(&project, &[]).expect(1).says("it passed alone, but failed all 3 runs of the whole command");
    done.says("Reran the whole command: a new flake must pass among its neighbours").says("flakehost diagnose reads");
    assert_eq!(calls(&project), [".", "^(reads)$", ".", "."]);
    assert_eq!(gate(&project, &["--json"]).expect(1).json()["tests"][0]["likely_order_dependent"], true);
    assert_eq!(verdicts(&project), ["reads broken"]);
}

#[test]
fn a_plain_bug_costs_no_whole_rerun_even_beside_a_flake() {
    let project = planned(&["TP pay", "N sums", "P adds"], "");
    gate(&project, &[]).expect(1).says("it failed all 3 attempts").says("not rerun for a build that fails anyway");
    assert_eq!(calls(&project), [".", "^(pay|sums)$", "^(sums)$"]);
    assert_eq!(verdicts(&project), ["pay suspect", "sums broken"]);
}

#[test]
fn retry_alone_is_the_cheap_way_with_its_blind_spot() {
    for (args, config) in [(&["--retry", "alone"][..], ""), (&[], "[gate]\nretry = 'alone'")] {
        let project = planned(&["P sets up", "O reads"], config);
        gate(&project, args).expect(0).says("it passed on attempt 2, alone");
        assert_eq!((calls(&project).len(), verdicts(&project)), (2, vec!["reads flaky".into()]));
        gate(&project, args).expect(0).says("likely order-dependent: 2 times in a row");
        gate(&project, &["--retry", "unit"]).expect(1);
    }
}

#[test]
fn a_rerun_with_another_new_failure_excuses_nothing() {
    let project = planned(&["TPPT a", "PTPP b", "P c"], "");
    gate(&project, &[]).expect(1).says("another test failed anew");
    gate(&planned(&["TP a", "PTP b", "P c"], ""), &[]).expect(0).says("2 excused").says("in 5 runs");
}

#[test]
fn a_test_that_needs_its_earlier_steps_falls_back_to_the_unit() {
    for config in [String::new(), quarantined("boards") + "signatures = ['TimeoutError: no reply in N ms']"] {
        let project = planned(&["P books", "TA boards"], &config);
        gate(&project, &[]).expect(0);
        assert_eq!(calls(&project).len(), if config.is_empty() { 3 } else { 2 });
    }
    gate(&planned(&["P books", "TA boards"], ""), &["--retry-on", "Timeout"]).expect(0);
}

#[test]
fn a_test_that_a_failure_held_back_must_run() {
    for config in [String::new(), quarantined("opens")] {
        gate(&planned(&["TP opens", "D ships", "P adds"], &config), &[]).expect(1).says("NameError");
        gate(&planned(&["TP opens", "d ships", "P adds"], &config), &[]).expect(0);
    }
}

#[test]
fn an_exit_code_that_means_more_than_a_failed_test_is_not_excused_with_it() {
    for config in [String::new(), quarantined("pay")] {
        for (code, words) in [("139", "a process was killed or crashed"), ("3", "and no test failed")] {
            let project = planned(&["TP pay", "E adds"], &config).env("AT_EXIT", code);
            gate(&project, &[]).expect(1).says(words);
        }
    }
}

#[test]
fn a_failure_that_wrote_its_snapshot_is_not_retried() {
    let project = planned(&["WP prints"], "");
    gate(&project, &[]).expect(1).says("it wrote the snapshot that it lacked");
    project.flakehost(&["run", "-n", "2"]).expect(0);
    assert_eq!((calls(&project).len(), verdicts(&project)), (3, vec!["prints broken".into()]));
}

#[test]
fn a_snapshot_that_appears_in_the_tree_counts_whatever_the_message_says() {
    for (file, code) in [("golden/prints.txt", 1), ("golden/prints.actual.txt", 0), ("prints.log", 0)] {
        let project = planned(&["NP prints"], "");
        gate(&project, &["--", &format!("mkdir -p golden; touch {file}; ./bats")]).expect(code);
    }
}

#[test]
fn a_rerun_that_has_only_the_last_failures_excuses_nothing() {
    let project = planned(&["P- sets up", "TP reads"], "");
    gate(&project, &[]).expect(1).says("a rerun that had fewer tests than the first run");
    assert_eq!(verdicts(&project), ["reads suspect"]);
    let project = planned(&["P- sets up", "TP reads"], "");
    assert_eq!(project.flakehost(&["run", "-n", "2", "--json"]).verdicts(), ["reads suspect"]);
}

#[test]
fn a_report_does_not_hide_a_failure_on_the_console() {
    let project = planned(&["T pay", "P sums"], &quarantined("*pay"));
    let report =
        r#"<testsuite name="s"><testcase classname="c" name="pay"><failure message="no"/></testcase></testsuite>"#;
    project.write("red.xml", report).write("ci", "#!/bin/sh\ncp red.xml r.xml\nexec sh ./suite\n");
    project.sh("cp bats suite; chmod +x ci").expect(0);
    gate(&project, &["-r", "r.xml", "--", "./ci"]).expect(0).says("1 excused");
    project.write("plan", "P pay\nN sums\n");
    gate(&project, &["-r", "r.xml", "--", "./ci"]).expect(1).says("1 failed, 1 excused");
}

#[test]
fn results_under_two_commands_are_not_compared() {
    let project = planned(&["TP pay"], "");
    project.flakehost(&["run", "-n", "1", "--", "MODE=new ./bats"]).expect(1);
    project.flakehost(&["run", "-n", "1"]).expect(0);
    assert_eq!(verdicts(&project), ["pay broken"]);
}
